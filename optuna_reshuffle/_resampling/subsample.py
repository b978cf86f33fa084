"""A part of a split's rows, for trials that cannot afford them all.

Stored studies replay through this code, so the rows that a `Subsample` gives must never change.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import RandomState

from optuna_reshuffle._resampling.plan import Plan, Split
from optuna_reshuffle._resampling.schemes import Indices, encode
from optuna_reshuffle._resampling.sources import Rows
from optuna_reshuffle._utils.seeds import Stream, derive

_PER_CLASS = 10  # rows kept at least: more spare rare classes, and distort the classes' shares
_LEAST_GROUPS = 5  # likewise, so that early stopping can still hold some out
# At most, whatever the training rows, so that scores compare. More are more precise, and slower.
_VALIDATION_ROWS = 10_000
_FOR_RARE_CLASSES = 5  # times as many at most, with the same trade-off


@dataclass(frozen=True)
class Subsample:
    """The shares of each fold's two sides that are kept, and the seed of the training rows."""

    train: float
    validation: float
    seed: int

    @classmethod
    def of(cls, plan: Plan, share: float, position: int) -> "Subsample | None":
        """Return the subsample that trains on this share, or None if that is the whole split."""
        wanted = min(plan.enough_rows(_VALIDATION_ROWS), _FOR_RARE_CLASSES * _VALIDATION_ROWS)
        validation = min(wanted / plan.fold_sizes[1], 1.0)
        if share == validation == 1:
            return None
        return cls(share, validation, derive(plan.seed, Stream.SUBSAMPLE, position))

    def apply(self, split: Split, rows: Rows) -> Split:
        # Trials that share a fold keep sharing its validation rows, so that their scores compare.
        folds = [
            (thin(train, self.train, self.seed, rows), thin(validation, self.validation, 0, rows))
            for train, validation in split.folds
        ]
        return Split(split.seed, folds)


def thin(within: Indices, share: float, seed: int, rows: Rows) -> Indices:
    """Return a random share of these rows in their order, with whole groups and every class."""
    if share >= 1:
        return within
    labels = rows.labels[within] if rows.classifying and rows.labels is not None else None
    labels = np.zeros(len(within), dtype=np.intp) if labels is None else labels
    counts, rng = np.bincount(labels), RandomState(seed)
    if rows.groups is None:
        keys, kept = rng.random_sample(len(within)), np.zeros(len(within), dtype=bool)
        quotas = np.maximum(np.round(share * counts), np.minimum(counts, _PER_CLASS)).astype(int)
    else:
        groups = encode(rows.groups[within])
        keys = rng.permutation(groups.max() + 1)[groups]
        last = int(np.searchsorted(np.cumsum(np.bincount(keys)), share * len(within)))
        kept, quotas = keys <= max(last, _LEAST_GROUPS - 1), np.minimum(counts, _PER_CLASS)
    by_class = np.argsort(labels.astype(np.min_scalar_type(len(counts))), kind="stable")
    for members, quota in zip(np.split(by_class, np.cumsum(counts)[:-1]), quotas, strict=True):
        if quota:
            own = keys[members]
            kept[members[own <= np.partition(own, quota - 1)[quota - 1]]] = True
    return within[kept if rows.groups is None else np.isin(keys, np.unique(keys[kept]))]
