"""Users' data: sliced by position and hashed, whatever its container."""

import datetime
import hashlib
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import config_context, get_config

from optuna_reshuffle._fitting.rules import Rules
from optuna_reshuffle._resampling.schemes import Indices, encode
from optuna_reshuffle._resampling.sources import Rows
from optuna_reshuffle._utils.labels import label

_BLOCK = 2**16  # Values are hashed this many at a time, which bounds the memory.


Part: TypeAlias = tuple[Any, Any, dict[str, Any]]  # The X, y and metadata of some rows.


@dataclass(frozen=True)
class Data:
    """`metadata` holds the weights and fit parameters; those with one entry per row are sliced.

    Attributes:
        pairwise: Whether X is a precomputed kernel, with a column for each row.
        config: scikit-learn's settings. They belong to a thread, and fits may run in others.
        query_sizes: For a ranker, a function from sorted rows to metadata that slicing cannot give.
    """

    rows: Rows
    metadata: Mapping[str, Any]
    pairwise: bool = False
    config: Mapping[str, Any] = field(default_factory=get_config)
    query_sizes: Callable[[Indices], dict[str, Any]] | None = None

    def settings(self) -> Any:
        return config_context(**self.config)

    def take(self, rows: Indices, train: Indices | None = None) -> Part:
        """Return these rows, for a model that is fitted on `train`, or by default on them."""
        rows = np.sort(rows) if self.query_sizes else rows
        X, y, n = take(self.rows.X, rows), self.rows.target, self.rows.n
        if self.pairwise:
            X = X[:, rows if train is None else train]
        metadata = {k: take(v, rows) if _length(v) == n else v for k, v in self.metadata.items()}
        metadata |= self.query_sizes(rows) if self.query_sizes else {}
        return X, None if y is None else take(y, rows), metadata

    def whole(self) -> Part:
        """Return all rows, without a copy of X."""
        X, everything = self.rows.X, np.arange(self.rows.n)
        without_X = replace(self, rows=replace(self.rows, X=everything), pairwise=False)
        # A new frame over the same columns, so that a step which adds one leaves the user's alone.
        X = X.copy(deep=False) if hasattr(X, "iloc") and hasattr(X, "copy") else X
        return X, *without_X.take(everything)[1:]

    def under(self, rules: Rules) -> "Data":
        if rules.keeps_containers:
            return self
        metadata = dict(self.metadata)
        if _length(metadata.get("sample_weight")):
            metadata["sample_weight"] = np.asarray(metadata["sample_weight"], dtype=float)
        return replace(self, rows=replace(self.rows, target=self.rows.y), metadata=metadata)


def take(values: Any, rows: Indices) -> Any:
    if hasattr(values, "iloc"):
        return values.iloc[rows]
    if isinstance(values, Sequence):
        return [values[row] for row in rows]
    if type(values).__module__.startswith("pyarrow"):
        return values.take(rows)
    return values[rows]


def with_column(X: Any, column: int, rows: Indices) -> Any:
    """Return a copy of a table in which one column has the values of these rows."""
    if sparse.issparse(X):
        chosen = sparse.diags_array(1.0 * (np.arange(X.shape[1]) == column))
        return (X + (X[rows] - X) @ chosen).tocsr()
    if hasattr(X, "with_columns"):
        return X.with_columns(X.to_series(column).gather(rows))
    X = X.copy()
    if hasattr(X, "isetitem"):
        X.isetitem(column, X.iloc[rows, column].array)
    else:
        X[:, column] = X[rows, column]
    return X


def mixed_rows(X: Any, n: int, count: int, rng: np.random.Generator) -> Any:
    """Return rows that no model has seen: each takes every column from one of two real rows."""
    pairs, own = take(X, rng.integers(n, size=2 * count)), np.arange(count)
    if sparse.issparse(X) or isinstance(X, np.ndarray):
        swapped = rng.random(X.shape[1:]) < 0.5
        if sparse.issparse(X):
            return (pairs[:count].multiply(swapped) + pairs[count:].multiply(~swapped)).tocsr()
        return np.where(rng.random(pairs[:count].shape) < 0.5, pairs[:count], pairs[count:])
    for column in range(X.shape[1]):
        source = own + count * (rng.random(count) < 0.5)
        pairs = with_column(pairs, column, np.tile(source, 2))
    return take(pairs, own)


def check_rows(
    X: Any, y: Any, groups: Any, *, classifying: bool | None, keep_column: bool = False
) -> Rows:
    """Refuse only what cannot be split.

    Where `classifying` is None, y is taken for classes if it looks like them. A y of one column
    loses its second axis, unless the estimator needs it and `keep_column` says so.
    """
    X = _indexable(X)
    n = _length(X)
    if n is None:
        raise TypeError(
            "X must be an array, a data frame, a sparse matrix or a list with one entry per row, "
            f"got {type(X).__name__}."
        )
    if n == 0:
        raise ValueError("X has no rows.")
    if classifying and y is None:
        raise ValueError("This classifier requires y to be passed, but the target y is None.")
    array = labels = codes = None
    if y is not None:
        y = _indexable(y)
        array = _array("y", y, n)
        y, labels = _as_given(y, array, keep_column), _labels(array)
        if classifying is None and labels is not None:
            classifying = array.dtype.kind not in "fiu" or labels.max() < max(2, np.sqrt(n))
        if classifying:
            _refuse_gaps("y", array)
    if groups is not None:
        groups = _array("groups", groups, n)
        if groups.ndim != 1:
            raise ValueError(f"groups must have one value per row, got shape {groups.shape}.")
        _refuse_gaps("groups", groups)
        codes = encode(groups)
    return Rows(n, X, array, labels, codes, groups, bool(classifying), y)


