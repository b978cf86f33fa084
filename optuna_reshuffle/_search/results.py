"""A study as scikit-learn's `cv_results_`."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from optuna import TrialPruned
from optuna.trial import FrozenTrial
from scipy.stats import rankdata

from optuna_reshuffle._selection.results import Selection
from optuna_reshuffle._study.history import History


def cv_results(
    trials: History,
    rebuild: Callable[[FrozenTrial], dict[str, Any]],
    selection: Selection,
    metrics: list[str],
    optimised: str,
    n_splits: int,
) -> dict[str, Any]:
    """Return one row per trial. `metrics` is empty where there is only one, called "score"."""
    stored = [entry.record for entry in trials]
    complete = np.array([entry.complete for entry in trials])
    results: dict[str, Any] = {}
    for name in ("fit_time", "score_time"):
        means = [
            getattr(r, name) / len(r.scores)
            if r and r.scores and getattr(r, name) is not None
            else math.nan
            for r in stored
        ]
        results[f"mean_{name}"] = np.array(means)
        # Trials store only their total time.
        results[f"std_{name}"] = np.full(len(trials), 0.0 if n_splits == 1 else math.nan)

    all_params = [_params(entry.trial, rebuild) for entry in trials]
    for name in dict.fromkeys(name for params in all_params for name in params):
        results[f"param_{name}"] = _column(name, all_params)
    results["params"] = all_params

    row_of = {trial.number: row for row, trial in enumerate(trials)}
    finalists = [row_of[finalist.trial_number] for finalist in selection.finalists]
    for metric in metrics or [optimised]:
        table = np.full((len(trials), n_splits), math.nan)
        for row, record in zip(table, stored, strict=True):
            scores = (
                []
                if record is None
                else record.metrics.get(metric, [])
                if metrics
                else record.scores
            )
            row[: len(scores)] = np.array(scores[:n_splits], dtype=float)
        results |= {f"split{k}_test_{metric}": table[:, k] for k in range(n_splits)}
        means_ = np.where(complete, table.mean(axis=1), math.nan)
        results[f"mean_test_{metric}"] = means_
        results[f"std_test_{metric}"] = np.where(complete, table.std(axis=1), math.nan)
        results[f"rank_test_{metric}"] = _ranks(means_, finalists if metric == optimised else [])

    results["finalist_score"] = np.full(len(trials), math.nan)
    results["finalist_score"][finalists] = [finalist.score for finalist in selection.finalists]
    results["trial_number"] = np.array(list(row_of))
    results["state"] = np.array([entry.trial.state.name for entry in trials])
    return results


def _params(trial: FrozenTrial, rebuild: Callable[[FrozenTrial], dict[str, Any]]) -> dict[str, Any]:
    try:
        return rebuild(trial)
    except (ValueError, TrialPruned):  # it ended before all its parameters were drawn
        return dict(trial.params)


def _column(name: str, all_params: list[dict[str, Any]]) -> Any:
    values = [params[name] for params in all_params if name in params]
    numeric = {type(value) for value in values} in ({int}, {float}, {bool})
    empty = np.zeros(len(all_params), dtype=type(values[0]) if numeric else object)
    column: Any = np.ma.MaskedArray(empty, mask=True)
    for row, params in enumerate(all_params):
        if name in params:
            column.data[row], column.mask[row] = params[name], False
    return column


def _ranks(means: Any, first: list[int]) -> Any:
    """Finalists come first, in their own order, so that rank 1 is `best_index_`."""
    badness = rankdata(np.nan_to_num(-means, nan=math.inf), method="min")
    badness[first] = np.arange(-len(first), 0)
    return rankdata(badness, method="min").astype(np.int32)
