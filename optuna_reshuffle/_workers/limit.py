"""`trial_timeout`: score folds in a process that can be killed.

Only the fit moves. The study, the sampler, the callbacks and whatever is done with a fold's result
stay where they were, and a fit that hangs or dies is an exception like any other.
"""

import copy
import threading
from collections.abc import Mapping
from functools import partial
from typing import Any, Self, cast

from optuna_reshuffle._fitting.evaluator import Evaluator
from optuna_reshuffle._fitting.task import FoldResult
from optuna_reshuffle._utils.checks import check_positive
from optuna_reshuffle._workers.child import Child, Overdue

_SLACK = 3  # times the limit, for finalists: less drops slow ones, more waits longer on a hung one


class TimeLimit:
    """The seconds that the folds of one trial may take together. None is no limit."""

    def __init__(self, seconds: float | None, factor: float = 1) -> None:
        self._seconds = None if seconds is None else check_positive("trial_timeout", seconds)
        self._factor, self._clock = factor, _Clock()

    def guard(self, evaluator: Evaluator) -> Evaluator:
        """Return an evaluator whose `score` keeps to the limit."""
        return evaluator if self._seconds is None else _Guarded(evaluator, self)

    def relax(self) -> None:
        """Allow for confirmation, whose folds may train on more rows than a trial's."""
        self._factor = _SLACK

    def close(self) -> None:
        if self._clock.child:
            self._clock.child.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return TimeLimit, (self._seconds, self._factor)

    def score(self, evaluator: Evaluator, params: Mapping[str, Any], *rest: Any) -> FoldResult:
        assert self._seconds is not None
        clock = self._clock
        # The folds of a trial or a finalist come in a row, with the very same `params`. A finalist
        # gets new time for each trial's worth of folds, unless it has run out once.
        if params is not clock.params or (clock.left > 0 and not clock.folds):
            clock.params, clock.folds = params, evaluator.plan.folds_per_trial
            clock.left = self._seconds * self._factor
        if clock.left > 0:
            if clock.child is None or not clock.child.close.alive:
                clock.child = Child(partial(_score, evaluator))
            clock.folds -= 1
            try:
                result, seconds = clock.child.call(clock.left, params, *rest)
            except Overdue:
                clock.left = 0
            else:
                clock.left -= seconds
                return cast(FoldResult, result)
        raise TimeoutError(f"The fit was stopped, as trial_timeout is {self._seconds:g} seconds.")


class _Clock(threading.local):
    """Each thread has its own process and its own trial."""

    child: Child | None = None
    params: object = None
    folds = 0
    left = 0.0


class _Guarded(Evaluator):
    def __init__(self, evaluator: Evaluator, limit: TimeLimit) -> None:
        vars(self).update(vars(evaluator))
        self._guard = evaluator, limit

    def score(self, params: Mapping[str, Any], *args: Any, **kwargs: Any) -> FoldResult:
        evaluator, limit = self._guard
        # The process has the original. A twin, as from `in_format`, sends only how it differs.
        known = vars(evaluator) | {"_guard": self._guard}
        changes = {k: v for k, v in vars(self).items() if k not in known or v is not known[k]}
        return limit.score(evaluator, params, changes, args, kwargs)


def _score(
    evaluator: Evaluator, params: Mapping[str, Any], changes: Any, args: Any, kwargs: Any
) -> FoldResult:
    twin = copy.copy(evaluator)
    vars(twin).update(changes)
    return twin.score(params, *args, **kwargs)
