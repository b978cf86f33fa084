"""Real processes, real storages, real deaths. Everything stays on this machine."""

import os
import signal
import time
import uuid
from pathlib import Path

import joblib
import optuna
import pytest
import sqlalchemy
from threadpoolctl import threadpool_info

from optuna_reshuffle import ReshufflingSearchCV
from tests.helpers import X_SPACE, Bowl, luck, python, states

posix = pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")


class Scripted(Bowl):
    """Counts fits across processes, through files, and meets its fate at one of them."""

    def __init__(self, x=0.5, script=None):
        self.x, self.script = x, script

    def fit(self, X, y):
        return self.act(**self.script)

    def act(self, folder, fate=None, at=None, company=1):
        folder, number = Path(folder), 0
        (folder / f"pid-{os.getpid()}").write_text(
            str(max(p["num_threads"] for p in threadpool_info()))
        )
        for _ in range(1200):  # wait for the other processes, so that all take part
            if len(list(folder.glob("pid-*"))) >= company:
                break
            time.sleep(0.05)
        while True:
            try:
                (folder / f"fit-{number}").touch(exist_ok=False)
                break
            except FileExistsError:
                number += 1
        if number == at or at == "always":
            if fate == "interrupt":
                raise KeyboardInterrupt
            os.kill(
                os.getpid() if fate == "kill" else os.getppid(),
                signal.SIGKILL if fate == "kill" else signal.SIGINT,
            )
        return self


def search(folder, storage=None, n_trials=12, n_jobs=None, cv="holdout", **script):
    return ReshufflingSearchCV(
        Scripted(script={"folder": str(folder), **script}),
        X_SPACE,
        n_trials=n_trials,
        confirm_fits=10,
        cv=cv,
        storage=storage,
        study_name="s",
        n_jobs=n_jobs,
    )


def in_new_process(folder, storage, **options):
    call = f"search({str(folder)!r}, {storage!r}, **{options!r}).fit(*luck(scale=0.02))"
    return python("-c", f"from tests.workers.test_workers import *; print({call}.best_score_)")


def assert_whole(study, n_trials):
    finished = [t for t in study.trials if t.state.name in ("COMPLETE", "PRUNED")]
    assert len(finished) == n_trials
    assert "RUNNING" not in states(study)
    started = [t for t in study.trials if t.params]
    assert len({t.params["x"] for t in started}) == len(started)
    assert len({t.user_attrs["split_seed"] for t in started}) == len(started)


@pytest.fixture
def postgres():
    url = os.environ.get("TEST_POSTGRES_URL")
    if not url:
        pytest.skip("no PostgreSQL server: set TEST_POSTGRES_URL")
    name, engine = (
        f"test_{uuid.uuid4().hex}",
        sqlalchemy.create_engine(url, isolation_level="AUTOCOMMIT"),
    )
    with engine.connect() as connection:
        connection.execute(sqlalchemy.text(f"create database {name}"))
        yield engine.url.set(database=name).render_as_string(hide_password=False)
        connection.execute(sqlalchemy.text(f"drop database {name} with (force)"))
    engine.dispose()


@pytest.fixture
def journal(tmp_path):
    return str(tmp_path / "journal.log")


@pytest.fixture
def storage(request):
    return request.getfixturevalue(request.param)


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
    killed = in_new_process(tmp_path, storage, fate="kill", at=5)
    killed.communicate()
    assert killed.returncode == -signal.SIGKILL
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


@pytest.mark.parametrize("storage", ["journal", "postgres"], indirect=True)
def test_two_scripts_start_an_empty_study_together(tmp_path, storage):
    scripts = [
        in_new_process(tmp_path, storage, n_trials=16, cv="rotating", company=2) for _ in range(2)
    ]
    assert [abs(float(script.communicate()[0])) < 0.02 for script in scripts] == [True, True]
    study = search(tmp_path, storage, 16, cv="rotating").fit(*luck(scale=0.02)).study_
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


@posix
def test_ctrl_c_brings_the_workers_trials_home(tmp_path):
    code = f"""from tests.workers.test_workers import *
signal.signal(signal.SIGINT, signal.default_int_handler)
s = search({str(tmp_path)!r}, n_trials=500, n_jobs=2, fate="ctrl-c", at=6)
try:
    s.fit(*luck())
except KeyboardInterrupt:
    print(states(s.study_).count("COMPLETE"))"""
    assert 5 <= int(python("-c", code).communicate()[0]) < 500


def test_a_dead_writers_lock_expires(tmp_path, journal):
    lock = Path(f"{journal}.lock")
    lock.touch()
    os.utime(lock, (0, 0))
    assert_whole(search(tmp_path, journal, 2).fit(*luck()).study_, 2)
