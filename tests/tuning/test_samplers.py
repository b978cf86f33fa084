import collections
import math
import pickle

import numpy as np
import optuna
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from scipy.spatial.distance import pdist
from scipy.stats import qmc

from optuna_reshuffle import (
    ConvergenceCallback,
    GPEISampler,
    HaltonSampler,
    ReshufflingObjective,
    select,
)
from optuna_reshuffle._space.encoding import Axis, Conditions
from optuna_reshuffle._study.history import History
from optuna_reshuffle._study.surrogate import Surrogate
from optuna_reshuffle._tuning.proposal import draw_near
from tests.helpers import X_SPACE, Bowl, luck, states, tune


def cube(sampler, n, d):
    study = tune(
        lambda t: sum(t.suggest_float(f"x{i}", 0, 1) for i in range(d)), n, sampler=sampler
    )
    return np.array([list(trial.params.values()) for trial in study.trials])


def test_unscrambled_halton():
    points = cube(HaltonSampler(scramble=False), 5, 2)
    np.testing.assert_allclose(
        points.T, [[1 / 2, 1 / 4, 3 / 4, 1 / 8, 5 / 8], [1 / 3, 2 / 3, 1 / 9, 4 / 9, 7 / 9]]
    )


def test_halton_is_one_sequence_however_long_or_wide():
    np.testing.assert_allclose(
        cube(HaltonSampler(seed=0), 140, 10)[:20, :3], cube(HaltonSampler(seed=0), 20, 3)
    )
    # One point in each interval shows that the sequence does not start over.
    assert len(set((cube(HaltonSampler(seed=0), 256, 9)[:, 0] * 256).astype(int))) == 256


@pytest.mark.parametrize("seed", range(3))
def test_halton_beats_random_and_has_no_corner_or_lockstep(seed):
    random = cube(optuna.samplers.RandomSampler(seed), 64, 4)
    assert qmc.discrepancy(cube(HaltonSampler(seed=seed), 64, 4)) < qmc.discrepancy(random) / 2
    points = cube(HaltonSampler(seed=seed), 17, 10)
    assert points.max(axis=1).min() > 0.3
    assert np.abs(np.corrcoef(points.T) - np.eye(10)).max() < 0.8


def test_halton_keeps_each_name_on_its_dimension(sqlite):
    def objective(trial):
        name = trial.suggest_categorical("z", ["b", "a"])
        return trial.suggest_float(name, 0, 1)

    study = tune(objective, 8, sampler=HaltonSampler(scramble=False), storage=sqlite)
    oracle = qmc.Halton(3, scramble=False).random(9)[1:]
    first = study.trials[0].params["z"]
    assert [t.value for t in study.trials] == pytest.approx(
        [oracle[t.number, 1 if t.params["z"] == first else 2] for t in study.trials]
    )


@pytest.mark.parametrize(
    "distribution",
    [
        IntDistribution(2, 8, step=2),
        FloatDistribution(0, 0.3, step=0.1),
        CategoricalDistribution([None, "a", 1, 2.5]),
    ],
)
def test_discrete_values_get_equal_shares(distribution):
    counts = collections.Counter(Axis(distribution).param(u) for u in (np.arange(40) + 0.5) / 40)
    assert list(counts.values()) == [10] * 4


def mixed(trial):
    """Largest, 0, at rate 0.01, depth 6, kind b, x 0.7."""
    value = math.log10(trial.suggest_float("rate", 1e-4, 1, log=True) / 0.01) ** 2
    value += (trial.suggest_int("depth", 2, 10, step=2) - 6) ** 2 / 8
    if trial.suggest_categorical("kind", ["a", "b", "c"]) == "b":
        return -value - 4 * (trial.suggest_float("x", 0, 1) - 0.7) ** 2
    return -value - 0.5 - trial.suggest_float("y", 0, 1, step=0.25)


@pytest.mark.parametrize("sign", [1, -1])
def test_gp_solves_a_mixed_conditional_space(sign):
    study = optuna.create_study(
        direction="maximize" if sign > 0 else "minimize", sampler=GPEISampler(seed=0)
    )
    study.optimize(lambda trial: sign * mixed(trial), n_trials=45)
    assert abs(study.best_value) < 0.005


