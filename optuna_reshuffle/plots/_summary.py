"""The answer in words, as a figure: the dashboard can replace a figure while a note is edited."""

import textwrap

from optuna_reshuffle._result.ensemble import Ensemble
from optuna_reshuffle._result.results import Selection
from optuna_reshuffle.plots import _words
from optuna_reshuffle.plots._drawing import CLEAR, GRID, frame, go, text
from optuna_reshuffle.plots._results import Results, Source

_ANSWER_WIDTH = 66  # This many characters of the answer's larger type fit in a line.


def plot_summary(
    study: Source, selection: Selection | None = None, ensemble: Ensemble | None = None
) -> go.Figure:
    """Say which model to use and why, what each score is, and the winner's parameters.

    Args:
        study: A single-objective study, or a fitted `ReshufflingSearchCV`.
        selection: As for `plot_history`.
        ensemble: As for `plot_ensemble`, if there is one.

    Example:
        >>> figure = plot_summary(study)
    """
    return summary_figure(Results(study, "plot_summary", selection, ensemble))


def summary_figure(results: Results) -> go.Figure:
    selection = results.selection
    params = results.params(selection.finalists[0])
    scores = [[text(cell) for cell in score] for score in _words.scores(results)]
    settings = [[text(name, 34), text(value, 40)] for name, value in params.items()]
    # Scores get the room that they need. Parameters scroll in the rest.
    edge = 1 - (len(scores) + 1.4) / 11.5
    figure = frame(
        _words.titled("Which to use", selection),
        [_words.standing(results), _words.counts(results.history)],
        [
            _table(
                ["Score", text(results.metric, 18), "What it is"], scores, [26, 24, 50], [edge, 1]
            ),
            _table(
                [f"Parameter of trial {selection.trial_number}", "Value"],
                settings or [["none", "The estimator as given"]],
                [1, 1],
                [0, edge],
            ),
        ],
        margin={"l": 10, "r": 10, "b": 0},
    )
    lines = textwrap.wrap(_words.answer(results), _ANSWER_WIDTH)
    notes = figure.layout.annotations[0]
    figure.add_annotation(
        notes.to_plotly_json(),
        text="<br>".join(text(line, _ANSWER_WIDTH) for line in lines),
        font_size=14,
        yshift=figure.layout.margin.t - 34,
    )
    return figure.update_layout(margin_t=figure.layout.margin.t + 18 * len(lines) + 8)


def _table(header: list[str], rows: list[list[str]], widths: list[int], y: list[float]) -> go.Table:
    style = {"align": "left", "fill_color": CLEAR, "line_color": GRID, "height": 24}
    return go.Table(
        header={"values": [f"<b>{name}</b>" for name in header], **style},
        cells={"values": [list(column) for column in zip(*rows, strict=True)], **style},
        columnwidth=widths,
        domain_y=y,
    )
