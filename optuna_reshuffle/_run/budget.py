"""How many rows and seconds the next trial gets, and when the search must end.

It depends on the study and the clock alone, so that workers need not talk to each other.
"""

import math
import numbers
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from optuna import Study
from optuna.trial import FrozenTrial

from optuna_reshuffle._resampling.plan import Plan
from optuna_reshuffle._run.costs import Costs, seconds_of
from optuna_reshuffle._study import records
from optuna_reshuffle._study.history import Entry, History
from optuna_reshuffle._study.levelling import largest, largest_share, levelled, share_of
from optuna_reshuffle._utils.deadline import Limits

# A trial may take this share of the budget at first, and later this share of the time spent. Higher
# values reach all rows and slow models sooner, after fewer trials.
_AT_FIRST, _OF_SPENT = 0.07, 0.3
_HEADROOM = 1.6  # it may always take this many times what good trials take, to try slower ones
# A booster loses little by being cut off after this share of its rounds. Lower values give it more
# rows sooner, and cut off more trials.
ENOUGH_ROUNDS = 0.5
_OVERDUE = 4  # times its allowance, at which it is interrupted: lower wastes more near misses
_FEW_MORE = 3.5  # trials like the latest: more turn to all rows sooner, after less search
_ROUNDS_BY_ROWS = 0.4  # the power by which the best rounds grow: higher risks overfitting
_LEEWAY = 0.04  # of the budget, by which the last trial may overrun: the promise is 10%
_LEAP = 8  # the rows grow at most so much at once: more saves trials, and guesses costs further
_CONTENDERS = 3  # best trials whose costs are planned for: more is safer, and leaves time unused
# Until one has finished, so many trials get this share of the budget per fit, and the next more.
_ATTEMPTS, _ATTEMPT_SHARE = 3, 0.22
_MOST_FAILURES = 30  # without a success, after which the search gives up
# The most of the budget for the refit, and for confirmation: more leaves less for the search.
_REFIT_SHARE, _CONFIRMATION_SHARE = 0.45, 0.2
_BESIDE_ENSEMBLE = 0.05  # for confirmation then, which only decides `best_params_`
_LEAST_CONFIRMATION = 10  # fits: two finalists on five folds
_BOOKKEEPING = 5  # trials' overheads, for selecting and for the tables of results
# The most trials, and the most of the budget, for choosing an ensemble: more choose better.
_MOST_CANDIDATES, _ENSEMBLE_SHARE = 60, 0.2
_LEAST_ROWS = 2000  # to train on: fewer cost less, and say less of how all rows would score
_GROWING = 0.6  # of the trials, without a time budget: more are cheaper, and leave fewer finalists


class Step(NamedTuple):
    share: float  # of the training rows
    allowance: float = math.inf  # seconds that the trial should take at most
    limits: Limits = Limits()


class EnsembleCost(NamedTuple):
    fixed: float  # seconds
    per_model: float  # seconds for each candidate, beyond its predictions
    n_rows: int  # that each candidate predicts

    def of(self, entry: Entry) -> float:
        record = entry.record
        predicting = record and (record.score_time or 0) * min(self.n_rows / record.n_validation, 1)
        return (predicting or 0) + self.per_model * entry.n_folds


