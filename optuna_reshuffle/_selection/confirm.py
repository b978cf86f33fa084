"""Spend a budget of fits on folds that all finalists share and that no trial has used."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from optuna_reshuffle._resampling.evaluate import Evaluate, FoldResult, median_rounds
from optuna_reshuffle._resampling.plan import Plan
from optuna_reshuffle._resampling.schemes import Fold
from optuna_reshuffle._selection.estimate import Estimate, corrected
from optuna_reshuffle._selection.results import Finalist
from optuna_reshuffle._utils.checks import warn
from optuna_reshuffle._utils.parallel import call_all

_LEAST_FOLDS = 5  # per finalist: more compare finalists better, but leave room for fewer of them
_MOST_FINALISTS = 20  # beyond this, a larger budget buys folds rather than finalists
_MOST_ROUNDS = 3  # further partitions of the same rows tell next to nothing new


@dataclass(frozen=True)
class Confirmation:
    """`order` gets each finalist's results, best first, and orders them for an ensemble."""

    evaluate: Evaluate
    plan: Plan
    budget: int
    n_jobs: int | None
    order: Callable[[list[list[FoldResult]]], list[int]] = lambda results: []

    def layout(self, n_candidates: int) -> tuple[int, list[tuple[int, Fold]]]:
        """Return how many finalists to take and their (seed, fold) pairs, if any are worthwhile."""
        plan, most_folds = self.plan, self.budget // min(n_candidates, 2)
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
        self, finalists: list[Finalist], folds: list[tuple[int, Fold]]
    ) -> tuple[list[Finalist], tuple[int, ...], Estimate]:
        """Return the finalists by rank, their order for an ensemble, and the winner's estimate."""
        tasks = [(f.params, fold, seed) for f in finalists for seed, fold in folds]
        flat, results, errors = call_all(self.evaluate, tasks, self.n_jobs), {}, {}
        for i in range(len(finalists)):
            row = flat[i * len(folds) : (i + 1) * len(folds)]
            if error := next((r for r in row if isinstance(r, Exception)), None):
                errors[finalists[i].trial_number] = error
            else:
                results[i] = row
        for number, error in errors.items():
            if not results:
                error.add_note("Every finalist failed in confirmation. The study is unchanged.")
                raise error
            warn(f"Trial {number} failed in confirmation and is left out: {error!r}")
        # Ties keep the surrogate's order.
        ranks = sorted(results, key=lambda i: -round(np.mean([r.score for r in results[i]]), 12))
        table = np.array([[result.score for result in results[i]] for i in ranks])
        # Pooled, since a few folds say little about any one finalist's noise.
        deviations = table - table.mean(axis=1, keepdims=True)
        variances = deviations.var(axis=0, ddof=1) if len(table) > 1 else deviations**2
        ranked = [
            replace(
                finalists[i],
                score=float(row.mean()),
                std_error=math.sqrt(variances.mean() / (len(folds) - 1)),
                fold_scores=tuple(row.tolist()),
                rounds=median_rounds([result.rounds for result in results[i] if result.rounds]),
            )
            for i, row in zip(ranks, table, strict=True)
        ]
        order = tuple(ranked[i].trial_number for i in self.order([results[i] for i in ranks]))
        train, validation = folds[0][1]
        return ranked, order, corrected(table, len(validation) / len(train))
