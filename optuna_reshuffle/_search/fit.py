"""One `fit` of a search, from start to end: open the study, run trials, choose, and refit."""

import contextlib
import math
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import optuna
from joblib import effective_n_jobs
from optuna import Study
from optuna.pruners import NopPruner
from optuna.storages import BaseStorage, InMemoryStorage
from optuna.trial import TrialState
from sklearn.utils import get_tags
from sklearn.utils.validation import column_or_1d

from optuna_reshuffle._averaging.scorer import check_averaging, seconds_to_choose
from optuna_reshuffle._ensemble.build import EarlyCheck, build_ensemble, check_ensemble
from optuna_reshuffle._ensemble.candidates import EnsembleOptions
from optuna_reshuffle._ensemble.ensemble import Ensemble
from optuna_reshuffle._ensemble.refit import refit_members
from optuna_reshuffle._ensemble.stored import save_ensemble
from optuna_reshuffle._fitting.task import OutOfTime
from optuna_reshuffle._run.budget import Budget, shares_of
from optuna_reshuffle._run.cache import CACHE_BYTES
from optuna_reshuffle._run.grid import Grid, InOrder
from optuna_reshuffle._run.mirror import Mirror
from optuna_reshuffle._run.problem import Problem
from optuna_reshuffle._run.run import Run, RunOptions
from optuna_reshuffle._run.storage import open_storage
from optuna_reshuffle._run.thrifty import ThriftySampler
from optuna_reshuffle._run.workers import Limits, Workers
from optuna_reshuffle._search.base import ClosedStorage, detached, portable
from optuna_reshuffle._search.callbacks import Reporter
from optuna_reshuffle._search.progress import Progress, quiet
from optuna_reshuffle._search.results import print_folds, report, show_rounds
from optuna_reshuffle._search.resuming import check_resumable, find_study
from optuna_reshuffle._search.settings import Settings
from optuna_reshuffle._study import study_records
from optuna_reshuffle._study.history import History
from optuna_reshuffle._summary.in_use import in_use, save_in_use
from optuna_reshuffle._tuning.gpei import GPEISampler
from optuna_reshuffle._tuning.pruner import ReshufflingPruner
from optuna_reshuffle._utils.checks import warn
from optuna_reshuffle._winner.refit import refit, timely_refit
from optuna_reshuffle._winner.result import Selection
from optuna_reshuffle._winner.select import confirmation_of, select_winner

_TOLERANCE = 1.1  # Users are told if a search takes more than this many times its budget.
_SHORT_BUDGET = 5  # A budget of fewer seconds cannot afford to wait for a process to start.
_SLACK = 3  # A finalist's fit may take this many times `trial_timeout`, as it may have more rows.


def fit_search(search: Any, X: Any, y: Any, params: dict[str, Any]) -> None:
    """Set the search's fitted attributes, each as soon as it is known."""
    start, settings = time.monotonic(), Settings(search._arguments())
    problem = problem_of(settings, X, y, params.pop("groups", None), params)
    budget = budget_of(settings, problem, start)
    grid = _grid(settings, problem, budget)
    with opened(search, settings, budget, grid, params) as (study, mirror, workers, budget):
        _run_stages(search, settings, study, mirror, workers, budget, grid)
    _show_result(search, settings)


def _show_result(search: Any, settings: Settings) -> None:
    """Call each callback that declares `takes_fitted_search` once more, with the search alone."""
    for callback in settings.callbacks or ():
        function = callback.func if isinstance(callback, partial) else callback
        if getattr(function, "takes_fitted_search", False) is True:
            try:
                callback(search)
            except Exception as error:
                warn(f"A callback failed on the result, but the search itself is whole: {error!r}")


@contextlib.contextmanager
def opened(
    search: Any, settings: Settings, budget: Budget, grid: Grid | None, params: dict[str, Any]
) -> Iterator[tuple[Study, Mirror | None, Workers, Budget]]:
    """Open the study and the workers. The budget comes back with the study's own problem."""
    for name in [name for name in vars(search) if name.endswith("_") or name == "_snapshot"]:
        delattr(search, name)  # an interrupted fit must not leave the previous one's results
    with quiet if settings.verbose < 2 else contextlib.nullcontext():
        search.study_, storage = _open(settings, budget, grid, params)
        budget = _for_study(budget, search.study_, settings)
        study, mirror = search.study_, None
        if storage is not None and not isinstance(storage, InMemoryStorage):
            mirror = Mirror(storage, study.study_name)
            study = optuna.load_study(
                study_name=study.study_name, storage=mirror, pruner=study.pruner
            )
        # A trial that an earlier run left unfinished may have killed it.
        crashed = any(trial.params for trial in study.get_trials(False, [TrialState.RUNNING]))
        with Workers(
            budget.problem.evaluator,
            settings.n_jobs,
            budget.problem.learner.keeps_time,
            timeout=settings.trial_timeout or math.inf,
            isolate=crashed,
            eager=budget.seconds < _SHORT_BUDGET,
        ) as workers:
            yield study, mirror, workers, budget
        if mirror:
            search._snapshot = detached(search.study_, trials_from=study)
    if mirror and (missing := mirror.flush()):
        warn(f"The database is down, so it lacks {', '.join(missing)}. The search itself is whole.")
    if (spent := time.monotonic() - budget.start) > _TOLERANCE * budget.seconds:
        warn(
            f"The search took {spent:.3g} s, more than time_budget={budget.seconds:g}: there was "
            "no result sooner. Allow more time, or offer cheaper configurations."
        )


