"""Default splits keep copies and dependent neighbours together, and leave other tables alone."""

import numpy as np
import optuna
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_diabetes, load_iris, load_wine
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.model_selection import KFold, RandomizedSearchCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from optuna_reshuffle import (
    ReshufflingObjective,
    ReshufflingSearchCV,
    list_splitters,
    make_splitter,
    select,
    trial_splits,
)
from tests.helpers import tune

K = {"n_neighbors": [1, 3, 5, 9]}


def oversampled(seed=0, n_copies=950):
    """Noise whose 50 positives are drawn again and again. Also returns each row's original."""
    rng = np.random.default_rng(seed)
    rows = np.append(np.arange(50, 1000), rng.integers(50, size=n_copies))
    return rng.normal(size=(1000, 5))[rows], (rows < 50).astype(int), rows


def walk(seed=0, n=1000):
    return np.arange(n, dtype=float)[:, None], np.random.default_rng(seed).normal(size=n).cumsum()


def first_trial(X, y, classes=False, **options):
    model = DummyClassifier() if classes else DummyRegressor()
    objective = ReshufflingObjective(model, lambda trial: {}, X, y, **options)
    trial = optuna.create_study(direction="maximize").ask()
    return objective.splits(trial), trial.user_attrs["split_scheme"]


@pytest.mark.parametrize("options", [{}, {"ensemble_size": 5}])
def test_oversampled_noise_scores_as_noise(options):
    X, y, _ = oversampled()
    search = ReshufflingSearchCV(
        KNeighborsClassifier(), K, n_trials=8, scoring="balanced_accuracy", random_state=0
    )
    result = getattr(search.set_params(**options).fit(X, y), "ensemble_", search.selection_)
    assert search.best_score_ == pytest.approx(0.5, abs=0.07)
    assert "copies of rows (900 in all)" in result.notes[0]
    assert "as cv" in result.notes[0]


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, sparse.csr_array])
@pytest.mark.parametrize("cv", [None, 3, *list_splitters()])
def test_every_built_in_scheme_keeps_copies_together(cv, container):
    X, y, originals = (part[::4] for part in oversampled())
    for train, validation in first_trial(container(X), y, True, cv=cv)[0]:
        assert not set(originals[train]) & set(originals[validation])


@given(st.integers(1, 40), st.sampled_from([2, 3, 300]), st.integers(0, 100))
def test_copies_are_found_however_many_and_however_few(n_copied, times, seed):
    rng = np.random.default_rng(seed)
    rows = rng.permutation(np.append(np.arange(200), np.tile(np.arange(n_copied), times - 1)))
    X, y = rng.normal(size=(200, 3))[rows], rng.normal(size=200)[rows]
    for train, validation in first_trial(X, y, cv=5)[0]:
        assert not set(rows[train]) & set(rows[validation])


@pytest.mark.parametrize("kind", ["yes or no", "with an index"])
def test_copies_are_found_where_they_are_less_plain(kind):
    X, y, originals = oversampled()
    X = np.column_stack([np.arange(len(y)), X])
    if kind == "yes or no":
        X = np.random.default_rng(0).integers(2, size=(1000, 11))[originals]
    [(train, validation)], _ = first_trial(X, y, True)
    assert len(set(originals[train]) & set(originals[validation])) <= 1  # one may pass for chance


@pytest.mark.parametrize("n_groups", [12, 400])
def test_groups_and_copies_both_hold(n_groups):
    X, y, originals = oversampled()
    groups = np.random.default_rng(0).integers(n_groups, size=len(y))
    for train, validation in first_trial(X, y, True, cv=4, groups=groups)[0]:
        assert not set(originals[train]) & set(originals[validation])
        assert not set(groups[train]) & set(groups[validation])


