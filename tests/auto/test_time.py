"""A table's time: the budget, the cores, warm starts and Ctrl-C."""

import multiprocessing
import os
import pickle
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest
from sklearn.base import clone
from sklearn.datasets import make_blobs, make_friedman1
from sklearn.metrics import r2_score
from threadpoolctl import threadpool_info, threadpool_limits

from optuna_reshuffle import ReshufflingClassifier, ReshufflingRegressor
from optuna_reshuffle._auto import refit, schedule
from optuna_reshuffle._auto.learner import FamilyLearner
from optuna_reshuffle._run import cores
from optuna_reshuffle._run.processes import Process
from optuna_reshuffle._study import records
from tests.helpers import states
from tests.table.quick import assert_same, quick
from tests.workers.scripts import posix

X, Y = make_friedman1(1000, 6, noise=0.5, random_state=0)
OLD, NEW = (X[:400], Y[:400]), (X[400:], Y[400:])
FAMILIES = ["linear", "lightgbm", "kernel"]


@pytest.fixture
def tasks(monkeypatch):
    """The fits that run in this process, in order."""
    seen, real = [], FamilyLearner.fit
    monkeypatch.setattr(
        FamilyLearner, "fit", lambda self, task, *rest: seen.append(task) or real(self, task, *rest)
    )
    return seen


def repeats(tasks):
    fits = Counter((repr(task.params), task.train.tobytes(), task.seed) for task in tasks)
    return sum(fits.values()) - len(fits)


@pytest.mark.filterwarnings("ignore:The search took")
def test_a_budget_that_binds_cuts_the_boosters_off_and_is_used():
    """The limits are loose. Without its clock, one of these fits alone takes several seconds."""
    rows, y = make_friedman1(120_000, 20, noise=0.5, random_state=0)
    model = ReshufflingRegressor(["lightgbm", "catboost"], time_budget=4, n_jobs=1, random_state=0)
    began = time.monotonic()
    model.fit(rows[1000:], y[1000:])
    assert 2.5 < time.monotonic() - began < 20
    assert any("cut_off" in str(trial.user_attrs) for trial in model.study_.trials)
    assert model.score(rows[:1000], y[:1000]) > 0.7


def test_time_that_the_refits_do_not_need_goes_to_more_trials(tasks, monkeypatch):
    """Refits seem to need all the time that they may have, until they are done."""
    real_clock, skipped = time.monotonic, []
    monkeypatch.setattr(time, "monotonic", lambda: real_clock() + 40 * len(skipped))
    real = schedule.Schedule.next_step
    monkeypatch.setattr(schedule.Schedule, "next_step", lambda *a: skipped.append(1) or real(*a))
    monkeypatch.setattr(schedule, "_REFIT_DOUBT", 1e9)
    quick(families=["linear"], time_budget=1000, n_trials=None, n_jobs=1).fit(*OLD)
    first_refit = next(place for place, task in enumerate(tasks) if task.validation is None)
    assert max(task.number for task in tasks) > max(task.number for task in tasks[:first_refit])
    assert not repeats([task for task in tasks if task.validation is None])


def test_many_classes_do_not_keep_a_quick_family_out():
    rows, labels = make_blobs(900, 200, centers=30, random_state=0)
    model = ReshufflingClassifier(["linear", "kernel"], time_budget=60, n_trials=2, n_jobs=1)
    trials = model.set_params(random_state=0).fit(rows, labels).study_.trials
    assert [trial.params["family"] for trial in trials] == ["linear", "kernel"]


def test_a_booster_that_was_short_of_time_is_refitted_more_slowly(monkeypatch):
    monkeypatch.setattr(refit, "_LONG_TRIAL", 0)
    model = quick(families=["lightgbm"], time_budget=600, n_jobs=1).fit(*OLD)
    [member], [trial] = model.ensemble_.members, model.study_.trials
    assert member.params["learning_rate"] == pytest.approx(0.04)
    assert member.params["rounds"] > 2.5 * records.read(trial).rounds[0]


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize("budget", [None, 600])
def test_a_warm_start_adds_trials_and_fits_no_model_twice(tasks, tmp_path, stored, budget):
    model = quick(families=FAMILIES, n_trials=5, warm_start=True, random_state=None, n_jobs=1)
    model.set_params(time_budget=budget, storage=tmp_path / "study.log" if stored else None)
    first = [trial.value for trial in model.fit(*OLD).study_.trials]
    later = model.set_params(n_trials=9).fit(*OLD).study_.trials
    assert ([trial.value for trial in later[:5]], len(later)) == (first, 9)
    assert not repeats(tasks)
    count, before = len(tasks), model.predict(X)
    assert_same(model.fit(*OLD).predict(X), before)
    assert len(tasks) == count
    assert model.score(*NEW) > 0.85


