"""An ensemble's score where its members held out too few rows to tell."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import LeaveOneOut, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB

from optuna_reshuffle import ReshufflingObjective
from tests.helpers import tune

X = np.random.default_rng(0).normal(size=(2000, 2))


def both(estimator, space, X, y, **options):
    objective = ReshufflingObjective(estimator, space, X, y, **options)
    study = tune(objective, 1)
    return objective.ensemble(study), study.best_value


def test_leave_one_out_on_a_sorted_table_is_not_scored_on_one_class():
    y, options = np.arange(60) >= 42, {"cv": LeaveOneOut(), "reshuffle": False}
    result, value = both(LogisticRegression(), {"C": [0.01]}, X[:60], y, **options)
    assert set(y[result.oob_rows]) == {False, True}
    assert result.score == value == pytest.approx(0.7)
    assert result.std_error > 0.05
    assert result.n_fits == 0
    assert "held out only 20 rows" in repr(result)


@pytest.mark.parametrize("test_size", [1, 5])
def test_a_short_last_fold_does_not_stand_for_all(test_size):
    options = {"cv": TimeSeriesSplit(30, test_size=test_size), "reshuffle": False}
    options["scoring"] = "neg_mean_squared_error"
    result, value = both(Ridge(), {"alpha": [1]}, X[:200, :1], X[:200].sum(axis=1), **options)
    assert result.score == value
    assert abs(result.score + 1) < 2.5 * result.std_error


def test_a_rare_class_and_scores_that_never_vary_are_named():
    y, space = np.arange(2000) < 5, {"var_smoothing": [1.0]}
    result, _ = both(GaussianNB(), space, X, y, scoring="recall")
    assert "only 5 rows" in result.notes[1]
    assert "did not vary" in result._repr_html_()
