"""What the figures share: their frame, colours, safe text and thinning.

Figures hold plain lists and no Plotly template. They are then small enough to store in a study,
and readable by the plotly.js that optuna-dashboard bundles, which may be older than plotly.py's.
They have no background, and colours that stand out from a light page and from a dark one.
"""

import itertools
import math
import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from optuna_reshuffle._utils.labels import label

try:
    import plotly.graph_objects as go
except ImportError as error:
    raise ImportError("optuna_reshuffle.plots needs Plotly: install the 'plots' extra.") from error

__all__ = ["go"]  # The other modules take Plotly from here, to share the error above.

# From Okabe and Ito's palette, which suits colour-blind readers. Blue is lighter, yellow darker.
PALETTE = BLUE, ORANGE, GREEN, PINK, YELLOW = "#2589cc", "#d55e00", "#009e73", "#c56a9c", "#b98500"
GREY, INK = "#8a939b", "#7f7f7f"  # INK has a contrast of 4:1 with a light or a dark page.
PALE_BLUE, GRID, CLEAR = "rgba(37,137,204,0.22)", "rgba(127,127,127,0.2)", "rgba(0,0,0,0)"

_MOST_PARAMS = 12
_NOTE_WIDTH = 84  # This many characters fit across the dashboard's half-width cards.


def one_line(value: object, most: int) -> str:
    """Return a user's name or value as at most `most` printable characters."""
    if not isinstance(value, str):
        value = f"{value:.4g}" if isinstance(value, float) else label(value)
    shown = "".join(
        c if c.isprintable() or c == "\xa0" else repr(c)[1:-1] for c in value[: most + 1]
    )
    return shown if len(shown) <= most else shown[: most - 1] + "…"


def text(value: object, most: int = 50) -> str:
    """Return `one_line`, with all that Plotly reads as HTML, LaTeX or a template made inert."""
    return re.sub(r"[&<>$%]", lambda match: f"&#{ord(match[0])};", one_line(value, most))


def listed(params: Mapping[str, Any]) -> str:
    """Return parameters as lines for a hover label."""
    items = itertools.islice(params.items(), _MOST_PARAMS)
    lines = [f"{text(name)} = {text(value)}" for name, value in items]
    if len(params) > len(lines):
        lines.append(f"and {len(params) - len(lines)} more")
    return "<br>".join(lines) or "The estimator as given"


def plain(values: ArrayLike) -> list[float | None]:
    """Return a JSON-safe list, without digits that only take up room."""
    floats = np.asarray(values, dtype=float).tolist()
    return [float(f"{value:.10g}") if math.isfinite(value) else None for value in floats]


def thin(count: int, most: int) -> NDArray[np.intp]:
    """Choose positions with a fixed seed. Every k-th one might always show the same fold."""
    chosen = np.random.default_rng(0).choice(count, min(count, most), replace=False)
    return np.sort(chosen).astype(np.intp)


def frame(title: str, notes: Sequence[str], traces: Sequence[Any], **layout: Any) -> go.Figure:
    """Return a figure with the notes, which are plain text, under its title."""
    lines = [text(row, 2 * _NOTE_WIDTH) for row in textwrap.wrap(" ".join(notes), _NOTE_WIDTH)]
    axis = {"automargin": True, "zeroline": False, "exponentformat": "e", "gridcolor": GRID}
    figure = go.Figure(
        traces,
        {
            "template": "none",
            "title": {"text": title, "x": 0, "xref": "paper", "y": 1, "yanchor": "top"},
            "margin": {"l": 70, "r": 20, "t": 46 + 15 * len(lines), "b": 50},
            "legend": {"orientation": "h", "y": 0, "yref": "container", "yanchor": "bottom"},
            "hovermode": "closest",
            "font": {"color": INK},
            "paper_bgcolor": CLEAR,
            "plot_bgcolor": CLEAR,
            "modebar": {"bgcolor": CLEAR, "color": GREY, "activecolor": BLUE},
            "uirevision": title,  # This keeps a zoom when the dashboard refreshes.
            **{name: axis for name in layout if name[1:5] == "axis"},
        },
    )
    figure.add_annotation(
        text="<br>".join(lines),
        font_size=11,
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


def message(title: str, note: str) -> go.Figure:
    """Return a figure that has nothing to draw, and says why."""
    return frame(title, [note], [], xaxis={"visible": False}, yaxis={"visible": False})


def markers(
    x: ArrayLike,
    y: ArrayLike,
    name: str,
    colour: str,
    size: int,
    symbol: str = "circle",
    **options: Any,
) -> go.Scatter:
    outline = 1.5 if symbol.endswith("open") else 0
    marker = {"color": colour, "size": size, "symbol": symbol, "line_width": outline}
    return go.Scatter(x=plain(x), y=plain(y), name=name, mode="markers", marker=marker, **options)


def line(x: ArrayLike, y: ArrayLike, name: str, colour: str, **options: Any) -> go.Scatter:
    options = {"mode": "lines", **options}
    return go.Scatter(x=plain(x), y=plain(y), name=name, line_color=colour, **options)


def band(x: ArrayLike, low: ArrayLike, high: ArrayLike, name: str, **options: Any) -> go.Scatter:
    x, y = np.append(x, np.flip(x)), np.append(low, np.flip(high))
    style = {"line_width": 0, "fill": "toself", "fillcolor": PALE_BLUE, "hoverinfo": "skip"}
    return line(x, y, name, PALE_BLUE, **style, **options)


def star(x: Any, y: Any, name: str, **options: Any) -> go.Scatter:
    """Return the winner's marker."""
    marker = {"color": GREEN, "symbol": "star", "size": 15}
    return go.Scatter(
        x=[x], y=[y], name=name, mode="markers", marker=marker, hoverlabel_namelength=-1, **options
    )
