"""The sizes of the subsamples that trials may get."""

import math
import numbers
from collections.abc import Sequence
from typing import Any

from optuna_reshuffle._resampling.plan import Plan

_LEAST_ROWS = 2000  # to train on: fewer cost less, and say less of how all rows would score
_GROWING = 0.6  # of the trials, without a time budget: more are cheaper, and leave fewer finalists


def shares_of(subsample: Any, plan: Plan, *, timed: bool) -> list[float]:
    """Return the shares of a fold's training rows that trials get, in rising order."""
    if subsample is None and not timed:
        return [1.0]
    if subsample is None or (isinstance(subsample, str) and subsample == "auto"):
        halvings = max(int(math.log2(plan.fold_sizes[0] / _LEAST_ROWS)), 0)
        return [0.5**k for k in range(halvings, -1, -1)]
    if isinstance(subsample, numbers.Real) and not isinstance(subsample, bool):
        if isinstance(subsample, numbers.Integral) and int(subsample) > 1:
            return [min(int(subsample) / plan.rows.n, 1.0)]
        if 0 < float(subsample) <= 1:
            return [float(subsample)]
    raise ValueError(
        'subsample must be None, "auto", a share above 0 and up to 1.0, or a number of rows, '
        f"got {subsample!r}."
    )


def scheduled(shares: Sequence[float], number: int, n_trials: int | None) -> float:
    """Return the share of this trial, where no clock decides. The last trials get the largest."""
    growing = int(_GROWING * (n_trials or 50))
    return shares[-1] if number >= growing else shares[number * (len(shares) - 1) // growing]
