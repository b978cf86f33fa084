"""Out-of-bag predictions in which no row is predicted by members that were chosen on it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from optuna_reshuffle._averaging.members import out_of_bag, panels_of, pick
from optuna_reshuffle._averaging.scorer import AverageScorer, Candidate
from optuna_reshuffle._fitting.outputs import distinct
from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._resampling.plan import Plan
from optuna_reshuffle._resampling.schemes import Indices

_BLOCKS = 3  # The held-out rows are cut into this many blocks, and the choice is repeated for each.


class CrossFit(NamedTuple):
    """Everything but `rows` has one entry for each of them."""

    rows: Indices
    values: Array  # The average of the members that held the row out.
    single: Array  # The prediction of only the first of them.
    seen: Array  # As `values`, but of the members that were chosen on all rows.
    folds: Indices  # The row's fold, or 0 for all if the folds overlap.
    blocks: Indices


def cross_fit(
    candidates: Sequence[Candidate],
    members: Sequence[int],
    scorer: AverageScorer | None,
    plan: Plan,
) -> CrossFit:
    """Choose members without a block of rows, and predict that block out of bag; for each block.

    `members` is the choice that was made on all rows. Without a scorer, it stands for every block.
    """
    folds = [candidates[panel[0]].rows for panel in panels_of(candidates)]
    held_out, fold = distinct(np.concatenate(folds)), np.zeros(plan.rows.n, dtype=np.intp)
    for number, rows in enumerate(folds):
        fold[rows] = number
    final_rows, final = out_of_bag(candidates, members)
    if calibrated := scorer and scorer.calibration(final_rows, final):
        final = calibrated(final)
    blocks, parts = _blocks(held_out, fold, plan), []
    for block in np.unique(blocks[held_out]):
        # In time order, only the earlier rows of each fold may have a say.
        seen = blocks < block if plan.traits.ordered else blocks != block
        if plan.traits.ordered and not seen[held_out].any() and np.ptp(blocks[held_out]):
            continue
        picks = (
            pick(candidates, seen, len(members), scorer, plan.traits.in_periods)
            if scorer
            else members
        )
        rows, values = out_of_bag(candidates, picks)
        single, known, own = values.copy(), seen[rows], blocks[rows] == block
        for i in reversed(picks):
            single[np.searchsorted(rows, candidates[i].rows)] = candidates[i].values
        if scorer and calibrated and known.any():
            calibration = scorer.calibrated_on(rows[known], values[known])
            values, single = calibration(values), calibration(single)
        parts.append((rows[own], values[own], single[own]))
    rows, values, single = map(np.concatenate, zip(*parts, strict=True))
    rows, values, single = np.sort(rows), values[np.argsort(rows)], single[np.argsort(rows)]
    seen_values, both = values.astype(np.result_type(values, final)), np.isin(rows, final_rows)
    seen_values[both] = final[np.searchsorted(final_rows, rows[both])]
    apart = sum(map(len, folds)) == len(held_out)
    return CrossFit(rows, values, single, seen_values, fold[rows] * apart, blocks[rows])


def _blocks(held_out: Indices, fold: Indices, plan: Plan) -> Indices:
    """Number each held-out row's block: runs of time, whole groups, or an even mix of classes."""
    data, blocks = plan.rows, np.zeros(plan.rows.n, dtype=np.intp)
    if plan.traits.ordered:
        for own in (held_out[fold[held_out] == number] for number in np.unique(fold[held_out])):
            when = plan.when(own)
            blocks[own] = np.searchsorted(np.sort(when), when) * _BLOCKS // len(own)
        return blocks
    units = held_out if data.groups is None else data.groups[held_out]
    _, first, unit = np.unique(units, return_index=True, return_inverse=True)
    first = held_out[first]
    labels = data.labels[first] if data.classifying and data.labels is not None else fold[first]
    if plan.traits.in_blocks:  # neighbours share their errors, so each fold is cut into runs
        cells, parts = fold[first] * (labels.max() + 1) + labels, np.zeros(len(first), np.intp)
        by_cell = np.lexsort((first, cells))
        for own in np.split(by_cell, np.flatnonzero(np.diff(cells[by_cell])) + 1):
            parts[own] = np.arange(len(own)) * _BLOCKS // len(own)
    else:
        order = np.lexsort((np.random.default_rng(0).random(len(first)), labels, fold[first]))
        parts = np.argsort(order) % _BLOCKS
    blocks[held_out] = parts[unit]
    return blocks
