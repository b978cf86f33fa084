"""Tables from a folder of CSV files or from OpenML, and subsamples of them."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import fetch_openml
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

TEST_ROWS = 5000
MOST_CLASSES = 50  # a numeric target with more values than this is a regression


@dataclass
class Sample:
    """The first `n` rows are for tuning, the rest for testing."""

    X: np.ndarray
    y: np.ndarray
    n: int
    n_classes: int  # 0 for regression


def find(folder, openml_ids):
    """Map each table's name to a path or an OpenML id."""
    paths = sorted(Path(folder).glob("*.csv*")) if folder else []
    if folder and not paths:
        raise SystemExit(f"No .csv or .csv.gz file in {folder}.")
    return {p.name.split(".csv")[0]: p for p in paths} | {f"openml{i}": i for i in openml_ids}


@cache
def load(source):
    if isinstance(source, int):
        X, y = fetch_openml(data_id=source, as_frame=True, return_X_y=True)
    else:
        X = pd.read_csv(source)
        if "target" not in X or X.shape[1] < 2:
            raise SystemExit(
                f"{source} needs comma-separated columns with a header in its first line, the "
                f"label under 'target'. Found: {list(X.columns)[:5]}"
            )
        y = X.pop("target")
    if y.isna().any():
        raise SystemExit(f"{source}: {y.isna().sum()} rows have no target.")
    # Text with hundreds of values is a date or an identifier, not a category.
    text = X.select_dtypes(exclude="number")
    return X.drop(columns=text.columns[text.nunique() > 100]), y


def subsample(source, n, seed):
    X, y = load(source)
    regression = pd.api.types.is_numeric_dtype(y) and y.nunique() > MOST_CLASSES
    y = y.to_numpy(float) if regression else pd.factorize(y, sort=True)[0]
    train, test = train_test_split(
        np.arange(len(y)),
        train_size=n,
        test_size=min(TEST_ROWS, len(y) - n),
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
