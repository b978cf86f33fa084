"""From the user's search space to suggestions, and back to estimator parameters."""

import collections
import copy
import hashlib
import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from types import MappingProxyType
from typing import Any

import numpy as np
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import BaseTrial, FixedTrial, FrozenTrial
from scipy import stats

from optuna_reshuffle._utils.labels import label

BRANCH = "space_index"
AS_GIVEN = "as given"  # This parameter marks a trial whose other values were drawn but not used.
_TAIL = 1e-3  # This share is cut from each end of a SciPy distribution, to keep values finite.
_MOST_BRANCHES = 12  # A choice among more strings than this is not treated as a choice of branch.
_LONGEST_RANGE = 10**6  # A longer `range` is searched as integers instead of as choices.
# A user's distribution is recognised by these quantiles.
_SHARES = np.linspace(_TAIL, 1 - _TAIL, 64)


@dataclass(frozen=True)
class _Dimension:
    """One parameter: the distribution that Optuna samples, and how its draws become values."""

    distribution: BaseDistribution
    objects: Mapping[Any, Any] | None = None
    quantile: Callable[[float], Any] | None = None
    suffix: str = ""
    contents: str = ""  # This hash identifies a distribution that the suffix cannot.

    def suggest(self, trial: BaseTrial, name: str) -> Any:
        d = self.distribution
        if isinstance(d, CategoricalDistribution):
            choice = trial.suggest_categorical(name, d.choices)
            return choice if self.objects is None else self.objects.get(choice, choice)
        if isinstance(d, IntDistribution):
            return trial.suggest_int(name, d.low, d.high, step=d.step, log=d.log)
        assert isinstance(d, FloatDistribution)
        value = trial.suggest_float(name + self.suffix, d.low, d.high, step=d.step, log=d.log)
        return value if self.quantile is None else self.quantile(value)

    def stored(self, value: Any) -> Any:
        """Return what a trial stores for this value, which is a label if it is an object."""
        return next((text for text, v in (self.objects or {}).items() if v == value), value)


def is_as_given(params: Mapping[str, Any]) -> bool:
    """Whether a trial with these stored parameters fitted the estimator as the user gave it."""
    return not params or AS_GIVEN in params


def untried_branches(trials: Sequence[FrozenTrial]) -> list[tuple[str, Any]]:
    """Return the name and the choice of each branch of the space that no trial has taken.

    Branches are the dicts of a list, or else the words that every trial chooses among first, as
    between families of models.
    """
    trials = [trial for trial in trials if trial.params]
    if not trials:
        return []
    name, choice = next(iter(trials[-1].distributions.items()))
    if not isinstance(choice, CategoricalDistribution) or any(name not in t.params for t in trials):
        return []
    words = len(choice.choices) <= _MOST_BRANCHES and all(type(c) is str for c in choice.choices)
    taken = {trial.params[name] for trial in trials}
    return [(name, c) for c in choice.choices if c not in taken and (words or name == BRANCH)]


