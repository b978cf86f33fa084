"""Tables as users have them give the same model as clean ones."""

import datetime
import decimal
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone

from optuna_reshuffle import ReshufflingClassifier, ReshufflingRegressor
from tests.helpers import python
from tests.table.quick import quick

pytestmark = pytest.mark.filterwarnings("ignore:The column .* alone nearly gives")
N, RNG = 300, np.random.default_rng(0)
SIGNAL = RNG.integers(3, size=N)
DAYS = pd.Timestamp("2024-01-01 12:00") + pd.to_timedelta(
    7 * RNG.integers(50, size=N) + SIGNAL, "D"
)
WORDS = np.array(["red", "green", "blue"])[SIGNAL]
NOISE = RNG.normal(size=N)
COLUMNS = {
    "strings": WORDS,
    "category": pd.Categorical(WORDS),
    "category of numbers": pd.Categorical(SIGNAL),
    "free text": [f"order {RNG.integers(10**6)} was {word} today" for word in WORDS],
    "dates": DAYS,
    "time zone": DAYS.tz_localize("Asia/Tokyo"),
    "dates as text": DAYS.astype(str),
    "python dates": [day.date() for day in DAYS],
    "durations": pd.to_timedelta(SIGNAL, "h"),
    "numbers as text": ["N/A" if s == 1 else f"{s}.5" for s in SIGNAL],
    "numbers with a stray word": [
        "unknown",
        *(f"{1000 * s + n:,.2f}" for s, n in zip(SIGNAL[1:], NOISE[1:], strict=True)),
    ],
    "dates, day first": DAYS.strftime("%d/%m/%Y"),
    "dates in two formats": [
        d.strftime("%d %b %Y" if n > 0 else "%Y-%m-%d") for d, n in zip(DAYS, NOISE, strict=True)
    ],
    "durations as text": pd.to_timedelta(SIGNAL + NOISE / 99 + 1, "h").astype(str),
    "decimals": [decimal.Decimal(int(s)) for s in SIGNAL],
    "booleans with gaps": pd.array([[True, False, None][s] for s in SIGNAL], "boolean"),
    "nullable integers": pd.array([[1, 5, None][s] for s in SIGNAL], "Int64"),
    "infinite": [[np.inf, 1.0, 2.0][s] for s in SIGNAL],
    "mixed objects": [["a", 1, 2.5][s] for s in SIGNAL],
}
USELESS = {"id": [f"c{i}" for i in range(N)], "constant": 1, "empty": None, "noise": NOISE}


@pytest.mark.parametrize("name", COLUMNS)
def test_each_kind_of_column_is_learnt_from(name):
    X = pd.DataFrame({"x": COLUMNS[name], **USELESS})
    model = quick().fit(X[:240], SIGNAL[:240])
    assert model.score(X[240:], SIGNAL[240:]) > 0.9
    np.testing.assert_allclose(model.predict(X[-1:]), model.predict(X)[-1:], rtol=1e-4, atol=1e-5)
    assert np.isfinite(model.predict(X[:2].assign(x=None, noise=None))).all()


@pytest.fixture(scope="module")
def everything():
    X = pd.DataFrame(COLUMNS | USELESS)
    return X, quick(ReshufflingClassifier).fit(X, WORDS)


@pytest.mark.parametrize(
    "change",
    [
        lambda X: X[X.columns[::-1]].assign(more=1),
        lambda X: X.astype(object),
        lambda X: X.astype({"strings": "category", "category": str, "category of numbers": float}),
        lambda X: X.astype({"dates": str, "durations": str, "dates as text": "datetime64[s]"}),
        lambda X: X.astype({"noise": str, "nullable integers": float}),
        lambda X: X.assign(**{"time zone": X["time zone"].dt.tz_convert("UTC")}),
        lambda X: X.astype({"category of numbers": str, "booleans with gaps": str}),
        lambda X: X.assign(**{"dates as text": X["dates as text"].str.replace(" ", "T")}),
        lambda X: X.to_numpy(),
    ],
)
def test_the_same_values_in_another_form_give_the_same_predictions(everything, change):
    X, model = everything
    np.testing.assert_allclose(model.predict_proba(change(X)), model.predict_proba(X), atol=1e-5)


def test_new_levels_are_taken_and_missing_columns_are_named(everything):
    X, model = everything
    with pytest.warns(UserWarning, match="did not see"):
        assert set(model.predict(X.assign(strings="new", category="new"))) <= set(WORDS)
    with pytest.raises(ValueError, match=r"lacks the columns \['dates', 'noise'\]"):
        model.predict(X.drop(columns=["dates", "noise"]))


def test_the_model_retrains_and_loads_in_a_new_process(everything, tmp_path):
    X = everything[0][["strings", "category", "free text", "dates as text", "durations", "noise"]]
    model = quick(ReshufflingClassifier).fit(X, WORDS)
    assert clone(model.best_estimator_).fit(X[:200], WORDS[:200]).score(X[200:], WORDS[200:]) == 1
    (tmp_path / "model").write_bytes(pickle.dumps((model.best_estimator_, X[:3])))
    code = (
        "import pickle, sys;"
        "model, X = pickle.load(open(sys.argv[1], 'rb')); print(*model.predict(X))"
    )
    assert python("-c", code, tmp_path / "model").communicate()[0].split() == list(WORDS[:3])


