"""From the names and values that Optuna stores to those that the estimator got.

A SciPy distribution is stored as a quantile, `C~expon()`. A list of dicts is stored as
`space_index`, and a name that several of them use as `C[0]`, `C[1]`.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.trial import FrozenTrial

from optuna_reshuffle._space.space import AS_GIVEN, BRANCH
from optuna_reshuffle._study import records


class Names:
    def __init__(self, trials: list[FrozenTrial]) -> None:
        self._space: dict[str, BaseDistribution] = {}
        self._branches: dict[str, set[Any]] = defaultdict(set)
        for trial in trials:
            self._space.update(trial.distributions)
            for stored in trial.params:
                self._branches[stored].add(trial.params.get(BRANCH))
        self._families = self._name_families()

    def is_quantile(self, stored: str) -> bool:
        d = self._space.get(stored)
        return "~" in stored and isinstance(d, FloatDistribution) and d.low + d.high == 1

    def real(self, stored: str) -> str:
        """Return the estimator's name for a parameter."""
        name = stored.partition("~")[0] if self.is_quantile(stored) else stored
        branch = self._only_branch(stored)
        return name if branch is None else name.removesuffix(f"[{branch}]")

    def title(self, stored: str) -> str:
        """Return the real name, with its family if only one uses this range."""
        if stored == BRANCH:
            return "family"
        branch = self._only_branch(stored)
        return self.real(stored) + ("" if branch is None else f" ({self.family(branch)})")

    def family(self, branch: object) -> str:
        return self._families.get(branch, f"space {branch}")

    def value(self, stored: str, trial: FrozenTrial) -> object:
        """Return the real value, or None for a quantile of release 0.1.0, which stored none."""
        if self.is_quantile(stored):
            return records.real_value(trial, self.real(stored))
        return trial.params[stored]

    def params(self, params: Mapping[str, Any], trial: FrozenTrial) -> dict[str, Any]:
        """Return a trial's parameters for display. Those that are real already stay."""
        shown = {}
        for name, value in () if AS_GIVEN in params else params.items():
            if name not in trial.params:
                shown[name] = value
            elif self.is_quantile(name) and self.value(name, trial) is None:
                shown[f"quantile of {self.real(name)} in {name.partition('~')[2]}"] = value
            elif name != BRANCH:
                shown[self.real(name)] = self.value(name, trial) if "~" in name else value
        return shown

    def _only_branch(self, stored: str) -> object:
        branches = self._branches.get(stored, ())
        return next(iter(branches)) if len(branches) == 1 and stored != BRANCH else None

    def _name_families(self) -> dict[object, str]:
        """Name each dict of a list after its own string choices, preferring estimators' labels."""
        words: dict[object, list[list[str]]] = defaultdict(list)
        for stored, d in self._space.items():
            branch = self._only_branch(stored)
            choices: Any = d.choices if isinstance(d, CategoricalDistribution) else [None]
            if branch is not None and all(isinstance(choice, str) for choice in choices):
                words[branch].append(list(choices))
        names = {}
        for branch, found in words.items():
            choices = min(found, key=lambda c: (not all("(" in word[1:] for word in c), len(c)))
            classes = (word.partition("(")[0] or word for word in choices)
            names[branch] = " / ".join(dict.fromkeys(classes))
        alike = list(names.values())
        return {
            b: f"{name}, space {b}" if alike.count(name) > 1 else name for b, name in names.items()
        }
