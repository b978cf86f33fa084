"""Give up on a call at a deadline, without a copy of its data in another process."""

import contextvars
import ctypes
import math
import sys
import threading
import time
import traceback
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from joblib import parallel_config
from joblib.parallel import get_active_backend
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
_THREAD = "optuna_reshuffle fit"
# Until another look for a safe moment, and until another interruption if one was swallowed. Shorter
# ends a call sooner, and disturbs its cleaning up more.
_LOOK_SECONDS, _AGAIN_SECONDS = 0.005, 0.5


class Limits(NamedTuple):
    deadline: float = math.inf  # the `time.time()` at which any fit is interrupted
    fit_seconds: float = math.inf  # after which a single fit is
    boosting_seconds: float = math.inf  # after which a booster is cut off, and keeps its model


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
    n_jobs = get_active_backend()[1]

    def run() -> None:
        try:
            for library, count in limits:  # OpenMP's limits hold for one thread only
                library.set_num_threads(count)
            with parallel_config(n_jobs=n_jobs):
                outcome["result"] = function()
        except BaseException as error:
            outcome["error"] = error

    context = contextvars.copy_context()
    thread = threading.Thread(target=context.run, args=[run], name=_THREAD, daemon=True)
    thread.start()
    try:
        thread.join(min(deadline - time.time(), threading.TIMEOUT_MAX))
        finished = dict(outcome)
    finally:
        if not outcome:
            threading.Thread(target=_interrupt, args=[thread], daemon=True).start()
    outcome = {}  # the error's traceback leads back here, and would keep the call's data alive
    if "result" not in finished:
        raise finished.pop("error", OutOfTime)
    return finished["result"]  # type: ignore[no-any-return]


def _interrupt(thread: threading.Thread) -> None:
    """Python has no gentler way to end a thread."""
    while thread.is_alive() and (frame := sys._current_frames().get(thread.ident or 0)):
        stack = [
            (f.f_globals.get("__name__"), f.f_code.co_name) for f, _ in traceback.walk_stack(frame)
        ]
        # XGBoost reads data through callbacks, and an exception inside one corrupts its memory.
        inside = [name for module, name in stack if str(module).startswith("xgboost.")]
        if safe := (not inside or "update" in inside):
            target, error = ctypes.c_ulong(thread.ident or 0), ctypes.py_object(SystemExit)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(target, error)
        del frame
        thread.join(_AGAIN_SECONDS if safe else _LOOK_SECONDS)


def stragglers() -> set[threading.Thread]:
    """Return the threads of calls that are still running."""
    return {thread for thread in threading.enumerate() if thread.name == _THREAD}


@lru_cache(maxsize=1)
def _openmp(n_modules: int) -> list[Any]:
    """Looking for libraries is slow, and only an import can bring a new one."""
    return list(ThreadpoolController().select(user_api="openmp").lib_controllers)
