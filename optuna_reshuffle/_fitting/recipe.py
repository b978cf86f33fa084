"""Average several fitted models in an estimator made of scikit-learn's classes alone."""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import is_classifier, is_regressor
from sklearn.ensemble import StackingClassifier, VotingClassifier, VotingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Perceptron
from sklearn.utils import get_tags

from optuna_reshuffle._fitting.evaluator import Evaluator
from optuna_reshuffle._fitting.outputs import SOFT_METHODS, deciding, soft_outputs
from optuna_reshuffle._utils.checks import warn

Configuration = tuple[Mapping[str, Any], int | None]

_SAMPLE_ROWS = 2000
_ONE_OUTPUT = (
    "top_k > 1 needs a classifier or regressor with one output, as scikit-learn's ensembles do. "
    "Use top_k=1."
)


def check_averaging(evaluator: Evaluator) -> None:
    y = evaluator.data.rows.y
    kind = get_tags(evaluator.estimator).estimator_type  # None for a Pipeline with a placeholder
    if y is None or y.ndim != 1 or kind not in ("classifier", "regressor", None):
        raise ValueError(_ONE_OUTPUT)


def average(configurations: Sequence[Configuration], evaluator: Evaluator) -> Any:
    """Refit each (parameters, rounds) and combine the models."""
    data = evaluator.data
    models = [evaluator.refit(*configuration) for configuration in configurations]
    everything = np.arange(data.rows.n)
    # An ensemble of fitted members only needs to see the columns and each class once.
    rows = everything[:: len(everything) // _SAMPLE_ROWS + 1]
    if is_classifier(models[0]):
        rows = np.union1d(rows, np.unique(data.rows.y, return_index=True)[1])
    sample = data.take(rows, everything)
    with config_context(enable_metadata_routing=False):
        if is_regressor(models[0]):
            return _vote(VotingRegressor([]), models, *sample[:2])
        if not is_classifier(models[0]):
            raise ValueError(_ONE_OUTPUT)
        return _classifier(configurations, models, evaluator, sample)


def _classifier(
    configurations: Sequence[Configuration], models: list[Any], evaluator: Evaluator, sample: Any
) -> Any:
    """Return the first kind of ensemble that keeps the members' labels and suits the scorer."""
    X, y, _ = sample
    outputs = [soft_outputs(model, X) for model in models]
    decisive = [deciding(model, X, own) for model, own in zip(models, outputs, strict=True)]

    def soft(method: str) -> Any:
        kept = [i for i, own in enumerate(outputs) if method in own]
        members = [models[i] for i in kept]
        if method == "predict_proba":
            return _vote(VotingClassifier([], voting="soft"), members, X, y)
        return _stack(members, [outputs[i][method] for i in kept], X, y)

    def kinds() -> Iterator[tuple[Any, str | None]]:
        shared = [m for m in SOFT_METHODS if all(m in own for own in decisive)]
        yield from ((soft(method), None) for method in shared)
        yield _majority(configurations, models, evaluator, X, y), None
        for method in sorted(outputs[0], key=lambda m: sum(m not in own for own in outputs)):
            if lacking := sum(method not in own for own in outputs):
                loss = f"{lacking} of {len(models)} finalists lack it and are left out"
                yield soft(method), f"The scorer needs {method}; {loss} of the ensemble."
            elif method not in shared:
                loss = "its predict ignores the members' own threshold or decision rule"
                yield soft(method), f"The ensemble averages {method} for the scorer, so {loss}."

    tried = []
    for ensemble, caveat in kinds():
        if evaluator.try_score(ensemble, *sample) is not None:
            if caveat:
                warn(caveat)
            return ensemble
        tried.append(ensemble)
    return tried[0]  # a scorer that looks inside the model suits none


def _majority(
    configurations: Sequence[Configuration], models: list[Any], evaluator: Evaluator, X: Any, y: Any
) -> Any:
    """A majority vote counts class numbers, so its members must be fitted on those."""
    data = evaluator.data
    classes, codes = np.unique(data.rows.y, return_inverse=True)
    if classes.dtype.kind != "i" or not np.array_equal(classes, np.arange(len(classes))):
        coded = copy.copy(evaluator)
        coded.data = replace(data, rows=replace(data.rows, y=codes))
        code = {name: number for number, name in enumerate(classes.tolist())}
        models = [
            coded.refit({**params, **_recoded(model.get_params(), code)}, rounds)
            for model, (params, rounds) in zip(models, configurations, strict=True)
        ]
    return _vote(VotingClassifier([]), models, X, y)


def _recoded(settings: Mapping[str, Any], code: Mapping[Any, int]) -> dict[str, Any]:
    """Return the settings that name classes, with the classes' numbers instead."""
    recoded: dict[str, Any] = {}
    for key, value in settings.items():
        if key.endswith("class_weight") and isinstance(value, dict):
            recoded[key] = {code[name]: weight for name, weight in value.items() if name in code}
        elif key.endswith("pos_label") and value is not None:
            recoded[key] = code.get(value, value)
    return recoded


def _named(models: Iterable[Any]) -> list[tuple[str, Any]]:
    return [(f"member_{place}", model) for place, model in enumerate(models, 1)]


def _vote(ensemble: Any, models: list[Any], X: Any, y: Any) -> Any:
    # Frozen while it fits, since the members have had their weights, fit parameters and rounds.
    ensemble.set_params(estimators=_named(map(FrozenEstimator, models))).fit(X, y)
    # Thawed afterwards, so that a clone learns from the data that it is given.
    return ensemble.set_params(estimators=_named(models))


def _stack(models: list[Any], margins: list[np.ndarray], X: Any, y: Any) -> Any:
    """A majority vote has no decision function, and so no AUC. Add margins in a fixed layer."""
    identity = np.eye(margins[0].size // len(y))
    layer = Perceptron()
    # Margins have no common unit, so each member's are divided by their spread.
    layer.coef_ = np.hstack([identity / (m.std() or 1) / len(models) for m in margins])
    layer.intercept_ = np.zeros(len(layer.coef_))
    layer.classes_ = np.arange(len(np.unique(y)))
    stack = StackingClassifier(
        _named(models), FrozenEstimator(layer), cv="prefit", stack_method="decision_function"
    )
    return stack.fit(X, y)
