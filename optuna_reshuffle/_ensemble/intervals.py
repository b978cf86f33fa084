"""Prediction intervals from the out-of-bag errors, as in conformal prediction.

A few shallow trees learn how large a row's error tends to be. The errors are divided by that size,
and the quantiles of what is left give the limits (Lei et al., 2018).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.feature_selection import r_regression

from optuna_reshuffle._ensemble.score import Evidence
from optuna_reshuffle._fitting.data import take
from optuna_reshuffle._fitting.models import has_params, library, members, steps
from optuna_reshuffle._fitting.scoring import optional
from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._table.table import Table
from optuna_reshuffle._utils.checks import check_share
from optuna_reshuffle._utils.silence import silenced

_LEAST_ROWS = 150  # With fewer out-of-bag rows, all errors are taken to be of one size.
_MOST_ROWS = 3000  # Each forest learns from at most this many rows,
_MOST_COLUMNS = 100  # and from this many columns: those that correlate most with the errors' size.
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
        readers: What turns X into numbers for them, one after the other.
        columns: Which of those numbers they get, beside the prediction.
        unit: They get the prediction in this unit, since trees blur tiny values.
    """

    bounds: tuple[float, float]
    out_of_bag: Array
    forests: tuple[Any, ...] = ()
    readers: tuple[Any, ...] = ()
    columns: Any = None
    unit: float = 1.0

    @classmethod
    def fit(cls, evidence: Evidence, X: Any, y: Any, member: Any, *, late: bool) -> "ErrorSizes":
        """X and y hold all rows. If it is too `late`, all rows get one size.

        `member` is a model that takes this X, or None if a table has made it a matrix.
        """
        bounds, errors = _bounds(y), np.abs(evidence.y - evidence.values)
        parts = evidence.periods if evidence.ordered else _blocks(evidence)
        if late or len(errors) < _LEAST_ROWS or len(parts) < 2 or not errors.any():
            return cls(bounds, np.ones(len(errors)))
        roots, numbers = np.sqrt(errors / errors.mean()), np.empty((len(errors), 0))
        readers: tuple[Any, ...] = ()
        with optional("read X as a table"):  # it may be texts, say, or a kernel
            rows = take(X, evidence.rows)
            found = () if member is None else _readers(member, take(rows, _some(len(errors))))
            numbers, readers = _read(found, rows), found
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
        return cls(bounds, sizes, tuple(forests), readers, columns, unit)

    def of(self, X: Any, predictions: Array) -> Array:
        """Return the size for new rows. X is what `fit` got."""
        if not self.forests:
            return np.ones(len(predictions))
        numbers = _read(self.readers, X) if len(self.columns) else np.empty((len(predictions), 0))
        features = _features(numbers, self.columns, predictions / self.unit)
        roots = np.mean([forest.predict(features) for forest in self.forests], axis=0)
        return np.asarray(roots**2 + _LEAST_SIZE)


def limits(
    evidence: Evidence,
    sizes: ErrorSizes | None,
    centres: Array,
    widths: Any,
    coverage: float,
    lost: float,
) -> Array:
    """Return the limits around these predictions, whose errors have the sizes `widths`.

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
    found = centres[:, None] + np.reshape(widths, (-1, 1)) * offsets
    least, most = sizes.bounds if sizes else (-np.inf, np.inf)
    # A bound other than 0 is a guess, and is given up for a row whose whole interval lies beyond.
    lower = np.where((found[:, 1:] < least) & (least != 0), -np.inf, least)
    return np.asarray(found.clip(lower, np.where(found[:, :1] > most, np.inf, most)))


def _lopsided(errors: Array, weights: Array, level: float, values: Array, centres: Array) -> Any:
    """Return each tail's quantile among the errors of similar predictions."""
    tail, order = (1 - level) / 2, np.argsort(values, kind="stable")
    order = order[weights[order] > 0]
    n_groups = min(len(order) / _GROUP_ROWS, len(order) * tail / 20, _MOST_GROUPS)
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
    """Guess the target's range: 0 or 1 if no row passes it, or an extreme that many rows have."""
    least, most = float(y.min()), float(y.max())
    at_least, at_most = (np.sum(y == end) >= max(_PILED_UP * len(y), 5) for end in (least, most))
    low = least if at_least else 0 if least >= 0 else -np.inf
    return low, most if at_most else 1 if least >= 0 and 0.9 < most <= 1 else np.inf


def _readers(member: Any, X: Any) -> tuple[Any, ...]:
    """Return the member's own preprocessing, and a table that reads what comes out of it.

    Columns that the member leaves out must play no part: they may be private, or absent later.
    """
    *before, (_, last) = steps(member)
    own = [step for _, step in before if hasattr(step, "transform")]
    X, is_leaf = _read(own, X), not any(map(has_params, members(last)))
    takes_all = is_leaf and (library(last) or hasattr(last, "feature_names_in_"))
    if hasattr(X, "columns") and not takes_all:
        raise ValueError("It is not known which of the columns this model uses.")
    return *own, Table().set_output(transform="default").fit(X)


def _read(readers: Sequence[Any], X: Any) -> Any:
    with silenced():  # the model itself warns of what matters
        for reader in readers:
            X = reader.transform(X)
    return X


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
