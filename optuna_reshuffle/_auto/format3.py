"""How a table estimator that release 0.3.0 pickled reads new rows.

Its model does not hold this reading, and was fitted on what it gives, so it must not change.
"""

from typing import Any

import numpy as np
from scipy import sparse

from optuna_reshuffle._fitting.data import is_gap
from optuna_reshuffle._table.cells import as_table, names_of

_TRUTHS = {"true": 1.0, "false": 0.0}
_THOUSANDS = r"^[-+]?\d{1,3}(,\d{3})+\.\d+$"  # Without the point, the comma may be a decimal one.


def as_in_fit(X: Any, empty: Any, date_formats: dict[str, str]) -> Any:
    """Return X in the container, order and types of `empty`, the table without its rows."""
    X = as_table(X, least_rows=1)
    names, is_frame = names_of(X), hasattr(empty, "columns")
    if names and is_frame:
        if missing := [name for name in empty.columns if name not in names]:
            raise ValueError(f"X lacks the columns {missing}, which the model was fitted with.")
        order = [names.index(name) for name in empty.columns]
        X = X.iloc[:, order] if hasattr(X, "iloc") else X[:, order]
    X = X.toarray() if sparse.issparse(X) and not sparse.issparse(empty) else X
    if not is_frame:
        return np.asarray(X.to_numpy(), dtype=float) if names else X
    if not (hasattr(X, "iloc") and hasattr(empty, "iloc")):
        columns = (X[name].to_list() for name in X.columns) if names else X.T
        values = ([None if is_gap(value) else value for value in column] for column in columns)
        X = type(empty)(dict(zip(empty.columns, values, strict=True)))
    if not hasattr(X, "iloc"):
        return X.cast({k: v for k, v in empty.schema.items() if v.is_temporal()}, strict=False)
    X = X.set_axis(empty.columns, axis=1)
    for name in empty:
        if name in date_formats and X[name].dtype.kind != "M":
            X[name] = _dates(X[name], date_formats[name])
        elif name not in date_formats and X[name].dtype != empty[name].dtype:
            X[name] = _converted(X[name], empty[name].dtype)
    return X


def _converted(column: Any, dtype: Any) -> Any:
    """Return a column of pandas in the kind of this type. What does not fit becomes missing."""
    import pandas as pd

    if dtype.kind in "fiub":
        if column.dtype.kind in "fiub":
            return column
        text = column.astype(str).str.lower()
        text = text.mask(text.str.match(_THOUSANDS, na=False), text.str.replace(",", ""))
        return pd.to_numeric(text, errors="coerce").astype(float).fillna(text.map(_TRUTHS))
    if dtype.kind == "m":
        return pd.to_timedelta(column.astype(str), errors="coerce")
    if dtype.kind == "M":
        return column if column.dtype.kind == "M" else _dates(column, "ISO8601")
    if isinstance(dtype, pd.CategoricalDtype):
        known = dict(zip(_as_text(dtype.categories.to_series()), dtype.categories, strict=True))
        return _as_text(column).map(known).astype(dtype)
    return column if column.dtype.kind == "O" else _as_text(column)


def _dates(column: Any, format: str) -> Any:
    """Read text in this format, and whatever has another one by one. Times become UTC."""
    import pandas as pd

    text, options = column.astype(str), {"errors": "coerce", "utc": True}
    found = pd.to_datetime(text, format=format, **options)
    rest = pd.to_datetime(text.where(found.isna()), format="mixed", **options)
    return found.fillna(rest).dt.tz_localize(None)


def _as_text(column: Any) -> Any:
    """One missing value turns the level 1 into 1.0, which is still the same level."""
    text = column.astype(object).astype(str).str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)
    return text.where(column.notna())
