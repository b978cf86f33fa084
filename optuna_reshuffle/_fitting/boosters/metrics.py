"""Which of a boosting library's own metrics ranks rounds as a scorer does."""

import re
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer

from optuna_reshuffle._fitting.models import library

# By scorer: the names in XGBoost, LightGBM and CatBoost. Native metrics cost little, whereas
# calling the scorer in every round would cost more than the round. Log loss is their default.
_Table = dict[str, tuple[str | None, str | None, str | None]]
_SQUARED = ("rmse", "l2", "RMSE")
_AUC = ("auc", "auc", "AUC")
_LOG_LOSS, _OTHER = "neg_log_loss", "other"
_REGRESSION: _Table = {
    "r2": _SQUARED,
    "neg_mean_squared_error": _SQUARED,
    "neg_root_mean_squared_error": _SQUARED,
    "neg_mean_absolute_error": ("mae", "l1", "MAE"),
    "d2_absolute_error_score": ("mae", "l1", "MAE"),
    "neg_mean_absolute_percentage_error": ("mape", None, None),  # the others divide by 1 at least
    "neg_median_absolute_error": (None, None, "MedianAbsoluteError"),
    "neg_mean_poisson_deviance": ("poisson-nloglik", "poisson", None),
    "neg_mean_gamma_deviance": ("gamma-deviance", "gamma_deviance", None),
}
_MULTICLASS: _Table = {
    "accuracy": ("merror", "multi_error", "Accuracy"),
    "f1_micro": ("merror", "multi_error", "Accuracy"),
    "balanced_accuracy": ("merror", "multi_error", None),  # on rows weighted to balance
    "roc_auc_ovr_weighted": ("auc", None, None),
    "f1_macro": (None, None, "TotalF1:average=Macro"),
    "f1_weighted": (None, None, "TotalF1:average=Weighted"),
    "matthews_corrcoef": (None, None, "MCC"),
}
_BINARY: _Table = {
    **_MULTICLASS,
    "accuracy": ("error", "binary_error", "Accuracy"),
    "f1_micro": ("error", "binary_error", "Accuracy"),
    "balanced_accuracy": ("error", "binary_error", "BalancedAccuracy"),
    **{f"roc_auc{kind}": _AUC for kind in ("", "_ovr", "_ovo", "_ovr_weighted", "_ovo_weighted")},
    "neg_brier_score": ("rmse", "l2", "BrierScore"),
}
# These are about the label 1, and the libraries' are about the greater label.
_LAST_IS_POSITIVE: _Table = {
    "average_precision": ("aucpr", "average_precision", "PRAUC"),
    "f1": (None, None, "F1"),
}
_COLUMNS: dict[str | None, int] = {"xgboost": 0, "lightgbm": 1, "catboost": 2}


def scorer_name(scorer: Any, model: Any) -> str:
    """Return the name above of a scorer, also of one from `make_scorer`. None is `model.score`."""
    if scorer is None:
        origin = model.score.__module__ if hasattr(model, "score") else ""
        if origin.partition(".")[0] not in ("sklearn", *_COLUMNS):
            return _OTHER
        return "accuracy" if is_classifier(model) else "r2"
    names = *_REGRESSION, *_BINARY, *_LAST_IS_POSITIVE, _LOG_LOSS
    return next((name for name in names if _essence(get_scorer(name)) == _essence(scorer)), _OTHER)


def native_metric(scorer: str | None, model: Any, y: Any, y_stop: Any) -> str | None:
    """Return the library's equal of a named scorer for this target, if it has one."""
    if scorer is None or np.shape(y)[1:] not in ((), (1,)):
        return None
    table, column, otherwise = _REGRESSION, _COLUMNS[library(model)], None
    if is_classifier(model):
        classes = np.unique(np.asarray(y)).tolist()
        params = model.get_params()
        objective = str(params.get("objective") or params.get("loss_function"))
        column_per_class = re.search("multi|softmax|ov[ar]", objective, re.IGNORECASE)
        if len(np.unique(np.asarray(y_stop))) < 2 or (len(classes) == 2 and column_per_class):
            return None
        table = _BINARY if len(classes) == 2 else _MULTICLASS
        if len(classes) == 2 and classes[1] == 1:
            table = table | _LAST_IS_POSITIVE
        # These tilt the training loss but not the stopping one, which then rises from the start.
        tilted = params.get("scale_pos_weight") not in (None, 1) or params.get("is_unbalance")
        if tilted and len(classes) == 2 and scorer != _LOG_LOSS:
            otherwise = _AUC[column]
    return (table[scorer][column] if scorer in table else None) or otherwise


def _essence(scorer: Any) -> str:
    """A scorer's metric, direction and options, and whether it judges labels or margins."""
    margins = r"response_method=(\(.*?\)|\[.*?\]|'predict_proba'|'decision_function')"
    return re.sub(f"{margins}|, pos_label=(None|1)(?=[,)])|, average=binary", "", repr(scorer))
