"""What the surrogate says of the parameters: a slice along one, and the importance of each."""

from typing import Any, NamedTuple

import numpy as np
from optuna.trial import FrozenTrial

from optuna_reshuffle._gp.acquisition import ACQUISITIONS
from optuna_reshuffle._gp.kernels import KERNELS, Array
from optuna_reshuffle._gp.model import one_blas_thread
from optuna_reshuffle._space.encoding import Axis, Conditions
from optuna_reshuffle._space.space import BRANCH, is_as_given
from optuna_reshuffle._study.history import History
from optuna_reshuffle._study.importance import GPImportanceEvaluator
from optuna_reshuffle._study.surrogate import MOST_MODELLED, Surrogate
from optuna_reshuffle._utils.checks import check_choice
from optuna_reshuffle._utils.units import number
from optuna_reshuffle._winner.result import Selection
from optuna_reshuffle.plots import _words
from optuna_reshuffle.plots._drawing import (
    BLUE,
    GREEN,
    band,
    frame,
    go,
    line,
    markers,
    message,
    on_scale,
    plain,
    star,
    text,
    thin,
)
from optuna_reshuffle.plots._results import Results, Source
from optuna_reshuffle.plots._scores import ScoreScale

_MOST_BARS = 20
_SLICE_POINTS = 101
_TICK_GAP = 0.15  # Ticks are at least this share of the axis apart, so that labels do not overlap.
_IMPORTANCES_TITLE = "Which parameters matter"


class Slice(NamedTuple):
    """The posterior along one parameter, on the warped scale, through the trial `anchor`."""

    name: str
    axis: Axis
    anchor: int
    x: Array
    mean: Array
    std: Array


def _steepest_slice(surrogate: Surrogate, trials: History, names: list[str], winner: int) -> Slice:
    """Return the steepest slice through the winner, or the best trial that has the parameter."""
    encoding, posterior = surrogate.encoding, surrogate.posterior
    points = encoding.points([trial.params for trial in trials])
    # Prefer trials that the model has seen, since it often overrates the best of the others.
    modelled = {point.tobytes() for point in surrogate.points}
    thinned = np.array([point.tobytes() not in modelled for point in points])
    others = np.array([trial.number != winner for trial in trials])
    order = np.lexsort((-posterior.mean(encoding.features(points)), thinned, others))
    best_using = order[np.argmax(~np.isnan(points[order]), axis=0)]
    best_values = points[best_using, np.arange(points.shape[1])]
    conditions = Conditions(points, encoding.categorical)
    slices = []
    for name in names:
        j = encoding.names.index(name)
        axis, anchor = encoding.axes[j], points[best_using[j]]
        # Moving a parent can switch on parameters that the anchor lacks. They take their best
        # known values, but only if a rule is known that switches them off again.
        filled = np.where(np.isnan(anchor), best_values, anchor)
        switched = np.isnan(anchor) & np.isnan(conditions.apply(filled[None])[0])
        x = np.unique(axis.from_unit(np.linspace(0, 1, max(_SLICE_POINTS, 2 * axis.n_choices))))
        grid = np.tile(np.where(switched, filled, anchor), (len(x), 1))
        grid[:, j] = axis.to_unit(x)
        grid = conditions.apply(grid)
        grid[:, j] = axis.to_unit(x)  # Keep it active even if a learnt condition is wrong.
        mean, std = posterior.predict(encoding.features(grid))
        slices.append(Slice(name, axis, trials[best_using[j]].number, x, mean, std))
    return max(slices, key=lambda cut: float(np.ptp(cut.mean)))


