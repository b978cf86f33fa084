"""Fit the winner, or several finalists, on all rows: at leisure, or in the time that is left."""

import contextlib
import math
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from optuna.trial import BaseTrial, FixedTrial

from optuna_reshuffle._averaging.combine import combined, on_columns, recipes
from optuna_reshuffle._averaging.pool import FoldModel, ModelPool
from optuna_reshuffle._averaging.scorer import check_averaging
from optuna_reshuffle._fitting.task import Fit, FitAll, OutOfTime, Task, median_rounds
from optuna_reshuffle._resampling.plan import thin
from optuna_reshuffle._resampling.schemes import Indices
from optuna_reshuffle._run.budget import ENOUGH_ROUNDS, Forecast
from optuna_reshuffle._run.problem import Problem
from optuna_reshuffle._space.space import is_as_given
from optuna_reshuffle._study import records
from optuna_reshuffle._study.history import Entry, History
from optuna_reshuffle._utils.checks import check_integer, warn
from optuna_reshuffle._utils.seeds import Stream, derive
from optuna_reshuffle._winner.front import FrontPoint
from optuna_reshuffle._winner.result import Finalist, Selection

_TRIED_ROWS = 2000  # An average is tried out on this many rows, to see whether the scorer takes it.
AIM = 0.9  # A refit aims at this share of the time left, as large tables are slower per row.
_WORTH_IT = 1.3  # A refit needs this many times the rows of the winner's own model to beat it.


