"""Tables from a folder of CSV files or from OpenML, and subsamples of them."""

import csv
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

TEST_ROWS, LEAST_TEST_ROWS = 5000, 40
FEW_CODES = 10  # up to so many distinct numbers among text may be categories, as in 1, 2, 3+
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


def read_csv(path):
    """Return the features and the target, or raise a ValueError that says what to change."""
    table = pd.read_csv(
        path, sep=None, engine="python", skipinitialspace=True, encoding="utf-8-sig"
    )
    table = table.dropna(how="all").rename(columns=lambda name: name.strip().lower())
    if list(table).count("target") != 1 or table.shape[1] < 2:
        raise ValueError(
            "the first line must name the columns, with the label under 'target'. "
            f"Found: {list(table)[:5]}"
        )
    for name, column in table.items():
        column = column.dropna().drop_duplicates()
        plain = np.isfinite(pd.to_numeric(column, errors="coerce").astype(float))
        numeric = plain | column.astype(str).str.fullmatch(r"-?\d[\d,.\s]*")
        # One stray cell or a decimal comma would silently turn numbers into categories.
        if not plain.all() and numeric.sum() > max(len(column) / 2, FEW_CODES):
            raise ValueError(
                f"column {name!r} holds numbers, but also {str(column[~plain].iloc[0])!r}. Write "
                "finite numbers like 1234.5, and leave missing values empty."
            )
    y = table.pop("target")
    return table, y


@cache
def load(source):
    try:
        if isinstance(source, int):
            X, y = fetch_openml(data_id=source, as_frame=True, return_X_y=True)
        else:
            X, y = read_csv(source)
    except (ValueError, csv.Error) as error:
        raise SystemExit(f"Cannot read {source}: {error}") from None
    if y.isna().any():
        raise SystemExit(f"{source}: {y.isna().sum()} rows have no target.")
    # Text with hundreds of values is a date or an identifier, not a category.
    text = X.select_dtypes(exclude="number")
    dropped = list(text.columns[text.nunique() > 100])
    print(f"{source}: {len(y)} rows, {X.shape[1]} columns, left out: {dropped}", flush=True)
    return X.drop(columns=dropped), y


def subsample(source, n, seed):
    X, y = load(source)
    if len(y) < n + LEAST_TEST_ROWS:
        raise SystemExit(f"{source} has {len(y)} rows; --n {n} needs {n + LEAST_TEST_ROWS}.")
    regression = pd.api.types.is_numeric_dtype(y) and y.nunique() > MOST_CLASSES
    if not regression and (counts := y.value_counts().replace(0, np.nan)).min() * n < 5 * len(y):
        raise SystemExit(f"{source}: class {counts.idxmin()!r} is too rare for five folds.")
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
