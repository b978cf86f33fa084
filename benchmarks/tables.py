"""Read the tables, which are CSV files with a header and the label under `target`."""

import csv
import re
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import fetch_openml

# Rules and settings are chosen on the first half only. Each has noisy and clean binary tables, one
# with several classes and one regression.
HALVES = {
    "develop": ("flights", "lending", "credit", "adult", "letter", "bike"),
    "report": ("happy", "labsup", "bank", "magic", "income9", "protein"),
}
# Tables with entities or dates: the column, and whether it is of time.
SPLIT_BY = {
    "wages": ("nr", False),
    "liver": ("id", False),
    "pupils": ("childid", False),
    "sales": ("date", True),
    "hotel": ("arrival_date", True),
    "bike": ("dteday", True),
    "computers": ("trend", True),
}
MISSING = ["", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null"]
FEW_CODES = 10  # up to so many distinct numbers among text may be categories, as in 1, 2, 3+
MOST_CLASSES = 50  # a numeric target with more values than this is a regression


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
def load(folder, table):
    """Return the features and the target. A name such as openml1590 is fetched from OpenML."""
    try:
        if match := re.fullmatch(r"openml(\d+)", table):
            X, y = fetch_openml(data_id=int(match[1]), as_frame=True, return_X_y=True)
        elif folder and (paths := sorted(Path(folder).glob(f"{table}.csv*"))):
            X, y = read_csv(paths[0])
        else:
            raise SystemExit(f"--data must be a folder that holds {table}.csv or {table}.csv.gz.")
    except (ValueError, csv.Error) as error:
        raise SystemExit(f"Cannot read {table}: {error}") from None
    if y.isna().any():
        raise SystemExit(f"{table}: {y.isna().sum()} rows have no target.")
    return X, y


def is_regression(y):
    return pd.api.types.is_numeric_dtype(y) and y.nunique() > MOST_CLASSES


def without_long_text(X, most_values):
    """Drop text with more values than this: it is a date or an identifier, not a category."""
    text = X.select_dtypes(exclude="number")
    return X.drop(columns=text.columns[text.nunique() > most_values])


def later_or_new(X, table, seed):
    """Return shuffled training rows, and those of a fifth of the entities or the last dates."""
    (name, in_time), rng = SPLIT_BY[table], np.random.default_rng(seed)
    column = pd.to_datetime(X[name]) if in_time and X[name].dtype.kind == "O" else X[name]
    values = np.sort(column.unique()) if in_time else rng.permutation(column.unique())
    tested = column.isin(values[-(len(values) // 5) :]).to_numpy()
    return rng.permutation(np.flatnonzero(~tested)), np.flatnonzero(tested)
