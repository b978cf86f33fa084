"""Our pruner, and pruning between folds with an allowance for split luck."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from optuna import Study
from optuna.pruners import BasePruner, MedianPruner, WilcoxonPruner
from optuna.trial import FrozenTrial, Trial
from scipy.special import stdtr

from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._resampling.registry import Traits
from optuna_reshuffle._study.formats import Versioned
from optuna_reshuffle._study.history import Entry, History, signs
from optuna_reshuffle._tuning.curves import is_hopeless
from optuna_reshuffle._utils.checks import check_integer, check_share, warn
from optuna_reshuffle._utils.units import spread, unit_of

_CONTENDERS = 3  # A trial goes on while it could reach this rank.
_NOISE_MULTIPLE = 1.5  # Count this multiple of the noise variance as luck, to err against pruning.
# At least this share of a gap counts as real, or nearly equal scores would never be pruned.
_LEAST_REAL_SHARE = 0.1
# A reshuffled partition has this share of the noise variance of independent folds, since every
# partition validates on the same rows.
_PARTITION_LUCK = 0.1
# Follow MedianPruner only if the trial's chance of ending above the median is below this.
_MEDIAN_RISK = 0.05


class ReshufflingPruner(Versioned, BasePruner):
    """Stop a trial that is very unlikely to be a contender, allowing for split noise.

    Inside one fit, it extends the learning curve to its end. A contender is then as good as the
    best trial that held out the same rows, or else as the 65th percentile of all trials.

    Between folds, a contender is as good as the third-best complete trial. The noise is estimated
    from how the fold scores of the better complete trials scatter; a fold's difficulty cancels
    where trials share it, and most luck cancels where they cover the same rows. Trials that broke a
    constraint do not count. With a hand-written objective, report the running mean at steps 0, 1,
    2, ...

    Args:
        risk: Prune when the trial's chance of being a contender falls below this. None is 0.1
            between folds. Inside a fit it is 0.3, or 0.08 for boosters that stop early.
        n_startup_trials: Prune nothing until this many trials are complete.

    Example:
        >>> study = optuna.create_study(direction="maximize", pruner=ReshufflingPruner())
    """

    def __init__(self, *, risk: float | None = None, n_startup_trials: int = 4) -> None:
        self._risk = None if risk is None else check_share("risk", risk)
        self._n_startup_trials = check_integer("n_startup_trials", n_startup_trials, 2)

    def prune(self, study: Study, trial: FrozenTrial) -> bool:
        def contender(finals: Array) -> float:
            return float(finals[min(_CONTENDERS, len(finals)) - 1])

        history = History.read(study, type(self).__name__, allow_constraints=True)
        entry = Entry(trial, signs(study)[0])
        if entry.record and entry.record.reports:
            return is_hopeless(history, entry, self._n_startup_trials, self._risk)
        traits = entry.record.traits if entry.record else Traits()
        repartitioned = traits.reshuffled and traits.partition
        least = self._n_startup_trials
        return _chance(history, entry.curve, contender, least, repartitioned) < (self._risk or 0.1)


def _chance(
    history: History,
    means: list[float],
    bar: Callable[[Array], Any],
    least: int,
    repartitioned: bool = False,
) -> float:
    """Return roughly the chance that these running means end up at `bar(sorted final means)`."""
    finished = history.where(lambda entry: (entry.complete or entry.pruned) and entry.feasible)
    curves = [c for entry in finished if (c := entry.curve) and math.isfinite(sum(c))]
    done, total = len(means), max(map(len, curves), default=0)
    running = np.array([curve for curve in curves if len(curve) == total])
    if len(running) < least or not 0 < done < total:
        return 1.0
    if not math.isfinite(sum(means)):
        return float(means[-1] > 0)
    running = running[np.argsort(-running[:, -1], kind="stable")]
    unit = unit_of(running[:least])
    running, latest = running / unit, means[-1] / unit
    finals = running[:, -1]
    target = bar(finals)
    # Bad models can be far noisier or quieter than contenders, so they are left out.
    running = running[: max(len(running) // 2, least)]
    folds = np.diff(running * np.arange(1, total + 1), prepend=0, axis=1)
    folds -= folds.mean(axis=1, keepdims=True)
    # Trials that may share their folds also share each fold's difficulty, which is subtracted.
    shared = not repartitioned
    difficulty = shared * folds.mean(axis=0)
    freedom = (len(folds) - shared) * (total - 1)
    noise = max(np.sum((folds - difficulty) ** 2) / freedom, (1e-9 * target) ** 2, 1e-200)
    gap = latest - difficulty[:done].mean() - target
    # Where first folds differ by little more than noise, a gap is mostly luck as well.
    real_share = _real_share(noise, spread([means[0], *(curve[0] for curve in curves)]) / unit)
    luck = noise / total  # This is the noise variance of a complete trial's mean.
    if repartitioned:
        luck = max(_PARTITION_LUCK * luck, _scatter_of_repeats(history, unit))
        real_share = max(real_share, _real_share(luck, spread(finals)))
    # The error comes from the folds still to run, their estimated difficulty, and that luck.
    error = math.sqrt(noise * (1 / done - 1 / total) * (1 + shared / len(folds)) + luck)
    return float(stdtr(freedom, math.sqrt(real_share) * gap / error))


def _real_share(noise: float, deviation: float) -> float:
    """Return how much of a scatter with this standard deviation is more than noise."""
    return max(
        1 - _NOISE_MULTIPLE * noise / max(min(deviation, 1e100) ** 2, noise), _LEAST_REAL_SHARE
    )


def _scatter_of_repeats(history: History, unit: float) -> float:
    """Return the variance between trials of one configuration, or 0 if none was repeated."""
    groups: dict[str, list[float]] = {}
    for entry in history:
        if math.isfinite(entry.score):
            groups.setdefault(entry.configuration, []).append(entry.score / unit)
    repeats = [scores for scores in groups.values() if len(scores) > 1]
    squares = sum((len(scores) - 1) * min(spread(scores), 1e100) ** 2 for scores in repeats)
    return squares / max(sum(len(scores) - 1 for scores in repeats), 1)


def report_fold(trial: Trial, scores: list[float], n_folds: int, reshuffled: bool) -> bool:
    """Report the latest fold in the form that the study's pruner needs; return whether to stop."""
    pruner, mean = trial.study.pruner, sum(scores) / len(scores)
    pairs_folds = isinstance(pruner, WilcoxonPruner)
    if pairs_folds and reshuffled and trial.number == 0 and len(scores) == 1:
        warn(
            "WilcoxonPruner pairs each fold with the best trial's, but reshuffled folds are not "
            "paired, so it will prune later and less. Pass reshuffle=False, or use "
            "ReshufflingPruner."
        )
    trial.report(scores[-1] if pairs_folds else mean, len(scores) - 1)
    if len(scores) == n_folds or not trial.should_prune():
        return False
    if reshuffled and type(pruner) is MedianPruner:
        # Optuna's default pruner would stop half of the good trials on reshuffled folds.
        means = (np.cumsum(scores) / np.arange(1, len(scores) + 1)).tolist()
        history = History.read(trial.study, "MedianPruner", allow_constraints=True)
        return _chance(history, means, np.median, 2) < _MEDIAN_RISK
    return True
