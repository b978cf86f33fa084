"""Run trials until a study holds its total, in this process or in many.

Workers are ordinary `study.optimize` loops on a shared storage, so pruning, heartbeats and other
scripts on the same study all work as they do in Optuna.
"""

import contextlib
import copy
import math
import os
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass, field, replace

import optuna
from joblib import effective_n_jobs
from optuna.pruners import BasePruner
from optuna.samplers import BaseSampler
from optuna.storages import BaseStorage
from optuna.trial import BaseTrial, FrozenTrial, Trial, TrialState
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from optuna_reshuffle._study import records
from optuna_reshuffle._study.history import History
from optuna_reshuffle._utils.checks import warn
from optuna_reshuffle._workers.storage import reachable

_FREE_CRASHES = 2  # deaths put down to chance; later ones count against the parameters
_CRASHES_WITHOUT_PROGRESS = 5  # in a row before any success: more try longer, fewer report sooner
_STAGGER = 0.03  # seconds between workers near the end: longer idles more, shorter overshoots
_RESTART_SECONDS = 60  # the wait for a cluster's worker, before going on without it


@dataclass(frozen=True)
class Job:
    """All that a worker needs. It is sent to each one once, with the data inside `objective`."""

    objective: Callable[[BaseTrial], float]
    storage: BaseStorage
    study_name: str
    sampler: BaseSampler
    pruner: BasePruner
    n_trials: int
    verbose: int
    deadline: float = math.inf
    token: str = field(default_factory=lambda: uuid.uuid4().hex[:8])
    uncounted: frozenset[int] = frozenset()

    def load(self) -> optuna.Study:
        return optuna.load_study(
            study_name=self.study_name,
            storage=self.storage,
            sampler=self.sampler,
            pruner=self.pruner,
        )

    def spent(self, trials: list[FrozenTrial]) -> int:
        return sum(
            trial.number not in self.uncounted
            and trial.state is not TrialState.WAITING
            and not records.interrupted(trial)
            for trial in trials
        )

    def remaining(self, study: optuna.Study) -> int:
        spent = self.spent(study.get_trials(deepcopy=False))
        return 0 if spent and time.time() >= self.deadline else self.n_trials - spent


class _Surplus(Exception):
    """Another worker took the last trial of the budget at the same moment."""


@contextlib.contextmanager
def logging_level(verbose: int) -> Iterator[None]:
    """Optuna logs every trial, which a scikit-learn estimator does only on request."""
    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(before if verbose > 1 else max(before, optuna.logging.ERROR))
    try:
        yield
    finally:
        optuna.logging.set_verbosity(before)


def run(job: Job, n_jobs: int | None) -> None:
    """Spend the budget. If nothing has worked by then, raise the cause."""
    study = job.load()
    _abandon(job, study, _is_dead, records.INTERRUPTED)
    trials = study.get_trials(deepcopy=False)
    # Trials that are running already may be dead. And if nothing has worked so far, the user has
    # probably mended the cause.
    doubtful = [TrialState.RUNNING]
    if _read(study).nothing_worked:
        doubtful.append(TrialState.FAIL)
    job = replace(job, uncounted=frozenset(t.number for t in trials if t.state in doubtful))
    if trials:
        job.sampler.reseed_rng()  # Optuna's seeded samplers would start over with the same points
    with tqdm(
        total=job.n_trials, initial=job.spent(trials), disable=not job.verbose, unit="trial"
    ) as bar:

        def show(study: optuna.Study) -> None:
            if job.verbose:
                finished = [t for t in study.get_trials(deepcopy=False) if t.state.is_finished()]
                bar.update(job.spent(finished) - bar.n)

        workers = effective_n_jobs(n_jobs)
        # Enqueued trials run here: on SQLite, two workers could take the same one.
        waiting = sum(t.state is TrialState.WAITING for t in trials)
        _work(job, study, show, most=waiting if workers > 1 else math.inf)
        if workers > 1 and job.remaining(study) > 0:
            with reachable(job.storage, job.study_name) as shared:
                shared_job = replace(job, storage=shared)
                with _polling(show, shared_job.load()):
                    _supervise(shared_job, workers)
    # Other scripts may have taken the whole budget, and not finished any of it yet.
    while (history := _read(study)).nothing_worked:
        _abandon(job, study, _is_dead, records.INTERRUPTED)
        running = study.get_trials(deepcopy=False, states=(TrialState.RUNNING,))
        if not job.spent([t for t in running if records.worker(t)]) or time.time() > job.deadline:
            for entry in history.where(lambda entry: entry.failed)[-1:]:
                if records.failure(entry.trial) == records.WORKER_DIED:
                    raise RuntimeError(f"No trial succeeded. {records.WORKER_DIED}")
                job.objective(entry.trial)  # the replay raises the original error
            break
        time.sleep(0.5)


