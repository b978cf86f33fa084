"""Fit the heaviest members again, to learn what more rows and known levels are worth."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from optuna_reshuffle._averaging.pool import FoldModel, ModelPool
from optuna_reshuffle._fitting.task import FitAll, Task
from optuna_reshuffle._resampling.plan import Plan, thin
from optuna_reshuffle._run.costs import seconds_of
from optuna_reshuffle._run.problem import Problem
from optuna_reshuffle._study.levelling import share_of
from optuna_reshuffle._summary.notes import scale_of
from optuna_reshuffle._utils.units import loss_of

_MEMBERS = 3  # So many members are fitted again on half of their rows.
_CURVE = 0.5  # The part of the loss that more rows remove falls with the rows to this power.
_MOST_SAVED = 0.25  # A refit is never credited with more than this share of the loss.
_ENOUGH_ROWS = 2000  # New levels are validated on until this many rows have been scored.
_OF_TIME_LEFT = 0.25  # They get at most this share of the time that is left.


def saved_by_refit(
    pool: ModelPool, fit_all: FitAll, members: Sequence[FoldModel], end: float
) -> float:
    """Return the share of the loss that all rows save, from what half of the rows would cost.

    It is 0 if no fit can end by the `time.monotonic()` of `end`.
    """
    rows, known, ratios = pool.problem.plan.rows, pool.problem.cache.scores, []
    for member in members[:_MEMBERS]:
        entry, task = member.entry, pool.task(member)
        if not entry.record:
            continue
        in_time = time.monotonic() + (seconds_of(entry, 1) or 0) <= end
        if (key := ("half", member.key)) not in known and in_time:
            half = thin(task.train, 0.5, task.seed, rows)
            [result] = fit_all([replace(task, train=half, keep_model=False, predict=None)])
            pool.n_fits += 1
            known[key] = None if isinstance(result, Exception) else result.score
        loss = loss_of(own := entry.record.scores[member.fold])
        if known.get(key) is not None and loss:
            to_come = 1 - (len(task.train) / rows.n) ** _CURVE
            # This share of the loss is of the kind that more rows remove. It cannot exceed all.
            removable = min((own - known[key]) / loss / (2**_CURVE - 1), 1)
            ratios.append(removable * to_come)
    return float(np.clip(np.median(ratios), 0, _MOST_SAVED)) if ratios else 0.0


def note_on_new_levels(
    pool: ModelPool, fit_all: FitAll, member: FoldModel, end: float
) -> list[str]:
    """Score one member's parameters on new levels of a column that may or may not name entities."""
    problem: Problem = pool.problem
    if not (doubtful := problem.planner.doubtful(problem.plan)):
        return []
    (name, plan), known = doubtful, problem.cache.scores
    if (key := ("new levels", member.key)) not in known and time.monotonic() < end:
        known[key] = _scores_on(plan, pool, fit_all, member, end)
    expected = f"about {scale_of(problem).said(np.mean(known[key]))}" if known.get(key) else "worse"
    return [
        f"The score is for rows whose {name!r} is mostly known. For new values there, expect "
        f"{expected}; {problem.planner.how_to_group(name)}."
    ]


def _scores_on(
    plan: Plan, pool: ModelPool, fit_all: FitAll, member: FoldModel, end: float
) -> list[float]:
    """Return the scores of a member's parameters on the first folds of another plan."""
    problem, entry, scores, n_rows = pool.problem, member.entry, list[float](), 0
    split = plan.confirmation(0)
    deadline = time.monotonic() + _OF_TIME_LEFT * (end - time.monotonic())
    for train, held in split.folds:
        if scores and (n_rows >= _ENOUGH_ROWS or time.monotonic() > deadline):
            break
        train, held = (
            thin(train, share_of(entry), 0, plan.rows),
            thin(held, 5 * _ENOUGH_ROWS / len(held), 0, plan.rows),
        )
        cut_off = entry.record.cut_off_in(member.fold) if entry.record else None
        [result] = fit_all(
            [Task(problem.params(entry.trial), train, held, split.seed, None, cut_off)]
        )
        scores.append(math.nan if isinstance(result, Exception) else result.score)
        pool.n_fits, n_rows = pool.n_fits + 1, n_rows + len(held)
    return [score for score in scores if not math.isnan(score)]
