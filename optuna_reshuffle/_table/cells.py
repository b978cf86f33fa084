"""A table's columns as they were given, in one form whatever library held them."""

import contextlib
import math
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar, cast

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]
T = TypeVar("T")

NO_ZONE, UTC, LOCAL = "without a time zone", "in UTC", "with a time zone"
# What programs write for a missing value.
BLANKS = frozenset(["", "na", "n/a", "nan", "nat", "null", "none", "<na>", "#n/a", "\\n"])
FEW_LEVELS = 40  # A column with up to this many distinct values can always be a category.
_SAMPLE = 5000  # A column's kind is decided on this many rows.
_FEW_ROWS = 200  # Up to this many cells are looked up one by one, which is quicker than sorting.
_SHOWN = 40  # A message shows this many characters of a value.


@dataclass(frozen=True, eq=False)
class Cells:
    """One column. Text is read once for each distinct value, and then spread over the rows.

    Attributes:
        values: Numbers, `datetime64`, `timedelta64` or objects.
        is_category: Whether the user has declared it a category.
        zone: Of `datetime64` values, which are in UTC if they had a time zone.
    """

    name: str
    values: NDArray[Any]
    is_category: bool = False
    zone: str = NO_ZONE
    _parsed: dict[Any, Any] = field(default_factory=dict, init=False)

    @property
    def is_numeric(self) -> bool:
        return self.values.dtype.kind in "fiub"

    @property
    def repeats(self) -> bool:
        """Whether its values are few enough to be the levels of a category."""
        return len(self.distinct) <= max(FEW_LEVELS, len(self.values) / 2)

    @cached_property
    def sample(self) -> "Cells":
        """Some of the rows that have a value."""
        if len(self.values) <= _SAMPLE or self.values.dtype != object:
            return self
        filled = np.flatnonzero(self._distinct[0] >= 0)
        rows = np.random.default_rng(0).permutation(filled)[:_SAMPLE]
        return replace(self, values=self.values[rows])

    @property
    def distinct(self) -> Sequence[Any]:
        return self._distinct[1]

    @cached_property
    def texts(self) -> list[str]:
        """The distinct values in lower case, with plain characters and single spaces."""
        return [plain_text(value) for value in self.distinct]

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        """How many rows have each distinct value."""
        return np.bincount(self._distinct[0] + 1, minlength=len(self.distinct) + 1)[1:]

    def parsed(self, parse: Callable[["Cells"], T]) -> T:
        """Return `parse(self)`. Deciding and reading both need it, and it is slow."""
        if parse not in self._parsed:
            self._parsed[parse] = parse(self)
        return cast(T, self._parsed[parse])

    def where(self, test: Callable[[str], object]) -> Mask:
        """Return which of `texts` pass a test."""
        return np.fromiter(map(test, self.texts), object, len(self.texts)).astype(bool)

    def n_rows(self, which: Mask) -> int:
        """Return how many rows have these distinct values."""
        return int(self.counts[which].sum())

    def per_row(self, values: NDArray[Any], missing: Any = np.nan) -> NDArray[Any]:
        """Turn one entry for each distinct value into one for each row."""
        last = np.full((1, *values.shape[1:]), missing, dtype=values.dtype)
        return np.concatenate([values, last])[self._distinct[0]]  # a missing value's code is -1

    def known(self, numbers: Mapping[Any, float]) -> Array | None:
        """Look the cells up as they are, which spares parsing. Return None unless all are found."""
        if len(self.values) > _FEW_ROWS or self.values.dtype.kind not in "OfiubU":
            return None
        with contextlib.suppress(TypeError):  # a list has no hash
            found = [numbers.get(value, math.nan) for value in self.values.tolist()]
            return None if math.isnan(sum(found)) else np.array(found, dtype=float)
        return None

    def example(self, which: Mask) -> str:
        """Quote the first of these distinct values."""
        text = str(self.distinct[int(which.argmax())])
        return repr(text if len(text) <= _SHOWN else text[:_SHOWN] + "...")

    def error(self, problem: str) -> ValueError:
        return ValueError(f"The column {self.name!r} {problem}")

    @cached_property
    def _distinct(self) -> tuple[NDArray[np.intp], Sequence[Any]]:
        import pandas as pd

        try:
            codes, distinct = pd.factorize(self.values)
        except TypeError:  # lists and dicts have no hash
            codes, distinct = pd.factorize(pd.Series(self.values).map(str, na_action="ignore"))
        return codes, distinct


def plain_text(value: Any) -> str:
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


