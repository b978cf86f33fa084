"""One `fit` from a raw table: prepare it, run trials of several families, and average them."""

import copy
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
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from optuna_reshuffle._auto.chosen import chosen_families
from optuna_reshuffle._auto.learner import FAMILY, FamilySpace, own_params
from optuna_reshuffle._auto.refit import refit_members
from optuna_reshuffle._auto.review import Reviews
from optuna_reshuffle._auto.schedule import Schedule, by_family, first_scores
from optuna_reshuffle._auto.table import as_table, prepare
from optuna_reshuffle._fitting.data import check_rows
from optuna_reshuffle._fitting.task import FitAll, OutOfTime
from optuna_reshuffle._result.choice import Terms, build_ensemble
from optuna_reshuffle._result.ensemble import Ensemble
from optuna_reshuffle._result.notes import NO_BETTER, score_of_constant
from optuna_reshuffle._result.out_of_bag import FoldModel, OutOfBag
from optuna_reshuffle._result.stored import save_ensemble
from optuna_reshuffle._run.budget import Budget
from optuna_reshuffle._run.cache import kept_folds
from optuna_reshuffle._run.costs import seconds_of
from optuna_reshuffle._run.run import Orders, Run
from optuna_reshuffle._run.workers import Limits
from optuna_reshuffle._search.fit import budget_of, opened, problem_of
from optuna_reshuffle._search.progress import Progress
from optuna_reshuffle._search.settings import Settings
from optuna_reshuffle._study import records, study_records
from optuna_reshuffle._study.history import History

_RESUMING = 0.3  # Fitting a stored study's models again gets this share of the budget.


class LogLoss:
    """scikit-learn's `"neg_log_loss"`, but also for rows among which some class is missing."""

    standard_name = "neg_log_loss"

    def __call__(self, model: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        options = {"labels": model.classes_, "sample_weight": sample_weight}
        return -float(log_loss(y, model.predict_proba(X), **options))

    def __repr__(self) -> str:
        return self.standard_name


def fit_table(model: Any, settings: Settings, X: Any, y: Any, groups: Any, weights: Any) -> None:
    """Set the model's fitted attributes."""
    start, classifying = time.monotonic(), is_classifier(model)
    families, notes = chosen_families(model.estimators, classifying)
    table = as_table(X, fitting=True)
    if weights is not None and not np.asarray(weights).any():
        raise ValueError("Every sample weight is zero.")
    y = _target(table, y, classifying)
    front, matrix, shape, unused = prepare(table, len(np.unique(y)) if classifying else 0)
    settings.space = space = FamilySpace(families(shape, weights is not None), shape)
    if settings.scoring is None or settings.scoring == "neg_log_loss":
        settings.scoring = LogLoss() if classifying else "neg_mean_squared_error"
    params = {} if weights is None else {"sample_weight": weights}
    with warnings.catch_warnings():  # there is no argument here to confirm fixed splits with
        warnings.filterwarnings("ignore", "cv=.* cannot be reshuffled")
        budget = budget_of(settings, problem_of(settings, matrix, y, groups, params), start)
    progress = Progress(settings.verbose, start, settings.time_budget, of_winner=False)
    with (
        opened(model, settings, budget, None, params) as (study, mirror, workers, budget),
        progress,
    ):
        problem, size = budget.problem, settings.ensemble_size
        fit_all = partial(workers.run_all, limits=Limits(local=budget.timed))
        if budget.timed:
            limits = Limits(start + _RESUMING * budget.seconds)
            _load_models(budget, study, partial(workers.run_all, limits=limits))
        reviews, follow = (
            Reviews(budget, size, fit_all),
            partial(progress.follow, settings.n_trials),
        )
        sampler = RandomSampler(settings.seed)
        orders = Orders(
            sampler, NopPruner(), settings.n_trials, callbacks=[follow], keep_outputs=True
        )
        Run(problem, study, mirror, workers, Schedule(budget, space, reviews), orders).run()

        progress.stage("ensemble")
        history = History.of(study)
        among = [entry.number for entry in history.where(reviews.can_use)]
        among = among or [entry.number for entry in history.scored()[-1:]]
        terms = Terms(among, budget.end, last_use=True, diverse=True, front=front)

        def refit(members: Sequence[Any]) -> Any:
            progress.stage("refit")
            return refit_members(budget, workers, members)

        result = build_ensemble(problem, study, size, fit_all, refit, terms)
        model.leaderboard_ = board = _leaderboard(history, result, space)
        notes += [*unused, *_failures(history), f"The families were {', '.join(board.family)}."]
        result = _explained(result, score_of_constant(problem), [*notes, reviews.advice()])
        model.ensemble_, model.best_score_ = result, result.score
        model.best_estimator_, model._empty = result.model, copy.deepcopy(table[:0])
        model.n_features_in_ = table.shape[1]
        if hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns):
            model.feature_names_in_ = np.array(list(X.columns), dtype=object)
        save_ensemble(study, result)
        progress.stage("done", result)
        curve = [(r.seconds, result.score + r.gain - reviews[-1].gain) for r in reviews]
        study_records.write_times(study, progress.seconds, curve)


def _target(table: Any, y: Any, classifying: bool) -> Any:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    name = getattr(y, "name", None)
    if np.asarray(y).ndim != 1:
        y = column_or_1d(y, warn=True)
    try:
        y = check_rows(table, y, None, classifying=True).y  # which refuses missing targets
    except ValueError as error:
        raise ValueError(f"The target {name!r}: {error}" if name else str(error)) from None
    if not classifying:
        return column_or_1d(y, dtype=float)
    check_classification_targets(y if y.dtype.kind == "f" else np.zeros(1))
    if len(np.unique(y)) < 2:
        raise ValueError("y has only one class, so there is nothing to learn.")
    return y


def _load_models(budget: Budget, study: Study, fit_all: FitAll) -> None:
    """Fit a resumed study's models again, the stored ensemble's first, until time is up."""
    shares = (study_records.read_ensemble(study) or {}).get("shares", ())
    members, pool = {share[0] for share in shares}, OutOfBag(budget.problem, fit_all)
    trials = History.of(study).where(lambda entry: entry.complete and entry.record)
    try:
        for entry in sorted(trials, key=lambda e: (e.number not in members, -e.score)):
            pool.outputs([FoldModel(entry, fold) for fold in kept_folds(entry.n_folds)])
    except OutOfTime:
        pass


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
        notes = [f"A constant prediction scores {constant:.4g}.", *notes]
    members = tuple(replace(member, params=own_params(member.params)) for member in result.members)
    return replace(result, members=members, notes=(*result.notes, *notes))
