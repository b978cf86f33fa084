"""Seed whatever in a model would otherwise draw from NumPy's global generator."""

import inspect
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

from sklearn.base import is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.preprocessing import TargetEncoder

from optuna_reshuffle._utils.seeds import Stream, derive

PLAIN = {type(None), bool, int, float, str}
_SEED_NAMES = ("random_state", "seed", "random_seed", "rng")


def has_params(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def members(value: Any) -> list[Any]:
    """Return what an estimator or container holds directly. A frozen model is not ours to touch."""
    if isinstance(value, dict):
        return list(value.values())
    if isinstance(value, list | tuple):
        return list(value)
    if has_params(value) and not isinstance(value, FrozenEstimator):
        # Most models hold only plain values, and asking for their parameters is slow.
        if (held := getattr(value, "__dict__", None)) and set(map(type, held.values())) <= PLAIN:
            return []
        return list(value.get_params(deep=False).values())
    return []


def seed_everywhere(model: Any, seed: int) -> None:
    """Change a private copy in place. Seeds that the user has set stay."""
    seen: Counter[type] = Counter()
    for part in list(_parts(model)):
        # With one seed, the unseeded members of a vote would be copies of each other.
        own = derive(seed, Stream.PART, seen[type(part)]) if seen[type(part)] else seed
        seen[type(part)] += 1
        if has_params(part):
            if seeds := _missing_seeds(part, own, model):
                part.set_params(**seeds)
        elif _shuffles_unseeded(part):
            part.random_state = own


def seed_random_states(model: Any, seed: int) -> None:
    """The rule of stored format 1: only parameters named `random_state` that are None."""
    unseeded = [
        name
        for name, value in model.get_params().items()
        if value is None and name.rpartition("__")[2] == "random_state"
    ]
    if unseeded:
        model.set_params(**dict.fromkeys(unseeded, seed))


def _parts(value: Any) -> Iterator[Any]:
    yield value
    for member in members(value):
        yield from _parts(member)


def _missing_seeds(part: Any, seed: int, model: Any) -> dict[str, Any]:
    params = part.get_params(deep=False)
    names = [name for name in _SEED_NAMES if name in params]
    seeds: dict[str, Any] = {}
    # Several names are synonyms, as in XGBoost: a second seed would overrule the user's.
    if names and all(params[name] is None for name in names):
        seeds[names[0]] = seed
    if _takes_unset_seed(params.get("score_func")):  # mutual information adds noise
        seeds["score_func"] = partial(params["score_func"], random_state=seed)
    # From scikit-learn 1.9 on, a TargetEncoder can be seeded only through its splitter.
    encoder = isinstance(part, TargetEncoder) and params["random_state"] == "deprecated"
    if encoder and params["shuffle"] and not hasattr(params["cv"], "split"):
        stratify = is_classifier(model) and params["target_type"] != "continuous"
        if not hasattr(params["cv"], "__iter__"):
            splitter = StratifiedKFold if stratify else KFold
            seeds["cv"] = splitter(params["cv"], shuffle=True, random_state=seed)
    return seeds


def _takes_unset_seed(function: Any) -> bool:
    if not (inspect.isfunction(function) or isinstance(function, partial)):
        return False
    parameter = inspect.signature(function).parameters.get("random_state")
    return parameter is not None and parameter.default is None


def _shuffles_unseeded(part: Any) -> bool:
    unseeded = hasattr(part, "split") and getattr(part, "random_state", 0) is None
    return unseeded and bool(getattr(part, "shuffle", True))
