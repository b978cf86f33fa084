"""From finished trials to the fitted attributes of a search, among them `cv_results_`."""

import itertools
import math
import numbers
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from optuna import Study, TrialPruned
from optuna.trial import FrozenTrial
from scipy.stats import rankdata
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import check_scoring

from optuna_reshuffle._fitting.models import configure, fresh
from optuna_reshuffle._fitting.scoring import Scoring
from optuna_reshuffle._fitting.task import median_rounds
from optuna_reshuffle._run.grid import Grid, rows_in_order
from optuna_reshuffle._run.problem import Problem
from optuna_reshuffle._search.settings import SearchSettings
from optuna_reshuffle._study import records
from optuna_reshuffle._study.history import Entry, History
from optuna_reshuffle._summary.text import short
from optuna_reshuffle._utils.checks import warn
from optuna_reshuffle._utils.units import spread
from optuna_reshuffle._winner.refit import fitted_params
from optuna_reshuffle._winner.result import Finalist, Selection

Rebuild: TypeAlias = Callable[[FrozenTrial], dict[str, Any]]


class _TrialsFailed(FitFailedWarning, UserWarning):
    """A filter for either kind applies, as for all other warnings of this package."""


def report(
    search: Any, settings: SearchSettings, problem: Problem, study: Study, covered: Grid | None
) -> Selection:
    """Set the attributes that need no further fit, and return the selection to refit."""
    selection: Selection = search.selection_
    trials = _finished(study, settings, covered)
    if covered:
        tried = [params_of(entry.trial, problem.space.rebuild) for entry in trials]
        trials = History([trials[i] for i in rows_in_order(settings.space, tried)], trials.sign)
    scoring = problem.scoring
    table = Table(trials, scoring, problem.plan.folds_per_trial, settings.error_score)
    search.multimetric_, search.n_splits_ = table.several, table.n_splits
    winner = configure(settings.estimator, selection.params, 0)
    scorers = {name: check_scoring(winner, scorer) for name, scorer in scoring.scorers.items()}
    listed = scoring.several and not scoring.returns_dict
    search.scorer_ = scorers if listed else scorers[scoring.metric]
    search.cv_results_ = table.columns(
        partial(fitted_params, problem),
        selection,
        settings.return_train_score,
    )
    show_rounds(search, selection)
    if callable(settings.refit):
        row = _check_row(settings.refit(search.cv_results_), len(trials))
        selection = replace(selection, finalists=(_finalist(trials[row], problem, selection),))
    else:
        row = [entry.number for entry in trials].index(selection.trial_number)
        search.best_score_ = selection.score
    search.best_index_, search.best_params_ = row, selection.params
    return selection


def show_rounds(search: Any, selection: Selection) -> None:
    """Confirmation and a time budget can change a booster's rounds. Show the latest everywhere."""
    if stopped := {f.trial_number: f for f in selection.finalists if f.rounds}:
        rows = zip(search.cv_results_["trial_number"], search.cv_results_["params"], strict=True)
        all_params = [stopped[n].params if n in stopped else params for n, params in rows]
        search.cv_results_.update(param_columns(all_params))
        finalists = tuple(stopped.get(f.trial_number, f) for f in search.selection_.finalists)
        search.selection_ = replace(search.selection_, finalists=finalists)


def _finished(study: Study, settings: SearchSettings, covered: Grid | None) -> History:
    """Return the trials that get a row, and warn of those that are missing or have failed."""
    history = History.read(study, "ReshufflingSearchCV")
    trials = history.where(lambda entry: entry.complete or entry.pruned or entry.failed)
    if failed := history.where(lambda entry: entry.failed):
        message = (
            f"{len(failed)} of {len(trials)} trials failed. "
            f"Trial {failed[0].number}: {records.failure(failed[0].trial)}"
        )
        warn(_TrialsFailed(message))  # an instance brings its own category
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
    params = {name: fresh(value) for name, value in fitted_params(problem, entry.trial).items()}
    plain = Finalist(entry.number, params, entry.value, entry.value, math.nan, rounds=rounds)
    return next((f for f in selection.finalists if f.trial_number == entry.number), plain)


