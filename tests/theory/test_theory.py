import itertools
import math
from fractions import Fraction

import numpy as np
import optuna
import pytest
from sklearn.model_selection import KFold, ShuffleSplit, TimeSeriesSplit

from optuna_reshuffle import make_splitter, register_splitter, trial_splits
from optuna_reshuffle.theory import (
    measure_variance_factors,
    random_trials_needed,
    regret_bound,
    simulate_regret,
    variance_factors,
)

X = np.zeros((120, 1))
BOUND = {"sigma": 2.0, "tau": 0.6, "kappa": 1.0, "curvature": 1.0, "eta": 0.1, "n_trials": 100}


@pytest.mark.parametrize(
    ("cv", "sigma2", "fixed", "reshuffled"),
    [
        ("holdout", 5, 1, 0.2),
        (make_splitter("holdout", test_size=0.5), 2, 1, 0.5),
        ("repeated_holdout", 1.8, 1, 1 / 1.8),
        (make_splitter("repeated_holdout", test_size=0.25, n_repeats=3), 2, 1, 0.5),
        ("kfold", 1, 1, 1),
        (3, 1, 1, 1),
        ("repeated_kfold", 1, 1, 1),
        ("loo", 1, 1, 1),
        ("rotating", 5, 0.2, 0.2),
        (make_splitter("rotating", n_splits=4, n_rounds=1), 4, 0.25, 0.25),
    ],
    ids=str,
)
def test_closed_forms_agree_with_real_indices(cv, sigma2, fixed, reshuffled):
    for reshuffle, tau2 in ((False, fixed), (True, reshuffled)):
        assert variance_factors(cv, reshuffle=reshuffle) == pytest.approx((sigma2, tau2))
        measured = measure_variance_factors(cv, X, reshuffle=reshuffle, n_trials=150)
        assert measured == pytest.approx((sigma2, tau2), rel=0.04)


def test_measured_factors_are_the_overlaps_of_the_trials_own_splits():
    y, groups = np.arange(120) % 2, np.sqrt(np.arange(120)).astype(int)
    options = {"groups": groups, "seed": 3}
    study = optuna.create_study()
    splits = [trial_splits(study.ask(), X, y, cv="repeated_holdout", **options) for _ in range(6)]

    def overlap(first, second):
        pairs = itertools.product(first, second)
        return 120 * np.mean([len({*a} & {*b}) / len(a) / len(b) for (_, a), (_, b) in pairs])

    sigma2 = np.mean([overlap(split, split) for split in splits])
    shared = np.mean([overlap(*pair) for pair in itertools.combinations(splits, 2)])
    measured = measure_variance_factors("repeated_holdout", X, y, n_trials=6, **options)
    assert measured == pytest.approx((sigma2, shared / sigma2))


@pytest.mark.parametrize(
    ("cv", "reshuffle", "expected"),
    [
        (ShuffleSplit(1, test_size=0.25), True, (4, 0.25)),
        (ShuffleSplit(1, test_size=0.25), False, (4, 1)),
        (KFold(4, shuffle=True), True, (1, 1)),
        (TimeSeriesSplit(3), False, (4 / 3, 1)),
        ([(np.arange(110), np.arange(110, 120))], False, (12, 1)),
    ],
)
def test_other_splitters_are_measured(cv, reshuffle, expected):
    measured = measure_variance_factors(cv, X, reshuffle=reshuffle)
    assert measured == pytest.approx(expected, rel=0.025)


def test_a_registered_scheme_is_measured_but_has_no_closed_form():
    def late_rows(n_rows, *, seed, labels, groups):
        late = np.random.default_rng(seed).permutation(np.arange(60, n_rows))
        yield np.arange(60), late[:30]

    register_splitter("late_rows", late_rows)
    assert measure_variance_factors("late_rows", X) == pytest.approx((4, 0.5), rel=0.025)
    with pytest.raises(ValueError, match="use measure_variance_factors"):
        variance_factors("late_rows")


