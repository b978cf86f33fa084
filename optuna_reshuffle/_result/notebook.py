"""A selection, an ensemble and a front as compact HTML tables, for notebooks."""

import html
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from optuna_reshuffle._result.ensemble import Ensemble, Member
from optuna_reshuffle._result.front import Front
from optuna_reshuffle._result.results import Selection, basis, finalist_table, luck, with_error
from optuna_reshuffle._utils.labels import label
from optuna_reshuffle._utils.units import number

_SHOWN = 10  # A table shows at most this many rows.
_LONGEST_VALUE = 60


def selection_html(selection: Selection) -> str:
    header, *rows = finalist_table(selection)
    state = "" if selection.finalists[0].fold_scores else " (unconfirmed)"
    estimate = with_error(selection.score, selection.std_error)
    hidden = len(selection.finalists) - len(rows)
    return _block(
        f"Selected trial {selection.trial_number}{state}: expected {selection.metric} {estimate}",
        [*header, "parameters"],
        [[*row, _listed(f.params)] for row, f in zip(rows, selection.finalists, strict=False)],
        [
            f"Finalists, after {basis(selection)}"
            + f"; {hidden} more are not shown" * bool(hidden)
            + f". {luck(selection)}",
            *([str(selection.gain)] if selection.gain else []),
            *selection.notes,
        ],
    )


def ensemble_html(ensemble: Ensemble) -> str:
    """One row for each trial, since the models of its folds have the same parameters."""
    trials: dict[int, list[Member]] = {}
    for member in ensemble.members:
        trials.setdefault(member.trial_number, []).append(member)
    weights = {number: round(sum(m.weight for m in own), 9) for number, own in trials.items()}
    rows = []
    for trial in sorted(weights, key=lambda trial: -weights[trial])[:_SHOWN]:
        count, m = len(trials[trial]), trials[trial][0]
        cells = [f"{weights[trial]:.2f}", str(trial), str(count), m.family]
        rows.append([*cells, _listed(m.params)])
    estimate = with_error(ensemble.score, ensemble.std_error)
    return _block(
        f"Ensemble of {len(ensemble.members)} models: expected score {estimate}",
        ["weight", "trial", "models", "family", "parameters"],
        rows,
        [f"{len(trials) - _SHOWN} more trials are not shown."] * (len(trials) > _SHOWN)
        + [*ensemble.notes],
    )


def front_html(front: Front) -> str:
    count = len(front.points)
    shown = [front.points[i] for i in np.linspace(0, count - 1, min(count, _SHOWN), dtype=int)]
    return _block(
        f"Front of {count} among {front.n_trials} trials: expected values",
        ["trial", *front.names, "parameters"],
        [
            [
                str(p.trial_number),
                *map(with_error, p.values, p.std_errors),
                _listed(p._shown or p.params),
            ]
            for p in shown
        ],
        [*([f"{count - _SHOWN} more are not shown."] if count > _SHOWN else []), *front.notes],
    )


def _listed(params: Mapping[str, Any]) -> str:
    def short(value: Any) -> str:
        text = number(value) if isinstance(value, float) else label(value)
        return text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 1] + "…"

    return ", ".join(f"{name}={short(value)}" for name, value in params.items()) or "as given"


def _block(
    title: str, header: Sequence[str], rows: Iterable[Sequence[str]], notes: Iterable[str]
) -> str:
    """No colours, so that the notebook's theme applies."""

    def row(tag: str, cells: Sequence[str]) -> str:
        *numbers, words = map(_text, cells)
        right = "".join(f'<{tag} style="white-space:nowrap">{cell}</{tag}>' for cell in numbers)
        return f'<tr>{right}<{tag} style="text-align:left">{words}</{tag}></tr>'

    return (
        # These classes keep MathJax 2 and 3 from reading a name's dollar signs as LaTeX.
        f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{_text(title)}</b></p>'
        f"<table><thead>{row('th', header)}</thead>"
        f"<tbody>{''.join(row('td', cells) for cells in rows)}</tbody></table>"
        f"{''.join(f'<p>{_text(note)}</p>' for note in notes)}</div>"
    )


def _text(words: str) -> str:
    return html.escape(words).replace(" +/- ", " ± ")
