"""How much of a study's spread of scores is noise, and what to do about it."""

import math
import textwrap
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from optuna import Study
from scipy.interpolate import pchip_interpolate

from optuna_reshuffle._gp.fit import SCEPTICAL, optimise
from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._gp.model import Observations, one_blas_thread
from optuna_reshuffle._study import records
from optuna_reshuffle._study.formats import Versioned
from optuna_reshuffle._study.history import History
from optuna_reshuffle._study.surrogate import MOST_MODELLED, Surrogate
from optuna_reshuffle._tuning.convergence import expected_gain
from optuna_reshuffle._utils import units
from optuna_reshuffle._utils.units import number

Advice: TypeAlias = Literal["reshuffle", "more_folds", "continue", "stop"]
Bound: TypeAlias = Literal["upper", "lower"] | None

_LEAST_TRIALS = 10  # Fewer trials cannot tell noise from signal.
_MOST_TRIALS = 200  # A longer history is thinned, since estimating its noise takes many fits.
_NOISY = 0.25  # Advise reducing the noise once it is this share of the scores' variance.
_MANY_FOLDS = 10  # Do not advise more folds than this, since they would remove little noise.
_NEGLIGIBLE = 0.03  # Advise stopping once the expected gain is below this share of the spread.

_WORDS: dict[Advice, str] = {
    "reshuffle": (
        "Reshuffle. All trials validate on the same rows, so the search may have fitted their "
        "quirks. Start a new study on a scheme that can be reshuffled, with reshuffle=True, and "
        "take its winner from select(), because the best trial will then be a lucky one."
    ),
    "more_folds": (
        "Use more folds. Noise hides the differences between configurations. Score the best few "
        "again on fresh, shared folds, as ReshufflingObjective.select() does, or start a new study "
        "that scores several folds in each trial, such as cv=5 or cv='repeated_kfold'."
    ),
    "continue": "Go on searching. More trials are likely to find a better configuration.",
    "stop": "Stop. More trials in this space are unlikely to find a noticeably better score.",
}
_CAVEATS: dict[Bound, str] = {
    "upper": "Luck that all trials share on their one split is counted too.",
    "lower": "On fixed splits, luck that changes smoothly with the parameters passes for signal.",
}
# These standard deviations of white noise are tried, on the scale of standardised scores.
_LEVELS = np.array([0.001, 0.01, 0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 1.0, 1.3])


@dataclass(frozen=True, repr=False)
class Diagnosis(Versioned):
    """What limits a study. Print it to get the advice in words.

    Attributes:
        advice: `"reshuffle"`, `"more_folds"`, `"continue"` or `"stop"`.
        noise_share: The share of the scores' variance that is noise, from 0 to 1.
        noise_share_range: An 80% credible interval for it, or None where trials share folds in
            turn or the noise is read from the stored scores of a fixed holdout.
        noise: The standard deviation of one trial's score around its configuration's mean.
        spread: The standard deviation of the scores, with very bad ones pulled in.
        errs: `"upper"` or `"lower"` where fixed splits make `noise` and `noise_share` err to
            that side, otherwise None.
        expected_gain: The improvement to expect from the most promising next trial.
        n_trials: The complete trials with a finite value.
        scheme: The recorded scheme, or None if the objective recorded no splits.

    Example:
        >>> noisy = diagnose(study).noise_share > 0.5
    """

    advice: Advice
    noise_share: float
    noise_share_range: tuple[float, float] | None
    noise: float
    spread: float
    errs: Bound
    expected_gain: float
    n_trials: int
    scheme: str | None

    def __repr__(self) -> str:
        qualifier = {"upper": "up to about", "lower": "at least", None: "about"}[self.errs]
        finding = f"Split noise is {qualifier} {self.noise_share:.0%} of the scores' variance"
        if self.noise_share_range and self.errs is None:
            low, high = self.noise_share_range
            finding += f" (likely {low:.0%} to {high:.0%})"
        finding += "."
        if self.errs:
            finding += " " + _CAVEATS[self.errs]
        elif self.scheme is None:
            finding += " If the splits are fixed, it may be more."
        lines = [
            f"{self.n_trials} complete trials on {self.scheme or 'unrecorded splits'}",
            f"  spread of scores (sd)  {number(self.spread, 2)}",
            f"  noise of a score (sd)  {number(self.noise, 2)}",
            f"  gain from next trial   {number(self.expected_gain, 2)}",
            *textwrap.wrap(finding, 80),
            *textwrap.wrap(_WORDS[self.advice], 80),
        ]
        return "\n".join(lines)


