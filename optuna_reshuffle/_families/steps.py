"""Steps that fill gaps and scale columns, for the models that need that.

Each `transform` is a few operations on whole arrays, so that it is quick for a single row too.
"""

from collections.abc import Sequence
from typing import Any, Self

import joblib
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import gen_batches

ONE_HOT = 20  # Only the commonest so many levels of a category get a column of their own.
_SAMPLE = 20_000  # Medians, scales and quantiles are taken from this many rows.
_BLOCK = 10_000  # Training rows are transformed in blocks of this many.
_FURTHEST = 4  # Tamed numbers approach this many standard deviations, and never pass it.
_OF_TRAINING = "parts", "random_state"  # These arguments do not change what `transform` gives.


def sample(X: Any) -> Any:
    return X[:: X.shape[0] // _SAMPLE + 1]


class Step(BaseEstimator):
    """A transformer from a dense matrix to a dense matrix, whatever `transform_output` says.

    Attributes:
        signature_: It is the same for steps that have learnt the same, so members can share them.
    """

    def learn(self, X: Any, y: Any) -> Any:
        """Fit. Return the training rows' own output, if that is not what `transform` gives."""
        raise NotImplementedError

    def transform(self, X: Any) -> Any:
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None) -> Self:
        self._fit(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        own = self._fit(X, y)
        return self._in_blocks(X) if own is None else own

    def _in_blocks(self, X: Any) -> Any:
        """Transform a block at a time. All rows at once would need several times the memory."""
        first = self.transform(X[:1])
        result = np.empty((len(X), first.shape[1]), first.dtype)
        for rows in gen_batches(len(X), _BLOCK):
            result[rows] = self.transform(X[rows])
        return result

    def _fit(self, X: Any, y: Any) -> Any:
        own, self.signature_ = self.learn(X, y), ""
        # Private attributes are scikit-learn's own, and differ from fit to fit.
        public = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        learnt = {name: value for name, value in public.items() if name not in _OF_TRAINING}
        self.signature_ = joblib.hash([type(self).__name__, learnt])
        return own

    def set_output(self, *, transform: str | None = None) -> Self:
        return self


class Filled(Step):
    """Puts medians into gaps, and adds a column that marks the gaps of each of `marked`.

    The gaps of the `spared` columns stay.
    """

    def __init__(self, marked: Sequence[int] = (), spared: Sequence[int] = ()) -> None:
        self.marked, self.spared = marked, spared

    @property
    def n_added(self) -> int:
        return len(self.marked)

    def learn(self, X: Any, y: Any) -> None:
        known = (column[~np.isnan(column)] for column in sample(X).T)
        self.medians_ = np.array([np.median(own) if len(own) else 0 for own in known], X.dtype)
        self.medians_[list(self.spared)] = np.nan
        self.marked_ = np.array(self.marked, dtype=np.int64)

    def transform(self, X: Any) -> Any:
        gaps = np.isnan(X)
        marks = gaps[:, self.marked_].astype(X.dtype)
        return np.concatenate([np.where(gaps, self.medians_, X), marks], axis=1)


class Scaled(Step):
    """Gives common levels a column each, and all other columns a mean of 0 and a spread of 1.

    Args:
        categories: The columns that hold codes. Only these may have gaps.
        numbers: With "plain" they are only scaled. "tamed" also draws in the furthest values, and
            "squashed" first takes numbers far from the median nearly as their logarithms.
    """

    def __init__(
        self, categories: Sequence[int] = (), numbers: str = "tamed", dtype: str = "float32"
    ) -> None:
        self.categories, self.numbers, self.dtype = categories, numbers, dtype

    def learn(self, X: Any, y: Any) -> None:
        X = sample(X)
        levels = [(j, code) for j in self.categories for code in _commonest(X[:, j])]
        self.level_columns_ = np.array([j for j, _ in levels], dtype=np.int64)
        self.level_codes_ = np.array([code for _, code in levels], dtype=X.dtype)
        self.number_columns_ = np.setdiff1d(np.arange(X.shape[1]), self.categories)
        values = X[:, self.number_columns_].astype(float)
        low, self.medians_, high = np.quantile(values, [0.25, 0.5, 0.75], axis=0)
        self.widths_ = np.where(high > low, high - low, _spreads(values))
        values = self._squashed(values)
        self.means_, self.spreads_ = values.mean(axis=0), _spreads(values)

    def transform(self, X: Any) -> Any:
        values = self._squashed(X[:, self.number_columns_].astype(float))
        values = (values - self.means_) / self.spreads_
        if self.numbers != "plain":
            values = values / np.sqrt(1 + values * values / _FURTHEST**2)
        levels = X[:, self.level_columns_] == self.level_codes_
        return np.concatenate([values.astype(self.dtype), levels.astype(self.dtype)], axis=1)

    def _squashed(self, values: Any) -> Any:
        if self.numbers != "squashed":
            return values
        values = (values - self.medians_) / self.widths_
        return np.sign(values) * np.log(1 + np.abs(values))


def _commonest(codes: Any) -> Any:
    levels, counts = np.unique(codes[~np.isnan(codes)], return_counts=True)
    return levels[np.argsort(-counts, kind="stable")[:ONE_HOT]]


def _spreads(values: Any) -> Any:
    return np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 1)


class Pieces(Step):
    """Cuts each column at its quantiles, and adds how far a value reaches into each piece.

    A model can then give each part of a column's range its own slope (Gorishniy et al., 2022).

    Args:
        count: The most pieces of one column.
        most: The most pieces of all columns together.
        height: How far a piece's own column rises.

    Attributes:
        columns_: The column of each piece.
    """

    def __init__(self, count: int = 8, most: int = 640, height: float = 1.0) -> None:
        self.count, self.most, self.height = count, most, height

    def learn(self, X: Any, y: Any) -> None:
        X = sample(X)
        varied = [j for j, column in enumerate(X.T) if len(np.unique(column)) > 2]
        shares = np.linspace(0, 1, min(self.count, self.most // max(len(varied), 1)) + 1)
        edges = {j: np.unique(np.quantile(X[:, j], shares, method="nearest")) for j in varied}
        edges = {j: own for j, own in edges.items() if len(own) > 2}
        self.columns_ = np.array([j for j, own in edges.items() for _ in own[1:]], dtype=np.int64)
        self.starts_ = np.array([x for own in edges.values() for x in own[:-1]], X.dtype)
        ends = np.array([x for own in edges.values() for x in own[1:]], X.dtype)
        self.slopes_ = self.height / np.maximum(ends - self.starts_, 1e-6)
        self.means_ = self._reach(X).mean(axis=0)

    def transform(self, X: Any) -> Any:
        return np.concatenate([X, self._reach(X) - self.means_], axis=1)

    def _reach(self, X: Any) -> Any:
        reach = np.take(X, self.columns_, axis=1)
        reach -= self.starts_
        reach *= self.slopes_
        return np.clip(reach, 0, self.height, out=reach)
