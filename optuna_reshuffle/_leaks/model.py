"""The cheap model that all checks share, and the test of whether its errors are alike in two rows.

It is linear in a curve of each column and in the common levels of each category. So it takes out
the columns' plain effects in milliseconds, and cannot learn single rows by heart.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.linalg import solve
from scipy.stats import rankdata

from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._resampling.schemes import Indices
from optuna_reshuffle._resampling.sources import Rows

STANDARD_ERRORS = 3.3  # An effect must be this clear. Chance reaches it once in 2,000 tables.
_ROWS_PER_TERM = 10  # With fewer rows for each term, the model would explain its own errors away.
_MOST_TERMS = 300  # This bounds the time.
_DEGREE = 3  # A column's curve is a polynomial of its ranks, of at most this degree.
_TREND_DEGREE = 8  # The curve through time may have this degree.
_LEVEL_ROWS = 30  # A level gets a term of its own if it has this many rows.
_MOST_CLASSES = 30  # Only the commonest so many classes are looked at.


def targets_of(rows: Rows, where: Indices) -> Array:
    """Return the target of these rows, as a column for each class or as ranks."""
    if rows.classifying and rows.labels is not None:
        labels = rows.labels[where]
        commonest = np.argsort(-np.bincount(labels), kind="stable")[:_MOST_CLASSES]
        return np.asarray(1.0 * (labels[:, None] == commonest))
    targets = np.nan_to_num(rows.y[where].astype(float).reshape(len(where), -1))
    return np.asarray(rankdata(targets, axis=0) / len(where))


def errors_of(
    targets: Array,
    numbers: Sequence[Array],
    categories: Sequence[Array] = (),
    trend: Array | None = None,
    train: Indices | None = None,
    least_rows: int = _LEVEL_ROWS,
) -> Array:
    """Fit the model on the `train` rows, by default all, and return its errors on all rows."""
    train = np.arange(len(targets)) if train is None else train
    room = min(len(train) // _ROWS_PER_TERM, _MOST_TERMS)
    terms = [] if trend is None else [_curve(trend, train, min(_TREND_DEGREE, room // 2))]
    for codes in categories:
        levels, counts = np.unique(codes[train], return_counts=True)
        terms.append(codes[:, None] == levels[counts >= least_rows])
    degree = min(room // max(len(numbers), 1) - 1, _DEGREE)
    terms += [_curve(values, train, max(degree, 0)) for values in numbers[:room]]
    design = np.hstack([np.zeros((len(targets), 1)), *terms])[:, : 2 * _MOST_TERMS]
    design, targets = design - design[train].mean(axis=0), targets - targets[train].mean(axis=0)
    gram = design[train].T @ design[train] + 1e-6 * np.eye(design.shape[1])
    errors = targets - design @ solve(gram, design[train].T @ targets[train], assume_a="pos")
    return np.asarray(errors.round(6), dtype=float)  # an exact fit leaves only rounding errors


def _curve(values: Array, train: Indices, degree: int) -> Array:
    """Return the values and polynomials of their ranks, which stay flat beyond `train`."""
    known, counts = np.unique(values[train][np.isfinite(values[train])], return_counts=True)
    if len(known) < 2:
        return np.empty((len(values), 0))
    ranks = np.interp(values, known, (2 * np.cumsum(counts) - counts) / counts.sum() - 1)
    plain = np.interp(values, known[[0, -1]], [-1, 1])
    curve = legvander(ranks, min(degree, len(known) - 2))[:, 1:]
    return np.asarray(np.nan_to_num(np.column_stack([plain, curve])))


def likeness(first: Array, second: Array) -> float:
    """Return the slope of `second` on `first`, or 0 if it could be chance. Each row is one pair."""
    products = (first * second).sum(axis=1)
    # The error is taken from the products themselves, since a rare class makes them heavy-tailed.
    found, error = float(products.sum()), math.sqrt(np.square(products).sum())
    return found / float(np.square(first).sum()) if found > STANDARD_ERRORS * error else 0.0


def sameness(values: Array, first: Indices, second: Indices) -> float:
    """Return 1 if the values are equal within these pairs of rows, and about 0 if unrelated."""
    gaps = np.square(values[first] - values[second]).reshape(len(first), -1).sum(axis=1)
    gaps, total = gaps[~np.isnan(gaps)], np.nansum(np.square(values - _mean(values)))
    return float(1 - gaps.mean() * len(values) / total / 2) if len(gaps) and total else 0.0


def _mean(values: Array) -> Array:
    return np.asarray(np.nansum(values, axis=0) / np.maximum(np.isfinite(values).sum(axis=0), 1))
