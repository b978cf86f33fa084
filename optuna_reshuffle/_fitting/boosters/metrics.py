"""Which of a boosting library's own metrics ranks rounds as a scorer does."""

import re
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer

from optuna_reshuffle._fitting.models import library
from optuna_reshuffle._fitting.rules import Rules

# By scorer: the names in XGBoost, LightGBM and CatBoost. A native metric costs less than calling
# the scorer. Each entry needs a test that both choose the same round, with weights too.
_Table = dict[str, tuple[str | None, str | None, str | None]]
_SQUARED = ("rmse", "l2", "RMSE")
_AUC = ("auc", "auc", "AUC")
_LOG_LOSS, OTHER = "neg_log_loss", "other"
_REGRESSION: _Table = {
    "r2": _SQUARED,
    "neg_mean_squared_error": _SQUARED,
    "neg_root_mean_squared_error": _SQUARED,
    "neg_mean_absolute_error": ("mae", "l1", "MAE"),
    "d2_absolute_error_score": ("mae", "l1", "MAE"),
    "neg_mean_absolute_percentage_error": ("mape", None, None),  # the others divide by 1 at least
    "neg_mean_poisson_deviance": ("poisson-nloglik", "poisson", None),
    "neg_mean_gamma_deviance": ("gamma-deviance", "gamma_deviance", None),
}
_MULTICLASS: _Table = {
    _LOG_LOSS: ("mlogloss", "multi_logloss", "MultiClass"),
    "accuracy": ("merror", "multi_error", "Accuracy"),
    "f1_micro": ("merror", "multi_error", "Accuracy"),
    "balanced_accuracy": ("merror", "multi_error", None),  # on rows weighted to balance
}
_BINARY: _Table = {
    _LOG_LOSS: ("logloss", "binary_logloss", "Logloss"),
    "accuracy": ("error", "binary_error", "Accuracy"),
    "f1_micro": ("error", "binary_error", "Accuracy"),
    "balanced_accuracy": ("error", "binary_error", "BalancedAccuracy"),
    **{f"roc_auc{kind}": _AUC for kind in ("", "_ovr", "_ovo", "_ovr_weighted", "_ovo_weighted")},
    "neg_brier_score": ("rmse", "l2", "BrierScore"),
    "average_precision": (None, "average_precision", None),
}
# Stored format 2 also took these for the scorer, and left log loss to the library's default.
_SECOND_FORMAT: _Table = {
    _LOG_LOSS: (None, None, None),
    "neg_median_absolute_error": (None, None, "MedianAbsoluteError"),
    "roc_auc_ovr_weighted": ("auc", None, None),  # for more than two classes
    "average_precision": ("aucpr", "average_precision", "PRAUC"),
    "f1": (None, None, "F1"),
    "f1_macro": (None, None, "TotalF1:average=Macro"),
    "f1_weighted": (None, None, "TotalF1:average=Weighted"),
    "matthews_corrcoef": (None, None, "MCC"),
}
_ABOUT_LABEL_1 = ("average_precision", "f1")  # the libraries' metrics are about the greater label
_COLUMNS: dict[str | None, int] = {"xgboost": 0, "lightgbm": 1, "catboost": 2}


def scorer_name(scorer: Any, model: Any) -> str:
    """Return the name above of a scorer, also of one from `make_scorer`. None is `model.score`."""
    if scorer is None:
        origin = model.score.__module__ if hasattr(model, "score") else ""
        if origin.partition(".")[0] not in ("sklearn", *_COLUMNS):
            return OTHER
        return "accuracy" if is_classifier(model) else "r2"
    names = _REGRESSION | _BINARY | _SECOND_FORMAT
    return next((name for name in names if _essence(get_scorer(name)) == _essence(scorer)), OTHER)


def native_metric(scorer: str, model: Any, y: Any, y_stop: Any, rules: Rules) -> str | None:
    """Return the library's equal of a named scorer for this target, if it has one."""
    if np.shape(y)[1:] not in ((), (1,)):
        return None
    table, params = _REGRESSION, model.get_params()
    classes = np.unique(np.asarray(y)).tolist() if is_classifier(model) else []
    if classes:
        objective = str(params.get("objective") or params.get("loss_function"))
        column_per_class = re.search("multi|softmax|ov[ar]", objective, re.IGNORECASE)
        if len(np.unique(np.asarray(y_stop))) < 2 or (len(classes) == 2 and column_per_class):
            return None
        table = _BINARY if len(classes) == 2 else _MULTICLASS
    if scorer in _ABOUT_LABEL_1 and classes[1:] != [1]:
        scorer = OTHER
    column = _COLUMNS[library(model)]
    if not rules.follows_exactly:
        return _in_second_format(scorer, table, column, params)
    return table[scorer][column] if scorer in table else None


def _in_second_format(scorer: str, table: _Table, column: int, params: Any) -> str | None:
    names = (table | _SECOND_FORMAT).get(scorer)
    if table is _BINARY and scorer.startswith("roc_auc"):
        names = _AUC
    elif table is not _REGRESSION and "median" in scorer:
        names = None
    # These tilt the training loss but not the stopping one, which then rises from the start.
    tilted = params.get("scale_pos_weight") not in (None, 1) or params.get("is_unbalance")
    otherwise = _AUC[column] if tilted and table is _BINARY and scorer != _LOG_LOSS else None
    return (names[column] if names else None) or otherwise


def moves_in_steps(metric: str) -> bool:
    """Whether a native metric counts labels, and so stays level until one of them changes."""
    return "error" in metric or "Accuracy" in metric


def _essence(scorer: Any) -> str:
    """Describe a scorer: its metric, direction, options, and whether it takes labels or margins."""
    margins = r"response_method=(\(.*?\)|\[.*?\]|'predict_proba'|'decision_function')"
    return re.sub(f"{margins}|, pos_label=(None|1)(?=[,)])|, average=binary", "", repr(scorer))
