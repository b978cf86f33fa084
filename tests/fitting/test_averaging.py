"""Which finalists `refit(top_k=...)` averages."""

import json
from dataclasses import asdict, replace

import numpy as np
import pytest
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris, make_classification
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import accuracy_score, get_scorer, log_loss, make_scorer, roc_auc_score
from sklearn.model_selection import FixedThresholdClassifier, StratifiedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from optuna_reshuffle import ReshufflingObjective, ReshufflingSearchCV
from tests.helpers import tune

SHIFTS = [0.1, 0.12, 0.15, -0.2, 0.22]


class Shifted(RegressorMixin, BaseEstimator):
    """Off by `shift`, where the target is the first column."""

    def __init__(self, shift=0.0):
        self.shift = shift

    def fit(self, X, y):
        self.fitted_ = True
        return self

    def predict(self, X):
        return X[:, 0] + self.shift


def selected(estimator, name, values, X, y, n_jobs=None, **options):
    objective = ReshufflingObjective(estimator, {name: values}, X, y, **options)
    study = tune(objective, 60)
    return objective, objective.select(study, confirm_fits=5 * len(values), n_jobs=n_jobs)


def shifted(n_rows=100, **options):
    X = np.random.default_rng(0).normal(size=(n_rows, 1))
    return selected(Shifted(), "shift", SHIFTS, X, X[:, 0], **options)


def shifts(ensemble):
    return [member.shift for _, member in ensemble.estimators]


@pytest.mark.parametrize(("n_rows", "n_jobs"), [(100, None), (30_000, None), (100, 2)])
def test_a_complement_is_preferred_to_a_near_copy(n_rows, n_jobs):
    objective, choice = shifted(n_rows, n_jobs=n_jobs)
    assert [f.params["shift"] for f in choice.finalists] == SHIFTS
    assert shifts(objective.refit(choice, top_k=3)) == [0.1, -0.2, 0.12]
    assert sorted(shifts(objective.refit(choice, top_k=9))) == sorted(SHIFTS)
    assert shifts(objective.refit(replace(choice, ensemble_order=()), top_k=3)) == SHIFTS[:3]
    assert json.loads(json.dumps(asdict(choice)))["ensemble_order"][0] == choice.trial_number


@pytest.mark.parametrize(
    "scoring",
    [lambda model, X, y: -abs(model.shift), lambda model, X, y: model.score(2 * X, 2 * y)],
)
def test_a_scorer_that_needs_more_than_the_predictions_gets_the_ranking(scoring):
    objective, choice = shifted(scoring=scoring)
    assert choice.ensemble_order == ()
    assert shifts(objective.refit(choice, top_k=3)) == SHIFTS[:3]


def test_weights_count():
    class Lopsided(Shifted):
        def fit(self, X, y, sample_weight=None):
            return super().fit(X, y)

        def predict(self, X):
            return X[:, 0] + np.where(X[:, 0] > 0, *self.shift)

    X = np.random.default_rng(0).normal(size=(100, 1))
    pairs = [(0.1, 0.1), (-0.2, 0.3), (0.3, -0.2)]
    for side, partner in ((X[:, 0] > 0, pairs[1]), (X[:, 0] <= 0, pairs[2])):
        objective, choice = selected(
            Lopsided(), "shift", pairs, X, X[:, 0], sample_weight=side + 0.01
        )
        assert shifts(objective.refit(choice, top_k=2)) == [pairs[0], partner]


class SameFolds(StratifiedKFold):
    """Remembers its latest folds, which are the confirmation's."""

    latest = None

    def split(self, X, y, groups=None):
        SameFolds.latest = list(super().split(X, y))
        return iter(SameFolds.latest)


@pytest.mark.parametrize(
    ("estimator", "name", "method", "scoring", "metric"),
    [
        (SVC(), "gamma", "decision_function", "roc_auc", roc_auc_score),
        (
            SVC(),
            "gamma",
            "decision_function",
            None,
            lambda y, out: accuracy_score(y, np.where(out > 0, "b", "a")),
        ),
        (
            DecisionTreeClassifier(random_state=0),
            "min_samples_leaf",
            "predict_proba",
            "neg_log_loss",
            lambda y, out: -log_loss(y, out),
        ),
    ],
)
def test_the_order_is_forward_selection(estimator, name, method, scoring, metric):
    X, y = make_classification(150, n_features=6, n_informative=4, flip_y=0.1, random_state=0)
    y, values = np.array(["b", "a"])[y], [0.01, 0.03, 0.08, 0.15, 0.3]
    cv = SameFolds(shuffle=True, random_state=0)
    _, choice = selected(estimator, name, values, X, y, scoring=scoring, cv=cv)
    outputs = {}
    for f in choice.finalists:
        model = clone(estimator).set_params(**f.params)
        out = cross_val_predict(model, X, y, cv=SameFolds.latest, method=method)
        outputs[f.trial_number] = out / out.std() if out.ndim == 1 else out
    order = choice.ensemble_order
    assert order[0] == choice.trial_number
    assert sorted(order) == sorted(outputs)
    for k in range(1, len(order)):
        chosen = [outputs[number] for number in order[:k]]
        scores = [metric(y, np.mean([*chosen, outputs[n]], axis=0)) for n in order[k:]]
        assert scores[0] == pytest.approx(max(scores))