def check_data(
    rows: Rows, sample_weight: Any, fit_params: Mapping[str, Any] | None, *, pairwise: bool
) -> Data:
    metadata = dict(fit_params or {})
    if sample_weight is not None and metadata.get("sample_weight") is not None:
        raise ValueError("sample_weight is given twice: as an argument and in fit_params.")
    weights = metadata.pop("sample_weight", None)
    weights = _indexable(weights if sample_weight is None else sample_weight)
    if weights is not None:
        weights = np.full(rows.n, weights) if isinstance(weights, int | float) else weights
        array = _array("sample_weight", weights, rows.n)
        _refuse_gaps("sample_weight", array)  # some boosters would train on them without a word
        plain = isinstance(weights, np.ndarray)
        metadata["sample_weight"] = array.astype(float) if plain else _as_given(weights, array)
    if pairwise:
        X = rows.X if sparse.issparse(rows.X) else np.asarray(rows.X)
        if X.shape != (rows.n, rows.n):
            raise ValueError(f"A precomputed kernel or distance must be square, got {X.shape}.")
        rows = replace(rows, X=X)
    for key, value in metadata.items():
        if _length(indexable := _indexable(value)) == rows.n:
            metadata[key] = indexable
    if get_config()["enable_metadata_routing"] and rows.groups is not None:
        metadata["groups"] = rows.group_values
    return Data(rows, metadata, pairwise)


def _indexable(values: Any) -> Any:
    """Convert only the containers from which `take` could not take rows."""
    if sparse.issparse(values):
        return values.tocsr()
    if hasattr(values, "shape") or isinstance(values, list | tuple | range | str | bytes | Mapping):
        return values
    if hasattr(values, "__array__"):
        return np.asarray(values)
    return list(values) if isinstance(values, Sequence) else values


def _length(values: Any) -> int | None:
    if hasattr(values, "shape"):
        return int(values.shape[0]) if len(values.shape) else None
    return len(values) if isinstance(values, list | tuple | range) else None


def _array(name: str, values: Any, n: int) -> NDArray[Any]:
    """Return a plain array for our own use; a single column loses its second axis."""
    try:
        array = values.toarray() if sparse.issparse(values) else np.asarray(values)
    except ValueError:  # entries of unequal length, such as the tags of sentences
        array = np.fromiter(values, dtype=object)
    if array.ndim == 0 or len(array) != n:
        found = len(array) if array.ndim else repr(values)
        raise ValueError(f"X has {n} rows but {name} has {found}; they must be equally long.")
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.dtype == object:  # nullable and categorical columns arrive like this
        kinds = set(map(type, array.flat))
        scalars = all(issubclass(kind, int | float | str | np.generic) for kind in kinds)
        if scalars and not all(issubclass(kind, str) for kind in kinds) and not _gaps(array).any():
            array = np.array(array.tolist())
    return np.asarray(array)


def _as_given(values: Any, array: NDArray[Any], keep_column: bool = False) -> Any:
    """Return the user's container, with a single column flattened and object numbers converted."""
    if array.ndim == 1 and len(getattr(values, "shape", ())) == 2 and not keep_column:
        if hasattr(values, "iloc"):
            values = values.iloc[:, 0]
        else:
            values = values.to_series() if hasattr(values, "to_series") else array
    elif array.ndim == 1 and isinstance(values, list | tuple) and not keep_column:
        nested = array.dtype != object and np.ndim(values[0])
        values = array.tolist() if nested else values
    if array.dtype.kind in "fiub":  # numbers that are held as objects
        if hasattr(values, "infer_objects"):
            return values.infer_objects()
        if isinstance(values, np.ndarray):
            return array.reshape(values.shape)
    return values


def _labels(y: NDArray[Any]) -> Indices | None:
    """Return class codes, if y could be one column of classes."""
    if y.ndim != 1 or (y.dtype.kind == "f" and np.any(np.abs(np.modf(y)[0]) > 0)):
        return None
    try:
        return encode(y)
    except TypeError:  # lists or dicts
        return None


def _refuse_gaps(name: str, array: NDArray[Any]) -> None:
    if (gaps := _gaps(array)).any():
        raise ValueError(
            f"{name} contains NaN, infinity or missing values, first in row "
            f"{np.argwhere(gaps)[0][0]}. Drop or fill those rows."
        )


def _gaps(array: NDArray[Any]) -> NDArray[np.bool_]:
    if array.dtype == object and set(map(type, array.flat)) != {str}:
        return np.asarray(np.vectorize(is_gap, otypes=[bool])(array))
    return ~np.isfinite(array) if array.dtype.kind in "fmM" else np.zeros(len(array), dtype=bool)


def is_gap(value: Any) -> bool:
    if value is None or type(value).__name__ == "NAType":
        return True
    return not isinstance(value, np.ndarray) and bool(value != value)


def fingerprint(values: Any) -> str | None:
    """Hash the values. Studies store the result, so it must never change for the same values."""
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
    numbers += 0.0  # -0.0 becomes 0.0
    numbers[np.isnan(numbers)] = np.nan  # all NaNs get the same bits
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
