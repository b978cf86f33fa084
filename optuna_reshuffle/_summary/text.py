"""Scores, parameters and tables as text."""

import math
from collections.abc import Sequence
from typing import Any

from optuna_reshuffle._utils.labels import label
from optuna_reshuffle._utils.units import number


def aligned(table: Sequence[Sequence[str]], words: int = 0) -> list[str]:
    """Return the rows in columns. The last so many hold `words`, and are not padded."""
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    widths[len(widths) - words :] = [0] * words
    return [
        "".join(f"  {cell:>{width}}" for cell, width in zip(row, widths, strict=True))
        for row in table
    ]


def formatted(value: float, error: float = math.nan) -> str:
    """Format a value up to the digit at which its error ends, or else with four digits."""
    if not math.isfinite(value):
        return str(value)
    size = math.floor(math.log10(abs(value))) if value else 0
    last = size - 3
    if 0 < error < math.inf:  # an error has one digit, or two if it begins with 1, 2 or 3
        last = max(math.floor(math.log10(error / 3.95)), size - 11)
    if not -10 < max(size, last) < 15:
        return f"{value:.{max(size - last, 0)}e}"
    return f"{round(value, -last) + 0.0:,.{max(-last, 0)}f}"


def with_error(value: float, error: float) -> str:
    shown = formatted(value, error)
    return f"{shown} ± {formatted(error, error)}" if error > 1e-11 * abs(value) else shown


def percent(chance: float) -> str:
    """Format a chance, rounded down so that one just short of a limit does not seem to reach it."""
    return f"{math.floor(100 * chance)}%"


def short(value: Any) -> str:
    return number(value) if isinstance(value, float) else label(value)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)
