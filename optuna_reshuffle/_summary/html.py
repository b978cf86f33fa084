"""A result as a compact HTML table, for notebooks."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

from optuna_reshuffle._summary.text import short

_LONGEST_VALUE = 60
# The table sets no colours, so that the notebook's theme applies. Its last column holds words, and
# the others numbers. The classes keep MathJax 2 and 3 from reading a name's dollar signs as LaTeX.
_TABLE = """
{%- macro row(tag, cells) %}
  <tr>
    {% for cell in cells[:-1] %}<{{ tag }} style="white-space:nowrap">{{ cell }}</{{ tag }}>
    {% endfor %}<{{ tag }} style="text-align:left">{{ cells[-1] }}</{{ tag }}>
  </tr>
{%- endmacro -%}
<div class="tex2jax_ignore mathjax_ignore">
  <p><b>{{ title }}</b></p>{% for doubt in doubts %}
  <p><i>{{ doubt }}</i></p>{% endfor %}
  <table>
    <thead>{{ row("th", header) }}</thead>
    <tbody>{% for cells in rows %}{{ row("td", cells) }}{% endfor %}</tbody>
  </table>{% for note in notes %}
  <p>{{ note }}</p>{% endfor %}
</div>"""


def listed(params: Mapping[str, Any]) -> str:
    def cut(value: Any) -> str:
        text = short(value)
        return text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 1] + "…"

    return ", ".join(f"{name}={cut(value)}" for name, value in params.items()) or "as given"


def html_table(
    title: str,
    header: Sequence[str],
    rows: Iterable[Sequence[str]],
    notes: Iterable[str],
    doubts: Iterable[str] = (),
) -> str:
    parts = {"title": title, "header": header, "rows": rows, "notes": notes, "doubts": doubts}
    return str(_template().render(parts))


@cache
def _template() -> Any:
    import jinja2  # Only notebooks need it, so it is kept out of the package's import time.

    return jinja2.Template(_TABLE, autoescape=True)
