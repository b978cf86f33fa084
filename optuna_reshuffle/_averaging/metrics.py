"""The common scorers on plain arrays, without scikit-learn's input checks.

Choosing an ensemble takes hundreds of scores, and those checks would be most of its time. Each
function takes the truth (numbers, or the classes' columns), the predictions (numbers, margins or
a column per class) and the weights. It returns NaN where there is no score.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from optuna_reshuffle._fitting.outputs import MARGINS, PROBABILITIES, columns_from
from optuna_reshuffle._fitting.scoring import Scoring

Metric = Callable[[np.ndarray, np.ndarray, np.ndarray], Any]


def _accuracy(y: np.ndarray, values: np.ndarray, weights: np.ndarray) -> Any:
    return weights @ (columns_from(values) == y) / weights.sum()


def _balanced_accuracy(y: np.ndarray, values: np.ndarray, weights: np.ndarray) -> Any:
    right, total = np.bincount(y, weights * (columns_from(values) == y)), np.bincount(y, weights)
    return np.mean(right[total != 0] / total[total != 0])


def _f1_macro(y: np.ndarray, values: np.ndarray, weights: np.ndarray) -> Any:
    said = columns_from(values)
    both = np.concatenate([y, said])
    total = np.bincount(both, np.tile(weights, 2))
    right = np.bincount(y, weights * (said == y), len(total))
    return np.mean((2 * right / np.where(total, total, 1))[np.bincount(both) > 0])


def _neg_log_loss(y: np.ndarray, values: np.ndarray, weights: np.ndarray) -> Any:
    least = np.finfo(values.dtype).eps
    given = values[np.arange(len(y)), y].clip(least, 1 - least)
    return weights @ np.log(given) / weights.sum()


def _roc_auc(y: np.ndarray, values: np.ndarray, weights: np.ndarray) -> Any:
    values = values if values.ndim == 1 else values[:, 1]
    order = np.argsort(values)
    starts = np.flatnonzero(np.diff(values[order], prepend=-np.inf))  # of runs of ties
    positive = np.add.reduceat((weights * y)[order], starts)
    negative = np.add.reduceat((weights * (1 - y))[order], starts)
    return positive @ (np.cumsum(negative) - negative / 2) / (positive.sum() * negative.sum())


def _roc_auc_ovr(y: np.ndarray, values: np.ndarray, weights: np.ndarray) -> Any:
    return np.mean([_roc_auc(y == k, column, weights) for k, column in enumerate(values.T)])


def _neg_squared_error(y: np.ndarray, values: np.ndarray, weights: np.ndarray) -> Any:
    return -weights @ (y - values) ** 2 / weights.sum()


def _neg_root_squared_error(y: np.ndarray, values: np.ndarray, weights: np.ndarray) -> Any:
    return -np.sqrt(-_neg_squared_error(y, values, weights))


def _neg_absolute_error(y: np.ndarray, values: np.ndarray, weights: np.ndarray) -> Any:
    return -weights @ np.abs(y - values) / weights.sum()


def _r2(y: np.ndarray, values: np.ndarray, weights: np.ndarray) -> Any:
    left = _neg_squared_error(y, values, weights)
    mean = weights @ y / weights.sum() if np.ptp(y) else y  # which rounding must not move
    whole = _neg_squared_error(y, mean, weights)
    return math.nan if len(y) < 2 else 1 - left / whole if whole else float(not left)


_OF_NUMBERS: dict[str, Metric] = {
    "r2": _r2,
    "neg_mean_squared_error": _neg_squared_error,
    "neg_root_mean_squared_error": _neg_root_squared_error,
    "neg_mean_absolute_error": _neg_absolute_error,
}
_OF_LABELS: dict[str, Metric] = {
    "accuracy": _accuracy,
    "balanced_accuracy": _balanced_accuracy,
    "f1_macro": _f1_macro,
}
_OF_PROBABILITIES: dict[str, Metric] = {"neg_log_loss": _neg_log_loss, "roc_auc_ovr": _roc_auc_ovr}


def quick_metric(scoring: Scoring, method: str, n_classes: int) -> Metric | None:
    """Return the optimised scorer for averages of this method, if it is one of the above."""
    known = dict(_OF_LABELS if n_classes else _OF_NUMBERS)
    if method == PROBABILITIES:
        known |= _OF_PROBABILITIES
    if method in (PROBABILITIES, MARGINS) and n_classes == 2:
        known["roc_auc"] = _roc_auc
    if scoring.scorer is None:
        return _accuracy if n_classes else _r2
    return known.get(scoring.name or "")