@dataclass(frozen=True)
class Pace:
    """One `fit`'s time budget, and the stages that must follow the search within it.

    Attributes:
        shares: The shares of a fold's training rows that trials may get, in rising order.
        all_rows: The whole table, as such a share.
        n_refits: How many models are fitted on it in the end.
        ensemble: What building an ensemble costs, if one is wanted.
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
    ensemble: EnsembleCost | None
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
        last = self.n_trials is not None and len(history) >= self.n_trials
        if last or n_overdue(history) >= _ATTEMPTS * self.workers or time.time() >= self.end:
            return Step(
                self.shares[0], limits=Limits(boosting_seconds=self.seconds / 2 / self.n_folds)
            )
        seconds = _ATTEMPT_SHARE * self.seconds
        return Step(self.shares[0], seconds, Limits(math.inf, seconds, seconds / 2 / self.n_folds))


def n_overdue(history: History) -> int:
    return sum(bool(records.out_of_time(entry.trial)) for entry in history)


def timed(history: History) -> bool:
    """Whether a trial has completed, from which to plan."""
    return any(entry.complete and seconds_of(entry, 1) for entry in history)


class Outlook:
    """What the time that is left can buy, given the trials so far."""

    def __init__(self, pace: Pace, history: History) -> None:
        self.pace, self.costs = pace, Costs(history, pace.cheap, pace.n_folds)
        complete = levelled(history.where(lambda entry: entry.complete and entry.record))
        self.ranked = sorted(largest(complete), key=lambda entry: -entry.score)
        self._n_complete = len(complete)
        self.share = largest_share(complete)
        self._best = self.costs.encoding.points([e.params for e in self.ranked[:_CONTENDERS]])
        self.can_cut_off = any(e.record and e.record.rounds for e in self.ranked[:_CONTENDERS])
        self._last = (seconds_of(complete[-1], pace.n_folds) or 0) + _overhead(complete[-1])
        self.overhead = statistics.median(map(_overhead, complete[-5:]))
        self.left = pace.end - time.time() - self._reserve()

    @property
    def worthwhile(self) -> bool:
        """Whether there is time for a trial that could rival the best."""
        return self.left > self.overhead + 0.8 * self._good(min(self.step.share, self.share))

    @property
    def step(self) -> Step:
        pace, now, room = self.pace, time.time(), self.left - self.overhead
        allowance = max(_AT_FIRST * pace.seconds, _OF_SPENT * (now - pace.start))
        # One last trial on many rows beats a few more on fewer.
        starved = self.share < pace.shares[-1] and room < _FEW_MORE * self._last
        needs = self._fair
        if starved or room < 1.7 * allowance:
            allowance, needs = room * (1 if self.can_cut_off else 0.8), self._least
        within = [s for s in pace.shares if s <= _LEAP * self.share and needs(s) <= allowance]
        share = max([*within, min(max(self.share, pace.shares[0]), pace.shares[-1])])
        allowance = min(
            max(allowance, _HEADROOM * self._good(share) * (not self.can_cut_off)), room
        )
        # A trial that is nearly done may eat a little into the reserves.
        deadline = now + min(_OVERDUE * allowance, room + _LEEWAY * pace.seconds)
        boosting = _fitting(self.ranked[0]) * allowance / pace.n_folds
        return Step(share, allowance, Limits(deadline, boosting_seconds=boosting))

    def refit_seconds(self, entry: Entry, share: float) -> float:
        """Return the seconds to fit a trial's parameters on this share of a fold's rows."""
        record = entry.record
        if record and record.rounds:  # the rounds are fixed then, so time grows as the rows do
            return (record.fit_time or 0) / record.n_folds * share / share_of(entry)
        points = self.costs.encoding.points([entry.params])
        return (
            float(self.costs.seconds(points, share, 0.5)[0]) * _fitting(entry) / self.pace.n_folds
        )

    def more_rounds(self, entry: Entry) -> float:
        """Return how many times a trial's boosting rounds suit all rows, which is 1 without any."""
        rows = self.pace.all_rows / share_of(entry)
        return float(rows**_ROUNDS_BY_ROWS) if entry.record and entry.record.rounds else 1.0

    @property
    def for_model(self) -> float:
        """The seconds to keep for the ensemble or the refit."""
        pace = self.pace
        if pace.ensemble is not None:
            seconds = [pace.ensemble.of(entry) for entry in self.ranked[:_MOST_CANDIDATES]]
            wanted = min(sum(seconds) + seconds[0], _ENSEMBLE_SHARE * pace.seconds)  # and the next
            return pace.ensemble.fixed + max(wanted, seconds[0])
        contenders = self.ranked[:_CONTENDERS]
        dearest = max(
            self.refit_seconds(e, pace.all_rows) * self.more_rounds(e) for e in contenders
        )
        return min(pace.n_refits * dearest, _REFIT_SHARE * pace.seconds)

    def members(self, at_hand: Callable[[FrozenTrial, int], bool]) -> list[int]:
        """Return the best trials whose models can be had and tried in time, and one at least."""
        pace, chosen = self.pace, list[int]()
        assert pace.ensemble is not None
        left = pace.end + _LEEWAY * pace.seconds - time.time() - pace.ensemble.fixed
        for entry in self.ranked[:_MOST_CANDIDATES]:
            seconds = pace.ensemble.of(entry)
            if not at_hand(entry.trial, entry.n_folds):
                seconds += (seconds_of(entry, entry.n_folds) or 0) / pace.workers
            if seconds <= left or not chosen:
                chosen.append(entry.number)
                left -= seconds
        return chosen

    def confirm_fits(self, seconds: float = math.inf) -> int:
        """Return how many fits confirmation can have, within these seconds too."""
        pace = self.pace
        share = _CONFIRMATION_SHARE if pace.ensemble is None else _BESIDE_ENSEMBLE
        fits = min(int(min(seconds, share * pace.seconds) / self._per_fit), pace.confirm_fits)
        least = max(_LEAST_CONFIRMATION, 2 * pace.n_folds)  # two models on all of a trial's folds
        return fits if fits >= min(least, pace.confirm_fits) else 0

    @property
    def _per_fit(self) -> float:
        seconds = self.costs.seconds(self._best, self.share, 1.0).mean()
        return float(seconds) / self.pace.n_folds / self.pace.workers

    def _good(self, share: float) -> float:
        """Return the seconds that a trial needs, to rival the best ones."""
        seconds = float(np.median(self.costs.seconds(self._best, share)))
        return seconds * ENOUGH_ROUNDS if self.can_cut_off else seconds

    def _least(self, share: float) -> float:
        """As `_good`, for the last trial, which trades a booster's rounds for rows."""
        return self._good(share) * (ENOUGH_ROUNDS if self.can_cut_off else 1)

    def _fair(self, share: float) -> float:
        """As `_good`, but the first trials were chosen to be cheap, so the centre counts too."""
        if self._n_complete > 2 * _CONTENDERS:
            return self._good(share)
        centre = self.costs.seconds(np.full((1, self._best.shape[1]), 0.5), share)[0]
        return max(self._good(share), float(centre) * (ENOUGH_ROUNDS if self.can_cut_off else 1))

    def _reserve(self) -> float:
        bookkeeping = min(_BOOKKEEPING * self.overhead, 0.02 * self.pace.seconds)
        return self.for_model + self.confirm_fits() * self._per_fit + bookkeeping


