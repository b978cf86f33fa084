"""`ensemble_size` and `baseline` in the search."""

import pickle

import numpy as np
import pytest
from scipy.stats import loguniform
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from optuna_reshuffle import ReshufflingObjective, ReshufflingSearchCV

X, y = make_classification(150, 6, flip_y=0.2, random_state=0)
SPACE = {"C": loguniform(1e-3, 10)}


def search(model=None, **settings):
    usual = {"n_trials": 6, "confirm_fits": 10, "scoring": "roc_auc", "random_state": 0}
    return ReshufflingSearchCV(model or LogisticRegression(), SPACE, **usual | settings)


@pytest.fixture
def fits(monkeypatch):
    """The number of rows in each fit in this process."""
    sizes, fit = [], LogisticRegression.fit

    def counted(self, X, y, sample_weight=None):
        sizes.append(len(X))
        return fit(self, X, y, sample_weight)

    monkeypatch.setattr(LogisticRegression, "fit", counted)
    return sizes


@pytest.mark.parametrize("confirm_fits", [0, 10])
def test_the_ensemble_is_the_best_estimator_and_costs_no_fit(fits, confirm_fits):
    fitted = search(ensemble_size=4, confirm_fits=confirm_fits).fit(X, y)
    assert len(fits) == 6 + fitted.selection_.n_fits <= 6 + confirm_fits
    assert fitted.best_estimator_ is fitted.ensemble_.model
    assert fitted.best_score_ == fitted.ensemble_.score
    assert fitted.best_params_ == search(confirm_fits=confirm_fits).fit(X, y).best_params_
    assert fitted.score(X, y) == roc_auc_score(y, fitted.predict_proba(X)[:, 1])
    assert (fitted.classes_.tolist(), fitted.n_features_in_) == ([0, 1], 6)
    objective = ReshufflingObjective(
        LogisticRegression(), SPACE, X, y, cv="rotating", scoring="roc_auc"
    )
    replayed = objective.ensemble(fitted.study_, size=4).model
    np.testing.assert_allclose(fitted.predict_proba(X), replayed.predict_proba(X))
    assert not hasattr(fitted.set_params(ensemble_size=None).fit(X, y), "ensemble_")


def test_the_workers_models_come_home(fits):
    fitted = search(ensemble_size=4, n_jobs=2, confirm_fits=0).fit(X, y)
    assert (fitted.ensemble_.n_fits, fits) == (0, [])
    assert fitted.score(X, y) > 0.6


def test_a_pickled_ensemble_predicts_alike_and_its_model_needs_nothing_of_ours():
    fitted = search(ensemble_size=4).fit(X, y)
    loaded = pickle.loads(pickle.dumps(fitted))
    np.testing.assert_array_equal(loaded.predict_proba(X), fitted.predict_proba(X))
    assert loaded.ensemble_.members == fitted.ensemble_.members
    assert b"optuna" not in pickle.dumps(fitted.best_estimator_)


@pytest.mark.parametrize("baseline", [False, True])
def test_reopening_costs_one_check_and_the_refit(fits, tmp_path, baseline):
    first = search(storage=tmp_path / "journal", baseline=baseline).fit(X, y)
    fits.clear()
    again = clone(first).fit(X, y)
    assert fits == [120, 150]
    assert (again.best_score_, again.best_params_) == (first.best_score_, first.best_params_)
    assert again.selection_.gain == first.selection_.gain


def test_reopening_an_ensemble_replays_trials_but_not_confirmation(fits, tmp_path):
    first = search(storage=tmp_path / "journal", ensemble_size=4).fit(X, y)
    fits.clear()
    again = clone(first).fit(X, y)
    assert len(fits) == 1 + again.ensemble_.n_fits <= 1 + 6
    np.testing.assert_array_equal(again.predict_proba(X), first.predict_proba(X))


def test_the_baseline_shows_whether_tuning_helped(fits):
    useless = LogisticRegression(C=1e-9)
    fitted = search(useless, scoring="neg_log_loss", baseline=True, confirm_fits=20).fit(X, y)
    gain = fitted.selection_.gain
    assert gain.untuned == pytest.approx(-np.log(2), abs=0.01)
    assert gain.difference == pytest.approx(fitted.best_score_ - gain.untuned)
    assert gain.difference > 0
    assert len(fits) == 6 + fitted.selection_.n_fits + 1 <= 6 + 20 + 1
    assert search().fit(X, y).selection_.gain is None


@pytest.mark.parametrize(
    "options",
    [
        {"ensemble_size": 0},
        {"ensemble_size": 2, "top_k": 2},
        {"ensemble_size": 2, "refit": False},
        {"baseline": "yes"},
        {"baseline": True, "confirm_fits": 0},
    ],
)
def test_bad_settings_are_refused_before_any_fit(fits, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        search(**options).fit(X, y)
    assert not fits
