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
import numpy as np

# This is joblib's copy of loky. Importing the standalone one would break joblib's own workers.
from joblib.externals import loky
from joblib.externals.loky.backend import resource_tracker

from optuna_reshuffle._fitting.task import Fit, Task
from optuna_reshuffle._run import own_modules, remote_reports
from optuna_reshuffle._utils.silence import silenced

_IDLE_SECONDS = 300  # A process stays this long for later searches, since starting one is slow.
_SHARED_BYTES = 2**20  # Larger arrays are mapped from one file, so that processes share them.
_THREAD_LIMITS = "OMP_NUM_THREADS OPENBLAS_NUM_THREADS MKL_NUM_THREADS VECLIB_MAXIMUM_THREADS"

# Idle executors with their pipes, by their thread limits and the versions of the user's modules.
# A later search reuses one only if both are the same.
_idle: dict[str, list[tuple[Any, Any]]] = defaultdict(list)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_idle.clear)


class Unsendable(Exception):
    """A worker has fitted a model that cannot be pickled."""


class Process:
    """One worker process. The future `ready` is done once it has loaded the data.

    Its fits ask the pruner through `pipe`.
    """

    def __init__(self, executor: Any, pipe: Any, source: tuple[Any, ...]) -> None:
        self.executor, self.pipe, self._source = executor, pipe, source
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
        except Exception:  # an object may refuse to be pickled with any error
            return False

    @contextlib.contextmanager
    def take(self) -> Iterator[Process]:
        """Lend a process. If it is still fitting afterwards, it is killed."""
        with self._lock:
            process = self._free.pop() if self._free else self._new()
        alive = True
        try:
            yield process
        except BrokenExecutor:
            alive = False
            raise
        finally:
            if not process.latest.done() and process.latest is not process.ready:
                process.executor.shutdown(kill_workers=True)
            elif alive:
                self._free.append(process)

    def close(self) -> None:
        for process in self._free:
            with contextlib.suppress(BrokenExecutor):
                # A child process keeps no idle workers, since it would wait for them at its exit.
                if multiprocessing.parent_process():
                    process.executor.shutdown(kill_workers=True)
                else:
                    process.executor.submit(_forget)
                    _idle[self._kind].append((process.executor, process.pipe))
        self._stack.close()

    def _new(self) -> Process:
        source = self._source
        with contextlib.suppress(IndexError, BrokenExecutor):
            return Process(*_idle[self._kind].pop(), source)
        (reading_end, _), pipe = _lifeline(), multiprocessing.Pipe()
        options = {"initializer": _begin, "initargs": (reading_end, pipe[1]), "env": self._env}
        return Process(loky.ProcessPoolExecutor(1, timeout=_IDLE_SECONDS, **options), pipe, source)

    @functools.cached_property
    def _kind(self) -> str:
        return repr((self._env, sorted(own_modules.versions().items())))

    @functools.cached_property
    def _source(self) -> tuple[Any, ...]:
        arrays: list[Any] = []

        def in_band(buffer: pickle.PickleBuffer) -> bool:
            if large := buffer.raw().nbytes >= _SHARED_BYTES:
                arrays.append(np.frombuffer(buffer.raw(), np.uint8))
            return not large

        rest = cloudpickle.dumps(self._fit, protocol=5, buffer_callback=in_band)
        folder = tempfile.TemporaryDirectory(prefix="optuna_reshuffle-", ignore_cleanup_errors=True)
        # The tracker is a process that outlives a killed script, and then removes the folder.
        resource_tracker.register(folder.name, "folder")
        self._stack.callback(resource_tracker.unregister, folder.name, "folder")
        file = os.path.join(self._stack.enter_context(folder), "data")
        joblib.dump((rest, arrays, own_modules.variables()), file)
        return file, os.getcwd(), tuple(sys.path)


@functools.cache
def _lifeline() -> tuple[Any, Any]:
    """Return a pipe that nobody writes to. Workers see it close when this process ends."""
    return multiprocessing.Pipe(duplex=False)


# The functions below run in the workers.


def recording(fit: Fit, task: Task) -> tuple[bytes, list[Any]]:
    """Return the pickled result together with the warnings, which the caller gives again."""
    with silenced() as caught:
        try:
            result = fit(task)
        except Exception as error:
            try:
                copy.copy(error)
            except Exception:  # it could not be unpickled either, and would break the executor
                raise RuntimeError(repr(error)) from error
            raise
    try:
        pickled = cloudpickle.dumps(result)
    except Exception as error:
        raise Unsendable from error
    return pickled, list(caught)


def _begin(lifeline: Any, pipe_end: Any) -> None:
    def end_with_parent() -> None:
        lifeline.poll(None)
        os._exit(1)

    remote_reports.connect(pipe_end)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the caller handles Ctrl-C
    threading.Thread(target=end_with_parent, daemon=True).start()


@functools.lru_cache(maxsize=1)
def _load(file: str, folder: str, path: tuple[str, ...]) -> Any:
    os.chdir(folder)
    sys.path[:] = path
    rest, arrays, variables = joblib.load(file, mmap_mode="c")
    fit = pickle.loads(rest, buffers=arrays)
    own_modules.adopt(variables)
    return fit


def _prepare(*source: Any) -> None:
    _load(*source)


def _run(task: Task, *source: Any) -> tuple[bytes, list[Any]]:
    # This process runs one task at a time, so any other thread's warnings are the model's too.
    with warnings.catch_warnings(record=True, action="default") as others:
        result, caught = recording(_load(*source), task)
    return result, caught + [(str(w.message), w.category, w.filename, w.lineno) for w in others]


def _forget() -> None:
    _load.cache_clear()
