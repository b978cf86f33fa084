"""Take apart dates, times of day and durations as people write them."""

import functools
import math
import re
from typing import NamedTuple

import numpy as np

from optuna_reshuffle._table.cells import LOCAL, NO_ZONE, UTC, Array, Cells, Mask

DAY = 86_400  # seconds
# For each order of a date's three numbers, the places of its year, month and day.
ORDERS = {"day first": (2, 1, 0), "month first": (2, 0, 1), "year first": (0, 1, 2)}

_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    spelling: number
    for number, name in enumerate(_NAMES.split(), 1)
    for spelling in (name, name[:3], name[:4])
}
_FILLERS = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th|t$)|\b(of|at)\b")
_WORDS = re.compile(r"\d+|[^\d\s,.:/-]+")
# The common names of time zones, with the hours that each is ahead of UTC.
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9}
_ZONES |= {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_CLOCK = re.compile(
    r"(?<!\d)(?P<hour>[01]?\d|2[0-4]):(?P<minute>[0-5]\d)(:(?P<second>[0-5]\d([.,]\d+)?))?"
    rf"( ?(?P<half>[ap])\.?m\.?)?( ?(?P<zone>{'|'.join(_ZONES)})\b)?"
    r"( ?(?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?"
)
# Forms without a colon in their time, and how each is written with one.
_COLONS = {
    re.compile(r"^(\d{8})[t _]?(\d\d)(\d\d)(\d\d)"): r"\1 \2:\3:\4",  # 20220130T170500
    re.compile(r"(?<=\d )(\d\d?)\.(\d\d)\.(\d\d)"): r"\1:\2:\3",  # 30-Jan-22 17.05.00
    re.compile(r"(?<=[-/.])(\d+)[t ](\d\d?)( ?[ap]m)?$"): r"\1 \2:00\3",  # 1/30/2022 5 PM
    re.compile(r"^([a-z]{3}-\d\d)$"): r"1-\1 0:00",  # Jan-22, which is a month
}
_DURATION = re.compile(r"-?\d+:\d\d:\d|-?\d+ days?\b|pt?\d+[dhms]|\d+ ?h ?\d+ ?m")
SHORT_DURATION = re.compile(r"\d+:[0-5]\d")
_NO_DAY = math.nan, math.nan, math.nan, False


class WrittenDates(NamedTuple):
    """Each of a column's distinct values. Whatever is no date has NaN."""

    numbers: Array  # The three numbers of its day: year, month and day, unless `unordered`.
    unordered: Mask  # Whether it does not say which number is which, as in 03/04/2021.
    clock: Array  # The seconds since midnight.
    offset: Array  # How many seconds its time zone is ahead of UTC, or NaN without one.

    def parts(self, order: str) -> Array:
        """Return the years as they were written, the months and the days."""
        return np.where(self.unordered[:, None], self.numbers[:, ORDERS[order]], self.numbers).T

    def seconds(self, order: str, middle_year: float) -> Array:
        """Return seconds since 1970. A year of two digits goes to the century around the middle."""
        import pandas as pd

        year, month, day = self.parts(order)
        year = np.where(year < 100, year + 100 * np.round((middle_year - year) / 100), year)
        written = np.where((month <= 12) & (day <= 31), (year * 100 + month) * 100 + day, 0)
        distinct, which = np.unique(written.astype(np.int64), return_inverse=True)
        days = pd.to_datetime(distinct.astype(str), format="%Y%m%d", errors="coerce").to_numpy()
        return np.asarray(in_seconds(days)[which] + self.clock - np.nan_to_num(self.offset))

    def zones(self, which: Mask) -> set[str]:
        offset = self.offset[which]
        found = {NO_ZONE: np.isnan(offset), UTC: offset == 0, LOCAL: np.abs(offset) > 0}
        return {zone for zone, having in found.items() if having.any()}


def written_dates(cells: Cells) -> WrittenDates:
    day_of, clock_of = functools.cache(_day), functools.cache(_clock)  # both repeat a lot
    rows = []
    for text in cells.texts:
        for pattern, replacement in _COLONS.items() if ":" not in text else ():
            text = pattern.sub(replacement, text)
        clock = found[0] if (found := _CLOCK.search(text)) else ""
        rows.append(day_of(text.replace(clock, "", 1)) + clock_of(clock or "0:00"))
    table = np.array(rows, dtype=float).reshape(-1, 6)
    return WrittenDates(table[:, :3], table[:, 3] == 1, table[:, 4], table[:, 5])


def middle_year(years: Array) -> float:
    """Return the middle of these years. Years of two digits are taken to lie close together."""
    years = np.unique(years[~np.isnan(years)])
    if (years >= 100).any() or not len(years):
        return float(np.median(years[years >= 100])) if len(years) else 2000.0
    gaps = np.diff(years, append=years[0] + 100)
    last = years[gaps.argmax()]  # the years end where the longest gap begins
    return float(last + (2000 if last < 50 else 1900) - (100 - gaps.max()) / 2)


def in_seconds(times: np.ndarray) -> Array:
    """Return `timedelta64` as seconds, and `datetime64` as seconds since 1970."""
    spans = times.astype("M8[us]") - np.datetime64(0, "us") if times.dtype.kind == "M" else times
    return np.asarray(spans / np.timedelta64(1, "s"))


def written_durations(cells: Cells, short_form: str | None) -> Array:
    """Return the seconds of each distinct value. `short_form` turns `12:30` into three parts."""
    import pandas as pd

    def spelt_out(text: str) -> str | None:
        if (clock := _CLOCK.fullmatch(text)) and clock["half"]:
            return f"{_clock(text)[0]}s"
        if short_form and SHORT_DURATION.fullmatch(text):
            return short_form.format(text)
        return (text.upper() if text[0] == "p" else text) if _DURATION.match(text) else None

    return in_seconds(pd.to_timedelta([*map(spelt_out, cells.texts)], errors="coerce").to_numpy())


def _day(text: str) -> tuple[float, float, float, bool]:
    """Return a day's three numbers, and whether their order is open."""
    words = _WORDS.findall(_FILLERS.sub(" ", text))
    if len(words) == 1 and len(words[0]) == 8:
        words = [words[0][:4], words[0][4:6], words[0][6:]]
    # A word is a (y)ear, a (m)onth's name, or a (n)umber of one or two digits.
    layout = "".join(
        "m" if w in _MONTHS else {1: "n", 2: "n", 4: "y"}.get(len(w) * w.isdecimal(), "?")
        for w in words
    )
    if "?" in layout or any(len(word) == 4 and word[0] == "0" for word in words):
        return _NO_DAY
    match layout, [_MONTHS.get(word) or int(word) for word in words]:
        case "nny" | "nnn", [first, second, third]:
            return (first, second, third, True) if len(words[2]) > 1 else _NO_DAY  # as in 1.2.3
        case ("ynn" | "ymn", [year, month, day]) | ("nmy" | "nmn", [day, month, year]):
            return year, month, day, False
        case "mny" | "mnn", [month, day, year]:
            return year, month, day, False
        case ("yn" | "ym", [year, month]) | ("ny" | "my", [month, year]):
            return year, month, 1, False
    return _NO_DAY


def _clock(text: str) -> tuple[float, float]:
    """Return the seconds since midnight, and the time zone's offset."""
    found = _CLOCK.fullmatch(text)
    assert found is not None
    hour = int(found["hour"])
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"] == "p")
    second = float((found["second"] or "0").replace(",", "."))
    offset = 3600 * _ZONES.get(found["zone"], math.nan)
    if found["sign"]:
        offset = int(found["sign"] + "60") * (60 * int(found["hours"]) + int(found["minutes"] or 0))
    return 3600 * hour + 60 * int(found["minute"]) + second, offset
