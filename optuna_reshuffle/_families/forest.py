"""Extra trees and random forests."""

from typing import Any

from sklearn import ensemble
from sklearn.pipeline import Pipeline

from optuna_reshuffle._families.base import Family, Shape, count_range, log_range
from optuna_reshuffle._families.features import directions, for_trees, pipeline, without_gaps
from optuna_reshuffle._families.target import LOG_LOSS, SQUARED, TWEEDIE
from optuna_reshuffle._fitting.steps import Steps, by_warm_start

_TREES = 100
_STEP = 10  # The clock is read after every so many trees.


def _build(shape: Shape, rounds: int | None, splits: str, **params: Any) -> Pipeline:
    kinds = ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor
    if splits == "best":
        kinds = ensemble.RandomForestClassifier, ensemble.RandomForestRegressor
        params["max_samples"] = 0.6
    params["criterion"] = shape.target.pick("entropy", "squared_error")
    steps = for_trees(shape) + without_gaps(shape)
    params["monotonic_cst"] = directions(shape, steps)
    return pipeline(steps, shape.target.pick(*kinds)(rounds or _TREES, **params))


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
        losses=[TWEEDIE],  # its mean is what any deviance asks for
        monotone=(LOG_LOSS, SQUARED, TWEEDIE),
        steps=_steps,
        stops_early=False,
    ),
)