@pytest.mark.parametrize("acquisition", ["ei", "pi", "ucb"])
@pytest.mark.parametrize("kernel", ["matern52", "rbf", "exponential"])
def test_every_kernel_and_acquisition_closes_in(kernel, acquisition):
    sampler = GPEISampler(seed=0, n_startup_trials=5, kernel=kernel, acquisition=acquisition)
    study = tune(lambda t: -abs(t.suggest_float("x", 0, 1) - 0.37), 20, sampler=sampler)
    assert study.best_value > -0.015


@pytest.mark.parametrize("options", [{}, {"reshuffle": False}, {"cv": "rotating"}, {"cv": 3}])
def test_gp_under_each_kind_of_split_noise(options):
    objective = ReshufflingObjective(Bowl(), X_SPACE, *luck(scale=0.1), **options)
    assert select(tune(objective, 30, sampler=GPEISampler(seed=0))).params["x"] == pytest.approx(
        0.3, abs=0.1
    )


@pytest.mark.parametrize("bad", [math.nan, -math.inf, -1e9, -1e300, "prune"])
def test_gp_moves_away_from_trouble(bad):
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        if x > 0.8 and bad == "prune":
            trial.report(x, 0)
            raise optuna.TrialPruned
        return x if x <= 0.8 else bad

    xs = np.array([t.params["x"] for t in tune(objective, 35, sampler=GPEISampler(seed=0)).trials])
    assert np.mean(xs[10:] > 0.8) < 0.4
    assert xs[xs <= 0.8].max() > 0.76
    assert len(set(xs)) == 35


@pytest.mark.parametrize(
    "score", [lambda x: 1.0, lambda x: x * 1e-300, lambda x: math.inf, lambda x: x * 1e308, float]
)
def test_degenerate_histories_never_crash(score):
    sampler = GPEISampler(seed=0, n_startup_trials=2)
    study = tune(lambda t: score(t.suggest_int("x", 0, 1)), 12, sampler=sampler)
    assert states(study) == ["COMPLETE"] * 12


def test_running_trials_are_avoided():
    study = tune(
        lambda t: math.sin(9 * t.suggest_float("x", 0, 1)),
        5,
        sampler=GPEISampler(seed=0, n_startup_trials=5),
    )
    xs = [study.ask(X_SPACE).params["x"] for _ in range(3)]
    assert np.diff(np.sort(xs)).min() > 0.01


def test_workers_that_propose_at_the_same_moment_differ():
    study = tune(lambda t: t.suggest_float("x", 0, 1), 10, sampler=GPEISampler(seed=0))
    for _ in range(3):
        study.ask()
    points = [study.sampler.sample_relative(study, t, X_SPACE)["x"] for t in study.trials[10:]]
    assert len(set(points)) == 3


def test_a_long_history_is_thinned_and_resumes_exactly():
    study = tune(mixed, 450)
    study.sampler = GPEISampler(seed=0)
    study.optimize(mixed, n_trials=3)
    twin = pickle.loads(pickle.dumps(study))
    study.optimize(mixed, n_trials=1)
    from optuna_reshuffle._gp.fit import fit

    fit.cache_clear()
    twin.sampler = GPEISampler(seed=0)
    twin.optimize(mixed, n_trials=1)
    assert twin.trials[-1].params == study.trials[-1].params
    assert max(t.value for t in study.trials[450:]) > -0.01


def test_gp_under_hyperband():
    objective = ReshufflingObjective(Bowl(), X_SPACE, *luck(scale=0.02), cv=5)
    pruner = optuna.pruners.HyperbandPruner(max_resource=5)
    study = tune(
        objective,
        35,
        sampler=GPEISampler(seed=0, n_startup_trials=5),
        pruner=pruner,
        study_name="s",
    )
    assert set(states(study)) == {"COMPLETE", "PRUNED"}
    assert select(study).params["x"] == pytest.approx(0.3, abs=0.08)


@pytest.mark.parametrize(
    "options",
    [
        {"kernel": "matern"},
        {"acquisition": "EI"},
        {"n_startup_trials": -1},
        {"seed": 0.5},
        {"kernel_draws": -1},
    ],
)
def test_bad_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        GPEISampler(**options)


