"""Choose an ensemble now and then while trials run, to see who is in it and if it improves."""

import contextlib
import math
import time
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from optuna_reshuffle._auto.members import worthwhile
from optuna_reshuffle._averaging.pool import FoldModel, ModelPool
from optuna_reshuffle._averaging.scorer import AverageScorer
from optuna_reshuffle._ensemble.candidates import EnsembleOptions, choose_members, labels_and_groups
from optuna_reshuffle._ensemble.ensemble import weights_of
from optuna_reshuffle._ensemble.score import bootstrap_error
from optuna_reshuffle._families.base import Family
from optuna_reshuffle._fitting.task import FitAll, OutOfTime
from optuna_reshuffle._run.budget import Budget
from optuna_reshuffle._study.history import Entry, History
from optuna_reshuffle._study.levelling import share_of
from optuna_reshuffle._summary.trend import NEGLIGIBLE, Trend
from optuna_reshuffle._utils.units import loss_of

_GROWTH = 1.3  # The ensemble is chosen again when the trials have grown by this factor,
_TIME = 0.04  # but that takes at most this share of a time budget.
_MANY_TRIALS = 150  # From this many trials on, the search ends once its later half gains nothing.
_LEAST_TRIALS = 20  # With fewer, that half says too little.
_RESAMPLES = 30  # The noise of its gain needs no precision.


class Checkpoint(NamedTuple):
    seconds: float
    n_trials: int
    gain: float  # How much the score has risen since the first checkpoint.
    rows: Any  # The out-of-bag rows,
    values: Any  # and their predictions. They are dropped once no comparison needs them.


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
        self._scorer: AverageScorer | None = None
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
        self._scorer = replace(scorer, deadline=budget.last_moment)
        now = Checkpoint(0, len(trials), 0.0, predicted.rows, predicted.values)
        gain = self[-1].gain + self._compared(self[-1], now)[0] if self else 0.0
        self.seconds = time.monotonic() - start
        self._spent += self.seconds
        self.append(now._replace(seconds=time.monotonic() - budget.start, gain=gain))
        for place, point in enumerate(self._earlier[:-1]):
            self[place] = point._replace(rows=None, values=None)

    @property
    def exhausted(self) -> bool:
        if not (self._earlier and self[-1].n_trials >= _MANY_TRIALS):
            return False
        return self[-1].gain - self._earlier[-1].gain < NEGLIGIBLE * (self._loss or math.inf)

    def trend(self) -> Trend:
        """Compare the latest ensemble with that of half as many trials, on the same rows."""
        cut_short = sum(
            weight
            for entry, weight in self.members.items()
            if share_of(entry) < 1 or (entry.record and any(entry.record.cut_off))
        )
        trend = Trend(cut_short=cut_short > 0.5, ended_early=self.exhausted and self._budget.timed)
        if not self._earlier or self[-1].n_trials < _LEAST_TRIALS:
            return trend
        gain, noise = self._compared(self._earlier[-1], self[-1], _RESAMPLES)
        loss = self._loss or math.inf
        return trend._replace(saved=gain / loss, noise=noise / loss) if noise >= 0 else trend

    @property
    def _earlier(self) -> list[Checkpoint]:
        """The checkpoints of the first half of the trials."""
        return [point for point in self if 2 * point.n_trials <= self[-1].n_trials]

    def _compared(
        self, old: Checkpoint, new: Checkpoint, resamples: int = 0
    ) -> tuple[float, float]:
        """Return how much better the new one scores on the rows of both, and the noise of that."""
        rows, before, after = np.intersect1d(old.rows, new.rows, return_indices=True)
        assert self._scorer is not None
        scorer = self._scorer

        def gain(at: Any) -> float:
            score = scorer.on(rows[at])
            return score(new.values[after[at]]) - score(old.values[before[at]])

        with contextlib.suppress(OutOfTime):
            if len(rows) and math.isfinite(now := scorer.on(rows)(new.values[after])):
                self._loss, kinds = loss_of(now), labels_and_groups(self._budget.problem, rows)
                noise = (
                    bootstrap_error(gain, len(rows), *kinds, resamples, lenient=True)
                    if resamples
                    else math.nan
                )
                return float(np.nan_to_num(gain(np.arange(len(rows))))), noise
        return 0.0, math.nan
