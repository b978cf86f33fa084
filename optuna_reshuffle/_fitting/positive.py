"""Tell scorers of two classes which one is positive, where scikit-learn would not know."""

from typing import Any

import numpy as np
from sklearn import metrics

_OF_LABELS = "f1", "precision", "recall", "jaccard"
_METRICS: dict[str, tuple[Any, dict[str, Any]]] = {
    **{name: (getattr(metrics, f"{name}_score"), {}) for name in _OF_LABELS},
    "average_precision": (
        metrics.average_precision_score,
        {"response_method": ("decision_function", "predict_proba")},
    ),
    "neg_brier_score": (
        metrics.brier_score_loss,
        {"response_method": "predict_proba", "greater_is_better": False},
    ),
}


def positive_class(y: Any, pos_label: Any = None) -> Any:
    """Return `pos_label`, or by default 1 if that is a class, and otherwise the rarer class."""
    classes, counts = np.unique(y, return_counts=True)
    labels = classes.tolist()
    if pos_label is not None and pos_label not in labels:
        raise ValueError(f"pos_label={pos_label!r} is none of the classes {labels}.")
    wanted = 1 if pos_label is None else pos_label
    return labels[labels.index(wanted) if wanted in labels else counts.argmin()]


def with_positive_class(scoring: Any, y: Any, pos_label: Any = None) -> Any:
    """Turn a scorer's name into a scorer of that class, if it needs a class."""
    if pos_label is not None and not isinstance(scoring, str):
        raise TypeError("pos_label goes with a scorer's name. Otherwise pass it to make_scorer.")
    if not isinstance(scoring, str) or scoring not in _METRICS or len(np.unique(y)) != 2:
        return scoring
    if (positive := positive_class(y, pos_label)) == 1:
        return scoring
    metric, options = _METRICS[scoring]
    return metrics.make_scorer(metric, pos_label=positive, **options)