def test_conditions_are_learnt_from_choices_and_thresholds():
    def active(points):
        points = points.copy()
        points[points[:, 0] != 0.25, 1] = np.nan
        points[~(points[:, 1] > 0.5), 2] = np.nan
        return points

    points = np.random.default_rng(0).random((400, 4))
    points[:, 0] = np.where(points[:, 0] < 0.5, 0.25, 0.75)
    conditions = Conditions(active(points[:200]), np.array([True, False, False, False]))
    assert (
        np.mean(np.isnan(conditions.apply(points[200:])) == np.isnan(active(points[200:]))) > 0.99
    )


@pytest.mark.parametrize("noise", [0.0, 0.05])
def test_the_callback_stops_a_converged_study_but_not_an_open_one(noise):
    def run(d, n_trials):
        rng = np.random.default_rng(0)
        study = optuna.create_study(sampler=GPEISampler(seed=0))
        study.optimize(
            lambda t: (
                sum((t.suggest_float(f"x{i}", 0, 1) - 0.3) ** 2 for i in range(d))
                + noise * rng.normal()
            ),
            n_trials=n_trials,
            callbacks=[ConvergenceCallback()],
        )
        return study

    converged = run(1, 80)
    assert 25 <= len(converged.trials) < 60
    assert select(converged).params["x0"] == pytest.approx(0.3, abs=0.15)
    assert len(run(12, 35).trials) == 35


def test_scrambled_halton_is_not_locked_to_five_rotating_folds():
    fifths = (5 * cube(HaltonSampler(seed=0), 30, 6)[::5]).astype(int)
    assert all(len(set(column)) > 1 for column in fifths.T)


def test_gp_repeats_good_discrete_points_rather_than_try_failing_ones():
    rng = np.random.default_rng(0)

    def objective(trial):
        x = trial.suggest_int("x", 1, 40)
        return math.nan if x > 20 else -((x - 8) ** 2) / 100 + 0.1 * rng.normal()

    assert states(tune(objective, 45, sampler=GPEISampler(seed=0)))[25:].count("FAIL") <= 4


def test_under_noise_near_copies_are_not_tried():
    rng = np.random.default_rng(0)

    def objective(trial):
        x, y = (trial.suggest_float(name, 0, 1) for name in "xy")
        return -((x - 0.3) ** 2) - (y - 1) ** 2 + 0.1 * rng.normal()

    study = tune(objective, 50, sampler=GPEISampler(seed=0))
    assert np.sum(pdist([list(t.params.values()) for t in study.trials]) < 0.02) <= 3
    assert select(study).params == pytest.approx({"x": 0.3, "y": 1}, abs=0.2)


def test_a_better_trial_out_of_range_is_not_the_one_to_beat():
    def objective(trial):
        x = trial.suggest_float("x", *((0, 10) if trial.number < 30 else (6, 7)))
        return -((x - 1) ** 2) / 10 - (trial.suggest_float("y", 0, 1) - 0.37) ** 2

    study = tune(objective, 30, sampler=GPEISampler(seed=0))
    study.optimize(objective, n_trials=60, callbacks=[ConvergenceCallback()])
    assert max(trial.value for trial in study.trials[30:]) == pytest.approx(-2.5, abs=5e-3)
    assert len(study.trials) < 90


def test_trials_far_outside_a_narrowed_range_do_not_pass_for_noise():
    study = tune(lambda t: -t.suggest_float("x", *((0, 10) if t.number < 15 else (6, 6.1))), 20)
    assert Surrogate(History.of(study)).noise < 0.05


@pytest.mark.parametrize("acquisition", ["ei", "ucb"])
def test_kernel_draws_change_proposals_and_still_close_in(acquisition):
    def search(draws):
        sampler = GPEISampler(
            seed=0, n_startup_trials=5, acquisition=acquisition, kernel_draws=draws
        )
        return tune(lambda t: -abs(t.suggest_float("x", 0, 1) - 0.37), 14, sampler=sampler)

    study = search(4)
    assert study.best_value > -0.015
    assert [t.params for t in study.trials] != [t.params for t in search(0).trials]


def test_kernel_draws_need_one_objective():
    study = optuna.create_study(directions=["maximize"] * 2, sampler=GPEISampler(kernel_draws=2))
    with pytest.raises(ValueError, match="kernel_draws"):
        study.ask(X_SPACE)


