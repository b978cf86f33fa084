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
from optuna_reshuffle._run.budget import Budget, Step
from optuna_reshuffle._run.costs import seconds_of
from optuna_reshuffle._run.workers import Limits
from optuna_reshuffle._space.encoding import Axis
from optuna_reshuffle._study.history import Entry, History
from optuna_reshuffle._utils.seeds import Stream, derive
from optuna_reshuffle._utils.units import loss_of

# Trials get at most this many of the table's values and outputs for each second of the budget.
_VALUES_PER_SECOND = 60_000
_FIRST_ROUND = 0.4  # For this share of the budget, families that have not been tried come first.
_ONE_TRIAL = 0.11  # This share of the budget ends a trial's training.
# Refitting the members gets at most this share of the budget, or if trials have only part of the
# rows, the second.
_REFIT, _REFIT_OF_LARGE = 0.4, 0.65
_REFIT_DOUBT = 1.5  # The final members may take this many times as long as those so far.
_CHOICE = 0.03  # This share is kept for choosing the members.
# A family's weight is raised by the first number if it scores nearly as well as the best, and
# otherwise by the second.
_RIVAL_WEIGHT, _LEAST_WEIGHT = 0.15, 0.01
# Nearly is within this share of the loss, plus the second number over the root of the rows.
_NEARLY, _NOISE = 0.02, 3
# If this family's flexible start stops within so many rounds, its smooth one follows. If that is
# better, the table is noisy, and the other families begin with their smooth starts.
_PROBE, _FEW_ROUNDS = "lightgbm", 150
_PER_SPLIT = 3  # The best family has this many trials on a split before it opens the next.
_STEP = 0.15  # New parameters typically lie this share of their range from a member's.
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
        if (family := self._next_family(trials, left)) is None:
            return None
        rng = np.random.default_rng(derive(budget.problem.plan.seed, Stream.PROPOSAL, len(history)))
        number, opens = self._split(family, trials)
        params = self._params(family, trials, rng, safe=opens)
        if budget.timed and done and (rate := key(family, RATE)) in params:
            params[rate] = max(params[rate], self._least_rate(family, done, allowance))
        split = budget.problem.plan.for_trial(number)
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
        reserve = min(_REFIT_DOUBT * needed / budget.n_workers, most) + _CHOICE * budget.seconds
        return budget.end - time.monotonic() - reserve

    def _next_family(self, trials: dict[str, list[Entry]], left: float) -> str | None:
        """Return a family that is due, or else the one with the most weight for its time."""
        budget, families, probes = self._budget, self._space.families, trials.get(_PROBE, [])
        if len(probes) == 1 and _stopped_soon(probes[0]):
            return _PROBE
        allowance = _ONE_TRIAL * budget.seconds
        untried = [
            name
            for name, family in families.items()
            if not trials[name]
            and family.cost * self._share * self._values / 1e6 <= min(left, allowance)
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
                merits[name] = weights[name] / (each * (len(entries) + 1))
        return max(merits, key=merits.__getitem__, default=None)

    def _weights(self, trials: dict[str, list[Entry]]) -> dict[str, float]:
        """Return each family's weight in the ensemble, as if it had had every split."""
        splits = {
            name: {entry.record.fold_key for entry in entries if entry.complete and entry.record}
            for name, entries in trials.items()
        }
        rivals, count = _rivals(trials), max(map(len, splits.values()))
        weights = {name: _RIVAL_WEIGHT if name in rivals else _LEAST_WEIGHT for name in trials}
        for entry, weight in self._reviews.members.items():
            name = entry.params[FAMILY]
            weights[name] += weight * count / len(splits[name])
        return weights

    def _split(self, family: str, trials: dict[str, list[Entry]]) -> tuple[int, bool]:
        """Return the number of the next trial's split, and whether it is the first trial there.

        Members are chosen on each split alone, so a split needs several trials, and good ones.
        All starts get split 0. Only the best family opens further splits, and the others take
        those in turn.
        """
        scores = first_scores(trials)
        best = max(scores, key=lambda name: scores[name].score, default=family)
        if family == best:
            number, place = divmod(len(trials[family]), _PER_SPLIT)
            return number, number > 0 and not place
        later = max(len(trials[family]) - len(self._space.families[family].starts[1:]), 0)
        return later % max(math.ceil(len(trials[best]) / _PER_SPLIT), 1), False

    def _params(
        self, family: str, trials: dict[str, list[Entry]], rng: Any, safe: bool
    ) -> dict[str, Any]:
        """Return a start, or parameters near a member's, or if `safe` the heaviest member's own.

        What is left out here, the sampler draws at random.
        """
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
        weights = {e: w for e, w in self._reviews.members.items() if e.params[FAMILY] == family}
        if not weights and (best := first_scores(trials).get(family)):
            weights = {best: 1}
        if not weights:
            return {}
        if safe:
            return dict(max(weights, key=weights.__getitem__).params)
        chances = np.array(list(weights.values())) / sum(weights.values())
        parent, params = list(weights)[rng.choice(len(weights), p=chances)].trial, {}
        for name in sorted(parent.params.keys() - {FAMILY}):
            axis, value = Axis(parent.distributions[name]), parent.params[name]
            if not axis.n_choices:
                params[name] = axis.param(
                    float(axis.to_unit(np.array(value)) + rng.normal(0, _STEP))
                )
            elif rng.random() > 2 * _STEP:
                params[name] = value
        return params

    def _least_rate(self, family: str, done: History, allowance: float) -> float:
        """Return the lowest rate at which a booster is expected to converge in its time."""
        boosters = [e for e in done if key(e.params[FAMILY], RATE) in e.params]
        alike = [entry for entry in boosters if entry.params[FAMILY] == family] or boosters[:1]
        if not alike or not self._space.families[family].boosts:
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


def _hopeless(entries: list[Entry]) -> bool:
    failures = sum(entry.failed or entry.pruned for entry in entries)
    return failures >= _FAILURES and not any(entry.complete for entry in entries)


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
