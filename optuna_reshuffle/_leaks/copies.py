"""Find rows that are copies of one another, which would let a model validate on what it has seen.

Equal rows are not always copies: in a table of a few yes/no columns, all rows have equals. The
difference is that chance also produces near misses, which agree on only some of the columns. So
each row's number of equals is compared with the number that its near misses predict.

Stored studies replay through this code, so the sets that `Copies.codes` gives must never change.
"""

import math
import zlib
from collections.abc import Collection
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import pdtrc

from optuna_reshuffle._fitting.data import as_text, flat_columns
from optuna_reshuffle._resampling.schemes import Indices
from optuna_reshuffle._resampling.sources import Rows

Hashes = NDArray[np.uint64]

_BANDS = 8  # Columns are compared in this many runs, which bounds the time and the memory.
_MOST_SETS = 20_000  # The equals expected by chance are computed for at most this many sets.
_SLACK = 3  # Related columns make rows equal more often than predicted, so allow this factor.
# Copies are assumed if chance gives so many equal rows with a lower probability than this.
_SIGNIFICANCE = 1e-4
_UNUSUAL = 0.01  # A row is unusual if it is expected to have fewer equals than this by chance.
_DISPUTED = 0.13  # Copies disagree on their class at most this share as often as any two rows do.
# If two random rows differ in their target more often than this, skip the test of `_DISPUTED`.
_MANY_TARGETS = 0.9
_FEW_ROWS = 10  # A table with fewer distinct rows is taken for a list of categories.
_MANY_VALUES = 100  # A single column with fewer values than this is taken for categories too.


class Copies:
    """The equal rows of a table, target included, but without the `skipped` columns."""

    def __init__(self, rows: Rows, skipped: Collection[int] = ()) -> None:
        self._n, zero = rows.n, np.zeros(rows.n, dtype=np.uint64)
        bands = _bands(rows.X, rows.n, skip_row_numbers=True, skipped=skipped)
        self._features = sum(bands, zero)
        target = _scrambled(sum(_bands(rows.y, rows.n), zero), salt=-1)
        # For each set of equal rows: its first row, its size, and the size that chance explains.
        self._first, self._sizes = np.empty((2, 0), dtype=np.intp)
        self._by_chance, self._weights = np.empty((2, 0))
        if np.diff(np.sort(self._features + target)).all():
            return
        _, self._first, self._sizes = np.unique(
            self._features + target, return_index=True, return_counts=True
        )
        # In a large table, chance is worked out for the largest sets and a sample of the others.
        # The sets are in the order of their hashes, so the first ones are a random sample.
        largest = np.argsort(-self._sizes, kind="stable")[:_MOST_SETS]
        self._weights = np.zeros(len(self._sizes))  # how many sets each stands for in the test
        self._weights[:_MOST_SETS] = 1
        if self._sizes[largest[-1]] == 1:  # all sets of several rows are among the largest
            self._weights *= len(self._sizes) / len(largest)
            self._weights[self._sizes > 1] = 1
        asked = np.union1d(largest, np.arange(len(largest)))
        first, sizes = self._first[asked], self._sizes[asked]
        expected = _expected_equals(bands, self._features, first, sizes, len(self._sizes))
        blank = self._features[first] == 0  # Rows of only zeros or gaps never count as copies.
        self._by_chance = np.zeros(len(self._sizes))
        self._by_chance[asked] = np.where(blank, sizes, _SLACK * expected)
        # If rows with equal features often differ in class, they are a category, such as a shop,
        # and not copies.
        surprising = np.flatnonzero(sizes - 1 > self._by_chance[asked])
        own, alike = sizes[surprising], _sharing(self._features, first[surprising])
        unlike = 1 - _sharing(target, first).mean() / rows.n  # the chance of another target
        if unlike < _MANY_TARGETS and own @ (alike - own) > _DISPUTED * unlike * own @ (alike - 1):
            self._weights[:] = 0

    @property
    def exist(self) -> bool:
        """Whether there are more sets of some size than chance explains."""
        if len(self._sizes) < _FEW_ROWS:
            return False
        # Where many rows are equal by chance, copies stand out only among the unusual rows.
        size = 2
        while size <= self._sizes.max():
            for most in (_UNUSUAL, size / 4, math.inf):
                among = (self._weights > 0) & (self._by_chance < most)
                found = np.count_nonzero(self._sizes[among] >= size)
                expected = self._weights[among] @ pdtrc(size - 2, self._by_chance[among])
                if found and pdtrc(found - 1, expected) < _SIGNIFICANCE:
                    return True
            size *= 2
        return False

    def codes(self) -> Indices:
        """Return one number per row, which is the same only for a copied row and its equals.

        Equal features suffice for that. Otherwise a model would train on only those equals whose
        target contradicts the row that it is validated on.
        """
        copied = self._features[self._first[self._sizes - 1 > self._by_chance / _SLACK]]
        _, first, which = np.unique(self._features, return_index=True, return_inverse=True)
        is_copied = np.zeros(len(first), dtype=bool)
        is_copied[np.searchsorted(self._features[first], np.sort(copied))] = True
        originals = np.where(is_copied[which], first[which], np.arange(self._n))
        return np.asarray((np.cumsum(originals == np.arange(self._n)) - 1)[originals])


