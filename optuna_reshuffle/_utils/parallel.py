"""Run many calls of one function, whose data may be large."""

import copy
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor
from typing import Any

from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed


def call_all(function: Callable[..., Any], tasks: Sequence[Any], n_jobs: int | None) -> list[Any]:
    """Return `function(*task)` for each task, or the exception that it raised."""
    workers = min(effective_n_jobs(n_jobs), len(tasks)) or 1
    # One batch per worker, so that the data travels once.
    jobs = [delayed(_batch)(function, tasks[w::workers]) for w in range(workers)]
    try:
        batches = Parallel(workers)(jobs)
    except BrokenExecutor:  # a worker died; once may be chance
        batches = Parallel(workers)(jobs)
    return [batches[i % workers][i // workers] for i in range(len(tasks))]


def _batch(function: Callable[..., Any], tasks: Sequence[Any]) -> list[Any]:
    results = []
    for task in tasks:
        try:
            results.append(function(*task))
        except Exception as error:
            results.append(_portable(error))
    return results


def _portable(error: Exception) -> Exception:
    """An exception that cannot be rebuilt from its arguments would break the pool of workers."""
    try:
        copy.copy(error)
    except Exception:
        return RuntimeError(repr(error))
    return error
