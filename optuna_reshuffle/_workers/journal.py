"""A journal file that outlives a writer who was killed, or who found the disk full."""

import contextlib
import json
import os
import time
from typing import Any

from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend

from optuna_reshuffle._workers.processes import is_dead, local_pid, own_name

# Until a lock expires, and until it does if its owner is gone: longer is safer, shorter is quicker.
_LOCK_SECONDS, _ORPHAN_SECONDS = 10, 0.5
_RECORD = b'{"op_code":'  # how each of Optuna's records begins


def open_journal(path: str) -> JournalStorage:
    foreign = path.endswith((".db", ".sqlite", ".sqlite3"))
    if exists := os.path.exists(path):
        with open(path, "rb") as file:
            foreign = not _RECORD.startswith(file.read(len(_RECORD)).lstrip()[:1])
    if foreign:
        raise ValueError(f"{path} is not an Optuna journal. For SQLite, pass 'sqlite:///{path}'.")
    if exists:
        _blank_buried_fragments(path)
    lock: Any = _Lock(path)
    return JournalStorage(JournalFileBackend(path, lock_obj=lock))


class _Lock:
    """The right to append. It expires, since Optuna 4.0 waits for a dead writer for ever."""

    def __init__(self, journal: str) -> None:
        self._journal, self._path = journal, f"{journal}.lock"

    def acquire(self) -> bool:
        pause = 0.001
        while not self._take():
            with contextlib.suppress(FileNotFoundError):
                if self._expired():
                    self.release()
            time.sleep(pause)
            pause = min(2 * pause, 1.0)
        try:
            _drop_last_fragment(self._journal)
        except BaseException:
            self.release()
            raise
        return True

    def release(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(self._path)

    def _take(self) -> bool:
        try:
            with open(self._path, "xb", buffering=0) as file:
                file.write(own_name("journal").encode())
        except FileExistsError:
            return False
        return True

    def _expired(self) -> bool:
        """Workers are often killed with the lock in hand, as they wait for the disk inside it."""
        age = time.time() - os.lstat(self._path).st_mtime
        if not _ORPHAN_SECONDS < age <= _LOCK_SECONDS:
            return age > _LOCK_SECONDS
        with open(self._path, errors="replace") as file:
            owner = file.readline()  # Optuna's own locks name no owner
        return local_pid(owner) != os.getpid() and is_dead(owner)


def _drop_last_fragment(path: str) -> None:
    """Remove half a record from the end, where the next one would be glued to it."""
    with open(path, "r+b") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - 1, 0))
        if file.read(1) in (b"", b"\n"):
            return
        file.seek(0)
        if not _RECORD.startswith(file.read(len(_RECORD)).lstrip()):
            raise ValueError(f"{path} is not an Optuna journal.")  # and must not be cut
        file.seek(0)
        file.truncate(sum(len(line) for line in file if line.endswith(b"\n")))


def _blank_buried_fragments(path: str) -> None:
    """Mend lines on which another program has glued a record to half of one.

    Spaces keep every later record at its place, for processes that are reading the file.
    """
    fragments, offset = [], 0
    with open(path, "rb") as file:
        for line in file:
            start = line.rfind(_RECORD)
            if start > 0 and not _is_json(line) and _is_json(line[start:]):
                fragments.append((offset, start))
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