def test_answers_are_about_the_users_own_columns():
    X = pd.DataFrame({"day": DAYS[::-1], "word": WORDS})
    model = pickle.loads(pickle.dumps(quick().fit(X, SIGNAL + NOISE / 5)))
    day, word = model.ensemble_.importances(X, SIGNAL + NOISE / 5, n_repeats=1).importances_mean
    assert word > 1 > 10 * abs(day)
    assert model.ensemble_.shrink(1).predict_interval(X[:4]).shape == (4, 2)
    assert model.ensemble_.members[0].model.predict(X).shape == (N,)


def test_polars_gives_what_pandas_gives():
    columns = {
        "word": [None if n > 1 else word for word, n in zip(WORDS, NOISE, strict=True)],
        "day": DAYS.to_pydatetime().tolist(),
        "wait": [datetime.timedelta(hours=int(s)) for s in SIGNAL],
        "text": COLUMNS["free text"],
        "noise": NOISE,
    }
    frames = pl.DataFrame(columns), pd.DataFrame(columns)
    for fitted_on in frames:
        model = quick().fit(fitted_on, pl.Series(SIGNAL))
        np.testing.assert_allclose(*map(model.predict, frames), atol=1e-4)
        assert model.score(fitted_on, SIGNAL) > 0.9
        assert np.isfinite(model.predict(frames[0][:1].with_columns(day=None, wait=None).lazy()))


@pytest.mark.parametrize("names", [[0, 1], ["a", "a"], ['{"[x]"}:', "ü ,"], [("a", 1), None]])
def test_any_column_names(names):
    X = pd.DataFrame({"first": WORDS, "second": NOISE}).set_axis(
        pd.Index(names, tupleize_cols=False), axis=1
    )
    model = quick().fit(X, SIGNAL)
    assert min(model.score(X, SIGNAL), model.best_estimator_.score(X, SIGNAL)) > 0.9


@pytest.mark.parametrize(
    "container", [np.array, np.ndarray.tolist, sparse.coo_matrix, pd.DataFrame]
)
def test_plain_numbers_in_any_container(container):
    X = np.column_stack([SIGNAL, np.where(NOISE > 1, np.nan, np.where(NOISE < -1, np.inf, NOISE))])
    with config_context(transform_output="pandas"):
        model = quick().fit(container(X), SIGNAL)
        assert min(model.score(container(X), SIGNAL), model.score(X, SIGNAL)) > 0.9


@pytest.mark.parametrize(
    "labels",
    [WORDS, pd.Series(WORDS, dtype="category"), SIGNAL > 0, 5 - 3 * SIGNAL, list(1.0 * SIGNAL)],
)
def test_any_labels_come_back(labels):
    # Some rows get a wrong value, so that the boosters stop early and the test is quick.
    blurred = np.where(NOISE > 1, SIGNAL[::-1], SIGNAL)
    model = quick(ReshufflingClassifier, ["xgboost", "catboost"]).fit(blurred[:, None], labels)
    assert model.predict(SIGNAL[:, None]).tolist() == np.asarray(labels).tolist()
    assert "fail" not in str(model)


def test_twenty_rows_with_a_class_of_one():
    y = np.append(WORDS[:19], "rare")
    X = pd.DataFrame({"word": y, "noise": NOISE[:20]})
    model = ReshufflingClassifier(time_budget=None, n_trials=14, random_state=0).fit(X, y)
    assert [trial.state.name for trial in model.study_.trials] == ["COMPLETE"] * 14
    assert model.predict_proba(X).shape == (20, 4)
    assert model.score(X, y) > 0.9


def test_an_unused_column_is_named(everything):
    assert [note for note in everything[1].ensemble_.notes if "not used" in note] == [
        "The column 'id' was not used: its values look like identifiers.",
        "The column 'empty' was not used: it is empty.",
    ]


def test_a_target_far_from_zero_keeps_its_precision():
    y = 1.7e9 + SIGNAL
    for family in ("lightgbm", "linear", "mlp"):
        assert quick(families=[family]).fit(SIGNAL[:, None], y).score(SIGNAL[:, None], y) > 0.9


def test_a_class_that_no_scored_row_has_is_not_ruled_out():
    groups = np.arange(N) // 10
    y = groups == 7
    model = quick(ReshufflingClassifier).fit((NOISE + 3 * y)[:, None], y, groups=groups)
    assert model.predict_proba([[4.0]])[0, 1] > 0.3
    assert "No scored row has the class True" in str(model)
    single = quick(ReshufflingClassifier, n_trials=12).fit(NOISE[:, None], np.arange(N) == 0)
    assert single.predict_proba([[0.0]]).shape == (1, 2)


@pytest.mark.parametrize("kind", [ReshufflingClassifier, ReshufflingRegressor])
def test_a_missing_target_is_named(kind):
    y = pd.Series(SIGNAL, name="price").where(np.arange(N) != 7)
    with pytest.raises(ValueError, match=r"'price'.*missing values, first in row 7"):
        quick(kind).fit(NOISE[:, None], y)
