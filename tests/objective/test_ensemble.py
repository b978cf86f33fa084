"""`objective.ensemble` on each kind of task, against members that are fitted by hand."""

import pickle
import tracemalloc

import numpy as np
import optuna
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import hinge_loss, log_loss, make_scorer, r2_score, roc_auc_score
from sklearn.model_selection import FixedThresholdClassifier, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from optuna_reshuffle import ReshufflingObjective
from tests.fitting.test_recipe import LabelsOnly
from tests.helpers import C_SPACE, X_SPACE, Bowl, luck, python, tune

ALPHA = {"alpha": C_SPACE["C"]}


def ensemble(estimator, space, X, y, n_trials=10, size=10, cv="rotating", **options):
    """Return the result, and its members with their weights and rows, fitted here once more."""
    objective = ReshufflingObjective(estimator, space, X, y, cv=cv, **options)
    study = tune(objective, n_trials)
    result = objective.ensemble(study, size=size)
    assert b"optuna" not in pickle.dumps(result.model)
    assert len(result.members) <= size
    assert sum(m.weight for m in result.members) == pytest.approx(1)
    assert result.n_fits == isinstance(cv, TimeSeriesSplit) * len(result.members)
    assert 0 <= result.std_error < np.inf

    def members():
        weights = options.get("sample_weight")
        for m in result.members:
            train, validation = objective.splits(study.trials[m.trial_number])[m.fold]
            model = clone(estimator).set_params(**m.params)
            extra = {} if weights is None else {"sample_weight": weights[train]}
            rows = X.iloc[train] if hasattr(X, "iloc") else X[train]
            yield m.weight, clone(model).fit(rows, y[train], **extra), validation

    return result, members()


def average(members, method, X):
    return sum(weight * getattr(model, method)(X) for weight, model, _ in members)


@pytest.mark.parametrize("cv", ["rotating", "holdout", 3, "loo"])
def test_regressors_are_averaged(regression, cv):
    X, y = (part[:30] for part in regression)
    options = {"cv": cv, "n_trials": 2 if cv == "loo" else 6, "scoring": "neg_mean_squared_error"}
    result, members = ensemble(Ridge(), ALPHA, X, y, **options)
    np.testing.assert_allclose(result.model.predict(X), average(members, "predict", X))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_probabilities_are_averaged(n_classes):
    X, y = (part[-50 * n_classes :] for part in load_iris(return_X_y=True))
    y = np.array(["c", "a", "b"])[y]
    result, members = ensemble(GaussianNB(), {"var_smoothing": C_SPACE["C"]}, X, y)
    expected = average(members, "predict_proba", X)
    np.testing.assert_allclose(result.model.predict_proba(X), expected)
    np.testing.assert_array_equal(result.model.predict(X), np.unique(y)[expected.argmax(axis=1)])


def test_margins_are_averaged_in_one_unit(binary):
    X, y = binary
    result, members = ensemble(SVC(), C_SPACE, X, y, scoring="roc_auc")
    expected = sum(
        weight * model.decision_function(X) / model.decision_function(X[held_out]).std()
        for weight, model, held_out in members
    )
    np.testing.assert_allclose(result.model.decision_function(X), expected)
    assert 0.7 < result.score < roc_auc_score(y, expected)


def test_bare_labels_are_voted_on(binary):
    X, y = binary[0], np.array(["b", "a"])[binary[1]]
    result, members = ensemble(LabelsOnly(), {"column": [0, 1, 2, 3]}, X, y, size=7)
    share = sum(weight * (model.predict(X) == "a") for weight, model, _ in members)
    np.testing.assert_array_equal(result.model.predict(X) == "a", share > 0.5)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_timid_probabilities_are_sharpened_for_log_loss(n_classes):
    X, y = (part[-50 * n_classes :] for part in load_iris(return_X_y=True))
    X, y, space = X[::-1], np.array(["c", "a", "b"])[y[::-1]], {"var_smoothing": [1.0, 2.0]}
    result, members = ensemble(GaussianNB(), space, X, y, scoring="neg_log_loss")
    loss = log_loss(y, result.model.predict_proba(X))
    assert loss < 0.8 * log_loss(y, average(members, "predict_proba", X))
    assert -result.score == pytest.approx(loss, abs=2 * result.std_error)
    assert 0 <= result.score + log_loss(y[result.oob_rows], result.oob_predictions) < 0.01


def test_a_pipeline_on_a_frame_with_routing(binary):
    X, y = pd.DataFrame(binary[0]).add_prefix("x").assign(town=list("abc") * 40), binary[1]
    encoder = make_column_transformer((OneHotEncoder(), ["town"]), remainder=StandardScaler())
    pipeline, space = make_pipeline(encoder, GaussianNB()), {"gaussiannb__var_smoothing": [0.1, 1]}
    with config_context(enable_metadata_routing=True):
        result, members = ensemble(pipeline, space, X, y, 3, scoring="roc_auc")
        found = result.model.predict_proba(X)
    np.testing.assert_allclose(found, average(members, "predict_proba", X))


