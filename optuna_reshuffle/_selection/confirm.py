"""Spend a budget of fits on folds that all finalists share and that no trial has used."""

import copy
from collections.abc import Mapping, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass
from typing import Any

from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed

from optuna_reshuffle._fitting.evaluator import Evaluator, FoldResult
from optuna_reshuffle._resampling.schemes import Fold

_LEAST_FOLDS = 5
_MOST_FINALISTS = 20
_MOST_ROUNDS = 3  # further partitions of the same rows tell next to nothing new

Outcome = list[FoldResult] | Exception


@dataclass(frozen=True)
class Confirmation:
    evaluator: Evaluator
    budget: int
    n_jobs: int | None

    def layout(self, n_candidates: int) -> tuple[int, list[tuple[int, Fold]]]:
        """Return how many finalists to take and their (seed, fold) pairs, if any are worthwhile."""
        plan = self.evaluator.plan
        most_folds = self.budget // min(n_candidates, 2)
        if (
            most_folds < 2 or not plan.traits.varies
        ):  # with fixed folds, it would only repeat the trials
            return 0, []
        first = plan.confirmation(0)
        # Whole rounds where possible, so that each row counts equally.
        size = min(len(first.folds) * max(_LEAST_FOLDS // len(first.folds), 1), most_folds)
        count = min(n_candidates, self.budget // size, _MOST_FINALISTS)
        size *= min(self.budget // (count * size), _MOST_ROUNDS) if count > 1 else 1
        splits = [first, *map(plan.confirmation, range(1, -(-size // len(first.folds))))]
        return count, [(split.seed, fold) for split in splits for fold in split.folds][:size]

    def run(
        self, all_params: Sequence[Mapping[str, Any]], folds: list[tuple[int, Fold]]
    ) -> list[Outcome]:
        """Return each finalist's results, or the error that ended it."""
        tasks = [(params, fold, seed) for params in all_params for seed, fold in folds]
        # One batch per worker, so that the data travels once.
        workers = min(effective_n_jobs(self.n_jobs), len(tasks))
        jobs = [delayed(_score)(self.evaluator, tasks[w::workers]) for w in range(workers)]
        try:
            batches = Parallel(workers)(jobs)
        except BrokenExecutor:  # a worker died; once may be chance
            batches = Parallel(workers)(jobs)
        flat = [batches[i % workers][i // workers] for i in range(len(tasks))]
        rows = [flat[start : start + len(folds)] for start in range(0, len(flat), len(folds))]
        return [next((r for r in row if isinstance(r, Exception)), row) for row in rows]


def _score(
    evaluator: Evaluator, tasks: list[tuple[Mapping[str, Any], Fold, int]]
) -> list[FoldResult | Exception]:
    results: list[FoldResult | Exception] = []
    for task in tasks:
        try:
            results.append(evaluator.score(*task, keep_outputs=True))
        except Exception as error:
            results.append(_portable(error))
    return results


def _portable(error: Exception) -> Exception:
    """An exception that cannot be rebuilt from its arguments would break the pool of workers."""
    try:
        copy.copy(error)
    except Exception:
        return RuntimeError(repr(error))
    return error
