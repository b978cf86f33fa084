"""The stored format: the only reader and writer of study and trial attributes.

Released keys and their meanings never change; see docs/format.md.
"""

import contextlib
import math
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from optuna import Study
from optuna.storages import BaseStorage
from optuna.trial import BaseTrial, FrozenTrial, TrialState

from optuna_reshuffle._resampling.evaluate import FoldResult
from optuna_reshuffle._resampling.plan import Plan, Split
from optuna_reshuffle._resampling.subsample import Subsample
from optuna_reshuffle._resampling.traits import Traits
from optuna_reshuffle._utils.checks import check_integer
from optuna_reshuffle._utils.labels import label

FORMAT = 2
INTERRUPTED = "interrupted"
WORKER_DIED = "A worker process died, perhaps for lack of memory."
SELECTION = "reshuffle_selection"
OBJECTIVES = "objectives"  # in the set-up, where there are several
ENSEMBLE = "reshuffle_ensemble"
SCORE_NAME = "score name"  # in the set-up, where the estimator's own `score` is a known metric

_SETUP = "reshuffle_setup"
_METRIC = "fold_scores_"
_VALUE = "param_"
_PUBLISHED = "reshuffle_dashboard"
_SHORTFALLS = "constraint_shortfalls"
_LONGEST_REASON = 1000


@dataclass(frozen=True)
class Record:
    """What a trial stored. The results are empty until its folds have been scored."""

    format: int
    seed: int
    scheme: str
    traits: Traits
    hash: str
    n_train: int
    n_validation: int
    scores: list[float]
    metrics: dict[str, list[float | None]]
    rounds: list[int]
    fit_time: float | None
    score_time: float | None
    std_error: float | None
    subsample: Subsample | None = None
    subsample_hash: str | None = None
    cut_off: Sequence[int] = ()
    train_metrics: dict[str, list[float | None]] = field(default_factory=dict)
    std_fit_time: float | None = None
    std_score_time: float | None = None

    @property
    def n_folds(self) -> int:
        return len(self.scores) or 1

    def cut_off_in(self, fold: int) -> int | None:
        """Return the rounds after which a time budget ended this fold's boosting, if it did."""
        return (self.cut_off[fold] if fold < len(self.cut_off) else 0) or None


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _is_count(value: Any) -> bool:
    return type(value) is int and value >= 0


def _is_size(value: Any) -> bool:
    return _is_number(value) and 0 <= value < math.inf


def _is_text(value: Any) -> bool:
    return isinstance(value, str)


def _is_subsample(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and all(_is_number(value.get(k)) and 0 < value[k] <= 1 for k in ("train", "validation"))
        and _is_seed(value.get("seed"))
        and _is_text(value.get("hash"))
    )


def _is_seed(value: Any) -> bool:
    return _is_count(value) and value < 2**32


def _list_of(check: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, list) and all(map(check, value))


_is_scores = _list_of(lambda value: value is None or _is_number(value))
_REQUIRED = {
    "split_seed": _is_seed,
    "split_scheme": _is_text,
    "split_hash": _is_text,
    "n_train": lambda value: _is_count(value) and value > 0,
    "n_validation": lambda value: _is_count(value) and value > 0,
}
_TRAITS = {"split_traits": _list_of(lambda name: name in list(vars(Traits())))}
_SUBSAMPLE = {"subsample": _is_subsample}
_OPTIONAL = {
    "fold_scores": _list_of(lambda value: _is_number(value) and math.isfinite(value)),
    "boosting_rounds": _list_of(_is_count),
    "fit_time": _is_size,
    "score_time": _is_size,
    "std_fit_time": _is_size,
    "std_score_time": _is_size,
    "fold_train_scores": lambda value: (
        isinstance(value, dict) and all(map(_is_scores, value.values()))
    ),
    "score_std_error": _is_size,
    "fold_half_gap": _is_size,
    "failure": _is_text,
    "out_of_time": _is_size,
    "cut_off_rounds": _list_of(_is_count),
}


