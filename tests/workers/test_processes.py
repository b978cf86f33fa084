"""A fit in a worker process gives what it would give in the caller's."""

import importlib
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import warnings

import joblib
import psutil
import pytest

from optuna_reshuffle import ReshufflingSearchCV
from optuna_reshuffle._run import own_modules
from tests.helpers import X_SPACE, Bowl, states
from tests.workers.scripts import fit, posix


def timed(estimator=None, **options):
    options = {"n_trials": 3, "time_budget": 60, "confirm_fits": 0, "random_state": 0} | options
    return ReshufflingSearchCV(estimator or Bowl(), X_SPACE, **options)


def test_a_worker_sees_the_users_module_as_it_is_now(tmp_path, monkeypatch):
    file = tmp_path / "own_costs.py"
    file.write_text("COST = 1\ndef score(model, X, y):\n    return COST\n")
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("own_costs")
    monkeypatch.setitem(sys.modules, "own_costs", module)
    assert fit(timed(scoring=module.score)).study_.best_value == 1
    module.COST = 5
    assert fit(timed(scoring=module.score)).study_.best_value == 5
    file.write_text("def score(model, X, y):\n    return 22\n")
    assert fit(timed(scoring=importlib.reload(module).score)).study_.best_value == 22


@pytest.mark.parametrize(("folder", "own"), [("src/app", True), ("lib/site-packages", False)])
def test_a_module_under_pythons_prefix_can_be_the_users(tmp_path, monkeypatch, folder, own):
    (tmp_path / folder).mkdir(parents=True)
    (tmp_path / folder / "own_app.py").write_text("COST = 1\ndef score(*_):\n    return COST\n")
    monkeypatch.syspath_prepend(tmp_path / folder)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "base_prefix", str(tmp_path))
        importlib.reload(own_modules)
    module = importlib.import_module("own_app")
    module.COST = 5
    try:
        assert fit(timed(scoring=module.score)).study_.best_value == (5 if own else 1)
        assert not {"os", "os.path", "numpy"} & own_modules.versions().keys()
    finally:
        del sys.modules["own_app"]


def test_a_scorer_that_refuses_to_be_pickled_runs_in_the_caller():
    calls = multiprocessing.Value("i", 0)

    def counting(model, X, y):
        calls.value += 1
        return model.score(X, y)

    assert states(fit(timed(scoring=counting)).study_) == ["COMPLETE"] * 3
    assert calls.value >= 3


class Locked(Bowl):
    def fit(self, X, y):
        self.lock_ = threading.Lock()
        return self


def test_a_model_that_cannot_be_pickled_is_fitted_in_the_caller():
    search = fit(timed(Locked()))
    assert states(search.study_) == ["COMPLETE"] * 3
    assert not search.best_estimator_.lock_.locked()


class Noisy(Bowl):
    def fit(self, X, y):
        warnings.warn("noise", stacklevel=1)
        return self


def test_a_filter_by_module_applies_to_a_workers_warnings():
    with warnings.catch_warnings(action="error"):
        warnings.filterwarnings("ignore", module=__name__)
        assert states(fit(timed(Noisy())).study_) == ["COMPLETE"] * 3


class NoisyInThread(Bowl):
    def fit(self, X, y):
        thread = threading.Thread(target=warnings.warn, args=["noise"])
        thread.start()
        thread.join()
        return self


@pytest.mark.parametrize("model", [Noisy(), NoisyInThread()], ids=repr)
def test_a_workers_warnings_reach_the_caller(model):
    with pytest.warns(UserWarning, match="noise"):
        fit(timed(model, refit=False))


class Signed(Bowl):
    def score(self, X, y):
        return os.getpid()


@posix
@pytest.mark.filterwarnings("ignore:.*process died")
def test_a_worker_that_dies_between_two_fits_costs_no_trial():
    def kill(study, trial):
        if trial.number == 0:
            psutil.Process(int(trial.value)).send_signal(signal.SIGKILL)
            time.sleep(0.3)

    search = fit(timed(Signed(), callbacks=[kill], n_trials=4))
    assert states(search.study_) == ["COMPLETE"] * 4


class Slow(Bowl):
    def fit(self, X, y):
        time.sleep(0.05)
        return self


@posix
def test_ctrl_c_ends_a_search_on_threads():
    def interrupt(study, trial):
        if trial.number == 2:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would ignore it
    search = timed(Slow(), n_trials=200, time_budget=None, n_jobs=2, callbacks=[interrupt])
    with joblib.parallel_config(backend="threading"), pytest.raises(KeyboardInterrupt):
        fit(search)
    assert len(search.study_.trials) < 50


def test_a_callback_can_pickle_a_stored_study(journal):
    saved = []
    fit(
        timed(
            storage=journal,
            time_budget=None,
            callbacks=[lambda s, t: saved.append(pickle.dumps(s))],
        )
    )
    assert states(pickle.loads(saved[0])) == ["COMPLETE"] * 3