def test_a_warm_start_outlasts_a_pickle_which_holds_no_further_models():
    warm = quick(families=FAMILIES, n_trials=8, warm_start=True).fit(*OLD)
    cold = clone(warm).set_params(warm_start=False).fit(*OLD)
    assert len(pickle.dumps(warm)) < 1.01 * len(pickle.dumps(cold))
    for model in pickle.loads(pickle.dumps(warm)), cold.set_params(warm_start=True):
        first = model.study_.trials[0].datetime_start
        trials = model.set_params(n_trials=10).fit(*OLD).study_.trials
        assert (trials[0].datetime_start, len(trials)) == (first, 10)


@pytest.mark.parametrize(
    ("change", "rows"),
    [({}, NEW), ({"scoring": "r2"}, OLD), ({"monotone": {0: 1}}, OLD), ({"random_state": 1}, OLD)],
)
def test_a_warm_start_on_another_problem_begins_anew(change, rows):
    model = quick(families=["lightgbm"], n_trials=2, warm_start=True).fit(*OLD).set_params(**change)
    with pytest.warns(UserWarning, match="begins anew"):
        model.fit(*rows)
    assert_same(model.predict(X), clone(model).fit(*rows).predict(X))


@pytest.mark.parametrize("kept", [True, False])
def test_a_warm_start_notices_a_scorer_that_has_changed_inside(kept):
    def scoring(model, X, y):
        return factor[0] * r2_score(y, model.predict(X))

    factor, model = [1], quick(scoring=scoring, warm_start=kept)
    assert len(model.fit(*OLD).set_params(warm_start=True, n_trials=3).fit(*OLD).study_.trials) == 3
    factor[0] = 1000
    with pytest.warns(UserWarning, match="begins anew"):
        assert min(trial.value for trial in model.fit(*OLD).study_.trials) > 100


@posix
def test_ctrl_c_while_a_warm_start_loads_its_models_keeps_the_earlier_result(monkeypatch):
    model = quick(time_budget=600, n_jobs=1).fit(*OLD).set_params(warm_start=True)
    before = model.predict(X)
    press_ctrl_c(monkeypatch, lambda task: True)
    with pytest.raises(KeyboardInterrupt):
        model.fit(*OLD)
    assert_same(model.predict(X), before)


def press_ctrl_c(monkeypatch, when):
    real, pressed = FamilyLearner.fit, []

    def fit(self, task, *rest):
        if when(task) and not pressed:
            pressed.append(task)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return real(self, task, *rest)

    monkeypatch.setattr(FamilyLearner, "fit", fit)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would ignore it


@posix
@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize(
    "when",
    [lambda task: task.number >= 4, lambda task: task.validation is None],
    ids=["trials", "refits"],
)
def test_ctrl_c_raises_and_leaves_the_best_ensemble_so_far(monkeypatch, when, n_jobs):
    press_ctrl_c(monkeypatch, when)
    model = quick(families=FAMILIES, n_trials=12, warm_start=True, n_jobs=n_jobs)
    with joblib.parallel_config(backend="threading"), pytest.raises(KeyboardInterrupt):
        model.fit(*OLD)
    assert "Ctrl-C ended the search" in str(model)
    assert pickle.loads(pickle.dumps(model)).score(*NEW) > 0.8
    assert "RUNNING" not in states(model.study_)
    assert states(model.set_params(n_jobs=1).fit(*OLD).study_).count("COMPLETE") == 12
    assert "Ctrl-C" not in str(model)


@posix
def test_ctrl_c_before_any_model_or_a_second_one_ends_it_at_once(monkeypatch):
    press_ctrl_c(monkeypatch, lambda task: True)
    with pytest.raises(KeyboardInterrupt):
        (model := quick()).fit(*OLD)
    assert not hasattr(model, "best_estimator_")
    press_ctrl_c(monkeypatch, lambda task: task.number == 1)
    monkeypatch.setattr(
        "optuna_reshuffle._session.session.build_ensemble",
        lambda *_: signal.raise_signal(signal.SIGINT),
    )
    with pytest.raises(KeyboardInterrupt):
        model.fit(*OLD)
    assert not hasattr(model, "best_estimator_")


