"""One read of a study. Direction, scores and records are decoded here and nowhere else."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._study import records


class Entry:
    """A trial. `value` is as the user sees it, and `score` is signed so that higher is better."""

    def __init__(self, trial: FrozenTrial, sign: int) -> None:
        self.trial, self.number, self.params, self.sign = trial, trial.number, trial.params, sign
        self.complete = trial.state is TrialState.COMPLETE
        self.pruned = trial.state is TrialState.PRUNED
        self.value: float = trial.values[0] if self.complete else math.nan
        self.score = sign * self.value if self.complete else -math.inf
        self.negated = sign < 0 and records.is_negated(trial)
        if self.negated:  # results have scikit-learn's sign, whatever the study's direction
            self.value = -self.value

    @cached_property
    def record(self) -> records.Record | None:
        return records.read(self.trial)

    @cached_property
    def constraints(self) -> dict[str, float]:
        """The constraints' values, feasible if <= 0. A failed trial's may be an earlier try's."""
        return records.constraints(self.trial) if self.complete or self.pruned else {}

    @property
    def configuration(self) -> str:
        """A key that is equal for trials with equal parameters."""
        return repr(sorted(self.params.items()))

    @property
    def feasible(self) -> bool:
        """Whether its own values meet all constraints."""
        return all(value <= 0 for value in self.constraints.values())

    @property
    def failed(self) -> bool:
        """Whether it failed for a reason that may lie in its parameters."""
        return self.trial.state is TrialState.FAIL and not records.interrupted(self.trial)

    @cached_property
    def n_folds(self) -> int:
        return self.record.n_folds if self.record else 1

    @cached_property
    def observed(self) -> float:
        """The score, or for a pruned trial the mean of its finished folds or its forecast."""
        if self.pruned and self.record and self.record.forecast is not None:
            return self.record.forecast
        if self.pruned and self.record and self.record.scores:
            return sum(self.record.scores) / len(self.record.scores)
        return self.score

    @property
    def curve(self) -> list[float]:
        """The values that it reported to the pruner, signed so that higher is better."""
        return [self.sign * value for _, value in sorted(self.trial.intermediate_values.items())]


class Rescored(Entry):
    """A trial with another outcome as its score: a further objective, or a constraint's slack."""

    def __init__(self, entry: Entry, score: float) -> None:
        vars(self).update(vars(entry), n_folds=entry.n_folds, observed=score)
        self.sign, self.value, self.score, self.pruned = 1, score, score, False
        # Keep the folds but drop the measured noise, which belongs to the original score.
        record = entry.record
        measured = record is not None and record.std_error is not None
        self.record = replace(record, std_error=None) if record and measured else record


_entries: WeakKeyDictionary[Study, dict[int, Entry]] = WeakKeyDictionary()  # Decoding is slow.


class History(list[Entry]):
    """Trials in order of number. `sign` is 1 if a higher `value` is better, and otherwise -1."""

    def __init__(self, entries: Iterable[Entry], sign: int) -> None:
        super().__init__(entries)
        self.sign = sign

    @classmethod
    def read(cls, study: Study, who: str, *, allow_constraints: bool = False) -> "History":
        """Read the study, or refuse it in the name of `who`."""
        direction(study, who)
        history = cls.of(study)
        if not allow_constraints and history.constrained:
            raise ValueError(
                f"{who} does not support constraints, and this study has some. select(study) "
                "chooses among the feasible trials."
            )
        return history

    @classmethod
    def of(cls, study: Study) -> "History":
        """Read any study, with its first objective as the score."""
        sign, trials = signs(study)[0], study.get_trials(deepcopy=False)
        known = _entries.setdefault(study, {})
        for trial in trials:  # storages hand out the same object while a trial is unchanged
            if (entry := known.get(trial.number)) is None or entry.trial is not trial:
                known[trial.number] = Entry(trial, sign)
        entries = [known[trial.number] for trial in trials]
        return cls(entries, 1 if sign < 0 and any(entry.negated for entry in entries) else sign)

    @property
    def constrained(self) -> bool:
        return any(records.has_constraints(entry.trial) for entry in self)

    def where(self, keep: Callable[[Entry], object]) -> "History":
        return History(filter(keep, self), self.sign)

    def informative(self) -> "History":
        """Return the trials whose outcome says something about their parameters."""
        return self.where(lambda e: e.complete or (e.params and (e.pruned or e.failed)))

    def scored(self) -> "History":
        """Return the complete trials with a finite value, or say why there are none."""
        if scored := self.where(lambda entry: math.isfinite(entry.score)):
            return scored
        causes = [f" Trial {e.number} failed: {r}" for e in self if (r := records.failure(e.trial))]
        causes += [" Its trials were pruned."] * any(entry.pruned for entry in self)
        raise ValueError(
            "The study has no complete trial with a finite value." + "".join(causes[:1])
        )

    @property
    def nothing_worked(self) -> bool:
        """Whether no trial has got as far as a score."""
        return not any(entry.complete or entry.pruned for entry in self)

    @property
    def scores(self) -> Array:
        return np.array([entry.score for entry in self])

    @property
    def space(self) -> dict[str, BaseDistribution]:
        """Every parameter that varies in any trial, with its latest distribution."""
        space: dict[str, BaseDistribution] = {}
        for entry in self:
            space.update(entry.trial.distributions)
        return {name: space[name] for name in sorted(space) if not space[name].single()}


def direction(study: Study, who: str) -> int:
    if (count := len(study.directions)) > 1:
        raise ValueError(
            f"{who} supports one objective, but the study has {count}. select_front(study) "
            "returns the best trade-offs among several."
        )
    return signs(study)[0]


def signs(study: Study) -> list[int]:
    return [1 if goal == StudyDirection.MAXIMIZE else -1 for goal in study.directions]
