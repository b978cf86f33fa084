"""This package's section of a study's note."""

import re

from optuna import Study
from optuna_dashboard import get_note, save_note

from optuna_reshuffle._study.history import History
from optuna_reshuffle._study.names import Names
from optuna_reshuffle._utils.units import number
from optuna_reshuffle._winner.front import Front
from optuna_reshuffle.plots import _words
from optuna_reshuffle.plots._drawing import one_line
from optuna_reshuffle.plots._results import Results

# The section's markers are unused link definitions, which Markdown hides. The dashboard would show
# HTML comments.
_BEGIN = "[//]: # (optuna_reshuffle: replaced on every update, from here)"
_END = "[//]: # (optuna_reshuffle: to here)"
# A match never spans two beginnings: if a user deleted an end marker, the text between is theirs.
_SECTION = re.compile(
    "^{0}(?:(?!^{0}).)*?^{1}".format(re.escape(_BEGIN), re.escape(_END)), re.MULTILINE | re.DOTALL
)
_FOOTER = "`publish(..., note=True)` replaces this section; write above or below it."


def write(study: Study, section: str) -> None:
    """Replace our section. An unchanged note is not saved, as saving spoils an open edit."""
    note, section = get_note(study), f"{_BEGIN}\n\n{section}\n\n{_END}"
    if old := _SECTION.search(note):
        merged = note[: old.start()] + section + note[old.end() :]
    else:
        merged = f"{note}\n\n{section}\n" if note else f"{section}\n"
    if merged != note:
        save_note(study, merged)


def section(results: Results) -> str:
    heading, params = _words.shown_params(results)
    blocks = [
        f"**{_words.answer(results, _code(results.metric))}**",
        *(_code(doubt, 300) for doubt in results.summary.doubts),
        f"{_words.standing(results.result, results)} {_words.counts(results.history)}",
        *(_code(note, 300) for note in results.summary.remarks),
        "\n".join(f"- {line}" for line in _words.scores(results)),
        f"## {heading}",
        "\n".join(f"- {_code(name)} = {_code(value)}" for name, value in params.items())
        or "It is the estimator as given.",
        _FOOTER,
    ]
    return "\n\n".join(blocks)


def front_section(study: Study, front: Front) -> str:
    trials = {entry.number: entry.trial for entry in History.of(study)}
    names, lines = Names(list(trials.values())), []
    for point in front.points:
        pairs = zip(front.names, point.values, strict=True)
        values = ", ".join(f"{_code(name)} {number(value)}" for name, value in pairs)
        params = names.params(point.params, trials[point.trial_number])
        listed = ", ".join(f"{_code(name)} = {_code(value)}" for name, value in params.items())
        lines.append(f"- Trial {point.trial_number}: expected {values}, with {listed}")
    return "\n\n".join([f"**{_words.front_answer(front)}**", "\n".join(lines), _FOOTER])


def _code(value: object, most: int = 200) -> str:
    """Return a code span. Backslash escapes would still let an address turn into a link."""
    line = one_line(value, most)
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}"
