"""Selection under constraints."""

import math

import numpy as np
import pytest

from optuna_reshuffle import select, trial_splits
from tests.constrained import HAS_SET_CONSTRAINT, constrained_study
from tests.helpers import tune


def rising(constraint):
    """The higher x, the better."""

    def function(trial):
        x = trial.suggest_float("x", 0, 1)
        return x, constraint(x, trial)

    return function


def test_a_lucky_constraint_does_not_win():
    ours, optunas = [], []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        noisy = rising(lambda x, _, rng=rng: [x - 0.5 + rng.normal(0, 0.15)])
        study = constrained_study(noisy, 40, seed=seed)
        ours.append(select(study).params["x"])
        optunas.append(study.best_value)
    assert np.sum(np.array(ours) > 0.5) <= 2
    assert np.sum(np.array(optunas) > 0.5) >= 9
    assert np.mean(ours) > 0.35


@pytest.mark.parametrize("n_trials", [3, 30])
@pytest.mark.parametrize(
    "constraint",
    [
        lambda x, _: [x - 0.6],
        lambda x, _: [1e12 * (x - 0.6), -1],
        lambda x, _: [float(x > 0.6)],
        lambda x, _: [max(x - 0.6, 0)],
        lambda x, _: [math.ceil(10 * x) - 6],
        lambda x, _: [math.inf if x > 0.6 else -math.inf],
    ],
)
def test_an_exact_constraint_gives_optunas_winner(constraint, n_trials):
    study = constrained_study(rising(constraint), n_trials)
    selection = select(study)
    assert selection.feasible
    assert all(finalist.params["x"] <= 0.6 for finalist in selection.finalists)
    assert selection.params["x"] == pytest.approx(study.best_value, abs=0.05)
    assert selection.best_value == study.best_value


@pytest.mark.parametrize("as_flag", [bool, lambda broke: 0.3 * broke], ids=["flag", "floored"])
def test_a_flag_that_sometimes_breaks_is_not_certain(as_flag):
    def function(trial):
        k, luck = trial.suggest_int("k", 0, 3), np.random.default_rng(trial.number).random()
        return k, [as_flag(luck < [0, 0, 0.4, 0.4][k])]

    selection = select(constrained_study(function, 40))
    assert selection.params["k"] == 1
    assert not any("free of noise" in note for note in selection.notes)


def test_a_flag_without_repeats_is_said_to_be_taken_as_exact():
    flagged = select(constrained_study(rising(lambda x, _: [x > 0.6]), 12))
    signed = select(constrained_study(rising(lambda x, _: [x - 0.6]), 12))
    assert "Taken as free of noise" in repr(flagged)
    assert "Taken as free of noise" not in repr(signed)


def test_feasible_trials_far_below_the_rest_are_still_ranked():
    def function(trial):
        x = trial.suggest_float("x", 0, 1)
        return (x if x > 0.15 else -1000 + 1000 * x), [x - 0.15]

    study = constrained_study(function, 30)
    assert select(study).trial_number == study.best_trial.number


@pytest.mark.parametrize("n_trials", [2, 20])
def test_it_says_when_nothing_is_feasible(n_trials):
    study = constrained_study(rising(lambda x, _: [x + 1]), n_trials)
    with pytest.warns(UserWarning, match="No configuration is likely"):
        selection = select(study)
    assert not selection.feasible
    assert "No configuration is likely" in repr(selection)
    assert selection.params["x"] <= min(trial.value for trial in study.trials) + 0.1


def test_trials_from_before_the_constraint_are_not_taken_for_feasible():
    study = constrained_study(rising(lambda x, trial: [x - 0.5] * (trial.number >= 10)), 25)
    assert 0.4 < select(study).params["x"] <= 0.5


def test_a_branch_without_the_constraint_meets_it():
    def function(trial):
        x = trial.suggest_float("x", 0, 1)
        limited = trial.suggest_categorical("limited", [True, False])
        return x + 0.3 * limited, [x - 0.2] * limited

    params = select(constrained_study(function, 30)).params
    assert not params["limited"]
    assert params["x"] > 0.8


@pytest.mark.skipif(not HAS_SET_CONSTRAINT, reason="needs Optuna 5")
def test_handwritten_confirmation_and_storing():
    X = np.zeros((50, 1))

    def objective(trial):
        trial_splits(trial, X)
        x = trial.suggest_float("x", 0, 1)
        trial.set_constraint("size", x - 0.5)
        return x

    def evaluate(params, split):
        seen.append(params["x"])
        return params["x"]

    study, seen = tune(objective, 20), []
    selection = select(study, evaluate, X, confirm_fits=20, store=True)
    assert max(seen) == selection.params["x"] == study.best_value
    seen.clear()
    assert select(study, evaluate, X, confirm_fits=20, store=True) == selection
    assert not seen
