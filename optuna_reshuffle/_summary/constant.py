"""The score of a prediction that ignores the features, which every result is compared with."""

import math
from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.dummy import DummyClassifier, DummyRegressor

from optuna_reshuffle._fitting.scoring import optional
from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._resampling.plan import thin
from optuna_reshuffle._resampling.schemes import Fold
from optuna_reshuffle._run.problem import Problem
from optuna_reshuffle._utils.units import spread

_MOST_ROWS = 20_000  # A constant is scored on at most this many rows.
# Under a pinball loss, the best constant is a quantile, so these are tried too.
_QUANTILES = 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99
_scores: WeakKeyDictionary[Problem, float] = WeakKeyDictionary()  # They can be slow to compute.


class Constant(NamedTuple):
    score: float  # NaN if the scorer gives none.
    std_error: float  # Of a result's lead over it.


def constant_for(
    problem: Problem, score: float, std_error: float, fold_scores: Sequence[float] = ()
) -> Constant:
    """Score a constant on all rows. If it comes near `score`, do so on the confirmation folds."""
    plan, everything = problem.plan, np.arange(problem.plan.rows.n)
    if problem not in _scores:
        # In time, a constant must come from earlier rows too, since the target's level drifts.
        folds = plan.confirmation(0).folds if plan.traits.in_periods else [(everything, everything)]
        _scores[problem] = float(_on_folds(problem, folds).mean())
    if len(fold_scores) < 2 or not score - std_error <= _scores[problem]:
        return Constant(_scores[problem], std_error)
    theirs = _on_folds(problem, plan.confirmation(0).folds[: len(fold_scores)])
    leads = np.array(fold_scores[: len(theirs)]) - theirs
    if len(leads) < 2 or np.isnan(leads).any():
        return Constant(_scores[problem], std_error)
    # The folds share most of their training rows, which about doubles the variance of their mean.
    return Constant(float(theirs.mean()), spread(leads) * math.sqrt(2 / len(leads)))


def _on_folds(problem: Problem, folds: Sequence[Fold]) -> Array:
    """Return the best constant's score on each fold."""
    scoring, rows = problem.scoring, problem.plan.rows
    if not scoring.only_predicts or rows.y is None or rows.y.ndim > 1:
        return np.full(len(folds), math.nan)
    constants = [DummyRegressor()]
    constants += [DummyRegressor(strategy="quantile", quantile=share) for share in _QUANTILES]
    if rows.classifying and rows.labels is not None:
        rarest = rows.y[np.argmax(rows.labels == np.bincount(rows.labels).argmin())]
        constants = [DummyClassifier(), DummyClassifier(strategy="constant", constant=[rarest])]
    weights = np.maximum(scoring.weights(problem.data), 1e-300)
    scores = np.full((len(constants), len(folds)), math.nan)
    for k, fold in enumerate(folds):
        train, held = (thin(side, _MOST_ROWS / len(side), 0, rows) for side in fold)
        X, y, metadata = problem.data.take(held, held[:1])
        for i, constant in enumerate(constants):
            with problem.data.settings(), optional("fit a constant"):
                constant.fit(train, rows.y[train], sample_weight=weights[train])
                scores[i, k] = scoring.score(constant, X, y, metadata)
    return np.asarray(scores[np.nan_to_num(scores.mean(axis=1), nan=-np.inf).argmax()])
