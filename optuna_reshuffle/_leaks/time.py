"""Find a column that orders the rows in time, in a table where time matters.

It matters if the target has a trend, if a model of the early rows does worse on the late ones than
a model of both, or if rows that are close in time have alike errors. A birthday can have a smooth
effect too, so a column that may hold birthdays must show the last sign.
"""

import math
import re

import numpy as np

from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._leaks.frame import DATE, NUMBER, Feature, Frame
from optuna_reshuffle._leaks.model import STANDARD_ERRORS, likeness
from optuna_reshuffle._resampling.schemes import Codes, Indices
from optuna_reshuffle._table.date_text import DAY

_BIRTH = r"birth\w*|born|dob|geburt\w*|naissance|nacimiento"
_CLOCKS = r"(.* )?(date|datetime|timestamp|trend)|period|ts|epoch|yyyymm(dd)?"
_CLOCKS_IF_SORTED = r"t|time|day|week|month|quarter|year"  # In any other order, they are features.
_LIFETIME = 25 * 365 * DAY  # Dates that span more than this may be of births.
_LEAST_TIMES = 5  # With fewer different times, there are no periods to validate on.
_MOST_MISSING = 0.25  # A column of which more is missing does not say when a row was made.
_DRIFT = 1.05  # A model that ignores time, or knows only early rows, must lose by this factor.
_ALIKE = 0.1  # The errors of rows that are close in time must correlate by this much.
_MOST_TESTED = 4


def find_time(frame: Frame, groups: Codes, without: str | None) -> str | None:
    """Return the column's name. `groups` are the entities, and `without` is their column."""
    found = {}
    for feature in clocks(frame)[:_MOST_TESTED]:
        where = frame.sample[~np.isnan(feature.at(frame.sample))]
        where = where[np.argsort(feature.at(where), kind="stable")]
        units = where if groups is None else groups[where]
        errors = frame.errors(where, [without], trend=feature)
        first = np.flatnonzero(np.diff(units) != 0)
        first = first[~frame.are_copies(where[first], where[first + 1])]
        alike = likeness(errors[first], errors[first + 1])
        drift = 1.0
        if not _may_be_births(feature, where):
            trend = _ratio(frame.errors(where, [without, feature.name]), errors)
            drift = max(trend, _drift(frame, where, units, without))
        if alike >= _ALIKE or drift >= _DRIFT:
            found[feature.name] = feature.kind == DATE, drift + alike
    return max(found, key=found.__getitem__, default=None)


def clocks(frame: Frame) -> list[Feature]:
    """Return the columns that could say when each row was made, the sorted ones first."""
    found = []
    for feature in frame.features:
        words = feature.words.strip()
        named = re.fullmatch(_CLOCKS, words) or (
            re.fullmatch(_CLOCKS_IF_SORTED, words) and feature.direction > 0
        )
        if (feature.kind == DATE or (feature.kind == NUMBER and named)) and not feature.is_named(
            _BIRTH
        ):
            values = feature.at(frame.sample)
            if np.isnan(values).mean() <= _MOST_MISSING and len(np.unique(values)) >= _LEAST_TIMES:
                found.append(feature)
    return sorted(found, key=lambda feature: not feature.direction)


def _may_be_births(feature: Feature, where: Indices) -> bool:
    long = feature.kind == DATE and np.ptp(feature.at(where)) > _LIFETIME
    return bool(
        long and not feature.direction and feature.words.strip() not in ("date", "timestamp")
    )


def _drift(frame: Frame, where: Indices, units: Indices, without: str | None) -> float:
    """Return how many times worse the early half predicts the late one than a random half does.

    `where` is in the order of time.
    """
    late = np.arange(len(where)) >= len(where) // 2
    part = np.random.default_rng(0).integers(3, size=units.max() + 1)[units]
    # Each model has a third of the rows, and neither has the entities that both are tested on.
    early, mixed, tested = ~late & (part > 0), part == 1, late & (part == 0)
    if min(early.sum(), mixed.sum(), tested.sum()) < STANDARD_ERRORS**2:
        return 1.0
    # Time is a plain column here, since the trend's curve is unsteady at its end without any drift.
    errors = (frame.errors(where, [without], train=np.flatnonzero(own)) for own in (early, mixed))
    return _ratio(*(own[tested] for own in errors))


def _ratio(worse: Array, better: Array) -> float:
    """Return the ratio of two models' squared errors, or 1 if the difference could be chance."""
    ours, theirs = np.square(worse).sum(axis=1), np.square(better).sum(axis=1)
    clear = np.mean(ours - theirs) > STANDARD_ERRORS * np.std(ours - theirs) / math.sqrt(len(ours))
    return float(ours.mean() / max(theirs.mean(), 1e-12)) if clear else 1.0


def horizon(seconds_or_steps: float, feature: Feature | None) -> str:
    """Say a span of time in words."""
    if feature is None or feature.kind != DATE:
        return f"{seconds_or_steps:,.6g} " + (f"steps of {feature.name!r}" if feature else "rows")
    unit, size = next(
        (unit, size)
        for unit, size in (("days", DAY), ("hours", 3600), ("minutes", 60), ("seconds", 1))
        if seconds_or_steps >= 2 * size or size == 1
    )
    return f"{seconds_or_steps / size:,.0f} {unit}"
