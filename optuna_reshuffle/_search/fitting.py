"""One `fit` of a search, from start to end."""

import time
from typing import Any

import numpy as np
from sklearn.utils import column_or_1d, get_tags

from optuna_reshuffle._result.averaging import check_averaging
from optuna_reshuffle._result.ensemble import check_ensemble
from optuna_reshuffle._result.stored import save_ensemble
from optuna_reshuffle._result.winner import confirmation_of
from optuna_reshuffle._run.cache import CACHE_BYTES
from optuna_reshuffle._run.problem import Problem
from optuna_reshuffle._search.outcome import build_model, report
from optuna_reshuffle._search.settings import Settings
from optuna_reshuffle._search.stages import Stages
from optuna_reshuffle._search.tasks import Tasks
from optuna_reshuffle._search.trials import Trials
from optuna_reshuffle._workers.limit import TimeLimit
from optuna_reshuffle._workers.pool import run
from optuna_reshuffle._workers.progress import Progress, logging_level


def fit_search(search: Any, X: Any, y: Any, params: dict[str, Any]) -> None:
    """Set the search's fitted attributes, each as soon as it is known."""
    start, settings = time.time(), Settings(search._arguments())
    groups = params.pop("groups", None)
    problem = _problem(settings, X, y, groups, params)
    stages = Stages(settings, problem, start)
    for name in [name for name in vars(search) if name.endswith("_")]:
        delattr(search, name)  # an interrupted fit must not leave the previous one's results
    confirms = bool(settings.confirm_fits and problem.plan.traits.varies)
    n_models = 1 if settings.ensemble_size else settings.top_k if settings.refit else 0
    tasks = Tasks(search, problem, 1 + confirms + n_models)
    of_winner = not (settings.ensemble_size or settings.top_k > 1 or callable(settings.refit))
    progress = Progress(settings.verbose, start, settings.time_budget, of_winner)
    with tasks.whole(), TimeLimit(settings.trial_timeout) as limit, progress:
        problem.evaluator = limit.guard(problem.evaluator)
        with logging_level(settings.verbose):
            trials = Trials(settings, stages, params)
            search.study_ = trials.study
            n_fits = settings.n_trials and settings.n_trials * problem.plan.folds_per_trial
            with tasks.stage("search", n_fits):
                run(trials.job(limit.close), settings.n_jobs, progress)
        limit.relax()
        progress.stage("confirmation")
        with tasks.stage("confirmation" if confirms else None):
            search.selection_ = stages.select(trials.study)
        # Only now: another script may have finished the winner in the meantime.
        selection = report(search, settings, problem, trials.covered)
        progress.stage(
            "ensemble" if settings.ensemble_size else "refit", selection if of_winner else None
        )
        if settings.refit:
            with tasks.stage("ensemble") if settings.ensemble_size else tasks.refits():
                build_model(search, stages, selection)
        save_ensemble(trials.study, getattr(search, "ensemble_", None))
        progress.stage("done", getattr(search, "ensemble_", None))
    stages.account()


def _problem(settings: Settings, X: Any, y: Any, groups: Any, params: dict[str, Any]) -> Problem:
    """Refuse, before any fit, whatever a later stage could not do."""
    column = isinstance(y, np.ndarray) and y.shape[1:] == (1,)
    if column and not get_tags(settings.estimator).target_tags.multi_output:
        y = column_or_1d(y, warn=True)  # as the estimator itself would
    problem = Problem(
        settings.estimator,
        settings.space,
        X,
        y,
        cv=settings.cv,
        default_cv="rotating",
        scoring=settings.scoring,
        reshuffle=settings.reshuffle,
        seed=settings.seed,
        groups=groups,
        sample_weight=None,
        fit_params=params,
        metric=settings.metric,
        early_stopping=settings.early_stopping,
        cache_bytes=CACHE_BYTES if settings.ensemble_size or settings.time_budget else 0,
    )
    if settings.top_k > 1:
        check_averaging(problem.evaluator)
    if settings.ensemble_size is not None:
        check_ensemble(problem, settings.ensemble_size, "ensemble_size")
    confirmation_of(
        problem, problem.evaluator, settings.confirm_fits, settings.n_jobs, settings.baseline
    )
    return problem
