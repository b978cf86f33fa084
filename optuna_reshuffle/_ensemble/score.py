"""From out-of-bag predictions to the whole ensemble's score on new data, under any scorer.

A row is predicted by only the few members that held it out, and their average is noisier than that
of all members. That noise needs no labels, and `disagreement` measures it. We add the same noise
again, see how far the score falls, and credit the whole ensemble with that much. For squared error
this is exact, as is the rule that a smaller ensemble loses in proportion to 1/size (Du, Patil,
Roeder and Kuchibhotla, 2023).
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy.special import softmax

from optuna_reshuffle._fitting.outputs import MARGINS, PROBABILITIES
from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._resampling.schemes import Codes, Indices
from optuna_reshuffle._summary.sampling_error import error_of_next_period
from optuna_reshuffle._utils.units import loss_of, root_mean_square, spread

# From positions among the out-of-bag rows to a function that scores predictions for those rows.
Scorer: TypeAlias = Callable[[Indices], Callable[[Array], float]]

_RESAMPLES = 100  # With this many resamples, the standard error is right to within 7%.
_DRAWN_ROWS = 2000  # Of a larger table, a resample holds only so many rows, to save time.
# But it holds this many groups, and rows of the rarest class. With fewer, its error could not be
# scaled to the whole table by the root of the rows.
_DRAWN_RARE = 100
# This share of the selection bias counts as error. With less, intervals are too narrow where there
# is nothing to learn, and with more they are too wide elsewhere.
_SELECTION_BIAS_WEIGHT = 1 / 3
_DRAWS = 5  # The cost of noise, or of one mistake, is averaged over this many draws.
# Margins scatter most far from the boundary, where it does no harm, so the cost of their noise is
# overrated. Averaging them is credited with at most this share of the loss.
_MOST_OF_MARGINS = 0.15


class ScoreBySize(NamedTuple):
    """The score of all `n_models` members, and of a single one."""

    whole: float
    single: float
    n_models: int
    std_error: float

    def of(self, size: int) -> float:
        """Return the score of this many members."""
        share = self.lost(size)
        return self.whole - share * (self.whole - self.single) if share else self.whole

    def raised(self, share: float) -> "ScoreBySize":
        """Return the scores with this share of their loss saved."""
        whole, single = (score + share * loss_of(score) for score in (self.whole, self.single))
        return self._replace(whole=whole, single=single)

    def lowered(self, luck: float) -> "ScoreBySize":
        """Return the scores without this luck, whose size is itself uncertain."""
        error = math.hypot(self.std_error, luck / 2)
        return self._replace(whole=self.whole - luck, single=self.single - luck, std_error=error)

    def lost(self, size: int) -> float:
        """Return the share of the gain from averaging that only so many members lose."""
        return max(self.n_models / size - 1, 0) / max(self.n_models - 1, 1)


@dataclass(frozen=True, eq=False)
class Evidence:
    """The six fields of a `CrossFit`, which explains them, and what else is known of its rows.

    Attributes:
        method: What the values are: numbers, margins, probabilities or shares of a vote.
        noise: By fold, samples of how such a value scatters around the whole ensemble's.
        labels: The rows' classes as numbers, or None for regression.
        weights: What the scorer gives each row, or None.
        beside_zeros: Samples of the whole ensemble's probability where such a value is exactly 0.
        noise_of_first: Samples of how the first member's values scatter around the whole's.
    """

    rows: Indices
    values: Array
    single: Array
    seen: Array
    folds: Indices
    blocks: Indices
    method: str
    noise: dict[int, Array]
    n_models: int
    y: Any
    labels: Codes
    groups: Codes
    weights: Any
    ordered: bool
    beside_zeros: Array | None = None
    noise_of_first: Array | None = None

    def estimate(self, scorer: Scorer) -> ScoreBySize:
        scores = self.fold_scores(scorer, self.values)
        score = self.mean(scores)
        gain = self.gain(scorer, score)
        # On few rows, one member can beat the average by luck. It loses at least half of what its
        # noise costs: not all, since it is the best member.
        noise = (
            {}
            if self.noise_of_first is None
            else dict.fromkeys(np.unique(self.folds).tolist(), self.noise_of_first)
        )
        most = score + min(gain, 0, gain - abs(replace(self, noise=noise).gain(scorer, score)) / 2)
        single = np.fmin(self.mean(self.fold_scores(scorer, self.single)), most)
        errors = [
            spread(scores) / math.sqrt(len(scores)),
            self.bootstrap(lambda at: scorer(at)(self.values[at])),
            *self._cost_of_one_mistake(scorer),
            error_of_next_period(self.period_scores(scorer)) if self.ordered else math.nan,
        ]
        error = max((error for error in errors if not math.isnan(error)), default=math.nan)
        # A choice that follows noise ties the rows' errors together, which no resampling shows.
        bias = np.fmax(self.mean(self.fold_scores(scorer, self.seen)) - score, 0)
        error = math.hypot(error, _SELECTION_BIAS_WEIGHT * bias)
        return ScoreBySize(score + gain, float(single), self.n_models, error)

    def without_zeros(self) -> "Evidence":
        """Raise probabilities of 0 to what they are worth in the whole ensemble's log loss.

        A few members rule out the true class far more often than all do, and each such row would
        add 36 to the loss. The ensemble is taken to err as often as its probabilities say.
        """
        zeros, whole = self.values == 0, self.beside_zeros
        if self.method != PROBABILITIES or whole is None or not (whole.any() and zeros.any()):
            return self
        is_true = np.searchsorted(np.unique(self.y), self.y)[:, None] == np.arange(zeros.shape[1])
        chances = whole + max(is_true[zeros].mean() - whole.mean(), 0)
        logs = np.log(np.maximum(whole, np.finfo(self.values.dtype).eps))
        values = np.where(zeros, np.exp(np.average(logs, weights=chances)), self.values)
        values = (values / values.sum(axis=1, keepdims=True)).astype(self.values.dtype)
        return replace(self, values=values, seen=values)

    def fold_scores(self, scorer: Scorer, values: Array) -> Array:
        """Return a score for each fold, or else one for all rows.

        One model predicts a whole fold, so a score of ranks must not compare rows across folds.
        """
        parts = [np.flatnonzero(self.folds == fold) for fold in np.unique(self.folds)]
        scores = np.array([scorer(at)(values[at]) for at in parts])
        if np.isnan(scores).any() and len(parts) > 1:
            return np.array([scorer(np.arange(len(values)))(values)])
        return scores

    @property
    def periods(self) -> list[Indices]:
        """The rows of each fold in time, or of each block where there is only one fold."""
        numbers = self.folds if np.ptp(self.folds) else self.blocks
        return [np.flatnonzero(numbers == number) for number in np.unique(numbers)]

    def period_scores(self, scorer: Scorer) -> list[float]:
        return [scorer(at)(self.values[at]) for at in self.periods]

    def mean(self, scores: Array) -> float:
        sizes = np.unique(self.folds, return_counts=True)[1]
        return float(np.average(scores, weights=sizes) if len(scores) > 1 else scores[0])

    def gain(self, scorer: Scorer, score: float) -> float:
        """Return how much better the whole ensemble is than its out-of-bag predictions."""
        rng, losses = np.random.default_rng(0), []
        for _ in range(_DRAWS if self.noise else 0):
            noise = np.zeros(self.values.shape)
            for fold, samples in self.noise.items():
                own = np.flatnonzero(self.folds == fold)
                noise[own] = samples[rng.integers(len(samples), size=len(own))]
            # With both signs, whatever the noise happens to get right cancels.
            for values in (self._moved(noise), self._moved(-noise)):
                losses.append(score - self.mean(self.fold_scores(scorer, values)))
        # Where there is nothing to learn, noise helps as often as it hurts, so that counts too.
        if not (cost := float(np.nan_to_num(np.mean(losses))) if losses else 0.0):
            return 0.0
        # The loss falls by the factor by which the noise raised it, and so never below zero.
        most = loss_of(score) * (_MOST_OF_MARGINS if self.method == MARGINS else 1)
        return cost * most / (abs(cost) + most)

    def bootstrap(self, score: Callable[[Indices], float]) -> float:
        return bootstrap_error(score, len(self.rows), self.labels, self.groups, _RESAMPLES, True)

    def _moved(self, noise: Array) -> Array:
        if self.method in ("predict", MARGINS):
            return np.asarray(self.values + noise)
        tiny = np.finfo(float).tiny
        return np.asarray(softmax(np.log(self.values.astype(float) + tiny) + noise, axis=1))

    def _cost_of_one_mistake(self, scorer: Scorer) -> Iterator[float]:
        """The bootstrap cannot draw a mistake that was never made, as with five easy positives."""
        if self.labels is None or not np.ptp(self.labels):
            return
        present, counts = np.unique(self.labels, return_counts=True)
        rare, rng = self.labels == present[counts.argmin()], np.random.default_rng(0)
        score, changed = scorer(np.arange(len(self.rows))), []
        for _ in range(_DRAWS):
            mistaken, other = self.values.copy(), self.values[rng.choice(np.flatnonzero(~rare))]
            mistaken[rng.choice(np.flatnonzero(rare))] = other
            changed.append(score(mistaken))
        yield root_mean_square(np.array(changed) - score(self.values))


def bootstrap_error(
    score: Callable[[Indices], float],
    n_rows: int,
    labels: Codes,
    groups: Codes,
    count: int,
    lenient: bool = False,
) -> float:
    """Return the standard error of a score by resampling rows, or groups.

    It is NaN if some resample has no score, as when it lacks a class, unless `lenient` skips those.
    """
    units = np.arange(n_rows) if groups is None else np.unique(groups, return_inverse=True)[1]
    n_units = n_fewest = int(units.max()) + 1
    if labels is not None:
        n_fewest = min(n_units, np.unique(labels, return_counts=True)[1].min())
    # Of many rows a part is drawn, and its error scaled down.
    n_drawn = math.ceil(n_units * min(max(_DRAWN_ROWS / n_rows, _DRAWN_RARE / n_fewest), 1))
    rng, scores = np.random.default_rng(0), []
    for _ in range(count if n_units > 1 else 0):
        at = rng.integers(n_units, size=n_drawn)
        if groups is not None:
            at = np.repeat(np.arange(n_rows), np.bincount(at, minlength=n_units)[units])
        scores.append(score(at))
    known = [score for score in scores if not (lenient and math.isnan(score))]
    return spread(known) * math.sqrt(n_drawn / n_units)
