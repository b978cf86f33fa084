"""The space of several families, and the trials of a study by family."""

from collections.abc import Mapping
from typing import Any

from optuna.trial import BaseTrial

from optuna_reshuffle._auto.learner import FamilyLearner, key
from optuna_reshuffle._families.base import Family, Shape
from optuna_reshuffle._space.space import Space
from optuna_reshuffle._study.history import Entry, History
from optuna_reshuffle._summary.leaderboard import FAMILY

FAMILIES = "families"  # A study's set-up has their names and versions under this key.
ByFamily = dict[str, list[Entry]]


class _Prefixed:
    """A trial that puts a family's name before those of its parameters."""

    def __init__(self, trial: BaseTrial, family: str) -> None:
        self._trial, self._family = trial, family

    def __getattr__(self, method: str) -> Any:
        found = getattr(self._trial, method)
        if not method.startswith("suggest_"):
            return found
        return lambda name, *args, **kwargs: found(key(self._family, name), *args, **kwargs)


class FamilySpace(Space):
    """A trial chooses a family, and then that family's parameters."""

    def __init__(self, families: Mapping[str, Family], shape: Shape) -> None:
        super().__init__({})
        self.families, self.shape = families, shape
        self._spaces = {name: Space(family.space) for name, family in families.items()}

    @property
    def identity(self) -> list[Any]:
        """What a study is named after: our families' versions, other estimators, and `monotone`."""
        own = [(name, f.version or (f.estimator, f.space)) for name, f in self.families.items()]
        return [*own, dict(self.shape.monotone)]

    def contents(self) -> dict[str, str]:
        names = (f"{n} {f.version}" if f.built_in else n for n, f in self.families.items())
        return {FAMILIES: ", ".join(names), "monotone": str(self.shape.monotone)}

    def suggest(self, trial: BaseTrial) -> dict[str, Any]:
        family = trial.suggest_categorical(FAMILY, list(self.families))
        params = self._spaces[family].suggest(_Prefixed(trial, family))  # type: ignore[arg-type]
        return {FAMILY: family} | {key(family, name): value for name, value in params.items()}

    def learner(self, estimator: Any, data: Any, plan: Any) -> FamilyLearner:
        return FamilyLearner(self.families, self.shape, data, plan)

    def by_family(self, history: History) -> ByFamily:
        trials: ByFamily = {name: [] for name in self.families}
        for entry in history:
            if family := enqueued(entry).get(FAMILY):
                trials[family].append(entry)
        return trials


def enqueued(entry: Entry) -> dict[str, Any]:
    """Return the parameters that a trial was given. It has them even before it begins."""
    return dict(entry.trial.system_attrs.get("fixed_params", entry.params))
