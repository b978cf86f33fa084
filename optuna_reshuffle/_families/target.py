"""What is to be predicted: classes or a mean. Families ask it, and never test which it is."""

from abc import ABC, abstractmethod
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, TypeVar

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.metrics import log_loss
from sklearn.utils.validation import column_or_1d

from optuna_reshuffle._averaging.combine import relabelled
from optuna_reshuffle._fitting.data import check_rows
from optuna_reshuffle._fitting.wrappers import for_numbered_classes
from optuna_reshuffle._table.cells import Cells, plain_text
from optuna_reshuffle._table.measures import Numbers
from optuna_reshuffle._utils.checks import warn
from optuna_reshuffle._utils.units import spread, unit_of

T = TypeVar("T")

_MOST_CLASSES = 500  # With more, boosters need more time and memory than a budget can give.
_MANY_CLASSES = 50  # More classes than this may really be amounts.
_ROWS_PER_CLASS = 3  # They are taken for classes if they have this many rows each, on average.
_USUAL_SPREADS = 0.1, 1e9  # Outside these, libraries' absolute tolerances would blur a target.
_FAR = 1000  # `float32` would blur a target that is this many spreads away from zero.


class Target(ABC):
    """Models are fitted on `encoded` values, and `finished` gives them the user's back.

    Attributes:
        scoring: The default scorer.
        stopping_score: The name of the score on which training stops.
        n_outputs: How many numbers a model computes for each row.
        is_constant: Whether there is only one class.
    """

    scoring: ClassVar[Any]
    stopping_score: ClassVar[str]
    n_outputs, is_constant = 1, False

    @abstractmethod
    def pick(self, for_classes: T, for_numbers: T) -> T:
        """Return the one that suits this target, such as one of a library's two estimators."""

    @abstractmethod
    def loss(self, model: Any, X: Any, y: Any, weights: Any) -> float:
        """Return the loss of a model on encoded values."""

    def within(self, y: Any) -> "Target":
        """Return the target of a model that is trained on only these values."""
        return self

    def covers(self, y: Any) -> Any:
        """Return which of these values a model of this target can predict."""
        return np.ones(len(y), dtype=bool)

    def encoded(self, y: Any) -> Any:
        return y

    def prepared(self, model: Any, *, rescale: bool) -> Any:
        """Adapt an unfitted model. Without `rescale`, its settings are in the target's own unit."""
        return model

    def finished(self, model: Any, whole: Any) -> Any:
        """Return a fitted model as one of the `whole` target, of which this one is a part."""
        return model

    def unwrapped(self, model: Any) -> Any:
        """Undo `finished`."""
        return model


class _LogLoss:
    """scikit-learn's `"neg_log_loss"`, but also for rows among which some class is missing."""

    standard_name = "neg_log_loss"

    def __call__(self, model: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        options = {"labels": model.classes_, "sample_weight": sample_weight}
        return -float(log_loss(y, model.predict_proba(X), **options))

    def __repr__(self) -> str:
        return self.standard_name


class Classes(Target):
    """Labels, in sorted order. Models learn their numbers, which is all that XGBoost takes."""

    scoring, stopping_score = _LogLoss(), "neg_log_loss"

    def __init__(self, labels: Any) -> None:
        self.labels, self.n_outputs = labels, len(labels) if len(labels) > 2 else 1
        self.is_constant = len(labels) == 1

    def pick(self, for_classes: T, for_numbers: T) -> T:
        return for_classes

    def loss(self, model: Any, X: Any, y: Any, weights: Any) -> float:
        given = model.predict_proba(X)[np.arange(len(y)), y]
        return float(np.average(-np.log(given + 1e-9), weights=weights))

    def within(self, y: Any) -> "Classes":
        return Classes(np.unique(y))

    def covers(self, y: Any) -> Any:
        return np.isin(y, self.labels)

    def encoded(self, y: Any) -> Any:
        return np.searchsorted(self.labels, y)

    def prepared(self, model: Any, *, rescale: bool) -> Any:
        return for_numbered_classes(model, self.labels)

    def finished(self, model: Any, whole: Any) -> Any:
        return relabelled(model, self.labels, whole.labels)

    def unwrapped(self, model: Any) -> Any:
        return model.named_estimators_["model"]


@dataclass
class Mean(Target):
    """The mean of a number, which lies around `centre` and scatters by `spread`."""

    scoring, stopping_score = "neg_mean_squared_error", "r2"
    centre: float = 0.0
    spread: float = 1.0

    def pick(self, for_classes: T, for_numbers: T) -> T:
        return for_numbers

    def loss(self, model: Any, X: Any, y: Any, weights: Any) -> float:
        return float(np.average((model.predict(X) - y) ** 2, weights=weights))

    def prepared(self, model: Any, *, rescale: bool) -> Any:
        unusual = rescale and not _USUAL_SPREADS[0] < self.spread < _USUAL_SPREADS[1]
        unit = unit_of(self.spread) if unusual else 1.0
        shift = self.centre if abs(self.centre) > _FAR * self.spread > 0 else 0.0
        if (unit, shift) == (1, 0):
            return model
        there = partial(np.polyval, np.array([1 / unit, -shift / unit]))
        back = partial(np.polyval, np.array([unit, shift]))
        return TransformedTargetRegressor(model, func=there, inverse_func=back, check_inverse=False)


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
    return Mean(float(y.mean()), float(np.nan_to_num(spread(y)))), y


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
