"""Fits that kill, hang or fail, and parents that vanish."""

import contextlib
import ctypes
import itertools
import os
import random
import signal
import socket
import sqlite3
import time
import uuid
from pathlib import Path

import optuna
import psutil
import pytest
from optuna.pruners import NopPruner
from optuna.storages import RDBStorage
from sklearn.model_selection import KFold

from optuna_reshuffle import HaltonSampler, ReshufflingSearchCV
from optuna_reshuffle._study.records import WORKER_DIED
from optuna_reshuffle._workers import worker
from optuna_reshuffle._workers.job import Job
from optuna_reshuffle._workers.storage import open_storage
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
@pytest.mark.filterwarnings("ignore:(?s).*(trials|fits) failed")
def test_a_point_that_kills_the_script_twice_is_given_up(journal):
    assert restarts(fit, deadly(journal, **GRID)) == 2
    fitted = fit(deadly(journal, **GRID))
    assert reasons(fitted.study_) == ["interrupted", WORKER_DIED]
    assert fitted.best_params_ == {"x": 0.5}


@posix
@pytest.mark.filterwarnings("ignore:(?s).*(trials|fits) failed")
def test_the_sampler_keeps_out_of_a_region_that_kills_the_script(journal):
    restarts(fit, deadly(journal, n_trials=25))
    fitted = fit(deadly(journal, n_trials=25))
    assert WORKER_DIED in reasons(fitted.study_)
    assert states(fitted.study_)[-10:].count("FAIL") <= 2
    assert 0.35 <= fitted.best_params_["x"] < 0.5


def on_a_new_host(url):
    name = uuid.uuid4().hex
    socket.gethostname = lambda: name
    storage = RDBStorage(url, heartbeat_interval=60)
    with contextlib.closing(sqlite3.connect(storage.engine.url.database)) as file, file:
        file.execute("update trial_heartbeats set heartbeat = '2000-01-01 00:00:00'")
    fit(deadly(storage, study_name="s", **GRID))


@posix
def test_so_it_is_if_only_a_heartbeat_tells_of_the_deaths(sqlite):
    assert restarts(on_a_new_host, sqlite) == 2
    assert reasons(optuna.load_study(study_name="s", storage=sqlite)) == [None, None, WORKER_DIED]


@posix
@pytest.mark.filterwarnings("ignore::FutureWarning")  # these names are the ones that Optuna 4 has
def test_a_storage_retries_the_trial_of_a_dead_process(tmp_path, sqlite):
    retry = optuna.storages.RetryFailedTrialCallback()
    storage = RDBStorage(sqlite, heartbeat_interval=600, failed_trial_callback=retry)
    script = search(tmp_path, storage, 4, fate="kill", at=2)
    assert exit_code(start(fit, script)) == -signal.SIGKILL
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
def test_a_hung_fit_fails_and_the_search_goes_on(tmp_path, n_jobs, more):
    ways = ["python", "compiled", "well", *more]
    with pytest.warns(Warning, match="failed"):
        fitted = fit(stuck(tmp_path, ways, trial_timeout=1, n_jobs=n_jobs))
    found = {t.params["how"]: t.user_attrs.get("failure") for t in fitted.study_.trials}
    assert "trial_timeout is 1 seconds" in found["python"]
    assert found["compiled"] == found["python"]
    assert all("process died" in found[way] for way in more)
    assert fitted.best_params_ == {"how": "well"}
    assert not any(alive(pid) for pid, _ in pids(tmp_path))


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
    assert len(family) == 4
    wait_until(lambda: not any(map(alive, family)))


def test_a_worker_on_another_machine_ends_when_its_parent_falls_silent(journal, monkeypatch):
    monkeypatch.setattr(worker, "PULSE_SECONDS", 0.02)
    study = optuna.create_study(storage=(storage := open_storage(journal)))
    job = Job(lambda trial: 0, storage, study.study_name, HaltonSampler(), NopPruner(), 2000, 0)
    worker.work(job, worker.Parent("another-host:1:token", "."), 0)
    assert len(study.trials) < 2000


class Fragile(Bowl):
    def fit(self, X, y):
        if (
            self.x < 1e-6 or random.Random(self.x).random() < 0.8
        ):  # in no pattern that a sampler could learn
            raise ValueError("It broke.")
        return self


@pytest.mark.filterwarnings("ignore:(?s).*(trials|fits) failed")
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
