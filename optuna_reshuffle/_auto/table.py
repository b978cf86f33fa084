"""Turn a raw table into one matrix of numbers, once, without looking at the target.

The transformer is made of skrub's and scikit-learn's classes, so a model behind it loads without
this package. Its matrix has the codes of the categories first, and keeps missing values.
"""

from collections import Counter
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, OrdinalEncoder
from sklearn.utils import check_array

from optuna_reshuffle._fitting.data import is_gap

_MANY_LEVELS = 40  # Strings with more different values than this may be free text.
_SAMPLE = 5000  # The kind of a column of strings is judged from this many rows.
# Text is encoded by its letters up to the first number of characters, and by its words up to the
# second. More would take several seconds.
_BY_LETTERS, _BY_WORDS = 2_000_000, 30_000_000
_TEXT_COLUMNS = 20  # Each text becomes this many numbers.


@dataclass(frozen=True)
class Shape:
    """What families need to know of the prepared table.

    Attributes:
        levels: The number of levels of each of the first columns, which hold categories.
        n_classes: 0 for regression.
    """

    n_rows: int
    n_columns: int
    levels: tuple[int, ...]
    n_classes: int
    sparse: bool

    @property
    def n_outputs(self) -> int:
        return self.n_classes if self.n_classes > 2 else 1


def as_table(X: Any, *, fitting: bool) -> Any:
    """Return a data frame with distinct strings as its names, a numeric array or a CSR matrix."""
    if _is_frame(X) and not hasattr(X, "iloc") and not hasattr(X, "get_columns"):
        X = X.to_pandas()
    if not _is_frame(X):
        if isinstance(X, list | tuple):  # NumPy would turn the numbers beside a string into strings
            X = np.array(X, dtype=object if np.asarray(X).dtype.kind == "U" else None)
        options = {"ensure_all_finite": False, "ensure_min_samples": 2 if fitting else 1}
        X = check_array(X, accept_sparse="csr", dtype=None, **options)
        if X.dtype.kind in "fiub":
            return X
        import pandas as pd

        X = pd.DataFrame(X).infer_objects()
    if X.shape[0] < 1 + fitting or not X.shape[1]:
        raise ValueError(f"X has {X.shape[0]} sample(s) and {X.shape[1]} feature(s): too few.")
    if not hasattr(X, "iloc"):
        return X
    seen, names = Counter[str](), []
    for name in map(str, X.columns):
        names.append(f"{name}.{seen[name]}" if seen[name] else name)
        seen[name] += 1
    return X.set_axis(names, axis=1)


def like(X: Any, empty: Any, who: str) -> Any:
    """Return new rows in the container, order and types of the table `empty`, which has none."""
    named, X = _is_frame(X), as_table(X, fitting=False)
    if named and _is_frame(empty):
        if missing := [name for name in empty.columns if name not in X.columns]:
            raise ValueError(f"X lacks the columns {missing}, which {who} was fitted with.")
        X = X[list(empty.columns)]
    elif X.shape[1] != empty.shape[1]:
        raise ValueError(
            f"X has {X.shape[1]} features, but {who} is expecting {empty.shape[1]} features as "
            "input."
        )
    if sparse.issparse(empty):
        return X if sparse.issparse(X) else sparse.csr_array(np.asarray(X, dtype=np.float32))
    X = X.toarray() if sparse.issparse(X) else X
    if not _is_frame(empty):
        return X.to_numpy() if _is_frame(X) else X
    if type(X) is not type(empty):
        columns = (X[name].to_list() for name in X.columns) if _is_frame(X) else X.T
        values = ([None if is_gap(value) else value for value in column] for column in columns)
        X = type(empty)(dict(zip(empty.columns, values, strict=True)))
    X = as_table(X, fitting=False)
    if hasattr(X, "iloc"):
        X.columns = empty.columns
        for name in (name for name in empty if X[name].dtype != empty[name].dtype):
            X[name] = _as_type(X[name], empty[name].dtype)
    return X


def _as_type(column: Any, dtype: Any) -> Any:
    """Convert a column of pandas, where skrub would not recognise the same values."""
    import pandas as pd

    if dtype.kind in "fiub":
        return pd.to_numeric(
            column.astype(object).replace({"True": 1, "False": 0}), errors="coerce"
        )
    if dtype.kind == "m":
        return pd.to_timedelta(column)
    if isinstance(dtype, pd.CategoricalDtype):
        return column.astype(object).where(column.isin(dtype.categories)).astype(dtype)
    return column


def prepare(X: Any, n_classes: int) -> tuple[Any, Any, Shape, list[str]]:
    """Return the fitted transformer, its matrix, the matrix's shape, and notes on unused text."""
    parsers, levels, notes = list[Any](), list[int](), list[str]()
    as_floats = {"dtype": np.float32, "ensure_all_finite": False, "accept_sparse": "csr"}
    encoder = floats = FunctionTransformer(check_array, kw_args=as_floats)
    if _is_frame(X) and all(_is_numeric(X[name]) for name in X.columns):
        encoder = ColumnTransformer([("numbers", floats, list(X.columns))])
    elif _is_frame(X):
        parsers.append(("parse", _parser()))
        X = parsers[0][1].fit_transform(X)
        encoder, levels, notes = _encoder(X, floats)
    front = Pipeline([("encode", encoder)])
    if not sparse.issparse(X):
        as_missing = dict.fromkeys(("nan", "posinf", "neginf"), np.nan)
        front.steps.append(("finite", FunctionTransformer(np.nan_to_num, kw_args=as_missing)))
    matrix = front.fit_transform(X)
    front.steps[:0] = parsers
    n_rows, n_columns = matrix.shape
    shape = Shape(n_rows, n_columns, tuple(levels), n_classes, sparse.issparse(matrix))
    return front, matrix, shape, notes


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

    numbers = [name for name in X.columns if _is_numeric(X[name])]
    levels, texts, notes = {}, list[Any](), []
    for name in (name for name in X.columns if name not in numbers):
        column = X[name]
        count = column.nunique() if hasattr(column, "iloc") else column.n_unique()
        if count <= max(_MANY_LEVELS, len(X) / 2):  # and so it is no identifier
            levels[name] = int(count)
        sample = column.to_numpy()[:: len(X) // _SAMPLE + 1]
        words = [value for value in sample if isinstance(value, str)]
        if count > _MANY_LEVELS and sum(" " in value for value in words) > len(words) / 4:
            size = sum(map(len, words)) * len(X) / len(sample)
            options = {"analyzer": "word", "ngram_range": (1, 1)} if size > _BY_LETTERS else {}
            if size <= _BY_WORDS:
                encoder = StringEncoder(_TEXT_COLUMNS, random_state=0, **options)
                texts.append((f"text {len(texts)}", encoder, name))
            else:
                notes.append(f"The column {name!r} has too much text, so its words were not used.")
    unknown = {"handle_unknown": "use_encoded_value", "unknown_value": np.nan}
    codes = OrdinalEncoder(dtype=np.float32, **unknown)
    parts = [("codes", codes, list(levels)), ("numbers", floats, numbers), *texts]
    if not (levels or numbers or texts):
        raise ValueError("Every column of X is an identifier, so there is nothing to learn from.")
    return ColumnTransformer(parts), list(levels.values()), notes


def _is_frame(X: Any) -> bool:
    return hasattr(X, "columns") and len(getattr(X, "shape", ())) == 2


def _is_numeric(column: Any) -> bool:
    dtype = column.dtype
    return bool(dtype.kind in "fiub" if hasattr(dtype, "kind") else dtype.is_numeric())
