"""Keep results with their study: a selection, an ensemble's summary, and which model is in use."""

import hashlib
import json
import math
from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any, NamedTuple

from optuna import Study
from optuna.trial import FrozenTrial

from optuna_reshuffle._result.ensemble import Ensemble
from optuna_reshuffle._result.results import Finalist, Gain, Selection
from optuna_reshuffle._study import study_records
from optuna_reshuffle._study.formats import is_count
from optuna_reshuffle._study.history import History
from optuna_reshuffle._utils.labels import label

_SCORES = "score", "std_error", "best_value", "optimism"
# A search holds an ensemble, an average of finalists, a callable refit's choice, or its winner.
_KINDS = "ensemble", "average", "chosen", "winner"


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
        # Release 0.2.0 stored a booster's parameters as they were drawn. That is no difference.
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


class Share(NamedTuple):
    """A trial's weight in an ensemble, over all its folds' models."""

    trial_number: int
    weight: float
    family: str
    trial_value: float


class Summary(NamedTuple):
    score: float
    std_error: float
    n_models: int
    shares: list[Share]  # heaviest first
    scores_by_size: list[tuple[int, float]]
    n_trials: int  # finished when it was summarised
    notes: tuple[str, ...]


def summarise(ensemble: Ensemble, history: History) -> Summary:
    shares: dict[int, Share] = {}
    for m in ensemble.members:
        earlier = shares[m.trial_number].weight if m.trial_number in shares else 0
        shares[m.trial_number] = Share(m.trial_number, earlier + m.weight, m.family, m.trial_value)
    return Summary(
        ensemble.score,
        ensemble.std_error,
        len(ensemble.members),
        sorted(shares.values(), key=lambda share: -round(share.weight, 9)),
        list(ensemble.scores_by_size.items()),
        ensemble.n_trials or len(history.informative()),
        ensemble.notes,
    )


def save_ensemble(study: Study, ensemble: Ensemble | None) -> Summary | None:
    """Store and return the summary, or with None discard an earlier one."""
    stored = study_records.read_ensemble(study)
    if ensemble is None:
        if stored is not None:
            study_records.write_ensemble(study, None)
        return None
    summary = summarise(ensemble, History.read(study, "ensemble", allow_constraints=True))
    # Through JSON, so that storages in memory and on disk hold the same. Unknown numbers are null.
    plain = json.loads(json.dumps(summary._asdict()), parse_constant=lambda name: None)
    # The same ensemble, stored again after more trials, still rests on the earlier ones.
    if stored is None or any(stored.get(key) != plain[key] for key in plain.keys() - {"n_trials"}):
        study_records.write_ensemble(study, plain)
        return summary
    return load_ensemble(study)


def load_ensemble(study: Study) -> Summary | None:
    if (stored := study_records.read_ensemble(study)) is None:
        return None
    try:
        return Summary(
            _number(stored["score"]),
            _number(stored["std_error"]),
            int(stored["n_models"]),
            [Share(int(n), float(w), str(f), float(v)) for n, w, f, v in stored["shares"]],
            [(int(size), _number(score)) for size, score in stored["scores_by_size"]],
            int(stored["n_trials"]),
            tuple(map(str, stored.get("notes", ()))),  # Release 0.2.0 stored none.
        )
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(
            f"Study {study.study_name!r} has a damaged stored ensemble ({error!r}). Discard it "
            f"with study.set_user_attr({study_records.ENSEMBLE!r}, None)."
        ) from None


class InUse(NamedTuple):
    """The model that a search's `predict` uses."""

    kind: str  # one of `_KINDS`
    trial_number: int  # The trial of `best_params_`, or of an ensemble's heaviest member.
    n_models: int
    n_trials: int  # The finished trials that it rests on.


def in_use(search: Any) -> InUse | None:
    """Describe the model of a fitted search or estimator. With `refit=False` there is none."""
    if (ensemble := getattr(search, "ensemble_", None)) is not None:
        members = ensemble.members
        return InUse("ensemble", members[0].trial_number, len(members), ensemble.n_trials)
    if not hasattr(search, "best_estimator_"):
        return None
    selection = search.selection_
    number = int(search.cv_results_["trial_number"][search.best_index_])
    if number != selection.trial_number:
        return InUse("chosen", number, 1, selection.n_trials)
    # The members are counted, since a time budget may have left fewer than `top_k`.
    names = getattr(search.best_estimator_, "named_estimators_", ())
    averages = getattr(search, "top_k", 1) > 1
    count = sum(name.startswith("member_") for name in names) if averages else 1
    return InUse("average" if count > 1 else "winner", number, max(count, 1), selection.n_trials)


def save_in_use(study: Study, model: InUse | None) -> None:
    """Store the description, or with None discard an earlier one."""
    if model is not None or study_records.read_model(study) is not None:
        study_records.write_model(study, model._asdict() if model else None)


def load_in_use(study: Study) -> InUse | None:
    if (stored := study_records.read_model(study)) is None:
        return None
    kind, *counts = (stored.get(name) for name in InUse._fields)
    if kind not in _KINDS or not all(map(is_count, counts)):
        raise ValueError(
            f"Study {study.study_name!r} has a damaged description of its model. Discard it "
            f"with study.set_user_attr({study_records.MODEL!r}, None)."
        )
    return InUse._make([kind, *counts])


def _number(value: Any) -> float:
    return math.nan if value is None else float(value)
