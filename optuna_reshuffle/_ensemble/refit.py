"""Fit an ensemble's members again on all rows, heaviest first, for as long as there is time."""

import contextlib
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from optuna_reshuffle._averaging.pool import FoldModel
from optuna_reshuffle._fitting.task import Fitted, FoldResult, OutOfTime, Task
from optuna_reshuffle._resampling.schemes import Indices
from optuna_reshuffle._run.budget import ENOUGH_ROUNDS, ROUNDS_BY_ROWS, Forecast
from optuna_reshuffle._run.cache import Shelf
from optuna_reshuffle._run.problem import Problem
from optuna_reshuffle._run.workers import Limits, Workers
from optuna_reshuffle._study.history import Entry
from optuna_reshuffle._winner.refit import AIM

Members: TypeAlias = Sequence[tuple[FoldModel, Fitted]]  # heaviest first


class Refitted(NamedTuple):
    members: dict[int, tuple[dict[str, Any], Fitted]]  # Parameters and model, by place in the list.
    gain: float  # What the score is expected to gain from their further rows.


Refitter: TypeAlias = Callable[[Members], Refitted]


class RefitPlan:
    """Whether members are refitted, and what that costs. This plan has no clock.

    Attributes:
        gain: What all rows are expected to add to the score. It is infinite in time order, where
            the members have missed the newest rows.
        wanted: Whether any member is to be refitted.
        done: The refits that need not be made again, each with its parameters.
    """

    deadline = math.inf

    def __init__(self, problem: Problem, gain: float = 0.0) -> None:
        self.problem, self.gain = problem, math.inf if problem.plan.traits.ordered else gain
        self.wanted = self.gain > 0
        self.done = Shelf(0)

    def rounds(self, entry: Entry, own: Fitted) -> int | None:
        """Return the rounds that suit all rows, for a member that has rounds."""
        if not own.rounds:
            return None
        rounds = math.ceil(
            own.rounds * (self.problem.plan.rows.n / len(own.rows)) ** ROUNDS_BY_ROWS
        )
        return min(
            rounds, self.problem.learner.round_limit(self.problem.params(entry.trial)) or rounds
        )

    def rows(self, entry: Entry, own: Fitted) -> Indices:
        return np.arange(self.problem.plan.rows.n)

    def seconds(self, entry: Entry, own: Fitted) -> float:
        return 0.0

    def hurried(self, params: dict[str, Any], share: float, first: bool) -> dict[str, Any] | None:
        """Return the parameters for only this share of the rounds, or None if that is too little.

        `first` says that no member has been refitted yet.
        """
        return params if first and share >= ENOUGH_ROUNDS else None

    def slowed(self, entry: Entry, params: dict[str, Any], spare: float) -> tuple[Any, float]:
        """Return parameters for when there is `spare` times the time that all members need.

        The second value is the factor by which they need more rounds.
        """
        return params, 1

    def run(self, workers: Workers, tasks: Iterable[Task]) -> Iterator[FoldResult | Exception]:
        """Fit one after the other, since a user's estimator may take every core."""
        with contextlib.suppress(OutOfTime):
            yield from (workers.run(task, Limits(self.deadline)) for task in tasks)


class TimedRefitPlan(RefitPlan):
    """Under a search's time budget, members are also refitted if more rows clearly help."""

    def __init__(self, forecast: Forecast) -> None:
        super().__init__(forecast.budget.problem, forecast.gain_from_rows)
        self._forecast, self.deadline = forecast, forecast.budget.last_moment

    def seconds(self, entry: Entry, own: Fitted) -> float:
        seconds = self._forecast.refit_seconds(entry, self._forecast.all_rows) / AIM
        return seconds * (self.rounds(entry, own) or 1) / (own.rounds or 1)


def refit_members(plan: RefitPlan, workers: Workers, members: Members) -> Refitted:
    problem, begun = plan.problem, list[tuple[int, dict[str, Any]]]()
    keys = dict(enumerate(source.key for source, _ in members))
    refitted = {place: done for place, key in keys.items() if (done := plan.done.get(key))}
    due = [place for place in keys if plan.wanted and place not in refitted]
    needed = {
        place: max(plan.seconds(members[place][0].entry, members[place][1]), 1e-9) for place in due
    }
    spare = (plan.deadline - time.monotonic()) / (sum(needed.values()) or 1)

    def tasks() -> Iterator[Task]:
        for place in due:
            (entry, _), own = members[place]
            params, rounds = problem.params(entry.trial), plan.rounds(entry, own)
            # This is the share of the member's time that is left.
            share = (plan.deadline - time.monotonic()) / needed[place]
            if share < 1:
                first = not (begun or refitted)
                faster = plan.hurried(params, share, first) if rounds and share > 0 else None
                if not rounds or faster is None:
                    continue
                params, rounds = faster, math.ceil(rounds * share)
            elif rounds:
                params, factor = plan.slowed(entry, params, min(spare, share))
                rounds = math.ceil(rounds * factor)
            if rounds:
                params |= problem.learner.without_stopping(params, rounds, own.derived, own.seed)
            begun.append((place, params))
            yield Task(params, plan.rows(entry, own), None, own.seed, rounds, number=entry.number)

    for count, result in enumerate(plan.run(workers, tasks())):
        if not isinstance(result, Exception) and (fitted := result.fitted):
            place, params = begun[count]
            if fitted.cut_off:  # the deadline has left it fewer rounds than were planned
                params |= problem.learner.without_stopping(params, fitted.cut_off, None)
            refitted[place] = params, fitted
            plan.done.put(keys[place], refitted[place], time.monotonic())  # the oldest go first
    return Refitted(dict(sorted(refitted.items())), plan.gain)
