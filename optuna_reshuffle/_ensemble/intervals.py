"""Prediction intervals from the out-of-bag errors, as in conformal prediction.

A few shallow trees learn how large a row's error tends to be. The errors are divided by that size,
and the quantiles of what is left give the limits (Lei et al., 2018).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.feature_selection import r_regression

from optuna_reshuffle._ensemble.score import Evidence
from optuna_reshuffle._fitting.data import take
from optuna_reshuffle._fitting.scoring import optional
from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._table.table import Table
from optuna_reshuffle._utils.checks import check_share

_LEAST_ROWS = 150  # With fewer out-of-bag rows, all errors are taken to be of one size.
_MOST_ROWS = 3000  # Each forest learns from at most this many rows,
_MOST_COLUMNS = 100  # and from this many columns: those that go most with the size of the errors.
_TREES = 12
_LEAF_ROWS = 20
_LEAST_SIZE = 0.01  # No row's error is expected to be less than this share of the mean one.
_GROUP_ROWS = 400  # Each range of predictions with this many rows gets quantiles of its own,
_MOST_GROUPS = 8  # up to so many ranges.
_PILED_UP = 0.02  # A target cannot pass an extreme value that this share of the rows have.


@dataclass(frozen=True, eq=False)
class ErrorSizes:
    """How large an error is to be expected for a row.

    Attributes:
        bounds: The least and the greatest value that the target can have.
        out_of_bag: The size for each out-of-bag row, by a forest that did not see its block.
        forests: They predict the root of the size, which far outliers move less.
        table: What turns X into numbers for them, unless the ensemble has a table of its own.
        columns: Which of those numbers they get, beside the prediction.
        unit: They get the prediction in this unit, since trees blur tiny values.
    """

    bounds: tuple[float, float]
    out_of_bag: Array
    forests: tuple[Any, ...] = ()
    table: Table | None = None
    columns: Any = None
    unit: float = 1.0

    @classmethod
    def fit(cls, evidence: Evidence, X: Any, y: Any, *, is_raw: bool, late: bool) -> "ErrorSizes":
        """X and y hold all rows. X `is_raw` unless a table made it. If `late`, no tree grows."""
        bounds, errors = _bounds(y), np.abs(evidence.y - evidence.values)
        parts = evidence.periods if evidence.ordered else _blocks(evidence)
        if late or len(errors) < _LEAST_ROWS or len(parts) < 2 or not errors.any():
            return cls(bounds, np.ones(len(errors)))
        roots, table = np.sqrt(errors / errors.mean()), None
        numbers = np.empty((len(errors), 0))
        with optional("read X as a table"):  # it may be texts, say, or a kernel
            rows = take(X, evidence.rows)
            if is_raw:
                table = Table().set_output(transform="default").fit(take(rows, _some(len(errors))))
            numbers = table.transform(rows) if table else rows
        columns = _telling_columns(numbers, roots)
        unit = float(errors.mean())
        features = _features(numbers, columns, evidence.values / unit)
        sizes, forests = np.zeros(len(errors)), []
        for seed, part in enumerate(parts):
            others = np.delete(np.arange(len(errors)), part)
            others = others[_some(len(others))]
            forest = ExtraTreesRegressor(_TREES, min_samples_leaf=_LEAF_ROWS, random_state=seed)
            forests.append(forest.fit(features[others], roots[others]))
            sizes[part] = forest.predict(features[part]) ** 2 + _LEAST_SIZE
        return cls(bounds, sizes, tuple(forests), table if len(columns) else None, columns, unit)

    def of(self, X: Any, predictions: Array) -> Array:
        """Return the size for new rows. X is what `fit` got."""
        if not self.forests:
            return np.ones(len(predictions))
        numbers = np.full((len(predictions), self.columns.max(initial=-1) + 1), np.nan)
        with optional("read X as a table"):  # the model has taken it, so it is not refused here
            numbers = self.table.transform(X) if self.table else X if len(self.columns) else numbers
        features = _features(numbers, self.columns, predictions / self.unit)
        roots = np.mean([forest.predict(features) for forest in self.forests], axis=0)
        return np.asarray(roots**2 + _LEAST_SIZE)


def limits(
    evidence: Evidence,
    sizes: ErrorSizes | None,
    X: Any,
    centres: Array,
    coverage: float,
    lost: float,
) -> Array:
    """Return the limits around these predictions.

    `lost` is the share of the gain from averaging that a smaller ensemble lacks. A pickle of
    release 0.3.0 has no `sizes`.
    """
    n = len(evidence.y)
    if (level := check_share("coverage", coverage) * (n + 1) / n) > 1:
        raise ValueError(f"{n} out-of-bag rows allow a coverage of at most {n / (n + 1):.4f}.")
    weights = np.ones(n) if evidence.weights is None else evidence.weights.clip(0)

    def reach(values: Array) -> Any:
        errors = (evidence.y - values) / (sizes.out_of_bag if sizes else 1)
        if sizes and sizes.forests and not evidence.ordered:
            return _lopsided(errors, weights, level, values, centres)
        # The next period can be as hard as the hardest so far, and can err to either side.
        parts = evidence.periods if evidence.ordered else [np.arange(n)]
        most = max(_quantile(np.abs(errors[at]), weights[at], level) for at in parts)
        return np.array([-most, most])

    offsets = (1 - lost) * reach(evidence.values) + lost * reach(evidence.single)
    if sizes is None:
        return np.asarray(centres[:, None] + offsets)
    return np.asarray(
        (centres[:, None] + sizes.of(X, centres)[:, None] * offsets).clip(*sizes.bounds)
    )


def _lopsided(errors: Array, weights: Array, level: float, values: Array, centres: Array) -> Any:
    """Return each tail's quantile among the errors of similar predictions."""
    tail, order = (1 - level) / 2, np.argsort(values, kind="stable")
    n_groups = min(len(errors) / _GROUP_ROWS, len(errors) * tail / 20, _MOST_GROUPS)
    groups = np.array_split(order, max(int(n_groups), 1))
    middles = [np.median(values[at]) for at in groups]
    sides = (
        [sign * _quantile(sign * errors[at], weights[at], 1 - tail) for at in groups]
        for sign in (-1, 1)
    )
    return np.column_stack([np.interp(centres, middles, side) for side in sides])


