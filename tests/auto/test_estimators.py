"""`ReshufflingClassifier` and `ReshufflingRegressor`, on clean numbers."""

import pickle
import re
import sys
import warnings

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_classification, make_friedman1
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import TimeSeriesSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from optuna_reshuffle import ReshufflingClassifier, ReshufflingRegressor
from optuna_reshuffle._auto import interim
from optuna_reshuffle._families import all_families
from tests.helpers import states

X, Y = make_classification(1500, 6, n_informative=4, n_classes=3, class_sep=2, random_state=0)
F, NUMBERS = make_friedman1(1500, 6, noise=0.5, random_state=0)
COUNTED = {"time_budget": None, "random_state": 0}
WEIGHTS = "A weight of 2 is no repeated row here, since the splits would differ."


@parametrize_with_checks(
    [
        kind(["linear"], n_trials=2, **COUNTED)
        for kind in (ReshufflingClassifier, ReshufflingRegressor)
    ],
    expected_failed_checks=lambda estimator: {
        "check_sample_weight_equivalence_on_dense_data": WEIGHTS,
        "check_sample_weight_equivalence_on_sparse_data": WEIGHTS,
    },
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", all_families())
def test_each_family_learns_replays_and_retrains(name, tmp_path):
    for kind, rows, y in (ReshufflingClassifier, X, Y), (ReshufflingRegressor, F, NUMBERS):
        rows = np.column_stack([rows, rows[:, :2] > 0.5])  # two discrete columns, to be crossed
        model = kind([name], n_trials=1, storage=tmp_path / "study.log", **COUNTED)
        first = model.fit(rows[:400], y[:400]).predict(rows[400:])
        assert model.score(rows[400:], y[400:]) > 0.65
        # It resumes, which fits the stored trial again and warns of any other score.
        np.testing.assert_array_equal(model.fit(rows[:400], y[:400]).predict(rows[400:]), first)
        paths = set(re.findall(rb"optuna_reshuffle[\w.]*", pickle.dumps(model)))
        assert paths == {b"optuna_reshuffle", b"optuna_reshuffle._pickled"}
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        again = clone(model.best_estimator_).fit(rows[400:800], y[400:800])
    assert again.score(rows[800:], y[800:]) > 0.6


def test_crosses_learn_what_only_two_columns_together_tell():
    rng = np.random.default_rng(0)
    rows, effects = rng.integers(20, size=(3000, 2)).astype(float), rng.normal(size=(20, 20))
    y = effects[tuple(rows.astype(int).T)] + rng.normal(0, 0.1, 3000)
    model = ReshufflingRegressor(["lightgbm_crosses"], n_trials=1, **COUNTED)
    assert model.fit(rows[:2500], y[:2500]).score(rows[2500:], y[2500:]) > 0.9
    alone = [model.predict(row[None])[0] for row in rows[-5:]]
    np.testing.assert_allclose(alone, model.predict(rows)[-5:], rtol=1e-6)
    assert np.isfinite(model.predict(np.array([[99, np.nan]]))).all()


def test_the_result_explains_itself():
    model = ReshufflingRegressor(n_trials=12, **COUNTED).fit(F[:300], NUMBERS[:300])
    board = model.leaderboard_
    needless = {"hist_gradient_boosting", "lightgbm_extra_trees", "svm"}
    needless.add("lightgbm_crosses")  # no column is discrete
    assert set(board.family) == set(all_families()) - needless
    assert (board.trials.sum(), board.weight.sum()) == (12, pytest.approx(1))
    assert board.trials[0] > 1 == board.trials[-1]  # the later trials went to the members' families
    error = np.mean((model.predict(F[300:]) - NUMBERS[300:]) ** 2)
    assert abs(model.best_score_ + error) < 2.5 * model.ensemble_.std_error < error / 2
    for words in ("expected RMSE", "A constant prediction has RMSE", "more time", "xgboost"):
        assert words in str(model)


def test_without_the_boosters_it_runs_on_scikit_learns_own(monkeypatch):
    for library in ("lightgbm", "xgboost", "catboost"):
        monkeypatch.setitem(sys.modules, library, None)
    model = ReshufflingClassifier(n_trials=5, **COUNTED).fit(X[:200], Y[:200])
    assert "hist_gradient_boosting" in model.leaderboard_.family
    assert "need catboost, lightgbm, xgboost" in str(model)
    with pytest.raises(ImportError, match=r"\[auto\]"):
        model.set_params(estimators=["catboost"]).fit(X, Y)


class Broken(LogisticRegression):
    def fit(self, X, y):
        raise RuntimeError("no luck")


def test_users_estimators_join_and_one_that_fails_costs_only_its_own_trials():
    estimators = [
        Broken(),
        SVC(),
        (KNeighborsClassifier(), lambda trial: {"n_neighbors": trial.suggest_int("k", 3, 9)}),
        LGBMClassifier(verbose=-1, n_jobs=1),
        "linear",
    ]
    rows = np.where(np.random.default_rng(0).random(X.shape) < 0.02, np.nan, X)
    model = ReshufflingClassifier(estimators, n_trials=10, **COUNTED).fit(rows[:300], Y[:300])
    assert 1 <= states(model.study_).count("FAIL") <= 2
    assert "Trials of Broken failed in fold 0: RuntimeError: no luck" in str(model)
    assert model.score(rows[300:], Y[300:]) > 0.85
    with pytest.raises(RuntimeError, match="no luck"):
        ReshufflingClassifier([Broken()], random_state=0).fit(X[:50], Y[:50])


def test_groups_stay_together_and_weights_count():
    rng, groups = np.random.default_rng(0), np.arange(400) % 40
    rows, y = rng.normal(size=(40, 3))[groups] + rng.normal(0, 0.01, (400, 3)), rng.normal(size=40)
    model = ReshufflingRegressor(["forest"], n_trials=3, scoring="r2", **COUNTED)
    assert model.fit(rows, y[groups], groups=groups).best_score_ < 0.3
    wrong = np.arange(400) % 2
    model.set_params(estimators=["lightgbm", "linear"])
    model.fit(F[:400], NUMBERS[:400] + 100 * wrong, sample_weight=1e-6 * (1 - wrong))
    assert min(model.best_score_, model.score(F[400:], NUMBERS[400:])) > 0.6


def test_in_time_order_and_on_sparse_rows():
    model = ReshufflingRegressor(n_trials=8, cv=TimeSeriesSplit(2), **COUNTED)
    model.fit(sparse.csr_array(F[:200]), NUMBERS[:200])
    assert states(model.study_) == ["COMPLETE"] * 8
    assert model.score(F[200:], NUMBERS[200:]) > 0.6


def test_a_timed_search_on_two_workers_resumes(sqlite):
    model = ReshufflingClassifier(["linear", "forest"], n_trials=4, n_jobs=2, storage=sqlite)
    # Two workers can reach for one enqueued trial, which then leaves another waiting.
    first = [trial.params for trial in model.fit(X[:300], Y[:300]).study_.trials if trial.values]
    loaded = pickle.loads(pickle.dumps(model)).set_params(n_trials=7, n_jobs=None)
    later = [trial.params for trial in loaded.fit(X[:300], Y[:300]).study_.trials if trial.values]
    assert len(first) == sum(params in later for params in first) == 4
    assert states(loaded.study_).count("COMPLETE") == 7
    assert loaded.score(X[300:], Y[300:]) > 0.85


def test_it_ends_once_more_time_has_stopped_helping(monkeypatch):
    monkeypatch.setattr(interim, "_MANY_TRIALS", 20)
    model = ReshufflingRegressor([(Ridge(), {})], time_budget=600, random_state=0)
    model.fit(F[:200], NUMBERS[:200])
    assert len(model.study_.trials) < 200
    assert "More time is unlikely to help" in str(model)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"estimators": ["lightgmb"]}, "lightgbm"),
        ({"estimators": "lightgbm"}, "must be a list"),
        ({"estimators": [Ridge()]}, "Ridge is no classifier"),
        ({"estimators": [(SVC(), {"c": [1]})]}, "no parameter 'c'"),
        ({"time_budget": None}, "needs n_trials"),
        ({"time_budget": -1}, "time_budget"),
        ({"scoring": ["f1", "accuracy"]}, "one scorer"),
    ],
)
def test_bad_arguments_are_refused(options, words):
    with pytest.raises((TypeError, ValueError), match=words):
        ReshufflingClassifier(**options).fit(X, Y)
