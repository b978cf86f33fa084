"""The winner against the untuned estimator."""

import numpy as np

from optuna_reshuffle._result.results import Selection
from optuna_reshuffle.plots import _words
from optuna_reshuffle.plots._drawing import GREEN, GREY, ORANGE, frame, go, plain, star, text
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
    folds = [
        go.Scatter(
            x=[0, 1, None] * len(pairs),
            y=plain(np.c_[pairs, np.full(len(pairs), np.nan)].ravel()),
            name="One fold",
            hoverinfo="y",
            mode="lines+markers",
            line={"color": GREY, "width": 1},
            marker_size=5,
        )
        for _ in pairs[:1]
    ]
    low, high = gain.interval
    traces = [
        *folds,
        go.Scatter(
            x=[0],
            y=[gain.untuned],
            name="Untuned, mean",
            mode="markers",
            marker={"color": ORANGE, "size": 12},
        ),
        star(1, selection.score, "Selected, expected"),
        go.Scatter(
            x=[0],
            y=[gain.difference],
            error_y={"array": plain([(high - low) / 2])},
            xaxis="x2",
            yaxis="y2",
            name="Gain, with 95% interval",
            hoverinfo="y",
            mode="markers",
            marker={"color": GREEN, "size": 10},
        ),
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
