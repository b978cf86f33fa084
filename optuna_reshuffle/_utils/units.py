"""Arithmetic that gives the same answer whether scores are near 1e-200 or near 1e200."""

import math
import re
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def unit_of(values: ArrayLike) -> float:
    """Return a power of two near the largest value: dividing by it is exact, and squares fit."""
    largest = float(np.abs(values).max(initial=0))
    return math.ldexp(0.5, math.frexp(largest)[1]) if largest else 1.0


def root_mean_square(values: ArrayLike) -> float:
    array = np.ravel(values)
    return math.hypot(*(array / math.sqrt(len(array))))


def spread(values: ArrayLike, ddof: int = 1) -> float:
    """Return the sample standard deviation, or NaN for a single value."""
    array, unit = np.ravel(values), unit_of(values)
    return unit * float(np.std(array / unit, ddof=ddof)) if len(array) > ddof else math.nan


def rounded(values: Any) -> Any:
    """Drop the last digits, so that sums in another order still tie.

    Each value by its own size: a common unit would let one diverged score make all others tie.
    """
    fractions, exponents = np.frexp(values)
    return np.ldexp(np.round(fractions, 12), exponents)


def in_full(numbers: str) -> str:
    """Rewrite formatted numbers below a billion without an exponent: 1.7e+02 becomes 170."""
    return re.sub(r"\d(\.\d*)?e\+0[0-8]", lambda match: f"{float(match[0]):.0f}", numbers)


def number(value: float, digits: int = 4) -> str:
    return in_full(f"{value:.{digits}g}")


def loss_of(score: float) -> float:
    """Return the distance to a perfect score, which is 1 for most scorers and 0 for errors."""
    return 1 - score if 0 < score <= 1 else abs(score)