def refit(
    problem: Problem,
    choice: Selection | Finalist | FrontPoint | BaseTrial,
    top_k: int,
    fit: Fit,
    rows: Indices | None = None,
) -> Any:
    """Return the model of a choice, fitted on these rows, or by default on all."""
    everything, seed = np.arange(problem.plan.rows.n), derive(problem.plan.seed, Stream.REFIT)
    configurations = _configurations(problem, choice, check_integer("top_k", top_k, 1))
    if top_k > 1:
        check_averaging(problem, "top_k > 1")
    train = everything if rows is None else rows
    tasks = [
        Task(params, train, None, seed, rounds, number=n) for params, rounds, n in configurations
    ]
    results = list(map(fit, tasks))
    fitted = [result.fitted for result in results if result.fitted]
    if top_k == 1:
        return fitted[0].model
    some = everything[:: len(everything) // _TRIED_ROWS + 1]
    some = np.union1d(some, problem.evaluator.sampling.each_class)
    outputs, tried = [problem.evaluator.outputs(own, some, True) for own in fitted], []
    for recipe in recipes(outputs):
        parts = [
            recipe.part(problem, fitted[i], tasks[i].params, outputs[i]) for i in recipe.members
        ]
        tried.append(
            combined(recipe.method, outputs[0].classes, parts, [1 / len(parts)] * len(parts))
        )
        with problem.data.settings():
            score = problem.scoring.try_score(tried[-1], *problem.data.take(some, everything))
        if score is not None:
            if recipe.caveat:
                warn(recipe.caveat)
            return tried[-1]
    return tried[0]  # a scorer that looks inside the model suits none


def timely_refit(
    forecast: Forecast, history: History, selection: Selection, top_k: int, fit: Fit, replay: FitAll
) -> tuple[Any, Selection]:
    """Refit on as many rows as there is time for, or else return the winning trial's own model.

    An average gets fewer finalists before it gets fewer rows.
    The selection comes back with the boosting rounds that there was time for.
    """
    budget, problem = forecast.budget, forecast.budget.problem
    trials, n = {entry.number: entry for entry in history}, problem.plan.rows.n
    winner, first = trials[selection.trial_number], selection.finalists[0]
    n_own = winner.record.n_train if winner.record else 0
    now = time.monotonic()  # if the search has left nothing, some overtime beats no refit
    left = max(AIM * (budget.end - now), (budget.last_moment - now) / 2)
    each = max(forecast.refit_seconds(winner, forecast.all_rows), 1e-9)
    top_k = max(min(top_k, len(selection.finalists), int(left / each)), 1)
    share, factor = _affordable(forecast, winner, left / top_k, n_own)
    scaled = (_scaled(problem, trials[f.trial_number], f, factor) for f in selection.finalists)
    timely = replace(selection, finalists=tuple(scaled))
    rows = thin(np.arange(n), share, derive(problem.plan.seed, Stream.REFIT), problem.plan.rows)
    with contextlib.suppress(OutOfTime):
        model = refit(problem, timely, top_k, fit, rows)
        if len(rows) < n:
            warn(_too_short(budget.seconds, "was refitted on", len(rows), n))
        return model, timely
    warn(_too_short(budget.seconds, "is the winning trial's, with", n_own, n))
    [fitted] = ModelPool(problem, replay).fitted([FoldModel(winner, 0)])
    first = replace(first, params=member_params(problem, winner.trial, 0), rounds=fitted.rounds)
    model = on_columns(problem, fitted)
    return model, replace(selection, finalists=(first, *selection.finalists[1:]))


def fitted_params(problem: Problem, trial: BaseTrial, rounds: int | None = None) -> dict[str, Any]:
    """Return a trial's parameters as a refit uses them, by default with the trial's own rounds.

    They differ from the drawn ones for a booster that stopped early, which drew only a limit.
    """
    params, record = problem.space.rebuild(trial), records.read(trial)
    if record is None or not (own := median_rounds(record.rounds)):
        return params
    if record.fixed and rounds in (None, own):
        return params | record.fixed
    learner = problem.of_trial(trial).learner
    return params | learner.without_stopping(params, rounds or own, record.fixed)


def with_rounds(
    problem: Problem, trial: BaseTrial, finalist: Finalist, rounds: int | None
) -> Finalist:
    """Return the finalist as a refit of this many rounds fits it."""
    if not rounds:
        return finalist
    return replace(finalist, params=fitted_params(problem, trial, rounds), rounds=rounds)


def member_params(problem: Problem, trial: BaseTrial, fold: int) -> dict[str, Any]:
    """Return the parameters of the model that a trial fitted on one fold."""
    params, record = problem.params(trial), records.read(trial)
    if record and fold < len(record.rounds):
        rounds = record.rounds[fold]
        params |= problem.learner.without_stopping(params, rounds, record.fixed, record.seed)
    return params


def _configurations(
    problem: Problem, choice: Any, top_k: int
) -> Sequence[tuple[Any, int | None, int]]:
    """Return the parameters, the boosting rounds and the trial of each model to be fitted."""
    if isinstance(choice, Selection):
        place = {number: i for i, number in enumerate(choice.ensemble_order)}
        winner, *others = choice.finalists
        others.sort(key=lambda finalist: place.get(finalist.trial_number, len(place)))
        return [(f.params, f.rounds, f.trial_number) for f in (winner, *others)][:top_k]
    if top_k > 1:
        raise ValueError("top_k > 1 needs finalists: pass the result of select(study).")
    if isinstance(choice, Finalist):
        return [(choice.params, choice.rounds, choice.trial_number)]
    if isinstance(choice, FrontPoint):
        drawn = choice.params if choice._drawn is None else choice._drawn
        untuned = is_as_given(drawn) and not problem.space.function
        params = {} if untuned else problem.params(FixedTrial(drawn, choice.trial_number))
        fixed = {
            k: v for k, v in choice.params.items() if k not in drawn or repr(v) != repr(drawn[k])
        }
        return [(params | fixed, choice.rounds, choice.trial_number)]
    if isinstance(choice, BaseTrial):
        record = records.read(choice)
        return [
            (
                fitted_params(problem, choice),
                median_rounds(record.rounds if record else []),
                max(choice.number, 0),
            )
        ]
    raise TypeError(
        "refit takes the result of select(), a finalist, one of a front's points or a trial, "
        f"got {type(choice).__name__}."
    )


def _affordable(forecast: Forecast, winner: Entry, left: float, n_own: int) -> tuple[float, float]:
    """Return the share of all rows that there is time for, and a factor for boosting rounds."""
    problem = forecast.budget.problem
    shares = [s for s in 0.9 ** np.arange(1, 100) if s * problem.plan.rows.n > _WORTH_IT * n_own]
    shares = [1.0, *([] if problem.data.pairwise else shares)]
    # A booster gives up some of its rounds before it gives up rows.
    least = ENOUGH_ROUNDS if winner.record and winner.record.rounds else 1
    for share in shares:  # if none seems to fit, the estimate may still be wrong
        spare = left / max(forecast.refit_seconds(winner, share * forecast.all_rows), 1e-9)
        if spare >= least:
            break
    return share, float(np.clip(spare, least, forecast.more_rounds(winner)))


def _scaled(problem: Problem, entry: Entry, finalist: Finalist, factor: float) -> Finalist:
    if not finalist.rounds or factor == 1:
        return finalist
    most = problem.learner.round_limit(problem.params(entry.trial)) or finalist.rounds
    return with_rounds(
        problem, entry.trial, finalist, min(math.ceil(finalist.rounds * factor), most)
    )


def _too_short(seconds: float, how: str, n_used: int, n: int) -> str:
    return (
        f"time_budget={seconds:g} is too short for a refit on all rows: the model {how} "
        f"{n_used} of the {n} rows."
    )
