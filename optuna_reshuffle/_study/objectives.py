"""A study of several objectives, as one history for each."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._study.history import History, Rescored
from optuna_reshuffle._utils.units import spread

_LOG_SCALE_RATIO = 4.0  # Consider logarithms only for a cost that varies by at least this factor.


class Objective(NamedTuple):
    """`history` holds logarithms if `logarithmic`. Either way, higher scores are better."""

    history: History
    sign: int
    logarithmic: bool

    def values(self, scores: Array) -> Array:
        """Return scores of the history as the user sees them."""
        return self.sign * (-np.exp(-scores) if self.logarithmic else scores)


def objectives_of(history: History, signs: Sequence[int]) -> list[Objective]:
    """Split a history that `History.of` has read. A single objective stays as it is."""
    if len(signs) == 1:
        return [Objective(history, history.sign, logarithmic=False)]
    objectives = []
    for j, sign in enumerate(signs):
        scores = np.array([sign * e.trial.values[j] if e.complete else -math.inf for e in history])
        finite = np.isfinite(scores)
        if logarithmic := _varies_by_factors(-scores[finite]):
            scores[finite] = -np.log(-scores[finite])
        own = j == 0 and not logarithmic  # Trials measure the noise of the first objective only.
        entries = history if own else History(map(Rescored, history, scores.tolist()), 1)
        objectives.append(Objective(entries, sign, logarithmic))
    return objectives


def _varies_by_factors(costs: Array) -> bool:
    """Whether logarithms are the more nearly normal, by the likelihood of Box and Cox (1964).

    That is usual for times and sizes. Without logarithms, their small values would look alike.
    """
    if len(costs) < 2 or costs.min() <= 0 or costs.max() / _LOG_SCALE_RATIO < costs.min():
        return False
    logs = np.log(costs)
    return bool(math.log(spread(logs)) + logs.mean() < math.log(spread(costs)))
