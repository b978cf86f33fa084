"""`explain` and `predict_interval`, through every way in."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import shap
from lightgbm import LGBMRegressor
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

from optuna_reshuffle import ReshufflingClassifier, ReshufflingObjective, ReshufflingSearchCV
from tests.helpers import tune
from tests.table.quick import assert_same, quick

RNG = np.random.default_rng(0)
A = RNG.normal(size=(6000, 14))
Y = A[:, 0] * A[:, 1] + A[:, 2] + np.abs(A[:, 3]) + RNG.normal(0, 0.2, 6000)
TOWNS = np.array(["north", "south", "west"])
FRAME = pd.DataFrame({"a": A[:, 0], "b": A[:, 1], "town": TOWNS[np.digitize(A[:, 2], [-1, 1])]})
ALPHAS = {"alpha": [0.1, 1.0]}


def searched(model, space, X, y, **options):
    options = {"n_trials": 5, "ensemble_size": 5, "random_state": 0} | options
    return ReshufflingSearchCV(model, space, **options).fit(X, y).ensemble_


def oracle(predict, X, reference):
    return shap.explainers.Exact(predict, shap.maskers.Independent(reference))(X, silent=True)


def assert_adds_up(found, predictions):
    np.testing.assert_allclose(found.base_values + found.values.sum(axis=1), predictions, atol=1e-4)


def test_a_searchs_values_are_those_of_shap():
    X, y = A[:200, :4], np.digitize(Y[:200], [0, 1])
    result = searched(ExtraTreesClassifier(5), {"max_depth": [3, 5]}, X, y, scoring="neg_log_loss")
    found, expected = (
        result.explain(X[:3], X[50:70]),
        oracle(result.model.predict_proba, X[:3], X[50:70]),
    )
    assert_same(found.values, expected.values)
    assert_same(found.base_values, expected.base_values)
    assert found.feature_names == ["x0", "x1", "x2", "x3"]
    assert shap.Explanation(**vars(found)).shape == (3, 4, 3)


def test_a_tables_values_are_in_the_users_columns_and_those_of_shap():
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.integers(900, size=400), "D")
    X = FRAME[:400].assign(day=days, mail=[f"user{k}@example.org" for k in range(400)])
    model = quick(time_on=None).fit(X, Y[:400] + days.month / 3)

    def by_rows(origins):
        cells = {name: X[name].array[origins[:, j].astype(int)] for j, name in enumerate(X)}
        return model.predict(pd.DataFrame(cells))

    numbers = np.tile(np.arange(400.0)[:, None], 5)
    found = model.ensemble_.explain(X[:2].to_dict("records"), X[100:120][X.columns[::-1]])
    np.testing.assert_allclose(
        found.values, oracle(by_rows, numbers[:2], numbers[100:120]).values, atol=1e-4
    )
    assert (
        found.feature_names
        == model.ensemble_.importances(X, Y[:400] + days.month / 3, n_repeats=1).feature_names
        == list(X)
    )
    assert not found.values[:, -1].any()


def test_on_many_columns_the_values_add_up_and_come_close():
    model = quick(families=["lightgbm"]).fit(A[:1500, :11], Y[:1500])
    rows, reference = A[-3:, :11], A[:20, :11]
    found, expected = (
        model.ensemble_.explain(rows, reference),
        oracle(model.predict, rows, reference),
    )
    assert_adds_up(found, model.predict(rows))
    assert np.abs(found.values - expected.values).max() < 0.03 * np.abs(expected.values).max()
    assert_adds_up(model.ensemble_.explain(rows, A[:, :11]), model.predict(rows))


@pytest.mark.parametrize("container", [pd.DataFrame, lambda X: pl.DataFrame(X.to_dict("list"))])
def test_an_objectives_pipeline_is_explained_on_strings(container):
    encoder = make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough")
    X, space = container(FRAME[:200]), {"ridge__alpha": [0.1, 1.0]}
    objective = ReshufflingObjective(make_pipeline(encoder, Ridge()), space, X, Y[:200])
    result = objective.ensemble(tune(objective, 4))
    assert_adds_up(found := result.explain(X[:5], X), result.model.predict(X[:5]))
    assert found.feature_names == ["a", "b", "town"]
    assert result.predict_interval(X[:5]).shape == (5, 2)


def test_sparse_rows_margins_and_thresholds_are_explained():
    X, y = sparse.csr_array(A[:200] * (A[:200] > 0)), Y[:200] > 1
    result = searched(LinearSVC(), {"C": [0.1, 1.0]}, X, y, scoring="roc_auc")
    assert_adds_up(result.explain(X[:2], X), result.model.decision_function(X[:2]))
    cut = quick(ReshufflingClassifier).fit(FRAME[:200], y).ensemble_.with_threshold("f1")
    assert_adds_up(cut.explain(FRAME[:2], FRAME), cut.model.predict_proba(FRAME[:2]))
    with pytest.raises(ValueError, match="same columns"):
        result.explain(X[:2], X[:, :3])
    with pytest.raises(ValueError, match="rows and columns"):
        result.explain(X[:2], X[:0])


def fitted(way, X, y):
    if way == "table":
        return quick(families=["lightgbm"], n_trials=12).fit(X, y).ensemble_
    return searched(
        LGBMRegressor(n_estimators=40, n_jobs=1, verbose=-1), {"num_leaves": [4, 8]}, X, y
    )


def coverage(limits, y):
    return np.mean((limits[:, 0] <= y) & (y <= limits[:, 1]))


@pytest.mark.parametrize("way", ["table", "search"])
def test_intervals_are_wide_where_a_column_says_that_the_noise_is(way):
    noisy = (FRAME.town == "west").to_numpy()
    X = FRAME.astype({"town": "category"})
    y = 3 * A[:, 0] + np.where(noisy, 5, 0.5) * np.random.default_rng(1).normal(size=6000)
    result = pickle.loads(pickle.dumps(fitted(way, X[:2000], y[:2000])))
    limits, y, noisy = result.predict_interval(X[2000:]), y[2000:], noisy[2000:]
    for own in noisy, ~noisy:
        assert coverage(limits[own], y[own]) == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize("way", ["table", "search"])
def test_intervals_of_amounts_are_lopsided_never_negative_and_hold_for_each_size(way):
    y = np.exp(A[:, 0]) * np.random.default_rng(1).gamma(2, 1, 6000)
    result, X = fitted(way, A[:3000, :3], y[:3000]), A[3000:, :3]
    limits, centres = result.predict_interval(X), result.model.predict(X)
    assert limits.min() >= 0
    assert np.median((limits[:, 1] - centres) / (centres - limits[:, 0])) > 1.2
    for own in np.array_split(np.argsort(centres), 4):
        assert coverage(limits[own], y[3000:][own]) == pytest.approx(0.9, abs=0.05)


def test_intervals_stay_within_a_scale():
    y = np.clip(np.round(3 + Y), 1, 5)
    result = searched(Ridge(), ALPHAS, A[:300], y[:300])
    limits = result.predict_interval(A[:300])
    assert (limits.min(), limits.max()) == (1, 5)
    [[low, high]], [far] = (
        result.predict_interval(20 * np.eye(14)[2:3]),
        result.model.predict(20 * np.eye(14)[2:3]),
    )
    assert 5 < low < far < high


def test_a_column_that_the_pipeline_drops_plays_no_part_in_intervals():
    X = FRAME[:600].assign(secret=[f"secret{k % 5}" for k in range(600)])
    model = make_pipeline(make_column_transformer(("passthrough", ["a", "b"])), Ridge())
    result = searched(model, {"ridge__alpha": [0.1, 1.0]}, X, Y[:600])
    assert_same(result.predict_interval(X[["a", "b"]]), result.predict_interval(X))
    assert b"secret1" not in pickle.dumps(result)


def test_a_row_need_not_have_the_types_of_the_reference():
    X = FRAME[:300].astype({"town": "category"}).set_axis([0, 1, 2], axis=1)
    result = fitted("search", X, Y[:300])
    row = pd.DataFrame({0: [1], 1: [0.5], 2: pd.Categorical(["west"])})
    assert_adds_up(result.explain(row, X[:20]), result.model.predict(row))


def test_intervals_hold_for_new_entities():
    people = np.arange(6000) // 10
    X, y = A[people, :4] + 0.01 * A[:, 4:8], A[people, 0] + A[people, 8] + 0.05 * A[:, 9]
    model = quick(families=["linear"], n_trials=15).fit(X[:3000], y[:3000], groups=people[:3000])
    limits = model.ensemble_.predict_interval(X[3000:])
    assert coverage(limits, y[3000:]) == pytest.approx(0.9, abs=0.05)
