"""Average several fitted models in an estimator made of scikit-learn's classes alone."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import is_classifier, is_regressor
from sklearn.ensemble import StackingClassifier, VotingClassifier, VotingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Perceptron

from optuna_reshuffle.evaluation.evaluator import Evaluator
from optuna_reshuffle.evaluation.outputs import averaged_methods

_SAMPLE_ROWS = 2000


def check_averaging(evaluator: Evaluator) -> None:
    y = evaluator.data.rows.y
    if y is None or y.ndim != 1:
        raise ValueError(
            "top_k > 1 needs a classifier or regressor with one output, as scikit-learn's "
            "ensembles do. Use top_k=1."
        )


def average(
    configurations: Sequence[tuple[Mapping[str, Any], int | None]], evaluator: Evaluator
) -> Any:
    """Refit each (parameters, rounds) and combine the models."""
    data = evaluator.data
    models = [evaluator.refit(*configuration) for configuration in configurations]
    everything = np.arange(data.rows.n)
    # An ensemble of fitted members only needs to see the columns and each class once.
    rows = everything[:: len(everything) // _SAMPLE_ROWS + 1]
    if is_classifier(models[0]):
        rows = np.union1d(rows, np.unique(data.rows.y, return_index=True)[1])
    X, y, _ = data.take(rows, everything)
    with config_context(enable_metadata_routing=False):
        if is_regressor(models[0]):
            return _vote(VotingRegressor([]), models, X, y)
        if not is_classifier(models[0]):
            raise ValueError("top_k > 1 needs a classifier or a regressor. Use top_k=1.")
        if all("predict_proba" in averaged_methods(model, evaluator.scoring) for model in models):
            return _vote(VotingClassifier([], voting="soft"), models, X, y)
        if weights := _margin_weights(models, X, len(np.unique(y))):
            return _stack(models, weights, X, y)
        # A majority vote counts class numbers, so its members must be fitted on those.
        codes = np.unique(data.rows.y, return_inverse=True)[1]
        coded = copy.copy(evaluator)
        coded.data = replace(data, rows=replace(data.rows, y=codes))
        return _vote(VotingClassifier([]), [coded.refit(*c) for c in configurations], X, y)


def _named(models: Iterable[Any]) -> list[tuple[str, Any]]:
    return [(f"member_{place}", model) for place, model in enumerate(models, 1)]


def _vote(ensemble: Any, models: list[Any], X: Any, y: Any) -> Any:
    # Frozen while it fits, since the members have had their weights, fit parameters and rounds.
    ensemble.set_params(estimators=_named(map(FrozenEstimator, models))).fit(X, y)
    # Thawed afterwards, so that a clone learns from the data that it is given.
    return ensemble.set_params(estimators=_named(models))


def _margin_weights(models: list[Any], X: Any, n_classes: int) -> list[Any] | None:
    """Margins have no common unit, so each member's are divided by their spread."""
    if not all(hasattr(model, "decision_function") for model in models):
        return None
    width = 1 if n_classes == 2 else n_classes
    margins = [np.asarray(model.decision_function(X)) for model in models]
    if any(margin.size != len(margin) * width for margin in margins):  # one against one
        return None
    return [np.eye(width) / (margin.std() or 1) / len(models) for margin in margins]


def _stack(models: list[Any], weights: list[Any], X: Any, y: Any) -> Any:
    """A majority vote has no decision function, and so no AUC. Add margins in a fixed layer."""
    layer = Perceptron()
    layer.coef_ = np.hstack(weights)
    layer.intercept_ = np.zeros(len(layer.coef_))
    layer.classes_ = np.arange(len(np.unique(y)))
    stack = StackingClassifier(
        _named(models), FrozenEstimator(layer), cv="prefit", stack_method="decision_function"
    )
    return stack.fit(X, y)
