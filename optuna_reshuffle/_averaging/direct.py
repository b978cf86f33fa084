"""Predict with a table's model by calling each learner directly.

scikit-learn checks its input again in every step of every member, which for one row takes far
longer than the learners do. The `Table` has made a clean matrix, so those checks are skipped here.
All of this is plain NumPy, which the export to ONNX follows operation by operation.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn import ensemble
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, Ridge, TweedieRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import gen_batches
from sklearn.utils.metaestimators import available_if

from optuna_reshuffle._fitting.outputs import PROBABILITIES
from optuna_reshuffle._fitting.weighted import WeightedPipeline
from optuna_reshuffle._table.table import matrix_of

_AT_ONCE = 8192  # So many rows are predicted together, which bounds the memory.
_MANY_ROWS = 500  # From this many rows on, LightGBM predicts with only some trees at a time.
_TREES_AT_ONCE = 50  # It then takes this many.
_OWN_LINK = {"sigmoid", "reg_sqrt"}  # With these parameters, its link is none of `_LINKS`.
_FORESTS = (
    *(ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor),
    *(ensemble.RandomForestClassifier, ensemble.RandomForestRegressor),
)


class TablePipeline(WeightedPipeline):
    """A `Table` and the average behind it."""

    def predict(self, X: Any, **params: Any) -> Any:
        model = self.steps[-1][1]
        if not is_average(model):
            return super().predict(X, **params)
        values = predicted(model, matrix_of(self.steps[0][1], X))
        return model.classes_[values.argmax(axis=1)] if values.ndim > 1 else values

    @available_if(lambda self: hasattr(self.steps[-1][1], PROBABILITIES))
    def predict_proba(self, X: Any, **params: Any) -> Any:
        model = self.steps[-1][1]
        if not is_average(model):
            return super().predict_proba(X, **params)
        return predicted(model, matrix_of(self.steps[0][1], X))


def is_average(model: Any) -> bool:
    """Whether it is a fitted average of numbers or of probabilities, which may be recalibrated."""
    if not hasattr(model, "estimators_"):
        return False
    if type(model) is ensemble.StackingClassifier:
        return bool(model.stack_method_ == [PROBABILITIES])
    soft = type(model) is ensemble.VotingClassifier and model.voting == "soft"
    return soft or type(model) is ensemble.VotingRegressor


def predicted(model: Any, matrix: Any) -> Any:
    """Return the probabilities or numbers for a table's matrix."""
    if not isinstance(matrix, np.ndarray):  # it is sparse
        return _own_answer(model, matrix)
    batches = gen_batches(len(matrix), _AT_ONCE) if len(matrix) > _AT_ONCE else [slice(None)]
    return np.concatenate([Walk().answer(model, matrix[rows]) for rows in batches])


class Walk:
    """One pass through a model and its parts, for one X. Equal steps are taken only once."""

    def __init__(self) -> None:
        self._done: dict[tuple[int, str], tuple[Any, Any]] = {}

    def answer(self, model: Any, X: Any) -> Any:
        """Return a classifier's probabilities, or a regressor's predictions."""
        kind = type(model)  # not `isinstance`, since a user's subclass may predict otherwise
        if kind is WeightedPipeline or kind is Pipeline:
            for _, step in model.steps[:-1]:
                X = self.transformed(step, X)
            return self.answer(model.steps[-1][1], X)
        if kind is FrozenEstimator:
            return self.answer(model.estimator, X)
        if kind is TransformedTargetRegressor and hasattr(model.transformer_, "unscaled"):
            return model.transformer_.unscaled(self.answer(model.regressor_, X))
        if kind is ensemble.StackingClassifier and is_average(model):
            values = self.answer(model.estimators_[0], X)
            passed = values[:, 1:] if len(model.classes_) == 2 else values
            return self.answer(model.final_estimator_, passed)
        if is_average(model):
            weights = np.ones(len(model.estimators_)) if model.weights is None else model.weights
            parts = zip(model.estimators_, np.divide(weights, sum(weights)).tolist(), strict=True)
            shares = (self.answer(own, X).astype(float) * weight for own, weight in parts)
            return functools.reduce(np.add, shares)
        return self.learner(model, X)

    def learner(self, model: Any, X: Any) -> Any:
        if isinstance(X, np.ndarray) and (call := _CALLS.get(_name(model)) or formula(model)):
            return call(model, X)
        return _own_answer(model, X)

    def transformed(self, step: Any, X: Any) -> Any:
        if signature := getattr(step, "signature_", None):
            if (id(X), signature) not in self._done:  # X is kept, so that its id stays its own
                self._done[id(X), signature] = X, step.transform(X)
            return self._done[id(X), signature][1]
        if type(step) is FunctionTransformer and step.func and not step.validate:
            if getattr(step.func, "__name__", "") == PROBABILITIES:  # it wraps a member's own
                return self.answer(step.func.__self__, X)
            return step.func(X, **step.kw_args or {})
        if type(step) is Nystroem and step.kernel == "rbf" and step.gamma:
            return _landmarks(step, X)
        return self.other_step(step, X)

    def other_step(self, step: Any, X: Any) -> Any:
        return X if step is None or isinstance(step, str) else step.transform(X)


