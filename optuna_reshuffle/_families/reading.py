"""Read the target as the user has written it, or say what is wrong with it."""

from collections import defaultdict
from typing import Any

import numpy as np
from sklearn.utils.validation import column_or_1d

from optuna_reshuffle._families.amounts import Amounts
from optuna_reshuffle._families.target import Classes, Target
from optuna_reshuffle._fitting.data import check_rows
from optuna_reshuffle._table.cells import Cells, plain_text
from optuna_reshuffle._table.measures import Numbers
from optuna_reshuffle._utils.checks import warn

_MOST_CLASSES = 500  # With more, boosters need more time and memory than a budget can give.
_MANY_CLASSES = 50  # More classes than this may really be amounts.
_ROWS_PER_CLASS = 3  # They are taken for classes if they have this many rows each, on average.


def read_target(X: Any, y: Any, classifying: bool) -> tuple[Target, Any]:
    """Return the target, and its values as a plain array."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    name = f"The target {y.name!r}" if getattr(y, "name", None) else "The target"
    if np.asarray(y).ndim != 1:
        y = column_or_1d(y, warn=True)
    try:
        y = check_rows(X, y, None, classifying=True).y  # which refuses missing values
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    if classifying:
        return _classes(name, y), y
    y = y.astype(float) if y.dtype.kind in "fiub" else _numbers(name, y)
    return Amounts(), y


def _numbers(name: str, y: Any) -> Any:
    cells, column = Cells("y", y.astype(object)), Numbers("y")
    if y.dtype.kind in "mM" or not Numbers.suits(cells):
        raise ValueError(
            f"{name} must hold numbers, but has {cells.example(cells.counts > 0)}. For labels, use "
            "ReshufflingClassifier."
        )
    column.decide(cells)
    if (lost := np.isnan(numbers := column.written(cells))).any():
        raise ValueError(
            f"{name} has no number in {cells.n_rows(lost)} row(s), such as {cells.example(lost)}. "
            "Drop or fill those rows."
        )
    for note in column.notes:
        warn(f"{name} {note}")
    return cells.per_row(numbers)


def _classes(name: str, y: Any) -> Classes:
    if y.dtype == object and not isinstance(y[0], str):
        raise ValueError(f"Unknown label type: {type(y[0]).__name__}. Pass y.astype(str).")
    if y.dtype.kind == "f" and (y % 1).any():
        raise ValueError("Unknown label type: continuous. For numbers, use ReshufflingRegressor.")
    if len(labels := np.unique(y)) < 2:
        raise ValueError(f"{name} has only one class, so there is nothing to learn.")
    if len(labels) > (most := min(max(_MANY_CLASSES, len(y) // _ROWS_PER_CLASS), _MOST_CLASSES)):
        raise ValueError(
            f"{name} has {len(labels)} classes, but {len(y)} rows allow at most {most}. For "
            "amounts, use ReshufflingRegressor. Otherwise merge the rarest classes."
        )
    if y.dtype.kind in "OU":
        _check_spellings(name, labels.tolist())
    return Classes(labels)


def _check_spellings(name: str, labels: list[str]) -> None:
    """Refuse labels that are one class written in several ways, or that stand for none."""
    spellings = defaultdict(list)
    for label in labels:
        spellings[plain_text(label)].append(label)
    for plain, alike in spellings.items():
        message = f"{name} has the labels {alike}, which look like one class."
        if len(alike) > 1 and len(plain) == 1 == max(map(len, alike)):  # as in reading handwriting
            return warn(f"{message} They are kept apart.")
        if len(alike) > 1:
            raise ValueError(f"{message} Spell them alike, or give them clearly different names.")
    blank = [label for label in labels if not label.strip(" ?")]
    if blank and all(label in blank or label.strip().isdigit() for label in labels):
        raise ValueError(f"{name} has {blank} among its numbers. Drop or fill those rows.")


def check_same_order(X: Any, **others: Any) -> None:
    """Refuse pandas objects whose index is X's in another order, as rows are paired by position."""
    for name, other in others.items():
        if not (hasattr(X, "iloc") and hasattr(other, "iloc")) or X.index.equals(other.index):
            continue
        if X.index.is_unique and len(X) == len(other) and X.index.isin(other.index).all():
            raise ValueError(
                f"The index of {name} is that of X in another order. To pair the rows by their "
                f"index, pass {name}.loc[X.index], and to pair them by position, {name}.to_numpy()."
            )
