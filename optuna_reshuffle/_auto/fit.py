"""One `fit` from a raw table: prepare it, run trials of several families, and average them."""

import contextlib
import time
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from optuna import Study
from optuna.pruners import NopPruner
from optuna.samplers import RandomSampler
from sklearn.base import is_classifier
from sklearn.metrics import log_loss
from sklearn.utils import Bunch
from sklearn.utils.validation import column_or_1d

from optuna_reshuffle._auto.chosen import chosen_families, missing_libraries, suited
from optuna_reshuffle._auto.learner import FAMILY, FamilySpace, own_params
from optuna_reshuffle._auto.refit import refit_members
from optuna_reshuffle._auto.review import Reviews
from optuna_reshuffle._auto.schedule import Schedule, by_family, first_scores
from optuna_reshuffle._auto.table import Prepared, as_table, prepare
from optuna_reshuffle._averaging.pool import FoldModel, ModelPool
from optuna_reshuffle._ensemble.build import build_ensemble
from optuna_reshuffle._ensemble.candidates import EnsembleOptions
from optuna_reshuffle._ensemble.ensemble import Ensemble
from optuna_reshuffle._ensemble.refit import Refitted
from optuna_reshuffle._ensemble.stored import save_ensemble
from optuna_reshuffle._fitting.data import check_rows
from optuna_reshuffle._fitting.task import FitAll, OutOfTime
from optuna_reshuffle._run.budget import Budget
from optuna_reshuffle._run.cache import kept_folds
from optuna_reshuffle._run.costs import seconds_of
from optuna_reshuffle._run.mirror import Mirror
from optuna_reshuffle._run.run import Run, RunOptions
from optuna_reshuffle._run.workers import Limits, Workers
from optuna_reshuffle._search.fit import budget_of, opened, problem_of
from optuna_reshuffle._search.progress import Progress
from optuna_reshuffle._search.settings import Settings
from optuna_reshuffle._study import records, study_records
from optuna_reshuffle._study.history import History
from optuna_reshuffle._summary.notes import NO_BETTER, score_of_constant
from optuna_reshuffle._utils.units import number

_RESUMING = 0.3  # Fitting a stored study's models again gets this share of the budget.