def plot_surrogate(
    study: Source,
    param: str | None = None,
    *,
    kernel: str = "matern52",
    acquisition: str = "ei",
    selection: Selection | None = None,
) -> go.Figure:
    """Plot the surrogate's mean, its band and the acquisition along one parameter.

    The other parameters stay at the winner's or, if it does not use `param`, at those of the best
    predicted trial that does. As in `GPEISampler`, a failed trial counts as the worst score and
    at most 400 trials are modelled. The study may have used any sampler.

    Args:
        study: A single-objective study, in either direction, or a fitted search or estimator.
        param: A name in the space or in `trial.params`, or `"family"` for a list of dicts. By
            default, the one along which the mean changes most.
        kernel: As for `GPEISampler`.
        acquisition: As for `GPEISampler`. It is drawn relative to its peak within the slice.
        selection: As for `plot_history`.

    Example:
        >>> figure = plot_surrogate(study, "C")
    """
    check_choice("kernel", kernel, KERNELS)
    check_choice("acquisition", acquisition, ACQUISITIONS)
    results = Results.of(study, "plot_surrogate", selection)
    finished = results.history.informative()
    trials = results.history.scored().where(lambda entry: not is_as_given(entry.params))
    names = _stored_names(results, list(trials.space), param)
    # A table's study has no winner, so the slice goes through the heaviest member's trial.
    result = results.winner or results.result
    winner = (result if isinstance(result, Selection) else result.shares[0]).trial_number
    with one_blas_thread():
        space = finished.space | trials.space
        surrogate = Surrogate(finished, space=space, kernel=kernel, most=MOST_MODELLED)
        cut = _steepest_slice(surrogate, trials, names, winner)
        [there], _ = surrogate.predict([results.trials[cut.anchor].params])

    notes = [f"Other parameters are as in trial {cut.anchor}; in the other trials they vary."]
    if cut.axis.n_choices > _MOST_BARS:
        own = cut.x == _position(cut, results.trials[cut.anchor])
        kept = np.sort(np.lexsort((-cut.mean, ~own))[:_MOST_BARS])
        cut = cut._replace(x=cut.x[kept], mean=cut.mean[kept], std=cut.std[kept])
        notes.append(f"Showing the best {_MOST_BARS} of {cut.axis.n_choices:,} choices.")
    if len(surrogate.points) < len(finished):
        notes.append(f"The model uses {len(surrogate.points)} of {len(finished):,} trials.")
    using, observed = _observed(cut, finished)
    shown = thin(len(using), MOST_MODELLED)
    if len(shown) < len(finished):
        notes.append(f"Showing {len(shown):,} of {len(finished):,} trials.")

    x = np.arange(len(cut.x), dtype=float) if cut.axis.n_choices else cut.x
    worse, mean, better = (surrogate.to_score(cut.mean + k * cut.std) for k in (-2, 0, 2))
    worth = ACQUISITIONS[acquisition](cut.mean, cut.std, float(surrogate.posterior.fitted.max()))
    # The other acquisitions come as logarithms.
    worth = worth - worth.min() if acquisition == "ucb" else np.exp(worth - worth.max())
    sound = cut.mean >= min(surrogate.warp.forward(np.array(surrogate.warp.knee)), cut.mean.max())
    marks, reason = (
        _winner(results, cut, float(surrogate.to_score(there))) if results.winner else ([], [])
    )
    scale = ScoreScale(
        using, [*mean[sound], *better[sound], *(mark.y[0] for mark in marks)], results.scale
    )
    draw = _bars if cut.axis.step and len(x) <= _MOST_BARS else _curves
    figure = frame(
        _words.titled("Along one parameter", result),
        [*notes, *reason],
        [
            *scale.cloud(observed[shown], [using[i] for i in shown]),
            *draw(x, mean, np.sort([worse, better], axis=0), worth / (worth.max() or 1)),
            *marks,
        ],
        shapes=scale.strip(using),
        xaxis={"anchor": "y2", **_axis(results, cut, using)},
        yaxis={"domain": [0.24, 1], "range": scale.range},
        yaxis2={
            "title": acquisition.upper(),
            "domain": [0, 0.16],
            "range": [0, 1.05],
            "tickvals": [0, 1],
        },
    )
    return on_scale(figure, results.scale)


def _stored_names(results: Results, varying: list[str], param: str | None) -> list[str]:
    if not varying:
        raise ValueError("No complete trial has a parameter with more than one possible value.")
    if param is None or param in varying:
        return varying if param is None else [param]
    real = {name: "family" if name == BRANCH else results.names.real(name) for name in varying}
    check_choice("varying parameter", param, set(real.values()))
    return [name for name in varying if real[name] == param]


def _winner(results: Results, cut: Slice, modelled: float) -> tuple[list[Any], list[str]]:
    """Return the winner's marker, and why it need not lie on the surrogate's mean."""
    selection = results.selection
    if cut.anchor != selection.trial_number:
        return [], [f"The winner, trial {selection.trial_number}, does not use this parameter."]
    x = _position(cut, results.trials[cut.anchor])
    x = float(np.searchsorted(cut.x, x)) if cut.axis.n_choices else x
    reason = (
        f"The star is the winner's expected score, {_words.estimate(selection, results)}. The mean "
        f"there, {results.scale.number(modelled, selection.std_error)}, includes the search's luck "
        "and failures."
    )
    return [star(x, selection.score, "Winner, expected")], [
        reason,
        _words.standing(selection, results),
    ]


def _position(cut: Slice, trial: FrozenTrial) -> float:
    return cut.axis.distribution.to_internal_repr(trial.params[cut.name])


