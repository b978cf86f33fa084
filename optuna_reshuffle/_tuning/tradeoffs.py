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
from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._space.encoding import Conditions, inside
from optuna_reshuffle._study.constraints import LIKELY, Slack, constraints_of
from optuna_reshuffle._study.history import History
from optuna_reshuffle._study.objectives import objectives_of
from optuna_reshuffle._study.surrogate import MOST_MODELLED, Surrogate
from optuna_reshuffle._tuning.proposal import N_CENTRES, first_untried, ranked_candidates

MOST_OBJECTIVES = 4  # More would be too slow, since each multiplies the boxes around a front.
# The reference point lies below the front's worst values by up to this many ranges of the scores.
_MOST_REACH = 1.2
# It lies this many standard deviations lower still, so that extending the front's ends adds volume.
_LEAST_REACH = 0.1
# Until a trial is likely to be feasible, the reference point lies this many standard deviations
# below all means, so that feasibility matters more than the objectives.
_REACH_WITHOUT_FRONT = 2.5
# Proposals keep this many standard deviations within a constraint, since a trial on the boundary
# can never be shown to be feasible.
_CONSTRAINT_MARGIN = 1.0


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
        # Leave failed and pruned trials out of the front, even if their predicted means are good.
        tried = tried[[entry.complete for entry in history] + [True] * len(running)]
        if not inside(tried).all():  # A trial outside the ranges must not set the front to beat.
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
            runners_up = np.argsort(-means.sum(axis=1), kind="stable")[:N_CENTRES]
            self._centres = tried[np.union1d(front, runners_up)]
        else:
            self._gaps = Gaps(means[:0], means.min(axis=0) - _REACH_WITHOUT_FRONT)
            self._centres = tried[np.argsort(-chances, kind="stable")[:N_CENTRES]]

    def propose(self, rng: Generator, *, racing: bool = False) -> tuple[Array, float]:
        """Return the best point, untried if there is one, and the logarithm of its acquisition."""
        points, values = ranked_candidates(
            self._acquisition, self.encoding, self._conditions, self._centres, rng, racing=racing
        )
        chosen = first_untried(self.encoding.features(points), self._taken) or 0
        return points[chosen], float(values[chosen])

    def _acquisition(self, x: Array) -> Array:
        means, stds = zip(*(posterior.predict(x) for posterior in self._posteriors), strict=True)
        # Use only the spread by which one noisy score can move each mean. Otherwise uncertainty
        # about the front's own scores would look like room to improve.
        moves = [
            std**2 / np.hypot(std, surrogate.noise / surrogate.warp.unit)
            for std, surrogate in zip(stds, self.surrogates, strict=True)
        ]
        gain = np.maximum(self._gaps.expected_gain(means, moves), 1e-300)
        chances = sum(log_ndtr(slack.prospect(x) - _CONSTRAINT_MARGIN) for slack in self._slacks)
        return np.asarray(np.log(gain) + chances)


def _reference(means: Array, front: Array) -> Array:
    """Return the point above which volume counts.

    It lies far below a narrow front, to reward widening it. It lies close to a front that spans
    the scores, since with three objectives a far point would send every trial to the front's edge.
    """
    ranges = np.ptp(means, axis=0)
    spanned = np.mean(np.ptp(front, axis=0) / np.maximum(ranges, 1e-12))
    return np.asarray(front.min(axis=0) - _MOST_REACH * ranges * (1 - spanned) ** 2 - _LEAST_REACH)
