"""Fit and score one fold, or refit on all rows. Both are pure functions of their arguments."""

import contextlib
import copy
import math
import time
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import config_context, get_config

from optuna_reshuffle._fitting.boosters import Booster, stopping_booster
from optuna_reshuffle._fitting.data import Data
from optuna_reshuffle._fitting.models import configure, last_step, library, steps
from optuna_reshuffle._fitting.outputs import sampled_outputs
from optuna_reshuffle._fitting.routing import fit_arguments, routing_enabled
from optuna_reshuffle._fitting.scoring import Scoring, takes_keyword
from optuna_reshuffle._resampling.evaluate import FoldResult
from optuna_reshuffle._resampling.plan import Plan
from optuna_reshuffle._resampling.schemes import Fold, Indices
from optuna_reshuffle._utils.checks import check_choice, logger
from optuna_reshuffle._utils.seeds import Stream, derive

STOPPING_SHARE = 0.2  # of a training fold: more rows stop more precisely, but are not trained on


class Evaluator:
    def __init__(
        self, estimator: Any, data: Data, scoring: Scoring, plan: Plan, early_stopping: str
    ) -> None:
        check_choice("early_stopping", early_stopping, ("inner", "validation"))
        # XGBoost refuses labels with a gap, which a training fold without some class would have.
        gaps = library(last_step(estimator)) == "xgboost" and not plan.trains_on_all_classes
        if plan.rare_row is not None and (scoring.needs_every_class or gaps):
            raise ValueError(_too_rare(plan, plan.rare_row, gaps))
        if routing_enabled() and data.rows.groups is not None:
            data = replace(data, metadata={**data.metadata, "groups": data.rows.group_values})
        self.estimator, self.data, self.scoring, self.plan = estimator, data, scoring, plan
        self._stop_on_validation = early_stopping == "validation"
        # scikit-learn's settings are per thread, and trials may run in other threads.
        self._config = get_config()
        self.first_format = False

    def in_format(self, format: int) -> "Evaluator":
        """Return a twin that fits as studies of this stored format do, so that they replay."""
        twin = copy.copy(self)
        twin.first_format = format == 1
        return twin

    def check_metadata(self, params: Mapping[str, Any]) -> None:
        """Refuse weights or fit parameters that this configuration would drop or choke on."""
        metadata = self.data.metadata
        if not metadata:
            return
        with config_context(**self._config):
            model = configure(self.estimator, params, 0)
            routed = [arguments for arguments, _ in fit_arguments(model, metadata)]
            scored = [
                self.scoring.arguments(name, model, metadata) for name in self.scoring.scorers
            ]
        for (_, step), arguments in zip(steps(model), routed, strict=True):
            for key in arguments:
                if not takes_keyword(step.fit, key):
                    raise ValueError(f"{type(step).__name__}.fit does not accept {key}.")
        delivered = {id(value) for arguments in routed + scored for value in arguments.values()}
        for key in metadata.keys() - {"sample_weight", "groups"}:
            if id(metadata[key]) not in delivered:
                raise ValueError(f"No step or scorer takes the fit parameter {key!r}.")

    def score(
        self,
        params: Mapping[str, Any],
        fold: Fold,
        seed: int,
        *,
        measure_noise: bool = False,
        keep_outputs: bool = False,
        keep_model: bool = False,
    ) -> FoldResult:
        train, validation = fold
        with config_context(**self._config):
            start = time.perf_counter()
            model = configure(self.estimator, params, seed)
            rounds, fitted_on = self._fit(
                model, train, seed, stop=validation if self._stop_on_validation else None
            )
            fitted = time.perf_counter()
            held_out = self.data.take(validation, fitted_on)
            scores = {
                name: self.scoring.score(name, model, *held_out) for name in self.scoring.scorers
            }
            score, scored = scores[self.scoring.metric], time.perf_counter()
            if not math.isfinite(score):
                raise ValueError(
                    f"The {self.scoring.description} of {len(validation)} validation rows "
                    f"is {score}."
                )
            error = self._std_error(model, validation, fitted_on, seed) if measure_noise else None
            outputs = None
            if keep_outputs:
                with _optional("keep a finalist's predictions"):
                    outputs = sampled_outputs(model, self.data, validation, fitted_on)
        metrics = scores if self.scoring.several else {}
        times, kept = (fitted - start, scored - fitted), (model, fitted_on) if keep_model else None
        return FoldResult(score, metrics, *times, rounds, error, outputs, kept)

    def try_score(self, model: Any, X: Any, y: Any, metadata: Mapping[str, Any]) -> float | None:
        """Return the optimised score of an ensemble, or None if the scorer cannot give one."""
        score = math.nan
        with config_context(**self._config), _optional("score an ensemble"):
            score = self.scoring.score(self.scoring.metric, model, X, y, metadata)
        return score if math.isfinite(score) else None

    def refit(self, params: Mapping[str, Any], rounds: int | None) -> Any:
        """Fit on all rows. A booster that stops early trains for `rounds`, found here if None."""
        everything, seed = np.arange(self.data.rows.n), derive(self.plan.seed, Stream.REFIT)
        with config_context(**self._config):
            model = configure(self.estimator, params, seed)
            X, y, metadata = self.data.take(everything, everything)
            routed = fit_arguments(model, metadata)
            if booster := _booster(model, routed):
                if rounds is None or booster.needs_pilot():
                    pilot = configure(self.estimator, params, seed)
                    found, _ = self._fit(pilot, everything, seed, stop=None)
                    booster.adopt(last_step(pilot))
                    rounds = rounds or found
                booster.fix_rounds(rounds or 1)
            _fit_whole(model, X, y, routed)
        return model

    def _fit(
        self, model: Any, train: Indices, seed: int, stop: Indices | None
    ) -> tuple[int | None, Indices]:
        """Return the best number of rounds, if the model stops early, and the rows it saw."""
        if _booster(model, fit_arguments(model, self.data.metadata)) is None:
            X, y, metadata = self.data.take(train, train)
            _fit_whole(model, X, y, fit_arguments(model, metadata))
            return None, train
        if stop is None:
            train, stop = self.plan.cut(train, STOPPING_SHARE, derive(seed, Stream.STOPPING))
        X, y, metadata = self.data.take(train, train)
        X_stop, y_stop, metadata_stop = self.data.take(stop, train)
        routed = fit_arguments(model, metadata)
        # Pipeline.fit would hand the stopping set to the booster without preprocessing it.
        X = _fit_transformers(model, X, y, routed)
        for _, step in list(steps(model))[:-1]:
            X_stop = step.transform(X_stop)
        booster = _booster(model, routed)
        assert booster is not None
        booster.watch(X_stop, y_stop, fit_arguments(model, metadata_stop)[-1][0])
        booster.fit(X, y)
        return booster.best_rounds(), train

    def _std_error(
        self, model: Any, validation: Indices, train: Indices, seed: int
    ) -> float | None:
        """Estimate a score's sampling error from how far its two halves disagree."""
        try:
            halves = self.plan.cut(validation, 0.5, derive(seed, Stream.HALVES))
            if any(
                len(h) < 2 or self.plan.n_classes(h) < self.plan.n_classes(train) for h in halves
            ):
                return None
            first, second = (
                self.scoring.score(self.scoring.metric, model, *self.data.take(half, train))
                for half in halves
            )
        except (ValueError, ZeroDivisionError):  # too few rows or groups for this scorer
            return None
        return abs(first - second) / 2 if math.isfinite(first - second) else None


