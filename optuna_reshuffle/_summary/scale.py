"""Scores as users say them: "RMSE 159 ± 6" for a `neg_mean_squared_error` of -25,240."""

import math
import re
from typing import Any, NamedTuple

import numpy as np

from optuna_reshuffle._summary.text import formatted, with_error

_NAMES = {
    "mean_squared_error": "RMSE",
    "root_mean_squared_error": "RMSE",
    "mean_squared_log_error": "RMSLE",
    "root_mean_squared_log_error": "RMSLE",
    "mean_absolute_error": "MAE",
    "mean_absolute_percentage_error": "MAPE",
    "brier_score": "Brier score",
    "mean_poisson_deviance": "Poisson deviance",
    "roc_auc": "AUC",
    "r2": "R²",
}
_SQUARES = "mean_squared_error", "mean_squared_log_error"  # These are said as their roots.
# Finds "cost" in a description such as "make_scorer(functools.partial(<function Shop.cost>, 3))".
_WRAPPED = re.compile(
    r"(?:make_scorer\(|(?:functools\.)?partial\()+<?(?:function |bound method )?"
    r"(?:[\w<>]+\.)*<?(\w+)"
)


class Scale(NamedTuple):
    """How one scorer's values are shown. Everything else keeps scikit-learn's sign.

    Attributes:
        is_loss: Whether a score is minus a loss, so that the loss is shown.
        is_square: Whether the root of that loss is shown.
    """

    name: str = "score"
    is_loss: bool = False
    is_square: bool = False

    @classmethod
    def of(cls, metric: str) -> "Scale":
        """`metric` is a scorer's name, or how a study describes it."""
        name, is_loss = metric.removeprefix("neg_"), metric.startswith("neg_")
        if wrapped := _WRAPPED.match(metric):
            name = wrapped[1]
            is_loss = metric.startswith("make_scorer(") and "greater_is_better=False" in metric
        if name in ("lambda", "<lambda>"):
            name = "loss" if is_loss else "score"
        plain = name.replace("_", " ") if is_loss else name
        return cls(_NAMES.get(name, plain), is_loss, is_loss and name in _SQUARES)

    def value(self, score: Any) -> Any:
        """Return a score, or an array of them, as it is shown."""
        value = 0.0 - score if self.is_loss else score
        return np.sign(value) * np.sqrt(np.abs(value)) if self.is_square else value

    def change(self, score: float, gain: float) -> float:
        """Return how the shown value moves when this score gains so much."""
        return float(self.value(score + gain) - self.value(score))

    def error(self, score: float, std_error: float) -> float:
        return abs(self.change(score - std_error / 2, std_error)) if std_error > 0 else math.nan

    def number(self, score: float, std_error: float = math.nan) -> str:
        """Return the value alone, with the digits that the error makes meaningful."""
        return formatted(float(self.value(score)), self.error(score, std_error))

    def estimate(self, score: float, std_error: float) -> str:
        return with_error(float(self.value(score)), self.error(score, std_error))

    def said(self, score: float, std_error: float = math.nan) -> str:
        return f"{self.name} {self.estimate(score, std_error)}"
