"""Run a study's trials until there are enough, or the time is up.

Each worker has one thread here, which is an ordinary `study.optimize` loop. So pruners, callbacks,
`study.stop()` and other scripts on the same study all work as they do in Optuna.
"""

import contextlib
import copy
import math
import socket
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, Protocol

from optuna import Study, TrialPruned
from optuna.pruners import BasePruner
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial, Trial, TrialState

from optuna_reshuffle._fitting.task import Fit, FoldResult, Task
from optuna_reshuffle._resampling.plan import Subsample
from optuna_reshuffle._run.budget import Step
from optuna_reshuffle._run.grid import Grid, Unrepeating
from optuna_reshuffle._run.mirror import Mirror
from optuna_reshuffle._run.problem import Problem
from optuna_reshuffle._run.trial import propose, replay, score
from optuna_reshuffle._run.workers import Limits, Workers
from optuna_reshuffle._study import records
from optuna_reshuffle._study.history import History, signs
from optuna_reshuffle._utils.checks import warn

_POLL_SECONDS = 0.5  # Whoever waits for a thread or for another script looks this often.


@dataclass(frozen=True)
class RunOptions:
    """Which trials to run, and how.

    Attributes:
        n_trials: The total that the study is to hold, or None for no limit.
        last_start: The `time.monotonic()` after which no trial starts, unless there is none yet.
        grid: The points to try once each, if a second try would tell nothing.
        raises: Whether a failed fit ends the search. With None, only if nothing has worked.
        around_fit: Wraps the function that fits a fold.
    """

    sampler: BaseSampler
    pruner: BasePruner
    n_trials: int | None
    last_start: float = math.inf
    grid: Grid | None = None
    callbacks: Sequence[Callable[[Study, FrozenTrial], None]] = ()
    catch: tuple[type[Exception], ...] = ()
    raises: bool | None = None
    keep_outputs: bool = False
    train_scores: bool = False
    around_fit: Callable[[Fit], Fit] = lambda fit: fit


class Pace(Protocol):
    """What a run asks of its `Budget`."""

    @property
    def end(self) -> float: ...

    def next_step(self, study: Study) -> Step | None: ...

    def share(self, step: Step, number: int) -> float | None: ...


