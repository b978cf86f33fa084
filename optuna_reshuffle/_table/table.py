"""`Table`: from a raw table to one matrix of numbers, without looking at the target."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Bunch, check_array
from sklearn.utils.validation import check_is_fitted

from optuna_reshuffle._study.formats import FORMAT, check_format
from optuna_reshuffle._table.cells import Cells, Columns, as_table, cells_of, names_of
from optuna_reshuffle._table.column import (
    LARGEST,
    STRAY_SHARE,
    Column,
    Measure,
    as_float32,
    usual_factor,
)
from optuna_reshuffle._table.measures import Dates, DatesWithTime, Durations, Numbers
from optuna_reshuffle._table.words import Categories, RepeatedText, Text, Unused
from optuna_reshuffle._utils.checks import check_choice, warn

# A column is of the first kind that suits it.
_KINDS: dict[str, type[Column]] = {
    kind.kind: kind
    for kind in (Durations, Numbers, DatesWithTime, Dates, RepeatedText, Text, Categories, Unused)
}
_MOST_NOTES = 8  # Only so many columns get a note in the result.


class Table(TransformerMixin, BaseEstimator):
    """Decides once how each column is read, and turns any table of those columns into numbers.

    It is the first step of every model that `ReshufflingClassifier` and `ReshufflingRegressor`
    hand out. Its `float32` matrix follows the order of the columns, and keeps missing values.

    Args:
        kinds: The columns to read, by name, and the kind of each. By default, `fit` reads all and
            finds their kinds. A model's table has them set, so that training it again on other
            rows gives the same features.

    Attributes:
        columns_: For each column its `name`, `kind` and `format`, and a `note` that says why it was
            left out, what was taken for missing, or what had to be guessed.

    Example:
        >>> table = Table().fit([["16,6 %", "30 Jan 2022"], ["7 %", "2 Feb 2022"]])
        >>> table.columns_.kind
        ['number', 'date']
    """

    def __init__(self, kinds: Mapping[str, str] | None = None) -> None:
        self.kinds = kinds

    def fit(self, X: Any, y: Any = None) -> Self:
        """Decide how each column is read."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Decide how each column is read, and return the matrix."""
        table = as_table(X, least_rows=2)
        own = names_of(table)
        names = list(self.kinds or own or (f"x{place}" for place in range(table.shape[1])))
        # The names of an array's columns are made up, and then cannot be looked for.
        self._by_name = own is not None and not (self.kinds and _made_up(names, own))
        self.n_features_in_ = len(names)
        self.__dict__.pop("feature_names_in_", None)
        if self._by_name and all(isinstance(name, str) for name in table.columns):
            self.feature_names_in_ = np.array(names, dtype=object)
        self._sparse = sparse.issparse(table)
        if self._sparse:
            return self._fit_sparse(table, names)
        self._columns, features = [], []
        wanted = [name for name in names if (self.kinds or {}).get(name) != Unused.kind]
        given = {cells.name: cells for cells in self._cells(table, names, wanted)}
        for name in names:
            cells = given.pop(name, None)
            self._columns.append(column := self._kind_of(cells)(name) if cells else Unused(name))
            features += [as_float32(own) for own in column.fit(cells)] if cells else []
            # A model that is trained again prints no notes, so it warns instead.
            if self.kinds and column.unreadable > STRAY_SHARE:
                warn(f"The column {name!r} {column.notes[-1]}")
        if not features:
            raise ValueError("Every column of X is an identifier or empty: nothing can be learnt.")
        return np.column_stack(features)

    def transform(self, X: Any) -> Any:
        """Return the matrix of new rows, which need the used columns in any order and type."""
        return matrix_of(self, X)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Return the names of the matrix's columns, such as `price` and `day_month`."""
        check_is_fitted(self)
        names = [c.name for c in self._columns] if input_features is None else input_features
        if len(names) != self.n_features_in_:
            raise ValueError(f"input_features should have length equal to {self.n_features_in_}.")
        pairs = zip(names, self._columns, strict=True)
        return np.array([f"{name}{part}" for name, c in pairs for part in c.outputs], dtype=object)

    @property
    def columns_(self) -> Bunch:
        return Bunch(
            name=[column.name for column in self._columns],
            kind=[column.kind for column in self._columns],
            format=[column.format for column in self._columns],
            note=[" ".join(f"It {note}" for note in column.notes) for column in self._columns],
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """Columns are stored as plain data, so that their classes are free to change."""
        state = super().__getstate__() | {"format": FORMAT}
        if "_columns" in state:
            state["_columns"] = [(column.kind, vars(column)) for column in self._columns]
        return dict(state)

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_format("This pickle", state.pop("format"))
        if "_columns" in state:
            state["_columns"] = [_restored(*stored) for stored in state["_columns"]]
        super().__setstate__(state)

    def _kind_of(self, cells: Cells) -> type[Column]:
        if self.kinds:
            check_choice("kind of column", self.kinds[cells.name], _KINDS)
            return _KINDS[self.kinds[cells.name]]
        if cells.is_numeric and not np.isfinite(cells.values).any():
            return Unused
        return next(kind for kind in _KINDS.values() if kind.suits(cells))

    def _cells(self, table: Any, names: list[str], wanted: list[str]) -> Iterator[Cells]:
        """Yield the wanted columns: by name if both tables have names, and else by position."""
        by_name = self._by_name or isinstance(table, Columns)  # a record's order means nothing
        if not (own := by_name and names_of(table)):
            self._check_width(table)
        places = {name: place for place, name in enumerate(own or names)}
        if missing := [name for name in wanted if name not in places]:
            raise ValueError(f"X lacks the columns {missing}, which the model was fitted with.")
        return cells_of(table, {name: places[name] for name in wanted})

    def _check_width(self, table: Any) -> None:
        if table.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {table.shape[1]} features, but Table is expecting {self.n_features_in_} "
                "features as input."
            )

    def _fit_sparse(self, table: Any, names: list[str]) -> Any:
        """A sparse matrix holds only numbers. They are rescaled, but zeros must stay zero."""
        self._check_width(table)
        self._columns, finite = [Numbers(name) for name in names], np.isfinite(table.data)
        largest = np.zeros(len(names))
        np.maximum.at(largest, table.indices[finite], np.abs(table.data[finite] * 1.0))
        self._factors = usual_factor(largest)
        for place, count in zip(
            *np.unique(table.indices[np.isinf(table.data)], return_counts=True), strict=True
        ):
            self._columns[place].notes.append(
                f"has {count} infinite values. They count as missing."
            )
        return self._transform_sparse(table)

    def _transform_sparse(self, table: Any) -> Any:
        """Dense rows become sparse too: XGBoost takes an absent value for missing, and 0 for 0."""
        table = check_array(table, accept_sparse="csr", ensure_all_finite=False)
        table = sparse.csr_matrix(table)
        values = np.where(np.isinf(table.data), np.nan, table.data * self._factors[table.indices])
        return sparse.csr_matrix(
            (values.astype(np.float32), table.indices, table.indptr), table.shape
        )


