"""Argument checks and warnings that all layers share."""

import difflib
import inspect
import logging
import math
import numbers
import os
import warnings
from collections.abc import Collection

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep

logger = logging.getLogger("optuna.reshuffle")  # follows Optuna's verbosity


def check_integer(name: str, value: object, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise ValueError(f"{name} must be an integer of at least {least}, got {value!r}.")
    return int(value)


def check_share(name: str, value: object) -> float:
    if not isinstance(value, numbers.Real) or not 0 < float(value) < 1:
        raise ValueError(f"{name} must be a number between 0 and 1, exclusive, got {value!r}.")
    return float(value)


def check_positive(name: str, value: object) -> float:
    if not isinstance(value, numbers.Real) or not 0 < float(value) < math.inf:
        raise ValueError(f"{name} must be a finite number above 0, got {value!r}.")
    return float(value)


def check_correlation(name: str, value: object) -> float:
    if not isinstance(value, numbers.Real) or not 0 <= float(value) <= 1:
        raise ValueError(f"{name} must be a number from 0 to 1, got {value!r}.")
    return float(value)


def check_choice(kind: str, value: object, valid: Collection[str]) -> None:
    if not isinstance(value, str) or value not in valid:
        raise ValueError(f"Unknown {kind} {value!r}. {nearest(value, valid)}")


def nearest(name: object, valid: Collection[str]) -> str:
    """Return a sentence that points to the closest valid name, or to the valid ones."""
    close = difflib.get_close_matches(str(name), list(valid), n=1, cutoff=0.5)
    if close:
        return f"Did you mean {close[0]!r}?"
    return f"Valid names: {', '.join(sorted(valid)) or 'none'}."


def warn(message: str | Warning) -> None:
    """Warn at the first caller outside this package."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, UserWarning, stacklevel=level)
