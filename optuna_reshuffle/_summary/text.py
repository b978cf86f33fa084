"""Scores, parameters and tables as text."""

import math
from typing import Any

from optuna_reshuffle._utils.labels import label
from optuna_reshuffle._utils.units import number


def aligned(table: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["".join(map(str.rjust, row, (width + 2 for width in widths))) for row in table]


def formatted(score: float, error: float) -> str:
    """Format a score with four significant digits, or as many as its error makes meaningful."""
    digits = 4
    if score and error > 0 and math.isfinite(score / error):
        digits = min(max(digits, math.ceil(math.log10(abs(score) / error)) + 1), 12)
    return f"{score:#.{digits}g}"


def with_error(score: float, error: float, sign: str = " +/- ") -> str:
    return formatted(score, error) + (f"{sign}{number(error, 2)}" if error > 0 else "")


def percent(chance: float) -> str:
    """Format a chance, rounded down so that one just short of a limit does not seem to reach it."""
    return f"{math.floor(100 * chance)}%"


def short(value: Any) -> str:
    return number(value) if isinstance(value, float) else label(value)
