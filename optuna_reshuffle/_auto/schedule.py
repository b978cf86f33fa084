"""Decide which family runs next, with which parameters, on how many rows, and for how long.

Every family first gets one trial, all on the same split. After that, time goes to the families in
proportion to their weights in the ensemble so far, and parameters are drawn near its members'.
"""

import math
import time
from typing import Any

import numpy as np
from optuna import Study

from optuna_reshuffle._auto.families import RATE
from optuna_reshuffle._auto.learner import FAMILY, FamilySpace, key
from optuna_reshuffle._auto.refit import FASTEST_RATE, refit_seconds
from optuna_reshuffle._auto.review import Reviews
from optuna_reshuffle._result.evidence import loss_of
from optuna_reshuffle._run.budget import Budget, Step
from optuna_reshuffle._run.costs import seconds_of
from optuna_reshuffle._run.workers import Limits
from optuna_reshuffle._space.encoding import Axis
from optuna_reshuffle._study.history import Entry, History
from optuna_reshuffle._utils.seeds import Stream, derive

# Trials get at most this many of the table's values and outputs for each second of the budget.
_VALUES_PER_SECOND = 60_000
_FIRST_ROUND = 0.4  # For this share of the budget, families that have not been tried come first.
_ONE_TRIAL = 0.11  # This share of the budget ends a trial's training.
# Refitting the members gets at most this share of the budget, or if trials have only part of the
# rows, the second.
_REFIT, _REFIT_OF_LARGE = 0.4, 0.65
_CHOICE = 0.03  # This share is kept for choosing the members.
# A family's weight is raised by the first number if it scores nearly as well as the best, and
# otherwise by the second.
_RIVAL_WEIGHT, _LEAST_WEIGHT = 0.15, 0.01
# Nearly is within this share of the loss, plus the second number over the root of the rows.
_NEARLY, _NOISE = 0.02, 3
# If this family's flexible start stops within so many rounds, its smooth one follows. If that is
# better, the table is noisy, and the other families begin with their smooth starts.
_PROBE, _FEW_ROUNDS = "lightgbm", 150
_STEP = 0.2  # New parameters typically lie this share of their range from a member's.
_FAILURES = 2  # A family is given up after this many failures without a success.


