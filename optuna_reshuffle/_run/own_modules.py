"""The user's own modules, which a worker imports afresh from their files.

So a worker must be newer than the files, and be told what the script has since set in them.
"""

import contextlib
import os
import pickle
import sys
from collections.abc import Iterator
from pathlib import PurePath
from types import ModuleType

import numpy as np

_MOST_BYTES = 2**20  # Larger variables are taken for data, not settings, and are not sent.
_PLAIN = (int, float, str, tuple, list, dict, set, np.generic, np.ndarray, type(None))
_INSTALLED = {"site-packages", "dist-packages"}  # Folders of these names hold libraries.
# These are not the user's modules either. Of the script itself, cloudpickle sends what is needed.
_OTHERS = {*sys.stdlib_module_names, "optuna_reshuffle", "__main__", "__mp_main__"}


def versions() -> dict[str, int]:
    """Return when each module's file was last changed."""
    return {name: os.stat(str(module.__file__)).st_mtime_ns for name, module in _own()}


def variables() -> dict[tuple[str, str], bytes]:
    """Return a pickle of each plain global variable, by its module and its name."""
    found = {}
    for name, module in _own():
        for key, value in list(vars(module).items()):
            if isinstance(value, _PLAIN) and key[:2] != "__" and sys.getsizeof(value) < _MOST_BYTES:
                with contextlib.suppress(Exception):  # a list may hold anything
                    found[name, key] = pickle.dumps(value)
    return {key: value for key, value in found.items() if len(value) < _MOST_BYTES}


def adopt(found: dict[tuple[str, str], bytes]) -> None:
    """In a worker, set those variables in the modules that it has imported."""
    for (name, key), pickled in found.items():
        if name in sys.modules:
            with contextlib.suppress(Exception):  # it may name a class of the script itself
                setattr(sys.modules[name], key, pickle.loads(pickled))


def _own() -> Iterator[tuple[str, ModuleType]]:
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") if type(module) is ModuleType else None
        if not file or module.__name__.partition(".")[0] in _OTHERS:
            continue
        if _INSTALLED.isdisjoint(PurePath(file).parts) and os.path.exists(file):
            yield name, module
