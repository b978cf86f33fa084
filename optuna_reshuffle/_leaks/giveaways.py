"""Find columns that give the target away: row numbers, and what was recorded after the outcome."""

import numpy as np

from optuna_reshuffle._leaks.frame import ID_WORDS, Feature, Frame
from optuna_reshuffle._leaks.model import sameness, targets_of
from optuna_reshuffle._resampling.schemes import Indices
from optuna_reshuffle._resampling.sources import Rows

_OF_CLASSES = 0.97  # Rows that are next to each other in the column agree this well on their class,
_OF_NUMBERS = 0.9999  # or this well on their number.
_INDEX_WORDS = r"^(unnamed \d+|index|level 0|row ?(names?|number|id)?)$"
_TARGET_NAMES = "target", "label", "y", "class"


def the_target_itself(frame: Frame, name: object) -> str | None:
    """Return the column that has the target's values, and its name or a target's usual one."""
    for own in {str(name), *_TARGET_NAMES} & set(frame.names):
        if np.array_equal(frame.feature(own).cells.values, frame.rows.y):
            return own
    return None


def find_giveaway(frame: Frame, among: list[Feature], where: Indices) -> str | None:
    """Return a column from which alone the target of these rows nearly follows."""
    found = {}
    targets, places = targets_of(frame.rows, where), np.arange(len(where) - 1)
    for feature in among:
        order = np.argsort(feature.at(where), kind="stable")  # the sample's order is random
        found[feature.name] = sameness(targets, order[places], order[places + 1])
    if not targets.var(axis=0).any():  # a constant follows from anything
        return None
    least = _OF_NUMBERS
    if frame.rows.classifying:  # even a perfect column has one border between each two classes
        borders = (targets.shape[1] - 1) / len(where) / max(float(targets.var(axis=0).sum()), 1e-9)
        least = max(_OF_CLASSES - borders, 0.7)
    best = max(found, key=found.__getitem__, default=None)
    return best if best and found[best] >= least else None


def row_numbers(frame: Frame) -> list[str]:
    """Return the columns of whole numbers that all differ, and that only number the rows."""
    return [
        feature.name
        for feature in frame.features
        if feature.is_whole
        and len(np.unique(feature.at(frame.sample))) == len(frame.sample)
        and _numbers_the_rows(feature, frame.rows)
    ]


def _numbers_the_rows(feature: Feature, rows: Rows) -> bool:
    """It is a saved index, or it counts without many gaps and is an id or sorts the classes."""
    if feature.is_named(_INDEX_WORDS) or not feature.words.strip():
        return True
    if np.ptp(values := feature.at()) > 2 * rows.n:
        return False
    if rows.classifying and rows.labels is not None:
        n_borders = np.count_nonzero(np.diff(rows.labels[values.argsort()]))
        return feature.is_named(ID_WORDS) or bool(n_borders == rows.labels.max())
    return feature.is_named(ID_WORDS)
