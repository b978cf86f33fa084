"""Which levels of noise the scores allow.

A single best fit can hide the noise of a short study, so this weighs every level by its likelihood.
"""

import numpy as np
from scipy.interpolate import pchip_interpolate

from optuna_reshuffle._gp.fit import SCEPTICAL, optimise
from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._gp.model import Observations

# Standard deviations of the white noise, on the scale of standardised scores.
_LEVELS = np.array([0.001, 0.01, 0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 1.0, 1.3])


def noise_quantiles(data: Observations, quantiles: list[float]) -> Array:
    """Return posterior quantiles of the standard deviation of a typical score's noise."""
    losses, totals = np.array([_profile(data, level) for level in _LEVELS]).T
    knots = np.log(_LEVELS)
    grid = np.log(np.linspace(_LEVELS[0], _LEVELS[-1], 1000))  # a uniform prior on the level
    weights = np.exp(losses.min() - pchip_interpolate(knots, losses, grid))
    noises = np.exp(np.interp(grid, knots, np.log(totals)))
    order = np.argsort(noises)
    below = np.cumsum(weights[order]) / weights.sum()
    return np.asarray(noises[order][np.searchsorted(below, quantiles)])


def _profile(data: Observations, level: float) -> tuple[float, float]:
    """Fit all but the white noise. Return the loss, and the noise with what folds share of it."""
    folds = np.median(data.folds)
    hyper, loss = optimise(data, "matern52", SCEPTICAL, white=level**2 * folds)
    return loss, float(np.sqrt(hyper.fold_noise / folds))
