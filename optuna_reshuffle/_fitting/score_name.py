"""What an estimator's own `score` measures."""

from typing import Any

from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier, is_regressor
from sklearn.neighbors import KNeighborsClassifier

from optuna_reshuffle._fitting.models import last_step, library

_KNOWN = {
    ClassifierMixin.score: "accuracy",
    KNeighborsClassifier.score: "accuracy",
    RegressorMixin.score: "R²",
}


def score_name(model: Any) -> str | None:
    """Return the metric's name, or None if the estimator defines `score` in its own way."""
    score = getattr(type(last_step(model)), "score", None)
    if (
        library(last_step(model)) == "catboost"
        and score
        and score.__module__.startswith("catboost")
    ):
        return "accuracy" if is_classifier(model) else "R²" if is_regressor(model) else None
    return _KNOWN.get(score)
