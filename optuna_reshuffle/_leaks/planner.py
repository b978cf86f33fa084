"""Look at a table once, and plan splits that do not leak."""

import numbers
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from optuna_reshuffle._leaks.copies import Copies
from optuna_reshuffle._leaks.findings import AUTO, Findings
from optuna_reshuffle._leaks.near_copies import MadeUpRows, NearCopies
from optuna_reshuffle._leaks.neighbours import has_rising_column, neighbours_depend
from optuna_reshuffle._leaks.time import horizon
from optuna_reshuffle._resampling.folds import compact
from optuna_reshuffle._resampling.plan import Plan
from optuna_reshuffle._resampling.registry import Splitter, make_splitter, named_splitter
from optuna_reshuffle._resampling.schemes import Indices, encode
from optuna_reshuffle._resampling.sources import Rows
from optuna_reshuffle._resampling.together import Together
from optuna_reshuffle._utils.checks import warn
from optuna_reshuffle._utils.doubt import Doubt
from optuna_reshuffle._utils.seeds import root_seed

_BLOCKS = 5  # Dependent rows are cut into this many blocks.
_PERIODS = 4, 3, 2  # Later rows are cut into the most periods that each hold every class.
_FOLDS_CHECKED = 20  # So many folds of a user's splitter are checked for parted copies.


