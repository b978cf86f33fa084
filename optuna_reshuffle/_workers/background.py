"""Chores that go on beside a trial."""

import contextlib
import functools
import os
import threading
import time
from collections.abc import Callable, Iterator

_LOOK_SECONDS = 0.5  # between looks at the parent: shorter ends an orphan sooner, and wakes more


@contextlib.contextmanager
def every(seconds: float, call: Callable[[], None]) -> Iterator[None]:
    """Call a function again and again in the background."""
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(seconds):
            call()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


@functools.cache
def end_with(parent: int) -> None:
    """End this process, busy or idle, once the process that started it is gone."""

    def watch() -> None:
        while os.getppid() == parent:  # an orphan is given a new one
            time.sleep(_LOOK_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
