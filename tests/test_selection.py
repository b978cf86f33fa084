import math
import pickle

import numpy as np
import optuna
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, ShuffleSplit
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from optuna_reshuffle import GPEISampler, ReshufflingObjective, list_splitters, select, trial_splits
from tests.helpers import C_SPACE, X_SPACE, Bowl, luck, tune

SCORED = []


class Counting(Bowl):
    def score(self, X, y):
        SCORED.append((self.x, tuple(y)))
        return super().score(X, y)


@pytest.mark.parametrize("budget", [0, 1, 3, 4, 9, 27, 50, 500])
@pytest.mark.parametrize("n_trials", [1, 2, 15])
def test_the_budget_is_kept_on_fresh_shared_folds(n_trials, budget):
    objective = ReshufflingObjective(Counting(), X_SPACE, *luck())
    study = tune(objective, n_trials)
    searched = {rows for _, rows in SCORED}
    SCORED.clear()
    choice = objective.select(study, confirm_fits=budget)
    assert len(SCORED) == choice.n_fits <= budget
    assert choice.n_fits or budget < 4
    assert (
        len({tuple(rows for x, rows in SCORED if x == f.params["x"]) for f in choice.finalists})
        == 1
    )
    assert not searched & {rows for _, rows in SCORED}
    assert choice.std_error > 0
    assert repr(choice) == repr(objective.select(study, confirm_fits=budget))
    SCORED.clear()


@pytest.mark.parametrize(
    "cv", [*(n for n in list_splitters() if n != "blocks"), ShuffleSplit(1), KFold(3)]
)
def test_every_scheme(cv):
    objective = ReshufflingObjective(
        Bowl(), X_SPACE, *luck(30, 0.02), cv=cv, reshuffle=not isinstance(cv, KFold)
    )
    choice = objective.select(tune(objective, 16))
    assert choice.params["x"] == pytest.approx(0.3, abs=0.07)
    assert abs(choice.score) < 3 * choice.std_error < 0.06


@pytest.mark.parametrize("budget", [0, 30])
def test_the_score_is_honest_where_the_best_value_is_not(budget):
    errors, covered, luck_errors = [], [], []
    for seed in range(16):
        objective = ReshufflingObjective(Bowl(), X_SPACE, *luck(200, 1, seed), seed=seed)
        study = tune(objective, 30)
        choice = objective.select(study, confirm_fits=budget)
        errors.append(choice.score + (choice.params["x"] - 0.3) ** 2)
        covered.append(abs(errors[-1]) < 2 * choice.std_error)
        luck_errors.append(study.best_value)
        assert choice.optimism == pytest.approx(study.best_value - choice.score)
    assert abs(np.mean(errors)) < 0.05 < 0.15 < np.mean(luck_errors)
    assert np.mean(covered) >= 0.85


@pytest.mark.parametrize("direction", ["maximize", "minimize"])
def test_hand_written_objectives_with_every_kind_of_trial(direction):
    rng, sign = np.random.default_rng(0), 1 if direction == "maximize" else -1

    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        if trial.number % 10 == 1:
            raise optuna.TrialPruned
        odd = {2: math.nan, 13: -math.inf}
        return sign * odd.get(trial.number, -((x - 0.3) ** 2) + 0.05 * rng.normal())

    study = optuna.create_study(direction=direction, sampler=optuna.samplers.TPESampler(seed=0))
    study.optimize(objective, n_trials=60)
    study.ask()
    choice = select(study)
    assert choice.params["x"] == pytest.approx(0.3, abs=0.1)
    assert abs(choice.score) < 0.03 < choice.optimism
    assert f"trial {choice.trial_number}" in str(choice)
    assert "overstates" in str(choice)


def test_five_thousand_trials():
    rng, study = np.random.default_rng(0), optuna.create_study(direction="maximize")
    study.add_trials(
        optuna.create_trial(
            params={"x": x}, distributions=X_SPACE, value=-((x - 0.3) ** 2) + 0.1 * rng.normal()
        )
        for x in rng.random(5000).tolist()
    )
    choice = select(study)
    assert choice.params["x"] == pytest.approx(0.3, abs=0.06)
    assert abs(choice.score) < 0.01


def test_one_unmeasured_trial_has_an_unknown_error():
    choice = select(tune(lambda trial: len(trial_splits(trial, *luck())), 1))
    assert (choice.score, choice.optimism) == (1, 0)
    assert math.isnan(choice.std_error)


class Fragile(Bowl):
    limit = 1.0

    def fit(self, X, y):
        if self.x > self.limit:
            raise MemoryError("too large")
        return self


def test_failures_in_confirmation_and_refit_leave_the_study_usable(monkeypatch):
    objective = ReshufflingObjective(Fragile(), X_SPACE, *luck())
    study = tune(objective, 6)
    expected = objective.select(study)
    monkeypatch.setattr(Fragile, "limit", 0.6)
    with pytest.warns(UserWarning, match="left out.*too large"):
        assert max(f.params["x"] for f in objective.select(study).finalists) <= 0.6
    monkeypatch.setattr(Fragile, "limit", -1)
    for action in (lambda: objective.select(study), lambda: objective.refit(expected)):
        with pytest.raises(MemoryError, match="too large"):
            action()
    monkeypatch.undo()
    assert objective.select(study) == expected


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


def test_a_cliff_beside_the_optimum_does_not_inflate_the_score():
    rng = np.random.default_rng(0)

    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        return -1e4 if x > 0.95 else x + 0.1 * rng.normal()

    choice = select(tune(objective, 150))
    assert choice.params["x"] > 0.85
    assert choice.score == pytest.approx(choice.params["x"], abs=0.06)


@pytest.mark.parametrize("seed", range(3))
def test_without_noise_the_best_trial_wins_among_several_peaks(seed):
    def branin(trial):
        x, y = trial.suggest_float("x", -5, 10), trial.suggest_float("y", 0, 15)
        return -((y - 0.129 * x**2 + 1.592 * x - 6) ** 2) - 9.6 * math.cos(x)

    study = tune(branin, 50, sampler=GPEISampler(seed=seed))
    assert study.trials[select(study).trial_number].value == pytest.approx(
        study.best_value, abs=0.01
    )
