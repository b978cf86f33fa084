"""Stop a study when more trials would only find more luck."""

import math

import numpy as np
from optuna import Study
from optuna.trial import FrozenTrial

from optuna_reshuffle._gp.acquisition import log_ei
from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._gp.threads import one_blas_thread
from optuna_reshuffle._space.encoding import Encoding, inside
from optuna_reshuffle._study.history import History
from optuna_reshuffle._study.surrogate import MOST_MODELLED, Surrogate
from optuna_reshuffle._tuning.proposal import propose
from optuna_reshuffle._tuning.tradeoffs import Tradeoffs
from optuna_reshuffle._utils.checks import check_integer, check_share

_LEAP = 2.0  # a gain of this many noise deviations delays stopping: lower waits more often


class ConvergenceCallback:
    """Stop a study once the improvement still to be expected is small against the noise.

    Pass it to `study.optimize(callbacks=[...])`, with any sampler. It keeps no state. Under
    constraints only feasible improvement counts, and it never stops a study in which no trial is
    likely to be feasible.

    Args:
        tolerance: Stop when the largest expected improvement anywhere in the space is below this
            share of one trial's noise (a standard deviation).
        min_trials: Never stop before this many trials within the current ranges are complete.
        patience: The condition must hold after this many trials in a row.

    Example:
        >>> study.optimize(objective, n_trials=3, callbacks=[ConvergenceCallback()])
    """

    def __init__(self, *, tolerance: float = 0.05, min_trials: int = 25, patience: int = 5) -> None:
        self._tolerance = check_share("tolerance", tolerance)
        self._min_trials = check_integer("min_trials", min_trials, 2)
        self._patience = check_integer("patience", patience, 1)

    def __call__(self, study: Study, trial: FrozenTrial) -> None:
        history = History.read(study, type(self).__name__, allow_constraints=True).informative()
        complete = [entry.params for entry in history if entry.complete]
        in_range = inside(Encoding(history.space).points(complete)).sum()
        if in_range < max(self._min_trials, self._patience + 1):
            return
        ends = range(len(history), len(history) - self._patience, -1)
        if all(self._converged(History(history[:end], history.sign)) for end in ends):
            study.stop()

    def _converged(self, history: History) -> bool:
        if not history.space:
            return True
        with one_blas_thread():
            if history.constrained:
                return self._converged_within_constraints(history)
            surrogate = Surrogate(history, most=MOST_MODELLED, lazy=True)
            # Without noise, a hundredth of the scores' spread stands in for it.
            floor = max(surrogate.noise, 0.01 * surrogate.warp.unit)
            *earlier, latest = (entry.observed for entry in history)
            if latest > max(earlier) + _LEAP * floor:  # which the model may still take for noise
                return False
            return expected_gain(surrogate, surrogate.noise) < self._tolerance * floor

    def _converged_within_constraints(self, history: History) -> bool:
        models = Tradeoffs(history, [history.sign])
        if not models.any_feasible:
            return False
        [surrogate] = models.surrogates
        floor = max(surrogate.noise, 0.01 * surrogate.warp.unit)
        *earlier, latest = (entry.observed if entry.feasible else -math.inf for entry in history)
        if latest > max(earlier) + _LEAP * floor:
            return False
        _, log_gain = models.propose(np.random.default_rng(len(history)), polish=True)
        return math.exp(log_gain) * surrogate.warp.unit < self._tolerance * floor


def expected_gain(surrogate: Surrogate, noise: float) -> float:
    """Return the largest expected improvement in the space, in the score's own unit."""
    variance = (noise / surrogate.warp.unit) ** 2

    def acquisition(mean: Array, std: Array, best: float) -> tuple[Array, Array, Array]:
        # Count only how far one noisy score can move the mean. Otherwise the doubt about the best
        # configuration's own score would pass for room to improve.
        total = std**2 + variance
        value, by_mean, by_move = log_ei(mean, std**2 / np.sqrt(total), best)
        return value, by_mean, by_move * std * (total + variance) / total**1.5

    rng = np.random.default_rng(len(surrogate.points))
    _, log_gain = propose(surrogate, acquisition, rng, surrogate.points[:0], polish=True)
    return math.exp(log_gain) * surrogate.warp.unit
