"""How models are combined: decided here, both to score an average and to build it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from operator import methodcaller
from typing import Any

import numpy as np
from sklearn.ensemble import StackingClassifier, VotingClassifier, VotingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Perceptron
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from optuna_reshuffle._fitting.outputs import SOFT_METHODS, Outputs

VOTE = "vote"


@dataclass(frozen=True)
class Recipe:
    """Average `method` over the members, or take a majority `VOTE`. `caveat` names any loss."""

    method: str
    members: Sequence[int]
    caveat: str | None = None

    def average(self, outputs: Sequence[Outputs]) -> Any:
        """Return what the built model would, from the members' outputs on the same rows."""
        values = [outputs[i].by_method[self.method] for i in self.members]
        scales = [1.0] * len(values) if self._plain else self._scales(outputs)
        return np.mean([v * scale for v, scale in zip(values, scales, strict=True)], axis=0)

    def build(self, models: Sequence[Any], outputs: Sequence[Outputs], X: Any, y: Any) -> Any:
        """Return a model of scikit-learn's classes alone. X and y must show each class once."""
        models, classes = [models[i] for i in self.members], np.unique(y)
        if self._plain:
            regression = self.method == "predict"
            ensemble = VotingRegressor([]) if regression else VotingClassifier([], voting="soft")
            return _vote(ensemble, models, models, X, y)
        if self.method == VOTE:
            return _vote(VotingClassifier([]), models, [_coded(m, classes) for m in models], X, y)
        # A majority vote has no decision function, and so no AUC. Add margins in a fixed layer.
        identity, layer = np.eye(len(classes) if len(classes) > 2 else 1), Perceptron()
        layer.coef_ = np.hstack([identity * s / len(models) for s in self._scales(outputs)])
        layer.intercept_, layer.classes_ = np.zeros(len(identity)), np.arange(len(classes))
        stack = StackingClassifier(_named(models), FrozenEstimator(layer), cv="prefit")
        return stack.set_params(stack_method=self.method).fit(X, y)

    @property
    def _plain(self) -> bool:
        return self.method in ("predict", "predict_proba")

    def _scales(self, outputs: Sequence[Outputs]) -> list[float]:
        """Margins have no common unit, so each member's are divided by their spread."""
        return [1 / (outputs[i].by_method[self.method].std() or 1) for i in self.members]


def recipes(outputs: Sequence[Outputs]) -> Iterator[Recipe]:
    """Yield the ways to combine these models, those that keep the members' own labels first."""
    everyone = range(len(outputs))
    shared = [m for m in (*SOFT_METHODS, "predict") if all(m in o.deciding for o in outputs)]
    yield from (Recipe(method, everyone) for method in shared)
    if not outputs[0].classes.size:
        return
    yield Recipe(VOTE, everyone)
    having = {m: [i for i in everyone if m in outputs[i].by_method] for m in outputs[0].by_method}
    for method, members in sorted(having.items(), key=lambda item: -len(item[1])):
        if lacking := len(outputs) - len(members):
            loss = f"{lacking} of {len(outputs)} finalists lack it and are left out of the ensemble"
            yield Recipe(method, members, f"The scorer needs {method}; {loss}.")
        elif method not in shared:
            loss = "its predict ignores the members' own threshold or decision rule"
            yield Recipe(method, members, f"The scorer needs the average {method}, so {loss}.")


def _named(models: Iterable[Any]) -> list[tuple[str, Any]]:
    return [(f"member_{place}", model) for place, model in enumerate(models, 1)]


def _vote(ensemble: Any, models: list[Any], voters: list[Any], X: Any, y: Any) -> Any:
    # Frozen while it fits, since the members have had their weights, fit parameters and rounds.
    ensemble.set_params(estimators=_named(map(FrozenEstimator, voters))).fit(X, y)
    # Thawed afterwards, so that a clone learns from the data that it is given.
    return ensemble.set_params(estimators=_named(models))


def _coded(model: Any, classes: np.ndarray) -> Any:
    """A majority vote counts class numbers. Return the model with those for its labels."""
    steps = model.predict, partial(np.searchsorted, classes), methodcaller("reshape", -1, 1)
    codes = np.arange(len(classes))
    same = KNeighborsClassifier(1).fit(np.repeat(codes, 2)[:, None], np.repeat(codes, 2))
    return make_pipeline(*map(FunctionTransformer, steps), same)
