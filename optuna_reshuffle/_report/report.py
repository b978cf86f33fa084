"""`report`, which fills the template `page.html`."""

import contextlib
import importlib.metadata
import os
import platform
import re
from importlib.resources import files
from pathlib import Path
from typing import Any

from optuna_reshuffle._study import study_records

_LIBRARIES = (
    "optuna-reshuffle optuna scikit-learn numpy pandas lightgbm xgboost xgboost-cpu catboost"
)
# The cells that a note on a column quotes, each as Python writes a string.
_CELL = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_EXAMPLES = re.compile(rf"\b(such as|like|as in) {_CELL}(?: and {_CELL})?")
_REASONS = {  # Why splits keep rows together, by how the study's entry for that begins.
    "entities by": "All rows of one {} stay on one side, so the score holds for new ones.",
    "time by": "Models train on earlier rows by {} and validate on later ones, as in use.",
    "copies": "Copies of a row stay on one side, so no model is scored on what it has seen.",
    "near copies": "Near copies of a row stay on one side too.",
    "made-up rows": "Rows that were made from others, as by SMOTE, are never validated on.",
    "neighbours": "Neighbouring rows depend on each other, so they stay together in blocks.",
}


def report(
    result: Any,
    path: str | os.PathLike[str],
    X: Any = None,
    y: Any = None,
    *,
    selection: Any = None,
    ensemble: Any = None,
) -> None:
    """Write one HTML page on a result. It opens without a network, and holds no training rows.

    It needs the extra `plots` or `auto`.

    Args:
        result: A fitted table estimator or search, or a study.
        path: The file to write.
        X: The rows that were searched on, in their order. With them, the page of an ensemble shows
            which columns matter and how.
        y: Their target.
        selection: For a study, the result of `objective.select(study)`.
        ensemble: For a study, the result of `objective.ensemble(study)`.

    Example:
        >>> report(study, "report.html", X, y, ensemble=objective.ensemble(study))
    """
    # Jinja2 and Plotly are slow to import, and Plotly is optional.
    import jinja2

    from optuna_reshuffle._report import sections
    from optuna_reshuffle.plots._results import study_of

    if (X is None) != (y is None):
        raise ValueError("report needs both X and y, or neither.")
    study = study_of(result)
    page = (
        sections.of_front(study)
        if len(study.directions) > 1
        else sections.of_result(result, selection, ensemble, X, y)
    )
    setup = study_records.read_setup(study) or {}
    columns = zip(*getattr(result, "columns_", {}).values(), strict=True)
    page |= {
        "has_splits": bool(setup),
        "estimator": [] if hasattr(result, "columns_") else setup.get("estimator"),
        "validation": _validation(setup),
        "notes": [_without_cells(note) for note in page["notes"]],
        "columns": [(*column, _without_cells(note)) for *column, note in columns],
        "versions": _versions(),
    }
    template = files(__package__).joinpath("page.html").read_text("utf-8")
    html = jinja2.Template(template, autoescape=True).render(page)
    Path(path).write_text(html, "utf-8", errors="xmlcharrefreplace")


def _validation(setup: dict[str, Any]) -> list[str]:
    if not setup:
        return ["The study's objective has not recorded its splits."]
    sentences = [
        f"Each trial was scored on a part of the {setup['rows']:,} rows that it had not trained "
        f"on. The scheme of these splits is {setup['scheme']}."
    ]
    for entry in setup.get(study_records.TOGETHER, ()):
        sentences += [
            reason.format(entry.removeprefix(kind).strip() or "their order")
            for kind, reason in _REASONS.items()
            if entry.startswith(kind)
        ]
    if setup["groups"] and len(sentences) == 1:
        sentences.append("Each of the given groups stays on one side of every split.")
    if len(sentences) == 1:
        sentences.append("Beyond that scheme, no rows had to be kept together.")
    return sentences


def _without_cells(note: str) -> str:
    return _EXAMPLES.sub(r"\1 …", note)


def _versions() -> dict[str, str]:
    found = {"Python": platform.python_version()}
    for name in _LIBRARIES.split():
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            found[name] = importlib.metadata.version(name)
    return found
