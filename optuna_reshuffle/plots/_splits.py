"""Which rows each trial validated on."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from optuna import Study
from optuna.trial import FrozenTrial
from sklearn.base import is_classifier

from optuna_reshuffle._fitting.data import check_rows
from optuna_reshuffle._leaks.planner import Planner
from optuna_reshuffle._objective.objective import ReshufflingObjective
from optuna_reshuffle._resampling.schemes import Fold, Indices
from optuna_reshuffle._run.splits import split_of
from optuna_reshuffle._study import formats, study_records
from optuna_reshuffle._study.history import Entry, History
from optuna_reshuffle._utils.checks import check_integer
from optuna_reshuffle.plots._drawing import BLUE, GRID, PALETTE, band, frame, go, line, thin
from optuna_reshuffle.plots._results import Source, study_of

Replay: TypeAlias = Callable[[FrozenTrial], Sequence[Fold]]
Splits: TypeAlias = ReshufflingObjective | Replay | tuple[Any, ...]

_MOST_COLUMNS = 200
_MOST_LINES = 40
_MOST_INDICES = 20_000_000  # Replay at most this many row indices, which takes a second or two.
_LEAST_REPLAYED = 20


def plot_splits(study: Source, splits: Splits) -> go.Figure:
    """Plot which rows each trial validated on, and how many trials validated on each row.

    Colour tells the first fold that validated on a row. A pruned trial counts the folds that it
    scored; failed trials are left out. The upper panel shows at most 40 trials and 200 rows. The
    lower one covers all rows, in bins, and as many trials as replay in a few seconds.

    Args:
        study: A study whose trials recorded their splits, or a fitted `ReshufflingSearchCV`.
        splits: Its `ReshufflingObjective`. For a hand-written objective, a function from a trial
            to its folds, such as `lambda trial: trial_splits(trial, X, y)`. A search keeps no
            data, so for one pass what it was fitted on: `(X, y)` or `(X, y, groups)`.

    Raises:
        ValueError: If no trial has a split record, or one no longer replays.

    Example:
        >>> figure = plot_splits(study, objective)
    """
    replay, study = replay_of(splits, study), study_of(study)
    history = History.read(study, "plot_splits", allow_constraints=True)
    trials = history.where(lambda e: (e.complete or e.pruned) and e.record)
    if not trials:
        raise ValueError(
            "The study has no complete or pruned trial with a split record. Trials get one from "
            "ReshufflingObjective or trial_splits."
        )
    first = _folds(replay, trials[0])
    n_rows = _count_rows(study, first)
    affordable = _MOST_INDICES // (n_rows * len(first))
    replayed = [trials[i] for i in thin(len(trials), max(affordable, _LEAST_REPLAYED))]
    shown = [replayed[i].number for i in thin(len(replayed), _MOST_LINES)]

    # Draw single rows, since averaged over a bin, a fixed split looks like a reshuffled one.
    n_columns = min(n_rows, _MOST_COLUMNS)
    edges = np.arange(n_columns + 1) * n_rows // n_columns
    columns = (edges[:-1] + edges[1:] - 1) // 2
    coverage, lines = np.zeros(n_rows, dtype=np.intp), []
    for trial in replayed:
        fold_of_row = _fold_of_row(trial, _folds(replay, trial), n_rows)
        coverage += fold_of_row > 0
        if trial.number in shown:
            lines.append(fold_of_row[columns].tolist())

    notes = [
        f"This was drawn after trial {trials[-1].number}, and shows no later one.",
        f"Above: {_part(len(shown), len(trials))} trials and {_part(n_columns, n_rows)} rows.",
        f"Below: {_part(len(replayed), len(trials))} trials and every row"
        + (f", in {n_columns} bins." if n_columns < n_rows else "."),
        f"Rows that none of them validated on: {np.count_nonzero(coverage == 0):,}.",
    ]
    return frame(
        "Rows that each trial validated on",
        notes,
        [_heatmap(columns, shown, lines), *_coverage(coverage, edges, columns)],
        xaxis={
            "title": "Row",
            "showgrid": False,
            "anchor": "y2",
            "range": [-0.5, n_rows - 0.5],
            "tickformat": ",d",
        },
        yaxis={
            "title": "Trial",
            "domain": [0.3, 1],
            "type": "category",
            "autorange": "reversed",
            "nticks": 10,
            "showgrid": False,
        },
        yaxis2={"title": "Coverage", "domain": [0, 0.25], "rangemode": "tozero", "nticks": 4},
    )


def replay_of(splits: Splits, source: Source) -> Replay:
    if isinstance(splits, ReshufflingObjective):
        return splits.splits
    if isinstance(splits, tuple) and len(splits) in (2, 3) and study_of(source) is not source:
        return _replay_search(source, *splits)
    if not callable(splits):
        raise TypeError(
            "splits must be a ReshufflingObjective, a function from a trial to its folds or, with "
            f"a search, its data (X, y); got {type(splits).__name__}."
        )
    return splits


def _replay_search(search: Any, X: Any, y: Any, groups: Any = None) -> Replay:
    rows = check_rows(X, y, groups, classifying=is_classifier(search))
    reshuffle = getattr(search, "reshuffle", True)
    planner = Planner(
        search.cv, "rotating", rows, reshuffle=reshuffle, seed=0
    )  # Trials have seeds.
    plan = planner.plan(study_records.together(study_records.read_setup(search.study_)))
    return lambda trial: split_of(trial, plan, formats.FORMAT).folds


def _folds(replay: Replay, trial: Entry) -> list[Fold]:
    folds = replay(trial.trial)
    try:
        return [(np.asarray(train), np.asarray(validation)) for train, validation in folds]
    except (TypeError, ValueError) as error:
        raise TypeError(
            "splits must return a list of (train, validation) row positions, as trial_splits "
            f"does, but for trial {trial.number} it returned a {type(folds).__name__} that is not."
        ) from error


def _count_rows(study: Study, folds: Sequence[Fold]) -> int:
    if setup := study_records.read_setup(study):
        return check_integer("The study's stored number of rows", setup["rows"], 1)
    # A study that was filled by `add_trials` has no stored setup.
    return 1 + max(int(side.max()) for fold in folds for side in fold)


def _fold_of_row(trial: Entry, folds: Sequence[Fold], n_rows: int) -> NDArray[np.int32]:
    """Return the first fold that validated on each row, counting from 1, or 0 for none."""
    if trial.pruned and trial.record and trial.record.scores:
        folds = folds[: trial.record.n_folds]
    fold_of_row = np.zeros(n_rows, dtype=np.int32)
    for number in range(len(folds), 0, -1):
        fold_of_row[folds[number - 1][1]] = number
    return fold_of_row


def _heatmap(columns: Indices, numbers: list[int], lines: list[list[int]]) -> go.Heatmap:
    n_folds = max(1, *map(max, lines))
    # One band of colour for "not validated", and one for each fold or, with many, a run of folds.
    colours = [GRID, *(PALETTE[k * min(n_folds, 5) // n_folds] for k in range(n_folds))]
    starts = [k for k in range(n_folds + 1) if not k or colours[k] != colours[k - 1]]
    runs = list(zip(starts, [*starts[1:], n_folds + 1], strict=True))
    names = [f"fold {a}" if b == a + 1 else f"folds {a}-{b - 1}" for a, b in runs[1:]]
    return go.Heatmap(
        x=columns.tolist(),
        y=[str(number) for number in numbers],
        z=lines,
        zmin=-0.5,
        zmax=n_folds + 0.5,
        colorscale=[(k / (n_folds + 1), colours[run[0]]) for run in runs for k in run],
        colorbar={
            "thickness": 12,
            "len": 0.7 if n_folds > 1 else 0.3,
            "y": 1,
            "yanchor": "top",
            "outlinewidth": 0,
            "tickvals": [(a + b - 1) / 2 for a, b in runs],
            "ticktext": ["not<br>validated", *(names if n_folds > 1 else ["validated"])],
        },
        hovertemplate="Trial %{y}, row %{x}: validation fold %{z} (0 for none)<extra></extra>",
    )


def _coverage(coverage: Indices, edges: Indices, columns: Indices) -> list[go.Scatter]:
    starts, binned = edges[:-1], len(columns) < len(coverage)
    mean = line(
        columns,
        np.round(np.add.reduceat(coverage, starts) / np.diff(edges), 2),
        "Trials that validated on a row" + (", mean of the bin" if binned else ""),
        BLUE,
        yaxis="y2",
        hovertemplate="Row %{x}: %{y} trials<extra></extra>",
        showlegend=True,
        line={"width": 1.5, "shape": "hvh"},
    )
    if not binned:
        return [mean]
    least, most = np.minimum.reduceat(coverage, starts), np.maximum.reduceat(coverage, starts)
    return [band(columns, least, most, "Least to most", yaxis="y2"), mean]


def _part(count: int, total: int) -> str:
    return f"{total:,}" if count == total else f"{count:,} of {total:,}"
