"""Show a study's selection and figures in optuna-dashboard. Needs the `dashboard` extra."""

import math
import re
import threading

from optuna import Study
from optuna.trial import FrozenTrial

from optuna_reshuffle._objective.objective import ReshufflingObjective
from optuna_reshuffle._selection.results import Selection, basis, formatted, luck
from optuna_reshuffle._study.history import History
from optuna_reshuffle._utils.checks import warn

try:
    from optuna_dashboard import get_note, save_note, save_plotly_graph_object

    from optuna_reshuffle.plots import plot_finalists, plot_history, plot_splits, plot_surrogate
    from optuna_reshuffle.plots._drawing import one_line
    from optuna_reshuffle.plots._scores import estimate, with_selection
    from optuna_reshuffle.plots._splits import Replay, replay_of
except ImportError as error:
    raise ImportError(
        "optuna_reshuffle.dashboard needs optuna-dashboard and Plotly: "
        "install the 'dashboard' extra."
    ) from error

__all__ = ["publish"]

# Unused link definitions, which Markdown hides. The dashboard would show HTML comments.
_BEGIN = "[//]: # (optuna_reshuffle: replaced on every update, from here)"
_END = "[//]: # (optuna_reshuffle: to here)"
# Never across a second beginning: after a deleted end, the text between is the user's.
_SECTION = re.compile(
    "^{0}(?:(?!^{0}).)*?^{1}".format(re.escape(_BEGIN), re.escape(_END)), re.MULTILINE | re.DOTALL
)
_MOST_FINALISTS = 10
_lock = threading.Lock()  # a note or figure is stored in pieces, which threads would interleave


def publish(
    study: Study,
    trial: FrozenTrial | None = None,
    *,
    selection: Selection | None = None,
    splits: ReshufflingObjective | Replay | None = None,
    param: str | None = None,
) -> None:
    """Store a note on the selection, and the figures, where optuna-dashboard shows them.

    It fits no estimator. Each call replaces the figures and its own section of the study's note,
    and keeps the rest of the note.

    It is also a callback: `study.optimize(objective, callbacks=[publish])`. It then updates after
    5, 10, 20, ..., 100, 150, ..., 1,000, 1,500, ... trials. It waits for a complete trial, and a
    failed update gives a warning instead of ending the search.

    Args:
        study: A single-objective study, in either direction.
        trial: The trial that just finished, which Optuna passes to a callback. Leave it out in a
            call of your own, or the update may be skipped.
        selection: The result of `objective.select(study)`. By default the surrogate selects
            alone, as in `optuna_reshuffle.select`.
        splits: As for `plot_splits`, usually the objective. Without it, that figure is not drawn.
        param: The parameter for `plot_surrogate`.

    Example:
        >>> publish(study, splits=objective)
    """
    history = History.read(study, "publish", allow_constraints=True)
    replay = None if splits is None else replay_of(splits)
    if trial is None:
        _update(study, selection, replay, param)
    elif not isinstance(trial, FrozenTrial):
        raise TypeError(
            f"The second argument is for Optuna's callbacks, got {type(trial).__name__}. Write "
            "publish(study, selection=..., splits=...)."
        )
    elif _due(trial.number + 1) and any(math.isfinite(entry.score) for entry in history):
        try:
            _update(study, selection, replay, param)
        except Exception as error:
            warn(f"The dashboard was not updated after trial {trial.number}: {error!r}")


def _due(count: int) -> bool:
    """Decide by trial number alone, so that of several workers exactly one does each update."""
    step: int = 10 if count < 100 else 5 * 10 ** (len(str(count)) - 2)
    return count == 5 or count % step == 0


def _update(
    study: Study, selection: Selection | None, replay: Replay | None, param: str | None
) -> None:
    with _lock:
        history, selection = with_selection(study, selection, "publish")
        trials = history.scored()
        figures = {
            "history": plot_history(study, selection),
            "finalists": plot_finalists(study, selection),
        }
        if param is not None or trials.space:
            figures["surrogate"] = plot_surrogate(study, param)
        if replay is not None:
            figures["splits"] = plot_splits(study, replay)
        for name, figure in figures.items():
            save_plotly_graph_object(study, figure, graph_object_id=f"optuna-reshuffle-{name}")
        save_note(study, _merge(get_note(study), _section(selection, len(trials))))


def _merge(note: str, section: str) -> str:
    if old := _SECTION.search(note):
        return note[: old.start()] + section + note[old.end() :]
    return f"{note}\n\n{section}\n" if note else f"{section}\n"


def _section(selection: Selection, n_trials: int) -> str:
    lines = [
        _BEGIN,
        "",
        f"## Selected trial {selection.trial_number}"
        + ("" if selection.n_fits else " (unconfirmed)"),
        "",
        f"Expected score on new data: **{estimate(selection)}**. {luck(selection)}",
        "",
        *(f"- {_code(name)} = {_code(value)}" for name, value in selection.params.items()),
        "",
        # The dashboard's tables have no padding.
        "| Rank | &emsp;Trial | &emsp;In the search | &emsp;As finalist | &emsp;Standard error |",
        "|--:|--:|--:|--:|--:|",
        *(
            f"| {rank} | {f.trial_number} | {formatted(f.trial_value, f.std_error)} | "
            f"{formatted(f.score, f.std_error)} | "
            f"{'unknown' if math.isnan(f.std_error) else format(f.std_error, '.2g')} |"
            for rank, f in enumerate(selection.finalists[:_MOST_FINALISTS], 1)
        ),
        "",
        f"Complete trials: {n_trials:,}, with {basis(selection)}. optuna_reshuffle replaces this "
        "section on every update; write your own notes above or below it.",
        "",
        _END,
    ]
    return "\n".join(lines)


def _code(value: object) -> str:
    """Return a code span. Backslash escapes would still let an address turn into a link."""
    line = one_line(value, 200)
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}"
