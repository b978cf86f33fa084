"""What our own two kinds of model share: from their margins to scikit-learn's methods."""

from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_is_fitted

_AT_ONCE = (
    128  # So many rows are predicted together, which keeps the work in the processor's cache.
)


class OwnModel(BaseEstimator):
    def margins(self, X: Any) -> Any:
        """Return a column for each class, before the softmax, or one column of predictions."""
        raise NotImplementedError

    def columns_of(self, y: Any) -> Any:
        """Return the target as columns that `margins` has, in the course of `fit`."""
        return np.reshape(y, (-1, 1))

    def all_margins(self, X: Any) -> Any:
        parts = [self.margins(X[rows]) for rows in gen_batches(X.shape[0], _AT_ONCE)]
        return np.concatenate(parts, dtype=float)


class OwnClassifier(ClassifierMixin, OwnModel):
    def columns_of(self, y: Any) -> Any:
        self.classes_ = np.unique(y)
        return np.equal.outer(y, self.classes_)

    def predict_proba(self, X: Any) -> Any:
        check_is_fitted(self)
        return softmax(self.all_margins(X), axis=1)

    def predict(self, X: Any) -> Any:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class OwnRegressor(RegressorMixin, OwnModel):
    def predict(self, X: Any) -> Any:
        check_is_fitted(self)
        return self.all_margins(X)[:, 0]
