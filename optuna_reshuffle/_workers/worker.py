"""What joblib runs in each worker."""

import contextlib
import os
import socket
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import optuna

from optuna_reshuffle._study import records
from optuna_reshuffle._workers.job import Connection, Job
from optuna_reshuffle._workers.loop import End, Loop
from optuna_reshuffle._workers.portable import portable
from optuna_reshuffle._workers.processes import end_with, is_dead, local_pid
from optuna_reshuffle._workers.progress import logging_level
from optuna_reshuffle._workers.storage import open_storage

PULSE_SECONDS = 15  # between a parent's signs of life: longer writes less, and orphans run longer
_MISSED_PULSES = 4  # until a parent on another machine counts as dead: more forgive longer pauses
UNSEEN = (
    "cannot see the study. On several machines, pass a storage that all of them reach, such as a "
    "PostgreSQL URL."
)


@dataclass(frozen=True)
class Parent:
    """The process that called `fit`, and the folder that it was in."""

    name: str
    folder: str


def work(job: Job, parent: Parent, rank: int) -> tuple[End, list[Any]]:
    """Return why this worker ended, and what it exports, if anything."""
    pid = local_pid(parent.name)
    with _as_child(parent) if pid == os.getppid() else contextlib.nullcontext():
        try:
            job = replace(job, storage=open_storage(job.storage), sampler=portable(job.sampler))
            link = Connection(job)
        except (KeyError, FileNotFoundError) as error:
            raise RuntimeError(f"A worker on {socket.gethostname()} {UNSEEN}") from error
        job.sampler.reseed_rng()
        try:
            with logging_level(job.verbose):
                end = Loop(job, link, _Wanted(job, parent), rank).run()
        finally:
            if job.release:
                job.release()
        if end is End.STOPPED:
            records.write_stop(link.study, job.token)
        return end, [job.export()] if job.export and pid != os.getpid() else []


@contextlib.contextmanager
def _as_child(parent: Parent) -> Iterator[None]:
    """joblib keeps its processes for later calls, each in the folder in which it began."""
    end_with(os.getppid())
    before = parent.folder
    with contextlib.suppress(FileNotFoundError):  # it has been deleted since
        before = os.getcwd()
    os.chdir(parent.folder)
    try:
        yield
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.chdir(before)


class _Wanted:
    """Whether the parent still waits for trials, and no other worker has stopped the study."""

    def __init__(self, job: Job, parent: Parent) -> None:
        self._token, self._parent = job.token, parent.name
        self._pulse: object = None
        self._since = time.monotonic()

    def __call__(self, study: optuna.Study) -> bool:
        stopped, pulse = records.read_signals(study)
        if pulse != self._pulse:  # only its change counts, since clocks differ between machines
            self._pulse, self._since = pulse, time.monotonic()
        silent = time.monotonic() - self._since > PULSE_SECONDS * _MISSED_PULSES
        dead = local_pid(self._parent) != os.getpid() and is_dead(self._parent)
        return not (stopped == self._token or silent or dead)
