"""Tell whether neighbouring rows depend on each other, as they do in a time series.

Shuffled splits then let a model look up a row's target among its neighbours. The test fits the
cheap model, and asks whether its errors are alike in one row and the next.

Sorting independent rows by a column makes neighbours alike too, so sorted columns are allowed for.
Only a *clock*, a rising column of dates or whole numbers, is taken for the order of time.
"""

import math
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from optuna_reshuffle._fitting.data import as_text, flat_columns, take
from optuna_reshuffle._gp.kernels import Array, squared_distances
from optuna_reshuffle._leaks.model import STANDARD_ERRORS, errors_of, likeness, targets_of
from optuna_reshuffle._resampling.schemes import Indices
from optuna_reshuffle._resampling.sources import Rows

_MOST_RUNS = 7000  # At most this many runs of three rows are examined, which bounds the time.
_MOST_COLUMNS = 200  # At most this many columns, or classes, are examined.
_MOST_LOOKUPS = 500  # At most this many rows are looked up by their nearest neighbour.
_LEAST_CORRELATION = 0.05  # A weaker correlation between neighbours hardly biases a score.
_LEAST_GAIN = 1 / 6  # Neighbours must raise 1-NN's accuracy by this share of the correlation.
_SORTED = 0.9  # A target counts as sorted if this share of its steps go in one direction.
_TICKS = 20  # A column that rises fewer times than this only sorts the table into sections.
_DATE = re.compile(r"(datetime\.\w+\(|Timestamp\(|Period\()?'?\d{4}\D")


def neighbours_depend(rows: Rows, order: Indices) -> bool:
    """Test the rows in `order`. Neighbours within one group do not count, as they stay together."""
    if rows.y is None or not (rows.classifying or rows.y.dtype.kind in "fiub"):
        return False
    if len(runs := _runs(rows, order, step=1)) <= STANDARD_ERRORS**2:
        return False
    where = np.unique(runs)
    table, countable = standardised(rows.X, where)
    sections = _sections(table)
    steps = np.diff(table, axis=0)[np.diff(sections) == 0]
    rising = ((steps >= 0).all(axis=0) | (steps <= 0).all(axis=0)) & steps.any(axis=0)
    clocks = np.flatnonzero(rising & countable)
    if _depend(rows, runs, has_clock=bool(clocks.size), is_sorted=bool(rising.any())):
        return True
    # Where several series are interleaved, a row's neighbour comes one tick of the clock later.
    ticks = np.count_nonzero(
        np.diff(standardised(rows.X, order[:_MOST_RUNS])[0][:, clocks[:1]], axis=0)
    )
    step = round(len(order[:_MOST_RUNS]) / (ticks + 1))
    runs = _runs(rows, order, step) if clocks.size and step > 1 else runs[:0]
    return len(runs) > STANDARD_ERRORS**2 and _depend(rows, runs, has_clock=True, is_sorted=True)


