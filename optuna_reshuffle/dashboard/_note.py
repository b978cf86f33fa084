"""This package's section of a study's note."""

import math
import re
from collections.abc import Sequence

import numpy as np
from optuna import Study
from optuna_dashboard import get_note, save_note

from optuna_reshuffle._result.front import Front
from optuna_reshuffle._result.results import formatted, with_error
from optuna_reshuffle._study.history import History
from optuna_reshuffle._study.names import Names
from optuna_reshuffle.plots import _words
from optuna_reshuffle.plots._drawing import one_line
from optuna_reshuffle.plots._results import Results
from optuna_reshuffle.plots._scores import family_of

# The section's markers are unused link definitions, which Markdown hides. The dashboard would show
# HTML comments.
_BEGIN = "[//]: # (optuna_reshuffle: replaced on every update, from here)"
_END = "[//]: # (optuna_reshuffle: to here)"
# A match never spans two beginnings: if a user deleted an end marker, the text between is theirs.
_SECTION = re.compile(
    "^{0}(?:(?!^{0}).)*?^{1}".format(re.escape(_BEGIN), re.escape(_END)), re.MULTILINE | re.DOTALL
)
_LIVE = "While trials run, the latest result is in figure 1 on the History page."
_FOOTER = f"{_LIVE} Calling `publish` replaces this section; write above or below it."
_MOST_FINALISTS, _MOST_POINTS = 10, 20


def write(study: Study, section: str) -> None:
    """Saving a note spoils any edit that is open in a browser, so an equal one is not saved."""
    note, section = get_note(study), f"{_BEGIN}\n\n{section}\n\n{_END}"
    if old := _SECTION.search(note):
        merged = note[: old.start()] + section + note[old.end() :]
    else:
        merged = f"{note}\n\n{section}\n" if note else f"{section}\n"
    if merged != note:
        save_note(study, merged)


def begin(study: Study) -> None:
    """Point to the live figure, unless the note has a section already."""
    if not _SECTION.search(get_note(study)):
        write(study, _LIVE)


def section(results: Results) -> str:
    selection, metric = results.selection, results.metric
    params = results.params(selection.finalists[0])
    remarks = [str(selection.gain)] if selection.gain else []
    blocks = [
        f"**{_words.answer(results, _code(metric))}**",
        "## " + _words.titled(f"Selected trial {selection.trial_number}", selection),
        "\n".join(f"- {_code(name)} = {_code(value)}" for name, value in params.items())
        or "It is the estimator as given.",
        " ".join([_words.standing(results), _words.counts(results.history), *remarks]),
        *(_code(note, 300) for note in selection.notes),
        _table(["Score", _code(metric), "What it is"], _words.scores(results), ":--"),
        f"### Finalists, by {_code(metric)}",
        _finalists(results),
        _FOOTER,
    ]
    return "\n\n".join(blocks)


def front_section(study: Study, front: Front) -> str:
    history = History.of(study)
    trials = {entry.number: entry.trial for entry in history}
    names, rows = Names(list(trials.values())), []
    for i in np.linspace(0, len(front.points) - 1, min(len(front.points), _MOST_POINTS), dtype=int):
        point = front.points[i]
        params = names.params(point.params, trials[point.trial_number])
        listed = ", ".join(f"{name}={one_line(value, 40)}" for name, value in params.items())
        values = (
            with_error(*pair, " ± ") for pair in zip(point.values, point.std_errors, strict=True)
        )
        rows.append([str(point.trial_number), *values, _code(listed)])
    some = f" Showing {len(rows)} of the front's points." * (len(rows) < len(front.points))
    blocks = [
        "## The front (unconfirmed)",
        f"**{_words.front_answer(front)}**",
        " ".join([*front.notes, _words.counts(history)]) + some,
        _table(
            ["Trial", *(f"Expected {_code(n)}" for n in front.names), "Parameters"], rows, ":--"
        ),
        _FOOTER,
    ]
    return "\n\n".join(blocks)


def _finalists(results: Results) -> str:
    finalists = results.selection.finalists[:_MOST_FINALISTS]
    columns = {
        "Rank": [str(rank) for rank in range(1, len(finalists) + 1)],
        "Trial": [str(f.trial_number) for f in finalists],
        "Family": [_code(family_of(results, f)) for f in finalists],
        "In the search": [formatted(f.trial_value, f.std_error) for f in finalists],
        "As finalist": [formatted(f.score, f.std_error) for f in finalists],
        "Standard error": [
            "unknown" if math.isnan(f.std_error) else f"{f.std_error:.2g}" for f in finalists
        ],
    }
    if len(set(columns["Family"])) == 1:
        del columns["Family"]
    return _table(list(columns), list(zip(*columns.values(), strict=True)), "--:")


def _table(header: Sequence[str], rows: Sequence[Sequence[str]], align: str) -> str:
    def line(cells: Sequence[str]) -> str:
        # The dashboard's tables have no padding. A bar would end a cell even in a code span.
        return "| " + "&emsp; | ".join(cell.replace("|", "¦") for cell in cells) + " |"

    return "\n".join([line(header), "|" + f"{align}|" * len(header), *map(line, rows)])


def _code(value: object, most: int = 200) -> str:
    """Return a code span. Backslash escapes would still let an address turn into a link."""
    line = one_line(value, most)
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}"
