"""`publish`, as a call and as a callback, and the page that it writes."""

import math
import random
import threading
import time
import uuid
from collections.abc import Callable, Collection
from typing import NamedTuple

from optuna import Study
from optuna.storages import InMemoryStorage
from optuna.trial import FrozenTrial
from optuna_dashboard import save_plotly_graph_object

from optuna_reshuffle import plots
from optuna_reshuffle._ensemble.ensemble import Ensemble
from optuna_reshuffle._ensemble.stored import save_ensemble
from optuna_reshuffle._study import study_records
from optuna_reshuffle._study.history import History
from optuna_reshuffle._summary.in_use import save_in_use
from optuna_reshuffle._utils.checks import warn
from optuna_reshuffle._winner import stored
from optuna_reshuffle._winner.front import select_front
from optuna_reshuffle._winner.result import Selection
from optuna_reshuffle.dashboard import _note
from optuna_reshuffle.plots import _words
from optuna_reshuffle.plots._drawing import go, message
from optuna_reshuffle.plots._families import plot_families
from optuna_reshuffle.plots._results import Results, Source, is_confirmed, own_results, study_of
from optuna_reshuffle.plots._splits import Replay, Splits, replay_of

_ATTEMPTS = 8  # Try an update this often while other processes write at the same time.
_lock = threading.Lock()
_PLOTS: dict[str, Callable[[Results], go.Figure]] = {
    "summary": plots.plot_summary,
    "history": plots.plot_history,
    "time": plots.plot_time,
    "ensemble": plots.plot_ensemble,
    "families": plot_families,
    "finalists": plots.plot_finalists,
    "surrogate": lambda results: plots.plot_surrogate(
        results, study_records.read_published_param(results.study)
    ),
}
_RETIRED = ("importances", "gain")  # Release 0.2.0 published these figures too.


def publish(
    study: Source,
    trial: FrozenTrial | None = None,
    *,
    selection: Selection | None = None,
    ensemble: Ensemble | None = None,
    splits: Splits | None = None,
    param: str | None = None,
    note: bool = False,
) -> None:
    """Store which model to use, and the figures, where optuna-dashboard shows them.

    It fits no estimator, and each call replaces the figures. A confirmed selection and an ensemble
    stay with the study.

    As a callback, `callbacks=[publish]`, it updates the figures after 5, 10, 20, ..., 100, 150, ...
    trials. A `ReshufflingSearchCV` also publishes its result at the end. A failed update gives a
    warning instead of ending the search.

    Args:
        study: A study, or a fitted search or estimator that has a `storage`. With several
            objectives, the result is the front of `select_front`.
        trial: The trial that just finished, which Optuna passes to a callback. Leave it out in a
            call of your own, or the update may be skipped.
        selection: The result of `objective.select(study)`. By default the search's own, or the
            one stored with the study; without either, the surrogate selects alone.
        ensemble: The result of `objective.ensemble(study)`, with the same defaults.
        splits: As for `plot_splits`, usually the objective. Without it, that figure is not drawn.
        param: The parameter for `plot_surrogate`. The figure then stays, along that parameter.
        note: Whether to write the result into the study's note too, beside your own text. An edit
            of the note that is open in a browser can then not be saved.

    Example:
        >>> publish(study, splits=objective)
    """
    if not isinstance(trial, FrozenTrial | None):
        raise TypeError(
            f"The second argument is for Optuna's callbacks, got {type(trial).__name__}. Write "
            "publish(study, selection=..., splits=...)."
        )
    source, study = study, study_of(study)
    own_results(source, selection, ensemble)  # This refuses a wrong type before any update is due.
    _check_storage(source)
    replay = None if splits is None else replay_of(splits, source)
    if len(study.directions) > 1 and (selection or ensemble or replay or param):
        raise ValueError("With several objectives, publish shows the front and takes no options.")

    def draw(drawn: list[str]) -> Page:
        if len(study.directions) > 1:
            front = select_front(study)
            figures = {"front": plots.plot_front(study, front)}
            return Page(_words.front_answer(front), _note.front_section(study, front), figures)
        results = Results(source, "publish", selection, ensemble)
        _keep(results, *own_results(source, selection, ensemble))
        figures = _figures(results, replay, param, drawn)
        return Page(_words.answer(results), _note.section(results), figures, param)

    if trial is None:
        _update(study, draw, live=False, note=note)
    elif _due(trial.number + 1):
        try:
            if any(math.isfinite(entry.score) for entry in History.of(study)):
                _update(study, draw, live=True)
        except Exception as error:
            warn(f"The dashboard was not updated after trial {trial.number}: {error!r}")


