"""What can be read from configurations' scores on the same folds."""

import math
import statistics
from dataclasses import dataclass

import numpy as np

from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._utils.units import root_mean_square, rounded, spread

# A configuration whose folds scatter this many times more than the winner's says nothing about the
# winner's noise. Lower would leave out some that only seem erratic on five folds.
_ERRATIC = 4.0
_MOST_LUCK = 3.0  # of its own standard errors, that a winner can owe to having been picked
_DRAWS = 2000  # for `at_stake`: more are more exact, and slower


@dataclass(frozen=True)
class ScoreTable:
    """`scores` is (configurations, folds), signed so that higher is better, best row first."""

    scores: Array

    @property
    def fold_noise(self) -> float:
        """How far the winner's score scatters between folds. Five folds alone can understate it."""
        spreads = [spread(row) for row in self._steady]
        return max(spreads[0], statistics.median_low(spreads))

    @property
    def paired_noise(self) -> float:
        """The same, without the part that a fold adds to all configurations alike."""
        steady = self._steady
        count, n_folds = steady.shape
        if count == 1:
            return spread(steady)
        residuals = steady - steady.mean(axis=0) - steady.mean(axis=1)[:, None] + steady.mean()
        return root_mean_square(residuals) * math.sqrt(steady.size / (count - 1) / (n_folds - 1))

    @property
    def errors(self) -> list[float]:
        """The standard error of each row's mean, for comparing rows."""
        limit, pooled = _ERRATIC * spread(self.scores[0]), self.paired_noise
        noises = [pooled if spread(r) <= limit else spread(r - self.scores[0]) for r in self.scores]
        return [noise / math.sqrt(self.scores.shape[1]) for noise in noises]

    def cross_validated(self) -> Array:
        """Return the winner's fold scores, less the luck that made it win.

        Choosing is itself cross-validated: each fold scores the row that wins on the other folds.
        """
        scores = self.scores
        elsewhere = rounded(scores.sum(axis=1, keepdims=True) - scores)
        wins = elsewhere == elsewhere.max(axis=0)  # ties share the fold: the order has seen it
        luck = scores[0].mean() - np.mean((scores * wins).sum(axis=0) / wins.sum(axis=0))
        # An erratic rival that wins elsewhere and fails here is not the winner's fault.
        most = _MOST_LUCK * max(self.fold_noise, self.paired_noise) / math.sqrt(scores.shape[1])
        # Nor is the winner worse than the average rival, however the folds contradict each other.
        return np.asarray(scores[0] - min(luck, most, max(scores[0].mean() - scores.mean(), 0)))

    def at_stake(self, total: int) -> float:
        """Return the gain to expect from choosing on `total` folds instead of these."""
        means, done, noise = self.scores.mean(axis=1), self.scores.shape[1], self.paired_noise
        if len(means) == 1 or not noise:
            return 0.0
        # Rows that differ by little more than noise are mostly alike, whatever further folds show.
        real = 1 / (1 + (noise / (spread(means) or noise)) ** 2 / done)
        moves = np.random.default_rng(0).standard_normal((_DRAWS, len(means)))
        later = means + noise * math.sqrt(1 / done - 1 / total) * moves
        return float(real * np.mean(later.max(axis=1) - later[:, 0]))

    @property
    def _steady(self) -> Array:
        spreads = np.array([spread(row) for row in self.scores])
        return np.asarray(self.scores[spreads <= _ERRATIC * spreads[0]])
