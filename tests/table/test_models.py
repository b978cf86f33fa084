"""Every model that a table estimator hands out reads as `predict` does."""

import builtins
import importlib
import pickle
from dataclasses import replace

import numpy as np
import optuna
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import LGBMRegressor
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from optuna_reshuffle import ReshufflingClassifier, ReshufflingRegressor, Table
from optuna_reshuffle._families import all_families, linear
from tests.table.quick import N, assert_same, frame, quick, with_slips
from tests.table.test_reading import DAYS, PRICES, REGIONS, TRUTHS, WAITS, european, written

pytestmark = pytest.mark.filterwarnings("ignore:The column .* alone nearly gives")
RNG = np.random.default_rng(1)
SHOPS, A, B = RNG.integers(4, size=N), RNG.normal(size=N), RNG.normal(size=N)
CLEAN = {"price": PRICES, "day": DAYS, "open": TRUTHS, "wait": WAITS, "region": REGIONS}
Y = np.log(PRICES) + np.array(TRUTHS) + [day.month / 4 for day in DAYS] + A / 10
SPELLINGS = {
    "price": [written(PRICES, "{:,.2f}"), [european(t) for t in written(PRICES, "{:,.2f} €")]],
    "day": [written(DAYS, "{:%d/%m/%Y}"), written(DAYS, "{:%b %d, %Y}")],
    "open": [[str(truth).lower() for truth in TRUTHS], [int(truth) for truth in TRUTHS]],
    "wait": [[str(wait) for wait in WAITS]],
    "region": [[f" {region.upper()}" for region in REGIONS]],
}


@pytest.fixture(scope="module")
def fitted():
    """A regressor and a classifier of the clean table, and of one that is all text."""
    typed = frame("polars", **{name: forms[0] for name, forms in SPELLINGS.items()})
    return [
        (quick().fit(X, Y), quick(ReshufflingClassifier).fit(X, np.median(Y) < Y))
        for X in (frame("pandas", **CLEAN), typed)
    ]


METHODS = {
    "predict": lambda r, c, X: r.predict(X),
    "best_estimator_": lambda r, c, X: pickle.loads(pickle.dumps(r.best_estimator_)).predict(X),
    "shrink": lambda r, c, X: c.ensemble_.shrink(1).model.predict_proba(X),
    "with_threshold": lambda r, c, X: c.ensemble_.with_threshold("f1").model.predict(X),
    "predict_interval": lambda r, c, X: r.ensemble_.predict_interval(X),
    "importances": lambda r, c, X: np.sort(
        r.ensemble_.importances(X, Y, n_repeats=1).importances > 0.1, 0
    ),
    "member": lambda r, c, X: r.ensemble_.members[-1].model.predict(X),
    "clone": lambda r, c, X: clone(r.best_estimator_).fit(X, Y).predict(X),
}


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
@settings(max_examples=5)
@given(data=st.data())
def test_any_respelling_through_any_method_predicts_as_the_clean_table(fitted, method, data):
    columns = {
        name: data.draw(st.sampled_from([CLEAN[name], *SPELLINGS[name]]))
        for name in data.draw(st.permutations(list(CLEAN)))
    }
    X = frame(data.draw(st.sampled_from(["pandas", "polars"])), **columns)
    expected = method(*fitted[0], frame("pandas", **CLEAN))
    assert_same(method(*data.draw(st.sampled_from(fitted)), X), expected)


def test_the_result_shows_how_each_column_was_read(fitted):
    model = fitted[1][0]
    assert isinstance(model.best_estimator_[0], Table)
    assert model.columns_.kind == ["number", "date", "number", "duration", "category"]
    assert model.columns_.format[:2] == ["decimal point", "day first"]
    assert model.best_estimator_[0].get_feature_names_out()[:2].tolist() == ["price", "day_year"]
    assert model.score(frame("pandas", **CLEAN), Y) > 0.9


