"""What a fitted model contributes to an average."""

import contextlib
import copy
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV

from optuna_reshuffle._fitting.data import Data, take
from optuna_reshuffle._fitting.models import last_step, overwrites_input
from optuna_reshuffle._resampling.schemes import Indices

PROBABILITIES, MARGINS = "predict_proba", "decision_function"
SOFT_METHODS = (PROBABILITIES, MARGINS)  # the preferred one first

# A model's predictions are kept for this many rows of its fold, to bound time and memory.
_MOST_ROWS = 4000
_RARE_ROWS = 100  # More rows are kept if that is needed to hold this many of the rarest class.
_MOST_VALUES = 100_000  # Rows times classes never exceed this.
_PROBE_ROWS = 200  # So many rows show whether a model's labels follow its probabilities.
# A method decides the labels if it agrees on this share. An SVC's differ in close calls.
_AGREEMENT = 0.9


@dataclass(frozen=True, eq=False)
class Outputs:
    rows: Indices
    by_method: dict[str, np.ndarray]
    deciding: set[str]  # the methods that give the labels; an average would lose any other rule
    classes: np.ndarray  # all of the data's, sorted, as the columns are; empty for a regressor
    labels: np.ndarray  # what `predict` gave


def distinct(rows: Indices) -> Indices:
    """Return the rows in order, each once. On many rows `np.unique` is far slower, as it hashes."""
    rows = np.sort(rows)
    return np.asarray(rows[np.diff(rows, prepend=-1) > 0])


def columns_from(values: np.ndarray) -> Any:
    """Return the position of the class that each row's values favour."""
    return values.argmax(axis=1) if values.ndim == 2 else (values > 0).astype(int)


def _soft_output(model: Any, X: Any, method: str) -> dict[str, np.ndarray]:
    """Return a classifier's probabilities or margins, if they have one column per class."""
    if not hasattr(model, method):
        return {}
    classes = np.asarray(model.classes_)
    if method == MARGINS and len(classes) > 2:
        settings = last_step(model).get_params().items()
        if any(k.endswith("decision_function_shape") and v == "ovo" for k, v in settings):
            return {}
    values = np.asarray(getattr(model, method)(copy.deepcopy(X) if overwrites_input(model) else X))
    if method == MARGINS or values.dtype != np.float32:  # log loss depends on the precision
        values = values.astype(float)
    if method == PROBABILITIES and (values.ndim == 1 or values.min() < 0):
        return {}  # LightGBM gives margins here if its objective is the user's own
    per_class = values.shape[1:] == classes.shape or (
        values.ndim == 1 and len(classes) == 2 and method == MARGINS
    )
    return {method: values} if per_class else {}


def _aligned(outputs: dict[str, np.ndarray], own: np.ndarray, classes: np.ndarray) -> Any:
    """Put the columns in the order of `classes`. A model may lack some, or have its own order."""
    if np.array_equal(own, classes):
        return outputs
    columns, aligned = np.searchsorted(classes, own), {}
    if PROBABILITIES in outputs:
        aligned[PROBABILITIES] = np.zeros((len(outputs[PROBABILITIES]), len(classes)))
        aligned[PROBABILITIES][:, columns] = outputs[PROBABILITIES]
    if MARGINS in outputs and len(own) == len(classes):  # no margin stands for an unseen class
        margins = outputs[MARGINS]
        aligned[MARGINS] = -margins if margins.ndim == 1 else margins[:, np.argsort(columns)]
    return aligned


def outputs_of(
    model: Any, X: Any, rows: Indices, classes: np.ndarray, *, lean: bool = False
) -> Outputs:
    """Return a classifier's or regressor's outputs for X, which holds these rows.

    `lean` saves passes over X: it stops at the first method from which the labels follow.
    """
    if not is_classifier(model):
        labels = np.asarray(model.predict(X))  # of several columns where it predicts quantiles
        labels = labels.ravel() if labels.size == len(rows) else labels
        return Outputs(rows, {"predict": labels.astype(float)}, {"predict"}, np.empty(0), labels)
    own_rule = isinstance(last_step(model), FixedThresholdClassifier | TunedThresholdClassifierCV)
    outputs: dict[str, np.ndarray] = {}
    for method in SOFT_METHODS:
        outputs |= _aligned(_soft_output(model, X, method), np.asarray(model.classes_), classes)
        if lean and method in outputs and not own_rule:
            labels = classes[columns_from(outputs[method])]
            if _predicts(model, X, labels):
                break
    else:
        labels = np.ravel(model.predict(X))
    deciding = {m for m, v in outputs.items() if _agreement(v, labels, classes) >= _AGREEMENT}
    return Outputs(rows, outputs, set() if own_rule else deciding, classes, labels)


def _predicts(model: Any, X: Any, labels: np.ndarray) -> bool:
    """Whether the model's own labels are these likeliest ones, as far as a few rows show."""
    if last_step(model).predict.__module__.startswith(("lightgbm.", "xgboost.")):
        return True  # they have no other rule, and each call is slow to start
    probe = np.arange(0, len(labels), math.ceil(len(labels) / _PROBE_ROWS))
    return np.array_equal(np.ravel(model.predict(take(X, probe))), labels[probe])


def _agreement(values: np.ndarray, labels: np.ndarray, classes: np.ndarray) -> float:
    """Return the share of labels that the values favour. A tie favours all who are in it."""
    values = np.column_stack([-values, values]) if values.ndim == 1 else values
    given = np.where(np.equal.outer(labels, classes), values, -np.inf)
    return float(np.mean(given.max(axis=1) == values.max(axis=1)))


class Sampling:
    """Which of a fold's held-out rows are predicted: the same ones for every model.

    Attributes:
        classes: All classes in sorted order. Empty for a regressor.
        each_class: A few rows of the data, among which is every class.
    """

    def __init__(self, data: Data) -> None:
        self._data = rows = data.rows
        self.classes, self.each_class = np.empty(0), np.arange(min(rows.n, 2))
        self._most = _MOST_ROWS
        if rows.classifying and rows.labels is not None:
            labels = rows.labels
            counts = np.bincount(labels)
            # Codes are given in order of appearance, so no sort of all rows is needed.
            first = np.searchsorted(np.maximum.accumulate(labels), np.arange(len(counts)))
            with contextlib.suppress(TypeError):  # labels that have no order cannot be averaged
                self.classes = np.sort(rows.y[first])
            self.each_class = np.union1d(self.each_class, first)
            wanted = max(self._most, _RARE_ROWS * rows.n // counts.min())
            self._most = min(wanted, _MOST_VALUES // len(counts))

    @property
    def within_bound(self) -> bool:
        """Whether one row of each class, which scorers need, fits into the bound on values."""
        return len(self.classes) ** 2 <= _MOST_VALUES

    def n_values(self, n_rows: int) -> int:
        width = max(len(self.classes), 1)
        return min(n_rows, self._most + width) * width

    @cached_property
    def _priority(self) -> np.ndarray:
        """One order for the whole table, so that folds which overlap keep the same rows."""
        return np.random.default_rng(0).random(self._data.n)

    def of(self, rows: Indices) -> Indices:
        rows = distinct(rows)
        if len(rows) <= self._most:
            return rows
        kept = np.argpartition(self._priority[rows], self._most)[: self._most]
        if self.classes.size and self._data.labels is not None:
            kept = np.union1d(kept, np.unique(self._data.labels[rows], return_index=True)[1])
        return rows[np.sort(kept)]