def _run_stages(
    search: Any,
    settings: Settings,
    study: Study,
    mirror: Mirror | None,
    workers: Workers,
    budget: Budget,
    grid: Grid | None,
) -> None:
    problem, covered = budget.problem, grid if grid and grid.fits(settings.n_trials) else None
    confirms = bool(settings.confirm_fits and problem.plan.traits.varies)
    reporter = Reporter(search, problem.data, 1 + confirms + budget.n_refits)
    of_winner = not (settings.ensemble_size or settings.top_k > 1 or callable(settings.refit))
    progress = Progress(settings.verbose, budget.start, settings.time_budget, of_winner)
    with reporter.whole(), progress:
        orders = _orders(settings, search.study_, workers, budget, grid)
        follow = partial(progress.follow, len(covered.points) if covered else settings.n_trials)
        n_fits = settings.n_trials and settings.n_trials * budget.n_folds
        with reporter.stage("search", n_fits) as around_fit:
            orders = replace(orders, callbacks=[follow, *orders.callbacks], around_fit=around_fit)
            follow(study)
            Run(problem, study, mirror, workers, budget, orders).run()
        progress.stage("confirmation")
        with reporter.stage("confirmation") if confirms else contextlib.nullcontext():
            search.selection_ = _select(settings, study, workers, budget)
        stored = study
        if settings.study:  # it has no mirror, and what follows must outlast its database
            study = search._snapshot = detached(study)
        selection = report(search, settings, problem, study, covered)
        began, shown = time.perf_counter(), selection if of_winner else None
        progress.stage("ensemble" if settings.ensemble_size else "refit", shown)
        if settings.ensemble_size:
            with reporter.stage("ensemble"):
                search.ensemble_ = result = _ensemble(settings, study, workers, budget)
            search.best_estimator_, search.best_score_ = result.model, result.score
        elif settings.refit:
            fit = reporter.refits(partial(workers.run, limits=Limits(budget.last_moment)))
            if forecast := budget.forecast(study):
                arguments = History.of(study), selection, settings.top_k, fit, workers.run_all
                search.best_estimator_, selection = timely_refit(forecast, *arguments)
                search.best_params_ = selection.params
                show_rounds(search, selection)
            else:
                search.best_estimator_ = refit(problem, selection, settings.top_k, fit)
        if settings.refit:
            search.refit_time_ = time.perf_counter() - began
        progress.stage("done", getattr(search, "ensemble_", None))
        _save(study, search, progress)
        if stored is not study:
            _save_if_possible(stored, search, progress)


def _save(study: Study, search: Any, progress: Progress) -> None:
    save_ensemble(study, getattr(search, "ensemble_", None))
    save_in_use(study, in_use(search))
    study_records.write_times(study, progress.seconds, [])


def _save_if_possible(study: Study, search: Any, progress: Progress) -> None:
    try:
        _save(study, search, progress)
    except Exception as error:
        warn(f"The study could not store the result, but the search itself is whole: {error!r}")


def problem_of(settings: Settings, X: Any, y: Any, groups: Any, params: dict[str, Any]) -> Problem:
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
        check_averaging(problem, "top_k > 1")
    if settings.ensemble_size is not None:
        check_ensemble(problem, settings.ensemble_size, "ensemble_size")
    confirmation_of(
        problem, partial(map, problem.evaluator), settings.confirm_fits, settings.baseline
    )
    return problem


def budget_of(settings: Settings, problem: Problem, start: float) -> Budget:
    timed, size = settings.time_budget is not None, settings.ensemble_size
    return Budget(
        problem,
        start,
        float(settings.time_budget or math.inf),
        shares_of(settings.subsample, problem.plan, timed=timed and not settings.exhaustive),
        settings.n_trials,
        effective_n_jobs(settings.n_jobs),
        confirm_fits=settings.confirm_fits
        if problem.plan.traits.varies or settings.baseline
        else 0,
        n_refits=settings.top_k if settings.refit else 0,
        choosing=seconds_to_choose(problem, size) if size and timed else None,
        may_guess=not settings.exhaustive,
    )


