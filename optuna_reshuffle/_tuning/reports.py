"""Tell a study's pruner how a trial's one fit is going."""

import numpy as np
from optuna import TrialPruned
from optuna.pruners import HyperbandPruner, MedianPruner, SuccessiveHalvingPruner, WilcoxonPruner
from optuna.trial import Trial

from optuna_reshuffle._study import records
from optuna_reshuffle._study.history import History
from optuna_reshuffle._tuning.curves import comparable, forecast, is_hopeless
from optuna_reshuffle._utils.checks import warn

# These pruners rank trials by their raw values, and so by a split's luck and by a quick start. So
# they are obeyed only where our own pruner agrees.
_RANKING = MedianPruner, SuccessiveHalvingPruner, HyperbandPruner, WilcoxonPruner


class Reports:
    """A `Report` for a running trial. `sign` is -1 in a study that minimises.

    A trial's curve holds either our scores or what the user's loop reports, whichever comes first.
    """

    def __init__(self, trial: Trial, sign: int) -> None:
        self._trial, self._sign = trial, sign
        self._last: tuple[int, float] | None = None  # the latest step and its value
        self._by_loop = False
        self._error: Exception | None = None

    def __call__(self, step: int, score: float) -> bool:
        if self._by_loop:
            return False
        try:
            self._report(step, self._sign * score)
            return self._trial.should_prune() and self._agrees()
        except Exception as error:  # of the pruner or the storage, so `outcome` raises it later
            self._error = error
            return True

    def from_loop(self, value: float, step: int) -> None:
        """Pass on a call of `trial.report` in the user's loop."""
        self._by_loop = self._by_loop or self._last is None
        if self._by_loop:
            self._report(step, value)

    def loop_should_prune(self) -> bool:
        """Answer a call of `trial.should_prune` in the user's loop."""
        if not (self._by_loop and self._trial.should_prune()):
            return False
        rises = [
            e.curve[-1] - e.curve[0]
            for e in History.of(self._trial.study)
            if e.complete and e.curve
        ]
        if rises and np.max(rises) < 0:
            warn(
                "What train reports gets worse in the study's direction, so no trial is pruned. "
                "Report a score in a study that maximises, and a loss in one that minimises."
            )
            return False
        return True

    def finish(self, step: int, score: float) -> bool:
        """End the curve of a complete fit at its score. Return whether there is a curve."""
        if self._last and not self._by_loop and self._last != (step, self._sign * score):
            self._report(max(step, self._last[0] + 1), self._sign * score)
        return self._last is not None

    def outcome(self) -> Exception:
        """Return what a trial raises whose fit we ended. Store its forecast for the sampler."""
        if self._error:
            return self._error
        history = History.of(self._trial.study)
        entry = history[self._trial.number]
        expected = forecast(entry, comparable(history, entry)).value
        records.write_forecast(self._trial, float(expected))
        return TrialPruned(f"After {entry.trial.last_step} rounds or epochs.")

    def _report(self, step: int, value: float) -> None:
        if self._last is None:
            records.write_reports(self._trial, of_loop=self._by_loop)
        self._trial.report(value, step)
        self._last = step, value

    def _agrees(self) -> bool:
        if type(self._trial.study.pruner) not in _RANKING:
            return True
        history = History.of(self._trial.study)
        return is_hopeless(history, history[self._trial.number], 2)
