"""With many classes, an ensemble's arithmetic takes time that the budget must allow for."""

import time

import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

from optuna_reshuffle import ReshufflingSearchCV
from optuna_reshuffle._averaging.combine import Calibration, Recipe
from optuna_reshuffle._run.budget import Budget
from optuna_reshuffle._search import fit as stages

Y = np.arange(400) % 20
X = np.random.default_rng(0).normal(size=(400, 3)) + Y[:, None]


def ensemble():
    space = {"var_smoothing": [1e-9, 1e-3, 0.1]}
    options = {"n_trials": 6, "ensemble_size": 5, "time_budget": 600, "random_state": 0}
    return ReshufflingSearchCV(GaussianNB(), space, scoring="neg_log_loss", **options).fit(X, Y)


@pytest.mark.parametrize(("kind", "step"), [(Calibration, "_logs"), (Recipe, "of")])
def test_no_slow_step_begins_after_the_deadline(monkeypatch, kind, step):
    calls, real_step, real_clock = [], getattr(kind, step), time.monotonic
    monkeypatch.setattr(kind, step, lambda *args: calls.append(1) or real_step(*args))
    monkeypatch.setattr(time, "monotonic", lambda: real_clock() + 1000 * bool(calls))
    with pytest.warns(UserWarning, match="The search took"):
        notes = ensemble().ensemble_.notes
    assert len(calls) == 1
    assert any("no time to score averages" in note for note in notes)


@pytest.mark.parametrize("seconds", [60, 6000], ids=["choice", "no choice"])
def test_time_is_kept_for_building_the_ensemble(monkeypatch, seconds):
    forecasts, real = [], Budget.forecast
    monkeypatch.setattr(stages, "seconds_to_choose", lambda *_: lambda n_models: seconds)
    monkeypatch.setattr(Budget, "forecast", lambda *a: forecasts.append(real(*a)) or forecasts[-1])
    ensemble()
    assert forecasts[-1].for_model >= 30
    assert forecasts[-1].choice_deadline <= forecasts[-1].budget.last_moment - 30
