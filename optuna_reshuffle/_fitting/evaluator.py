"""Fit and score one fold, or refit on all rows. Both are pure functions of their arguments."""

import contextlib
import copy
import math
import threading
import time
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.metrics import get_scorer

from optuna_reshuffle._fitting.boosters.base import Booster, Cutoff
from optuna_reshuffle._fitting.boosters.metrics import scorer_name
from optuna_reshuffle._fitting.data import Data
from optuna_reshuffle._fitting.delivery import Delivery, Queries, fit_method, routing_enabled
from optuna_reshuffle._fitting.models import (
    configure,
    library,
    overwrites_input,
    seeded,
    steps,
    with_params,
)
from optuna_reshuffle._fitting.outputs import sampled_outputs
from optuna_reshuffle._fitting.rules import LATEST, rules_of
from optuna_reshuffle._fitting.scoring import Scoring, takes_keyword
from optuna_reshuffle._fitting.stopping import (
    Criterion,
    Part,
    check_reach,
    find_booster,
    fit_stopping,
    fix_rounds,
    unprefixed,
)
from optuna_reshuffle._fitting.task import FoldResult
from optuna_reshuffle._fitting.wrappers import innermost
from optuna_reshuffle._resampling.plan import Plan
from optuna_reshuffle._resampling.schemes import Fold, Indices
from optuna_reshuffle._utils.checks import check_choice, logger
from optuna_reshuffle._utils.deadline import Limits, call_until
from optuna_reshuffle._utils.seeds import Stream, derive

STOPPING_SHARE = 0.2  # of a training fold: more rows stop more precisely, but are not trained on
_MOST_STOPPING_ROWS = 5000  # with the same trade-off; more if they would hold few of a rare class


