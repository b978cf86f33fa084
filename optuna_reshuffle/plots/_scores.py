"""The scores of trials, finalists and the untuned estimator, beside the corrected estimate."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from optuna_reshuffle._gp.model import Warp
from optuna_reshuffle._study import records
from optuna_reshuffle._study.history import Entry, History
from optuna_reshuffle._summary.scale import Scale
from optuna_reshuffle._utils.units import number
from optuna_reshuffle._winner.result import Selection, verdict
from optuna_reshuffle.plots import _words
from optuna_reshuffle.plots._drawing import (
    BLUE,
    GREEN,
    GREY,
    GRID,
    ORANGE,
    PINK,
    YELLOW,
    band,
    frame,
    go,
    line,
    listed,
    markers,
    on_scale,
    plain,
    star,
    text,
    thin,
)
from optuna_reshuffle.plots._results import Results, Source

_MOST_TRIALS = 1000
_MOST_FINALISTS = 15
_STYLES = {
    "Trial": ("circle", GREY),
    "On a subsample": ("circle-open", GREY),
    "Off the scale": ("triangle", GREY),
    "Infeasible": ("square-open", ORANGE),
    "Pruned": ("diamond-open", YELLOW),
    "Failed": ("x", PINK),
}


class ScoreScale:
    """An axis for scores and the `visible` values. Diverged trials lie in a strip at its end."""

    def __init__(self, trials: History, visible: ArrayLike, said: Scale) -> None:
        self._said = said
        sign, scores = trials.sign, trials.scored().scores
        partial = [e.observed for e in trials if e.pruned and math.isfinite(e.observed)]
        seen, others = np.append(scores, partial), sign * np.asarray(visible, dtype=float)
        self._sign = sign
        self._worst = float(others.min(initial=seen[seen >= Warp.of(seen).knee].min()))
        best = float(others.max(initial=seen.max()))
        self._pad = 0.05 * (best - self._worst or abs(best) or 1)
        self._end = sign * (self._worst - 2.5 * self._pad)
        self.range = sorted([self._end, sign * (best + self._pad)])

    def cloud(self, x: ArrayLike, trials: Sequence[Entry]) -> list[go.Scatter]:
        """Return the trials as markers. Those without a place on the axis lie at its end."""
        scores = np.array([trial.observed for trial in trials])
        placed = (self._worst <= scores) & (scores < math.inf)
        drawn = self._sign * np.where(placed, scores, self._worst - 1.5 * self._pad)
        kinds = np.array([self._kind(*pair) for pair in zip(trials, placed, strict=True)])
        triangle = "triangle-down" if self._sign > 0 else "triangle-up"
        return [
            markers(
                np.asarray(x)[which],
                drawn[which],
                kind,
                colour,
                7 if len(trials) < 200 else 4,
                symbol.replace("triangle", triangle),
                text=[_hover(trials[int(i)], kind, self._said) for i in which],
                hovertemplate="Trial %{text}<extra></extra>",
            )
            for kind, (symbol, colour) in _STYLES.items()
            if len(which := np.flatnonzero(kinds == kind))
        ]

    def strip(self, trials: Sequence[Entry]) -> list[dict[str, Any]]:
        """Return a shape that sets the axis's end apart, if trials lie there."""
        if all(self._worst <= trial.observed < math.inf for trial in trials):
            return []
        ends = {"y0": self._end, "y1": self._sign * (self._worst - 0.5 * self._pad)}
        across = {"xref": "paper", "x0": 0, "x1": 1, "layer": "below", "line": {"width": 0}}
        return [{"type": "rect", "fillcolor": GRID, **ends, **across}]

    def _kind(self, trial: Entry, placed: bool) -> str:
        if not trial.complete:
            return "Pruned" if trial.pruned else "Failed"
        if _words.is_infeasible(trial):
            return "Infeasible"
        if not placed:
            return "Off the scale"
        return "On a subsample" if records.train_share(trial.trial) < 1 else "Trial"


def _hover(trial: Entry, kind: str, scale: Scale) -> str:
    if trial.complete:
        share = records.train_share(trial.trial)
        return (
            f"{trial.number}: {number(scale.value(trial.value), 5)}"
            + f", on {share:.2g} of the rows" * (share < 1)
        )
    words = f"{trial.number}: {kind.lower()}"
    if math.isfinite(trial.observed):
        words += (
            f" at {number(scale.value(trial.sign * trial.observed), 5)}, after fold {trial.n_folds}"
        )
    reason = "Out of time" if records.out_of_time(trial.trial) else records.failure(trial.trial)
    return words + (f"<br>{text(reason, 80)}" if reason else "")


