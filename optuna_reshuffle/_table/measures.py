"""The kinds of column that measure something: numbers, dates and durations."""

import itertools
import re
from typing import Any

import numpy as np

from optuna_reshuffle._table.calendar import calendar
from optuna_reshuffle._table.cells import LOCAL, NO_ZONE, UTC, Array, Cells, Mask
from optuna_reshuffle._table.column import (
    EXACT,
    STRAY_SHARE,
    Measure,
    far_more,
    few_strays,
    has_no_value,
    looked_up,
    spelled,
)
from optuna_reshuffle._table.date_text import (
    DAY,
    ORDERS,
    SHORT_DURATION,
    WrittenDates,
    in_seconds,
    middle_year,
    written_dates,
    written_durations,
)
from optuna_reshuffle._table.number_text import CURRENCY, TRUTHS, WrittenNumbers, written_numbers

_LETTERED = re.compile(r"\d+[a-z]{1,2}|[a-z]{1,2}\d+")  # A code such as 2A or A1.
_PADDED = re.compile(r"0\d+")
_LONG_CODE = re.compile(r"\d{16,}")
_MANY_DAYS = 20  # More different two-digit numbers than this are days rather than years.
_HOURS, _MINUTES = "{}:00", "0:{}"  # These make hours, minutes and seconds of `12:30`.
_MARKS = {".": "decimal point", ",": "decimal comma"}


