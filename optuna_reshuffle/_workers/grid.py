"""Try no point of a finite space twice, where a second try would give the very same score."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from optuna import Study
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial, TrialState

from optuna_reshuffle._resampling.traits import Traits
from optuna_reshuffle._space import finite
from optuna_reshuffle._space.space import Space

# The largest space that is listed: at least, and at most. Listing takes time before the first
# trial, and a space far larger than the budget is seldom hit twice.
_LISTED = (1000, 20_000)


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
