"""Stop a study when more trials would only find more luck."""

import math

import numpy as np
from optuna import Study
from optuna.trial import FrozenTrial, TrialState

from optuna_reshuffle.checks import check_integer, check_share
from optuna_reshuffle.encoding import search_space
from optuna_reshuffle.gp.acquisition import log_ei
from optuna_reshuffle.samplers.gpei import MOST_MODELLED
from optuna_reshuffle.samplers.proposal import propose
from optuna_reshuffle.surrogate import (
    Surrogate,
    direction,
    informative,
    one_blas_thread,
    refuse_constraints,
)


class ConvergenceCallback:
    """Stop a study once the improvement still to be expected is small against the noise.

    Pass it to `study.optimize(callbacks=[...])`, with any sampler. It keeps no state.

    Args:
        tolerance: Stop when the largest expected improvement anywhere in the space is below this
            share of one trial's noise (a standard deviation).
        min_trials: Never stop before this many trials are complete.
        patience: The condition must hold after this many trials in a row.
    """

    def __init__(self, *, tolerance: float = 0.1, min_trials: int = 25, patience: int = 5) -> None:
        self._tolerance = check_share("tolerance", tolerance)
        self._min_trials = check_integer("min_trials", min_trials, 2)
        self._patience = check_integer("patience", patience, 1)

    def __call__(self, study: Study, trial: FrozenTrial) -> None:
        sign = direction(study, type(self).__name__)
        trials = informative(study.get_trials(deepcopy=False))
        refuse_constraints(trials, type(self).__name__)
        complete = sum(t.state is TrialState.COMPLETE for t in trials)
        if complete < max(self._min_trials, self._patience + 1):
            return
        histories = (trials[: len(trials) - back] for back in range(self._patience))
        if all(improvement_over_noise(history, sign) < self._tolerance for history in histories):
            study.stop()


def improvement_over_noise(trials: list[FrozenTrial], sign: int) -> float:
    """Return the largest expected improvement in the space, in standard deviations of noise."""
    if not search_space(trials):
        return 0.0
    with one_blas_thread():
        surrogate = Surrogate(trials, sign, most=MOST_MODELLED, lazy=True)
        rng = np.random.default_rng(len(trials))
        _, value = propose(surrogate, log_ei, rng, surrogate.points[:0], polish=True)
    # Without noise, gains below a hundredth of the scores' spread count as noise.
    return math.exp(value) / max(surrogate.noise / surrogate.warp.unit, 0.01)
