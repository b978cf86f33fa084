import dataclasses
import math

import numpy as np
import optuna
import pytest
from optuna.distributions import FloatDistribution
from sklearn.base import BaseEstimator

from optuna_reshuffle import ReshufflingObjective, make_splitter, trial_splits
from optuna_reshuffle.theory import diagnose

N_ROWS = 200


def bowl(*point):
    """In one dimension, scores have a standard deviation of about 1."""
    return -10 * sum((x - 0.4) ** 2 for x in point)


class Bowl(BaseEstimator):
    """Each row adds its own smooth wave to the score; on all rows, the waves cancel."""

    def __init__(self, x=0.0, jitter=0.0):
        self.x, self.jitter = x, jitter

    def fit(self, X, y=None):
        self.luck_ = self.jitter * np.random.default_rng(abs(hash((self.x, X.sum())))).normal()
        return self

    def score(self, X, y=None):
        angles = np.arange(2, 10) * self.x
        waves = np.append(np.sin(angles), np.cos(angles))
        return bowl(self.x) + X.mean(axis=0) @ waves + self.luck_


def run(objective, n_trials=40, direction="maximize"):
    study = optuna.create_study(
        direction=direction,
        sampler=optuna.samplers.RandomSampler(seed=0),
        pruner=optuna.pruners.NopPruner(),
    )
    study.optimize(objective, n_trials=n_trials, catch=ArithmeticError)
    return study


def on_rows(cv, noise, *, reshuffle=True, jitter=0.0):
    """`noise` is the standard deviation of a score on a fifth of the rows."""
    X = np.random.default_rng(0).normal(size=(N_ROWS, 16))
    X = (X - X.mean(axis=0)) * noise * math.sqrt(N_ROWS / 4 / 8)
    space = {"x": FloatDistribution(0, 1)}
    return run(ReshufflingObjective(Bowl(jitter=jitter), space, X, cv=cv, reshuffle=reshuffle))


def hand_written(noise, n_params=1):
    def objective(trial):
        point = [trial.suggest_float(f"x{i}", 0, 1) for i in range(n_params)]
        return bowl(*point) + noise * np.random.default_rng(trial.number).normal()

    return objective


@pytest.mark.parametrize(
    ("cv", "reshuffle", "noise", "advice", "bound"),
    [
        ("holdout", False, 3, "reshuffle", "upper"),
        ("repeated_holdout", False, 6, "reshuffle", None),
        ("holdout", True, 2, "more_folds", None),
        ("rotating", True, 2, "more_folds", None),
        ("rotating", False, 2, "more_folds", None),
        ("holdout", False, 0.03, "stop", "upper"),
        ("holdout", True, 0.03, "stop", None),
        (2, False, 3, "stop", "lower"),
    ],
)
def test_advice_follows_the_known_noise(cv, reshuffle, noise, advice, bound):
    found = diagnose(on_rows(cv, noise, reshuffle=reshuffle))
    assert (found.advice, found.errs) == (advice, bound)
    assert found.noise_share < 0.05 if advice == "stop" else found.noise_share > 0.35


def test_a_noisy_partition_needs_more_folds_until_it_has_many():
    assert diagnose(on_rows(2, 1, reshuffle=False, jitter=3)).advice == "more_folds"
    many = diagnose(on_rows(make_splitter("repeated_kfold"), 1, jitter=7))
    assert many.noise_share > 0.35
    assert many.advice in ("stop", "continue")


@pytest.mark.parametrize("noise", [0.1, 0.5, 2])
def test_noise_is_recovered(noise):
    study = run(hand_written(noise), 80)
    errors = [trial.value - bowl(trial.params["x0"]) for trial in study.trials]
    share = np.var(errors) / np.var([trial.value for trial in study.trials])
    found = diagnose(study)
    assert found.noise == pytest.approx(noise, rel=0.3)
    assert found.noise_share == pytest.approx(share, abs=0.15)
    assert found.noise_share_range[0] < found.noise_share <= found.noise_share_range[1]


def test_a_long_study_is_thinned_without_inflating_its_noise():
    found = diagnose(run(hand_written(1), 600))
    assert found.n_trials == 600
    assert found.noise == pytest.approx(1, rel=0.15)


def test_doubt_about_the_best_score_is_no_reason_to_go_on():
    assert diagnose(run(hand_written(0.3), 60)).advice == "stop"


def test_a_short_quiet_search_of_a_large_space_should_go_on():
    assert diagnose(run(hand_written(0.01, n_params=5), 25)).advice == "continue"


def test_direction_and_unit_do_not_matter():
    score = hand_written(2)
    gain = diagnose(run(score))
    loss = diagnose(run(lambda trial: 7 - 1000 * score(trial), direction="minimize"))
    assert gain.advice == loss.advice == "more_folds"
    assert loss.noise_share == pytest.approx(gain.noise_share, abs=0.01)
    assert loss.noise == pytest.approx(1000 * gain.noise, rel=0.01)
    assert loss.expected_gain == pytest.approx(1000 * gain.expected_gain, rel=0.05)


def test_pruned_failed_and_infinite_trials_are_not_noise():
    def objective(trial):
        value = hand_written(0.02)(trial)
        if trial.number % 10 == 1:
            raise optuna.TrialPruned
        if trial.number % 10 == 2:
            raise ArithmeticError
        return -math.inf if trial.number % 10 == 3 else value

    study = run(objective)
    study.ask()
    found = diagnose(study)
    assert found.n_trials == 28
    assert found.noise_share < 0.02


def test_a_region_that_always_fails_is_no_reason_to_go_on():
    def objective(trial):
        if (x := trial.suggest_float("x", 0, 4)) > 1:
            raise ArithmeticError
        return bowl(x)

    assert diagnose(run(objective, 120)).advice == "stop"


def test_a_hand_written_fixed_holdout_is_recognised():
    def objective(trial):
        trial_splits(trial, np.zeros((50, 1)), reshuffle=False)
        return hand_written(2)(trial)

    found = diagnose(run(objective))
    assert (found.advice, found.errs) == ("reshuffle", "lower")
    assert "at least" in str(found)


def test_equal_scores_have_no_noise():
    found = diagnose(run(lambda trial: 0 * trial.suggest_float("x", 0, 1), 10))
    assert (found.advice, found.noise_share, found.spread) == ("stop", 0, 0)


def test_the_result_is_frozen_repeatable_and_readable():
    study = run(hand_written(2))
    before, found = study.get_trials(), diagnose(study)
    assert diagnose(study) == found
    assert study.get_trials() == before
    assert str(found).startswith("40 complete trials on unrecorded splits")
    assert f"about {found.noise_share:.0%}" in str(found)
    assert "Use more folds." in str(found)
    with pytest.raises(dataclasses.FrozenInstanceError):
        found.advice = "stop"


@pytest.mark.parametrize(
    ("make_study", "message"),
    [
        (optuna.create_study, "no complete trial"),
        (lambda: run(hand_written(1), 9), "at least 10 complete trials.* has 9"),
        (lambda: run(lambda trial: trial.number, 10), "a parameter that varies"),
        (lambda: optuna.create_study(directions=["minimize"] * 2), "one objective"),
    ],
)
def test_studies_that_cannot_be_diagnosed(make_study, message):
    with pytest.raises(ValueError, match=message):
        diagnose(make_study())
