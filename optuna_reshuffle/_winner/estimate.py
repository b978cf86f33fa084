"""The winner's score on new data, without the luck of having been picked."""

import math
import statistics
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from optuna_reshuffle._gp.fit import chance_of_flat
from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._gp.model import one_blas_thread
from optuna_reshuffle._utils.units import root_mean_square, rounded, spread
from optuna_reshuffle._winner.result import Gain
from optuna_reshuffle._winner.shortlist import Survey, measured_records

# A configuration whose folds scatter this many times more than the winner's says nothing about the
# winner's noise. Lower would leave out some that only seem erratic on five folds.
_ERRATIC = 4.0
_MOST_LUCK = 3.0  # Having been picked adds at most this many standard errors to a winner's score.
_DRAWS = 2000  # The gain from further folds is simulated with this many draws.
# Cap the noise at this many times the finalists' paired noise. It may exceed theirs, since they are
# more alike than the configurations that they beat.
_WIDER = 2.0


@dataclass(frozen=True)
class ScoreTable:
    """`scores` is (configurations, folds), signed so that higher is better, best row first."""

    scores: Array

    @property
    def fold_noise(self) -> float:
        """The standard deviation of the winner's fold scores, or the median row's if larger."""
        spreads = [spread(row) for row in self._steady]
        return max(spreads[0], statistics.median_low(spreads))

    @property
    def paired_noise(self) -> float:
        """The noise between folds, after each fold's difficulty is subtracted from all rows."""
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
        """Return the winner's fold scores, corrected for its having been selected.

        Choosing is itself cross-validated: each fold scores the row that wins on the other folds.
        """
        scores = self.scores
        elsewhere = rounded(scores.sum(axis=1, keepdims=True) - scores)
        wins = elsewhere == elsewhere.max(axis=0)  # Share ties, since row order is biased.
        luck = scores[0].mean() - np.mean((scores * wins).sum(axis=0) / wins.sum(axis=0))
        # Cap the correction, or an erratic rival that fails on one fold would inflate it.
        most = _MOST_LUCK * max(self.fold_noise, self.paired_noise) / math.sqrt(scores.shape[1])
        # The corrected score is also never below the mean of all rows.
        return np.asarray(scores[0] - min(luck, most, max(scores[0].mean() - scores.mean(), 0)))

    def at_stake(self, total: int) -> float:
        """Return the gain to expect from choosing on `total` folds instead of these."""
        means, done, noise = self.scores.mean(axis=1), self.scores.shape[1], self.paired_noise
        if len(means) == 1 or not noise:
            return 0.0
        # Shrink the gain where the rows' means differ by little more than noise.
        real = 1 / (1 + (noise / (spread(means) or noise)) ** 2 / done)
        moves = np.random.default_rng(0).standard_normal((_DRAWS, len(means)))
        later = means + noise * math.sqrt(1 / done - 1 / total) * moves
        return float(real * np.mean(later.max(axis=1) - later[:, 0]))

    @property
    def _steady(self) -> Array:
        spreads = np.array([spread(row) for row in self.scores])
        return np.asarray(self.scores[spreads <= _ERRATIC * spreads[0]])


class Estimate(NamedTuple):
    score: float  # signed, so that higher is better
    std_error: float


def from_search(survey: Survey) -> Estimate:
    """Estimate the best candidate's score from the trials alone."""
    best = survey.candidates[0]
    score = survey.scored.sign * best.score
    if survey.surrogate is not None:
        # The best of many posterior means is too high if they differ by chance alone.
        posterior = survey.surrogate.posterior
        with one_blas_thread():
            chance, level = chance_of_flat(posterior.data, posterior.hyper)
        score -= chance * max(score - float(survey.surrogate.warp.inverse(level)), 0)
    estimate = Estimate(score, _error_of_search(survey, best.std_error))
    return _less_the_data_sets_luck(estimate, survey, math.inf)


def from_table(survey: Survey, table: ScoreTable, winner: Array, share: float) -> Estimate:
    """Estimate the winner's score from its fold scores. `table` holds only the first folds.

    `share` is the number of validation rows per training row.
    """
    score = float(_without_luck(table, winner).mean())
    noise = max(table.fold_noise, spread(winner))
    # A few folds can agree by chance, so the noise that the trials measured is a lower bound.
    error = np.fmax(_error_of_mean(noise, len(winner), share), _error_of_search(survey, 0.0))
    estimate = Estimate(score, float(error))
    most = _WIDER * table.paired_noise if len(table.scores) > 1 else math.inf
    return _less_the_data_sets_luck(estimate, survey, most)


def _without_luck(table: ScoreTable, winner: Array) -> Array:
    """Correct the table's folds for selection. Folds scored after it need no correction."""
    return np.append(table.cross_validated(), winner[table.scores.shape[1] :])


def gain_over(untuned: Array, winner: Array, estimate: Estimate, sign: int, share: float) -> Gain:
    """Compare the winner's corrected estimate with the untuned scores on the same folds."""
    difference = estimate.score - float(untuned.mean())
    error = _error_of_mean(spread(winner - untuned), len(untuned), share)
    # The correction is uncertain, so its size adds to the error. Equal models need none.
    error = math.hypot(error, float(winner.mean()) - estimate.score)
    if np.array_equal(winner, untuned):
        difference = error = 0.0
    reach = float(stdtrit(len(untuned) - 1, 0.975)) * error
    return Gain(
        sign * float(untuned.mean()),
        tuple((sign * untuned).tolist()),
        difference,
        error,
        (difference - reach, difference + reach),
    )


def _error_of_mean(fold_noise: float, n_folds: int, share: float) -> float:
    """Nadeau and Bengio (2003): `share` adds the sampling noise that all folds have in common."""
    return fold_noise * math.sqrt(1 / n_folds + share)


def _less_the_data_sets_luck(estimate: Estimate, survey: Survey, most_noise: float) -> Estimate:
    """Pull the score toward the typical configuration's, as far as luck explains their differences.

    Some configurations happen to suit these very rows. That luck returns on every split, so no
    further fold reveals it. Its size follows from the luck that does change between folds.
    """
    surrogate, record = survey.surrogate, survey.scored[-1].record
    if surrogate is None or record is None:
        return estimate
    hyper, warp = surrogate.posterior.hyper, surrogate.warp
    per_fold = min(math.sqrt(hyper.white + hyper.tilt), most_noise / warp.unit)
    luck = min(per_fold**2 * record.n_validation / record.n_train / hyper.signal, 1)
    typical = float(warp.inverse(surrogate.posterior.constant))
    correction = luck * max(estimate.score - typical, 0)
    return Estimate(estimate.score - correction, math.hypot(estimate.std_error, correction))


def _error_of_search(survey: Survey, error: float) -> float:
    """Add the data set's sampling error, which the surrogate misses as all trials share it."""
    known, record = not math.isnan(error), survey.scored[-1].record
    if record is None:
        return error
    share, sampled = record.n_validation / record.n_train, record.traits.samples_rows
    measured = measured_records(survey.scored.where(lambda entry: entry.score >= survey.floor))
    better_half = measured[: max(len(measured) // 2, 5)]
    noises = [(r.std_error or 0) * math.sqrt(r.n_folds) for r in better_half]
    if not noises and sampled:  # as when a class is too rare to score half a fold
        noises = [survey.fold_noise]
    if not noises:
        return math.nan
    n_folds = math.inf if sampled and known else record.n_folds
    shared = root_mean_square(noises) * math.sqrt(1 / n_folds + share)
    return math.hypot(shared, error if known else 0)
