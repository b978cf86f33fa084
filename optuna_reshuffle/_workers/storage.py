"""Open the user's storage, and make one that lives in memory reachable by other processes."""

import contextlib
import os
import tempfile
import time
from collections.abc import Iterator
from typing import Any

import optuna
from optuna.storages import BaseStorage, InMemoryStorage, JournalStorage, RDBStorage
from optuna.storages.journal import JournalFileBackend

_LOCK_SECONDS = 10  # until a lock counts as dead: longer is safer, shorter resumes sooner
_RETRY_PAUSES = (0.2, 0.5, 1.0)  # seconds: longer ones outlast more rivals, but delay a real error


def open_storage(storage: Any) -> BaseStorage:
    """Accept None, a storage, a database URL, or the path of a journal file."""
    if storage is None:
        return InMemoryStorage()
    if isinstance(storage, BaseStorage):
        return storage
    if isinstance(storage, str) and "://" in storage:
        # Processes that start together race to create the tables, each losing in its own way.
        for pause in _RETRY_PAUSES:
            with contextlib.suppress(Exception):
                return RDBStorage(storage)
            time.sleep(pause)
        return RDBStorage(storage)
    if isinstance(storage, str | os.PathLike):
        return _journal(os.path.abspath(storage))
    raise TypeError(
        f"storage must be a database URL, a journal file's path or an Optuna storage, "
        f"got {storage!r}."
    )


def _journal(path: str) -> JournalStorage:
    foreign = path.endswith((".db", ".sqlite", ".sqlite3"))
    if os.path.exists(path):
        with open(path, "rb") as file:
            foreign = file.read(1) not in (b"", b"{")
    if foreign:
        raise ValueError(f"{path} is not an Optuna journal. For SQLite, pass 'sqlite:///{path}'.")
    lock: Any = _ExpiringLock(f"{path}.lock")
    return JournalStorage(JournalFileBackend(path, lock_obj=lock))


class _ExpiringLock:
    """A worker that is killed in mid-write leaves its lock, on which Optuna 4.0 waits for ever."""

    def __init__(self, path: str) -> None:
        self._path = path

    def acquire(self) -> bool:
        pause = 0.001
        while True:
            with contextlib.suppress(FileExistsError):
                os.close(os.open(self._path, os.O_CREAT | os.O_EXCL | os.O_WRONLY))
                return True
            with contextlib.suppress(FileNotFoundError):
                if time.time() - os.lstat(self._path).st_mtime > _LOCK_SECONDS:
                    self.release()
            time.sleep(pause)
            pause = min(2 * pause, 1.0)

    def release(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(self._path)


def detached(study: optuna.Study) -> optuna.Study:
    """Return a copy of the study that lives in memory."""
    storage = InMemoryStorage()
    storage.create_new_study(study.directions, study.study_name)
    twin = optuna.load_study(
        study_name=study.study_name, storage=storage, sampler=study.sampler, pruner=study.pruner
    )
    for key, value in study.user_attrs.items():
        twin.set_user_attr(key, value)
    twin.add_trials(study.get_trials(deepcopy=False))
    return twin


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
    known = len(study.get_trials(deepcopy=False))
    with tempfile.TemporaryDirectory(prefix="optuna_reshuffle-") as folder:
        shared = _journal(os.path.join(folder, "journal.log"))
        optuna.copy_study(from_study_name=study_name, from_storage=storage, to_storage=shared)
        try:
            yield shared
        finally:
            study.add_trials(
                optuna.load_study(study_name=study_name, storage=shared).trials[known:]
            )
