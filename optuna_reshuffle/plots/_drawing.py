"""What the figures share: their frame, safe text, thinning and the cloud of observed scores.

Figures hold plain lists and no Plotly template. They are then small enough to store in a study,
and readable by the plotly.js that optuna-dashboard bundles, which may be older than plotly.py's.
"""

import itertools
import math
import re
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from optuna import Study

from optuna_reshuffle._gp.warp import Warp
from optuna_reshuffle._study.history import Entry, History
from optuna_reshuffle._utils.labels import label

try:
    import plotly.graph_objects as go
except ImportError as error:
    raise ImportError("optuna_reshuffle.plots needs Plotly: install the 'plots' extra.") from error

__all__ = ["go"]  # for the sibling modules, so that Plotly is imported in one place

# From Okabe and Ito's palette, which suits colour-blind readers.
BLUE, ORANGE, GREEN, GREY = "#0072b2", "#d55e00", "#009e73", "#8a939b"
PALE_BLUE = "rgba(0,114,178,0.18)"

_NOTE_WIDTH = 84  # characters that fit the dashboard's half-width cards


def one_line(value: object, most: int) -> str:
    """Return a user's name or value as at most `most` printable characters."""
    if not isinstance(value, str):
        value = f"{value:.4g}" if isinstance(value, float) else label(value)
    line = "".join(c if c.isprintable() else repr(c)[1:-1] for c in value[: most + 1])
    return line if len(line) <= most else line[: most - 1] + "…"


def text(value: object, most: int = 50) -> str:
    """Return `one_line`, with all that Plotly reads as HTML, LaTeX or a template made inert."""
    return re.sub(r"[&<>$%]", lambda match: f"&#{ord(match[0])};", one_line(value, most))


def score_name(study: Study) -> str:
    return text(study.metric_names[0]) if study.metric_names else "Score"


def plain(values: ArrayLike) -> list[float | None]:
    """Return a JSON-safe list, without digits that only take up room."""
    floats = np.asarray(values, dtype=float).tolist()
    return [float(f"{value:.10g}") if math.isfinite(value) else None for value in floats]


def thin(count: int, most: int) -> NDArray[np.intp]:
    """Choose positions, always the same ones. A regular step could fall in with rotating folds."""
    chosen = np.random.default_rng(0).choice(count, min(count, most), replace=False)
    return np.sort(chosen).astype(np.intp)


def frame(title: str, notes: Sequence[str], traces: Sequence[Any], **layout: Any) -> go.Figure:
    """Return a figure with the notes under its title. Neither may contain a user's text."""
    lines = textwrap.wrap(" ".join(notes), _NOTE_WIDTH)
    axis = {"automargin": True, "zeroline": False, "exponentformat": "e"}
    figure = go.Figure(
        traces,
        {
            "template": "none",
            "title": {"text": title, "x": 0, "xref": "paper", "y": 1, "yanchor": "top"},
            "margin": {"l": 70, "r": 20, "t": 46 + 15 * len(lines), "b": 50},
            "legend": {"orientation": "h", "y": 0, "yref": "container", "yanchor": "bottom"},
            "hovermode": "closest",
            "xaxis": axis,
            "yaxis": axis,
        },
    )
    figure.add_annotation(
        text="<br>".join(lines),
        font={"size": 11, "color": "#555"},
        align="left",
        showarrow=False,
        x=0,
        xref="paper",
        xanchor="left",
        y=1,
        yref="paper",
        yanchor="bottom",
        yshift=6,
    )
    return figure.update_layout(title_pad_t=14, legend_traceorder="normal", **layout)


def band(x: ArrayLike, low: ArrayLike, high: ArrayLike, name: str, **options: Any) -> go.Scatter:
    return go.Scatter(
        x=plain(x) + plain(x)[::-1],
        y=plain(low) + plain(high)[::-1],
        name=name,
        mode="lines",
        line_width=0,
        fill="toself",
        fillcolor=PALE_BLUE,
        hoverinfo="skip",
        **options,
    )


class ScoreScale:
    """An axis for scores and the `visible` values. It ends before diverged, flattening trials."""

    def __init__(self, trials: History, visible: ArrayLike) -> None:
        sign, scores = trials.sign, trials.scores
        others = sign * np.asarray(visible, dtype=float)
        self._sign = sign
        self._worst = float(others.min(initial=scores[scores >= Warp.of(scores).knee].min()))
        best = float(others.max(initial=scores.max()))
        self._pad = 0.05 * (best - self._worst or abs(best) or 1)
        self.range = sorted([sign * (self._worst - 2 * self._pad), sign * (best + self._pad)])

    def cloud(self, x: ArrayLike, trials: Sequence[Entry]) -> list[go.Scatter]:
        """Return the trials as markers; those beyond the axis become triangles at its end."""
        values = np.array([trial.value for trial in trials])
        beyond = self._sign * values < self._worst
        drawn = np.where(beyond, self._sign * (self._worst - self._pad), values)
        triangle = "triangle-down" if self._sign > 0 else "triangle-up"
        size = 7 if len(trials) < 200 else 4
        kinds = ("Trial", ~beyond, "circle", size), ("Off the scale", beyond, triangle, 9)
        return [
            go.Scatter(
                x=plain(np.asarray(x)[which]),
                y=plain(drawn[which]),
                text=[f"{t.number}: {t.value:.5g}" for t in itertools.compress(trials, which)],
                hovertemplate="Trial %{text}<extra></extra>",
                name=name,
                mode="markers",
                marker={"color": GREY, "symbol": symbol, "size": size},
            )
            for name, which, symbol, size in kinds
            if which.any()
        ]
