"""Decide which family runs next, on which split, on how many rows, and for how long.

Every family first gets one trial, all on the same split. After that, time goes to the families in
proportion to their weights in the ensemble so far.
"""

import functools
import math
import time
from collections import Counter
from itertools import chain
from typing import Any

import numpy as np
from optuna import Study

from optuna_reshuffle._auto.interim import InterimEnsembles
from optuna_reshuffle._auto.learner import key
from optuna_reshuffle._auto.refit import FASTEST_RATE, FamilyRefitPlan
from optuna_reshuffle._auto.sampler import FamilySampler
from optuna_reshuffle._auto.space import ByFamily, FamilySpace
from optuna_reshuffle._families.base import RATE, Family
from optuna_reshuffle._run.budget import Budget, Step
from optuna_reshuffle._run.costs import seconds_of
from optuna_reshuffle._run.workers import Limits
from optuna_reshuffle._study.history import Entry, History
from optuna_reshuffle._summary.leaderboard import FAMILY, first_scores
from optuna_reshuffle._utils.units import loss_of

# Trials get at most this many of the table's values and outputs for each second of the budget.
_VALUES_PER_SECOND = 60_000
_FIRST_ROUND = 0.4  # For this share of the budget, families that have not been tried come first.
_ONE_TRIAL = 0.11  # A trial's training is cut off after this share of the budget.
# Each trial counts as this share of the budget longer, or the quickest family would get hundreds.
_PER_TRIAL = 0.004
_REFIT = 0.4  # Refitting the members gets at most this share of the budget,
_REFIT_OF_LARGE = 0.65  # or this share if the trials have only part of the rows.
_REFIT_DOUBT = 1.5  # The final members may take this many times as long to refit as those so far.
_CHOICE = 0.03  # This share of the budget is kept for choosing and scoring the members,
_FINAL_CHOICE = 2  # and this many times what the latest interim choice took.
_WORTH_GOING_ON = 0.08  # Trials go on after the refits if this share is then left for them.
# A family competes if its loss is within _NEARLY + _NOISE / sqrt(rows) of the best, as a share.
_NEARLY = 0.02
_NOISE = 3
_RIVAL_WEIGHT = 0.25  # A family that competes gets time as if it had this much more weight.
_LEAST_WEIGHT = 0.01  # Any other gets this much.
# If the probing family's flexible start stops within so many rounds, its smooth one follows. If
# that is better, the table is noisy, and the other families begin with their smooth starts.
_FEW_ROUNDS = 150
_PER_SPLIT = 3  # A split opens for every so many trials, or for one of each family that competes.
_FEW_ROWS = 1000  # Splits of more validation rows than this open that many times more seldom.
_FIRST_SPLITS = 5  # After this many splits,
_PER_LATER_SPLIT = 25  # one opens only for every so many trials.
_FAILURES = 2  # A family is given up after this many failures without a success.


