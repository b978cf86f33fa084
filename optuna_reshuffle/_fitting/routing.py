"""Decide which weights and fit parameters each step and each scorer receives."""

from collections.abc import Mapping
from typing import Any

from sklearn import get_config
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, get_routing_for_object

from optuna_reshuffle._fitting.models import steps
from optuna_reshuffle._fitting.rules import Rules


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
