"""Try no point of a finite space twice, where a second try would give the very same score."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial, TrialState
from sklearn.model_selection import ParameterGrid

from optuna_reshuffle._resampling.registry import Traits
from optuna_reshuffle._space import finite
from optuna_reshuffle._space.space import BRANCH, Space

# The largest space that is listed: at least, and at most. Listing takes time before the first
# trial, and a space far larger than the budget is seldom hit twice.
_LISTED = (1000, 20_000)
_LARGEST = 100_000  # A `param_grid` has at most this many points.


@dataclass(frozen=True)
class Grid:
    space: Space
    points: frozenset[finite.Point]

    @classmethod
    def of(cls, space: Space, traits: Traits, n_trials: int | None) -> "Grid | None":
        """Return the grid, if the space is finite and every trial gets the same folds."""
        if traits.reshuffled or traits.in_turns:
            return None
        points = finite.points(space, min(max(2 * (n_trials or 0), _LISTED[0]), _LISTED[1]))
        return None if points is None else cls(space, points)

    @classmethod
    def whole(cls, space: Space, count: int) -> "Grid":
        """Return the grid of `param_grid`, which has this many points."""
        if count > _LARGEST or (points := finite.points(space, count)) is None:
            raise ValueError(
                f"param_grid has {count:,} points, and at most {_LARGEST:,} can be tried in full. "
                "Pass it as space, to try some."
            )
        return cls(space, points)

    def fits(self, n_trials: int | None) -> bool:
        """Whether this many trials try every point."""
        return n_trials is not None and len(self.points) <= n_trials

    def untried(self, trials: Iterable[FrozenTrial]) -> frozenset[finite.Point]:
        return self.points - {finite.point(t.params, t.distributions) for t in trials}


class Unrepeating(BaseSampler):
    """Follow a sampler, except to a value beyond which every point has been tried."""

    def __init__(self, sampler: BaseSampler, untried: Callable[[], Iterable[finite.Point]]) -> None:
        self._sampler, self._untried = sampler, untried
        self._proposal: dict[str, Any] | None = None
        self._open: list[finite.Point] = []

    def before_trial(self, study: Study, trial: FrozenTrial) -> None:
        self._proposal = None
        self._sampler.before_trial(study, trial)

    def after_trial(
        self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        self._sampler.after_trial(study, trial, state, values)

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        return {}  # so that each value passes through `sample_independent`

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
        name, distribution = param_name, param_distribution
        if self._proposal is None:
            space = self._sampler.infer_relative_search_space(study, trial)
            self._proposal = self._sampler.sample_relative(study, trial, space)
            self._open = list(self._untried())
        values = [finite.value_at(distribution, i) for i in range(finite.size(distribution) or 0)]
        listed = {finite.code(distribution, value): value for value in values}
        wish = self._proposal.get(name)
        if name not in self._proposal or finite.code(distribution, wish) not in listed:
            wish = self._sampler.sample_independent(study, trial, name, distribution)
        wished, so_far = (
            finite.code(distribution, wish),
            finite.point(trial.params, trial.distributions),
        )
        free = {dict(point).get(name) for point in self._open if so_far <= point}
        options = [code for code in listed if code in free]
        if wished in free or wished not in listed or not options:
            return wish
        if isinstance(distribution, CategoricalDistribution):
            return listed[options[trial.number % len(options)]]  # workers pick different ones
        return listed[min(options, key=lambda code: abs(code - wished))]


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
