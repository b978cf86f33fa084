"""The denoised front of a study with several objectives."""

from collections.abc import Sequence

import numpy as np
from optuna import Study

from optuna_reshuffle._gp.hypervolume import undominated
from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._study.history import History, signs
from optuna_reshuffle._study.names import Names
from optuna_reshuffle._winner.front import Front, select_front
from optuna_reshuffle.plots import _words
from optuna_reshuffle.plots._drawing import (
    BLUE,
    GREY,
    ORANGE,
    frame,
    go,
    listed,
    markers,
    plain,
    text,
    thin,
)

_MOST_TRIALS = 1000  # At most this many trials are drawn.
_MOST_POINTS = 60  # At most this many points of the front are drawn.
_MARGIN = 1.5  # An axis shows trials up to this many times the front's extent behind the front.


def plot_front(
    study: Study, front: Front | None = None, *, objectives: Sequence[int] = (0, 1)
) -> go.Figure:
    """Plot the expected values of the best trade-offs, beside the trials' noisy values.

    Hovering over a point of the front shows its parameters.

    Args:
        study: A study with several objectives.
        front: The result of `select_front(study)`, which is also the default.
        objectives: The positions of the two objectives to draw.

    Example:
        >>> study = optuna.create_study(directions=["maximize", "minimize"])
        >>> study.optimize(lambda trial: [trial.suggest_float("x", 0, 1)] * 2, n_trials=5)
        >>> figure = plot_front(study)
    """
    if not isinstance(front, Front | None):
        raise TypeError(f"front must be the result of select_front(study), got {front!r}.")
    front, axes = front or select_front(study), list(objectives)
    if len(axes) != 2 or len(set(axes) & set(range(len(front.names)))) != 2:
        raise ValueError(
            f"objectives must be two positions from 0 to {len(front.names) - 1}, got {objectives}."
        )
    history, sign = History.of(study), np.array(signs(study))
    entries = history.where(lambda e: e.complete and np.isfinite(e.trial.values).all())
    trials = {entry.number: entry.trial for entry in entries}
    if any(
        p.trial_number not in trials or tuple(trials[p.trial_number].values) != p.trial_values
        for p in front.points
    ):
        raise ValueError("front comes from another study: its trials are not these trials.")
    values = np.array([entry.trial.values for entry in entries])
    feasible = np.flatnonzero([not _words.is_infeasible(entry) for entry in entries])
    lucky = feasible[undominated(values[feasible] * sign)] if len(feasible) else feasible
    shown = thin(len(entries), _MOST_TRIALS)
    clouds = [
        ("Trial", np.setdiff1d(np.intersect1d(shown, feasible), lucky), "circle", GREY),
        ("Infeasible", np.setdiff1d(shown, feasible), "square-open", GREY),
        ("“Best Trials”", lucky[thin(len(lucky), _MOST_TRIALS)], "circle-open", ORANGE),
    ]
    traces = []
    for name, which, symbol, colour in clouds:
        if len(which):
            cloud = markers(values[which, axes[0]], values[which, axes[1]], name, colour, 7, symbol)
            cloud.text = [str(entries[i].number) for i in which]
            cloud.hovertemplate = "Trial %{text}: %{x:.7~g}, %{y:.7~g}<extra></extra>"
            traces.append(cloud)
    points = [front.points[i] for i in thin(len(front.points), _MOST_POINTS)]
    names = Names([entry.trial for entry in history])
    expected = np.array([point.values for point in points])[:, axes]
    errors = np.array([point.std_errors for point in points])[:, axes]
    bars = {"thickness": 1, "width": 0}
    traces.append(
        go.Scatter(
            x=plain(expected[:, 0]),
            y=plain(expected[:, 1]),
            error_x={"array": plain(errors[:, 0]), **bars},
            error_y={"array": plain(errors[:, 1]), **bars},
            text=[
                f"Trial {p.trial_number}<br>"
                + listed(names.params(p.params, trials[p.trial_number]))
                for p in points
            ],
            hovertemplate="%{x:.7~g}, %{y:.7~g}: %{text}<extra></extra>",
            name="Front, expected",
            mode="lines+markers" if len(sign) == 2 else "markers",
            line={"color": BLUE, "width": 1, "dash": "dot"},
            marker_size=9,
        )
    )
    focus = np.vstack([expected + np.nan_to_num(errors), expected, values[lucky][:, axes]])
    ranges = [_range(focus[:, k], values[:, j], sign[j]) for k, j in enumerate(axes)]
    low, high = np.transpose(ranges)
    outside = np.count_nonzero(((values[:, axes] < low) | (values[:, axes] > high)).any(axis=1))
    notes = [_words.front_answer(front), *front.notes, "Bars are one standard error."]
    notes.append(_words.counts(history) + f" {outside:,} lie beyond the axes." * bool(outside))
    if len(points) < len(front.points) or len(shown) < len(entries):
        notes.append(f"Showing {len(points)} points and about {len(shown):,} trials.")
    if len(sign) > 2:
        notes.append(f"Showing 2 of {len(sign)} objectives.")
    x, y = (
        {"title": f"{text(front.names[j])} ({front.directions[j]})", "range": ends}
        for j, ends in zip(axes, ranges, strict=True)
    )
    return frame("The front, without luck (unconfirmed)", notes, traces, xaxis=x, yaxis=y)


def _range(focus: Array, values: Array, sign: int) -> list[float]:
    """Return an axis that shows the front, and that no diverged trial flattens."""
    focus, values = sign * focus, sign * values
    near = min(focus.min() - _MARGIN * float(np.ptp(focus)), np.median(values))
    worst, best = min(values[values >= near].min(), focus.min()), max(focus.max(), values.max())
    pad = 0.06 * (best - worst or abs(best) or 1)
    return sorted([float(sign * (worst - pad)), float(sign * (best + pad))])
