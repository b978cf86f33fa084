import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from optuna.trial import FixedTrial
from sklearn.model_selection import (
    GroupShuffleSplit,
    KFold,
    PredefinedSplit,
    ShuffleSplit,
    TimeSeriesSplit,
)
from sklearn.utils.parallel import Parallel, delayed

from optuna_reshuffle import (
    ReshufflingObjective,
    list_splitters,
    make_splitter,
    register_splitter,
    trial_splits,
)
from optuna_reshuffle._resampling import schemes
from tests.helpers import X_SPACE, Bowl, luck, tune

SCHEMES = ["holdout", "kfold", "loo", "repeated_holdout", "repeated_kfold", "rotating"]


def draw(cv, n, y=None, number=0, **options):
    return trial_splits(FixedTrial({}, number), np.zeros((n, 1)), y, cv=cv, **options)


def validation_rows(folds):
    return [validation.tolist() for _, validation in folds]


def partition(folds):
    return frozenset(map(tuple, validation_rows(folds)))


# Stored studies replay through these indices: a change here is a break, not an update.
GOLDEN = {
    ("holdout", "plain"): [[0, 8, 9]],
    ("holdout", "stratified"): [[0, 2, 8]],
    ("holdout", "grouped"): [[3, 4, 9, 10]],
    ("holdout", "stratified, grouped"): [[3, 4, 11]],
    ("kfold", "plain"): [[0, 1, 3, 7], [4, 5, 9, 10], [2, 6, 8, 11]],
    ("kfold", "stratified"): [[0, 1, 6, 10], [2, 3, 4, 5], [7, 8, 9, 11]],
    ("kfold", "grouped"): [[3, 4, 5, 11], [6, 7, 8], [0, 1, 2, 9, 10]],
    ("kfold", "stratified, grouped"): [[3, 4, 5, 11], [6, 7, 8], [0, 1, 2, 9, 10]],
    ("loo", "plain"): [[0], [1], [2], [3], [4], [5], [6], [7], [8], [9], [10], [11]],
    ("loo", "grouped"): [[0, 1, 2], [3, 4], [5], [6, 7], [8], [9, 10], [11]],
    ("repeated_holdout", "plain"): [[0, 8, 9], [3, 5, 7]],
    ("repeated_holdout", "stratified"): [[0, 2, 8], [5, 6, 11]],
    ("repeated_holdout", "grouped"): [[0, 1, 2], [5, 8]],
    ("repeated_holdout", "stratified, grouped"): [[3, 4], [3, 4, 11]],
    ("repeated_kfold", "plain"): [
        [0, 1, 3, 7],
        [4, 5, 9, 10],
        [2, 6, 8, 11],
        [0, 7, 8, 10],
        [1, 6, 9, 11],
        [2, 3, 4, 5],
    ],
    ("repeated_kfold", "stratified"): [
        [0, 1, 6, 10],
        [2, 3, 4, 5],
        [7, 8, 9, 11],
        [6, 7, 8, 11],
        [0, 1, 2, 5],
        [3, 4, 9, 10],
    ],
    ("repeated_kfold", "grouped"): [
        [3, 4, 5, 11],
        [6, 7, 8],
        [0, 1, 2, 9, 10],
        [5, 6, 7, 8],
        [0, 1, 2, 3, 4],
        [9, 10, 11],
    ],
    ("repeated_kfold", "stratified, grouped"): [
        [3, 4, 5, 11],
        [6, 7, 8],
        [0, 1, 2, 9, 10],
        [5, 6, 7, 8],
        [3, 4, 9, 10, 11],
        [0, 1, 2],
    ],
    ("rotating", "plain"): [[2, 4, 7, 8]],
    ("rotating", "stratified"): [[2, 3, 4, 7]],
    ("rotating", "grouped"): [[6, 7, 8, 11]],
    ("rotating", "stratified, grouped"): [[0, 1, 2, 8, 11]],
}
GOLDEN_HASHES = {
    "holdout": (231841155, "5f39f8a0a13f53ea"),
    "kfold": (231841155, "4dd9db496802f9f2"),
    "repeated_holdout": (231841155, "f232f2d3e44407be"),
    "repeated_kfold": (231841155, "7360e0977ba3e6a5"),
    "rotating": (1445171203, "a5b83898ae3de767"),
}


def golden_indices(name, kind):
    y = np.arange(12) % 3 == 0 if "stratified" in kind else None
    groups = [0, 0, 0, 1, 1, 2, 3, 3, 4, 5, 5, 6] if "grouped" in kind else None
    options = {"holdout": {"test_size": 0.25}, "loo": {}, "repeated_holdout": {"n_repeats": 2}}
    cv = make_splitter(name, **options.get(name, {"n_splits": 3}))
    return validation_rows(draw(cv, 12, y, number=1, groups=groups, seed=7))


