"""Keep a selection with its study."""

import hashlib
import json
import math
from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any

from optuna import Study
from optuna.trial import FrozenTrial

from optuna_reshuffle._study import study_records
from optuna_reshuffle._study.history import History
from optuna_reshuffle._utils.labels import label
from optuna_reshuffle._winner.result import Finalist, Gain, Selection

_SCORES = "score", "std_error", "best_value", "optimism"


def key_of(history: History, settings: object) -> str:
    """Return a hash of all that a confirmation depends on, beyond the study's set-up."""
    trials = [(entry.number, entry.observed) for entry in history.informative()]
    if history.constrained:
        settings = settings, [entry.constraints for entry in history.informative()]
    return hashlib.sha256(repr((trials, settings)).encode()).hexdigest()[:16]


def save(study: Study, selection: Selection, key: str) -> None:
    study_records.write_selection(study, _plain(selection) | {"key": key})


def keep(study: Study, selection: Selection) -> None:
    """Store a selection for display. If it is the stored one, that stays reusable."""
    plain, stored = _plain(selection), study_records.read_selection(study) or {}
    if any(stored.get(name) != value for name, value in plain.items()):
        # Release 0.2.0 stored a booster's parameters as drawn, so only the results are compared.
        same = "key" in stored and _results(_plain(load(study, stored))) == _results(plain)
        study_records.write_selection(study, (stored if same else {}) | plain)


def _results(plain: dict[str, Any]) -> dict[str, Any]:
    return plain | {"finalists": [f | {"params": None} for f in plain["finalists"]]}


def _plain(selection: Selection) -> dict[str, Any]:
    plain = {field.name: getattr(selection, field.name) for field in fields(selection)} | {
        "finalists": [vars(f) | {"params": _labelled(f.params)} for f in selection.finalists],
        "gain": selection.gain and vars(selection.gain),
    }
    # Through JSON, so that storages in memory and on disk hold the same. Unknown numbers are null.
    return dict(json.loads(json.dumps(plain), parse_constant=lambda name: None))


def reusable(
    study: Study,
    history: History,
    key: str,
    rebuild: Callable[[FrozenTrial], dict[str, Any]],
    fitted: Callable[[Finalist], Finalist] = lambda finalist: finalist,
) -> Selection | None:
    """Return the stored selection if it is the one that would be computed now.

    `rebuild` gives the parameters that a trial drew, and `fitted` those of a finalist's refit.
    """
    stored = study_records.read_selection(study)
    if stored is None or stored.get("key") != key:
        return None
    selection, trials = load(study, stored), {entry.number: entry.trial for entry in history}
    try:
        rebuilt = [replace(f, params=rebuild(trials[f.trial_number])) for f in selection.finalists]
    except (KeyError, ValueError):  # the space has changed
        return None
    final = tuple(map(fitted, rebuilt))
    # Release 0.2.0 stored a booster's parameters as they were drawn.
    same = all(
        old.params in (_labelled(drawn.params), _labelled(new.params))
        for old, drawn, new in zip(selection.finalists, rebuilt, final, strict=True)
    )
    return replace(selection, finalists=final) if same else None


def load(study: Study, stored: dict[str, Any]) -> Selection:
    """Return a stored selection. Parameters that are objects come back as their labels."""
    try:
        gain = stored["gain"]
        return Selection(
            tuple(map(_finalist, stored["finalists"])),
            **dict(zip(_SCORES, _numbers(map(stored.__getitem__, _SCORES)), strict=True)),
            n_fits=int(stored["n_fits"]),
            ensemble_order=tuple(map(int, stored["ensemble_order"])),
            gain=None if gain is None else _gain(gain),
            notes=tuple(map(str, stored["notes"])),
            doubts=tuple(map(str, stored.get("doubts", ()))),
            metric=str(stored["metric"]),
            n_trials=int(stored["n_trials"]),
        )
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise ValueError(
            f"Study {study.study_name!r} has a damaged stored selection ({error!r}). Discard it "
            f"with study.set_user_attr({study_records.SELECTION!r}, None)."
        ) from None


def _finalist(stored: dict[str, Any]) -> Finalist:
    value, score, error = _numbers(stored[key] for key in ("trial_value", "score", "std_error"))
    return Finalist(
        int(stored["trial_number"]),
        dict(stored["params"]),
        value,
        score,
        error,
        _numbers(stored["fold_scores"]),
        None if stored["rounds"] is None else int(stored["rounds"]),
        None if stored["family"] is None else str(stored["family"]),
        dict(zip(stored["metrics"], _numbers(stored["metrics"].values()), strict=True)),
        None if (chance := stored.get("chance_feasible")) is None else float(chance),
    )


def _gain(stored: dict[str, Any]) -> Gain:
    score, gain, error = _numbers(stored[key] for key in ("untuned", "difference", "std_error"))
    low, high = _numbers(stored["interval"])
    return Gain(score, _numbers(stored["fold_scores"]), gain, error, (low, high))


def _numbers(values: Any) -> Any:
    return tuple(math.nan if value is None else float(value) for value in values)


def _labelled(params: dict[str, Any]) -> dict[str, Any]:
    def plain(value: Any) -> bool:
        finite = isinstance(value, float) and math.isfinite(value)
        return finite or value is None or type(value) in (bool, int, str)

    return {name: value if plain(value) else label(value) for name, value in params.items()}
