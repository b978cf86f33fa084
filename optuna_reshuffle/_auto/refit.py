"""Fit an ensemble's members again on all rows, heaviest first, for as long as there is time."""

import math
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from optuna_reshuffle._auto.families import RATE
from optuna_reshuffle._auto.learner import FAMILY, key
from optuna_reshuffle._fitting.task import Fitted, Task
from optuna_reshuffle._result.out_of_bag import FoldModel
from optuna_reshuffle._result.refit import Refitted
from optuna_reshuffle._run.budget import ENOUGH_ROUNDS, ROUNDS_BY_ROWS, Budget
from optuna_reshuffle._run.problem import Problem
from optuna_reshuffle._run.workers import Limits, Workers
from optuna_reshuffle._study.history import Entry
from optuna_reshuffle._study.levelling import share_of

FASTEST_RATE = 0.3  # A booster that is short of time learns faster, up to this rate.
_MARGIN = 0.015  # Refits end this share of the budget before its end.
_WITHOUT_STOPPING = 0.85  # This share of a booster's time is left when it need not stop.


def refit_seconds(problem: Problem, entry: Entry) -> float:
    """Return what a trial's model takes on all rows."""
    assert entry.record is not None
    ratio, boosts = problem.plan.rows.n / entry.record.n_train, _rate_name(entry) in entry.params
    seconds = (entry.record.fit_time or 0) / entry.n_folds
    if boosts:  # it needs more rounds, but none to wait for a gain
        seconds *= _WITHOUT_STOPPING * ratio**ROUNDS_BY_ROWS
    return float(seconds * ratio)


def refit_members(
    budget: Budget, workers: Workers, members: Sequence[tuple[FoldModel, Fitted]]
) -> Refitted:
    problem, planned = budget.problem, list[tuple[int, Any]]()
    end = budget.end - _MARGIN * budget.seconds if budget.timed else math.inf
    # Members that saw a small part of the rows, or missed the newest, would spoil refitted ones.
    needed = share_of(members[0][0].entry) < 1 or problem.plan.traits.ordered

    def tasks() -> Iterator[Task]:
        for place, ((entry, _), own) in enumerate(members):
            params, rounds = problem.params(entry.trial), own.rounds
            spare = (end - time.monotonic()) / max(refit_seconds(problem, entry), 1e-9)
            if rounds and (rate := _rate_name(entry)) in params:
                rounds = math.ceil(rounds * (problem.plan.rows.n / len(own.rows)) ** ROUNDS_BY_ROWS)
                if spare < 1 and (spare >= ENOUGH_ROUNDS or (needed and not planned and spare > 0)):
                    # Fewer rounds at a higher rate go about as far.
                    params[rate] = min(params[rate] / spare, max(FASTEST_RATE, params[rate]))
                    rounds, spare = math.ceil(rounds * spare), 1
            if spare >= 1:
                planned.append((place, params))
                yield Task(params, np.arange(problem.plan.rows.n), None, own.seed, rounds)

    refitted = {}
    for count, result in enumerate(workers.run_all(tasks(), Limits(end))):
        if not isinstance(result, Exception) and (fitted := result.fitted):
            place, params = planned[count]
            if fitted.rounds:
                params |= problem.learner.without_stopping(params, fitted.rounds, None)
            refitted[place] = params, fitted
    return Refitted(refitted, math.inf if needed else 0)


def _rate_name(entry: Entry) -> str:
    return key(entry.params[FAMILY], RATE)