class Run:
    """The trials of one call of `fit`. `mirror` is the study's storage, if it is one."""

    def __init__(
        self,
        problem: Problem,
        study: Study,
        mirror: Mirror | None,
        workers: Workers,
        budget: Pace,
        options: RunOptions,
    ) -> None:
        self._problem, self._study, self._mirror = problem, study, mirror
        self._workers, self._budget, self._options = workers, budget, options
        self._name = f"{socket.gethostname()}:{uuid.uuid4().hex[:8]}"
        self._lock, self._stopped = threading.RLock(), False
        self._promised = 0  # Trials that threads are about to begin.
        self._settled = 0  # The study's first so many trials need no second look.
        self._counted = 0  # So many of those count toward `n_trials`.
        # Trials that are running already do not count, as they may be dead. Nor do failures if
        # nothing has worked so far, as the user has probably mended the cause.
        history = History.of(study)
        doubtful = [TrialState.RUNNING]
        if history.nothing_worked:
            doubtful.append(TrialState.FAIL)
        self._uncounted = {entry.number for entry in history if entry.trial.state in doubtful}
        if history:  # Optuna's seeded samplers would start over with the same points
            options.sampler.reseed_rng()

    def run(self) -> None:
        """Run the trials. If nothing has worked by the end, raise the cause."""
        try:
            if self._workers.count == 1:
                self._work()
            else:
                with self._workers.threads() as threads:
                    # Ctrl-C inside `futures.wait` could leave a lock held, and a thread stuck.
                    ended: SimpleQueue[Future[None]] = SimpleQueue()
                    for _ in range(n_running := self._workers.count - self._workers.joining):
                        threads.submit(self._work).add_done_callback(ended.put)
                    if self._workers.joining:
                        self._work(here=True)
                        self._stopped = True  # nobody need wait for a process to start
                    while n_running:
                        # Some libraries' signal handlers keep Ctrl-C from an endless wait.
                        with contextlib.suppress(Empty):
                            loop, n_running = ended.get(timeout=_POLL_SECONDS), n_running - 1
                            loop.result()
        finally:
            if self._mirror:  # nothing that follows is worth waiting for
                self._mirror.deadline = -math.inf
        self._raise_if_nothing_worked()

    def counted(self, trials: Sequence[FrozenTrial]) -> list[FrozenTrial]:
        """Return the trials that count toward `n_trials`."""
        return [
            trial
            for trial in trials
            if trial.number not in self._uncounted
            and trial.state is not TrialState.WAITING
            and not records.interrupted(trial)
        ]

    def _work(self, here: bool = False) -> None:
        """Run one trial after the other. `here` is as in `Limits`."""
        study, options = copy.copy(self._study), self._options  # each copy can be stopped alone
        study.sampler = (
            Unrepeating(options.sampler, self._untried) if options.grid else options.sampler
        )
        study.pruner, step = options.pruner, None

        def objective(trial: Trial) -> Any:
            assert step is not None
            with self._mirror.heartbeat(trial.number) if self._mirror else contextlib.nullcontext():
                return self._trial(trial, step)

        def after(study: Study, trial: FrozenTrial) -> None:
            nonlocal step
            with self._lock:
                for callback in options.callbacks:
                    callback(study, trial)
            if not (step := self._next_step(here)):
                study.stop()

        try:
            if step := self._next_step(here):
                study.optimize(objective, catch=options.catch, callbacks=[after])
        except Exception as error:
            outage = self._mirror and self._mirror.is_outage(error)
            # When Optuna cannot store a trial's end, an assertion of its own hides the cause.
            if not outage and error.args == ("Should not reach.",) and error.__context__:
                raise error.__context__ from error.__context__.__cause__
            if not outage or History.of(self._study).nothing_worked:
                raise
            if not self._stopped:
                warn("The database is down, so the search ends with the trials that it has.")
        finally:
            if step is not None:  # the loop was ended by `study.stop()` or by an error
                self._stopped = True

    def _next_step(self, here: bool) -> Step | None:
        """Return the rows and time of this thread's next trial, or None if it is to have none."""
        limits = Limits(self._budget.end, timeout=self._workers.timeout, here=here)
        self._workers.warm_up({}, limits, lambda: self._stopped)
        with self._lock:
            if self._mirror:
                self._mirror.fail_stale_trials()
            if self._stopped or self._remaining() <= self._promised:
                return None
            self._problem.check_new_trial({})  # before the study gets a trial that must fail
            if step := self._budget.next_step(self._study):
                self._promised += 1
                if self._mirror:
                    self._mirror.deadline = min(step.limits.deadline, self._budget.end)
            return step and step._replace(limits=step.limits._replace(here=here))

    def _remaining(self) -> float:
        options, trials = self._options, self._study.get_trials(deepcopy=False)
        for trial in trials[self._settled :]:
            if not trial.state.is_finished() and trial.number not in self._uncounted:
                break
            self._settled, self._counted = (
                self._settled + 1,
                self._counted + len(self.counted([trial])),
            )
        count = self._counted + len(self.counted(trials[self._settled :]))
        if count and time.monotonic() >= options.last_start:
            return 0
        left = math.inf if options.n_trials is None else options.n_trials - count
        if options.grid is None:
            return left
        waiting = sum(trial.state is TrialState.WAITING for trial in trials[self._settled :])
        return min(left, len(self._untried()) + waiting)

    def _untried(self) -> frozenset[Any]:
        assert self._options.grid is not None
        return self._options.grid.untried(self.counted(self._study.get_trials(deepcopy=False)))

    def _trial(self, trial: Trial, step: Step) -> Any:
        problem, options, timeout = self._problem, self._options, self._workers.timeout

        def fit(task: Task) -> FoldResult:
            nonlocal timeout
            # Relaying a worker's reports takes a thread, so skip it for a model without steps.
            report = task.report if task.report and problem.learner.grows(task.params) else None
            task = replace(task, train_scores=options.train_scores, report=report)
            result = self._workers.run(task, step.limits._replace(timeout=timeout))
            timeout -= result.fit_time + result.score_time
            return result

        records.write_worker(trial, self._name)
        share = self._budget.share(step, trial.number)
        subsample = None if share is None else Subsample.of(problem.plan, share, trial.number)
        try:
            with self._lock:  # so that each proposal knows of all earlier ones
                self._promised -= 1
                proposal = propose(problem, trial, subsample)
            scoring = {
                "sign": signs(trial.study)[0],
                "keep_outputs": options.keep_outputs,
                "raises": options.raises,
            }
            return score(problem, trial, proposal, options.around_fit(fit), **scoring)  # type: ignore[arg-type]
        except Exception as error:
            # Without a reason it would pass for interrupted, and with `catch` be run for ever.
            if not records.failure(trial) and not isinstance(error, TrialPruned):
                records.write_failure(trial, f"{type(error).__name__}: {error}")
            raise

    def _raise_if_nothing_worked(self) -> None:
        while (history := History.of(self._study)).nothing_worked:
            # Other scripts may have begun all the trials, and not finished any of them yet.
            running = [e.trial for e in history if e.trial.state is TrialState.RUNNING]
            if not self.counted(running) or time.monotonic() > self._last_wait:
                if failed := history.where(lambda entry: entry.failed):
                    limits = Limits(timeout=self._workers.timeout)
                    # The replay raises the original error.
                    replay(
                        self._problem, failed[-1].trial, partial(self._workers.run, limits=limits)
                    )
                    raise RuntimeError(f"No trial succeeded. {records.failure(failed[-1].trial)}")
                return
            time.sleep(_POLL_SECONDS)

    @property
    def _last_wait(self) -> float:
        return min(self._options.last_start, self._budget.end)
