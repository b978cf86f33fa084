"""Where a task runs: in this thread, in a process that can be ended, or on a Dask cluster.

Workers only fit. The study, the sampler and the callbacks stay in the caller's process, where one
thread waits for each worker.
"""

import contextlib
import inspect
import math
import pickle
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

import joblib

from optuna_reshuffle._fitting.task import Fit, FoldResult, OutOfTime, Task
from optuna_reshuffle._run import remote_reports
from optuna_reshuffle._run.cluster import Cluster
from optuna_reshuffle._run.cores import count_workers
from optuna_reshuffle._run.processes import Processes, Unsendable
from optuna_reshuffle._utils.checks import warn
from optuna_reshuffle._utils.ctrl_c import on_ctrl_c
from optuna_reshuffle._utils.silence import restoring_filters

_POLL_SECONDS = 0.1  # A waiting thread looks this often whether the search has been interrupted.
_HEAD_START = 0.85  # A booster stops after this share of its time, so its process is not killed.


class Limits(NamedTuple):
    """The time that a fit may take. Starting a process counts toward the deadline only."""

    deadline: float = math.inf  # It is out of time at this `time.monotonic()`,
    seconds: float = math.inf  # or after so many seconds.
    boosting_seconds: float = math.inf  # A booster that stops early keeps what it has by then.
    timeout: float = math.inf  # It fails after so many seconds.
    local: bool = False  # It must not wait for a cluster, which may have lost all its workers.
    here: bool = False  # If it keeps its own time, it runs in the calling thread.


NO_LIMITS = Limits()


