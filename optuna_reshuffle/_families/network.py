"""A neural network whose weights are averaged over its last epochs."""

import copy
from typing import Any

import numpy as np
from optuna.distributions import IntDistribution
from sklearn.base import is_classifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from optuna_reshuffle._families.base import Family, Shape, count_range, log_range
from optuna_reshuffle._families.features import for_distances
from optuna_reshuffle._fitting.steps import Steps

_MOST_EPOCHS = 300
# The newest epoch has this share of the average. That takes out the noise of the last batches, as
# a falling learning rate would.
_NEWEST_EPOCH = 0.25


def _build(
    shape: Shape, rounds: int | None, width: int, depth: int, numbers: str, **params: Any
) -> Pipeline:
    batch = int(np.clip(shape.n_rows // 50, 32, 256))
    params |= {"hidden_layer_sizes": (width,) * depth, "max_iter": rounds or _MOST_EPOCHS}
    params["batch_size"] = batch if shape.n_rows > 100 else "auto"
    scaled = TransformedTargetRegressor(MLPRegressor(**params), transformer=StandardScaler())
    return for_distances(shape, shape.target.pick(MLPClassifier(**params), scaled), numbers)


def _epochs(model: Any, X: Any, y: Any, **arguments: Any) -> Steps:
    arguments, mean = arguments | ({"classes": np.unique(y)} if is_classifier(model) else {}), None
    # With a number as its seed, every epoch would have the same batches.
    model.set_params(random_state=np.random.RandomState(model.random_state))
    for done in range(1, model.max_iter + 1):
        model.partial_fit(X, y, **arguments)
        mean = mean or copy.deepcopy(model)
        for ours, new in zip(_weights(mean), _weights(model), strict=True):
            new[np.abs(new) < 1e-20] = 0  # numbers near zero slow the processor many times
            ours += max(_NEWEST_EPOCH, 2 / (done + 1)) * (new - ours)
        yield done, mean


def _weights(model: Any) -> list[np.ndarray]:
    return [*model.coefs_, *model.intercepts_]


_RANGES = {
    "width": (count_range(16, 256), 128, 64),
    "depth": (IntDistribution(1, 3), 2, 1),
    "alpha": (log_range(1e-4, 3), 0.01, 0.3),
    "learning_rate_init": (log_range(5e-4, 0.01), 0.004, 0.003),
    "numbers": (["squashed", "splines"], "splines", "splines"),
}
FAMILIES = (
    Family.of(
        "mlp",
        _build,
        _RANGES,
        for_classes={"numbers": "squashed"},
        version=1,
        turn=3,
        cost=0.5,
        steps=_epochs,
    ),
)