def test_stopping_sets_and_confirmation_keep_copies_together():
    seen = []

    class Spy(LGBMClassifier):
        def fit(self, X, y, **arguments):
            if stop := arguments.get("eval_X") or [x for x, _ in arguments.get("eval_set", ())]:
                seen.append(set(X[:, 0]) & set(np.vstack(stop)[:, 0]))
            return super().fit(X, y, **arguments)

    X, y, _ = oversampled()
    model = Spy(n_estimators=5, early_stopping_round=2, verbose=-1, n_jobs=1)
    search = ReshufflingSearchCV(
        model, {"num_leaves": [4, 8]}, n_trials=2, confirm_fits=4, random_state=0
    ).fit(X, y)
    assert len(seen) >= 2 + search.selection_.n_fits > 2
    assert not any(seen)


def test_a_splitter_object_is_obeyed_with_a_warning():
    X, y, _ = oversampled()
    cv = KFold(3, shuffle=True, random_state=0)
    with pytest.warns(UserWarning, match="Copies leak across splits"):
        folds, _ = first_trial(X, y, True, cv=cv, reshuffle=False)
    assert [v.tolist() for _, v in folds] == [v.tolist() for _, v in cv.split(X)]


@pytest.mark.parametrize("options", [{}, {"ensemble_size": 10}])
def test_a_random_walk_is_no_more_flattered_than_by_scikit_learn(options):
    X, y = walk()
    oracle = RandomizedSearchCV(KNeighborsRegressor(), K, n_iter=4).fit(X, y)
    search = ReshufflingSearchCV(KNeighborsRegressor(), K, n_trials=15, random_state=0, **options)
    result = getattr(search.fit(X, y), "ensemble_", search.selection_)
    assert search.best_score_ < max(oracle.best_score_ + 0.3, 0)
    assert 'pass cv=make_splitter("rotating")' in result.notes[0]


def test_periods_are_contiguous_move_with_the_seed_and_replay():
    objective = ReshufflingObjective(KNeighborsRegressor(), K, *walk())
    study = tune(objective, 10)
    blocks = [objective.splits(trial)[0][1] for trial in study.trials]
    assert all(np.ptp(block) == len(block) - 1 for block in blocks)
    assert len({(block[0], block[-1]) for block in blocks}) > 5
    assert [objective(trial) for trial in study.trials] == [t.value for t in study.trials]
    assert study.user_attrs["reshuffle_setup"]["kept together"] == ["time by "]


def test_a_hand_written_objective_gets_blocks_too():
    X, y = walk()

    def evaluate(params, split):
        train, validation = split
        model = KNeighborsRegressor(**params).fit(X[train], y[train])
        return model.score(X[validation], y[validation])

    def objective(trial):
        params = {"n_neighbors": trial.suggest_int("n_neighbors", 1, 9)}
        return evaluate(params, trial_splits(trial, X, y)[0])

    choice = select(tune(objective, 10), evaluate, X, y, confirm_fits=10)
    assert choice.score < 0
    assert 'pass cv=make_splitter("holdout")' in choice.notes[0]


def test_a_scheme_object_still_shuffles():
    [(_, validation)], scheme = first_trial(*walk(), cv=make_splitter("rotating"))
    assert scheme.startswith("rotating")
    assert np.ptp(validation) > 900


@pytest.mark.parametrize("cv", [2, "rotating", "contiguous"])
def test_a_named_scheme_is_obeyed_with_a_warning_that_names_the_better_one(cv):
    search = ReshufflingSearchCV(KNeighborsRegressor(), K, cv=cv, n_trials=2, random_state=0)
    with pytest.warns(UserWarning, match='leave cv out or pass cv="forward"'):
        assert "leave cv out" in search.fit(*walk()).selection_.notes[0]
    with pytest.warns(UserWarning, match="leave cv out"):
        trial_splits(optuna.create_study().ask(), *walk(), cv=cv)


