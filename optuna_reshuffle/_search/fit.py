"""One `fit` of a search, which adds confirming and refitting a winner to a `Session`'s stages."""

import contextlib
import math
import time
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from optuna.pruners import NopPruner
from sklearn.utils import get_tags
from sklearn.utils.validation import column_or_1d

from optuna_reshuffle._averaging.scorer import check_averaging, seconds_to_choose
from optuna_reshuffle._ensemble.build import EarlyCheck, check_ensemble
from optuna_reshuffle._ensemble.candidates import EnsembleOptions
from optuna_reshuffle._ensemble.ensemble import Ensemble
from optuna_reshuffle._ensemble.refit import RefitPlan, TimedRefitPlan
from optuna_reshuffle._fitting.task import OutOfTime
from optuna_reshuffle._run.budget import Budget, shares_of
from optuna_reshuffle._run.cache import CACHE_BYTES
from optuna_reshuffle._run.cores import count_workers
from optuna_reshuffle._run.grid import Grid, InOrder
from optuna_reshuffle._run.problem import Problem
from optuna_reshuffle._run.run import RunOptions
from optuna_reshuffle._run.thrifty import ThriftySampler
from optuna_reshuffle._run.workers import Limits
from optuna_reshuffle._search.callbacks import Reporter
from optuna_reshuffle._search.results import print_folds, report, show_rounds
from optuna_reshuffle._search.settings import SearchSettings
from optuna_reshuffle._session.holder import portable
from optuna_reshuffle._session.resuming import Naming
from optuna_reshuffle._session.session import Session
from optuna_reshuffle._study.history import History
from optuna_reshuffle._tuning.gpei import GPEISampler
from optuna_reshuffle._tuning.pruner import ReshufflingPruner
from optuna_reshuffle._utils.checks import warn
from optuna_reshuffle._utils.silence import restoring_filters
from optuna_reshuffle._winner.refit import refit, timely_refit
from optuna_reshuffle._winner.result import Selection
from optuna_reshuffle._winner.select import confirmation_of, select_winner


@restoring_filters()
def fit_search(search: Any, X: Any, y: Any, params: dict[str, Any]) -> None:
    """Set the search's fitted attributes, each as soon as it is known."""
    start, settings = time.monotonic(), SearchSettings(search._arguments())
    problem = _problem(settings, X, y, params.pop("groups", None), params)
    budget = _budget(settings, problem, start)
    grid = _grid(settings, problem, budget)
    parts = settings.space, settings.scoring, params, settings.seed
    naming = Naming(
        type(settings.estimator).__name__, settings.estimator, parts, settings.further()
    )
    of_winner = not (settings.ensemble_size or settings.top_k > 1 or callable(settings.refit))
    session = Session(search, settings, budget)
    with session.open(naming, _pruner(settings, grid), of_winner=of_winner):
        _run_stages(session, settings, grid, of_winner)
    _show_result(search, settings)


def _run_stages(
    session: Session, settings: SearchSettings, grid: Grid | None, of_winner: bool
) -> None:
    search, budget, problem = session.owner, session.budget, session.budget.problem
    covered = grid if grid and grid.fits(settings.n_trials) else None
    confirms = bool(settings.confirm_fits and problem.plan.traits.varies)
    reporter = Reporter(search, problem.data, 1 + confirms + budget.n_refits)
    with reporter.whole():
        n_fits = settings.n_trials and settings.n_trials * budget.n_folds
        with reporter.stage("search", n_fits) as around_fit:
            options = replace(_run_options(session, settings, grid), around_fit=around_fit)
            session.run_trials(
                budget, options, len(covered.points) if covered else settings.n_trials
            )
        session.progress.stage("confirmation")
        with reporter.stage("confirmation") if confirms else contextlib.nullcontext():
            search.selection_ = _select(session, settings)
        session.detach()
        selection = report(search, settings, problem, session.study, covered)
        began, ensemble = time.perf_counter(), None
        if settings.ensemble_size:
            with reporter.stage("ensemble"):
                ensemble = _ensemble(session)
        else:
            session.progress.stage("refit", selection if of_winner else None)
            if settings.refit:
                _refit(session, selection, reporter)
        if settings.refit:
            search.refit_time_ = time.perf_counter() - began
        session.save(ensemble)


def _show_result(search: Any, settings: SearchSettings) -> None:
    """Call each callback that declares `takes_fitted_search` once more, with the search alone."""
    for callback in settings.callbacks or ():
        function = callback.func if isinstance(callback, partial) else callback
        if getattr(function, "takes_fitted_search", False) is True:
            try:
                callback(search)
            except Exception as error:
                warn(f"A callback failed on the result, but the search itself is whole: {error!r}")


