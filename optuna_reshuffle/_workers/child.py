"""A process that runs one function on request, and is killed if a call takes too long.

Nothing gentler stops a fit that hangs in compiled code. It is a plain subprocess because
`multiprocessing` would import the user's script again, and is forbidden inside Dask's workers.
"""

import contextlib
import faulthandler
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
import warnings
import weakref
from collections.abc import Callable
from typing import IO, Any

from optuna_reshuffle._workers.portable import dumps, loads
from optuna_reshuffle._workers.processes import end_with

_GRACE_SECONDS = 5  # after its limit a child ends itself, in case nobody is left to kill it
# Answers take the place of standard output, so whatever is printed goes to standard error.
_START = f"""import os, pickle, sys
answers = os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)
sys.path[:], parent = pickle.load(sys.stdin.buffer)
from {__name__} import serve
serve(sys.stdin.buffer, answers, parent)"""


class Child:
    """The function, with any data inside it, is sent once. Starting takes no call's time."""

    def __init__(self, function: Callable[..., Any]) -> None:
        pickled = dumps(function)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # so that the processes that a fit starts are killed with it
        )
        self.close = weakref.finalize(self, _close, self._process)
        self._exchange((sys.path, os.getpid()), pickled)

    def call(self, seconds: float, *arguments: Any) -> tuple[Any, float]:
        """Return the result and the time that it took, or raise `Overdue`."""
        request, start = dumps((seconds, arguments)), time.monotonic()
        timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), _kill, [self._process])
        timer.daemon = True
        timer.start()
        try:
            result = self._exchange(request)
        except ChildProcessError:
            if time.monotonic() - start >= seconds:
                raise Overdue from None
            raise
        finally:
            timer.cancel()
            if time.monotonic() - start >= seconds:  # it may have been killed just as it answered
                self.close()
        return result, time.monotonic() - start

    def _exchange(self, *messages: Any) -> Any:
        requests, answers = self._process.stdin, self._process.stdout
        assert requests is not None
        assert answers is not None
        try:
            for message in messages:
                _send(requests, message)
            answer = pickle.load(answers)
        except (EOFError, OSError, pickle.UnpicklingError):
            self.close()
            raise ChildProcessError(
                f"The fit's process died with exit code {self._process.returncode}, perhaps for "
                "lack of memory."
            ) from None
        except BaseException:
            self.close()
            raise
        result, error, caught = loads(answer)
        for warning in caught:
            warnings.warn_explicit(*warning)
        if error is not None:
            raise error
        return result


class Overdue(Exception):
    """The call was stopped. A TimeoutError could also be the function's own."""


def _kill(process: "subprocess.Popen[bytes]") -> None:
    if sys.platform != "win32" and process.returncode is None:
        with contextlib.suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()


def _close(process: "subprocess.Popen[bytes]") -> None:
    _kill(process)
    with contextlib.suppress(OSError), process:  # closes the pipes, and waits
        pass


def _send(pipe: IO[bytes], message: Any) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def serve(requests: IO[bytes], answers: IO[bytes], parent: int) -> None:
    if sys.platform != "win32":  # where a launcher may stand between the two
        end_with(parent)
    function = loads(pickle.load(requests))
    _send(answers, dumps((None, None, [])))
    with contextlib.suppress(EOFError, BrokenPipeError):
        while True:
            seconds, arguments = loads(pickle.load(requests))
            # This timer works even while compiled code keeps all of Python's threads waiting.
            faulthandler.dump_traceback_later(min(seconds, 1e9) + _GRACE_SECONDS, exit=True)
            answer = _answer(function, arguments)
            faulthandler.cancel_dump_traceback_later()
            sys.stdout.flush()
            _send(answers, answer)


def _answer(function: Callable[..., Any], arguments: tuple[Any, ...]) -> bytes:
    with warnings.catch_warnings(record=True, action="default") as log:
        try:
            result, failure = function(*arguments), None
        except BaseException as error:
            result, failure = None, _sendable(error)
    caught = [(str(w.message), w.category, w.filename, w.lineno) for w in log or ()]
    return dumps((result, failure, caught))


def _sendable(error: BaseException) -> BaseException:
    where = "".join(traceback.format_tb(error.__traceback__))
    try:
        loads(dumps(error))
    except Exception:
        error = RuntimeError(repr(error))
    error.add_note(f"In the fit's own process:\n{where}")
    return error
