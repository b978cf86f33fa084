"""Fit an ensemble's members again on all rows."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from optuna_reshuffle._averaging.pool import FoldModel
from optuna_reshuffle._fitting.task import Fit, Fitted, OutOfTime, Task
from optuna_reshuffle._run.budget import ENOUGH_ROUNDS, ROUNDS_BY_ROWS, Forecast
from optuna_reshuffle._run.problem import Problem
from optuna_reshuffle._winner.refit import _AIM


class Refitted(NamedTuple):
    members: dict[int, tuple[dict[str, Any], Fitted]]  # Parameters and model, by place in the list.
    gain: float  # What the score is expected to gain from their further rows.


# Is given an ensemble's members, heaviest first, and refits those that it sees fit to.
Refitter: TypeAlias = Callable[[Sequence[tuple[FoldModel, Fitted]]], Refitted]


def refit_members(
    problem: Problem,
    forecast: Forecast | None,
    fit: Fit,
    members: Sequence[tuple[FoldModel, Fitted]],
) -> Refitted:
    """Refit the first members on all rows, where they need them and as far as there is time.

    They do if the newest rows have only been validated on, or if more rows clearly help.
    """
    gain = math.inf if problem.plan.traits.ordered else forecast.gain_from_rows if forecast else 0
    refitted, everything = dict[int, Any](), np.arange(problem.plan.rows.n)
    for place, ((entry, _), own) in enumerate(members if gain else ()):
        params, rounds = problem.params(entry.trial), own.rounds
        if rounds:
            rounds = math.ceil(rounds * (len(everything) / len(own.rows)) ** ROUNDS_BY_ROWS)
            rounds = min(rounds, problem.learner.round_limit(params) or rounds)
        if forecast:
            seconds = (
                forecast.refit_seconds(entry, forecast.all_rows) * (rounds or 1) / (own.rounds or 1)
            )
            spare = _AIM * (forecast.budget.last_moment - time.monotonic()) / max(seconds, 1e-9)
            if spare < (ENOUGH_ROUNDS if rounds and not refitted else 1):
                break
            rounds = rounds and math.ceil(rounds * min(spare, 1))
        if rounds:
            params |= problem.learner.without_stopping(params, rounds, own.derived, own.seed)
        try:
            result = fit(Task(params, everything, None, own.seed, rounds, number=entry.number))
        except OutOfTime:
            break
        refitted[place] = params, result.fitted
    return Refitted(refitted, gain)
