"""Decide for a while what Ctrl-C does."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def on_ctrl_c(action: Callable[[], None]) -> Iterator[None]:
    """Call this in place of raising KeyboardInterrupt, unless someone else handles Ctrl-C."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    try:
        signal.signal(signal.SIGINT, lambda *_: action())
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
