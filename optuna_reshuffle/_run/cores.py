"""How many fits run at once."""

import contextlib
import multiprocessing.pool
import threading
from pathlib import Path

import joblib
import psutil

_WORKER_BYTES = 500 * 2**20  # A worker needs this much for its libraries and its model,
_COPIES = 4  # and this many times the size of the rows that it trains on.
_LIMIT = Path("/sys/fs/cgroup/memory.max")  # Linux states a container's memory here.


def count_workers(n_jobs: int | None) -> int:
    """Return how many fits run at once. joblib's Dask backend alone would ignore `n_jobs`."""
    with joblib.parallel_config() as config:
        asked = config["n_jobs"] if n_jobs is None else n_jobs
    available: int = joblib.effective_n_jobs(n_jobs)
    return min(available, asked) if isinstance(asked, int) and asked > 0 else available


def free_cores(data_bytes: int) -> int | None:
    """Return `n_jobs` for all the cores that this process may use and has the memory for.

    It is 1 inside another parallel job, and otherwise None where joblib's settings decide.
    """
    with joblib.parallel_config() as config:
        configured = isinstance(config["n_jobs"], int) or count_workers(None) > 1
    if multiprocessing.parent_process() or threading.current_thread() != threading.main_thread():
        return 1
    room = _free_bytes() // (_WORKER_BYTES + _COPIES * data_bytes)
    return None if configured else max(min(joblib.cpu_count(), int(room)), 1)


def _free_bytes() -> int:
    """psutil sees the host's memory, and not a container's limit."""
    free = int(psutil.virtual_memory().available)
    with contextlib.suppress(OSError, ValueError):  # there is no such file, or it says "max"
        free = min(free, int(_LIMIT.read_text()) - psutil.Process().memory_info().rss)
    return free
