"""Extra trees and random forests."""

from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.pipeline import Pipeline

from optuna_reshuffle._families.base import Family, Shape, count_range, log_range
from optuna_reshuffle._families.features import directions, for_trees, pipeline, without_gaps
from optuna_reshuffle._families.target import LOG_LOSS, SQUARED, TWEEDIE
from optuna_reshuffle._fitting.steps import Steps, by_warm_start

_MOST_TREES, _LEAST_TREES = 100, 40
_BYTES = 14e6  # A forest stays within this size: by fewer trees, and then by fewer leaves.
_NODE_BYTES = 64  # A node takes this much, and 8 bytes for each class.
_STEP = 10  # The clock is read after every so many trees.


def _build(shape: Shape, rounds: int | None, splits: str, **params: Any) -> Pipeline:
    kinds = ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor
    if splits == "best":
        kinds = ensemble.RandomForestClassifier, ensemble.RandomForestRegressor
        params["max_samples"] = 0.6
    params["criterion"] = shape.target.pick("entropy", "squared_error")
    n_leaves = _BYTES / (
        2 * (_NODE_BYTES + 8 * max(shape.target.n_outputs, shape.target.pick(2, 1)))
    )
    n_trees = int(np.clip(2 * n_leaves / shape.n_rows, _LEAST_TREES, _MOST_TREES))
    params["max_leaf_nodes"] = max(int(n_leaves / n_trees), 2)
    steps = for_trees(shape) + without_gaps(shape)
    params["monotonic_cst"] = directions(shape, steps)
    return pipeline(steps, shape.target.pick(*kinds)(rounds or n_trees, **params))


def _steps(model: Any, X: Any, y: Any, **arguments: Any) -> Steps:
    sizes = [*range(_STEP, model.n_estimators, _STEP), model.n_estimators]
    return by_warm_start(model, "n_estimators", sizes, X, y, **arguments)


_RANGES = {
    "splits": (["random", "best"], "random", "best"),
    "max_features": (log_range(0.1, 1), 0.7, 0.2),
    "min_samples_split": (count_range(3, 100), 3, 10),
}
FAMILIES = (
    Family.of(
        "forest",
        _build,
        _RANGES,
        version=2,
        turn=6,
        cost=3,
        slowness=3,
        losses=[TWEEDIE],  # its mean is what any deviance asks for
        monotone=(LOG_LOSS, SQUARED, TWEEDIE),
        steps=_steps,
        stops_early=False,
    ),
)
