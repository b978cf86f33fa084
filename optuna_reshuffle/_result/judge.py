"""Score averages of stored outputs with the user's scorer, without a model."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from optuna_reshuffle._fitting.evaluator import Evaluator
from optuna_reshuffle._fitting.outputs import MARGINS, PROBABILITIES, Outputs, columns_from
from optuna_reshuffle._resampling.schemes import Indices
from optuna_reshuffle._result.combine import Calibration, Recipe, recipes
from optuna_reshuffle._result.quick import Metric, quick_metric


@dataclass(frozen=True, eq=False)
class Blend:
    """A recipe bound to the data and the scorer."""

    evaluator: Evaluator
    recipe: Recipe
    classes: np.ndarray

    @classmethod
    def of(cls, evaluator: Evaluator, outputs: Sequence[Outputs]) -> "Blend | None":
        """Return the first recipe for trials' models that the scorer can score, if there is one."""
        judges = evaluator.for_averages(), evaluator
        for judge, recipe in itertools.product(judges, recipes(outputs, of_trials=True)):
            blend = cls(judge, recipe, outputs[0].classes)
            members = (outputs[i] for i in recipe.members)
            if any(math.isfinite(blend.scorer(o.rows)(recipe.values(o))) for o in members):
                return blend
        return None

    def scorer(self, rows: Indices) -> Callable[[np.ndarray], float]:
        """Return a function from averaged values on these rows to their score, or to NaN."""
        if quick := self._quick:
            y, weights = self._truth(rows), self._weights[rows]
        else:
            users = self._users_scorer(rows)

        def score(values: np.ndarray) -> float:
            with np.errstate(all="ignore"):
                found = quick(y, values, weights) if quick else users(values)
            if found is None or not math.isfinite(found):
                return math.nan
            return float(f"{found:.12g}")  # so that ties stay ties

        return score

    def comparable(self, outputs: Sequence[Outputs]) -> list[np.ndarray]:
        """Return each model's values, such that rows predicted by different models compare.

        Margins have arbitrary offsets. The built model adds the same ones to every row, which a
        score of ranks cannot see. Out of bag they would differ between rows, so they are removed.
        """
        values = [self.recipe.values(o) for o in outputs]
        if self.recipe.method != MARGINS or values[0].ndim != 1:
            return values
        score, first = self.scorer(outputs[0].rows), values[0]
        ranks_only = (
            score(first - first.min() + 1) == score(first - first.max() - 1) == score(first)
        )
        return [v - v.mean() for v in values] if ranks_only else values

    def calibration(self, rows: Indices, values: np.ndarray) -> Calibration | None:
        """Return a calibration of these probabilities, if the scorer gains by it."""
        if self.recipe.method != PROBABILITIES:
            return None
        weights, score = np.maximum(self._weights[rows], 0), self.scorer(rows)
        if not weights.any():
            return None
        # A scorer of labels or of two classes' ranks cannot tell sharp probabilities from timid.
        exact = values.astype(float)
        if score(np.sqrt(exact) / np.sqrt(exact).sum(axis=1, keepdims=True)) == score(exact):
            return None
        calibration = Calibration.fit(exact, self._truth(rows), weights)
        return calibration if score(calibration(values)) > score(values) else None

    @cached_property
    def _quick(self) -> Metric | None:
        return quick_metric(self.evaluator.scoring, self.recipe.method, len(self.classes))

    @cached_property
    def _weights(self) -> np.ndarray:
        return self.evaluator.weights

    def _truth(self, rows: Indices) -> np.ndarray:
        """Return the rows' numbers, or the columns of their classes."""
        y = self.evaluator.data.rows.y[rows]
        return np.asarray(np.searchsorted(self.classes, y) if self.classes.size else y * 1.0)

    def _users_scorer(self, rows: Indices) -> Callable[[np.ndarray], float | None]:
        # The stand-in never reads X, so one column of a precomputed kernel will do.
        X, y, metadata = self.evaluator.data.take(rows, rows[:1])
        return lambda values: self.evaluator.try_score(self.stand_in(X, values), X, y, metadata)

    def stand_in(self, X: Any, values: np.ndarray) -> Any:
        kind = _Classifier if self.classes.size else _Regressor
        return kind(X, self.recipe.method, values, self.classes)


def why_unscored(evaluator: Evaluator, outputs: Sequence[Outputs]) -> str:
    """Return the scorer's error or result for an average of the first model."""
    blend = Blend(evaluator, next(recipes(outputs[:1])), outputs[0].classes)
    X, y, metadata = evaluator.data.take(outputs[0].rows, outputs[0].rows[:1])
    model = blend.stand_in(X, blend.recipe.values(outputs[0]))
    try:
        return str(evaluator.scoring.score(evaluator.scoring.metric, model, X, y, metadata))
    except Exception as error:
        return f"{type(error).__name__}: {error}"


class _Average(BaseEstimator):
    """Answers a scorer as the ensemble would, for one X only."""

    def __init__(self, X: Any, method: str, mean: np.ndarray, classes: np.ndarray) -> None:
        self.X, self.method, self.mean, self.classes = X, method, mean, classes

    def _answer(self, X: Any) -> np.ndarray:
        if X is not self.X:
            raise ValueError("Only the held-out rows were predicted.")
        return self.mean


class _Regressor(RegressorMixin, _Average):
    def predict(self, X: Any) -> np.ndarray:
        return self._answer(X)


class _Classifier(ClassifierMixin, _Average):
    @property
    def classes_(self) -> np.ndarray:
        return self.classes

    @available_if(lambda self: self.method == PROBABILITIES)
    def predict_proba(self, X: Any) -> np.ndarray:
        return self._answer(X)

    @available_if(lambda self: self.method == MARGINS)
    def decision_function(self, X: Any) -> np.ndarray:
        return self._answer(X)

    def predict(self, X: Any) -> Any:
        return self.classes[columns_from(self._answer(X))]
