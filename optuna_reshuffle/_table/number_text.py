"""Take apart numbers as people write them: `1,234.50`, `16,6 %`, `(12 €)` or `3 kg`."""

import numbers
import re
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optuna_reshuffle._table.cells import Array, Cells, Mask

_CODES = "usd|eur|gbp|chf|jpy|cad|aud|nzd|cny|inr|brl|mxn|sek|nok|dkk|pln"
CURRENCY = re.compile(rf"[a-z]{{0,2}}\$|[£¥\u20a0-\u20bf]|{_CODES}")
_MINUS = re.compile(r"[-\u2212\u2013(]")  # Accountants put a negative amount in brackets.
_SIGN = r"[-+\u2212\u2013(]? ?"
_NUMBER = re.compile(
    rf"(?P<sign>{_SIGN})(?P<currency>{CURRENCY.pattern})? ?(?P<late_sign>{_SIGN})"
    r"(?P<digits>[.,]?\d(?:[\d.,'\u2019 ]*\d)?[.,]?)(?P<exponent>e[-+]?\d+)?(?P<last_sign>-?)"
    rf" ?(?P<unit>%|{CURRENCY.pattern}|°?[^\W\d_](?:[^\W\d_]|/){{0,9}}[23]?)?\)?"
)
TRUTHS = dict.fromkeys(["true", "t", "yes", "y"], 1) | dict.fromkeys(["false", "f", "no", "n"], 0)


def _grammar(decimal: str, thousands: str) -> re.Pattern[str]:
    """Groups have three digits, though in India all but the last have two."""
    gap = f"[{thousands}'\u2019 ]"
    return re.compile(rf"(\d*|[1-9]\d{{0,2}}(?:{gap}\d{{2,3}})*{gap}\d{{3}})(?:[{decimal}](\d*))?")


_GRAMMARS = _grammar(".", ","), _grammar(",", ".")
_NOT_A_DIGIT = re.compile(r"\D")


class WrittenNumbers(NamedTuple):
    """Each of a column's distinct values, read in both ways. A way that fails gives NaN."""

    with_point: Array  # The point is the decimal mark, and a comma groups thousands.
    with_comma: Array  # The other way round.
    units: NDArray[np.str_]

    @property
    def ambiguous(self) -> Mask:
        """Which values give two different numbers, as `1,234` does."""
        return np.asarray(np.abs(self.with_point - self.with_comma) > 0)

    @property
    def marks(self) -> set[str]:
        """The decimal marks of the values that can be read in only one way."""
        point, comma = ~np.isnan(self.with_point), ~np.isnan(self.with_comma)
        return {mark for mark, only in ((".", point > comma), (",", comma > point)) if only.any()}

    def values(self, mark: str) -> Array:
        """Return the numbers, of which the ambiguous ones are read with this decimal mark."""
        first, second = self[:2] if mark == "." else self[1::-1]
        return np.where(np.isnan(first), second, first)


def written_numbers(cells: Cells) -> WrittenNumbers:
    rows = list(map(_take_apart, cells.distinct, cells.texts))
    point, comma, units = zip(*rows, strict=True) if rows else ((), (), ())
    readings = np.array([point, comma], dtype=float)
    readings[np.isinf(readings)] = np.nan
    if np.isin(readings[0][~np.isnan(readings[0])], (0, 1)).all():  # beside 7, "no" is no number
        truths = np.array([TRUTHS.get(text, np.nan) for text in cells.texts])
        readings = np.where(np.isnan(truths), readings, truths)
    return WrittenNumbers(readings[0], readings[1], np.array(units, dtype=str))


def _take_apart(value: Any, text: str) -> tuple[str, str, str]:
    """Return it as Python would write it, for each decimal mark, and its unit."""
    if isinstance(value, numbers.Real | Decimal | np.bool_):
        plain = str(int(value) if isinstance(value, bool | np.bool_) else value)
        return ("nan", "nan", "") if "/" in plain else (plain, plain, "")
    if not (found := _NUMBER.fullmatch(text)):
        return "nan", "nan", ""
    sign = "-" if _MINUS.search(found["sign"] + found["late_sign"] + found["last_sign"]) else ""
    point, comma = (
        f"{sign}{_NOT_A_DIGIT.sub('', parts[1])}.{parts[2] or ''}{found['exponent'] or ''}"
        if (parts := grammar.fullmatch(found["digits"]))
        else "nan"
        for grammar in _GRAMMARS
    )
    return point, comma, (found["currency"] or "") + (found["unit"] or "")
