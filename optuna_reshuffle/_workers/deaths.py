"""Trials whose process is gone: find them, and decide whether their parameters are to blame."""

import copy
import math
from collections.abc import Callable

import numpy as np
from optuna.storages import RDBStorage
from optuna.trial import TrialState

from optuna_reshuffle._space.encoding import Encoding
from optuna_reshuffle._study import records
from optuna_reshuffle._study.history import Entry, History
from optuna_reshuffle._workers.job import Connection, Job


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


def expire(job: Job, link: Connection) -> None:
    """Fail the trials whose heartbeat has stopped, wherever they ran."""
    if link.database is None or link.database.backend.heartbeat_interval is None:
        return
    running = {t.number for t in link.trials(fresh=False) if t.state is TrialState.RUNNING}
    link.database.fail_stale_trials()
    history = History.read(link.study, "ReshufflingSearchCV")
    for entry in history.where(lambda e: e.number in running and records.died(e.trial)):
        known = any(other.failed and other.params == entry.params for other in history)
        if not known and _is_repeat(entry, history):
            # Optuna has finished the trial, which can take no reason now. A copy carries it.
            blamed = copy.deepcopy(entry.trial)
            records.write_failure(blamed, records.WORKER_DIED)
            study_id = link.storage.get_study_id_from_name(job.study_name)
            link.storage.create_new_trial(study_id, blamed)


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

    dead = history.where(lambda e: e is not victim and e.params and records.died(e.trial))
    return distance(dead) < distance(history.where(lambda entry: entry.complete or entry.pruned))
