"""Gradient-boosted trees: LightGBM in five forms, XGBoost, CatBoost and scikit-learn's own."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from optuna.distributions import FloatDistribution, IntDistribution
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.pipeline import Pipeline

from optuna_reshuffle._families.base import RATE, SHARE, Family, Shape, count_range, log_range
from optuna_reshuffle._families.features import (
    crosses,
    directions,
    for_trees,
    pairs,
    pipeline,
    without_gaps,
)
from optuna_reshuffle._families.target import LOG_LOSS, PERCENTAGE, QUANTILE, SQUARED, TWEEDIE
from optuna_reshuffle._fitting.steps import Steps, by_warm_start

_MOST_ROUNDS = 3000
_LIGHTGBM_ROUNDS = 700  # It gets fewer, since it predicts many times more slowly than the others.
_STEP = 20  # scikit-learn's booster adds at least this many rounds in a step.
# A leaf changes a log link by at most this, as rare large counts would derail it.
_LONGEST_LEAP = 2


def _patience(rounds: int | None, params: Mapping[str, Any]) -> int | None:
    """A lower rate moves less in a round, and so needs more patience."""
    return None if rounds else math.ceil(10 + 1.5 / params[RATE])


def _tweedie(level: float) -> dict[str, Any]:
    return {"tweedie_variance_power": level, "max_delta_step": _LONGEST_LEAP}


def _lightgbm(shape: Shape, rounds: int | None, added: Any = None, **params: Any) -> Pipeline:
    steps = for_trees(shape) + (added(shape) if added else [])
    return _after_steps(steps, shape, rounds, _LIGHTGBM_ROUNDS, params)


def _shallow(shape: Shape, rounds: int | None, **params: Any) -> Pipeline:
    """A few splits cannot sort a category's levels, so all get their mean targets."""
    return _after_steps(for_trees(shape, most_levels=2), shape, rounds, _MOST_ROUNDS, params)


def _after_steps(
    steps: list[Any], shape: Shape, rounds: int | None, most: int, params: Any
) -> Pipeline:
    """Return LightGBM behind these steps."""
    from lightgbm import LGBMClassifier, LGBMRegressor

    params |= {"n_jobs": 1, "verbose": -1, "subsample_freq": 1, "force_col_wise": True}
    params["early_stopping_round"] = _patience(rounds, params) or 0
    objectives: dict[str, Any] = {
        QUANTILE: {"objective": "quantile", "alpha": shape.target.level},
        TWEEDIE: {"objective": "tweedie", **_tweedie(shape.target.level)},
        PERCENTAGE: {"objective": "mape"},
    }
    params |= objectives.get(shape.target.loss, {})
    if shape.monotone:
        params["monotone_constraints"] = directions(shape, steps)
    kind: Any = shape.target.pick(LGBMClassifier, LGBMRegressor)
    return pipeline(steps, kind(n_estimators=rounds or most, **params))


def _xgboost(shape: Shape, rounds: int | None, **params: Any) -> Pipeline:
    from xgboost import XGBClassifier, XGBRegressor

    params |= {"n_jobs": 1, "subsample": 0.7, "early_stopping_rounds": _patience(rounds, params)}
    objectives: dict[str, Any] = {
        QUANTILE: {"objective": "reg:quantileerror", "quantile_alpha": shape.target.level},
        TWEEDIE: {"objective": "reg:tweedie", **_tweedie(shape.target.level)},
    }
    params |= objectives.get(shape.target.loss, {})
    if signs := directions(shape, steps := for_trees(shape)):
        params["monotone_constraints"] = tuple(signs)
    kind: Any = shape.target.pick(XGBClassifier, XGBRegressor)
    return pipeline(steps, kind(n_estimators=rounds or _MOST_ROUNDS, **params))


def _catboost(shape: Shape, rounds: int | None, **params: Any) -> Pipeline:
    from catboost import CatBoostClassifier, CatBoostRegressor

    params |= {"thread_count": 1, "verbose": 0, "allow_writing_files": False, "random_seed": 0}
    params |= {"early_stopping_rounds": _patience(rounds, params), "leaf_estimation_iterations": 1}
    # On few rows or many classes, nearly all its time would go to the bins.
    params["border_count"] = int(np.clip(shape.n_rows / 20 / shape.target.n_outputs, 32, 254))
    objectives: dict[str, Any] = {
        QUANTILE: {"loss_function": f"Quantile:alpha={shape.target.level}"},
        # With a second iteration, it takes back a step that has made things worse.
        TWEEDIE: {
            "loss_function": f"Tweedie:variance_power={shape.target.level}",
            "leaf_estimation_iterations": 2,
        },
        PERCENTAGE: {"loss_function": "MAPE"},
    }
    params |= objectives.get(shape.target.loss, {})
    if signs := directions(shape, steps := for_trees(shape)):
        params["monotone_constraints"] = f"({','.join(map(str, signs))})"  # a list does not clone
        if shape.target.loss == QUANTILE:
            params["leaf_estimation_method"] = "Gradient"
    kind = shape.target.pick(CatBoostClassifier, CatBoostRegressor)
    return pipeline(steps, kind(iterations=rounds or _MOST_ROUNDS, **params))


