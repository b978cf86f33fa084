"""Which levels of noise the scores allow.

The sampler's own fit will not do here: its priors explain as much as they can as signal, which
suits a search but hides the noise of a short study. This weighs every level by its likelihood.
"""

import numpy as np
from scipy.interpolate import pchip_interpolate
from scipy.optimize import minimize

from optuna_reshuffle.gp.fit import negative_log_likelihood
from optuna_reshuffle.gp.kernels import Array
from optuna_reshuffle.gp.model import Observations

# Standard deviations of the white noise, on the scale of standardised scores.
_LEVELS = np.array([0.001, 0.01, 0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 1.0, 1.3])
# Normal priors on logarithms, as (median, standard deviation of the logarithm).
_LENGTH = (0.5, 0.7)  # times sqrt(d)
_CHOICE = (1.5, 0.7)
_SIGNAL = (1.0, 1.5)
_SHARED = (0.03, 2.0)
_MEASURED_WIDTH = 0.6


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
    columns, folds = np.bincount(data.owner), np.median(data.folds)
    d = len(columns)
    priors = [_CHOICE if c > 1 else (_LENGTH[0] * np.sqrt(d), _LENGTH[1]) for c in columns]
    priors += [_SIGNAL, (level**2 * folds, 1.0)] + [_SHARED] * (0 if data.overlap is None else 2)
    medians, widths = np.array(priors).T
    start = np.log(medians)

    def loss(theta: Array) -> tuple[float, Array]:
        value, gradient = negative_log_likelihood(theta, data, "matern52")
        deviation = (theta - start) / widths
        return value + deviation @ deviation / 2, gradient + deviation / widths

    reach = np.where(np.arange(len(start)) == d + 1, 0.0, 4 * widths)
    bounds = list(zip(start - reach, start + reach, strict=True))
    options = {"maxfun": 50, "ftol": 1e-4}
    result = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    value, fold_noise = result.fun, np.exp(result.x[d + 1 :]).sum()
    if data.measured_noise is not None:
        value += (np.log(fold_noise / data.measured_noise) / _MEASURED_WIDTH) ** 2 / 2
    return float(value), float(np.sqrt(fold_noise / folds))
