"""Keep an ensemble's score and weights with its study."""

import json
import math
from typing import Any, NamedTuple

from optuna import Study

from optuna_reshuffle._ensemble.ensemble import Ensemble
from optuna_reshuffle._study import study_records
from optuna_reshuffle._study.history import History


class Share(NamedTuple):
    """A trial's weight in an ensemble, over all its folds' models."""

    trial_number: int
    weight: float
    family: str
    trial_value: float


class StoredEnsemble(NamedTuple):
    score: float
    std_error: float
    n_models: int
    shares: list[Share]  # heaviest first
    scores_by_size: list[tuple[int, float]]
    n_trials: int  # finished when it was summarised
    notes: tuple[str, ...]
    doubts: tuple[str, ...]


def summarise(ensemble: Ensemble, history: History) -> StoredEnsemble:
    shares: dict[int, Share] = {}
    for m in ensemble.members:
        earlier = shares[m.trial_number].weight if m.trial_number in shares else 0
        shares[m.trial_number] = Share(m.trial_number, earlier + m.weight, m.family, m.trial_value)
    return StoredEnsemble(
        ensemble.score,
        ensemble.std_error,
        len(ensemble.members),
        sorted(shares.values(), key=lambda share: -round(share.weight, 9)),
        list(ensemble.scores_by_size.items()),
        ensemble.n_trials or len(history.informative()),
        ensemble.notes,
        ensemble.doubts,
    )


def save_ensemble(study: Study, ensemble: Ensemble | None) -> StoredEnsemble | None:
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


def load_ensemble(study: Study) -> StoredEnsemble | None:
    if (stored := study_records.read_ensemble(study)) is None:
        return None
    try:
        return StoredEnsemble(
            _number(stored["score"]),
            _number(stored["std_error"]),
            int(stored["n_models"]),
            [Share(int(n), float(w), str(f), float(v)) for n, w, f, v in stored["shares"]],
            [(int(size), _number(score)) for size, score in stored["scores_by_size"]],
            int(stored["n_trials"]),
            tuple(map(str, stored.get("notes", ()))),  # Release 0.2.0 stored none.
            tuple(map(str, stored.get("doubts", ()))),
        )
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(
            f"Study {study.study_name!r} has a damaged stored ensemble ({error!r}). Discard it "
            f"with study.set_user_attr({study_records.ENSEMBLE!r}, None)."
        ) from None


def _number(value: Any) -> float:
    return math.nan if value is None else float(value)
