"""How far the few members that held out a row scatter around the whole ensemble.

It should be measured on new rows, and there are none. Real rows overrate it for models that learn
their training rows by heart. Made-up rows overrate it for models that extrapolate, since they break
the ties between columns. So both are measured, and the smaller one is taken.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from optuna_reshuffle._averaging.combine import Calibration, Part
from optuna_reshuffle._averaging.scorer import AverageScorer
from optuna_reshuffle._ensemble.crossfit import CrossFit
from optuna_reshuffle._fitting.data import mixed_rows, take
from optuna_reshuffle._fitting.outputs import MARGINS
from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._resampling.schemes import Indices
from optuna_reshuffle._resampling.sources import Rows

_MADE_UP_ROWS = 300  # The scatter is measured on this many made-up rows, the same for all folds.
_REAL_ROWS = 500  # It is also measured on this many real rows, each for its own fold.
_SOFTENING = 0.01  # Noise acts on the logarithm of probability plus this, which bounds it near 0.


class Voter(NamedTuple):
    part: Part
    weight: int
    held_out: Indices


class Disagreement(NamedTuple):
    """Samples of how some members' predictions differ from those of the whole ensemble."""

    by_fold: dict[int, Array]  # The noise in each fold's out-of-bag predictions.
    of_first: Array | None = None  # The noise in the first member's predictions.
    beside_zeros: Array | None = None  # The whole's probabilities where an out-of-bag one is 0.


def disagreement(
    table: Rows,
    scorer: AverageScorer,
    predicted: CrossFit,
    voters: Sequence[Voter],
    calibration: Calibration | None,
) -> Disagreement:
    rng, weights = np.random.default_rng(0), np.array([[voter.weight] for voter in voters])
    covered = np.isin(predicted.rows, np.concatenate([voter.held_out for voter in voters]))
    drawn = rng.permutation(np.flatnonzero(covered))[:_REAL_ROWS]
    rows, folds = predicted.rows[drawn], predicted.folds[drawn]

    def predictions(X: Any) -> Array:
        values = []
        for voter in voters:
            scorer.check_time()
            values.append(scorer.recipe.of(voter.part, X, len(scorer.classes)))
        return np.array(values)

    def average(values: Array, weights: Any) -> Array:
        mean = np.einsum("mr...,mr->r...", values, weights / weights.sum(axis=0))
        return np.asarray(calibration(mean) if calibration else mean)

    def of_some(values: Array, rows: Indices) -> Array:
        """Each prediction is averaged over the members that held out its one of these rows."""
        return average(values, weights * [np.isin(rows, voter.held_out) for voter in voters])

    def noise(values: Array, rows: Indices) -> Array:
        return _scatter(of_some(values, rows), average(values, weights), scorer.recipe.method)

    real = predictions(take(table.X, rows))
    made_up = predictions(mixed_rows(table.X, table.n, _MADE_UP_ROWS, rng))
    by_fold = {
        fold: min(
            noise(real[:, folds == fold], rows[folds == fold]),
            noise(made_up, rng.choice(rows[folds == fold], _MADE_UP_ROWS)),
            key=np.std,
        )
        for fold in np.unique(folds).tolist()
    }
    zeros = of_some(made_up, rng.choice(rows, _MADE_UP_ROWS)) == 0
    whole, first = average(made_up, weights), average(made_up[:1], weights[:1])
    return Disagreement(by_fold, _scatter(first, whole, scorer.recipe.method), whole[zeros])


def _scatter(some: Array, whole: Array, method: str) -> Array:
    """A shift or a stretch is no noise, since it changes no rank. Return what is left."""
    if method not in ("predict", MARGINS):
        logs = (np.log(values.astype(float) + _SOFTENING) for values in (some, whole))
        some, whole = (own - own.mean(axis=1, keepdims=True) for own in logs)
    some, whole = some - some.mean(axis=0), whole - whole.mean(axis=0)
    if not (some.any() and whole.any()):
        return np.zeros(some.shape)
    return np.asarray(some - whole * np.sum(some * whole) / np.sum(whole**2))
