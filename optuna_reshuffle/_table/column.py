"""What every kind of column has in common, and what those that measure something share."""

import functools
import re
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from scipy.special import bdtrc

from optuna_reshuffle._table.cells import BLANKS, FEW_LEVELS, Array, Cells, Mask
from optuna_reshuffle._utils.checks import warn

STRAY_SHARE = 0.02  # Up to this share of a column's cells may be slips, such as a stray word.

# What people write where they have no number or date.
_NO_VALUE = re.compile(r"[-\u2013\u2014?.*]+|[-+]?inf(inity)?|unknown|missing|n\.a\.?|#\S+[!?]")
_SIGNIFICANCE = 0.001  # New rows are remarked on if chance would give them less often than this.
_MISTYPED = 1e-4  # This share of new cells may be mistyped numbers before that is an error.
_SCALE_ROWS = 20_000  # A column's scale is taken from this many rows.
_USUAL_SPREADS = 1e-3, 1e12  # Outside these, libraries' absolute tolerances would blur a column.
_KEPT_APART = 0.9  # `float32` must keep this share of a column's distinct values apart.
EXACT = 2**53  # Floats hold whole numbers up to this one exactly.
LARGEST = 1e18  # Features are clipped here, so that their squares still fit into `float32`.
_MADE_UP_GAPS = 0.05  # This share of a made-up column is missing.


class Column:
    """How one column is read. A subclass is one kind of column.

    Pickles hold `kind` and the attributes, so these are plain data and keep their names.

    Attributes:
        format: How its values were written, in words.
        notes: What the user should know of how it was read. Each follows "The column 'name'".
        outputs: What each of its features adds to its name.
        n_levels: If its first feature holds the codes of categories, their number.
        unreadable: The share of the cells in `fit` that held something else.
    """

    kind: ClassVar[str]
    outputs: tuple[str, ...] = ("",)
    n_levels, unreadable = 0, 0.0

    def __init__(self, name: str) -> None:
        self.name, self.format, self.notes = name, "", list[str]()

    @classmethod
    def suits(cls, cells: Cells) -> bool:
        """Whether the column is of this kind, given that it is of no earlier one."""
        raise NotImplementedError

    def fit(self, cells: Cells) -> list[Any]:
        """Decide the format, and return the features, each with one number for every row."""
        raise NotImplementedError

    def transform(self, cells: Cells) -> list[Any]:
        """Return the features of new rows. Raise where they could be read in two ways."""
        raise NotImplementedError

    def exported(self, values: Any) -> list[Any]:
        """Return the features of plain values, as an ONNX file takes them: strings or doubles."""
        raise NotImplementedError

    def made_up(self, rng: np.random.Generator, count: int) -> Any:
        """Return plain values such as it might be given, some of them missing."""
        raise NotImplementedError


