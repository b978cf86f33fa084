"""The steps between the table's matrix and a model. They are fitted anew on each fold."""

import itertools
from collections.abc import Callable, Sequence
from operator import methodcaller
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    OneHotEncoder,
    OrdinalEncoder,
    QuantileTransformer,
    RobustScaler,
    SplineTransformer,
    StandardScaler,
    TargetEncoder,
)

from optuna_reshuffle._families.base import Shape
from optuna_reshuffle._families.encoder import PartedTargetEncoder
from optuna_reshuffle._fitting.weighted import WeightedPipeline

_PAIRS = 60  # So many combinations of two columns are added.
_ONE_HOT = 20  # Only the commonest so many levels of a category get a column of their own.
_ROWS_PER_LEVEL = 50  # Trees can learn a level from its code alone if it has this many rows.
_BINS = 255  # Boosters tell at most this many codes apart.
_TARGET_OUTPUTS = 10  # With more classes, target encoding would add too many columns.
_TARGET_ROWS = 100  # With fewer rows, it would be mostly noise.
_MOST_FOR_SPLINES = 3_000_000  # Tables of more values get none, as they take nine times the memory.
_FEW_VALUES = 5000  # Only beyond so many values is single precision's speed worth its rounding.


def pipeline(steps: Sequence[tuple[str, Any]], model: Any) -> Pipeline:
    """Return the model behind steps that pass on arrays, whatever `transform_output` says."""
    plain = [(name, step.set_output(transform="default")) for name, step in steps]
    return WeightedPipeline([*plain, ("model", model)])


def for_trees(
    shape: Shape,
    model: Any,
    *,
    impute: bool = False,
    added: Callable[[Shape], list[Any]] | None = None,
) -> Pipeline:
    """Trees get categories as codes, and those with many levels also as their mean targets.

    `added` gives further entries for a `ColumnTransformer`.
    """
    most_levels = min(max(shape.n_rows / _ROWS_PER_LEVEL, _ONE_HOT), _BINS)
    steps, more = [], _target_encoded(shape, most_levels) + (added(shape) if added else [])
    if more:
        steps.append(("encode", ColumnTransformer([("all", "passthrough", slice(0, None)), *more])))
    if impute:
        steps.append(("impute", SimpleImputer(add_indicator=True, keep_empty_features=True)))
    return pipeline(steps, model)


def for_distances(shape: Shape, model: Any, numbers: str = "squashed", then: Any = ()) -> Pipeline:
    """Other models get one column for each level, no missing values, and numbers of one scale.

    `numbers` are "plain", or "squashed" to tame outliers, or squashed and joined by "splines" of
    their ranks, with which a model can give each part of a column's range its own effect. `then`
    are further steps.
    """
    impute = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
    if shape.sparse:
        return pipeline([("encode", make_pipeline(impute, MaxAbsScaler())), *then], model)
    squash = [] if numbers == "plain" else [RobustScaler(), FunctionTransformer(np.arcsinh)]
    last = StandardScaler()
    if numbers == "splines" and shape.n_rows * shape.n_columns <= _MOST_FOR_SPLINES:
        ranks = QuantileTransformer(n_quantiles=min(100, shape.n_rows // 2))
        last = make_union(last, make_pipeline(ranks, SplineTransformer(n_knots=8, degree=1)))
    options = {"handle_unknown": "infrequent_if_exist", "sparse_output": False, "dtype": np.float32}
    parts = [
        ("levels", OneHotEncoder(max_categories=_ONE_HOT, **options), list(shape.levels)),
        ("numbers", make_pipeline(impute, *squash, last), shape.numbers),
    ]
    for name, encoder, columns in _target_encoded(shape, _ONE_HOT):
        parts.append((name, make_pipeline(encoder, StandardScaler()), columns))
    dtype = np.float32 if shape.n_rows * shape.n_columns > _FEW_VALUES else np.float64
    floats = FunctionTransformer(np.asarray, kw_args={"dtype": dtype})
    return pipeline([("encode", ColumnTransformer(parts)), ("floats", floats), *then], model)


def pairs(shape: Shape) -> list[Any]:
    """Sums and differences of two columns, which a tree could only approach in steps.

    They are taken on a scale that is nearly logarithmic, and so also stand for products and ratios.
    """
    columns = shape.numbers[:_PAIRS]
    if len(columns) < 2 or shape.sparse:
        return []
    scale = SimpleImputer(keep_empty_features=True), StandardScaler(with_mean=False)
    squash = FunctionTransformer(np.arcsinh), StandardScaler()
    mix = _mix(len(columns), (-1, 1), _PAIRS, np.float32)
    return [("pairs", make_pipeline(*scale, *squash, mix), columns)]


def crosses(shape: Shape) -> list[Any]:
    """The mean target for each combination of two discrete columns' values."""
    columns = sorted(shape.discrete, key=lambda j: j not in shape.levels)[:_PAIRS]
    if len(columns) < 2 or not _has_target_encoding(shape):
        return []
    unknown = {"handle_unknown": "use_encoded_value", "unknown_value": -1}
    codes = OrdinalEncoder(encoded_missing_value=-2, **unknown)
    # The factor exceeds the range of the codes, so that each combination gets a number of its own.
    mix = _mix(len(columns), (shape.n_rows + 2,), _PAIRS // shape.target.n_outputs, np.float64)
    return [("crosses", make_pipeline(codes, mix, _target_encoder(shape)), columns)]


def _mix(n_columns: int, factors: Sequence[int], count: int, dtype: Any) -> FunctionTransformer:
    """Return a step whose outputs each add a multiple of one random column to another."""
    every = list(itertools.product(itertools.combinations(range(n_columns), 2), factors))
    chosen = np.random.default_rng(0).permutation(len(every))[:count]
    matrix = np.zeros((n_columns, len(chosen)), dtype=dtype)
    for place, ((first, second), factor) in enumerate(every[i] for i in chosen):
        matrix[[first, second], place] = 1, factor
    return FunctionTransformer(methodcaller("dot", matrix))


def _target_encoded(shape: Shape, most_levels: float) -> list[Any]:
    columns = [j for j, count in shape.levels.items() if count > most_levels]
    usable = columns and _has_target_encoding(shape)
    return [("targets", _target_encoder(shape), columns)] if usable else []


def _target_encoder(shape: Shape) -> Any:
    n_outputs = shape.target.n_outputs
    if shape.parts is not None:
        return PartedTargetEncoder(shape.parts, n_outputs)
    return TargetEncoder(target_type="multiclass" if n_outputs > 1 else "continuous")


def _has_target_encoding(shape: Shape) -> bool:
    return shape.target.n_outputs <= _TARGET_OUTPUTS and shape.n_rows >= _TARGET_ROWS
