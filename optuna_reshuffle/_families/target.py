"""What is to be predicted, and by which loss. The target of numbers is in `amounts.py`."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, TypeVar

import numpy as np
from sklearn.metrics import log_loss

from optuna_reshuffle._averaging.combine import relabelled
from optuna_reshuffle._fitting.wrappers import for_numbered_classes

T = TypeVar("T")

# The losses that models train on. The first two are those that every family can follow.
LOG_LOSS, SQUARED = "log loss", "squared error"
QUANTILE, TWEEDIE, PERCENTAGE = "pinball loss", "Tweedie deviance", "percentage error"


class Target(ABC):
    """Models are fitted on `encoded` values, and `finished` gives them the user's back.

    Attributes:
        scoring: The default scorer.
        loss: What models train and stop on.
        level: The quantile of a pinball loss, or the power of a Tweedie deviance.
        n_outputs: How many numbers a model computes for each row.
        is_constant: Whether there is only one class.
    """

    scoring: ClassVar[Any]
    loss: str
    level: float = 0.0
    n_outputs, is_constant = 1, False

    @abstractmethod
    def pick(self, for_classes: T, for_numbers: T) -> T:
        """Return the one that suits this target, such as one of a library's two estimators."""

    @abstractmethod
    def row_losses(self, model: Any, X: Any, y: Any) -> Any:
        """Return each row's loss under a model of the encoded values."""

    @property
    def description(self) -> str:
        """The loss in words."""
        return self.loss

    def following(self, scoring: Any, X: Any, y: Any) -> "Target":
        """Return the target whose loss is that of this scorer, if there is one."""
        return self

    def for_monotone(self) -> "Target":
        """Return the nearest target for which some family can keep an order."""
        return self

    def within(self, y: Any) -> "Target":
        """Return the target of a model that is trained on only these values."""
        return self

    def covers(self, y: Any) -> Any:
        """Return which of these values a model of this target can predict."""
        return np.ones(len(y), dtype=bool)

    def encoded(self, y: Any) -> Any:
        return y

    @abstractmethod
    def prepared(self, model: Any, *, rescale: bool) -> Any:
        """Adapt an unfitted model. Without `rescale`, its settings are in the target's own unit."""

    def finished(self, model: Any, whole: Any) -> Any:
        """Return a fitted model as one of the `whole` target, of which this one is a part."""
        return model

    def unwrapped(self, model: Any) -> Any:
        """Undo `finished`."""
        return model


class _LogLoss:
    """scikit-learn's `"neg_log_loss"`, but also for rows among which some class is missing."""

    standard_name = "neg_log_loss"

    def __call__(self, model: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        options = {"labels": model.classes_, "sample_weight": sample_weight}
        return -float(log_loss(y, model.predict_proba(X), **options))

    def __repr__(self) -> str:
        return self.standard_name


class Classes(Target):
    """Labels, in sorted order. Models learn their numbers, which is all that XGBoost takes."""

    scoring, loss = _LogLoss(), LOG_LOSS

    def __init__(self, labels: Any) -> None:
        self.labels, self.n_outputs = labels, len(labels) if len(labels) > 2 else 1
        self.is_constant = len(labels) == 1

    def pick(self, for_classes: T, for_numbers: T) -> T:
        return for_classes

    def row_losses(self, model: Any, X: Any, y: Any) -> Any:
        return -np.log(model.predict_proba(X)[np.arange(len(y)), y] + 1e-9)

    def within(self, y: Any) -> "Classes":
        return Classes(np.unique(y))

    def covers(self, y: Any) -> Any:
        return np.isin(y, self.labels)

    def encoded(self, y: Any) -> Any:
        return np.searchsorted(self.labels, y)

    def prepared(self, model: Any, *, rescale: bool) -> Any:
        return for_numbered_classes(model, self.labels)

    def finished(self, model: Any, whole: Any) -> Any:
        return relabelled(model, self.labels, whole.labels)

    def unwrapped(self, model: Any) -> Any:
        return model.named_estimators_["model"]
