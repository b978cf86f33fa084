"""What an estimator's own `score` measures."""

from typing import Any

from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.neighbors import KNeighborsClassifier

from optuna_reshuffle._fitting.models import last_step

_KNOWN = {
    ClassifierMixin.score: "accuracy",
    KNeighborsClassifier.score: "accuracy",
    RegressorMixin.score: "R²",
}


def score_name(model: Any) -> str | None:
    """Return the metric's name, or None if the estimator defines `score` in its own way."""
    return _KNOWN.get(getattr(type(last_step(model)), "score", None))
