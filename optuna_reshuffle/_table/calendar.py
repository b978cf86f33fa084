"""The parts of a date, by arithmetic alone, so that ONNX can follow it.

The formulas for months are those of Reingold and Dershowitz, Calendrical Calculations.
"""

from typing import Any

import numpy as np

from optuna_reshuffle._table.date_text import DAY


def calendar(seconds: Any) -> dict[str, Any]:
    """Return the parts of these seconds since 1970. Monday is the weekday 1."""
    days = np.floor(seconds / DAY)
    year = np.floor((days + 2) / 365.2425) + 1970  # around New Year, this can be one too high
    year = np.where(days < _new_year(year), year - 1, year)
    first = _new_year(year)
    passed, leap = days - first, _new_year(year + 1) - first - 365
    # With a February of 30 days, the months follow a simple pattern.
    evened = np.where(passed >= 59 + leap, passed + 2 - leap, passed)
    month = np.floor((12 * evened + 373) / 367)
    return {
        "year": year,
        "month": month,
        "day": evened - np.floor((367 * month - 362) / 12) + 1,
        "weekday": days + 4 - 7 * np.floor((days + 3) / 7),
        "day_of_year": passed + 1,
        "hour": np.floor((seconds - days * DAY) / 3600),
    }


def _new_year(year: Any) -> Any:
    """Return the days from 1970 to the first of January."""
    leap_days = np.floor((year - 1969) / 4) - np.floor((year - 1901) / 100)
    return 365 * (year - 1970) + leap_days + np.floor((year - 1601) / 400)
