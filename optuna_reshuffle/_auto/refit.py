"""Fit an ensemble's members again on all rows, heaviest first, for as long as there is time."""

import math
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from optuna_reshuffle._auto.families import RATE
from optuna_reshuffle._auto.learner import FAMILY, key
from optuna_reshuffle._averaging.pool import FoldModel
from optuna_reshuffle._ensemble.refit import Refitted
from optuna_reshuffle._fitting.task import Fitted, Task
from optuna_reshuffle._resampling.plan import thin
from optuna_reshuffle._run.budget import ENOUGH_ROUNDS, ROUNDS_BY_ROWS, Budget
from optuna_reshuffle._run.problem import Problem
from optuna_reshuffle._run.workers import Limits, Workers
from optuna_reshuffle._study.history import Entry
from optuna_reshuffle._study.levelling import share_of

FASTEST_RATE = 0.3  # A booster that is short of time learns faster, up to this rate.
# A model without rounds, such as a linear one, gains nothing from more rows but takes their memory.
_LINEAR_ROWS = 250_000
_MARGIN = 0.015  # Refits end this share of the budget before its end.
_WITHOUT_STOPPING = 0.85  # This share of a booster's time is left when it need not stop.


def refit_seconds(problem: Problem, entry: Entry) -> float:
    """Return what a trial's model takes on all rows."""
    assert entry.record is not None
    ratio, boosts = problem.plan.rows.n / entry.record.n_train, _rate_name(entry) in entry.params
    seconds = (entry.record.fit_time or 0) / entry.n_folds * (_WITHOUT_STOPPING if boosts else 1)
    return float(seconds * ratio * _more_rounds(problem, entry))


def _more_rounds(problem: Problem, entry: Entry) -> float:
    """A booster needs more rounds on more rows, and so does a model that was still learning."""
    assert entry.record is not None
    ratio, boosts = problem.plan.rows.n / entry.record.n_train, _rate_name(entry) in entry.params
    unfinished = any(entry.record.cut_off) and entry.params[FAMILY] != "forest"
    return float(ratio**ROUNDS_BY_ROWS if boosts else 1) * (2 if unfinished else 1)


def refit_members(
    budget: Budget, workers: Workers, members: Sequence[tuple[FoldModel, Fitted]]
) -> Refitted:
    problem, planned = budget.problem, list[tuple[int, Any]]()
    end = budget.end - _MARGIN * budget.seconds if budget.timed else math.inf
    # Members that saw a small part of the rows, or missed the newest, would spoil refitted ones.
    all_or_none = share_of(members[0][0].entry) < 1 or problem.plan.traits.ordered

    def tasks() -> Iterator[Task]:
        for place, ((entry, _), own) in enumerate(members):
            params, rounds = problem.params(entry.trial), own.rounds
            spare = (end - time.monotonic()) / max(refit_seconds(problem, entry), 1e-9)
            rounds = rounds and math.ceil(rounds * _more_rounds(problem, entry))
            # `spare` is the share of its time that is left. Some member must get what there is.
            least = ENOUGH_ROUNDS if planned or not all_or_none else 0
            if rounds and least < spare < 1:
                if (rate := _rate_name(entry)) in params:  # a higher rate goes about as far
                    params[rate] = min(params[rate] / spare, max(FASTEST_RATE, params[rate]))
                rounds, spare = math.ceil(rounds * spare), 1
            if spare >= 1:
                planned.append((place, params))
                rows = np.arange(n := problem.plan.rows.n)
                if not rounds and share_of(entry) < 1:
                    rows = thin(rows, max(_LINEAR_ROWS, len(own.rows)) / n, 0, problem.plan.rows)
                yield Task(params, rows, None, own.seed, rounds)

    refitted = {}
    for count, result in enumerate(workers.run_all(tasks(), Limits(end))):
        if not isinstance(result, Exception) and (fitted := result.fitted):
            place, params = planned[count]
            if fitted.rounds:
                params |= problem.learner.without_stopping(params, fitted.rounds, None)
            refitted[place] = params, fitted
    return Refitted(refitted, math.inf if all_or_none else 0)


def _rate_name(entry: Entry) -> str:
    return key(entry.params[FAMILY], RATE)