def golden_hash(name):
    # For rotating folds, a trial in the second partition.
    trial, rows = FixedTrial({}, 53 if name == "rotating" else 23), np.arange(3000)
    trial_splits(trial, rows, rows**2 % 7, cv=name, groups=rows**3 % 1009, seed=7)
    return trial.user_attrs["split_seed"], trial.user_attrs["split_hash"]


@pytest.mark.parametrize(("name", "kind"), GOLDEN)
def test_golden_indices(name, kind):
    assert golden_indices(name, kind) == GOLDEN[name, kind]


@pytest.mark.parametrize("name", GOLDEN_HASHES)
def test_golden_seed_and_hash_with_many_groups(name):
    assert golden_hash(name) == GOLDEN_HASHES[name]


@st.composite
def tables(draw):
    counts = draw(st.lists(st.integers(5, 40), min_size=2, max_size=4))
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    y = rng.permutation(np.repeat(list("abcd")[: len(counts)], counts))
    groups = rng.permutation(np.arange(len(y)) % draw(st.integers(5, len(y))))
    return y, groups


@given(tables(), st.sampled_from(SCHEMES), st.booleans(), st.integers(0, 2**40))
def test_sides_are_disjoint_and_complete_and_groups_stay_apart(table, name, grouped, seed):
    y, groups = table
    for train, validation in draw(name, len(y), y, groups=groups if grouped else None, seed=seed):
        assert len(train) > 0 < len(validation)
        assert sorted([*train, *validation]) == list(range(len(y)))
        assert not (grouped and set(groups[train]) & set(groups[validation]))


@given(tables(), st.sampled_from(["kfold", "loo", "rotating"]), st.booleans(), st.integers(0, 99))
def test_folds_cover_each_row_once(table, name, grouped, seed):
    y, groups = table
    options = {"groups": groups if grouped else None, "seed": seed}
    turns = range(5 if name == "rotating" else 1)
    folds = [fold for turn in turns for fold in draw(name, len(y), y, turn, **options)]
    assert sorted(np.concatenate([v for _, v in folds])) == list(range(len(y)))


@given(tables(), st.sampled_from(sorted(set(SCHEMES) - {"loo"})), st.integers(0, 99))
def test_class_shares_are_kept(table, name, seed):
    y, _ = table
    for _, validation in draw(name, len(y), y, seed=seed):
        for label in set(y):
            assert abs(np.sum(y[validation] == label) - np.sum(y == label) / 5) < 1.5


@pytest.mark.parametrize("n_groups", [60, 1500])
@pytest.mark.parametrize("name", ["holdout", "kfold"])
def test_class_shares_are_kept_with_groups(name, n_groups):
    groups = np.arange(3000) % n_groups
    y = groups % 6 == 0
    for number in range(5):
        for _, validation in draw(name, 3000, y, number, groups=groups):
            assert y[validation].mean() == pytest.approx(1 / 6, abs=0.02)
            assert len(validation) == pytest.approx(600, abs=30)


