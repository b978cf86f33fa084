"""The parameters that we hand out give the model that we fitted."""

import numpy as np
import optuna
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.random_projection import GaussianRandomProjection

from optuna_reshuffle import ReshufflingObjective, ReshufflingSearchCV, select_front
from optuna_reshuffle._study.study_records import SELECTION
from tests.fitting.folds import LIBRARIES, TEST, TRAIN, X, Y, booster, on_fold, run
from tests.helpers import tune

pytestmark = pytest.mark.filterwarnings("ignore:.*valid feature names")
STOP = {"n_estimators": 300, "early_stopping_rounds": 3, "random_state": None}


def assert_same(model, params, fitted, rows=slice(None)):
    again = clone(model).set_params(**params).fit(X[rows], Y[rows])
    np.testing.assert_allclose(again.predict_proba(X), fitted.predict_proba(X), rtol=1e-6)


@pytest.mark.parametrize(
    ("library", "options"),
    [*((library, {}) for library in LIBRARIES), ("lightgbm", {"time_budget": 1.0})],
)
def test_best_params_give_the_winner(library, options):
    step = booster(library, **STOP, subsample=0.8)
    model = make_pipeline(GaussianRandomProjection(5), step)
    prefix = model.steps[-1][0]
    search = ReshufflingSearchCV(
        model,
        {f"{prefix}__max_depth": [2, 3]},
        n_trials=2,
        confirm_fits=4,
        cv=2,
        scoring="neg_log_loss",
        random_state=0,
        **options,
    ).fit(X, Y)
    assert_same(model, search.best_params_, search.best_estimator_)
    results, name = search.cv_results_, f"{prefix}__n_estimators"
    assert results["params"][search.best_index_] == search.best_params_ == search.selection_.params
    assert results[f"param_{name}"].tolist() == [params[name] for params in results["params"]]
    assert search.best_params_[name] == search.selection_.finalists[0].rounds < 300
    assert f"{name}={search.best_params_[name]}" in repr(search.selection_)


def test_auto_hands_out_the_real_rounds():
    model = LIBRARIES["xgboost"][0][0](n_jobs=1)
    objective = ReshufflingObjective(model, "auto", X, Y, scoring="neg_log_loss")
    selection = objective.select(tune(objective, 3), confirm_fits=0)
    for finalist in selection.finalists:
        assert_same(model, finalist.params, objective.refit(finalist))


@pytest.mark.parametrize("format", [2, 3])
def test_catboost_keeps_what_it_derived(format):
    model = booster("catboost", **STOP | {"learning_rate": None, "n_estimators": 200})
    objective, study = on_fold(model), optuna.create_study(direction="maximize")
    trial = run(objective, format)
    if format == 2:  # as release 0.2.0 left it
        del trial.user_attrs["refit_params"]
    study.add_trial(trial)
    selection = objective.select(study, confirm_fits=0)
    assert_same(model, selection.params, objective.refit(selection))
    assert_same(model, selection.params, objective.refit(trial))
    assert selection.params["leaf_estimation_iterations"] > 1


@pytest.mark.parametrize(
    ("train", "test", "fitted_on"),
    [(TEST, TRAIN, TEST), (TRAIN, TEST, slice(None))],
    ids=["its fold", "refitted, as the split is in time order"],
)
def test_a_member_has_its_own_rounds_and_seed(train, test, fitted_on):
    model = booster("xgboost", **STOP, subsample=0.7)
    objective = on_fold(model, cv=[(train, test)])
    ensemble = objective.ensemble(tune(objective, 1), size=1)
    assert_same(model, ensemble.members[0].params, ensemble.model, fitted_on)


def test_the_front():
    model, space = booster("xgboost", subsample=0.7, random_state=None), {"max_depth": [2, 3]}
    space |= {"n_estimators": [300], "early_stopping_rounds": [3]}
    objective = ReshufflingObjective(model, space, X, Y, metric=["roc_auc", "accuracy"])
    study = optuna.create_study(directions=["maximize"] * 2)
    study.optimize(objective, n_trials=2)
    point = select_front(study).points[0]
    assert point.params["n_estimators"] == point.rounds < 300
    assert_same(model, point.params, objective.refit(point))


def test_a_selection_that_was_stored_with_the_drawn_parameters_is_reused():
    space = {"max_depth": [2, 3], "early_stopping_rounds": [3]}
    objective = ReshufflingObjective(booster("xgboost"), space, X, Y, scoring="neg_log_loss")
    study = tune(objective, 2)
    first = objective.select(study, confirm_fits=4, store=True)
    stored = study.user_attrs[SELECTION] | {"score": 7.0}  # which a new confirmation would not give
    study.set_user_attr(SELECTION, stored)
    assert objective.select(study, confirm_fits=4).score == 7
    for finalist in stored["finalists"]:
        finalist["params"] = study.trials[finalist["trial_number"]].params
    study.set_user_attr(SELECTION, stored)
    again = objective.select(study, confirm_fits=4)
    assert (again.score, again.params) == (7, first.params)
