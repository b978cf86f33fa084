"""Stationary kernels as functions of the squared scaled distance r2."""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]


class Kernel(NamedTuple):
    value: Callable[[Array], Array]
    slope: Callable[[Array, Array], Array]  # d value / d r2, from r2 and the value


def squared_distances(a: Array, b: Array) -> Array:
    """Return |a_i - b_j|^2 for all pairs of rows, without an (m, n, D) array."""
    r2: Array = a @ (-2 * b.T)
    r2 += np.einsum("ij,ij->i", a, a)[:, None]
    r2 += np.einsum("ij,ij->i", b, b)
    return np.maximum(r2, 0, out=r2)


def _matern52(r2: Array) -> Array:
    # Compute (1 - s + s^2 / 3) exp(s) in place, since allocating costs more than the arithmetic.
    s = np.sqrt(r2)
    s *= -math.sqrt(5)
    k: Array = s - 3
    k *= s
    k += 3
    k *= np.exp(s, out=s)
    k *= 1 / 3
    return k


def _matern52_slope(r2: Array, k: Array) -> Array:
    rise = 1 + np.sqrt(5 * r2)
    return np.asarray(-5 / 6 * k * rise / (rise + 5 / 3 * r2))


def _exponential_slope(r2: Array, k: Array) -> Array:
    # The kernel has a cusp at zero distance; zero is a valid subgradient there.
    return np.where(r2 > 1e-12, -k / (2 * np.sqrt(np.maximum(r2, 1e-12))), 0.0)


KERNELS = {
    "matern52": Kernel(_matern52, _matern52_slope),
    "rbf": Kernel(lambda r2: np.exp(-r2 / 2), lambda r2, k: -k / 2),
    "exponential": Kernel(lambda r2: np.exp(-np.sqrt(r2)), _exponential_slope),
}
