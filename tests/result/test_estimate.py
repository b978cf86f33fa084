"""The score can be believed, also where there is nothing to learn."""

import math

import numpy as np
import optuna
import pytest
from optuna.distributions import FloatDistribution, IntDistribution
from scipy import stats
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_score

from optuna_reshuffle import (
    GPEISampler,
    HaltonSampler,
    ReshufflingObjective,
    ReshufflingPruner,
    select,
)
from optuna_reshuffle._winner.estimate import ScoreTable
from optuna_reshuffle.theory import diagnose
from tests.helpers import C_SPACE, X_SPACE, Bowl, luck, states, tune


class Suited(Bowl):
    """Each x suits some rows and not others, whatever the split. On new rows all score 0."""

    def score(self, X, y):
        return X[:, self.x].mean()


def test_luck_that_returns_on_every_split_is_not_reported():
    choices = []
    for seed in range(12):
        X = np.random.default_rng(seed).normal(size=(100, 8))
        objective = ReshufflingObjective(Suited(), {"x": list(range(8))}, X, X[:, 0], cv="rotating")
        choices.append(objective.select(tune(objective, 40)))
    raw = np.mean([choice.finalists[0].score for choice in choices])
    assert raw > 0.06
    assert np.mean([choice.score for choice in choices]) < 0.7 * raw
    assert sum(abs(choice.score) < 2 * choice.std_error for choice in choices) >= 11


