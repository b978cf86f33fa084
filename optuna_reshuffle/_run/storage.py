"""Open the user's storage, and copy a study out of it."""

import json
import os
from typing import Any

import optuna
import tenacity
from optuna.storages import BaseStorage, InMemoryStorage, JournalStorage, RDBStorage
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock

_LOCK_SECONDS = 5  # A journal's lock that has not changed for this long belongs to a dead writer.


def open_storage(storage: Any) -> BaseStorage:
    """Accept None, a storage, a database URL, or the path of a journal file."""
    if storage is None or storage in ("sqlite://", "sqlite:///:memory:"):  # threads cannot share it
        return InMemoryStorage()
    if isinstance(storage, BaseStorage):
        return storage
    if isinstance(storage, str) and "://" in storage:
        return _open_database(str(storage))
    if isinstance(storage, str | os.PathLike):
        return _open_journal(os.path.abspath(storage))
    raise TypeError(
        f"storage must be a database URL, a journal file's path or an Optuna storage, "
        f"got {storage!r}."
    )


def in_memory(study: optuna.Study, **options: Any) -> optuna.Study:
    """Return a copy of the study that needs no storage. `options` are its sampler and pruner."""
    storage = InMemoryStorage()
    study_id = storage.create_new_study(study.directions, study.study_name)
    for key, value in study.user_attrs.items():
        storage.set_study_user_attr(study_id, key, value)
    # Not `add_trials`, which refuses a trial that was enqueued with a value outside its range.
    for trial in study.get_trials(deepcopy=False):
        storage.create_new_trial(study_id, trial)
    return optuna.load_study(study_name=study.study_name, storage=storage, **options)


# Scripts that start together race to create the tables, and the losers must try again.
@tenacity.retry(
    stop=tenacity.stop_after_attempt(4), wait=tenacity.wait_random(0.2, 0.6), reraise=True
)
def _open_database(url: str) -> RDBStorage:
    return RDBStorage(url, {"pool_pre_ping": True})


def _open_journal(path: str) -> JournalStorage:
    foreign = path.endswith((".db", ".sqlite", ".sqlite3"))
    if exists := os.path.exists(path):
        with open(path, "rb") as file:
            first = file.readline()
        # A whole object without a line break is some other file, and must not pass for torn.
        foreign = first.lstrip()[:1] not in (b"", b"{") or (_is_json(first) and first[-1:] != b"\n")
    if foreign:
        raise ValueError(f"{path} is not an Optuna journal. For SQLite, pass 'sqlite:///{path}'.")
    if exists:
        _blank_buried_fragments(path)
    return JournalStorage(JournalFileBackend(path, lock_obj=_MendingLock(path)))


class _MendingLock(JournalFileOpenLock):
    """Optuna's lock. Whoever gets it first removes half a record that a killed writer has left."""

    def __init__(self, path: str) -> None:
        super().__init__(path, grace_period=_LOCK_SECONDS)
        self.journal = path

    def acquire(self) -> bool:
        super().acquire()
        with open(self.journal, "r+b") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - 1, 0))
            if file.read(1) not in (b"", b"\n"):
                file.seek(0)
                file.truncate(sum(len(line) for line in file if line.endswith(b"\n")))
        return True


def _blank_buried_fragments(path: str) -> None:
    """Mend lines on which another program has glued a record to half of one.

    Spaces keep every later record at its place, for processes that are reading the file.
    """
    fragments, offset = [], 0
    with open(path, "rb") as file:
        for line in file:
            if line.endswith(b"\n") and not _is_json(line):
                starts = (i for i, byte in enumerate(line) if byte == ord("{"))
                fragments.append((offset, next((i for i in starts if _is_json(line[i:])), 0)))
            offset += len(line)
    for offset, length in fragments:
        with open(path, "r+b") as writable:
            writable.seek(offset)
            writable.write(b" " * length)


def _is_json(text: bytes) -> bool:
    try:
        json.loads(text)
    except ValueError:
        return False
    return True
