"""How XGBoost, LightGBM and CatBoost each stop early. None is imported before it is used."""

from typing import Any

from optuna_reshuffle._fitting.boosters.base import Arguments, Booster
from optuna_reshuffle._fitting.boosters.cat import CatBoost
from optuna_reshuffle._fitting.boosters.lgbm import LightGBM
from optuna_reshuffle._fitting.boosters.xgb import XGBoost
from optuna_reshuffle._fitting.models import library
from optuna_reshuffle._fitting.rules import Rules

_KINDS: dict[str | None, type[Booster]] = {
    "xgboost": XGBoost,
    "lightgbm": LightGBM,
    "catboost": CatBoost,
}


def adapter(model: Any, arguments: Arguments, rules: Rules) -> Booster | None:
    """Return the adapter if the model is a booster that has been given nothing to stop on."""
    kind = _KINDS.get(library(model))
    if kind is None or any(arguments.get(name) is not None for name in ("eval_set", "eval_X")):
        return None
    return kind(model, arguments, rules)