# A search calls such a callback once more, with itself, when it is fitted.
publish.takes_fitted_search = True  # type: ignore[attr-defined]


def _check_storage(source: Source) -> None:
    """Refuse a search whose study no dashboard can reach. A stored one has a `_snapshot`."""
    # A user's own `InMemoryStorage` can be served by `optuna_dashboard.run_server`.
    shared = isinstance(getattr(source, "storage", None), InMemoryStorage)
    if not (isinstance(source, Study) or shared or hasattr(source, "_snapshot")):
        raise ValueError(
            "The search's study is only in memory, where no dashboard can see it. Fit it with a "
            "storage, such as storage='study.log'. For a search that was pickled, publish "
            "optuna.load_study(...) from its storage."
        )


class Page(NamedTuple):
    answer: str
    note: str
    figures: dict[str, go.Figure]
    param: str | None = None


def _figures(
    results: Results, replay: Replay | None, param: str | None, drawn: Collection[str]
) -> dict[str, go.Figure]:
    """The dashboard cannot delete a figure, so those in `drawn` are redrawn or blanked."""
    names = ["summary", "history", "time", *drawn]
    names += ["ensemble"] if results.ensemble else []
    names += ["families"] if results.board is not None else []
    names += ["finalists"] if results.winner and is_confirmed(results.winner) else []
    figures = {
        name: message("No longer published", f"Call plot_{name} to see this figure.")
        for name in _RETIRED
        if name in drawn
    }
    if replay is not None:
        figures["splits"] = plots.plot_splits(results.study, replay)
    if param is not None:
        figures["surrogate"] = plots.plot_surrogate(results, param)
    for name, plot in _PLOTS.items():
        if name in names and name not in figures:
            try:
                figures[name] = plot(results)
            except ValueError as error:
                figures[name] = message(f"No figure of the {name}", str(error))
    return figures


def _due(count: int) -> bool:
    """Whether to update. It depends on the trial number alone, so only one worker does each."""
    step: int = 10 if count < 100 else 5 * 10 ** (len(str(count)) - 2)
    return count == 5 or count % step == 0


def _update(
    study: Study, draw: Callable[[list[str]], Page], *, live: bool, note: bool = False
) -> None:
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
            if page.param is not None:  # after the answer, which stays on its table's first page
                study_records.write_published_param(study, page.param)
            if note:
                _note.write(study, page.note)
            if study_records.read_publisher(study)[0] == token:
                return
            time.sleep(random.SystemRandom().uniform(0, 2**attempt) * (time.monotonic() - start))
    warn("Other processes kept publishing this study, so a figure may be blank. Publish it again.")


def _keep(results: Results, selection: Selection | None, ensemble: Ensemble | None) -> None:
    """Store results that cost fits, so that later updates from any process show them too."""
    winner = results.winner  # This raises if it is from another study.
    if ensemble is not None and results.ensemble is not None:
        results.ensemble = save_ensemble(results.study, ensemble)
    if selection is not None and winner and is_confirmed(winner):
        stored.keep(results.study, selection)
    if selection or ensemble:
        save_in_use(results.study, results.in_use)


def _write(study: Study, page: Page) -> None:
    for name, figure in page.figures.items():
        # Sentences and labels take the colour of the page's text, be that light or dark.
        for words in (figure.layout.title, figure.layout.title.subtitle):
            words.text = _as_page(words.text)
        axes = *figure.select_xaxes(), *figure.select_yaxes()
        for words in (axis.title for axis in axes if axis.title.text):
            words.text = _as_page(words.text)
        for labels in figure.select_traces({"mode": "text"}):
            labels.text = list(map(_as_page, labels.text))
        save_plotly_graph_object(study, figure, graph_object_id=f"optuna-reshuffle-{name}")
    study_records.write_answer(study, page.answer)


def _as_page(words: str) -> str:
    return f'<span style="color:currentColor">{words}</span>'
