"""Pareto fronts of k objectives, and the volume that a new point is expected to add to one."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from optuna_reshuffle._gp.kernels import Array

_BLOCK = 256  # Boxes are summed this many at a time, which bounds the memory.


def undominated(values: Array) -> NDArray[np.intp]:
    """Return the rows that no other beats or repeats, by falling first column."""
    left, front = np.lexsort(-values.T[::-1]), []
    while len(left):
        front.append(left[0])
        left = left[(values[left] > values[left[0]]).any(axis=1)]
    return np.array(front, dtype=np.intp)


class Gaps:
    """The region above `reference` that no row of `values` dominates, as disjoint boxes."""

    def __init__(self, values: Array, reference: Array) -> None:
        lower, upper = reference[None], np.full((1, len(reference)), np.inf)
        for point in values[undominated(values)]:
            hit = (lower < point).all(axis=1)
            low, high = lower[hit], upper[hit]
            lowers, uppers = [lower[~hit]], [upper[~hit]]
            # Along each axis in turn, cut off what lies beyond the point. The rest is dominated.
            for j, edge in enumerate(point):
                beyond = high[:, j] > edge
                lowers.append(low[beyond])
                uppers.append(high[beyond])
                lowers[-1][:, j] = edge
                high[beyond, j] = edge
            lower, upper = np.vstack(lowers), np.vstack(uppers)
        # Many boxes share an edge, so each axis keeps its distinct edges and indices into them.
        self._count = len(lower)
        self._axes = [
            np.unique(np.append(low, high), return_inverse=True)
            for low, high in zip(lower.T, upper.T, strict=True)
        ]

    def expected_gain(self, means: Sequence[Array], stds: Sequence[Array]) -> Array:
        """Return the expected hypervolume improvement of points with independent normal objectives.

        Within a box it is the product, over the axes, of how far the point is expected to reach
        into it (Yang et al., 2019). With one objective that is the expected improvement.
        """
        reaches = []
        for (edges, _), mean, std in zip(self._axes, means, stds, strict=True):
            z = (mean - edges[:-1, None]) / std
            beyond = std * (z * ndtr(z) + np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi))
            reaches.append(np.vstack([beyond, np.zeros(len(mean))]))  # the last edge is infinite
        total = np.zeros(len(means[0]))
        for start in range(0, self._count, _BLOCK):
            volumes = np.ones(1)
            for (_, places), reach in zip(self._axes, reaches, strict=True):
                low, high = places.reshape(2, -1)[:, start : start + _BLOCK]
                volumes = volumes * (reach[low] - reach[high])
            total += volumes.sum(axis=0)
        return total
