"""Choose an ensemble's members by forward selection (Caruana et al., 2004), without a fit."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from optuna_reshuffle.evaluation.evaluator import Evaluator, FoldResult
from optuna_reshuffle.evaluation.outputs import Outputs

_MOST_CHOSEN = 5  # later members matter little, and each costs a scoring of all that are left


def member_order(results: Sequence[Sequence[FoldResult]], evaluator: Evaluator) -> list[int]:
    """Order finalists, given best first: the winner, then whichever improves the average most.

    The runners-up are often near copies of the winner, which add nothing to it. Finalists whose
    average cannot be scored keep their order, at the end.
    """
    pooled = [_pooled(folds) for folds in results]
    chosen, left, winner = [0], list(range(1, len(results))), pooled[0]
    if winner is None:
        return chosen + left
    values = {i: p.values for i, p in enumerate(pooled) if p and _alike(p, winner)}
    held_out = evaluator.data.take(winner.rows, winner.rows)

    def score_with(candidate: int) -> float:
        try:
            mean = np.mean([values[i] for i in (*chosen, candidate)], axis=0)
            model = (_Classifier if winner.classes.size else _Regressor)(winner, mean)
            score = evaluator.score_model(model, *held_out)
        except Exception:  # as from a scorer that looks inside the model
            return -math.inf
        return float(f"{score:.12g}") if math.isfinite(score) else -math.inf

    while len(left) > 1 and len(chosen) < _MOST_CHOSEN:
        chosen.append(max(left, key=score_with))  # a tie goes to the better rank
        left.remove(chosen[-1])
    return chosen + left


def _pooled(folds: Sequence[FoldResult]) -> Outputs | None:
    parts = [fold.outputs for fold in folds if fold.outputs]
    if len(parts) < len(folds) or not all(_alike(part, parts[0]) for part in parts):
        return None
    values = np.concatenate([part.values for part in parts])
    if parts[0].method == "decision_function":
        values /= values.std() or 1  # as the ensemble will
    rows = np.concatenate([part.rows for part in parts])
    return Outputs(rows, parts[0].method, values, parts[0].classes)


def _alike(a: Outputs, b: Outputs) -> bool:
    same_shape = a.values.shape[1:] == b.values.shape[1:]
    return same_shape and a.method == b.method and np.array_equal(a.classes, b.classes)


class _Average(BaseEstimator):
    """Answers a scorer as the ensemble would, for the pooled rows only."""

    def __init__(self, like: Outputs, mean: np.ndarray) -> None:
        self.like, self.mean = like, mean


class _Regressor(RegressorMixin, _Average):
    def predict(self, X: Any) -> np.ndarray:
        return self.mean


class _Classifier(ClassifierMixin, _Average):
    @property
    def classes_(self) -> np.ndarray:
        return self.like.classes

    @available_if(lambda self: self.like.method == "predict_proba")
    def predict_proba(self, X: Any) -> np.ndarray:
        return self.mean

    @available_if(lambda self: self.like.method == "decision_function")
    def decision_function(self, X: Any) -> np.ndarray:
        return self.mean

    def predict(self, X: Any) -> Any:
        mean = self.mean
        return self.classes_[mean.argmax(axis=1) if mean.ndim == 2 else (mean > 0).astype(int)]
