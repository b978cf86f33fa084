import math
import threading
import time
import weakref

import numpy as np
import pytest
from joblib import effective_n_jobs, parallel_config
from threadpoolctl import threadpool_info, threadpool_limits
from xgboost import XGBClassifier

from optuna_reshuffle._utils.deadline import OutOfTime, call_until, stragglers


def soon():
    return time.time() + 0.05


def test_results_and_errors_come_back_and_leave_nothing_alive():
    assert call_until(time.time() + 60, lambda: 3) == 3
    assert call_until(math.inf, threading.current_thread) is threading.current_thread()
    data = []

    def failing():
        rows = np.zeros(3)
        data.append(weakref.ref(rows))
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        call_until(time.time() + 60, failing)
    for thread in stragglers():
        thread.join(30)
    assert data[0]() is None


def test_a_python_loop_is_ended_even_if_it_catches_exceptions():
    def endless():
        while True:
            try:  # noqa: SIM105
                time.sleep(0.001)
            except Exception:
                pass

    with pytest.raises(OutOfTime):
        call_until(soon(), endless)
    for thread in stragglers():
        thread.join(30)
    assert not stragglers()


def test_compiled_code_is_not_waited_for():
    lock = threading.Lock()
    with lock:
        with pytest.raises(OutOfTime):
            call_until(time.time() + 0.5, lock.acquire)
        [thread] = stragglers()
    thread.join(30)
    assert not thread.is_alive()


def test_the_callers_thread_limits_hold():
    def openmp():
        return {p["num_threads"] for p in threadpool_info() if p["user_api"] == "openmp"}

    with threadpool_limits(3, user_api="openmp"):
        assert call_until(time.time() + 60, openmp) == {3}
    with parallel_config(n_jobs=2):
        assert call_until(1e300, lambda: effective_n_jobs(None)) == 2


def test_xgboost_survives_an_interruption_at_any_moment():
    X = np.random.default_rng(0).normal(size=(10_000, 10))
    endless = XGBClassifier(n_jobs=1, n_estimators=10**7, max_depth=1)
    for seconds in np.linspace(0.001, 0.04, 12):
        with pytest.raises(OutOfTime):
            call_until(time.time() + seconds, lambda: endless.fit(X, X[:, 0] > 0))
        for thread in stragglers():
            thread.join(30)
    assert not stragglers()
