"""GPEISampler and ConvergenceCallback with constraints and several objectives."""

import math
import pickle

import numpy as np
import optuna
import pytest
from optuna.distributions import FloatDistribution
from scipy.stats import expon
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression

from optuna_reshuffle import (
    ConvergenceCallback,
    GPEISampler,
    ReshufflingObjective,
    select,
    select_front,
)
from tests.constrained import constrained_study
from tests.helpers import X_SPACE, tune


def point(trial, d=2):
    return np.array([trial.suggest_float(f"x{i}", 0, 1) for i in range(d)])


def noise(trial, scale, size=None):
    return np.random.default_rng(trial.number).normal(0, scale, size)


def latest(study, count=10):
    return np.array([list(trial.params.values()) for trial in study.trials[-count:]])


def two_bowls(trial):
    """The best trade-offs lie on the diagonal from 0.3 to 0.7."""
    x, luck = point(trial, 3), noise(trial, 0.01, 2)
    return ((x - 0.3) ** 2).sum() + luck[0], -((x - 0.7) ** 2).sum() + luck[1]


def trade(objective, n_trials, directions=("minimize", "maximize"), **options):
    study = optuna.create_study(directions=directions, sampler=GPEISampler(seed=0, **options))
    study.optimize(objective, n_trials=n_trials)
    return study


def test_proposals_spread_along_the_front():
    x = latest(trade(two_bowls, 30), 12)
    assert np.median(x.std(axis=1)) < 0.07  # random points have 0.2
    assert x.mean(axis=1).min() < 0.42
    assert x.mean(axis=1).max() > 0.58


def test_three_objectives_fill_the_front_and_not_just_its_rim():
    def shares(trial):
        a, b = point(trial)
        return list(np.array([a * b, a * (1 - b), 1 - a]) + noise(trial, 0.02, 3))

    later = np.array([trial.values for trial in trade(shares, 30, ["minimize"] * 3).trials[10:]])
    assert (later.min(axis=1) > 0.05).sum() >= 8


def test_four_objectives_find_what_suits_them_all():
    def objective(trial):
        x = point(trial, 4)
        return [(x[3] - 0.8) ** 2 * 4 + v for v in (x[0], x[1], x[2], 3 - x[:3].sum())]

    assert np.median(abs(latest(trade(objective, 26, ["minimize"] * 4))[:, 3] - 0.8)) < 0.1


@pytest.mark.parametrize(
    "form",
    [lambda c: c, lambda c: max(c, 0), lambda c: float(c > 0), lambda c: c if c < 0 else math.inf],
    ids=["signed", "excess", "flag", "infinite"],
)
def test_the_search_ends_just_within_a_constraint(form):
    def function(trial):
        x = point(trial)
        return x[0] - 2 * (x[1] - 0.5) ** 2, [form(x[0] - 0.4)]

    params = select(constrained_study(function, 28, n_startup_trials=8)).params
    assert 0.33 < params["x0"] <= 0.4
    assert abs(params["x1"] - 0.5) < 0.15


def test_a_small_feasible_region_is_found_through_noise():
    def function(trial):
        x = point(trial)
        return -x.sum(), [np.linalg.norm(x - 0.8) - 0.08 + noise(trial, 0.01)]

    study = constrained_study(function, 28, n_startup_trials=8)
    assert all(trial.user_attrs["c"][0] > 0 for trial in study.trials[:8])
    assert np.linalg.norm(np.array(list(select(study).params.values())) - 0.8) < 0.08


def test_a_front_within_a_constraint():
    def function(trial):
        return two_bowls(trial), [trial.params["x0"] - 0.45]

    study = constrained_study(function, 26, ("minimize", "maximize"), n_startup_trials=10)
    assert np.sum(latest(study)[:, 0] < 0.47) >= 9


def size_limit(trial):
    return [trial.params["x"] - 0.4]


@pytest.mark.filterwarnings("ignore:.*constraints_func:FutureWarning")
def test_constraints_func_reaches_optuna_and_the_sampler(sqlite):
    sampler = GPEISampler(seed=0, n_startup_trials=6, constraints_func=size_limit)
    sampler = pickle.loads(pickle.dumps(sampler))
    study = optuna.create_study(direction="maximize", sampler=sampler, storage=sqlite)
    study.optimize(lambda trial: trial.suggest_float("x", 0, 1), n_trials=11)
    assert 0.38 < study.best_value <= 0.4


