"""Let a fit in another process ask the pruner, which stays with the study in this one."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from optuna_reshuffle._fitting.task import Report

Send = Callable[[Any], Any]
Receive = Callable[[], Any]


_own_end: list[Any] = []  # In a worker process, this holds its end of the pipe to the caller.


def connect(end: Any) -> None:
    """Run this in a worker process as it starts, with the second end of a pipe."""
    _own_end[:] = [end]


@contextlib.contextmanager
def to_process(pipe: tuple[Any, Any], report: Report) -> Iterator[Report]:
    """Yield a `Report` that can be sent to the process which is connected to this pipe."""
    ours, theirs = pipe
    with _answering(report, ours.recv, ours.send, theirs.send):
        yield _ask_by_pipe


@contextlib.contextmanager
def to_cluster(client: Any, report: Report) -> Iterator[Report]:
    """Yield a `Report` that can be sent to a Dask worker."""
    from distributed import Queue

    new: Any = partial(Queue, client=client)
    with (
        contextlib.closing(new()) as questions,
        contextlib.closing(new()) as answers,
        _answering(report, questions.get, answers.put, questions.put),
    ):
        yield partial(_ask, questions.put, answers.get)


def _ask_by_pipe(step: int, score: float) -> bool:
    [end] = _own_end
    return _ask(end.send, end.recv, step, score)


def _ask(send: Send, receive: Receive, step: int, score: float) -> bool:
    send([int(step), float(score)])
    return bool(receive())


@contextlib.contextmanager
def _answering(report: Report, receive: Receive, send: Send, wake: Send) -> Iterator[None]:
    def answer() -> None:
        while question := receive():
            send(bool(report(*question)))

    thread = threading.Thread(target=answer, daemon=True)
    thread.start()
    try:
        yield
    finally:
        wake([])
        thread.join()
