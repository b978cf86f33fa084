"""Signs that a better configuration lies outside the space."""

import numbers
from collections.abc import Iterator
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution
from optuna.trial import FrozenTrial

from optuna_reshuffle._space.encoding import Axis
from optuna_reshuffle._space.space import BRANCH

_EDGE = 0.02  # of a range: wider catches more near misses, and also more chance positions
_LEAST_VALUES = 3  # with two, every value is an end


def edge_hints(trial: FrozenTrial) -> Iterator[str]:
    for name, value in trial.params.items():
        # A quantile's ends are the distribution's tails, and "space_index" is no range.
        if "~" not in name and name != BRANCH and (end := _end(trial.distributions[name], value)):
            yield f"The winner's {name} is at the {end} end of its range; try a wider one."


def _end(distribution: BaseDistribution, value: Any) -> str | None:
    """Return which end the value is at, unless that is a usual natural limit."""
    if isinstance(distribution, CategoricalDistribution):
        choices: Any = distribution.choices
        if len(choices) < _LEAST_VALUES or not all(isinstance(c, numbers.Real) for c in choices):
            return None
        low, high, place = min(choices), max(choices), 0.5
        counts, share = all(isinstance(c, int) for c in choices), 0 <= low < high == 1
    else:
        if distribution.single():
            return None
        axis = Axis(distribution)
        low, high, counts = axis.low, axis.high, isinstance(distribution, IntDistribution)
        if axis.step and high - low < (_LEAST_VALUES - 1) * axis.step:
            return None
        place, share = float(axis.to_unit(np.array(float(value)))), high == 1 and not axis.log
    if (value <= low or place <= _EDGE) and low != 0 and not (counts and low == 1):
        return "lower"
    return "upper" if (value >= high or place >= 1 - _EDGE) and not share else None