class Workers:
    """Runs `fit` on tasks, as joblib's current backend and `n_jobs` say.

    Args:
        keeps_time: Whether a fit of these parameters ends by itself when its time is up.
        timeout: `trial_timeout`, from which callers work out each fit's own.
        isolate: Use a process even for one worker, so that a crash fails only its own fit.
        eager: Under a time limit, fit in this thread for as long as a process is still starting.
        joining: The caller's thread is one of the workers, so that the first fits wait for no
            process. If no process can be started, it is the only one.

    Attributes:
        count: How many tasks can run at once.
        joining: As above, but never on a cluster.
    """

    def __init__(
        self,
        fit: Fit,
        n_jobs: int | None,
        keeps_time: Callable[[Any], bool] = lambda params: False,
        *,
        timeout: float = math.inf,
        isolate: bool = False,
        eager: bool = False,
        joining: bool = False,
    ) -> None:
        self._fit, self._keeps_time, self._eager = fit, keeps_time, eager
        self.count, self._closing = count_workers(n_jobs), threading.Event()
        with joblib.parallel_config() as config:
            backend = config["backend"] if self.count > 1 else None
        client = getattr(backend, "client", None)
        self._cluster = Cluster(client, fit) if client else None
        self._parallel = self.count > 1 and not getattr(backend, "uses_threads", False)
        self.timeout, self._isolate = timeout, isolate
        self._processes, self._stack = Processes(fit, self.count), contextlib.ExitStack()
        self.joining = joining and not self._cluster
        if self.joining and self._parallel and not self._processes.can_send:
            self.count, self._parallel = 1, False
        self._models_travel = True  # Until one turns out not to pickle.
        self._warned: dict[Any, Any] = {}  # Python's record of the warnings that it has shown.

    def __enter__(self) -> Self:
        self._stack.enter_context(restoring_filters())
        self._stack.callback(self._processes.close)
        if self._cluster:
            self._stack.callback(self._cluster.close)
        return self

    def __exit__(self, *error: object) -> None:
        self.interrupt()
        self._stack.close()

    def interrupt(self) -> None:
        """Make every waiting thread end its fit, and raise KeyboardInterrupt."""
        self._closing.set()

    def warm_up(self, params: Any, limits: Limits, needless: Callable[[], bool] = bool) -> None:
        """Wait for the process that such a fit needs, so that no trial's time includes that.

        The wait ends once `needless()` is true.
        """
        with contextlib.suppress(OutOfTime, BrokenExecutor):
            if self._cluster:
                self._wait(self._cluster.ready(), limits.deadline)
            elif self._needs_process(params, limits):
                with self._processes.take() as process:
                    deadline = 0 if self._can_stay(limits) else limits.deadline
                    self._wait(process.ready, deadline, needless)

    def run(self, task: Task, limits: Limits = NO_LIMITS) -> FoldResult:
        self._raise_if_interrupted()
        try:
            return self._place(task, limits)(task, limits)
        except Unsendable:
            self._models_travel = False
            return self._here(task, limits)

    def _place(self, task: Task, limits: Limits) -> Callable[[Task, Limits], FoldResult]:
        """Return where a task runs."""
        refit = task.validation is None
        if (refit or task.keep_model) and not self._models_travel:
            return self._here
        if refit and (limits.deadline == math.inf or self._keeps_time(task.params)):
            return self._here  # it has all cores there, and needs no copy of the data
        if self._cluster and not refit and not limits.local:
            return self._on_cluster
        return self._in_process if self._needs_process(task.params, limits) else self._here

    def _here(self, task: Task, limits: Limits) -> FoldResult:
        task = replace(task, seconds=_seconds(limits), boosting_seconds=limits.boosting_seconds)
        result = self._fit(replace(task, ending=self._closing if self.count > 1 else None))
        self._raise_if_interrupted()
        return result

    def run_all(
        self, tasks: Iterable[Task], limits: Limits = NO_LIMITS
    ) -> Iterator[FoldResult | Exception]:
        """Yield each result or error in order. Only a few are in memory at a time."""

        def attempt(task: Task) -> FoldResult | Exception:
            try:
                return self.run(task, limits)
            except Exception as error:
                return error

        if self.count == 1:
            yield from map(attempt, tasks)
            return
        with self.threads() as threads:
            running: deque[Future[FoldResult | Exception]] = deque()
            for task in tasks:
                with self._safe_from_ctrl_c():
                    running.append(threads.submit(attempt, task))
                if len(running) >= 2 * self.count:
                    yield self._wait(running.popleft(), math.inf)
            while running:
                yield self._wait(running.popleft(), math.inf)

    @contextlib.contextmanager
    def threads(self) -> Iterator[ThreadPoolExecutor]:
        """Yield a thread for each worker. On Ctrl-C or an error, their fits are ended."""
        with ThreadPoolExecutor(self.count) as threads:
            try:
                yield threads
            except GeneratorExit:
                raise
            except BaseException:
                self.interrupt()
                raise

    def _needs_process(self, params: Any, limits: Limits) -> bool:
        stays = limits.here and self._keeps_time(params)
        if (self._parallel and not stays) or limits.timeout < math.inf:
            return True
        timed = min(limits.deadline, limits.seconds) < math.inf
        wanted = self._isolate or (timed and not self._keeps_time(params))
        return wanted and self._processes.can_send

    def _can_stay(self, limits: Limits) -> bool:
        return self._eager and self.count == 1 and limits.timeout == math.inf

    def _in_process(self, task: Task, limits: Limits) -> FoldResult:
        with contextlib.suppress(BrokenExecutor):  # one death may be chance
            return self._try_process(task, limits)
        warn("A worker process died. Its fit is tried once more in a new one.")
        try:
            return self._try_process(task, limits)
        except BrokenExecutor as error:
            message = "The fit's worker process died, perhaps for lack of memory."
            raise RuntimeError(message) from error

    def _try_process(self, task: Task, limits: Limits) -> FoldResult:
        with self._processes.take() as process:
            if self._can_stay(limits) and not process.ready.done():
                return self._here(task, limits)
            self._wait(process.ready, limits.deadline)
            relay = partial(remote_reports.to_process, process.pipe)
            return self._remotely(process.submit, relay, task, limits)

    def _on_cluster(self, task: Task, limits: Limits) -> FoldResult:
        assert self._cluster is not None
        relay = partial(remote_reports.to_cluster, self._cluster.client)
        with self._cluster.submitting(min(_seconds(limits), limits.timeout)) as submit:
            return self._remotely(submit, relay, task, limits)

    def _remotely(
        self, submit: Callable[[Task], Any], relay: Callable[..., Any], task: Task, limits: Limits
    ) -> FoldResult:
        with relay(task.report) if task.report else contextlib.nullcontext() as report:
            return self._result(submit, replace(task, report=report), limits)

    def _result(self, submit: Callable[[Task], Any], task: Task, limits: Limits) -> FoldResult:
        seconds, start = _seconds(limits), time.monotonic()
        task = replace(task, boosting_seconds=limits.boosting_seconds)
        task = replace(task, seconds=_HEAD_START * seconds, watch=contextlib.nullcontext)
        with self._safe_from_ctrl_c():
            future = submit(task)
        try:
            result, caught = self._wait(future, start + min(seconds, limits.timeout))
        except OutOfTime:
            if time.monotonic() < start + limits.timeout:
                raise
            message = f"The fit was stopped, as trial_timeout is {self.timeout:g} seconds."
            raise TimeoutError(message) from None
        for text, category, file, line in caught:
            module = getattr(inspect.getmodule(None, file), "__name__", file)
            warnings.warn_explicit(text, category, file, line, module, self._warned)
        return pickle.loads(result)  # type: ignore[no-any-return]

    def _wait(
        self, future: Future[Any], deadline: float, needless: Callable[[], bool] = bool
    ) -> Any:
        with self._safe_from_ctrl_c():
            while not future.done():
                self._raise_if_interrupted()
                if (left := deadline - time.monotonic()) <= 0 or needless():
                    raise OutOfTime
                with contextlib.suppress(TimeoutError):
                    future.exception(timeout=min(left, _POLL_SECONDS))
            return future.result()

    @contextlib.contextmanager
    def _safe_from_ctrl_c(self) -> Iterator[None]:
        """Put Ctrl-C off. Inside a future's methods it could leave a lock held for ever."""
        try:
            with on_ctrl_c(self.interrupt):
                yield
        finally:
            self._raise_if_interrupted()

    def _raise_if_interrupted(self) -> None:
        if self._closing.is_set():
            raise KeyboardInterrupt


def _seconds(limits: Limits) -> float:
    if (seconds := min(limits.seconds, limits.deadline - time.monotonic())) <= 0:
        raise OutOfTime
    return seconds
