"""The workers of a Dask cluster."""

import contextlib
import math
import multiprocessing.pool
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import cloudpickle

from optuna_reshuffle._fitting.task import Fit, OutOfTime, Task
from optuna_reshuffle._run.processes import recording
from optuna_reshuffle._utils.silence import silenced


class Cluster:
    """A cluster as one search uses it. The future `ready` is done once it has loaded the data.

    It hands out Python's futures, which are done when the result has arrived here. Dask's own are
    done while the result still lies on a worker. If that worker and all others are then lost,
    fetching the result never ends, so it is left to a thread that nobody has to wait for.
    """

    def __init__(self, client: Any, fit: Fit, count: int) -> None:
        self.client, self._fetching = client, ThreadPoolExecutor(count + 1, "fetching")
        # The scheduler keeps these bytes, so that new workers get them if all others are lost.
        with silenced():  # Dask warns that they are large
            self._fit = client.submit(cloudpickle.loads, cloudpickle.dumps(fit))
        # This answers with one bit, whereas the result of `_fit` would be all the data.
        self._loaded = client.submit(callable, self._fit, pure=False)
        self.ready: Future[Any] = self._fetching.submit(self._loaded.result)

    @contextlib.contextmanager
    def take(self, seconds: float) -> Iterator[Callable[[Task], Future[Any]]]:
        """Lend a function that submits a task. If its time runs out, its worker is restarted."""
        submitted = []

        def submit(task: Task) -> Future[Any]:
            future = self.client.submit(_on_worker, self._fit, task, seconds, pure=False)
            submitted.append(future)
            return self._fetching.submit(future.result)

        try:
            yield submit
        except (TimeoutError, OutOfTime):
            for future in submitted:
                self._end(future)
            raise
        finally:
            for future in submitted:
                future.release()  # this also frees the thread that fetches it

    def close(self) -> None:
        self._loaded.release()
        self._fetching.shutdown(wait=False)

    def _end(self, future: Any) -> None:
        """Dask can end a running task only with its worker. Nobody waits for the new one."""
        busy = [worker for worker, keys in self.client.processing().items() if future.key in keys]
        future.cancel()

        def restart() -> None:
            with contextlib.suppress(Exception):  # it may have no nanny, or the client be closed
                self.client.restart_workers(busy, raise_for_error=False)

        threading.Thread(target=restart, daemon=True).start()


def _on_worker(fit: Fit, task: Task, seconds: float) -> tuple[bytes, list[Any]]:
    """Run a task. Without a nanny, a worker cannot be restarted to end a fit that is overdue.

    There the fit gets a thread of its own and is left behind, so that it holds up no later fit.
    """
    from distributed import get_worker

    if seconds == math.inf or get_worker().nanny:
        return recording(fit, task)
    with multiprocessing.pool.ThreadPool(1) as thread:
        result = thread.apply_async(recording, (fit, task))
        result.wait(seconds)
        if not result.ready():
            raise OutOfTime
        return result.get()