class Schedule:
    """Takes the place of the `Budget` in a `Run`."""

    def __init__(self, budget: Budget, space: FamilySpace, reviews: Reviews) -> None:
        self._budget, self._space, self._reviews, self.end = budget, space, reviews, budget.end
        shape = space.shape
        # Many classes add less than their number, since each one's trees are simpler.
        self._values = budget.problem.plan.fold_sizes[0] * shape.n_columns * shape.n_outputs**0.5
        if shape.sparse:
            self._values *= budget.problem.data.rows.X.nnz / shape.n_rows / shape.n_columns
        most = _VALUES_PER_SECOND * budget.seconds
        self._share = max((s for s in budget.shares if s * self._values <= most), default=0)
        self._share = self._share or budget.shares[0]

    def share(self, step: Step, number: int) -> float | None:
        return None if min(self._budget.shares) == 1 else step.share

    def next_step(self, study: Study) -> Step | None:
        """Enqueue the next trial and return its limits, or None if there is to be none."""
        budget, history = self._budget, History.of(study)
        trials = by_family(history, self._space)
        done = history.where(self._reviews.can_use)
        self._reviews.update(done)
        allowance = _ONE_TRIAL * budget.seconds
        left = self._left(done) if done else math.inf
        if budget.timed and (left <= 0 or self._reviews.exhausted):
            return None
        if (family := self._next_family(trials, min(left, allowance), left)) is None:
            return None
        rng = np.random.default_rng(derive(budget.problem.plan.seed, Stream.PROPOSAL, len(history)))
        params = self._params(family, trials, rng)
        if budget.timed and done and (rate := key(family, RATE)) in params:
            params[rate] = max(params[rate], self._least_rate(family, done, allowance))
        split = budget.problem.plan.for_trial(self._split(family, trials))
        study.enqueue_trial({FAMILY: family} | params, {"split_seed": split.seed})
        if not done:  # a late model beats none
            return Step(self._share, limits=Limits(boosting_seconds=allowance / budget.n_folds))
        seconds = min(allowance, left) / budget.n_folds
        deadline = time.monotonic() + left + allowance / 2
        return Step(self._share, limits=Limits(min(deadline, budget.end), boosting_seconds=seconds))

    def _left(self, done: History) -> float:
        """Return the seconds that are left for trials."""
        budget = self._budget
        if not budget.timed:
            return math.inf
        needed = sum(refit_seconds(budget.problem, entry) for entry in self._reviews.members)
        most = (_REFIT if self._share == 1 else _REFIT_OF_LARGE) * budget.seconds
        reserve = min(1.2 * needed / budget.n_workers, most) + _CHOICE * budget.seconds
        return budget.end - time.monotonic() - reserve

    def _next_family(self, trials: dict[str, list[Entry]], most: float, left: float) -> str | None:
        budget, weights, merits, rivals = self._budget, self._weights(), {}, _rivals(trials)
        first_round = time.monotonic() < budget.start + _FIRST_ROUND * budget.seconds
        slow_boosting = any(e.record and any(e.record.cut_off) for e in trials.get(_PROBE, [])[:1])
        for name, own in trials.items():
            if not own:
                family = self._space.families[name]
                if family.cost * self._share * self._values / 1e6 > most:
                    continue
                if first_round and not (slow_boosting and family.own and RATE in family.space):
                    return name
                merits[name] = _RIVAL_WEIGHT / (_ONE_TRIAL * budget.seconds)
                continue
            if name == _PROBE and len(own) == 1 and _stopped_soon(own[0]):
                return name
            failed = sum(entry.failed or entry.pruned for entry in own)
            if failed >= _FAILURES and not any(entry.complete for entry in own):
                continue
            # Without a clock, trials are counted instead, so that the result can be repeated.
            seconds = [e.trial.duration.total_seconds() for e in own if e.trial.duration]
            each = float(np.mean(seconds)) if seconds and self._budget.timed else 1.0
            if each <= 1.5 * left:
                weight = weights[name] + (_RIVAL_WEIGHT if name in rivals else _LEAST_WEIGHT)
                merits[name] = weight / (each * (len(own) + 1))
        return max(merits, key=merits.__getitem__, default=None)

    def _weights(self) -> dict[str, float]:
        weights = dict.fromkeys(self._space.families, 0.0)
        for entry, weight in self._reviews.members.items():
            weights[entry.params[FAMILY]] += weight
        return weights

    def _split(self, family: str, trials: dict[str, list[Entry]]) -> int:
        """Return the number of the next trial's split. Families must meet on the same rows.

        All starts get the first split. After that a family takes the splits in turn, but only
        those that the best family has had, since members are chosen on each split alone.
        """
        families, scores = self._space.families, first_scores(trials)
        best = max(scores, key=lambda name: scores[name].score, default=family)
        own, most = (max(len(trials[n]) - len(families[n].starts[1:]), 0) for n in (family, best))
        return own if family == best else own % max(most, 1)

    def _params(self, family: str, trials: dict[str, list[Entry]], rng: Any) -> dict[str, Any]:
        """What is left out here, the sampler draws at random."""
        own, starts, probes = (
            trials[family],
            self._space.families[family].starts,
            trials.get(_PROBE, []),
        )
        if len(own) < len(starts):
            noisy = len(probes) > 1 and probes[1].score > probes[0].score
            for start in starts[::-1] if noisy else starts:
                params = {key(family, name): value for name, value in start.items()}
                if not any(_has(entry, params) for entry in own):
                    return params
        members = [entry for entry in self._reviews.members if entry.params[FAMILY] == family]
        if not (parents := members or [entry for entry in own if entry.complete]):
            return {}
        parent, params = parents[rng.integers(len(parents))].trial, {}
        for name in sorted(parent.params.keys() - {FAMILY}):
            axis, value = Axis(parent.distributions[name]), parent.params[name]
            if not axis.n_choices:
                params[name] = axis.param(
                    float(axis.to_unit(np.array(value)) + rng.normal(0, _STEP))
                )
            elif rng.random() > _STEP:
                params[name] = value
        return params

    def _least_rate(self, family: str, done: History, allowance: float) -> float:
        """Return the lowest rate at which a booster is expected to converge in its time."""
        boosters = [e for e in done if key(e.params[FAMILY], RATE) in e.params]
        alike = [entry for entry in boosters if entry.params[FAMILY] == family] or boosters[:1]
        if not alike or not self._space.families[family].own:
            return 0
        return min(float(np.median(list(map(_seconds_at_rate_1, alike)))) / allowance, FASTEST_RATE)


def by_family(history: History, space: FamilySpace) -> dict[str, list[Entry]]:
    """A trial that is waiting or has just begun has only the parameters that were enqueued."""
    trials: dict[str, list[Entry]] = {name: [] for name in space.families}
    for entry in history:
        if family := entry.trial.system_attrs.get("fixed_params", entry.params).get(FAMILY):
            trials[family].append(entry)
    return trials


def first_scores(trials: dict[str, list[Entry]]) -> dict[str, Entry]:
    """Return each family's best trial on the first split, which they all share."""
    scored = [entry for own in trials.values() for entry in own if entry.complete and entry.record]
    first = min(scored, key=lambda entry: entry.number).record if scored else None
    shared = [e for e in scored if e.record and first and e.record.fold_key == first.fold_key]
    return {entry.params[FAMILY]: entry for entry in sorted(shared, key=lambda entry: entry.score)}


def _rivals(trials: dict[str, list[Entry]]) -> set[str]:
    """Return the families that score nearly as well as the best."""
    entries = first_scores(trials)
    best = max(entries.values(), key=lambda entry: entry.score, default=None)
    if best is None or best.record is None:
        return set()
    gap = loss_of(best.score) * (_NEARLY + _NOISE / math.sqrt(best.record.n_validation))
    return {name for name, entry in entries.items() if entry.score >= best.score - gap}


def _stopped_soon(entry: Entry) -> bool:
    record = entry.record
    return bool(record and not any(record.cut_off) and max(record.rounds or [0]) < _FEW_ROUNDS)


def _has(entry: Entry, params: dict[str, Any]) -> bool:
    """Whether a trial was given these parameters, apart from a rate that time may have raised."""
    given = entry.trial.system_attrs.get("fixed_params", {})
    return all(given.get(name) == value for name, value in params.items() if RATE not in name)


def _seconds_at_rate_1(entry: Entry) -> float:
    """A booster's rounds go with one over its rate. If it was cut off, it needed about twice."""
    seconds = (seconds_of(entry, 1) or 0) * (2 if entry.record and any(entry.record.cut_off) else 1)
    return float(seconds * entry.n_folds * entry.params[key(entry.params[FAMILY], RATE)])