def test_a_fit_in_another_thread_ends_when_it_is_told_to(tasks):
    model = quick(families=["lightgbm", "xgboost", "catboost", "mlp", "forest"], n_jobs=2)
    real, rounds = FamilyLearner.fit, []

    def fit(self, task, *rest):
        if task.validation is not None:
            return real(self, task, *rest)
        (ending := threading.Event()).set()
        rounds.append(real(self, type(task)(**vars(task) | {"ending": ending, "rounds": 2})).rounds)
        assert task.ending is not None
        return real(self, task, *rest)

    with pytest.MonkeyPatch.context() as patch, joblib.parallel_config(backend="threading"):
        patch.setattr(FamilyLearner, "fit", fit)
        model.fit(*OLD)
    assert set(rounds) <= {1, 2}
    assert 1 in rounds


@pytest.fixture
def four_cores(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 4)


@pytest.mark.usefixtures("four_cores")
def test_all_cores_are_free_unless_this_is_one_job_of_several():
    assert cores.free_cores(0) in range(2, 5)  # as far as the memory reaches
    assert cores.free_cores(10**15) == 1
    for backend in "loky", "threading":
        jobs = [joblib.delayed(cores.free_cores)(0)] * 2
        assert joblib.Parallel(2, backend=backend)(jobs) == [1, 1]
    with ThreadPoolExecutor() as threads:
        assert threads.submit(cores.free_cores, 0).result() == 1
    with joblib.parallel_config(n_jobs=1):
        assert cores.free_cores(0) is None


@pytest.mark.usefixtures("four_cores")
def test_a_containers_memory_limits_the_workers(monkeypatch, tmp_path):
    monkeypatch.setattr(cores, "_LIMIT", tmp_path / "memory.max")
    cores._LIMIT.write_text(f"{2**29}\n")
    assert cores.free_cores(0) == 1


@pytest.mark.parametrize(("budget", "n_processes"), [(600, 1), (None, 0)])
def test_the_first_trials_wait_for_no_process(monkeypatch, tasks, budget, n_processes):
    started, real = set(), Process.__init__

    def never_ready(self, *arguments):
        real(self, *arguments)
        self.ready = self.latest = type(self.ready)()
        started.add(self)

    monkeypatch.setattr(joblib, "cpu_count", lambda: 2)
    monkeypatch.setattr(Process, "__init__", never_ready)
    model = quick(families=FAMILIES, n_trials=6, time_budget=budget).fit(*OLD)
    assert states(model.study_) == ["COMPLETE"] * 6
    assert len(started) == n_processes


def test_a_process_takes_its_share_of_the_trials():
    def scoring(model, X, y):
        time.sleep(0.2 * (os.getpid() == caller and len(X) == 80 and hasattr(model, "regressor_")))
        return r2_score(y, model.predict(X)) + 100 * (os.getpid() != caller)

    caller, model = os.getpid(), quick(families=["linear"], n_trials=10**3, time_budget=600)
    with pytest.MonkeyPatch.context() as patch:
        elsewhere = lambda study: sum((t.value or 0) > 50 for t in study.trials)  # noqa: E731
        real = schedule.Schedule.next_step
        patch.setattr(
            schedule.Schedule, "next_step", lambda *a: None if elsewhere(a[1]) > 2 else real(*a)
        )
        model.set_params(scoring=scoring, n_jobs=2).fit(*OLD)
    assert 2 < elsewhere(model.study_) < len(model.study_.trials)


@pytest.mark.usefixtures("four_cores")
def test_a_scorer_that_cannot_reach_a_process_gets_one_worker():
    calls = multiprocessing.Value("i", 0)

    def counting(model, X, y):
        calls.value += 1
        return r2_score(y, model.predict(X))

    model = quick(scoring=counting, time_budget=600).fit(*OLD)
    assert states(model.study_) == ["COMPLETE"] * 2


def test_on_a_large_table_one_refit_takes_all_threads(monkeypatch, tasks):
    monkeypatch.setattr(schedule, "_VALUES_PER_SECOND", 1)
    rows, y = make_friedman1(6000, 5, noise=0.5, random_state=0)
    with joblib.parallel_config(backend="threading"):
        model = quick(families=["lightgbm"], time_budget=600, n_jobs=2).fit(rows, y)
    assert {(task.validation is None, task.threads) for task in tasks} == {(True, 2), (False, 1)}
    assert model.score(X[:, :5], Y) > 0.9


def test_a_fit_has_one_thread_and_leaves_the_limits_as_they_were():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    def scoring(model, X, y):
        seen.append(threads())
        return r2_score(y, model.predict(X))

    seen = []
    with threadpool_limits(2):
        before = threads()
        quick(families=["linear"], scoring=scoring).fit(*OLD)
        assert (seen[-1], threads()) == ({1}, before)
