"""Run a table's trials, average them, and hand the result to the estimator."""

import math
import time
from dataclasses import replace

from optuna.pruners import NopPruner

from optuna_reshuffle._auto.interim import InterimEnsembles
from optuna_reshuffle._auto.learner import own_params
from optuna_reshuffle._auto.schedule import Schedule
from optuna_reshuffle._auto.space import FamilySpace
from optuna_reshuffle._ensemble.candidates import EnsembleOptions
from optuna_reshuffle._ensemble.ensemble import Ensemble
from optuna_reshuffle._run.run import RunOptions
from optuna_reshuffle._session.session import Session
from optuna_reshuffle._study import records
from optuna_reshuffle._study.history import History
from optuna_reshuffle._summary.leaderboard import FAMILY, leaderboard
from optuna_reshuffle._summary.notes import NO_BETTER
from optuna_reshuffle._table.table import Table

_AFTER_CTRL_C = 1  # After Ctrl-C, choosing and scoring the members gets this many seconds.
_INTERRUPTED = "Ctrl-C ended the search, so some members may not have been refitted on all rows."


class Stages:
    """`notes` are those on the table and its families."""

    def __init__(
        self, session: Session, space: FamilySpace, table: Table, notes: list[str]
    ) -> None:
        self._session, self._space, self._table, self._notes = session, space, table, notes
        budget, size = session.budget, session.settings.ensemble_size
        self._interim = InterimEnsembles(budget, size, session.workers.run_all, space.families)
        self._schedule = Schedule(budget, space, self._interim)

    def run(self) -> None:
        try:
            self._run_trials()
            result = self._ensemble()
            while self._schedule.goes_on() and self._run_trials():
                result = self._ensemble()
            self._hand_over(result)
        except KeyboardInterrupt:
            if cached := self._history.where(self._interim.holds):
                self._schedule.refits.deadline = -math.inf
                result = self._build(cached, time.monotonic() + _AFTER_CTRL_C, -math.inf)
                self._hand_over(result, interrupted=True)
            raise

    @property
    def _history(self) -> History:
        return History.of(self._session.study)

    def _run_trials(self) -> bool:
        """Return whether there were any."""
        before, n_trials = len(self._history), self._session.settings.n_trials
        options = RunOptions(self._schedule.sampler, NopPruner(), n_trials, keep_outputs=True)
        self._session.progress.stage("search")
        self._session.run_trials(self._schedule, options, n_trials)
        return len(self._history) > before

    def _ensemble(self) -> Ensemble:
        """The best trial takes part even if fitting its model again overruns the budget."""
        history, budget = self._history, self._session.budget
        best = max(history.scored(), key=lambda entry: entry.score)
        usable = history.where(lambda entry: entry is best or self._interim.can_use(entry))
        return self._build(usable, budget.last_moment, budget.end)

    def _build(self, trials: History, deadline: float, end: float) -> Ensemble:
        among = {entry.number for entry in trials}
        options = EnsembleOptions(
            among,
            deadline,
            end,
            last_use=True,
            diverse=True,
            table=self._table,
            thinned=self._interim.thinned,
        )
        return self._session.build_ensemble(options, self._schedule.refits)

    def _hand_over(self, result: Ensemble, interrupted: bool = False) -> None:
        """Set the fitted attributes."""
        session, table, interim = self._session, self._table, self._interim
        model = session.owner
        model.giveaway_ = session.budget.problem.planner.findings.giveaway
        model.leaderboard_, model.columns_ = (
            leaderboard(self._history, result.members),
            table.columns_,
        )
        vars(model).update({k: v for k, v in vars(table).items() if k.endswith("in_")})
        failed = {e.params.get(FAMILY): records.failure(e.trial) for e in self._history if e.failed}
        failures = [f"Trials of {family} failed in {reason}" for family, reason in failed.items()]
        trend = interim.trend()
        if any(doubt.startswith(NO_BETTER) for doubt in result.doubts):
            trend = trend._replace(cut_short=False)  # longer training on nothing brings nothing
        advice = [_INTERRUPTED] if interrupted else [] if model.giveaway_ else [trend.advice]
        notes = *result.notes, *self._notes, *failures, *advice
        members = tuple(replace(own, params=own_params(own.params)) for own in result.members)
        curve = [(point.seconds, result.score + point.gain - interim[-1].gain) for point in interim]
        session.save(replace(result, members=members, notes=notes), curve, trend)
