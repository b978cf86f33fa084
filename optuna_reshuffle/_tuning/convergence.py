"""Stop a study when more trials would only find more luck."""

import math

import numpy as np
from optuna import Study
from optuna.trial import FrozenTrial

from optuna_reshuffle._gp.acquisition import log_expected_improvement
from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._gp.model import one_blas_thread
from optuna_reshuffle._space.encoding import Encoding, inside
from optuna_reshuffle._study.formats import Versioned
from optuna_reshuffle._study.history import History
from optuna_reshuffle._study.surrogate import MOST_MODELLED, Surrogate
from optuna_reshuffle._tuning.proposal import propose
from optuna_reshuffle._tuning.tradeoffs import Tradeoffs
from optuna_reshuffle._utils.checks import check_integer, check_share

# Never stop right after a trial that beat all others by this many standard deviations of noise,
# since the model may still take that gain for luck.
_LEAP = 2.0


class ConvergenceCallback(Versioned):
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
                models = Tradeoffs(history, [history.sign])
                if not models.any_feasible:
                    return False
                [surrogate] = models.surrogates
                _, log_gain = models.propose(np.random.default_rng(len(history)))
                gain = math.exp(log_gain) * surrogate.warp.unit
            else:
                surrogate = Surrogate(history, most=MOST_MODELLED, lazy=True)
                gain = expected_gain(surrogate, surrogate.noise)
        # Without noise, a hundredth of the scores' spread stands in for it.
        noise = max(surrogate.noise, 0.01 * surrogate.warp.unit)
        *earlier, latest = (entry.observed if entry.feasible else -math.inf for entry in history)
        return latest <= max(earlier) + _LEAP * noise and gain < self._tolerance * noise


def expected_gain(surrogate: Surrogate, noise: float) -> float:
    """Return the largest expected improvement in the space, in the score's own unit."""
    variance = (noise / surrogate.warp.unit) ** 2

    def acquisition(mean: Array, std: Array, best: float) -> Array:
        # Use only the spread by which one noisy score can move the mean. Otherwise uncertainty
        # about the best configuration's own score would look like room to improve.
        return log_expected_improvement(mean, std**2 / np.sqrt(std**2 + variance), best)

    rng = np.random.default_rng(len(surrogate.points))
    _, log_gain = propose(surrogate, acquisition, rng, surrogate.points[:0])
    return math.exp(log_gain) * surrogate.warp.unit
