"""By default, a score holds for new entities and later dates, through every way in."""

import pickle
import warnings

import numpy as np
import optuna
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from imblearn.over_sampling import SMOTE
from lightgbm import LGBMRegressor
from sklearn.base import clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.model_selection import ShuffleSplit, TimeSeriesSplit
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from optuna_reshuffle import (
    ReshufflingClassifier,
    ReshufflingObjective,
    ReshufflingSearchCV,
    plots,
    trial_splits,
)
from optuna_reshuffle._families.added import MeanTargets
from optuna_reshuffle._resampling.schemes import forward
from tests.helpers import tune
from tests.table.quick import quick

K = {"n_neighbors": [1, 3]}


def patients(name="patient_id", seed=0, count=200):
    """Six shuffled rows for each, with one random label and one weight of its own."""
    rng = np.random.default_rng(seed)
    who = rng.permutation(np.arange(6 * count) // 6)
    X = pd.DataFrame({name: who, "weight": rng.normal(size=count)[who]})
    return X.assign(pulse=rng.normal(size=len(X))), rng.integers(2, size=count)[who]


def days(seed=0, n_days=400):
    """Three shuffled rows a day, whose level wanders."""
    rng = np.random.default_rng(seed)
    day = rng.permutation(np.arange(3 * n_days) // 3)
    X = pd.DataFrame({"sold": pd.Timestamp("2022") + pd.to_timedelta(day, "D")})
    X["size"] = rng.normal(size=len(X))
    return X, X["size"].to_numpy() + rng.normal(0, 0.5, n_days).cumsum()[day]


def splits_of(X, y, n_trials=1, **options):
    model = DummyClassifier() if y.dtype.kind != "f" else DummyRegressor()
    objective = ReshufflingObjective(model, lambda trial: {}, X, y, **options)
    study = tune(objective, n_trials)
    return [objective.splits(trial)[0] for trial in study.trials], study


def kept_together(X, y):
    return splits_of(X, y)[1].user_attrs["reshuffle_setup"].get("kept together", [])


@pytest.mark.parametrize("name", ["patient_id", "q"])
def test_a_table_is_scored_for_new_patients_and_does_not_use_their_id(name):
    X, y = patients(name)
    model = quick(ReshufflingClassifier, n_trials=8, scoring="accuracy").fit(X, y)
    assert (
        abs(model.best_score_ - max(y.mean(), 1 - y.mean())) < 2 * model.ensemble_.std_error < 0.3
    )
    assert f"The column {name!r} names entities" in str(model)
    assert "group_on=None" in str(model)
    np.testing.assert_array_equal(
        model.predict_proba(X.assign(**{name: -1})), model.predict_proba(X)
    )
    assert clone(model).set_params(group_on=None).fit(X, y).best_score_ > 0.9
    assert plots.plot_splits(model, (X, y)).data


@pytest.mark.parametrize("container", [pd.DataFrame, lambda X: pl.DataFrame(X.to_dict("list"))])
def test_every_way_in_keeps_patients_whole_and_replays(container):
    frame, y = patients()
    X, who = container(frame), frame["patient_id"].to_numpy()
    search = ReshufflingSearchCV(
        KNeighborsClassifier(), K, n_trials=6, confirm_fits=10, random_state=0
    )
    assert search.fit(X, y).best_score_ < 0.62
    assert "'patient_id'" in search.selection_.notes[0]
    loop = ReshufflingObjective.from_function(
        lambda trial, X, y: KNeighborsClassifier(1).fit(X, y), X, y
    )
    study = tune(loop, 4)
    assert loop.ensemble(study).score < 0.65
    assert pickle.loads(pickle.dumps(loop))(study.trials[1]) == study.trials[1].value
    own = optuna.create_study()
    [(train, validation)] = trial_splits(own.ask(), X, y)
    assert not set(who[train]) & set(who[validation])
    np.testing.assert_array_equal(trial_splits(own.trials[0], X, y)[0][1], validation)
    assert own.user_attrs["reshuffle_setup"]["kept together"] == ["entities by patient_id"]


def test_explicit_groups_and_cv_win():
    X, y = patients()
    halves = np.arange(len(X)) % 20
    [(train, validation)], _ = splits_of(X, y, groups=halves)
    assert not set(halves[train]) & set(halves[validation])
    with pytest.warns(UserWarning, match="'patient_id' names entities.*leave cv out"):
        assert (
            quick(ReshufflingClassifier, cv="holdout", scoring="accuracy").fit(X, y).best_score_
            > 0.9
        )
    named = quick(ReshufflingClassifier, cv=3, group_on="patient_id", scoring="accuracy")
    assert named.fit(X, y).best_score_ < 0.65
    given = quick(ReshufflingClassifier).fit(X, y, groups=X["patient_id"])
    assert given.columns_.kind[0] == "unused"


@pytest.mark.parametrize("form", [None, "%d/%m/%Y"])
def test_trials_train_on_earlier_dates_whatever_the_order_of_the_rows(form):
    X, y = days()
    folds, study = splits_of(X.assign(sold=X["sold"].dt.strftime(form)) if form else X, y, 8)
    cuts = [X["sold"].iloc[validation].min() for _, validation in folds]
    assert all(
        X["sold"].iloc[train].max() < cut for (train, _), cut in zip(folds, cuts, strict=True)
    )
    assert len(set(cuts)) > 4
    assert study.user_attrs["reshuffle_setup"]["kept together"] == ["time by sold"]


def test_the_score_and_the_intervals_hold_for_later_dates():
    covered, shares = 0, []
    for seed in range(6):
        X, y = days(seed, 500)
        past = (X["sold"] < X["sold"].quantile(0.85)).to_numpy()
        model = quick(n_trials=8).fit(X[past], y[past])
        true = -np.mean((model.predict(X[~past]) - y[~past]) ** 2)
        covered += abs(true - model.best_score_) < 1.96 * model.ensemble_.std_error
        low, high = model.ensemble_.predict_interval(X[~past]).T
        shares.append(np.mean((low <= y[~past]) & (y[~past] <= high)))
    assert covered >= 5
    assert np.mean(shares) > 0.8
    assert "The column 'sold' orders the rows in time" in str(model)
    assert " days ahead; pass time_on=None" in str(model)
    assert "errs low" not in str(model)


def test_early_stopping_and_the_refit_follow_time():
    seen = []

    class Spy(LGBMRegressor):
        def fit(self, X, y, **arguments):
            stop = arguments.get("eval_X") or [x for x, _ in arguments.get("eval_set", ())]
            seen.append((X["trend"].max(), min((x["trend"].min() for x in stop), default=None)))
            return super().fit(X, y, **arguments)

    X, y = days()
    X = X.assign(trend=(X["sold"] - X["sold"].min()).dt.days).drop(columns="sold")
    model = Spy(n_estimators=5, early_stopping_round=2, verbose=-1, n_jobs=1)
    ReshufflingSearchCV(
        model, {"num_leaves": [4, 8]}, n_trials=4, ensemble_size=4, random_state=0
    ).fit(X, y)
    assert all(newest < first for newest, first in seen[:4])
    assert set(seen[4:]) == {(399, None)}


def test_the_error_of_a_users_time_splits_includes_how_periods_differ():
    X, y = days()
    order = np.argsort(X["sold"].to_numpy(), kind="stable")
    options = {"cv": TimeSeriesSplit(4), "reshuffle": False, "scoring": "neg_mean_squared_error"}
    search = ReshufflingSearchCV(KNeighborsRegressor(), K, ensemble_size=8, **options)
    search.fit(X[["size"]].iloc[order], y[order])
    between = np.std(search.best_trial_.user_attrs["fold_scores"])
    assert min(search.ensemble_.std_error, search.selection_.std_error) > between
    assert "up to 240 rows ahead" in str(search.ensemble_)


def test_a_table_can_have_both():
    X, y = days()
    who = np.random.default_rng(0).integers(150, size=len(X))
    X, y = X.assign(customer=who), y + 3 * np.random.default_rng(1).normal(size=150)[who]
    assert kept_together(X, y) == ["entities by customer", "time by sold"]
    for train, validation in splits_of(X, y, 4)[0]:
        assert X["sold"].iloc[train].max() < X["sold"].iloc[validation].min()
        assert not set(who[train]) & set(who[validation])
    assert (
        quick(n_trials=4, group_on="customer", time_on="sold").fit(X, y).columns_.kind[2]
        == "unused"
    )


@given(st.integers(0, 2**32 - 1), st.integers(5, 60), st.booleans())
def test_forward_never_trains_on_a_later_row_or_parts_a_date_or_a_group(seed, n_dates, grouped):
    rng = np.random.default_rng(seed)
    times = np.unique(
        np.append(rng.integers(n_dates, size=300), range(n_dates)), return_inverse=True
    )[1]
    groups = rng.permutation(len(times)) % 40 if grouped else None
    for train, validation in forward(
        len(times), seed=seed, labels=None, groups=groups, times=times
    ):
        assert times[train].max() < times[validation].min()
        assert not grouped or not set(groups[train]) & set(groups[validation])


def test_target_encoding_never_sees_a_rows_own_part():
    parts, levels = np.arange(200) // 40, (np.arange(200.0) // 10)[:, None]
    y = np.random.default_rng(0).normal(size=20).repeat(10)
    encoder = MeanTargets([0], 1, parts)
    means = [y[parts != part].mean() for part in parts]
    np.testing.assert_allclose(encoder.fit_transform(levels, y)[:, 1], means)
    np.testing.assert_allclose(encoder.transform(levels)[:, 1], (10 * y + 2 * y.mean()) / 12)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"group_on": "patient"}, "Did you mean 'patient_id'"),
        ({"time_on": "ward"}, "dates or numbers"),
    ],
)
def test_a_wrong_column_is_refused(options, words):
    X, y = patients()
    with pytest.raises(ValueError, match=words):
        quick(ReshufflingClassifier, **options).fit(X.assign(ward="a"), y)


