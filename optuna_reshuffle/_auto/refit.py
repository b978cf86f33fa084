"""What it costs to fit a family's model again on all rows, and how to make it cheaper."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from optuna_reshuffle._auto.learner import key
from optuna_reshuffle._averaging.pool import FoldModel
from optuna_reshuffle._ensemble.refit import RefitPlan
from optuna_reshuffle._families.base import RATE, Family
from optuna_reshuffle._fitting.task import Fitted, FoldResult, Task
from optuna_reshuffle._resampling.plan import thin
from optuna_reshuffle._resampling.schemes import Indices
from optuna_reshuffle._run.budget import ENOUGH_ROUNDS, ROUNDS_BY_ROWS, Budget
from optuna_reshuffle._run.costs import seconds_of
from optuna_reshuffle._run.workers import Limits, Workers
from optuna_reshuffle._study.history import Entry
from optuna_reshuffle._study.levelling import share_of
from optuna_reshuffle._summary.leaderboard import FAMILY

FASTEST_RATE = 0.3  # A booster that is short of time learns faster, up to this rate.
_SLOWEST_RATE = 0.04  # With time to spare, it learns more slowly, down to this rate.
_LONG_TRIAL = 0.05  # A trial that took this share of the budget was short of time.
_AIM = 0.8  # Slower learning is planned to fill this share of the time that is left.
_SPEED_UP = 0.7  # A booster's speed grows with its threads to this power.
# A model without rounds, such as a linear one, gains nothing from more rows but takes their memory.
_LINEAR_ROWS = 250_000
_MARGIN = 0.015  # Refits end this share of the budget before its end.
_WITHOUT_STOPPING = 0.85  # Without early stopping, boosters take 85% as long.


class FamilyRefitPlan(RefitPlan):
    """Members are always refitted. `share` is how much of a fold's rows the trials get."""

    def __init__(self, budget: Budget, families: Mapping[str, Family], share: float) -> None:
        # Members that saw a small part of the rows would only spoil the refitted ones.
        super().__init__(budget.problem, math.inf if share < 1 else 0)
        self._families, self.wanted = families, True
        self._budget, self.done = budget, budget.problem.cache.refits
        # Each refit of a large table takes much memory, so they share the cores one at a time.
        self._threads = budget.n_workers if share < 1 else 1
        self.deadline = budget.end - _MARGIN * budget.seconds if budget.timed else math.inf

    def rounds(self, entry: Entry, own: Fitted) -> int | None:
        return own.rounds and math.ceil(own.rounds * self._more_rounds(entry))

    def rows(self, entry: Entry, own: Fitted) -> Indices:
        rows = super().rows(entry, own)
        if own.rounds or share_of(entry) == 1:
            return rows
        return thin(rows, max(_LINEAR_ROWS, len(own.rows)) / len(rows), 0, self.problem.plan.rows)

    def seconds(self, entry: Entry, own: Fitted | None = None) -> float:
        assert entry.record is not None
        seconds = (entry.record.fit_time or 0) / entry.n_folds * self._more_rows(entry)
        seconds *= _WITHOUT_STOPPING / self._threads**_SPEED_UP if _boosts(entry) else 1
        return float(seconds * self._more_rounds(entry))

    def reserve(self, members: Iterable[FoldModel]) -> float:
        """Return the seconds that all workers need for those members that are still to be done."""
        due = (member.entry for member in members if not self.done.get(member.key))
        return sum(map(self.seconds, due)) / self._at_once

    def hurried(self, params: dict[str, Any], share: float, first: bool) -> dict[str, Any] | None:
        """Make up for fewer rounds by a higher rate. If a refit is required, any number will do."""
        if share < ENOUGH_ROUNDS and not (first and self.gain):
            return None
        if isinstance(rate := params.get(name := key(params[FAMILY], RATE)), float):
            return params | {name: min(rate / share, max(FASTEST_RATE, rate))}
        return params

    def slowed(self, entry: Entry, params: dict[str, Any], spare: float) -> tuple[Any, float]:
        """A booster whose trial was short of time gets a lower rate, and so more rounds."""
        name, family = key(params[FAMILY], RATE), self._families[params[FAMILY]]
        was_long = (seconds_of(entry, entry.n_folds) or 0) > _LONG_TRIAL * self._budget.seconds
        if not (family.boosts and was_long):
            return params, 1
        factor = max(min(_AIM * spare * self._at_once, params[name] / _SLOWEST_RATE), 1)
        return params | {name: params[name] / factor}, factor

    def run(self, workers: Workers, tasks: Iterable[Task]) -> Iterator[FoldResult | Exception]:
        if self._threads > 1:
            return super().run(workers, (replace(task, threads=self._threads) for task in tasks))
        return workers.run_all(tasks, Limits(self.deadline))

    @property
    def _at_once(self) -> int:
        return self._budget.n_workers // self._threads

    def _more_rows(self, entry: Entry) -> float:
        assert entry.record is not None
        return self.problem.plan.rows.n / entry.record.n_train

    def _more_rounds(self, entry: Entry) -> float:
        """A booster needs more rounds on more rows, and so does a model that was still learning."""
        assert entry.record is not None
        unfinished = any(entry.record.cut_off) and self._families[entry.params[FAMILY]].stops_early
        factor = self._more_rows(entry) ** ROUNDS_BY_ROWS if _boosts(entry) else 1
        return float(factor * (2 if unfinished else 1))


def _boosts(entry: Entry) -> bool:
    return key(entry.params[FAMILY], RATE) in entry.params
