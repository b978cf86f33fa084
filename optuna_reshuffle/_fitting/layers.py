"""Fixed steps around a fitted model, made of scikit-learn's classes so that they load anywhere."""

from functools import partial
from operator import itemgetter, methodcaller
from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.ensemble import StackingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from optuna_reshuffle._resampling.schemes import Indices

LEAST_PROBABILITY = 1e-6  # before a logarithm: lower values let one sure mistake rule a calibration
_TINY = 1e-300  # stands for a probability of zero


def coded(model: Any, classes: np.ndarray) -> Any:
    """A majority vote counts class numbers. Return the model with those for its labels."""
    steps = model.predict, partial(np.searchsorted, classes), methodcaller("reshape", -1, 1)
    codes = np.arange(len(classes))
    same = KNeighborsClassifier(1).fit(np.repeat(codes, 2)[:, None], np.repeat(codes, 2))
    return _chain(steps, same, model)


def with_probabilities(model: Any, classes: np.ndarray) -> Any:
    """Return the model with one probability for each of these classes, in their order."""
    if np.array_equal(model.classes_, classes):
        return model
    placement = np.equal.outer(np.asarray(model.classes_), classes).astype(float)
    steps = model.predict_proba, methodcaller("dot", placement), partial(np.maximum, _TINY), np.log
    undo_log = np.eye(len(classes)) if len(classes) > 2 else np.array([[-1.0, 1.0]])
    return _chain(steps, _linear(undo_log, classes), model)


def with_margins(model: Any, classes: np.ndarray, scale: float = 1.0) -> Any:
    """Return the model with scaled margins in the order of these classes, and their softmax."""
    placement = np.equal.outer(classes, np.asarray(model.classes_)).astype(float)
    matrix = placement if len(classes) > 2 else placement[1:, 1:] - placement[1:, :1]
    steps = model.decision_function, methodcaller("reshape", -1, len(matrix))
    return _chain(steps, _linear(matrix * scale, classes), model)


def on_columns(model: Any, columns: Indices) -> Any:
    """Give a model of a precomputed kernel only the columns of the rows that it was fitted on."""
    return _chain([itemgetter((slice(None), columns))], model)


def sharpened(model: Any, slope: float, shift: np.ndarray, X: Any, y: Any) -> Any:
    """Return a model whose probabilities are softmax(slope * log(p) + shift)."""
    codes = np.arange(len(shift))
    clip = methodcaller("clip", LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
    if len(shift) == 2:  # a stack passes on only the second column
        layer = _chain([clip, logit], _linear(np.array([[slope]]), codes, np.diff(shift)))
    else:
        layer = _chain([clip, np.log], _linear(slope * np.eye(len(shift)), codes, shift))
    stack = StackingClassifier([("average", model)], FrozenEstimator(layer), cv="prefit")
    return stack.set_output(transform="default").fit(X, y)


def _linear(matrix: np.ndarray, classes: np.ndarray, shift: np.ndarray | None = None) -> Any:
    layer = LogisticRegression()
    layer.coef_, layer.classes_ = matrix, classes
    layer.intercept_ = np.zeros(len(matrix)) if shift is None else shift
    return layer


def _chain(functions: Any, last: Any, model: Any = None) -> Any:
    """Return a Pipeline that passes on plain arrays, and has the input features of `model`."""
    steps = [FunctionTransformer(f).set_output(transform="default") for f in functions]
    for name in ("n_features_in_", "feature_names_in_"):
        if hasattr(model, name):
            setattr(steps[0], name, getattr(model, name))
    return make_pipeline(*steps, last)
