"""`Family`, and what a family may know of the table."""

import importlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from optuna.distributions import FloatDistribution, IntDistribution
from scipy import sparse
from sklearn.pipeline import Pipeline

from optuna_reshuffle._families.target import LOG_LOSS, SQUARED, Target
from optuna_reshuffle._fitting.steps import Steps

RATE = "learning_rate"
SHARE = FloatDistribution(0.2, 1)
log_range, count_range = partial(FloatDistribution, log=True), partial(IntDistribution, log=True)

_COUNTED_ROWS = 30_000  # A column's distinct values are counted among this many rows.
_ROWS_PER_VALUE = 30  # It is discrete if they have this many rows each, on average.

# Trains a model on X, y and further arguments, step by step.
Grower: TypeAlias = Callable[..., Steps]


@dataclass(frozen=True)
class Shape:
    """What families know of the table's matrix and its target.

    Attributes:
        levels: The columns that hold the codes of categories, with their numbers of levels.
        discrete: The columns, of categories or of numbers, whose values each have many rows.
        gaps: The columns that have missing values.
        monotone: The columns with which predictions must rise (1) or fall (-1).
        parts: Each training row's part, where rows of one entity or period must stay together.
    """

    n_rows: int
    n_columns: int
    levels: Mapping[int, int]
    discrete: tuple[int, ...]
    gaps: tuple[int, ...]
    sparse: bool
    target: Target
    monotone: Mapping[int, int]
    parts: Any = None

    @classmethod
    def of(
        cls, matrix: Any, levels: Mapping[int, int], target: Target, monotone: Mapping[int, int]
    ) -> "Shape":
        (n_rows, n_columns), is_sparse = matrix.shape, sparse.issparse(matrix)
        some = matrix[:: n_rows // _COUNTED_ROWS + 1]
        counts = [] if is_sparse else [len(np.unique(column)) for column in some.T]
        most = some.shape[0] / _ROWS_PER_VALUE
        discrete = tuple(j for j, count in enumerate(counts) if 1 < count <= most)
        gaps = () if is_sparse else tuple(np.flatnonzero(np.isnan(some).any(axis=0)).tolist())
        return cls(n_rows, n_columns, levels, discrete, gaps, is_sparse, target, monotone)

    @property
    def numbers(self) -> list[int]:
        """The columns that hold no categories."""
        return [j for j in range(self.n_columns) if j not in self.levels]


@dataclass(frozen=True)
class Family:
    """A kind of model.

    Attributes:
        build: From the `Shape`, a number of rounds or None, and parameters to a Pipeline.
        version: Studies are named after it. Raise it when the same parameters give another model.
            It is None for a user's estimator, which `estimator` holds instead.
        starts: The first configurations to try: a flexible one, a smooth one, and any others.
        for_classes: What the flexible start does differently in classification.
        turn: Its place in the first round of trials. The lowest number goes first.
        cost: Roughly the seconds of one fit on a table of a million cells. It serves only to skip
            what cannot finish.
        slowness: Roughly the microseconds to predict a row, for each megabyte of its model.
        library: What must be installed for it, beyond scikit-learn.
        by_default: Whether it takes part without being named.
        replaces: By default it takes part only where this library is missing.
        suits: Whether it has anything to offer for a table of this shape. By default it has.
        losses: The losses that it can train on, beside log loss and squared error.
        monotone: The losses under which it can keep `Shape.monotone`.
        steps: How its model is trained step by step, unless it is one of the three boosters'.
        stops_early: Whether too many steps harm it, so that it needs rows to stop on.
        probes: Whether the schedule learns from its first two trials how noisy the table is, and
            whether boosters have enough time.
    """

    name: str
    build: Callable[..., Pipeline]
    space: Any
    version: int | None = None
    starts: Sequence[Mapping[str, Any]] = ()
    for_classes: Mapping[str, Any] = field(default_factory=dict)
    turn: float = np.inf
    cost: float = 0.0
    slowness: float = 10.0
    library: str | None = None
    by_default: bool = True
    replaces: str | None = None
    suits: Callable[[Shape], object] = bool
    losses: Collection[str] = ()
    monotone: Collection[str] = ()
    steps: Grower | None = None
    stops_early: bool = True
    probes: bool = False
    estimator: Any = None

    @classmethod
    def of(cls, name: str, build: Any, ranges: Mapping[str, Any], **fields: Any) -> "Family":
        """`ranges` has for each parameter its range, and then its value in each start."""
        columns = zip(*ranges.values(), strict=True)
        space, *starts = (dict(zip(ranges, column, strict=True)) for column in columns)
        return cls(name, build, space, starts=starts, **fields)

    @property
    def built_in(self) -> bool:
        """Whether it is one of ours, which all end by themselves when their time is up."""
        return self.version is not None

    @property
    def boosts(self) -> bool:
        """Whether it is one of our boosters, whose rate we may raise to save time."""
        return self.built_in and RATE in self.space

    def follows(self, target: Target) -> bool:
        return target.loss in (LOG_LOSS, SQUARED, *self.losses)

    def starts_for(self, target: Target) -> list[Mapping[str, Any]]:
        changes = target.pick(self.for_classes, {})
        return [{**start, **changes} for start in self.starts[:1]] + list(self.starts[1:])


def import_error(library: str | None) -> Exception | None:
    """Return why a library cannot be used. Being installed is not enough: it must also load."""
    try:
        importlib.import_module(library or "sklearn")
    except Exception as error:  # an OSError, or the library's own kind of error
        return error
    return None
