"""The denoised front."""

import math

import numpy as np
import optuna
import pytest

from optuna_reshuffle import ConvergenceCallback, HaltonSampler, select, select_front
from tests.constrained import constrained_study
from tests.helpers import tune


def study_of(objective, n_trials, directions=("maximize", "minimize"), seed=0):
    study = optuna.create_study(directions=directions, sampler=HaltonSampler(seed=seed))
    study.optimize(objective, n_trials=n_trials)
    return study


def truth(params):
    """The front is where waste is 0."""
    return params["x"] - params["waste"], params["x"] ** 2 + params["waste"] - 1


def exact(trial):
    return truth({name: trial.suggest_float(name, 0, 1) for name in ("x", "waste")})


def test_without_noise_it_is_optunas_front():
    study = study_of(exact, 40)
    front = select_front(study)
    assert {p.trial_number for p in front.points} == {t.number for t in study.best_trials}
    assert front.directions == ("maximize", "minimize")
    values = np.array([p.values for p in front.points])
    assert values == pytest.approx(np.array([p.trial_values for p in front.points]), abs=0.01)
    assert (np.diff(values[:, 0]) < 0).all()


def test_values_lose_their_luck_and_errors_cover_the_truth():
    ours, theirs, misses = [], [], []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        study = study_of(lambda t, r=rng: tuple(exact(t) + r.normal(0, 0.2, 2)), 60, seed=seed)
        for p in select_front(study).points:
            ours.append(np.subtract(p.values, truth(p.params)) * (1, -1))
            misses.append(np.abs(ours[-1]) > 2 * np.array(p.std_errors))
        theirs += [np.subtract(t.values, truth(t.params)) * (1, -1) for t in study.best_trials]
    assert np.mean(theirs) > 0.08
    assert abs(np.mean(ours)) < 0.04
    assert np.mean(misses) < 0.15


def test_costs_over_orders_of_magnitude_are_told_apart():
    def objective(trial):
        size = trial.suggest_float("size", 1e-4, 100, log=True)
        return math.log(size), size * np.random.default_rng(trial.number).lognormal(0, 0.1)

    front = select_front(study_of(objective, 40))
    assert len(front.points) >= 38
    for p in front.points:
        assert p.values[1] == pytest.approx(p.params["size"], rel=0.25)
        assert 0.005 < p.std_errors[1] / p.values[1] < 0.2


def test_repeats_are_one_point_and_bad_trials_none():
    def objective(trial):
        k = trial.suggest_int("k", 0, 4)
        if k == 4:
            raise optuna.TrialPruned
        return k, [0.0, 1.0, -math.inf, math.nan][k]

    front = select_front(study_of(objective, 20))
    assert [p.params for p in front.points] == [{"k": 1}, {"k": 0}]


def test_one_trial_and_a_constant_objective():
    [only] = select_front(study_of(exact, 1)).points
    assert only.values == only.trial_values
    assert np.isnan(only.std_errors).all()
    study = study_of(lambda trial: (trial.suggest_float("x", 0, 1), 7), 10)
    [best] = select_front(study).points
    assert (best.params["x"], best.values[1]) == (max(t.values[0] for t in study.trials), 7)


def test_only_feasible_points_or_a_warning():
    def limited(limit):
        def function(trial):
            return exact(trial), [trial.params["x"] - limit]

        return select_front(constrained_study(function, 30, ("maximize", "minimize")))

    front = limited(0.5)
    assert len(front.points) > 1
    assert all(p.params["x"] <= 0.5 and p.chance_feasible >= 0.9 for p in front.points)
    with pytest.warns(UserWarning, match="No configuration is likely"):
        assert "No configuration is likely" in repr(limited(-1))


def test_it_prints_as_a_short_table():
    def objective(trial):
        return [trial.suggest_float("x" * 200, 0, 1)] * 2

    study = study_of(objective, 30)
    study.set_metric_names(["gain", "cost"])
    front = select_front(study)
    title, header, *rows = repr(front).splitlines()
    assert title == "Front of 30 among 30 trials, 12 of them shown:"
    assert header.split() == ["trial", "gain", "cost", "parameters"]
    assert [int(rows[i].split()[0]) for i in (0, -1)] == [
        front.points[i].trial_number for i in (0, -1)
    ]
    assert max(map(len, rows)) <= 100


def test_each_call_points_to_the_right_one():
    several = study_of(exact, 2)
    with pytest.raises(ValueError, match="select_front"):
        select(several)
    with pytest.raises(ValueError, match="select_front"):
        ConvergenceCallback()(several, several.trials[0])
    with pytest.raises(ValueError, match=r"select\(study\)"):
        select_front(tune(lambda trial: 0.0, 1))
    with pytest.raises(ValueError, match="no complete trial"):
        select_front(study_of(exact, 0))
