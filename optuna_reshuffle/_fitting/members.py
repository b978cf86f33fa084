"""Choose an ensemble's members by forward selection, without a fit."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from optuna_reshuffle._fitting.evaluator import Evaluator
from optuna_reshuffle._fitting.outputs import Outputs, labels_from
from optuna_reshuffle._resampling.evaluate import FoldResult

_MOST_CHOSEN = 5  # later members matter little, and each costs a scoring of all that are left


def member_order(results: Sequence[Sequence[FoldResult]], evaluator: Evaluator) -> list[int]:
    """Order finalists, given best first: the winner, then whichever improves the average most.

    The runners-up are often near copies of the winner, which add nothing to it. Finalists that
    cannot be averaged with it keep their order, at the end. Empty if no average can be scored.
    """
    pooled = [_pooled(folds) for folds in results]
    winner = pooled[0]
    if winner is None:
        return []
    # The stand-in never reads X, so one column of a precomputed kernel will do.
    X, y, metadata = evaluator.data.take(winner.rows, winner.rows[:1])
    stand_in = _Classifier if winner.classes.size else _Regressor

    def score(method: str, members: list[int]) -> float:
        values = [
            p.by_method[method]
            for p in (pooled[i] for i in members)
            if p and method in p.by_method and np.array_equal(p.rows, winner.rows)
        ]
        if len(values) < len(members) or len({v.shape for v in values}) > 1:
            return -math.inf
        model = stand_in(X, method, np.mean(values, axis=0), winner.classes)
        found = evaluator.try_score(model, X, y, metadata)
        return -math.inf if found is None else float(f"{found:.12g}")

    method = next((m for m in winner.by_method if score(m, [0]) > -math.inf), None)
    if method is None:
        return []
    chosen, left = [0], list(range(1, len(results)))
    while len(left) > 1 and len(chosen) < _MOST_CHOSEN:
        chosen.append(max(left, key=lambda i: score(method, [*chosen, i])))  # ties go by rank
        left.remove(chosen[-1])
    return chosen + left


def _pooled(folds: Sequence[FoldResult]) -> Outputs | None:
    parts = [fold.outputs for fold in folds if fold.outputs]
    if not parts:
        return None
    classes = max((part.classes for part in parts), key=len)
    # A fold that trained without some rare class has too few columns.
    parts = [part for part in parts if np.array_equal(part.classes, classes)]
    by_method = {
        method: np.concatenate([part.by_method[method] for part in parts])
        for method in parts[0].by_method
        if all(method in part.by_method for part in parts)
    }
    if (margins := by_method.get("decision_function")) is not None:
        margins /= margins.std() or 1  # as the ensemble will
    return Outputs(np.concatenate([part.rows for part in parts]), by_method, classes)


class _Average(BaseEstimator):
    """Answers a scorer as the ensemble would, for one X only."""

    def __init__(self, X: Any, method: str, mean: np.ndarray, classes: np.ndarray) -> None:
        self.X, self.method, self.mean, self.classes = X, method, mean, classes

    def _answer(self, X: Any) -> np.ndarray:
        if X is not self.X:
            raise ValueError("Only the confirmation's own rows were predicted.")
        return self.mean


class _Regressor(RegressorMixin, _Average):
    def predict(self, X: Any) -> np.ndarray:
        return self._answer(X)


class _Classifier(ClassifierMixin, _Average):
    @property
    def classes_(self) -> np.ndarray:
        return self.classes

    @available_if(lambda self: self.method == "predict_proba")
    def predict_proba(self, X: Any) -> np.ndarray:
        return self._answer(X)

    @available_if(lambda self: self.method == "decision_function")
    def decision_function(self, X: Any) -> np.ndarray:
        return self._answer(X)

    def predict(self, X: Any) -> Any:
        return labels_from(self._answer(X), self.classes)