class Measure(Column):
    """A column whose every cell is one number: an amount, or the seconds of a date or duration.

    Attributes:
        shift: This is taken from the numbers, where `float32` would blur them otherwise.
        factor: They are then multiplied by this, where they are tiny or huge.
        ranked: If even that would blur them, they become their ranks among these values.
        usual: The least, the middle and the greatest of its distinct numbers.
    """

    shift, factor = 0.0, 1.0
    ranked: Array | None = None
    usual = 0.0, 0.0, 1.0

    def decide(self, cells: Cells) -> None:
        """Set the format."""

    def typed(self, cells: Cells) -> Array | None:
        """Return the number of each row if the cells need no parsing, and otherwise None."""
        raise NotImplementedError

    def written(self, cells: Cells) -> Array:
        """Parse each distinct value to its number, or to NaN where it has none."""
        raise NotImplementedError

    def features(self, numbers: Array) -> list[Any]:
        return [self.scaled(numbers)]

    def fit(self, cells: Cells) -> list[Any]:
        self.decide(cells)
        numbers, lost = self.read(cells)
        if lost is not None:
            self.unreadable = cells.n_rows(lost) / len(numbers)
            self.notes.append(self._loss(cells, lost))
        self.fit_scale(numbers)
        return self.features(numbers)

    def transform(self, cells: Cells) -> list[Any]:
        numbers, lost = self.read(cells)
        if lost is not None:
            # A cell with digits holds a value, in a form that we would otherwise drop unnoticed.
            misread = lost & cells.where(re.compile(r"\d").search)
            if far_more(cells, misread, max(2 * self.unreadable, _MISTYPED)):
                how = f" ({self.format})" if self.format else ""
                raise cells.error(
                    f"holds {cells.example(misread)}, which cannot be read as the {self.kind}s in "
                    f"fit were{how}. Write it as those were written, or leave the cell empty."
                )
            if far_more(cells, lost, 2 * self.unreadable):
                warn(f"The column {self.name!r} {self._loss(cells, lost)}")
        return self.features(numbers)

    def exported(self, values: Any) -> list[Any]:
        return self.features(values)

    def made_up(self, rng: np.random.Generator, count: int) -> Any:
        numbers = np.interp(rng.uniform(0, 2, count), [0, 1, 2], self.usual)
        numbers = np.where(rng.random(count) < 0.5, numbers, numbers.round())
        return np.where(rng.random(count) < _MADE_UP_GAPS, np.nan, numbers)

    def read(self, cells: Cells) -> tuple[Array, Mask | None]:
        """Return each row's number, and which distinct values have none, if any."""
        if (numbers := self.typed(cells)) is not None:
            return numbers, None
        numbers = self.written(cells)
        lost = np.isnan(numbers)
        lost[lost] = [cells.texts[i] not in BLANKS for i in np.flatnonzero(lost)]
        return cells.per_row(numbers), lost if lost.any() else None

    def fit_scale(self, numbers: Array) -> None:
        distinct = np.unique(numbers[:: len(numbers) // _SCALE_ROWS + 1])
        if len(distinct := distinct[~np.isnan(distinct)]) < 2:
            return
        self.usual = float(distinct[0]), float(distinct[len(distinct) // 2]), float(distinct[-1])
        spread = distinct[-1 - len(distinct) // 10] / 2 - distinct[len(distinct) // 10] / 2
        self.factor = float(usual_factor(spread))
        if self._blurs(distinct):
            self.shift = float(distinct[len(distinct) // 2])
            if self._blurs(distinct) and not (distinct % 1).any():  # as in 100000001, 900000001
                self.ranked = distinct

    def scaled(self, numbers: Array) -> Any:
        if self.ranked is not None:
            return np.interp(numbers, self.ranked, np.arange(len(self.ranked)))
        if (self.shift, self.factor) == (0, 1):
            return numbers
        with np.errstate(over="ignore"):
            return (numbers - self.shift) * self.factor

    def _blurs(self, distinct: Array) -> bool:
        kept = np.count_nonzero(np.diff(as_float32(self.scaled(distinct)))) + 1
        return bool(kept < _KEPT_APART * len(distinct))

    def _loss(self, cells: Cells, lost: Mask) -> str:
        return (
            f"has no {self.kind} in {cells.n_rows(lost)} of {len(cells.values)} cells, such as "
            f"{cells.example(lost)}. They count as missing."
        )


def as_float32(features: Any) -> Any:
    """Return features as the matrix holds them."""
    return np.clip(features, -LARGEST, LARGEST).astype(np.float32)


@functools.singledispatch
def looked_up(values: Any, numbers: Mapping[Any, float]) -> Any:
    """Return each value's number, or NaN if it has none."""
    return np.array([numbers.get(value, np.nan) for value in values], dtype=float)


def spelled(numbers: Mapping[str, float]) -> dict[str, float]:
    """Add each word in lower case, in upper case and with capitals, as ONNX cannot fold them."""
    forms = str.lower, str.upper, str.title, str.capitalize
    return {form(word): n for form in forms for word, n in numbers.items()} | dict(numbers)


def usual_factor(spreads: Any) -> Any:
    """Return 1 for usual spreads, and for others the power of two that brings them near 1."""
    usual = (_USUAL_SPREADS[0] < spreads) & (spreads < _USUAL_SPREADS[1])
    return np.ldexp(1.0, np.where(usual, 0, -np.frexp(spreads)[1].clip(-1000)))


def has_no_value(cells: Cells) -> Mask:
    """Return which distinct values are a way of writing that there is none."""
    return cells.where(lambda text: text in BLANKS or _NO_VALUE.fullmatch(text))


def few_strays(cells: Cells, readable: Mask) -> bool:
    """Whether the values that are not `readable` fill few rows, or are few beside the others."""
    stray = ~readable & ~has_no_value(cells)
    n_read, n_stray = cells.n_rows(readable), cells.n_rows(stray)
    few_rows = n_stray <= max(STRAY_SHARE * n_read, 1)
    few_words = readable.sum() > max(FEW_LEVELS, 10 * stray.sum())
    return bool(n_read > n_stray and (few_rows or few_words))


def far_more(cells: Cells, which: Mask, usual: float) -> bool:
    """Whether these values fill more rows than chance explains, given their usual share."""
    count = cells.n_rows(which)
    return bool(count and bdtrc(count - 1, len(cells.values), min(usual, 1)) < _SIGNIFICANCE)
