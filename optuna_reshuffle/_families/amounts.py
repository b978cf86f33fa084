"""Targets that are numbers: their losses, the scale on which models learn them, and their range."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import TransformedTargetRegressor
from sklearn.metrics import get_scorer

from optuna_reshuffle._averaging.scorer import stand_in
from optuna_reshuffle._families.target import PERCENTAGE, QUANTILE, SQUARED, TWEEDIE, T, Target
from optuna_reshuffle._fitting.scoring import optional, standard_name
from optuna_reshuffle._utils.units import spread

_FAR = 1000  # `float32` would blur a target that is this many spreads away from zero.
# A deviance needs predictions above 0, so they are this share of the mean or more.
_LEAST_MEAN = 1e-3
_MOST_GROWTH = 10  # A model of logarithms predicts at most this many times the largest target.
_SMALL = 0.01  # Under percentage errors, this quantile of the target becomes 1.
_TRIES = 30  # A scorer is recognised by its scores for so many sets of made-up predictions.
_TRUTH = np.geomspace(2, 2000, _TRIES)  # These are their made-up targets.
_UNITS = 1, 0.001  # It is tried in both units, since Huber's loss, say, is absolute only in one.
_ALIKE = 0.999  # Those must correlate this well with the scores of one of our losses.


@dataclass(frozen=True)
class Amounts(Target):
    """Numbers. If `logarithmic`, the loss is that of the logarithm of one plus the target."""

    loss: str = SQUARED
    level: float = 0.0
    logarithmic: bool = False
    scoring = "neg_mean_squared_error"

    def pick(self, for_classes: T, for_numbers: T) -> T:
        return for_numbers

    def row_losses(self, model: Any, X: Any, y: Any) -> Any:
        return self.errors(y, model.predict(X))

    def prepared(self, model: Any, *, rescale: bool) -> Any:
        scale = TargetScale(self.loss, self.logarithmic, rescale)
        return TransformedTargetRegressor(model, transformer=scale, check_inverse=False)

    def following(self, scoring: Any, X: Any, y: Any) -> "Amounts":
        """A scorer may be anyone's function, so it is known by what it does and not by its name."""
        if standard_name(scoring) == "neg_median_absolute_error":
            return Amounts(QUANTILE, 0.5)
        found, rows = Amounts(), X[np.arange(_TRIES) % len(y)]
        with optional("recognise the scorer"):
            likeness = np.min([_likeness(scoring, rows, unit) for unit in _UNITS], axis=0)
            if likeness.max() > _ALIKE:
                found = _KNOWN[likeness.argmax()]
        if found.loss == TWEEDIE or found.logarithmic:  # these take only some targets
            try:
                _score(scoring, rows, y.min() + _TRUTH - _TRUTH[0], _TRUTH)
            except ValueError as error:
                raise ValueError(
                    f"The scorer cannot score the target {y.min():g}: {error}"
                ) from None
        return found

    def for_monotone(self) -> "Amounts":
        """No booster keeps an order under percentage errors, and the median comes closest."""
        return Amounts(QUANTILE, 0.5) if self.loss == PERCENTAGE else self

    def errors(self, y: Any, predicted: Any) -> Any:
        """Return each row's loss, on the scale that models learn."""
        if self.loss == QUANTILE:
            return (y - predicted) * (self.level - (y < predicted))
        if self.loss == PERCENTAGE:
            return np.abs(y - predicted) / np.maximum(np.abs(y), 1)
        if self.loss == TWEEDIE:  # without the term that no prediction changes
            power, predicted = self.level, np.maximum(predicted, _LEAST_MEAN)
            return predicted ** (1 - power) * (predicted / (2 - power) - y / (1 - power))
        return (y - predicted) ** 2

    @property
    def description(self) -> str:
        if self.loss in (QUANTILE, TWEEDIE):
            return f"{self.loss} at {self.level:g}"
        return "squared logarithmic error" if self.logarithmic else self.loss


# The boosters need a Tweedie power strictly between 1 (Poisson) and 2 (gamma).
_POWERS = 1.01, *(np.arange(21, 40) / 20), 1.99
_KNOWN = (
    Amounts(),
    Amounts(logarithmic=True),
    Amounts(PERCENTAGE),
    *(Amounts(TWEEDIE, float(power)) for power in _POWERS),
    *(Amounts(QUANTILE, step / 200) for step in range(1, 200)),
    *(Amounts(QUANTILE, level) for level in (0.001, 0.002, 0.998, 0.999)),
)


def _likeness(scoring: Any, X: Any, unit: float) -> Any:
    """Return how closely the scores of made-up predictions follow each known loss, or its root."""
    tries = _TRUTH * np.random.default_rng(0).lognormal(0, 0.7, (_TRIES, _TRIES))
    scores = np.array([_score(scoring, X, unit * _TRUTH, unit * values) for values in tries])
    logs = np.log1p(unit * _TRUTH), np.log1p(unit * tries)
    losses = [own.errors(*(logs if own.logarithmic else (_TRUTH, tries))) for own in _KNOWN]
    alike = np.corrcoef([-scores, -scores * np.abs(scores)], np.mean(losses, axis=2))
    return alike[:2, 2:].max(axis=0)


def _score(scoring: Any, X: Any, y: Any, predicted: Any) -> float:
    return float(get_scorer(scoring)(stand_in(X, "predict", predicted, np.empty(0)), X, y))


class TargetScale(TransformerMixin, BaseEstimator):
    """Brings a target to the scale that suits its loss, and predictions back into its range.

    A target that is never negative gets no negative prediction. Without `rescale`, the target keeps
    its unit, since the settings of a user's own estimator are in that.
    """

    def __init__(
        self, loss: str = SQUARED, logarithmic: bool = False, rescale: bool = True
    ) -> None:
        self.loss, self.logarithmic, self.rescale = loss, logarithmic, rescale

    def fit(self, y: Any, unused: Any = None) -> Self:
        y = np.ravel(y).astype(float)
        self.in_logs_ = self.logarithmic and self.rescale
        self.least_, self.most_ = 0.0 if y.min() >= 0 else -np.inf, np.inf
        if self.loss == TWEEDIE or self.in_logs_:
            self.most_ = _MOST_GROWTH * (np.abs(y).max() or 1)
        if self.loss == TWEEDIE:
            self.least_ = min(_LEAST_MEAN * y.mean(), y.min() or np.inf) or _LEAST_MEAN
        self.centre_, self.unit_ = self._centre_and_unit(np.log1p(y) if self.in_logs_ else y)
        return self

    def transform(self, y: Any) -> Any:
        return ((np.log1p(y) if self.in_logs_ else y) - self.centre_) / self.unit_

    def inverse_transform(self, values: Any) -> Any:
        return self.unscaled(values)

    def unscaled(self, values: Any) -> Any:
        values = values.astype(float) * self.unit_ + self.centre_
        if self.in_logs_:
            values = np.exp(np.minimum(values, np.log1p(self.most_))) - 1
        return np.minimum(np.maximum(values, self.least_), self.most_)

    def _centre_and_unit(self, y: Any) -> tuple[float, float]:
        mean, scatter = float(y.mean()), float(np.nan_to_num(spread(y)))
        if not self.rescale:
            return mean if abs(mean) > _FAR * scatter > 0 else 0.0, 1.0
        if self.loss == TWEEDIE:
            return 0.0, mean or 1.0
        if self.loss == PERCENTAGE:  # the boosters divide errors by the target, but by 1 at least
            return 0.0, float(np.quantile(np.abs(y[y != 0]), _SMALL)) if y.any() else 1.0
        return mean, scatter or 1.0
