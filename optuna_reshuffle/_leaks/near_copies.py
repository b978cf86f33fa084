"""Find rows that are nearly copies: with an id of their own, with a little noise, or from SMOTE.

Stored studies replay through `codes` and `parents`, so their results must never change.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from optuna_reshuffle._fitting.data import flat_columns, take
from optuna_reshuffle._gp.kernels import Array, squared_distances
from optuna_reshuffle._leaks.copies import Copies
from optuna_reshuffle._leaks.model import errors_of, likeness, targets_of
from optuna_reshuffle._leaks.neighbours import standardised
from optuna_reshuffle._resampling.schemes import Indices, encode
from optuna_reshuffle._resampling.sources import Rows

_LEAST_ROWS = 100
_SAMPLE = 1000  # The checks look at this many rows.
_DIMENSIONS = 12  # Distances are measured in this many random directions.
_RADII = 0.001, 0.003, 0.01, 0.03  # These are tried, in standard deviations of each column.
_PLATEAU = 0.8  # Of the pairs within three times the radius, this share must lie within it.
_ALIKE = 0.5  # The errors of those pairs must correlate by this much.
# A made-up row lies between two others. One is among its 30 nearest rows, and one among its 400.
_NEIGHBOURS, _FURTHEST = 30, 400
_ASKED = 60  # So many rows of a class show whether it has made-up ones.
_MADE_UP = 0.1  # It has if this share of them are.
_STRAIGHT = 1 - 1e-7  # From this cosine on, three rows lie on one line.
_MOST_ROWS = 50_000  # Larger classes are not searched for made-up rows.


class NearCopies:
    """Rows that differ only in an id, or by far less than all other rows do."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows

    @cached_property
    def exist(self) -> bool:
        rows = self._rows
        if (
            rows.n < _LEAST_ROWS
            or rows.y is None
            or len(getattr(rows.X, "shape", ())) != 2
            or sparse.issparse(rows.X)
        ):
            return False
        return bool(self._without_ids and self._without_ids.exist) or bool(self._radius)

    def codes(self) -> Indices:
        """Return one number per row, which is the same for a row and its near copies."""
        if self._without_ids and self._without_ids.exist:
            return self._without_ids.codes()
        points = self._points(np.arange(self._rows.n))[0]
        _, first, which = np.unique(points[:, 0].round(9), return_index=True, return_inverse=True)
        pairs = KDTree(points[first]).query_pairs(self._radius, output_type="ndarray")
        links = sparse.coo_array((np.ones(len(pairs)), pairs.T), shape=(len(first),) * 2)
        return encode(connected_components(links, directed=False)[1][which])

    @cached_property
    def _some(self) -> list[Any]:
        """The columns of rows from all over the table."""
        rows = np.random.RandomState(0).permutation(self._rows.n)[:_SAMPLE]
        return list(flat_columns(take(self._rows.X, rows)))

    @cached_property
    def _is_id(self) -> Any:
        """Which columns hold whole numbers or strings that all differ."""
        countable = [
            c.dtype.kind in "iu"
            or (c.dtype.kind == "f" and not (np.nan_to_num(c) % 1).any())
            or isinstance(c[0], str)
            for c in self._some
        ]
        return np.array(
            [
                own and len(set(c.tolist())) == len(c)
                for own, c in zip(countable, self._some, strict=True)
            ]
        )

    @cached_property
    def _without_ids(self) -> Copies | None:
        if not self._is_id.any() or self._is_id.all():
            return None
        return Copies(self._rows, skipped=np.flatnonzero(self._is_id).tolist())

    @cached_property
    def _radius(self) -> float:
        """Return the distance within which rows are near copies, or 0 if there is no such gap."""
        rows, where = self._rows, self._slice()
        points, table = self._points(
            np.concatenate([where, np.arange(0, rows.n, rows.n // _SAMPLE + 1)])
        )
        _, distinct = np.unique(points[: len(where), 0].round(9), return_index=True)
        pairs = KDTree(points[distinct]).query_pairs(3 * max(_RADII), output_type="ndarray")
        first, second = distinct[pairs.T]
        distances = np.linalg.norm(points[first] - points[second], axis=1)
        for radius in _RADII:
            near = distances <= radius
            if near.sum() >= max(_PLATEAU * np.sum(distances <= 3 * radius), len(where) / 50, 12):
                errors = errors_of(targets_of(rows, where), list(table[: len(where)].T))
                if likeness(errors[first[near]], errors[second[near]]) >= _ALIKE:
                    return 2 * radius
        return 0.0

    def _slice(self) -> Indices:
        """Return rows that are next to each other in one column. A sample would part the copies."""
        counts = [len(set(c.tolist())) * (c.dtype.kind in "fiu") for c in self._some]
        varied = int(np.argmax(np.where(self._is_id, -1, counts)))
        if self._rows.n <= 2 * _SAMPLE or not counts[varied]:
            return np.arange(min(self._rows.n, 2 * _SAMPLE))
        column = next(c for j, c in enumerate(flat_columns(self._rows.X)) if j == varied)
        middle = self._rows.n // 2 - _SAMPLE, self._rows.n // 2 + _SAMPLE
        return np.sort(np.argpartition(column, middle)[slice(*middle)])

    def _points(self, where: Indices) -> tuple[Array, Array]:
        """Return these rows in random directions, and in their standardised columns."""
        table = standardised(self._rows.X, where)[0]
        table = table[:, ~self._is_id[: table.shape[1]]]
        directions = np.random.RandomState(0).normal(size=(table.shape[1], _DIMENSIONS))
        return table @ directions / np.sqrt(max(directions.size, 1)), table


class MadeUpRows:
    """Rows that SMOTE has put on the line between two real rows of their class."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows

    @cached_property
    def classes(self) -> list[int]:
        """The classes that have such rows. If all have, the columns merely depend on each other."""
        rows = self._rows
        if not rows.classifying or rows.labels is None or sparse.issparse(rows.X):
            return []
        sizes = np.bincount(rows.labels)
        if (
            len(getattr(rows.X, "shape", ())) != 2
            or rows.n < _LEAST_ROWS
            or not 1 < len(sizes) <= 10
            or sizes.max() > _MOST_ROWS
        ):
            return []
        found = []
        for label in np.flatnonzero(sizes > _NEIGHBOURS).tolist():
            points = self._points(label)[1]
            asked = np.arange(0, len(points), len(points) // _ASKED + 1)
            if points.shape[1] >= 3 and np.mean(_between(points, asked) >= 0) >= _MADE_UP:
                found.append(label)
        return found if len(found) < np.sum(sizes > _NEIGHBOURS) else []

    def parents(self) -> Indices:
        """Return for each made-up row its own position, and those of its two real rows."""
        found = []
        for label in self.classes:
            members, points = self._points(label)
            blocks = np.array_split(np.arange(len(points)), len(points) // _ASKED + 1)
            beside = np.concatenate([_between(points, block) for block in blocks])
            real = np.flatnonzero(beside < 0)
            for row in np.flatnonzero(beside >= 0):
                cosines = _directions(points[real] - points[row]) @ _directions(
                    points[beside[row]] - points[row]
                )
                found.append(members[[row, real[cosines.argmax()], real[cosines.argmin()]]])
        return np.array(found, dtype=np.intp).reshape(-1, 3)

    def _points(self, label: int) -> tuple[Indices, Array]:
        """Return a class's rows, and their values in the columns that are not whole numbers."""
        members = np.flatnonzero(self._rows.labels == label)
        columns = [c for c in flat_columns(take(self._rows.X, members)) if c.dtype.kind == "f"]
        columns = [c for c in columns[:200] if np.isfinite(c).all() and (c % 1).any()]
        # Each made-up row has values of its own, which rules out prices and others on a grid.
        columns = [c for c in columns if len(np.unique(c)) > _MADE_UP * len(c)]
        points = np.array(columns, dtype=float).reshape(-1, len(members)).T
        return members, (points - points.min(axis=0)) / np.ptp(points, axis=0)


def _between(points: Array, asked: Indices) -> Indices:
    """Return for each asked row one of two rows that it lies exactly between, or else -1."""
    distances = squared_distances(points[asked], points)
    count = min(_FURTHEST, len(points) - 1)
    nearest = np.argpartition(distances, (_NEIGHBOURS, count), axis=1)[:, : count + 1]
    steps = points[nearest] - points[asked, None]
    # Rows on a grid, such as rounded ones, are often in line in a few of their columns.
    directions = _directions(steps) * (np.count_nonzero(steps, axis=2) >= 3)[..., None]
    cosines = (directions[:, :_NEIGHBOURS] @ directions.transpose(0, 2, 1)).min(axis=2)
    found = nearest[np.arange(len(asked)), cosines.argmin(axis=1)]
    return np.where(cosines.min(axis=1) < -_STRAIGHT, found, -1)


def _directions(steps: Array) -> Array:
    return np.asarray(steps / np.maximum(np.linalg.norm(steps, axis=-1, keepdims=True), 1e-300))