def dependent(kind, rng, n=1000):
    time = np.arange(n, dtype=float)
    smooth = np.convolve(rng.normal(size=n + 49), np.ones(50), "valid")
    if kind == "drift":
        return time[:, None], (rng.normal(size=n) + 0.1).cumsum(), False
    if kind == "total":
        return time[:, None], rng.exponential(size=n).cumsum(), False
    if kind == "seconds":
        return time[:, None] / 7, rng.normal(size=n).cumsum(), False
    if kind == "interleaved":
        return (
            np.column_stack(divmod(time, 5)),
            rng.normal(size=(n // 5, 5)).cumsum(0).ravel(),
            False,
        )
    if kind == "cases first":
        patients = rng.normal(size=(n // 10, 4)).repeat(10, axis=0)
        return patients + rng.normal(0, 0.15, (n, 4)), time < n / 2, True
    if kind == "classes":
        return np.column_stack([time, rng.normal(size=n)]), smooth > 0, True
    if kind == "visits":  # ten rows of one patient after another, with no groups given
        patients = rng.normal(size=(n // 10, 4)).repeat(10, axis=0)
        return patients[:, :3] + rng.normal(0, 0.15, (n, 3)), patients[:, 3], False
    days = pd.date_range("2020", periods=n).astype(str)
    return pd.DataFrame({"day": days, "other": rng.normal(size=n)}), smooth, False


@pytest.mark.parametrize(
    "kind",
    ["drift", "total", "seconds", "interleaved", "cases first", "classes", "visits", "dates"],
)
def test_other_kinds_of_dependence_get_periods_or_without_a_clock_blocks(kind):
    scheme = first_trial(*dependent(kind, np.random.default_rng(0)))[1]
    assert scheme.startswith("contiguous" if kind in ("cases first", "visits") else "forward")


def test_blocks_keep_groups_whole():
    X, y = walk()
    groups = np.arange(1000) // 7
    [(train, validation)], scheme = first_trial(X, y, groups=groups)
    assert scheme.startswith("contiguous")
    assert not set(groups[train]) & set(groups[validation])


def independent(kind, rng):
    n = int(rng.choice([40, 200, 1500]))
    X = rng.normal(size=(n, 4))
    y = X[:, 0] + np.sin(2 * X[:, 1]) + rng.normal(size=n)
    if kind == "yes or no":
        return (X > 0.5).astype(int), y > 0, True
    if kind == "survey":
        return np.digitize(X + X[:, :1], [-1, 0, 1]), y > 0, True
    if kind == "shops":
        shop = rng.integers(n // 10, size=n)
        size, chance = rng.normal(size=n)[shop], rng.choice([0.1, 0.9], n)[shop]
        return np.column_stack([shop, shop // 10, size]), rng.random(n) < chance, True
    if kind == "sorted by region":
        region = np.sort(rng.integers(8, size=n))
        return np.column_stack([region, X]), y + 2 * rng.normal(size=8)[region], False
    if kind == "sorted curve":
        x = np.sort(rng.uniform(0, min(n / 15, 30), n))
        return x[:, None], np.sin(x) + 0.3 * rng.normal(size=n), False
    if kind == "sorted by class":
        return X[np.argsort(y > 0)], np.sort(y > 0), True
    order = {"sorted by target": np.argsort(y), "sorted by feature": np.argsort(X[:, 1])}
    rows = order.get(kind, np.arange(n))
    return X[rows], y[rows], False


@pytest.mark.parametrize(
    "kind",
    [
        "plain",
        "yes or no",
        "survey",
        "shops",
        "sorted curve",
        *(f"sorted by {key}" for key in ("class", "target", "feature", "region")),
    ],
)
def test_independent_rows_switch_in_at_most_one_table_of_a_hundred(kind):
    rng = np.random.default_rng(0)
    schemes = [first_trial(*independent(kind, rng))[1] for _ in range(100)]
    assert sum("copies" in scheme or "holdout" not in scheme for scheme in schemes) <= 1


@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer, load_diabetes])
def test_the_usual_examples_keep_their_splits(load):
    _, scheme = first_trial(*load(return_X_y=True), load is not load_diabetes)
    assert scheme.startswith("holdout")
    assert "copies" not in scheme