def test_families_with_and_without_probabilities_are_joined(binary):
    X, y = binary
    space = {"model": [LogisticRegression(), SVC()]}
    result, members = ensemble(Pipeline([("model", SVC())]), space, X, y, scoring="roc_auc")
    assert {m.family for m in result.members} == {"LogisticRegression", "SVC"}
    expected = 0
    for weight, model, held_out in members:
        margins = model.decision_function(X)
        unit = 1 if hasattr(model, "predict_proba") else margins[held_out].std()
        expected += weight / (1 + np.exp(-margins / unit))
    np.testing.assert_allclose(result.model.predict_proba(X)[:, 1], expected)


def test_a_scorer_of_margins_gets_them(binary):
    scoring = make_scorer(hinge_loss, response_method="decision_function", greater_is_better=False)
    result, _ = ensemble(LogisticRegression(), C_SPACE, *binary, 3, 3, scoring=scoring)
    assert result.score == pytest.approx(scoring(result.model, *binary), abs=0.2)


def test_members_keep_their_threshold(binary):
    X, y = binary
    result, members = ensemble(
        FixedThresholdClassifier(GaussianNB()), {"threshold": [0.1]}, X, y, 5, 5
    )
    np.testing.assert_array_equal(result.model.predict(X), average(members, "predict", X) > 0.5)


def test_a_precomputed_kernel_takes_every_column(binary):
    X, y = binary
    objective = ReshufflingObjective(SVC(kernel="precomputed"), C_SPACE, X @ X.T, y, cv="rotating")
    plain = ReshufflingObjective(SVC(kernel="linear"), C_SPACE, X, y, cv="rotating")
    found, expected = (o.ensemble(tune(o, 5)).model for o in (objective, plain))
    np.testing.assert_allclose(
        found.decision_function(X[:7] @ X.T), expected.decision_function(X[:7]), atol=1e-2
    )


def test_weights_reach_the_members_the_choice_and_the_score(regression):
    X, y = regression
    weights = np.where(np.arange(100) % 4, 1.0, 1e-9)
    y = np.where(weights == 1, y, 1e3)
    result, members = ensemble(Ridge(), ALPHA, X, y, cv="holdout", sample_weight=weights)
    np.testing.assert_allclose(result.model.predict(X), average(members, "predict", X))
    rows = result.oob_rows
    assert result.score > 0.8
    assert result.score == pytest.approx(
        r2_score(y[rows], result.oob_predictions, sample_weight=weights[rows]), abs=0.005
    )


def test_groups_neither_leak_nor_count_as_many_rows():
    rng, groups = np.random.default_rng(0), np.arange(400) // 20
    X, y = rng.normal(size=(20, 3))[groups] + rng.normal(0, 0.1, (400, 3)), rng.normal(size=20)
    options = {"groups": groups, "scoring": "neg_mean_absolute_error", "cv": "holdout"}
    result, _ = ensemble(KNeighborsRegressor(), {"n_neighbors": [1, 2]}, X, y[groups], **options)
    errors = np.abs(result.oob_predictions - y[groups][result.oob_rows])
    assert result.score < -0.5
    assert result.std_error == pytest.approx(errors.std() / np.sqrt(len(errors) / 20), rel=0.3)


class Latest(Bowl):
    """Predicts the last time that it has seen."""

    score = Ridge.score

    def fit(self, X, y):
        self.latest_ = X.max()
        return self

    def predict(self, X):
        return np.full(len(X), self.latest_)


def test_no_row_is_scored_by_a_model_that_saw_later_ones():
    time = np.arange(120.0)
    options = {"cv": TimeSeriesSplit(3), "reshuffle": False}
    result, _ = ensemble(Latest(), X_SPACE, time[:, None], time, 3, **options)
    assert len(result.oob_rows) >= 15
    assert (result.oob_predictions < result.oob_rows).all()
    assert result.model.predict([[0]]) == pytest.approx(119)


def test_a_booster_keeps_the_rounds_at_which_it_stopped(binary):
    xgboost = pytest.importorskip("xgboost")
    model = xgboost.XGBClassifier(n_estimators=500, early_stopping_rounds=2, n_jobs=1)
    objective = ReshufflingObjective(model, {"max_depth": [2]}, *binary, scoring="roc_auc")
    study = tune(objective, 1)
    result, [(_, rows)] = objective.ensemble(study), objective.splits(study.trials[0])
    found = result.model.predict_proba(binary[0][rows])[:, 1]
    assert roc_auc_score(binary[1][rows], found) == pytest.approx(study.best_value)
    np.testing.assert_allclose(result.oob_predictions[:, 1], found, rtol=1e-6)


