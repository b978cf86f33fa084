"""Which model a fitted search's `predict` uses, as its study stores that."""

from typing import Any, NamedTuple

from optuna import Study

from optuna_reshuffle._study import study_records
from optuna_reshuffle._study.formats import is_count

# A search holds an ensemble, an average of finalists, a callable refit's choice, or its winner.
_KINDS = "ensemble", "average", "chosen", "winner"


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
