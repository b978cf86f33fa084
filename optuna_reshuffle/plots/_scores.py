"""The scores of the search and of the finalists, beside the corrected estimate."""

import math

import numpy as np

from optuna_reshuffle._result.results import Finalist, Selection
from optuna_reshuffle._space.space import BRANCH
from optuna_reshuffle.plots import _words
from optuna_reshuffle.plots._cloud import ScoreScale
from optuna_reshuffle.plots._drawing import (
    BLUE,
    GREEN,
    ORANGE,
    band,
    frame,
    go,
    line,
    listed,
    plain,
    star,
    text,
    thin,
)
from optuna_reshuffle.plots._results import Results, Source

_MOST_TRIALS = 1000
_MOST_FINALISTS = 15


def plot_history(study: Source, selection: Selection | None = None) -> go.Figure:
    """Plot each trial's score, the running best and the winner's expected score.

    The gap between the last two is the best trial's luck. Pruned and failed trials have their own
    markers. At most about 1,000 trials appear.

    Args:
        study: A single-objective study, in either direction, or a fitted `ReshufflingSearchCV`.
        selection: The result of `objective.select(study)`. By default the search's own, or the
            one stored with the study; without either, the surrogate selects alone.

    Example:
        >>> figure = plot_history(study)
    """
    return history_figure(Results(study, "plot_history", selection))


def history_figure(results: Results) -> go.Figure:
    selection, sign = results.selection, results.history.sign
    trials = results.history.where(lambda e: e.complete or e.pruned or e.failed)
    numbers = np.array([trial.number for trial in trials])
    feasible = [
        t.score if t.score < math.inf and not _words.is_infeasible(t) else -math.inf for t in trials
    ]
    running = sign * np.maximum.accumulate(feasible)
    steps = np.flatnonzero(np.append(True, running[1:] != running[:-1]))
    steps = np.union1d(steps[thin(len(steps), _MOST_TRIALS // 10)], [0, steps[-1]])
    shown = np.union1d(thin(len(trials), _MOST_TRIALS), steps)
    steps = np.append(steps, len(trials) - 1)

    score, error, winner = selection.score, selection.std_error, selection.finalists[0]
    low, high = score - np.nan_to_num(error), score + np.nan_to_num(error)
    scale = ScoreScale(trials, [low, high, winner.trial_value])
    ends = [numbers[0] - 0.5, numbers[-1] + 0.5]
    traces = [
        *scale.cloud(numbers[shown], [trials[i] for i in shown]),
        band(ends, [low, low], [high, high], "Standard error", showlegend=False, legendgroup="e"),
        line(numbers[steps], running[steps], "Running best", ORANGE, line_shape="hv"),
        line(ends, [score, score], "Expected", BLUE, legendgroup="e"),
        star(winner.trial_number, winner.trial_value, "Selected"),
    ]
    luck = sign * (running[-1] - score)
    notes = [
        f"The best value, {running[-1]:.4g}, is {abs(luck):.2g} "
        f"{'better' if luck >= 0 else 'worse'} than the winner's expected {results.metric}, "
        f"{_words.estimate(selection)}" + ("." if math.isnan(error) else " (one standard error)."),
        _words.standing(results),
        _words.counts(results.history),
    ]
    if not math.isfinite(running[-1]):
        notes[0] = "No trial met the constraints."
    if scale.strip(trials):
        notes.append("Those in the grey strip have no score on this scale.")
    if len(shown) < len(trials):
        notes.append(f"Showing {len(shown):,} of {len(trials):,} trials.")
    return frame(
        _words.titled("Scores and the winner's luck", selection),
        notes,
        traces,
        xaxis={"title": "Trial", "tickformat": ",d", "dtick": 1 if np.ptp(numbers) < 10 else None},
        yaxis={"title": text(results.metric), "range": scale.range},
        shapes=scale.strip(trials),
    )


def plot_finalists(study: Source, selection: Selection | None = None) -> go.Figure:
    """Plot the best 15 finalists with error bars, beside what each scored in the search.

    The bars are `Finalist.std_error`: they compare finalists, and leave out the noise that all
    of them share. Hovering shows the parameters.

    Args:
        study: A single-objective study, in either direction, or a fitted `ReshufflingSearchCV`.
        selection: As for `plot_history`.

    Example:
        >>> figure = plot_finalists(study, objective.select(study, confirm_fits=10))
    """
    return finalists_figure(Results(study, "plot_finalists", selection))


def finalists_figure(results: Results) -> go.Figure:
    selection = results.selection
    finalists = selection.finalists[:_MOST_FINALISTS]
    families = [family_of(results, finalist) for finalist in finalists]
    rows = [
        f"Trial {finalist.trial_number}" + f", {text(family, 18)}" * (len(set(families)) > 1)
        for finalist, family in zip(finalists, families, strict=True)
    ]
    shared = {
        "y": rows,
        "text": [listed(results.params(finalist)) for finalist in finalists],
        "hovertemplate": "%{y}: %{x:.5g}<br>%{text}<extra></extra>",
        "mode": "markers",
    }
    traces = [
        go.Scatter(
            x=plain([finalist.score for finalist in finalists]),
            error_x={"array": plain([finalist.std_error for finalist in finalists])},
            name="Mean of fresh folds" if finalists[0].fold_scores else "Smoothed score",
            marker={"color": BLUE, "size": 9},
            **shared,
        ),
        go.Scatter(
            x=plain([finalist.trial_value for finalist in finalists]),
            name="In the search",
            marker={"color": ORANGE, "size": 9, "symbol": "circle-open", "line_width": 2},
            **shared,
        ),
        star(selection.score, rows[0], "Selected, expected"),
    ]
    notes = [
        f"{'Higher' if results.history.sign > 0 else 'Lower'} is better.",
        "Bars are one standard error, for comparing finalists.",
        f"The star is the winner's expected {results.metric}, {_words.estimate(selection)}: its "
        "mean, less the luck of having been picked.",
        _words.standing(results),
    ]
    if len(finalists) < len(selection.finalists):
        notes.append(f"Showing the best {len(finalists)} of {len(selection.finalists):,}.")
    figure = frame(
        _words.titled("Finalists, best first", selection),
        notes,
        traces,
        xaxis={"title": text(results.metric)},
        yaxis={"type": "category", "autorange": "reversed", "dtick": 1},
    )
    return figure.add_vline(selection.score, line={"color": GREEN, "dash": "dash", "width": 1})


def family_of(results: Results, finalist: Finalist) -> str:
    """Return the name of its dict in a list of them, or else its class, as far as that is known."""
    branch = results.trials[finalist.trial_number].params.get(BRANCH)
    name = "" if branch is None else results.names.family(branch)
    return (
        name
        if finalist.family is None or (name and finalist.family not in name)
        else finalist.family
    )
