"""How `refit(top_k=...)` combines its members."""

import pickle

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from optuna_reshuffle import ReshufflingObjective
from tests.helpers import C_SPACE, tune


def ensemble(estimator, space, X, y, **options):
    objective = ReshufflingObjective(estimator, space, X, y, **options)
    choice = objective.select(tune(objective, 4), confirm_fits=0)
    model = objective.refit(choice, top_k=3)
    assert b"optuna" not in pickle.dumps(model)
    return pickle.loads(pickle.dumps(model)), [objective.refit(f) for f in choice.finalists[:3]]


def test_regressors_are_averaged_with_their_weights(regression):
    model, members = ensemble(
        make_pipeline(StandardScaler(), Ridge()),
        {"ridge__alpha": C_SPACE["C"]},
        *regression,
        sample_weight=np.arange(100),
    )
    X = regression[0]
    np.testing.assert_allclose(model.predict(X), np.mean([m.predict(X) for m in members], axis=0))
    assert clone(model).fit(X, np.zeros(100)).predict(X) == pytest.approx(0)


def test_probabilities_are_averaged(binary):
    X, y = binary[0], np.array(["b", "a"])[binary[1]]
    model, members = ensemble(LogisticRegression(class_weight={"a": 2}), C_SPACE, X, y)
    np.testing.assert_allclose(
        model.predict_proba(X), np.mean([m.predict_proba(X) for m in members], axis=0)
    )
    assert set(model.predict(X)) == {"a", "b"}


@pytest.mark.parametrize("n_classes", [2, 3])
def test_margins_are_averaged(n_classes):
    X, y = (part[-50 * n_classes :] for part in load_iris(return_X_y=True))
    y = np.array(["c", "a", "b"])[y]
    model, members = ensemble(SVC(), C_SPACE, X, y)
    margins = [m.decision_function(X) for m in members]
    np.testing.assert_allclose(
        model.decision_function(X), np.mean([m / m.std() for m in margins], axis=0)
    )
    assert model.score(X, y) > 0.9


class LabelsOnly(ClassifierMixin, BaseEstimator):
    def __init__(self, column=0):
        self.column = column

    def fit(self, X, y):
        self.model_ = NearestCentroid().fit(X[:, [self.column]], y)
        self.classes_ = self.model_.classes_
        return self

    def predict(self, X):
        return self.model_.predict(X[:, [self.column]])


def test_bare_labels_are_voted_on(binary):
    X, y = binary[0], np.array(["b", "a"])[binary[1]]
    model, members = ensemble(LabelsOnly(), {"column": [0, 1, 2, 3]}, X, y)
    np.testing.assert_array_equal(
        model.predict(X) == "a", sum(m.predict(X) == "a" for m in members) >= 2
    )


def test_what_cannot_be_averaged_is_refused(regression):
    X, y = regression
    objective = ReshufflingObjective(Ridge(), {"alpha": [1, 2]}, X, np.column_stack([y, y]))
    study = tune(objective, 2)
    with pytest.raises(ValueError, match="one output"):
        objective.refit(objective.select(study), top_k=2)
    with pytest.raises(ValueError, match="select"):
        objective.refit(study.best_trial, top_k=2)
