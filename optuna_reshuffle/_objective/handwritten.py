"""`select`, for studies whose objective users wrote themselves."""

import copy
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from optuna import Study

from optuna_reshuffle._fitting.data import check_rows
from optuna_reshuffle._fitting.task import FoldResult, Task
from optuna_reshuffle._leaks.planner import Planner
from optuna_reshuffle._resampling.schemes import Fold
from optuna_reshuffle._run.splits import HOLDOUT, describe
from optuna_reshuffle._run.workers import Workers
from optuna_reshuffle._study import study_records
from optuna_reshuffle._study.history import History
from optuna_reshuffle._study.records import fitted_params
from optuna_reshuffle._utils.doubt import doubts_among
from optuna_reshuffle._utils.labels import label
from optuna_reshuffle._winner import stored
from optuna_reshuffle._winner.confirm import Confirmation
from optuna_reshuffle._winner.ranking import choose
from optuna_reshuffle._winner.result import Selection


def select(
    study: Study,
    evaluate: Callable[[dict[str, Any], Fold], float] | None = None,
    X: Any = None,
    y: Any = None,
    *,
    cv: Any = None,
    reshuffle: bool = True,
    seed: int = 0,
    groups: Any = None,
    confirm_fits: int = 50,
    n_jobs: int | None = None,
    baseline: Mapping[str, Any] | None = None,
    store: bool = False,
) -> Selection:
    """Pick the winner of any single-objective study, in either direction.

    With the study alone, a surrogate decides and nothing is fitted. With `evaluate` and the
    arguments that the objective gave `trial_splits`, the finalists also meet on fresh folds.
    Under constraints, only trials that are likely to be feasible are finalists.

    Args:
        study: The study. It is changed only with `store`.
        evaluate: A function `(params, (train, validation)) -> score`, in the study's direction.
            `params` are a trial's own.
        X: As for `trial_splits`.
        y: As for `trial_splits`.
        cv: As for `trial_splits`.
        reshuffle: As for `trial_splits`.
        seed: As for `trial_splits`.
        groups: As for `trial_splits`.
        confirm_fits: The most calls of `evaluate`.
        n_jobs: How many of them joblib runs at once.
        baseline: Untuned parameters, to run on the same folds for `Selection.gain`.
        store: Keep the result with the study, and reuse one that was kept for the same trials and
            arguments. `evaluate` is known only by its name.

    Example:
        >>> def evaluate(params, split):
        ...     train, validation = split
        ...     return SVC(**params).fit(X[train], y[train]).score(X[validation], y[validation])
        >>> choice = select(study, evaluate, X, y, confirm_fits=20, baseline={"C": 1.0})
    """
    history = History.read(study, "select", allow_constraints=True)
    if evaluate is None:
        if X is not None or baseline is not None or store:
            raise ValueError("X, baseline and store are for confirmation, which needs evaluate.")
        return choose(history)
    if not callable(evaluate) or X is None:
        raise TypeError(
            "Confirmation needs a function (params, (train, validation)) -> score, and the data "
            "to split: select(study, evaluate, X, y)."
        )
    if not isinstance(baseline, Mapping | None):
        raise TypeError(f"baseline must be a dict of untuned parameters, got {baseline!r}.")
    rows = check_rows(X, y, groups, classifying=None)
    planner = Planner(cv, HOLDOUT, rows, reshuffle=reshuffle, seed=seed)
    plan = planner.plan(study_records.together(study_records.read_setup(study)))
    study_records.check_setup(study, describe(plan), claim=False)
    with Workers(partial(_score, evaluate), n_jobs) as workers:
        confirmation = Confirmation(workers.run_all, plan, confirm_fits, history.sign, baseline)
        key = stored.key_of(history, (label(evaluate), plan.seed, confirm_fits, label(baseline)))
        if store and (selection := stored.reusable(study, history, key, fitted_params)):
            return selection
        selection = choose(history, fitted_params, confirmation)
    notes = *planner.notes(plan), *selection.notes
    selection = replace(selection, notes=notes, doubts=doubts_among(notes))
    if store:
        stored.save(study, selection, key)
    return selection


def _score(evaluate: Any, task: Task) -> FoldResult:
    # Copies, since all finalists share the folds and a training loop may shuffle them.
    score = float(evaluate(dict(task.params), copy.deepcopy((task.train, task.validation))))
    if not math.isfinite(score):
        raise ValueError(f"evaluate returned {score}.")
    return FoldResult(score)