def test_a_zip_code_is_kept_and_gets_both_scores():
    rng = np.random.default_rng(0)
    codes = rng.integers(80, size=1200)
    X = pd.DataFrame({"zip": [f"z{code}" for code in codes], "size": rng.normal(size=1200)})
    model = quick(n_trials=4, scoring="r2").fit(X, X["size"] + 2 * rng.normal(size=80)[codes])
    [note] = [note for note in model.ensemble_.notes if "'zip'" in note]
    assert float(note.split("expect about R² ")[1].split(";")[0]) < 0.4 < 0.9 < model.best_score_
    assert "group_on='zip'" in note


def ordinary(kind, rng):
    n = int(rng.choice([200, 600, 2000]))
    X = pd.DataFrame(rng.normal(size=(n, 3)), columns=["a", "b", "c"])
    effect, level = rng.normal(size=n), rng.integers(max(n // 12, 45), size=n)
    y = X["a"] + np.sin(2 * X["b"]) + rng.normal(size=n)
    dates = pd.Timestamp("1950") + pd.to_timedelta(days := rng.integers(20_000, size=n), "D")
    X["x"], more = {
        "birthday": (dates, np.sin(days / 5000) * 2),
        "idle date": (pd.Timestamp("2020") + pd.to_timedelta(days // 30, "D"), 0),
        "weekday": (dates, dates.day_of_week > 4),
        "category": ([f"k{k}" for k in level], effect[level]),
        "whole number": (level, 3 * np.sin(6 * level / level.max())),
        "noise": (level, 0),
    }[kind]
    return X, (y + more).to_numpy() > 0 if rng.random() < 0.5 else (y + more).to_numpy()


@pytest.mark.parametrize(
    "kind", ["birthday", "idle date", "weekday", "category", "whole number", "noise"]
)
def test_ordinary_tables_keep_their_splits(kind):
    rng = np.random.default_rng(0)
    assert sum(bool(kept_together(*ordinary(kind, rng))) for _ in range(20)) <= 1


@pytest.mark.parametrize("change", ["order number", "order code", "noise"])
def test_near_copies_stay_together(change):
    rng = np.random.default_rng(0)
    originals = rng.permutation(np.arange(1200) // 4)
    X, y = pd.DataFrame(rng.normal(size=(300, 5))[originals]), rng.integers(2, size=300)[originals]
    if change == "noise":
        X += rng.normal(0, 0.001, X.shape)
    else:
        numbers = rng.choice(10**6, 1200, replace=False)
        X["order"] = numbers if change == "order number" else [f"o{number}" for number in numbers]
    for train, validation in splits_of(X, y, 2)[0]:
        assert not set(originals[train]) & set(originals[validation])
    assert quick(ReshufflingClassifier).fit(X, y).best_score_ < -0.6


def test_rows_from_smote_are_trained_on_only_with_both_of_their_parents():
    rng = np.random.default_rng(0)
    X, y = SMOTE(random_state=0).fit_resample(
        rng.normal(size=(600, 6)), 1 * (np.arange(600) % 10 == 0)
    )
    search = ReshufflingSearchCV(
        KNeighborsClassifier(), K, n_trials=5, scoring="roc_auc", random_state=0
    )
    assert search.fit(X, y).best_score_ < 0.62
    assert "480 rows lie between two others" in search.selection_.notes[0]
    [(train, validation)], _ = splits_of(X, y)
    assert validation.max() < 600 < train.max()


@pytest.mark.parametrize("name", ["Unnamed: 0", "q"])
def test_a_row_number_is_no_feature(name):
    X = pd.DataFrame({name: np.arange(600), "a": np.random.default_rng(0).normal(size=600)})
    model = quick(ReshufflingClassifier).fit(X, np.arange(600) < 300)
    assert model.best_score_ < -0.6
    assert f"{name!r} was not used: it only numbers the rows" in str(model)


def test_the_target_is_refused_and_what_gives_it_away_is_named():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=600), "default": rng.random(600) < 0.05})
    with pytest.raises(ValueError, match="'default' of X is the target itself"):
        quick(ReshufflingClassifier).fit(frame, frame["default"])
    X = frame[["a"]].assign(recovered=frame["default"] * rng.lognormal(size=600))
    with pytest.warns(UserWarning, match="'recovered' alone nearly gives the target away"):
        model = quick(ReshufflingClassifier).fit(X, frame["default"])
    assert "'recovered'" in str(model).splitlines()[1]
    assert "More time" not in str(model)
    with pytest.warns(UserWarning, match="'recovered' alone"):
        ReshufflingObjective(DummyClassifier(), {}, X, frame["default"])


@pytest.mark.parametrize("name", ["customer_number", "MRN"])
def test_ids_of_uneven_size_are_known_by_name(name):
    X, y = patients(name)
    some = np.random.default_rng(0).random(len(X)) < (X[name] % 4 + 0.5) ** 2 / 12
    assert kept_together(X[some], y[some]) == [f"entities by {name}"]


def test_an_index_counts_as_a_column():
    (X, y), (dated, numbers) = patients(), days()
    assert quick(ReshufflingClassifier).fit(X.set_index("patient_id"), y).best_score_ < -0.6
    assert kept_together(dated.set_index("sold").rename_axis(None), numbers) == ["time by index"]


def test_stores_stay_in_a_forecast_and_get_both_scores():
    rng, month, store = np.random.default_rng(0), np.arange(1440) // 60, np.arange(1440) % 60
    X = pd.DataFrame({"store_id": [f"s{s}" for s in store]})
    X["date"] = pd.Timestamp("2020") + pd.to_timedelta(30 * month, "D")
    y = 5 * rng.normal(size=60)[store] + month / 4 + rng.normal(size=1440)
    model = quick(n_trials=4).fit(X, y)
    assert "later rows" in str(model)
    assert "whose 'store_id' is mostly known" in str(model)


def test_a_column_that_is_constant_for_each_patient_gives_nothing_away():
    who = np.arange(900) // 30
    for rng in map(np.random.default_rng, range(5)):
        X = pd.DataFrame({"patient_id": who, "height": rng.normal(size=30)[who]})
        X["pulse"] = rng.normal(size=900)
        assert kept_together(X, rng.integers(2, size=30)[who])  # a warning would be an error


def test_what_is_not_honoured_gets_a_warning():
    (X, y), (dated, numbers) = patients(), days()
    shuffled = ShuffleSplit(1, random_state=0)
    warnings.filterwarnings("ignore", "The groups parameter is ignored")
    with pytest.warns(UserWarning, match="parts the rows of one 'patient_id'"):
        model = quick(ReshufflingClassifier, cv=shuffled, group_on="patient_id").fit(X, y)
    assert "is for new entities" not in str(model)
    with pytest.warns(UserWarning, match="'sold' orders the rows in time, and this cv ignores"):
        quick(cv=shuffled, time_on="sold").fit(dated, numbers)
    late = (dated["sold"] > dated["sold"].quantile(0.8)).to_numpy() & (dated["size"] > 0).to_numpy()
    with pytest.warns(UserWarning, match="later periods would lack a class"):
        splits_of(dated, late)
    with pytest.raises(ValueError, match="with 1 dates"):
        quick(time_on="sold").fit(dated.assign(sold=pd.Timestamp("2020")), numbers)
    with pytest.raises(TypeError, match="the name of one column"):
        quick(time_on=["sold"]).fit(dated, numbers)
