"""How many rows and seconds the next trial gets, and when the search must end.

It depends on the study and the clock alone, so that workers need not talk to each other.
"""

import math
import statistics
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from optuna import Study

from optuna_reshuffle._budget.costs import Costs, seconds_of
from optuna_reshuffle._study import records
from optuna_reshuffle._study.history import Entry, History
from optuna_reshuffle._study.sizes import largest, share_of

# A trial may take this share of the budget at first, and later this share of the time spent. Higher
# values reach all rows and slow models sooner, after fewer trials.
_AT_FIRST, _OF_SPENT = 0.025, 0.25
_HEADROOM = 1.6  # it may always take this many times what good trials take, to try slower ones
_OVERDUE = 4  # times its allowance, at which it is interrupted: lower wastes more near misses
_LEAP = 4  # the rows grow at most so much at once: more saves trials, and guesses costs further
_CONTENDERS = 3  # best trials whose costs are planned for: more is safer, and leaves time unused
# Until one has finished, so many trials get this share of the budget each, and the next no limit.
_ATTEMPTS, _ATTEMPT_SHARE = 3, 0.22
_MOST_FAILURES = 30  # without a success, after which the search gives up
# The most of the budget for the refit, and for confirmation: more leaves less for the search.
_REFIT_SHARE, _CONFIRMATION_SHARE = 0.45, 0.2
_BESIDE_ENSEMBLE = 0.05  # for confirmation then, which only decides `best_params_`
_LEAST_CONFIRMATION = 10  # fits: two finalists on five folds
_BOOKKEEPING = 5  # trials' overheads, for selecting and for the tables of results
MOST_CANDIDATES = 60  # trials for an ensemble: more choose a little better, and take longer


class Step(NamedTuple):
    share: float  # of the training rows
    allowance: float = math.inf  # seconds that the trial should take at most
    deadline: float = math.inf  # at which it is interrupted


@dataclass(frozen=True)
class Pace:
    """One `fit`'s time budget, and the stages that must follow the search within it.

    Attributes:
        shares: The shares of a fold's training rows that trials may get, in rising order.
        all_rows: The whole table, as such a share.
        n_refits: How many models are fitted on it in the end.
        ensemble: The seconds that building an ensemble takes beyond predicting, or None.
    """

    start: float
    seconds: float
    shares: Sequence[float]
    cheap: Mapping[str, Any]
    n_trials: int | None
    n_folds: int
    all_rows: float
    confirm_fits: int
    n_refits: int
    ensemble: float | None
    workers: int

    @property
    def end(self) -> float:
        return self.start + self.seconds

    def go_on(self, study: Study) -> bool:
        history = History.read(study, "ReshufflingSearchCV")
        if not timed(history):
            return sum(entry.failed for entry in history) < _MOST_FAILURES
        return Outlook(self, history).worthwhile

    def step(self, history: History) -> Step:
        if timed(history):
            return Outlook(self, history).step
        cut_off = sum(bool(records.out_of_time(entry.trial)) for entry in history)
        last = self.n_trials is not None and len(history) >= self.n_trials
        if last or cut_off >= _ATTEMPTS * self.workers or time.time() >= self.end:
            return Step(self.shares[0])
        return Step(self.shares[0], deadline=time.time() + _ATTEMPT_SHARE * self.seconds)


def timed(history: History) -> bool:
    """Whether a trial has completed, from which to plan."""
    return any(entry.complete and seconds_of(entry, 1) for entry in history)


class Outlook:
    """What the time that is left can buy, given the trials so far."""

    def __init__(self, pace: Pace, history: History) -> None:
        self.pace, self.costs = pace, Costs(history, pace.cheap, pace.n_folds)
        complete = history.where(lambda entry: entry.complete and entry.record)
        self.ranked = sorted(largest(complete), key=lambda entry: -entry.score)
        self.share = max(map(share_of, self.ranked))
        self._best = self.costs.encoding.points([e.params for e in self.ranked[:_CONTENDERS]])
        self.overhead = statistics.median(map(_overhead, complete[-5:]))
        self.left = pace.end - time.time() - self._reserve()

    @property
    def worthwhile(self) -> bool:
        """Whether there is time for a trial that could rival the best."""
        return self.left > self.overhead + 0.8 * self._good(self.step.share)

    @property
    def step(self) -> Step:
        pace, now, room = self.pace, time.time(), self.left - self.overhead
        allowance = max(_AT_FIRST * pace.seconds, _OF_SPENT * (now - pace.start))
        if room < 2 * allowance:  # one last trial on many rows beats two on fewer
            allowance = 0.85 * room
        within = [s for s in pace.shares if s <= _LEAP * self.share and self._good(s) <= allowance]
        share = max([*within, min(max(self.share, pace.shares[0]), pace.shares[-1])])
        allowance = min(max(allowance, _HEADROOM * self._good(share)), room)
        # A trial that is nearly done may eat a little into the reserves.
        return Step(share, allowance, now + min(_OVERDUE * allowance, room + 0.02 * pace.seconds))

    def refit_seconds(self, params: Mapping[str, Any], share: float) -> float:
        points = self.costs.encoding.points([params])
        return float(self.costs.seconds(points, share, 0.5)[0]) / self.pace.n_folds

    @property
    def for_model(self) -> float:
        """The seconds to keep for the ensemble or the refit."""
        pace = self.pace
        if pace.ensemble is not None:
            return pace.ensemble + sum(map(prediction_seconds, self.ranked[:MOST_CANDIDATES]))
        dearest = self.costs.seconds(self._best, pace.all_rows, 0.5).max() / pace.n_folds
        return min(pace.n_refits * float(dearest), _REFIT_SHARE * pace.seconds)

    def confirm_fits(self, seconds: float = math.inf) -> int:
        """Return how many fits confirmation can have, within these seconds too."""
        pace = self.pace
        share = _CONFIRMATION_SHARE if pace.ensemble is None else _BESIDE_ENSEMBLE
        fits = min(int(min(seconds, share * pace.seconds) / self._per_fit), pace.confirm_fits)
        return fits if fits >= min(_LEAST_CONFIRMATION, pace.confirm_fits) else 0

    @property
    def _per_fit(self) -> float:
        seconds = self.costs.seconds(self._best, self.share, 1.0).mean()
        return float(seconds) / self.pace.n_folds / self.pace.workers

    def _good(self, share: float) -> float:
        return float(np.median(self.costs.seconds(self._best, share)))

    def _reserve(self) -> float:
        bookkeeping = min(_BOOKKEEPING * self.overhead, 0.02 * self.pace.seconds)
        return self.for_model + self.confirm_fits() * self._per_fit + bookkeeping


def prediction_seconds(entry: Entry) -> float:
    """Return how long it takes to get what an ensemble needs from a trial's models."""
    record = entry.record
    return (record.score_time or 0) * min(4000 / record.n_validation, 1) if record else 0


def _overhead(entry: Entry) -> float:
    duration = entry.trial.duration
    return (
        max(duration.total_seconds() - (seconds_of(entry, entry.n_folds) or 0), 0)
        if duration
        else 0
    )
