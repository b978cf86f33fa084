"""Hand back a model in the time that is left."""

import contextlib
import math
import time
import timeit
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from optuna import Study
from optuna.trial import FrozenTrial

from optuna_reshuffle._fitting.outputs import PROBABILITIES, Sampling
from optuna_reshuffle._resampling.plan import thin
from optuna_reshuffle._result.combine import Recipe
from optuna_reshuffle._result.judge import Blend
from optuna_reshuffle._result.out_of_bag import FoldModel, Replayer
from optuna_reshuffle._result.results import Finalist, Selection
from optuna_reshuffle._result.winner import member_params, refit, with_rounds
from optuna_reshuffle._run.budget import ENOUGH_ROUNDS, EnsembleCost, Outlook, Pace
from optuna_reshuffle._run.problem import Problem
from optuna_reshuffle._study.history import Entry, History
from optuna_reshuffle._study.levelling import share_of
from optuna_reshuffle._utils.checks import warn
from optuna_reshuffle._utils.deadline import OutOfTime, call_until
from optuna_reshuffle._utils.seeds import Stream, derive

_OVERTIME = 0.07  # of the budget, that the model may use on top: the promise is 10%
_AIM = 0.92  # of the time left, for a refit: large tables are slower per row than their trials
_LEAST_POWER = 0.1  # of the rows, with which a refit's time grows: lower risks more in vain
_FIXED_SCORES = 300  # calls of the scorer for an ensemble's score and its error
_WORTH_IT = 1.3  # times the winner's own rows: a refit on fewer would hardly beat its model


def ensemble_cost(problem: Problem, size: int) -> EnsembleCost:
    """Time the scorer on made-up predictions, since choosing members calls it hundreds of times."""
    evaluator, rng = problem.evaluator, np.random.default_rng(0)
    sampling, n = Sampling(evaluator.data), problem.plan.rows.n
    held_out = thin(np.arange(n), problem.plan.fold_sizes[1] / n, 0, problem.plan.rows)
    rows, classes = sampling.of(held_out), sampling.classes
    recipe, values = Recipe("predict", [0]), rng.random(len(rows))
    if classes.size:
        recipe, values = Recipe(PROBABILITIES, [0]), rng.dirichlet([1] * len(classes), len(rows))
    score = Blend(evaluator, recipe, classes).scorer(rows)
    call = min(timeit.repeat(partial(score, values), number=1, repeat=2))
    return EnsembleCost(_FIXED_SCORES * call, (4 + size / 3) * call, len(rows))


def timely_refit(
    problem: Problem, outlook: Outlook, study: Study, selection: Selection, top_k: int
) -> tuple[Any, Selection]:
    """Refit on as many rows as there is time for, or else return the winning trial's own model.

    The selection comes back with the boosting rounds that there was time for.
    """
    pace, plan = outlook.pace, problem.plan
    history = History.read(study, "ReshufflingSearchCV")
    [winner] = history.where(lambda entry: entry.number == selection.trial_number)
    if refitted := _refit(problem, outlook, history, winner, selection, top_k):
        model, n_used, selection = refitted
        if n_used < plan.rows.n:
            warn(_too_short(pace.seconds, "was refitted on", n_used, plan.rows.n))
        return model, selection
    warn(_too_short(pace.seconds, "is the winning trial's, with", _rows_of(winner), plan.rows.n))
    [model] = Replayer(problem, None).models([FoldModel(winner, 0)])
    first, *others = selection.finalists
    if first.rounds and winner.record:
        params = member_params(problem, winner.trial, 0)
        first = replace(first, params=params, rounds=winner.record.rounds[0])
    return model, replace(selection, finalists=(first, *others))


def _refit(
    problem: Problem,
    outlook: Outlook,
    history: History,
    winner: Entry,
    selection: Selection,
    top_k: int,
) -> tuple[Any, int, Selection] | None:
    """Return the largest refit that finishes in time and its number of rows, if any does."""
    pace, plan, n_fits = outlook.pace, problem.plan, min(top_k, len(selection.finalists))
    deadline, n_used = pace.end + _OVERTIME * pace.seconds, _rows_of(winner)
    if not problem.cache.holds(winner.trial):  # there is nothing to fall back on
        deadline, n_used = math.inf, min(n_used, int(pace.shares[0] * plan.fold_sizes[0]))
    left = _seconds_left(pace) / n_fits
    shares = [s for s in 0.9 ** np.arange(100) if s == 1 or s * plan.rows.n > _WORTH_IT * n_used]
    # A booster gives up some of its rounds before it gives up rows.
    least = ENOUGH_ROUNDS if selection.finalists[0].rounds else 1
    spare = {s: left / max(outlook.refit_seconds(winner, s * pace.all_rows), 1e-9) for s in shares}
    # If none seems to fit, the estimate may still be wrong.
    share = next((s for s in shares if spare[s] >= least), shares[-1])
    factor = float(np.clip(spare[share], least, outlook.more_rounds(winner)))
    trials, finalists = {entry.number: entry.trial for entry in history}, selection.finalists
    scaled = (_scaled(problem, trials[f.trial_number], f, factor) for f in finalists)
    selection = replace(selection, finalists=tuple(scaled))
    refitted, wanted = None, share * plan.rows.n
    seconds = n_fits * factor * outlook.refit_seconds(winner, share_of(winner))
    everything, seed = np.arange(plan.rows.n), derive(plan.seed, Stream.REFIT)
    with contextlib.suppress(OutOfTime):
        while wanted >= plan.rows.n or not problem.evaluator.data.pairwise:
            rows, start = thin(everything, wanted / plan.rows.n, seed, plan.rows), time.time()
            model = call_until(deadline, partial(refit, problem, selection, top_k, rows))
            refitted = model, len(rows), selection
            if len(rows) == plan.rows.n:
                break
            # This fit shows how time grows with rows, and that may allow for another, larger one.
            took = max(time.time() - start, 1e-9)
            growth = max(len(rows) / max(n_used, 1), _WORTH_IT)
            power = max(math.log(took / max(seconds, 1e-9), growth), _LEAST_POWER)
            n_used, seconds, deadline = len(rows), took, pace.end + _OVERTIME * pace.seconds
            wanted = n_used * min(max(_seconds_left(pace), 0) / took, 1e3) ** (1 / power)
            if wanted < min(_WORTH_IT * n_used, plan.rows.n):
                break
    return refitted


def _rows_of(entry: Entry) -> int:
    return entry.record.n_train if entry.record else 0


def _seconds_left(pace: Pace) -> float:
    """Where the search has left nothing, part of the overtime is better than no refit."""
    left = pace.end - time.time()
    return max(_AIM * left, (left + _OVERTIME * pace.seconds) / 2)


def _scaled(problem: Problem, trial: FrozenTrial, finalist: Finalist, factor: float) -> Finalist:
    if not finalist.rounds or factor == 1:
        return finalist
    most = problem.evaluator.round_limit(problem.params(trial)) or finalist.rounds
    return with_rounds(problem, trial, finalist, min(math.ceil(finalist.rounds * factor), most))


def _too_short(seconds: float, how: str, n_used: int, n: int) -> str:
    return (
        f"time_budget={seconds:g} is too short for a refit on all rows: the model {how} "
        f"{n_used} of the {n} rows."
    )
