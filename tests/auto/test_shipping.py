"""A table's model as it is served: directly, from records, and as an ONNX file."""

import datetime
import pickle
import subprocess

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer, mean_pinball_loss
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from optuna_reshuffle import ReshufflingClassifier, ReshufflingRegressor
from optuna_reshuffle._auto import members
from optuna_reshuffle._families import all_families, forest
from optuna_reshuffle._families.steps import Scaled
from optuna_reshuffle._onnx import converted
from optuna_reshuffle._table.calendar import calendar
from tests.helpers import python
from tests.table.quick import assert_same, quick

PLAIN = {"group_on": None, "time_on": None}


def rows(count, seed):
    """Return a table with every kind of column that ONNX takes, and a positive target."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "size": rng.normal(size=count),
            "tiny": 1e-9 * rng.normal(size=count),
            "code": rng.choice([100_000_001, 100_000_002, 900_000_001, 900_000_002], count),
            "town": rng.choice([f"Town{k}" for k in range(30 + 3 * seed)], count),
            "shop": pd.Categorical(rng.integers(4, size=count)),
            "open": rng.choice(["Yes", "No"], count),
            "label": rng.random(count) < 0.5,
            "day": pd.Timestamp("2019-06-01") + pd.to_timedelta(rng.integers(9e7, size=count), "s"),
            "wait": pd.to_timedelta(rng.integers(1000, size=count), "s"),
            "mail": [f"user{k}@example.org" for k in range(count)],
        }
    )
    y = X["size"] + 1e9 * X["tiny"] * (X["open"] == "Yes") + X["code"] % 2 + X["day"].dt.month / 6
    y += X["town"].str[-1].astype(int) / 5 + X["shop"].astype(int) / 3 + rng.normal(0, 0.3, count)
    for name in "size", "town", "day", "open":
        X[name] = X[name].mask(rng.random(count) < 0.03)
    return X, np.exp(y.to_numpy() / 3)


(X, Y), (NEW, _) = rows(400, 0), rows(500, 1)
CLASSES = np.array(["low", "middle", "high"])[np.digitize(Y, np.quantile(Y, [0.3, 0.7]))]
pytestmark = pytest.mark.filterwarnings("ignore:The column 'town' has a level")


def answer(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def served(model, path, X=NEW):
    """Return the outputs of the model's file, with the inputs made as the manual says."""
    model.to_onnx(path)
    session, inputs = onnxruntime.InferenceSession(path), {}
    for own in session.get_inputs():
        column = X[own.name]
        if own.type == "tensor(string)":
            inputs[own.name] = column.fillna("").to_numpy(object)
        else:
            column = column - pd.Timestamp(0) if column.dtype.kind == "M" else column
            column = column.dt.total_seconds() if column.dtype.kind == "m" else column
            inputs[own.name] = column.to_numpy(float)
    return session.run(None, inputs)


def assert_served(model, path, X=NEW):
    """The direct way and the file both give what scikit-learn's own way does."""
    expected = answer(Pipeline(model.best_estimator_.steps), X)
    np.testing.assert_allclose(answer(model, X), expected, atol=1e-4 * np.ptp(expected))
    *labels, found = served(model, path, X)
    assert found.shape == expected.shape
    assert np.mean(np.abs(found - expected) <= 0.002 * np.ptp(expected)) > 0.99
    assert not labels or np.mean(labels[0] == model.predict(X)) > 0.98


@pytest.mark.parametrize("family", all_families())
def test_each_family_is_served_as_it_predicts(family, tmp_path):
    for kind, y in (ReshufflingRegressor, Y), (ReshufflingClassifier, CLASSES):
        assert_served(quick(kind, [family], **PLAIN).fit(X, y), tmp_path / "model.onnx")


@pytest.mark.parametrize(
    ("scoring", "families"),
    [
        ("neg_mean_gamma_deviance", ["linear", "mlp", "catboost", "hist_gradient_boosting"]),
        ("neg_mean_poisson_deviance", ["lightgbm", "xgboost"]),
        ("neg_mean_absolute_percentage_error", ["lightgbm"]),
        ("neg_mean_squared_log_error", ["linear"]),
        (make_scorer(mean_pinball_loss, alpha=0.8, greater_is_better=False), ["xgboost"]),
    ],
)
def test_each_loss_is_served_as_it_predicts(scoring, families, tmp_path):
    for family in families:
        model = quick(families=[family], scoring=scoring, **PLAIN).fit(X, Y)
        assert_served(model, tmp_path / "model.onnx")


@pytest.fixture(scope="module")
def binary():
    families = ["linear", "lightgbm", "mlp", "catboost", "forest", "kernel", "xgboost"]
    return quick(ReshufflingClassifier, families, n_trials=10, **PLAIN).fit(X, np.median(Y) < Y)


def test_a_calibrated_ensemble_is_served_also_after_a_pickle_and_after_training_again(
    binary, tmp_path
):
    assert type(binary.best_estimator_[-1]).__name__ == "StackingClassifier"
    assert len(binary.ensemble_.members) > 2
    assert_served(model := pickle.loads(pickle.dumps(binary)), tmp_path / "model.onnx")
    model.best_estimator_ = clone(model.ensemble_.shrink(2).model).fit(X[:200], Y[:200] > 2)
    assert_served(model, tmp_path / "model.onnx")


