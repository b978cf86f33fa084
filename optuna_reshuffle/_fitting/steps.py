"""Grow a model step by step, so that a score, a clock or a pruner can end its fit."""

import contextlib
import copy
import math
import threading
import time
from collections.abc import Callable, Generator, Iterable
from typing import Any, TypeAlias

from optuna_reshuffle._fitting.task import Pruned, Report

# After each step, these yield the rounds or epochs so far, and the model.
Steps: TypeAlias = Generator[tuple[int, Any], None, None]

# A soft cut-off waits for this many rounds, since the score may not move in the first ones.
_LEAST_ROUNDS = 35
_PATIENCE = 8  # `grow` stops after this many epochs or rounds without a gain.
_FIRST_CHECKPOINT = 4
LATEST_STEP = 0.6  # After this share of the rounds, pruning would save too little.


def checkpoints(limit: int) -> list[int]:
    """Return the rounds at which trees are scored. Pruners need them equal for all trials."""
    doublings = (_FIRST_CHECKPOINT * 2**k for k in range(int(limit).bit_length()))
    return [done for done in doublings if done <= LATEST_STEP * limit]


class Patience:
    """Ends training after `rounds` without a gain, counted from `warm_up` at the earliest.

    Few labels change in the first rounds, so a plain patience often ends with a model of one
    round. For the same reason, the latest of equally good rounds is the best.

    Attributes:
        best: The best number of rounds so far, or 0 if no round had a score.
    """

    def __init__(self, rounds: int, warm_up: int) -> None:
        self.rounds, self.warm_up, self.best = rounds, warm_up, 0
        self._score, self._gained = -math.inf, 0

    def over(self, done: int, score: float) -> bool:
        """Take the score of `done` rounds, where higher is better. Return whether to stop."""
        if score >= self._score:
            self.best = done
        if score > self._score:
            self._score, self._gained = score, done
        return done >= max(self._gained, self.warm_up) + self.rounds


class Cutoff:
    """Ends boosting when time is up, or, to replay that, after so many `rounds`.

    After `soft` seconds a booster may still finish its first rounds, and after `hard` seconds not.
    Another thread can end it by setting `ending`.

    Attributes:
        reached: The rounds after which training was cut off, if it was.
    """

    def __init__(
        self,
        soft: float = math.inf,
        hard: float = math.inf,
        rounds: int | None = None,
        ending: threading.Event | None = None,
    ) -> None:
        self._soft, self._hard = time.monotonic() + soft, time.monotonic() + hard
        self._rounds, self._ending = rounds, ending
        self.reached: int | None = None

    def __bool__(self) -> bool:
        return min(self._soft, self._hard) < math.inf or bool(self._rounds or self._ending)

    def after(self, done: int) -> bool:
        """Return whether to stop after this many rounds."""
        deadline = min(self._soft, self._hard) if done >= _LEAST_ROUNDS else self._hard
        ended = self._ending and self._ending.is_set()
        if ended or done == self._rounds or time.monotonic() >= deadline:
            self.reached = done
        return self.reached is not None


class Progress:
    """Scores a growing model on the validation rows, and tells the pruner.

    Attributes:
        whole: Turns the part that grows, such as a booster, into a model that can be scored.
        done: The most rounds or epochs that the model has had.
    """

    def __init__(self, report: Report, score: Callable[[Any], float | None]) -> None:
        self._report, self._score = report, score
        self.whole: Callable[[Any], Any] = lambda model: model
        self.done = 0

    def reach(self, done: int, model: Any = None) -> None:
        """Note a step, and raise `Pruned` if it has a model that the pruner gives up."""
        # Early stopping may train a booster again from the start, and those rounds are not new.
        is_new, self.done = done > self.done, max(done, self.done)
        score = self._score(self.whole(model)) if is_new and model is not None else None
        if score is not None and self._report(done, score):
            raise Pruned


def grow(
    steps: Steps,
    cutoff: Cutoff,
    progress: Progress | None = None,
    judge: Callable[[Any], float] | None = None,
) -> tuple[Any, int]:
    """Return the model and its rounds: the best by `judge`, or without one the last."""
    patience, best, last = Patience(_PATIENCE, 0), None, None
    with contextlib.closing(steps):
        for done, last in steps:
            over = patience.over(done, judge(last) if judge else done)
            if judge and patience.best == done:
                best = copy.deepcopy(last)
            if progress:
                progress.reach(done, last)
            if over or cutoff.after(done):
                break
    if judge and best is None:
        raise ValueError("The model's predictions are not finite.")
    return best if judge else last, patience.best


def by_warm_start(model: Any, size: str, sizes: Iterable[int], *data: Any, **given: Any) -> Steps:
    """Fit again and again, each time with a higher value of the parameter `size`."""
    own = model.warm_start
    for done in sizes:
        model.set_params(**{"warm_start": True, size: done}).fit(*data, **given)
        yield done, model.set_params(warm_start=own)
