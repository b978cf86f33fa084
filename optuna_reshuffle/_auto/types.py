"""Give a column the type that its values have, where skrub would not recognise them."""

import contextlib
import warnings
from typing import Any

import numpy as np

_SAMPLE = 5000  # A column of text is judged by this many rows.
_MOST = 0.9  # It holds numbers, durations or dates if this share of their different values are.
_TRUTHS = {"true": 1.0, "false": 0.0}
_THOUSANDS = r"^[-+]?\d{1,3}(,\d{3})+\.\d+$"  # Without the point, the comma may be a decimal one.
# Text is tried as these types if it has such a pattern, so that a month's name is no date.
_PATTERNS = {"float64": "", "timedelta64[us]": r"^\d+:\d|\d days?", "datetime64[us]": r"\d{4}"}


def parsed(X: Any) -> tuple[Any, dict[str, str]]:
    """Return a frame in which text that holds numbers, durations or dates has their type.

    Dates in one format are left to skrub. Their formats are returned too.
    """
    from skrub import ToDatetime

    X, formats = X.copy(deep=False), {}
    for name in (name for name in X if X[name].dtype.kind == "O" and not hasattr(X[name], "cat")):
        sample = (
            X[name].iloc[:: len(X) // _SAMPLE + 1].dropna().map(str).astype(str).drop_duplicates()
        )
        with contextlib.suppress(ValueError), warnings.catch_warnings(action="ignore"):
            formats[name] = ToDatetime().fit(sample).format_
        for kind, pattern in _PATTERNS.items() if len(sample) and name not in formats else ():
            alike = sample.str.contains(pattern).mean() >= _MOST
            if alike and converted(sample[:200], np.dtype(kind)).notna().mean() >= _MOST:
                X[name] = converted(X[name], np.dtype(kind))
                break
    return X, formats


def converted(column: Any, dtype: Any) -> Any:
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
        return column if column.dtype.kind == "M" else dates(column, "ISO8601")
    if isinstance(dtype, pd.CategoricalDtype):
        known = dict(zip(_as_text(dtype.categories.to_series()), dtype.categories, strict=True))
        return _as_text(column).map(known).astype(dtype)
    return column if column.dtype.kind == "O" else _as_text(column)


def dates(column: Any, format: str) -> Any:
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
