"""Trials whose process is gone: find them, and decide whether their parameters are to blame."""

import copy
import math
import os
import socket
from collections.abc import Callable

import numpy as np
from optuna.storages import RDBStorage
from optuna.trial import TrialState

from optuna_reshuffle._space.encoding import Encoding
from optuna_reshuffle._study import records
from optuna_reshuffle._study.history import Entry, History
from optuna_reshuffle._workers.job import Connection, Job

working: list[str] = []  # the names under which this process is running trials


def own_name(token: str) -> str:
    return f"{socket.gethostname()}:{os.getpid()}:{token}"


def local_pid(name: str) -> int | None:
    """Return the id of the process with this name, if it ran on this machine."""
    host, _, pid = name.rpartition(":")[0].rpartition(":")
    return int(pid) if host == socket.gethostname() and pid.isdecimal() else None


def is_dead(name: str) -> bool:
    """Say yes only where it is certain; a worker elsewhere may be in the middle of a long fit."""
    pid = local_pid(name)
    if os.name != "posix" or pid is None:
        return False
    if pid == os.getpid():  # a restarted container gives its script the same id again
        return name not in working
    try:
        os.kill(pid, 0)  # signal 0 only asks whether the process exists
    except (OSError, OverflowError) as error:
        return isinstance(error, ProcessLookupError)
    return False


def bury(job: Job, link: Connection, gone: Callable[[str], bool], *, died: bool = True) -> None:
    """Fail the running trials of workers that are gone. Without `died`, we ended them ourselves."""
    running = {t.number for t in link.trials() if t.state is TrialState.RUNNING}
    history = History.read(link.study, "ReshufflingSearchCV")
    for entry in history.where(lambda e: e.number in running and gone(records.worker(e.trial))):
        guilty = died and _is_repeat(entry, history)
        reason = records.WORKER_DIED if guilty else records.INTERRUPTED
        ours = records.abandon(link.storage, job.study_name, entry.number, reason, died=died)
        # Optuna calls the storage's retry callback only for the trials that it fails itself.
        rdb = job.storage if isinstance(job.storage, RDBStorage) else None
        if ours and not guilty and rdb and rdb.heartbeat_interval and rdb.failed_trial_callback:
            failed = copy.deepcopy(entry.trial)
            failed.state = TrialState.FAIL
            rdb.failed_trial_callback(link.study, failed)


def _is_repeat(victim: Entry, history: History) -> bool:
    """Whether a trial lies nearer to an earlier death than to any trial that got its score.

    One death may be chance, and so may many: a scheduler kills whatever happens to be running.
    """
    if not victim.params:
        return False
    encoding = Encoding(history.space)

    def distance(others: History) -> float:
        if not others or not history.space:
            return 0 if others else math.inf
        x = encoding.features(encoding.points([entry.params for entry in (victim, *others)]))
        return float(np.min(np.sum((x[1:] - x[0]) ** 2, axis=1)))

    dead = history.where(lambda entry: entry.params and records.died(entry.trial))
    return distance(dead) < distance(history.where(lambda entry: entry.complete or entry.pruned))
