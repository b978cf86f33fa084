"""An ensemble's members, and its score against its size."""

import itertools

import numpy as np

from optuna_reshuffle._result.ensemble import Ensemble
from optuna_reshuffle._result.stored import Share
from optuna_reshuffle.plots import _words
from optuna_reshuffle.plots._drawing import BLUE, PALETTE, frame, go, listed, plain, text
from optuna_reshuffle.plots._results import Results, Source

_MOST_BARS = 20


def plot_ensemble(study: Source, ensemble: Ensemble | None = None) -> go.Figure:
    """Plot each trial's weight in an ensemble, and the ensemble's score against its size.

    Hovering over a bar shows the trial's parameters.

    Args:
        study: A study, or a fitted `ReshufflingSearchCV`.
        ensemble: The result of `objective.ensemble(study)`. By default the search's own, or the
            one that was published with the study.

    Example:
        >>> figure = plot_ensemble(study, objective.ensemble(study, size=5))
    """
    return ensemble_figure(Results(study, "plot_ensemble", ensemble=ensemble))


def ensemble_figure(results: Results) -> go.Figure:
    if (ensemble := results.ensemble) is None:
        raise ValueError(
            "There is no ensemble to plot. Pass objective.ensemble(study), or give "
            "ReshufflingSearchCV an ensemble_size."
        )
    shares = ensemble.shares[:_MOST_BARS]
    families = dict.fromkeys(share.family for share in shares)
    bars = [
        _bars(results, [share for share in shares if share.family == family], colour)
        for family, colour in zip(families, itertools.cycle(PALETTE))
    ]
    sizes, scores = np.transpose(ensemble.scores_by_size)
    curve = go.Scatter(
        x=plain(sizes),
        y=plain(scores),
        error_y={"array": [None] * (len(sizes) - 1) + plain([ensemble.std_error])},
        xaxis="x2",
        yaxis="y2",
        hovertemplate="Size %{x}: %{y:.5g}<extra></extra>",
        showlegend=False,
        mode="lines+markers",
        marker={"color": BLUE, "size": 5},
    )
    notes = [
        f"{_words.counted(ensemble.n_models, 'model')}{_words.as_of(ensemble.n_trials, results)}.",
        f"Expected {results.metric}: {_words.estimate(ensemble)}, on rows that members neither "
        "trained on nor were chosen on. The smallest sizes rest on fewer rows.",
    ]
    if len(shares) < len(ensemble.shares):
        notes.append(f"Showing the heaviest {len(shares)} of {len(ensemble.shares)} trials.")
    return frame(
        "The ensemble's members and size",
        notes,
        [*bars, curve],
        barmode="overlay",
        showlegend=True,
        xaxis={"title": "Weight", "domain": [0, 0.36]},
        yaxis={
            "title": "Trial",
            "type": "category",
            "categoryarray": [str(share.trial_number) for share in shares],
            "autorange": "reversed",
            "dtick": 1,
            "showgrid": False,
        },
        xaxis2={"title": "Size", "domain": [0.56, 1], "anchor": "y2", "tickformat": "d"}
        | ({"dtick": 1} if sizes[-1] < 8 else {}),
        yaxis2={"title": text(results.metric), "anchor": "x2"},
    )


def _bars(results: Results, shares: list[Share], colour: str) -> go.Bar:
    return go.Bar(
        x=plain([share.weight for share in shares]),
        y=[str(share.trial_number) for share in shares],
        hovertext=[listed(results.params(share)) for share in shares],
        hovertemplate="Trial %{y}: weight %{x:.3g}<br>%{hovertext}<extra></extra>",
        name=text(shares[0].family),
        orientation="h",
        marker_color=colour,
    )
