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

from optuna_reshuffle._summary.scale import Scale
from optuna_reshuffle._utils.labels import label
from optuna_reshuffle._utils.units import number

try:
    import plotly.graph_objects as go
except ImportError as error:
    raise ImportError("optuna_reshuffle.plots needs Plotly: install the 'plots' extra.") from error

__all__ = ["go"]  # The other modules take Plotly from here, to share the error above.

# From Okabe and Ito's palette, which suits colour-blind readers. Blue is lighter, yellow darker.
PALETTE = BLUE, ORANGE, GREEN, PINK, YELLOW = "#2589cc", "#d55e00", "#009e73", "#c56a9c", "#b98500"
GREY = "#8a939b"
INK = "#7f7f7f"  # It has a contrast of 4:1 with a light or a dark page.
PALE_BLUE, GRID, CLEAR = "rgba(37,137,204,0.22)", "rgba(127,127,127,0.2)", "rgba(0,0,0,0)"

_MOST_PARAMS = 12
_SIZE = 11  # The font size of captions and labels.
_WIDTH = 305  # Text may be this many pixels wide, which fits a dashboard in a window of 800.
_CHARACTER = 0.54  # A character's width in a line of many digits, as a share of the font size.
LINE = 1.3  # A line's height, as a multiple of the font size.


def one_line(value: object, most: int) -> str:
    """Return a user's name or value as at most `most` printable characters."""
    if not isinstance(value, str):
        value = number(value) if isinstance(value, float) else label(value)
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


def wrapped(sentences: str, size: int) -> list[str]:
    """Return plain text as safe lines for a font of this size. Plotly wraps nothing itself."""
    width = int(_WIDTH / (_CHARACTER * size))
    return [text(row, 4 * width) for row in textwrap.wrap(sentences, width, break_on_hyphens=False)]


def frame(title: str, notes: Sequence[str], traces: Sequence[Any], **layout: Any) -> go.Figure:
    """Return a figure with the notes, which are plain text, under its title."""
    lines = wrapped(" ".join(notes), _SIZE)
    caption = {"text": "<br>".join(lines), "font": {"size": _SIZE}}
    corner = {"x": 0, "y": 1, "yanchor": "top", "pad": {"t": 8, "l": 2}}
    axis = {"automargin": True, "zeroline": False, "gridcolor": GRID}
    axis |= {"exponentformat": "SI", "minexponent": 6}
    figure = go.Figure(
        traces,
        {
            "template": "none",
            "title": {"text": title, "font": {"size": 15}, "subtitle": caption, **corner},
            "margin": {"l": 30, "r": 10, "t": 42 + LINE * _SIZE * len(lines), "b": 40},
            "legend": {"orientation": "h", "y": 0, "yref": "container", "yanchor": "bottom"},
            "hovermode": "closest",
            "font": {"color": INK, "size": _SIZE, "family": "Arial, sans-serif"},
            "paper_bgcolor": CLEAR,
            "plot_bgcolor": CLEAR,
            "modebar": {"bgcolor": CLEAR, "color": GREY, "activecolor": BLUE},
            "uirevision": title,  # This keeps a zoom when the dashboard refreshes.
            **{name: axis for name in layout if name[1:5] == "axis"},
        },
    )
    figure.update_layout(legend_traceorder="normal", **layout)
    return figure.update_xaxes(title_standoff=4)


def on_scale(figure: go.Figure, scale: Scale, side: str = "y") -> go.Figure:
    """Turn the scores along a figure's first x or y axis into the values that users say."""
    axis = figure.layout[f"{side}axis"]
    axis.title = text(scale.name)
    if not scale.is_loss:
        return figure
    for trace in (trace for trace in figure.data if trace[f"{side}axis"] in (None, side)):
        scores, bars = np.array(trace[side], dtype=float), trace[f"error_{side}"]
        trace[side] = plain(scale.value(scores))
        if bars.array is not None:
            bars.array = plain(list(map(scale.error, scores, np.array(bars.array, dtype=float))))
        if trace.marker.symbol == "triangle-down":  # it points to where scores are worse
            trace.marker.symbol = "triangle-up"
    for shape, end in itertools.product(figure.layout.shapes, (f"{side}0", f"{side}1")):
        shape[end] = float(scale.value(shape[end]))
    if axis.range:
        axis.range = sorted(plain(scale.value(np.array(axis.range))))
    return figure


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


def add_bars(
    figure: go.Figure, panel: int, heading: str, bars: list[tuple[float, str]], **domains: Any
) -> None:
    """Add a panel at the domains `x` and `y`. Labels lie over their bars, to fit narrow figures."""
    values, labels = [value for value, _ in bars], [f"<b>{heading}</b>", *(b[1] for b in bars)]
    rows, axes = list(range(len(labels))), {"xaxis": f"x{panel}", "yaxis": f"y{panel}"}
    figure.add_bar(x=plain(values), y=rows[1:], orientation="h", marker_color=PALE_BLUE, **axes)
    words = {"mode": "text", "textposition": "middle right", "cliponaxis": False}
    figure.add_scatter(x=[0] * len(rows), y=rows, text=labels, hoverinfo="skip", **words, **axes)
    ranges = {"x": [0, max(values, default=0) or 1], "y": [max(len(rows), 7) - 0.5, -0.5]}
    for side, ends in ranges.items():
        figure.layout[f"{side}axis{panel}"] = {
            "domain": domains[side],
            "range": ends,
            "visible": False,
        }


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
