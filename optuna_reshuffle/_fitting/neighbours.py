"""Tell whether neighbouring rows depend on each other, as they do in a time series.

Shuffled splits then let a model look up a row's target among its neighbours. The test is whether
the part of the target that a simple model leaves unexplained is alike in one row and the next.
"""

import math
from typing import Any

import numpy as np
from numpy.polynomial.legendre import legvander
from numpy.typing import NDArray
from scipy import sparse

from optuna_reshuffle._fitting.data import take
from optuna_reshuffle._fitting.fingerprint import as_text, flat_columns
from optuna_reshuffle._gp.kernels import Array, squared_distances
from optuna_reshuffle._resampling.schemes import Indices
from optuna_reshuffle._resampling.sources import Rows

_MOST_PAIRS, _MOST_COLUMNS, _MOST_LOOKUPS = (
    10_000,
    200,
    500,
)  # that are looked at, which bounds the time
_LEAST_CORRELATION = 0.05  # below this, neighbours hardly flatter a score
# The share of the correlation that a look-up must gain in accuracy. A table that is nearly sorted
# by class has a high correlation too, but its features hardly reveal which rows are neighbours.
_LEAST_GAIN = 1 / 6
_STANDARD_ERRORS = 3.3  # by which it must exceed zero: independent rows do so once in 2,000 tables
_SORTED = 0.9  # the share of steps in one direction from which a target counts as sorted
_TREND_DEGREE = 8  # of the curve that stands for the effect of a feature by which rows are sorted


def neighbours_depend(rows: Rows, order: Indices) -> bool:
    """Test the rows in `order`. Neighbours within one group do not count, as they stay together."""
    if rows.y is None or not (rows.classifying or rows.y.dtype.kind in "fiub"):
        return False
    pairs = np.column_stack([order[:-1], order[1:]])
    if rows.groups is not None:
        pairs = pairs[rows.groups[pairs[:, 0]] != rows.groups[pairs[:, 1]]]
    if len(pairs) <= _STANDARD_ERRORS**2:
        return False
    sample = _some(pairs)
    if rows.classifying and rows.labels is not None:
        labels = rows.labels[sample.ravel()]
        if np.count_nonzero(np.diff(rows.labels[order])) < 2 * (rows.labels.max() + 1):
            return False  # sorted by class
        commonest = np.argsort(-np.bincount(labels), kind="stable")[:_MOST_COLUMNS]
        found = _correlation(_unexplained(rows, sample, labels[:, None] == commonest))
        return found > 0 and _gain_of_look_up(rows, np.unique(sample)) > _LEAST_GAIN * found
    targets = _numbers(rows.y, sample.ravel())
    steps = np.sign(targets[1::2] - targets[::2])
    unsorted = np.abs(steps.sum(axis=0)) < (2 * _SORTED - 1) * np.abs(steps).sum(axis=0)
    targets = targets.clip(*np.quantile(targets, [0.01, 0.99], axis=0))  # tame a few outliers
    return (
        bool(unsorted.any()) and _correlation(_unexplained(rows, sample, targets[:, unsorted])) > 0
    )


def _some(pairs: Indices) -> Indices:
    if len(pairs) <= _MOST_PAIRS:
        return pairs
    return pairs[np.sort(np.random.RandomState(0).choice(len(pairs), _MOST_PAIRS, replace=False))]


def _unexplained(rows: Rows, pairs: Indices, targets: NDArray[Any]) -> Array:
    """Return what is left of the targets after a linear model of the features and a slow trend."""
    room, where = len(pairs) // 10, pairs.ravel()  # more terms would explain the dependence away
    trend = legvander(2 * where / rows.n - 1, min(_TREND_DEGREE, room // 2))
    terms = np.hstack([trend, _numbers(rows.X, where)[:, :room]])
    left = targets - terms @ np.linalg.lstsq(terms, targets, rcond=None)[0]
    return np.asarray(left.round(9), dtype=float)  # an exact fit leaves only rounding errors


def _correlation(values: Array) -> float:
    """Return the correlation within pairs of successive values, or 0 if it is negligible."""
    values = values - values.mean(axis=0)
    products = (values[::2] * values[1::2]).sum(axis=1)
    # The error is taken from the products themselves, since a rare class makes them heavy-tailed.
    error = math.sqrt(np.square(products).sum())
    found, most = float(products.sum()), float(np.square(values).sum()) / 2
    return found / most if found > max(_LEAST_CORRELATION * most, _STANDARD_ERRORS * error) else 0


def _gain_of_look_up(rows: Rows, where: Indices) -> float:
    """Return the accuracy that copying the most similar row's class owes to a row's own block."""
    assert rows.labels is not None
    table, labels = _numbers(rows.X, where), rows.labels[where]
    blocks = np.zeros(len(where), dtype=np.intp)
    for members in map(np.flatnonzero, np.equal.outer(np.unique(labels), labels)):
        blocks[members] = 5 * np.arange(len(members)) // len(members)
    asked = np.arange(0, len(where), math.ceil(len(where) / _MOST_LOOKUPS))
    distances = squared_distances(table[asked], table)
    distances[np.arange(len(asked)), asked] = np.inf
    anywhere = labels[distances.argmin(axis=1)] == labels[asked]
    distances[blocks[asked, None] == blocks] = np.inf
    gains = anywhere * 1.0 - (labels[distances.argmin(axis=1)] == labels[asked])
    error = math.sqrt(np.abs(gains).sum())
    return float(gains.mean()) if gains.sum() > _STANDARD_ERRORS * error else 0


def _numbers(values: Any, where: Indices) -> Array:
    """Return these rows as standardised numbers, with 0 where one is missing. Text is ranked."""
    values = take(values, where)
    if sparse.issparse(values):
        fullest = np.argsort(-np.diff(values.tocsc().indptr), kind="stable")[:_MOST_COLUMNS]
        values = values[:, np.sort(fullest)].toarray()
    table = [np.zeros(len(where))]
    for column, _ in zip(flat_columns(values), range(_MOST_COLUMNS), strict=False):
        if column.dtype.kind not in "fiubmM":
            texts = np.array([as_text(value) or "nan" for value in column], dtype=object)
            try:
                column = texts.astype(float)
            except ValueError:
                column = np.unique(texts, return_inverse=True)[1]
        numbers = np.ma.masked_invalid(column.astype(float))
        numbers /= np.abs(numbers).max()  # so that squares cannot overflow
        table.append(((numbers - numbers.mean()) / numbers.std()).filled(0))
    return np.column_stack(table)[:, 1:]
