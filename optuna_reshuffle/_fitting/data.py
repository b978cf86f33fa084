"""Users' data: checked once, and sliced by position whatever its container."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from optuna_reshuffle._resampling.schemes import Indices, encode
from optuna_reshuffle._resampling.sources import Rows


@dataclass(frozen=True)
class Data:
    """`metadata` holds the weights and fit parameters; those with one entry per row are sliced."""

    rows: Rows
    metadata: Mapping[str, Any]
    pairwise: bool = False

    def take(self, rows: Indices, train: Indices) -> tuple[Any, Any, dict[str, Any]]:
        """Return X, y and metadata of `rows`, for a model that is fitted on `train`."""
        X, y, n = take(self.rows.X, rows), self.rows.y, self.rows.n
        if self.pairwise:
            X = X[:, train]
        metadata = {k: take(v, rows) if _length(v) == n else v for k, v in self.metadata.items()}
        return X, None if y is None else y[rows], metadata


def take(values: Any, rows: Indices) -> Any:
    if hasattr(values, "iloc"):
        return values.iloc[rows]
    if isinstance(values, list | tuple | range):
        return [values[row] for row in rows]
    if type(values).__module__.startswith("pyarrow"):
        return values.take(rows)
    return values[rows]


def check_rows(X: Any, y: Any, groups: Any, *, classifying: bool | None) -> Rows:
    """Check the data. Where `classifying` is None, y is taken for classes if it looks like them."""
    if sparse.issparse(X):
        X = X.tocsr()
    elif not hasattr(X, "shape") and hasattr(X, "__array__"):
        X = np.asarray(X)
    n = _length(X)
    if n is None:
        raise TypeError(
            "X must be an array, a data frame, a sparse matrix or a list with one entry per row, "
            f"got {type(X).__name__}."
        )
    if n == 0:
        raise ValueError("X has no rows.")
    y, groups = _column("y", y, n), _column("groups", groups, n)
    if groups is not None and groups.ndim != 1:
        raise ValueError(f"groups must have one value per row, got shape {groups.shape}.")
    discrete = y is not None and y.ndim == 1 and (y.dtype.kind != "f" or np.all(y == np.round(y)))
    if classifying and y is None:
        raise ValueError("This classifier requires y to be passed, but the target y is None.")
    if classifying and y is not None and y.ndim == 1 and not discrete:
        raise ValueError("Unknown label type: y is continuous, but the estimator is a classifier.")
    labels = encode(y) if y is not None and discrete else None
    if classifying is None and labels is not None and y is not None:
        classifying = y.dtype.kind not in "fiu" or labels.max() < max(2, np.sqrt(n))
    codes = None if groups is None else encode(groups)
    return Rows(n, X, y, labels, codes, groups, bool(classifying))


def check_data(
    rows: Rows, sample_weight: Any, fit_params: Mapping[str, Any] | None, *, pairwise: bool
) -> Data:
    metadata = dict(fit_params or {})
    if sample_weight is not None and metadata.get("sample_weight") is not None:
        raise ValueError("sample_weight is given twice: as an argument and in fit_params.")
    weights = metadata.pop("sample_weight", None)
    weights = _column("sample_weight", weights if sample_weight is None else sample_weight, rows.n)
    if weights is not None:
        if weights.ndim != 1 or weights.dtype.kind not in "fiub":
            raise ValueError("sample_weight must be one number per row.")
        if weights.min() < 0 or weights.max() == 0:
            raise ValueError("sample_weight must not be negative, and the weights not all zero.")
        metadata["sample_weight"] = weights.astype(float)
    if pairwise:
        X = rows.X if sparse.issparse(rows.X) else np.asarray(rows.X)
        if X.shape != (rows.n, rows.n):
            raise ValueError(f"A precomputed kernel or distance must be square, got {X.shape}.")
        rows = Rows(**{**vars(rows), "X": X})
    return Data(
        rows, {k: v.tocsr() if sparse.issparse(v) else v for k, v in metadata.items()}, pairwise
    )


def _length(values: Any) -> int | None:
    if hasattr(values, "shape"):
        return int(values.shape[0]) if len(values.shape) else None
    return len(values) if isinstance(values, list | tuple | range) else None


def _column(name: str, values: Any, n: int) -> NDArray[Any] | None:
    """Return a plain array without gaps; a single column loses its second axis."""
    if values is None:
        return None
    array = values.toarray() if sparse.issparse(values) else np.asarray(values)
    if array.ndim == 0 or len(array) != n:
        found = len(array) if array.ndim else repr(values)
        raise ValueError(f"X has {n} rows but {name} has {found}; they must be equally long.")
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.dtype == object:  # nullable and categorical columns arrive like this
        gaps = np.vectorize(_is_gap, otypes=[bool])(array)
        if not gaps.any() and not all(isinstance(value, str) for value in array.flat):
            array = np.array(array.tolist())
    else:
        gaps = ~np.isfinite(array) if array.dtype.kind in "fmM" else np.zeros(n, dtype=bool)
    if gaps.any():
        raise ValueError(
            f"{name} contains NaN, infinity or missing values, first in row "
            f"{np.argwhere(gaps)[0][0]}. Drop or fill those rows."
        )
    return np.asarray(array)


def _is_gap(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)
