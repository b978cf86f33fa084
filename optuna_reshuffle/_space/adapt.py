"""Adapt the ready-made spaces to the data: to few rows, a rare class and sample weights.

Stored studies depend on these rules. To change one, add a version to `ready.VERSIONS`.
"""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from optuna.distributions import FloatDistribution, IntDistribution

from optuna_reshuffle._resampling.plan import Plan
from optuna_reshuffle._resampling.schemes import Indices
from optuna_reshuffle._space.ranges import Params, Range, Ranges

_PROBES = 16  # Limits that depend on the folds are taken from this many trials' folds.
# Search up to this share of the largest feasible nu, since the solver fails near it.
_NU_MARGIN = 0.8
# By class: the parameters that the estimator compares with sums of sample weights. `C` multiplies
# the weights instead. The other estimators rescale the weights themselves.
_IN_WEIGHTS = {
    "XGBModel XGBRFClassifier XGBRFRegressor": "min_child_weight reg_alpha alpha reg_lambda lambda",
    "LGBMModel": "reg_alpha lambda_l1 reg_lambda lambda_l2",
    "HistGradientBoostingClassifier HistGradientBoostingRegressor": "l2_regularization",
    "Ridge RidgeClassifier MLPClassifier MLPRegressor": "alpha",
    "SVC SVR NuSVR LinearSVC LinearSVR LogisticRegression": "C",
}


class DataFacts:
    """The facts about the data that ranges depend on. Without a plan, none is known."""

    def __init__(self, plan: Plan | None = None, metadata: Mapping[str, Any] | None = None) -> None:
        given = [v for k, v in (metadata or {}).items() if k.rpartition("__")[2] == "sample_weight"]
        self._plan, self._weights = plan, np.asarray(given[-1], dtype=float) if given else None
        self.may_have_weights = plan is None or bool(given)
        mean = 1.0 if self._weights is None else abs(float(self._weights.mean()))
        self.mean_weight = float(f"{mean:.10g}") or 1.0  # the last digits differ between machines

    @cached_property
    def fewest_rows(self) -> float:
        """The size of the smallest training fold."""
        return min(map(len, self._training_rows()), default=math.inf)

    @cached_property
    def most_nu(self) -> float:
        """NuSVC needs nu <= 2a / (a + b), where a and b are the weights of any two classes."""
        most = 1.0
        if self._plan and (labels := self._plan.rows.labels) is not None:
            for rows in self._training_rows():
                weights = None if self._weights is None else self._weights[rows]
                totals = np.bincount(labels[rows], weights)
                least = totals[totals > 0].min()
                most = min(most, float(2 * least / (least + totals.max())))
        return most

    def _training_rows(self) -> Iterator[Indices]:
        if plan := self._plan:
            for split in (plan.confirmation(0), *map(plan.for_trial, range(_PROBES))):
                yield from (train for train, _ in split.folds)


def adapt(usual: Ranges, family: str, params: Params, facts: DataFacts) -> Ranges:
    """Return the ranges for these data. `family` is the name of the class that chose `usual`."""
    ranges = dict(usual)
    if "max_samples" in ranges and (facts.may_have_weights or _weighs_classes(params)):
        del ranges["max_samples"]  # it is a share of the sum of the weights, not of the rows
    if "n_neighbors" in ranges and facts.fewest_rows < ranges["n_neighbors"].values.high:
        most = int(facts.fewest_rows)
        ranges["n_neighbors"] = Range(IntDistribution(1, most, log=True), min(5, most))
    if family == "NuSVC" and (most_nu := _NU_MARGIN * facts.most_nu) < ranges["nu"].values.high:
        ranges["nu"] = Range(FloatDistribution(min(0.05, most_nu / 10), most_nu))
    if facts.mean_weight != 1:
        ranges |= _in_units_of_weight(ranges, family, params, facts.mean_weight)
    return ranges


def fits_as_given(family: str, params: Params, facts: DataFacts) -> bool:
    """Whether the estimator can be fitted without any value from the space."""
    if family == "NuSVC":
        return bool(params["nu"] < facts.most_nu)
    if family.startswith("KNeighbors"):
        return bool((params["n_neighbors"] or 0) <= facts.fewest_rows)
    kinds = {params.get(name) for name in ("boosting", "boost", "boosting_type")}
    if kinds & {"rf", "random_forest"}:
        # LightGBM's forest must leave out some rows or columns.
        shares = "feature_fraction sub_feature colsample_bytree bagging_fraction subsample"
        bags = params.get("subsample_freq") or params.get("bagging_freq")
        return any((params.get(name) or 1) < 1 for name in shares.split()[: 5 if bags else 3])
    return True


def _weighs_classes(params: Params) -> bool:
    return isinstance(params.get("class_weight"), dict | list)  # "balanced" keeps the sum


def _in_units_of_weight(ranges: Ranges, family: str, params: Params, mean: float) -> Ranges:
    """Return ranges that give the same models as the usual ones do for weights whose mean is 1."""
    names = next((names for key, names in _IN_WEIGHTS.items() if family in key.split()), "")
    scaled = {}
    for name in ranges.keys() & names.split():
        (values, cheap), factor = ranges[name], 1 / mean if name == "C" else mean
        values = FloatDistribution(values.low * factor, values.high * factor, log=True)
        scaled[name] = Range(values, cheap and cheap * factor)
    if family == "LGBMModel" and params.get("min_child_weight") == 1e-3:  # its default
        scaled["min_child_weight"] = Range([1e-3 * mean])
    if family == "CatBoost" and params.get("random_strength") is None:
        scaled["random_strength"] = Range([mean**-0.5])  # it rescales its penalty, but not this
    return scaled
