"""Look at a table once, and plan splits that do not leak."""

import numbers
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from optuna_reshuffle._fitting.copies import Copies
from optuna_reshuffle._fitting.neighbours import neighbours_depend
from optuna_reshuffle._resampling.folds import compact
from optuna_reshuffle._resampling.plan import Plan
from optuna_reshuffle._resampling.registry import (
    COPIES,
    NEIGHBOURS,
    Splitter,
    Together,
    make_splitter,
    named_splitter,
)
from optuna_reshuffle._resampling.schemes import Indices, encode
from optuna_reshuffle._resampling.sources import Rows
from optuna_reshuffle._utils.checks import warn
from optuna_reshuffle._utils.seeds import root_seed

_BLOCKS = 5  # Dependent rows are cut into this many blocks.
_FOLDS_CHECKED = 20  # This many folds of a user's splitter are checked for separated copies.


class Planner:
    """Makes a table's plans: the one that suits it, and those that stored studies ran on.

    `default` names the scheme for `cv=None`, where neighbouring rows are independent.
    """

    def __init__(self, cv: Any, default: str, rows: Rows, *, reshuffle: bool, seed: int) -> None:
        self.rows, self._cv, self._default = rows, named_splitter(cv), default
        self._options: dict[str, Any] = {"reshuffle": reshuffle, "seed": root_seed(seed)}
        self._built_in = cv is None or (isinstance(self._cv, Splitter) and bool(self._cv.traits))
        self._counted = isinstance(cv, numbers.Integral)
        self._plans: dict[Together, Plan] = {}

    def plan(self, together: Together | None = None) -> Plan:
        """Return the plan that keeps these rows together, or by default those that need it."""
        together = self.needed if together is None else together
        if self._cv is not None:  # only the default turns to blocks
            together &= {COPIES} if self._built_in else set()
        if together not in self._plans:
            rows = self._with_copies if COPIES in together else self.rows
            cv = _blocks_for(rows) if NEIGHBOURS in together else self._cv
            plan = Plan(self._default if cv is None else cv, rows, **self._options)
            self._plans[together] = plan
        return self._plans[together]

    @cached_property
    def needed(self) -> Together:
        """Which rows would leak if they were parted."""
        if not self._built_in:
            return frozenset()
        neighbours = self._cv is None and self._neighbours
        return frozenset([COPIES] * self._copies.exist + [NEIGHBOURS] * neighbours)

    def warn_if_copies_are_parted(self) -> None:
        """Warn if the user's own splitter separates copies. Its splits are never changed."""
        plan = self.plan()
        if self._built_in or not plan.holds_out or not self._copies.exist:
            return
        codes, sizes = self._codes, np.bincount(self._codes)
        for train, held in compact(plan.for_trial(0).folds)[:_FOLDS_CHECKED]:
            others = sizes - np.bincount(codes[held], minlength=len(sizes))
            if (others[codes[held]] if train is None else np.isin(codes[held], codes[train])).any():
                warn(
                    "Some rows are copies of others, and this cv parts them. Copies leak across "
                    "splits, so scores are too high. Use a built-in scheme, such as cv=5."
                )
                return

    def notes(self, plan: Plan) -> Iterator[str]:
        """Yield a sentence on each thing that this plan does, or fails to do, against leaks."""
        if plan.traits.copies_together:
            yield (
                f"{plan.rows.n_copies} rows are copies of others, so no split parts them from "
                "their originals; pass a scikit-learn splitter as cv to split them freely."
            )
        if plan.traits.in_blocks and self._cv is None:
            yield (
                "Neighbouring rows depend on each other, so trials validate on contiguous blocks; "
                f'pass cv="{self._default}" to shuffle the rows.'
            )
        if self._counted and self._neighbours:  # scikit-learn's cv=5 does not shuffle
            yield (
                "Neighbouring rows depend on each other, and a number as cv shuffles them, so the "
                "score may be too high; leave cv out to validate on contiguous blocks."
            )
        yield from self.leaks(plan)

    def leaks(self, plan: Plan) -> Iterator[str]:
        """Yield a sentence if a stored study's plan parts rows that need to stay together."""
        if parted := self.needed - plan.traits.together:
            yield (
                f"This study's splits leak, as they part {' and '.join(sorted(parted))}, so its "
                "scores are too high; a new study keeps those rows together."
            )

    @cached_property
    def _neighbours(self) -> bool:
        order = np.arange(self.rows.n)
        if self._copies.exist:  # only the first of a row's copies has a place in the order
            order = np.unique(self._codes, return_index=True)[1]
        return _in_runs(self.rows) and neighbours_depend(self.rows, order)

    @cached_property
    def _copies(self) -> Copies:
        return Copies(self.rows)

    @cached_property
    def _codes(self) -> Indices:
        return self._copies.codes()

    @cached_property
    def _with_copies(self) -> Rows:
        """The rows, in groups that hold both the user's groups and each row's copies."""
        codes, groups = self._codes, self.rows.groups
        rows = replace(self.rows, n_copies=self.rows.n - int(codes.max()) - 1)
        if groups is None:
            return replace(rows, groups=codes)
        homes, count = groups[np.unique(codes, return_index=True)[1]][codes], groups.max() + 1
        links = sparse.coo_array((np.ones(rows.n), (groups, homes)), shape=(count, count))
        merged = encode(connected_components(links, directed=False)[1][groups])
        if np.bincount(merged).max() <= max(np.bincount(groups).max(), rows.n / _BLOCKS):
            return replace(rows, groups=merged)
        # Merged groups would be too large to split, so copies outside their first group go unused.
        return replace(rows, unused=groups != homes)


def _in_runs(rows: Rows) -> bool:
    """Whether there are enough groups for blocks, and they mostly follow one another."""
    if rows.groups is None:
        return True
    return bool(max(np.count_nonzero(np.diff(rows.groups)) / 2, _BLOCKS - 1) <= rows.groups.max())


def _blocks_for(rows: Rows) -> Splitter:
    """Take fewer blocks than usual where a class is too rare to be in all."""
    rarest = np.bincount(rows.labels).min() if rows.classifying and rows.labels is not None else 0
    return make_splitter("contiguous", n_splits=int(rarest) if 1 < rarest < _BLOCKS else _BLOCKS)
