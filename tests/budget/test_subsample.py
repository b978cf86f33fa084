import numpy as np
import optuna
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.model_selection import TimeSeriesSplit

from optuna_reshuffle import ReshufflingObjective, ReshufflingSearchCV
from optuna_reshuffle._fitting.data import check_rows
from optuna_reshuffle._resampling.plan import thin
from optuna_reshuffle._study.history import History
from optuna_reshuffle._study.surrogate import Surrogate
from tests.helpers import X_SPACE, Bowl, luck


class Learning(Bowl):
    """Scores higher with more rows, and remembers which it saw."""

    def fit(self, X, y):
        self.rows_ = X[:, 0].astype(int)
        return self

    def score(self, X, y):
        return -((self.x - 0.3) ** 2) - 5 * len(self.rows_) ** -0.25


def numbered(n):
    return np.arange(n, dtype=float)[:, None], luck(n)[1]


def search(n=20_000, **options):
    options = {"n_trials": 12, "confirm_fits": 0, "random_state": 0} | options
    groups = options.pop("groups", None)
    return ReshufflingSearchCV(Learning(), X_SPACE, **options).fit(*numbered(n), groups=groups)


def sizes(fitted):
    return [trial.user_attrs["n_train"] for trial in fitted.study_.trials]


@given(st.floats(0.01, 0.99), st.integers(0, 99), st.booleans())
def test_thinning_keeps_order_classes_and_groups(share, seed, grouped):
    rng = np.random.default_rng(seed)
    y, groups = rng.choice(3, 3000, p=[0.9, 0.097, 0.003]), rng.integers(300, size=3000)
    rows = check_rows(np.zeros((3000, 1)), y, groups if grouped else None, classifying=True)
    within = np.flatnonzero(groups % 5)
    kept = thin(within, share, seed, rows)
    assert np.array_equal(kept, np.intersect1d(kept, within))
    counts, before = np.bincount(y[kept]), np.bincount(y[within])
    assert (counts >= np.minimum(before, 10)).all()
    if grouped:
        assert np.array_equal(kept, within[np.isin(groups[within], groups[kept])])
        assert share * len(within) <= len(kept) < share * len(within) + 300
    else:
        assert counts[0] == round(share * before[0])


@pytest.mark.parametrize(
    ("groups", "expected"), [(None, [0, 7, 8, 13, 14]), (np.arange(100) // 2, [0, 1, 12, 13, 16])]
)
def test_the_rows_of_a_seed_never_change(groups, expected):
    rows = check_rows(np.zeros((100, 1)), np.arange(100) % 2, groups, classifying=True)
    assert thin(np.arange(100), 0.3, 7, rows)[:5].tolist() == expected


def test_subsamples_grow_to_all_rows_only_on_request():
    assert set(sizes(search(n_trials=3))) == {16_000}
    grown = sizes(search(subsample="auto"))
    assert grown == sorted(grown)
    assert set(grown) == {2000, 4000, 8000, 16_000}


@pytest.mark.parametrize("subsample", [0.1, 2000])
def test_a_subsample_is_fresh_replays_and_ends_with_the_search(subsample, sqlite):
    fitted = search(subsample=subsample, storage=sqlite, n_trials=6, confirm_fits=10)
    objective = ReshufflingObjective(Learning(), X_SPACE, *numbered(20_000), cv="rotating")
    trials = optuna.load_study(study_name=fitted.study_.study_name, storage=sqlite).trials
    [(first, held_out)], [(sixth, same_fold)] = map(objective.splits, (trials[0], trials[5]))
    assert len(first) == len(sixth) == 1600
    assert len(np.intersect1d(first, sixth)) < 250
    assert np.array_equal(held_out, same_fold)
    assert objective(trials[0]) == trials[0].value
    winner = fitted.selection_.finalists[0]
    assert winner.score == pytest.approx(-((winner.params["x"] - 0.3) ** 2) - 5 / 1600**0.25)
    assert "errs low" in " ".join(fitted.selection_.notes)
    assert len(fitted.best_estimator_.rows_) == 20_000


def test_time_order_and_groups_hold():
    groups, seen = np.arange(5000) // 10, []

    def scoring(model, X, y):
        seen.append((model.rows_, X[:, 0].astype(int)))
        return 0.0

    options = {"subsample": 0.2, "n_trials": 2, "scoring": scoring}
    search(5000, cv=TimeSeriesSplit(2), reshuffle=False, **options)
    assert all((np.diff(np.append(train, held)) > 0).all() for train, held in seen)
    assert not np.array_equal(seen[0][0], seen[2][0])
    seen.clear()
    search(5000, groups=groups, **options)
    for train, held in seen:
        assert set(np.bincount(groups[train])) == {0, 10}
        assert not np.intersect1d(groups[train], groups[held]).size


def test_the_surrogate_does_not_take_more_rows_for_better_parameters():
    fitted = search(subsample="auto", n_trials=20)
    mean, _ = (surrogate := Surrogate(History.read(fitted.study_, "test"))).predict(
        [trial.params for trial in fitted.study_.trials]
    )
    truth = [-((t.params["x"] - 0.3) ** 2) - 5 / 16_000**0.25 for t in fitted.study_.trials]
    near = np.array(truth) > max(truth) - 0.1
    # The smallest trials scored 0.3 less than that.
    assert surrogate.to_score(mean)[near] == pytest.approx(np.array(truth)[near], abs=0.04)
    assert fitted.best_params_["x"] == pytest.approx(0.3, abs=0.08)


def test_an_ensemble_of_subsampled_trials_replays():
    X = np.random.default_rng(0).normal(size=(3000, 3))
    y, space = X.sum(axis=1) + luck(3000)[1], {"alpha": [0.1, 1.0, 10.0]}
    options = {"subsample": 0.2, "n_trials": 6, "ensemble_size": 4, "random_state": 0}
    fitted = ReshufflingSearchCV(Ridge(), space, **options).fit(X, y)
    again = ReshufflingObjective(Ridge(), space, X, y, cv="rotating").ensemble(
        fitted.study_, size=4
    )
    assert again.n_fits > 0 == fitted.ensemble_.n_fits
    assert np.array_equal(again.model.predict(X), fitted.predict(X))


@pytest.mark.parametrize("subsample", [0, 1.5, -3, "half", True, [0.5]])
def test_a_bad_subsample_is_refused(subsample):
    with pytest.raises(ValueError, match="subsample must be"):
        search(100, subsample=subsample)


def test_a_damaged_subsample_is_named():
    trial = search(5000, subsample=0.2, n_trials=1).study_.trials[0]
    objective = ReshufflingObjective(Learning(), X_SPACE, *numbered(5000), cv="rotating")
    trial.user_attrs["subsample"]["seed"] += 1
    with pytest.raises(ValueError, match="subsample now has other rows"):
        objective.splits(trial)
    trial.user_attrs["subsample"]["train"] = "all"
    with pytest.raises(ValueError, match="damaged record.*subsample"):
        objective.splits(trial)
