"""Acquisitions: what a trial is worth, from its mean, its standard deviation and the best mean.

EI and PI are returned as logarithms, which still rank points where the values themselves underflow
(Ament et al., 2023).
"""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from scipy.special import erfcx, log_ndtr

from optuna_reshuffle._gp.kernels import Array

Acquisition: TypeAlias = Callable[[Array, Array, float], Array]

_UCB_WIDTH = 2.0  # The confidence bound lies this many standard deviations above the mean.
# PI ignores gains below this, or it would only take tiny steps from the best point.
_PI_MARGIN = 0.01
_LOG_ROOT_2PI = math.log(2 * math.pi) / 2


def log_expected_improvement(mean: Array, std: Array, best: float) -> Array:
    """EI = std h(z), with h(z) = pdf(z) + z cdf(z) and h(z) = z + h(-z)."""
    z = (mean - best) / std
    t = np.abs(z)
    ratio = 1 - t * math.sqrt(math.pi / 2) * erfcx(t / math.sqrt(2))  # h(-t) / pdf(t)
    far = t >= 1e3  # There the subtraction loses its digits, so a series replaces it.
    ratio[far] = (1 - 3 / t[far] ** 2) / t[far] ** 2
    log_h = np.log(ratio) - z**2 / 2 - _LOG_ROOT_2PI
    log_h[z > 0] = np.log(z[z > 0] + np.exp(log_h[z > 0]))
    return np.asarray(np.log(std) + log_h)


def log_pi(mean: Array, std: Array, best: float) -> Array:
    return np.asarray(log_ndtr((mean - best - _PI_MARGIN) / std))


def ucb(mean: Array, std: Array, best: float) -> Array:
    return mean + _UCB_WIDTH * std


def average(acquisition: Acquisition, values: Sequence[Array]) -> Array:
    """Return the acquisition of several equally likely models, from that of each."""
    if len(values) == 1:
        return values[0]
    if acquisition is ucb:
        return np.asarray(np.mean(values, axis=0))
    return np.asarray(np.logaddexp.reduce(values) - math.log(len(values)))


ACQUISITIONS: dict[str, Acquisition] = {"ei": log_expected_improvement, "pi": log_pi, "ucb": ucb}