class Evaluator:
    """`ready_made` says that the space is ours, and so is any early stopping that it turns on."""

    rules, _ready_made = LATEST, False
    _limits = Limits()
    _refit_rows: Indices | None = None

    def __init__(
        self,
        estimator: Any,
        data: Data,
        scoring: Scoring,
        plan: Plan,
        early_stopping: str,
        *,
        ready_made: bool = False,
    ) -> None:
        check_choice("early_stopping", early_stopping, ("inner", "validation"))
        # XGBoost refuses labels with a gap, which a training fold without some class would have.
        gaps = library(innermost(estimator)) == "xgboost" and not plan.trains_on_all_classes
        if plan.rare_row is not None and (scoring.needs_every_class or gaps):
            raise ValueError(_too_rare(plan, plan.rare_row, gaps))
        if routing_enabled() and data.rows.groups is not None:
            data = replace(data, metadata={**data.metadata, "groups": data.rows.group_values})
        self.estimator, self.data, self.scoring, self.plan = estimator, data, scoring, plan
        self._queries = Queries.among(data.metadata, data.rows.n, innermost(estimator))
        self._cutter = self._queries.kept_whole(plan) if self._queries else plan
        self._stop_on_validation = early_stopping == "validation"
        # scikit-learn's settings are per thread, and trials may run in other threads.
        self._config = get_config()
        self._ready_made = ready_made

    def in_format(self, format: int) -> "Evaluator":
        """Return a twin that fits as studies of this stored format do, so that they replay."""
        twin = copy.copy(self)
        twin.rules = rules_of(format)
        twin.data, twin.scoring = self.data.in_format(format), self.scoring.in_format(format)
        return twin

    def on(self, plan: Plan) -> "Evaluator":
        """Return a twin for another plan of the same rows."""
        twin = copy.copy(self)
        twin.plan, twin._cutter = plan, self._queries.kept_whole(plan) if self._queries else plan
        return twin

    def for_averages(self) -> "Evaluator":
        """Return a twin that applies the members' own `score` method to an average."""
        twin = copy.copy(self)
        twin.scoring = self.scoring.for_averages()
        return twin

    def until(self, limits: Limits) -> "Evaluator":
        """Return a twin whose `score` keeps to these limits, or raises `OutOfTime`."""
        twin = copy.copy(self)
        twin._limits = limits
        return twin

    def refitting_on(self, rows: Indices) -> "Evaluator":
        twin = copy.copy(self)
        twin._refit_rows = rows if len(rows) < self.data.rows.n else None
        return twin

    def check_metadata(self, params: Mapping[str, Any]) -> None:
        """Refuse weights or fit parameters that this configuration would drop or choke on."""
        metadata = self.data.metadata
        with config_context(**self._config):
            model = self._configure(params, 0)
            # Format 1 lets a wrapped CatBoost run without stopping, so `score` decides on that.
            check_reach(model, metadata, spare="catboost")
            if not metadata:
                return
            delivery = Delivery(model, metadata, self.rules)
            routed = [arguments for arguments, _ in delivery.routed]
            scored = [
                self.scoring.arguments(name, model, metadata) for name in self.scoring.scorers
            ]
        for (_, step), arguments in zip(steps(model), routed, strict=True):
            for key in arguments:
                if not takes_keyword(getattr(step, fit_method(step)), key):
                    raise ValueError(f"{type(step).__name__}.fit does not accept {key}.")
        delivered = {id(value) for arguments in routed + scored for value in arguments.values()}
        for key in metadata.keys() - {"sample_weight", "groups", *delivery.native}:
            if id(metadata[key]) not in delivered:
                raise ValueError(f"No step or scorer takes the fit parameter {key!r}.")

    def round_limit(self, params: Mapping[str, Any]) -> int | None:
        """Return the most rounds that a booster which stops early may train for, else None."""
        with config_context(**self._config):
            model = self._configure(params, 0)
            booster = find_booster(model, self.data.metadata, self.rules)
        return booster.round_limit() if booster else None

    def score(self, params: Mapping[str, Any], fold: Fold, seed: int, **wanted: Any) -> FoldResult:
        """Fit on a fold and score it. See `_score` for what else may be `wanted`."""
        deadline = min(self._limits.deadline, time.time() + self._limits.fit_seconds)
        return call_until(deadline, partial(self._score, params, fold, seed, **wanted))

    def _score(
        self,
        params: Mapping[str, Any],
        fold: Fold,
        seed: int,
        *,
        measure_noise: bool = False,
        keep_outputs: bool = False,
        keep_model: bool = False,
        train_scores: bool = False,
        cut_off: int | None = None,
    ) -> FoldResult:
        train, validation = fold
        cutoff = Cutoff(time.time() + self._limits.boosting_seconds, cut_off)
        with config_context(**self._config):
            start = time.perf_counter()
            model = self._configure(params, seed)
            if self.rules.looks_into_wrappers:
                check_reach(model, self.data.metadata)
            model, rounds, fitted_on, derived = self._fit(
                model, train, seed, cutoff, stop=validation if self._stop_on_validation else None
            )
            fitted = time.perf_counter()
            scores = self.scoring.scores(model, *self._take(validation, fitted_on))
            score, scored = scores[self.scoring.metric], time.perf_counter()
            if not math.isfinite(score):
                raise ValueError(
                    f"The {self.scoring.description} of {len(validation)} validation rows "
                    f"is {score}."
                )
            # Under a time budget, slow predictions are not worth making twice.
            measure_noise &= 20 * (scored - fitted) < self._limits.boosting_seconds
            error = self._std_error(model, validation, fitted_on, seed) if measure_noise else None
            on_train = {}
            if train_scores:
                on_train = self.scoring.scores(model, *self._take(train, fitted_on))
            outputs = None
            if keep_outputs:
                with _optional("keep a finalist's predictions"):
                    outputs = sampled_outputs(model, self.data, validation, fitted_on)
        metrics = scores if self.scoring.several else {}
        times = fitted - start, scored - fitted
        kept = (model, fitted_on if self.data.pairwise else None) if keep_model else None
        return FoldResult(
            score, metrics, *times, rounds, error, outputs, kept, on_train, cutoff.reached, derived
        )

    @property
    def weights(self) -> np.ndarray:
        """The weight that the optimised scorer gives each row: 1, unless it is passed any."""
        with config_context(**self._config):
            passed = self.scoring.arguments(self.scoring.metric, self.estimator, self.data.metadata)
        return np.broadcast_to(np.asarray(passed.get("sample_weight", 1), float), self.data.rows.n)

    def try_score(self, model: Any, X: Any, y: Any, metadata: Mapping[str, Any]) -> float | None:
        """Return the optimised score of any model, or None if the scorer cannot give one."""
        score = math.nan
        with config_context(**self._config), _optional("score a model"):
            score = self.scoring.score(self.scoring.metric, model, X, y, metadata)
        return score if math.isfinite(score) else None

    def refit(self, params: Mapping[str, Any], rounds: int | None) -> Any:
        """Fit on all rows. A booster that stops early trains for `rounds`, found here if None."""
        everything, seed = np.arange(self.data.rows.n), derive(self.plan.seed, Stream.REFIT)
        with config_context(**self._config):
            model = self._configure(params, seed)
            if self._refit_rows is None:
                X, y, metadata = self._everything(model)
            else:
                everything = self._refit_rows
                X, y, metadata = self._take(everything, everything)
            if booster := find_booster(model, metadata, self.rules, stopped=bool(rounds)):
                if rounds is None or booster.needs_pilot(rounds):
                    found, derived = self._pilot(params, everything, whole=rounds is None)
                    booster.adopt(derived)
                    rounds = rounds or found
                metadata = fix_rounds(booster, rounds or 1, metadata)
            Delivery(model, metadata, self.rules).fit(model, X, y, stopping=bool(booster))
        return model

    def fixed_settings(
        self,
        params: Mapping[str, Any],
        rounds: int,
        derived: Mapping[str, Any] | None,
        seed: int | None = None,
    ) -> dict[str, Any]:
        """Return what to add to `params`, so that a plain `fit` gives a booster that stopped early.

        That is its rounds, stopping switched off, the seeds (by default the refit's), and what
        CatBoost has `derived`. Where a trial did not store that, a fit of one round shows it.
        """
        with config_context(**self._config):
            model = with_params(self.estimator, params)
            before = model.get_params()
            seeded(
                model, derive(self.plan.seed, Stream.REFIT) if seed is None else seed, self.rules
            )
            if not (booster := find_booster(model, self.data.metadata, self.rules, stopped=True)):
                return {}
            if derived is None and booster.needs_pilot(rounds):
                _, derived = self._pilot(params, np.arange(self.data.rows.n), whole=False)
            booster.adopt(unprefixed(derived or {}))
            booster.fix_rounds(rounds)
        after = model.get_params()
        prefix = next((f"{name}__" for name, part in after.items() if part is booster.model), "")
        changed = {
            name: value
            for name, value in after.items()
            # CatBoost hands out copies of its lists, so identity alone cannot tell.
            if value is not before.get(name) and repr(value) != repr(before.get(name))
        }
        return changed | {prefix + name: rounds for name in booster.round_names()}

    def _pilot(
        self, params: Mapping[str, Any], rows: Indices, *, whole: bool
    ) -> tuple[int | None, dict[str, Any]]:
        """Return the best rounds of a fit, `whole` or of one round, and what it derived."""
        seed, cutoff = derive(self.plan.seed, Stream.REFIT), Cutoff(rounds=None if whole else 1)
        _, rounds, _, derived = self._fit(self._configure(params, seed), rows, seed, cutoff)
        return rounds, derived

    def _configure(self, params: Mapping[str, Any], seed: int) -> Any:
        return configure(self.estimator, params, seed, self.rules)

    def _take(self, rows: Indices, train: Indices) -> Part:
        if self._queries is None or not self.rules.keeps_queries_in_order:
            return self.data.take(rows, train)
        rows = np.sort(rows)
        X, y, metadata = self.data.take(rows, train)
        return X, y, metadata | self._queries.sizes(rows)

    def _everything(self, model: Any) -> Part:
        """Return all rows. X is copied only for a model that is told to overwrite its input."""
        rows, everything = self.data.rows, np.arange(self.data.rows.n)
        if overwrites_input(model):
            return self._take(everything, everything)
        without_X = replace(self.data, rows=replace(rows, X=everything), pairwise=False)
        # A new frame over the same columns, so that a step which adds one leaves the user's alone.
        frame = hasattr(rows.X, "iloc") and hasattr(rows.X, "copy")
        X = rows.X.copy(deep=False) if frame else rows.X
        return X, *without_X.take(everything, everything)[1:]

    def _fit(
        self, model: Any, train: Indices, seed: int, cutoff: Cutoff, stop: Indices | None = None
    ) -> tuple[Any, int | None, Indices, dict[str, Any]]:
        """Return the fitted model, its best rounds, if any, its rows and derived settings."""
        booster = find_booster(model, self.data.metadata, self.rules)
        if booster is None:
            X, y, metadata = self._take(train, train)
            Delivery(model, metadata, self.rules).fit(model, X, y)
            return model, None, train, {}
        if stop is None:
            share = booster.own_share() or self._stopping_share(len(train))
            train, stop = self._cutter.cut(train, share, derive(seed, Stream.STOPPING))
        training, stopping = self._take(train, train), self._take(stop, train)
        criterion = self._criterion(booster, stopping)
        model, rounds = fit_stopping(model, training, stopping, criterion, self.rules, cutoff)
        return model, rounds, train, booster.derived(innermost(model))

    def _criterion(self, booster: Booster, stop: Part) -> Criterion:
        scoring, (_, y, metadata) = self.scoring, stop
        scorer = scoring.scorers[scoring.metric]
        timed = getattr(scorer, "__name__", "") == "neg_predict_time"  # which favours one round
        switched_on_by_us = self._ready_made and not find_booster(
            self.estimator, self.data.metadata, self.rules
        )
        return Criterion(
            name=scorer_name(scorer, booster.model),
            weights=scoring.arguments(scoring.metric, booster.model, metadata).get("sample_weight"),
            score=None if timed else lambda model, X: self.try_score(model, X, y, metadata),
            only_predicts=scorer is None or type(scorer) is type(get_scorer("accuracy")),
            overrules=switched_on_by_us and self.rules.follows_exactly,
        )

    def _stopping_share(self, n_train: int) -> float:
        if not self.rules.caps_stopping_rows:
            return STOPPING_SHARE
        return min(STOPPING_SHARE, self.plan.enough_rows(_MOST_STOPPING_ROWS) / n_train)

    def _std_error(
        self, model: Any, validation: Indices, train: Indices, seed: int
    ) -> float | None:
        """Estimate a score's sampling error from how far its two halves disagree."""
        try:
            halves = self._cutter.cut(validation, 0.5, derive(seed, Stream.HALVES))
            if any(
                len(h) < 2 or self.plan.n_classes(h) < self.plan.n_classes(train) for h in halves
            ):
                return None
            first, second = (
                self.scoring.score(self.scoring.metric, model, *self._take(half, train))
                for half in halves
            )
        except (ValueError, ZeroDivisionError):  # too few rows or groups for this scorer
            return None
        return abs(first - second) / 2 if math.isfinite(first - second) else None


