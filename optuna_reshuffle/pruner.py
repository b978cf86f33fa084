"""Pruning between folds, with an allowance for split luck."""

import math
from collections.abc import Callable

import numpy as np
from optuna import Study
from optuna.pruners import BasePruner, MedianPruner, WilcoxonPruner
from optuna.trial import FrozenTrial, Trial, TrialState
from scipy.special import stdtr

from optuna_reshuffle.checks import check_integer, check_share, warn
from optuna_reshuffle.gp.kernels import Array
from optuna_reshuffle.surrogate import direction

_CONTENDERS = 3
_MEDIAN_RISK = 0.02


class ReshufflingPruner(BasePruner):
    """Stop a trial that is very unlikely to be a contender, allowing for split noise.

    A contender is as good as the third-best complete trial. The noise is estimated from how the
    fold scores of the better complete trials scatter; a fold's difficulty cancels where trials
    share it. With a hand-written objective, report the running mean at steps 0, 1, 2, ...

    Args:
        risk: Prune when the trial's chance of being a contender falls below this.
        n_startup_trials: Prune nothing until this many trials are complete.
    """

    def __init__(self, *, risk: float = 0.05, n_startup_trials: int = 4) -> None:
        self._risk = check_share("risk", risk)
        self._n_startup_trials = check_integer("n_startup_trials", n_startup_trials, 2)

    def prune(self, study: Study, trial: FrozenTrial) -> bool:
        means = _curve(trial)
        if not means:
            return False
        chance = _chance(
            study,
            means[-1],
            len(means),
            lambda finals: finals[min(_CONTENDERS, len(finals)) - 1],
            self._n_startup_trials,
        )
        return chance < self._risk


def _curve(trial: FrozenTrial) -> list[float]:
    return [value for _, value in sorted(trial.intermediate_values.items())]


def _chance(
    study: Study, mean: float, done: int, bar: Callable[[Array], float], least: int
) -> float:
    """Return the one-sided p-value of "this trial is as good as `bar(sorted final means)`"."""
    sign = direction(study, "ReshufflingPruner")
    curves = [_curve(t) for t in study.get_trials(deepcopy=False, states=(TrialState.COMPLETE,))]
    total = max(map(len, curves), default=0)
    curves = [c for c in curves if len(c) == total and math.isfinite(sum(c))]
    if len(curves) < least or done >= total:
        return 1.0
    if math.isnan(mean):
        return 0.0
    running = sign * np.array(curves)
    running = running[np.argsort(-running[:, -1], kind="stable")]
    target = bar(running[:, -1])
    # Bad models can be far noisier or quieter than contenders, so they are left out.
    running = running[: max(len(running) // 2, least)]
    folds = np.diff(running * np.arange(1, total + 1), prepend=0, axis=1)
    folds -= folds.mean(axis=1, keepdims=True)
    difficulty = folds.mean(axis=0)
    freedom = (len(folds) - 1) * (total - 1)
    variance = np.sum((folds - difficulty) ** 2) / freedom
    gap = sign * mean - difficulty[:done].mean() - target
    # The trial's own noise, that of the difficulty, and that of the bar.
    error = math.sqrt(variance * (1 / done + (1 / done - 1 / total) / len(folds) + 1 / total))
    return float(stdtr(freedom, gap / max(error, 1e-9 * abs(target), 1e-300)))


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
        # Optuna's default, which most users never chose. Alone it stops every other good trial.
        chance = _chance(trial.study, mean, len(scores), lambda finals: float(np.median(finals)), 2)
        return chance < _MEDIAN_RISK
    return True