def formula(model: Any) -> Callable[[Any, Any], Any] | None:
    """Return what gives a linear model's answer by NumPy alone, if it is one."""
    multinomial = getattr(model, "multi_class", "") != "ovr"
    if type(model) is LogisticRegression and model.solver == "lbfgs" and multinomial:
        return _logistic
    if type(model) is TweedieRegressor and model.power > 0 and model.link == "auto":
        return lambda model, X: np.exp(_linear(model, X))
    return _linear if type(model) is Ridge else None


def softmax(margins: Any) -> Any:
    powers = np.exp(margins - np.max(margins, axis=1, keepdims=True))
    return powers / np.sum(powers, axis=1, keepdims=True)


def _own_answer(model: Any, X: Any) -> Any:
    return np.asarray(getattr(model, PROBABILITIES, model.predict)(X))


def _name(model: Any) -> str:
    return f"{type(model).__module__.partition('.')[0]}.{type(model).__name__}"


def _linear(model: Any, X: Any) -> Any:
    return X @ model.coef_.T + model.intercept_


def _logistic(model: Any, X: Any) -> Any:
    margins = _linear(model, X).astype(float)
    return _both(expit(margins)) if len(model.classes_) == 2 else softmax(margins)


def _both(second: Any) -> Any:
    """Return the probabilities of two classes from a column of the second one's."""
    return np.concatenate([1 - second, second], axis=1)


def _landmarks(step: Any, X: Any) -> Any:
    points, X = step.components_.astype(float), X.astype(float)
    squares = (
        np.sum(X * X, axis=1, keepdims=True) - 2 * X @ points.T + np.square(points).sum(axis=1)
    )
    return np.exp(squares * -step.gamma) @ step.normalization_.T


def _lightgbm(model: Any, X: Any) -> Any:
    """On many rows, a few trees at a time are twice as quick, as they stay in the cache."""
    booster, threads = model.booster_, model.n_jobs or 1
    plain = model.boosting_type == "gbdt" and not _OWN_LINK & vars(model).keys()
    if len(X) < _MANY_ROWS or not plain or model.objective_ not in _LINKS:
        values: Any = booster.predict(X, num_threads=threads)
    else:
        predict = functools.partial(booster.predict, X, raw_score=True, num_threads=threads)
        rounds = booster.best_iteration or booster.current_iteration()
        step = math.ceil(_TREES_AT_ONCE / booster.num_model_per_iteration())
        parts = (predict(at, min(step, rounds - at)) for at in range(0, rounds, step))
        values = _LINKS[model.objective_](sum(parts))
    return _both(values[:, None]) if values.ndim == 1 and hasattr(model, "classes_") else values


def _catboost(model: Any, X: Any) -> Any:
    """It would start a thread on every core for each call."""
    return getattr(model, PROBABILITIES, model.predict)(X, thread_count=1)


def _forest(model: Any, X: Any) -> Any:
    X = np.ascontiguousarray(X, dtype=np.float32)
    mean: Any = sum(tree.tree_.predict(X) for tree in model.estimators_) / len(model.estimators_)
    return mean if hasattr(model, "classes_") else mean[:, 0]


# From the sum of LightGBM's trees to its prediction, by its objective.
_LINKS: dict[Any, Callable[[Any], Any]] = {
    **dict.fromkeys(["regression", "quantile", "mape"], np.asarray),
    "binary": expit,
    "multiclass": softmax,
    "tweedie": np.exp,
}
_CALLS: dict[str, Callable[[Any, Any], Any]] = {
    **dict.fromkeys(["lightgbm.LGBMClassifier", "lightgbm.LGBMRegressor"], _lightgbm),
    **dict.fromkeys(["catboost.CatBoostClassifier", "catboost.CatBoostRegressor"], _catboost),
    **{f"sklearn.{kind.__name__}": _forest for kind in _FORESTS},
}
