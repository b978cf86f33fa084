"""The winner against the untuned estimator."""

from typing import Any

import numpy as np

from optuna_reshuffle._result.results import Selection
from optuna_reshuffle.plots import _words
from optuna_reshuffle.plots._drawing import (
    GREEN,
    GREY,
    ORANGE,
    frame,
    go,
    line,
    markers,
    plain,
    star,
    text,
)
from optuna_reshuffle.plots._results import Results, Source


def plot_gain(study: Source, selection: Selection | None = None) -> go.Figure:
    """Plot the winner against the untuned estimator, fold by fold, and the gain with its interval.

    Args:
        study: A single-objective study, or a fitted `ReshufflingSearchCV`.
        selection: As for `plot_history`. It must have been made with a `baseline`.

    Example:
        >>> figure = plot_gain(study, objective.select(study, confirm_fits=20, baseline=True))
    """
    return gain_figure(Results(study, "plot_gain", selection))


def gain_figure(results: Results) -> go.Figure:
    selection = results.selection
    if (gain := selection.gain) is None:
        raise ValueError(
            "The selection has no untuned baseline to compare with. Pass baseline=True to select "
            "or to ReshufflingSearchCV."
        )
    pairs = np.array(list(zip(gain.fold_scores, selection.finalists[0].fold_scores, strict=False)))
    traces = []
    if len(pairs):
        # A NaN after each pair breaks the line, so that one trace draws all folds.
        x, y = [0, 1, np.nan] * len(pairs), np.c_[pairs, np.full(len(pairs), np.nan)].ravel()
        style = {"mode": "lines+markers", "line_width": 1, "marker_size": 5, "hoverinfo": "y"}
        traces.append(line(x, y, "One fold", GREY, **style))
    low, high = gain.interval
    bar: dict[str, Any] = {
        "error_y": {"array": plain([(high - low) / 2])},
        "xaxis": "x2",
        "yaxis": "y2",
    }
    traces += [
        markers([0], [gain.untuned], "Untuned, mean", ORANGE, 12),
        star(1, selection.score, "Selected, expected"),
        markers([0], [gain.difference], "Gain, with 95% interval", GREEN, 10, hoverinfo="y", **bar),
    ]
    notes = [str(gain), "The gain is in the expected score, with luck removed."]
    return frame(
        _words.titled("Tuned against untuned", selection),
        [*notes, _words.standing(results)],
        traces,
        xaxis={
            "domain": [0, 0.62],
            "range": [-0.3, 1.3],
            "tickvals": [0, 1],
            "ticktext": ["Untuned", f"Trial {selection.trial_number}"],
        },
        yaxis={"title": text(results.metric)},
        xaxis2={"domain": [0.82, 1], "anchor": "y2", "showticklabels": False, "showgrid": False},
        yaxis2={
            "title": "Gain",
            "anchor": "x2",
            "rangemode": "tozero",
            "zeroline": True,
            "zerolinecolor": ORANGE,
        },
    )
