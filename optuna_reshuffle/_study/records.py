"""What a trial stores: its split, its results, and why it failed."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from optuna.trial import BaseTrial, FrozenTrial, TrialState

from optuna_reshuffle._fitting.task import FoldResult
from optuna_reshuffle._resampling.plan import Plan, Split, Subsample
from optuna_reshuffle._resampling.registry import Traits
from optuna_reshuffle._resampling.schemes import TURNS
from optuna_reshuffle._resampling.together import Together
from optuna_reshuffle._study.formats import (
    check_format,
    is_count,
    is_number,
    is_seed,
    is_size,
    is_text,
    list_of,
)
from optuna_reshuffle._utils.checks import check_integer
from optuna_reshuffle._utils.labels import label

_METRIC = "fold_scores_"
_VALUE = "param_"
_SHORTFALLS = "constraint_shortfalls"
_FIXED = "refit_params"
_SCORES, _LOOP = "scores by rounds", "the loop's own"
INTERRUPTED = "interrupted"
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
    fixed: dict[str, Any] | None = None  # see `write_fixed`
    together: Together = field(default_factory=Together)
    reports: str | None = None  # What the intermediate values are, if the steps are not folds.
    forecast: float | None = None  # What a fit that was pruned would have scored.

    @property
    def n_folds(self) -> int:
        return len(self.scores) or 1

    @property
    def reports_scores(self) -> bool:
        return self.reports == _SCORES

    @property
    def fold_key(self) -> object:
        """A key that is equal for trials that validated on the same rows."""
        return self.seed % TURNS if self.traits.in_blocks else self.hash

    def cut_off_in(self, fold: int) -> int | None:
        """Return the rounds after which a time budget ended this fold's boosting, if it did."""
        return (self.cut_off[fold] if fold < len(self.cut_off) else 0) or None


def _is_subsample(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and all(is_number(value.get(k)) and 0 < value[k] <= 1 for k in ("train", "validation"))
        and is_seed(value.get("seed"))
        and is_text(value.get("hash"))
    )


_is_scores = list_of(lambda value: value is None or is_number(value))
_REQUIRED = {
    "split_seed": is_seed,
    "split_scheme": is_text,
    "split_hash": is_text,
    "n_train": lambda value: is_count(value) and value > 0,
    "n_validation": lambda value: is_count(value) and value > 0,
}
_TRAITS = {
    "split_traits": list_of(lambda name: name in list(vars(Traits()))),
    "split_together": list_of(is_text),
}
_SUBSAMPLE = {"subsample": _is_subsample}
_OPTIONAL = {
    "fold_scores": list_of(lambda value: is_number(value) and math.isfinite(value)),
    "boosting_rounds": list_of(is_count),
    "fit_time": is_size,
    "score_time": is_size,
    "std_fit_time": is_size,
    "std_score_time": is_size,
    "fold_train_scores": lambda value: (
        isinstance(value, dict) and all(map(_is_scores, value.values()))
    ),
    "score_std_error": is_size,
    "fold_half_gap": is_size,
    "failure": is_text,
    "reports": lambda value: value in (_SCORES, _LOOP),
    "forecast_score": lambda value: is_number(value) and math.isfinite(value),
    "out_of_time": is_size,
    "cut_off_rounds": list_of(is_count),
    _FIXED: lambda value: isinstance(value, dict),
}


def read(trial: BaseTrial) -> Record | None:
    """Return the trial's record, or None if it has none."""
    attrs = trial.user_attrs
    if "split_format" not in attrs:
        return None
    # A retry blanks what it inherits with None.
    attrs = {key: value for key, value in attrs.items() if value is not None}
    owner = f"Trial {trial.number}"
    check_format(owner, attrs.get("split_format"))
    metrics = {key: _is_scores for key in attrs if key.startswith(_METRIC)}
    for key, check in (_REQUIRED | _TRAITS | _SUBSAMPLE | _OPTIONAL | metrics).items():
        if not check(attrs[key]) if key in attrs else key in _REQUIRED:
            found = repr(attrs[key]) if key in attrs else "missing"
            raise ValueError(f"{owner} has a damaged record: its attribute {key!r} is {found}.")
    part, traits = attrs.get("subsample"), _traits(attrs)
    together = Together(copies=traits.copies_together, neighbours=traits.in_blocks)
    return Record(
        format=attrs["split_format"],
        seed=attrs["split_seed"],
        scheme=attrs["split_scheme"],
        traits=traits,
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
        fixed=attrs.get(_FIXED),
        together=Together.of(attrs["split_together"]) if "split_together" in attrs else together,
        reports=attrs.get("reports"),
        forecast=attrs.get("forecast_score"),
    )


