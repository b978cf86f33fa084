"""The workers of a Dask cluster."""

import contextlib
import math
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from typing import Any

import cloudpickle

from optuna_reshuffle._fitting.task import Fit, OutOfTime, Task
from optuna_reshuffle._run.processes import recording
from optuna_reshuffle._utils.silence import silenced

_POLL_SECONDS = 1  # A thread that waits for a result looks this often whether the cluster is lost.


class Cluster:
    """A cluster as one search uses it.

    It hands out Python's futures, which are done when the result has arrived here. Dask's own are
    done while the result still lies on a worker, and if that worker and all others are then lost,
    fetching the result never ends.
    """

    def __init__(self, client: Any, fit: Fit) -> None:
        self.client = client
        # The scheduler keeps these bytes, so that new workers get them if all others are lost.
        with silenced():  # Dask warns that they are large
            self._fit = client.submit(cloudpickle.loads, cloudpickle.dumps(fit), pure=False)
        # Waiting for `_fit` itself would fetch all the data back, so a tiny task follows it.
        self._loaded = client.submit(callable, self._fit, pure=False)
        self._ready = _in_background(self._fetch, self._loaded)

    def ready(self) -> Future[Any]:
        """Return a future that is done once a worker has loaded the data."""
        self._raise_if_lost()
        return self._ready

    @contextlib.contextmanager
    def submitting(self, seconds: float) -> Iterator[Callable[[Task], Future[Any]]]:
        """Yield a function that submits a task. If its time runs out, the task is ended."""
        self._raise_if_lost()
        submitted = []

        def submit(task: Task) -> Future[Any]:
            future = self.client.submit(_on_worker, self._fit, task, seconds, pure=False)
            submitted.append(future)
            return _in_background(self._fetch, future)

        try:
            yield submit
        except (TimeoutError, OutOfTime):
            while submitted:
                _in_background(self._end, submitted.pop())
            raise
        finally:
            for future in submitted:
                future.release()

    def close(self) -> None:
        self._loaded.release()

    def _fetch(self, future: Any) -> Any:
        """Wait for the result of a Dask future, or raise once the cluster is lost.

        Waiting alone could last for ever: a task submitted just as the client closes never ends.
        """
        while True:
            self._raise_if_lost()
            if future.done():
                return future.result()
            with contextlib.suppress(TimeoutError):
                future.exception(timeout=_POLL_SECONDS)

    def _raise_if_lost(self) -> None:
        """Raise if the client is closed or the scheduler gone. Dask then cancels all futures."""
        if self._fit.cancelled():
            raise RuntimeError("The connection to the Dask cluster was closed or lost.")

    def _end(self, future: Any) -> None:
        """End a task by restarting its worker, since Dask has no other way to stop it.

        That needs a nanny, the process with which Dask watches over a worker.
        """
        busy = [worker for worker, keys in self.client.processing().items() if future.key in keys]
        future.cancel()
        self.client.restart_workers(busy, raise_for_error=False)


def _in_background(function: Callable[..., Any], *arguments: Any) -> Future[Any]:
    """Call it in a daemon thread. Python's own executors would wait for it when the script ends."""
    future: Future[Any] = Future()

    def run() -> None:
        try:
            future.set_result(function(*arguments))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name="optuna_reshuffle cluster", daemon=True).start()
    return future


def _on_worker(fit: Fit, task: Task, seconds: float) -> tuple[bytes, list[Any]]:
    """Run a task. Without a nanny, a worker cannot be restarted to end a fit that is overdue.

    There the fit gets a thread of its own and is left behind, so that it holds up no later fit.
    """
    from distributed import get_worker

    if seconds == math.inf or get_worker().nanny:
        return recording(fit, task)
    result: Future[tuple[bytes, list[Any]]] = _in_background(recording, fit, task)
    if not wait([result], seconds).done:
        raise OutOfTime
    return result.result()
