"""A study name that is equal for the same search, and differs for any other."""

import contextlib
import functools
import hashlib
import inspect
import random
from collections.abc import Iterator, Mapping
from types import CodeType
from typing import Any

from optuna.distributions import BaseDistribution, FloatDistribution

from optuna_reshuffle._fitting.fingerprint import fingerprint
from optuna_reshuffle._fitting.models import WITHOUT_EFFECT
from optuna_reshuffle._space import finite
from optuna_reshuffle._space.space import Space
from optuna_reshuffle._utils.labels import label

_DEPTH = 8  # of objects inside objects: deeper sees more, and takes longer where they form a ring
_WALKS = 12  # through a space function: more meet more of its branches, and call it more often


def study_name(estimator: Any, *parts: Any) -> str:
    digest = hashlib.sha256(repr(_content([estimator, *parts])).encode("utf-8", "surrogatepass"))
    return f"{type(estimator).__name__}-{digest.hexdigest()[:12]}"


def _content(value: Any) -> Any:
    """Look inside functions and estimators, whose labels stay the same when they are edited."""
    if isinstance(value, Mapping):
        return sorted((label(key), _content(item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return [_content(item) for item in value]
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, _content(value.co_consts)
    if isinstance(value, functools.partial):
        return _content([value.func, value.args, value.keywords])
    if inspect.isfunction(value):
        outside = inspect.getclosurevars(value)
        # Only constants: a list or counter that the function fills would rename every run.
        constants = {
            name: item
            for name, item in {**outside.globals, **outside.nonlocals}.items()
            if isinstance(item, int | float | str | tuple)
        }
        return _content([value.__code__, value.__defaults__, value.__kwdefaults__, constants])
    if inspect.isclass(value):
        return label(value)
    if hasattr(value, "get_params"):
        params = value.get_params(deep=False)
        return type(value).__name__, _content(
            {k: params[k] for k in params.keys() - WITHOUT_EFFECT}
        )
    if len(getattr(value, "shape", ())) and value.shape[0]:
        return fingerprint(value)
    wrapped = [item for item in getattr(value, "__dict__", {}).values() if inspect.isfunction(item)]
    return label(value), _content(wrapped)  # a scorer wraps its metric


def details(space: Space, further: Mapping[str, Any], *parts: Any) -> str:
    """A digest of what the name cannot show, and must not, or stored studies would be lost.

    That is the `further` settings, the arguments of objects whose label hides them, and what a
    space function does.
    """
    walks = list(_walks(space)) if space.function else []
    found = _content(walks), list(_arguments([parts, walks], _DEPTH)), *_content(further)
    return hashlib.sha256(repr(found).encode("utf-8", "surrogatepass")).hexdigest()[:12]


def _walks(space: Space) -> Iterator[Any]:
    rng = random.Random(0)

    def choose(name: str, distribution: BaseDistribution) -> Any:
        if count := finite.size(distribution):
            return finite.value_at(distribution, int(rng.random() * count))
        assert isinstance(distribution, FloatDistribution)
        return distribution.low + rng.random() * (distribution.high - distribution.low)

    for _ in range(_WALKS):
        probe = finite.Probe(choose)
        with contextlib.suppress(Exception):  # a function that needs a real trial
            yield probe.walk(space)
        yield {name: sorted(map(repr, vars(d).values())) for name, d in probe.asked.items()}


def _arguments(value: Any, depth: int) -> Iterator[Any]:
    """Yield what the objects within a value were built with. Their other state changes with use."""
    inner: list[Any] = []
    if isinstance(value, Mapping):
        inner = [value[key] for key in sorted(value, key=label)]
    elif isinstance(value, list | tuple):
        inner = list(value)
    elif isinstance(value, functools.partial):
        inner = [value.func, value.args, value.keywords]
    elif inspect.ismethod(value):
        yield _content(value.__func__)
        inner = [value.__self__]
    elif inspect.isclass(value) or inspect.isroutine(value) or hasattr(value, "ppf"):
        return
    elif hasattr(value, "get_params"):
        params = value.get_params(deep=False)
        inner = [params[key] for key in sorted(params.keys() - WITHOUT_EFFECT)]
    elif depth and hasattr(value, "__dict__") and inspect.isfunction(type(value).__init__):
        state = {key.lstrip("_"): item for key, item in vars(value).items()}
        for name in inspect.signature(type(value).__init__).parameters:
            # Not a list or dict, which may be a log that the object fills.
            if name in state.keys() - WITHOUT_EFFECT and not isinstance(
                state[name], list | dict | set
            ):
                yield name, _content(state[name])
                yield from _arguments(state[name], depth - 1)
    for item in inner:
        if not isinstance(item, int | float | str):
            yield from _arguments(item, depth)
