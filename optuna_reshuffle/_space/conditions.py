"""Learn from past trials when each conditional parameter is active.

Optuna keeps no record of a space's `if` statements, but a proposal must know which of its
coordinates will count. Each conditional parameter gets the one parent that explains it best.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from optuna_reshuffle._gp.kernels import Array

Mask: TypeAlias = NDArray[np.bool_]
Rule: TypeAlias = Callable[[Array], Mask]


class Conditions:
    def __init__(self, points: Array, categorical: Mask) -> None:
        self._rules: list[tuple[int, int, Rule]] = []
        if not np.isnan(points).any():
            return
        points = points[~np.isnan(points).all(axis=1)]
        active = ~np.isnan(points)
        # A parent is active at least as often as its child, so this order puts parents first.
        order = np.argsort(-active.sum(axis=0), kind="stable")
        for position, child in enumerate(order):
            wanted = active[:, child]
            if wanted.all() or not wanted.any():
                continue
            # A rule must clearly beat "always active". Ties go to categorical parents.
            fewest, found = float(np.sum(~wanted)) / 2, None
            for parent in sorted(order[:position], key=lambda j: not categorical[j]):
                rule = (_by_choice if categorical[parent] else _by_range)(points[:, parent], wanted)
                errors = int(np.sum(rule(points[:, parent]) != wanted))
                if errors < fewest:
                    fewest, found = errors, (int(child), int(parent), rule)
                if not errors:
                    break
            if found:
                self._rules.append(found)

    def apply(self, points: Array) -> Array:
        """Return the points with NaN wherever a parameter would not be asked for."""
        points = points.copy()
        for child, parent, rule in self._rules:
            points[~rule(points[:, parent]), child] = np.nan
        return points


def _by_choice(parent: Array, wanted: Mask) -> Rule:
    enabling = np.unique(parent[wanted])
    return lambda values: (values[:, None] == enabling).any(axis=1)


def _by_range(parent: Array, wanted: Mask) -> Rule:
    """Active between the values seen active, out to halfway to the nearest inactive one."""
    on, off = parent[wanted & ~np.isnan(parent)], parent[~wanted]
    low, high = on.min(initial=np.inf), on.max(initial=-np.inf)
    if on.size:
        low = (low + off[off < low].max(initial=-np.inf)) / 2
        high = (high + off[off > high].min(initial=np.inf)) / 2
    return lambda values: (low <= values) & (values <= high)