class Numbers(Measure):
    """Numbers, and true or false.

    Attributes:
        mark: The decimal mark, or None if no cell had one.
        guessed: Whether `1,234` was taken for thousands, although no other value showed that.
        unit: A currency, "%", a word such as "kg", or "".
        sizes: The least and the greatest absolute value other than zero.
        whole: Whether all were whole numbers.
        truths: If it held words such as yes and no, the number of each.
    """

    kind = "number"
    mark: str | None = None
    guessed, unit, sizes, whole = False, "", (0.0, np.inf), False
    truths: dict[str, float] | None = None

    @classmethod
    def suits(cls, cells: Cells) -> bool:
        if cells.values.dtype.kind in "iu" and np.abs(cells.values).max() > EXACT:
            return not cells.repeats  # long codes, which floats would merge
        if cells.values.dtype != object:
            return cells.is_numeric
        if (cells.is_category or cells.sample.where(_LONG_CODE.fullmatch).any()) and cells.repeats:
            return False
        cells = cells.sample
        found = cells.parsed(written_numbers)
        readable = ~np.isnan(found.values(".")) & _fits_unit(found, _unit_of(cells, found), True)
        if cells.where(TRUTHS.__contains__)[readable].any():  # a third answer is no slip
            return bool((readable | has_no_value(cells)).all())
        lettered = ~readable & cells.where(_LETTERED.fullmatch)
        repeated = cells.n_rows(lettered) > 2 * lettered.sum()
        if lettered.any() and (repeated or cells.where(_PADDED.fullmatch).any()):
            return False  # such as 01 to 95, with 2A and 2B
        return few_strays(cells, readable)

    def decide(self, cells: Cells) -> None:
        if cells.is_numeric:
            return self._note_sizes(cells.values.astype(float))
        found = cells.parsed(written_numbers)
        self.unit = _unit_of(cells, found)
        if (foreign := ~_fits_unit(found, self.unit) & _fits_unit(found, self.unit, True)).any():
            raise cells.error(
                f"has amounts in {self.unit!r}, but also {cells.example(foreign)}. Convert them to "
                "one currency, or put the currency into a column of its own."
            )
        if len(found.marks) == 1:
            [self.mark] = found.marks
        elif not found.marks and found.ambiguous.any():
            self._guess_mark(cells, found)
        values = found.values(self.mark or ".")
        words = itertools.compress(cells.distinct, cells.where(TRUTHS.__contains__))
        if any(isinstance(word, str) for word in words):
            self.truths = TRUTHS | dict(zip(map(str, cells.distinct), values.tolist(), strict=True))
        self._note_sizes(values[(found.units == "%") == (self.unit == "%")])
        unit = f"in {self.unit}" if self.unit else ""
        self.format = ", ".join(filter(None, [_MARKS.get(self.mark or ""), unit]))

    def exported(self, values: Any) -> list[Any]:
        return self.features(looked_up(values, spelled(self.truths)) if self.truths else values)

    def made_up(self, rng: np.random.Generator, count: int) -> Any:
        if self.truths:
            return rng.choice(np.array([*self.truths, ""], dtype=object), count)
        return super().made_up(rng, count)

    def typed(self, cells: Cells) -> Array | None:
        if self.truths and cells.values.dtype == object:
            return cells.known(self.truths)
        if not cells.is_numeric or self.unit == "%" or self.guessed:
            return None
        numbers = cells.values.astype(float)
        return None if np.isinf(numbers).any() else numbers  # infinite ones are to be counted

    def written(self, cells: Cells) -> Array:
        found = cells.parsed(written_numbers)
        marks, ambiguous = found.marks, found.ambiguous
        if len(marks) > 1 and ambiguous.any():
            raise cells.error(
                f"has both decimal points and decimal commas, so {cells.example(ambiguous)} can be "
                "read in two ways. Write all its numbers in one way."
            )
        # A value like 1,234 follows its neighbours, or else `fit`, or else Python.
        mark = min(marks, default=self.mark or ".")
        values = np.where(_fits_unit(found, self.unit), found.values(mark), np.nan)
        expected = mark == self.mark if self.mark else bool(marks) or _has_point(cells, ambiguous)
        self._check(cells, ambiguous, values, found.values("," if mark == "." else "."), expected)
        if self.guessed:
            self._check(cells, ~ambiguous, values, 1000 * values, expected=True)
        # With a percent sign on only one side, 5% could be 5 or 0.05.
        other_way = ((found.units == "%") != (self.unit == "%")) & (np.abs(values) > 0)
        self._check(cells, other_way, values, values * (100 if self.unit == "%" else 0.01))
        return values

    def _guess_mark(self, cells: Cells, found: WrittenNumbers) -> None:
        """Only values like `1,234` have a mark. Beside amounts like `950`, it groups thousands."""
        has_point = _has_point(cells, found.ambiguous)
        beside_hundreds = (np.abs(found.with_point[~found.ambiguous]) >= 100).any()
        self.mark = "," if has_point and beside_hundreds else "."
        self.guessed = not has_point and not beside_hundreds
        if self.guessed or self.mark == ",":
            example = cells.example(found.ambiguous)
            self.notes.append(
                f"has values like {example}, whose mark was taken to group thousands."
            )

    def _note_sizes(self, values: Array) -> None:
        if len(sizes := np.abs(values[np.isfinite(values) & (values != 0)])):
            self.sizes = float(sizes.min()), float(sizes.max())
            self.whole = bool((np.rint(sizes) == sizes).all())

    def _check(
        self, cells: Cells, which: Mask, values: Array, other: Array, expected: bool = False
    ) -> None:
        """Refuse values whose `other` reading looks as much like the numbers of `fit` as they do.

        If they are written in the `expected` way, the other reading must even look more so.
        """

        least = self.sizes[0] / 2 if self.sizes[0] >= 1 else 0

        def n_plausible(values: Array) -> int:
            within = (least <= np.abs(values)) & (np.abs(values) <= 2 * self.sizes[1])
            return cells.n_rows(which & within & ((np.rint(values) == values) | (not self.whole)))

        if which.any() and n_plausible(values) + expected <= n_plausible(other):
            first = int(which.argmax())
            raise cells.error(
                f"holds {cells.example(which)}, which could stand for {values[first]:g} or "
                f"{other[first]:g}. Write all its values in one way, in fit and in new rows."
            )


def _has_point(cells: Cells, which: Mask) -> bool:
    return bool((which & cells.where(lambda text: "." in text)).any())