def has_rising_column(rows: Rows) -> bool:
    """Whether some column rises through the whole table in many steps, as a clock does."""
    steps = np.diff(standardised(rows.X, np.arange(0, rows.n, rows.n // _MOST_RUNS + 1))[0], axis=0)
    return bool(((steps >= 0).all(axis=0) & (np.count_nonzero(steps, axis=0) >= _TICKS)).any())


def _runs(rows: Rows, order: Indices, step: int) -> Indices:
    """Return a sample of runs, each three row numbers that are `step` apart, as (runs, 3)."""
    starts = np.arange(max(len(order) - 2 * step, 0))
    if rows.groups is not None:
        starts = starts[rows.groups[order[starts]] != rows.groups[order[starts + step]]]
    if len(starts) > _MOST_RUNS:
        starts = np.sort(np.random.RandomState(0).choice(starts, _MOST_RUNS, replace=False))
    return np.asarray(order[starts[:, None] + step * np.arange(3)])


def _depend(rows: Rows, runs: Indices, *, has_clock: bool, is_sorted: bool) -> bool:
    where, at = np.unique(runs, return_inverse=True)
    table, at = standardised(rows.X, where)[0], at.reshape(runs.shape)
    labels = rows.labels[where] if rows.classifying and rows.labels is not None else None
    if labels is None:
        targets = standardised(rows.y, where)[0]
        ups = np.sign(targets[at[:, 1]] - targets[at[:, 0]])
        in_order = np.abs(ups.sum(axis=0)) > (2 * _SORTED - 1) * np.abs(ups).sum(axis=0)
        if in_order.any():  # With a clock, it is a running total. Otherwise it was sorted.
            return has_clock
    sections, places = _sections(table).astype(float), where.astype(float)
    errors = errors_of(targets_of(rows, where), list(table.T), [sections], places, least_rows=1)
    (first, second, third), least = errors[at.T], _LEAST_CORRELATION
    if is_sorted and not has_clock:
        # A smooth effect of the sorted column is the same in rows that are close together, and so
        # drops out of their differences. Only dependence makes the nearer of two rows more alike.
        first, second, least = third - second, (third - second) + 2 * (second - first), 5 * least
    found = likeness(first, second)
    # Rows that are sorted by class are alike too, but their features do not give that away.
    return found > least and (
        labels is None or _gain_of_look_up(table, labels) > _LEAST_GAIN * found
    )


def _sections(table: Array) -> Indices:
    """Number the stretches of a table that is sorted by columns with few values, such as region."""
    changes = np.diff(table, axis=0, prepend=table[:1]) != 0
    few = np.flatnonzero(changes.sum(axis=0) < 1.5 * math.sqrt(len(table)))
    keys = [j for j in few if len(np.unique(table[:, j])) == changes[:, j].sum() + 1]
    return np.asarray(np.cumsum(changes[:, keys].any(axis=1)))


def _gain_of_look_up(table: Array, labels: Indices) -> float:
    """Return how much accuracy 1-NN loses when it may not look at the rows around each row."""
    blocks = np.zeros(len(labels), dtype=np.intp)
    for members in map(np.flatnonzero, np.equal.outer(np.unique(labels), labels)):
        blocks[members] = 5 * np.arange(len(members)) // len(members)
    asked = np.arange(0, len(labels), math.ceil(len(labels) / _MOST_LOOKUPS))
    distances = squared_distances(table[asked], table)
    distances[np.arange(len(asked)), asked] = np.inf
    anywhere = labels[distances.argmin(axis=1)] == labels[asked]
    distances[blocks[asked, None] == blocks] = np.inf
    gains = anywhere * 1.0 - (labels[distances.argmin(axis=1)] == labels[asked])
    error = math.sqrt(np.abs(gains).sum())
    return float(gains.mean()) if gains.sum() > STANDARD_ERRORS * error else 0


def standardised(values: Any, where: Indices) -> tuple[Array, NDArray[np.bool_]]:
    """Return these rows as standardised numbers, and which columns are dates or whole numbers.

    A missing value becomes 0, and text becomes its rank.
    """
    values = take(values, where)
    if sparse.issparse(values):
        fullest = np.argsort(-np.diff(values.tocsc().indptr), kind="stable")[:_MOST_COLUMNS]
        values = values[:, np.sort(fullest)].toarray()
    table, countable = [np.zeros(len(where))], [False]
    for column, _ in zip(flat_columns(values), range(_MOST_COLUMNS), strict=False):
        words = False
        if column.dtype.kind not in "fiubmM":
            texts = np.array([as_text(value) or "nan" for value in column], dtype=object)
            try:
                column = texts.astype(float)
            except ValueError:
                column, words = np.unique(texts, return_inverse=True)[1], not _DATE.match(texts[0])
        numbers = np.ma.masked_invalid(column.astype(float))
        countable.append(not words and not (numbers % 1).any())
        numbers /= np.abs(numbers).max()  # so that squares cannot overflow
        table.append(((numbers - numbers.mean()) / numbers.std()).filled(0))
    return np.column_stack(table)[:, 1:], np.array(countable[1:], dtype=bool)
