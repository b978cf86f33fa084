"""One worker's trials: an ordinary `study.optimize`, which a callback ends."""

import enum
import time
from collections.abc import Callable
from contextlib import nullcontext

import optuna
from optuna.trial import FrozenTrial, Trial

from optuna_reshuffle._run.grid import Unrepeating
from optuna_reshuffle._space.finite import Point, point
from optuna_reshuffle._study import records
from optuna_reshuffle._workers import deaths, processes
from optuna_reshuffle._workers.job import Connection, Job

_STAGGER = 0.03  # seconds between workers near the end: longer idles more, shorter overshoots


class End(enum.Enum):
    DONE = enum.auto()  # nothing was left for this worker
    DECLINED = enum.auto()  # by the job's `go_on`
    STOPPED = enum.auto()  # by `study.stop()`


class _Surplus(Exception):
    """Another worker took the same point, or the last trial of the budget, at the same moment."""


class Loop:
    """Run trials while the job has any left.

    Args:
        wanted: Whether this worker should take another trial. It is also asked before the first.
        rank: This worker's place among several, or None if it is alone.
    """

    def __init__(
        self,
        job: Job,
        link: Connection,
        wanted: Callable[[optuna.Study], bool],
        rank: int | None = None,
    ) -> None:
        self._job, self._link, self._wanted, self._rank = job, link, wanted, rank
        self._name = processes.own_name(job.token)
        self._end: End | None = None
        self._surplus = False

    def run(self) -> End:
        job, study = self._job, self._link.study
        if end := self._reason_to_end():
            return end
        if job.grid:
            study.sampler = Unrepeating(job.sampler, self._untried)
        catch = (job.catch,) if isinstance(job.catch, type) else job.catch
        processes.working.append(self._name)
        try:
            study.optimize(self._objective, catch=(_Surplus, *catch), callbacks=[self._after])
        finally:
            processes.working.remove(self._name)
            study.sampler = job.sampler
        return self._end or End.STOPPED

    def _objective(self, trial: Trial) -> float:
        records.write_worker(trial, self._name)
        database = self._link.database
        with database.running(trial.number, trial.user_attrs) if database else nullcontext():
            self._surplus = self._over_budget(trial) or self._taken(trial)
            if self._surplus:
                records.write_failure(trial, records.INTERRUPTED)
                raise _Surplus
            try:
                return self._job.objective(trial)
            except Exception as error:
                # Without a reason it would pass for interrupted, and with `catch` be run for ever.
                explained = records.failure(trial)
                if not explained and not isinstance(error, optuna.TrialPruned):
                    records.write_failure(trial, f"{type(error).__name__}: {error}")
                raise

    def _after(self, study: optuna.Study, trial: FrozenTrial) -> None:
        for callback in () if self._surplus else self._job.callbacks:
            callback(study, trial)
        self._end = self._reason_to_end()
        if self._end:
            study.stop()

    def _reason_to_end(self) -> End | None:
        job, link, rank = self._job, self._link, self._rank or 0
        deaths.expire(job, link)
        if not self._wanted(link.study):
            return End.DONE
        left = job.remaining(link.trials(fresh=False))
        if 0 < left <= rank:  # too few for everyone: let the others go first, and look again
            time.sleep(_STAGGER * min(rank, 10))
            left = job.remaining(link.trials())
        if left <= 0:
            return End.DONE
        return End.DECLINED if job.go_on and not job.go_on(link.study) else None

    def _over_budget(self, trial: Trial) -> bool:
        job = self._job
        if job.n_trials is None or trial.number < job.n_trials:
            return False
        return len(job.counted(self._link.trials()[: trial.number])) >= job.n_trials

    def _taken(self, trial: Trial) -> bool:
        """Both of two workers may step back from one point, but never will both go on."""
        grid = self._job.grid
        if grid is None or self._rank is None:
            return False
        grid.space.suggest(trial)
        own = point(trial.params, trial.distributions)
        others = [t for t in self._job.counted(self._link.trials()) if t.number != trial.number]
        return own in grid.points and own not in grid.untried(others)

    def _untried(self) -> frozenset[Point]:
        assert self._job.grid is not None
        return self._job.grid.untried(self._job.counted(self._link.trials(fresh=False)))