@given(st.integers(10, 300), st.integers(1, 80), st.booleans())
def test_holdout_size_is_the_ceiling(n, percent, stratified):
    y = np.arange(n) % 3 == 0 if stratified else None
    [(_, validation)] = draw(make_splitter("holdout", test_size=percent / 100), n, y)
    assert len(validation) == -(-n * percent // 100)


def test_stratification_has_a_switch():
    y = np.arange(100) < 30

    def shares(stratify):
        cv = make_splitter("holdout", stratify=stratify)
        return {y[draw(cv, 100, y, number)[0][1]].sum() for number in range(10)}

    assert shares(None) == shares(True) == {6}
    assert len(shares(False)) > 2


@pytest.mark.parametrize("name", ["holdout", "kfold", "repeated_holdout", "repeated_kfold"])
def test_reshuffle_false_is_one_split(name):
    assert len({partition(draw(name, 50, number=j)) for j in range(6)}) == 6
    assert len({partition(draw(name, 50, number=j, reshuffle=False)) for j in range(6)}) == 1


def test_rotating_renews_its_partition_only_when_reshuffled():
    assert partition(draw("rotating", 50, number=2)) == partition(draw("rotating", 50, number=47))
    assert partition(draw("rotating", 50, number=2)) != partition(draw("rotating", 50, number=52))
    fixed = [partition(draw("rotating", 50, number=j, reshuffle=False)) for j in (2, 52)]
    assert fixed[0] == fixed[1]


UNEQUAL = np.repeat(np.arange(12), [2, 3, 5, 8, 11, 15, 20, 27, 36, 50, 75, 120])


@pytest.mark.parametrize(("cv", "least"), [(3, 28), ("kfold", 28), ("holdout", 20)])
def test_unequal_groups_really_reshuffle(cv, least):
    y = np.arange(len(UNEQUAL)) % 2
    assert len({partition(draw(cv, len(y), y, j, groups=UNEQUAL)) for j in range(30)}) >= least


def test_a_splitter_that_hardly_varies_gets_a_warning():
    with pytest.warns(UserWarning, match="only 3 different splits"):
        draw(GroupShuffleSplit(1), 30, groups=np.arange(30) % 3)


@pytest.mark.parametrize(
    "cv", [TimeSeriesSplit(3), KFold(3), PredefinedSplit(np.arange(30) % 3), [([2, 0, 1], [9, 8])]]
)
def test_fixed_splitters_are_used_as_they_are(cv):
    expected = cv if isinstance(cv, list) else list(cv.split(np.zeros(30)))
    trial = FixedTrial({}, 4)
    with pytest.warns(UserWarning, match="reshuffle=False") as caught:
        folds = trial_splits(trial, np.zeros(30), cv=cv)
    assert len(caught) == 1
    np.testing.assert_equal(folds, [tuple(map(np.array, pair)) for pair in expected])
    assert trial.user_attrs["split_scheme"].endswith("fixed")
    np.testing.assert_equal(draw(cv, 30, reshuffle=False), folds)


def test_a_copy_of_a_scikit_learn_splitter_is_reseeded():
    cv, trial = ShuffleSplit(2, random_state=5), FixedTrial({}, 3)
    folds = trial_splits(trial, np.zeros(40), cv=cv)
    oracle = ShuffleSplit(2, random_state=trial.user_attrs["split_seed"])
    np.testing.assert_equal(folds, list(oracle.split(np.zeros(40))))
    assert cv.random_state == 5
    np.testing.assert_equal(draw(cv, 40, reshuffle=False), list(cv.split(np.zeros(40))))


def blocks(n_rows, *, seed, labels, groups, size=10):
    start = seed % (n_rows - size)
    yield np.r_[:start, start + size : n_rows], np.arange(start, start + size)


def test_a_registered_scheme_works_in_worker_processes():
    register_splitter("blocks", blocks)
    assert {"blocks", *SCHEMES} <= set(list_splitters())
    objective = ReshufflingObjective(Bowl(), X_SPACE, *luck(), cv=make_splitter("blocks", size=7))
    objective = pickle.loads(pickle.dumps(objective))
    trials = [FixedTrial({"x": 0.3}, number) for number in range(2)]
    remote = Parallel(2)(delayed(objective)(trial) for trial in trials)
    rows = [objective.splits(trial)[0][1] for trial in trials]
    assert [len(r) for r in rows] == [7, 7]
    assert remote == pytest.approx([luck()[1][r].mean() for r in rows])


def test_a_scheme_is_judged_by_its_folds_and_not_by_its_name():
    def error(cv):
        objective = ReshufflingObjective(Bowl(), X_SPACE, *luck(), cv=cv)
        return objective.select(tune(objective, 15), confirm_fits=0).std_error

    for name in ("mine", "my_holdout", "rotating(mine)"):
        register_splitter(name, schemes.holdout)
        assert error(name) == error("holdout")


def test_registration_is_checked():
    with pytest.raises(ValueError, match="built-in"):
        register_splitter("kfold", blocks, overwrite=True)
    with pytest.raises(TypeError, match="n_rows"):
        register_splitter("bad", lambda: None)
    register_splitter("blocks", blocks)
    with pytest.raises(ValueError, match="overwrite=True"):
        register_splitter("blocks", lambda n, **options: [])
    rng = np.random.default_rng(0)
    register_splitter("unseeded", lambda n, **_: [np.split(rng.permutation(n), 2)], overwrite=True)
    with pytest.raises(ValueError, match="cannot be replayed"):
        draw("unseeded", 20)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("kfolds", {}, "Did you mean 'kfold'"),
        ("kfold", {"n_split": 3}, "Did you mean 'n_splits'"),
        ("kfold", {"n_splits": 1}, "at least 2"),
        ("holdout", {"test_size": 20}, "between 0 and 1"),
        ("holdout", {"test_size": math.nan}, "between 0 and 1"),
        ("loo", {"stratify": True}, "cannot be stratified"),
    ],
)
def test_bad_options(name, options, message):
    with pytest.raises(ValueError, match=message):
        make_splitter(name, **options)


@pytest.mark.parametrize(
    ("cv", "message"),
    [
        ([], "no folds"),
        ([([0], [99])], "outside"),
        ([([0], [])], "non-empty"),
        (11, "n_samples=10"),
    ],
)
def test_bad_splits(cv, message):
    with pytest.raises(ValueError, match=message):
        draw(cv, 10, reshuffle=False)
