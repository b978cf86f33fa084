"""What the network and the kernel model share: from margins to scikit-learn's methods."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from optuna_reshuffle._averaging.direct import softmax

# So many rows are predicted together, which keeps the work in the processor's cache.
_AT_ONCE = 128


class MarginModel(BaseEstimator):
    def margins(self, X: Any) -> Any:
        """Return a column for each class, before the softmax, or one column of predictions."""
        raise NotImplementedError

    def columns_of(self, y: Any) -> Any:
        """Return the target as columns that `margins` has, in the course of `fit`."""
        return np.reshape(y, (-1, 1))

    def answer(self, margins: Any) -> Any:
        """Return the probabilities or the predictions that these margins stand for."""
        return margins[:, 0]

    def _answers(self, X: Any) -> Any:
        parts = [self.margins(X[at : at + _AT_ONCE]) for at in range(0, X.shape[0], _AT_ONCE)]
        return self.answer(np.concatenate(parts, dtype=float))


class MarginClassifier(ClassifierMixin, MarginModel):
    def columns_of(self, y: Any) -> Any:
        self.classes_ = np.unique(y)
        return np.equal.outer(y, self.classes_)

    def answer(self, margins: Any) -> Any:
        return softmax(margins)

    def predict_proba(self, X: Any) -> Any:
        return self._answers(X)

    def predict(self, X: Any) -> Any:
        return self.classes_[self._answers(X).argmax(axis=1)]


class MarginRegressor(RegressorMixin, MarginModel):
    def predict(self, X: Any) -> Any:
        return self._answers(X)
