"""`publish`, as a call and as a callback, and the page that it writes."""

import math
import random
import threading
import time
import uuid
from collections.abc import Callable, Collection
from typing import NamedTuple

from optuna import Study
from optuna.trial import FrozenTrial
from optuna_dashboard import save_plotly_graph_object

from optuna_reshuffle._result import stored
from optuna_reshuffle._result.ensemble import Ensemble
from optuna_reshuffle._result.front import select_front
from optuna_reshuffle._result.results import Selection
from optuna_reshuffle._result.stored import save_ensemble
from optuna_reshuffle._study import study_records
from optuna_reshuffle._study.history import History
from optuna_reshuffle._utils.checks import warn
from optuna_reshuffle.dashboard import _note
from optuna_reshuffle.plots import _words
from optuna_reshuffle.plots._drawing import go, message
from optuna_reshuffle.plots._ensemble import ensemble_figure
from optuna_reshuffle.plots._front import plot_front
from optuna_reshuffle.plots._results import Results, Source, is_confirmed, own_results, study_of
from optuna_reshuffle.plots._scores import finalists_figure, gain_figure, history_figure
from optuna_reshuffle.plots._splits import Replay, Splits, plot_splits, replay_of
from optuna_reshuffle.plots._summary import summary_figure
from optuna_reshuffle.plots._surrogate import importances_figure, surrogate_figure, tuned_trials

_ATTEMPTS = 8  # Try an update this often while other processes write at the same time.
_lock = threading.Lock()
# The dashboard takes figures from a set, in the order of their names' hashes. Titles are therefore
# numbered, and docs/dashboard.md gives a PYTHONHASHSEED under which these names keep their order.
ORDER = "summary", "history", "finalists", "importances", "surrogate", "splits", "gain", "ensemble"
_GONE = {"gain": "The selection has no untuned baseline.", "ensemble": "There is no ensemble."}


def publish(
    study: Source,
    trial: FrozenTrial | None = None,
    *,
    selection: Selection | None = None,
    ensemble: Ensemble | None = None,
    splits: Splits | None = None,
    param: str | None = None,
) -> None:
    """Store which model to use, and the figures, where optuna-dashboard shows them.

    It fits no estimator. Each call replaces the figures and its own section of the study's note,
    and keeps the rest of the note. A confirmed selection and an ensemble stay with the study.

    It is also a callback, `callbacks=[publish]`, for `study.optimize` and `ReshufflingSearchCV`.
    It then updates the figures after 5, 10, 20, ..., 100, 150, ..., 1,000, 1,500, ... trials, and
    writes to the note only once. A failed update gives a warning instead of ending the search.

    Args:
        study: A study or a fitted `ReshufflingSearchCV`. With several objectives, the result is
            the front of `select_front`.
        trial: The trial that just finished, which Optuna passes to a callback. Leave it out in a
            call of your own, or the update may be skipped.
        selection: The result of `objective.select(study)`. By default the search's own, or the
            one stored with the study; without either, the surrogate selects alone.
        ensemble: The result of `objective.ensemble(study)`, with the same defaults.
        splits: As for `plot_splits`, usually the objective. Without it, that figure is not drawn.
        param: The parameter for `plot_surrogate`.

    Example:
        >>> publish(study, splits=objective)
    """
    if not isinstance(trial, FrozenTrial | None):
        raise TypeError(
            f"The second argument is for Optuna's callbacks, got {type(trial).__name__}. Write "
            "publish(study, selection=..., splits=...)."
        )
    selection, ensemble = own_results(study, selection, ensemble)
    replay = None if splits is None else replay_of(splits, study)
    study = study_of(study)
    if len(study.directions) > 1 and (selection or ensemble or replay or param):
        raise ValueError("With several objectives, publish shows the front and takes no options.")

    def draw(drawn: list[str]) -> Page:
        if len(study.directions) > 1:
            return _front_page(study)
        results = Results(study, "publish", selection, ensemble)
        return _page_of(_kept(results, selection, ensemble), replay, param, drawn)

    if trial is None:
        _update(study, draw, live=False)
    elif _due(trial.number + 1):
        try:
            if any(math.isfinite(entry.score) for entry in History.of(study)):
                _update(study, draw, live=True)
        except Exception as error:
            warn(f"The dashboard was not updated after trial {trial.number}: {error!r}")


class Page(NamedTuple):
    answer: str
    note: str
    figures: dict[str, go.Figure]


def _page_of(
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


def _front_page(study: Study) -> Page:
    front = select_front(study)
    figures = {"front": _card(plot_front(study, front), 1)}
    return Page(_words.front_answer(front), _note.front_section(study, front), figures)


def _card(figure: go.Figure, number: int) -> go.Figure:
    """Number the title, and give the sentences the colour of the page's text, light or dark."""
    figure.layout.title.text = f"{number}. {figure.layout.title.text}"
    for words in (figure.layout.title, *figure.layout.annotations):
        words.text = f'<span style="color:currentColor">{words.text}</span>'
    return figure


def _due(count: int) -> bool:
    """Decide by trial number alone, so that of several workers exactly one does each update."""
    step: int = 10 if count < 100 else 5 * 10 ** (len(str(count)) - 2)
    return count == 5 or count % step == 0


def _update(study: Study, draw: Callable[[list[str]], Page], *, live: bool) -> None:
    """Write a whole page, although the dashboard stores it in pieces and a study has no lock.

    A writer leaves its token first. If it then finds another's, their pieces may have mixed, and
    it starts again. So whoever finishes last has written alone.
    """
    with _lock:
        for attempt in range(_ATTEMPTS):
            start, token = time.monotonic(), uuid.uuid4().hex[:8]
            earlier, drawn = study_records.read_publisher(study)
            page = draw(drawn)
            if study_records.read_publisher(study)[0] != earlier and live:
                return  # Another process has just published, perhaps with newer trials.
            study_records.write_publisher(
                study, token, list(dict.fromkeys([*drawn, *page.figures]))
            )
            _write(study, page)
            if not live:
                _note.write(study, page.note)
            elif not earlier:
                _note.begin(study)
            if study_records.read_publisher(study)[0] == token:
                return
            time.sleep(random.SystemRandom().uniform(0, 2**attempt) * (time.monotonic() - start))
    warn("Other processes kept publishing this study, so a figure may be blank. Publish it again.")


def _kept(results: Results, selection: Selection | None, ensemble: Ensemble | None) -> Results:
    """Store results that cost fits, so that later updates from any process show them too."""
    confirmed = is_confirmed(results.selection)  # This raises if it is from another study.
    if ensemble is not None and results.ensemble is not None:
        results.ensemble = save_ensemble(results.study, ensemble)
    if selection is not None and confirmed:
        stored.keep(results.study, selection)
    return results


def _write(study: Study, page: Page) -> None:
    for name, figure in page.figures.items():
        save_plotly_graph_object(study, figure, graph_object_id=f"optuna-reshuffle-{name}")
    study_records.write_answer(study, page.answer)
