"""Try and list the points of a grid in the order of scikit-learn's `ParameterGrid`.

Users rely on that order when they reshape `mean_test_score` into a table, and for ties.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial
from sklearn.model_selection import ParameterGrid

from optuna_reshuffle._space import finite
from optuna_reshuffle._space.space import BRANCH


class InOrder(BaseSampler):
    """Trial k gets point k. The workers' `Unrepeating` steps aside if that has been tried."""

    def __init__(self, points: Iterable[finite.Point]) -> None:
        self._points = sorted(points, key=_place)

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        return {}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        return {}

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        code = dict(self._points[trial.number % len(self._points)]).get(param_name)
        count = finite.size(param_distribution) or 1
        values = [finite.value_at(param_distribution, index) for index in range(count)]
        return next((v for v in values if finite.code(param_distribution, v) == code), values[0])


def _place(point: finite.Point) -> tuple[float, list[tuple[str, float]]]:
    # A name may end in its branch's index, which must not affect its place.
    return dict(point).get(BRANCH, 0), sorted((name.split("[")[0], code) for name, code in point)


def rows_in_order(grid: Any, tried: Sequence[Mapping[str, Any]]) -> list[int]:
    """Return positions in `tried`: one for each listed point, even a repeated one, then others."""
    try:
        listed = ParameterGrid(grid)
    except (TypeError, ValueError):  # a finite space that is not made of lists
        return list(range(len(tried)))
    latest = {_key(params): position for position, params in enumerate(tried)}
    rows = [latest[key] for key in map(_key, listed) if key in latest]
    return rows + sorted(set(range(len(tried))) - set(rows))


def _key(params: Mapping[str, Any]) -> frozenset[tuple[str, object]]:
    """Objects count by identity: a space hands out the very ones that the user listed."""
    values = {name: v.item() if isinstance(v, np.generic) else v for name, v in params.items()}
    return frozenset(
        (name, repr(v) if isinstance(v, int | float | str) else id(v)) for name, v in values.items()
    )
