"""What is to be run, and when it is done."""

import math
import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import optuna
from optuna.pruners import BasePruner
from optuna.samplers import BaseSampler
from optuna.storages import BaseStorage, RDBStorage
from optuna.trial import BaseTrial, FrozenTrial, TrialState

from optuna_reshuffle._run.grid import Grid
from optuna_reshuffle._study import records


@dataclass(frozen=True)
class Job:
    """All that a worker needs. It is sent to each one once, with the data inside `objective`.

    It is pickled in one piece, so its callables share in a worker what they share here.

    Attributes:
        n_trials: The total that the study is to hold, or None for no limit.
        deadline: The `time.time()` after which no trial starts, unless there is none yet.
        callbacks: As for `study.optimize`. Each worker process calls its own copies.
        catch: As for `study.optimize`.
        go_on: Asked before each trial. False ends the worker that asked, and none replaces it.
        export: Called in each worker process when it finishes. One that dies returns nothing.
        absorb: Called here with each result of `export`.
        release: Called in each worker when it finishes, to free what `objective` holds.
        grid: The points to try once each, if a second try would tell nothing.
        token: Marks this job's trials.
        uncounted: Earlier trials that use none of the budget.
    """

    objective: Callable[[BaseTrial], float]
    storage: BaseStorage
    study_name: str
    sampler: BaseSampler
    pruner: BasePruner
    n_trials: int | None
    verbose: int
    deadline: float = math.inf
    callbacks: Sequence[Callable[[optuna.Study, FrozenTrial], None]] = ()
    catch: Sequence[type[Exception]] | type[Exception] = ()
    go_on: Callable[[optuna.Study], bool] | None = None
    export: Callable[[], Any] | None = None
    absorb: Callable[[Any], None] | None = None
    release: Callable[[], None] | None = None
    grid: Grid | None = None
    token: str = field(default_factory=lambda: uuid.uuid4().hex[:8])
    uncounted: frozenset[int] = frozenset()

    def counted(self, trials: Sequence[FrozenTrial]) -> list[FrozenTrial]:
        """Return the trials that use the budget."""
        return [
            trial
            for trial in trials
            if trial.number not in self.uncounted
            and trial.state is not TrialState.WAITING
            and not records.interrupted(trial)
        ]

    def remaining(self, trials: Sequence[FrozenTrial]) -> float:
        """Return how many more trials may start."""
        counted = self.counted(trials)
        if counted and time.time() >= self.deadline:
            return 0
        left = math.inf if self.n_trials is None else self.n_trials - len(counted)
        if self.grid is None:
            return left
        waiting = sum(trial.state is TrialState.WAITING for trial in trials)
        return min(left, len(self.grid.untried(counted)) + waiting)


class Connection:
    """One thread's hold on a job's study."""

    def __init__(self, job: Job) -> None:
        self.database = None
        if isinstance(job.storage, RDBStorage):
            from optuna_reshuffle._workers.database import Database  # SQLAlchemy is slow to import

            self.database = Database(job.storage, job.study_name)
        self.storage = self.database or job.storage
        self.study = optuna.load_study(
            study_name=job.study_name, storage=self.storage, sampler=job.sampler, pruner=job.pruner
        )

    def trials(self, *, fresh: bool = True) -> list[FrozenTrial]:
        if fresh and self.database:
            self.database.forget()
        return self.study.get_trials(deepcopy=False)
