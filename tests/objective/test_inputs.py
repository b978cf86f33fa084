"""What scikit-learn's own search accepts gives the same scores here."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from catboost import CatBoostClassifier
from optuna.trial import FixedTrial
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.cluster import DBSCAN
from sklearn.datasets import make_blobs
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer, silhouette_score
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.semi_supervised import SelfTrainingClassifier
from sklearn.svm import SVC

from optuna_reshuffle import ReshufflingObjective, trial_splits
from optuna_reshuffle._fitting.rules import rules_of
from optuna_reshuffle._fitting.scoring import Scoring
from tests.helpers import tune


def agree(estimator, X, y, scoring=None, **params):
    objective = ReshufflingObjective(
        estimator, {}, X, y, cv=KFold(2), reshuffle=False, scoring=scoring, fit_params=params
    )
    oracle = cross_validate(
        estimator, X, y, cv=KFold(2), scoring=scoring, params=params, error_score="raise"
    )
    assert objective(FixedTrial({})) == pytest.approx(oracle["test_score"].mean())


class Witness(BaseEstimator):
    """Scores a number that depends on the type and the contents of all that it was given."""

    def fit(self, X, y, sample_weight=None, extra=None):
        self.seen_ = describe(X, y, sample_weight, extra)
        return self

    def score(self, X, y, sample_weight=None):
        return hash((self.seen_, describe(X, y))) % 10007


def describe(*values):
    return repr([(type(v), v.toarray() if sparse.issparse(v) else v) for v in values])


INDEX = np.arange(8)[::-1] + 100
NUMBERS = np.arange(8.0)


@pytest.mark.parametrize(
    "y",
    [
        pd.Series(NUMBERS, index=INDEX),
        pd.DataFrame({"a": NUMBERS, "b": NUMBERS}, index=INDEX),
        pl.Series(NUMBERS),
        list("abababab"),
        [["tag"] * n for n in range(1, 9)],
        [{"n": n} for n in range(8)],
        sparse.csr_array(np.eye(8)),
        np.arange(48).reshape(8, 2, 3),
        np.r_[np.nan, np.inf, NUMBERS[2:]],
        np.array([(n % 2, n) for n in range(8)], dtype=[("event", "?"), ("time", "f8")]),
    ],
    ids=lambda y: type(y).__name__,
)
def test_y_arrives_in_the_users_container(y):
    X = np.arange(96).reshape(8, 2, 3, 2)
    objective = ReshufflingObjective(Witness(), {}, X, y, cv=KFold(2), reshuffle=False)
    assert objective(FixedTrial({})) == GridSearchCV(Witness(), {}, cv=2).fit(X, y).best_score_


@pytest.mark.parametrize("values", [pd.Series(NUMBERS - 1, index=INDEX), list(range(8))])
def test_fit_parameters_arrive_in_the_users_container(values):
    agree(Witness(), NUMBERS[:, None].tolist(), NUMBERS, sample_weight=values, extra=values)


class Once:
    def __init__(self):
        self.folds = KFold(2).split(NUMBERS)

    def split(self, X, y, groups):
        assert y.loc[100] == 7
        return self.folds


def test_a_splitter_gets_the_users_y_and_is_asked_once():
    y = pd.Series(NUMBERS, index=INDEX)
    objective = ReshufflingObjective(Witness(), {}, NUMBERS, y, cv=Once(), reshuffle=False)
    for trial in tune(objective, 2).trials:
        np.testing.assert_equal(objective.splits(trial), list(KFold(2).split(NUMBERS)))


def test_unlabelled_rows_among_text_labels(binary):
    y = np.array(["a", "b"], dtype=object)[binary[1]]
    y[::3] = -1

    def on_labelled(model, X, y):
        return np.mean(model.predict(X[y != -1]) == y[y != -1])

    model = SelfTrainingClassifier(LogisticRegression(), max_iter=2)
    agree(model, binary[0], y, on_labelled)
    objective = ReshufflingObjective(model, {}, binary[0], y, scoring=on_labelled)
    assert list(objective.refit(tune(objective, 1).trials[0]).classes_) == ["a", "b"]


def test_negative_weights_are_the_estimators_business(binary):
    weights = np.where(np.arange(120) % 30, 1, -0.1)
    model = GradientBoostingClassifier(n_estimators=2, random_state=0)
    with pytest.warns(UserWarning, match="unweighted"):
        agree(model, *binary, lambda m, X, y: m.score(X, y), sample_weight=weights)


def test_the_estimators_own_objection_is_raised(regression):
    with pytest.raises(ValueError, match="Unknown label type"):
        tune(ReshufflingObjective(LogisticRegression(), {}, *regression), 20)


def test_missing_class_labels_are_refused_in_a_hand_written_objective():
    with pytest.raises(ValueError, match="NaN"):
        trial_splits(FixedTrial({}), np.arange(21), [0, 1] * 10 + [np.nan])


def test_one_column_stays_a_column_where_the_estimator_needs_it(regression):
    agree(MultiOutputRegressor(Ridge()), regression[0], regression[1][:, None])


@pytest.mark.parametrize("container", [np.array, pd.Series])
def test_numbers_held_as_objects(binary, container):
    X, y = binary
    plain, boxed = (
        ReshufflingObjective(SVC(), {}, X, labels) for labels in (y, container(y, dtype=object))
    )
    assert boxed(FixedTrial({})) == plain(FixedTrial({}))


def test_a_kernel_as_lists(binary):
    kernel = ReshufflingObjective(
        SVC(kernel="precomputed"), {}, (binary[0] @ binary[0].T).tolist(), binary[1].tolist()
    )
    linear = ReshufflingObjective(SVC(kernel="linear"), {}, *binary)
    assert kernel(FixedTrial({})) == linear(FixedTrial({}))


@pytest.mark.parametrize("rows", [np.arange(60), np.arange(-60, 0)])
def test_clustering_scored_on_all_rows(rows):
    X, _ = make_blobs(60, centers=[[0, 0], [9, 0], [0, 20]], random_state=0)
    space = {"eps": [2.0, 9.0]}
    options = {"cv": [(rows, rows)], "scoring": lambda m, X: silhouette_score(X, m.labels_)}
    with pytest.warns(UserWarning, match="Nothing is held out") as caught:
        objective = ReshufflingObjective(DBSCAN(), space, X, **options)
    assert len(caught) == 1
    oracle = GridSearchCV(DBSCAN(), space, **options).fit(X)
    study = tune(objective, 4)
    choice = objective.select(study)
    assert choice.params == oracle.best_params_
    assert study.best_value == pytest.approx(oracle.best_score_)


def test_a_scorer_that_returns_a_dict(binary):
    calls = []

    def both(model, X, y):
        calls.append(len(y))
        return {name: get_scorer(name)(model, X, y) for name in ("f1", "roc_auc")}

    objective = ReshufflingObjective(SVC(), {}, *binary, cv=2, scoring=both, metric="roc_auc")
    [trial] = tune(objective, 1).trials
    assert len(calls) == 2
    oracle = cross_validate(SVC(), *binary, cv=objective.splits(trial), scoring=both)
    assert trial.value == pytest.approx(oracle["test_roc_auc"].mean())
    assert trial.user_attrs["fold_scores_f1"] == pytest.approx(oracle["test_f1"])
    for metric in (None, "auc"):
        with pytest.raises(ValueError, match=r"\['f1', 'roc_auc'\].*metric="):
            ReshufflingObjective(SVC(), {}, *binary, scoring=both, metric=metric)(FixedTrial({}))


class Backwards(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.model_ = LogisticRegression().fit(X, y)
        self.classes_ = np.roll(self.model_.classes_, 1)
        return self

    def predict_proba(self, X):
        return np.roll(self.model_.predict_proba(X), 1, axis=1)

    def decision_function(self, X):
        margins = self.model_.decision_function(X)
        return -margins if margins.ndim == 1 else np.roll(margins, 1, axis=1)


@pytest.mark.parametrize(
    ("n_classes", "name"),
    [(2, name) for name in ("roc_auc", "neg_log_loss", "neg_brier_score", "average_precision")]
    + [(3, name) for name in ("roc_auc_ovr", "neg_log_loss", "top_k_accuracy")],
)
def test_classes_out_of_order(n_classes, name):
    X, y = make_blobs(60, centers=n_classes, cluster_std=3, random_state=0)
    model = make_pipeline(Backwards()).fit(X, y)
    oracle = get_scorer(name)(LogisticRegression().fit(X, y), X, y)
    assert Scoring(model, name, None, False).scores(model, X, y, {}) == {
        "score": pytest.approx(oracle)
    }


def test_catboost_with_class_weights_in_any_order(binary):
    def auc(weights):
        model = CatBoostClassifier(
            5, class_weights=weights, verbose=0, thread_count=1, allow_writing_files=False
        )
        return ReshufflingObjective(model, {}, *binary, scoring="roc_auc")(FixedTrial({}))

    assert auc({1: 2, 0: 1}) == pytest.approx(auc({0: 1, 1: 2}), abs=0.05)


def test_the_first_format_keeps_its_scores(binary):
    model = Backwards().fit(*binary)
    scoring = Scoring(model, "roc_auc", None, False).under(rules_of(1))
    assert scoring.score(model, *binary, {}) == get_scorer("roc_auc")(model, *binary)


@pytest.mark.parametrize(
    "form",
    [
        lambda X: X,
        sparse.csr_array,
        lambda X: pd.DataFrame(X).assign(text="a", gap=np.nan, time=1e18),
        lambda X: [str(row) for row in X],
    ],
)
@pytest.mark.parametrize("extra", [np.tile(np.arange(120), 2), np.arange(40)])
def test_copies_of_rows_stay_together_or_get_one_warning(binary, form, extra):
    rows = np.r_[np.arange(120), extra]
    data = DummyRegressor(), {}, form(binary[0][rows]), binary[1][rows]
    objective = ReshufflingObjective(*data)
    [(train, validation)] = objective.splits(tune(objective, 1).trials[0])
    assert not set(rows[train]) & set(rows[validation])
    with pytest.warns(UserWarning, match="Copies leak") as caught:
        ReshufflingObjective(*data, cv=KFold(shuffle=True))
    assert len(caught) == 1
    ReshufflingObjective(*data, cv=[(rows < 60, rows >= 60)], reshuffle=False)


@pytest.mark.parametrize("n_columns", [1, 3, 6, 8])
def test_rows_that_repeat_by_chance_are_no_copies(n_columns):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.choice(list("abcd"), (2000, n_columns), p=[0.6, 0.2, 0.1, 0.1]))
    assert X.duplicated().mean() > 0.2
    for table in (X, pd.get_dummies(X)):
        objective = ReshufflingObjective(DummyRegressor(), {}, table, rng.integers(2, size=2000))
        assert "copies" not in tune(objective, 1).trials[0].user_attrs["split_scheme"]
