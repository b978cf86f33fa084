"""The kinds of column that measure nothing: categories, free text, and what is of no use."""

import numbers
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from optuna_reshuffle._table.cells import BLANKS, FEW_LEVELS, Cells
from optuna_reshuffle._table.column import EXACT, Column, far_more, few_strays, looked_up, spelled
from optuna_reshuffle._table.number_text import written_numbers
from optuna_reshuffle._utils.checks import warn

_WHOLE = re.compile(r"(-?)0*(\d+)(?:[.,]00?)?")  # 1, 01 and 1.0 are one code.
_NEW_LEVELS = 0.05  # This share of new rows may always have a level that `fit` has not seen.
_BY_LETTERS = 2_000_000  # Text of up to so many characters is described by its letters,
_BY_WORDS = 30_000_000  # and up to so many by its words. More would take several seconds.
_TEXT_FEATURES = 20  # Each text becomes this many numbers.


class Categories(Column):
    """Values that repeat. Each level becomes a code, and an unknown one is missing.

    Attributes:
        codes: The code of each level, under its plain spelling.
        unknown: The share of new rows that is expected to have another level.
        given: The code of each value as `fit` was given it: as a string, or if all were numbers,
            as a float.
    """

    kind = "category"

    @classmethod
    def suits(cls, cells: Cells) -> bool:
        return 0 < len(set(_levels(cells)) - {None}) <= max(FEW_LEVELS, len(cells.values) / 2)

    def fit(self, cells: Cells) -> list[Any]:
        levels = _levels(cells)
        known = sorted({level for level in levels if level is not None}, key=_place)
        self.codes = {level: code for code, level in enumerate(known)}
        self.n_levels, self.format = len(known), f"{len(known)} levels"
        codes = np.array([-1 if level is None else self.codes[level] for level in levels], int)
        numeric = all(isinstance(value, numbers.Real | np.bool_) for value in cells.distinct)
        kind = float if numeric and np.abs(cells.distinct).max(initial=0) <= EXACT else str
        pairs = zip(cells.distinct, codes.tolist(), strict=True)
        self.given: dict[Any, float] = {kind(value): code for value, code in pairs if code >= 0}
        spellings, rows = np.bincount(codes + 1)[1:], np.bincount(codes + 1, cells.counts)[1:]
        # Levels that occur once show how often a new one does (Good, 1953).
        self.unknown = float((rows == 1).sum() / len(cells.values))
        if (spellings > 1).any():
            same = codes == spellings.argmax()
            first, second = cells.example(same), cells.example(same & (np.cumsum(same) > 1))
            self.notes.append(f"has spellings such as {first} and {second}, which are one level.")
        return [cells.per_row(np.where(codes < 0, np.nan, codes))]

    def exported(self, values: Any) -> list[Any]:
        words = values.dtype == object
        return [looked_up(values, spelled(self.codes | self.given) if words else self.given)]

    def made_up(self, rng: np.random.Generator, count: int) -> Any:
        if any(isinstance(value, float) for value in self.given):
            return rng.choice([*self.given, np.nan, 0.123], count)
        return rng.choice(np.array([*self.given, "", "a new level"], dtype=object), count)

    def transform(self, cells: Cells) -> list[Any]:
        if (codes := cells.known(self.given)) is not None:
            return [codes]
        codes = np.array([self.codes.get(_level(text), np.nan) for text in cells.texts], float)
        unknown = np.isnan(codes) & ~cells.where(BLANKS.__contains__)
        if far_more(cells, unknown, max(2 * self.unknown, _NEW_LEVELS)):
            warn(
                f"The column {self.name!r} has a level that fit did not see in "
                f"{cells.n_rows(unknown)} of {len(cells.values)} cells, such as "
                f"{cells.example(unknown)}. They count as missing."
            )
        return [cells.per_row(codes)]


def _level(text: str) -> str:
    whole = _WHOLE.fullmatch(text)
    return whole[1] + whole[2] if whole else {"true": "1", "false": "0"}.get(text, text)


def _levels(cells: Cells) -> list[str | None]:
    """Return each distinct value's level. Beside empty cells, "NA" or "None" is a level too."""
    has_empty = cells.counts.sum() < len(cells.values) or "" in cells.texts
    blanks = {""} if has_empty else BLANKS
    return [None if text in blanks else _level(text) for text in cells.texts]


