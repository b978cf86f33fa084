"""What it costs to fit a family's model again on all rows, and how to make it cheaper."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from optuna_reshuffle._auto.learner import FAMILY, key
from optuna_reshuffle._ensemble.refit import RefitPlan
from optuna_reshuffle._families.base import RATE, Family
from optuna_reshuffle._fitting.task import Fitted, FoldResult, Task
from optuna_reshuffle._resampling.plan import thin
from optuna_reshuffle._resampling.schemes import Indices
from optuna_reshuffle._run.budget import ENOUGH_ROUNDS, ROUNDS_BY_ROWS, Budget
from optuna_reshuffle._run.workers import Limits, Workers
from optuna_reshuffle._study.history import Entry
from optuna_reshuffle._study.levelling import share_of

FASTEST_RATE = 0.3  # A booster that is short of time learns faster, up to this rate.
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
        return seconds * self._more_rounds(entry) * (_WITHOUT_STOPPING if _boosts(entry) else 1)

    def hurried(self, params: dict[str, Any], share: float, first: bool) -> dict[str, Any] | None:
        """Make up for fewer rounds by a higher rate. If a refit is required, any number will do."""
        if share < ENOUGH_ROUNDS and not (first and self.gain):
            return None
        if isinstance(rate := params.get(name := key(params[FAMILY], RATE)), float):
            return params | {name: min(rate / share, max(FASTEST_RATE, rate))}
        return params

    def run(self, workers: Workers, tasks: Iterable[Task]) -> Iterator[FoldResult | Exception]:
        """Each fit has one thread, so the workers share them."""
        return workers.run_all(tasks, Limits(self.deadline))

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
