"""Target encoding that follows the search's split."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import TargetEncoder

from optuna_reshuffle._resampling.schemes import Indices


class PartedTargetEncoder(TransformerMixin, BaseEstimator):
    """Encodes each training row by the mean targets in the other `parts` of the training rows.

    scikit-learn's own folds are shuffled. A row would then be encoded by its own entity or its own
    day, and the model would trust the encoding more than new rows deserve.
    """

    def __init__(self, parts: Indices, n_outputs: int) -> None:
        self.parts, self.n_outputs = parts, n_outputs

    def fit(self, X: Any, y: Any) -> "PartedTargetEncoder":
        self.encoders_ = self._fitted(X, y)
        return self

    def fit_transform(self, X: Any, y: Any) -> Any:
        encoded = self.fit(X, y).transform(X)
        for held in (self.parts == part for part in np.unique(self.parts)):
            if not held.all():
                own = self._fitted(X[~held], y[~held])
                encoded[held] = np.hstack([encoder.transform(X[held]) for encoder in own])
        return encoded

    def transform(self, X: Any) -> Any:
        return np.hstack([encoder.transform(X) for encoder in self.encoders_])

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        return np.concatenate([own.get_feature_names_out(input_features) for own in self.encoders_])

    def _fitted(self, X: Any, y: Any) -> list[TargetEncoder]:
        """Each class gets an encoder of its own, since a part may lack some."""
        targets = [y] if self.n_outputs == 1 else [y == k for k in range(self.n_outputs)]
        return [TargetEncoder(target_type="continuous").fit(X, 1.0 * own) for own in targets]