def _unit_of(cells: Cells, found: WrittenNumbers) -> str:
    """Return the commonest unit. A currency needs only a few cells, but a word needs them all."""
    known = np.abs(found.values(".")) > 0
    rows = {str(u): cells.n_rows(known & (found.units == u)) for u in np.unique(found.units[known])}
    unit = max(rows, key=lambda unit: (bool(CURRENCY.fullmatch(unit)), rows[unit]), default="")
    # Beside 8.6k, a bare 855 is not in thousands.
    return "" if "" in rows and unit != "%" and not CURRENCY.fullmatch(unit) else unit


def _fits_unit(found: WrittenNumbers, unit: str, any_currency: bool = False) -> Mask:
    currencies = [own for own in np.unique(found.units) if CURRENCY.fullmatch(own)]
    return np.isin(found.units, ["", "%", unit, *(currencies if any_currency or not unit else ())])


class Dates(Measure):
    """Days, without a time of day.

    Attributes:
        order: How dates like 03/04/2021 are read, or None if there were none.
        guessed: Whether no value showed that order.
        middle_year: Years of two digits are put within 50 years of this one.
        zone: Whether the dates had a time zone. If so, they are read in UTC.
    """

    kind = "date"
    outputs: tuple[str, ...] = "_year", "_month", "_day", "_seconds", "_weekday", "_day_of_year"
    order: str | None = None
    guessed, middle_year, zone = False, 2000.0, NO_ZONE

    @classmethod
    def suits(cls, cells: Cells) -> bool:
        if cells.values.dtype != object:
            return cells.values.dtype.kind == "M"
        found = cells.sample.parsed(written_dates)
        if np.isnan(found.numbers).all():
            return False
        return few_strays(cells.sample, np.any([*_readable(found).values()], axis=0))

    def decide(self, cells: Cells) -> None:
        if cells.values.dtype.kind == "M":
            years = cells.values[~np.isnat(cells.values)].astype("M8[Y]").astype(int) + 1970.0
            self.zone, self.middle_year = cells.zone, middle_year(years)
        else:
            found = cells.parsed(written_dates)
            if found.unordered.any():
                self._decide_order(cells, found)
            self.middle_year = middle_year(found.parts(self.order or "day first")[0])
            zones = found.zones(~np.isnan(found.numbers[:, 0]))
            self.zone = next((zone for zone in (LOCAL, UTC) if zone in zones), NO_ZONE)
        self.format = ", ".join(filter(None, [self.order, self.zone * (self.zone != NO_ZONE)]))

    def typed(self, cells: Cells) -> Array | None:
        if cells.values.dtype.kind != "M" or self.guessed:
            return None
        if not np.isnat(cells.values).all():
            self._check_zones(cells, {cells.zone})
        return in_seconds(cells.values)

    def written(self, cells: Cells) -> Array:
        found, order = cells.parsed(written_dates), self.order
        if order is None and found.unordered.any():  # `fit` saw none, so these must show it
            order, *others = _likeliest_orders(cells, found)
            if others:
                raise cells.error(
                    f"holds {cells.example(found.unordered)}, in which the order of day, month "
                    "and year is open. Write it as in 2021-04-03."
                )
        seconds = found.seconds(order or "day first", self.middle_year)
        readable = ~np.isnan(seconds)
        if self.guessed and readable.any() and not found.unordered.any():
            raise cells.error(
                f"holds {cells.example(readable)}, but fit could only guess that its dates had the "
                f"{order}. Write them as they were written there, or fit on real dates."
            )
        self._check_zones(cells, found.zones(readable))
        return seconds

    def features(self, numbers: Array) -> list[Any]:
        parts = calendar(numbers) | {"seconds": self.scaled(numbers)}
        return [parts[name[1:]] for name in self.outputs]

    def _decide_order(self, cells: Cells, found: WrittenDates) -> None:
        self.order, *others = _likeliest_orders(cells, found)
        self.guessed, readable = bool(others), _readable(found)
        contrary = np.any([*readable.values()], axis=0) & ~readable[self.order]
        if cells.n_rows(contrary) > 1 and far_more(cells, contrary, STRAY_SHARE / 10):
            raise cells.error(
                f"has dates with the {self.order}, but also {cells.example(contrary)}. Write all "
                "its dates in one order."
            )
        if self.guessed:
            self.notes.append(
                f"has dates like {cells.example(found.unordered)}, and none shows their order. "
                f"They were read with the {self.order}."
            )

    def _check_zones(self, cells: Cells, zones: set[str]) -> None:
        """A time without a zone is the same as one in UTC, but not as one in any other zone."""
        if {NO_ZONE, LOCAL} <= zones | {self.zone}:
            raise cells.error(
                "has times with and without a time zone, in fit or in these rows, such as "
                f"{cells.example(cells.counts > 0)}. Give all of them their time zone."
            )


