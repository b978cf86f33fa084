"""Fits that kill, hang or fail, and parents that vanish."""

import contextlib
import ctypes
import itertools
import os
import random
import signal
import sqlite3
import time
from pathlib import Path

import optuna
import psutil
import pytest
from optuna.storages import RDBStorage
from sklearn.model_selection import KFold

from optuna_reshuffle import HaltonSampler, ReshufflingSearchCV
from tests.helpers import X_SPACE, Bowl, states
from tests.workers.scripts import exit_code, fit, posix, search, start, wait_until

GRID = {"space": {"x": [0.1, 0.5, 0.9]}, "cv": KFold(2), "reshuffle": False}


class Deadly(Bowl):
    """The best scores lie on the way to the configurations that kill."""

    def fit(self, X, y):
        if self.x < 0.35:
            os.kill(os.getpid(), signal.SIGKILL)
        return self


def deadly(storage, space=X_SPACE, **options):
    return ReshufflingSearchCV(Deadly(), space, storage=storage, confirm_fits=4, **options)


def restarts(function, *arguments):
    for count in range(30):
        if (code := exit_code(start(function, *arguments))) == 0:
            return count
        assert code == -signal.SIGKILL
    pytest.fail("The script never got to its end.")


def reasons(study):
    return [t.user_attrs.get("failure") for t in study.trials if t.state.name == "FAIL"]


@posix
@pytest.mark.filterwarnings("ignore:(?s).*(trials failed|process died)")
def test_a_point_that_has_killed_the_script_fails_only_its_trial_the_next_time(journal):
    assert restarts(fit, deadly(journal, **GRID)) == 1
    fitted = fit(deadly(journal, **GRID))
    assert ["process died" in reason for reason in reasons(fitted.study_)] == [True]
    assert fitted.best_params_ == {"x": 0.5}


@posix
@pytest.mark.filterwarnings("ignore::FutureWarning")  # these names are the ones that Optuna 4 has
def test_a_storage_with_a_heartbeat_retries_the_trial_of_a_dead_process(tmp_path, sqlite):
    retry = optuna.storages.RetryFailedTrialCallback()
    storage = RDBStorage(sqlite, heartbeat_interval=600, failed_trial_callback=retry)
    script = search(tmp_path, storage, 4, fate="kill", at=2)
    assert exit_code(start(fit, script)) == -signal.SIGKILL
    with contextlib.closing(sqlite3.connect(storage.engine.url.database)) as file, file:
        file.execute("update trial_heartbeats set heartbeat = '2000-01-01 00:00:00'")
    study = fit(script).study_
    assert states(study) == ["COMPLETE", "COMPLETE", "FAIL", "COMPLETE", "COMPLETE"]
    lost, again = study.trials[2:4]
    assert again.params == lost.params
    assert again.user_attrs["split_hash"] == lost.user_attrs["split_hash"]


@posix
def test_what_a_resumed_search_shares_with_an_unbroken_one(tmp_path):
    def trials(name, stop=None, **script):
        (folder := tmp_path / name).mkdir()
        whole = search(folder, folder / "journal", 15, **script)
        if script:
            assert exit_code(start(fit, whole)) != 0
        if stop:
            fit(search(folder, folder / "journal", stop))
        return [(t.params, t.value, t.user_attrs["split_hash"]) for t in fit(whole).study_.trials]

    unbroken, killed = trials("unbroken"), trials("killed", fate="kill", at=12)
    assert trials("between two trials", stop=12) == unbroken
    assert killed[:12] == unbroken[:12]
    assert [split for *_, split in killed[:15]] == [split for *_, split in unbroken]
    assert [value is None for _, value, _ in killed] == [n == 12 for n in range(16)]
    assert trials("killed again", fate="kill", at=12) == killed


class Stuck(Bowl):
    def __init__(self, how=None, folder=None):
        self.how, self.folder, self.x = how, folder, 0.3

    def fit(self, X, y):
        Path(self.folder, f"{os.getpid()}-{os.getppid()}").touch()
        if self.how == "python":
            time.sleep(3600)
        if self.how == "compiled":
            ctypes.PyDLL(None).sleep(3600)  # keeps the interpreter's lock, as a C loop may
        if self.how == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        return self


def stuck(folder, ways, **options):
    options = {"cv": KFold(2), "reshuffle": False, "refit": False, **options}
    return ReshufflingSearchCV(Stuck(folder=str(folder)), {"how": ways}, **options)


def pids(folder):
    return [tuple(map(int, path.name.split("-"))) for path in folder.iterdir()]


def alive(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


@posix
@pytest.mark.parametrize(("n_jobs", "more"), [(1, ["crash"]), (2, [])])
@pytest.mark.filterwarnings("ignore:A worker process died")
def test_a_hung_fit_fails_and_the_search_goes_on(tmp_path, n_jobs, more):
    ways = ["python", "compiled", "well", *more]
    with pytest.warns(Warning, match="failed"):
        fitted = fit(stuck(tmp_path, ways, trial_timeout=1, n_jobs=n_jobs))
    found = {t.params["how"]: t.user_attrs.get("failure") for t in fitted.study_.trials}
    assert "trial_timeout is 1 seconds" in found["python"]
    assert found["compiled"] == found["python"]
    assert all("process died" in found[way] for way in more)
    assert fitted.best_params_ == {"how": "well"}
    assert sum(alive(pid) for pid, _ in pids(tmp_path)) <= n_jobs  # idle, for the next search


def test_a_time_limit_changes_no_result():
    def results(**options):
        options = {"n_trials": 4, "confirm_fits": 8, "cv": 2, "random_state": 0, **options}
        fitted = fit(ReshufflingSearchCV(Bowl(), X_SPACE, **options))
        return [t.value for t in fitted.study_.trials], fitted.best_params_, fitted.best_score_

    assert results(trial_timeout=600) == results()


@posix
def test_workers_and_their_fits_end_with_a_killed_parent(tmp_path):
    script = stuck(tmp_path, ["python"], cv="holdout", reshuffle=True, n_jobs=2, trial_timeout=600)
    parent = start(fit, script)
    try:
        wait_until(lambda: len(pids(tmp_path)) == 2)
    finally:
        parent.kill()
    family = set(itertools.chain(*pids(tmp_path))) - {parent.pid}
    assert len(family) == 2
    wait_until(lambda: not any(map(alive, family)))


class Fragile(Bowl):
    def fit(self, X, y):
        if (
            self.x < 1e-6 or random.Random(self.x).random() < 0.8
        ):  # in no pattern that a sampler could learn
            raise ValueError("It broke.")
        return self


@pytest.mark.filterwarnings("ignore:(?s).*(trials failed|process died)")
def test_a_space_that_mostly_fails_is_searched_to_the_end():
    options = {"n_trials": 30, "confirm_fits": 0, "refit": False}
    waits = []
    for seed in range(30):
        sampler = HaltonSampler(seed=seed)
        study = fit(ReshufflingSearchCV(Fragile(), X_SPACE, sampler=sampler, **options)).study_
        assert len(study.trials) == 30
        waits.append(states(study).index("COMPLETE"))
    assert max(waits) > 10


def test_a_space_that_always_fails_raises_the_cause_early():
    space = {"x": optuna.distributions.FloatDistribution(0, 1e-7)}
    hopeless = ReshufflingSearchCV(Fragile(), space, n_trials=1000)
    with pytest.raises(ValueError, match="It broke"):
        fit(hopeless)
    assert states(hopeless.study_) == ["FAIL"] * 30
