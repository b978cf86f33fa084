"""Shapley values: each column's part in a prediction, against rows of reference.

A column's part is what the prediction gains when that column changes from a reference row's value
to the row's own, averaged over the orders in which the columns can change.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.model_selection import FixedThresholdClassifier

from optuna_reshuffle._averaging.direct import is_average, predicted
from optuna_reshuffle._fitting.data import take
from optuna_reshuffle._fitting.outputs import SOFT_METHODS
from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._study.formats import Versioned
from optuna_reshuffle._table.cells import as_frame, names_of
from optuna_reshuffle._table.table import matrix_of, places_of

_MOST_REFERENCE = 100  # Of a larger reference, this many rows are used.
_EXACT = 8192  # All sets of columns are tried if that takes at most this many predictions a row.
_SAMPLED = 2000  # Otherwise, orders are drawn for about this many, and one for each reference row.
_AT_ONCE = 4_000_000  # So many cells are predicted together.


@dataclass(frozen=True, eq=False)
class Explanation(Versioned):
    """What `Ensemble.explain` returns. A row's values and its base add up to its prediction.

    Attributes:
        values: Each column's part, in the shape (rows, columns), or (rows, columns, classes).
        base_values: The mean prediction for the reference, once for each row.
        feature_names: The columns' names.

    Example:
        >>> found = objective.ensemble(study).explain(X[:2], X[::10])
        >>> by_column = dict(zip(found.feature_names, found.values[0]))
    """

    values: Array
    base_values: Array
    feature_names: list[str]


def explain(model: Any, X: Any, reference: Any, *, of_table: bool) -> Explanation:
    """For a model `of_table`, X is read once, and the mixed rows are made from its matrix."""
    model = model.estimator_ if isinstance(model, FixedThresholdClassifier) else model
    if of_table:
        (_, table), (_, model) = model.steps
        places, X, reference = places_of(table), matrix_of(table, X), matrix_of(table, reference)
    else:
        X, reference = _plain(X), _plain(reference)
        places = {name: range(j, j + 1) for j, name in enumerate(column_names(reference))}
    n_rows, n_reference = X.shape[0], reference.shape[0]
    some = np.random.default_rng(0).permutation(n_reference)[:_MOST_REFERENCE]
    both = _stacked(X, take(reference, np.sort(some)))
    used = [j for j, own in enumerate(places.values()) if own]
    owners = np.repeat(np.arange(len(used)), [len(own) for own in places.values() if own])
    predict = _predictor(model, direct=of_table and is_average(model))
    changed, sources, weights = _mixtures(len(used), len(some))
    base = predict(take(both, n_rows + np.arange(len(some)))).mean(axis=0)
    values = np.zeros((n_rows, len(places), *base.shape))
    step = max(_AT_ONCE // both.shape[1], 1)
    for row, start in itertools.product(range(n_rows), range(0, len(sources), step)):
        part = slice(start, start + step)
        origins = np.where(changed[part][:, owners], row, n_rows + sources[part, None])
        values[row, used] += weights[:, part] @ (predict(_mixed(both, origins)) - base)
    base_values = np.broadcast_to(base, (n_rows, *base.shape)).copy()
    return Explanation(values, base_values, list(places))


def column_names(X: Any) -> list[str]:
    return names_of(as_frame(X)) or [f"x{j}" for j in range(X.shape[1])]


def _mixtures(n_columns: int, n_reference: int) -> tuple[Any, Any, Any]:
    """Return the mixed rows to predict, and how their predictions add up to the columns' parts.

    Each mixed row has a mask of the columns that have changed, and a reference row.
    """
    if n_columns < 20 and 2**n_columns * n_reference <= _EXACT:
        changed = np.array(list(itertools.product([False, True], repeat=n_columns)))
        others = changed.sum(axis=1) - changed.T
        ways = np.vectorize(math.comb)(n_columns - 1, others)
        weights = np.where(changed.T, 1, -1) / ways / n_columns / n_reference
        sources = np.repeat(np.arange(n_reference), len(changed))
        return np.tile(changed, (n_reference, 1)), sources, np.tile(weights, n_reference)
    # Each order is followed by its reverse, which makes effects of two columns exact.
    rounds = 2 * (_SAMPLED // (2 * n_reference * n_columns)) or 1
    n_walks, rng = rounds * n_reference, np.random.default_rng(0)
    turns = np.array([rng.permutation(n_columns) for _ in range(n_walks)])
    turns[1::2] = n_columns - 1 - turns[: n_walks // 2 * 2 : 2]
    changed = turns[:, None, :] < np.arange(n_columns + 1)[:, None]
    before = (np.arange(n_walks)[:, None] * (n_columns + 1) + turns).ravel()
    cells = np.tile(np.arange(n_columns), 2 * n_walks), np.concatenate([before + 1, before])
    weights = sparse.csc_array((np.repeat([1, -1], len(before)) / n_walks, cells))
    sources = np.repeat(np.arange(n_reference), rounds * (n_columns + 1))
    return changed.reshape(-1, n_columns), sources, weights


def _predictor(model: Any, direct: bool) -> Callable[[Any], Any]:
    if direct:
        return lambda X: predicted(model, X)
    if method := next((name for name in SOFT_METHODS if hasattr(model, name)), None):
        return lambda X: np.asarray(getattr(model, method)(X), dtype=float)
    if hasattr(model, "classes_"):  # a vote has only its label
        return lambda X: np.equal.outer(model.predict(X), model.classes_) * 1.0
    return lambda X: np.asarray(model.predict(X), dtype=float)


def _plain(X: Any) -> Any:
    X = X.tocsr() if sparse.issparse(X) else X if hasattr(X, "columns") else np.asarray(X)
    if len(X.shape) != 2 or not X.shape[0]:
        raise ValueError(f"explain needs a frame or an array with rows and columns, not {X.shape}.")
    return X


def _stacked(X: Any, reference: Any) -> Any:
    """Return the rows of both, in the reference's columns and types."""
    same_kind = type(X) is type(reference) or (sparse.issparse(X) and sparse.issparse(reference))
    if not same_kind or sorted(column_names(X)) != sorted(column_names(reference)):
        raise ValueError("X and reference must be tables of one kind, with the same columns.")
    if sparse.issparse(X):
        return sparse.vstack([X, reference], format="csr")
    if isinstance(X, np.ndarray):
        return np.concatenate([X, reference])
    if hasattr(X, "iloc"):
        import pandas as pd

        both = pd.concat([X[reference.columns], reference], ignore_index=True)
        lost = [
            name for name, own in reference.items() if own.dtype == "category" != both[name].dtype
        ]
        return both.astype(dict.fromkeys(lost, "category"))  # their levels differ
    first, second = nw.from_native(X), nw.from_native(reference)
    first = first.select(nw.col(name).cast(dtype) for name, dtype in second.schema.items())
    return nw.concat([first, second]).to_native()


def _mixed(both: Any, origins: Any) -> Any:
    """Return rows whose every cell is taken from the row of `both` that `origins` names."""
    if sparse.issparse(both):
        rows, places = np.unique(origins, return_inverse=True)
        return sparse.csr_matrix(_mixed(both[rows].toarray(), places.reshape(origins.shape)))
    if isinstance(both, np.ndarray):
        return np.take_along_axis(both, origins, axis=0)
    if hasattr(both, "iloc"):
        mixed = both.iloc[origins[:, 0]].reset_index(drop=True)
        for j, rows in enumerate(origins.T):
            mixed.isetitem(j, both.iloc[rows, j].array)
        return mixed
    columns = nw.from_native(both).iter_columns()
    cells = {column.name: column[rows] for column, rows in zip(columns, origins.T, strict=True)}
    return nw.from_dict(cells).to_native()
