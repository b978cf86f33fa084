"""Real processes, real storages, real deaths. Everything stays on this machine."""

import math
import os
import signal
from pathlib import Path

import joblib
import optuna
import pytest

from optuna_reshuffle import ReshufflingSearchCV
from optuna_reshuffle._workers.journal import _Lock
from tests.helpers import X_SPACE, Bowl, luck, states
from tests.workers.scripts import assert_whole, exit_code, fit, posix, search, start, wait_until


@pytest.mark.parametrize("memory", [None, optuna.storages.InMemoryStorage(), "sqlite:///:memory:"])
def test_processes_lose_no_trial_and_prune(tmp_path, memory, monkeypatch):
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    fitted = (
        search(tmp_path, memory, 16, n_jobs=2, cv=4, company=2)
        .set_params(refit=False)
        .fit(*luck(scale=0.02))
    )
    assert_whole(fitted.study_, 16)
    assert "PRUNED" in states(fitted.study_)
    threads = {path.name: int(path.read_text()) for path in tmp_path.glob("pid-*")}
    assert len(threads) == 2
    assert f"pid-{os.getpid()}" not in threads
    assert max(threads.values()) <= max(joblib.cpu_count() // 2, 1)


class Tracked(list):
    sent = 0

    def __reduce__(self):
        Tracked.sent += 1
        return list, (list(self),)


def test_data_travels_once_per_worker_and_stage():
    X, y = luck()
    ReshufflingSearchCV(Bowl(), X_SPACE, n_trials=12, n_jobs=2).fit(Tracked(X.tolist()), y)
    assert Tracked.sent == 4


@posix
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_dask_cluster_survives_a_killed_worker(tmp_path):
    from distributed import Client, LocalCluster

    settings = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",  # a free port, since other tests start clusters too
        "scheduler_kwargs": {"dashboard": False},
    }
    with (
        LocalCluster(**settings) as cluster,
        Client(cluster),
        joblib.parallel_config(backend="dask"),
    ):
        fitted = (
            search(tmp_path, n_jobs=2, company=2, fate="kill", at=4)
            .set_params(refit=False)
            .fit(*luck())
        )
    assert_whole(fitted.study_, 12)
    assert states(fitted.study_).count("FAIL") == 1
    assert not any(f":{os.getpid()}:" in t.user_attrs["worker"] for t in fitted.study_.trials)


@posix
def test_a_killed_worker_does_not_end_the_search(tmp_path):
    with pytest.warns(UserWarning, match="worker process died"):
        fitted = search(tmp_path, n_jobs=2, fate="kill", at=4).fit(*luck())
    assert_whole(fitted.study_, 12)
    assert len(fitted.cv_results_["params"]) == 12


@posix
@pytest.mark.filterwarnings("ignore:A worker process died")
def test_workers_that_always_die_end_the_search_but_not_this_process(tmp_path):
    with pytest.raises(RuntimeError, match="worker process"):
        search(tmp_path, n_trials=1, n_jobs=2, fate="kill", at="always").fit(*luck())


@posix
@pytest.mark.parametrize("storage", ["sqlite", "journal", "postgres"], indirect=True)
def test_sigkill_then_resume(tmp_path, storage):
    assert exit_code(start(fit, search(tmp_path, storage, fate="kill", at=5))) == -signal.SIGKILL
    study = search(tmp_path, storage).fit(*luck(scale=0.02)).study_
    assert states(study) == ["COMPLETE"] * 5 + ["FAIL"] + ["COMPLETE"] * 7
    assert study.trials[5].user_attrs["failure"] == "interrupted"
    assert_whole(study, 12)


def test_a_trial_running_elsewhere_is_left_alone_and_not_counted(tmp_path, journal):
    study = search(tmp_path, journal, 2).fit(*luck()).study_
    study.ask().set_user_attr("worker", "another-host:1:token")
    assert (
        states(search(tmp_path, journal, 4).fit(*luck()).study_)
        == ["COMPLETE"] * 2 + ["RUNNING"] + ["COMPLETE"] * 2
    )


@posix
@pytest.mark.parametrize("storage", ["journal", "postgres"], indirect=True)
def test_two_scripts_start_an_empty_study_together(tmp_path, storage):
    script = search(tmp_path, storage, 16, cv="rotating", company=2)
    assert list(map(exit_code, [start(fit, script), start(fit, script)])) == [0, 0]
    study = fit(script).study_
    assert abs(script.best_score_) < 0.02
    trials = [t for t in study.trials if t.state.name == "COMPLETE"]
    assert len({t.params["x"] for t in trials}) == len(trials) >= 16
    assert len(trials) <= 17  # a trial that was under way when the other script began is extra
    assert len({t.user_attrs["worker"] for t in trials}) == 2
    assert len({t.user_attrs["split_seed"] for t in trials}) == len(trials)
    assert len({t.user_attrs["split_hash"] for t in trials}) == 5  # one partition, agreed on


def test_ctrl_c_keeps_finished_trials_and_costs_no_budget(tmp_path, journal):
    interrupted = search(tmp_path, journal, 5, fate="interrupt", at=3)
    with pytest.raises(KeyboardInterrupt):
        interrupted.fit(*luck())
    assert states(interrupted.study_) == ["COMPLETE"] * 3 + ["FAIL"]
    assert_whole(interrupted.fit(*luck()).study_, 5)


def interrupt(script):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    with pytest.raises(KeyboardInterrupt):
        fit(script)
    assert 5 <= states(script.study_).count("COMPLETE") < 500
    assert "RUNNING" not in states(script.study_)


@posix
def test_ctrl_c_brings_the_workers_trials_home(tmp_path):
    script = search(tmp_path, n_trials=500, n_jobs=2, fate="ctrl-c", at=6)
    assert exit_code(start(interrupt, script)) == 0


def test_a_dead_writers_lock_expires(tmp_path, journal):
    lock = Path(f"{journal}.lock")
    lock.touch()
    os.utime(lock, (0, 0))
    assert_whole(search(tmp_path, journal, 2).fit(*luck()).study_, 2)


def hold(journal):
    Path(journal).touch()
    _Lock(journal).acquire()
    signal.pause()


@posix
def test_a_lock_is_taken_over_as_soon_as_its_owner_is_dead(journal, monkeypatch):
    monkeypatch.setattr("optuna_reshuffle._workers.journal._LOCK_SECONDS", math.inf)
    owner, lock = start(hold, journal), Path(f"{journal}.lock")
    try:
        wait_until(lambda: lock.exists() and lock.read_text())
        os.utime(lock, (0, 0))
        assert not _Lock(journal)._expired()
    finally:
        owner.kill()
        owner.join()
    assert _Lock(journal)._expired()
