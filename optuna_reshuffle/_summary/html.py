"""A result as a compact HTML table, for notebooks."""

import html
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from optuna_reshuffle._utils.labels import label
from optuna_reshuffle._utils.units import number

_LONGEST_VALUE = 60


def listed(params: Mapping[str, Any]) -> str:
    def short(value: Any) -> str:
        text = number(value) if isinstance(value, float) else label(value)
        return text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 1] + "…"

    return ", ".join(f"{name}={short(value)}" for name, value in params.items()) or "as given"


def html_table(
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
