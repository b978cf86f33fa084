"""A hash of data that ignores its container, so a study can tell when it gets other data."""

import datetime
import hashlib
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from optuna_reshuffle._utils.labels import label

_BLOCK = 2**16


def fingerprint(values: Any) -> str | None:
    """Studies store the result, so it must never change for the same values."""
    if values is None:
        return None
    digest = hashlib.sha256()
    for column in columns(values):
        for start in range(0, len(column), _BLOCK):
            digest.update(_canonical(column[start : start + _BLOCK]))
    return digest.hexdigest()[:16]


def columns(values: Any) -> Iterator[Any]:
    """Yield flat arrays: a table's columns, a sparse matrix's parts, or a list's entries."""
    if sparse.issparse(values):
        matrix = values.tocsr()
        if not (matrix.has_canonical_format and matrix.data.all()):
            matrix = matrix.copy()
            matrix.sum_duplicates()
            matrix.eliminate_zeros()
        yield from (matrix.indptr, matrix.indices, matrix.data)
    elif hasattr(values, "iloc") and hasattr(values, "columns") and values.ndim == 2:
        yield from (values.iloc[:, j].to_numpy() for j in range(values.shape[1]))
    elif hasattr(values, "get_columns"):
        yield from (column.to_numpy() for column in values.get_columns())
    elif isinstance(values, list | tuple) and not _is_table(values):
        yield np.fromiter(values, dtype=object, count=len(values))
    else:
        array = np.asarray(values)
        yield from array.reshape(len(array), -1).T


def flat_columns(table: Any) -> Iterator[Any]:
    """As `columns`, but a polars column of arrays or structs gives one for each of its parts."""
    for column in columns(table):
        yield from column.reshape(len(column), -1).T


def _is_table(rows: list[Any] | tuple[Any, ...]) -> bool:
    flat = isinstance(rows[0], list | tuple | np.ndarray) and all(map(np.isscalar, rows[0]))
    return flat and all(hasattr(row, "__len__") and len(row) == len(rows[0]) for row in rows)


def _canonical(column: Any) -> bytes | memoryview:
    if column.dtype.kind not in "fiub":
        texts = [value if type(value) is str else as_text(value) for value in column]
        try:
            column = np.fromiter((float(text or "nan") for text in texts), float, len(texts))
        except ValueError:
            return "\0".join(texts).encode("utf-8", "surrogatepass")
    numbers = column.astype("<f8")
    numbers += 0.0  # one zero
    numbers[np.isnan(numbers)] = np.nan  # and one NaN
    return memoryview(numbers)


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    # NumPy counts durations among the integers, but turns only some units into numbers.
    if isinstance(value, np.timedelta64) and isinstance(value.item(), datetime.timedelta):
        return repr(float(value / np.timedelta64(1, "ns")))
    if isinstance(value, int) and abs(value) > sys.float_info.max:
        return hex(value)
    if isinstance(value, int | float | np.integer | np.floating | np.bool_):
        return "" if value != value else repr(float(value))
    if value is None or type(value).__name__ == "NAType":
        return ""
    if isinstance(value, np.ndarray):
        return str(fingerprint(value.ravel())) if value.size else ""
    return str(value) if isinstance(value, np.generic) else label(value)
