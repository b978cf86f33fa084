"""An estimator that holds a study, and yet clones and pickles without its database."""

import copy
import pickle
import threading
from typing import Any

import cloudpickle
from optuna import Study
from optuna.storages import BaseStorage, InMemoryStorage
from sklearn.base import BaseEstimator

from optuna_reshuffle._migrations import search_state
from optuna_reshuffle._run.storage import in_memory
from optuna_reshuffle._session.password import (
    Url,
    has_password,
    mentions_password,
    without_password,
)
from optuna_reshuffle._session.progress import quiet
from optuna_reshuffle._study.formats import FORMAT

_LOCKS = (type(threading.Lock()), type(threading.RLock()))


class HoldsStudy(BaseEstimator):
    """An estimator with a `storage` and a `study_`, which clones and pickles without a database."""

    study_: Study
    _snapshot: Study  # The study in memory, as `fit` left it.

    @property
    def storage(self) -> Any:
        storage = vars(self)["storage"]
        return Url(storage) if type(storage) is str and has_password(storage) else storage

    @storage.setter
    def storage(self, storage: Any) -> None:
        self.__dict__["storage"] = storage

    def __sklearn_clone__(self) -> Any:
        twin: Any = object.__new__(type(self))
        twin.__dict__.update(_without_locks(dict(vars(self)), "sampler", "pruner", "study"))
        return super(HoldsStudy, twin).__sklearn_clone__()

    def __getstate__(self) -> dict[str, Any]:
        """A model must load without its database. It connects again only if it is fitted again."""
        state = _without_locks(super().__getstate__(), "sampler", "pruner")
        snapshot, given, fitted = (
            state.pop("_snapshot", None),
            state.get("study"),
            "study_" in state,
        )
        if fitted:
            state["study_"] = snapshot or detached(self.study_)
        if isinstance(given, Study):
            state["study"] = state["study_"] if fitted and given is self.study_ else detached(given)
        storage = state["storage"]
        if isinstance(storage, BaseStorage) and not isinstance(storage, InMemoryStorage):
            storage = ClosedStorage(type(storage).__name__, cloudpickle.dumps(storage))
        # An unfitted search keeps its password, since it may be on its way to a worker.
        if isinstance(storage, ClosedStorage):
            secret = fitted and mentions_password(storage._pickled)
            state["storage"] = storage._kind, b"" if secret else storage._pickled
        elif isinstance(storage, str):
            state["storage"] = without_password(storage) if fitted else str(storage)
        return state | {"format": FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = search_state(state)
        if isinstance(state["storage"], tuple):
            state["storage"] = ClosedStorage(*state["storage"])
        super().__setstate__(state)


class ClosedStorage:
    """A storage object of a loaded search. It connects only when it is opened."""

    def __init__(self, kind: str, pickled: bytes) -> None:
        self._kind, self._pickled = kind, pickled

    def open(self) -> Any:
        if not self._pickled:
            raise ValueError(
                f"This search was saved without its {self._kind}, which held a password. Pass the "
                "storage again with set_params(storage=...)."
            )
        storage = pickle.loads(self._pickled)
        return storage[0] if isinstance(storage, list) else storage  # release 0.2.0 wrapped it

    def __repr__(self) -> str:
        return f"<closed {self._kind}>"


def detached(study: Study, trials_from: Study | None = None) -> Study:
    """Return a copy of the study that can be pickled, and needs no storage."""
    with quiet:  # Optuna would announce the copy as a new study
        options = portable({"sampler": study.sampler, "pruner": study.pruner})
        return in_memory(trials_from or study, **options)


class _Lock:
    """A lock that can be copied and pickled. It comes back as a new, ordinary one."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self.acquire, self.release = self._lock.acquire, self._lock.release

    def __enter__(self) -> bool:
        return self.acquire()

    def __exit__(self, *error: object) -> None:
        self.release()

    def __reduce__(self) -> tuple[Any, ...]:
        return threading.RLock, ()


def portable(value: Any) -> Any:
    """Return a deep copy that can be pickled even if it holds locks, as genetic samplers do."""
    replacements: dict[int, Any] = {}
    seen, unseen = set(), [value]
    while unseen:
        if id(item := unseen.pop()) in seen:
            continue
        seen.add(id(item))
        if isinstance(item, (*_LOCKS, _Lock)):
            replacements[id(item)] = _Lock()
        elif isinstance(item, list | tuple | dict):
            unseen.extend(item.values() if isinstance(item, dict) else item)
        elif not isinstance(item, type | type(copy)):  # classes and modules are never copied
            unseen.extend(getattr(item, "__dict__", {}).values())
    return copy.deepcopy(value, replacements)


def _without_locks(state: dict[str, Any], *names: str) -> dict[str, Any]:
    return state | {name: portable(state[name]) for name in names if name in state}
