"""Find a column that names entities, such as customers, each of which has several rows.

Rows of one entity have alike errors, so a model that has seen some of them seems better than it is
on a new one. The same is true of a category such as a zip code, whose new rows are mostly of known
levels. An entity is told from that by its name, or because its levels have about equally
many rows, in which other columns or the target are constant.
"""

import re
from typing import NamedTuple

import numpy as np

from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._leaks.frame import ID_WORDS, LEVELS, SAMPLE, Feature, Frame
from optuna_reshuffle._leaks.model import likeness, sameness, targets_of
from optuna_reshuffle._resampling.schemes import Indices

_PERSONS = "patient|subject|participant|person|customer|client|user|member|student|child|household"
# New rows are mostly of known places, shops and products, so these are never taken for entities.
_PLACES = (
    r"zip\w*|post\w*|plz|city|town|county|district|region|state|country|neighbou?rhood|tract"
    "|store|shop|branch|station|product|item|sku"
)
_KINDS = r"type|category|class|group|title|brand|model"  # As in `type_id`, which names no entity.
_CALENDAR = "year|month|week|day|hour|minute|time|age"
_LEAST_LEVELS = 40  # A column with fewer levels is a category, unless it is named after persons.
_LEAST_PERSONS = 10
_MOST_ROWS = 50  # So is one with more rows for each level, on average.
_LEAST_PAIRS = 30  # The test needs this many pairs of rows that share a level.
_ROWS_OF_LEVEL = 20  # It looks at no more than this many rows of one level.
_COSTLY = 0.05  # New levels matter if errors within a level correlate by this much.
_CONSTANT = 0.95  # A column is constant within the levels from this `sameness` on.
_EVEN = 0.75  # Levels are of even size if their spread is below this share of their mean.
_MOST_TESTED = 8  # Only so many columns are tested, the likeliest first.


class Entities(NamedTuple):
    certain: str | None = None  # The column that names entities.
    doubtful: str | None = None  # Without one, a column whose new levels would be harder.


def find_entities(frame: Frame) -> Entities:
    possible = [f for f in frame.features if f.kind == LEVELS or f.is_whole]
    possible.sort(key=lambda feature: (not _is_id(feature), feature.kind != LEVELS))
    certain, doubtful, n_tested = dict[str, float](), dict[str, float](), 0
    for feature in possible:
        if n_tested == _MOST_TESTED or (sizes := _sizes(feature, frame)) is None:
            continue
        where, first = _pairs(feature.groups())
        if not _is_id(feature):  # copies are alike in every column, and are kept together anyhow
            first = first[~frame.are_copies(where[first], where[first + 1])]
        if len(first) < _LEAST_PAIRS:
            continue
        decides = _decides_others(feature, frame, sizes, where, first)
        is_even = sizes.std() <= _EVEN * sizes.mean()
        is_entity = _is_id(feature) or (decides and is_even)
        is_category = feature.kind == LEVELS or feature.is_named(f"{_PLACES}|{ID_WORDS}")
        if is_entity or is_category or decides:
            errors, n_tested = frame.errors(where, without=[feature.name]), n_tested + 1
            cost = likeness(errors[first], errors[first + 1])
            if cost >= _COSTLY and (
                is_category or _is_id(feature) or not _is_measure(feature.at(where), errors)
            ):
                (certain if is_entity else doubtful)[feature.name] = cost
    if certain:
        return Entities(certain=max(certain, key=certain.__getitem__))
    return Entities(doubtful=max(doubtful, key=doubtful.__getitem__, default=None))


def _is_id(feature: Feature) -> bool:
    """Whether its name is like `customer`, `id` or `childid`."""
    last = feature.words.strip().rpartition(" ")[2]
    glued = re.fullmatch(r"\w{3,}id", last) and not re.search(
        "(pa|val|ac|qu|lip|br|gr|ro|flu)id$", last
    )
    numbered = re.search(rf"\b({_PERSONS}|account|employee) ?(number|num|code)$", feature.words)
    named = (
        glued
        or numbered
        or re.fullmatch(f"{ID_WORDS}|{_PERSONS}", last)
        or feature.words.startswith("id ")
    )
    return bool(named) and not feature.is_named(f"{_PLACES}|{_KINDS}")


def _sizes(feature: Feature, frame: Frame) -> Indices | None:
    """Return the number of rows of each level, if there are enough levels with few enough rows."""
    of_persons = _is_id(feature) and feature.is_named(rf"({_PERSONS})(id)?")
    least = _LEAST_PERSONS if of_persons else _LEAST_LEVELS
    if len(np.unique(feature.at(frame.sample))) < least:
        return None
    sizes = np.bincount(feature.groups())
    return sizes if sizes.max() > 1 and (of_persons or sizes.mean() <= _MOST_ROWS) else None


def _pairs(groups: Indices) -> tuple[Indices, Indices]:
    """Return the rows of some levels, sorted by level, and each `i` for which rows `i` and
    `i + 1` of that list share a level.
    """
    rng, sizes = np.random.default_rng(0), np.bincount(groups)
    levels = rng.permutation(np.flatnonzero(sizes > 1))
    levels = levels[np.cumsum(np.minimum(sizes[levels], _ROWS_OF_LEVEL)) <= SAMPLE]
    where = rng.permutation(np.flatnonzero(np.isin(groups, levels, kind="table")))
    where = where[np.argsort(groups[where], kind="stable")]
    where = where[
        np.arange(len(where)) - np.searchsorted(groups[where], groups[where]) < _ROWS_OF_LEVEL
    ]
    return where, np.flatnonzero(np.diff(groups[where]) == 0)


def _decides_others(
    feature: Feature, frame: Frame, sizes: Indices, where: Indices, first: Indices
) -> bool:
    """Whether other columns, or the target, are constant within each of its levels."""
    if feature.is_named(f"{_PLACES}|{_KINDS}|{_CALENDAR}"):
        return False
    others = (other.at(where) for other in frame.features if other is not feature)
    n_own = sum(sameness(values, first, first + 1) >= _CONSTANT for values in others)
    # Sizes that come by chance vary as much as their mean. With steadier ones, one column will do.
    needed = 1 if sizes.var() < sizes.mean() / 2 else 2
    own_target = sameness(targets_of(frame.rows, where), first, first + 1) >= _CONSTANT
    return bool(own_target or n_own >= needed)


def _is_measure(values: Array, errors: Array) -> bool:
    """Whether rows with near values have alike errors, as for an age but not for an id."""
    one_each = errors[np.unique(values, return_index=True)[1]]
    return likeness(one_each[1:], one_each[:-1]) > 0