def _fitting(entry: Entry) -> float:
    """Return the share of a trial's time that went to fitting, and not to scoring."""
    r = entry.record
    return r.fit_time / (r.fit_time + (r.score_time or 0)) if r and r.fit_time else 1e-3


def _overhead(entry: Entry) -> float:
    duration = entry.trial.duration
    return (
        max(duration.total_seconds() - (seconds_of(entry, entry.n_folds) or 0), 0)
        if duration
        else 0
    )


def shares_of(subsample: Any, plan: Plan, *, timed: bool) -> list[float]:
    """Return the shares of a fold's training rows that trials get, in rising order."""
    if subsample is None and not timed:
        return [1.0]
    if subsample is None or (isinstance(subsample, str) and subsample == "auto"):
        halvings = max(int(math.log2(plan.fold_sizes[0] / _LEAST_ROWS)), 0)
        return [0.5**k for k in range(halvings, -1, -1)]
    if isinstance(subsample, numbers.Real) and not isinstance(subsample, bool):
        if isinstance(subsample, numbers.Integral) and int(subsample) > 1:
            return [min(int(subsample) / plan.rows.n, 1.0)]
        if 0 < float(subsample) <= 1:
            return [float(subsample)]
    raise ValueError(
        'subsample must be None, "auto", a share above 0 and up to 1.0, or a number of rows, '
        f"got {subsample!r}."
    )


def scheduled(shares: Sequence[float], number: int, n_trials: int | None) -> float:
    """Return the share of this trial, where no clock decides. The last trials get the largest."""
    growing = int(_GROWING * (n_trials or 50))
    return shares[-1] if number >= growing else shares[number * (len(shares) - 1) // growing]