def test_a_sampler_carries_nothing_from_one_study_to_the_next():
    def proposals(sampler, direction):
        study = optuna.create_study(direction=direction, sampler=sampler)
        study.optimize(lambda trial: trial.suggest_float("x", 0, 1), n_trials=6)
        return [trial.params for trial in study.trials]

    used, fresh = (GPEISampler(seed=0, n_startup_trials=3) for _ in range(2))
    proposals(used, "maximize")
    assert len(pickle.dumps(used)) < len(pickle.dumps(fresh)) + 50
    assert proposals(used, "minimize") == proposals(fresh, "minimize")


def test_under_noise_an_optimum_on_a_bound_is_reached():
    rng = np.random.default_rng(0)
    study = tune(
        lambda t: sum(t.suggest_float(name, 0, 1) for name in "xy") + 0.2 * rng.normal(),
        25,
        sampler=GPEISampler(seed=0),
    )
    assert {"x": 1, "y": 1} in [trial.params for trial in study.trials]


def test_the_callback_waits_after_a_leap():
    def plateau(trial):
        return 0 * sum(trial.suggest_float(name, 0, 1) for name in "xyz") + (trial.number == 24)

    study = optuna.create_study(direction="maximize", sampler=HaltonSampler(seed=0))
    study.optimize(plateau, n_trials=30, callbacks=[ConvergenceCallback(tolerance=0.3)])
    assert len(study.trials) == 30


@pytest.mark.parametrize("acquisition", ["ei", "pi", "ucb"])
def test_every_acquisition_settles_under_noise(acquisition):
    rng = np.random.default_rng(0)

    def bowl(x, y):
        return (x - 0.3) ** 2 + (y - 0.6) ** 2

    study = tune(
        lambda t: 0.05 * rng.normal() - bowl(*(t.suggest_float(name, 0, 1) for name in "xy")),
        45,
        sampler=GPEISampler(seed=0, acquisition=acquisition),
    )
    assert np.median([bowl(**trial.params) for trial in study.trials[30:]]) < 0.04


def test_without_noise_no_point_of_a_grid_is_repeated():
    def objective(trial):
        return -((trial.suggest_int("x", 0, 5) - 2) ** 2) - (trial.suggest_int("y", 0, 5) - 3) ** 2

    study = tune(objective, 30, sampler=GPEISampler(seed=0))
    later = [tuple(trial.params.values()) for trial in study.trials[10:]]
    assert len(set(later)) >= 18


def test_a_range_that_keeps_changing_is_pointed_out():
    with pytest.warns(UserWarning, match="range of 'x' differs"):
        tune(lambda t: t.suggest_float("x", 0, 1 + t.number % 2), 6, sampler=GPEISampler(seed=0))


@pytest.mark.parametrize("now", [CategoricalDistribution(["a", "b"]), FloatDistribution(0, 1)])
def test_a_parameter_that_changed_its_kind_is_named(now):
    study = optuna.create_study()
    old = CategoricalDistribution(["a", "z"])
    for i, (distribution, inner) in enumerate([(old, 1), *[(now, 0), (now, 1)] * 2]):
        params = {"k": distribution.to_external_repr(inner)}
        study.add_trial(
            optuna.create_trial(params=params, distributions={"k": distribution}, value=i)
        )
    with pytest.raises(ValueError, match="k='z'.*new name"):
        select(study)


@pytest.mark.parametrize("clip", [False, True])
def test_candidates_stay_near_their_centre_and_in_the_cube(clip):
    centre, categorical = np.array([[1.0, 0.25, np.nan]]), np.array([False, True, False])
    points = draw_near(centre, categorical, np.random.default_rng(0), 500, (0.01, 0.1), clip=clip)
    assert ((points >= 0) & (points <= 1)).all()
    assert np.median(points[:, 0]) > 0.9
    assert (points[:, 0] == 1).any() == clip
    assert 0.7 < np.mean(points[:, 1] == 0.25) < 0.95


def test_a_callback_is_found_where_old_pickles_look():
    old = b"coptuna_reshuffle._tuning.stopping\nConvergenceCallback\n."
    assert pickle.loads(old) is ConvergenceCallback
