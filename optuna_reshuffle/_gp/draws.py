"""Draws from the posterior of the hyperparameters, where `fit` finds only its peak.

The method is generalised elliptical slice sampling (Nishihara, Murray and Adams, 2014). A Student t
with the peak's curvature suggests the moves; if it fits badly they get shorter, but stay exact.
"""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.random import Generator

from optuna_reshuffle._gp.fit import Prior, bounds, fit, loss, pack, unpack
from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._gp.model import Hyperparameters, Observations

_FREEDOM = 6.0  # The Student t has this many degrees of freedom.
_WIDEST = 3.0  # Its scale is capped at this, since a flat direction would make it infinite.
_MOVES = 4  # The chain makes this many moves between two draws, so that they are less alike.
_NUDGE = 1e-2  # The curvature is estimated from gradients that are this far apart.


@lru_cache(maxsize=16)
def draw(data: Observations, kernel: str, prior: Prior, count: int) -> list[Hyperparameters]:
    """Return `count` draws, which depend on the arguments alone."""
    low, high = np.array(bounds(data)).T
    peak = np.clip(pack(fit(data, kernel, prior), data), low, high)
    slopes = [loss(peak + h, data, kernel, prior)[1] for h in _NUDGE * np.eye(len(peak))]
    curvature = (slopes - loss(peak, data, kernel, prior)[1]) / _NUDGE
    values, vectors = np.linalg.eigh((curvature + curvature.T) / 2)
    axes = vectors / np.sqrt(np.maximum(values, _WIDEST**-2))

    def excess(z: Array) -> float:
        """Return the logarithm of the posterior's density over the Student t's."""
        theta = peak + axes @ z
        if (theta < low).any() or (theta > high).any():
            return -math.inf
        student = -(_FREEDOM + len(z)) / 2 * math.log1p(z @ z / _FREEDOM)
        return -loss(theta, data, kernel, prior)[0] - student

    rng, z, draws = np.random.default_rng(0), np.zeros(len(peak)), []
    height = excess(z)
    for _ in range(count + 1):
        for _ in range(_MOVES):
            z, height = _move(z, height, excess, rng)
        draws.append(unpack(peak + axes @ z, data, kernel))
    return draws[1:]  # The first draw is dropped, since it is still close to the start.


def _move(
    z: Array, height: float, excess: Callable[[Array], float], rng: Generator
) -> tuple[Array, float]:
    # A Student t is a normal whose variance is drawn too.
    variance = (_FREEDOM + z @ z) / rng.chisquare(_FREEDOM + len(z))
    other = math.sqrt(variance) * rng.standard_normal(len(z))
    level, angle = height - rng.exponential(), rng.uniform(0, 2 * math.pi)
    low, high = angle - 2 * math.pi, angle
    while high - low > 1e-9:
        moved = z * math.cos(angle) + other * math.sin(angle)
        if (reached := excess(moved)) > level:
            return moved, reached
        low, high = (angle, high) if angle < 0 else (low, angle)
        angle = rng.uniform(low, high)
    return z, height