def test_columns_are_matched_by_each_members_own_classes(binary):
    catboost = pytest.importorskip("catboost")
    quiet = {"verbose": False, "allow_writing_files": False, "thread_count": 1}
    model = catboost.CatBoostClassifier(iterations=20, class_weights={1: 2, 0: 1}, **quiet)
    result, _ = ensemble(model, {"depth": [2, 3]}, *binary, 3)
    assert result.model.score(*binary) > 0.7
    assert result.score > 0.6


def test_a_member_may_have_missed_a_class(binary):
    X, y = binary[0], np.append(binary[1][:-1] * 2, 1)
    result, _ = ensemble(GaussianNB(), {"var_smoothing": [0.1]}, X, y, 5)
    assert result.model.predict_proba(X).sum(axis=1) == pytest.approx(1)
    assert result.model.score(X, y) > 0.7


def test_every_kind_loads_without_this_package(binary, tmp_path):
    X, y = binary
    kinds = [
        (Ridge(), ALPHA, {}),
        (SVC(), C_SPACE, {}),
        (GaussianNB(), {"var_smoothing": [9.0]}, {"scoring": "neg_log_loss"}),
        (Pipeline([("model", SVC())]), {"model": [GaussianNB(), SVC()]}, {}),
        (FixedThresholdClassifier(GaussianNB()), {"threshold": [0.1]}, {}),
    ]
    models = [ensemble(model, space, X, y, 2, **more)[0].model for model, space, more in kinds]
    (tmp_path / "models").write_bytes(pickle.dumps((models, X)))
    code = (
        "import pickle, sys; sys.modules['optuna'] = sys.modules['optuna_reshuffle'] = None;"
        "models, X = pickle.load(open(sys.argv[1], 'rb'));"
        "print([model.predict(X).tolist() for model in models])"
    )
    printed = python("-W", "error", "-c", code, tmp_path / "models").communicate()[0]
    assert printed.strip() == str([model.predict(X).tolist() for model in models])


def test_each_candidate_predicts_its_rows_once(binary, monkeypatch):
    X, y = (np.concatenate([part] * 50) for part in binary)
    objective = ReshufflingObjective(LogisticRegression(), C_SPACE, X, y, cv="rotating")
    study, sizes, inner = tune(objective, 5), [], LogisticRegression.decision_function
    monkeypatch.setattr(
        LogisticRegression, "decision_function", lambda m, X: sizes.append(len(X)) or inner(m, X)
    )
    objective.ensemble(study)
    assert 1200 <= sum(sizes) <= 5 * (1200 + 200 + 300 + 500)


def test_a_large_fold_is_predicted_in_part():
    options = {"reshuffle": False, "cv": "holdout"}
    result, _ = ensemble(DummyRegressor(), {"constant": [0]}, *luck(30_000), 2, 1, **options)
    assert (len(result.oob_rows), result.n_trials) == (4000, 2)


def test_many_classes_are_recalibrated_without_a_warning():
    y = np.arange(260) % 26
    result, _ = ensemble(
        GaussianNB(), {"var_smoothing": [1]}, y[:, None], y, 1, scoring="neg_log_loss"
    )
    assert result.model.predict_proba([[7]])[0, 7] > 0.1


def test_memory_does_not_grow_with_rows_times_classes():
    n, n_classes = 60_000, 300
    X, y = np.zeros((n, 1)), np.arange(n) % n_classes
    objective = ReshufflingObjective(DummyClassifier(), {"constant": [0]}, X, y)
    study = tune(objective, 1)
    tracemalloc.start()
    result = objective.ensemble(study, size=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < n / 5 * n_classes * 8
    assert set(y[result.oob_rows]) == set(y)


def test_an_estimators_own_score_is_not_passed_off_as_the_ensembles():
    objective = ReshufflingObjective(Bowl(), X_SPACE, *luck())
    with pytest.warns(UserWarning, match="Bowl.score is not R².*scoring="):
        objective.ensemble(tune(objective, 2))


def test_what_cannot_be_ensembled_is_refused(regression):
    X, y = regression
    objective = ReshufflingObjective(Ridge(), ALPHA, X, y)
    with pytest.raises(ValueError, match="size"):
        objective.ensemble(tune(objective, 1), size=0)
    with pytest.raises(ValueError, match="no complete trial"):
        objective.ensemble(optuna.create_study(direction="maximize"))
    with pytest.raises(ValueError, match="y"):
        ReshufflingObjective(Ridge(), ALPHA, X, -y).ensemble(tune(objective, 1))
    with pytest.raises(ValueError, match="one output"):
        ensemble(Ridge(), ALPHA, X, np.column_stack([y, y]), 1)
    with pytest.raises(ValueError, match="cannot score an average"):
        ensemble(Ridge(), ALPHA, X, y, 1, scoring=lambda model, X, y: -model.coef_.sum())