def test_integer_categories_may_arrive_as_floats_in_another_order():
    X = pd.DataFrame({"shop": pd.Categorical(SHOPS), 2024: A})
    model = quick().fit(X, SHOPS + A).best_estimator_
    later = pd.DataFrame({"2024": A, "shop": with_slips(SHOPS, np.nan)})
    assert_same(model.predict(later)[8:], model.predict(X)[8:])


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_training_again_keeps_the_layout_and_leaves_the_result_alone(library):
    X = frame(library, day=written(DAYS, "{:%Y-%m-%d}"), a=A)
    model = quick(families=["linear", "lightgbm_pairs"]).fit(X, A)
    before = model.ensemble_.members[0].model.predict(X)
    later = frame(library, day=with_slips(X["day"], "2022-02-02 10:30"), a=1e9 + B)
    assert clone(model.best_estimator_).fit(later, B).score(later, B) > 0.95
    model.best_estimator_.fit(later, B)
    assert_same(model.ensemble_.members[0].model.predict(X), before)


@pytest.mark.parametrize("family", all_families())
def test_no_family_depends_on_units(family):
    X, y = np.column_stack([A, B, SHOPS, A > 0]), A + B / 2
    model = quick(families=[family])
    assert model.fit(1e-9 * X, 1e-9 * y).score(1e-9 * X, 1e-9 * y) > 0.9


def test_tiny_sparse_values_and_close_codes_are_told_apart():
    tiny, codes = sparse.csr_array(1e-9 * A[:, None]), 900_000_000 + RNG.integers(20, size=(N, 1))
    assert quick(families=["forest"]).fit(tiny, A).score(tiny, A) > 0.9
    assert quick().fit(codes, codes[:, 0] % 3).score(codes, codes[:, 0] % 3) > 0.9


def test_one_column_of_strings_does_not_change_how_the_numbers_are_read():
    X = pd.DataFrame(RNG.normal(size=(20, 500))).assign(region=REGIONS[:20])
    assert_same(Table().fit_transform(X)[:, :500], X.iloc[:, :500])


@pytest.mark.parametrize(
    ("kind", "y", "words"),
    [
        (ReshufflingClassifier, ["yes", "Yes", "yes ", "no"] * 75, r"\['Yes', 'yes', 'yes '\]"),
        (ReshufflingClassifier, with_slips(["0", "1"] * 150, "?"), r"\['\?'\] among its numbers"),
        (ReshufflingRegressor, with_slips(written(PRICES, "{}"), "?"), r"1 row.*such as '\?'"),
        (ReshufflingRegressor, REGIONS, "must hold numbers.*ReshufflingClassifier"),
        (ReshufflingClassifier, np.round(PRICES), "at most 100.*ReshufflingRegressor"),
        (ReshufflingRegressor, pd.Series(A).sample(frac=1, random_state=0), "index of y"),
    ],
)
def test_a_doubtful_target_is_refused_with_its_values(kind, y, words):
    with pytest.raises(ValueError, match=words):
        quick(kind).fit(pd.DataFrame({"a": A}), y)


def test_a_target_may_be_typed_too():
    X, model = np.log(PRICES)[:, None], quick(families=["linear"])
    expected = model.fit(X, PRICES).predict(X)
    assert_same(model.fit(X, typed := SPELLINGS["price"][1]).predict(X), expected)
    assert model.score(X, typed) == model.score(X, PRICES)
    assert model.ensemble_.importances(X, typed, n_repeats=1).importances_mean > 0


def test_training_again_finds_the_used_columns_by_name():
    X = pd.DataFrame({"x0": A, "x1": B, "x2": written(range(N), "c{}")})
    model = clone(quick().fit(X, A).best_estimator_)
    assert model.fit(X[["x1", "x0"]], A).score(X, A) > 0.9


