"""Which rows each trial, each confirmation round and each early stop gets.

Stored studies replay through this code, so the rows that a seed gives must never change.
"""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.random import RandomState

from optuna_reshuffle._resampling import schemes
from optuna_reshuffle._resampling.folds import Folds, compact, hash_folds
from optuna_reshuffle._resampling.registry import Traits, make_splitter
from optuna_reshuffle._resampling.schemes import Fold, Indices, encode
from optuna_reshuffle._resampling.sources import Rows, coded, draw_scheme, make_source
from optuna_reshuffle._resampling.together import Together
from optuna_reshuffle._utils.checks import warn
from optuna_reshuffle._utils.seeds import Stream, derive, root_seed

_NOTHING = Together()
_PROBES = 16  # Try this many seeds to learn what a scheme can do.
_ATTEMPTS = 400  # Try this many seeds for a split with every class; ample if one probe found one.
_CONFIRMATION_FOLDS = 5  # Finalists get this many folds, unless the scheme has its own number.
_RARE_ROWS = 200  # A precise score needs this many rows of the rarest class.
_BOTH = (0, 1)  # Both sides of a fold must hold every class.
_TRAIN = (0,)  # Only the training side must.
_PER_CLASS = 10  # A subsample keeps at least this many rows of each class.
_LEAST_GROUPS = 5  # A subsample keeps this many groups, so that early stopping can hold some out.
# A subsample validates on this many rows, however many it trains on, so that scores compare.
_VALIDATION_ROWS = 10_000
_FOR_RARE_CLASSES = 5  # A rare class raises `_VALIDATION_ROWS` by at most this factor.


@dataclass(frozen=True)
class Split:
    """The folds of one evaluation."""

    seed: int
    folds: Sequence[Fold]

    @property
    def hash(self) -> str:
        return self.folds.hash if isinstance(self.folds, Folds) else hash_folds(self.folds)


