"""Average finalists: choose them by forward selection, without a fit, and refit them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if

from optuna_reshuffle._fitting.evaluator import Evaluator
from optuna_reshuffle._fitting.outputs import Outputs, labels_from, outputs_of
from optuna_reshuffle._fitting.recipe import VOTE, recipes
from optuna_reshuffle._resampling.evaluate import FoldResult
from optuna_reshuffle._utils.checks import warn

_MOST_CHOSEN = 5  # later members matter little, and each costs a scoring of all that are left
_SAMPLE_ROWS = 2000  # on which a built ensemble is tried out: more only take longer


def check_averaging(evaluator: Evaluator, model: Any = None) -> None:
    y = evaluator.data.rows.y
    kind = get_tags(evaluator.estimator if model is None else model).estimator_type
    unknown = kind is None and model is None  # a Pipeline with a placeholder
    if y is None or y.ndim != 1 or not (unknown or kind in ("classifier", "regressor")):
        raise ValueError(
            "top_k > 1 needs a classifier or regressor with one output, as scikit-learn's "
            "ensembles do. Use top_k=1."
        )


def average(chosen: Sequence[tuple[Mapping[str, Any], int | None]], evaluator: Evaluator) -> Any:
    """Refit each (parameters, rounds), and use the first recipe that suits the scorer."""
    check_averaging(evaluator)
    models, data = [evaluator.refit(*configuration) for configuration in chosen], evaluator.data
    check_averaging(evaluator, models[0])
    everything = np.arange(data.rows.n)
    rows = everything[:: len(everything) // _SAMPLE_ROWS + 1]
    if is_classifier(models[0]):
        rows = np.union1d(rows, np.unique(data.rows.y, return_index=True)[1])
    X, y, metadata = data.take(rows, everything)
    tried = []
    with config_context(enable_metadata_routing=False):
        outputs = [outputs_of(model, X, rows) for model in models]
        for recipe in recipes(outputs):
            tried.append(recipe.build(models, outputs, X, y))
            if evaluator.try_score(tried[-1], X, y, metadata) is not None:
                if recipe.caveat:
                    warn(recipe.caveat)
                return tried[-1]
    return tried[0]  # a scorer that looks inside the model suits none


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

    def score(members: list[int]) -> float:
        outputs = [p for i in members if (p := pooled[i]) and np.array_equal(p.rows, winner.rows)]
        for recipe in recipes(outputs) if len(outputs) == len(members) else ():
            if recipe.method == VOTE:  # neither it nor the recipes after it are a plain average
                break
            model = stand_in(X, recipe.method, recipe.average(outputs), winner.classes)
            if (found := evaluator.try_score(model, X, y, metadata)) is not None:
                return float(f"{found:.12g}")
        return -math.inf

    if score([0]) == -math.inf:
        return []
    chosen, left = [0], list(range(1, len(results)))
    while len(left) > 1 and len(chosen) < _MOST_CHOSEN:
        chosen.append(max(left, key=lambda i: score([*chosen, i])))  # ties go by rank
        left.remove(chosen[-1])
    return chosen + left


def _pooled(folds: Sequence[FoldResult]) -> Outputs | None:
    parts = [fold.outputs for fold in folds if fold.outputs]
    if not parts:
        return None
    classes = max((part.classes for part in parts), key=len)
    # A fold that trained without some rare class has too few columns.
    parts = [part for part in parts if np.array_equal(part.classes, classes)]
    # A method that breaks from the labels in any fold cannot stand for the model.
    deciding = set.intersection(*(part.deciding for part in parts))
    by_method = {m: np.concatenate([part.by_method[m] for part in parts]) for m in deciding}
    return Outputs(np.concatenate([part.rows for part in parts]), by_method, deciding, classes)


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