def _histogram(shape: Shape, rounds: int | None, **params: Any) -> Pipeline:
    target, steps = shape.target, for_trees(shape) + without_gaps(shape)
    params |= {"early_stopping": False, "monotonic_cst": directions(shape, steps)}
    objectives: dict[str, Any] = {
        QUANTILE: {"loss": "quantile", "quantile": target.level},
        TWEEDIE: {"loss": "poisson"},
    }
    params |= objectives.get(target.loss, {})
    kind = target.pick(HistGradientBoostingClassifier, HistGradientBoostingRegressor)
    return pipeline(steps, kind(max_iter=rounds or _MOST_ROUNDS, **params))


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
_CROSSES = _LIGHTGBM | {
    RATE: (_RATES, 0.08, 0.07),
    "num_leaves": (_LEAVES, 12, 7),
    "colsample_bytree": (SHARE, 0.5, 0.35),
    "extra_trees": ([False, True], True, True),
}
_SHALLOW = {
    "extra_trees": ([False, True], False, True),
    RATE: (log_range(0.05, 0.3), 0.15, 0.1),
    "num_leaves": (count_range(2, 8), 4, 3),
    "min_child_samples": (_ROWS_IN_LEAF, 5, 10),
    "colsample_bytree": (SHARE, 1, 0.7),
    "reg_lambda": (log_range(0.01, 100), 1, 3),
    "subsample": (FloatDistribution(0.5, 1), 1, 0.8),
}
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


# Under the other losses, a leaf is set to a quantile of its rows, which can break the order. Only
# CatBoost can do without that.
_SMOOTH_LOSSES = LOG_LOSS, SQUARED, TWEEDIE
_FURTHER_LOSSES = QUANTILE, TWEEDIE, PERCENTAGE


def _booster(name: str, build: Any, ranges: Any, **fields: Any) -> Family:
    common = {"version": 2, "slowness": 20, "losses": _FURTHER_LOSSES, "monotone": _SMOOTH_LOSSES}
    return Family.of(name, build, ranges, **common | fields)


def _of_lightgbm(name: str, build: Any, ranges: Any = _LIGHTGBM, **fields: Any) -> Family:
    smaller = {"num_leaves": 50, "min_child_samples": 10}
    return _booster(name, build, ranges, for_classes=smaller, library="lightgbm", **fields)


FAMILIES = (
    _of_lightgbm("lightgbm", _lightgbm, turn=1, probes=True),
    _booster(
        "lightgbm_crosses",
        partial(_lightgbm, added=crosses),
        _CROSSES,
        turn=4,
        cost=1,
        library="lightgbm",
        suits=crosses,
    ),
    _of_lightgbm("lightgbm_pairs", partial(_lightgbm, added=pairs), turn=5, cost=1, suits=pairs),
    _of_lightgbm(
        "lightgbm_extra_trees",
        partial(_lightgbm, extra_trees=True),
        _EXTRA_TREES,
        turn=10,
        by_default=False,
    ),
    _booster("lightgbm_shallow", _shallow, _SHALLOW, version=1, turn=8, library="lightgbm"),
    _booster(
        "catboost",
        _catboost,
        _CATBOOST,
        turn=5.5,
        slowness=5,
        cost=0.5,
        monotone=(*_SMOOTH_LOSSES, QUANTILE),
        library="catboost",
    ),
    _booster("xgboost", _xgboost, _XGBOOST, turn=9, losses=(QUANTILE, TWEEDIE), library="xgboost"),
    _booster(
        "hist_gradient_boosting",
        _histogram,
        _HISTOGRAM,
        for_classes={"max_leaf_nodes": 50, "min_samples_leaf": 10},
        turn=2,
        losses=(QUANTILE, TWEEDIE),
        replaces="lightgbm",
        suits=lambda shape: not shape.sparse,
        steps=_histogram_steps,
    ),
)
