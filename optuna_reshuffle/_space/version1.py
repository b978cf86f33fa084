"""Version 1 of the ready-made spaces, as a patch on today's. Only stored studies still use it.

It does not adapt to the data, and it includes some points that fail or do nothing.
"""

from optuna_reshuffle._space import ranges
from optuna_reshuffle._space.ranges import MOST_ROUNDS, PATIENCE, ROUNDS, Params, Range, Ranges


def as_version_1(today: Ranges, family: str, params: Params) -> Ranges:
    """Return the ranges of version 1. `family` is the name of the class that chose `today`."""
    old = dict(today)
    old.pop("feature_pre_filter", None)
    if "max_leaves" in old:  # XGBoost kept its default depth.
        old.pop("max_depth", None)
    if "early_stopping" in old:  # Histogram gradient boosting stopped by itself.
        old["early_stopping"] = Range([True])
    if not _can_stop(family, params):
        return old
    if family == "XGBModel" and not ranges.xgboost_has_patience(params):  # even with dropout
        old["early_stopping_rounds"] = PATIENCE
    # A booster got the most rounds even where the user had switched its stopping off.
    return {name: MOST_ROUNDS if entry is ROUNDS else entry for name, entry in old.items()}


def _can_stop(family: str, params: Params) -> bool:
    if family == "XGBModel":
        return params.get("booster") not in ("dart", "gblinear")
    if family == "LGBMModel":
        return ranges.lightgbm_kind(params) != "dart"
    return family == "CatBoost" or bool(params.get("early_stopping"))