def plot_history(study: Source, selection: Selection | None = None) -> go.Figure:
    """Plot each trial's score, the running best and the result's expected score.

    The gap between the last two is the best trial's luck. Pruned and failed trials have their own
    markers. At most about 1,000 trials appear.

    Args:
        study: A single-objective study, in either direction, or a fitted search or estimator.
        selection: The result of `objective.select(study)`. By default the search's own, or the
            one stored with the study; without either, the surrogate selects alone.

    Example:
        >>> figure = plot_history(study)
    """
    results = Results.of(study, "plot_history", selection)
    result, sign = results.result, results.history.sign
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

    score, error = result.score, np.nan_to_num(result.std_error)
    low, high = score - error, score + error
    winners = results.winner.finalists[:1] if results.winner else ()
    scale = ScoreScale(
        trials, [low, high, *(winner.trial_value for winner in winners)], results.scale
    )
    ends = [numbers[0] - 0.5, numbers[-1] + 0.5]
    traces = [
        *scale.cloud(numbers[shown], [trials[i] for i in shown]),
        band(ends, [low, low], [high, high], "Standard error", showlegend=False, legendgroup="e"),
        line(numbers[steps], running[steps], "Running best", ORANGE, line_shape="hv"),
        line(ends, [score, score], "Expected", BLUE, legendgroup="e"),
        *(star(winner.trial_number, winner.trial_value, "Winner") for winner in winners),
    ]
    luck = sign * (running[-1] - score)
    whose = "winner" if result is results.winner else "ensemble"
    notes = [
        f"The best trial's value, {number(results.scale.value(running[-1]))}, is "
        f"{number(abs(results.scale.change(score, running[-1] - score)), 2)} "
        f"{'better' if luck >= 0 else 'worse'} than the {whose}'s "
        f"expected {results.metric}, {_words.estimate(result, results)}.",
        _words.standing(result, results),
        _words.counts(results.history),
    ]
    if not math.isfinite(running[-1]):
        notes[0] = "No trial met the constraints."
    if scale.strip(trials):
        notes.append("Those in the grey strip have no score on this scale.")
    if len(shown) < len(trials):
        notes.append(f"Showing {len(shown):,} of {len(trials):,} trials.")
    figure = frame(
        _words.titled("Scores and their luck", result),
        notes,
        traces,
        xaxis={"title": "Trial", "tickformat": ",d", "dtick": 1 if np.ptp(numbers) < 10 else None},
        yaxis={"range": scale.range},
        shapes=scale.strip(trials),
    )
    return on_scale(figure, results.scale)


def plot_finalists(study: Source, selection: Selection | None = None) -> go.Figure:
    """Plot the best 15 finalists with error bars, beside what each scored in the search.

    The bars are `Finalist.std_error`: they compare finalists, and leave out the noise that all
    of them share. Hovering shows the parameters.

    Args:
        study: A single-objective study, in either direction, or a fitted search or estimator.
        selection: As for `plot_history`.

    Example:
        >>> figure = plot_finalists(study, objective.select(study, confirm_fits=10))
    """
    results = Results.of(study, "plot_finalists", selection)
    selection = results.selection
    finalists = selection.finalists[:_MOST_FINALISTS]
    families = [results.family(f.trial_number, f.family or "") for f in finalists]
    rows = [
        f"Trial {finalist.trial_number}" + f", {text(family, 18)}" * (len(set(families)) > 1)
        for finalist, family in zip(finalists, families, strict=True)
    ]
    shared = {
        "y": rows,
        "text": [listed(results.params(finalist)) for finalist in finalists],
        "hovertemplate": "%{y}: %{x:.7~g}<br>%{text}<extra></extra>",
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
        star(selection.score, rows[0], "Winner, expected"),
    ]
    notes = [
        f"{'Lower' if results.scale.is_loss or results.history.sign < 0 else 'Higher'} is better.",
        "Bars are one standard error.",
        f"The star is the winner's expected {results.metric}, "
        f"{_words.estimate(selection, results)}: its mean, less the luck of having been picked.",
        _words.standing(selection, results),
    ]
    if len(finalists) < len(selection.finalists):
        notes.append(f"Showing the best {len(finalists)} of {len(selection.finalists):,}.")
    figure = frame(
        _words.titled("Finalists, best first", selection),
        notes,
        traces,
        xaxis={},
        yaxis={"type": "category", "autorange": "reversed", "dtick": 1},
    )
    figure.add_vline(selection.score, line={"color": GREEN, "dash": "dash", "width": 1})
    return on_scale(figure, results.scale, "x")


def plot_gain(study: Source, selection: Selection | None = None) -> go.Figure:
    """Plot the winner against the untuned estimator, fold by fold, and the gain with its interval.

    Args:
        study: A single-objective study, or a fitted search or estimator.
        selection: As for `plot_history`. It must have been made with a `baseline`.

    Example:
        >>> figure = plot_gain(study, objective.select(study, confirm_fits=20, baseline=True))
    """
    results = Results.of(study, "plot_gain", selection)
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
    change, low, high = (
        results.scale.change(gain.untuned, own) for own in (gain.difference, *gain.interval)
    )
    bar: dict[str, Any] = {
        "error_y": {"array": plain([abs(high - low) / 2])},
        "xaxis": "x2",
        "yaxis": "y2",
    }
    traces += [
        markers([0], [gain.untuned], "Untuned, mean", ORANGE, 12),
        star(1, selection.score, "Winner, expected"),
        markers([0], [change], "Gain, with 95% interval", GREEN, 10, hoverinfo="y", **bar),
    ]
    notes = [verdict(gain, results.scale), "The gain is in the expected score, with luck removed."]
    figure = frame(
        _words.titled("Tuned against untuned", selection),
        [*notes, _words.standing(selection, results)],
        traces,
        xaxis={
            "domain": [0, 0.62],
            "range": [-0.3, 1.3],
            "tickvals": [0, 1],
            "ticktext": ["Untuned", f"Trial {selection.trial_number}"],
        },
        yaxis={},
        xaxis2={"domain": [0.82, 1], "anchor": "y2", "showticklabels": False, "showgrid": False},
        yaxis2={
            "title": "Change",
            "anchor": "x2",
            "rangemode": "tozero",
            "zeroline": True,
            "zerolinecolor": ORANGE,
        },
    )
    return on_scale(figure, results.scale)
