"""Score averages of out-of-bag predictions with the user's scorer, without a model."""

import itertools
import math
import time
import timeit
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.metaestimators import available_if

from optuna_reshuffle._averaging.combine import Calibration, Recipe, recipes
from optuna_reshuffle._averaging.metrics import quick_metric
from optuna_reshuffle._fitting.data import Data
from optuna_reshuffle._fitting.models import last_step
from optuna_reshuffle._fitting.outputs import MARGINS, PROBABILITIES, Outputs, columns_from
from optuna_reshuffle._fitting.scoring import Scoring, score_name
from optuna_reshuffle._fitting.task import Fitted, OutOfTime
from optuna_reshuffle._resampling.plan import thin
from optuna_reshuffle._resampling.schemes import Indices
from optuna_reshuffle._run.problem import Problem
from optuna_reshuffle._utils.checks import warn

_FIXED_SCORES = 300  # An ensemble's score and its error take about this many calls of the scorer.
_PASSES = 60  # Averaging and calibrating go over all out-of-bag predictions about this often.
_TRIED_ROWS = 200  # So many rows show whether an estimator's own score is a usual one.


@dataclass(frozen=True, eq=False)
class Candidate:
    """One fold's model, by its predictions on the rows that it held out.

    If it is not `plausible`, its trial scored clearly below the best.
    """

    trial: int
    rows: Indices
    values: np.ndarray
    plausible: bool = True
    offset: float = 0.0  # This was taken from its margins.


@dataclass(frozen=True, eq=False)
class AverageScorer:
    """Scores the averages of one recipe. After the `deadline` it raises `OutOfTime`."""

    data: Data
    classes: np.ndarray
    scoring: Scoring
    recipe: Recipe
    deadline: float = math.inf
    cuts: np.ndarray | None = None  # Each row's threshold between two classes, if not the usual.

    @classmethod
    def of(cls, problem: Problem, outputs: Sequence[Outputs]) -> "AverageScorer | None":
        """Return the scorer of the first recipe that the user's scorer accepts, if there is one."""
        scorings = problem.scoring.for_averages(), problem.scoring
        for scoring, recipe in itertools.product(scorings, recipes(outputs, of_trials=True)):
            scorer, members = (
                cls(problem.data, outputs[0].classes, scoring, recipe),
                (outputs[i] for i in recipe.members),
            )
            if any(math.isfinite(scorer.on(o.rows)(recipe.values(o))) for o in members):
                return scorer
        return None

    @classmethod
    def refusal(cls, problem: Problem, outputs: Outputs) -> str:
        """Return the scorer's error, or its result, for an average of one model."""
        scorer = cls(problem.data, outputs.classes, problem.scoring, next(recipes([outputs])))
        return scorer.why_not(outputs.rows, scorer.recipe.values(outputs))

    def why_not(self, rows: Indices, values: np.ndarray) -> str:
        X, y, metadata = self.data.take(rows, rows[:1])
        try:
            model = stand_in(X, self.recipe.method, values, self.classes)
            return str(self.scoring.score(model, X, y, metadata))
        except Exception as error:
            return f"{type(error).__name__}: {error}"

    def check_time(self) -> None:
        if time.monotonic() > self.deadline:
            raise OutOfTime

    def on(self, rows: Indices) -> Callable[[np.ndarray], float]:
        """Return a function from averaged values on these rows to their score, or to NaN."""
        cuts = None if self.cuts is None else self.cuts[rows]
        quick = quick_metric(self.scoring, self.recipe.method, len(self.classes))
        if quick := quick if cuts is None else None:
            y, weights = self._truth(rows), self._weights[rows]
        else:  # the stand-in never reads X, so one column of a precomputed kernel will do
            X, y, metadata = self.data.take(rows, rows[:1])

        def users(values: np.ndarray) -> float | None:
            with self.data.settings():
                return self.scoring.try_score(
                    stand_in(X, self.recipe.method, values, self.classes, cuts), X, y, metadata
                )

        def score(values: np.ndarray) -> float:
            self.check_time()
            with np.errstate(all="ignore"):
                found = quick(y, values, weights) if quick else users(values)
            if found is None or not math.isfinite(found):
                return math.nan
            return float(f"{found:.12g}")  # so that ties stay ties

        return score

    def candidates(self, outputs: Sequence[Outputs]) -> list[Candidate]:
        """Return each model's values, such that rows predicted by different models compare.

        Margins have arbitrary offsets. The built model adds the same ones to every row, which a
        score of ranks cannot see. Out of bag they would differ between rows, so they are removed.
        """
        values, offsets = [self.recipe.values(o) for o in outputs], [0.0] * len(outputs)
        if self.recipe.method == MARGINS and values[0].ndim == 1:
            score, first = self.on(outputs[0].rows), values[0]
            if score(first - first.min() + 1) == score(first - first.max() - 1) == score(first):
                offsets = [float(own.mean()) for own in values]
        return [
            Candidate(0, o.rows, own - offset, True, offset)
            for o, own, offset in zip(outputs, values, offsets, strict=True)
        ]

    def calibration(self, rows: Indices, values: np.ndarray) -> Calibration | None:
        """Return a calibration of these probabilities, if the scorer gains by it."""
        name, weighted = self.scoring.name, (self._weights[rows] > 0).any()
        if self.recipe.method != PROBABILITIES or not weighted:
            return None
        if len(np.unique(self._truth(rows))) < len(self.classes):  # it would rule the others out
            return None
        if name and "log_loss" not in name and "brier" not in name:
            return None
        # A metric of labels or of ranks ignores calibration. Rounding keeps ties as they are.
        score, exact = self.on(rows), values.astype(float).round(6)
        if not name and score(exact**0.5 / (exact**0.5).sum(axis=1, keepdims=True)) == score(exact):
            return None
        calibration = self.calibrated_on(rows, values)
        return calibration if score(calibration(values)) > score(values) else None

    def calibrated_on(self, rows: Indices, values: np.ndarray) -> Calibration:
        weights = np.maximum(self._weights[rows], 1e-300)
        return Calibration.fit(values.astype(float), self._truth(rows), weights, self.check_time)

    def warn_of_own_score(self, fitted: Fitted, rows: Indices) -> None:
        """Warn if accuracy or R² has stood in for a `score` method that means something else."""
        if self.scoring.scorer is not None or score_name(fitted.model) or len(rows) < 2:
            return
        X, y, _ = self.data.take(rows[:_TRIED_ROWS], fitted.rows)
        name, usual = ("accuracy", accuracy_score) if self.classes.size else ("R²", r2_score)
        own = self.scoring.try_score(fitted.model, X, y, {})
        if own is not None and abs(own - usual(y, fitted.model.predict(X))) > 1e-4:
            warn(
                f"{type(last_step(fitted.model)).__name__}.score is not {name}, by which the "
                "ensemble is chosen and scored. Pass scoring= to judge trials and ensemble alike."
            )

    @cached_property
    def _weights(self) -> np.ndarray:
        return self.scoring.weights(self.data)

    def _truth(self, rows: Indices) -> np.ndarray:
        """Return the rows' numbers, or the columns of their classes."""
        y = self.data.rows.y[rows]
        return np.asarray(np.searchsorted(self.classes, y) if self.classes.size else y * 1.0)


