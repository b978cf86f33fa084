"""Reach a booster inside Pipelines and wrappers, without taking their `fit` apart."""

import contextlib
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import get_routing_for_object

from optuna_reshuffle._fitting.models import has_params, last_step, library, members
from optuna_reshuffle._fitting.steps import Progress

# These fit one copy of a parameter on all their rows, and keep it under its name plus "_".
_WRAPPERS = {TransformedTargetRegressor: "regressor", FixedThresholdClassifier: "estimator"}


def innermost(model: Any) -> Any:
    step = last_step(model)
    name = _wrapped(step)
    return innermost(getattr(step, name)) if name else step


def for_numbered_classes(model: Any, classes: np.ndarray) -> Any:
    """Renumber its class weights, as scikit-learn's ensembles give members numbered classes."""
    last, codes = innermost(model), {label: code for code, label in enumerate(classes.tolist())}
    own = last.get_params(deep=False) if has_params(last) else {}
    for name in own.keys() & {"class_weight", "class_weights"}:
        if isinstance(own[name], dict):
            last.set_params(**{name: {codes.get(k, k): v for k, v in own[name].items()}})
    return model


def out_of_reach(model: Any) -> Iterator[tuple[Any, Any]]:
    """Yield the other boosters in scikit-learn's meta-estimators, each with its holder.

    Users' own wrappers are not searched, since they may well bring an `eval_set`.
    """
    return _others(model, model, innermost(model))


def _others(value: Any, holder: Any, reached: Any) -> Iterator[tuple[Any, Any]]:
    package = type(value).__module__.partition(".")[0]
    if has_params(value) and library(value) and value is not reached:
        yield value, holder
    elif package in ("sklearn", "imblearn", "builtins"):
        plain = package == "builtins" or isinstance(value, Pipeline)
        for member in members(value):
            yield from _others(member, holder if plain else value, reached)


class StandIn(BaseEstimator):
    """Takes the place of a booster or another last step, to learn what would be handed to it."""

    def __init__(self, booster: Any) -> None:
        self.booster = booster

    def fit(self, X: Any, y: Any = None, **arguments: Any) -> "StandIn":
        self.X_, self.y_, self.arguments_ = X, y, arguments
        if is_classifier(self.booster):
            self.classes_ = np.unique(np.asarray(y))
        return self

    def predict(self, X: Any) -> Any:
        raise _Arrived(X)

    predict_proba = predict

    def get_metadata_routing(self) -> Any:
        return get_routing_for_object(self.booster)

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.booster)

    def __sklearn_clone__(self) -> "StandIn":
        clone(self.booster)  # what cannot be cloned should fail now, not in the refit
        return self


class _Arrived(Exception):
    """Carries rows out of `predict`, where there are no predictions to return."""


@contextlib.contextmanager
def standing_in(model: Any, progress: Progress | None = None) -> Iterator[tuple[Any, StandIn]]:
    """Yield the model with a stand-in, whose `booster` takes its place again afterwards."""
    stand_in = StandIn(innermost(model))
    if progress:
        progress.whole = partial(put, model)
    yield put(model, stand_in), stand_in
    put(model, stand_in.booster)


def arriving(model: Any, X: Any, y: Any) -> tuple[Any, Any]:
    """Return new rows as they reach the stand-in of a fitted model: transformed, not resampled."""
    try:
        model.predict(X)
    except _Arrived as arrived:
        return arrived.args[0], _target(model, y)
    raise ValueError(f"{type(model).__name__}.predict does not use the booster that is to stop.")


def _target(model: Any, y: Any) -> Any:
    step = last_step(model)
    if isinstance(step, TransformedTargetRegressor):
        values = np.asarray(y)
        y = np.asarray(step.transformer_.transform(values.reshape(len(values), -1)))
        y = y.reshape(-1) if values.ndim == 1 else y
    name = _wrapped(step)
    return _target(getattr(step, f"{name}_"), y) if name else y


def _wrapped(step: Any) -> str | None:
    return next((name for kind, name in _WRAPPERS.items() if isinstance(step, kind)), None)


def put(model: Any, new: Any) -> Any:
    """Return the model with `new` in the booster's place."""
    if isinstance(model, Pipeline):
        name, step = model.steps[-1]
        model.steps = [*model.steps[:-1], (name, put(step, new))]
    elif wrapped := _wrapped(model):
        for attribute in vars(model).keys() & {wrapped, f"{wrapped}_"}:
            setattr(model, attribute, put(getattr(model, attribute), new))
    else:
        return new
    return model
