"""Which trials are given up inside a fit: not the slow starters, and not the unlucky ones."""

import numpy as np
import optuna
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from optuna.distributions import FloatDistribution, IntDistribution
from optuna.pruners import HyperbandPruner, MedianPruner
from sklearn.datasets import make_friedman1

from optuna_reshuffle import HaltonSampler, ReshufflingObjective, ReshufflingPruner
from optuna_reshuffle._study.history import History
from tests.helpers import states, tune

X, Y = make_friedman1(1000, noise=1, random_state=0)
SPACE = {"learning_rate": FloatDistribution(1e-4, 1.5), "num_leaves": IntDistribution(2, 31)}
QUIET = {"n_jobs": 1, "verbose": -1}


def study_of(pruner, rates, direction="maximize", **options):
    model = LGBMRegressor(n_estimators=256, max_bin=31, **QUIET)
    objective = ReshufflingObjective(model, SPACE, X, Y, **options)
    study = optuna.create_study(
        study_name="rates", direction=direction, pruner=pruner, sampler=HaltonSampler(seed=0)
    )
    for rate in rates:
        study.enqueue_trial({"learning_rate": rate, "num_leaves": 6})
    study.optimize(objective, n_trials=len(rates))
    return study


@pytest.mark.parametrize("direction", ["maximize", "minimize"])
@pytest.mark.parametrize("pruner", [ReshufflingPruner, MedianPruner, HyperbandPruner])
def test_a_slow_starter_is_spared_and_a_hopeless_rate_is_not(pruner, direction):
    rates = [0.5, 0.6, 0.8, 0.7, 0.55, 0.05, *[1.4, 1e-4] * 2]
    study = study_of(pruner(), rates, direction, reshuffle=False)
    slow, entries = study.trials[5], History.of(study)
    assert entries[5].curve[2] < min(entry.curve[2] for entry in entries[:2])
    assert study.best_trial.number == slow.number
    assert "PRUNED" in states(study)[6:]
    assert all(-1 < entry.observed < entries[5].score for entry in entries if entry.pruned)


def test_the_first_trial_on_each_fold_is_spared_and_later_ones_meet_their_own_fold():
    study = study_of(ReshufflingPruner(), [0.1] * 4 + [1.4] * 5 + [0.5], cv="rotating")
    assert states(study) == ["COMPLETE"] * 5 + ["PRUNED"] * 4 + ["COMPLETE"]


@pytest.mark.parametrize("cv", [None, "rotating"])
def test_the_ensemble_and_the_winner_stay_honest_on_noise(cv):
    found = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        model = LGBMClassifier(n_estimators=32, extra_trees=True, **QUIET)
        data = rng.normal(size=(300, 5)), rng.permutation(300) % 2
        objective = ReshufflingObjective(model, SPACE, *data, cv=cv, seed=seed)
        study = tune(objective, 25, pruner=ReshufflingPruner())
        winner = objective.select(study, confirm_fits=0)
        found.append((objective.ensemble(study).score, winner.score, "PRUNED" in states(study)))
    *scores, pruned = np.mean(found, axis=0)
    assert pruned == 1
    assert all(0.45 < score < 0.52 for score in scores)