class LogLoss:
    """scikit-learn's `"neg_log_loss"`, but also for rows among which some class is missing."""

    standard_name = "neg_log_loss"

    def __call__(self, model: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        options = {"labels": model.classes_, "sample_weight": sample_weight}
        return -float(log_loss(y, model.predict_proba(X), **options))

    def __repr__(self) -> str:
        return self.standard_name


def fit_table(
    model: Any, settings: Settings, X: Any, y: Any, groups: Any, weights: Any
) -> Prepared:
    """Set the model's attributes that come from the study. Return the table without its matrix."""
    start, classifying = time.monotonic(), is_classifier(model)
    families = chosen_families(model.estimators, classifying)
    X = as_table(X, fitting=True)
    y = _target(X, y, classifying)
    if weights is not None and (np.min(np.asarray(weights)) < 0 or not np.asarray(weights).any()):
        raise ValueError("A sample weight is negative, or every weight is zero.")
    table = prepare(X, len(np.unique(y)) if classifying else 0)
    settings.space = FamilySpace(suited(families, table.shape, weights is not None), table.shape)
    if settings.scoring is None or settings.scoring == "neg_log_loss":
        settings.scoring = LogLoss() if classifying else "neg_mean_squared_error"
    params = {} if weights is None else {"sample_weight": weights}
    with warnings.catch_warnings():  # there is no argument here to confirm fixed splits with
        warnings.filterwarnings("ignore", "cv=.* cannot be reshuffled")
        budget = budget_of(settings, problem_of(settings, table.matrix, y, groups, params), start)

    progress = Progress(settings.verbose, start, settings.time_budget, of_winner=False)
    with (
        opened(model, settings, budget, None, params) as (study, mirror, workers, budget),
        progress,
    ):
        reviews = _search(settings, study, mirror, workers, budget, progress)
        result = _ensemble(study, workers, budget, reviews, table.front, progress)
        history = History.of(study)
        model.leaderboard_ = _leaderboard(history, result, settings.space)
        notes = [
            *table.notes,
            *_failures(history),
            *missing_libraries() * (model.estimators is None),
        ]
        result = _explained(result, score_of_constant(budget.problem), [*notes, reviews.advice()])
        model.ensemble_, model.best_estimator_, model.best_score_ = (
            result,
            result.model,
            result.score,
        )
        progress.stage("done", result)
        save_ensemble(study, result)
        curve = [(r.seconds, result.score + r.gain - reviews[-1].gain) for r in reviews]
        study_records.write_times(study, progress.seconds, curve)
    return table._replace(matrix=None)


def _search(
    settings: Settings,
    study: Study,
    mirror: Mirror | None,
    workers: Workers,
    budget: Budget,
    progress: Progress,
) -> Reviews:
    if budget.timed:
        limits = Limits(budget.start + _RESUMING * budget.seconds)
        _load_models(budget, study, partial(workers.run_all, limits=limits))
    reviews = Reviews(budget, settings.ensemble_size, workers.run_all)
    orders = RunOptions(
        RandomSampler(settings.seed),
        NopPruner(),
        settings.n_trials,
        callbacks=[partial(progress.follow, settings.n_trials)],
        keep_outputs=True,
    )
    Run(
        budget.problem, study, mirror, workers, Schedule(budget, settings.space, reviews), orders
    ).run()
    return reviews


def _ensemble(
    study: Study, workers: Workers, budget: Budget, reviews: Reviews, front: Any, progress: Progress
) -> Ensemble:
    def refit(members: Sequence[Any]) -> Refitted:
        progress.stage("refit")
        return refit_members(budget, workers, members)

    progress.stage("ensemble")
    history = History.of(study)
    # The best trial takes part even if its model must be fitted again, and that is late.
    best = max(history.scored(), key=lambda entry: entry.score)
    among = {entry.number for entry in (best, *history.where(reviews.can_use))}
    terms = EnsembleOptions(among, budget.last_moment, last_use=True, diverse=True, front=front)
    fit_all = partial(workers.run_all, limits=Limits(local=budget.timed))
    return build_ensemble(budget.problem, study, reviews.size, fit_all, refit, terms)


def _target(table: Any, y: Any, classifying: bool) -> Any:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    name = f"The target {y.name!r}" if getattr(y, "name", None) else "The target"
    if np.asarray(y).ndim != 1:
        y = column_or_1d(y, warn=True)
    try:
        y = check_rows(table, y, None, classifying=True).y  # classes may not be missing
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    if not classifying:
        with contextlib.suppress(ValueError, TypeError):
            if y.dtype.kind not in "mM":
                return y.astype(float)
        raise ValueError(f"{name} must hold numbers. For labels, use ReshufflingClassifier.")
    if y.dtype == object and not isinstance(y[0], str):
        raise ValueError(f"Unknown label type: {type(y[0]).__name__}. Pass y.astype(str).")
    if y.dtype.kind == "f" and (y % 1).any():
        raise ValueError("Unknown label type: continuous. For numbers, use ReshufflingRegressor.")
    if len(np.unique(y)) < 2:
        raise ValueError(f"{name} has only one class, so there is nothing to learn.")
    return y


def _load_models(budget: Budget, study: Study, fit_all: FitAll) -> None:
    """Fit a resumed study's models again, the stored ensemble's first, until time is up."""
    shares = (study_records.read_ensemble(study) or {}).get("shares", ())
    members, pool = {share[0] for share in shares}, ModelPool(budget.problem, fit_all)
    trials = History.of(study).where(lambda entry: entry.complete and entry.record)
    with contextlib.suppress(OutOfTime):
        for entry in sorted(trials, key=lambda e: (e.number not in members, -e.score)):
            pool.outputs([FoldModel(entry, fold) for fold in kept_folds(entry.n_folds)])


def _leaderboard(history: History, result: Ensemble, space: FamilySpace) -> Bunch:
    trials, rows = by_family(history.informative(), space), []
    scores = {name: entry.score for name, entry in first_scores(trials).items()}
    for name, own in ((name, own) for name, own in trials.items() if own):
        seconds = sum(seconds_of(entry, entry.n_folds) or 0 for entry in own)
        weight = sum(member.weight for member in result.members if member.family == name)
        rows.append((name, len(own), seconds, scores.get(name, np.nan), float(weight)))
    columns = zip(*sorted(rows, key=lambda row: -row[-1]), strict=True)
    names = "family", "trials", "seconds", "score", "weight"
    return Bunch(**dict(zip(names, map(np.array, columns), strict=True)))


def _failures(history: History) -> list[str]:
    reasons = {e.params.get(FAMILY): records.failure(e.trial) for e in history if e.failed}
    return [f"Trials of {family} failed in {reason}" for family, reason in reasons.items()]


def _explained(result: Ensemble, constant: float | None, notes: list[str]) -> Ensemble:
    """Return the result with these notes too, and its members' parameters under plain names."""
    if constant is not None and not any(note.startswith(NO_BETTER) for note in result.notes):
        notes = [f"A constant prediction scores {number(constant)}.", *notes]
    members = tuple(replace(member, params=own_params(member.params)) for member in result.members)
    return replace(result, members=members, notes=(*result.notes, *notes))
