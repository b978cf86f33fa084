"""Turn a raw table into one matrix of numbers, once, without looking at the target.

The transformer is made of skrub's and scikit-learn's classes, so a model behind it loads without
this package. Its matrix has the codes of the categories first, and keeps missing values.
"""

import copy
from dataclasses import dataclass
from importlib.util import find_spec
from operator import itemgetter, methodcaller
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, OrdinalEncoder
from sklearn.utils import check_array

from optuna_reshuffle._auto.types import converted, dates, parsed
from optuna_reshuffle._fitting.data import is_gap

_MANY_LEVELS = 40  # Strings with more different values than this may be free text.
_SAMPLE = 5000  # The kind of a column of strings is judged from this many rows.
# Text is encoded by its letters up to the first number of characters, and by its words up to the
# second. More would take several seconds.
_BY_LETTERS, _BY_WORDS = 2_000_000, 30_000_000
# A column is discrete if among at most so many rows, its values have so many each on average.
_COUNTED_ROWS, _ROWS_PER_VALUE = 30_000, 30
_TEXT_COLUMNS = 20  # Each text becomes this many numbers.


@dataclass(frozen=True)
class Shape:
    """What families need to know of the prepared table.

    Attributes:
        levels: The number of levels of each of the first columns, which hold categories.
        discrete: The columns, of categories or of numbers, whose values each have many rows.
        n_classes: 0 for regression.
    """

    n_rows: int
    n_columns: int
    levels: tuple[int, ...]
    discrete: tuple[int, ...]
    n_classes: int
    sparse: bool

    @property
    def n_outputs(self) -> int:
        return self.n_classes if self.n_classes > 2 else 1


class Prepared(NamedTuple):
    front: Pipeline  # The fitted transformer.
    matrix: Any
    shape: Shape
    empty: Any  # The table without its rows, with the types that were read from its text.
    date_formats: dict[str, str]  # Of the columns that hold dates as text.
    notes: list[str]  # On columns that were not used.


def as_table(X: Any, *, fitting: bool) -> Any:
    """Return a frame of pandas or polars, a numeric array or a CSR matrix."""
    if is_frame(X) and not hasattr(X, "iloc") and not hasattr(X, "get_columns"):
        X = X.to_pandas()
    if not is_frame(X):
        if isinstance(X, list | tuple):  # NumPy would turn the numbers beside a string into strings
            X = np.array(X, dtype=object if np.asarray(X).dtype.kind == "U" else None)
        options = {"ensure_all_finite": False, "ensure_min_samples": 2 if fitting else 1}
        X = check_array(X, accept_sparse="csr", dtype=None, **options)
        if sparse.issparse(X) and np.isinf(X.data).any():
            X = type(X)((np.where(np.isinf(X.data), np.nan, X.data), X.indices, X.indptr), X.shape)
        if X.dtype.kind in "fiub":
            return X
        import pandas as pd

        X = pd.DataFrame(X).infer_objects()
    if X.shape[0] < 1 + fitting or not X.shape[1]:
        raise ValueError(f"X has {X.shape[0]} sample(s) and {X.shape[1]} feature(s): too few.")
    return X


def plain_names(X: Any) -> list[str]:
    """Return a frame's names as strings that differ from each other."""
    names: dict[str, None] = {}
    for name in map(str, X.columns):
        while name in names:
            name += "'"
        names[name] = None
    return list(names)


def prepare(X: Any, n_classes: int) -> Prepared:
    steps, levels, notes = list[Any](), list[int](), list[str]()
    as_floats = {"dtype": np.float32, "ensure_all_finite": False, "accept_sparse": "csr"}
    encoder = floats = FunctionTransformer(check_array, kw_args=as_floats)

    def add(name: str, step: Any, X: Any) -> Any:
        steps.append((name, step))
        return step.fit_transform(X)

    if is_frame(X):
        names = plain_names(X)
        name = (
            itemgetter(names)
            if names == list(X.columns)
            else methodcaller("set_axis", names, axis=1)
        )
        X = add("name", FunctionTransformer(name), name(X))  # it cannot be fitted on equal names
        encoder = ColumnTransformer([("numbers", floats, slice(0, None))])
    elif sparse.issparse(X):  # XGBoost takes an absent value for missing, and a dense 0 for 0
        X = add("sparse", FunctionTransformer(sparse.csr_matrix), X)
    empty, formats = copy.deepcopy(X[:0]), dict[str, str]()
    if is_frame(X) and not all(_is_numeric(X[name]) for name in X.columns):
        parser = _parser()
        if hasattr(X, "iloc"):
            X, formats = parsed(X)
            empty = X[:0].copy()
        X = add("parse", parser, X)
        encoder, levels, notes = _encoder(X, floats)
    X = add("encode", encoder, X)
    if not sparse.issparse(X):
        as_missing = dict.fromkeys(("nan", "posinf", "neginf"), np.nan)
        X = add("finite", FunctionTransformer(np.nan_to_num, kw_args=as_missing), X)
    shape = Shape(
        X.shape[0], X.shape[1], tuple(levels), _discrete(X), n_classes, sparse.issparse(X)
    )
    return Prepared(Pipeline(steps), X, shape, empty, formats, notes)