@contextlib.contextmanager
def _optional(action: str) -> Iterator[None]:
    """For work that a user's model or scorer need not support. -W error must not change it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except Exception as error:
        logger.debug("Could not %s: %r", action, error)


def _too_rare(plan: Plan, row: int, for_training: bool) -> str:
    rows = plan.rows
    members = rows.y == rows.y[row]
    where = "" if rows.groups is None else f" in {len(np.unique(rows.groups[members]))} group(s)"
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


Routed = list[tuple[dict[str, Any], bool]]


def _booster(model: Any, routed: Routed) -> Booster | None:
    return stopping_booster(last_step(model), routed[-1][0])


def _fit_whole(model: Any, X: Any, y: Any, routed: Routed) -> None:
    target = () if y is None else (y,)
    if not any(arguments for arguments, _ in routed):
        model.fit(X, *target)
    elif any(requested for _, requested in routed):
        X = _fit_transformers(model, X, y, routed)
        with config_context(enable_metadata_routing=routed[-1][1]):
            last_step(model).fit(X, *target, **routed[-1][0])
    else:
        prefixed = {
            prefix + key: value
            for (prefix, _), (arguments, _) in zip(steps(model), routed, strict=True)
            for key, value in arguments.items()
        }
        with config_context(enable_metadata_routing=False):
            model.fit(X, *target, **prefixed)


def _fit_transformers(model: Any, X: Any, y: Any, routed: Routed) -> Any:
    for (_, step), (arguments, requested) in zip(steps(model), routed[:-1], strict=False):
        with config_context(enable_metadata_routing=requested):
            if hasattr(step, "fit_transform"):
                X = step.fit_transform(X, y, **arguments)
            else:
                X = step.fit(X, y, **arguments).transform(X)
    return X
