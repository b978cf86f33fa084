"""An ensemble's model is an ordinary estimator."""

import pickle

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import config_context
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import TimeSeriesSplit, TunedThresholdClassifierCV, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from optuna_reshuffle import ReshufflingSearchCV

X, Y = make_classification(1500, 6, n_clusters_per_class=1, class_sep=1.5, random_state=0)
CATBOOST = CatBoostClassifier(iterations=20, verbose=0, allow_writing_files=False, thread_count=1)
KINDS = {
    "calibrated": (LogisticRegression(), "neg_log_loss"),
    "margins": (SVC(), "roc_auc"),
    "lightgbm": (LGBMClassifier(verbose=-1, n_jobs=1), "neg_log_loss"),
    "xgboost": (XGBClassifier(n_jobs=1), "roc_auc"),
    "catboost": (CATBOOST, "accuracy"),
}


def search(model, X, y, space="auto", **options):
    options = {"n_trials": 6, "ensemble_size": 4, "random_state": 0} | options
    return ReshufflingSearchCV(model, space, **options).fit(X, y)


@pytest.mark.parametrize("kind", KINDS)
def test_fit_trains_the_members_again(kind):
    model, scoring = KINDS[kind]
    result = search(model, X[:200], Y[:200], scoring=scoring).ensemble_
    assert {type(member.model) for member in result.members} == {type(model)}
    pickled, score = pickle.dumps(result.model), get_scorer("roc_auc")
    assert b"optuna" not in pickled
    before = score(result.model, X[500:], Y[500:])
    for again in pickle.loads(pickled), clone(result.model):
        labels = np.array(["yes", "no"])[Y]  # in the other order
        assert score(again.fit(X[200:500], labels[200:500]), X[500:], labels[500:]) > before - 0.05
    assert score(result.model, X[500:], Y[500:]) == before > 0.8


@pytest.mark.parametrize("kind", ["calibrated", "margins"])
def test_scikit_learns_meta_estimators_take_it(kind):
    model, scoring = KINDS[kind]
    model = search(model, X[:200], Y[:200], scoring=scoring).best_estimator_
    assert cross_val_score(model, X[:300], Y[:300], cv=2).min() > 0.8
    for outer in CalibratedClassifierCV, TunedThresholdClassifierCV:
        assert outer(model, cv=2).fit(X[:300], Y[:300]).score(X[500:], Y[500:]) > 0.8


@pytest.mark.parametrize(
    ("model", "n_classes"), [(Ridge(), 0), (LogisticRegression(), 2), (SVC(), 3), (LinearSVC(), 3)]
)
@pytest.mark.filterwarnings("ignore:Attribute `prob:FutureWarning")  # skl2onnx reads them
def test_it_converts_to_onnx(model, n_classes):
    from onnxruntime import InferenceSession
    from skl2onnx import to_onnx

    rows = X[:300].astype(np.float32)
    y = (Y[:300] + (rows[:, 1] > 0)) % n_classes if n_classes else rows[:, 0]
    model = search(model, rows, y).best_estimator_
    session = InferenceSession(to_onnx(model, rows[:1]).SerializeToString())
    np.testing.assert_allclose(
        session.run(None, {"X": rows})[0].ravel(), model.predict(rows), atol=1e-4
    )


def test_a_weighted_pipeline_is_retrained_with_weights():
    pipeline, weights = make_pipeline(StandardScaler(), LogisticRegression()), 1.0 + Y[:200]
    fitted = ReshufflingSearchCV(pipeline, "auto", n_trials=3, ensemble_size=2, random_state=0)
    model = fitted.fit(X[:200], Y[:200], sample_weight=weights).best_estimator_
    with config_context(enable_metadata_routing=True):
        heavy = clone(model).fit(X[:200], Y[:200], sample_weight=1 + 1e3 * Y[:200])
    assert heavy.predict(X).mean() > model.predict(X).mean() + 0.05


def test_a_retrained_ensemble_keeps_its_rounds_and_weights():
    result = search(LGBMRegressor(verbose=-1, n_jobs=1), X[:300], X[:300, 0] + Y[:300]).ensemble_
    new = X[300:600], 5 * X[300:600, 1]
    by_hand = sum(
        m.weight * LGBMRegressor(verbose=-1, n_jobs=1).set_params(**m.params).fit(*new).predict(X)
        for m in result.members
    )
    np.testing.assert_allclose(clone(result.model).fit(*new).predict(X), by_hand, atol=1e-9)


def test_in_time_order_members_learn_from_the_newest_rows():
    time = np.arange(400.0)[:, None]
    y = time[:, 0] + np.random.default_rng(0).normal(size=400)
    fitted = search(
        KNeighborsRegressor(),
        time,
        y,
        {"n_neighbors": [1, 2, 3]},
        cv=TimeSeriesSplit(3),
        reshuffle=False,
    )
    assert fitted.predict([[400]]) == pytest.approx(399, abs=4)
    assert {m.model.n_samples_fit_ for m in fitted.ensemble_.members} == {400}


def test_the_score_is_that_of_the_whole_ensemble_and_sizes_are_in_order():
    """Trees gain much from averaging, which the members that hold out a row cannot show."""
    X, y = make_classification(6000, 12, n_informative=8, flip_y=0.1, random_state=0)
    misses = []
    for seed in range(4):
        rows = slice(600 * seed, 600 * (seed + 1))
        options = {"n_trials": 10, "ensemble_size": 10, "scoring": "roc_auc", "random_state": seed}
        space = {"min_samples_leaf": [4, 8], "max_features": [0.5]}
        fitted = search(DecisionTreeClassifier(), X[rows], y[rows], space, **options)
        misses.append(fitted.best_score_ - fitted.score(X[2400:], y[2400:]))
        curve = list(fitted.ensemble_.scores_by_size.values())
        assert curve == sorted(curve)
        assert curve[-1] == fitted.best_score_ > curve[0] + 0.01
    assert abs(np.mean(misses)) < 0.025


def test_members_that_add_nothing_are_dropped_on_a_large_table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(6000, 3)), columns=list("abc"))
    options = {"n_trials": 20, "ensemble_size": 20}
    fitted = search(Ridge(), X, X.a + rng.normal(size=6000), **options)
    assert len(fitted.ensemble_.members) <= 5
    assert list(fitted.best_estimator_.feature_names_in_) == list("abc")