def reporting(seed, form, direction="maximize"):
    """Pure noise with mean 0, under Optuna's default pruner."""
    table = np.random.default_rng(seed).normal(size=(40, 5))
    table -= table.mean(axis=0)

    def objective(trial):
        trial.suggest_float("x", 0, 1)
        reports, value = form(table[trial.number])
        for step, report in enumerate(reports):
            trial.report(report, step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return value

    study = optuna.create_study(direction=direction, sampler=HaltonSampler(seed=seed))
    study.optimize(objective, n_trials=40)
    return study


FORMS = {
    "running mean": lambda folds: (np.cumsum(folds) / np.arange(1, 6), folds.mean()),
    "raw folds": lambda folds: (folds, folds.mean()),
    "one holdout": lambda folds: (folds[:1] / 2, folds[0] / 2),
    "learning curve": lambda folds: (folds[0] / 2 + np.arange(-4, 1), folds[0] / 2),
}


@pytest.mark.parametrize(
    ("form", "direction"), [*((form, "maximize") for form in FORMS), ("running mean", "minimize")]
)
def test_a_pruner_that_keeps_only_lucky_splits_does_not_lift_the_score(form, direction):
    studies = [reporting(seed, FORMS[form], direction) for seed in range(8)]
    choices = list(map(select, studies))
    kept = [t.value for study in studies for t in study.trials if t.state.name == "COMPLETE"]
    # As a share of what the survivors overstate; the standard error is about 1.3 of that.
    assert -0.7 < np.mean([choice.score for choice in choices]) / np.mean(kept) < 0.4
    assert sum(abs(choice.score) < 2 * choice.std_error for choice in choices) >= 6
    assert ("extrapolated" in repr(choices[0])) == (form == "learning curve")


def test_reports_that_are_not_scores_are_pointed_out():
    choice = select(reporting(0, lambda folds: (100 * folds, folds.mean())))
    assert "luck of having survived" in choice.notes[0]


@pytest.mark.parametrize("cv", ["holdout", "rotating"])
@pytest.mark.parametrize("seed", range(3))
def test_five_positives_get_no_narrow_interval(cv, seed):
    X, y = np.random.default_rng(seed).normal(size=(2000, 4)), np.arange(2000) < 5
    objective = ReshufflingObjective(LogisticRegression(), C_SPACE, X, y, cv=cv, scoring="roc_auc")
    choice = objective.select(tune(objective, 15), confirm_fits=0)
    assert choice.std_error > 0.05  # the true one is 0.13
    assert "only 5 rows" in repr(choice)


def test_an_error_that_nothing_reveals_is_not_printed():
    X, y = np.random.default_rng(0).normal(size=(500, 4)), np.arange(500) < 5
    objective = ReshufflingObjective(
        LogisticRegression(), C_SPACE, X, y, scoring="average_precision", reshuffle=False
    )
    choice = objective.select(tune(objective, 8), confirm_fits=0)
    assert math.isnan(choice.std_error)
    assert "+/-" not in repr(choice).splitlines()[0]


class Erratic(Bowl):
    def score(self, X, y):
        return -0.1 - 40 * abs(np.mean(y)) if self.x == 2 else np.mean(y) - self.x / 100


def test_an_erratic_finalist_keeps_its_error_to_itself():
    def choice(values):
        objective = ReshufflingObjective(Erratic(), {"x": values}, *luck(scale=0.05))
        return objective.select(tune(objective, 8), confirm_fits=5 * len(values))

    steady, mixed = choice([0, 1]), choice([0, 1, 2])
    assert (mixed.score, mixed.std_error) == pytest.approx((steady.score, steady.std_error))
    assert mixed.finalists[2].std_error > 10 * mixed.std_error > 100 * mixed.finalists[0].std_error


@pytest.mark.parametrize("cv", ["rotating", 3])
def test_the_unit_of_the_target_changes_nothing(regression, cv):
    def outcome(unit):
        X, y = regression
        space = {"alpha": FloatDistribution(1e-2, 1e3, log=True)}
        objective = ReshufflingObjective(
            Ridge(), space, X, y * unit, cv=cv, scoring="neg_mean_squared_error"
        )
        study = tune(objective, 14, sampler=GPEISampler(seed=0), pruner=ReshufflingPruner())
        choices = [objective.select(study, confirm_fits=n, baseline=n > 0) for n in (0, 20)]
        numbers = [n / unit**2 for c in choices for n in (c.score, c.std_error)]
        numbers.append(choices[1].gain.std_error / unit**2)
        if cv == "rotating":
            numbers.append(diagnose(study).noise / unit**2)
        return [states(study), *(c.trial_number for c in choices)], numbers

    expected, numbers = outcome(1)
    for unit in (1e-9, 1e80, 1e-90):
        assert outcome(unit) == (expected, pytest.approx(numbers, rel=1e-3))


def test_the_gain_is_a_corrected_paired_t_interval(regression):
    objective = ReshufflingObjective(Ridge(300), {"alpha": [1]}, *regression)
    choice = objective.select(tune(objective, 1), confirm_fits=10, baseline=True)
    differences = np.subtract(choice.finalists[0].fold_scores, choice.gain.fold_scores)
    error = differences.std(ddof=1) * math.sqrt(1 / 5 + 1 / 4)
    assert choice.n_fits == 10
    assert choice.gain.interval == pytest.approx(
        stats.t.interval(0.95, 4, differences.mean(), error)
    )
    assert "Tuning helped" in repr(choice)


def test_the_baseline_runs_on_fixed_folds_and_within_the_cap(regression):
    space = {"alpha": IntDistribution(100, 300)}
    objective = ReshufflingObjective(Ridge(), space, *regression, cv=KFold(4), reshuffle=False)
    study = tune(objective, 3)
    choice = objective.select(study, baseline=True)
    assert choice.gain.fold_scores == pytest.approx(cross_val_score(Ridge(), *regression, cv=4))
    assert "Tuning did harm" in repr(choice)
    with pytest.raises(ValueError, match="confirm_fits=8 or more"):
        objective.select(study, confirm_fits=7, baseline=True)
    objective = ReshufflingObjective(Bowl(0.3), X_SPACE, *luck())
    study = tune(objective, 12)
    for budget in (6, 14, 50):
        choice = objective.select(study, confirm_fits=budget, baseline=True)
        assert budget - 3 < choice.n_fits <= budget
        assert choice.gain.difference <= 0


def test_folds_that_contradict_each_other_leave_the_winner_no_worse_than_average():
    # Each fold goes to the row that is worst on it, so the choice alone would score 0.1.
    scores = np.array([[0.9, 0.9, 0.3], [0.9, 0.0, 0.9], [0.0, 0.9, 0.9]])
    assert ScoreTable(scores).cross_validated().mean() == pytest.approx(scores.mean())
