"""Fit a scikit-learn estimator, with early stopping if it ends in a booster that asks for it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from optuna_reshuffle._fitting.boosters.base import Booster
from optuna_reshuffle._fitting.boosters.metrics import scorer_name
from optuna_reshuffle._fitting.data import Data, Part
from optuna_reshuffle._fitting.delivery import Delivery, fit_method, request_weights
from optuna_reshuffle._fitting.growers import asked_steps, check_steps, exact_steps, fit_in_steps
from optuna_reshuffle._fitting.models import (
    configure,
    last_step,
    library,
    overwrites_input,
    seeded,
    steps,
    with_params,
)
from optuna_reshuffle._fitting.rules import LATEST, Rules
from optuna_reshuffle._fitting.scoring import Scoring, takes_keyword
from optuna_reshuffle._fitting.steps import Cutoff, Progress
from optuna_reshuffle._fitting.stopping import (
    Criterion,
    check_reach,
    find_booster,
    fit_fixed,
    fit_stopping,
    fix_rounds,
    unprefixed,
)
from optuna_reshuffle._fitting.task import Fitted, Task
from optuna_reshuffle._fitting.wrappers import for_numbered_classes, innermost, put
from optuna_reshuffle._resampling.plan import Plan
from optuna_reshuffle._resampling.schemes import Indices
from optuna_reshuffle._utils.labels import label
from optuna_reshuffle._utils.seeds import Stream, derive

# A booster stops on this share of its training fold. More rows would find the best round more
# precisely, but be lost to training.
_STOPPING_SHARE = 0.2
_MOST_STOPPING_ROWS = 5000  # On a large table, it stops on only so many rows.


@dataclass(frozen=True, eq=False)
class EstimatorLearner:
    """A `Learner`. With `ready_made`, the space is ours, and so is any stopping that it adds.

    `epochs` is None, unless `enable_pruning` asks for every fit to be made in steps.
    """

    estimator: Any
    data: Data
    scoring: Scoring
    plan: Plan
    rules: Rules
    stop_on_validation: bool
    ready_made: bool
    epochs: int | None = None

    def fit(self, task: Task, progress: Progress | None = None) -> Fitted:
        model = configure(self.estimator, task.params, task.seed, self.rules)
        with task.watch(model):
            if task.validation is None:
                return self._refit(model, task)._replace(seed=task.seed)
            if self.rules.looks_into_wrappers:
                check_reach(model, self.data.metadata)
            return self._fit(model, task, progress)._replace(seed=task.seed)

    def check(self, params: Mapping[str, Any]) -> None:
        """Refuse weights or fit parameters that this configuration would drop or choke on."""
        metadata, scoring = self.data.metadata, self.scoring
        with self.data.settings():
            model = configure(self.estimator, params, 0, self.rules)
            # Format 1 lets a wrapped CatBoost run without stopping, so `fit` decides on that.
            check_reach(model, metadata, spare="catboost")
            if self.epochs is not None:
                check_steps(innermost(model), self.epochs)
            if not metadata:
                return
            delivery = Delivery(model, metadata, self.rules)
            routed = [arguments for arguments, _ in delivery.routed]
            scored = [scoring.arguments(name, model, metadata) for name in scoring.scorers]
        for (_, step), arguments in zip(steps(model), routed, strict=True):
            for key in arguments:
                if not takes_keyword(getattr(step, fit_method(step)), key):
                    raise ValueError(f"{type(step).__name__}.fit does not accept {key}.")
        delivered = {id(value) for arguments in routed + scored for value in arguments.values()}
        for key in metadata.keys() - {"sample_weight", "groups", *delivery.native}:
            if id(metadata[key]) not in delivered:
                raise ValueError(f"No step or scorer takes the fit parameter {key!r}.")

    def old_fault(self, params: Mapping[str, Any]) -> str | None:
        """Say what the rules of an old study would get wrong for this configuration."""
        rules, metadata = self.rules, self.data.metadata
        if rules == LATEST:
            return None
        model = with_params(self.estimator, params)
        is_catboost = library(innermost(model)) == "catboost"
        if is_catboost and is_classifier(model) and not rules.sorts_classes:
            return "scorers can get CatBoost's labels in the wrong order"
        if is_catboost and "sample_weight" in metadata and self.scoring.scorer is None:
            return "CatBoost's scores ignore the weights"
        if rules.uses_own_fit:  # the faults below are of the first format alone
            return None
        if metadata.keys() - {"sample_weight", "groups"} and (
            isinstance(model, Pipeline) or library(model)
        ):
            return "fit parameters can reach the model unprepared"
        if (booster := self._booster(model)) and not booster.can_cut_back():
            return "this booster is not cut back to its best round"
        old, new = (configure(self.estimator, params, 0, own) for own in (rules, LATEST))
        return (
            None
            if label(old.get_params()) == label(new.get_params())
            else "the model's parts are not seeded apart"
        )

    def keeps_time(self, params: Mapping[str, Any]) -> bool:
        """The three boosting libraries let us look at the clock after each round."""
        return library(innermost(with_params(self.estimator, params))) is not None

    def grows(self, params: Mapping[str, Any]) -> bool:
        last = innermost(with_params(self.estimator, params))
        return bool(self.epochs is not None or library(last) or exact_steps(last, n_rows=0))

    def family(self, params: Mapping[str, Any], model: Any = None) -> str:
        return type(last_step(with_params(self.estimator, params))).__name__

    def twin(self, params: Mapping[str, Any], fitted: Fitted, classes: np.ndarray) -> Any:
        model = configure(self.estimator, params, fitted.seed, self.rules)
        last = innermost(for_numbered_classes(model, classes))
        if (
            "sample_weight" in self.data.metadata
            and not self.data.config["enable_metadata_routing"]
        ):
            request_weights(model)
        if library(last) == "catboost":  # it cannot be cloned with a list or None among these
            own = last.get_params()
            own |= {
                k: v for k, v in unprefixed(self.data.metadata).items() if k.endswith("_features")
            }
            own = {k: tuple(v) if isinstance(v, list) else v for k, v in own.items()}
            return put(model, type(last)(**own))
        return model

    def unwrapped(self, fitted: Fitted) -> Any:
        return fitted.model

    def round_limit(self, params: Mapping[str, Any]) -> int | None:
        with self.data.settings():
            booster = self._booster(with_params(self.estimator, params))
        return booster.round_limit() if booster else None

    def without_stopping(
        self,
        params: Mapping[str, Any],
        rounds: int,
        derived: Mapping[str, Any] | None,
        seed: int | None = None,
    ) -> dict[str, Any]:
        """That is the rounds, stopping switched off, the seeds, and what CatBoost has `derived`.

        The seed is by default the refit's. Where a trial did not store what was derived, a fit of
        one round shows it.
        """
        seed = derive(self.plan.seed, Stream.REFIT) if seed is None else seed
        with self.data.settings():
            model = with_params(self.estimator, params)
            before = model.get_params()
            if not (booster := self._booster(seeded(model, seed, self.rules), stopped=True)):
                return {}
            if derived is None and booster.needs_pilot(rounds):
                derived = self._pilot(params, np.arange(self.data.rows.n), cut_off=1).derived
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

    def _fit(self, model: Any, task: Task, progress: Progress | None = None) -> Fitted:
        cutoff, train = Cutoff(task.boosting_seconds, task.seconds, task.cut_off), task.train
        if (booster := self._booster(model)) is None:
            return Fitted(self._fit_fixed(model, self.data.take(train), task, progress), train)
        if self.stop_on_validation and task.validation is not None:
            stop = task.validation
        else:
            most = self.plan.enough_rows(_MOST_STOPPING_ROWS) / len(train)
            share = min(_STOPPING_SHARE, most if self.rules.caps_stopping_rows else math.inf)
            seed = derive(task.seed, Stream.STOPPING)
            train, stop = self.plan.cut(train, booster.own_share() or share, seed)
        training, stopping = self.data.take(train), self.data.take(stop, train)
        criterion = self._criterion(booster, stopping)
        model, rounds = fit_stopping(
            model, training, stopping, criterion, self.rules, cutoff, progress
        )
        return Fitted(model, train, rounds, cutoff.reached, booster.derived(innermost(model)))

    def _refit(self, model: Any, task: Task) -> Fitted:
        """A booster that stops early trains for `task.rounds`, which are found here if unknown."""
        rows, rounds, data = task.train, task.rounds, self.data
        whole = len(rows) == data.rows.n and not overwrites_input(model)
        X, y, metadata = data.whole() if whole else data.take(rows)
        if booster := find_booster(model, metadata, self.rules, stopped=bool(rounds)):
            if rounds is None or booster.needs_pilot(rounds):
                pilot = self._pilot(task.params, rows, cut_off=rounds and 1)
                booster.adopt(pilot.derived)
                rounds = rounds or pilot.rounds
            metadata = fix_rounds(booster, rounds or 1, metadata)
        elif library(own := innermost(with_params(self.estimator, task.params))) and (
            own.get_params().get("random_state", 0) is None
        ):
            # A booster's default seed is fixed. With it, `best_params_` give this very model.
            innermost(model).set_params(random_state=None)
        fitted = self._fit_fixed(model, (X, y, metadata), task, stopped=bool(booster))
        return Fitted(fitted, rows, rounds)

    def _fit_fixed(
        self,
        model: Any,
        part: Part,
        task: Task,
        progress: Progress | None = None,
        *,
        stopped: bool = False,
    ) -> Any:
        last = innermost(model)
        grower = progress and exact_steps(last, len(task.train))
        if self.epochs is not None:
            grower = asked_steps(last, self.epochs)
        if grower:
            return fit_in_steps(model, grower, part, self.rules, progress)
        return fit_fixed(model, part, self.rules, task.seconds, stopped, progress)

    def _pilot(self, params: Mapping[str, Any], rows: Indices, cut_off: int | None) -> Fitted:
        """Fit with early stopping, to learn the best round or what the booster derives."""
        task = Task(params, rows, None, derive(self.plan.seed, Stream.REFIT))
        model = configure(self.estimator, params, task.seed, self.rules)
        return self._fit(model, replace(task, cut_off=cut_off))

    def _booster(self, model: Any, stopped: bool = False) -> Booster | None:
        return find_booster(model, self.data.metadata, self.rules, stopped=stopped)

    def _criterion(self, booster: Booster, stop: Part) -> Criterion:
        scoring, (_, y, metadata) = self.scoring, stop

        def score(model: Any, X: Any) -> float | None:
            return scoring.try_score(model, X, y, metadata)

        switched_on_by_us = self.ready_made and not self._booster(self.estimator)
        return Criterion(
            name=scorer_name(scoring.scorer, booster.model),
            weights=scoring.arguments(scoring.metric, booster.model, metadata).get("sample_weight"),
            score=None if scoring.is_timed else score,  # which would favour a single round
            only_predicts=scoring.scorer is None or scoring.only_predicts,
            overrules=switched_on_by_us and self.rules.follows_exactly,
        )
