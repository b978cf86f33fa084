"""Gradient-boosted trees: LightGBM in four forms, XGBoost, CatBoost and scikit-learn's own."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from optuna.distributions import FloatDistribution, IntDistribution
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.pipeline import Pipeline

from optuna_reshuffle._families.base import RATE, SHARE, Family, Shape, count_range, log_range
from optuna_reshuffle._families.features import crosses, for_trees, pairs
from optuna_reshuffle._fitting.steps import Steps, by_warm_start

_MOST_ROUNDS = 3000
_LIGHTGBM_ROUNDS = 700  # It gets fewer, since it predicts many times more slowly than the others.
_STEP = 20  # scikit-learn's booster adds at least this many rounds in a step.


def _patience(rounds: int | None, params: Mapping[str, Any]) -> int | None:
    """A lower rate moves less in a round, and so needs more patience."""
    return None if rounds else math.ceil(10 + 1.5 / params[RATE])


def _lightgbm(shape: Shape, rounds: int | None, added: Any = None, **params: Any) -> Pipeline:
    from lightgbm import LGBMClassifier, LGBMRegressor

    params |= {"n_jobs": 1, "verbose": -1, "subsample_freq": 1, "force_col_wise": True}
    params["early_stopping_round"] = _patience(rounds, params) or 0
    kind: Any = shape.target.pick(LGBMClassifier, LGBMRegressor)
    return for_trees(shape, kind(n_estimators=rounds or _LIGHTGBM_ROUNDS, **params), added=added)


def _xgboost(shape: Shape, rounds: int | None, **params: Any) -> Pipeline:
    from xgboost import XGBClassifier, XGBRegressor

    params |= {"n_jobs": 1, "subsample": 0.7, "early_stopping_rounds": _patience(rounds, params)}
    kind: Any = shape.target.pick(XGBClassifier, XGBRegressor)
    return for_trees(shape, kind(n_estimators=rounds or _MOST_ROUNDS, **params))


def _catboost(shape: Shape, rounds: int | None, **params: Any) -> Pipeline:
    from catboost import CatBoostClassifier, CatBoostRegressor

    params |= {"thread_count": 1, "verbose": 0, "allow_writing_files": False, "random_seed": 0}
    params |= {"early_stopping_rounds": _patience(rounds, params), "leaf_estimation_iterations": 1}
    # On few rows or many classes, nearly all its time would go to the bins.
    params["border_count"] = int(np.clip(shape.n_rows / 20 / shape.target.n_outputs, 32, 254))
    kind = shape.target.pick(CatBoostClassifier, CatBoostRegressor)
    return for_trees(shape, kind(iterations=rounds or _MOST_ROUNDS, **params))


def _histogram(shape: Shape, rounds: int | None, **params: Any) -> Pipeline:
    kind = shape.target.pick(HistGradientBoostingClassifier, HistGradientBoostingRegressor)
    model = kind(max_iter=rounds or _MOST_ROUNDS, early_stopping=False, **params)
    return for_trees(shape, model, impute=True)


def _histogram_steps(model: Any, X: Any, y: Any, **arguments: Any) -> Steps:
    sizes, done = [], 0
    while done < model.max_iter:
        # Each step predicts the earlier rounds again, so the steps grow.
        sizes.append(done := min(done + max(_STEP, done // 4), model.max_iter))
    return by_warm_start(model, "max_iter", sizes, X, y, **arguments)


_RATES, _LEAVES, _ROWS_IN_LEAF = log_range(0.02, 0.3), count_range(2, 500), count_range(1, 300)
_LIGHTGBM = {
    RATE: (_RATES, 0.1, 0.07),
    "num_leaves": (_LEAVES, 100, 14),
    "min_child_samples": (_ROWS_IN_LEAF, 5, 5),
    "colsample_bytree": (SHARE, 0.7, 0.35),
    "reg_lambda": (log_range(0.01, 100), 0.1, 1),
    "subsample": (FloatDistribution(0.5, 1), 0.8, 1),
}
_EXTRA_TREES = _LIGHTGBM | {RATE: (_RATES, 0.08, 0.05), "colsample_bytree": (SHARE, 0.6, 0.5)}
_HISTOGRAM = {
    RATE: (_RATES, 0.1, 0.06),
    "max_leaf_nodes": (_LEAVES, 100, 8),
    "min_samples_leaf": (_ROWS_IN_LEAF, 5, 20),
    "max_features": (SHARE, 0.5, 0.3),
}
_XGBOOST = {
    RATE: (_RATES, 0.06, 0.06),
    "max_depth": (count_range(1, 12), 7, 4),
    "min_child_weight": (log_range(0.1, 100), 1, 1),
    "colsample_bylevel": (SHARE, 0.5, 0.5),
}
_CATBOOST = {
    RATE: (_RATES, 0.1, 0.08),
    "depth": (IntDistribution(3, 9), 7, 5),
    "l2_leaf_reg": (log_range(0.3, 30), 3, 3),
}


def _of_lightgbm(name: str, build: Any, ranges: Any = _LIGHTGBM, **fields: Any) -> Family:
    smaller = {"num_leaves": 50, "min_child_samples": 10}
    return Family.of(name, build, ranges, for_classes=smaller, library="lightgbm", **fields)


FAMILIES = (
    _of_lightgbm("lightgbm", _lightgbm, version=1, turn=1, probes=True),
    _of_lightgbm(
        "lightgbm_crosses",
        partial(_lightgbm, added=crosses),
        version=1,
        turn=4,
        cost=1,
        suits=crosses,
    ),
    _of_lightgbm(
        "lightgbm_pairs", partial(_lightgbm, added=pairs), version=1, turn=5, cost=1, suits=pairs
    ),
    _of_lightgbm(
        "lightgbm_extra_trees",
        partial(_lightgbm, extra_trees=True),
        _EXTRA_TREES,
        version=1,
        turn=10,
    ),
    Family.of("catboost", _catboost, _CATBOOST, version=1, turn=7, cost=0.5, library="catboost"),
    Family.of("xgboost", _xgboost, _XGBOOST, version=1, turn=9, library="xgboost"),
    Family.of(
        "hist_gradient_boosting",
        _histogram,
        _HISTOGRAM,
        for_classes={"max_leaf_nodes": 50, "min_samples_leaf": 10},
        version=1,
        turn=2,
        replaces="lightgbm",
        suits=lambda shape: not shape.sparse,
        steps=_histogram_steps,
    ),
)
