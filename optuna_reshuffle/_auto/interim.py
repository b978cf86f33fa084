"""Choose an ensemble now and then while trials run, to see who is in it and if it improves."""

import contextlib
import math
import time
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from optuna_reshuffle._auto.members import worthwhile
from optuna_reshuffle._averaging.pool import FoldModel, ModelPool
from optuna_reshuffle._ensemble.candidates import EnsembleOptions, choose_members
from optuna_reshuffle._ensemble.crossfit import CrossFit
from optuna_reshuffle._ensemble.ensemble import weights_of
from optuna_reshuffle._families.base import Family
from optuna_reshuffle._fitting.task import FitAll, OutOfTime
from optuna_reshuffle._run.budget import Budget
from optuna_reshuffle._study.history import Entry, History
from optuna_reshuffle._utils.units import loss_of

_GROWTH = 1.3  # The ensemble is chosen again when the trials have grown by this factor,
_TIME = 0.04  # but that takes at most this share of a time budget.
_MANY_TRIALS = 150  # From this many trials on, the search ends once time has stopped helping.
# It has if the later half of the trials saved less than this share of the loss.
_NEGLIGIBLE = 0.001


class Checkpoint(NamedTuple):
    seconds: float
    n_trials: int
    gain: float  # How much the score has risen since the first checkpoint.


class InterimEnsembles(list[Checkpoint]):
    """The checkpoints so far.

    Attributes:
        members: The trials of the latest ensemble, with their weights.
        models: Those of its models that would be refitted.
        seconds: How long it took to choose.
    """

    def __init__(
        self, budget: Budget, size: int, fit_all: FitAll, families: Mapping[str, Family]
    ) -> None:
        super().__init__()
        self._budget, self.size, self._fit_all = budget, size, fit_all
        self.thinned = partial(worthwhile, families, budget.problem.cache)
        self._predicted: CrossFit | None = None
        self._spent, self._loss, self.seconds = 0.0, math.inf, 0.0
        self.models: list[FoldModel] = []
        self.members: dict[Entry, float] = {}

    def can_use(self, entry: Entry) -> bool:
        """Under a time budget, there is no time to fit a trial's models again."""
        return self.holds(entry) if self._budget.timed else entry.complete

    def holds(self, entry: Entry) -> bool:
        return entry.complete and self._budget.problem.cache.holds(entry.trial, entry.n_folds)

    def update(self, trials: History) -> None:
        budget, start = self._budget, time.monotonic()
        grown = len(trials) >= (_GROWTH * self[-1].n_trials if self else 1)
        if not grown or (budget.timed and self._spent > _TIME * (start - budget.start)):
            return
        pool = ModelPool(budget.problem, self._fit_all)
        terms = EnsembleOptions(None, budget.end, diverse=True)
        models, scorer, picks, predicted, _ = choose_members(pool, trials, self.size, terms)
        self.models, self.members = [models[i] for i in set(self.thinned(picks, models))], {}
        for i, weight in weights_of(picks).items():
            self.members[models[i].entry] = self.members.get(models[i].entry, 0) + weight
        before, gain = self._predicted or predicted, self[-1].gain if self else 0.0
        rows, old, new = np.intersect1d(before.rows, predicted.rows, return_indices=True)
        with contextlib.suppress(OutOfTime):
            score = replace(scorer, deadline=budget.end).on(rows)
            now = score(predicted.values[new]) if len(rows) else math.nan
            if math.isfinite(now):
                gain += float(np.nan_to_num(now - score(before.values[old])))
                self._loss = loss_of(now)
        self._predicted, self.seconds = predicted, time.monotonic() - start
        self._spent += self.seconds
        self.append(Checkpoint(time.monotonic() - budget.start, len(trials), gain))

    @property
    def lately(self) -> float | None:
        """The share of the loss that the second half of the trials has saved, if that is known."""
        earlier = [point for point in self if 2 * point.n_trials <= self[-1].n_trials]
        return (self[-1].gain - earlier[-1].gain) / (self._loss or math.inf) if earlier else None

    @property
    def exhausted(self) -> bool:
        many = bool(self) and self[-1].n_trials >= _MANY_TRIALS
        return many and (self.lately or 0) < _NEGLIGIBLE

    def advice(self) -> str:
        """Say whether more time is likely to help."""
        if self.lately is None or self[-1].n_trials < _MANY_TRIALS / 5:
            return "More time may well help, as there were only a few trials."
        if self.exhausted and self._budget.timed:
            return "More time is unlikely to help, so the search ended when its gains did."
        if self.lately < _NEGLIGIBLE:
            return "More time is unlikely to help: the second half of the trials gained nothing."
        return (
            f"More time may help: the second half of the trials cut the loss by {self.lately:.1%}."
        )
