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

TEST_ROWS, LEAST_TEST_ROWS = 2000, 40
# Rules and settings are chosen on the first half only. Each has noisy and clean binary tables, one
# with several classes and one regression.
HALVES = {
    "develop": ("flights", "lending", "credit", "adult", "letter", "bike"),
    "report": ("happy", "labsup", "bank", "magic", "income9", "protein"),
}
MISSING = ["", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null"]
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


def named(names):
    """Return these tables, with each half replaced by its tables."""
    return [table for name in names for table in HALVES.get(name, [name])]


def read_csv(path):
    """Return the features and the target, or raise a ValueError that says what to change."""
    options = {"sep": None, "engine": "python", "encoding": "utf-8-sig", "skipinitialspace": True}
    cells = pd.read_csv(path, header=None, dtype=str, keep_default_na=False, **options)
    cells = cells.fillna("").apply(lambda column: column.str.strip())
    names = cells.iloc[0].str.lower().tolist()
    if names.count("target") != 1 or len(set(names)) < len(names):
        raise ValueError(
            "the first line must name the columns, each once, with the label under 'target'. "
            f"Found: {names[:8]}"
        )
    # A column without a name is a saved index, which gives away the label in a sorted file.
    cells = cells[1:].set_axis(names, axis=1).drop(columns="", errors="ignore")
    cells = cells[(cells != "").any(axis=1)].reset_index(drop=True)
    table = cells.apply(parse)
    y = table.pop("target")
    return table, y


def parse(column):
    """Return a column of text as numbers if it holds them."""
    column = column.mask(column.isin([""] if column.name == "target" else MISSING))
    values = column.dropna().drop_duplicates()
    numbers = pd.to_numeric(values, errors="coerce").astype(float)
    plain = np.isfinite(numbers)
    if plain.all():
        return pd.to_numeric(column)
    # One stray cell or a decimal comma would silently turn numbers into categories.
    numeric = plain | values.str.fullmatch(r"-?\d[\d\s.]*,[\d,.]+|-?\d+(\s\d{3})+(\.\d+)?")
    if numbers.notna().all() or numeric.sum() > max(len(values) / 2, FEW_CODES):
        raise ValueError(
            f"column {column.name!r} holds numbers, but also {values[~plain].iloc[0]!r}. Write "
            "finite numbers like 1234.5, and leave missing values empty."
        )
    return column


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


def subsample(source, n, seed, test_rows=TEST_ROWS):
    X, y = load(source)
    if len(y) < n + LEAST_TEST_ROWS:
        raise SystemExit(f"{source} has {len(y)} rows; --n {n} needs {n + LEAST_TEST_ROWS}.")
    if X.empty or y.nunique() < 2:
        raise SystemExit(f"{source} needs a usable feature, and a target that varies.")
    regression = pd.api.types.is_numeric_dtype(y) and y.nunique() > MOST_CLASSES
    if not regression and (counts := y.value_counts().replace(0, np.nan)).min() * n < 5 * len(y):
        raise SystemExit(f"{source}: class {str(counts.idxmin())!r} is too rare for five folds.")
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
