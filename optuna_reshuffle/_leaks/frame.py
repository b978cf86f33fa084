"""A frame's columns as the checks see them: numbers, dates or codes."""

import contextlib
import re
from collections.abc import Collection
from functools import cached_property
from typing import Any

import numpy as np

from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._leaks.model import errors_of, targets_of
from optuna_reshuffle._resampling.schemes import Indices, encode
from optuna_reshuffle._resampling.sources import Rows
from optuna_reshuffle._table.cells import Cells, cells_of, names_of
from optuna_reshuffle._table.date_text import DAY
from optuna_reshuffle._table.measures import Dates, Numbers
from optuna_reshuffle._utils.checks import nearest
from optuna_reshuffle._utils.units import unit_of

SAMPLE = 4000  # A check looks at this many rows, however large the table is.
NUMBER, DATE, LEVELS = "number", "date", "levels"
ID_WORDS = r"id|nr|no|mrn|key|uuid|guid|idx"  # They mark a name as an id's.
_MOST_COLUMNS = 200  # Of further columns, only those that are not floats are looked at.
_LONGEST_TEXT = 100  # Longer texts, and cells that hold arrays, are no ids and no dates.
_YEAR = 365.25 * DAY


class Feature:
    """One column.

    Attributes:
        words: Its name in lower case, with spaces between the words.
    """

    def __init__(self, cells: Cells) -> None:
        self.cells, self.name = cells, cells.name
        self.words = re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.name)).lower()

    def is_named(self, pattern: str) -> bool:
        """Whether a word of its name matches."""
        return bool(re.search(rf"\b({pattern})\b", self.words))

    @property
    def kind(self) -> str:
        return self._read[0]

    def at(self, rows: Any = slice(None)) -> Array:
        """Return these rows' numbers, seconds or codes. A missing value is NaN."""
        values = self._read[1][rows].astype(float)
        return np.where(np.isinf(values), np.nan, values)

    @cached_property
    def is_whole(self) -> bool:
        some = self.at(slice(None, None, len(self.cells.values) // SAMPLE + 1))
        return self.kind == NUMBER and not (some % 1 > 0).any()

    @cached_property
    def direction(self) -> int:
        """1 if it never falls from one row to the next, -1 if it never rises, and otherwise 0."""
        steps = np.diff(self.at(slice(None, None, len(self.cells.values) // SAMPLE + 1)))
        return int((steps > 0).any()) - int((steps < 0).any())

    def groups(self) -> Indices:
        """Number its values. Each row without one is a group of its own."""
        codes = self._codes()
        return encode(np.where(np.isnan(codes), -1 - np.arange(len(codes)), codes))

    def times(self) -> Indices:
        """Return each row's rank in time. Rows without a time come first."""
        return np.unique(np.nan_to_num(self.at(), nan=-np.inf), return_inverse=True)[1]

    def _codes(self) -> Array:
        """Unlike floats, codes keep long whole numbers apart."""
        cells = self.cells
        return (
            self.at()
            if self.kind == LEVELS
            else cells.per_row(1.0 * np.arange(len(cells.distinct)))
        )

    @cached_property
    def _read(self) -> tuple[str, Any]:
        cells = self.cells
        if cells.is_numeric:
            return NUMBER, cells.values
        for kind, column in (NUMBER, Numbers(self.name)), (DATE, Dates(self.name)):
            with contextlib.suppress(ValueError):  # what is ambiguous is taken for levels
                if column.suits(cells):
                    column.decide(cells)
                    return kind, column.read(cells)[0]
        return LEVELS, cells.per_row(1.0 * np.arange(len(cells.distinct)))


class Frame:
    """The features of a table from `as_table`, beside its target. An array has none.

    Attributes:
        index: The levels of a pandas index that have a name or hold dates. No model sees them, but
            they may say how to split.
    """

    def __init__(self, table: Any, rows: Rows) -> None:
        self.table, self.rows, self.names = table, rows, names_of(table) or []
        self.index = {f.name: f for f in _index_of(table) if f.name not in self.names}

    @cached_property
    def features(self) -> list[Feature]:
        places = {name: place for place, name in enumerate(self.names)}
        found = [
            Feature(cells)
            for place, cells in enumerate(cells_of(self.table, places) if places else ())
            if (place < _MOST_COLUMNS or cells.values.dtype.kind != "f") and _is_plain(cells)
        ]
        return [*found[: 2 * _MOST_COLUMNS], *self.index.values()]

    @cached_property
    def sample(self) -> Indices:
        return np.random.default_rng(0).choice(self.rows.n, min(self.rows.n, SAMPLE), replace=False)

    def feature(self, name: str) -> Feature:
        if name in self.index:
            return self.index[name]
        if name not in self.names:
            hint = nearest(name, self.names) if self.names else "Pass X as a data frame."
            raise ValueError(f"The splits follow the column {name!r}, but X has none. {hint}")
        return Feature(next(cells_of(self.table, {name: self.names.index(name)})))

    def errors(
        self,
        where: Indices,
        without: Collection[str | None] = (),
        trend: Feature | None = None,
        train: Indices | None = None,
    ) -> Array:
        """Return the cheap model's errors on these rows. `train` are positions among them."""
        numbers, categories = [], []
        for feature in self.features:
            values = feature.at(where)
            if feature.name not in without and feature is not trend:
                if feature.kind == LEVELS:
                    categories.append(values)
                else:
                    numbers.append(values / unit_of(np.nan_to_num(values)))
            if feature.kind == DATE:  # what comes back every day, week or year is no drift
                categories += [values // DAY % 7, values % DAY // 3600]
                if np.ptp(np.nan_to_num(values, nan=values[0])) > 2 * _YEAR:
                    categories.append(values % _YEAR // (_YEAR / 12))
        targets = targets_of(self.rows, where)
        return errors_of(targets, numbers, categories, trend.at(where) if trend else None, train)

    def are_copies(self, first: Indices, second: Indices) -> Any:
        """Return which of these pairs of rows have equal features, apart from at most one."""
        unequal = np.zeros(len(first), dtype=int)
        for feature in self.features:
            ours, theirs = feature.at(first), feature.at(second)
            unequal += (ours != theirs) & ~(np.isnan(ours) & np.isnan(theirs))
        return unequal <= (len(self.features) > 5)


def _index_of(table: Any) -> list[Feature]:
    index: Any = getattr(table, "index", None)
    if not hasattr(index, "to_frame") or not (any(index.names) or index.dtype.kind == "M"):
        return []
    places = {str(name or "index"): place for place, name in enumerate(index.names)}
    levels = cells_of(index.set_names([None] * index.nlevels).to_frame(index=False), places)
    return [Feature(cells) for cells in levels if _is_plain(cells)]


def _is_plain(cells: Cells) -> bool:
    some = cells.values[:: len(cells.values) // 20 + 1] if cells.values.dtype == object else ()
    return not any(hasattr(value, "__len__") and not _is_short_text(value) for value in some)


def _is_short_text(value: Any) -> bool:
    return isinstance(value, str | bytes) and len(value) <= _LONGEST_TEXT
