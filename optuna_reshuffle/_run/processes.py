"""Worker processes on this machine. Each is a loky executor of its own, and so can end alone."""

import contextlib
import copy
import functools
import multiprocessing
import os
import pickle
import signal
import sys
import tempfile
import threading
import warnings
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Future
from typing import Any

import cloudpickle
import joblib
import loky
import numpy as np

from optuna_reshuffle._fitting.task import Fit, FoldResult, Task

_IDLE_SECONDS = 300  # A process stays this long for later searches, since starting one is slow.
_SHARED_BYTES = 2**20  # Larger arrays are mapped from one file, so that processes share them.
_THREAD_LIMITS = "OMP_NUM_THREADS OPENBLAS_NUM_THREADS MKL_NUM_THREADS VECLIB_MAXIMUM_THREADS"

_idle: dict[str, list[Any]] = defaultdict(list)  # Executors, by their limits on threads.


class Process:
    """`ready` is done once it has loaded the data."""

    def __init__(self, executor: Any, source: tuple[Any, ...]) -> None:
        self.executor, self._source = executor, source
        self.ready: Future[Any] = executor.submit(_prepare, *source)
        self.latest: Future[Any] = self.ready

    def submit(self, task: Task) -> Future[Any]:
        future: Future[Any] = self.executor.submit(_run, task, *self._source)
        self.latest = future
        return future


class Processes:
    """The processes of one search. `fit` holds the data, and is written to a file once."""

    def __init__(self, fit: Fit, count: int) -> None:
        share = str(max(joblib.cpu_count() // count, 1))
        self._env = {name: os.environ.get(name, share) for name in _THREAD_LIMITS.split()}
        self._fit, self._free, self._lock = fit, list[Process](), threading.Lock()
        self._stack = contextlib.ExitStack()

    @functools.cached_property
    def can_send(self) -> bool:
        """Whether `fit` can be pickled, and this process may start others."""
        try:
            return not multiprocessing.current_process().daemon and bool(self._source)
        except (pickle.PicklingError, TypeError):
            return False

    @contextlib.contextmanager
    def take(self) -> Iterator[Process]:
        """Lend a process. If it is still fitting afterwards, it is killed."""
        with self._lock:
            process = self._free.pop() if self._free else self._new()
        try:
            yield process
        finally:
            latest = process.latest
            if not latest.done() and latest is not process.ready:
                process.executor.shutdown(kill_workers=True)
            elif not (latest.done() and isinstance(latest.exception(), BrokenExecutor)):
                self._free.append(process)

    def close(self) -> None:
        for process in self._free:
            with contextlib.suppress(BrokenExecutor):
                if multiprocessing.parent_process():  # which would wait for idle ones at its end
                    process.executor.shutdown(kill_workers=True)
                else:
                    process.executor.submit(_forget)
                    _idle[repr(self._env)].append(process.executor)
        self._stack.close()

    def _new(self) -> Process:
        source = self._source
        with contextlib.suppress(IndexError, BrokenExecutor):
            return Process(_idle[repr(self._env)].pop(), source)
        options = {"initializer": _begin, "initargs": _lifeline()[:1], "env": self._env}
        return Process(loky.ProcessPoolExecutor(1, timeout=_IDLE_SECONDS, **options), source)

    @functools.cached_property
    def _source(self) -> tuple[Any, ...]:
        arrays: list[Any] = []

        def in_band(buffer: pickle.PickleBuffer) -> bool:
            if large := buffer.raw().nbytes >= _SHARED_BYTES:
                arrays.append(np.frombuffer(buffer.raw(), np.uint8))
            return not large

        rest = cloudpickle.dumps(self._fit, protocol=5, buffer_callback=in_band)
        folder = tempfile.TemporaryDirectory(prefix="optuna_reshuffle-", ignore_cleanup_errors=True)
        file = os.path.join(self._stack.enter_context(folder), "data")
        joblib.dump((rest, arrays), file)
        return file, os.getcwd(), tuple(sys.path)


@functools.cache
def _lifeline() -> tuple[Any, Any]:
    """Return a pipe that nobody writes to. Workers see it close when this process ends."""
    return multiprocessing.Pipe(duplex=False)


# The functions below run in the workers.


def recording(fit: Fit, task: Task) -> tuple[FoldResult, list[Any]]:
    """Return the result together with the warnings, which the caller gives again."""
    with warnings.catch_warnings(record=True, action="default") as caught:
        try:
            result = fit(task)
        except Exception as error:
            try:
                copy.copy(error)
            except Exception:  # it could not be unpickled either, and would break the executor
                raise RuntimeError(repr(error)) from error
            raise
    return result, [(str(w.message), w.category, w.filename, w.lineno) for w in caught or ()]


def _begin(lifeline: Any) -> None:
    def end_with_parent() -> None:
        lifeline.poll(None)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the caller handles Ctrl-C
    threading.Thread(target=end_with_parent, daemon=True).start()


@functools.lru_cache(maxsize=1)
def _load(file: str, folder: str, path: tuple[str, ...]) -> Any:
    os.chdir(folder)
    sys.path[:] = path
    rest, arrays = joblib.load(file, mmap_mode="c")
    return pickle.loads(rest, buffers=arrays)


def _prepare(*source: Any) -> None:
    _load(*source)


def _run(task: Task, *source: Any) -> tuple[FoldResult, list[Any]]:
    return recording(_load(*source), task)


def _forget() -> None:
    _load.cache_clear()