def _expected_equals(
    bands: list[Hashes], features: Hashes, rows: Indices, sizes: Indices, n_sets: int
) -> NDArray[np.float64]:
    """Return for these rows the most equals that any of a few models of chance predicts."""
    n = len(features)
    # First model: all bands are independent. In a band that acts as an id, a row's own set does not
    # count as chance.
    expected = np.full(len(rows), float(n))
    for band in bands:
        n_values = np.count_nonzero(np.diff(np.sort(band))) + 1
        is_id = n_values > max(0.9 * n_sets, _MANY_VALUES * (len(bands) == 1))
        expected *= (_sharing(band, rows) - is_id * sizes) / n
    # Further models: cut the bands in two, and take only the two sides as independent.
    both = _sharing(features, rows)
    for left in accumulate(bands[:-1]):
        only_left, only_right = _sharing(left, rows) - both, _sharing(features - left, rows) - both
        neither = n - both - only_left - only_right
        expected = np.maximum(expected, only_left * only_right / np.maximum(neither, 1))
    return expected


def _sharing(hashes: Hashes, rows: Indices) -> NDArray[np.float64]:
    """Return how many rows of the table have each of these rows' hash."""
    ordered, own = np.sort(hashes), hashes[rows]
    return np.asarray(ordered.searchsorted(own, "right") - ordered.searchsorted(own), float)


def _bands(
    values: Any, n: int, skip_row_numbers: bool = False, skipped: Collection[int] = ()
) -> list[Hashes]:
    """Return a hash of each row's values in each band of columns that is not blank.

    It is a sum to which zeros add nothing, so that sparse and dense tables agree.
    """
    bands = np.zeros((_BANDS, n), dtype=np.uint64)
    if sparse.issparse(values):
        cells = values.tocoo(copy=True)
        cells.sum_duplicates()
        band = cells.col.astype(np.intp) * _BANDS // cells.shape[1]
        np.add.at(bands, (band, cells.row), _scrambled(_bits(cells.data), cells.col))
    elif values is not None:
        table = list(flat_columns(values))
        for j, column in enumerate(table):
            if j not in skipped and not (skip_row_numbers and _numbers_the_rows(column)):
                bands[j * _BANDS // len(table)] += _scrambled(_bits(column), j)
    return [band for band in bands if band.any()]


def _numbers_the_rows(column: NDArray[Any]) -> bool:
    """Whether it is an index that was added to the table, in which even copies differ."""
    if (
        column.dtype.kind not in "fiu"
        or float(column.max()) - float(column.min()) != len(column) - 1
    ):
        return False
    return bool((np.diff(np.sort(column)) == 1).all())


def _bits(column: NDArray[Any]) -> Hashes:
    if column.dtype.kind not in "fiub":
        texts = [value if type(value) is str else as_text(value) for value in column]
        numbers = {text: _number(text) for text in set(texts)}
        column = np.fromiter(map(numbers.get, texts), float, len(texts))
    return np.asarray(np.where(np.isnan(column), 0, column) + np.float64(0), "f8").view(np.uint64)


def _number(text: str) -> float:
    try:
        return float(text or 0)
    except ValueError:
        data = text.encode("utf-8", "surrogatepass")
        return zlib.crc32(data) * 2**20 + zlib.adler32(data) % 2**20 + 0.5


def _scrambled(bits: Hashes, salt: Any) -> Hashes:
    """Spread each value over all 64 bits, in another way for each salt. Zero stays zero."""
    odd = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio
    bits = (bits ^ (bits >> np.uint64(32))) * odd * (2 * np.asarray(salt) + 1).astype(np.uint64)
    bits = (bits ^ (bits >> np.uint64(29))) * odd
    return np.asarray(bits ^ (bits >> np.uint64(32)))
