import math

import numpy as np
import optuna
import pytest
from optuna.distributions import FloatDistribution
from optuna.importance import get_param_importances

from optuna_reshuffle import (
    GPEISampler,
    GPImportanceEvaluator,
    HaltonSampler,
    ReshufflingObjective,
)
from tests.helpers import Bowl, luck, tune


def importances(study, **options):
    return get_param_importances(study, evaluator=GPImportanceEvaluator(), **options)


def cube(trial, d=4):
    return [trial.suggest_float(f"x{i}", 0, 1) for i in range(d)]


def test_total_effects_agree_with_the_closed_form():
    rng = np.random.default_rng(0)

    def objective(trial):
        a, b, c, _ = (x - 0.5 for x in cube(trial))
        return 2 * a + b + 3 * b * c + 0.1 * rng.normal()

    parts = {"a": 4 / 12, "b": 1 / 12, "bc": 9 / 144}
    totals = np.array([parts["a"], parts["b"] + parts["bc"], parts["bc"], 0]) / sum(parts.values())
    found = GPImportanceEvaluator().evaluate(tune(objective, 100))
    assert list(found) == ["x0", "x1", "x2", "x3"]
    assert list(found.values()) == pytest.approx(totals, abs=0.04)


@pytest.mark.parametrize("sampler", [HaltonSampler, GPEISampler])
def test_pure_noise_crowns_nothing(sampler):
    rng = np.random.default_rng(0)
    for seed in range(4):
        study = tune(lambda t: 0 * sum(cube(t)) + rng.normal(), 30, sampler=sampler(seed=seed))
        assert set(importances(study).values()) == {0.25}


def test_an_effect_is_found_beneath_the_difficulty_of_folds():
    class Idle(Bowl):
        def __init__(self, x=0.5, idle=0):
            self.x, self.idle = x, idle

    space = dict.fromkeys(("idle", "x"), FloatDistribution(0, 1))
    study = tune(ReshufflingObjective(Idle(), space, *luck(scale=5), cv="rotating"), 30)
    assert np.std([t.value for t in study.trials]) > 0.45  # x alone gives 0.15
    assert importances(study)["x"] > 0.95


def test_a_conditional_parameter_counts_where_it_is_active():
    def objective(trial):
        trial.suggest_int("pinned", 1, 1)
        if trial.suggest_categorical("family", ["a", "b"]) == "a":
            return 2 * trial.suggest_float("steep", -1, 1)
        return trial.suggest_float("gentle", -1, 1) + 0 * trial.suggest_float("idle", 0, 1)

    study = tune(objective, 60)
    # The variance is (4/3 + 1/3) / 2. Another family changes the score as much as chance does.
    expected = {"steep": 0.8, "family": 0.5, "gentle": 0.2, "idle": 0, "pinned": 0}
    assert GPImportanceEvaluator().evaluate(study) == pytest.approx(expected, abs=0.06)
    assert list(importances(study, params=["gentle", "steep"])) == ["steep", "gentle"]
    assert importances(study, params=[]) == {}
    with pytest.raises(ValueError, match="'step'"):
        importances(study, params=["step"])


def test_a_target_chooses_among_objectives():
    study = optuna.create_study(directions=["minimize"] * 2, sampler=HaltonSampler(seed=0))
    study.optimize(lambda trial: cube(trial)[:2], n_trials=20)
    assert importances(study, target=lambda trial: trial.values[1])["x1"] > 0.95
    with pytest.raises(ValueError, match="target="):
        importances(study)


@pytest.mark.parametrize(("n_trials", "score"), [(3, float), (12, lambda x: 1.0)])
def test_too_little_to_go_by(n_trials, score):
    study = tune(lambda trial: score(cube(trial)[0]), n_trials)
    assert set(importances(study).values()) == {0.25}
    assert importances(optuna.create_study()) == {}


def test_diverged_trials_do_not_hide_the_rest():
    study = tune(lambda t: cube(t)[2] + {5: -math.inf, 9: math.nan}.get(t.number, 0), 25)
    assert importances(study)["x2"] > 0.95
