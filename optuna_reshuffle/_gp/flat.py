"""Whether the scores depend on the parameters at all."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from optuna_reshuffle._gp.kernels import KERNELS, squared_distances
from optuna_reshuffle._gp.model import Hyperparameters, Observations, cholesky, covariance, solve

# The log-likelihood that a fitted signal must gain for even odds. Its size and length scale
# were free, for which Akaike charges 1 each. Higher doubts weak signals more, real ones too.
_OCCAM = 2.0


def chance_of_flat(data: Observations, hyper: Hyperparameters) -> tuple[float, float]:
    """Return the chance that all differences are noise, and the score's level in that case."""
    flat = replace(hyper, signal=0.0, white=hyper.white + hyper.tilt, tilt=0.0)
    (fitted, _), (null, level) = _evidence(data, hyper), _evidence(data, flat)
    return float(expit(null - fitted + _OCCAM)), level


def _evidence(data: Observations, hyper: Hyperparameters) -> tuple[float, float]:
    """Return the log-likelihood at the best common scale of the variances, and the level."""
    z = data.x / hyper.lengths[data.owner]
    factor = cholesky(covariance(KERNELS[hyper.kernel].value(squared_distances(z, z)), data, hyper))
    level, weights = solve(factor, data.y)
    misfit = max(float((data.y - level) @ weights), 1e-300)
    return -len(z) / 2 * np.log(misfit) - float(np.log(factor.diagonal()).sum()), level
