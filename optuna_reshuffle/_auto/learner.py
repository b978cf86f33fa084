"""The learner that fits any of several families."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier

from optuna_reshuffle._families.base import Family, Shape
from optuna_reshuffle._families.features import pipeline
from optuna_reshuffle._families.target import Target
from optuna_reshuffle._families.training import needs_stopping_rows, train
from optuna_reshuffle._fitting.data import Data, Part
from optuna_reshuffle._fitting.models import seeded
from optuna_reshuffle._fitting.rules import LATEST
from optuna_reshuffle._fitting.steps import Progress
from optuna_reshuffle._fitting.task import Fitted, OutOfTime, Task
from optuna_reshuffle._resampling.plan import Plan
from optuna_reshuffle._resampling.schemes import Indices
from optuna_reshuffle._summary.leaderboard import FAMILY
from optuna_reshuffle._utils.seeds import Stream, derive
from optuna_reshuffle._utils.silence import silenced

ROUNDS = "rounds"
# From this many validation rows on, training stops on them. That biases the score, but by far less
# than its error.
_SAFE_ROWS = 1000
_STOPPING_SHARE = 0.15  # With fewer, it finds its rounds on this share of the training rows.
_PARTS = 5  # Target encoding cuts the training rows into this many parts.


def key(family: str, name: str) -> str:
    """Return what a trial calls a family's parameter."""
    return f"{family}:{name}"


def own_params(params: Mapping[str, Any]) -> dict[str, Any]:
    return {name.partition(":")[2]: value for name, value in params.items() if name != FAMILY}


@dataclass(frozen=True, eq=False)
class FamilyLearner:
    """A `Learner`."""

    families: Mapping[str, Family]
    shape: Shape
    data: Data
    plan: Plan

    def fit(self, task: Task, progress: Progress | None = None) -> Fitted:
        family, rows = self.families[task.params[FAMILY]], self._weighty(task.train)
        target = self.shape.target.within(self.data.rows.y[rows])
        if task.rounds or target.is_constant:
            return self._train(task, target, rows)
        if not needs_stopping_rows(family, self._build(task.params, None, task.seed, target)):
            return self._train(task, target, rows)
        kept, held = self._stopping_rows(rows, task, target)
        if len(kept) == len(rows):
            return self._train(task, target, rows, held)
        # It is trained again with the stopping rows, and so keeps half of its time for that.
        # Without them, it would seem worse beside other families than it is after a refit.
        half = replace(task, seconds=task.seconds / 2, boosting_seconds=task.boosting_seconds / 2)
        if (stopped := self._train(half, target, kept, held)).cut_off:
            return stopped
        again = replace(task, rounds=stopped.rounds, seconds=math.inf, boosting_seconds=math.inf)
        return self._train(again, target, rows)

    def _train(
        self, task: Task, target: Target, rows: Indices, held: Indices | None = None
    ) -> Fitted:
        """Train on `rows`, and stop on the `held` ones if there are any."""
        family, parts = self.families[task.params[FAMILY]], self.plan.parts(rows, _PARTS)
        parts = None if parts is None else parts.astype(np.int8)  # the model keeps them
        model = self._build(task.params, task.rounds, task.seed, target, parts)
        if target.is_constant:  # the other class is so rare that all its rows are held out
            family, model = replace(family, steps=None), pipeline([], DummyClassifier())
        stop = None if held is None else self._take(held, target)
        with silenced():  # extreme configurations do not converge, and the ensemble leaves them out
            rounds, cut_off = train(family, target, model, self._take(rows, target), stop, task)
        if task.rounds and 2 * (rounds or task.rounds) < task.rounds:
            raise OutOfTime
        model = target.finished(model, self.shape.target)
        return Fitted(model, rows, rounds, cut_off, {}, task.seed)

    def _stopping_rows(self, rows: Indices, task: Task, target: Target) -> tuple[Indices, Indices]:
        held, y = (
            None if task.validation is None else self._weighty(task.validation),
            self.data.rows.y,
        )
        if held is None or len(held) < _SAFE_ROWS:
            rows, held = self.plan.cut(rows, _STOPPING_SHARE, derive(task.seed, Stream.STOPPING))
            known = target.within(y[rows]).covers(y[held])  # every class must stay in training
            rows, held = np.concatenate([rows, held[~known]]), held[known]
        return rows, held[target.covers(y[held])]

    def _weighty(self, rows: Indices) -> Indices:
        """Leave out the rows whose weight is zero."""
        weights = self.data.metadata.get("sample_weight")
        return rows if weights is None else rows[weights[rows] > 0]

    def _take(self, rows: Indices, target: Target) -> Part:
        X, metadata = self.data.rows.X, {}
        if (weights := self.data.metadata.get("sample_weight")) is not None:
            metadata["sample_weight"] = weights[rows] / weights[rows].mean()  # as the ranges assume
        everything = np.array_equal(rows, np.arange(X.shape[0]))  # then X needs no copy
        return X if everything else X[rows], target.encoded(self.data.rows.y[rows]), metadata

    def _build(
        self, params: Any, rounds: int | None, seed: int, target: Target, parts: Any = None
    ) -> Any:
        family = self.families[params[FAMILY]]
        own = {name: value for name, value in own_params(params).items() if name != ROUNDS}
        model = family.build(replace(self.shape, target=target, parts=parts), rounds, **own)
        return target.prepared(seeded(model, seed, LATEST), rescale=family.built_in)

    def twin(self, params: Any, fitted: Fitted, classes: np.ndarray) -> Any:
        return self._build(params, fitted.rounds, fitted.seed, self.shape.target)

    def unwrapped(self, fitted: Fitted) -> Any:
        return self.shape.target.unwrapped(fitted.model)

    def family(self, params: Any, model: Any = None) -> str:
        return str(params[FAMILY])

    def check(self, params: Any) -> None:
        pass

    def keeps_time(self, params: Any) -> bool:
        return FAMILY not in params or self.families[params[FAMILY]].built_in

    def grows(self, params: Any) -> bool:
        return False

    def round_limit(self, params: Any) -> None:
        return None

    def without_stopping(
        self, params: Any, rounds: int, derived: Mapping[str, Any] | None, seed: int | None = None
    ) -> dict[str, Any]:
        return {key(params[FAMILY], ROUNDS): rounds}
