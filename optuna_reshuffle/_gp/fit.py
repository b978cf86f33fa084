"""Hyperparameters by marginal likelihood, under weak priors.

theta holds the logarithms of (d lengths, signal, white) and, where folds overlap, (offset, tilt).
"""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize
from scipy.special import expit

from optuna_reshuffle._gp.kernels import KERNELS, Array, squared_distances
from optuna_reshuffle._gp.model import Hyperparameters, Observations, cholesky, covariance, solve


@dataclass(frozen=True)
class Prior:
    """Pairs are normal priors on a logarithm: (median, standard deviation of the logarithm)."""

    length: tuple[float, float]  # times sqrt(d), since distances in the unit cube grow that way
    signal: tuple[float, float]
    noise_penalty: float  # the rate of a Gamma prior on white noise that was not measured


# The prior for searching expects detail and little noise, so that it misses no narrow optimum.
HOPEFUL = Prior(length=(0.25, 0.8), signal=(1.0, 0.6), noise_penalty=5.0)
# The prior for estimating expects smooth scores and more noise, so that it does not believe luck.
SCEPTICAL = Prior(length=(0.45, 0.7), signal=(0.7, 1.5), noise_penalty=0.3)

_CHOICE = (1.5, 0.8)  # This is the prior of a categorical parameter's length scale.
_OFFSET = (0.1, 2.0)  # This is the prior of the variance in difficulty between folds.
_TILT = (0.03, 1.5)  # This is the prior of the variance by which a fold favours a region.
_MEASURED_WIDTH = 0.6  # The prior's standard deviation of log(fitted noise / measured noise).
# The Gamma prior on noise has this small shape, so that exact scores can be fitted without noise.
_NOISE_SHAPE = 0.05
_LOG_FLOOR = float(np.log(1e-6))  # No noise variance is fitted below this.
# A signal must raise the log-likelihood by this much to be as likely as pure noise. It is Akaike's
# penalty for two free parameters, the signal's size and its length scale.
_SIGNAL_PENALTY = 2.0


@lru_cache(maxsize=16)
def fit(data: Observations, kernel: str, prior: Prior) -> Hyperparameters:
    return optimise(data, kernel, prior)[0]


def optimise(
    data: Observations, kernel: str, prior: Prior, *, white: float | None = None
) -> tuple[Hyperparameters, float]:
    """Return the best hyperparameters, with `white` held if it is given, and their loss.

    It always starts from the priors, so that the result depends on the data alone.
    """
    start, limits = _priors(data, prior)[0].copy(), bounds(data)
    if white is not None:
        at = int(data.owner.max()) + 2
        start[at] = np.log(white)
        limits[at] = (start[at], start[at])
    options = {"ftol": 1e-4, "maxfun": 50}
    best = minimize(
        loss, start, (data, kernel, prior), "L-BFGS-B", jac=True, bounds=limits, options=options
    )
    return unpack(best.x, data, kernel), float(best.fun)


def bounds(data: Observations) -> list[tuple[float, float]]:
    d, noises = int(data.owner.max()) + 1, 1 if data.overlap is None else 3
    return [(-5.0, 4.0)] * d + [(-5.0, 6.0)] + [(_LOG_FLOOR, 4.0)] * noises


def loss(theta: Array, data: Observations, kernel: str, prior: Prior) -> tuple[float, Array]:
    """Return the negative log posterior of theta, and its gradient."""
    value, gradient = negative_log_likelihood(theta, data, kernel)
    centres, widths = _priors(data, prior)
    deviation = (theta - centres) / widths
    value += float(deviation @ deviation) / 2
    gradient += deviation / widths
    at = int(data.owner.max()) + 2  # where the noise terms begin
    noises = np.exp(theta[at:])
    if data.measured_noise is None:
        shape, rate = _NOISE_SHAPE, prior.noise_penalty
        typical = noises[0] / data.typical_folds
        value += rate * typical - shape * theta[at]
        gradient[at] += rate * typical - shape
    else:
        miss = np.log(noises.sum() / data.measured_noise) / _MEASURED_WIDTH
        value += miss**2 / 2
        gradient[at:] += miss / _MEASURED_WIDTH * noises / noises.sum()
    return float(value), gradient


