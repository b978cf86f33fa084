"""A slice through the surrogate."""

from typing import Any, NamedTuple

import numpy as np
from optuna import Study

from optuna_reshuffle._gp.acquisition import ACQUISITIONS
from optuna_reshuffle._gp.kernels import KERNELS, Array
from optuna_reshuffle._gp.threads import one_blas_thread
from optuna_reshuffle._space.conditions import Conditions
from optuna_reshuffle._space.encoding import Axis
from optuna_reshuffle._study.history import History
from optuna_reshuffle._study.surrogate import MOST_MODELLED, Surrogate
from optuna_reshuffle._utils.checks import check_choice
from optuna_reshuffle.plots._drawing import (
    BLUE,
    GREEN,
    ScoreScale,
    band,
    frame,
    go,
    plain,
    score_name,
    text,
    thin,
)

_GRID = 101
_MOST_BARS = 20


class _Slice(NamedTuple):
    """The posterior along one parameter, on the warped scale, through the trial `anchor`."""

    name: str
    axis: Axis
    anchor: int
    x: Array
    mean: Array
    std: Array


def plot_surrogate(
    study: Study, param: str | None = None, *, kernel: str = "matern52", acquisition: str = "ei"
) -> go.Figure:
    """Plot the surrogate's mean, its band and the acquisition along one parameter.

    The other parameters stay at those of the trial with the best predicted score, among the
    trials that use `param`. As in `GPEISampler`, a failed trial counts as the worst score and
    at most 400 trials are modelled. The study may have used any sampler.

    Args:
        study: A single-objective study, in either direction.
        param: A name in `trial.params`. By default, the one along which the mean changes most.
        kernel: As for `GPEISampler`.
        acquisition: As for `GPEISampler`. It is drawn relative to its peak within the slice.

    Example:
        >>> figure = plot_surrogate(study, "C")
    """
    check_choice("kernel", kernel, KERNELS)
    check_choice("acquisition", acquisition, ACQUISITIONS)
    history = History.read(study, "plot_surrogate", allow_constraints=True)
    trials, finished = history.scored(), history.informative()
    names = list(trials.space)
    if not names:
        raise ValueError("No complete trial has a parameter with more than one possible value.")
    if param is not None:
        check_choice("varying parameter", param, names)
        names = [param]
    with one_blas_thread():
        space = finished.space | trials.space
        surrogate = Surrogate(finished, space=space, kernel=kernel, most=MOST_MODELLED)
        cut = max(_slices(surrogate, trials, names), key=lambda cut: float(np.ptp(cut.mean)))

    notes = [f"Other parameters are as in trial {cut.anchor}; in the grey trials they vary."]
    if cut.axis.n_choices > _MOST_BARS:
        kept = np.sort(np.argsort(-cut.mean, kind="stable")[:_MOST_BARS])
        cut = cut._replace(x=cut.x[kept], mean=cut.mean[kept], std=cut.std[kept])
        notes.append(f"Showing the best {_MOST_BARS} of {cut.axis.n_choices:,} choices.")
    if len(surrogate.points) < len(finished):
        notes.append(f"The model uses {len(surrogate.points)} of {len(finished):,} trials.")
    using, observed = _observed(cut, trials)
    shown = thin(len(using), MOST_MODELLED)
    if len(shown) < len(trials):
        notes.append(f"Showing {len(shown):,} of {len(trials):,} trials.")

    x = np.arange(len(cut.x), dtype=float) if cut.axis.n_choices else cut.x
    worse, mean, better = (surrogate.to_score(cut.mean + k * cut.std) for k in (-2, 0, 2))
    worth = ACQUISITIONS[acquisition](cut.mean, cut.std, float(surrogate.posterior.fitted.max()))[0]
    # The other acquisitions come as logarithms.
    worth = worth - worth.min() if acquisition == "ucb" else np.exp(worth - worth.max())
    sound = cut.mean >= min(surrogate.warp.forward(np.array(surrogate.warp.knee)), cut.mean.max())
    scale = ScoreScale(using or trials, [*mean[sound], *better[sound]])
    draw = _bars if cut.axis.step and len(x) <= _MOST_BARS else _curves
    return frame(
        "The surrogate along one parameter",
        notes,
        [
            *scale.cloud(observed[shown], [using[i] for i in shown]),
            *draw(x, mean, np.sort([worse, better], axis=0), worth / (worth.max() or 1)),
        ],
        xaxis={
            "title": text(cut.name) + " (quantile)" * ("~" in cut.name),
            "anchor": "y2",
            **_ticks(cut),
        },
        yaxis={"title": score_name(study), "domain": [0.27, 1], "range": scale.range},
        yaxis2={
            "title": acquisition.upper(),
            "domain": [0, 0.2],
            "range": [0, 1.05],
            "tickvals": [0, 1],
        },
    )


