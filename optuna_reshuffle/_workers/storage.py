"""Open the user's storage, and carry studies from one storage to another."""

import contextlib
import copy
import os
import tempfile
import time
from collections.abc import Iterator
from typing import Any

import optuna
from optuna.storages import BaseStorage, InMemoryStorage, RDBStorage

from optuna_reshuffle._workers.journal import open_journal
from optuna_reshuffle._workers.password import Url, has_password, mentions_password
from optuna_reshuffle._workers.portable import dumps, loads, portable

_RETRY_PAUSES = (0.2, 0.5, 1.0)  # seconds: longer ones outlast more rivals, but delay a real error
# A connection that lay idle through confirmation may have been cut, and so is not used again.
_CONNECTION_SECONDS = 10  # shorter reconnects more often, longer meets more dead connections


class ClosedStorage:
    """A storage that connects when it is opened, and not as soon as it is unpickled."""

    def __init__(self, storage: BaseStorage) -> None:
        self._kind, self._pickled = type(storage).__name__, dumps(storage)

    def without_password(self) -> "ClosedStorage":
        twin = copy.copy(self)
        twin._pickled = b"" if mentions_password(self._pickled) else self._pickled
        return twin

    def open(self) -> BaseStorage:
        if not self._pickled:
            raise ValueError(
                f"This search was saved without its {self._kind}, which held a password. Pass the "
                "storage again with set_params(storage=...)."
            )
        storage: BaseStorage = loads(self._pickled)
        return storage

    def __repr__(self) -> str:
        return f"<closed {self._kind}>"


def open_storage(storage: Any) -> BaseStorage:
    """Accept None, a storage, a database URL, or the path of a journal file."""
    if storage is None:
        return InMemoryStorage()
    if isinstance(storage, BaseStorage):
        return storage
    if isinstance(storage, ClosedStorage):
        return storage.open()
    if isinstance(storage, str) and "://" in storage:
        url = _absolute(str(storage))
        options = {} if url.startswith("sqlite") else {"pool_recycle": _CONNECTION_SECONDS}
        # Processes that start together race to create the tables, each losing in its own way.
        for pause in _RETRY_PAUSES:
            with contextlib.suppress(Exception):
                return RDBStorage(url, options)
            time.sleep(pause)
        return RDBStorage(url, options)
    if has_password(storage):
        raise ValueError(
            f"storage={Url(storage)!r} looks like a mistyped database URL, as it lacks '://'. "
            "Begin a file's name with './'."
        )
    if isinstance(storage, str | os.PathLike):
        return open_journal(os.path.abspath(storage))
    raise TypeError(
        f"storage must be a database URL, a journal file's path or an Optuna storage, "
        f"got {storage!r}."
    )


def _absolute(url: str) -> str:
    """Make an SQLite URL name the same file in a worker that runs in another folder."""
    scheme, _, path = url.partition(":///")
    if not scheme.startswith("sqlite") or not path or path.startswith((":memory:", "file:", "?")):
        return url
    return f"{scheme}:///{os.path.join(os.getcwd(), path)}"


def detached(study: optuna.Study) -> optuna.Study:
    """Return a copy of the study that lives in memory."""
    storage = InMemoryStorage()
    _copy(study, storage, storage.create_new_study(study.directions, study.study_name))
    sampler, pruner = portable((study.sampler, study.pruner))
    return optuna.load_study(
        study_name=study.study_name, storage=storage, sampler=sampler, pruner=pruner
    )


@contextlib.contextmanager
def reachable(storage: BaseStorage, study_name: str) -> Iterator[BaseStorage]:
    """Yield a storage that processes can share; whatever happens, bring their trials back."""
    url = storage.engine.url if isinstance(storage, RDBStorage) else None
    in_memory = (
        url is not None
        and url.get_backend_name() == "sqlite"
        and url.database in (None, "", ":memory:")
    )
    if not in_memory and not isinstance(storage, InMemoryStorage):
        yield storage
        return
    study = optuna.load_study(study_name=study_name, storage=storage)
    home, known = storage.get_study_id_from_name(study_name), len(study.get_trials(deepcopy=False))
    with tempfile.TemporaryDirectory(prefix="optuna_reshuffle-") as folder:
        shared = open_journal(os.path.join(folder, "journal.log"))
        away = shared.create_new_study(study.directions, study_name)
        _copy(study, shared, away)
        for key, value in storage.get_study_system_attrs(home).items():
            shared.set_study_system_attr(away, key, value)
        try:
            yield shared
        finally:
            _copy(optuna.load_study(study_name=study_name, storage=shared), storage, home, known)


def _copy(study: optuna.Study, storage: BaseStorage, study_id: int, start: int = 0) -> None:
    for key, value in study.user_attrs.items():
        storage.set_study_user_attr(study_id, key, value)
    # Not `add_trials`, which refuses a trial that was enqueued with a value outside its range.
    for trial in study.get_trials(deepcopy=False)[start:]:
        storage.create_new_trial(study_id, trial)
