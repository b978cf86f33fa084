"""Which of scikit-learn's models can be trained in steps, and how."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.base import is_classifier

from optuna_reshuffle._fitting.data import Part
from optuna_reshuffle._fitting.delivery import Delivery
from optuna_reshuffle._fitting.models import library
from optuna_reshuffle._fitting.rules import Rules
from optuna_reshuffle._fitting.steps import (
    Cutoff,
    Progress,
    Steps,
    by_warm_start,
    checkpoints,
    grow,
)
from optuna_reshuffle._fitting.wrappers import standing_in
from optuna_reshuffle._utils.silence import silenced

OWN_EPOCHS = 0  # As a number of epochs, this stands for the model's own `max_iter`.
_EPOCHS = 1000  # A model without one gets as many as `OptunaSearchCV` gives it.
_MOST_ROWS_UNSTOPPED = 10_000  # On more rows, histogram boosting stops early by default.
# Forests and classic gradient boosting, whose size is `n_estimators`.
_TREE_ENSEMBLES = (
    *(ensemble.RandomForestClassifier, ensemble.RandomForestRegressor),
    *(ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor),
    *(ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor),
)
_HISTOGRAMS = ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor


def exact_steps(model: Any, n_rows: int) -> Callable[..., Steps] | None:
    """Return how to train it in steps, if that gives the very model of a plain `fit`."""
    if isinstance(getattr(model, "random_state", None), np.random.RandomState):
        return None  # each step would draw from it anew
    if type(model) in _TREE_ENSEMBLES:
        params = model.get_params()
        # Out-of-bag scores and early stopping would be worked out anew in each step, and
        # scikit-learn warns against a named `class_weight` with `warm_start`.
        objections = params.get("oob_score"), params.get("n_iter_no_change")
        if not any(objections) and not isinstance(params.get("class_weight"), str):
            return partial(_trees, model, "n_estimators")
    # With fewer than all features, each step would start their random draws over.
    if type(model) in _HISTOGRAMS and model.max_features == 1:
        is_small = n_rows <= _MOST_ROWS_UNSTOPPED
        if not model.early_stopping or (model.early_stopping == "auto" and is_small):
            return partial(_trees, model, "max_iter")
    return None


def asked_steps(model: Any, epochs: int) -> Callable[..., Steps] | None:
    """Return how to train it under `enable_pruning`, which may give another model than `fit`."""
    if hasattr(model, "partial_fit"):
        return partial(_epochs, model, epochs or getattr(model, "max_iter", None) or _EPOCHS)
    if type(model) in _TREE_ENSEMBLES + _HISTOGRAMS:
        return partial(
            _trees, model, "n_estimators" if type(model) in _TREE_ENSEMBLES else "max_iter"
        )
    if hasattr(model, "warm_start") and hasattr(model, "max_iter"):
        return partial(_iterations, model, epochs or model.max_iter)
    return None


def check_steps(model: Any, epochs: int) -> None:
    for name, value in ("early_stopping", True), ("class_weight", "balanced"):
        if hasattr(model, "partial_fit") and getattr(model, name, None) == value:
            raise ValueError(f"enable_pruning uses partial_fit, which refuses {name}={value!r}.")
    if hasattr(model, "fit") and not (library(model) or asked_steps(model, epochs)):
        raise ValueError(
            f"enable_pruning needs a model that grows by partial_fit or warm_start, or a booster, "
            f"and {type(model).__name__} is none. Leave it out; with several folds, trials are "
            "still pruned between them."
        )


def fit_in_steps(
    model: Any, grower: Callable[..., Steps], train: Part, rules: Rules, progress: Progress | None
) -> Any:
    """Fit any preprocessing once, and then grow the last step."""
    X, y, metadata = train
    delivery = Delivery(model, metadata, rules)
    with standing_in(model, progress) as (shell, stand_in):
        delivery.fit(shell, X, y)
        data = [stand_in.X_] if stand_in.y_ is None else [stand_in.X_, stand_in.y_]
        grow(grower(*data, **stand_in.arguments_), Cutoff(), progress)
    return model


def _trees(model: Any, size: str, *data: Any, **given: Any) -> Steps:
    limit = getattr(model, size)
    return by_warm_start(model, size, [*checkpoints(limit), limit], *data, **given)


def _epochs(model: Any, epochs: int, *data: Any, **given: Any) -> Steps:
    if is_classifier(model):
        given.setdefault("classes", np.unique(data[1]))
    for done in range(1, epochs + 1):
        model.partial_fit(*data, **given)
        yield done, model


def _iterations(model: Any, limit: int, *data: Any, **given: Any) -> Steps:
    """Here `max_iter` counts the iterations of one `fit`, and not those of all together."""
    early = checkpoints(limit)
    steps = by_warm_start(model, "max_iter", np.diff([0, *early, limit]).tolist(), *data, **given)
    for done in early:
        with silenced():  # it has not converged yet
            next(steps)
        yield done, model
    yield limit, next(steps)[1].set_params(max_iter=limit)