def matrix_of(table: Table, X: Any) -> Any:
    """Return what `transform` gives, but never as a frame."""
    if not hasattr(table, "_columns"):
        check_is_fitted(table)
    given, names = as_table(X, least_rows=1), [column.name for column in table._columns]
    if table._sparse:
        table._check_width(given)
        return table._transform_sparse(given)
    used = used_columns(table)
    matrix = np.empty((given.shape[0], sum(len(c.outputs) for c in used)), dtype=np.float32)
    free, columns = iter(matrix.T), table._cells(given, names, [c.name for c in used])
    with np.errstate(over="ignore"):  # what is too large for the matrix is clipped below
        for column, cells in zip(used, columns, strict=True):
            for feature in column.transform(cells):
                next(free)[:] = feature
    return np.clip(matrix, -LARGEST, LARGEST, out=matrix)


def readable(table: Table, X: Any, name: str) -> Any:
    """Return a column as people read it: numbers, dates or levels. It is None for other kinds."""
    names = [column.name for column in table._columns]
    column = table._columns[names.index(name)]
    if not isinstance(column, Categories | Measure):
        return None
    [cells] = table._cells(as_table(X, least_rows=1), names, [name])
    if isinstance(column, Categories):
        return cells.per_row(
            np.array([str(value) for value in cells.distinct], dtype=object), "missing"
        )
    numbers = column.read(cells)[0]
    of_truths = cells.values.dtype == bool or (isinstance(column, Numbers) and column.truths)
    if of_truths and np.isin(np.nan_to_num(numbers), (0, 1)).all():
        return np.select([numbers == 1, numbers == 0], ["yes", "no"], "missing").astype(object)
    return (
        np.floor(numbers).astype("m8[s]") + np.datetime64(0, "s")
        if isinstance(column, Dates)
        else numbers
    )


def used_columns(table: Table) -> list[Column]:
    return [column for column in table._columns if column.outputs]


def is_sparse(table: Table) -> bool:
    return bool(table._sparse)


def fitted_table(X: Any, unused: Mapping[str, str]) -> tuple[Table, Any]:
    """Return X's table and matrix, without the `unused` columns, each of which has its reason.

    The table keeps its kinds when it is cloned or fitted again.
    """
    table = Table().set_output(transform="default")
    matrix, kept = table.fit_transform(X), list[bool]()
    for place, column in enumerate(table._columns):
        kept += [column.name not in unused] * len(column.outputs)
        if column.name in unused:
            table._columns[place] = Unused(column.name)
            table._columns[place].notes.append(f"was not used: {unused[column.name]}.")
    if not all(kept):
        if not any(kept):
            raise ValueError(f"X has only {list(unused)}, which new rows cannot be predicted from.")
        matrix = matrix[:, kept]
    return table.set_params(kinds={column.name: column.kind for column in table._columns}), matrix


def places_of(table: Table) -> dict[str, range]:
    """Return which of the matrix's columns each of the user's columns has become."""
    ends = np.cumsum([len(column.outputs) for column in table._columns]).tolist()
    pairs = zip(table._columns, ends, strict=True)
    return {column.name: range(end - len(column.outputs), end) for column, end in pairs}


def levels_of(table: Table) -> dict[int, int]:
    """Return the number of levels of each of the matrix's columns that holds categories."""
    places = places_of(table)
    return {places[c.name][0]: c.n_levels for c in table._columns if c.n_levels}


def keeps_places(table: Table) -> bool:
    """Whether each of the user's columns is one column of the matrix."""
    return all(len(column.outputs) == 1 for column in table._columns)


def notes_of(table: Table) -> list[str]:
    notes = [f"The column {c.name!r} {note}" for c in table._columns for note in c.notes]
    more = f"{len(notes) - _MOST_NOTES} more notes on columns are in columns_."
    return notes[:_MOST_NOTES] + [more] * (len(notes) > _MOST_NOTES)


def _made_up(names: list[str], own: list[str]) -> bool:
    return not set(names) & set(own) and names == [f"x{place}" for place in range(len(names))]


def _restored(kind: str, attributes: dict[str, Any]) -> Column:
    column = _KINDS[kind](attributes["name"])
    vars(column).update(attributes)
    return column