class Plan:
    """A scheme bound to a data set and a root seed.

    Attributes:
        together: What the rows were prepared for, which a study stores.
        rare_row: A row whose class no seed puts on both sides of every fold, or None.
        trains_on_all_classes: Whether every training fold has every class.
        holds_out: Whether no fold validates on a row that it trains on.
    """

    def __init__(
        self, cv: Any, rows: Rows, *, reshuffle: bool, seed: int, together: Together = _NOTHING
    ) -> None:
        if reshuffle not in (True, False):
            raise ValueError(f"reshuffle must be True or False, got {reshuffle!r}.")
        self.rows, self.seed, self.together = rows, root_seed(seed), together
        self._source = source = make_source(cv, rows, reshuffle)
        self._probe = source.draw(0)
        self.holds_out = bool(source.declared) or not any(
            train is not None and np.isin(validation, train).any()
            for train, validation in compact(self._probe)
        )
        if not self.holds_out:
            warn(
                f"cv={source.name} has rows on both sides of a fold. Nothing is held out there, "
                "so scores say how well a model fits its training rows, not how it does on others."
            )
        traits = source.declared or self._shown_traits(reshuffle)
        self.traits = replace(
            traits,
            reshuffled=bool(reshuffle and traits.varies),
            copies_together=bool(rows.n_copies),
        )
        self.description = f"{source.name}, {'reshuffled' if self.traits.reshuffled else 'fixed'}"
        # Require every class on both sides of a fold. If no seed manages that, require it only in
        # training, or else not at all.
        self._sides = next(
            sides
            for sides in (_BOTH, _TRAIN, ())
            if self._absent(self._probe, sides) is None
            or (self.traits.varies and self._can_complete(source.draw, sides))
        )
        self.rare_row = None if self._sides == _BOTH else self._absent(self._probe, _BOTH)
        self.trains_on_all_classes = bool(self._sides)

    @property
    def folds_per_trial(self) -> int:
        return 1 if self.traits.in_turns else len(self._probe)

    @property
    def n_turns(self) -> int:
        """How many trials it takes to validate on every fold."""
        return len(self._probe) if self.traits.in_turns else 1

    @property
    def fold_sizes(self) -> tuple[int, int]:
        """The training and validation rows of a fold: in time, of the latest and so largest."""
        train, validation = self._probe[0 if self.traits.ordered and self.traits.in_turns else -1]
        return len(train), len(validation)

    def for_trial(self, number: int) -> Split:
        reshuffled = self.traits.reshuffled
        if not self.traits.in_turns:
            return self._choose(self._draw, Stream.SPLIT, number if reshuffled else 0)
        n_splits = self._source.options["n_splits"]
        if self.traits.in_blocks:  # Each trial gets its own block borders.
            position, turn = number, number % n_splits
        else:
            n_rounds = self._source.options["n_rounds"] if reshuffled else schemes.TURNS // n_splits
            position, turn = divmod(number, n_splits * n_rounds)
        base = self._choose(self._draw, Stream.SPLIT, position if reshuffled else 0)
        # The partition is already drawn; `at` would give the same fold for this seed.
        fold = base.folds[(turn - base.seed % schemes.TURNS) % n_splits]
        return Split(base.seed - base.seed % schemes.TURNS + turn, [fold])

    def at(self, seed: int) -> Split:
        folds = self._draw(seed)
        return Split(seed, folds[:1] if self.traits.in_turns else folds)

    def confirmation(self, round_: int) -> Split:
        """Return fresh folds for finalists: a partition if built in, else the user's scheme."""
        draw = self._draw
        if self._source.declared and self.traits.varies and not self.traits.in_blocks:
            rows, wanted = self.rows, self._source.options.get("n_splits", _CONFIRMATION_FOLDS)
            units = rows.n if rows.groups is None else int(rows.groups.max()) + 1
            for n_splits in range(min(wanted, units), 1, -1):
                kfold = make_splitter("kfold", n_splits=n_splits)
                partition = partial(draw_scheme, kfold, rows, self._source.labels)
                if self._can_complete(partition, self._sides):
                    draw = partition
                    break
        return self._choose(draw, Stream.CONFIRMATION, round_)

    def cut(self, within: Indices, share: float, seed: int) -> Fold:
        """Split some rows again, keeping groups whole, and classes balanced or rows in order."""
        if self.rows.parents is None:
            return self._cut(within, share, seed)
        kept, cut = self._cut(np.intersect1d(within, self.rows.real), share, seed)
        return self.rows.with_made_up(kept), cut

    def parts(self, within: Indices, count: int) -> Indices | None:
        """Deal some rows into parts that are apart as folds are. None if any parts would do."""
        if self.traits.in_periods:
            times = np.sort(when := self.when(within))
            return np.asarray(np.searchsorted(times, when) * count // len(within))
        groups = coded(self.rows.groups, within)
        return (
            None if groups is None else RandomState(0).permutation(groups.max() + 1)[groups] % count
        )

    def when(self, within: Indices) -> Indices:
        """Return the ranks in time of some rows, which without a column are their positions."""
        return within if self.rows.times is None else self.rows.times[within]

    def _cut(self, within: Indices, share: float, seed: int) -> Fold:
        labels, groups = coded(self._source.labels, within), coded(self.rows.groups, within)
        if self.traits.ordered and self.traits.in_turns:
            when = self.when(within)
            early = when <= max(min(np.quantile(when, 1 - share), when.max() - 1), when.min())
            with contextlib.suppress(ValueError):  # the rows may all be of one date
                kept, cut = schemes.apart(early, ~early, groups, early, 0)
                if self.n_classes(within[kept]) == self.n_classes(within):
                    return within[kept], within[cut]
        if self.traits.in_blocks:
            n_units = len(within) if groups is None else int(groups.max()) + 1
            n_splits = max(min(round(1 / share), n_units), 2)
            options: dict[str, Any] = {"labels": labels, "groups": groups, "n_splits": n_splits}
            [(kept, cut), *_] = schemes.contiguous(len(within), seed=seed, **options)
            if len(cut) and self.n_classes(within[kept]) == self.n_classes(within):
                return within[kept], within[cut]
        if not self.traits.varies and not self._source.shuffles:
            kept, cut = _tail(within, groups, share, whole_groups=not self.traits.ordered)
            # Without a time order to keep, rows sorted by class are better cut at random.
            if self.traits.ordered or len(set(map(self.n_classes, (kept, cut, within)))) == 1:
                return kept, cut
        for attempt in range(_PROBES):
            [(kept, cut)] = schemes.holdout(
                len(within),
                seed=derive(seed, Stream.SPLIT, attempt),
                labels=labels,
                groups=groups,
                test_size=share,
            )
            if self.n_classes(within[kept]) == self.n_classes(within):
                break
        return within[kept], within[cut]

    def shared(self, validation: Indices) -> Indices:
        """Return those of a fold's rows that all other trials of that fold validate on too."""
        return validation[self._cores[validation]] if self.traits.in_blocks else validation

    @cached_property
    def _cores(self) -> Any:
        used, n_splits = self.rows.real, self._source.options["n_splits"]
        cores, part = np.zeros(self.rows.n, dtype=bool), self.rows.part(used)
        if self.traits.ordered:
            cores[used] = schemes.period_cores(part.n, part.times, n_splits)
        else:
            labels = coded(self._source.labels, used)
            cores[used] = schemes.block_cores(part.n, labels, part.groups, n_splits)
        return cores

    def enough_rows(self, usual: float) -> float:
        """Return how many rows give a precise score: the usual number, unless a class is rare."""
        if not self.rows.classifying or self.rows.labels is None:
            return usual
        return max(usual, _RARE_ROWS * self.rows.n / int(np.bincount(self.rows.labels).min()))

    def n_classes(self, within: Indices) -> int:
        if not self.rows.classifying or self.rows.labels is None:
            return 0
        return int(np.count_nonzero(np.bincount(self.rows.labels[within])))

    def _draw(self, seed: int) -> Sequence[Fold]:
        return self._source.draw(seed) if self.traits.varies else self._probe

    def _choose(
        self, draw: Callable[[int], Sequence[Fold]], stream: Stream, position: int
    ) -> Split:
        """Pass over seeds that leave a class out, so that no failure depends on luck."""
        for attempt in range(_ATTEMPTS):
            seed = derive(self.seed, stream, position, attempt)
            folds = draw(seed)
            if not self.traits.varies or self._absent(folds, self._sides) is None:
                break
        return Split(seed, folds)

    def _can_complete(self, draw: Callable[[int], Sequence[Fold]], sides: tuple[int, ...]) -> bool:
        return any(self._absent(draw(n * schemes.TURNS), sides) is None for n in range(_PROBES))

    def _absent(self, folds: Sequence[Fold], sides: tuple[int, ...]) -> int | None:
        """Return a row of the rarest class that some side lacks."""
        labels = self.rows.labels
        if labels is None or not self.rows.classifying:
            return None
        totals = np.bincount(labels)
        count, absent = partial(np.bincount, minlength=len(totals)), np.zeros(len(totals), bool)
        for train, validation in compact(folds):
            held = count(labels[validation])
            counts = totals - held if train is None else count(labels[train]), held
            for side in sides:
                absent |= counts[side] == 0
        if not absent.any():
            return None
        return int(np.argmax(labels == np.argmin(np.where(absent, totals, np.inf))))

    def _shown_traits(self, reshuffle: bool) -> Traits:
        turns = np.bincount(
            np.concatenate([rows for _, rows in compact(self._probe)]), minlength=self.rows.n
        )
        ordered = all(train.max() < validation.min() for train, validation in self._probe)
        return Traits(self._probe_variety(reshuffle), partition=not np.ptp(turns), ordered=ordered)

    def _probe_variety(self, reshuffle: bool) -> bool:
        draw, name = self._source.draw, self._source.name

        def differs(seed: int) -> bool:
            folds = draw(seed)
            return folds is not self._probe and Split(0, folds).hash != Split(0, self._probe).hash

        if differs(0):
            raise ValueError(f"cv={name} gave two results for one seed, so it cannot be replayed.")
        seen = set()
        for seed in range(_PROBES):
            # Folds that differ only in their order, or in that of their rows, count as equal.
            seen.add(frozenset(hash(np.sort(rows).tobytes()) for _, rows in compact(draw(seed))))
            if len(seen) > _PROBES // 2:
                return True
        varies = any(map(differs, (1, 2, 3)))
        if reshuffle and (varies or len(seen) > 1):
            warn(
                f"cv={name} gave only {len(seen)} different splits in {_PROBES} seeds, so "
                "reshuffling will do little. The built-in schemes vary more, with groups too."
            )
        elif reshuffle and self.holds_out:
            warn(
                f"cv={name} cannot be reshuffled, so every trial gets exactly these splits. "
                "Pass reshuffle=False to confirm that and silence this warning."
            )
        return varies or len(seen) > 1


def _tail(within: Indices, groups: schemes.Codes, share: float, *, whole_groups: bool) -> Fold:
    """Cut off the last rows. Interleaved groups can be kept whole or in order, but not both."""
    if groups is None or not (whole_groups or np.all(np.diff(groups) >= 0)):
        groups = np.arange(len(within))
    ends = np.cumsum(np.bincount(groups))
    last = groups >= max(int(np.sum(ends <= len(within) * (1 - share))), 1)
    return within[~last], within[last]


@dataclass(frozen=True)
class Subsample:
    """The shares of each fold's two sides that are kept, and the seed of the training rows."""

    train: float
    validation: float
    seed: int

    @classmethod
    def of(cls, plan: Plan, share: float, position: int) -> "Subsample | None":
        """Return the subsample that trains on this share, or None if that is the whole split."""
        wanted = min(plan.enough_rows(_VALIDATION_ROWS), _FOR_RARE_CLASSES * _VALIDATION_ROWS)
        validation = min(wanted / plan.fold_sizes[1], 1.0)
        if share == validation == 1:
            return None
        return cls(share, validation, derive(plan.seed, Stream.SUBSAMPLE, position))

    def apply(self, split: Split, rows: Rows) -> Split:
        # Trials that share a fold keep sharing its validation rows, so that their scores compare.
        folds = [
            (thin(train, self.train, self.seed, rows), thin(validation, self.validation, 0, rows))
            for train, validation in split.folds
        ]
        return Split(split.seed, folds)


def thin(within: Indices, share: float, seed: int, rows: Rows) -> Indices:
    """Return a random share of these rows in their order, with whole groups and every class."""
    if share >= 1:
        return within
    labels = rows.labels[within] if rows.classifying and rows.labels is not None else None
    labels = np.zeros(len(within), dtype=np.intp) if labels is None else labels
    counts, rng = np.bincount(labels), RandomState(seed)
    if rows.groups is None:
        keys, kept = rng.random_sample(len(within)), np.zeros(len(within), dtype=bool)
        quotas = np.maximum(np.round(share * counts), np.minimum(counts, _PER_CLASS)).astype(int)
    else:
        groups = encode(rows.groups[within])
        keys = rng.permutation(groups.max() + 1)[groups]
        last = int(np.searchsorted(np.cumsum(np.bincount(keys)), share * len(within)))
        kept, quotas = keys <= max(last, _LEAST_GROUPS - 1), np.minimum(counts, _PER_CLASS)
    by_class = np.argsort(labels.astype(np.min_scalar_type(len(counts))), kind="stable")
    for members, quota in zip(np.split(by_class, np.cumsum(counts)[:-1]), quotas, strict=True):
        if quota:
            own = keys[members]
            kept[members[own <= np.partition(own, quota - 1)[quota - 1]]] = True
    return within[kept if rows.groups is None else np.isin(keys, np.unique(keys[kept]))]
