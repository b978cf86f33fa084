"""Hand back a model in the time that is left."""

import contextlib
import copy
import time
from functools import partial
from typing import Any

import numpy as np
from optuna import Study

from optuna_reshuffle._budget.costs import seconds_of
from optuna_reshuffle._budget.pace import MOST_CANDIDATES, Outlook, prediction_seconds
from optuna_reshuffle._objective.problem import Problem
from optuna_reshuffle._objective.replay import FoldModel, Replayer
from optuna_reshuffle._objective.winner import refit
from optuna_reshuffle._resampling.subsample import thin
from optuna_reshuffle._selection.results import Selection
from optuna_reshuffle._study.history import History
from optuna_reshuffle._utils.checks import warn
from optuna_reshuffle._utils.deadline import OutOfTime, call_until
from optuna_reshuffle._utils.seeds import Stream, derive

_OVERTIME = 0.07  # of the budget, that the model may use on top: the promise is 10%
_WORTH_IT = 1.3  # times the winner's own rows: a refit on fewer would hardly beat its model


def ensemble_seconds(problem: Problem, size: int) -> float:
    return 0.4


def affordable_members(problem: Problem, outlook: Outlook) -> list[int]:
    """Return the best trials whose models can be had and tried out in time, and one at least."""
    pace, chosen = outlook.pace, list[int]()
    left = pace.end + _OVERTIME / 2 * pace.seconds - time.time() - (pace.ensemble or 0)
    for entry in outlook.ranked[:MOST_CANDIDATES]:
        seconds = prediction_seconds(entry)
        if not problem.cache.holds(entry.trial, entry.n_folds):
            seconds += (seconds_of(entry, entry.n_folds) or 0) / pace.workers
        if seconds <= left or not chosen:
            chosen.append(entry.number)
            left -= seconds
    return chosen


def timely_refit(
    problem: Problem, outlook: Outlook, study: Study, selection: Selection, top_k: int
) -> Any:
    """Refit on as many rows as there is time for, or else return the winning trial's own model."""
    pace, plan = outlook.pace, problem.plan
    history = History.read(study, "ReshufflingSearchCV")
    [winner] = history.where(lambda entry: entry.number == selection.trial_number)
    own_rows = winner.record.n_train if winner.record else 0
    deadline, n_fits = pace.end + _OVERTIME * pace.seconds, min(top_k, len(selection.finalists))
    if not problem.cache.holds(winner.trial):  # there is nothing to fall back on
        deadline, own_rows = np.inf, 0
    left = (pace.end + _OVERTIME * pace.seconds - time.time()) / n_fits
    shares = [s for s in 0.9 ** np.arange(100) if s == 1 or s * plan.rows.n > _WORTH_IT * own_rows]
    timely = (s for s in shares if outlook.refit_seconds(winner.params, s * pace.all_rows) <= left)
    # An estimate may be wrong, and where there is a model to fall back on, trying costs nothing.
    share = next(timely, shares[-1] if own_rows else 1.0)
    rows = thin(np.arange(plan.rows.n), share, derive(plan.seed, Stream.REFIT), plan.rows)
    with contextlib.suppress(OutOfTime):
        if len(rows) == plan.rows.n or not problem.evaluator.data.pairwise:
            model = call_until(deadline, partial(refit, problem, selection, top_k, rows))
            if len(rows) < plan.rows.n:
                warn(_too_short(pace.seconds, "was refitted on", len(rows), plan.rows.n))
            return model
    warn(_too_short(pace.seconds, "is the winning trial's, with", own_rows, plan.rows.n))
    evaluator = problem.evaluator.in_format(problem.format_of(winner.trial))
    [(model, _)] = Replayer(problem, evaluator, None).models([FoldModel(winner, 0)])
    return copy.deepcopy(model)


def _too_short(seconds: float, how: str, n_used: int, n: int) -> str:
    return (
        f"time_budget={seconds:g} is too short for a refit on all rows: the model {how} "
        f"{n_used} of the {n} rows."
    )
