"""Notice rows that are copies of one another, which let a model validate on what it has seen."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from optuna_reshuffle._fitting.data import take
from optuna_reshuffle._fitting.fingerprint import as_text, columns
from optuna_reshuffle._resampling.plan import Plan
from optuna_reshuffle._utils.checks import warn

_MOST_ROWS = 200_000  # in the sample: more notice rarer copies in large tables, and take longer
_MOST_CELLS = 3_000_000  # likewise, for wide tables
_LEAST_SHARE = 0.1  # of rows with a copy: fewer hardly move a score
_LEAST_REPEATED = 30  # different rows with a copy: fewer may be a toy table, or blank rows
_MOST_COPIES = 20  # per row on average: with more, the columns just have few values
_FOLDS_CHECKED = 20  # of fixed folds, to see whether they already keep copies together


def warn_of_copies(plan: Plan) -> None:
    """Warn if many rows repeat, target included, and chance does not explain it."""
    rows = plan.rows
    if rows.groups is not None or 0 in getattr(rows.X, "shape", ()):
        return
    cells = rows.X.nnz if sparse.issparse(rows.X) else math.prod(getattr(rows.X, "shape", ()))
    size = min(rows.n, _MOST_ROWS, max(_MOST_CELLS * rows.n // max(cells, 1), 1000))
    sample = np.sort(np.random.default_rng(0).choice(rows.n, size, replace=False))
    left, right = _half_keys(take(rows.X, sample))
    keys = left + right + (0 if rows.y is None else sum(_half_keys(rows.y[sample], seed=1)))
    counts = np.unique(keys, return_counts=True)[1]
    repeated = np.count_nonzero(counts > 1)
    # A sample holds a row's copy only as often as it holds any row.
    least = max(_LEAST_SHARE * len(counts) * size / rows.n, _LEAST_REPEATED)
    if repeated < least or size > _MOST_COPIES * len(counts):
        return
    # Where rows agree by chance, many more agree on half of the columns. Copies have no such near
    # misses. Nor does chance make every count a multiple of the same number.
    near_misses = len(counts) - max(len(np.unique(left)), len(np.unique(right)))
    if (repeated > 4 * near_misses or np.gcd.reduce(counts) > 1) and _parted(plan, sample, keys):
        warn(
            "Many rows are exact copies of other rows. Copies leak across splits, so scores are "
            "too high and favour models that memorise. Drop them, or pass groups= with one label "
            "for all copies of a row."
        )


def _parted(plan: Plan, sample: NDArray[np.intp], keys: NDArray[np.float64]) -> bool:
    """Whether copies land on both sides of a fold that holds anything out."""
    return plan.holds_out and (
        plan.traits.varies
        or any(
            np.intersect1d(keys[np.isin(sample, train)], keys[np.isin(sample, held)]).size
            for train, held in plan.for_trial(0).folds[:_FOLDS_CHECKED]
        )
    )


def _half_keys(values: Any, seed: int = 0) -> list[NDArray[np.float64]]:
    """Return for each half of the columns one number per row, equal only for equal rows."""
    if sparse.issparse(values):
        table = sparse.csr_array(values, dtype=float).sorted_indices()
        table.data = _levelled(table.data)
        table = table[:, np.unique(table.indices)]
    else:
        table = np.array([_levelled(_numbers(column)) for column in columns(values)], ndmin=2).T
        table = table[:, (table != table[:1]).any(axis=0)]
    factors, half = np.random.default_rng(seed).uniform(1, 2, table.shape[1]), table.shape[1] // 2
    # No matrix product, whose rounding depends on a row's position.
    return [
        np.ravel((table[:, part] * factors[part]).sum(axis=1)) + np.zeros(table.shape[0])
        for part in (slice(half), slice(half, None))
    ]


def _numbers(column: NDArray[Any]) -> NDArray[np.float64]:
    if column.dtype.kind in "fiubmM":
        return column.astype(float)
    codes: dict[str, int] = {}
    return np.array([codes.setdefault(as_text(value), len(codes)) for value in column], dtype=float)


def _levelled(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    """Bring numbers to a similar size, so that none is lost in a sum."""
    fraction, exponent = np.frexp(np.nan_to_num(numbers, nan=-math.e))
    return np.asarray(fraction + math.pi * exponent)
