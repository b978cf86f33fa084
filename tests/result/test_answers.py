"""What an ensemble answers from its out-of-bag predictions, against new rows."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.stats import loguniform
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, make_classification
from sklearn.ensemble import VotingClassifier
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import accuracy_score, get_scorer, make_scorer, roc_auc_score
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from optuna_reshuffle import ReshufflingSearchCV

X, Y = make_classification(9000, 6, n_informative=3, weights=[0.8], flip_y=0.15, random_state=0)
NUMBERS = X[:, 0] + np.random.default_rng(0).normal(size=len(X))
TRAIN, TEST = slice(800), slice(800, None)


def ensemble(model, y=Y, X=X, fit_params=None, space="auto", **options):
    options = {"n_trials": 10, "ensemble_size": 10, "random_state": 0} | options
    search = ReshufflingSearchCV(model, space, **options)
    fitted = search.fit(X[TRAIN], y[TRAIN], **fit_params or {})
    pickled = pickle.dumps(fitted.ensemble_)
    assert b"optuna_reshuffle._" not in pickled
    return pickle.loads(pickled)


@pytest.fixture(scope="module")
def linear():
    return ensemble(LogisticRegression(), scoring="neg_log_loss")


@pytest.fixture(scope="module")
def ridge():
    return ensemble(Ridge(), NUMBERS)


@pytest.mark.parametrize("name", ["f1", "roc_auc", "neg_brier_score", "average_precision"])
def test_evaluate_holds_the_score_on_new_rows(linear, name):
    found = linear.evaluate(name)
    assert found.interval[0] < get_scorer(name)(linear.model, X[TEST], Y[TEST]) < found.interval[1]
    assert 0 < found.std_error < 0.06


def test_its_own_scorer_gives_its_own_score(linear):
    found = linear.evaluate("neg_log_loss")
    assert (found.score, found.std_error) == (linear.score, linear.std_error)


def test_margins_do_not_flatter():
    X, y = load_breast_cancer(return_X_y=True)
    space, gaps = {"C": loguniform(0.1, 1e4), "gamma": loguniform(1e-7, 1e-3)}, []
    for seed in range(6):
        train, test = np.split(np.random.default_rng(seed).permutation(len(y)), [340])
        search = ReshufflingSearchCV(SVC(), space, n_trials=10, ensemble_size=10, random_state=seed)
        gaps.append(search.fit(X[train], y[train]).best_score_ - search.score(X[test], y[test]))
    assert np.mean(gaps) < 0.015


def test_columns_that_depend_on_each_other_do_not_flatter():
    """Averaging gains a linear model about what it would from training on the held-out fifth."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3)) @ rng.normal(size=(3, 30)) + rng.normal(0, 0.01, (300, 30))
    y = X[:, 0] / X[:, 0].std() + rng.normal(size=300)
    options = {"n_trials": 5, "ensemble_size": 5, "scoring": "neg_mean_squared_error"}
    search = ReshufflingSearchCV(
        Ridge(), {"alpha": loguniform(1e-9, 1e-8)}, random_state=0, **options
    )
    result = search.fit(X, y).ensemble_
    gain = 1 + result.score / np.mean((result.oob_predictions - y[result.oob_rows]) ** 2)
    assert gain == pytest.approx(1 - (1 + 30 / 270) / (1 + 30 / 210), abs=0.02)


def test_weights_count_in_every_answer():
    weights = np.where(Y[TRAIN], 5.0, 1.0)
    result = ensemble(
        LogisticRegression(), fit_params={"sample_weight": weights}, scoring="roc_auc"
    )
    rows, said = result.oob_rows, result.oob_predictions.argmax(axis=1)
    expected = accuracy_score(Y[rows], said, sample_weight=weights[rows])
    assert result.evaluate("accuracy").score == pytest.approx(expected, abs=0.02)


def test_groups_widen_the_error():
    rng, groups = np.random.default_rng(0), np.arange(800) % 20
    y = X[TRAIN, 0] + 3 * rng.normal(size=20)[groups] + rng.normal(size=800)
    errors = [
        ensemble(Ridge(), y, fit_params=own).evaluate("neg_mean_absolute_error").std_error
        for own in ({}, {"groups": groups})
    ]
    assert errors[1] > 3 * errors[0]


def test_compare_holds_the_difference_on_new_rows(linear):
    other = ensemble(KNeighborsClassifier(), scoring="neg_log_loss", random_state=1)
    scorer, found = get_scorer("neg_log_loss"), linear.compare(other)
    truth = scorer(linear.model, X[TEST], Y[TEST]) - scorer(other.model, X[TEST], Y[TEST])
    assert found.interval[0] < truth < found.interval[1]
    assert other.compare(linear).difference == pytest.approx(-found.difference)


