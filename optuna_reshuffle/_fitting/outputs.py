"""What a fitted model contributes to an average."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV

from optuna_reshuffle._fitting.data import Data
from optuna_reshuffle._fitting.models import last_step
from optuna_reshuffle._resampling.schemes import Indices

SOFT_METHODS = ("predict_proba", "decision_function")  # the preferred one first

_MOST_ROWS = 4000  # of one fold: more choose members better, for more time and memory
_AGREEMENT = 0.9  # not 1: an SVC's labels, margins and probabilities differ in close calls


@dataclass(frozen=True, eq=False)
class Outputs:
    rows: Indices
    by_method: dict[str, np.ndarray]
    deciding: set[str]  # the methods that give the labels; an average would lose any other rule
    classes: np.ndarray  # empty for a regressor


def labels_from(values: np.ndarray, classes: np.ndarray) -> Any:
    return classes[values.argmax(axis=1) if values.ndim == 2 else (values > 0).astype(int)]


def _soft_outputs(model: Any, X: Any) -> dict[str, np.ndarray]:
    """Return a classifier's probabilities and margins, where they have one column per class."""
    step, classes = last_step(model), np.asarray(model.classes_)
    settings = step.get_params().items() if len(classes) > 2 else ()
    one_against_one = any(k.endswith("decision_function_shape") and v == "ovo" for k, v in settings)
    outputs = {}
    for method in SOFT_METHODS[: 1 if one_against_one else 2]:
        if hasattr(model, method):
            values = np.asarray(getattr(model, method)(X), dtype=float)
            if values.shape[1:] == classes.shape or (values.ndim == 1 and len(classes) == 2):
                outputs[method] = values
    return outputs


def outputs_of(model: Any, X: Any, rows: Indices) -> Outputs:
    """Return a classifier's or regressor's outputs for X, which holds these rows."""
    if not is_classifier(model):
        values = np.asarray(model.predict(X), dtype=float)
        return Outputs(rows, {"predict": values}, {"predict"}, np.empty(0))
    outputs, classes = _soft_outputs(model, X), np.asarray(model.classes_)
    if isinstance(last_step(model), FixedThresholdClassifier | TunedThresholdClassifierCV):
        return Outputs(rows, outputs, set(), classes)
    labels = np.ravel(model.predict(X))
    agreement = {m: np.mean(labels_from(v, classes) == labels) for m, v in outputs.items()}
    return Outputs(rows, outputs, {m for m in outputs if agreement[m] >= _AGREEMENT}, classes)


def sampled_outputs(model: Any, data: Data, rows: Indices, train: Indices) -> Outputs | None:
    """Return a model's outputs on some of these rows, or None if it cannot be averaged."""
    y, classifying = data.rows.y, is_classifier(model)
    if y is None or y.ndim != 1 or not (classifying or is_regressor(model)):
        return None
    if len(rows) > _MOST_ROWS:
        kept = np.random.default_rng(0).choice(len(rows), _MOST_ROWS, replace=False)
        each_class = np.unique(y[rows], return_index=True)[1] if classifying else kept
        rows = rows[np.union1d(kept, each_class)]
    return outputs_of(model, data.take(rows, train)[0], rows)
