"""Which finalists `refit(top_k=...)` averages."""

import json
from dataclasses import asdict, replace

import numpy as np
import pytest
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import accuracy_score, log_loss, roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from optuna_reshuffle import ReshufflingObjective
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


def test_a_scorer_that_looks_inside_the_model_gets_the_ranking():
    objective, choice = shifted(scoring=lambda model, X, y: -abs(model.shift))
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


def test_finalists_of_another_kind_come_last(binary):
    models = [LogisticRegression(), SVC(), LogisticRegression(C=0.5), SVC(C=2)]
    objective, choice = selected(Pipeline([("model", SVC())]), "model", models, *binary)
    kinds = {f.trial_number: type(f.params["model"]) for f in choice.finalists}
    first, second, *_ = (kinds[number] for number in choice.ensemble_order)
    assert first is second
    assert objective.refit(choice, top_k=3).score(*binary) > 0.7


def test_what_cannot_be_averaged_is_still_selected(regression):
    X, y = regression
    _, choice = selected(Ridge(), "alpha", [1, 10, 100], X, np.column_stack([y, y]))
    assert choice.ensemble_order == tuple(f.trial_number for f in choice.finalists)
