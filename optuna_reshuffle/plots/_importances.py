"""Which parameters matter."""

from optuna_reshuffle._study.importance import GPImportanceEvaluator
from optuna_reshuffle.plots._drawing import BLUE, frame, go, message, plain, text
from optuna_reshuffle.plots._results import Results, Source

_MOST_BARS = 20
_TITLE = "Which parameters matter"


def plot_importances(study: Source) -> go.Figure:
    """Plot the importances of `GPImportanceEvaluator`, or say that noise could explain the scores.

    Args:
        study: A single-objective study, in either direction, or a fitted `ReshufflingSearchCV`.

    Example:
        >>> figure = plot_importances(study)
    """
    return importances_figure(Results(study, "plot_importances"))


def importances_figure(results: Results) -> go.Figure:
    varying, names = results.history.scored().space, results.names
    found = GPImportanceEvaluator().evaluate(results.study)
    shares = {name: share for name, share in found.items() if name in varying}
    if not any(shares.values()):
        reason = (
            f"No parameter can be shown to matter after {results.n_trials:,} trials: they are too "
            f"few, or noise alone could explain their differences in {results.metric}."
        )
        return message(_TITLE, reason)
    shown = list(shares)[:_MOST_BARS]
    notes = [
        f"The share of the variance in {results.metric}, with noise set aside, that fixing a "
        "parameter would remove. Interactions count for each, so shares need not add up to 1."
    ]
    if len(shown) < len(shares):
        notes.append(f"Showing the first {len(shown)} of {len(shares):,}.")
    rows = list(range(len(shown)))  # Rows are numbered, since shortened titles can be equal.
    bars = go.Bar(
        x=plain([shares[name] for name in shown]),
        y=rows,
        hovertext=[text(names.title(name), 100) for name in shown],
        hovertemplate="%{hovertext}: %{x:.2f}<extra></extra>",
        orientation="h",
        marker_color=BLUE,
    )
    return frame(
        _TITLE,
        notes,
        [bars],
        xaxis={"title": "Importance", "range": [0, max(1, *shares.values())]},
        yaxis={
            "tickvals": rows,
            "ticktext": [text(names.title(name), 30) for name in shown],
            "range": [max(len(rows), 4) - 0.5, -0.5],
            "showgrid": False,
        },
    )