def test_a_class_of_one_row_beside_a_column_of_many_levels():
    X = pd.DataFrame({"town": written(RNG.integers(40, size=N), "t{}"), "a": A})
    y = with_slips(np.where(A > 0, "high", "low"), "rare")
    model = quick(ReshufflingClassifier, n_trials=16).fit(X, y)
    assert {trial.state.name for trial in model.study_.trials} == {"COMPLETE"}
    assert len({trial.user_attrs["split_seed"] for trial in model.study_.trials}) > 2
    assert model.score(X, y) > 0.9


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "family", [make_pipeline(StandardScaler(), Ridge()), "mlp", "kernel", "catboost"]
)
def test_weights_reach_every_family_also_when_training_again(family, routing):
    X, weights = (
        np.tile(A, 4)[:, None] + RNG.normal(0, 0.01, (4 * N, 1)),
        np.arange(4 * N) % 10 == 0,
    )
    y = np.where(weights, X[:, 0], -100 * X[:, 0])
    with config_context(enable_metadata_routing=routing):
        model = quick(families=[family]).fit(X, y, sample_weight=weights)
        again = clone(model.best_estimator_).fit(X, y, sample_weight=weights)
    assert min(model.score(X, X[:, 0]), again.score(X, X[:, 0])) > 0.8


def test_a_library_that_cannot_load_costs_only_its_families(monkeypatch):
    def refusing(real):
        def load(name, *arguments, **options):
            if name.partition(".")[0] == "lightgbm":
                raise OSError("Library not loaded: libomp.dylib")
            return real(name, *arguments, **options)

        return load

    monkeypatch.setattr(importlib, "import_module", refusing(importlib.import_module))
    monkeypatch.setattr(builtins, "__import__", refusing(builtins.__import__))
    for model in quick(n_trials=3).set_params(estimators=None), quick():
        assert model.fit(A[:, None], A).score(A[:, None], A) > 0.9
        assert "brew install libomp" in str(model)
        assert "failed" not in str(model)
    with pytest.raises(ImportError, match="libomp"):
        quick(families=["lightgbm"]).fit(A[:, None], A)


def test_no_value_of_an_unused_column_is_kept():
    X = pd.DataFrame({"mail": pd.Categorical(written(range(N), "u{}@example.org")), "a": A})
    model = quick().fit(X, A)
    assert b"example.org" not in pickle.dumps(model)
    assert_same(model.predict(X[["a"]]), model.predict(X))


def test_a_constraint_lands_on_the_users_column():
    X = pd.DataFrame({"a": A, "town": written(RNG.integers(40, size=N), "t{}"), "b": B})
    booster = LGBMRegressor(monotone_constraints=[1, 0, 0], verbose=-1)
    model = quick(families=[(booster, {})]).fit(X, np.sin(3 * A) - B)
    rising = pd.DataFrame({"a": np.linspace(-2, 2, 50), "town": "t1", "b": 0.0})
    assert np.diff(model.predict(rising)).min() >= 0
    assert np.ptp(model.predict(rising.assign(a=0.0, b=rising["a"]))) > 2


@pytest.mark.parametrize(
    ("family", "further"),
    [
        (LGBMRegressor(monotone_constraints=[0, 1]), DAYS),
        ((LGBMRegressor(), {"monotone_constraints": ["0,1"]}), DAYS),
        (HistGradientBoostingRegressor(monotonic_cst={"a": 1}), B),
        (make_pipeline(make_column_transformer((StandardScaler(), ["a"])), Ridge()), B),
    ],
)
@pytest.mark.filterwarnings("ignore:LGBMRegressor has no parameter")
def test_an_argument_that_would_reach_another_column_is_refused(family, further):
    with pytest.raises(ValueError, match="refers to columns"):
        quick(families=[family]).fit(pd.DataFrame({"further": further, "a": A}), A)


def test_a_study_is_named_by_the_families_versions_or_by_the_user(tmp_path, monkeypatch):
    def fit(**options):
        return quick(families=["linear"], storage=tmp_path / "s.log", **options).fit(A[:, None], A)

    first, family = fit().study_, linear.FAMILIES[0]
    assert type(first.sampler).__name__ == "FamilySampler"
    assert isinstance(first.sampler, optuna.samplers.BaseSampler)
    assert fit(study_name="mine").study_.study_name == "mine"
    edited = replace(family, build=lambda *arguments, **params: family.build(*arguments, **params))
    monkeypatch.setattr(linear, "FAMILIES", [edited])
    assert fit().study_.study_name == first.study_name
    monkeypatch.setattr(linear, "FAMILIES", [replace(family, version=99)])
    assert fit().study_.study_name != first.study_name
    with pytest.raises(ValueError, match="'mine' was started with other .* families"):
        fit(study_name="mine")
