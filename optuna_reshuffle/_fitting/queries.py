"""A ranker's queries: each library names them differently, and all want their rows together."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.validation import has_fit_parameter

from optuna_reshuffle._fitting.models import library
from optuna_reshuffle._resampling.plan import Plan
from optuna_reshuffle._resampling.schemes import Indices, encode
from optuna_reshuffle._utils.checks import warn

_IDS = ("qid", "group_id")  # one per row, in XGBoost and CatBoost
_SIZES = "group"  # one per query, in LightGBM and XGBoost


class Queries:
    """The query of each row, as the fit parameter `key` gives it."""

    def __init__(self, key: str, values: Any, n: int) -> None:
        self.key, self._by_size = key, key.rpartition("__")[2] == _SIZES
        values = np.asarray(values)
        if self._by_size and values.dtype.kind in "iuf" and values.sum() == n:
            self.codes = np.repeat(np.arange(len(values)), values.astype(int))
        elif not self._by_size and values.shape == (n,):
            self.codes = encode(values)
        else:
            need = "the queries' sizes, which add up to" if self._by_size else "one id for each of"
            raise ValueError(f"The fit parameter {key!r} must hold {need} the {n} rows.")

    @classmethod
    def among(cls, metadata: Mapping[str, Any], n: int, booster: Any) -> "Queries | None":
        for key, values in metadata.items():
            name = key.rpartition("__")[2]
            known = name in (*_IDS, _SIZES) and values is not None
            if known and library(booster) and has_fit_parameter(booster, name):
                return cls(key, values, n)
        return None

    def sizes(self, rows: Indices) -> dict[str, Any]:
        """Return the fit parameter for these sorted rows, unless slicing it is enough."""
        if not self._by_size:
            return {}
        return {self.key: np.unique(self.codes[rows], return_counts=True)[1]}

    def kept_whole(self, plan: Plan) -> Plan:
        """Return a plan that cuts stopping rows between queries. Warn if its folds do not."""
        folds = plan.for_trial(0).folds
        if any(np.isin(self.codes[held], self.codes[train]).any() for train, held in folds):
            warn(
                f"The queries in {self.key!r} have rows on both sides of a split. To keep them "
                "whole, pass each row's query as groups= too."
            )
        if plan.rows.group_values is None:
            plan = copy.copy(plan)
            plan.rows = replace(plan.rows, groups=self.codes)
        return plan


def weights_per_query(arguments: dict[str, Any]) -> dict[str, Any]:
    """XGBoost weighs queries, not rows. Return its arguments with one weight for each."""
    sizes: Any = arguments.get(_SIZES)
    if (ids := arguments.get("qid")) is not None:
        sizes = np.unique(np.asarray(ids), return_counts=True)[1]
    weights = arguments.get("sample_weight")
    if weights is None or sizes is None or len(weights) != np.sum(sizes):
        return arguments
    first = np.asarray(weights)[np.cumsum(sizes) - sizes]
    if not np.array_equal(np.repeat(first, sizes), weights):
        raise ValueError("XGBoost weighs whole queries: give all rows of one the same weight.")
    return arguments | {"sample_weight": first}
