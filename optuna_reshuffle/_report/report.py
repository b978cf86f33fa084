"""`report`, which fills the template `page.html`."""

import contextlib
import copy
import importlib.metadata
import os
import platform
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor

from optuna_reshuffle._fitting.scoring import optional
from optuna_reshuffle._study import study_records

_LIBRARIES = (
    "optuna-reshuffle optuna scikit-learn numpy pandas lightgbm xgboost xgboost-cpu catboost"
)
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
    from optuna_reshuffle.plots._results import own_results, study_of

    if (X is None) != (y is None):
        raise ValueError("report needs both X and y, or neither.")
    study, (_, own) = study_of(result), own_results(result, selection, ensemble)
    page = (
        sections.of_front(study)
        if len(study.directions) > 1
        else sections.of_result(result, selection, ensemble, X, y)
    )
    setup = study_records.read_setup(study) or {}
    page |= {
        "validation": _validation(setup),
        "columns": list(zip(*getattr(result, "columns_", {}).values(), strict=True)),
        "constant": _constant(result, own, X, y),
        "versions": _versions(),
    }
    template = files(__package__).joinpath("page.html").read_text("utf-8")
    html = jinja2.Template(template, autoescape=True).render(page)
    Path(path).write_text(html, "utf-8", errors="xmlcharrefreplace")


def _validation(setup: dict[str, Any]) -> list[str]:
    if not setup:
        return ["The study's objective has not recorded its splits."]
    sentences = [f"The {setup['rows']:,} rows were split by the scheme {setup['scheme']}."]
    for entry in setup.get(study_records.TOGETHER, ()):
        kind = next(kind for kind in _REASONS if entry.startswith(kind))
        sentences.append(_REASONS[kind].format(entry.removeprefix(kind).strip() or "their order"))
    if setup["groups"] and len(sentences) == 1:
        sentences.append("Each of the given groups stays on one side of every split.")
    if len(sentences) == 1:
        sentences.append("Beyond that scheme, no rows had to be kept together.")
    return sentences


def _constant(result: Any, ensemble: Any, X: Any, y: Any) -> float | None:
    """Return the score of a prediction that ignores the columns, if it can be had."""
    if ensemble is not None and ensemble._basis and np.isfinite(ensemble._basis.constant):
        return float(ensemble._basis.constant)
    with optional("score a constant"):  # a search does not keep it
        search = copy.copy(result)
        search.best_estimator_ = (DummyClassifier if is_classifier(result) else DummyRegressor)()
        search.best_estimator_.fit(X, y)
        return float(search.score(X, y)) if hasattr(result, "selection_") else None
    return None


def _versions() -> dict[str, str]:
    found = {"Python": platform.python_version()}
    for name in _LIBRARIES.split():
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            found[name] = importlib.metadata.version(name)
    return found
