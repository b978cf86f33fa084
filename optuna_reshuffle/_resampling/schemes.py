"""The built-in schemes, each a pure function of its seed.

Stored studies replay through this code, so the indices that a seed gives must never change. That
is why it uses `RandomState`, whose stream NumPy has frozen, and not scikit-learn's splitters,
whose grouped variants differ between releases and hardly vary with the seed.

`labels` and `groups` are None or integer codes 0, 1, ..., one per row.
"""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.random import RandomState
from numpy.typing import NDArray
from scipy import sparse

from optuna_reshuffle._resampling.folds import Folds

Indices: TypeAlias = NDArray[np.intp]
Fold: TypeAlias = tuple[Indices, Indices]
Codes: TypeAlias = Indices | None
Mask: TypeAlias = NDArray[np.bool_]

TURNS = 1024  # This many consecutive seeds give the same rotating partition.
_MOST_OFFSET = 0.1  # A seed moves the blocks' borders by up to this share of a block.
_FIRST_CUT = 0.4  # In time, this share of the rows is only ever trained on.
_HELD_GROUPS = 3  # One in so many of the groups that span a cut in time is validated on.
_MOST_BUNDLES = 200  # More groups than this are merged into bundles, which are faster to deal.


def repeated_holdout(
    n_rows: int,
    *,
    seed: int,
    labels: Codes,
    groups: Codes,
    test_size: float = 0.2,
    n_repeats: int = 5,
) -> list[Fold]:
    rng = RandomState(seed)
    return [_fold(_held_out(n_rows, rng, labels, groups, test_size)) for _ in range(n_repeats)]


def holdout(
    n_rows: int, *, seed: int, labels: Codes, groups: Codes, test_size: float = 0.2
) -> list[Fold]:
    return [_fold(_held_out(n_rows, RandomState(seed), labels, groups, test_size))]


def repeated_kfold(
    n_rows: int, *, seed: int, labels: Codes, groups: Codes, n_splits: int = 5, n_repeats: int = 2
) -> list[Fold]:
    rng = RandomState(seed)
    partitions = [_partition(n_rows, rng, labels, groups, n_splits) for _ in range(n_repeats)]
    return [_fold(parts == k) for parts in partitions for k in range(n_splits)]


def kfold(n_rows: int, *, seed: int, labels: Codes, groups: Codes, n_splits: int = 5) -> list[Fold]:
    return repeated_kfold(
        n_rows, seed=seed, labels=labels, groups=groups, n_splits=n_splits, n_repeats=1
    )


def rotating(
    n_rows: int, *, seed: int, labels: Codes, groups: Codes, n_splits: int = 5, n_rounds: int = 10
) -> list[Fold]:
    """Return a partition, led by the fold whose turn it is; a trial gets only that one.

    The seed's low bits are the turn and the rest choose the partition, so one number replays both.
    """
    partition, turn = divmod(seed, TURNS)
    folds = kfold(n_rows, seed=partition, labels=labels, groups=groups, n_splits=n_splits)
    return folds[turn % n_splits :] + folds[: turn % n_splits]


def contiguous(
    n_rows: int, *, seed: int, labels: Codes, groups: Codes, n_splits: int = 5
) -> list[Fold]:
    """As `rotating`, but the folds are contiguous, and the seed moves their borders."""
    _check_enough(n_rows, groups, n_splits)
    partition, turn = divmod(seed, TURNS)
    places = _places(n_rows, labels, groups, n_splits)
    parts = _block_of(places + RandomState(partition).uniform(-1, 1) * _MOST_OFFSET, n_splits)
    return [_fold(parts == (turn + k) % n_splits) for k in range(n_splits)]


def block_cores(n_rows: int, labels: Codes, groups: Codes, n_splits: int) -> NDArray[np.bool_]:
    """Return which rows lie in the same block of `contiguous` for every seed."""
    return _in_core(_places(n_rows, labels, groups, n_splits), n_splits)


