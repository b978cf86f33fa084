"""A Halton sequence, one point per trial."""

from functools import lru_cache
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial
from scipy.stats import qmc

from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._space.encoding import Axis
from optuna_reshuffle._study.formats import Versioned
from optuna_reshuffle._utils.seeds import Stream, derive, root_seed


class HaltonSampler(Versioned, BaseSampler):
    """Spread trials evenly over the space, whatever their scores.

    Trial j gets point j, so resumed and parallel studies never repeat a point. A parameter's
    dimension is its place in the order in which names first appeared in the study.

    Args:
        seed: Chooses the scrambling. None draws a fresh one.
        scramble: Permute the digits. Without that, high dimensions move in lockstep at first.

    Example:
        >>> study = optuna.create_study(sampler=HaltonSampler(seed=0))
    """

    def __init__(self, *, seed: int | None = None, scramble: bool = True) -> None:
        root = root_seed(seed)
        self._scrambling = derive(root, Stream.HALTON) if scramble else None

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        return {}  # Each coordinate is drawn on its own, once its range is known.

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        return {
            name: self.sample_independent(study, trial, name, d) for name, d in search_space.items()
        }

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        dimension = _dimension(study, trial, param_name)
        if self._scrambling is not None and dimension >= 2:
            dimension += 1  # Skip base 5, which would repeat in step with five rotating folds.
        # Unscrambled, the sequence opens with a corner of the space, which is skipped.
        index = trial.number + (self._scrambling is None)
        table = _table(self._scrambling, _table_size(index, 128), _table_size(dimension, 8))
        return Axis(param_distribution).param(table[index, dimension])


def _dimension(study: Study, trial: FrozenTrial, name: str) -> int:
    seen: set[str] = set()
    for earlier in (*study.get_trials(deepcopy=False), trial):
        if seen.issuperset(earlier.distributions):
            continue
        for other, distribution in earlier.distributions.items():
            if other == name:
                return len(seen)
            if not distribution.single():
                seen.add(other)
    return len(seen)


def _table_size(index: int, least: int) -> int:
    return max(least, 1 << index.bit_length())


@lru_cache(maxsize=8)
def _table(scrambling: int | None, n_points: int, n_dimensions: int) -> Array:
    """Return the first points. Asking for more points or dimensions changes none of them."""
    engine = qmc.Halton(n_dimensions, scramble=scrambling is not None, seed=scrambling)
    return np.asarray(engine.random(n_points))