def diagnose(study: Study) -> Diagnosis:
    """Estimate how much of the spread of scores is split noise, and advise on the next step.

    Noise is what a smooth model of the score cannot explain, so it includes a learner's own
    randomness. Pruned and failed trials only mark regions that are not worth searching. No
    estimator is fitted, and the study is not changed.

    Args:
        study: Any single-objective study, in either direction.

    Raises:
        ValueError: If fewer than 10 trials have a finite value, or no parameter varies.

    Example:
        >>> advice = diagnose(study).advice
    """
    history = History.read(study, "diagnose")
    scored = history.scored()
    if len(scored) < _LEAST_TRIALS:
        raise ValueError(
            f"diagnose needs at least {_LEAST_TRIALS} complete trials with a finite value, but "
            f"the study has {len(scored)}. Run more trials."
        )
    if not scored.space:
        raise ValueError("diagnose needs a parameter that varies, but the study has none.")
    record = next((entry.record for entry in reversed(scored) if entry.record), None)
    scheme = record.scheme if record else None
    if np.ptp(scored.scores) == 0:
        return Diagnosis("stop", 0.0, None, 0.0, 0.0, None, 0.0, len(scored), scheme)

    with one_blas_thread():
        surrogate = Surrogate(_sample(scored))
        data, spread = surrogate.posterior.data, surrogate.warp.unit
        low, middle, high = _noise_quantiles(data, [0.1, 0.5, 0.9]).tolist()
        noise = middle * spread
        gain = expected_gain(Surrogate(history.informative(), most=MOST_MODELLED), noise)
    # Give no range if trials share folds, since the quantiles ignore that shared noise.
    likely = (min(low, 1.0) ** 2, min(high, 1.0) ** 2) if data.overlap is None else None
    bound: Bound = "lower" if record and record.traits.fixed else None
    can_reshuffle = record is not None and _is_fixed_holdout(record)
    if can_reshuffle:
        # A fixed split's luck is smooth in the parameters, so the surrogate takes it for signal.
        good = [e.record for e in scored if e.record and e.score >= surrogate.warp.knee]
        if (measured := _measured_noise(good)) is not None:
            noise, bound, likely = max(noise, measured[0]), measured[1], None
    share = min(noise / spread, 1.0) ** 2

    advice: Advice
    if share >= _NOISY and can_reshuffle:
        advice = "reshuffle"
    elif share >= _NOISY and (record is None or len(record.scores) < _MANY_FOLDS):
        advice = "more_folds"
    elif gain < _NEGLIGIBLE * spread:
        advice = "stop"
    else:
        advice = "continue"
    return Diagnosis(advice, share, likely, noise, spread, bound, gain, len(scored), scheme)


def _sample(trials: History) -> History:
    """Thin at random: the surrogate's own thinning keeps the luckiest, which inflates the noise."""
    order = np.random.default_rng(len(trials)).permutation(len(trials))
    return History([trials[i] for i in np.sort(order[:_MOST_TRIALS])], trials.sign)


def _is_fixed_holdout(record: records.Record) -> bool:
    """Whether reshuffling would bring other rows into validation, unlike for a partition."""
    traits = record.traits
    return traits.fixed and (record.n_folds == 1 or not (traits.partition or traits.ordered))


def _measured_noise(fixed: list[records.Record]) -> tuple[float, Bound] | None:
    """Return the noise of a fixed holdout's scores from what its trials stored, if anything."""
    n_folds = max((len(record.scores) for record in fixed), default=0)
    table = np.array([record.scores for record in fixed if len(record.scores) == n_folds])
    if n_folds > 1 and len(table) > 1:
        # Subtract each fold's difficulty, which moves all trials alike.
        luck = table - table.mean(axis=1, keepdims=True)
        spreads = [units.spread(fold) for fold in luck.T]
        return units.root_mean_square(spreads) / math.sqrt(n_folds - 1), None
    errors = [record.std_error for record in fixed if record.std_error is not None]
    return (units.root_mean_square(errors), "upper") if errors else None


def _noise_quantiles(data: Observations, quantiles: list[float]) -> Array:
    """Return posterior quantiles of the standard deviation of a typical score's noise.

    A single best fit can hide the noise of a short study, so each level counts by its likelihood.
    """
    losses, totals = np.array([_profile(data, level) for level in _LEVELS]).T
    knots = np.log(_LEVELS)
    grid = np.log(np.linspace(_LEVELS[0], _LEVELS[-1], 1000))  # a uniform prior on the level
    weights = np.exp(losses.min() - pchip_interpolate(knots, losses, grid))
    noises = np.exp(np.interp(grid, knots, np.log(totals)))
    order = np.argsort(noises)
    below = np.cumsum(weights[order]) / weights.sum()
    return np.asarray(noises[order][np.searchsorted(below, quantiles)])


def _profile(data: Observations, level: float) -> tuple[float, float]:
    """Fit with the white noise held at `level`. Return the loss, and the total noise of a score."""
    folds = np.median(data.folds)
    hyper, loss = optimise(data, "matern52", SCEPTICAL, white=level**2 * folds)
    return loss, float(np.sqrt(hyper.fold_noise / folds))
