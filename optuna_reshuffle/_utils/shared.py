"""Settings of the whole process, which several fits may want at the same time."""

import contextlib
import threading
from collections.abc import Callable
from typing import Any


class Shared:
    """A context that the first of several overlapping blocks enters, and the last one leaves."""

    def __init__(self, context: Callable[[], contextlib.AbstractContextManager[Any]]) -> None:
        self._context, self._stack = context, contextlib.ExitStack()
        self._lock, self._users = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._stack.enter_context(self._context())
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._stack.close()
