"""What a fitted model contributes to an average, kept for rows that it has not seen."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from optuna_reshuffle.evaluation.data import Data
from optuna_reshuffle.evaluation.scoring import Scoring
from optuna_reshuffle.labels import label
from optuna_reshuffle.resampling.schemes import Indices

_MOST_ROWS = 4000  # of one fold, which bounds the time and memory


@dataclass(frozen=True, eq=False)
class Outputs:
    rows: Indices
    method: str
    values: np.ndarray
    classes: np.ndarray  # empty for a regressor


def averaged_methods(model: Any, scoring: Scoring) -> list[str]:
    """Return the model's methods whose results can be averaged, the preferred one first."""
    if not is_classifier(model):
        return ["predict"] if is_regressor(model) else []
    by_margin = "response_method='decision_function'" in label(scoring.scorers)
    names = ["decision_function"] if by_margin else ["predict_proba", "decision_function"]
    return [name for name in names if hasattr(model, name)]


def outputs_of(
    model: Any, scoring: Scoring, data: Data, rows: Indices, train: Indices
) -> Outputs | None:
    """Return None for a model that cannot be averaged: it may still be the winner."""
    y = data.rows.y
    try:
        methods = averaged_methods(model, scoring)
        if y is None or y.ndim != 1 or not methods:
            return None
        classes = np.asarray(model.classes_ if is_classifier(model) else [])
        if len(rows) > _MOST_ROWS:
            kept = np.random.default_rng(0).choice(len(rows), _MOST_ROWS, replace=False)
            each_class = np.unique(y[rows], return_index=True)[1] if classes.size else kept
            rows = rows[np.union1d(kept, each_class)]
        values = np.asarray(getattr(model, methods[0])(data.take(rows, train)[0]), dtype=float)
    except Exception:
        return None
    return Outputs(rows, methods[0], values, classes)
