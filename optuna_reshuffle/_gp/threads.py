"""Run the GP on one thread."""

import contextlib
import functools
import threading
from collections.abc import Iterator

from threadpoolctl import ThreadpoolController

_lock = threading.RLock()


@functools.cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """Matrices this small only get slower with threads, and results would depend on their number.

    The limit is per process; the lock keeps two threads from restoring each other's setting.
    """
    with _lock:
        threaded = any(library.num_threads != 1 for library in _blas().lib_controllers)
        with _blas().limit(limits=1) if threaded else contextlib.nullcontext():
            yield