class Schedule:
    """The `Pace` of the table estimators.

    Attributes:
        refits: The plan for the members' refits, whose time is kept back.
    """

    def __init__(self, budget: Budget, space: FamilySpace, interim: InterimEnsembles) -> None:
        self._budget, self._space, self._interim, self.end = budget, space, interim, budget.end
        problem, shape = budget.problem, space.shape
        # The size of a fold: its training rows times the columns.
        self._cells = float(problem.plan.fold_sizes[0] * shape.n_columns)
        if shape.sparse:
            self._cells *= problem.data.rows.X.nnz / shape.n_rows / shape.n_columns
        # That size as a booster feels it. It grows trees for each class, but simpler ones for many.
        self._values = self._cells * shape.target.n_outputs**0.5
        most = _VALUES_PER_SECOND * budget.seconds
        affordable = (share for share in budget.shares if share * self._values <= most)
        self._share = max(affordable, default=budget.shares[0])
        self._probe = next((name for name, f in space.families.items() if f.probes), "")
        self._seed = functools.cache(lambda number: problem.plan.for_trial(number).seed)
        self.sampler = FamilySampler(problem.plan.seed)
        self.refits = FamilyRefitPlan(budget, space.families, self._share)

    def share(self, step: Step, number: int) -> float | None:
        return None if min(self._budget.shares) == 1 else step.share

    def next_step(self, study: Study) -> Step | None:
        """Enqueue the next trial and return its limits, or None if there is to be none."""
        budget, history = self._budget, History.of(study)
        trials, done = self._space.by_family(history), history.where(self._interim.can_use)
        self._interim.update(done)
        allowance = _ONE_TRIAL * budget.seconds
        left = self._left() if done and budget.timed else math.inf
        if budget.timed and (left <= 0 or self._interim.exhausted):
            return None
        if (family := self._next_family(trials, left)) is None:
            return None
        seed, is_new = self._split(family, trials)
        params = self._params(family, trials, len(history), safe=is_new)
        if budget.timed and self._space.families[family].boosts and key(family, RATE) in params:
            rate = key(family, RATE)
            params[rate] = max(params[rate], _least_rate(family, done, allowance))
        study.enqueue_trial({FAMILY: family} | params, {"split_seed": seed})
        if not done:  # a late model beats none
            return Step(self._share, limits=Limits(boosting_seconds=allowance / budget.n_folds))
        seconds = min(allowance, left) / budget.n_folds
        deadline = time.monotonic() + left + allowance / 2
        return Step(self._share, limits=Limits(min(deadline, budget.end), boosting_seconds=seconds))

    def goes_on(self) -> bool:
        """Whether so much of the time for the refits was not needed that trials should use it."""
        enough = self._left() > _WORTH_GOING_ON * self._budget.seconds
        return self._budget.timed and enough and not self._interim.exhausted

    def _left(self) -> float:
        """Return the seconds that are left for trials."""
        budget, needed = self._budget, self.refits.reserve(self._interim.models)
        most = (_REFIT if self._share == 1 else _REFIT_OF_LARGE) * budget.seconds
        choice = _CHOICE * budget.seconds + _FINAL_CHOICE * self._interim.seconds
        reserve = min(_REFIT_DOUBT * needed, most) + choice
        return budget.end - time.monotonic() - reserve

    def _next_family(self, trials: ByFamily, left: float) -> str | None:
        """Return a family that is due, or else the one with the most weight for its time."""
        budget, families, probes = self._budget, self._space.families, trials.get(self._probe, [])
        if len(probes) == 1 and _stopped_soon(probes[0]):
            return self._probe
        allowance = _ONE_TRIAL * budget.seconds
        untried = [
            name
            for name, family in families.items()
            if not trials[name] and self._first_seconds(family) <= min(left, allowance)
        ]
        if time.monotonic() < budget.start + _FIRST_ROUND * budget.seconds:
            # Where one booster runs out of time, the others would too.
            slow = any(entry.record and any(entry.record.cut_off) for entry in probes[:1])
            if due := [name for name in untried if not (slow and families[name].boosts)]:
                return due[0]
        merits, weights = dict.fromkeys(untried, _RIVAL_WEIGHT / allowance), self._weights(trials)
        for name, entries in trials.items():
            # Without a clock, trials are counted instead, so that the result can be repeated.
            seconds = [e.trial.duration.total_seconds() for e in entries if e.trial.duration]
            each = float(np.mean(seconds)) if seconds and budget.timed else 1.0
            if entries and each <= 1.5 * left and not _hopeless(entries):
                each += _PER_TRIAL * budget.seconds if budget.timed else 0
                merits[name] = weights[name] / (each * (len(entries) + 1))
        return max(merits, key=merits.__getitem__, default=None)

    def _first_seconds(self, family: Family) -> float:
        """Guess how long a family's first trial takes. Many classes slow only boosters much."""
        return family.cost * self._share * (self._values if family.boosts else self._cells) / 1e6

    def _weights(self, trials: ByFamily) -> dict[str, float]:
        """Return each family's weight in the ensemble, scaled up if it has had fewer splits."""
        splits = {
            name: {entry.record.fold_key for entry in entries if entry.complete and entry.record}
            for name, entries in trials.items()
        }
        rivals, count = _rivals(trials), max(map(len, splits.values()))
        weights = {name: _RIVAL_WEIGHT if name in rivals else _LEAST_WEIGHT for name in trials}
        for entry, weight in self._interim.members.items():
            name = entry.params[FAMILY]
            weights[name] += weight * count / len(splits[name])
        return weights

    def _split(self, family: str, trials: ByFamily) -> tuple[int, bool]:
        """Return the seed of the next trial's split, and whether the family is new on it.

        Members are chosen on each split alone, so every family that competes must be there, with
        good parameters. All starts get the first split, and then a family goes where it has been
        least. Further splits open as the trials grow.
        """
        plan, own = self._budget.problem.plan, trials[family]
        if plan.traits.in_blocks:
            # Periods differ, so every family goes through them in turn, from the latest back.
            return self._seed(len(own) % plan.n_turns), False
        if len(own) < len(self._space.families[family].starts):
            return self._seed(0), False
        each = max(len(_rivals(trials)), _PER_SPLIT) * max(plan.fold_sizes[1] / _FEW_ROWS, 1)
        total = sum(map(len, trials.values()))
        n_open = max(min(int(total / each) + 1, _FIRST_SPLITS), total // _PER_LATER_SPLIT)
        visits = Counter(entry.trial.user_attrs.get("split_seed") for entry in own)
        seed = min(map(self._seed, range(n_open)), key=visits.__getitem__)
        return seed, not visits[seed]

    def _params(self, family: str, trials: ByFamily, number: int, safe: bool) -> dict[str, Any]:
        """Return a start, or parameters near a member's, or if `safe` the heaviest member's own."""
        starts = self._space.families[family].starts_for(self._space.shape.target)
        probes = trials.get(self._probe, [])
        if len(probes) > 1 and probes[1].score > probes[0].score:  # the table is noisy
            starts[:2] = reversed(starts[:2])
        if start := self.sampler.untried_start(family, starts, trials[family]):
            return start
        members = {e: w for e, w in self._interim.members.items() if e.params[FAMILY] == family}
        if not members and (best := first_scores(chain(*trials.values())).get(family)):
            members = {best: 1}
        if members and safe:
            return dict(max(members, key=members.__getitem__).params)
        return self.sampler.near(members, number) if members else {}


def _rivals(trials: ByFamily) -> set[str]:
    """Return the families that score nearly as well as the best."""
    entries = first_scores(chain(*trials.values()))
    best = max(entries.values(), key=lambda entry: entry.score, default=None)
    if best is None or best.record is None:
        return set()
    gap = loss_of(best.score) * (_NEARLY + _NOISE / math.sqrt(best.record.n_validation))
    return {name for name, entry in entries.items() if entry.score >= best.score - gap}


def _hopeless(entries: list[Entry]) -> bool:
    failures = sum(entry.failed or entry.pruned for entry in entries)
    return failures >= _FAILURES and not any(entry.complete for entry in entries)


def _stopped_soon(entry: Entry) -> bool:
    record = entry.record
    return bool(record and not any(record.cut_off) and max(record.rounds or [0]) < _FEW_ROUNDS)


def _least_rate(family: str, done: History, allowance: float) -> float:
    """Return the lowest rate at which a booster is expected to converge in its time."""
    boosters = [e for e in done if isinstance(e.params.get(key(e.params[FAMILY], RATE)), float)]
    if not (alike := [e for e in boosters if e.params[FAMILY] == family] or boosters[:1]):
        return 0
    return min(float(np.median(list(map(_seconds_at_rate_1, alike)))) / allowance, FASTEST_RATE)


def _seconds_at_rate_1(entry: Entry) -> float:
    """A booster's rounds go with one over its rate. If it was cut off, it needed about twice."""
    seconds = (seconds_of(entry, 1) or 0) * (2 if entry.record and any(entry.record.cut_off) else 1)
    return float(seconds * entry.n_folds * entry.params[key(entry.params[FAMILY], RATE)])
