"""Regressors train on the scorer's loss, stay in the target's range, and keep to `monotone`."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import LGBMRegressor
from scipy.special import huber
from sklearn import metrics
from sklearn.base import clone
from sklearn.linear_model import Ridge

from optuna_reshuffle import ReshufflingClassifier, ReshufflingRegressor
from optuna_reshuffle._families import all_families
from optuna_reshuffle._families.amounts import Amounts
from optuna_reshuffle._families.target import PERCENTAGE, QUANTILE, TWEEDIE
from tests.helpers import states
from tests.table.quick import quick

RNG = np.random.default_rng(0)
X = np.column_stack([RNG.normal(size=(3000, 2)), RNG.integers(3, size=(3000, 2))])
MEANS = np.exp(1.2 * X[:, 0] + 0.5 * X[:, 2])
COUNTS, NOISE = RNG.poisson(MEANS), RNG.lognormal(0, 0.8, 3000)
OLD, NEW = slice(1000), slice(1000, None)
loss = partial(metrics.make_scorer, greater_is_better=False)
NINETY = loss(metrics.mean_pinball_loss, alpha=0.9)


def own_rmsle(y, predicted):
    return np.sqrt(np.mean((np.log(1 + y) - np.log(1 + predicted)) ** 2))


def newsvendor(model, X, y):
    """A unit too few costs three times as much as a unit too many."""
    short = y - model.predict(X)
    return -np.mean(np.where(short > 0, 3 * short, -short))


@pytest.mark.parametrize(
    ("scoring", "expected"),
    [
        *((name, Amounts()) for name in ("r2", "neg_root_mean_squared_error", "neg_max_error")),
        ("explained_variance", Amounts()),
        (lambda model, X, y: 1.0, Amounts()),
        (lambda model, X, y: model.coef_.sum(), Amounts()),
        ("neg_mean_absolute_error", Amounts(QUANTILE, 0.5)),
        ("neg_median_absolute_error", Amounts(QUANTILE, 0.5)),
        ("d2_absolute_error_score", Amounts(QUANTILE, 0.5)),
        (metrics.make_scorer(metrics.d2_pinball_score, alpha=0.025), Amounts(QUANTILE, 0.025)),
        (loss(lambda y, p: huber(1, y - p).mean()), Amounts()),
        (loss(metrics.mean_pinball_loss, alpha=0.999), Amounts(QUANTILE, 0.999)),
        (newsvendor, Amounts(QUANTILE, 0.75)),
        ("neg_mean_poisson_deviance", Amounts(TWEEDIE, 1.01)),
        ("neg_mean_gamma_deviance", Amounts(TWEEDIE, 1.99)),
        (loss(metrics.mean_tweedie_deviance, power=0), Amounts()),
        (metrics.make_scorer(metrics.d2_tweedie_score, power=1.5), Amounts(TWEEDIE, 1.5)),
        ("neg_mean_squared_log_error", Amounts(logarithmic=True)),
        ("neg_root_mean_squared_log_error", Amounts(logarithmic=True)),
        (loss(own_rmsle), Amounts(logarithmic=True)),
        ("neg_mean_absolute_percentage_error", Amounts(PERCENTAGE)),
    ],
)
def test_a_scorer_is_known_by_what_it_does(scoring, expected):
    assert Amounts().following(scoring, X, MEANS) == expected


@settings(max_examples=15)
@given(st.floats(0.005, 0.995), st.floats(1, 2))
def test_any_quantile_and_any_power_is_found(alpha, power):
    pinball = Amounts().following(loss(metrics.mean_pinball_loss, alpha=alpha), X, MEANS)
    assert (pinball.loss, pinball.level) == (QUANTILE, pytest.approx(alpha, abs=0.003))
    deviance = loss(metrics.mean_tweedie_deviance, power=round(power, 3))
    tweedie = Amounts().following(deviance, X, MEANS)
    assert (tweedie.loss, tweedie.level) == (TWEEDIE, pytest.approx(power, abs=0.03))


def following(target):
    return [name for name, family in all_families().items() if family.follows(target)]


@pytest.mark.parametrize("family", following(Amounts(QUANTILE, 0.9)))
def test_each_family_of_quantiles_covers_its_share(family):
    y = X[:, 0] + NOISE
    model = quick(families=[family], scoring=NINETY, n_trials=2).fit(X[OLD], y[OLD])
    assert np.mean(y[NEW] <= model.predict(X[NEW])) == pytest.approx(0.9, abs=0.06)


@pytest.mark.parametrize("family", following(Amounts(TWEEDIE, 1.01)))
def test_each_family_of_counts_comes_near_the_true_means(family):
    model = quick(families=[family], scoring="neg_mean_poisson_deviance").fit(X[OLD], COUNTS[OLD])
    deviance = partial(metrics.mean_poisson_deviance, COUNTS[NEW])
    assert deviance(model.predict(X[NEW])) < 1.8 * deviance(MEANS[NEW])


@pytest.mark.parametrize(
    ("scoring", "y", "peer"),
    [
        ("neg_mean_poisson_deviance", COUNTS, {"objective": "poisson"}),
        ("neg_mean_gamma_deviance", MEANS * NOISE, {"objective": "gamma"}),
        ("neg_root_mean_squared_log_error", COUNTS, {"objective": "poisson"}),
        ("neg_mean_absolute_error", MEANS * NOISE, {"objective": "l1"}),
        ("neg_mean_absolute_percentage_error", 100 * MEANS * NOISE, {"objective": "mape"}),
    ],
)
def test_by_default_nothing_fails_and_lightgbm_with_that_loss_is_no_better(scoring, y, peer):
    model = ReshufflingRegressor(scoring=scoring, time_budget=None, n_trials=9, random_state=0)
    assert set(states(model.fit(X[OLD], y[OLD]).study_)) == {"COMPLETE"}
    theirs = LGBMRegressor(n_jobs=1, verbose=-1, **peer).fit(X[OLD], y[OLD])
    score = partial(metrics.get_scorer(scoring), X=X[NEW], y_true=y[NEW])
    assert score(model) > score(theirs)


def test_a_named_family_that_cannot_follow_the_loss_runs_and_says_so():
    model = quick(families=["linear"], scoring=NINETY).fit(X[OLD], NOISE[OLD])
    assert "linear cannot train on the pinball loss" in str(model)


def test_a_quantile_is_compared_with_the_constant_quantile():
    model = quick(families=["lightgbm"], scoring=NINETY).fit(X[OLD], NOISE[OLD])
    assert "no better than a constant" in str(model)
    assert "trained on the pinball loss at 0.9." in str(model)


@pytest.mark.parametrize("scoring", ["neg_mean_gamma_deviance", "neg_mean_squared_log_error"])
def test_a_target_that_the_scorer_cannot_take_is_refused(scoring):
    with pytest.raises(ValueError, match="cannot score the target -2"):
        quick(scoring=scoring).fit(X, COUNTS - 2)


@pytest.mark.parametrize("family", ["linear", "mlp", Ridge()], ids=str)
def test_a_target_that_is_never_negative_gets_no_negative_prediction(family):
    model = quick(families=[family]).fit(X[OLD], COUNTS[OLD])
    for own in model, model.ensemble_.members[0].model:
        assert own.predict(3 * X).min() == 0
    assert model.ensemble_.oob_predictions.min() >= 0
    again = clone(model.best_estimator_).fit(X[OLD], X[OLD, 0])
    assert again.predict(X).min() < -1


TABLE = pd.DataFrame(
    {
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.integers(900, size=3000), "D"),
        "town": "town " + RNG.integers(30, size=3000).astype(str).astype(object),
        "size": np.where(RNG.random(3000) < 0.05, np.nan, X[:, 0]),
        "age": X[:, 1],
        "rooms": X[:, 2],
        "floor": X[:, 3],
        "price": RNG.integers(8, size=3000),
    }
)[:500]
WAVY = (X[:, 0] + np.sin(4 * X[:, 0]) + X[:, 1] + NOISE / 3)[:500] + np.cos(TABLE.price) + 10
SIGNS = {"size": 1, "price": -1}


def assert_monotone(predict):
    rows = TABLE[:20].loc[np.repeat(np.arange(20), 30)]
    for name, values in ("size", np.linspace(-3, 3, 30)), ("price", np.arange(30) / 4):
        found = predict(rows.assign(**{name: np.tile(values, 20)})).reshape(20, 30)
        assert (SIGNS[name] * np.diff(found)).min() >= -1e-6
        assert name == "price" or np.ptp(found, axis=1).max() > 0.1


@pytest.mark.parametrize("family", [n for n, f in all_families().items() if f.monotone])
def test_each_family_that_promises_an_order_keeps_it(family):
    assert_monotone(quick(families=[family], monotone=SIGNS).fit(TABLE, WAVY).predict)


@pytest.mark.parametrize(
    "scoring",
    [None, "neg_mean_poisson_deviance", NINETY, "neg_mean_absolute_percentage_error"],
    ids=["squared", "poisson", "quantile", "percentage"],
)
def test_the_whole_ensemble_is_monotone_under_every_loss(scoring):
    options = {"time_budget": None, "n_trials": 8, "random_state": 0, "scoring": scoring}
    model = ReshufflingRegressor(monotone=SIGNS, **options).fit(TABLE, WAVY)
    assert set(states(model.study_)) == {"COMPLETE"}
    assert_monotone(model.predict)
    assert_monotone(clone(model.best_estimator_).fit(TABLE[:300], WAVY[:300]).predict)


def test_the_second_class_of_two_is_monotone():
    model = ReshufflingClassifier(time_budget=None, n_trials=8, random_state=0, monotone=SIGNS)
    model.fit(TABLE, np.where(WAVY > 10, "yes", "no"))
    assert_monotone(lambda rows: model.predict_proba(rows)[:, 1])


def test_an_arrays_column_is_given_by_its_position():
    with pytest.warns(UserWarning, match="linear cannot keep to monotone"):
        model = quick(monotone={0: -1}).fit(X[OLD], X[OLD, 0] + X[OLD, 1])
    assert np.diff(model.predict([[x, 0, 0, 0] for x in range(-3, 3)])).max() <= 0


@pytest.mark.parametrize(
    ("monotone", "y", "words"),
    [
        ([1, 0], WAVY > 10, "must be a dict"),
        ({"prize": 1}, WAVY > 10, "Did you mean 'price'"),
        ({"price": 2}, WAVY > 10, "1, 0 or -1"),
        ({"town": 1}, WAVY > 10, "'town' is read as a category"),
        ({"day": 1}, WAVY > 10, "'day' is read as a date"),
        ({"price": 1}, np.arange(500) % 3, "needs two classes"),
    ],
)
def test_a_monotone_that_cannot_hold_is_refused(monotone, y, words):
    with pytest.raises((TypeError, ValueError), match=words):
        quick(ReshufflingClassifier, ["lightgbm"], monotone=monotone).fit(TABLE, y)