def read(trial: BaseTrial) -> Record | None:
    """Return the trial's record, or None if it has none."""
    attrs = trial.user_attrs
    if "split_format" not in attrs:
        return None
    # A retry blanks what it inherits with None.
    attrs = {key: value for key, value in attrs.items() if value is not None}
    owner = f"Trial {trial.number}"
    _check_format(owner, attrs.get("split_format"))
    metrics = {key: _is_scores for key in attrs if key.startswith(_METRIC)}
    for key, check in (_REQUIRED | _TRAITS | _SUBSAMPLE | _OPTIONAL | metrics).items():
        if not check(attrs[key]) if key in attrs else key in _REQUIRED:
            found = repr(attrs[key]) if key in attrs else "missing"
            raise ValueError(f"{owner} has a damaged record: its attribute {key!r} is {found}.")
    part = attrs.get("subsample")
    return Record(
        format=attrs["split_format"],
        seed=attrs["split_seed"],
        scheme=attrs["split_scheme"],
        traits=_traits(attrs),
        hash=attrs["split_hash"],
        n_train=attrs["n_train"],
        n_validation=attrs["n_validation"],
        scores=attrs.get("fold_scores", []),
        metrics={key.removeprefix(_METRIC): attrs[key] for key in metrics},
        rounds=attrs.get("boosting_rounds", []),
        fit_time=attrs.get("fit_time"),
        score_time=attrs.get("score_time"),
        std_error=attrs.get("score_std_error", attrs.get("fold_half_gap")),
        subsample=part and Subsample(part["train"], part["validation"], part["seed"]),
        subsample_hash=part and part["hash"],
        cut_off=attrs.get("cut_off_rounds", ()),
        train_metrics=attrs.get("fold_train_scores", {}),
        std_fit_time=attrs.get("std_fit_time"),
        std_score_time=attrs.get("std_score_time"),
    )


def train_share(trial: BaseTrial) -> float:
    """Return the share of its fold that a trial trained on, without reading its whole record."""
    part = trial.user_attrs.get("subsample")
    return float(part["train"]) if part and _is_subsample(part) else 1.0


def _traits(attrs: Mapping[str, Any]) -> Traits:
    if "split_traits" in attrs:
        return Traits(**dict.fromkeys(attrs["split_traits"], True))
    # Release 0.1.0 stored no traits, and this is how it read its descriptions.
    name, reshuffled = (
        attrs["split_scheme"].split("(")[0],
        attrs["split_scheme"].endswith("shuffled"),
    )
    partition = not name.endswith(("holdout", "ShuffleSplit"))
    return Traits(reshuffled, reshuffled, partition, in_turns=name == "rotating")


def pinned(trial: BaseTrial) -> int | None:
    """Return the seed that a trial brings along, by pinning or by a retry."""
    seed = trial.user_attrs.get("split_seed")
    if seed is None:
        return None
    if check_integer(f"The split_seed of trial {trial.number}", seed, 0) >= 2**32:
        raise ValueError(f"The split_seed of trial {trial.number} must be below 2**32, got {seed}.")
    return int(seed)


def write_split(
    trial: BaseTrial, split: Split, plan: Plan, format: int, subsample: Subsample | None = None
) -> Split:
    """Record a split, and return the part of it that the trial is to use."""
    used = subsample.apply(split, plan.rows) if subsample else split
    if subsample or ("split_format" in trial.user_attrs and "subsample" in trial.user_attrs):
        trial.set_user_attr("subsample", subsample and vars(subsample) | {"hash": used.hash})
    train, validation = used.folds[0]
    attrs = {
        "split_seed": split.seed,
        "split_scheme": plan.description,
        "split_traits": [name for name, true in vars(plan.traits).items() if true],
        "split_hash": split.hash,
        "n_train": len(train),
        "n_validation": len(validation),
        # Last, so that neither a reader nor a crash ever meets half a record.
        "split_format": format,
    }
    _write(trial, attrs)
    return used


def clear_results(trial: BaseTrial) -> None:
    """Blank what a retry has inherited; Optuna cannot delete an attribute."""
    for key in list(trial.user_attrs):
        if key in _OPTIONAL or key in ("fold_min", "fold_max") or key.startswith(_METRIC):
            trial.set_user_attr(key, None)