class Planner:
    """Makes a table's plans: the one that suits it, and those that stored studies ran on.

    `default` names the scheme for `cv=None`, where the rows are not in time.
    """

    def __init__(
        self,
        cv: Any,
        default: str,
        rows: Rows,
        *,
        reshuffle: bool,
        seed: int,
        findings: Findings | None = None,
    ) -> None:
        self.rows, self._cv, self._default = rows, named_splitter(cv), default
        self.findings = findings or Findings(rows)
        self._options: dict[str, Any] = {"reshuffle": reshuffle, "seed": root_seed(seed)}
        self._traits = self._cv.traits if isinstance(self._cv, Splitter) else None
        self._built_in = cv is None or bool(self._traits)
        self._by_name = isinstance(cv, numbers.Integral | str) and self._built_in
        self._plans: dict[Together, Plan] = {}
        self._near_copies, self._made_up = NearCopies(rows), MadeUpRows(rows)

    def plan(self, together: Together | None = None) -> Plan:
        """Return the plan that keeps these rows together, or by default those that need it."""
        together = self.needed if together is None else together
        if not self._built_in:
            together = Together(entities=self.needed.entities)
        elif self._cv is not None:  # only the default turns to blocks or to time
            together = replace(
                together, neighbours=False, time=together.time if self._forward else None
            )
        if together not in self._plans:
            rows = self._rows_for(together)
            cv = _blocks_for(rows) if together.neighbours else self._cv
            cv = self._default if cv is None else cv
            for count in _PERIODS if self._cv is None and together.time is not None else [0]:
                most = rows.n if rows.times is None else int(rows.times.max())
                cv = make_splitter("forward", n_splits=max(min(count, most), 2)) if count else cv
                self._plans[together] = Plan(cv, rows, together=together, **self._options)
                if self._plans[together].rare_row is None:
                    break
        return self._plans[together]

    @cached_property
    def needed(self) -> Together:
        """Which rows would leak if they were parted, as far as `cv` leaves that to us."""
        entities = self.findings.entity_under(self._cv)
        if not self._built_in:
            return Together(entities=entities)
        together = Together(
            copies=self._copies.exist,
            near_copies=not entities and self._near_copies.exist,
            made_up=bool(self._made_up.classes),
            entities=entities,
        )
        if self._forward:
            return replace(together, time=self.findings.clock(sorted_only=False) or "")
        if self._cv is not None:
            return together
        in_time = replace(together, time=self._time)
        if self._time is not None and (
            self.findings.time_on != AUTO or self._serves(in_time, together)
        ):
            return in_time
        looks = self.findings.time_on is not None and not entities
        return replace(together, neighbours=looks and self._neighbours)

    def warn_of_leaks(self) -> None:
        """Warn of the leaks that follow from the user's own `cv` and columns, which are obeyed."""
        for sentence in self._leaks(self.plan()):
            warn(sentence)
        if not self._built_in and self.plan().holds_out and self._copies_are_parted():
            warn(
                "Some rows are copies of others, and this cv parts them. Copies leak across "
                "splits, so scores are too high. Use a built-in scheme, such as cv=5."
            )

    def check_new_trials(self, plan: Plan) -> None:
        """Refuse to go on with a stored study whose splits part rows that must stay together."""
        if parted := self.needed.beyond(plan.together):
            raise ValueError(
                f"This study's splits leak, as they part {parted}, so it takes no new trials. Its "
                "trials still replay. Begin a new study, with another study_name."
            )

    def notes(self, plan: Plan) -> Iterator[str]:
        """Yield a sentence on each thing that this plan does, or fails to do, against leaks."""
        together, own_arguments = plan.together, self.findings.has_arguments
        shuffle = f'pass cv=make_splitter("{self._default}") to shuffle the rows'
        yield from map(Doubt, self._leaks(plan))
        if together.entities and not self._parts_entities:
            known = "pass group_on=None if new rows will be of known ones"
            yield (
                f"The column {together.entities!r} names entities with several rows each, so the "
                f"score is for new entities; {known if own_arguments else shuffle}."
            )
        if plan.traits.ordered:
            yield self._note_on_time(
                plan, "pass time_on=None to shuffle the rows" if own_arguments else shuffle
            )
        if together.neighbours:
            yield (
                "Neighbouring rows depend on each other, so trials validate on contiguous blocks; "
                f'{shuffle}, or cv="forward" if the model is to predict later rows.'
            )
        if plan.traits.copies_together:
            yield (
                f"The table has {'near ' * together.near_copies}copies of rows "
                f"({plan.rows.n_copies} in all), so no split parts them from their originals; "
                "pass a scikit-learn splitter as cv to split them freely."
            )
        if plan.rows.parents is not None:
            yield (
                f"{len(plan.rows.parents)} rows lie between two others, as after SMOTE, so they "
                "are never validated on, and trained on only with both; pass a scikit-learn "
                "splitter as cv to split them freely."
            )
        if parted := self.needed.beyond(together):
            yield Doubt(
                f"This study's splits leak, as they part {parted}, so its scores are too high; a "
                "new study keeps those rows together."
            )

    def doubtful(self, plan: Plan) -> tuple[str, Plan] | None:
        """Return a column whose new levels would be harder, and a plan that validates on them."""
        if (
            self._cv is not None
            or plan.together.neighbours
            or not (name := self.findings.entities.doubtful)
        ):
            return None
        return name, self.plan(replace(plan.together, entities=name))

    def how_to_group(self, name: str) -> str:
        argument = f"group_on={name!r}" if self.findings.has_arguments else "that column as groups"
        return f"if those matter, pass {argument}"

    def _leaks(self, plan: Plan) -> Iterator[str]:
        if name := self.findings.giveaway:
            yield (
                f"The column {name!r} alone nearly gives the target away, so the score is too high "
                "unless new rows have it before their outcome is known."
            )
        if self._parts_entities:
            yield (
                f"This cv parts the rows of one {plan.together.entities!r}, so the score is too "
                "high for new ones; leave cv out, or pass a splitter that respects groups."
            )
        if self._cv is None and self.findings.time and self.needed.time is None:
            yield (
                f"The column {self._time!r} orders the rows in time, but later periods would lack "
                "a class or entities, so the score ignores time and may be too high; pass "
                'cv="forward" to validate on later rows all the same.'
            )
        # A scheme's name says nothing of the data, whereas a splitter object is taken as meant,
        # unless `time_on` contradicts it.
        contradicted = self._cv is not None and self.findings.time_on not in (None, AUTO)
        is_meant = not self._by_name and not (contradicted and not plan.traits.ordered)
        if is_meant or self._forward or self.rows.groups is not None:
            return
        entities = None if plan.together.entities else self.findings.entities.certain
        if entities:
            cause, better = f"The column {entities!r} names entities", "leave cv out"
        elif self._time:
            cause, better = (
                f"The column {self._time!r} orders the rows in time",
                'leave cv out or pass cv="forward"',
            )
        elif self._time is not None:
            cause, better = "The rows depend on earlier ones", 'leave cv out or pass cv="forward"'
        elif not (plan.traits.in_blocks or plan.together.entities) and self._neighbours:
            cause, better = "Neighbouring rows depend on each other", "leave cv out"
        else:
            return
        anyway = (
            "leave time_on out" if contradicted else f"pass cv=make_splitter({self._cv.name!r})"
        )
        yield (
            f"{cause}, and this cv ignores that, so the score is too high; {better}. If you mean "
            f"to split so, {anyway}."
        )

    @cached_property
    def _parts_entities(self) -> bool:
        """Whether a user's splitter ignores the column that `group_on` names."""
        if self._built_in or not (plan := self.plan()).together.entities:
            return False
        (train, held), groups = plan.for_trial(0).folds[0], plan.rows.groups
        return groups is not None and bool(np.isin(groups[held], groups[train]).any())

    def _note_on_time(self, plan: Plan, overrule: str) -> str:
        name = plan.together.time
        feature = self.findings.frame.feature(name) if name else None
        times = np.nan_to_num(feature.at(), nan=-np.inf) if feature else np.arange(self.rows.n)
        folds = plan.confirmation(0).folds
        ahead = horizon(np.median([times[v].max() - times[t].max() for t, v in folds]), feature)
        if self._cv is not None:
            return (
                f"The score is for later rows{f' by {name!r}' * bool(name)}, up to {ahead} ahead."
            )
        cause = (
            f"The column {name!r} orders the rows in time"
            if name
            else "Neighbouring rows depend on each other"
        )
        return f"{cause}, so the score is for later rows, up to {ahead} ahead; {overrule}."

    def _serves(self, in_time: Together, shuffled: Together) -> bool:
        """Whether the periods hold every class, as far as shuffled folds would."""
        if self.rows.groups is not None:  # the user's groups say how to split
            return False
        try:
            return self.plan(in_time).rare_row is None or self.plan(shuffled).rare_row is not None
        except ValueError:  # there are too few entities or dates
            return False

    def _copies_are_parted(self) -> bool:
        if not self._copies.exist:
            return False
        codes, sizes = self._codes, np.bincount(self._codes)
        for train, held in compact(self.plan().for_trial(0).folds)[:_FOLDS_CHECKED]:
            others = sizes - np.bincount(codes[held], minlength=len(sizes))
            if (others[codes[held]] if train is None else np.isin(codes[held], codes[train])).any():
                return True
        return False

    def _rows_for(self, together: Together) -> Rows:
        rows, frame = self.rows, self.findings.frame
        if together.entities:
            groups = frame.feature(together.entities).groups()
            rows = replace(rows, groups=groups, group_values=groups)
        if together.time:
            rows = replace(rows, times=frame.feature(together.time).times())
        if together.copies or together.near_copies:
            rows = _with_copies(
                rows, self._near_copies.codes() if together.near_copies else self._codes
            )
        return replace(rows, parents=self._made_up.parents()) if together.made_up else rows

    @property
    def _forward(self) -> bool:
        return bool(self._traits and self._traits.ordered)

    @cached_property
    def _time(self) -> str | None:
        """The column that orders the rows in time, "" if their own order does, or else None."""
        findings = self.findings
        if findings.time or findings.time_on is None or findings.entities.certain:
            return findings.time
        if not self._neighbours:
            return None
        return findings.clock(sorted_only=True) or ("" if has_rising_column(self.rows) else None)

    @cached_property
    def _neighbours(self) -> bool:
        order = np.arange(self.rows.n)
        if self._near_copies.exist or self._copies.exist:  # only the first of a row's copies counts
            codes = self._near_copies.codes() if self._near_copies.exist else self._codes
            order = np.unique(codes, return_index=True)[1]
        if self._made_up.classes:
            order = np.setdiff1d(order, self._made_up.parents()[:, 0])
        return _in_runs(self.rows) and neighbours_depend(self.rows, order)

    @cached_property
    def _copies(self) -> Copies:
        return Copies(self.rows)

    @cached_property
    def _codes(self) -> Indices:
        return self._copies.codes()


def _with_copies(rows: Rows, codes: Indices) -> Rows:
    """Return the rows, in groups that hold both their own groups and each row's copies."""
    groups, rows = rows.groups, replace(rows, n_copies=rows.n - int(codes.max()) - 1)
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
