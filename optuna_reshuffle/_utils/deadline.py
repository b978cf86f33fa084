"""Give up on a call at a deadline, without a copy of its data in another process."""

import contextvars
import ctypes
import math
import sys
import threading
import time
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
_THREAD = "optuna_reshuffle fit"


class OutOfTime(Exception):
    """The deadline came first."""


def call_until(deadline: float, function: Callable[[], T]) -> T:
    """Return `function()`, or raise `OutOfTime` once `time.time()` reaches the deadline.

    The call is then interrupted as by Ctrl-C. That ends it at its next line of Python, as between
    two boosting rounds or trees. Compiled code runs on until it returns, but nobody waits for it.
    """
    if deadline == math.inf:
        return function()
    if time.time() >= deadline:
        raise OutOfTime
    outcome: dict[str, Any] = {}
    limits = [(library, library.num_threads) for library in _openmp(len(sys.modules))]

    def run() -> None:
        try:
            for library, count in limits:  # OpenMP's limits hold for one thread only
                library.set_num_threads(count)
            outcome["result"] = function()
        except BaseException as error:
            outcome["error"] = error

    context = contextvars.copy_context()
    thread = threading.Thread(target=context.run, args=[run], name=_THREAD, daemon=True)
    thread.start()
    try:
        thread.join(deadline - time.time())
        finished = dict(outcome)
    finally:
        if not outcome:  # Python has no other way to interrupt a thread
            target, error = ctypes.c_ulong(thread.ident or 0), ctypes.py_object(SystemExit)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(target, error)
    outcome = {}  # the error's traceback leads back here, and would keep the call's data alive
    if "result" not in finished:
        raise finished.pop("error", OutOfTime)
    return finished["result"]  # type: ignore[no-any-return]


def stragglers() -> set[threading.Thread]:
    """Return the threads of calls that are still running."""
    return {thread for thread in threading.enumerate() if thread.name == _THREAD}


@lru_cache(maxsize=1)
def _openmp(n_modules: int) -> list[Any]:
    """Looking for libraries is slow, and only an import can bring a new one."""
    return list(ThreadpoolController().select(user_api="openmp").lib_controllers)
