"""An ensemble is a pure function of the study. The cache of models only saves fits."""

import gc
import pickle
import weakref

import numpy as np
import optuna
import pytest
from optuna.distributions import IntDistribution
from sklearn.datasets import make_regression
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeRegressor

from optuna_reshuffle import ReshufflingObjective, ReshufflingSearchCV
from optuna_reshuffle._run.cache import MOST_FOLDS, Shelf
from tests.helpers import C_SPACE, python, tune

X, y = make_regression(100, 5, noise=20, random_state=0)
SPACE = {"min_samples_leaf": IntDistribution(1, 10)}


def objective_with(model=None, cv="rotating", **options):
    model = DecisionTreeRegressor(max_features=2) if model is None else model
    return ReshufflingObjective(model, SPACE, X, y, cv=cv, **options)


def essence(result):
    predictions = result.model.predict(X).tolist(), result.oob_predictions.tolist()
    return repr((result.members, result.score, result.std_error, predictions))


@pytest.fixture
def fits(monkeypatch):
    calls, fit = [], DecisionTreeRegressor.fit
    monkeypatch.setattr(DecisionTreeRegressor, "fit", lambda *a: calls.append(1) or fit(*a))
    return calls


@pytest.mark.parametrize(("cv", "n_trials"), [("rotating", 12), (3, 4)])
@pytest.mark.parametrize(
    ("cache_bytes", "replays"), [(0, [12]), (9000, range(1, 25)), (1, range(13, 25))]
)
def test_the_cache_changes_only_the_count_of_fits(fits, cv, n_trials, cache_bytes, replays):
    roomy, tight = objective_with(cv=cv), objective_with(cv=cv, cache_bytes=cache_bytes)
    expected, study = roomy.ensemble(tune(roomy, n_trials)), tune(tight, n_trials)
    assert (expected.n_fits, len(fits)) == (0, 24)
    before, found = study.trials, tight.ensemble(study)
    assert essence(found) == essence(expected)
    assert found.n_fits == len(fits) - 24
    assert found.n_fits in replays
    assert tight._problem.cache.models.n_bytes <= cache_bytes
    assert study.trials == before


def test_another_process_gets_the_same_from_the_stored_study(sqlite):
    objective = objective_with()
    expected = objective.ensemble(tune(objective, 6, storage=sqlite, study_name="s"))
    code = (
        f"from {__name__} import *; study = optuna.load_study(study_name='s', storage={sqlite!r});"
        "result = objective_with().ensemble(study); print(result.n_fits, essence(result))"
    )
    assert python("-c", code).communicate()[0].strip() == f"6 {essence(expected)}"


def test_models_come_back_from_worker_processes():
    options = {"n_trials": 4, "confirm_fits": 0, "ensemble_size": 4, "cv": "rotating", "n_jobs": 2}
    search = ReshufflingSearchCV(DecisionTreeRegressor(max_features=2), SPACE, **options).fit(X, y)
    assert search.ensemble_.n_fits == 0
    replayed = objective_with(cache_bytes=0).ensemble(search.study_, size=4, n_jobs=2)
    assert essence(replayed) == essence(search.ensemble_)


def test_studies_of_one_objective_do_not_get_each_others_models():
    objective = objective_with()
    tune(objective, 5)
    study = tune(objective, 5, sampler=optuna.samplers.RandomSampler(1))
    assert essence(objective.ensemble(study)) == essence(objective_with().ensemble(study))


def test_changing_a_result_does_not_reach_the_cache():
    objective = objective_with()
    study = tune(objective, 3)
    expected, spoiled = essence(objective.ensemble(study)), objective.ensemble(study)
    spoiled.model.estimators[0][1].fit(X, -y)
    assert essence(objective.ensemble(study)) == expected


class Unseeded(DecisionTreeRegressor):
    noise = np.random.default_rng(0)

    def fit(self, X, y):
        return super().fit(X, y + self.noise.normal(size=len(y)))


def test_a_replay_that_differs_is_announced():
    objective = objective_with(Unseeded(), cache_bytes=0)
    with pytest.warns(UserWarning, match="scored differently"):
        objective.ensemble(tune(objective, 2))


def test_leave_one_out_keeps_few_models_and_a_pickle_none():
    objective = objective_with(cv="loo", scoring="neg_mean_squared_error")
    study = tune(objective, 1)
    assert len(objective._problem.cache.models._kept) == MOST_FOLDS
    assert pickle.loads(pickle.dumps(objective)).ensemble(study).n_fits == MOST_FOLDS


def test_the_worst_models_are_dropped_first():
    cache = Shelf(2500)
    for key, score in enumerate([2, 1, 3, 0]):
        cache.put(key, bytes(1000), score)
    cache.put("too large", bytes(3000), 9)
    assert [key for key in range(4) if cache.get(key)] == [0, 2]


class Heavy(DecisionTreeRegressor):
    alive, most = weakref.WeakSet(), 0

    def fit(self, X, y, sample_weight=None, check_input=True):
        self.ballast_ = np.ones(2**17)
        Heavy.alive.add(self)
        Heavy.most = max(Heavy.most, len(Heavy.alive))
        return super().fit(X, y, sample_weight, check_input)


@pytest.mark.parametrize(("size", "most"), [(None, 1), (3, 4 + 3 + 1)])
def test_only_the_cache_the_members_and_one_fit_are_alive(monkeypatch, size, most):
    monkeypatch.setattr("optuna_reshuffle._search.fit.CACHE_BYTES", 4 * 2**20 + 10**5)
    Heavy.alive, Heavy.most = weakref.WeakSet(), 0
    options = {"n_trials": 20, "ensemble_size": size, "random_state": 0}
    gc.disable()  # so that a cycle of references shows
    try:
        search = ReshufflingSearchCV(Heavy(), SPACE, **options).fit(X, y)
    finally:
        gc.enable()
    assert Heavy.most <= most
    assert not size or search.ensemble_.n_fits <= size


def test_an_enqueued_whole_number_is_found_again(binary):
    objective = ReshufflingObjective(LogisticRegression(), C_SPACE, *binary)
    study = optuna.create_study(direction="maximize")
    study.enqueue_trial({"C": 1})
    study.optimize(objective, n_trials=1)
    assert objective.ensemble(study).n_fits == 0
