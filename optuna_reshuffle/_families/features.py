"""Which steps stand between the table's matrix and a model. They are fitted anew on each fold."""

from collections.abc import Sequence
from typing import Any

from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler

from optuna_reshuffle._families.added import Crosses, MeanTargets, Pairs
from optuna_reshuffle._families.base import Shape
from optuna_reshuffle._families.steps import ONE_HOT, Filled, Scaled
from optuna_reshuffle._fitting.weighted import WeightedPipeline

_ROWS_PER_LEVEL = 50  # Trees can learn a level from its code alone if it has this many rows.
_BINS = 255  # Boosters tell at most this many codes apart.
_TARGET_OUTPUTS = 10  # With more classes, target encoding would add too many columns.
_TARGET_ROWS = 100  # With fewer rows, it would be mostly noise.
_FEW_VALUES = 5000  # Only beyond so many values is single precision's speed worth its rounding.


def pipeline(steps: Sequence[Any], model: Any) -> Pipeline:
    """Return the model behind steps that pass on arrays, whatever `transform_output` says."""
    named = [(type(step).__name__.lower(), step.set_output(transform="default")) for step in steps]
    return WeightedPipeline([*named, ("model", model)])


def for_trees(shape: Shape, most_levels: float | None = None) -> list[Any]:
    """Trees get categories as codes, and those with more levels also as their mean targets."""
    usual = min(max(shape.n_rows / _ROWS_PER_LEVEL, ONE_HOT), _BINS)
    columns = [j for j, count in shape.levels.items() if count > (most_levels or usual)]
    usable = columns and _has_target_encoding(shape)
    return [MeanTargets(columns, shape.target.n_outputs, shape.parts)] if usable else []


def for_distances(shape: Shape, numbers: str = "tamed") -> list[Any]:
    """Other models get a column for each level, no gaps, and numbers as `Scaled` makes them."""
    if shape.sparse:
        return [*without_gaps(shape), MaxAbsScaler()]
    dtype = "float32" if shape.n_rows * shape.n_columns > _FEW_VALUES else "float64"
    filled = Filled(shape.gaps, spared=list(shape.levels))
    return [*for_trees(shape, ONE_HOT), filled, Scaled(list(shape.levels), numbers, dtype)]


def without_gaps(shape: Shape) -> list[Any]:
    return [SimpleImputer(keep_empty_features=True) if shape.sparse else Filled(shape.gaps)]


def pairs(shape: Shape) -> list[Any]:
    columns = [j for j in shape.numbers if j not in shape.monotone]
    return [Pairs(columns, shape.target.n_outputs)] if columns[1:] and not shape.sparse else []


def crosses(shape: Shape) -> list[Any]:
    columns = [j for j in shape.discrete if j not in shape.monotone]
    usable = columns[1:] and _has_target_encoding(shape)
    return [Crosses(columns, shape.target.n_outputs, shape.parts)] if usable else []


def directions(shape: Shape, steps: Sequence[Any]) -> list[int] | None:
    """Return for each column behind these steps whether it must rise (1) or fall (-1), if any."""
    if not shape.monotone:
        return None
    width = shape.n_columns + sum(getattr(step, "n_added", 0) for step in steps)
    return [shape.monotone.get(j, 0) for j in range(width)]


def _has_target_encoding(shape: Shape) -> bool:
    return shape.target.n_outputs <= _TARGET_OUTPUTS and shape.n_rows >= _TARGET_ROWS