def forward(
    n_rows: int, *, seed: int, labels: Codes, groups: Codes, times: Codes = None, n_splits: int = 4
) -> list[Fold]:
    """As `contiguous`, but each fold trains only on the rows before its period.

    `times` are the rows' ranks in time, by default their positions. The first turn has the latest
    period, and the seed moves the cuts.
    """
    partition, turn = divmod(seed, TURNS)
    places = _periods(n_rows, times, n_splits)
    move = RandomState(partition).uniform(-1, 1) * _MOST_OFFSET
    periods = np.minimum(np.floor(places + move), n_splits - 1)
    folds = []
    for period in ((-1 - turn - k) % n_splits for k in range(n_splits)):
        sides = periods < period, periods == period
        folds.append(apart(*sides, groups, places < period + _MOST_OFFSET, period))
    return folds


def period_cores(n_rows: int, times: Codes, n_splits: int) -> NDArray[np.bool_]:
    """Return which rows lie in the same period of `forward` for every seed."""
    places = _periods(n_rows, times, n_splits)
    return _in_core(places, n_splits) & (places >= _MOST_OFFSET)


def apart(before: Mask, after: Mask, groups: Codes, early: Mask, turn: int) -> Fold:
    """Return a fold of the rows `before` and `after` a cut, with no group on both sides.

    A group without `early` rows is new, and is validated on. Of the others, every third is too, and
    loses its training rows. The rest lose their validation rows.
    """
    if groups is not None:
        held = np.bincount(groups, early) == 0
        known = np.flatnonzero(~held)
        held[known[turn % min(_HELD_GROUPS, len(known)) :: _HELD_GROUPS]] = True
        after = after & held[groups] if held[groups][after].any() else after
        before = before & (np.bincount(groups, after) == 0)[groups]
    if not (before.any() and after.any()):
        raise ValueError("There are too few groups or dates to validate on later rows.")
    return np.flatnonzero(before), np.flatnonzero(after)


def _periods(n_rows: int, times: Codes, n_splits: int) -> NDArray[np.float64]:
    """Return where each row's date lies: below 0 before the first period, and up to `n_splits`."""
    times = np.arange(n_rows) if times is None else times
    sizes = np.bincount(times)
    if len(sizes) <= n_splits:
        raise ValueError(f"Cannot validate on {n_splits} later periods with {len(sizes)} dates.")
    places: Any = (
        n_splits * ((np.cumsum(sizes) - sizes / 2) / n_rows - _FIRST_CUT) / (1 - _FIRST_CUT)
    )
    cores = _block_of(places[_in_core(places, n_splits) & (places >= _MOST_OFFSET)], n_splits)
    if places[0] >= -_MOST_OFFSET or len(np.unique(cores)) < n_splits:
        # Each period is one date.
        places = np.arange(len(sizes), dtype=float) - len(sizes) + n_splits + 0.5
    return np.asarray(places[times])


def loo(n_rows: int, *, seed: int, labels: Codes, groups: Codes) -> Folds:
    units = np.arange(n_rows) if groups is None else groups
    members = np.split(np.argsort(units, kind="stable"), np.cumsum(np.bincount(units))[:-1])
    return Folds(n_rows, ((None, rows) for rows in members))


