"""Dask clusters for tests."""

import contextlib

import joblib
from distributed import Client

# Tests run side by side, and Dask takes its usual port even with `dashboard_address=None`.
ON_FREE_PORTS = {
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "scheduler_kwargs": {"dashboard": False},
}


@contextlib.contextmanager
def dask_in_this_process(n_threads):
    """Yield the client of one worker, which has no nanny."""
    options = {"n_workers": 1, "threads_per_worker": n_threads, **ON_FREE_PORTS}
    with (
        Client(processes=False, protocol="tcp", **options) as client,
        joblib.parallel_config(backend="dask"),
    ):
        yield client
