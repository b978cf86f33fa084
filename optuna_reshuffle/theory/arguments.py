"""Checks of the real numbers that the formulas take."""

import math
import numbers


def check_positive(name: str, value: object) -> float:
    if not isinstance(value, numbers.Real) or not 0 < float(value) < math.inf:
        raise ValueError(f"{name} must be a finite number above 0, got {value!r}.")
    return float(value)


def check_tau(value: object) -> float:
    if not isinstance(value, numbers.Real) or not 0 <= float(value) <= 1:
        raise ValueError(f"tau must be a number from 0 to 1, got {value!r}.")
    return float(value)
