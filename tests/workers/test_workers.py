"""Real processes, real storages, real deaths. Everything stays on this machine."""

import os
import signal
import socket
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import optuna
import pytest

from optuna_reshuffle import ReshufflingSearchCV
from tests.helpers import X_SPACE, Bowl, luck, states
from tests.workers.scripts import assert_whole, exit_code, fit, posix, search, start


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


def test_data_is_pickled_once():
    X, y = luck()
    ReshufflingSearchCV(Bowl(), X_SPACE, n_trials=12, n_jobs=2).fit(Tracked(X.tolist()), y)
    assert Tracked.sent == 1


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
    assert states(study) == ["COMPLETE"] * 5 + ["RUNNING"] + ["COMPLETE"] * 7


def test_a_trial_running_elsewhere_is_left_alone_and_not_counted(tmp_path, journal):
    study = search(tmp_path, journal, 2).fit(*luck()).study_
    study.ask().set_user_attr("worker", f"{socket.gethostname()}:1:token")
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
    assert len(trials) <= 18  # one that was under way when the other script began, or a last race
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


def test_a_dead_writers_lock_expires(tmp_path, journal, monkeypatch):
    monkeypatch.setattr("optuna_reshuffle._run.storage._LOCK_SECONDS", 3)
    Path(f"{journal}.lock").touch()
    with warnings.catch_warnings(action="ignore"):
        assert_whole(search(tmp_path, journal, 2).fit(*luck()).study_, 2)


def test_a_quasi_random_sequence_goes_on_when_workers_resume(journal):
    sampler = optuna.samplers.QMCSampler(seed=0, scramble=True, warn_independent_sampling=False)
    options = {"sampler": sampler, "n_jobs": 2, "storage": journal, "confirm_fits": 0}
    for n_trials in (8, 16):
        trials = fit(ReshufflingSearchCV(Bowl(), X_SPACE, n_trials=n_trials, **options)).trials_
    assert len({trial.params["x"] for trial in trials}) == 16


def test_searches_that_overlap_leave_optunas_log_level_alone():
    first_is_in, second_is_in, first_is_out = (threading.Event() for _ in range(3))

    def run(arrived, wait_for):
        options = {"n_trials": 1, "callbacks": [lambda *_: arrived.set() or wait_for.wait(60)]}
        fit(ReshufflingSearchCV(Bowl(), X_SPACE, confirm_fits=0, **options))

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    with ThreadPoolExecutor() as threads:
        first = threads.submit(run, first_is_in, second_is_in)
        first_is_in.wait(60)
        threads.submit(run, second_is_in, first_is_out)
        first.result()
        first_is_out.set()
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    assert level == optuna.logging.WARNING


def test_the_threading_backend_fits_here_and_callbacks_run_where_they_were_written(tmp_path):
    seen = []
    with joblib.parallel_config(backend="threading"):
        fit(search(tmp_path, n_jobs=2).set_params(callbacks=[lambda _, t: seen.append(t.number)]))
    assert [path.name for path in tmp_path.glob("pid-*")] == [f"pid-{os.getpid()}"]
    assert sorted(seen) == list(range(12))
