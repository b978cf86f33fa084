"""Readable names for arbitrary objects, equal from one process to the next."""

import functools
import inspect
import re
from typing import Any

from sklearn import config_context

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


def label(value: Any) -> str:
    if inspect.isroutine(value) or inspect.isclass(value):
        return str(getattr(value, "__name__", type(value).__name__))
    if isinstance(value, functools.partial):
        return f"partial({label(value.func)}, {label(value.args)}, {label(value.keywords)})"
    if hasattr(value, "ppf") and hasattr(value, "dist"):  # a frozen SciPy distribution
        arguments = [*map(str, value.args), *(f"{k}={v}" for k, v in sorted(value.kwds.items()))]
        return f"{value.dist.name}({', '.join(arguments)})"
    if isinstance(value, set | frozenset):  # their order depends on the process's hash seed
        return "{" + ", ".join(sorted(map(label, value))) + "}"
    if hasattr(value, "get_params") and repr(value) == object.__repr__(value):
        return f"{type(value).__name__}({label(value.get_params())})"
    with config_context(print_changed_only=True):
        return re.sub(r"\s*\n\s*", " ", _ADDRESS.sub("", repr(value)))
