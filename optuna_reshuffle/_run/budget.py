"""The time budget. Every stage of a search asks it how many rows and seconds it may have."""

import math
import numbers
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from optuna import Study

from optuna_reshuffle._resampling.plan import Plan
from optuna_reshuffle._run.costs import Costs, cheap_guess, seconds_of
from optuna_reshuffle._run.problem import Problem
from optuna_reshuffle._run.workers import Limits
from optuna_reshuffle._space.finite import Probe
from optuna_reshuffle._study import records
from optuna_reshuffle._study.history import Entry, History
from optuna_reshuffle._study.levelling import (
    gain_of_rows,
    largest,
    largest_share,
    levelled,
    share_of,
)
from optuna_reshuffle._utils.units import root_mean_square

_LEAST_ROWS = 2000  # Subsamples start at this size. Fewer rows say too little about all of them.
_GROWING = 0.6  # Without a clock, subsamples grow over this share of the trials.
# The last trial and the final model may each add this share to the budget. We promise 10% in all.
_LEEWAY = 0.04
_FIRST_SHARE = 0.22  # Until one trial has finished, each gets this share of the budget.
_ATTEMPTS = 3  # After so many such trials per worker have run out of time, the next has no limit.
# A trial's allowance is the larger of these two. Higher values reach all rows and slow models
# sooner, after fewer trials.
_AT_FIRST = 0.07  # A share of the whole budget.
_OF_SPENT = 0.3  # A share of the time spent so far.
_HEADROOM = 1.6  # A trial is always allowed this many times what the best trials took.
_OVERDUE = 4  # A trial is ended once it has taken this many times its allowance.
_FEW_MORE = 3.5  # Turn to more rows once fewer than this many trials fit in the time left.
_LEAP = 8  # The rows grow at most this many times at once, since their cost is only a guess.
_CONTENDERS = 3  # Time is planned for the costs of this many best trials.
ENOUGH_ROUNDS = 0.5  # A booster loses little by being cut off after this share of its rounds.
ROUNDS_BY_ROWS = 0.4  # A booster's best round grows with its rows to this power.
_REFIT_SHARE = 0.45  # The refit gets at most this share of the budget.
_CHOICE_SHARE = 0.2  # Confirming finalists, and choosing an ensemble, each get at most this share.
_LEAST_CONFIRMATION = 10  # Confirmation needs fits for two finalists on five folds.
_MOST_CANDIDATES = 60  # An ensemble is chosen among this many best trials.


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


class Step(NamedTuple):
    """What the next trial gets."""

    share: float  # Of its fold's training rows.
    allowance: float = math.inf  # The seconds that a sampler should aim to stay within.
    limits: Limits = Limits()