@pytest.mark.filterwarnings("ignore:.*constraints_func")
def test_constraints_func_may_give_flags_but_must_give_a_list():
    def flags(trial):
        return [trial.params["x0"] < 0.4]

    study = trade(lambda trial: point(trial, 1)[0], 14, ["minimize"], constraints_func=flags)
    assert 0.4 <= select(study).params["x0"] < 0.55
    for wrong in (None, 0.5, {"c": 1}):
        with pytest.raises(TypeError, match="must return a list"):
            trade(lambda trial: 0, 1, ["minimize"], constraints_func=lambda _, v=wrong: v)


def test_proposals_depend_on_the_history_alone():
    whole, resumed = trade(two_bowls, 13), trade(two_bowls, 11)
    resumed.sampler = GPEISampler(seed=0)
    resumed.optimize(two_bowls, n_trials=2)
    assert [t.params for t in resumed.trials] == [t.params for t in whole.trials]


def test_running_trials_get_different_parts_of_the_front():
    study = trade(two_bowls, 20)
    space = {f"x{i}": FloatDistribution(0, 1) for i in range(3)}
    x = np.array([list(study.ask(space).params.values()) for _ in range(3)])
    assert min(np.linalg.norm(x[i] - x[i - 1]) for i in range(3)) > 0.05


def test_conditions_failures_and_infinities():
    def objective(trial):
        kind = trial.suggest_categorical("kind", ["good", "fails", "pruned", "diverges"])
        if kind == "pruned":
            raise optuna.TrialPruned
        if kind == "good":
            size = trial.suggest_int("size", 1, 1000, log=True)
            return size, math.log(size)
        return trial.suggest_float("rate", 0, 1), math.nan if kind == "fails" else -math.inf

    study = trade(objective, 24)
    assert sum(trial.params["kind"] == "good" for trial in study.trials[-10:]) >= 7


def test_what_cannot_be_served_is_refused_at_once():
    with pytest.raises(ValueError, match="up to 4 objectives"):
        optuna.create_study(directions=["maximize"] * 5, sampler=GPEISampler()).ask(X_SPACE)
    with pytest.raises(ValueError, match='acquisition="ei"'):
        trade(two_bowls, 1, acquisition="ucb")
    with pytest.raises(ValueError, match='acquisition="ei"'):
        constrained_study(lambda trial: (point(trial)[0], [0]), 2, acquisition="pi")
    with pytest.raises(TypeError, match="constraints_func"):
        GPEISampler(constraints_func=[0.0])


def test_stopping_counts_only_feasible_improvement():
    def limited(limit):
        def function(trial):
            x = trial.suggest_float("x", 0, 1)
            return x + noise(trial, 0.05), [x - limit]

        callbacks = [ConvergenceCallback(min_trials=12, patience=2)]
        return constrained_study(function, 22, callbacks=callbacks, n_startup_trials=5)

    study = limited(0.4)
    assert len(study.trials) < 22
    assert 0.35 < select(study).params["x"] <= 0.4
    assert len(limited(-1).trials) == 22


@pytest.mark.parametrize("seed", [0, 1])
def test_a_constraint_may_span_decades(seed):
    def function(trial):
        n = trial.suggest_float("n", 1, 1e6, log=True)
        return -math.log10(n), [10 - n]

    study = constrained_study(function, 25, seed=seed, n_startup_trials=10)
    assert 10 <= select(study).params["n"] < 20


def test_an_untuned_estimator_that_breaks_a_constraint_is_no_rival():
    X, y = make_classification(1000, 8, n_clusters_per_class=1, class_sep=0.6, random_state=0)
    space = {"class_weight": [{0: weight, 1: 1} for weight in (8, 12)]}
    options = {"scoring": "recall", "constraints": {"precision": 0.88}}
    objective = ReshufflingObjective(LogisticRegression(), space, X, y, **options)
    selection = objective.select(tune(objective, 6), confirm_fits=15, baseline=True)
    assert selection.gain is None
    assert "its precision is too low" in " ".join(selection.notes)


def test_a_front_prints_real_values(binary):
    names = ["accuracy", "roc_auc"]
    objective = ReshufflingObjective(
        LogisticRegression(), {"C": expon(scale=30)}, *binary, metric=names
    )
    study = optuna.create_study(directions=["maximize"] * 2, sampler=GPEISampler(seed=0))
    study.optimize(objective, n_trials=3)
    front = select_front(study)
    shown = f"C={objective.refit(front.points[0]).C:.4g}"
    assert shown in repr(front)
    assert shown in front._repr_html_()
