"""Searches whose right result scikit-learn's own search, or a direct fit, knows."""

import numpy as np
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.ensemble import VotingRegressor
from sklearn.linear_model import LogisticRegression, Ridge, SGDRegressor
from sklearn.metrics import average_precision_score, get_scorer, make_scorer
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneOut
from sklearn.pipeline import Pipeline
from sklearn.tree import ExtraTreeRegressor

from optuna_reshuffle import ReshufflingObjective, ReshufflingSearchCV
from tests.helpers import tune


def both(estimator, grid, *data, cv=None, **options):
    options["cv"] = cv or KFold(3)
    ours = ReshufflingSearchCV(estimator, param_grid=grid, reshuffle=False, **options).fit(*data)
    theirs = GridSearchCV(estimator, grid, **options).fit(*data)
    assert ours.best_params_ == theirs.best_params_
    return ours, theirs


def test_a_diverged_point_does_not_touch_the_best_score(regression):
    estimator = SGDRegressor(learning_rate="constant", max_iter=5, tol=None, random_state=0)
    ours, theirs = both(estimator, {"eta0": [5, 1e-4, 1e-3, 1e-2]}, *regression)
    assert ours.best_score_ == pytest.approx(theirs.best_score_)
    assert 0 < ours.selection_.std_error < 0.05


def test_huge_scores_have_a_spread(regression):
    (X, y), options = regression, {"scoring": "neg_mean_squared_error"}
    _, theirs = both(Ridge(), {"alpha": [1, 50]}, X, y, **options)
    huge = ReshufflingSearchCV(Ridge(), {"alpha": [1, 50]}, cv=KFold(3), reshuffle=False, **options)
    spread = huge.fit(X, y * 1e80).cv_results_["std_test_score"]
    assert spread == pytest.approx(theirs.cv_results_["std_test_score"] * 1e160)


def hits_top_k(model, X, y):
    return model.score(X, y)


@pytest.mark.parametrize("scoring", [hits_top_k, "neg_brier_score"])
def test_scorers_that_need_no_second_class_run_on_single_rows(binary, scoring):
    X, y = binary[0][:12], binary[1][:12]
    ours, theirs = both(LogisticRegression(), {"C": [1]}, X, y, cv=LeaveOneOut(), scoring=scoring)
    assert ours.best_score_ == pytest.approx(theirs.best_score_)


def test_a_pipeline_may_end_in_passthrough(regression):
    def kept(model, X, y=None):
        return model.transform(X).var(axis=0).sum()

    pipeline = Pipeline([("pca", PCA()), ("end", "passthrough")])
    both(pipeline, {"pca__n_components": [1, 3]}, regression[0], scoring=kept)


def test_unseeded_members_of_one_model_differ(regression):
    vote = VotingRegressor([(f"tree{k}", ExtraTreeRegressor()) for k in range(4)])
    search = ReshufflingSearchCV(vote, {"weights": [None]}, n_trials=1, confirm_fits=0)
    trees = search.fit(*regression).best_estimator_.estimators_
    assert len({tree.random_state for tree in trees}) == 4


def test_an_outer_scorer_reads_unsorted_classes_right(binary):
    quiet = {"verbose": 0, "allow_writing_files": False}
    estimator = CatBoostClassifier(20, class_weights={1: 2, 0: 1}, **quiet)
    search = ReshufflingSearchCV(estimator, {"depth": [2]}, n_trials=1, confirm_fits=0)
    assert get_scorer("roc_auc")(search.fit(*binary), *binary) > 0.8
    assert np.array_equal(
        search.classes_[search.predict_proba(binary[0]).argmax(1)], search.predict(binary[0])
    )


def test_a_subclass_may_have_its_own_signature(regression):
    class Quick(ReshufflingSearchCV):
        def __init__(self, estimator, space, n_trials=3):
            super().__init__(estimator, space, n_trials=n_trials, confirm_fits=0)

    assert len(Quick(Ridge(), {"alpha": [1, 2]}).fit(*regression).trials_) == 3


def test_a_tilted_booster_never_stops_on_a_loss_that_only_rises():
    X, y = make_classification(2000, 10, n_informative=6, weights=[0.95], random_state=0)
    booster = LGBMClassifier(early_stopping_round=10, scale_pos_weight=30, verbose=-1, n_jobs=1)

    def rounds(scoring):
        objective = ReshufflingObjective(booster, {"num_leaves": [8]}, X, y, scoring=scoring)
        return tune(objective, 1).trials[0].user_attrs["boosting_rounds"][0]

    def own(model, X, y):
        return average_precision_score(y, model.predict_proba(X)[:, 1])

    spelt = make_scorer(average_precision_score, response_method="predict_proba", pos_label=1)
    assert rounds(spelt) == rounds("average_precision") > 5
    assert min(map(rounds, (own, "roc_auc_ovr", "roc_auc"))) > 5 > rounds("neg_log_loss")


def test_tuning_that_finds_the_default_makes_no_difference(binary):
    options = {"n_trials": 10, "confirm_fits": 20, "baseline": True, "random_state": 0}
    search = ReshufflingSearchCV(LogisticRegression(), {"C": [1e-9, 1e-8, 1.0]}, **options)
    X, y = binary[0][10:], binary[1][10:]
    gain = search.set_params(scoring="neg_log_loss").fit(X, y).selection_.gain
    assert (gain.difference, gain.interval) == (0, (0, 0))
    assert "no clear difference" in str(gain)