def test_the_file_takes_plain_inputs_and_needs_only_onnxruntime(binary, tmp_path):
    binary.to_onnx(path := tmp_path / "model.onnx")
    inputs = onnxruntime.InferenceSession(path).get_inputs()
    assert [own.name for own in inputs] == list(X.columns[:-1])
    assert {own.name for own in inputs if own.type != "tensor(double)"} == {"town", "open"}
    shouted = NEW.assign(town=NEW.town.str.upper(), size=NEW["size"].fillna(np.inf))
    assert_same(served(binary, path, shouted)[-1], served(binary, path)[-1])
    code = "import onnxruntime, sys; onnxruntime.InferenceSession(sys.argv[1]); print(*sys.modules)"
    modules = python("-c", code, path, stderr=subprocess.PIPE).communicate()[0].split()
    assert "onnxruntime" in modules
    assert not {"sklearn", "optuna_reshuffle"} & set(modules)


def test_an_array_and_a_users_estimator_are_served(tmp_path):
    numbers = X[["size", "tiny"]].to_numpy()
    own = [(make_pipeline(StandardScaler(), GradientBoostingRegressor(n_estimators=9)), {})]
    model = quick(families=own).fit(numbers, Y)
    found = served(model, tmp_path / "model.onnx", pd.DataFrame(numbers, columns=["x0", "x1"]))
    np.testing.assert_allclose(found[-1], model.predict(numbers), rtol=1e-4)


class Unknown(Ridge):
    def predict(self, X):
        return super().predict(X) + 1


def test_what_cannot_be_exported_is_named_and_no_file_is_written(tmp_path, monkeypatch):
    path, texts = tmp_path / "model.onnx", [f"a fine house, number {k}" for k in range(len(Y))]
    with pytest.raises(ValueError, match="'remark' is free text.*without it"):
        quick(families=["linear"]).fit(X[["size"]].assign(remark=texts), Y).to_onnx(path)
    with pytest.raises(ValueError, match="Unknown cannot be converted"):
        quick(families=[(Unknown(), {})], **PLAIN).fit(X, Y).to_onnx(path)
    with pytest.raises(ValueError, match="sparse"):
        quick().fit(sparse.csr_array(X[["tiny"]].to_numpy()), Y).to_onnx(path)
    monkeypatch.setattr(converted, "_lacks_link", lambda model: True)
    with pytest.raises(RuntimeError, match="differs from predict"):
        quick(families=["lightgbm"], **PLAIN).fit(X, Y).to_onnx(path)
    assert not path.exists()


def test_records_predict_as_the_frame_does(binary):
    records, expected = NEW[:40].to_dict("records"), binary.predict_proba(NEW[:40])
    np.testing.assert_allclose(binary.predict_proba(records), expected, atol=1e-4)
    for record, own in zip(records, expected, strict=True):
        record = {name: None if pd.isna(value) else value for name, value in record.items()}
        record["day"] = record["day"] and record["day"].isoformat()
        np.testing.assert_allclose(binary.predict_proba(record), [own], atol=1e-4)
    lacking = [{k: v for k, v in record.items() if not pd.isna(v)} for record in records]
    assert list(binary.predict(lacking)) == list(binary.predict(NEW[:40]))
    with config_context(transform_output="pandas"):
        np.testing.assert_allclose(binary.predict_proba(records), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"size": 1}, "lacks the columns.*tiny"),
        ({"size": [1, 2]}, "holds lists"),
        ([{"size": 1}, [1]], "every row as a dict"),
        ({}, "too few"),
    ],
)
def test_a_wrong_record_is_refused(binary, given, words):
    with pytest.raises((TypeError, ValueError), match=words):
        binary.predict(given)


def test_a_record_is_read_by_its_names_whatever_else_it_holds(binary):
    record = X[:1].to_dict("records")[0]
    odd = record | {"tags": ["a"], "wait": record["wait"].to_timedelta64()}
    assert_same(binary.predict_proba(odd), binary.predict_proba(record))
    model = quick().fit(X[["tiny", "label"]].to_numpy(float), Y)
    assert_same(model.predict({"x1": 1, "x0": 0}), model.predict([[0, 1]]))


def test_members_share_their_equal_steps(monkeypatch):
    model = quick(families=["kernel"], n_trials=8, **PLAIN).fit(X[["size", "tiny"]], Y)
    kinds = [member.params["numbers"] for member in model.ensemble_.members]
    calls, real = [], Scaled.transform
    monkeypatch.setattr(Scaled, "transform", lambda *a: calls.append(1) or real(*a))
    model.predict(NEW)
    assert len(calls) == len(set(kinds)) < len(kinds)


def test_a_member_must_earn_its_time_and_the_heaviest_stays(monkeypatch):
    model = quick(families=["linear", "lightgbm", "forest"], n_trials=6, **PLAIN)
    assert len({member.family for member in model.fit(X, Y).ensemble_.members}) > 1
    monkeypatch.setattr(members, "_MOST_MEGABYTES", 0)
    assert [member.weight for member in model.fit(X, Y).ensemble_.members] == [1]


def test_a_forest_stays_within_its_size(monkeypatch):
    monkeypatch.setattr(forest, "_BYTES", 500_000)
    [member] = quick(families=["forest"], **PLAIN).fit(X, Y).ensemble_.members
    assert 400_000 < len(pickle.dumps(member.model[-1].regressor_[-1])) < 550_000


@given(st.datetimes())
def test_the_calendar_is_pythons(moment):
    moment = datetime.datetime(*moment.timetuple()[:6])
    parts = calendar(np.array([(moment - datetime.datetime(1970, 1, 1)).total_seconds()]))
    expected = *moment.timetuple()[:3], moment.isoweekday(), moment.timetuple()[7], moment.hour
    assert tuple(part[0] for part in parts.values()) == expected


def test_the_calendar_has_every_day_of_five_centuries_as_pandas_has():
    days = pd.date_range("1700", "2200", unit="s")
    parts = calendar(days.asi8.astype(float))
    for name in "year", "month", "day", "day_of_year":
        np.testing.assert_array_equal(parts[name], getattr(days, name))
