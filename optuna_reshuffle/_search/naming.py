"""A study name that is equal for the same search, and differs for any other."""

import functools
import hashlib
import inspect
from collections.abc import Mapping
from types import CodeType
from typing import Any

from optuna_reshuffle._fitting.fingerprint import fingerprint
from optuna_reshuffle._fitting.models import WITHOUT_EFFECT
from optuna_reshuffle._utils.labels import label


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