def _for_study(budget: Budget, study: Study, settings: Settings) -> Budget:
    """A study goes on in its stored format, and the first has no subsamples."""
    problem = budget.problem.of_study(study)
    if problem.format == 1 and min(budget.shares) < 1 and settings.subsample is not None:
        raise ValueError(
            f"Study {study.study_name!r} was begun by release 0.1.0, which cannot replay "
            "subsamples. Use a new study_name, or leave subsample out."
        )
    return replace(budget, problem=problem, shares=budget.shares if problem.format > 1 else [1.0])


def _grid(settings: Settings, problem: Problem, budget: Budget) -> Grid | None:
    if settings.exhaustive:
        return Grid.whole(problem.space, settings.n_trials)
    if min(budget.shares) < 1:  # a second try would have other rows
        return None
    return Grid.of(problem.space, problem.plan.traits, settings.n_trials)


def _open(
    settings: Settings, budget: Budget, grid: Grid | None, fit_params: dict[str, Any]
) -> tuple[Study, BaseStorage | None]:
    """Return the study, and its storage unless the user has passed a study."""
    if settings.study is not None:
        check_resumable(settings.study, settings, budget)
        return settings.study, None
    closed = isinstance(settings.storage, ClosedStorage)
    storage = settings.storage.open() if closed else open_storage(settings.storage)
    create = partial(
        optuna.create_study,
        storage=storage,
        sampler=portable(settings.sampler) or GPEISampler(seed=settings.seed),
        pruner=_pruner(settings, grid),
        direction="maximize",
        load_if_exists=True,
    )
    if settings.storage is not None and not settings.study_name:
        return find_study(create, settings, budget, fit_params), storage
    study = create(study_name=settings.study_name or type(settings.estimator).__name__)
    check_resumable(study, settings, budget)
    return study, storage


def _pruner(settings: Settings, grid: Grid | None) -> Any:
    # Pruning buys no further point of a covered grid, and a callable refit needs every mean.
    useless = (grid and grid.fits(settings.n_trials)) or callable(settings.refit)
    return portable(settings.pruner) or (NopPruner() if useless else ReshufflingPruner())


def _orders(
    settings: Settings, study: Study, workers: Workers, budget: Budget, grid: Grid | None
) -> RunOptions:
    problem, sampler, n_trials = budget.problem, study.sampler, settings.n_trials
    if settings.study is not None:
        sampler = portable(settings.sampler or sampler)
    elif settings.sampler is None and budget.timed:
        sampler = ThriftySampler(budget, settings.seed)
    elif settings.sampler is None and grid and grid.fits(n_trials) and settings.timeout is None:
        sampler = InOrder(grid.points)  # but where a clock may end it, promising points come first
    callbacks = list(settings.callbacks or ())
    if settings.verbose > 2:
        callbacks.append(partial(print_folds, problem))
    if settings.ensemble_size and not problem.scoring.only_predicts:
        callbacks.append(EarlyCheck(problem, workers.run_all))
    if settings.exhaustive:  # a stored study may hold points of an earlier grid
        n_trials += len(study.get_trials(deepcopy=False))
    raises = None
    if settings.error_score == "raise":
        raises = True
    elif settings.exhaustive:  # a grid is tried in full, however many of its first points fail
        raises = False
    return RunOptions(
        sampler,
        _pruner(settings, grid),
        n_trials,
        last_start=time.monotonic() + (settings.timeout or math.inf),
        grid=grid,
        callbacks=callbacks,
        catch=settings.catch,
        raises=raises,
        keep_outputs=bool(settings.ensemble_size),
        train_scores=settings.return_train_score,
    )


def _select(settings: Settings, study: Study, workers: Workers, budget: Budget) -> Selection:
    n_fits, deadline = settings.confirm_fits, math.inf
    if forecast := budget.forecast(study):
        deadline = budget.end - forecast.for_model
        n_fits = forecast.confirm_fits(deadline - time.monotonic())
    fit_all = partial(workers.run_all, limits=Limits(deadline, timeout=_SLACK * workers.timeout))
    options = {"store": True, "for_averaging": settings.top_k > 1}
    choose = partial(select_winner, budget.problem, study, fit_all=fit_all, **options)
    with contextlib.suppress(OutOfTime):
        if n_fits or not settings.baseline:
            return choose(confirm_fits=n_fits, baseline=settings.baseline)
    if settings.baseline:
        warn("time_budget left no time to compare the winner with the untuned estimator.")
    return choose(confirm_fits=0)


def _ensemble(settings: Settings, study: Study, workers: Workers, budget: Budget) -> Ensemble:
    fit_all = partial(
        workers.run_all, limits=Limits(timeout=_SLACK * workers.timeout, local=budget.timed)
    )
    fit = partial(workers.run, limits=Limits(budget.last_moment))
    problem, options = budget.problem, EnsembleOptions(last_use=True)
    if forecast := budget.forecast(study):
        options = EnsembleOptions(forecast.members(), forecast.choice_deadline, last_use=True)
    refitter = partial(refit_members, problem, forecast, fit)
    return build_ensemble(problem, study, settings.ensemble_size, fit_all, refitter, options)
