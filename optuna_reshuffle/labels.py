"""Readable names for arbitrary objects, equal from one process to the next."""

import functools
import inspect
import re

from sklearn import config_context

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


def label(value: object) -> str:
    if inspect.isroutine(value) or inspect.isclass(value):
        return str(getattr(value, "__name__", type(value).__name__))
    if isinstance(value, functools.partial):
        return f"partial({label(value.func)}, {label(value.args)}, {label(value.keywords)})"
    if isinstance(value, set | frozenset):  # their order depends on the process's hash seed
        return "{" + ", ".join(sorted(map(label, value))) + "}"
    if hasattr(value, "get_params") and type(value).__repr__ is object.__repr__:
        return f"{type(value).__name__}({label(value.get_params())})"
    with config_context(print_changed_only=True):
        return re.sub(r"\s*\n\s*", " ", _ADDRESS.sub("", repr(value)))
