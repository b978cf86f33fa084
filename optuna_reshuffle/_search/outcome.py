"""From finished trials to the fitted attributes of a search."""

import math
import numbers
import time
from dataclasses import replace
from typing import Any

from optuna import Study
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import check_scoring

from optuna_reshuffle._fitting.models import configure
from optuna_reshuffle._fitting.task import median_rounds
from optuna_reshuffle._result.results import Finalist, Selection
from optuna_reshuffle._result.winner import fixed_settings
from optuna_reshuffle._run.grid import Grid, rows_in_order
from optuna_reshuffle._run.problem import Problem
from optuna_reshuffle._search.results import Table, param_columns, params_of
from optuna_reshuffle._search.settings import Settings
from optuna_reshuffle._search.stages import Stages
from optuna_reshuffle._study import records
from optuna_reshuffle._study.history import Entry, History
from optuna_reshuffle._utils.checks import warn


class TrialsFailedWarning(FitFailedWarning, UserWarning):
    """Filters for either apply: scikit-learn gives the first, and release 0.1.0 the second."""


def report(search: Any, settings: Settings, problem: Problem, covered: Grid | None) -> Selection:
    """Set the attributes that need no further fit, and return the selection to refit."""
    selection: Selection = search.selection_
    trials = _finished(search.study_, settings, covered)
    if covered:
        tried = [params_of(entry.trial, problem.space.rebuild) for entry in trials]
        trials = History([trials[i] for i in rows_in_order(settings.space, tried)], trials.sign)
    scoring = problem.evaluator.scoring
    table = Table(trials, scoring, problem.plan.folds_per_trial, settings.error_score)
    search.multimetric_, search.n_splits_ = table.several, table.n_splits
    winner = configure(settings.estimator, selection.params, 0)
    scorers = {name: check_scoring(winner, scorer) for name, scorer in scoring.scorers.items()}
    listed = scoring.several and not scoring.returns_dict
    search.scorer_ = scorers if listed else scorers[scoring.metric]
    search.cv_results_ = table.columns(
        lambda trial: problem.space.rebuild(trial) | fixed_settings(problem, trial),
        selection,
        settings.return_train_score,
    )
    _show_rounds(search, selection)
    if callable(settings.refit):
        row = _check_row(settings.refit(search.cv_results_), len(trials))
        selection = replace(selection, finalists=(_finalist(trials[row], problem, selection),))
    else:
        row = [entry.number for entry in trials].index(selection.trial_number)
        search.best_score_ = selection.score
    search.best_index_, search.best_params_ = row, selection.params
    return selection


def build_model(search: Any, stages: Stages, selection: Selection) -> None:
    start = time.perf_counter()
    if search.ensemble_size:
        search.ensemble_ = stages.ensemble(search.study_)
        search.best_estimator_, search.best_score_ = search.ensemble_.model, search.ensemble_.score
    else:
        search.best_estimator_, fitted = stages.refit(search.study_, selection)
        if fitted is not selection:
            search.best_params_ = fitted.params
            _show_rounds(search, fitted)
    search.refit_time_ = time.perf_counter() - start


def _show_rounds(search: Any, selection: Selection) -> None:
    """Confirmation and a time budget can change a booster's rounds. Show the latest everywhere."""
    if stopped := {f.trial_number: f for f in selection.finalists if f.rounds}:
        rows = zip(search.cv_results_["trial_number"], search.cv_results_["params"], strict=True)
        all_params = [stopped[n].params if n in stopped else params for n, params in rows]
        search.cv_results_.update(param_columns(all_params))
        finalists = tuple(stopped.get(f.trial_number, f) for f in search.selection_.finalists)
        search.selection_ = replace(search.selection_, finalists=finalists)


def _finished(study: Study, settings: Settings, covered: Grid | None) -> History:
    """Return the trials that get a row, and warn of those that are missing or have failed."""
    history = History.read(study, "ReshufflingSearchCV")
    trials = history.where(lambda entry: entry.complete or entry.pruned or entry.failed)
    if failed := history.where(lambda entry: entry.failed):
        message = (
            f"{len(failed)} of {len(trials)} trials failed. "
            f"Trial {failed[0].number}: {records.failure(failed[0].trial)}"
        )
        warn(TrialsFailedWarning(message))  # an instance brings its own category
    train = (s for e in trials if e.record for s in e.record.train_metrics.values())
    if settings.return_train_score and any(None in scores for scores in train):
        warn("Some scores of training rows are not finite. They are NaN in cv_results_.")
    if settings.exhaustive and covered and (left := covered.untried(e.trial for e in trials)):
        warn(
            f"The search ended with {len(left)} of the {len(covered.points)} points of param_grid "
            "untried. They have no row in cv_results_."
        )
    return trials


def _check_row(row: Any, count: int) -> int:
    if not isinstance(row, numbers.Integral):
        raise TypeError(
            "refit must choose a row of cv_results_, but the best_index_ returned is not an "
            f"integer: {row!r}."
        )
    if not 0 <= int(row) < count:
        raise IndexError(
            f"refit gave a best_index_ index out of range: {row}, and cv_results_ has {count} rows."
        )
    return int(row)


def _finalist(entry: Entry, problem: Problem, selection: Selection) -> Finalist:
    """A confirmed trial has the better estimate of its boosting rounds."""
    rounds = median_rounds(entry.record.rounds if entry.record else [])
    params = problem.params(entry.trial) | fixed_settings(problem, entry.trial)
    plain = Finalist(entry.number, params, entry.value, entry.value, math.nan, rounds=rounds)
    return next((f for f in selection.finalists if f.trial_number == entry.number), plain)
