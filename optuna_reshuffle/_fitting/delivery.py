"""Call a model's `fit` so that each step gets its arguments."""

from collections.abc import Mapping
from typing import Any

from sklearn import config_context
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object

from optuna_reshuffle._fitting.models import library, steps
from optuna_reshuffle._fitting.queries import weights_per_query
from optuna_reshuffle._fitting.routing import fit_arguments, fit_method, route, routing_enabled
from optuna_reshuffle._fitting.rules import Rules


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
