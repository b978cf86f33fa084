"""`from_function`, and studies that minimise."""

import pickle
import threading

import lightgbm
import numpy as np
import optuna
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, make_scorer
from sklearn.svm import SVC

from optuna_reshuffle import GPEISampler, HaltonSampler, ReshufflingObjective, ReshufflingSearchCV
from optuna_reshuffle.dashboard import publish
from tests.helpers import C_SPACE, states, tune

from_function = ReshufflingObjective.from_function


def logistic(trial, X, y, sample_weight=None):
    model = LogisticRegression(C=trial.suggest_float("C", 1e-3, 10, log=True))
    return model.fit(X, y, sample_weight=sample_weight)


def minimised(objective, n_trials, **options):
    study = optuna.create_study(**{"sampler": HaltonSampler(seed=0)} | options)
    study.optimize(objective, n_trials=n_trials)
    return study


def test_a_loop_gets_what_its_estimator_gets(binary):
    X, y = binary
    options = {"cv": "rotating", "scoring": "neg_log_loss", "sample_weight": 1.0 + y}
    options["groups"] = np.arange(len(y)) // 3
    found = []
    for objective in (
        from_function(logistic, X, y, **options),
        ReshufflingObjective(LogisticRegression(), C_SPACE, X, y, **options),
    ):
        study = tune(objective, 8)
        choice, result = objective.select(study, confirm_fits=10), objective.ensemble(study, size=5)
        models = objective.refit(choice), objective.refit(choice, top_k=2), result.model
        scores = [
            objective(study.trials[2]),
            choice.score,
            result.score,
            *(t.value for t in study.trials),
        ]
        found.append(np.concatenate([scores, *(m.predict_proba(X)[:, 1] for m in models)]))
        assert isinstance(result.members[0].model, LogisticRegression)
    np.testing.assert_allclose(*found)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_lightgbm_train_with_a_function_as_its_result(n_classes):
    X, y = (part[-50 * n_classes :] for part in load_iris(return_X_y=True))
    labels = np.array(["c", "a", "b"])[y]

    def train(trial, X, y):
        params = (
            {"objective": "binary"}
            if n_classes == 2
            else {"objective": "multiclass", "num_class": 3}
        )
        params |= {"num_leaves": trial.suggest_int("leaves", 2, 8), "verbose": -1, "num_threads": 1}
        data = lightgbm.Dataset(X, np.unique(y, return_inverse=True)[1])
        return lightgbm.train(params, data, 20).predict

    objective = from_function(train, pd.DataFrame(X), labels, cv="rotating", scoring="neg_log_loss")
    model = objective.ensemble(minimised(objective, 6)).model
    assert model.score(X, labels) > 0.9
    assert log_loss(labels, clone(model).fit(X, labels).predict_proba(X)) < 0.3


@pytest.mark.parametrize("names", [[1, 2], ["no", "yes"], [-1.0, 1.0]])
@pytest.mark.parametrize("kind", ["recodes", "labels"])
def test_labels_come_back_as_they_were_given(binary, names, kind):
    def train(trial, X, y):
        if kind == "recodes":
            return logistic(trial, X, 1 * (y == names[1]))
        return logistic(trial, X, y).predict

    def cost_error(y, said):
        return np.mean(y != said)

    X, y = binary[0], np.array(names)[binary[1]]
    objective = from_function(train, X, y, scoring=make_scorer(cost_error, greater_is_better=False))
    result = objective.ensemble(minimised(objective, 4))
    assert min(1 + result.score, result.model.score(X, y)) > 0.65


class Network:
    """Like a model that holds a device: it is called, and cannot be pickled or copied."""

    def __init__(self, weights):
        self.weights, self.device = weights, threading.Lock()

    def __call__(self, X):
        return (X @ self.weights)[:, None]


def test_a_model_that_cannot_be_pickled(regression):
    X, y = regression
    calls = []

    def train(trial, X, y):
        calls.append(trial.number)
        return Network(Ridge(trial.suggest_float("alpha", 0.01, 100, log=True)).fit(X, y).coef_)

    objective = from_function(train, X, y, cv="rotating")
    study = minimised(objective, 8)
    result = objective.ensemble(study)
    assert calls == list(range(8))
    assert isinstance(result.members[0].model, Network)
    assert result.model.score(X, y) > 0.8
    assert result.predict_interval(X).shape == (100, 2)
    assert objective.refit(objective.select(study, confirm_fits=10, n_jobs=2)).score(X, y) > 0.8


def either(trial, X, y):
    if trial.suggest_categorical("family", ["linear", "svm"]) == "linear":
        return logistic(trial, X, y)
    return SVC(gamma=trial.suggest_float("gamma", 1e-3, 1, log=True)).fit(X, y)


def test_conditional_parameters_replay_in_a_new_objective(binary, sqlite):
    objective = from_function(either, *binary, cv="rotating", scoring="roc_auc")
    study = minimised(objective, 12, sampler=GPEISampler(seed=0), storage=sqlite)
    assert states(study) == ["COMPLETE"] * 12
    later = pickle.loads(pickle.dumps(objective))
    assert [later(trial) for trial in study.trials] == [trial.value for trial in study.trials]
    first, second = objective.ensemble(study), later.ensemble(study)
    assert (first.n_fits, first.score) == (0, second.score)
    assert {member.family for member in first.members} <= {"LogisticRegression", "SVC"}
    publish(study, selection=later.select(study, confirm_fits=10), ensemble=second)


def test_a_loop_is_pruned_between_folds(binary):
    class Second(optuna.pruners.BasePruner):
        def prune(self, study, trial):
            return trial.number == 1

    study = minimised(from_function(logistic, *binary, cv=3), 3, pruner=Second())
    assert states(study) == ["COMPLETE", "PRUNED", "COMPLETE"]
    assert len(study.trials[1].intermediate_values) == 1


def test_a_minimising_study_holds_losses_and_gives_the_same_results(binary):
    objective = ReshufflingObjective(
        LogisticRegression(), C_SPACE, *binary, cv=3, scoring="neg_log_loss"
    )
    options = {"pruner": optuna.pruners.NopPruner()}
    low = minimised(objective, 12, sampler=GPEISampler(seed=0), **options)
    high = tune(objective, 12, sampler=GPEISampler(seed=0), **options)
    assert [t.value for t in low.trials] == [-t.value for t in high.trials]
    for result in (objective.select, objective.ensemble):
        assert result(low).score == result(high).score < 0


def test_a_search_goes_on_in_a_minimising_study(binary):
    study, scores = optuna.create_study(sampler=HaltonSampler(seed=0)), []
    for _ in range(2):
        search = ReshufflingSearchCV(LogisticRegression(), C_SPACE, study=study, n_trials=3)
        scores.append(search.set_params(confirm_fits=10).fit(*binary).best_score_)
    assert [-t.value for t in study.trials] == list(search.cv_results_["mean_test_score"])
    assert min(scores) > 0.6


@pytest.mark.parametrize(
    ("returned", "words"),
    [
        (None, "must return or yield a fitted estimator"),
        (lambda X: 9.0 * X[:, 0], "through a sigmoid"),
    ],
)
def test_a_wrong_result_says_what_is_needed(binary, returned, words):
    objective = from_function(lambda trial, X, y: returned, *binary, scoring="roc_auc")
    with pytest.raises((TypeError, ValueError), match=words):
        minimised(objective, 40)
