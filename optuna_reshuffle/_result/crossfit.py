"""An ensemble's score on new data: no row is scored by members that were chosen on it."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from optuna_reshuffle._fitting.outputs import distinct
from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._resampling.plan import Plan
from optuna_reshuffle._resampling.schemes import Indices
from optuna_reshuffle._resampling.sources import Rows
from optuna_reshuffle._result.judge import Candidate, Judge
from optuna_reshuffle._result.members import out_of_bag, panels_of, pick
from optuna_reshuffle._utils.units import root_mean_square, spread

_SIZES = (1, 2, 5, 10, 20, 50, 100)  # These smaller ensembles are scored too.
_BLOCKS = 3  # The held-out rows are cut into this many blocks, and the choice is repeated for each.
_RESAMPLES = 100  # With this many resamples, the standard error is right to within 7%.
# A resample holds at least so many rows, and so many of the rarest class or of groups. More are
# slower; with fewer, the error need not fall with the root of their number.
_DRAWN_ROWS, _DRAWN_RARE = 2000, 100
# This share of the selection bias counts as error. With less, intervals are too narrow where there
# is nothing to learn, and with more they are too wide elsewhere.
_SELECTION_BIAS_WEIGHT = 1 / 3
_MISTAKES = 5  # The cost of one mistake is averaged over this many made-up ones.


class CrossFit(NamedTuple):
    rows: Indices
    predictions: Array
    score: float
    std_error: float
    scores_by_size: dict[int, float]


def cross_fit(
    candidates: Sequence[Candidate], members: Sequence[int], judge: Judge, plan: Plan
) -> CrossFit:
    """Choose members without a block of rows, and predict that block out of bag; for each block.

    `members` is the choice that was made on all rows.
    """
    size = len(members)
    folds = [candidates[panel[0]].rows for panel in panels_of(candidates)]
    held_out = distinct(np.concatenate(folds))
    blocks, choices = _blocks(held_out, folds, plan), []
    for block in np.unique(blocks[held_out]):
        # In time order, only the past may have a say.
        seen = blocks < block if plan.traits.ordered else blocks != block
        if plan.traits.ordered and not seen[held_out].any() and np.ptp(blocks[held_out]):
            continue
        picks = pick(candidates, seen, size, judge, plan.traits.in_blocks)
        rows, values = out_of_bag(candidates, picks)
        known = seen[rows]
        calibration = judge.calibration(rows[known], values[known]) if known.any() else None
        choices.append((block, picks, calibration))

    def predicted(n_places: int) -> tuple[Indices, Array]:
        parts = []
        for block, picks, calibration in choices:
            rows, values = out_of_bag(candidates, picks[:n_places])
            own = blocks[rows] == block
            parts.append((rows[own], calibration(values[own]) if calibration else values[own]))
        rows, values = map(np.concatenate, zip(*parts, strict=True))
        return np.sort(rows), values[np.argsort(rows)]

    # One model predicts a whole fold, so a score of ranks must not compare rows across folds.
    apart = folds if sum(map(len, folds)) == len(held_out) else []
    smaller = {n: _score(*predicted(n), apart, judge)[0] for n in _SIZES if n < size}
    rows, values = predicted(size)
    score, between_folds = _score(rows, values, apart, judge)
    errors = [between_folds, *_sampling_errors(rows, values, judge, plan.rows)]
    error = max((e for e in errors if not math.isnan(e)), default=math.nan)
    # A choice that follows noise ties the rows' errors together, which no resampling of rows shows.
    every_row, seen_values = out_of_bag(candidates, members)
    if calibration := judge.calibration(every_row, seen_values):
        seen_values = calibration(seen_values)
    if (bias := _score(every_row, seen_values, apart, judge)[0] - score) > 0:
        error = math.hypot(error, _SELECTION_BIAS_WEIGHT * bias)
    return CrossFit(rows, values, score, error, smaller | {size: score})


def bootstrap_error(
    rows: Indices, values: Array, judge: Judge, data: Rows, count: int, *, lenient: bool = False
) -> float:
    """Return the standard error of a score by resampling rows, or groups.

    It is NaN if some resample has no score, as when it lacks a class, unless `lenient` skips those.
    """
    units = np.unique(rows if data.groups is None else data.groups[rows], return_inverse=True)[1]
    n_units = n_fewest = int(units.max()) + 1
    if data.classifying and data.labels is not None:
        counts = np.bincount(data.labels[rows])
        n_fewest = min(n_units, counts[counts > 0].min())
    # Of many rows a part is drawn, and its error scaled down.
    n_drawn = math.ceil(n_units * min(max(_DRAWN_ROWS / len(rows), _DRAWN_RARE / n_fewest), 1))
    rng, scores = np.random.default_rng(0), []
    for _ in range(count if n_units > 1 else 0):
        at = rng.integers(n_units, size=n_drawn)
        if data.groups is not None:
            at = np.repeat(np.arange(len(rows)), np.bincount(at, minlength=n_units)[units])
        scores.append(judge.scorer(rows[at])(values[at]))
    known = [score for score in scores if not (lenient and math.isnan(score))]
    return spread(known) * math.sqrt(n_drawn / n_units)


def _blocks(held_out: Indices, folds: list[Indices], plan: Plan) -> Indices:
    """Number each held-out row's block: runs of time, whole groups, or an even mix of classes."""
    data, blocks = plan.rows, np.zeros(plan.rows.n, dtype=np.intp)
    if plan.traits.ordered:
        blocks[held_out] = np.arange(len(held_out)) * _BLOCKS // len(held_out)
        return blocks
    fold = np.zeros(data.n, dtype=np.intp)
    for number, rows in enumerate(folds):
        fold[rows] = number
    units = held_out if data.groups is None else data.groups[held_out]
    _, first, unit = np.unique(units, return_index=True, return_inverse=True)
    first = held_out[first]
    labels = data.labels[first] if data.classifying and data.labels is not None else fold[first]
    if plan.traits.in_blocks:  # neighbours share their errors, so each fold is cut into runs
        cells, parts = (
            fold[first] * (labels.max() + 1) + labels,
            np.zeros(len(first), dtype=np.intp),
        )
        by_cell = np.lexsort((first, cells))
        for own in np.split(by_cell, np.flatnonzero(np.diff(cells[by_cell])) + 1):
            parts[own] = np.arange(len(own)) * _BLOCKS // len(own)
        blocks[held_out] = parts[unit]
        return blocks
    order = np.lexsort((np.random.default_rng(0).random(len(first)), labels, fold[first]))
    blocks[held_out] = (np.argsort(order) % _BLOCKS)[unit]
    return blocks