def _problem(
    settings: SearchSettings, X: Any, y: Any, groups: Any, params: dict[str, Any]
) -> Problem:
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
        enable_pruning=settings.enable_pruning,
        max_iter=settings.max_iter,
    )
    if settings.top_k > 1:
        check_averaging(problem, "top_k > 1")
    if settings.ensemble_size is not None:
        check_ensemble(problem, settings.ensemble_size, "ensemble_size")
    confirmation_of(
        problem, partial(map, problem.evaluator), settings.confirm_fits, settings.baseline
    )
    return problem


def _budget(settings: SearchSettings, problem: Problem, start: float) -> Budget:
    timed, size = settings.time_budget is not None, settings.ensemble_size
    return Budget(
        problem,
        start,
        float(settings.time_budget or math.inf),
        shares_of(settings.subsample, problem.plan, timed=timed and not settings.exhaustive),
        settings.n_trials,
        count_workers(settings.n_jobs),
        confirm_fits=settings.confirm_fits
        if problem.plan.traits.varies or settings.baseline
        else 0,
        n_refits=settings.top_k if settings.refit else 0,
        choosing=seconds_to_choose(problem, size) if size and timed else None,
        may_guess=not settings.exhaustive,
    )


def _grid(settings: SearchSettings, problem: Problem, budget: Budget) -> Grid | None:
    if settings.exhaustive:
        return Grid.whole(problem.space, settings.n_trials)
    if min(budget.shares) < 1:  # a second try would have other rows
        return None
    return Grid.of(problem.space, problem.plan.traits, settings.n_trials)


def _pruner(settings: SearchSettings, grid: Grid | None) -> Any:
    if settings.enable_pruning:  # as in OptunaSearchCV
        default = settings.study.pruner if settings.study else ReshufflingPruner()
        return portable(settings.pruner or default)
    # Pruning buys no further point of a covered grid, and a callable refit needs every mean.
    useless = (grid and grid.fits(settings.n_trials)) or callable(settings.refit)
    return portable(settings.pruner) or (NopPruner() if useless else ReshufflingPruner(risk=0.1))


def _sampler(settings: SearchSettings, budget: Budget, grid: Grid | None) -> Any:
    if settings.sampler or settings.study:
        return portable(settings.sampler or settings.study.sampler)
    if budget.timed:
        return ThriftySampler(budget, settings.seed)
    # Where a clock may end the search, promising points come first even on a grid.
    if grid and grid.fits(settings.n_trials) and settings.timeout is None:
        return InOrder(grid.points)
    return GPEISampler(seed=settings.seed)


def _run_options(session: Session, settings: SearchSettings, grid: Grid | None) -> RunOptions:
    problem, n_trials = session.budget.problem, settings.n_trials
    callbacks = list(settings.callbacks or ())
    if settings.verbose > 2:
        callbacks.append(partial(print_folds, problem))
    if settings.ensemble_size and not problem.scoring.only_predicts:
        callbacks.append(EarlyCheck(problem, session.workers.run_all))
    if settings.exhaustive:  # a stored study may hold points of an earlier grid
        n_trials += len(session.study.get_trials(deepcopy=False))
    raises = None
    if settings.error_score == "raise":
        raises = True
    elif settings.exhaustive:  # a grid is tried in full, however many of its first points fail
        raises = False
    return RunOptions(
        _sampler(settings, session.budget, grid),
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


def _select(session: Session, settings: SearchSettings) -> Selection:
    budget, n_fits, deadline = session.budget, settings.confirm_fits, math.inf
    if forecast := budget.forecast(session.study):
        deadline = budget.end - forecast.for_model
        n_fits = forecast.confirm_fits(deadline - time.monotonic())
    options = {"store": True, "for_averaging": settings.top_k > 1}
    fit_all = session.fit_all(deadline)
    choose = partial(select_winner, budget.problem, session.study, fit_all=fit_all, **options)
    with contextlib.suppress(OutOfTime):
        if n_fits or not settings.baseline:
            return choose(confirm_fits=n_fits, baseline=settings.baseline)
    if settings.baseline:
        warn("time_budget left no time to compare the winner with the untuned estimator.")
    return choose(confirm_fits=0)


def _ensemble(session: Session) -> Ensemble:
    options, plan = EnsembleOptions(last_use=True), RefitPlan(session.budget.problem)
    if forecast := session.budget.forecast(session.study):
        options = EnsembleOptions(
            forecast.members(), forecast.choice_deadline, session.budget.end, last_use=True
        )
        plan = TimedRefitPlan(forecast)
    return session.build_ensemble(options, plan)


def _refit(session: Session, selection: Selection, reporter: Reporter) -> None:
    search, budget, workers = session.owner, session.budget, session.workers
    fit = reporter.refits(partial(workers.run, limits=Limits(budget.last_moment)))
    if forecast := budget.forecast(session.study):
        arguments = History.of(session.study), selection, session.settings.top_k, fit
        search.best_estimator_, selection = timely_refit(forecast, *arguments, workers.run_all)
        search.best_params_ = selection.params
        show_rounds(search, selection)
    else:
        search.best_estimator_ = refit(budget.problem, selection, session.settings.top_k, fit)