def families(models, X, y, **options):
    return selected(Pipeline([("model", SVC())]), "model", models, X, y, **options)


def test_families_are_joined_by_what_they_share(binary):
    objective, choice = families([LogisticRegression(), SVC(), SVC(C=2)], *binary)
    ensemble = objective.refit(choice, top_k=3)
    assert len(ensemble.estimators) == 3
    assert roc_auc_score(binary[1], ensemble.decision_function(binary[0])) > 0.8


def test_a_family_that_would_cost_the_scorer_its_method_is_left_out(binary):
    models = [SVC(), SVC(C=2), KNeighborsClassifier(9), KNeighborsClassifier(15)]
    objective, choice = families(models, *binary, scoring="roc_auc")
    assert len({type(m[-1]) for _, m in objective.refit(choice, top_k=2).estimators}) == 1
    with pytest.warns(UserWarning, match="2 of 4 finalists lack it"):
        assert get_scorer("roc_auc")(objective.refit(choice, top_k=4), *binary) > 0.8


@pytest.mark.parametrize("weights", [None, {"a": 2, "b": 1, "c": 1}])
def test_one_against_one_margins_are_not_taken_for_classes(weights):
    X, y = load_iris(return_X_y=True)
    y = np.array(["c", "a", "b"])[y]
    model = SVC(decision_function_shape="ovo", class_weight=weights)
    objective, choice = selected(model, "C", [1, 3, 10], X, y)
    assert objective.refit(choice, top_k=3).score(X, y) > 0.9


class Eager(LogisticRegression):
    def predict(self, X):
        return self.classes_[(self.predict_proba(X)[:, 1] > 0.1).astype(int)]


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (Eager(), "C"),
        (FixedThresholdClassifier(LogisticRegression(), threshold=0.1), "estimator__C"),
        (
            FixedThresholdClassifier(LogisticRegression(), threshold=0.4, pos_label="no"),
            "estimator__C",
        ),
    ],
)
def test_a_threshold_is_kept_or_its_loss_is_announced(model, name):
    X, y = make_classification(200, weights=[0.7], class_sep=0.4, random_state=0)
    y, values = np.array(["no", "yes"])[y], [0.1, 0.12, 0.15]
    objective, choice = selected(model, name, values, X, y)
    votes = sum(objective.refit(f).predict(X) == "yes" for f in choice.finalists)
    np.testing.assert_array_equal(objective.refit(choice, top_k=3).predict(X) == "yes", votes >= 2)
    objective, choice = selected(model, name, values, X, y, scoring="roc_auc")
    with pytest.warns(UserWarning, match="ignores the members' own threshold"):
        assert hasattr(objective.refit(choice, top_k=3), "predict_proba")


@pytest.mark.parametrize(("metric", "method"), [("a", "predict_proba"), ("b", "decision_function")])
def test_the_optimised_scorer_decides_the_kind(binary, metric, method):
    by_margin = make_scorer(roc_auc_score, response_method="decision_function")
    options = {"scoring": {"a": "neg_log_loss", "b": by_margin}, "metric": metric}
    objective, choice = selected(LogisticRegression(), "C", [0.5, 1, 2], *binary, **options)
    assert len(choice.ensemble_order) == 3
    assert hasattr(objective.refit(choice, top_k=2), method)


def test_a_class_of_one_row_does_not_stop_forward_selection(binary):
    X, y = binary[0], np.append(binary[1][1:], 2)
    assert selected(LogisticRegression(), "C", [0.5, 1, 2], X, y, cv="rotating")[1].ensemble_order


def test_a_clusterer_is_refused_before_the_search(binary):
    search = ReshufflingSearchCV(KMeans(), {"n_clusters": [2]}, scoring="rand_score", top_k=3)
    with pytest.raises(ValueError, match="classifier or regressor"):
        search.fit(*binary)
    assert not hasattr(search, "study_")


def test_what_cannot_be_averaged_is_still_selected(regression):
    X, y = regression
    _, choice = selected(Ridge(), "alpha", [1, 2, 3], X, np.column_stack([y, y]))
    assert (len(choice.finalists), choice.ensemble_order) == (3, ())