def rows_key(trial: BaseTrial) -> str:
    """Return a text that differs wherever the rows or the rules of fitting do."""
    attrs = trial.user_attrs
    part = attrs.get("subsample")
    names = "split_seed", "split_hash", "split_format"
    return repr([*map(attrs.get, names), part.get("hash") if isinstance(part, dict) else None])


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
        **({"split_together": words} if format > 3 and (words := plan.together.words()) else {}),
        # Written last, so that a reader ignores a record that is only half written.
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


def write_fixed(trial: BaseTrial, settings: Mapping[str, Any]) -> None:
    """Store what takes the place of early stopping in a refit, unless it holds objects."""
    if all(value is None or isinstance(value, int | float | str) for value in settings.values()):
        trial.set_user_attr(_FIXED, dict(settings))


def fitted_params(trial: FrozenTrial) -> dict[str, Any]:
    """Return the trial's own parameters, with the real rounds of a booster that stopped early."""
    record = read(trial) if _FIXED in trial.user_attrs else None
    return trial.params | ((record and record.fixed) or {})


def write_values(trial: BaseTrial, params: Mapping[str, Any]) -> None:
    """Store the parameters that Optuna holds only as a quantile, or under a branch's name."""
    for name in sorted(params.keys() - trial.params.keys()):
        value = params[name].item() if isinstance(params[name], np.generic) else params[name]
        plain = isinstance(value, str) or (is_number(value) and abs(value) < math.inf)
        trial.set_user_attr(_VALUE + name, value if plain else label(value))


def real_value(trial: FrozenTrial, name: str) -> object:
    """Return what `write_values` stored for an estimator's parameter, or None."""
    return trial.user_attrs.get(_VALUE + name)


def write_reports(trial: BaseTrial, *, of_loop: bool) -> None:
    trial.set_user_attr("reports", _LOOP if of_loop else _SCORES)


def write_forecast(trial: BaseTrial, score: float) -> None:
    trial.set_user_attr("forecast_score", score)


def write_negated(trial: BaseTrial) -> None:
    trial.set_user_attr("negated", True)


def is_negated(trial: BaseTrial) -> bool:
    """Whether its value is minus its score, as in a minimising study."""
    return trial.user_attrs.get("negated") is True and "split_format" in trial.user_attrs


def write_out_of_time(trial: BaseTrial, seconds: float) -> None:
    trial.set_user_attr("out_of_time", round(max(seconds, 1e-3), 3))


def out_of_time(trial: FrozenTrial) -> float:
    """Return the seconds after which a time budget interrupted the trial, or 0."""
    seconds = trial.user_attrs.get("out_of_time")
    return float(seconds) if seconds and is_size(seconds) else 0.0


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
    # Before Optuna 5 there is only the list that a sampler's constraints_func has left.
    listed = {str(i): v for i, v in enumerate(trial.system_attrs.get("constraints") or ())}
    return measured_constraints(trial) | getattr(trial, "constraints", listed)


def measured_constraints(trial: FrozenTrial) -> dict[str, float]:
    """Return the constraints that were scored on the trial's validation rows."""
    own = trial.user_attrs.get(_SHORTFALLS) if "split_format" in trial.user_attrs else None
    if not isinstance(own, dict | None) or not all(map(is_number, (own or {}).values())):
        raise ValueError(
            f"Trial {trial.number} has a damaged record: its attribute {_SHORTFALLS!r} is {own!r}."
        )
    return own or {}


def _write(trial: BaseTrial, attrs: Mapping[str, Any]) -> None:
    for key, value in attrs.items():
        trial.set_user_attr(key, value)


def write_failure(trial: BaseTrial, reason: str) -> None:
    trial.set_user_attr("failure", reason[:_LONGEST_REASON])


def write_worker(trial: BaseTrial, worker: str) -> None:
    trial.set_user_attr("worker", worker)


def worker(trial: FrozenTrial) -> str:
    return str(trial.user_attrs.get("worker", ""))


def run_of(trial: FrozenTrial) -> str:
    """Return what the trials of one call of `fit` have in common, whichever worker ran them."""
    return worker(trial).rpartition(":")[2]


def failure(trial: BaseTrial) -> str | None:
    reason = trial.user_attrs.get("failure")
    return reason if isinstance(reason, str) and reason else None


def interrupted(trial: FrozenTrial) -> bool:
    """Whether a trial ended for a reason that says nothing about its parameters."""
    # A worker's trial that failed without a reason was failed from outside, as by a heartbeat.
    unexplained = INTERRUPTED if worker(trial) else None
    return trial.state == TrialState.FAIL and (failure(trial) or unexplained) == INTERRUPTED