@dataclass(frozen=True, eq=False)
class Budget:
    """The seconds of one `fit`, which are infinite without `time_budget`, and what they must buy.

    Attributes:
        start: The `time.monotonic()` at which `fit` was called.
        shares: The shares of a fold's training rows that trials may get, in rising order.
        n_refits: How many models are fitted on all rows in the end.
        choosing: For an ensemble, the seconds that it takes to choose among so many models.
        may_guess: Whether cheap parameters may be enqueued while all trials take too long.
    """

    problem: Problem
    start: float
    seconds: float
    shares: Sequence[float]
    n_trials: int | None
    n_workers: int
    confirm_fits: int
    n_refits: int
    choosing: Callable[[int], float] | None = None
    may_guess: bool = True
    _forecasts: dict[int, "Forecast"] = field(default_factory=dict)

    @property
    def timed(self) -> bool:
        return self.seconds < math.inf

    @property
    def end(self) -> float:
        return self.start + self.seconds

    @property
    def last_moment(self) -> float:
        return self.end + 2 * _LEEWAY * self.seconds

    @property
    def n_folds(self) -> int:
        return self.problem.plan.folds_per_trial

    def share(self, step: Step, number: int) -> float | None:
        """Return the share of the rows for this trial, or None if no trial has a subsample."""
        shares, growing = self.shares, int(_GROWING * (self.n_trials or 50))
        if min(shares) == 1:
            return None
        if self.timed:
            return step.share
        return shares[-1] if number >= growing else shares[number * (len(shares) - 1) // growing]

    def next_step(self, study: Study) -> Step | None:
        """Return what the next trial gets, or None if there is no time for one."""
        if not self.timed:
            return Step(1.0)
        if forecast := self.forecast(study):
            return forecast.step if forecast.worthwhile else None
        history, late = History.of(study), time.monotonic() >= self.end
        if late and any(entry.failed for entry in history):
            return None
        n_overdue = sum(bool(records.out_of_time(entry.trial)) for entry in history)
        if n_overdue and self.may_guess:
            cheap = self.problem.space.cheap
            probe = Probe(lambda name, values: cheap_guess(name, values, cheap, n_overdue))
            probe.walk(self.problem.space)
            study.enqueue_trial(probe.chosen, skip_if_exists=True)
        last = self.n_trials is not None and len(history) + 1 >= self.n_trials
        boosting = self.seconds / 2 / self.n_folds
        stuck = late or n_overdue >= _ATTEMPTS * self.n_workers
        if last or stuck:  # a late model beats none
            return Step(self.shares[0], limits=Limits(boosting_seconds=boosting, local=stuck))
        seconds = _FIRST_SHARE * self.seconds
        return Step(
            self.shares[0],
            seconds,
            Limits(seconds=seconds, boosting_seconds=boosting * _FIRST_SHARE),
        )

    def forecast(self, study: Study) -> "Forecast | None":
        """Return what the trials say about the time left, if there is a budget and one is timed."""
        if not self.timed:
            return None
        finished = History.of(study).informative()
        if not any(entry.complete and seconds_of(entry, 1) for entry in finished):
            return None
        if (forecast := self._forecasts.get(len(finished))) is None:
            self._forecasts.clear()
            forecast = self._forecasts[len(finished)] = Forecast(self, finished)
        return forecast


class Forecast:
    """What the time that is left can buy, given the finished trials.

    Attributes:
        ranked: The complete trials with the most rows, best first.
        share: The most rows that a complete trial has had.
        overhead: The seconds that a trial takes beyond its fits.
        gain_from_rows: What the best trials would gain from all rows, or 0 if that is not clear.
        for_model: The seconds to keep for the ensemble or the refit.
    """

    def __init__(self, budget: Budget, history: History) -> None:
        self.budget, self.costs = budget, Costs(history, budget.problem.space.cheap, budget.n_folds)
        complete = levelled(history.where(lambda entry: entry.complete and entry.record))
        self.ranked = sorted(largest(complete), key=lambda entry: -entry.score)
        self.share, best = largest_share(complete), self.ranked[:_CONTENDERS]
        self._best = self.costs.encoding.points([entry.params for entry in best])
        self.can_cut_off = any(entry.record and entry.record.rounds for entry in best)
        self.overhead = statistics.median_low(map(_overhead, complete[-5:]))
        self._latest = (seconds_of(complete[-1], budget.n_folds) or 0) + self.overhead
        self._exploring = len(complete) <= 2 * _CONTENDERS
        seconds = float(self.costs.seconds(self._best, self.share, 1.0).mean())
        self._per_fit = seconds / budget.n_folds / budget.n_workers
        dearest = max(self.refit_seconds(e, self.all_rows) * self.more_rounds(e) for e in best)
        self.gain_from_rows, self._for_choice, n_refits = 0.0, 0.0, budget.n_refits
        self._for_building = 0.0
        if budget.choosing:
            gain = gain_of_rows(complete, self.all_rows)
            noises = [e.record.std_error for e in complete if e.record and e.record.std_error]
            self.gain_from_rows = gain * (gain > root_mean_square(noises or [math.inf]))
            n_refits = _CONTENDERS * bool(self.gain_from_rows or budget.problem.plan.traits.ordered)
            n_models = (len(self.ranked[:_MOST_CANDIDATES]) + 1) * budget.n_folds
            most = _CHOICE_SHARE * budget.seconds
            # Where the scorer is too slow for even a small choice, the best trials are taken.
            self._for_choice = min(budget.choosing(n_models), most) * (budget.choosing(5) <= most)
            # Building the ensemble cannot be cut short, and takes about half of a small choice.
            self._for_building = min(budget.choosing(5), most) / 2
        for_refits = min(n_refits * dearest, _REFIT_SHARE * budget.seconds)
        self.for_model = max(self._for_choice, self._for_building) + for_refits
        bookkeeping = min(5 * self.overhead, 0.02 * budget.seconds)
        self._reserve = self.for_model + self.confirm_fits() * self._per_fit + bookkeeping

    @property
    def left(self) -> float:
        """The seconds that are left for trials."""
        return self.budget.end - time.monotonic() - self._reserve

    @property
    def choice_deadline(self) -> float:
        """The time at which choosing an ensemble's members must be given up."""
        return self.budget.last_moment - self._for_building if self._for_choice else -math.inf

    @property
    def all_rows(self) -> float:
        """The whole table, as a share of a fold's training rows."""
        plan = self.budget.problem.plan
        return plan.rows.n / plan.fold_sizes[0]

    @property
    def worthwhile(self) -> bool:
        """Whether there is time for a trial that could rival the best."""
        return self.left > self.overhead + 0.8 * self._needed(min(self.step.share, self.share))

    @property
    def step(self) -> Step:
        budget, now, room = self.budget, time.monotonic(), self.left - self.overhead
        allowance = max(_AT_FIRST * budget.seconds, _OF_SPENT * (now - budget.start))
        # One last trial on many rows beats a few more on fewer.
        starved = self.share < budget.shares[-1] and room < _FEW_MORE * self._latest
        if last := starved or room < 1.7 * allowance:
            allowance = room * (1 if self.can_cut_off else 0.8)
        reachable = [share for share in budget.shares if share <= _LEAP * self.share]
        within = [share for share in reachable if self._expected(share, last) <= allowance]
        share = max([*within, min(max(self.share, budget.shares[0]), budget.shares[-1])])
        if not self.can_cut_off:
            allowance = max(allowance, _HEADROOM * self._needed(share))
        per_fold = (allowance := min(allowance, room)) / budget.n_folds
        deadline, boosting = (
            now + room + _LEEWAY * budget.seconds,
            _fitting(self.ranked[0]) * per_fold,
        )
        return Step(share, allowance, Limits(deadline, _OVERDUE * per_fold, boosting))

    def refit_seconds(self, entry: Entry, share: float) -> float:
        """Return the seconds to fit a trial's parameters on this share of a fold's rows."""
        record = entry.record
        if record and record.rounds:  # the rounds are fixed then, so time grows as the rows do
            return (record.fit_time or 0) / record.n_folds * share / share_of(entry)
        seconds = self.costs.seconds(self.costs.encoding.points([entry.params]), share, 0.5)[0]
        return float(seconds) * _fitting(entry) / self.budget.n_folds

    def more_rounds(self, entry: Entry) -> float:
        """Return how many times a trial's boosting rounds suit all rows, which is 1 without any."""
        rows = self.all_rows / share_of(entry)
        return float(rows**ROUNDS_BY_ROWS) if entry.record and entry.record.rounds else 1.0

    def members(self) -> list[int]:
        """Return the best trials whose models can be had and compared in time, and one at least."""
        budget, chosen = self.budget, list[int]()
        assert budget.choosing is not None
        left = budget.end + _LEEWAY * budget.seconds - time.monotonic()
        for entry in self.ranked[:_MOST_CANDIDATES]:
            held = budget.problem.cache.holds(entry.trial, entry.n_folds)
            seconds = 0 if held else (seconds_of(entry, entry.n_folds) or 0) / budget.n_workers
            choosing = budget.choosing((len(chosen) + 1) * entry.n_folds) * bool(self._for_choice)
            if seconds + choosing <= left or (held and len(chosen) < 10) or not chosen:
                chosen.append(entry.number)
                left -= seconds
        return chosen

    def confirm_fits(self, seconds: float = math.inf) -> int:
        """Return how many fits confirmation can have, within these seconds too."""
        budget = self.budget
        seconds = min(seconds, _CHOICE_SHARE * budget.seconds)
        fits = min(int(seconds / self._per_fit), budget.confirm_fits)
        least = max(_LEAST_CONFIRMATION, 2 * budget.n_folds)
        return fits if fits >= min(least, budget.confirm_fits) else 0

    def _needed(self, share: float) -> float:
        """Return the seconds that a trial needs, to rival the best ones."""
        seconds = float(np.median(self.costs.seconds(self._best, share)))
        return seconds * ENOUGH_ROUNDS if self.can_cut_off else seconds

    def _expected(self, share: float, last: bool) -> float:
        """Return the seconds that a trial on this share must be allowed."""
        part = ENOUGH_ROUNDS if self.can_cut_off else 1
        if last:  # it trades a booster's rounds for rows
            return self._needed(share) * part
        # The first trials were chosen to be cheap, so the centre of the space counts too.
        centre = self.costs.seconds(np.full((1, self._best.shape[1]), 0.5), share)[0] * part
        return max(self._needed(share), float(centre) * self._exploring)


def _fitting(entry: Entry) -> float:
    """Return the share of a trial's time that went to fitting, and not to scoring."""
    r = entry.record
    return r.fit_time / (r.fit_time + (r.score_time or 0)) if r and r.fit_time else 1e-3


def _overhead(entry: Entry) -> float:
    seconds = entry.trial.duration.total_seconds() if entry.trial.duration else 0
    return max(seconds - (seconds_of(entry, entry.n_folds) or 0), 0)