def _discrete(X: Any) -> tuple[int, ...]:
    if sparse.issparse(X):
        return ()
    some = X[:: len(X) // _COUNTED_ROWS + 1]
    counts = (len(np.unique(column)) for column in some.T)
    return tuple(j for j, count in enumerate(counts) if 1 < count <= len(some) / _ROWS_PER_VALUE)


def like(X: Any, empty: Any, date_formats: dict[str, str], who: str) -> Any:
    """Return new rows in the container, order and types of a `Prepared` table."""
    X = X.collect() if hasattr(X, "collect") else X
    named, X = is_frame(X), as_table(X, fitting=False)
    if named and is_frame(empty):
        places = {name: place for place, name in enumerate(plain_names(X))}
        if missing := [name for name in empty.columns if name not in places]:
            raise ValueError(f"X lacks the columns {missing}, which {who} was fitted with.")
        order = [places[name] for name in empty.columns]
        X = X.iloc[:, order] if hasattr(X, "iloc") else X[:, order]
    elif X.shape[1] != empty.shape[1]:
        raise ValueError(
            f"X has {X.shape[1]} features, but {who} is expecting {empty.shape[1]} features as "
            "input."
        )
    X = X.toarray() if sparse.issparse(X) and not sparse.issparse(empty) else X
    if not is_frame(empty):
        return np.asarray(X.to_numpy(), dtype=float) if is_frame(X) else X
    if hasattr(X, "iloc") != hasattr(empty, "iloc") or not is_frame(X):
        columns = (X[name].to_list() for name in X.columns) if is_frame(X) else X.T
        values = ([None if is_gap(value) else value for value in column] for column in columns)
        X = type(empty)(dict(zip(empty.columns, values, strict=True)))
    if not hasattr(X, "iloc"):
        typed = {name: kind for name, kind in empty.schema.items() if kind.is_temporal()}
        return X.cast(typed, strict=False)
    X = X.set_axis(empty.columns, axis=1)
    for name in empty:
        if name in date_formats and X[name].dtype.kind != "M":
            X[name] = dates(X[name], date_formats[name])
        elif name not in date_formats and X[name].dtype != empty[name].dtype:
            X[name] = converted(X[name], empty[name].dtype)
    return X


def _parser() -> Any:
    """It reads numbers and dates from text, and leaves other strings as they are."""
    if not find_spec("skrub"):
        raise ImportError(
            "Columns that are not numbers need skrub: pip install 'optuna-reshuffle[auto]'."
        )
    from skrub import DatetimeEncoder, TableVectorizer

    dates = DatetimeEncoder(add_weekday=True, add_day_of_year=True)
    strings = {"low_cardinality": "passthrough", "high_cardinality": "passthrough"}
    return TableVectorizer(datetime=dates, drop_null_fraction=None, **strings)


def _encoder(X: Any, floats: Any) -> tuple[Any, list[int], list[str]]:
    """Strings that repeat become codes, and those of several words are also encoded as text."""
    from skrub import StringEncoder

    numbers, levels, texts, notes = [], {}, list[Any](), []
    for place, name in enumerate(X.columns):
        if _is_numeric(column := X[name]):
            numbers.append(place)
            continue
        count = column.nunique() if hasattr(column, "iloc") else column.n_unique()
        if count <= max(_MANY_LEVELS, len(X) / 2):  # and so it is no identifier
            levels[place] = int(count)
        sample = column.to_numpy()[:: len(X) // _SAMPLE + 1]
        words = [value for value in sample if isinstance(value, str)]
        if count > _MANY_LEVELS and sum(" " in value for value in words) > len(words) / 4:
            size = sum(map(len, words)) * len(X) / len(sample)
            options = {"analyzer": "word", "ngram_range": (1, 1)} if size > _BY_LETTERS else {}
            if size <= _BY_WORDS:
                encoder = StringEncoder(_TEXT_COLUMNS, random_state=0, **options)
                texts.append((f"text {len(texts)}", encoder, place))
            else:
                notes.append(f"The column {name!r} has too much text, so its words were not used.")
        elif place not in levels:
            notes.append(f"The column {name!r} was not used: its values look like identifiers.")
    unknown = {"handle_unknown": "use_encoded_value", "unknown_value": np.nan}
    codes = OrdinalEncoder(dtype=np.float32, **unknown)
    parts = [("codes", codes, list(levels)), ("numbers", floats, numbers), *texts]
    if not (levels or numbers or texts):
        raise ValueError("Every column of X is an identifier, so there is nothing to learn from.")
    return ColumnTransformer(parts), list(levels.values()), notes


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns") and len(getattr(X, "shape", ())) == 2


def _is_numeric(column: Any) -> bool:
    dtype = column.dtype
    return bool(dtype.kind in "fiub" if hasattr(dtype, "kind") else dtype.is_numeric())
