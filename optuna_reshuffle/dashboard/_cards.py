"""The figures that the dashboard gets, in reading order."""

from collections.abc import Collection
from typing import NamedTuple

from optuna import Study

from optuna_reshuffle._result.front import select_front
from optuna_reshuffle.dashboard import _note
from optuna_reshuffle.plots import _words
from optuna_reshuffle.plots._drawing import go, message
from optuna_reshuffle.plots._ensemble import ensemble_figure
from optuna_reshuffle.plots._front import plot_front
from optuna_reshuffle.plots._gain import gain_figure
from optuna_reshuffle.plots._importances import importances_figure
from optuna_reshuffle.plots._results import Results
from optuna_reshuffle.plots._scores import finalists_figure, history_figure
from optuna_reshuffle.plots._splits import Replay, plot_splits
from optuna_reshuffle.plots._summary import summary_figure
from optuna_reshuffle.plots._surrogate import surrogate_figure, tuned_trials

# The dashboard takes figures from a set, in the order of their names' hashes. Titles are therefore
# numbered, and docs/dashboard.md gives a PYTHONHASHSEED under which these names keep their order.
ORDER = "summary", "history", "finalists", "importances", "surrogate", "splits", "gain", "ensemble"
_GONE = {"gain": "The selection has no untuned baseline.", "ensemble": "There is no ensemble."}


class Page(NamedTuple):
    answer: str
    note: str
    figures: dict[str, go.Figure]


def page_of(
    results: Results, replay: Replay | None, param: str | None, drawn: Collection[str]
) -> Page:
    """A figure in `drawn` that no longer applies is blanked, as none can be deleted."""
    figures = {
        "summary": summary_figure(results),
        "history": history_figure(results),
        "finalists": finalists_figure(results),
    }
    if param is not None or tuned_trials(results).space:
        figures["surrogate"] = surrogate_figure(results, param)
        figures["importances"] = importances_figure(results)
    if replay is not None:
        figures["splits"] = plot_splits(results.study, replay)
    if results.selection.gain:
        figures["gain"] = gain_figure(results)
    if results.ensemble:
        figures["ensemble"] = ensemble_figure(results)
    for name, reason in _GONE.items():
        if name in drawn and name not in figures:
            figures[name] = message("No longer applies", reason)
    cards = {name: _card(figure, ORDER.index(name) + 1) for name, figure in figures.items()}
    return Page(_words.answer(results), _note.section(results), cards)


def front_page(study: Study) -> Page:
    front = select_front(study)
    figures = {"front": _card(plot_front(study, front), 1)}
    return Page(_words.front_answer(front), _note.front_section(study, front), figures)


def _card(figure: go.Figure, number: int) -> go.Figure:
    """Number the title, and give the sentences the colour of the page's text, light or dark."""
    figure.layout.title.text = f"{number}. {figure.layout.title.text}"
    for words in (figure.layout.title, *figure.layout.annotations):
        words.text = f'<span style="color:currentColor">{words.text}</span>'
    return figure