def _place(level: str) -> tuple[bool, float, str]:
    """Numbers come first and in their order, which trees can use."""
    is_number = bool(re.fullmatch(r"-?\d+(\.\d+)?", level))
    return not is_number, float(level) if is_number else 0, level


class Text(Column):
    """Many different values, often of several words."""

    kind = "text"
    outputs = tuple(f"_text_{k}" for k in range(_TEXT_FEATURES))

    @classmethod
    def suits(cls, cells: Cells) -> bool:
        return _is_text(cells) and _n_characters(cells) <= _BY_WORDS

    def fit(self, cells: Cells) -> list[Any]:
        import pandas as pd

        try:
            from skrub import StringEncoder
        except ImportError as error:
            error.add_note("Columns of text need: pip install 'optuna-reshuffle[auto]'.")
            raise

        by_words = _n_characters(cells) > _BY_LETTERS
        options = {"analyzer": "word", "ngram_range": (1, 1)} if by_words else {}
        self.format = "by its words" if by_words else "by its letters"
        self.notes += [f"was read as text: {reason}." for reason in _mixed_units(cells)]
        self.encoder = StringEncoder(_TEXT_FEATURES, random_state=0, **options)
        rows = pd.Series(cells.per_row(_strings(cells), ""), name="text")
        return _padded(self.encoder.fit_transform(rows).to_numpy())

    def transform(self, cells: Cells) -> list[Any]:
        import pandas as pd

        distinct = pd.Series([*_strings(cells), ""], name="text")
        described = self.encoder.transform(distinct).to_numpy()
        return _padded(cells.per_row(described[:-1], described[-1]))

    def made_up(self, rng: np.random.Generator, count: int) -> Any:
        raise ValueError(
            f"The column {self.name!r} is free text, which ONNX cannot read. Fit again without it, "
            "or with its spaces replaced by underscores if its values are categories."
        )


class RepeatedText(Categories, Text):
    """Text whose values repeat, such as job titles. It is read in both ways."""

    kind = "category and text"
    outputs = ("", *Text.outputs)

    @classmethod
    def suits(cls, cells: Cells) -> bool:
        return Text.suits(cells) and Categories.suits(cells)

    def fit(self, cells: Cells) -> list[Any]:
        described = Text.fit(self, cells)
        return Categories.fit(self, cells) + described

    def transform(self, cells: Cells) -> list[Any]:
        return Categories.transform(self, cells) + Text.transform(self, cells)

    made_up = Text.made_up


def _mixed_units(cells: Cells) -> Iterator[str]:
    """Say so if these would be numbers, but for their units."""
    cells = cells.sample
    found = cells.parsed(written_numbers)
    if few_strays(cells, numbers := ~np.isnan(found.values("."))):
        other = numbers & (found.units != found.units[numbers.argmax()])
        yield f"it has several units, as in {cells.example(numbers)} and {cells.example(other)}"


def _is_text(cells: Cells) -> bool:
    several_words = cells.n_rows(cells.where(lambda text: " " in text))
    return len(set(cells.texts)) > FEW_LEVELS and several_words > cells.counts.sum() / 4


def _n_characters(cells: Cells) -> int:
    return int(cells.counts @ np.array([len(text) for text in cells.texts], dtype=int))


def _strings(cells: Cells) -> Any:
    return np.array(["" if text in BLANKS else text for text in cells.texts], dtype=object)


def _padded(described: Any) -> list[Any]:
    """A small vocabulary gives fewer numbers, but the table's layout must not depend on that."""
    return list(np.pad(described, ((0, 0), (0, _TEXT_FEATURES - described.shape[1]))).T)


class Unused(Column):
    """A column that is left out. None of its values is kept."""

    kind, outputs = "unused", ()

    @classmethod
    def suits(cls, cells: Cells) -> bool:
        return True

    def fit(self, cells: Cells) -> list[Any]:
        reason = next(_mixed_units(cells), "its values look like identifiers")
        if not any(_levels(cells)):
            reason = "it is empty"
        elif _is_text(cells):
            reason = "it has too much text"
        self.notes.append(f"was not used: {reason}.")
        return []
