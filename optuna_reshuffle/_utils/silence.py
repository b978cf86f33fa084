"""Hide one thread's warnings, and leave the session's warning filters as they were.

`warnings.catch_warnings` can do neither among threads. It swaps one list that all threads share, so
blocks that overlap hide each other's warnings, and can leave each other's filters behind.
"""

import contextlib
import threading
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

_thread = threading.local()  # Its `hidden` collects the thread's warnings inside `silenced`.
_lock = threading.RLock()
_saved = contextlib.ExitStack()  # Closing it restores the session's filters.
_n_open = 0  # The blocks of `restoring_filters` that are open, in all threads together.


class _ByThread(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return getattr(_thread, "hidden", None) is not None


class _InSilencedThread(Warning, metaclass=_ByThread):
    """As a filter's category, this matches any warning of a thread that is inside `silenced`."""


def _hide_or_show(show: Any, message: Any, *origin: Any, **options: Any) -> None:
    if (hidden := getattr(_thread, "hidden", None)) is None:
        show(message, *origin, **options)
    else:
        hidden[str(message), *origin[:3]] = None


@contextlib.contextmanager
def restoring_filters() -> Iterator[None]:
    """Restore the warning filters when the last such block, of any thread, has ended.

    Put it around work in threads, since scikit-learn and pandas use `catch_warnings` there.
    """
    global _n_open
    try:
        with _lock:
            _n_open += 1
            if _n_open == 1:
                _saved.enter_context(warnings.catch_warnings())
            # What `silenced` needs is set here, so that libraries save and restore it too.
            if warnings.filters[:1] != [("always", None, _InSilencedThread, None, 0)]:
                warnings.simplefilter("always", _InSilencedThread)
            if getattr(warnings.showwarning, "func", None) is not _hide_or_show:
                warnings.showwarning = partial(_hide_or_show, warnings.showwarning)
        yield
    finally:
        with _lock:
            _n_open -= 1
            if not _n_open:
                _saved.close()


@contextlib.contextmanager
def silenced() -> Iterator[dict[Any, None]]:
    """Hide this thread's warnings. Each becomes a key: its text, category, file and line."""
    outer = getattr(_thread, "hidden", None)
    with restoring_filters():
        try:
            _thread.hidden = {}
            yield _thread.hidden
        finally:
            _thread.hidden = outer