def _slices(surrogate: Surrogate, trials: History, names: list[str]) -> list[_Slice]:
    encoding, posterior = surrogate.encoding, surrogate.posterior
    points = encoding.points([trial.params for trial in trials])
    # Modelled trials first: among those thinned away, the best mean is often an overshoot.
    modelled = {point.tobytes() for point in surrogate.points}
    thinned = np.array([point.tobytes() not in modelled for point in points])
    order = np.lexsort((-posterior.mean(encoding.features(points)), thinned))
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
        x = np.unique(axis.from_unit(np.linspace(0, 1, max(_GRID, 2 * axis.n_choices))))
        grid = np.tile(np.where(switched, filled, anchor), (len(x), 1))
        grid[:, j] = axis.to_unit(x)
        grid = conditions.apply(grid)
        grid[:, j] = axis.to_unit(x)  # the anchor uses it, whatever an imperfect rule says
        mean, std = posterior.predict(encoding.features(grid))
        slices.append(_Slice(name, axis, trials[best_using[j]].number, x, mean, std))
    return slices


def _observed(cut: _Slice, trials: History) -> tuple[History, Array]:
    """Return the trials that have a place on the slice's axis, and those places."""
    using = trials.where(lambda entry: cut.name in entry.params)
    x = np.array([cut.axis.distribution.to_internal_repr(t.params[cut.name]) for t in using])
    if not cut.axis.n_choices:
        return using, x
    kept = np.flatnonzero(np.isin(x, cut.x))
    beside = np.random.default_rng(0).uniform(0.1, 0.35, len(kept))  # clear of the error bar
    places = np.round(np.searchsorted(cut.x, x[kept]) - beside, 2)
    return History([using[i] for i in kept], using.sign), places


def _ticks(cut: _Slice) -> dict[str, Any]:
    axis = cut.axis
    if axis.n_choices:
        return {
            "tickvals": list(range(len(cut.x))),
            "ticktext": [text(axis.distribution.to_external_repr(i), 24) for i in cut.x],
            "range": [-0.6, len(cut.x) - 0.4],
        }
    ticks: dict[str, Any] = {"type": "log" if axis.log else "linear"}
    if axis.step and len(cut.x) <= _MOST_BARS:
        ticks["tickvals"] = plain(cut.x)
    elif axis.log and axis.high >= 10 * axis.low:
        # Plotly would label minor ticks with bare digits, which read as values.
        low, high = np.log10([axis.low, axis.high])
        powers = np.arange(np.floor(low), high + 1, np.ceil((high - low) / 8))
        ticks["tickvals"] = plain(np.outer(10**powers, [1, 3] if high - low < 4 else [1]).ravel())
        ticks["ticktext"] = [f"{value:g}" for value in ticks["tickvals"]]
    return ticks


def _curves(x: Array, mean: Array, bounds: Array, worth: Array) -> list[Any]:
    shared = {"x": plain(x), "mode": "lines"}
    return [
        band(x, bounds[0], bounds[1], "± 2 SD"),
        go.Scatter(y=plain(mean), name="Mean", line_color=BLUE, **shared),
        go.Scatter(
            y=plain(worth),
            yaxis="y2",
            name="Acquisition (relative)",
            fill="tozeroy",
            line_color=GREEN,
            **shared,
        ),
    ]


def _bars(x: Array, mean: Array, bounds: Array, worth: Array) -> list[Any]:
    shared = {"x": plain(x), "mode": "markers"}
    return [
        go.Scatter(
            y=plain(mean),
            error_y={"array": plain(bounds[1] - mean), "arrayminus": plain(mean - bounds[0])},
            name="Mean ± 2 SD",
            marker={"color": BLUE, "size": 9},
            **shared,
        ),
        # Stems, since Plotly's bars have unequal widths on a logarithmic axis.
        go.Scatter(
            y=plain(worth),
            yaxis="y2",
            error_y={"array": [0] * len(x), "arrayminus": plain(worth), "width": 0},
            name="Acquisition (relative)",
            marker={"color": GREEN, "size": 7},
            cliponaxis=False,
            **shared,
        ),
    ]
