"""Build the model of one configuration without touching the user's objects."""

import copy
import inspect
import numbers
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from sklearn.base import clone, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import TargetEncoder

from optuna_reshuffle._fitting.rules import LATEST, Rules
from optuna_reshuffle._utils.checks import nearest, warn
from optuna_reshuffle._utils.seeds import Stream, derive

# Boosters take any name. These common ones are valid although get_params() omits them.
_NATIVE_NAMES = {
    "xgboost": "alpha eta lambda min_split_loss normalize_type rate_drop sample_type skip_drop",
    "lightgbm": "bagging_fraction bagging_freq cat_l2 cat_smooth early_stopping_round "
    "early_stopping_rounds extra_trees feature_fraction lambda_l1 lambda_l2 max_bin "
    "feature_pre_filter max_cat_threshold max_cat_to_onehot min_data_per_group "
    "min_data_in_leaf min_gain_to_split min_sum_hessian_in_leaf path_smooth scale_pos_weight",
}


WITHOUT_EFFECT = {"n_jobs", "nthread", "thread_count", "verbose", "verbosity", "memory", "silent"}
PLAIN = {type(None), bool, int, float, str}
_SEED_NAMES = ("random_state", "seed", "random_seed", "rng")


def settings(estimator: Any) -> dict[str, str]:
    """Return the plain parameters that the user has set. Defaults change between releases."""
    params, found = estimator.get_params(), {}
    for name, value in params.items():
        path, _, leaf = name.rpartition("__")
        if isinstance(value, numbers.Real | str) and value == value and leaf not in WITHOUT_EFFECT:
            declared = inspect.signature(type(params.get(path, estimator))).parameters.get(leaf)
            if declared is None or str(declared.default) != str(value):
                found[name] = str(value)
    return found


def library(model: Any) -> str | None:
    """Name the boosting library that a model comes from, without importing any."""
    packages = {cls.__module__.partition(".")[0] for cls in type(model).__mro__}
    return next((name for name in ("xgboost", "lightgbm", "catboost") if name in packages), None)


def steps(model: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the steps of nested Pipelines with their parameter prefixes; a bare model is one."""
    if isinstance(model, Pipeline):
        for name, step in model.steps:
            if step is not None and not isinstance(step, str):
                yield from steps(step, f"{prefix}{name}__")
    else:
        yield prefix, model


def last_step(model: Any) -> Any:
    return [model, *(step for _, step in steps(model))][-1]


def overwrites_input(model: Any) -> bool:
    return any(
        value is False and name.rpartition("__")[2] in ("copy", "copy_X", "copy_x")
        for name, value in model.get_params().items()
    )


def fresh(value: Any) -> Any:
    if type(value) in PLAIN:
        return value
    try:
        return clone(value, safe=False)
    except RuntimeError:  # CatBoost copies its list arguments, which clone() rejects
        if library(value) == "catboost":  # a copy would stay fitted, and refuse set_params
            return type(value)(**value.get_params())
        return copy.deepcopy(value, {id(part): fresh(part) for part in members(value)})


def check_estimator(estimator: Any) -> Any:
    """Return a private copy, so that later changes to the user's object have no effect."""
    if isinstance(estimator, type):
        raise TypeError(f"estimator is a class; pass an instance, {estimator.__name__}().")
    for method in ("get_params", "set_params", "__sklearn_tags__"):
        if not hasattr(estimator, method):
            raise TypeError(
                f"estimator must be a scikit-learn estimator, but {type(estimator).__name__} has "
                f"no {method}. Derive it from sklearn.base.BaseEstimator."
            )
    return fresh(estimator)


def configure(estimator: Any, params: Mapping[str, Any], seed: int, rules: Rules = LATEST) -> Any:
    """Return an unfitted copy with `params` set and every unset source of randomness seeded."""
    return seeded(with_params(estimator, params), seed, rules)


def with_params(estimator: Any, params: Mapping[str, Any]) -> Any:
    model = fresh(estimator)
    if params:  # a hand-written set_params may expect some
        model.set_params(**{name: fresh(value) for name, value in params.items()})
    return model


def seeded(model: Any, seed: int, rules: Rules) -> Any:
    (seed_everywhere if rules.seeds_every_part else seed_random_states)(model, seed)
    return model


def _takes(estimator: Any, name: str, params: Mapping[str, Any]) -> bool:
    """Whether its `set_params` accepts a name that its `get_params` does not list."""
    try:
        configure(estimator, {name: params[name]}, 0)
    except Exception:
        return False
    return True


def check_names(estimator: Any, params: Mapping[str, Any]) -> None:
    """Refuse names that the estimator lacks; only warn where a booster may know them."""
    known = estimator.get_params()
    for name in sorted(params, key=lambda name: name.count("__")):
        path, _, leaf = name.rpartition("__")
        owner = known.get(path) if path else estimator
        origin = library(owner)
        if name not in known:
            valid = set(known)
            prefix = name.removesuffix(leaf)
            valid.update(prefix + native for native in _NATIVE_NAMES.get(origin or "", "").split())
            if origin == "catboost":  # its get_params() lists only what was set
                valid.update(prefix + key for key in inspect.signature(type(owner)).parameters)
            if name not in valid:
                message = f"{type(estimator).__name__} has no parameter {name!r}. "
                message += nearest(name, valid)
                if origin not in _NATIVE_NAMES and (origin or not _takes(estimator, name, params)):
                    raise ValueError(message)
                warn(f"{message} It is passed on, in case {origin or 'the estimator'} knows it.")
        if any(other.startswith(f"{name}__") for other in params):  # a step is replaced
            estimator = fresh(estimator).set_params(**{name: fresh(params[name])})
            known = estimator.get_params()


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
    encoder = isinstance(part, TargetEncoder) and params.get("random_state", "deprecated")
    if (
        encoder == "deprecated"
        and params.get("shuffle", True)
        and not hasattr(params["cv"], "split")
    ):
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
