"""Subsamples of a table, encoded as numbers."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks import tables

TEST_ROWS, LEAST_TEST_ROWS = 2000, 40
MOST_CATEGORIES = 100


@dataclass
class Sample:
    """The first `n` rows are for tuning, the rest for testing."""

    X: np.ndarray
    y: np.ndarray
    n: int
    n_classes: int  # 0 for regression


def subsample(folder, table, n, seed, test_rows=TEST_ROWS):
    X, y = tables.load(folder, table)
    X = tables.without_long_text(X, MOST_CATEGORIES)
    if len(y) < n + LEAST_TEST_ROWS:
        raise SystemExit(f"{table} has {len(y)} rows, but needs {n + LEAST_TEST_ROWS}.")
    if X.empty or y.nunique() < 2:
        raise SystemExit(f"{table} needs a usable feature, and a target that varies.")
    regression = tables.is_regression(y)
    if not regression and (counts := y.value_counts().replace(0, np.nan)).min() * n < 5 * len(y):
        raise SystemExit(f"{table}: class {str(counts.idxmin())!r} is too rare for five folds.")
    y = y.to_numpy(float) if regression else pd.factorize(y, sort=True)[0]
    train, test = train_test_split(
        np.arange(len(y)),
        train_size=n,
        test_size=min(test_rows, len(y) - n),
        stratify=None if regression else y,
        random_state=seed,
    )
    rows = np.concatenate([train, test])
    # Preprocessing never sees a label and is the same for every arm, so it is fitted once.
    encoder = make_column_transformer(
        (
            make_pipeline(SimpleImputer(), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    features = encoder.fit(X.iloc[train]).transform(X.iloc[rows])
    if regression:
        y = (y - y[train].mean()) / y[train].std()
    return Sample(features, y[rows], n, 0 if regression else int(y.max()) + 1)