def _read(study: optuna.Study) -> History:
    return History.read(study, "ReshufflingSearchCV")


def _work(
    job: Job,
    study: optuna.Study,
    after_trial: Callable[[optuna.Study], None] = lambda study: None,
    *,
    most: float = math.inf,
    rank: int = 0,
) -> None:
    def objective(trial: Trial) -> float:
        records.write_worker(trial, f"{socket.gethostname()}:{os.getpid()}:{job.token}")
        earlier = study.get_trials(deepcopy=False)[: trial.number]
        if trial.number >= job.n_trials and job.spent(earlier) >= job.n_trials:
            records.write_failure(trial, records.INTERRUPTED)
            raise _Surplus
        return job.objective(trial)

    while most > 0 and (left := job.remaining(study)) > 0:
        if left <= rank:  # too few for everyone: let the others go first, and look again
            time.sleep(_STAGGER * min(rank, 10))
            if job.remaining(study) <= 0:
                return
        study.optimize(objective, n_trials=1, catch=(_Surplus,))
        after_trial(study)
        most -= 1


def _worker(job: Job, rank: int) -> None:
    job = replace(job, sampler=copy.deepcopy(job.sampler))
    job.sampler.reseed_rng()
    with logging_level(job.verbose):
        try:
            study = job.load()
        except (KeyError, FileNotFoundError) as error:
            raise RuntimeError(
                f"A worker on {socket.gethostname()} cannot see the study. On several machines, "
                "pass a storage that all of them reach, such as a PostgreSQL URL."
            ) from error
        _work(job, study, rank=rank)


def _supervise(job: Job, workers: int) -> None:
    """Start workers, and start them again for what a dead one left undone."""
    study, crashes, idle_crashes = job.load(), 0, 0
    while (left := job.remaining(study)) > 0:
        # While a Dask worker restarts, joblib may see only one and run the trials in this process.
        patience = time.monotonic() + _RESTART_SECONDS
        while effective_n_jobs(workers) < 2 and time.monotonic() < patience:
            time.sleep(0.2)
        count, reason = min(workers, left), records.INTERRUPTED
        complete = len(study.get_trials(deepcopy=False, states=(TrialState.COMPLETE,)))
        try:
            # Never 1, or joblib would run a trial that kills its process in this one.
            Parallel(max(count, 2), batch_size=1)(
                delayed(_worker)(job, rank) for rank in range(count)
            )
        except Exception as error:
            if not isinstance(error, BrokenExecutor) and type(error).__name__ != "KilledWorker":
                raise
            progress = (
                len(study.get_trials(deepcopy=False, states=(TrialState.COMPLETE,))) > complete
            )
            crashes, idle_crashes = crashes + 1, 0 if progress else idle_crashes + 1
            if idle_crashes > (job.n_trials if complete else _CRASHES_WITHOUT_PROGRESS):
                raise
            if crashes > _FREE_CRASHES:
                reason = records.WORKER_DIED
            warn("A worker process died. The search goes on with new workers.")
        finally:
            _abandon(job, study, lambda worker: worker.endswith(job.token), reason)


def _abandon(job: Job, study: optuna.Study, gone: Callable[[str], bool], reason: str) -> None:
    for trial in study.get_trials(deepcopy=False, states=(TrialState.RUNNING,)):
        if gone(records.worker(trial)):
            records.abandon(job.storage, job.study_name, trial.number, reason)


def _is_dead(worker: str) -> bool:
    """Say yes only where it is certain; a worker elsewhere may be in the middle of a long fit."""
    host, _, pid = worker.rpartition(":")[0].rpartition(":")
    if os.name != "posix" or host != socket.gethostname() or not pid.isdecimal():
        return False
    try:
        os.kill(int(pid), 0)  # signal 0 only asks whether the process exists
    except (OSError, OverflowError) as error:
        return isinstance(error, ProcessLookupError)
    return False


@contextlib.contextmanager
def _polling(show: Callable[[optuna.Study], None], study: optuna.Study) -> Iterator[None]:
    done = threading.Event()

    def poll() -> None:
        while not done.wait(0.5):
            show(study)

    thread = threading.Thread(target=poll, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        show(study)
