"""What a frame's columns say about how it must be split. A check runs when first needed."""

from functools import cached_property
from typing import Any

import numpy as np

from optuna_reshuffle._leaks.entities import Entities, find_entities
from optuna_reshuffle._leaks.frame import LEVELS, Frame
from optuna_reshuffle._leaks.giveaways import find_giveaway, row_numbers
from optuna_reshuffle._leaks.time import clocks, find_time
from optuna_reshuffle._resampling.schemes import encode
from optuna_reshuffle._resampling.sources import Rows
from optuna_reshuffle._table.cells import as_frame
from optuna_reshuffle._utils.checks import warn

AUTO = "auto"
_LEAST_ROWS = 100  # Fewer rows cannot show any of this clearly.
_LEAST_ENTITIES = 25  # Among fewer, a column may sort the classes by chance.


class Findings:
    """`columns` are a table estimator's `group_on` and `time_on`. Explicit groups win over both.

    Attributes:
        has_arguments: Whether this is for a table estimator. Only that has those two arguments,
            and only its model leaves out the `unused` columns.
    """

    def __init__(self, rows: Rows, columns: tuple[Any, Any] | None = None) -> None:
        self.frame, self.has_arguments = Frame(as_frame(rows.X), rows), columns is not None
        self.group_on, self.time_on = map(_column_name, columns or (AUTO, AUTO))
        if rows.groups is not None and self.group_on not in (None, AUTO):
            warn(f"groups decides the splits, so group_on={self.group_on!r} has no effect.")
        for name in {self.group_on, self.time_on} - {None, AUTO}:
            feature = self.frame.feature(str(name))
            if name == self.time_on and feature.kind == LEVELS:
                example = feature.cells.example(feature.cells.counts > 0)
                raise ValueError(f"time_on needs dates or numbers, but {name!r} holds {example}.")
        has_target = rows.y is not None and rows.y.ndim == 1
        has_target = has_target and (rows.classifying or rows.y.dtype.kind in "fiub")
        self._can_look = has_target and rows.n >= _LEAST_ROWS and bool(self.frame.names)
        self._has_groups = rows.groups is not None

    @cached_property
    def entities(self) -> Entities:
        if self.group_on != AUTO or self._has_groups:
            return Entities(None if self._has_groups else self.group_on)
        return find_entities(self.frame) if self._can_look else Entities()

    @cached_property
    def time(self) -> str | None:
        if self.time_on != AUTO:
            return self.time_on
        if not self._can_look or self._has_groups:
            return None
        entity = self.entities.certain
        return find_time(
            self.frame, self.frame.feature(entity).groups() if entity else None, entity
        )

    def entity_under(self, cv: Any) -> str | None:
        """Return the column whose values stay together. Under a user's `cv`, it must be named."""
        return self.entities.certain if cv is None or self.group_on != AUTO else None

    def clock(self, *, sorted_only: bool) -> str | None:
        """Return the column to go by where the rows are known to be in time, if there is one."""
        found = clocks(self.frame) if self.time_on == AUTO else []
        return self.time or next((f.name for f in found if f.direction or not sorted_only), None)

    def unused(self, cv: Any) -> dict[str, str]:
        """Return the ids that a table's model must not lean on, each with the reason."""
        frame, groups = self.frame, self.frame.rows.groups
        ids = dict.fromkeys(
            row_numbers(frame) if self._can_look else (), "it only numbers the rows"
        )
        entity = self.entity_under(cv)
        entities = [entity] if entity else []
        if groups is not None:
            some = encode(groups[frame.sample])
            entities = [
                f.name
                for f in frame.features
                if (f.kind == LEVELS or f.is_whole)
                and np.array_equal(encode(f.at(frame.sample)), some)
            ]
        ids.pop(self.time_on or "", None)
        return ids | dict.fromkeys(entities, "new rows will have other values there")

    @cached_property
    def giveaway(self) -> str | None:
        """A column from which alone the target nearly follows, if the model sees it."""
        if not self._can_look or len(self.frame.names) < 2:
            return None
        spared = {
            self.entities.certain,
            self.time,
            *(self.unused(None) if self.has_arguments else ()),
        }
        frame, entity, where = self.frame, self.entities.certain, self.frame.sample
        groups = frame.feature(entity).groups() if entity else frame.rows.groups
        if groups is not None:  # any column that is constant for an entity would tell its target
            where = where[np.sort(np.unique(groups[where], return_index=True)[1])]
        among = [f for f in frame.features if f.name not in {*spared, *frame.index}]
        return find_giveaway(frame, among, where) if len(where) >= _LEAST_ENTITIES else None


def _column_name(given: Any) -> str | None:
    if given is None or given is False:
        return None
    if given is True or not np.isscalar(given):
        raise TypeError("group_on and time_on each take the name of one column, None or 'auto'.")
    return str(given)
