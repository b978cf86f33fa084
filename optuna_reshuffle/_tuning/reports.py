"""Tell a study's pruner how a trial's one fit is going."""

from optuna import TrialPruned
from optuna.pruners import HyperbandPruner, MedianPruner, SuccessiveHalvingPruner
from optuna.trial import Trial

from optuna_reshuffle._study import records
from optuna_reshuffle._study.history import History
from optuna_reshuffle._tuning.curves import comparable, forecast, is_hopeless

# These pruners rank trials by their raw values, and so by a split's luck and by a quick start. So
# they are obeyed only where our own pruner agrees.
_RANKING = MedianPruner, SuccessiveHalvingPruner, HyperbandPruner


class Reports:
    """A `Report` for a running trial. `sign` is -1 in a study that minimises."""

    def __init__(self, trial: Trial, sign: int) -> None:
        self._trial, self._sign, self._step = trial, sign, -1
        self._is_loops = False
        self._error: Exception | None = None

    def __call__(self, step: int, score: float) -> bool:
        if self._is_loops:
            return False
        try:
            self._report(step, self._sign * score)
            return self._trial.should_prune() and self._is_hopeless()
        except Exception as error:  # of the pruner or the storage, and not the fit's fault
            self._error = error
            return True

    def from_loop(self, value: float, step: int) -> None:
        """Pass on what a user's loop reports. Its steps then take the place of ours."""
        self._is_loops = True
        self._report(step, value)

    def finish(self, step: int, score: float) -> bool:
        """End the curve of a complete fit at its score. Return whether there is a curve."""
        if step > self._step >= 0 and not self._is_loops:
            self._report(step, self._sign * score)
        return self._step >= 0

    def outcome(self) -> Exception:
        """Return what a trial raises whose fit we ended. Store its forecast for the sampler."""
        if self._error:
            return self._error
        history = History.of(self._trial.study)
        entry = history[self._trial.number]
        records.write_forecast(
            self._trial, float(forecast(entry, comparable(history, entry)).value)
        )
        return TrialPruned(f"After {self._step} rounds or epochs.")

    def _report(self, step: int, value: float) -> None:
        if self._step < 0:
            records.write_reports(self._trial, of_loop=self._is_loops)
        self._trial.report(value, step)
        self._step = step

    def _is_hopeless(self) -> bool:
        if type(self._trial.study.pruner) not in _RANKING:
            return True
        history = History.of(self._trial.study)
        return is_hopeless(history, history[self._trial.number], 2)
