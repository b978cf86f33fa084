"""Everything that `cv` may be, as one thing: a function from a seed to folds."""

import copy
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from optuna_reshuffle._resampling.folds import Folds, others
from optuna_reshuffle._resampling.registry import Splitter, Traits, named_splitter
from optuna_reshuffle._resampling.schemes import Codes, Fold, Indices, encode
from optuna_reshuffle._utils.labels import label


@dataclass(frozen=True)
class Rows:
    """What splitters may look at. `labels` and `groups` are integer codes.

    `y` is an array for our own use; users' code gets `target`, which is y in their container.
    Where copies are kept together, `groups` holds them too, and `n_copies` counts them. No fold
    has the rows that are marked as `unused`. `times` are ranks in time, where a column gives them.
    `parents` lists each made-up row with the two rows that it was made from.
    """

    n: int
    X: Any
    y: Any
    labels: Codes
    groups: Codes
    group_values: Any
    classifying: bool
    target: Any
    n_copies: int = 0
    unused: NDArray[np.bool_] | None = None
    times: Codes = None
    parents: Indices | None = None

    @property
    def real(self) -> Indices:
        """The rows that a scheme splits: those that are neither unused nor made up."""
        kept = np.ones(self.n, dtype=bool) if self.unused is None else ~self.unused
        if self.parents is not None:
            kept[self.parents[:, 0]] = False
        return np.flatnonzero(kept)

    def part(self, within: Indices) -> "Rows":
        """Return what a scheme needs to know of these rows."""
        times = (
            None if self.times is None else np.unique(self.times[within], return_inverse=True)[1]
        )
        own: dict[str, Any] = {"groups": coded(self.groups, within), "times": times}
        return replace(self, n=len(within), unused=None, parents=None, **own)

    def with_made_up(self, train: Indices) -> Indices:
        """Return these rows, and those that were made from two of them."""
        if self.parents is None:
            return train
        return np.union1d(train, self.parents[np.isin(self.parents[:, 1:], train).all(axis=1), 0])


@dataclass(frozen=True)
class Source:
    name: str
    draw: Callable[[int], Sequence[Fold]]
    declared: Traits | None = None  # only built-in schemes declare their traits
    options: Mapping[str, Any] = field(default_factory=dict)
    labels: Codes = None  # what to stratify by
    shuffles: bool = False  # The splits are known to ignore the order of the rows.


def is_fixed(cv: Any) -> bool:
    """Whether it is a list of folds, or a scikit-learn splitter that does not shuffle."""
    if isinstance(cv, str | None):
        return False
    return not _shuffles(cv) if hasattr(cv, "split") else isinstance(cv, Iterable)


def _shuffles(splitter: Any) -> bool:
    return hasattr(splitter, "random_state") and getattr(splitter, "shuffle", True)


def make_source(cv: Any, rows: Rows, reshuffle: bool) -> Source:
    cv = named_splitter(cv)
    if isinstance(cv, Source):
        return cv
    if isinstance(cv, Splitter):
        return _from_registry(cv, rows)
    labels = rows.labels if rows.classifying else None
    if hasattr(cv, "split"):
        shuffles = _shuffles(cv)
        keep_seed = not reshuffle and isinstance(
            getattr(cv, "random_state", None), numbers.Integral
        )
        reseed = shuffles and not keep_seed
        name = label(_seeded(cv, None) if reseed else cv)
        # Any other splitter is asked only once, as scikit-learn's search does.
        draw = partial(_draw_copy, cv, rows) if reseed else partial(_given, _split(cv, rows))
        return Source(name, draw, labels=labels, shuffles=shuffles)
    if isinstance(cv, Iterable):
        folds = check_folds(cv, rows.n)
        return Source(f"given({len(folds)} folds)", partial(_given, folds), labels=labels)
    raise TypeError(
        "cv must be a scheme's name, a make_splitter() result, a number of folds, a scikit-learn "
        f"splitter or a list of (train, validation) pairs, got {cv!r}."
    )


def _from_registry(splitter: Splitter, rows: Rows) -> Source:
    if splitter.stratify and rows.labels is None:
        raise ValueError("stratify=True needs one column of class labels as y.")
    wanted = rows.classifying if splitter.stratify is None else splitter.stratify
    traits = splitter.traits
    can_stratify = traits is None or (traits.varies and not traits.ordered)
    labels = rows.labels if wanted and can_stratify else None
    name = label(splitter)
    name += ", stratified" * (labels is not None) + ", grouped" * (rows.group_values is not None)
    name += ", copies together" * bool(rows.n_copies)
    draw = partial(draw_scheme, splitter, rows, labels)
    return Source(name, draw, traits, splitter.options, labels, shuffles=traits is not None)


def draw_scheme(splitter: Splitter, rows: Rows, labels: Codes, seed: int) -> Sequence[Fold]:
    if rows.unused is not None or rows.parents is not None:
        used = rows.real
        folds: Any = draw_scheme(splitter, rows.part(used), coded(labels, used), seed)
        return [(rows.with_made_up(used[train]), used[validation]) for train, validation in folds]
    options = dict(splitter.options, **({} if rows.times is None else {"times": rows.times}))
    folds = splitter.scheme(rows.n, seed=seed, labels=labels, groups=rows.groups, **options)
    return folds if splitter.traits else check_folds(folds, rows.n)


def coded(codes: Codes, within: Indices) -> Codes:
    """Return the codes of some rows, numbered anew so that there are no gaps."""
    return None if codes is None else encode(codes[within])


def _seeded(cv: Any, seed: int | None) -> Any:
    cv = copy.deepcopy(cv)
    cv.random_state = seed
    return cv


def _draw_copy(cv: Any, rows: Rows, seed: int) -> Folds:
    return _split(_seeded(cv, seed), rows)


def _split(cv: Any, rows: Rows) -> Folds:
    return check_folds(cv.split(rows.X, rows.target, rows.group_values), rows.n)


def _given(folds: Folds, seed: int) -> Folds:
    return folds


def check_folds(pairs: Iterable[Any], n: int) -> Folds:
    folds: list[tuple[Indices | None, Indices]] = []
    for pair in pairs:
        if not hasattr(pair, "__len__") or len(pair) != 2:
            raise ValueError("cv must give (train, validation) pairs of row positions.")
        train, validation = (_positions(side, n) for side in pair)
        folds.append((None if np.array_equal(train, others(n, validation)) else train, validation))
    if not folds:
        raise ValueError("cv gave no folds. A generator can be used only once; pass a list.")
    return Folds(n, folds)


def _positions(side: Any, n: int) -> Indices:
    side = np.asarray(side)
    if side.dtype == bool and side.shape == (n,):
        side = np.flatnonzero(side)
    if side.ndim != 1 or not side.size or side.dtype.kind not in "iu":
        raise ValueError("Each side of a fold must be a non-empty list of integer row positions.")
    if side.min() < -n or side.max() >= n:
        raise ValueError(f"cv gave row positions outside 0..{n - 1}.")
    positions = np.array(side, dtype=np.intp)
    positions[positions < 0] += n
    return positions
