"""Proposals for several objectives or under constraints: one model for each, and one acquisition.

It is the volume that a point is expected to add to the front, times its chance of being feasible.
The front is that of the posterior means, since the observed one is mostly luck.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import log_ndtr

from optuna_reshuffle._gp.hypervolume import Gaps, undominated
from optuna_reshuffle._gp.kernels import Array, squared_distances
from optuna_reshuffle._space.encoding import Conditions, inside, reflected
from optuna_reshuffle._study.constraints import LIKELY, Slack, constraints_of
from optuna_reshuffle._study.history import History
from optuna_reshuffle._study.objectives import objectives_of
from optuna_reshuffle._study.surrogate import MOST_MODELLED, Surrogate

MOST_OBJECTIVES = 4  # the boxes around a front multiply with each further one
_GLOBAL, _LOCAL = 250, 150  # first candidates anywhere, and near the front
_CENTRES = 5  # points to search around where the front has fewer: more guard against luck
_STEPS = (0.3, 0.15, 0.06, 0.02)  # of the rounds that refine the best candidates: more cost time
_PARENTS, _CHILDREN = 6, 80  # in each such round
# How far below the front's worst values volume still counts: at most so many ranges of the scores,
# and at least so many standard deviations. More extends its ends, and less fills its middle.
_MOST_REACH, _LEAST_REACH = 1.2, 0.1
_BELOW_ALL = 2.5  # standard deviations, while there is no front: feasibility then matters most
# Standard deviations by which proposals keep within a constraint. With fewer, more of them land so
# near the boundary that they can never be shown to be feasible.
_CAUTION = 1.0


class Tradeoffs:
    """The models of an informative history. `options` are those of `Surrogate`."""

    def __init__(
        self,
        history: History,
        signs: Sequence[int],
        running: Sequence[Mapping[str, Any]] = (),
        **options: Any,
    ) -> None:
        options = {"space": history.space, "most": MOST_MODELLED, "lazy": True, **options}
        self.surrogates = [Surrogate(o.history, **options) for o in objectives_of(history, signs)]
        self._slacks = [
            Slack(constraint, **options)
            for constraint in constraints_of(history).values()
            if constraint.history.scores.min() < 0 or not constraint.verdicts
        ]
        self._posteriors = [surrogate.posterior for surrogate in self.surrogates]
        self.encoding = encoding = self.surrogates[0].encoding
        tried = encoding.points([*(entry.params for entry in history), *running])
        self._conditions = Conditions(tried[: len(history)], encoding.categorical)
        self._taken = encoding.features(tried)
        if running:
            pending = self._taken[len(history) :]
            self._posteriors = [posterior.believing(pending) for posterior in self._posteriors]
            for slack in self._slacks:
                slack.posterior = slack.posterior.believing(pending)
        # A failed or pruned trial is no part of a front, whatever its neighbours promise.
        tried = tried[[entry.complete for entry in history] + [True] * len(running)]
        if not inside(tried).all():  # enqueued, or from a wider range: out of reach, however good
            tried = encoding.snap(np.clip(tried, 0, 1))
        x = encoding.features(tried)
        chances = sum((log_ndtr(slack.margin(x)) for slack in self._slacks), np.zeros(len(x)))
        likely = chances >= math.log(LIKELY)
        self.any_feasible = bool(likely.any())
        means = np.column_stack([posterior.predict(x)[0] for posterior in self._posteriors])
        if self.any_feasible:
            tried, means = tried[likely], means[likely]
            front = undominated(means)
            self._gaps = Gaps(means[front], _reference(means, means[front]))
            runners_up = np.argsort(-means.sum(axis=1), kind="stable")[:_CENTRES]
            self._centres = tried[np.union1d(front, runners_up)]
        else:
            self._gaps = Gaps(means[:0], means.min(axis=0) - _BELOW_ALL)
            self._centres = tried[np.argsort(-chances, kind="stable")[:_CENTRES]]

    def propose(self, rng: Generator, *, polish: bool) -> tuple[Array, float]:
        """Return the best point, untried if there is one, and the logarithm of its acquisition."""
        anywhere = rng.random((_GLOBAL, len(self.encoding.axes)))
        near = self._moved(self._centres, _LOCAL, _STEPS[0], rng)
        # Reflected rather than clipped, or two workers could both land exactly on a bound.
        points = self._legal(np.vstack([anywhere, reflected(near)]))
        values = self._acquisition(points)
        for step in _STEPS if polish else ():
            parents = points[np.argsort(-values, kind="stable")[:_PARENTS]]
            children = self._legal(np.clip(self._moved(parents, _CHILDREN, step, rng), 0, 1))
            points = np.vstack([points, children])
            values = np.append(values, self._acquisition(children))
        order, x = np.argsort(-values, kind="stable"), self.encoding.features(points)
        fresh = (i for i in order if squared_distances(x[i : i + 1], self._taken).min() > 1e-12)
        chosen = next(fresh, order[0])
        return points[chosen], float(values[chosen])

    def _acquisition(self, points: Array) -> Array:
        x = self.encoding.features(points)
        means, stds = zip(*(posterior.predict(x) for posterior in self._posteriors), strict=True)
        # Count only how far one noisy score can move each mean. Otherwise the doubt about the
        # front's own scores would pass for room to improve.
        moves = [
            std**2 / np.hypot(std, surrogate.noise / surrogate.warp.unit)
            for std, surrogate in zip(stds, self.surrogates, strict=True)
        ]
        gain = np.maximum(self._gaps.expected_gain(means, moves), 1e-300)
        chances = sum(log_ndtr(slack.prospect(x) - _CAUTION) for slack in self._slacks)
        return np.asarray(np.log(gain) + chances)

    def _legal(self, candidates: Array) -> Array:
        return self._conditions.apply(self.encoding.snap(candidates))

    def _moved(self, centres: Array, count: int, step: float, rng: Generator) -> Array:
        """Return neighbours of the centres. Some differ in a few coordinates, and some in all."""
        origin = centres[rng.integers(len(centres), size=count)]
        shape, categorical = origin.shape, self.encoding.categorical
        moves = step * 0.1 ** rng.random((count, 1)) * 2 * rng.standard_normal(shape)
        draws = rng.random(shape)
        moves *= ~categorical & (draws <= np.maximum(rng.random(count), draws.min(axis=1))[:, None])
        redraw = np.isnan(origin) | (rng.random(shape) < step / shape[1])
        return np.where(redraw, rng.random(shape), origin + moves)


def _reference(means: Array, front: Array) -> Array:
    """Return the point above which volume counts.

    A front that huddles in one corner must be drawn out. One that spans the scores must be filled
    instead: with three objectives, a far point would send every trial to its rim.
    """
    ranges = np.ptp(means, axis=0)
    spanned = np.mean(np.ptp(front, axis=0) / np.maximum(ranges, 1e-12))
    return np.asarray(front.min(axis=0) - _MOST_REACH * ranges * (1 - spanned) ** 2 - _LEAST_REACH)