def _quantile(values: Array, weights: Array, level: float) -> float:
    order = np.argsort(values)
    shares = np.cumsum(weights[order]) / (weights.sum() or 1)
    return float(values[order][np.argmax(shares >= level - 1e-9)])


def _bounds(y: Any) -> tuple[float, float]:
    """An amount is never negative, a share never above 1, and a scale ends where rows pile up."""
    least, most = float(y.min()), float(y.max())
    at_least, at_most = (np.sum(y == end) >= max(_PILED_UP * len(y), 5) for end in (least, most))
    low = least if at_least else 0 if least >= 0 else -np.inf
    return low, most if at_most else 1 if least >= 0 and 0.5 < most <= 1 else np.inf


def _blocks(evidence: Evidence) -> list[Any]:
    """A block holds whole groups, so no forest learns an entity's error from its other rows."""
    return [np.flatnonzero(evidence.blocks == block) for block in np.unique(evidence.blocks)]


def _some(count: int) -> Any:
    return np.random.default_rng(0).permutation(count)[:_MOST_ROWS]


def _telling_columns(numbers: Any, roots: Array) -> Any:
    if numbers.shape[1] <= _MOST_COLUMNS:
        return np.arange(numbers.shape[1])
    some = _some(len(roots))
    filled = numbers[some] if sparse.issparse(numbers) else np.nan_to_num(numbers[some])
    with np.errstate(all="ignore"):
        return np.argsort(-np.abs(r_regression(filled, roots[some])))[:_MOST_COLUMNS]


def _features(numbers: Any, columns: Any, predictions: Array) -> Any:
    numbers = numbers[:, columns]
    return np.column_stack(
        [numbers.toarray() if sparse.issparse(numbers) else numbers, predictions]
    )