def _observed(cut: Slice, trials: History) -> tuple[History, Array]:
    """Return the trials that have a place on the slice's axis, and those places."""
    using = trials.where(lambda entry: cut.name in entry.params and not is_as_given(entry.params))
    x = np.array([_position(cut, entry.trial) for entry in using])
    if not cut.axis.n_choices:
        return using, x
    kept = np.flatnonzero(np.isin(x, cut.x))
    beside = np.random.default_rng(0).uniform(0.1, 0.35, len(kept))  # This clears the error bar.
    places = np.round(np.searchsorted(cut.x, x[kept]) - beside, 2)
    return History([using[i] for i in kept], using.sign), places


def _axis(results: Results, cut: Slice, using: History) -> dict[str, Any]:
    axis, names = cut.axis, results.names
    ticks: dict[str, Any] = {"title": text(names.title(cut.name))}
    if axis.n_choices:
        choices = [axis.distribution.to_external_repr(i) for i in cut.x]
        return ticks | {
            "tickvals": list(range(len(cut.x))),
            "ticktext": [text(names.family(c) if cut.name == BRANCH else c, 24) for c in choices],
            "range": [-0.6, len(cut.x) - 0.4],
        }
    if names.is_quantile(cut.name):
        known = {e.params[cut.name]: names.value(cut.name, e.trial) for e in using}
        return _quantile_axis(ticks["title"], {q: v for q, v in known.items() if v is not None})
    ticks["type"] = "log" if axis.log else "linear"
    if axis.step and len(cut.x) <= _MOST_BARS:
        ticks["tickvals"] = plain(cut.x)
    elif axis.log and axis.high >= 10 * axis.low:
        # Plotly would label minor ticks with bare digits, which read as values.
        low, high = np.log10([axis.low, axis.high])
        powers = np.arange(np.floor(low), high + 1, np.ceil((high - low) / 8))
        ticks["tickvals"] = plain(np.outer(10**powers, [1, 3] if high - low < 4 else [1]).ravel())
        ticks["ticktext"] = [number(value) for value in ticks["tickvals"]]
    return ticks


def _quantile_axis(title: str, values: dict[float, object]) -> dict[str, Any]:
    """A study does not hold the distribution, so the ticks are values that trials have tried."""
    if not values:
        return {"title": f"Quantile of {title}"}
    places: list[float] = []
    for quantile in sorted(values):
        if not places or quantile - places[-1] >= _TICK_GAP:
            places.append(quantile)
    return {
        "title": f"{title}, spaced as its distribution",
        "tickvals": places,
        "ticktext": [text(values[place], 12) for place in places],
    }


def _curves(x: Array, mean: Array, bounds: Array, worth: Array) -> list[Any]:
    hover = "y+name"  # The hover leaves out x, which may be a quantile and not the real value.
    return [
        band(x, bounds[0], bounds[1], "± 2 SD"),
        line(x, mean, "Mean", BLUE, hoverinfo=hover),
        line(x, worth, "Acquisition", GREEN, yaxis="y2", fill="tozeroy", hoverinfo=hover),
    ]


def _bars(x: Array, mean: Array, bounds: Array, worth: Array) -> list[Any]:
    errors = {"array": plain(bounds[1] - mean), "arrayminus": plain(mean - bounds[0])}
    # The acquisition is drawn as stems, since Plotly's bars have unequal widths on a log axis.
    stems = {"array": [0] * len(x), "arrayminus": plain(worth), "width": 0}
    return [
        markers(x, mean, "Mean ± 2 SD", BLUE, 9, error_y=errors),
        markers(x, worth, "Acquisition", GREEN, 7, yaxis="y2", error_y=stems, cliponaxis=False),
    ]


def plot_importances(study: Source) -> go.Figure:
    """Plot the importances of `GPImportanceEvaluator`, or say that noise could explain the scores.

    Args:
        study: A single-objective study, in either direction, or a fitted search or estimator.

    Example:
        >>> figure = plot_importances(study)
    """
    results = Results.of(study, "plot_importances")
    varying, names = results.history.scored().space, results.names
    found = GPImportanceEvaluator().evaluate(results.study)
    shares = {name: share for name, share in found.items() if name in varying}
    if not any(shares.values()):
        reason = (
            f"No parameter can be shown to matter after {results.n_trials:,} trials: they are too "
            f"few, or noise alone could explain their differences in {results.metric}."
        )
        return message(_IMPORTANCES_TITLE, reason)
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
        _IMPORTANCES_TITLE,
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