def _score(rows: Indices, values: Array, folds: list[Indices], judge: Judge) -> tuple[float, float]:
    """Return the mean over the folds and its standard error, or else one score of all rows."""
    parts = [part for fold in folds if (part := np.isin(rows, fold)).any()]
    scores = np.array([judge.scorer(rows[part])(values[part]) for part in parts])
    if not parts or np.isnan(scores).any():
        return judge.scorer(rows)(values) if len(rows) else math.nan, math.nan
    mean = np.average(scores, weights=[part.sum() for part in parts])
    return float(mean), spread(scores) / math.sqrt(len(scores))


def _sampling_errors(rows: Indices, values: Array, judge: Judge, data: Rows) -> Iterator[float]:
    """Yield the bootstrap's standard error, then what one mistake on the rarest class costs.

    The bootstrap cannot draw a mistake that was never made, as with five well-ranked positives.
    """
    yield bootstrap_error(rows, values, judge, data, _RESAMPLES, lenient=True)
    if not data.classifying or data.labels is None or not np.ptp(data.labels[rows]):
        return
    present, counts = np.unique(data.labels[rows], return_counts=True)
    rare, rng = data.labels[rows] == present[counts.argmin()], np.random.default_rng(0)
    score, changed = judge.scorer(rows), []
    for _ in range(_MISTAKES):
        mistaken = values.copy()
        mistaken[rng.choice(np.flatnonzero(rare))] = values[rng.choice(np.flatnonzero(~rare))]
        changed.append(score(mistaken))
    yield root_mean_square(np.array(changed) - score(values))