def test_regret_bound_by_hand():
    # These values make the logarithms 4 (in A) and 3 (of kappa).
    eta, kappa = math.exp(-2), math.exp(3) / 3
    result = regret_bound(**BOUND | {"eta": eta, "kappa": kappa}, n_params=9, sigma_min=1.0)
    assert result._asdict() == pytest.approx(
        {"A": 0.8, "B": 140.0051, "rho": 0.00915782, "bound": 6 * 147.2051}, rel=1e-5
    )


@pytest.mark.parametrize(
    ("tau", "rho", "gains"), [(0.6, 0.49, True), (0.6, 0.51, False), (1.0, 0.01, False)]
)
def test_only_reshuffling_a_weak_signal_gains(tau, rho, gains):
    result = regret_bound(**BOUND | {"tau": tau, "curvature": 200 * rho})
    assert result.rho == pytest.approx(rho)
    assert (result.A > 0) is gains


def test_a_fixed_split_with_smooth_noise_costs_the_same_for_any_number_of_trials():
    fixed = BOUND | {"tau": 1.0, "kappa": 0.01}
    assert {regret_bound(**fixed | {"n_trials": n}).B for n in (1, 10**6)} == {48}


# Read off the figure of Nagler et al. (2024), at tau = 0, 0.5 and 1.
@pytest.mark.parametrize(
    ("curvature", "kappa", "published"),
    [
        (2, 0.04, (0.071, 0.070, 0.011)),
        (2, 1, (0.071, 0.073, 0.123)),
        (2, 4, (0.071, 0.079, 0.134)),
        (2, 100, (0.071, 0.077, 0.091)),
        (10, 0.04, (0.177, 0.158, 0.003)),
        (10, 1, (0.177, 0.168, 0.051)),
        (10, 4, (0.177, 0.187, 0.185)),
        (10, 100, (0.177, 0.205, 0.271)),
    ],
)
def test_simulation_matches_the_paper(curvature, kappa, published):
    found = [
        simulate_regret(curvature=curvature, kappa=kappa, tau=tau, n_replicates=15_000)
        for tau in (0, 0.5, 1)
    ]
    assert found == pytest.approx(published, abs=0.01)


def test_simulation_depends_on_its_seed_alone():
    options = {"curvature": 2, "kappa": 1, "tau": 0.5, "n_replicates": 50}
    first, again, other = (simulate_regret(**options, seed=seed) for seed in (0, 0, 1))
    assert first == again != other


@pytest.mark.parametrize("share", ["0.01", "0.05", "0.1", "0.3", "0.5", "0.99"])
@pytest.mark.parametrize("probability", ["0.01", "0.19", "0.51", "0.75", "0.95", "0.99"])
def test_random_trials_needed_is_the_least_that_suffices(share, probability):
    miss, allowed = 1 - Fraction(share), 1 - Fraction(probability)
    needed = random_trials_needed(float(share), probability=float(probability))
    assert miss**needed <= allowed < miss ** (needed - 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: variance_factors("holdot"), "Did you mean 'holdout'"),
        (lambda: variance_factors(KFold()), "use measure_variance_factors"),
        (lambda: variance_factors("holdout", reshuffle="no"), "reshuffle must be"),
        (lambda: measure_variance_factors("holdout", X, n_trials=1), "n_trials must be"),
        (lambda: regret_bound(**BOUND | {"tau": 1.1}), "tau must be"),
        (lambda: regret_bound(**BOUND | {"sigma": 0}), "sigma must be"),
        (lambda: regret_bound(**BOUND | {"eta": math.nan}), "eta must be"),
        (lambda: regret_bound(**BOUND, sigma_min=3), "must not exceed sigma"),
        (lambda: simulate_regret(curvature=1, kappa=-1, tau=0), "kappa must be"),
        (lambda: simulate_regret(curvature=1, kappa=1, tau=0, n_points=1), "n_points must be"),
        (lambda: random_trials_needed(5), "top_share must be"),
        (lambda: random_trials_needed(probability=1), "probability must be"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()
