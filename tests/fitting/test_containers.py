"""Every container gives the splits and scores of the clean NumPy form."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from optuna_reshuffle import ReshufflingObjective
from optuna_reshuffle._fitting.data import fingerprint, take, with_column
from tests.helpers import C_SPACE, tune

INDEX = np.random.default_rng(0).permutation(120) + 1000
FORMS = {
    "shuffled index": lambda X, y: (pd.DataFrame(X, index=INDEX), pd.Series(y, index=INDEX)),
    "nullable": lambda X, y: (pd.DataFrame(X).astype("Int64"), pd.Series(y, dtype="Int64")),
    "categorical": lambda X, y: (
        pd.DataFrame(X).astype({0: "category"}),
        pd.Series(y).astype("category"),
    ),
    "polars": lambda X, y: (pl.DataFrame(X), pl.Series(y)),
    "csr": lambda X, y: (sparse.csr_matrix(X), y),
    "coo": lambda X, y: (sparse.coo_array(X), y),
    "lists": lambda X, y: (X.tolist(), y.tolist()),
    "one-column frame": lambda X, y: (X, pd.DataFrame({"y": y})),
    "one-column polars": lambda X, y: (X, pl.DataFrame({"y": y})),
    "strings in another order": lambda X, y: (
        X,
        pd.Series(np.array(["z", "a"])[y], dtype="string"),
    ),
    "booleans": lambda X, y: (X, pd.Series(y == 1, dtype="boolean")),
}


def outcome(estimator, space, X, y):
    objective = ReshufflingObjective(estimator, space, X, y, cv=3)
    study = tune(objective, 2)
    assert len(objective.refit(study.trials[0]).classes_) == 2
    return [(trial.user_attrs["split_hash"], trial.value) for trial in study.trials]


@pytest.mark.parametrize("form", FORMS)
def test_tables(binary, form):
    X, y = np.round(binary[0] * 2), binary[1]
    model = LogisticRegression(tol=1e-8)
    assert outcome(model, C_SPACE, *FORMS[form](X, y)) == outcome(model, C_SPACE, X, y)


@pytest.mark.parametrize("container", [list, tuple, pd.Series])
def test_text(container):
    texts, y = [f"word{i % 7} token{i % 4}" for i in range(60)], np.arange(60) % 7 < 3
    model, space = make_pipeline(CountVectorizer(), MultinomialNB()), {"multinomialnb__alpha": [1]}
    assert outcome(model, space, container(texts), y) == outcome(model, space, np.array(texts), y)


def test_fingerprints_see_values_not_containers():
    columns = {"a": [1, None, 3], "b": ["x", "y", None]}
    frames = [pd.DataFrame(columns), pd.DataFrame(columns).convert_dtypes(), pl.DataFrame(columns)]
    frames.append(np.array([[1, "x"], [None, "y"], [3, None]], dtype=object))
    # Studies store these values, so they must not change.
    assert {fingerprint(frame) for frame in frames} == {"41e489979de38d14"}
    assert (
        fingerprint(sparse.coo_array(np.eye(3)))
        == fingerprint(sparse.csc_array(np.eye(3)))
        == "f2786c96823d0292"
    )
    assert fingerprint(pd.DataFrame(columns)[::-1]) != fingerprint(frames[0])
    assert fingerprint([np.zeros((2, 2)), np.ones(3)]) != fingerprint(
        [np.zeros((2, 2)), np.ones(4)]
    )


def test_dates_with_a_time_zone_keep_their_fingerprint():
    dates = pd.DataFrame({"when": pd.to_datetime(["2020-01-01"]).tz_localize("CET")})
    assert fingerprint(dates) == "18c0c664f3ed3a3d"


def test_columns_of_one_name_are_told_apart_by_position():
    values, rows = np.arange(6).reshape(3, 2), np.array([2, 0, 1])
    frame = pd.DataFrame(values, columns=["a", "a"])
    assert fingerprint(take(frame, rows)) == fingerprint(values[rows])
    assert with_column(frame, 1, rows).to_numpy().tolist() == [[0, 5], [2, 1], [4, 3]]
