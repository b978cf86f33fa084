"""An ensemble's members, and its score against its size."""

import numpy as np

from optuna_reshuffle._ensemble.ensemble import Ensemble
from optuna_reshuffle._summary.text import counted
from optuna_reshuffle.plots import _words
from optuna_reshuffle.plots._drawing import BLUE, add_bars, frame, go, line, listed, on_scale, text
from optuna_reshuffle.plots._results import Results, Source, largest_parts

_MOST_TRIALS = 20


def plot_ensemble(study: Source, ensemble: Ensemble | None = None) -> go.Figure:
    """Plot the weights of an ensemble's trials and families, and its score against its size.

    Hovering over a bar shows the trial's parameters.

    Args:
        study: A study, or a fitted search or estimator.
        ensemble: The result of `objective.ensemble(study)`. By default the search's own, or the
            one that was published with the study.

    Example:
        >>> figure = plot_ensemble(study, objective.ensemble(study, size=5))
    """
    results = Results.of(study, "plot_ensemble", ensemble=ensemble)
    if (summary := results.ensemble) is None:
        raise ValueError(
            "There is no ensemble to plot. Pass objective.ensemble(study), or give "
            "ReshufflingSearchCV an ensemble_size."
        )
    shares = summary.shares[:_MOST_TRIALS]
    sizes, scores = np.transpose(summary.scores_by_size)
    notes = [
        f"It has {counted(summary.n_models, 'model')}{_words.as_of(summary.n_trials, results)}.",
        f"Its expected {results.metric} is {_words.estimate(summary, results)}.",
        "A model that was chosen twice counts twice in the size.",
    ]
    if len(shares) < len(summary.shares):
        notes.append(f"Showing the heaviest {len(shares)} of {len(summary.shares)} trials.")
    figure = frame(
        "The ensemble's members and size",
        notes,
        [line(sizes, scores, "Score", BLUE, mode="lines+markers")],
        showlegend=False,
        margin_l=2,
        xaxis={"title": "Size", "domain": [0.7, 1], "tickvals": [1, sizes[-1]]},
        yaxis={"domain": [0, 0.5]},
    )
    on_scale(figure, results.scale)
    trials = [(s.weight, f"{s.weight:.0%} #{s.trial_number} {text(s.family, 14)}") for s in shares]
    add_bars(figure, 2, "Weight by trial", trials, x=[0, 0.44], y=[0, 1])
    figure.data[1].hovertext = [listed(results.params(share)) for share in shares]
    totals = largest_parts((share.family, share.weight) for share in summary.shares)
    families = [(weight, f"{weight:.0%} {text(name, 20)}") for name, weight in totals.items()]
    add_bars(figure, 3, "Share by family", families, x=[0.52, 1], y=[0.56, 1])
    return figure
