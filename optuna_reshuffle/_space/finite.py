"""Walk through a space without a study, and list it if it is finite."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from optuna import TrialPruned
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import FixedTrial

from optuna_reshuffle._space.space import Space
from optuna_reshuffle._utils.silence import silenced

Point: TypeAlias = frozenset[tuple[str, float]]


class Probe(FixedTrial):
    """A trial that lets a function choose each value, and notes what it was asked for."""

    def __init__(self, choose: Callable[[str, BaseDistribution], Any], number: int = 0) -> None:
        super().__init__({}, number)
        self._choose = choose
        self.asked: dict[str, BaseDistribution] = {}
        self.chosen: dict[str, Any] = {}

    def suggest_float(self, name: str, low: float, high: float, **options: Any) -> Any:
        return self._answer(name, FloatDistribution(low, high, **options))

    def suggest_int(self, name: str, low: int, high: int, step: int = 1, log: bool = False) -> Any:
        return self._answer(name, IntDistribution(low, high, log=log, step=step))

    def suggest_categorical(self, name: str, choices: Sequence[Any]) -> Any:
        return self._answer(name, CategoricalDistribution(choices))

    @property
    def params(self) -> dict[str, Any]:
        return dict(self.chosen)

    def walk(self, space: Space) -> dict[str, Any] | None:
        """Return the estimator's parameters, or None where the space calls them infeasible."""
        try:
            with silenced():  # Real trials will warn later.
                return space.suggest(self)
        except TrialPruned:
            return None

    def _answer(self, name: str, distribution: BaseDistribution) -> Any:
        if name not in self.asked:
            self.asked[name], self.chosen[name] = distribution, self._choose(name, distribution)
        return self.chosen[name]


def size(distribution: BaseDistribution) -> int | None:
    """Return the number of values, or None for a continuous range."""
    if isinstance(distribution, CategoricalDistribution):
        return len(distribution.choices)
    assert isinstance(distribution, FloatDistribution | IntDistribution)
    if distribution.step is None:
        return 1 if distribution.single() else None
    return round((distribution.high - distribution.low) / distribution.step) + 1


def value_at(distribution: BaseDistribution, index: int) -> Any:
    if isinstance(distribution, CategoricalDistribution):
        return distribution.choices[index]
    assert isinstance(distribution, FloatDistribution | IntDistribution)
    return min(distribution.low + index * (distribution.step or 0), distribution.high)


def code(distribution: BaseDistribution, value: Any) -> float:
    """A number for a value, free of the rounding errors that samplers make with steps."""
    number = distribution.to_internal_repr(value)
    if isinstance(distribution, FloatDistribution) and distribution.step:
        return round(number / distribution.step, 6)
    return number


def point(params: Mapping[str, Any], distributions: Mapping[str, BaseDistribution]) -> Point:
    return frozenset((name, code(distributions[name], value)) for name, value in params.items())


def points(space: Space, most: int) -> frozenset[Point] | None:
    """Return every point of the space, or None if there are more than `most`."""
    found: list[Point] = []
    # This holds [current index, number of values] for each parameter; the last advances first.
    path: list[list[int]] = []

    def choose(name: str, distribution: BaseDistribution) -> Any:
        if (depth := len(probe.chosen)) == len(path):
            if (count := size(distribution)) is None or count > most:
                raise OverflowError
            path.append([0, count])
        return value_at(distribution, path[depth][0])

    while len(found) < most:
        probe = Probe(choose)
        try:
            probe.walk(space)
        except Exception:  # The space is too large, or is a function that needs a real trial.
            return None
        found.append(point(probe.chosen, probe.asked))
        while path and path[-1][0] + 1 == path[-1][1]:
            path.pop()
        if not path:
            return frozenset(found)
        path[-1][0] += 1
    return None