def test_a_threshold_is_as_good_as_scikit_learns(linear):
    cost = make_scorer(lambda y, said: -np.mean(np.where(y, 5, 1) * (y != said)))
    cut = linear.with_threshold(cost)
    tuned = TunedThresholdClassifierCV(LogisticRegression(), scoring=cost).fit(X[TRAIN], Y[TRAIN])
    ours, theirs, plain = (cost(m, X[TEST], Y[TEST]) for m in (cut.model, tuned, linear.model))
    assert ours > max(1.05 * theirs, plain)
    assert abs(cut.score - ours) < 2 * cut.std_error
    assert cut.shrink(2).model.threshold == cut.model.threshold
    assert cost(clone(cut.model).fit(X[TRAIN], Y[TRAIN]), X[TEST], Y[TEST]) > plain
    assert pickle.loads(pickle.dumps(cut)).evaluate(cost).score == cut.score


def test_a_threshold_on_noise_is_scored_on_rows_that_did_not_choose_it():
    noise = [np.random.default_rng(seed).integers(2, size=800) for seed in range(6)]
    cuts = [
        ensemble(SVC(), y, n_trials=5, scoring="roc_auc").with_threshold("accuracy") for y in noise
    ]
    assert np.mean([cut.score for cut in cuts]) == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_intervals_cover_new_rows(ridge, coverage):
    low, high = ridge.predict_interval(X[TEST], coverage).T
    inside = (low <= NUMBERS[TEST]) & (NUMBERS[TEST] <= high)
    assert inside.mean() == pytest.approx(coverage, abs=0.035)


def test_shrink_keeps_some_of_the_members():
    result = ensemble(KNeighborsRegressor(), NUMBERS)
    few = result.shrink(2)
    assert len(few.members) == 2
    assert few.score <= result.score
    by_hand = sum(member.weight * member.model.predict(X[:9]) for member in few.members)
    np.testing.assert_allclose(few.model.predict(X[:9]), by_hand)
    shared = len(pickle.dumps(result._basis.error_sizes.forests))
    assert len(pickle.dumps(few)) - shared < (len(pickle.dumps(result)) - shared) / 2
    assert result.shrink(100) is result


@pytest.mark.parametrize("container", [np.array, pd.DataFrame, pl.DataFrame, sparse.csr_array])
def test_importances_are_those_of_new_rows(container):
    result = ensemble(Ridge(), NUMBERS, container(X[TRAIN]), n_trials=5)
    ours = result.importances(container(X[TRAIN]), NUMBERS[TRAIN])
    test = X[TEST]
    if names := list(getattr(result.model, "feature_names_in_", ())):
        test = pd.DataFrame(test, columns=names)
    theirs = permutation_importance(result.model, test, NUMBERS[TEST], random_state=0)
    assert ours.importances.shape == theirs.importances.shape
    np.testing.assert_allclose(ours.importances_mean, theirs.importances_mean, rtol=0.25, atol=0.03)


def test_a_smaller_ensemble_has_wider_intervals():
    result = ensemble(DecisionTreeRegressor(), NUMBERS, space={"max_features": [2, 3]}, cv=3)
    low, high = result.shrink(1).predict_interval(X[TEST]).T
    assert np.mean((low <= NUMBERS[TEST]) & (NUMBERS[TEST] <= high)) == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize(
    "scoring", ["roc_auc", make_scorer(roc_auc_score, response_method="predict_proba", max_fpr=0.9)]
)
def test_ties_in_a_score_of_ranks_bring_no_calibration(scoring):
    space = {"min_samples_leaf": [1, 2, 3, 5], "max_features": [2]}
    for seed in range(4):
        result = ensemble(DecisionTreeClassifier(), space=space, scoring=scoring, random_state=seed)
        assert isinstance(result.model, VotingClassifier)


def test_a_column_that_was_only_memorised_is_not_important():
    noise = np.random.default_rng(0).normal(size=800)
    search = ReshufflingSearchCV(
        KNeighborsRegressor(1), {}, n_trials=5, ensemble_size=5, random_state=0
    )
    result = search.fit(X[TRAIN], noise).ensemble_
    assert result.importances(X[TRAIN], noise).importances_mean.max() < 0.25  # in-sample, 1


def test_what_cannot_be_answered_says_why(linear, ridge):
    questions = {
        "need a regressor": lambda: linear.predict_interval(X),
        "two classes": lambda: ridge.with_threshold("f1"),
        "ignores the threshold": lambda: linear.with_threshold("roc_auc"),
        "are numbers": lambda: ridge.evaluate("roc_auc"),
        "other rows": lambda: linear.compare(ensemble(LogisticRegression(), Y[1:], X[1:])),
        "rows of the search": lambda: linear.importances(X[1:800], Y[1:800]),
        "at most 0.99": lambda: ridge.predict_interval(X, 0.9999),
    }
    for words, ask in questions.items():
        with pytest.raises(ValueError, match=words):
            ask()