class Space:
    """A dict, a list of dicts or a function `trial -> params`.

    Attributes:
        cheap: Values that make a fit fast, as a trial stores them. Ready-made spaces have some.
    """

    cheap: Mapping[str, Any] = MappingProxyType({})

    def __init__(self, space: Any) -> None:
        self.function: Callable[[BaseTrial], Any] | None = space if callable(space) else None
        dicts = [] if self.function else [space] if isinstance(space, Mapping) else space
        if not isinstance(dicts, list | tuple) or not all(isinstance(d, Mapping) for d in dicts):
            raise TypeError(
                'space must be "auto", a dict, a list of dicts or a function of the trial, '
                f"got {space!r}."
            )
        if not self.function and not dicts:
            raise ValueError("space is an empty list: there is nothing to fit.")
        self._branches = [{name: _dimension(name, v) for name, v in d.items()} for d in dicts]
        # Optuna allows one distribution per name, so a name with several gets its branch's index.
        variants = collections.defaultdict(set)
        for branch in self._branches:
            for name, dimension in branch.items():
                variants[name].add(repr(dimension.distribution))
        self._ambiguous = {name for name, seen in variants.items() if len(seen) > 1}

    def suggest(self, trial: BaseTrial) -> dict[str, Any]:
        if self.function:
            params = self.function(trial)
            if not isinstance(params, Mapping):
                raise TypeError(
                    f"The space function must return a dict of parameters, got {params!r}."
                )
            return dict(params)
        count = len(self._branches)
        index = trial.suggest_categorical(BRANCH, list(range(count))) if count > 1 else 0
        return {
            name: dimension.suggest(trial, f"{name}[{index}]" if name in self._ambiguous else name)
            for name, dimension in self._branches[index].items()
        }

    def rebuild(self, trial: BaseTrial) -> dict[str, Any]:
        """Return the parameters of a trial that has run, without writing to it."""
        if isinstance(trial, FixedTrial):  # its `params` are empty until they are asked for
            return self.suggest(copy.deepcopy(trial))
        scored = isinstance(trial, FrozenTrial) and trial.values is not None
        if scored and not self.function and is_as_given(trial.params):
            return {}  # This also serves a study that began with "auto" and changed its space.
        try:
            return self.suggest(FixedTrial(trial.params, max(trial.number, 0)))
        except ValueError as error:
            raise ValueError(f"Trial {trial.number} does not fit this space: {error}") from error

    def learner(self, estimator: Any, data: Any, plan: Any) -> Any:
        """Return a `Learner` of its own, if its parameters are not those of the estimator."""
        return None

    def describe(self, name: str, choice: Any) -> str:
        """Name a branch: a dict by its place and its estimators, anything else by its choice."""
        if name != BRANCH or self.function:
            return f"{name}={choice!r}"
        objects = (o for d in self._branches[choice].values() for o in (d.objects or {}).values())
        families = dict.fromkeys(type(o).__name__ for o in objects if _has_parameters(o))
        return f"space[{choice}]" + f" ({', '.join(families)})" * bool(families)

    def contents(self) -> dict[str, str]:
        """Return what a study must remember of distributions whose stored names say too little."""
        return {
            f"distribution of {name}" + f"[{index}]" * bool(index): dimension.contents
            for index, branch in enumerate(self._branches)
            for name, dimension in branch.items()
            if dimension.contents
        }

    def examples(self) -> Iterator[dict[str, Any]]:
        """Yield example parameters that cover every name and nested estimator, for early checks."""
        for branch in self._branches:
            steps = {
                name: found
                for name, dimension in branch.items()
                if (found := list(filter(_has_parameters, (dimension.objects or {}).values())))
            }
            for turn in range(max(map(len, steps.values()), default=1)):
                yield dict.fromkeys(branch) | {k: v[turn % len(v)] for k, v in steps.items()}


def _has_parameters(value: Any) -> bool:
    return not isinstance(value, type) and (hasattr(value, "get_params") or hasattr(value, "fit"))


def _dimension(name: Any, values: Any) -> _Dimension:
    if not isinstance(name, str):
        raise TypeError(f"Parameter names must be strings, got {name!r}.")
    if isinstance(values, CategoricalDistribution):
        return _choices(name, values.choices)
    if isinstance(values, FloatDistribution | IntDistribution):
        return _Dimension(values)
    if isinstance(values, stats.rv_continuous | stats.rv_discrete) and not values.numargs:
        values = values()  # Freeze a distribution that takes no arguments.
    if hasattr(values, "ppf") and hasattr(values, "dist"):
        return _from_scipy(name, values)
    if hasattr(values, "rvs") and not getattr(values, "numargs", 0):
        # scikit-learn accepts anything with `rvs`, so take its quantiles from a sample.
        rng = np.random.RandomState(0)
        draws = sorted((values.rvs(random_state=rng) for _ in range(1000)), key=_sort_key)
        return _by_quantile(values, partial(_sample_quantile, draws), draws)
    if isinstance(values, range) and len(values) > _LONGEST_RANGE:
        low, high = sorted((values[0], values[-1]))
        return _Dimension(IntDistribution(low, high, step=abs(values.step)))
    listed = hasattr(values, "__len__") and hasattr(values, "__getitem__")
    if listed and not isinstance(values, str | bytes | Mapping):
        return _choices(name, values)
    raise TypeError(
        f"space[{name!r}] must be an Optuna distribution, a frozen SciPy distribution or a list of "
        f"choices, got {values!r}. For one fixed value, write [{values!r}]."
    )


