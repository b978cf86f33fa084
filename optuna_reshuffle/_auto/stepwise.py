"""Fit scikit-learn's forests, histogram boosting and MLPs in steps, so that time can end them."""

import copy
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from optuna_reshuffle._fitting.boosters.base import Cutoff, Patience
from optuna_reshuffle._fitting.data import Part
from optuna_reshuffle._fitting.wrappers import arriving, standing_in

TREES, ROUNDS, EPOCHS = "n_estimators", "max_iter", "epochs"  # What a model can grow by.
_STEP = {TREES: 10, ROUNDS: 20}
# An MLP's weights are averaged over epochs, each of which has this share. That takes out the noise
# of its last batches, as a falling learning rate would.
_NEWEST_EPOCH = 0.25
_PATIENCE = 8  # Training stops after this many epochs or rounds without a gain.


def fit_stepwise(model: Any, unit: str, train: Part, stop: Part | None, cutoff: Cutoff) -> int:
    """Fit a Pipeline in place, and return its rounds. With `stop` rows, it keeps its best step."""
    X, y, metadata = train
    with standing_in(model) as (shell, stand_in):
        shell.fit(X, y, **{f"model__{name}": value for name, value in metadata.items()})
        held = stop and (*arriving(shell, *stop[:2]), stop[2].get("sample_weight"))
        steps = _epochs if unit == EPOCHS else partial(_trees, unit)
        patience, best = Patience(_PATIENCE, 0), None
        for done, fitted in steps(stand_in.booster, stand_in.X_, stand_in.y_, stand_in.arguments_):
            over = patience.over(done, -_loss(fitted, *held) if held else done)
            if patience.best == done:
                best = copy.deepcopy(fitted) if held else fitted
            if over or cutoff.after(done):
                break
        if best is None:
            raise ValueError("The model's predictions are not finite.")
        stand_in.booster = best
    return patience.best


def _trees(unit: str, model: Any, X: Any, y: Any, arguments: Any) -> Iterator[tuple[int, Any]]:
    done, limit = 0, getattr(model, unit)
    while done < limit:
        # Each step of a booster predicts its earlier rounds again, so its steps grow.
        done = min(done + max(_STEP[unit], done // 4 if unit == ROUNDS else 0), limit)
        model.set_params(warm_start=True, **{unit: done}).fit(X, y, **arguments)
        yield done, model.set_params(warm_start=False)


def _epochs(model: Any, X: Any, y: Any, arguments: Any) -> Iterator[tuple[int, Any]]:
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


def _loss(model: Any, X: Any, y: Any, weights: Any) -> float:
    if not is_classifier(model):
        return float(np.average((model.predict(X) - y) ** 2, weights=weights))
    given = model.predict_proba(X)[np.arange(len(y)), y]
    return float(np.average(-np.log(given + 1e-9), weights=weights))
