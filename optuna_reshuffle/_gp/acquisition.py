"""Acquisitions, each with its derivatives by the posterior mean and standard deviation.

EI and PI are returned as logarithms, which keep a slope where the values themselves underflow
(Ament et al., 2023).
"""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from scipy.special import erfcx, log_ndtr

from optuna_reshuffle._gp.kernels import Array

Acquisition: TypeAlias = Callable[[Array, Array, float], tuple[Array, Array, Array]]

_UCB_WIDTH = 2.0  # standard deviations of hope: wider explores more, narrower refines more
_PI_MARGIN = 0.01  # the least gain that counts: with less, PI only creeps from the best point
_LOG_ROOT_2PI = math.log(2 * math.pi) / 2


def log_ei(mean: Array, std: Array, best: float) -> tuple[Array, Array, Array]:
    """EI = std h(z), with h(z) = pdf(z) + z cdf(z) and h(z) = z + h(-z)."""
    z = (mean - best) / std
    t = np.abs(z)
    mills = math.sqrt(math.pi / 2) * erfcx(t / math.sqrt(2))  # cdf(-t) / pdf(t)
    ratio = 1 - t * mills  # h(-t) / pdf(t)
    if (far := t >= 1e3).any():  # there the difference cancels, and its series is exact enough
        ratio[far] = (1 - 3 / t[far] ** 2) / t[far] ** 2
    log_pdf = -(z**2) / 2 - _LOG_ROOT_2PI
    pdf = np.exp(log_pdf)
    below = z <= 0
    h = np.where(below, ratio, z + pdf * ratio)  # below zero, divided by pdf
    h *= std
    value = np.log(h) + np.where(below, log_pdf, 0)
    return value, np.where(below, mills, 1 - pdf * mills) / h, np.where(below, 1, pdf) / h


def log_pi(mean: Array, std: Array, best: float) -> tuple[Array, Array, Array]:
    z = (mean - best - _PI_MARGIN) / std
    slope = math.sqrt(2 / math.pi) / erfcx(np.maximum(-z / math.sqrt(2), -25))  # pdf(z) / cdf(z)
    return log_ndtr(z), slope / std, -slope * z / std


def ucb(mean: Array, std: Array, best: float) -> tuple[Array, Array, Array]:
    return mean + _UCB_WIDTH * std, np.ones_like(mean), np.full_like(mean, _UCB_WIDTH)


def average(acquisition: Acquisition, values: Sequence[Array]) -> Array:
    """Return the acquisition of several equally likely models, from that of each."""
    if len(values) == 1:
        return values[0]
    if acquisition is ucb:
        return np.asarray(np.mean(values, axis=0))
    return np.asarray(np.logaddexp.reduce(values) - math.log(len(values)))


ACQUISITIONS: dict[str, Acquisition] = {"ei": log_ei, "pi": log_pi, "ucb": ucb}