class Columns:
    """A table that keeps its `Cells`, so that the leak checks and the `Table` parse them once."""

    def __init__(self, names: list[Any], cells: list[Cells], index: Any = None) -> None:
        self.columns, self.cells, self.index = names, cells, index
        self.shape = len(cells[0].values) if cells else 0, len(cells)

    @classmethod
    def of_frame(cls, frame: Any) -> "Columns":
        cells = cells_of(frame, {name: j for j, name in enumerate(names_of(frame) or ())})
        return cls(list(frame.columns), list(cells), getattr(frame, "index", None))

    @classmethod
    def of_records(cls, records: Sequence[Mapping[Any, Any]]) -> "Columns":
        """A key that some records lack is a missing value there."""
        if not all(isinstance(record, Mapping) for record in records):
            raise TypeError("X mixes records with other rows. Give every row as a dict.")
        if records[0] and all(isinstance(own, list | np.ndarray) for own in records[0].values()):
            raise TypeError(
                "A record holds one value for each column, but this one holds lists. For several "
                "rows, pass a list of records or a data frame."
            )
        names = list(dict.fromkeys(name for record in records for name in record))
        columns = (_from_list([record.get(name) for record in records]) for name in names)
        return cls(names, list(map(Cells, map(str, names), columns)))


def _from_list(values: list[Any]) -> Any:
    """Return the array that a frame would hold."""
    kinds = set(map(type, values))
    if kinds <= {int, float, bool} or kinds in ({np.datetime64}, {np.timedelta64}):
        return np.array(values)
    if kinds <= {int, float, type(None)}:
        return np.array(values, dtype=float)
    return np.fromiter(values, object, len(values))


def as_frame(X: Any) -> Any:
    """Return any library's frame as one of pandas or of narwhals, and anything else as it is."""
    X = (
        X
        if hasattr(X, "iloc") or isinstance(X, Columns | np.ndarray)
        else nw.from_native(X, pass_through=True)
    )
    return X.collect() if isinstance(X, nw.LazyFrame) else X


def as_table(X: Any, *, least_rows: int) -> Any:
    """Return a frame of pandas or of narwhals, `Columns`, an array or a CSR matrix."""
    X = [X] if isinstance(X, Mapping) and not sparse.issparse(X) else X
    if isinstance(X, list | tuple) and X and isinstance(X[0], Mapping):
        X = Columns.of_records(X)
    if names_of(X := as_frame(X)) is None:
        if isinstance(X, list | tuple):  # NumPy would turn the numbers beside a string into strings
            X = np.array(X, dtype=object if np.asarray(X).dtype.kind == "U" else None)
        options = {"ensure_all_finite": False, "ensure_min_samples": least_rows}
        return check_array(X, accept_sparse="csr", dtype=None, **options)
    if X.shape[0] < least_rows or not X.shape[1]:
        raise ValueError(f"X has {X.shape[0]} sample(s) and {X.shape[1]} feature(s): too few.")
    return X


def names_of(table: Any) -> list[str] | None:
    """Return a frame's names as strings that differ from each other, or None for an array."""
    is_pandas = hasattr(table, "iloc") and hasattr(table, "columns")
    if not (is_pandas or isinstance(table, nw.DataFrame | Columns)):
        return None
    names: dict[str, None] = {}
    for name in map(str, table.columns):
        while name in names:
            name += "'"
        names[name] = None
    return list(names)


def cells_of(table: Any, places: dict[str, int]) -> Iterator[Cells]:
    """Yield the columns at these places of an `as_table` result, under these names."""
    table = table.toarray() if sparse.issparse(table) else table
    if isinstance(table, Columns):
        yield from (table.cells[place] for place in places.values())
    elif isinstance(table, nw.DataFrame):
        columns = list(table.iter_columns())
        yield from (_from_narwhals(name, columns[place]) for name, place in places.items())
    elif isinstance(table, np.ndarray):
        table = table.astype(object) if table.dtype.kind in "US" else table
        yield from (Cells(name, table[:, place]) for name, place in places.items())
    else:  # narwhals refuses pandas' repeated names, and is slower on thousands of columns
        columns = [column for _, column in table.items()]
        yield from (_from_pandas(name, columns[place]) for name, place in places.items())


def _from_pandas(name: str, column: Any) -> Cells:
    dtype = column.dtype
    if isinstance(dtype, np.dtype):
        return Cells(name, column.to_numpy())
    if zone := getattr(dtype, "tz", None):
        return Cells(name, column.dt.tz_convert(None).to_numpy(), zone=_zone(zone))
    if dtype.kind in "fiub" and column.hasnans:
        return Cells(name, column.to_numpy(float, na_value=np.nan))
    if dtype.name == "category":  # `to_numpy` would turn whole numbers beside a gap into floats
        return Cells(name, column.array.astype(object), is_category=True)
    return Cells(name, np.asarray(column.array, None if dtype.kind in "fiub" else object))


def _from_narwhals(name: str, column: Any) -> Cells:
    dtype = column.dtype
    if not (dtype.is_numeric() or dtype.is_temporal() or dtype == nw.Boolean):
        values = np.fromiter(column.to_list(), object, len(column))
        return Cells(name, values, is_category=dtype in (nw.Categorical, nw.Enum))
    zone = getattr(dtype, "time_zone", None)
    return Cells(name, column.to_numpy(), zone=_zone(zone) if zone else NO_ZONE)


def _zone(zone: Any) -> str:
    return UTC if str(zone).upper() in ("UTC", "ETC/UTC") else LOCAL