class Table:
    """One row for each of `trials`.

    Attributes:
        several: Whether scores have names of their own. If not, there is one, called "score".
    """

    def __init__(self, trials: History, scoring: Scoring, n_splits: int, error_score: Any) -> None:
        self._trials, self._scoring, self.n_splits = trials, scoring, n_splits
        self._error_score = math.nan if error_score == "raise" else float(error_score)
        self._names = list(scoring.scorers) if scoring.several else []
        self._optimised = scoring.metric
        if scoring.returns_dict:
            stored = (name for entry in trials if entry.record for name in entry.record.metrics)
            self._names = [name for name in dict.fromkeys(stored) if name != scoring.metric]
            self._optimised = scoring.entry or next(iter(self._names), "")
        self.several = bool(self._names)

    def columns(self, rebuild: Rebuild, selection: Selection, train: bool) -> dict[str, Any]:
        trials, results = self._trials, dict[str, Any]()
        for name in ("fit_time", "score_time"):
            times = np.array([_times(entry, name) for entry in trials])
            results[f"mean_{name}"], results[f"std_{name}"] = times.T

        results |= param_columns([params_of(entry.trial, rebuild) for entry in trials])

        complete = np.array([entry.complete for entry in trials])
        for name in self._names or ["score"]:
            results |= self._scores("test", name)
            places = {}
            if name == self._optimised or not self.several:
                places = _places(selection)
                for row, entry in enumerate(trials):
                    if entry.record is None and entry.complete:  # from another objective
                        results[f"mean_test_{name}"][row] = entry.value
            means = np.where(complete, results[f"mean_test_{name}"], math.nan)
            results[f"rank_test_{name}"] = _ranks(means, [places.get(e.number) for e in trials])
            if train:
                results |= self._scores("train", name)

        confirmed = {finalist.trial_number: finalist.score for finalist in selection.finalists}
        results["finalist_score"] = np.array([confirmed.get(e.number, math.nan) for e in trials])
        results["trial_number"] = np.array([entry.number for entry in trials])
        results["state"] = np.array([entry.trial.state.name for entry in trials])
        if any(entry.record and entry.record.subsample for entry in trials):
            results["n_train"] = np.array([e.record.n_train if e.record else 0 for e in trials])
        return results

    def _scores(self, side: str, name: str) -> dict[str, Any]:
        """Folds that did not run are NaN, or `error_score` from a failure on."""
        table = np.full((len(self._trials), self.n_splits), math.nan)
        for row, entry in zip(table, self._trials, strict=True):
            scores = self._stored(entry.record, side, name)[: self.n_splits]
            row[: len(scores)] = np.array(scores, dtype=float)
            if entry.failed:
                row[len(scores) :] = self._error_score
        whole = np.array([not entry.pruned for entry in self._trials])
        with np.errstate(invalid="ignore"):  # an infinite error_score has no spread
            means, spreads = table.mean(axis=1), np.array([spread(row, ddof=0) for row in table])
        return {f"split{k}_{side}_{name}": table[:, k] for k in range(self.n_splits)} | {
            f"mean_{side}_{name}": np.where(whole, means, math.nan),
            f"std_{side}_{name}": np.where(whole, spreads, math.nan),
        }

    def _stored(self, record: records.Record | None, side: str, name: str) -> list[Any]:
        if record is None:
            return []
        if side == "train":
            return record.train_metrics.get(name if self.several else self._scoring.metric, [])
        return record.metrics.get(name, []) if self.several else record.scores


def param_columns(all_params: list[dict[str, Any]]) -> dict[str, Any]:
    names = dict.fromkeys(name for params in all_params for name in params)
    return {f"param_{name}": _column(name, all_params) for name in names} | {"params": all_params}


def params_of(trial: FrozenTrial, rebuild: Rebuild) -> dict[str, Any]:
    try:
        return rebuild(trial)
    except (ValueError, TrialPruned):  # it ended before all its parameters were drawn
        return dict(trial.params)


def print_folds(problem: Problem, study: Study, trial: FrozenTrial) -> None:
    """Describe each fold that a trial has scored."""
    record = records.read(trial)
    fitted = params_of(trial, problem.space.rebuild) | ((record and record.fixed) or {})
    params = ", ".join(f"{k}={short(v)}" for k, v in fitted.items())
    for k, score in enumerate(record.scores if record else ()):
        train = record.train_metrics.get(problem.scoring.metric) if record else None
        shown = f"(train={short(train[k])}, test={short(score)})" if train else short(score)
        print(f"[trial {trial.number}, fold {k}] {params or 'as given'}; score={shown}")


def _times(entry: Entry, name: str) -> tuple[float, float]:
    """Return the mean and the standard deviation over folds."""
    record, duration = entry.record, entry.trial.duration
    if record and record.scores and (total := getattr(record, name)) is not None:
        std = 0.0 if len(record.scores) == 1 else getattr(record, f"std_{name}")
        return total / len(record.scores), math.nan if std is None else std
    if not entry.complete and duration is not None:  # in its first fold
        return duration.total_seconds() if name == "fit_time" else 0.0, 0.0
    return math.nan, math.nan


def _column(name: str, all_params: list[dict[str, Any]]) -> Any:
    values = [params[name] for params in all_params if name in params]
    numeric = all(isinstance(value, int | float | np.number | np.bool_) for value in values)
    empty = np.zeros(len(all_params), dtype=np.array(values).dtype if numeric else object)
    column: Any = np.ma.MaskedArray(empty, mask=True)
    for row, params in enumerate(all_params):
        if name in params:
            column.data[row], column.mask[row] = params[name], False
    return column


def _places(selection: Selection) -> dict[int, int]:
    """Number the finalists in their own order. One equal to an earlier trial shares its place."""
    places = {selection.trial_number: 0}
    for ahead, finalist in itertools.pairwise(selection.finalists):
        tied = (finalist.score, finalist.trial_value) == (ahead.score, ahead.trial_value)
        tied = tied and finalist.trial_number > ahead.trial_number
        places[finalist.trial_number] = places[ahead.trial_number] + (not tied)
    return places


def _ranks(means: Any, places: list[int | None]) -> Any:
    """Finalists come first, so that `best_index_` has rank 1."""
    badness = rankdata(np.nan_to_num(-means, nan=math.inf), method="min")
    badness = [b if p is None else p - len(places) for b, p in zip(badness, places, strict=True)]
    return rankdata(badness, method="min").astype(np.int32)
