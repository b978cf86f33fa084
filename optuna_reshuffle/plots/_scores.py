"""The scores of the search and of the finalists, beside the corrected estimate."""

import itertools
import math

import numpy as np
from optuna import Study

from optuna_reshuffle._selection.results import Finalist, Selection, with_error
from optuna_reshuffle._selection.select import choose
from optuna_reshuffle._study.history import History
from optuna_reshuffle.plots._drawing import (
    BLUE,
    GREEN,
    ORANGE,
    ScoreScale,
    band,
    frame,
    go,
    plain,
    score_name,
    text,
    thin,
)

_MOST_TRIALS = 1000
_MOST_FINALISTS = 15
_MOST_PARAMS = 12


def plot_history(study: Study, selection: Selection | None = None) -> go.Figure:
    """Plot each trial's score, the running best and the corrected estimate.

    The gap between the last two is the best trial's luck. Only complete trials with a finite
    value appear, and at most about 1,000 of them.

    Args:
        study: A single-objective study, in either direction.
        selection: The result of `objective.select(study)`. By default the surrogate selects
            alone, as in `optuna_reshuffle.select`.

    Example:
        >>> figure = plot_history(study)
    """
    history, selection = with_selection(study, selection, "plot_history")
    sign, trials = history.sign, history.scored()
    numbers = np.array([trial.number for trial in trials])
    running = sign * np.maximum.accumulate(trials.scores)
    steps = np.flatnonzero(np.append(True, running[1:] != running[:-1]))
    luckiest = steps[-1]
    steps = np.union1d(steps[thin(len(steps), _MOST_TRIALS // 10)], [0, luckiest])
    shown = np.union1d(thin(len(trials), _MOST_TRIALS), steps)
    steps = np.append(steps, len(trials) - 1)

    score, error, winner = selection.score, selection.std_error, selection.finalists[0]
    low, high = score - np.nan_to_num(error), score + np.nan_to_num(error)
    scale = ScoreScale(trials, [low, high, winner.trial_value])
    ends = [numbers[0] - 0.5, numbers[-1] + 0.5]
    traces = [
        *scale.cloud(numbers[shown], [trials[i] for i in shown]),
        band(ends, [low, low], [high, high], "Standard error", showlegend=False, legendgroup="e"),
        go.Scatter(
            x=plain(numbers[steps]),
            y=plain(running[steps]),
            name="Running best",
            mode="lines",
            line={"color": ORANGE, "shape": "hv"},
        ),
        go.Scatter(
            x=plain(ends),
            y=[score, score],
            name="Corrected estimate",
            hoverlabel_namelength=-1,
            legendgroup="e",
            mode="lines",
            line_color=BLUE,
        ),
        go.Scatter(
            x=[winner.trial_number],
            y=[winner.trial_value],
            name="Selected",
            mode="markers",
            marker={"color": GREEN, "symbol": "star", "size": 14},
        ),
    ]
    luck = sign * (running[-1] - score)
    notes = [
        f"The best value, {running[-1]:.4g}, is {abs(luck):.2g} "
        f"{'better' if luck >= 0 else 'worse'} than the corrected estimate, {estimate(selection)}."
    ]
    if not math.isnan(error):
        notes.append("The band is one standard error.")
    if len(shown) < len(trials):
        notes.append(f"Showing {len(shown):,} of {len(trials):,} trials.")
    return frame(
        "Scores and the winner's luck",
        notes,
        traces,
        xaxis={"title": "Trial", "tickformat": ",d", "dtick": 1 if np.ptp(numbers) < 10 else None},
        yaxis={"title": score_name(study), "range": scale.range},
    )


def plot_finalists(study: Study, selection: Selection | None = None) -> go.Figure:
    """Plot the best 15 finalists with error bars, beside what each scored in the search.

    The bars are `Finalist.std_error`: they compare finalists, and leave out the noise that all
    of them share. Hovering shows the parameters.

    Args:
        study: A single-objective study, in either direction.
        selection: The result of `objective.select(study)`. By default the surrogate selects
            alone, as in `optuna_reshuffle.select`.

    Example:
        >>> figure = plot_finalists(study, objective.select(study, confirm_fits=10))
    """
    history, selection = with_selection(study, selection, "plot_finalists")
    better = "Higher" if history.sign > 0 else "Lower"
    finalists = selection.finalists[:_MOST_FINALISTS]
    n_folds = len(finalists[0].fold_scores)
    shared = {
        "y": [f"Trial {finalist.trial_number}" for finalist in finalists],
        "text": [_parameters(finalist) for finalist in finalists],
        "hovertemplate": "%{y}: %{x:.5g}<br>%{text}<extra></extra>",
        "mode": "markers",
    }
    traces = [
        go.Scatter(
            x=plain([finalist.score for finalist in finalists]),
            error_x={"array": plain([finalist.std_error for finalist in finalists])},
            name=f"Mean of {n_folds} fresh folds" if n_folds else "Estimate from the search",
            marker={"color": BLUE, "size": 9},
            **shared,
        ),
        go.Scatter(
            x=plain([finalist.trial_value for finalist in finalists]),
            name="Trial's own score",
            marker={"color": ORANGE, "size": 9, "symbol": "circle-open", "line_width": 2},
            **shared,
        ),
    ]
    notes = [
        f"{better} is better. Bars are one standard error, for comparing finalists.",
        f"The dashed line is the winner's corrected estimate, {estimate(selection)}.",
    ]
    if len(finalists) < len(selection.finalists):
        notes.append(f"Showing the best {len(finalists)} of {len(selection.finalists):,}.")
    figure = frame(
        "Finalists, best first",
        notes,
        traces,
        xaxis={"title": score_name(study)},
        yaxis={"type": "category", "autorange": "reversed", "dtick": 1},
    )
    return figure.add_vline(selection.score, line={"color": BLUE, "dash": "dash", "width": 1})


def with_selection(
    study: Study, selection: Selection | None, who: str
) -> tuple[History, Selection]:
    """Read the study, and check the selection or make one."""
    history = History.read(study, who, allow_constraints=selection is not None)
    if selection is None:
        return history, choose(history)
    if not isinstance(selection, Selection):
        raise TypeError(f"selection must be the result of select(study), got {selection!r}.")
    values = {entry.number: entry.value for entry in history.scored()}
    if any(values.get(f.trial_number) != f.trial_value for f in selection.finalists):
        raise ValueError("selection comes from another study: its finalists are not these trials.")
    return history, selection


def estimate(selection: Selection) -> str:
    return with_error(selection.score, selection.std_error, "\xa0±\xa0")


def _parameters(finalist: Finalist) -> str:
    items = itertools.islice(finalist.params.items(), _MOST_PARAMS)
    lines = [f"{text(name)} = {text(value)}" for name, value in items]
    if len(finalist.params) > len(lines):
        lines.append(f"and {len(finalist.params) - len(lines)} more")
    return "<br>".join(lines)