class DatesWithTime(Dates):
    kind = "date and time"
    outputs = (*Dates.outputs, "_hour")

    @classmethod
    def suits(cls, cells: Cells) -> bool:
        if cells.values.dtype != object or not super().suits(cells):
            return cells.values.dtype.kind == "M" and bool(
                (in_seconds(cells.values) % DAY > 0).any()
            )
        found = cells.parsed(written_dates)
        return bool(((found.clock - np.nan_to_num(found.offset)) % DAY > 0).any())


def _readable(found: WrittenDates) -> dict[str, Mask]:
    return {order: ~np.isnan(found.seconds(order, 2000)) for order in ORDERS}


def _likeliest_orders(cells: Cells, found: WrittenDates) -> list[str]:
    """Return the orders that the dates leave open, the likeliest first."""
    rows = {order: cells.n_rows(own) for order, own in _readable(found).items()}
    open_orders = {order for order in rows if rows[order] == max(rows.values())}
    first, second, last = found.numbers[found.unordered].T
    n_first, n_second, n_last = (len(np.unique(part)) for part in (first, second, last))
    # In 30/01/22, the end that takes most of a month's values holds the days.
    if len(open_orders) > 1 and max(n_first, n_last) > _MANY_DAYS:
        open_orders = open_orders - {"year first"} if n_first >= n_last else open_orders
        if "year first" in open_orders and n_first <= _MANY_DAYS and n_second > 1:
            return ["year first"]
    if (first == second).all() and "day first" in open_orders:  # both give the same dates
        open_orders.discard("month first")
    # Dots go with the day first. So does a first number that never changes, as on the first of
    # each month.
    day_first = cells.where(re.compile(r"\d+\.\d+\.").match).any() or n_first == 1 < n_second
    likeliest = ["day first", "month first"] if day_first else ["month first", "day first"]
    return [order for order in [*likeliest, "year first"] if order in open_orders]


class Durations(Measure):
    """Durations and times of day, in seconds.

    Attributes:
        short_form: What `12:30` stands for, as a template. None if `fit` saw no such value.
    """

    kind = "duration"
    short_form: str | None = None

    @classmethod
    def suits(cls, cells: Cells) -> bool:
        if cells.values.dtype != object:
            return cells.values.dtype.kind == "m"
        return few_strays(cells.sample, ~np.isnan(written_durations(cells.sample, _HOURS)))

    def decide(self, cells: Cells) -> None:
        if (
            cells.values.dtype != object
            or not (short := cells.where(SHORT_DURATION.fullmatch)).any()
        ):
            return
        beside_hours = cells.where(lambda text: text.count(":") > 1).any()  # as in a race's times
        self.short_form = _MINUTES if beside_hours else _HOURS
        self.format = "minutes and seconds" if beside_hours else "hours and minutes"
        self.notes.append(f"has values like {cells.example(short)}, read as {self.format}.")

    def typed(self, cells: Cells) -> Array | None:
        own_type = cells.values.dtype.kind == "m" and self.short_form != _HOURS
        return in_seconds(cells.values) if own_type else None

    def written(self, cells: Cells) -> Array:
        seconds = written_durations(cells, self.short_form)
        if self.short_form == _HOURS:  # that was a guess, so no other form is on the same scale
            return np.where(cells.where(lambda text: text.count(":") == 1), seconds, np.nan)
        return seconds
