"""The words and the figures of a report. Its answers come from out-of-bag predictions."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
from optuna import Study
from sklearn.metrics import precision_recall_curve

from optuna_reshuffle import plots
from optuna_reshuffle._ensemble.intervals import limits
from optuna_reshuffle._ensemble.state import EnsembleState
from optuna_reshuffle._fitting.data import take
from optuna_reshuffle._fitting.outputs import PROBABILITIES
from optuna_reshuffle._fitting.positive import positive_class
from optuna_reshuffle._fitting.scoring import optional
from optuna_reshuffle._summary.notes import CONSTANT
from optuna_reshuffle._summary.text import formatted, short
from optuna_reshuffle._table.table import Table, readable
from optuna_reshuffle._winner.front import select_front
from optuna_reshuffle.plots import _words
from optuna_reshuffle.plots._drawing import (
    BLUE,
    GREY,
    ORANGE,
    add_bars,
    band,
    frame,
    go,
    line,
    text,
)
from optuna_reshuffle.plots._families import plot_families
from optuna_reshuffle.plots._results import Results, is_confirmed, own_results

_COLUMNS = "Which columns matter, and how"
_BINS = 12
_LEAST_ROWS = 10  # Every point is a mean of at least this many rows, so that none shows a row.
_MOST_RANKED = 300  # Each column costs a prediction of all rows, so wider tables are not ranked.
_MOST_BARS = 15
_EFFECTS = 4  # So many columns get a figure of their own.
_REPEATS = 3
_DOTS: dict[str, Any] = {"mode": "lines+markers"}


def of_front(study: Study) -> dict[str, Any]:
    front = select_front(study)
    figures = {"The front": [plots.plot_front(study, front)]}
    return {"answer": _words.front_answer(front), "notes": front.notes} | _drawn(figures)


def of_result(result: Any, selection: Any, ensemble: Any, X: Any, y: Any) -> dict[str, Any]:
    results = Results(result, "report", selection, ensemble)
    own = own_results(result, selection, ensemble)[1]
    state = own._basis if own and results.result is results.ensemble else None
    search = [plot_families(results)] if results.board is not None else []
    search += [plots.plot_ensemble(results)] if results.ensemble else []
    if results.winner and is_confirmed(results.winner):
        search.append(plots.plot_finalists(results))
    figures = {
        _COLUMNS: [*_columns(own, results, X, y)] if state and X is not None else [],
        "Can the predictions be trusted": [*_checks(state)] if state else [],
        "The search": [*search, plots.plot_history(results), plots.plot_time(results)],
    }
    (heading, params), remarks = _words.shown_params(results), results.summary.remarks
    return _drawn(figures) | {
        "answer": _words.answer(results) if results.board is None else "",
        "summary": results.summary,
        "constant": "".join(note for note in remarks if note.startswith(CONSTANT)),
        "notes": [note for note in remarks if not note.startswith(CONSTANT)],
        "params": (heading, [(name, short(value)) for name, value in params.items()])
        if results.board is None
        else None,
        "lacks_importances": not figures[_COLUMNS],
    }


def _drawn(sections: dict[str, list[go.Figure]]) -> dict[str, Any]:
    from plotly.offline import get_plotlyjs

    plain = {name: [json.loads(f.to_json()) for f in own] for name, own in sections.items() if own}
    return {"sections": plain, "plotly": get_plotlyjs()}


def _columns(ensemble: Any, results: Results, X: Any, y: Any) -> Iterator[go.Figure]:
    state: EnsembleState = ensemble._basis
    if len(getattr(X, "shape", ())) != 2 or X.shape[1] > _MOST_RANKED:
        return
    found = ensemble.importances(X, y, n_repeats=1 if X.shape[0] > 5000 else _REPEATS)
    order, scale = np.argsort(-found.importances_mean)[:_MOST_BARS], results.scale
    changes = [abs(scale.change(ensemble.score, -max(found.importances_mean[j], 0))) for j in order]
    names = [found.feature_names[j] for j in order]
    notes = [f"How much worse the {scale.name} gets when a column is shuffled."]
    figure = frame("Importance", notes, [], showlegend=False, margin={"l": 2, "b": 4})
    bars = [
        (own, f"{formatted(own, changes[0] / 10)} {text(name, 40)}")
        for own, name in zip(changes, names, strict=True)
    ]
    add_bars(figure, 2, "", bars, x=[0, 1], y=[0, 1])
    yield figure
    with optional("read the columns"):  # a search's X need not be a table
        table = state.front if state.has_table else Table().fit(X)
        for name in [name for name, change in zip(names, changes, strict=True) if change][
            :_EFFECTS
        ]:
            if (values := readable(table, take(X, state.evidence.rows), name)) is not None:
                yield from _effect(state, name, values)


def _outcomes(state: EnsembleState) -> tuple[Any, Any, str] | None:
    """Return what happened and what was predicted, each as one number for a row, and its name."""
    evidence = state.evidence
    if not state.classes.size:
        return (evidence.y, evidence.values, "target") if evidence.values.ndim == 1 else None
    if evidence.method != PROBABILITIES:
        return None
    labels, counts = np.unique(evidence.y, return_counts=True)
    label = positive_class(evidence.y) if len(labels) == 2 else labels.tolist()[counts.argmax()]
    column = state.classes.tolist().index(label)
    return evidence.y == label, evidence.values[:, column], f"share of class {text(label, 30)}"


def _effect(state: EnsembleState, name: str, values: Any) -> Iterator[go.Figure]:
    if not (outcomes := _outcomes(state)):
        return
    if values.dtype == object:  # levels
        levels, counts = np.unique(values, return_counts=True)
        common = [levels[k] for k in np.argsort(-counts)[:_BINS] if counts[k] >= _LEAST_ROWS]
        bins = sorted(
            (np.flatnonzero(values == level) for level in common),
            key=lambda at: outcomes[1][at].mean(),
        )
        x, style = [text(values[at[0]], 20) for at in bins], {"mode": "markers", "marker_size": 9}
    else:
        bins, style = _bins(values), _DOTS
        x = [values[at].astype(float).mean() for at in bins]
        x = np.array(x).astype(values.dtype).astype(str).tolist() if values.dtype.kind == "M" else x
    traces = [
        go.Scatter(
            x=x, y=_means(own, bins), name=kind, line_color=colour, marker_color=colour, **style
        )
        for own, kind, colour in zip(
            outcomes, ("Observed", "Predicted"), (ORANGE, BLUE), strict=False
        )
    ]
    notes = ["These are means over rows with similar values. Other columns are not held fixed."]
    kind = {"type": "category"} if values.dtype == object else {}
    yield frame(text(name), notes, traces, xaxis=kind, yaxis={"title": outcomes[2]})


def _checks(state: EnsembleState) -> Iterator[go.Figure]:
    if not (outcomes := _outcomes(state)):
        return
    (happened, predicted, name), evidence = outcomes, state.evidence
    if not state.classes.size:
        yield from _residuals(state)
        return
    if len(state.classes) > 2:
        happened = state.classes[evidence.values.argmax(axis=1)] == evidence.y
        predicted, name = evidence.values.max(axis=1), "share of right labels"
    x = _means(predicted, bins := _bins(predicted))
    traces = [
        line(x, x, "Ideal", GREY, line_dash="dash"),
        line(x, _means(happened, bins), "Observed", BLUE, **_DOTS),
    ]
    notes = ["Where the points follow the dashed line, the probabilities mean what they say."]
    yield frame("Calibration", notes, traces, xaxis={"title": "Predicted"}, yaxis={"title": name})
    if len(state.classes) == 2:
        precision, recall, cuts = precision_recall_curve(happened, predicted)
        grid = np.linspace(0, np.sort(predicted)[-min(_LEAST_ROWS, len(predicted))], 50)
        at = np.searchsorted(cuts, grid)
        traces = [
            line(grid, precision[at], "Precision", BLUE),
            line(grid, recall[at], "Recall", ORANGE),
        ]
        notes = ["A higher threshold makes fewer false alarms, and misses more cases."]
        title = f"Threshold for {name.removeprefix('share of ')}"
        yield frame(
            "The threshold's trade-off",
            notes,
            traces,
            xaxis={"title": title},
            yaxis={"range": [0, 1.02]},
        )


def _residuals(state: EnsembleState) -> Iterator[go.Figure]:
    evidence, sizes = state.evidence, state.error_sizes
    if len(evidence.y) < 2 * _LEAST_ROWS:
        return
    errors, bins = evidence.y - evidence.values, _bins(evidence.values, least=4 * _LEAST_ROWS)
    x, axis = _means(evidence.values, bins), {"title": "Prediction"}
    low, high = np.reshape([np.quantile(errors[at], [0.25, 0.75]) for at in bins], (-1, 2)).T
    traces = [
        band(x, low, high, "Middle half"),
        line(x, _means(errors, bins), "Mean", BLUE, **_DOTS),
    ]
    notes = ["A mean far from 0 shows where the model errs to one side."]
    yield frame(
        "Residuals",
        notes,
        traces,
        xaxis=axis,
        yaxis={"title": "Target minus prediction", "zeroline": True},
    )
    low, high = limits(evidence, sizes, evidence.values, sizes.out_of_bag if sizes else 1, 0.9, 0).T
    inside = (low <= evidence.y) & (evidence.y <= high)
    shares = [f"{share:.0%} inside" for share in _means(inside, bins)]
    traces = [
        band(x, _means(low, bins), _means(high, bins), "Interval"),
        line(x, _means(evidence.y, bins), "Mean target", BLUE, text=shares, **_DOTS),
    ]
    notes = [f"They hold {inside.mean():.0%} of the out-of-bag rows, from which they were made."]
    yield frame("90% intervals", notes, traces, xaxis=axis, yaxis={"title": "Target"})


def _bins(values: Any, least: int = _LEAST_ROWS) -> list[Any]:
    """Return the rows of ranges of about equal size. Equal values stay together."""
    known = np.flatnonzero(~np.isnan(values))
    known = known[np.argsort(values[known], kind="stable")]
    size, bins = max(least, len(known) // _BINS), []
    while len(known) >= _LEAST_ROWS:
        end = np.searchsorted(values[known], values[known[min(size, len(known)) - 1]], "right")
        end = len(known) if len(known) - end < _LEAST_ROWS else end
        bins.append(known[:end])
        known = known[end:]
    return bins


def _means(values: Any, bins: list[Any]) -> list[float]:
    return [float(f"{values[at].mean():.5g}") for at in bins]