_optional_work = threading.local()


class _ByThread(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return getattr(_optional_work, "running", False)


class _InOptionalWork(Warning, metaclass=_ByThread):
    """As a filter, matches any warning of a thread that is inside `_optional`.

    Threads that overlap can leave each other's filters behind, and this one then hides nothing.
    """


@contextlib.contextmanager
def _optional(action: str) -> Iterator[None]:
    """For work that a user's model or scorer need not support. -W error must not change it."""
    try:
        with warnings.catch_warnings(action="ignore", category=_InOptionalWork):
            _optional_work.running = True
            yield
    except Exception as error:
        logger.debug("Could not %s: %r", action, error)
    finally:
        _optional_work.running = False


def _too_rare(plan: Plan, row: int, for_training: bool) -> str:
    rows = plan.rows
    members = rows.y == rows.y[row]
    where = "" if rows.groups is None else f" in {len(np.unique(rows.groups[members]))} group(s)"
    if rows.n_copies:
        where += ", as copies of a row count as one group"
    need = (
        "XGBoost needs every class in"
        if for_training
        else "The scorer needs every class on both sides of"
    )
    return (
        f"{need} every fold, but {plan.description} cannot "
        f"give that: class {rows.y[[row]].tolist()[0]!r} has {members.sum()} row(s){where}. "
        "Use fewer folds or a holdout, or merge or drop the class."
    )