def write_results(trial: BaseTrial, results: Sequence[FoldResult]) -> None:
    if not results:
        return
    scores = [result.score for result in results]
    attrs: dict[str, Any] = {
        "fold_scores": scores,
        "fit_time": round(sum(result.fit_time for result in results), 6),
        "score_time": round(sum(result.score_time for result in results), 6),
    }
    if len(scores) > 1:  # numbers, which the dashboard can sort by
        attrs |= {"fold_min": min(scores), "fold_max": max(scores)}
        attrs["score_std_error"] = statistics.stdev(scores) / math.sqrt(len(scores))
        if trial.user_attrs.get("split_format") != 1:
            attrs["std_fit_time"] = round(float(np.std([r.fit_time for r in results])), 6)
            attrs["std_score_time"] = round(float(np.std([r.score_time for r in results])), 6)
    elif results[0].std_error is not None:
        # Useful only pooled over trials, so it does not pose as this trial's standard error.
        released = trial.user_attrs.get("split_format") == 1
        attrs["score_std_error" if released else "fold_half_gap"] = results[0].std_error
    if rounds := [result.rounds for result in results if result.rounds]:
        attrs["boosting_rounds"] = rounds
    if any(cut_off := [result.cut_off or 0 for result in results]):
        attrs["cut_off_rounds"] = cut_off
    if results[0].train_metrics:
        attrs["fold_train_scores"] = {
            name: [v if math.isfinite(v := r.train_metrics[name]) else None for r in results]
            for name in results[0].train_metrics
        }
    for name in results[0].metrics:
        attrs[_METRIC + name] = [
            v if math.isfinite(v := r.metrics[name]) else None for r in results
        ]
    _write(trial, attrs)


def write_values(trial: BaseTrial, params: Mapping[str, Any]) -> None:
    """Store the parameters that Optuna holds only as a quantile, or under a branch's name."""
    for name in sorted(params.keys() - trial.params.keys()):
        value = params[name].item() if isinstance(params[name], np.generic) else params[name]
        plain = isinstance(value, str) or (_is_number(value) and abs(value) < math.inf)
        trial.set_user_attr(_VALUE + name, value if plain else label(value))


def real_value(trial: FrozenTrial, name: str) -> object:
    """Return what `write_values` stored for an estimator's parameter, or None."""
    return trial.user_attrs.get(_VALUE + name)


def write_failure(trial: BaseTrial, reason: str) -> None:
    trial.set_user_attr("failure", reason[:_LONGEST_REASON])


def write_out_of_time(trial: BaseTrial, seconds: float) -> None:
    trial.set_user_attr("out_of_time", round(max(seconds, 1e-3), 3))


def out_of_time(trial: FrozenTrial) -> float:
    """Return the seconds after which a time budget interrupted the trial, or 0."""
    seconds = trial.user_attrs.get("out_of_time")
    return float(seconds) if seconds and _is_size(seconds) else 0.0


def write_worker(trial: BaseTrial, worker: str) -> None:
    trial.set_user_attr("worker", worker)


def worker(trial: FrozenTrial) -> str:
    return str(trial.user_attrs.get("worker", ""))


def run_of(trial: FrozenTrial) -> str:
    """Return what the trials of one call of `fit` have in common, whichever worker ran them."""
    return worker(trial).rpartition(":")[2]


def abandon(storage: BaseStorage, study_name: str, number: int, reason: str, *, died: bool) -> bool:
    """Fail a running trial whose process is gone. Return False if another process was quicker."""
    study_id = storage.get_study_id_from_name(study_name)
    trial_id = storage.get_trial_id_from_study_id_trial_number(study_id, number)
    with contextlib.suppress(RuntimeError):
        storage.set_trial_user_attr(trial_id, "failure", reason)
        if died:
            storage.set_trial_user_attr(trial_id, "process_died", True)
        return storage.set_trial_state_values(trial_id, TrialState.FAIL)
    return False


def died(trial: FrozenTrial) -> bool:
    """Whether its process was found dead, by this package or by a heartbeat."""
    unexplained = interrupted(trial) and not failure(trial)
    return unexplained or trial.user_attrs.get("process_died") is True


def write_stop(study: Study, run: str) -> None:
    study.set_user_attr("reshuffle_stopped", run)


def write_pulse(study: Study) -> None:
    study.set_user_attr("reshuffle_pulse", round(time.time(), 3))


def read_signals(study: Study) -> tuple[object, object]:
    """Return the run that was last stopped, and the latest sign of life from a workers' parent."""
    attrs = study.user_attrs
    return attrs.get("reshuffle_stopped"), attrs.get("reshuffle_pulse")


def write_details(study: Study, digest: str) -> None:
    study.set_user_attr("reshuffle_details", digest)


def details(study: Study) -> object:
    """Return the digest of what a derived name leaves out, if the study has one."""
    return study.user_attrs.get("reshuffle_details")


def failure(trial: BaseTrial) -> str | None:
    reason = trial.user_attrs.get("failure")
    return reason if isinstance(reason, str) and reason else None


