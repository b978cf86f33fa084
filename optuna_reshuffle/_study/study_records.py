"""What a study stores: its set-up, and the results that were kept with it."""

import contextlib
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from optuna import Study

from optuna_reshuffle._resampling.together import Together
from optuna_reshuffle._study.formats import (
    FORMAT,
    check_format,
    is_number,
    is_size,
    is_text,
    list_of,
)

SELECTION = "reshuffle_selection"
OBJECTIVES = "objectives"  # in the set-up, where there are several
ENSEMBLE = "reshuffle_ensemble"
SCORE_NAME = "score name"  # in the set-up, where the estimator's own `score` is a known metric
TOGETHER = "kept together"  # in the set-up, where splits keep some rows on one side
TIMES = "reshuffle_times"
MODEL = "reshuffle_model"
SETUP = "reshuffle_setup"
_PUBLISHED = "reshuffle_dashboard"


def write_details(study: Study, digest: str) -> None:
    study.set_user_attr("reshuffle_details", digest)


def add_times(
    study: Study,
    stages: Mapping[str, float],
    curve: Sequence[tuple[float, float]],
    trend: Sequence[Any] | None = None,
) -> None:
    """Add a `fit`'s seconds by stage, and its expected score after so many, to earlier fits'."""
    earlier = Times({}, [], None)
    with contextlib.suppress(ValueError):  # what is damaged is replaced
        earlier = read_times(study) or earlier
    start, totals = sum(earlier.stages.values()), Counter(earlier.stages)
    totals.update(stages)
    points = [*earlier.curve, *((start + seconds, score) for seconds, score in curve)]
    stored = {
        "stages": [list(stage) for stage in totals.items()],
        "curve": [[seconds, score] for seconds, score in points if math.isfinite(score)],
    }
    study.set_user_attr(TIMES, stored | ({"trend": list(trend)} if trend else {}))


class Times(NamedTuple):
    stages: dict[str, float]
    curve: list[tuple[float, float]]
    trend: list[Any] | None  # The fields of a table's `Trend`.


def read_times(study: Study) -> Times | None:
    """Return what `add_times` has stored, or None if no `fit` has run."""
    if (stored := study.user_attrs.get(TIMES)) is None:
        return None
    stages = _pairs(is_text, is_size)
    curve = _pairs(is_size, lambda score: is_number(score) and math.isfinite(score))
    if not (
        isinstance(stored, dict)
        and stages(stored.get("stages"))
        and curve(stored.get("curve"))
        and _is_trend(stored.get("trend"))
    ):
        raise ValueError(
            f"Study {study.study_name!r} has a damaged attribute {TIMES!r}. Discard it with "
            f"study.set_user_attr({TIMES!r}, None)."
        )
    points = [(seconds, score) for seconds, score in stored["curve"]]
    return Times(dict(stored["stages"]), points, stored.get("trend"))


def _is_trend(trend: Any) -> bool:
    of_numbers = list_of(lambda value: isinstance(value, int | float | None))
    return trend is None or (of_numbers(trend) and len(trend) == 4 and None not in trend[1:])


def _pairs(first: Callable[[Any], bool], second: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return list_of(lambda p: isinstance(p, list) and len(p) == 2 and first(p[0]) and second(p[1]))


def details(study: Study) -> object:
    """Return the digest of what a derived name leaves out, if the study has one."""
    return study.user_attrs.get("reshuffle_details")


def read_setup(study: Study) -> dict[str, Any] | None:
    attrs = study.user_attrs
    if SETUP not in attrs:
        return None
    setup, owner = attrs[SETUP], f"Study {study.study_name!r}"
    if not isinstance(setup, dict):
        raise ValueError(f"{owner} has a damaged or foreign attribute {SETUP!r}: {setup!r}.")
    check_format(owner, setup.get("format"))
    if missing := {"rows", "y", "groups", "scheme"} - setup.keys():
        raise ValueError(f"{owner} has a damaged attribute {SETUP!r}: it lacks {sorted(missing)}.")
    return setup


def together(setup: Mapping[str, Any] | None) -> Together | None:
    """Return which rows a study's splits keep together, or None if it has no set-up yet."""
    if setup is None:
        return None
    words = setup.get(TOGETHER, [])
    with contextlib.suppress(ValueError):
        if list_of(is_text)(words):
            return Together.of(words)
    raise ValueError(f"The study has a damaged attribute {SETUP!r}: {TOGETHER} is {words!r}.")


def objective_names(study: Study) -> list[str] | None:
    names = (read_setup(study) or {}).get(OBJECTIVES)
    return names if list_of(is_text)(names) and len(names or ()) == len(study.directions) else None


def check_setup(study: Study, setup: Mapping[str, Any], *, claim: bool) -> int:
    """Return the study's format, or refuse a study whose scores mean something else.

    With `claim`, mark an unmarked one. A study goes on in the format in which it began.
    """
    stored = read_setup(study)
    if stored is None:
        if claim:
            study.set_user_attr(SETUP, {"format": FORMAT, **setup})
        return FORMAT
    differences = [
        f"{key} (stored {stored[key]!r}, now {value!r})"
        for key, value in setup.items()
        if key in stored and stored[key] != value
    ]
    if differences:
        raise ValueError(
            f"Study {study.study_name!r} was started with other settings or data, so its scores "
            f"are not comparable. What differs: {'; '.join(differences)}. Use a new study; in "
            "nested cross-validation, one for each outer fold."
        )
    return int(stored["format"])


def write_selection(study: Study, selection: dict[str, Any]) -> None:
    study.set_user_attr(SELECTION, {"format": FORMAT, **selection})


def read_selection(study: Study) -> dict[str, Any] | None:
    return _read_result(study, SELECTION)


def write_ensemble(study: Study, summary: dict[str, Any] | None) -> None:
    study.set_user_attr(ENSEMBLE, summary and {"format": FORMAT, **summary})


def read_ensemble(study: Study) -> dict[str, Any] | None:
    return _read_result(study, ENSEMBLE)


def write_model(study: Study, model: dict[str, Any] | None) -> None:
    study.set_user_attr(MODEL, model and {"format": FORMAT, **model})


def read_model(study: Study) -> dict[str, Any] | None:
    return _read_result(study, MODEL)


def write_answer(study: Study, sentence: str) -> None:
    """The dashboard lists a study's attributes beside its card of the best, and luckiest, trial."""
    study.set_user_attr("reshuffle_answer", sentence)


def write_publisher(study: Study, token: str, figures: Sequence[str]) -> None:
    study.set_user_attr(_PUBLISHED, " ".join([token, *figures]))


def read_publisher(study: Study) -> tuple[str, list[str]]:
    """Return the token of the latest update to begin, if any, and the figures to keep drawn."""
    token, *figures = str(study.user_attrs.get(_PUBLISHED) or "").split(" ")
    return token, figures


def write_published_param(study: Study, name: str) -> None:
    study.set_user_attr(f"{_PUBLISHED}_param", name)


def read_published_param(study: Study) -> str | None:
    name = study.user_attrs.get(f"{_PUBLISHED}_param")
    return name if is_text(name) else None


def _read_result(study: Study, key: str) -> dict[str, Any] | None:
    stored = study.user_attrs.get(key)
    if stored is not None:
        format = stored.get("format") if isinstance(stored, dict) else stored
        check_format(f"The {key} of study {study.study_name!r}", format)
    return stored if isinstance(stored, dict) else None