def _sort_key(value: Any) -> tuple[float, str]:
    return (float(value), "") if isinstance(value, numbers.Real) else (0, label(value))


def _from_scipy(name: str, frozen: Any) -> _Dimension:
    kind, (low, high) = frozen.dist.name, map(float, frozen.support())
    if not low <= high:
        raise ValueError(f"space[{name!r}] is a SciPy distribution with invalid arguments.")
    quantile = partial(_scipy_quantile, frozen)
    if type(frozen.dist) is not type(getattr(stats, str(kind), None)):  # It is not SciPy's own.
        table = [*getattr(frozen.dist, "xk", ()), *getattr(frozen.dist, "pk", ())]
        return _by_quantile(frozen, quantile, [*table, *frozen.ppf(_SHARES)])
    if kind == "randint":
        return _Dimension(IntDistribution(int(low), int(high)))
    unshifted = kind in ("loguniform", "reciprocal") and np.isclose(
        frozen.median() ** 2, low * high, atol=0
    )
    if kind == "uniform" or unshifted:
        return _Dimension(FloatDistribution(low, high, log=kind != "uniform"))
    return _by_quantile(frozen, quantile, [])


def _by_quantile(source: Any, quantile: Callable[[float], Any], values: list[Any]) -> _Dimension:
    """Return a dimension that samples a quantile of `source`.

    The stored name includes the distribution, so that no quantile is read under another one.
    Where a name cannot identify it, the study also stores a hash of `values`.
    """
    text = "\0".join(map(_rounded, values)).encode("utf-8", "surrogatepass")
    contents = hashlib.sha256(text).hexdigest()[:16] if values else ""
    distribution = FloatDistribution(_TAIL, 1 - _TAIL)
    return _Dimension(distribution, None, quantile, f"~{label(source)}", contents)


def _rounded(value: Any) -> str:
    """Describe a value without the last digits, which differ between machines."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_rounded, value))}]"
    return f"{value:.8g}" if isinstance(value, float) else label(value)


def _scipy_quantile(frozen: Any, share: float) -> float:
    # Return the type that a draw has, since a discrete distribution can also hold floats.
    whole = hasattr(frozen, "pmf") and isinstance(frozen.rvs(random_state=0), numbers.Integral)
    return (int if whole else float)(frozen.ppf(share))


def _sample_quantile(ordered: list[Any], share: float) -> Any:
    return ordered[min(max(int(share * len(ordered)), 0), len(ordered) - 1)]


def _choices(name: str, values: Any) -> _Dimension:
    """Storages keep only plain values; anything else is stored as a label."""
    if not len(values):
        raise ValueError(f"space[{name!r}] has no choices.")
    values = [v.item() if isinstance(v, np.generic) else v for v in values]
    texts = {v for v in values if isinstance(v, str)}
    choices: dict[Any, None] = {}
    objects = {}
    for value in values:
        plain = value is None or type(value) in (bool, int, float, str)
        # 1, 1.0 and True are equal to Optuna, but not to an estimator.
        if plain and (
            value not in choices or any(c == value and type(c) is type(value) for c in choices)
        ):
            choices[value] = None
            continue
        text, copies = label(value), 1
        while text in choices or text in texts:
            copies += 1
            text = f"{label(value)} #{copies}"
        choices[text], objects[text] = None, value
    return _Dimension(CategoricalDistribution(list(choices)), objects)
