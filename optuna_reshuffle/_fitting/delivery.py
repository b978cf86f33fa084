"""Decide which weights and fit parameters each step and scorer gets, and call `fit` with them."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from optuna_reshuffle._fitting.models import library, steps
from optuna_reshuffle._fitting.rules import Rules
from optuna_reshuffle._resampling.plan import Plan
from optuna_reshuffle._resampling.schemes import Indices, encode
from optuna_reshuffle._utils.checks import warn

_IDS = ("qid", "group_id")  # one per row, in XGBoost and CatBoost
_SIZES = "group"  # one per query, in LightGBM and XGBoost


def routing_enabled() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def route(
    consumer: Any, method: str, metadata: Mapping[str, Any], default: Mapping[str, Any]
) -> tuple[dict[str, Any], bool]:
    """Return the arguments for a method, and whether any of them was requested.

    Requests set through metadata routing are honoured. Where there is none, for or against, the
    consumer gets what it would get with routing off: its entry in `default`.
    """
    if not metadata or not routing_enabled() or not hasattr(consumer, "get_metadata_routing"):
        return dict(default), False
    mapping = MethodMapping().add(caller="fit", callee=method)
    router = MetadataRouter(owner="optuna_reshuffle").add(it=consumer, method_mapping=mapping)
    unrequested, requested = {}, {}
    for key, value in metadata.items():
        try:
            requested.update(router.route_params(caller="fit", params={key: value})["it"][method])
        except UnsetMetadataPassedError:
            if router.consumes("fit", [key]):
                raise  # requested in one place and left open in another: sklearn says which
            if key in default:
                unrequested[key] = value
    # A consumer that declares nothing about weights, like scikit-learn 1.6's scorers, has not
    # declined them either.
    declared = getattr(get_routing_for_object(consumer), method, None)
    if "sample_weight" in default and declared and "sample_weight" not in declared.requests:
        unrequested["sample_weight"] = default["sample_weight"]
    return unrequested | requested, bool(requested)


def request_weights(model: Any) -> None:
    """Make metadata routing give sample weights to the last step alone, as a search does."""
    *others, last = (step for _, step in steps(model))
    with config_context(enable_metadata_routing=True):
        for step in (*others, last):
            if hasattr(step, "set_fit_request") and has_fit_parameter(step, "sample_weight"):
                step.set_fit_request(sample_weight=step is last)


def fit_method(step: Any) -> str:
    return "fit_resample" if hasattr(step, "fit_resample") else "fit"


def fit_arguments(
    model: Any, metadata: Mapping[str, Any], rules: Rules
) -> list[tuple[dict[str, Any], bool]]:
    """Return `route`'s result for each step. Plain names are the last step's by default."""
    all_steps = list(steps(model))
    plain = {key: value for key, value in metadata.items() if "__" not in key}
    for_last = {
        key: value for key, value in plain.items() if key != "groups" or not routing_enabled()
    }
    result = []
    for position, (prefix, step) in enumerate(all_steps, 1):
        last = position == len(all_steps)
        method = "fit" if last or not rules.uses_own_fit else fit_method(step)
        arguments, requested = route(step, method, plain, for_last if last else {})
        for key, value in metadata.items():
            if "__" in key and key.startswith(prefix):
                arguments[key.removeprefix(prefix)] = value
        result.append((arguments, requested))
    return result


class Delivery:
    """The arguments of each step of a model.

    Attributes:
        routed: For each step, its arguments and whether it requested any.
        native: What the Pipeline's own routing takes, if that delivers all of `routed`.
    """

    def __init__(self, model: Any, metadata: Mapping[str, Any], rules: Rules) -> None:
        self.routed = fit_arguments(model, metadata, rules)
        self.native = self._routable(model, metadata) if rules.uses_own_fit else {}
        self._rules = rules
        *_, (_, last) = steps(model)
        if library(last) == "xgboost":
            arguments, requested = self.routed[-1]
            self.routed[-1] = weights_per_query(arguments), requested
            if self.routed[-1][0] is not arguments:
                self.native = {}

    def fit(self, model: Any, X: Any, y: Any, *, stopping: bool = False) -> None:
        """Use the model's own `fit`, unless no way of calling it delivers the arguments.

        `stopping` says that the model ends in a booster that stops early, or is the refit of one.
        """
        target = () if y is None else (y,)
        named = list(zip(steps(model), self.routed, strict=True))
        requesting = [step for (_, step), (_, requested) in named if requested]
        prefixed = {
            prefix + key: value
            for (prefix, _), (arguments, _) in named
            for key, value in arguments.items()
        }
        inputs = _inputs_to_transform(model)
        if not self._rules.uses_own_fit and (stopping or requesting):
            self._fit_steps(model, X, y, [{} for _ in inputs])
        elif self.native or not (prefixed or stopping):
            model.fit(X, *target, **self.native)
        elif routing_enabled() and (any(inputs) or any(map(_is_router, requesting))):
            self._fit_steps(model, X, y, inputs)  # routing must be on for some steps only
        else:
            with config_context(enable_metadata_routing=False):
                model.fit(X, *target, **prefixed)

    def _routable(self, model: Any, metadata: Mapping[str, Any]) -> dict[str, Any]:
        if not (metadata and routing_enabled() and isinstance(model, Pipeline)):
            return {}
        router = get_routing_for_object(model)
        taken = {key: metadata[key] for key in router.consumes("fit", metadata)}
        try:
            router.route_params(caller="fit", params=taken)
        except UnsetMetadataPassedError:
            return {}
        for (_, step), (arguments, _) in zip(steps(model), self.routed, strict=True):
            if route(step, fit_method(step), taken, {})[0].keys() != arguments.keys():
                return {}
        return taken

    def _fit_steps(self, model: Any, X: Any, y: Any, inputs: list[dict[str, int]]) -> None:
        chain = [step for _, step in steps(model)]
        for place, (step, (given, requested)) in enumerate(zip(chain, self.routed, strict=True)):
            arguments = {
                key: _transformed(value, chain[inputs[place].get(key, place) : place])
                for key, value in given.items()
            }
            with config_context(enable_metadata_routing=requested):
                if place == len(chain) - 1:
                    step.fit(X, *(() if y is None else (y,)), **arguments)
                elif hasattr(step, "fit_resample"):
                    X, y = step.fit_resample(X, y, **arguments)
                elif hasattr(step, "fit_transform"):
                    X = step.fit_transform(X, y, **arguments)
                else:
                    X = step.fit(X, y, **arguments).transform(X)


def _is_router(step: Any) -> bool:
    return isinstance(get_routing_for_object(step), MetadataRouter)


def _inputs_to_transform(model: Any, first: int = 0) -> list[dict[str, int]]:
    """For each step, the names in `transform_input` and the first step that they pass through."""
    if not isinstance(model, Pipeline):
        return [{} for _ in steps(model) if model is not None and not isinstance(model, str)]
    found: list[dict[str, int]] = []
    for _, step in model.steps:
        found += _inputs_to_transform(step, first + len(found))
    own = dict.fromkeys(getattr(model, "transform_input", None) or (), first)
    return [inner | own for inner in found]


def _transformed(value: Any, chain: list[Any]) -> Any:
    if chain and isinstance(value, tuple):
        return tuple(_transformed(entry, chain) for entry in value)
    for step in chain:
        if not hasattr(step, "fit_resample"):
            value = step.transform(value)
    return value


class Queries:
    """The query of each row, as the fit parameter `key` gives it."""

    def __init__(self, key: str, values: Any, n: int) -> None:
        self.key, self._by_size = key, key.rpartition("__")[2] == _SIZES
        values = np.asarray(values)
        if self._by_size and values.dtype.kind in "iuf" and values.sum() == n:
            self.codes = np.repeat(np.arange(len(values)), values.astype(int))
        elif not self._by_size and values.shape == (n,):
            self.codes = encode(values)
        else:
            need = "the queries' sizes, which add up to" if self._by_size else "one id for each of"
            raise ValueError(f"The fit parameter {key!r} must hold {need} the {n} rows.")

    @classmethod
    def among(cls, metadata: Mapping[str, Any], n: int, booster: Any) -> "Queries | None":
        for key, values in metadata.items():
            name = key.rpartition("__")[2]
            known = name in (*_IDS, _SIZES) and values is not None
            if known and library(booster) and has_fit_parameter(booster, name):
                return cls(key, values, n)
        return None

    def sizes(self, rows: Indices) -> dict[str, Any]:
        """Return the fit parameter for these sorted rows, unless slicing it is enough."""
        if not self._by_size:
            return {}
        return {self.key: np.unique(self.codes[rows], return_counts=True)[1]}

    def kept_whole(self, plan: Plan) -> Plan:
        """Return a plan that cuts stopping rows between queries. Warn if its folds do not."""
        folds = plan.for_trial(0).folds
        if any(np.isin(self.codes[held], self.codes[train]).any() for train, held in folds):
            warn(
                f"The queries in {self.key!r} have rows on both sides of a split. To keep them "
                "whole, pass each row's query as groups= too."
            )
        if plan.rows.group_values is None:
            plan = copy.copy(plan)
            plan.rows = replace(plan.rows, groups=self.codes)
        return plan


def weights_per_query(arguments: dict[str, Any]) -> dict[str, Any]:
    """XGBoost weighs queries, not rows. Return its arguments with one weight for each."""
    sizes: Any = arguments.get(_SIZES)
    if (ids := arguments.get("qid")) is not None:
        sizes = np.unique(np.asarray(ids), return_counts=True)[1]
    weights = arguments.get("sample_weight")
    if weights is None or sizes is None or len(weights) != np.sum(sizes):
        return arguments
    first = np.asarray(weights)[np.cumsum(sizes) - sizes]
    if not np.array_equal(np.repeat(first, sizes), weights):
        raise ValueError("XGBoost weighs whole queries: give all rows of one the same weight.")
    return arguments | {"sample_weight": first}