def check_averaging(problem: Problem, what: str) -> None:
    if not problem.can_average:
        raise ValueError(
            f"{what} needs a classifier or regressor with one output, as scikit-learn's "
            "ensembles do. Use a single winner."
        )


def seconds_to_choose(problem: Problem, size: int) -> Callable[[int], float]:
    """Time the scorer on made-up predictions. Return the seconds for so many candidates."""
    plan, sampling, rng = problem.plan, problem.evaluator.sampling, np.random.default_rng(0)
    rows = sampling.of(thin(np.arange(plan.rows.n), plan.fold_sizes[1] / plan.rows.n, 0, plan.rows))
    recipe, values = Recipe("predict", [0]), rng.random(len(rows))
    if n_classes := len(sampling.classes):
        recipe, values = Recipe(PROBABILITIES, [0]), rng.dirichlet([1] * n_classes, len(rows))
    score = AverageScorer(problem.data, sampling.classes, problem.scoring, recipe).on(rows)
    call = min(timeit.repeat(lambda: score(np.mean([values] * 3, axis=0)), number=1, repeat=2))
    # With many classes, this arithmetic costs more than the scorer does.
    one_pass = min(timeit.repeat(lambda: np.exp(np.log(values)), number=1, repeat=2))

    def seconds(n_models: int) -> float:
        n_folds = min(n_models, size, plan.rows.n / len(rows))  # that the members hold out
        return call * (_FIXED_SCORES + (4 + size / 3) * n_models) + one_pass * _PASSES * n_folds

    return seconds


def stand_in(X: Any, method: str, values: np.ndarray, classes: np.ndarray, cuts: Any = None) -> Any:
    return (_Classifier if classes.size else _Regressor)(X, method, values, classes, cuts)


class _Average(BaseEstimator):
    """Answers a scorer as the ensemble would, for one X only."""

    def __init__(
        self, X: Any, method: str, mean: np.ndarray, classes: np.ndarray, cuts: Any
    ) -> None:
        self.X, self.method, self.mean, self.classes, self.cuts = X, method, mean, classes, cuts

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
        values = self._answer(X)
        if self.cuts is None:
            return self.classes[columns_from(values)]
        return self.classes[1 * ((values if values.ndim == 1 else values[:, 1]) >= self.cuts)]
