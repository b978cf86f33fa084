"""Many folds in little memory, and the hash by which a study knows them."""

import hashlib
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

_Side = NDArray[np.intp]


class Folds(Sequence[tuple[_Side, _Side]]):
    """Folds that are built on access, each time anew.

    A training side of None stands for all other rows. Written out, those of leave-one-out would
    take memory that grows with the square of the rows.
    """

    def __init__(self, n_rows: int, pairs: Iterable[tuple[_Side | None, _Side]]) -> None:
        self.n_rows, self.pairs = n_rows, list(pairs)

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return Folds(self.n_rows, self.pairs[index])
        train, validation = self.pairs[index]
        return others(self.n_rows, validation) if train is None else train.copy(), validation.copy()

    @cached_property
    def hash(self) -> str:
        return hash_folds(self)


def others(n_rows: int, rows: _Side) -> _Side:
    kept = np.ones(n_rows, dtype=bool)
    kept[rows] = False
    return np.flatnonzero(kept)


def compact(folds: Sequence[tuple[_Side, _Side]]) -> Sequence[tuple[_Side | None, _Side]]:
    """Return the pairs as they are kept, without building any training side."""
    return folds.pairs if isinstance(folds, Folds) else folds


def hash_folds(folds: Iterable[tuple[_Side, _Side]]) -> str:
    digest = hashlib.sha256()
    for pair in folds:
        for side in pair:
            digest.update(len(side).to_bytes(8, "little"))
            digest.update(np.ascontiguousarray(side, dtype="<i8").data)
    return digest.hexdigest()[:16]
