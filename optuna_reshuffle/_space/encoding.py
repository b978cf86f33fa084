"""Optuna's distributions as the unit cube, and the cube as features for the GP.

A point has one coordinate per parameter, NaN where a conditional parameter is inactive. Each
value of a discrete parameter owns an interval and is represented inside it.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import chain, repeat
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution

from optuna_reshuffle._gp.kernels import Array

# A trial without parameters gets this value as every feature. That is far outside the cube, since
# its score says nothing about any point in it.
_APART = -30.0
# Beyond this many ranges from the cube, coordinates grow only logarithmically, so that the kernel
# keeps its precision.
_FAR = 10.0
Mask: TypeAlias = NDArray[np.bool_]
Rule: TypeAlias = Callable[[Array], Mask]


class Axis:
    """One distribution, mapped to [0, 1]. Categorical values are their choice's index."""

    def __init__(self, distribution: BaseDistribution) -> None:
        d: Any = distribution
        self.distribution = distribution
        self.n_choices = len(d.choices) if isinstance(d, CategoricalDistribution) else 0
        if self.n_choices:
            d = IntDistribution(0, self.n_choices - 1)
        self.low, self.high, self.step, self.log = d.low, d.high, d.step, d.log
        pad = (self.step or 0) / 2
        ends = self.low - pad, self.high + pad
        start, end = map(math.log, ends) if self.log else ends
        self.start, self.length = float(start), float(end - start)

    def to_unit(self, values: Array) -> Array:
        return _compress_far(((_log(values) if self.log else values) - self.start) / self.length)

    def from_unit(self, unit: Any) -> Any:
        values = self.start + unit * self.length
        if self.log:
            values = np.exp(values)
        if self.step:
            values = self.low + np.round((values - self.low) / self.step) * self.step
        return np.minimum(np.maximum(values, self.low), self.high)

    def param(self, unit: float) -> Any:
        """Return the plain Python value that a trial expects."""
        # At the ends, exactly the bounds: exp(log(1000)) is not 1000.
        value = float(self.from_unit(unit) if 0 < unit < 1 else self.high if unit > 0 else self.low)
        if self.n_choices or isinstance(self.distribution, IntDistribution):
            return self.distribution.to_external_repr(round(value))
        return value


def _log(values: Array) -> Array:
    """Return logarithms, clipped since an enqueued value may be zero or negative."""
    return np.asarray(np.log(np.maximum(values, 1e-300)))


def _compress_far(unit: Array) -> Array:
    """Compress far coordinates. If they were clipped, their scores' differences would be noise."""
    if not (np.abs(unit) > _FAR).any():
        return unit
    near = np.clip(unit, -_FAR, _FAR)
    return np.asarray(near + np.arcsinh(np.clip(unit - near, -1e300, 1e300)))


def inside(points: Array) -> NDArray[np.bool_]:
    """Return which points lie within every range, rounding apart."""
    return np.asarray(~(np.abs(points - 0.5) > 0.5 + 1e-9).any(axis=1))


def reflected(points: Array) -> Array:
    """Return the points mirrored back into the cube, so that none lands exactly on a bound."""
    return np.asarray(1 - np.abs(1 - np.abs(points) % 2))


class Encoding:
    """Converts between trials' parameters, points of the unit cube and the GP's features."""

    def __init__(self, space: Mapping[str, BaseDistribution]) -> None:
        self.names = list(space)
        self.axes = [Axis(distribution) for distribution in space.values()]
        self.categorical = np.array([axis.n_choices > 0 for axis in self.axes], dtype=bool)
        self._choices = {n: d for n, d in space.items() if isinstance(d, CategoricalDistribution)}
        # The parameter behind each feature column.
        self.owner = np.repeat(np.arange(len(space)), [axis.n_choices or 1 for axis in self.axes])

    def points(self, all_params: Sequence[Mapping[str, Any]]) -> Array:
        shape = len(all_params), len(self.names)
        if not all_params:
            return np.empty(shape)
        # These iterators avoid a Python loop over values, since each proposal encodes all trials.
        rows = (map(p.get, self.names, repeat(math.nan)) for p in map(self._indexed, all_params))
        try:
            points = np.fromiter(chain.from_iterable(rows), float, math.prod(shape)).reshape(shape)
        except (TypeError, ValueError):
            self._explain(all_params)
            raise
        if logs := [j for j, axis in enumerate(self.axes) if axis.log]:
            points[:, logs] = _log(points[:, logs])
        return _compress_far(
            (points - [a.start for a in self.axes]) / [a.length for a in self.axes]
        )

    def params(self, point: Array) -> dict[str, Any]:
        return {
            name: axis.param(unit)
            for name, axis, unit in zip(self.names, self.axes, point, strict=True)
            if not math.isnan(unit)
        }

    def snap(self, points: Array) -> Array:
        """Move discrete coordinates to the value whose interval they are in."""
        points = points.copy()
        for j, axis in enumerate(self.axes):
            if axis.step:
                points[:, j] = axis.to_unit(axis.from_unit(points[:, j]))
        return points

    def features(self, points: Array) -> Array:
        """Two choices lie 1 apart. An inactive parameter rests at its centre."""
        inactive = np.isnan(points)
        if not self._choices and not inactive.any():
            return points.copy(order="F")
        x = np.where(inactive, 0.5, points)[:, self.owner]
        for j in np.flatnonzero(self.categorical):
            count = self.axes[j].n_choices
            chosen = np.floor(points[:, j, None] * count) == np.arange(count)
            x[:, self.owner == j] = chosen * math.sqrt(0.5)
        x[inactive.all(axis=1)] = _APART
        return x

    def _explain(self, all_params: Sequence[Mapping[str, Any]]) -> None:
        for name, axis in zip(self.names, self.axes, strict=True):
            for value in (params[name] for params in all_params if name in params):
                try:
                    axis.distribution.to_internal_repr(value)
                except ValueError:
                    raise ValueError(
                        f"A trial has {name}={value!r}, which does not fit {axis.distribution}. "
                        "Give a parameter a new name when its kind or its choices change."
                    ) from None

    def _indexed(self, params: Mapping[str, Any]) -> Mapping[str, Any]:
        """Replace each choice with its index."""
        if not self._choices:
            return params
        chosen = self._choices.items()
        return {**params, **{n: d.to_internal_repr(params[n]) for n, d in chosen if n in params}}


class Conditions:
    """Rules for when each conditional parameter is active, learnt from the tried points."""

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
