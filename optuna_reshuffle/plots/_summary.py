"""The answer in words. It is a figure, since saving the note would spoil a user's open edit."""

from optuna_reshuffle._ensemble.ensemble import Ensemble
from optuna_reshuffle._winner.result import Selection
from optuna_reshuffle.plots import _words
from optuna_reshuffle.plots._drawing import LINE, go, message, one_line, wrapped
from optuna_reshuffle.plots._results import Results, Source

_ROOM = 410  # The dashboard leaves this many pixels under a figure's title.
_SIZES = range(13, 6, -1)  # The text takes the first of these font sizes with which it fits.
_FEW = 8  # Up to this many parameters get a line each.


def plot_summary(
    study: Source, selection: Selection | None = None, ensemble: Ensemble | None = None
) -> go.Figure:
    """Say which model to use and why, what each score is, and the model's parameters.

    Args:
        study: A single-objective study, or a fitted search or estimator.
        selection: As for `plot_history`.
        ensemble: As for `plot_ensemble`, if there is one.

    Example:
        >>> figure = plot_summary(study)
    """
    results = Results.of(study, "plot_summary", selection, ensemble)
    heading, params = _words.shown_params(results)
    settings = [f"{one_line(k, 200)}\xa0=\xa0{one_line(v, 200)}" for k, v in params.items()]
    if len(settings) > _FEW:
        settings = [", ".join(settings)]
    sections = {
        "": [
            _words.answer(results),
            *(one_line(doubt, 300) for doubt in results.summary.doubts),
            f"{_words.standing(results.result, results)} {_words.counts(results.history)}",
            *(one_line(note, 300) for note in results.summary.remarks),
        ],
        f"Values of {results.metric}": _words.scores(results),
    }
    if results.board is None:  # a table's families have a figure of their own
        sections[heading] = settings or ["It is the estimator as given."]
    for size in _SIZES:
        lines = []
        for name, paragraphs in sections.items():
            lines += [" ", *(f"<b>{row}</b>" for row in wrapped(name, size))]
            lines += [row for paragraph in paragraphs for row in wrapped(paragraph, size)]
        if (height := LINE * size * len(lines)) <= _ROOM:
            break
    figure = message(_words.titled("Which model to use", results.result), "")
    figure.update_layout(title_subtitle={"text": "<br>".join(lines[1:]), "font_size": size})
    return figure.update_layout(height=height + 40 if height > _ROOM else None)
