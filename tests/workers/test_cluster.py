"""Searches on a real Dask cluster, which stays on this machine."""

import os
import threading
import time
import warnings

import cloudpickle
import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster

from optuna_reshuffle import ReshufflingSearchCV
from optuna_reshuffle._run.cores import count_workers
from tests.budget.test_real_clock import Sleepy
from tests.helpers import X_SPACE, Bowl, luck, states
from tests.workers.cluster import ON_FREE_PORTS, dask_in_this_process
from tests.workers.scripts import assert_whole, fit, posix, search, wait_until
from tests.workers.test_survival import stuck

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

RELEASED, RUNNING, AT_ONCE = threading.Event(), [], []


class Waiting(Bowl):
    def fit(self, X, y):
        RUNNING.append(threading.current_thread())
        AT_ONCE.append(len(RUNNING))
        RELEASED.wait(120) if self.x > 1 else time.sleep(0.1)
        RUNNING.remove(threading.current_thread())
        return self


def test_without_a_nanny_only_the_slow_trials_fail():
    grid = {"x": [2, 3, 4, 0.1, 0.2, 0.3]}
    options = {"cv": "holdout", "reshuffle": False, "confirm_fits": 0, "random_state": 0}
    search = ReshufflingSearchCV(Waiting(), grid, n_jobs=2, trial_timeout=2, **options)
    with dask_in_this_process(2), pytest.warns(Warning, match="failed"):  # noqa: PT031
        try:
            fit(search)
        finally:
            left_behind = list(RUNNING)
            RELEASED.set()
            for thread in left_behind:
                thread.join(60)
    assert {t.params["x"] for t in search.trials_ if t.state.name == "FAIL"} == {2, 3, 4}


def test_n_jobs_limits_the_fits_on_a_larger_cluster():
    AT_ONCE.clear()
    options = {"n_trials": 8, "confirm_fits": 0, "random_state": 0}
    with dask_in_this_process(8):
        fit(ReshufflingSearchCV(Waiting(), X_SPACE, n_jobs=2, **options))
        assert [count_workers(n_jobs) for n_jobs in (1, 2, 20, -1)] == [1, 2, 8, 8]
        with joblib.parallel_config(n_jobs=3):
            assert count_workers(None) == 3
    assert max(AT_ONCE) <= 2


def nothing_waits_for_a_cluster():
    return all(thread.name != "optuna_reshuffle cluster" for thread in threading.enumerate())


def before_each_fetch(client, act):
    """Await `act(keys)` on the scheduler whenever the client asks it for results."""
    handlers = client.cluster.scheduler.handlers
    gather = handlers["gather"]

    async def fetch(keys, **options):
        await act(keys)
        return await gather(keys=keys, **options)

    handlers["gather"] = fetch


def test_the_data_is_not_fetched_back_from_the_cluster():
    sizes, (X, y) = [], luck()

    async def weigh(keys):
        [worker] = client.cluster.workers.values()
        sizes.extend(len(cloudpickle.dumps(worker.data[key])) for key in keys)

    X = np.tile(X, 200)
    with dask_in_this_process(2) as client:
        before_each_fetch(client, weigh)
        ReshufflingSearchCV(Bowl(), X_SPACE, n_trials=4, n_jobs=2, confirm_fits=0).fit(X, y)
    assert len(sizes) >= 4
    assert sum(sizes) < X.nbytes


@pytest.mark.filterwarnings("ignore:The search took")
def test_the_budget_holds_if_the_last_worker_is_lost_with_a_finished_fit():
    finished = []

    async def desert(keys):
        if len(finished) >= 2:
            for worker in list(client.cluster.workers.values()):
                await worker.close(executor_wait=False)

    options = {"time_budget": 3, "n_jobs": 2, "callbacks": [lambda _, t: finished.append(t)]}
    with dask_in_this_process(2) as client:
        before_each_fetch(client, desert)
        fitted = fit(ReshufflingSearchCV(Bowl(), X_SPACE, refit=False, **options))
        assert not client.nthreads()
    assert 2 <= states(fitted.study_).count("COMPLETE") <= 4
    assert "RUNNING" not in states(fitted.study_)
    wait_until(nothing_waits_for_a_cluster)


def test_a_closed_client_ends_the_search_and_costs_no_further_trials(journal):
    def close(study, trial):
        if trial.number >= 3:
            client.close()

    script = ReshufflingSearchCV(Bowl(), X_SPACE, n_trials=20, n_jobs=2, storage=journal)
    with dask_in_this_process(2) as client, pytest.raises(RuntimeError, match="closed or lost"):
        fit(script.set_params(callbacks=[close]))
    assert len(script.study_.trials) < 10
    with joblib.parallel_config(backend="threading"), warnings.catch_warnings(action="ignore"):
        assert states(fit(script.set_params(callbacks=None)).study_).count("COMPLETE") >= 18


@posix
@pytest.mark.filterwarnings("ignore:The search took")
def test_dask_outlasts_a_killed_worker_a_hung_fit_and_the_loss_of_all_workers(tmp_path):
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **ON_FREE_PORTS) as cluster,
        Client(cluster),
        joblib.parallel_config(backend="dask"),
    ):
        fitted = (
            search(tmp_path, n_jobs=2, company=2, fate="kill", at=4)
            .set_params(refit=False)
            .fit(*luck())
        )
        (tmp_path / "hung").mkdir()
        with pytest.warns(Warning, match="trials failed"):
            hung = fit(stuck(tmp_path / "hung", ["python", "well"], trial_timeout=2, n_jobs=2))

        # The cluster is not to be scaled or closed while the hung fit's worker restarts.
        wait_until(nothing_waits_for_a_cluster)

        def desert(study, trial):
            cluster.scale(0)

        options = {"time_budget": 3, "n_jobs": 2, "callbacks": [desert], "ensemble_size": 2}
        deserted = fit(ReshufflingSearchCV(Sleepy(seconds=0.3), X_SPACE, scoring="r2", **options))
    assert_whole(fitted.study_, 12)
    assert not (tmp_path / f"pid-{os.getpid()}").exists()
    assert "trial_timeout is 2" in hung.trials_[0].user_attrs["failure"]
    assert hung.best_params_ == {"how": "well"}
    assert deserted.predict([[0]]).shape == (1,)
