"""Run trials until a study holds its total, in this process or in many.

Workers are ordinary `study.optimize` loops on a shared storage, so pruning, callbacks and other
scripts on the same study all work as they do in Optuna.
"""

import os
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from dataclasses import replace
from functools import partial
from typing import Any

import optuna
from joblib import effective_n_jobs
from optuna.storages import JournalStorage, RDBStorage
from optuna.trial import TrialState
from sklearn.utils.parallel import Parallel, delayed

from optuna_reshuffle._study import records
from optuna_reshuffle._study.history import History
from optuna_reshuffle._utils.checks import warn
from optuna_reshuffle._workers import deaths
from optuna_reshuffle._workers.background import every
from optuna_reshuffle._workers.job import Connection, Job
from optuna_reshuffle._workers.loop import End, Loop
from optuna_reshuffle._workers.processes import is_dead, own_name
from optuna_reshuffle._workers.progress import Progress
from optuna_reshuffle._workers.storage import ClosedStorage, reachable
from optuna_reshuffle._workers.worker import PULSE_SECONDS, UNSEEN, Parent, work

_CRASHES_WITHOUT_PROGRESS = 5  # in a row before any success: more try longer, fewer report sooner
_CRASHES_AFTER_SUCCESS = 30  # in a row once a trial has worked, with the same trade-off
_RESTART_SECONDS = 60  # the wait for a cluster's worker, before going on without it
_POLL_SECONDS = 0.5  # between looks at others' trials: shorter reacts sooner, and reads more


def run(job: Job, n_jobs: int | None, progress: Progress) -> None:
    """Spend the budget. If nothing has worked by then, raise the cause."""
    link = Connection(job)
    deaths.bury(job, link, is_dead)
    trials = link.trials()
    # Trials that are running already may be dead. And if nothing has worked so far, the user has
    # probably mended the cause.
    doubtful = [TrialState.RUNNING]
    if _read(link).nothing_worked:
        doubtful.append(TrialState.FAIL)
    job = replace(job, uncounted=frozenset(t.number for t in trials if t.state in doubtful))
    if trials:
        job.sampler.reseed_rng()  # Optuna's seeded samplers would start over with the same points
    workers = effective_n_jobs(n_jobs)
    show = partial(progress.follow, job)

    def wanted(study: optuna.Study) -> bool:
        show(study)
        # Enqueued trials run here: on SQLite, two workers could take the same one.
        return workers == 1 or bool(study.get_trials(False, (TrialState.WAITING,)))

    end = Loop(job, link, wanted).run()
    if workers > 1 and end is End.DONE and job.remaining(link.trials()) > 0:
        with reachable(job.storage, job.study_name) as shared:
            _attend(replace(job, storage=shared), workers, show)
    _raise_if_nothing_worked(job, link)


def _read(link: Connection) -> History:
    link.trials()
    return History.read(link.study, "ReshufflingSearchCV")


def _raise_if_nothing_worked(job: Job, link: Connection) -> None:
    # Other scripts may have taken the whole budget, and not finished any of it yet.
    while (history := _read(link)).nothing_worked:
        deaths.bury(job, link, is_dead)
        running = [t for t in link.trials() if t.state is TrialState.RUNNING and records.worker(t)]
        if job.counted(running) and time.time() <= job.deadline:
            time.sleep(_POLL_SECONDS)
            continue
        failed = history.where(lambda entry: entry.failed) if _read(link).nothing_worked else []
        # Never replay a trial that kills its process.
        for entry in [e for e in failed if records.failure(e.trial) != records.WORKER_DIED][-1:]:
            job.objective(entry.trial)  # the replay raises the original error
        if failed:
            raise RuntimeError(f"No trial succeeded. {records.failure(failed[-1].trial)}")
        return


def _attend(job: Job, workers: int, show: Callable[[optuna.Study], None]) -> None:
    """Show the workers' progress, and show them that this process is alive."""
    watched, pulsed = Connection(job), Connection(job)

    def refresh() -> None:
        if job.verbose:
            watched.trials()
            show(watched.study)

    with (
        every(_POLL_SECONDS, refresh),
        every(PULSE_SECONDS, lambda: records.write_pulse(pulsed.study)),
    ):
        _supervise(job, workers)
    refresh()


def _supervise(job: Job, workers: int) -> None:
    """Start workers, and start them again for what a dead one left undone."""
    link, idle_crashes = Connection(job), 0
    while (left := job.remaining(before := link.trials())) > 0:
        if records.read_signals(link.study)[0] == job.token:
            return
        complete, died = sum(t.state is TrialState.COMPLETE for t in before), False
        try:
            ends = _shift(job, workers, int(min(workers, left)))
        except Exception as error:
            died = isinstance(error, BrokenExecutor) or type(error).__name__ == "KilledWorker"
            if not died:
                raise
            gained = sum(t.state is TrialState.COMPLETE for t in link.trials()) > complete
            idle_crashes = 0 if gained else idle_crashes + 1
            if idle_crashes > (_CRASHES_AFTER_SUCCESS if complete else _CRASHES_WITHOUT_PROGRESS):
                raise
            warn("A worker process died. The search goes on with new workers.")
            continue
        else:
            # Dask runs a lost worker's task again by itself, which leaves only the trial behind.
            died = True
        finally:
            deaths.bury(job, link, lambda worker: worker.endswith(job.token), died=died)
        if any(end is not End.DONE for end in ends):
            return
        after = link.trials()
        if after == before and job.remaining(after) > 0:
            raise RuntimeError(f"The workers ran no trial here, so they {UNSEEN}")


def _shift(job: Job, workers: int, count: int) -> list[End]:
    """Run `count` workers to their end."""
    # While a Dask worker restarts, joblib may see only one and run the trials in this process.
    patience = time.monotonic() + _RESTART_SECONDS
    while effective_n_jobs(workers) < 2 and time.monotonic() < patience:
        time.sleep(0.2)
    # A worker opens these itself, once it is in the right folder.
    storage: Any = job.storage
    if isinstance(storage, RDBStorage | JournalStorage):
        storage = ClosedStorage(storage)
    sent = replace(job, storage=storage, absorb=None)
    parent = Parent(own_name(job.token), os.getcwd())
    # Never 1, or joblib would run a trial that kills its process in this one.
    results = Parallel(max(count, 2), batch_size=1)(
        delayed(work)(sent, parent, rank) for rank in range(count)
    )
    for _, exported in results:
        if job.absorb and exported:
            job.absorb(*exported)
    return [end for end, _ in results]