def negative_log_likelihood(theta: Array, data: Observations, kernel: str) -> tuple[float, Array]:
    """Equations 5.8 and 5.9 of Rasmussen and Williams (2006), without the constant term."""
    hyper = unpack(theta, data, kernel)
    z = data.x / hyper.lengths[data.owner]
    r2 = squared_distances(z, z)
    k = KERNELS[kernel].value(r2)
    factor = cholesky(covariance(k, data, hyper))
    constant, weights = solve(factor, data.y)
    value = (data.y - constant) @ weights / 2 + np.log(factor.diagonal()).sum()

    lower, _ = lapack.dpotri(factor, lower=True)
    by_K = lower + lower.T  # becomes d value / d K
    by_K.flat[:: len(k) + 1] /= 2
    by_K -= np.outer(weights, weights)
    by_K /= 2
    variances = [hyper.signal * np.vdot(by_K, k), hyper.white * by_K.diagonal() @ (1 / data.folds)]
    by_k = hyper.signal * by_K
    if data.overlap is not None:
        shared = by_K * data.overlap
        variances += [hyper.offset * shared.sum(), hyper.tilt * np.vdot(shared, k)]
        by_k += hyper.tilt * shared
    by_r2 = by_k * KERNELS[kernel].slope(r2, k)
    # sum_ij by_r2_ij (z_i - z_j)^2 for each column, without an (n, n, D) array
    spread = 2 * (by_r2.sum(axis=1) @ z**2 - np.einsum("ij,ij->j", z, by_r2 @ z))
    return float(value), np.append(np.bincount(data.owner, -2 * spread), variances)


@lru_cache(maxsize=1)
def _priors(data: Observations, prior: Prior) -> tuple[Array, Array]:
    """Return the mean and standard deviation of each entry of theta."""
    d = int(data.owner.max()) + 1
    white = (data.measured_noise or 0.05, np.inf)  # `loss` adds the prior of this entry.
    shared = [] if data.overlap is None else [_OFFSET, _TILT]
    numeric = (prior.length[0] * np.sqrt(d), prior.length[1])
    lengths = [_CHOICE if columns > 1 else numeric for columns in np.bincount(data.owner)]
    medians, widths = np.array([*lengths, prior.signal, white, *shared]).T
    return np.log(medians), widths


def pack(hyper: Hyperparameters, data: Observations) -> Array:
    shared = [] if data.overlap is None else [hyper.offset, hyper.tilt]
    return np.log([*hyper.lengths, hyper.signal, hyper.white, *shared])


def unpack(theta: Array, data: Observations, kernel: str) -> Hyperparameters:
    values, d = np.exp(theta), int(data.owner.max()) + 1
    return Hyperparameters(kernel, values[:d], *map(float, values[d:]))


def chance_of_flat(data: Observations, hyper: Hyperparameters) -> tuple[float, float]:
    """Return the chance that all differences are noise, and the score's level in that case."""
    flat = replace(hyper, signal=0.0, white=hyper.white + hyper.tilt, tilt=0.0)
    (fitted, _), (null, level) = _evidence(data, hyper), _evidence(data, flat)
    return float(expit(null - fitted + _SIGNAL_PENALTY)), level


def _evidence(data: Observations, hyper: Hyperparameters) -> tuple[float, float]:
    """Return the log-likelihood at the best common scale of the variances, and the level."""
    z = data.x / hyper.lengths[data.owner]
    factor = cholesky(covariance(KERNELS[hyper.kernel].value(squared_distances(z, z)), data, hyper))
    level, weights = solve(factor, data.y)
    misfit = max(float((data.y - level) @ weights), 1e-300)
    return -len(z) / 2 * np.log(misfit) - float(np.log(factor.diagonal()).sum()), level
