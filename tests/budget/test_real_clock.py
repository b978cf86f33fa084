"""The budget on a real clock. The limits are loose, and what they guard against takes minutes."""

import contextlib
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from catboost import CatBoostRegressor
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, make_scorer

from optuna_reshuffle import ReshufflingSearchCV
from tests.helpers import C_SPACE, X_SPACE, Bowl, luck, states
from tests.workers.scripts import exit_code, posix, start, wait_until
from tests.workers.test_survival import alive

pytestmark = pytest.mark.filterwarnings("ignore:(The search took|time_budget=.* is too short)")


class Sleepy(Bowl):
    def __init__(self, x=0.5, seconds=0.0):
        self.x, self.seconds = x, seconds

    def fit(self, X, y):
        time.sleep(self.seconds)
        return self


class SleepsOnce(Bowl):
    """Only its first fit hangs, since on a slow machine a later trial may get no limit."""

    def __init__(self, x=0.5, marker=None):
        self.x, self.marker = x, marker

    def fit(self, X, y):
        with contextlib.suppress(FileExistsError):
            self.marker.touch(exist_ok=False)
            time.sleep(600)
        return self


def test_a_fit_that_sleeps_for_ever_is_ended(tmp_path):
    options = {"time_budget": 20, "n_trials": 4, "confirm_fits": 0, "random_state": 0}
    search = ReshufflingSearchCV(SleepsOnce(marker=tmp_path / "slept"), X_SPACE, **options)
    assert "out_of_time" in search.fit(*luck()).trials_[0].user_attrs
    assert "COMPLETE" in states(search.study_)


def test_a_slow_scorer_gets_the_best_trials_as_its_ensemble():
    def slow(y, labels):
        time.sleep(0.1)
        return accuracy_score(y, labels)

    options = {"scoring": make_scorer(slow), "ensemble_size": 20, "time_budget": 3}
    search, began = ReshufflingSearchCV(LogisticRegression(), C_SPACE, **options), time.monotonic()
    search.set_params(random_state=0).fit(*make_classification(random_state=0))
    assert time.monotonic() - began < 15
    assert "no time to score averages" in search.ensemble_.notes[-1]


def test_catboost_ends_by_itself_and_leaves_nothing_running():
    X, quiet = np.random.default_rng(0).normal(size=(3000, 60)), {"allow_writing_files": False}
    model = CatBoostRegressor(iterations=60, early_stopping_rounds=30, verbose=0, **quiet)
    before, began = threading.enumerate(), time.monotonic()
    search = ReshufflingSearchCV(model, {"depth": [2, 12]}, time_budget=1.5, random_state=0)
    assert search.set_params(estimator__thread_count=1).fit(X, X[:, 0]).predict(X).shape == (3000,)
    assert time.monotonic() - began < 20
    assert set(threading.enumerate()) <= set(before)
    with ThreadPoolExecutor() as threads:  # which fails once the interpreter is shutting down
        assert threads.submit(int).result() == 0


class Announced(RandomForestRegressor):
    def fit(self, X, y):
        with open(os.path.join(os.environ["FOLDER"], str(os.getpid())), "w"):
            return super().fit(X, y)


def grow_until_interrupted(folder):
    os.environ["FOLDER"] = str(folder)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    search = ReshufflingSearchCV(Announced(10**6), {"max_depth": [None]}, time_budget=600)
    with pytest.raises(KeyboardInterrupt):
        search.fit(*luck(2000))
    assert states(search.study_) == ["FAIL"]
    assert not any(alive(int(path.name)) for path in folder.iterdir())


@posix
def test_ctrl_c_ends_a_growing_forest(tmp_path):
    script = start(grow_until_interrupted, tmp_path)
    wait_until(lambda: list(tmp_path.iterdir()))
    os.kill(script.pid, signal.SIGINT)
    assert exit_code(script) == 0
