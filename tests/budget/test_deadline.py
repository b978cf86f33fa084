import math
import threading
import time
import weakref

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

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