def interrupted(trial: FrozenTrial) -> bool:
    """Whether a trial ended for a reason that says nothing about its parameters."""
    # A worker's trial that failed without a reason was failed from outside, as by a heartbeat.
    unexplained = INTERRUPTED if worker(trial) else None
    return trial.state == TrialState.FAIL and (failure(trial) or unexplained) == INTERRUPTED


def has_constraints(trial: FrozenTrial) -> bool:
    if trial.system_attrs and any(key.startswith("constraints") for key in trial.system_attrs):
        return True
    return _SHORTFALLS in trial.user_attrs and "split_format" in trial.user_attrs


def write_constraints(trial: BaseTrial, shortfalls: Mapping[str, float]) -> None:
    trial.set_user_attr(_SHORTFALLS, dict(shortfalls))
    if hasattr(trial, "set_constraint"):  # since Optuna 5
        for name, value in shortfalls.items():
            trial.set_constraint(name, value)


def constraints(trial: FrozenTrial) -> dict[str, float]:
    """Return the trial's constraints by name. It is feasible if none is above zero."""
    own = trial.user_attrs.get(_SHORTFALLS) if "split_format" in trial.user_attrs else None
    if not isinstance(own, dict | None) or not all(map(_is_number, (own or {}).values())):
        raise ValueError(
            f"Trial {trial.number} has a damaged record: its attribute {_SHORTFALLS!r} is {own!r}."
        )
    # Before Optuna 5 there is only the list that a sampler's constraints_func has left.
    listed = {str(i): v for i, v in enumerate(trial.system_attrs.get("constraints") or ())}
    return (own or {}) | getattr(trial, "constraints", listed)


def read_setup(study: Study) -> dict[str, Any] | None:
    attrs = study.user_attrs
    if _SETUP not in attrs:
        return None
    setup, owner = attrs[_SETUP], f"Study {study.study_name!r}"
    if not isinstance(setup, dict):
        raise ValueError(f"{owner} has a damaged or foreign attribute {_SETUP!r}: {setup!r}.")
    _check_format(owner, setup.get("format"))
    if missing := {"rows", "y", "groups", "scheme"} - setup.keys():
        raise ValueError(f"{owner} has a damaged attribute {_SETUP!r}: it lacks {sorted(missing)}.")
    return setup


def objective_names(study: Study) -> list[str] | None:
    names = (read_setup(study) or {}).get(OBJECTIVES)
    return (
        names if _list_of(_is_text)(names) and len(names or ()) == len(study.directions) else None
    )


def check_setup(study: Study, setup: Mapping[str, Any], *, claim: bool) -> int:
    """Return the study's format, or refuse a study whose scores mean something else.

    With `claim`, mark an unmarked one. A study goes on in the format in which it began.
    """
    stored = read_setup(study)
    if stored is None:
        if claim:
            study.set_user_attr(_SETUP, {"format": FORMAT, **setup})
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


def write_answer(study: Study, sentence: str) -> None:
    """The dashboard lists a study's attributes beside its card of the best, and luckiest, trial."""
    study.set_user_attr("reshuffle_answer", sentence)


def write_publisher(study: Study, token: str, figures: Sequence[str]) -> None:
    study.set_user_attr(_PUBLISHED, " ".join([token, *figures]))


def read_publisher(study: Study) -> tuple[str, list[str]]:
    """Return the token of the latest update to begin, if any, and the figures drawn so far."""
    token, *figures = str(study.user_attrs.get(_PUBLISHED) or "").split(" ")
    return token, figures


def _read_result(study: Study, key: str) -> dict[str, Any] | None:
    stored = study.user_attrs.get(key)
    if stored is not None:
        format = stored.get("format") if isinstance(stored, dict) else stored
        _check_format(f"The {key} of study {study.study_name!r}", format)
    return stored if isinstance(stored, dict) else None


def _check_format(owner: str, found: Any) -> None:
    if not _is_count(found) or found < 1:
        raise ValueError(f"{owner} has a damaged or foreign record: its format is {found!r}.")
    if found > FORMAT:
        raise ValueError(
            f"{owner} is stored in format {found}, but this release reads up to format {FORMAT}. "
            "Upgrade optuna_reshuffle."
        )


def _write(trial: BaseTrial, attrs: Mapping[str, Any]) -> None:
    for key, value in attrs.items():
        trial.set_user_attr(key, value)
