"""Steps that add columns: the mean targets of levels, and combinations of two columns."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

from optuna_reshuffle._families.steps import Step

_PARTS = 5  # Without given parts, the training rows are dealt into this many.
_GAP = -0.123456789  # This value stands for a missing one in a level's key.
_PRIOR = 2  # A level's mean is drawn to the overall one, as if so many more rows had that.
_RANKING_ROWS = 4000  # The most important columns and pairs are found on this many rows.
_LARGEST = 1e30  # Products and ratios are cut off here, so that they fit into `float32`.


class MeanTargets(Step):
    """Adds the mean target of each level, for each of `columns`.

    A training row is encoded by the rows of the other `parts`. Those keep entities and periods
    together. A row would otherwise be encoded by its own customer or its own day, and the model
    would trust the encoding more than new rows deserve.

    Args:
        n_outputs: The number of classes if there are more than two, and otherwise 1.
        parts: Each training row's part. Other rows are dealt into parts at random.
    """

    def __init__(
        self,
        columns: Sequence[int] = (),
        n_outputs: int = 1,
        parts: Any = None,
        random_state: Any = None,
    ) -> None:
        self.columns, self.n_outputs = columns, n_outputs
        self.parts, self.random_state = parts, random_state

    @property
    def n_added(self) -> int:
        return len(self.columns) * self.n_outputs

    def learn(self, X: Any, y: Any) -> Any:
        rng = np.random.default_rng(self.random_state)
        given = self.parts is not None and len(self.parts) == len(y)
        parts = self.parts.astype(int) if given else rng.permutation(len(y)) % _PARTS
        targets = np.eye(self.n_outputs)[y] if self.n_outputs > 1 else np.reshape(y, (-1, 1)) * 1.0
        self.sources_ = self._sources(X, y)
        self.factors_ = np.random.default_rng(0).uniform(1, 2, (3, self.sources_.shape[1]))
        keys, means, encoded = [], [], [X]
        for place in range(self.sources_.shape[1]):
            own, codes = np.unique(self._keys(X, [place])[:, 0], return_inverse=True)
            seen, new = _mean_targets(codes, targets, parts)
            keys.append(own)
            means.append(new)
            encoded.append(seen.astype(X.dtype))
        self.keys_, order = np.unique(np.concatenate(keys), return_index=True)
        # The last row is for levels that were not seen.
        self.means_ = np.vstack([np.vstack(means)[order], targets.mean(axis=0)]).astype(X.dtype)
        return np.concatenate(encoded, axis=1)

    def transform(self, X: Any) -> Any:
        means = rows_for(self._keys(X), self.keys_, self.means_)
        return np.concatenate([X, means.reshape(-1, self.n_added)], axis=1)

    def _sources(self, X: Any, y: Any) -> Any:
        """Return two rows of columns. Each pair of them has levels of its own."""
        return np.array([self.columns] * 2, dtype=np.int64)

    def _keys(self, X: Any, which: Any = slice(None)) -> Any:
        """Return a number for each row and pair of columns, which only that level of it has."""
        first, second = (X[:, columns].astype(float) for columns in self.sources_[:, which])
        first, second = (np.where(np.isnan(own), _GAP, own) for own in (first, second))
        a, b, c = self.factors_[:, which]
        return first * a + second * b + c


class Crosses(MeanTargets):
    """Adds the mean targets of each combination of two columns, among the most important."""

    _MOST_ADDED = 60

    @property
    def n_added(self) -> int:
        return self._count * (self._count - 1) // 2 * self.n_outputs

    @property
    def _count(self) -> int:
        return min(round((2 * self._MOST_ADDED / self.n_outputs) ** 0.5), len(self.columns))

    def _sources(self, X: Any, y: Any) -> Any:
        return _important_pairs(X, y, self.columns, self._count, self.n_outputs, self.random_state)


class Pairs(Step):
    """Adds the sum, difference, product and ratio of the most useful pairs of `columns`.

    A tree could only approach those in steps. Two columns may matter only together, as in a ratio,
    so a small booster picks among the pairs of the 12 most important columns. On few rows it would
    pick noise, and so there all pairs of the six most important are taken.
    """

    _FEW_COLUMNS, _MANY_COLUMNS = 6, 12
    _MOST_PAIRS = math.comb(_FEW_COLUMNS, 2)
    _FEW_ROWS = 2000  # With fewer training rows, no booster picks.
    _TREES = 30  # The booster grows about this many trees, for all classes together.

    def __init__(
        self, columns: Sequence[int] = (), n_outputs: int = 1, random_state: Any = None
    ) -> None:
        self.columns, self.n_outputs, self.random_state = columns, n_outputs, random_state

    @property
    def n_added(self) -> int:
        return 4 * min(math.comb(len(self.columns), 2), self._MOST_PAIRS)

    def learn(self, X: Any, y: Any) -> None:
        count = self._FEW_COLUMNS if len(y) < self._FEW_ROWS else self._MANY_COLUMNS
        pairs = _important_pairs(X, y, self.columns, count, self.n_outputs, self.random_state)
        if pairs.shape[1] > self._MOST_PAIRS:
            gains = self._gains(pairs, *_ranking_rows(X, y))
            pairs = pairs[:, np.argsort(-gains, kind="stable")[: self._MOST_PAIRS]]
        self.sources_ = pairs

    def transform(self, X: Any) -> Any:
        return _with_pairs(X, self.sources_)

    def _gains(self, pairs: Any, X: Any, y: Any) -> Any:
        """Return how much a booster gains from each of these pairs."""
        from lightgbm import LGBMClassifier, LGBMRegressor

        kind = LGBMClassifier if self.n_outputs > 1 else LGBMRegressor
        booster = kind(
            n_estimators=math.ceil(self._TREES / self.n_outputs),
            learning_rate=0.2,
            num_leaves=15,
            max_bin=31,
            colsample_bytree=0.3,
            importance_type="gain",
            force_col_wise=True,
            n_jobs=1,
            verbose=-1,
            random_state=self.random_state,
        )
        gains = booster.fit(_with_pairs(X, pairs), y).feature_importances_
        return gains[X.shape[1] :].reshape(4, -1).sum(axis=0)


def _with_pairs(X: Any, pairs: Any) -> Any:
    a, b = (X[:, columns].astype(float) for columns in pairs)
    added = np.concatenate([a + b, a - b, a * b, a / np.where(b == 0, np.nan, b)], axis=1)
    added = np.where(np.abs(added) < _LARGEST, added, np.nan)
    return np.concatenate([X, added.astype(X.dtype)], axis=1)


@functools.singledispatch
def rows_for(wanted: Any, keys: Any, rows: Any) -> Any:
    """Return the row of each wanted number among sorted keys. The last row is for all others."""
    places = np.searchsorted(keys, wanted)
    return rows[np.where(keys.take(places, mode="clip") == wanted, places, -1)]


def _mean_targets(codes: Any, targets: Any, parts: Any) -> tuple[Any, Any]:
    """Return the encoding of each training row, and of each level for new rows."""
    n_levels, n_parts = codes.max() + 1, parts.max() + 1
    cells, size = parts * n_levels + codes, n_parts * n_levels
    counts = np.bincount(cells, minlength=size).reshape(n_parts, n_levels, 1)
    sums = np.stack([np.bincount(cells, own, size) for own in targets.T], axis=1)
    sums = sums.reshape(n_parts, n_levels, -1)
    count, total = counts.sum(axis=0), sums.sum(axis=0)

    def shrunk(sums: Any, counts: Any) -> Any:
        overall = sums.sum(axis=-2, keepdims=True) / counts.sum(axis=-2, keepdims=True).clip(1)
        return (sums + _PRIOR * overall) / (counts + _PRIOR)

    return shrunk(total - sums, count - counts)[parts, codes], shrunk(total, count)


def _important_pairs(
    X: Any, y: Any, columns: Sequence[int], count: int, n_outputs: int, seed: Any
) -> Any:
    """Return all pairs of the `count` columns that a few random trees gain most from."""
    if len(columns) > count:
        kind = ExtraTreesClassifier if n_outputs > 1 else ExtraTreesRegressor
        trees = kind(16, max_features=0.3, max_leaf_nodes=64, random_state=seed)
        importances = trees.fit(*_ranking_rows(X, y)).feature_importances_
        columns = sorted(columns, key=lambda j: -importances[j])[:count]
    return np.array(list(itertools.combinations(columns, 2)), dtype=np.int64).T


def _ranking_rows(X: Any, y: Any) -> tuple[Any, Any]:
    some = np.sort(np.random.default_rng(0).permutation(len(y))[:_RANKING_ROWS])
    return X[some], y[some]