def encode(values: NDArray[Any]) -> Indices:
    """Number values in order of appearance, so that renaming them changes no split."""
    if values.dtype == object:  # these need have no order, and sort slowly
        seen: dict[Any, int] = {}
        return np.array([seen.setdefault(value, len(seen)) for value in values], dtype=np.intp)
    _, first, codes = np.unique(values, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[codes]


def _places(n_rows: int, labels: Codes, groups: Codes, n_splits: int) -> NDArray[np.float64]:
    """Return how far into the table each row's group begins, from 0 to `n_splits`.

    If some block would then lack a class, each class is measured on its own.
    """
    units = np.arange(n_rows) if groups is None else groups
    sizes = np.bincount(units)
    places = n_splits * (np.cumsum(sizes) - sizes / 2) / n_rows
    if len(np.unique(_block_of(places[_in_core(places, n_splits)], n_splits))) < n_splits:
        places = (
            n_splits * (np.arange(len(sizes)) + 0.5) / len(sizes)
        )  # Count groups instead of rows.
    if labels is None:
        return np.asarray(places[units])
    core = _in_core(places[units], n_splits)
    cells = np.bincount(labels[core] * n_splits + _block_of(places[units][core], n_splits))
    if np.count_nonzero(cells) < (labels.max() + 1) * n_splits:
        rarity, classes = np.argsort(np.argsort(np.bincount(labels))), np.full(len(sizes), n_rows)
        np.minimum.at(classes, units, rarity[labels])  # a group counts for its rarest class
        for members in map(np.flatnonzero, np.equal.outer(np.unique(classes), classes)):
            places[members] = n_splits * (np.arange(len(members)) + 0.5) / len(members)
    return np.asarray(places[units])


def _block_of(places: NDArray[np.float64], n_splits: int) -> Indices:
    return np.asarray(np.clip(np.floor(places), 0, n_splits - 1), dtype=np.intp)


def _in_core(places: NDArray[np.float64], n_splits: int) -> NDArray[np.bool_]:
    earliest, latest = (
        _block_of(places + move, n_splits) for move in (-_MOST_OFFSET, _MOST_OFFSET)
    )
    return np.asarray(earliest == latest)


def _fold(validation: NDArray[np.bool_]) -> Fold:
    return np.flatnonzero(~validation), np.flatnonzero(validation)


def _shuffled_by_class(n_rows: int, rng: RandomState, labels: Codes) -> Indices:
    order = rng.permutation(n_rows)
    if labels is None:
        return order
    # NumPy sorts narrow integers by radix, in linear time.
    narrow = labels.astype(np.min_scalar_type(labels.max()))
    return order[np.argsort(narrow[order], kind="stable")]


def _partition(
    n_rows: int, rng: RandomState, labels: Codes, groups: Codes, n_splits: int
) -> Indices:
    _check_enough(n_rows, groups, n_splits)
    if groups is not None:
        return _deal_groups(rng, labels, groups, np.full(n_splits, 1 / n_splits))
    parts = np.empty(n_rows, dtype=np.intp)
    turns = rng.permutation(n_splits)[np.arange(n_rows) % n_splits]
    parts[_shuffled_by_class(n_rows, rng, labels)] = turns
    return parts


def _held_out(
    n_rows: int, rng: RandomState, labels: Codes, groups: Codes, test_size: float
) -> NDArray[np.bool_]:
    _check_enough(n_rows, groups, 2)
    if groups is not None:
        # One part of a partition, so that large groups are validated on as often as small ones.
        n_parts = min(max(round(1 / test_size), 2), int(groups.max()) + 1)
        shares = np.array([test_size] + [(1 - test_size) / (n_parts - 1)] * (n_parts - 1))
        return np.equal(_deal_groups(rng, labels, groups, shares), 0)
    size = math.ceil(round(test_size * n_rows, 9))  # 0.07 * 100 is a hair above 7
    if size >= n_rows:
        raise ValueError(f"test_size={test_size} leaves none of the {n_rows} rows to train on.")
    order = _shuffled_by_class(n_rows, rng, labels)
    counts = np.array([n_rows]) if labels is None else np.bincount(labels)
    held = np.zeros(n_rows, dtype=bool)
    for start, quota in zip(np.cumsum(counts) - counts, _quotas(rng, counts, size), strict=True):
        held[order[start : start + quota]] = True
    return held


def _quotas(rng: RandomState, counts: Indices, size: int) -> Indices:
    """Share `size` rows among classes in proportion, each on both sides where that can be."""
    least, most = np.minimum(counts - 1, 1), counts - 1
    if least.sum() > size:
        least = np.zeros_like(counts)
    if most.sum() < size:
        most = counts
    exact = counts * size / counts.sum()
    quotas: Indices = np.clip(np.floor(exact).astype(np.intp), least, most)
    exact = exact + 1e-9 * rng.random_sample(len(counts))  # break ties without a favourite
    while quotas.sum() < size:
        quotas[np.argmax(np.where(quotas < most, exact - quotas, -np.inf))] += 1
    while quotas.sum() > size:
        quotas[np.argmin(np.where(quotas > least, exact - quotas, np.inf))] -= 1
    return quotas


def _deal_groups(
    rng: RandomState, labels: Codes, groups: Indices, shares: NDArray[np.float64]
) -> Indices:
    """Give each group to the part that most lacks its classes; return each row's part."""
    labels = np.zeros_like(groups) if labels is None else labels
    groups = _bundle(rng, labels, groups, max(_MOST_BUNDLES, len(shares)))
    weights = _group_weights(labels, groups)
    starts, n_groups = weights.indptr.tolist(), weights.shape[0]
    # Dealing large groups first balances the parts. Noise in that order makes seeds differ.
    blur = 0.05 + rng.random_sample(n_groups) ** 2
    order = np.argsort(-np.maximum.reduceat(weights.data, starts[:-1]) * blur, kind="stable")
    names = rng.permutation(len(shares))
    shares, loads = shares[names], np.zeros((len(shares), weights.shape[1]))
    parts, empty = np.empty(n_groups, dtype=np.intp), set(range(len(shares)))
    for done, group in enumerate(order.tolist()):
        own = slice(starts[group], starts[group + 1])
        columns, weight = weights.indices[own], weights.data[own]
        last_chance = len(empty) >= n_groups - done
        part = min(empty) if last_chance else _emptiest(loads, shares, columns, weight)
        loads[part][columns] += weight
        empty.discard(part)
        parts[group] = part
    return names[parts][groups]


def _group_weights(labels: Indices, groups: Indices) -> Any:
    """Return a sparse row per group: its share of each class, and last its share of all rows."""
    last = np.full_like(labels, labels.max() + 1)
    columns = np.concatenate([labels, last])
    weights = sparse.csr_array((np.ones(len(columns)), (np.tile(groups, 2), columns)))
    weights.data /= np.bincount(columns)[weights.indices]
    return weights


def _emptiest(
    loads: NDArray[np.float64], shares: NDArray[np.float64], columns: Indices, weight: Any
) -> int:
    terms = loads.take(columns, axis=1) * weight
    fill = terms.sum(axis=1) / shares
    if len(columns) > 2:
        # The last digit of a longer sum depends on the order of adding, and can decide a tie.
        # Stored seeds depend on the order in which NumPy adds a full row.
        tied = np.flatnonzero(fill <= fill.min() + 1e-12)
        if len(tied) > 1 and (terms[tied] > 0).sum(axis=1).max() > 2:
            rows = np.zeros((len(tied), loads.shape[1]))
            rows[:, columns] = terms[tied]
            fill[tied] = rows.sum(axis=1) / shares[tied]
    # Rounded, so that a tie is broken the same way on every processor.
    return int(fill.round(14).argmin())


def _bundle(rng: RandomState, labels: Indices, groups: Indices, most: int) -> Indices:
    """Merge groups at random, among those with the same rarest class, to bound the dealing."""
    n_groups = int(groups.max()) + 1
    if n_groups <= most:
        return groups
    rarity = np.argsort(np.argsort(np.bincount(labels), kind="stable"))
    rarest = np.full(n_groups, len(rarity))
    np.minimum.at(rarest, groups, rarity[labels])
    bundles = np.empty(n_groups, dtype=np.intp)
    bundles[_shuffled_by_class(n_groups, rng, rarest)] = np.arange(n_groups) % most
    return encode(rarest * most + bundles)[groups]


def _check_enough(n_rows: int, groups: Codes, needed: int) -> None:
    count, unit = (n_rows, "n_samples") if groups is None else (groups.max() + 1, "n_groups")
    if count < needed:
        raise ValueError(f"Cannot split into {needed} parts with {unit}={count}.")
