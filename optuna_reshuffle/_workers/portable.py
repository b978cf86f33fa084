"""Copy and pickle objects that Python's own tools refuse."""

import copy
import pickle
import threading
from typing import Any, TypeVar

from joblib import wrap_non_picklable_objects

T = TypeVar("T")
_LOCKS = (type(threading.Lock()), type(threading.RLock()))


class _Lock:
    """A lock whose copies are new, open locks."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self.acquire, self.release = self._lock.acquire, self._lock.release

    def __enter__(self) -> bool:
        return self.acquire()

    def __exit__(self, *error: object) -> None:
        self.release()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Lock, ()


def portable(value: T) -> T:
    """Return a deep copy that can be pickled even if it holds locks, as genetic samplers do."""
    replacements: dict[int, Any] = {}
    seen, unseen = set(), list[Any]([value])
    while unseen:
        if id(item := unseen.pop()) in seen:
            continue
        seen.add(id(item))
        if isinstance(item, _LOCKS):
            replacements[id(item)] = _Lock()
        elif isinstance(item, list | tuple | dict):
            unseen.extend(item.values() if isinstance(item, dict) else item)
        elif not isinstance(item, type | type(copy)):  # classes and modules are never copied
            unseen.extend(getattr(item, "__dict__", {}).values())
    return copy.deepcopy(value, replacements)


def dumps(value: Any) -> bytes:
    """Pickle as joblib does, so that lambdas and a notebook's classes reach other processes."""
    return pickle.dumps(wrap_non_picklable_objects([value], keep_wrapper=False))


def loads(data: bytes) -> Any:
    return pickle.loads(data)[0]
