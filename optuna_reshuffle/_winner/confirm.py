"""Spend a budget of fits on folds that all finalists share and that no trial has used."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from optuna_reshuffle._fitting.task import FitAll, FoldResult, OutOfTime, Task, median_rounds
from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._resampling.plan import Plan, Split, Subsample
from optuna_reshuffle._resampling.schemes import Fold, Indices
from optuna_reshuffle._utils.checks import check_integer, warn
from optuna_reshuffle._utils.units import rounded
from optuna_reshuffle._winner.estimate import ScoreTable
from optuna_reshuffle._winner.feasible import likeliest, log_chances_on_folds
from optuna_reshuffle._winner.result import Finalist

_LEAST_FOLDS = 5  # Each finalist gets this many folds. More would leave room for fewer finalists.
_MOST_FINALISTS = 20  # Beyond this many finalists, a larger budget buys more folds.
_MOST_ROUNDS = 3  # Further partitions of the same rows would tell next to nothing new.
# Confirmation may end early only once each finalist is scored on this many rows. With fewer, fits
# are cheap, and an ensemble's members are better chosen on all folds.
_LEAST_ROWS = 1000
# Confirmation ends once further folds would gain less than this share of the score's standard
# error. A higher value saves fits, but more often misses a slightly better finalist.
_MARGIN = 0.25

Folds: TypeAlias = Sequence[tuple[int, Fold]]  # each with its seed


class Confirmed(NamedTuple):
    finalists: list[Finalist]  # best first
    table: ScoreTable  # of the folds that all of them were scored on
    ensemble_order: tuple[int, ...]
    n_fits: int
    notes: list[str]


@dataclass(frozen=True)
class Confirmation:
    """Scores finalists with at most `budget` fits.

    For an average of finalists, `predicted` picks the rows of a fold whose predictions are kept,
    and `order` ranks the finalists by their results.
    """

    fit_all: FitAll
    plan: Plan
    budget: int
    sign: int = 1
    untuned: Mapping[str, Any] | None = None  # parameters to compare the winner with
    predicted: Callable[[Indices], Indices | None] = lambda rows: None
    order: Callable[[list[list[FoldResult]]], list[int]] = lambda results: []
    least: Mapping[str, float] = field(default_factory=dict)  # constraints on results' metrics
    train_share: float = 1.0  # of each fold, where the trials trained on subsamples

    def __post_init__(self) -> None:
        check_integer("confirm_fits", self.budget, 0)
        # Two finalists and the baseline on two folds, or the winner and the baseline on fixed ones.
        needed = 6 if self.plan.traits.varies else 2 * self.plan.folds_per_trial
        if self.untuned is not None and self.budget < needed:
            raise ValueError(f"baseline needs confirm_fits={needed} or more, got {self.budget}.")

    def layout(self, n_candidates: int) -> tuple[int, Folds]:
        """Return how many finalists to take and their folds, if any are worthwhile."""
        plan, extra = self.plan, self.untuned is not None
        most_folds = self.budget // (min(n_candidates, 2) + extra)
        if most_folds < 2 or not plan.traits.varies:  # fixed folds would only repeat the trials
            return 0, []
        first = plan.confirmation(0)
        # Whole rounds where possible, so that each row counts equally.
        size = min(len(first.folds) * max(_LEAST_FOLDS // len(first.folds), 1), most_folds)
        count = min(n_candidates, self.budget // size - extra, _MOST_FINALISTS)
        size *= min(self.budget // ((count + extra) * size), _MOST_ROUNDS) if count > 1 else 1
        splits = [first, *map(plan.confirmation, range(1, -(-size // len(first.folds))))]
        return count, [pair for split in splits for pair in self._folds(split)][:size]

    def run(self, finalists: list[Finalist], folds: Folds, std_error: float) -> Confirmed:
        """Score all finalists until the winner is settled, and the winner on a whole round.

        `std_error` is the search's estimate of the score's standard error.
        """
        results: dict[int, list[FoldResult]] = {i: [] for i in range(len(finalists))}
        rows = np.cumsum([len(validation) for _, (_, validation) in folds])
        first = min(max(int(np.searchsorted(rows, _LEAST_ROWS)) + 1, 2), len(folds))
        n_fits = 0
        if self.least:  # Constraints use all folds, since each one narrows their error.
            first, n_fits = len(folds), self._extend(finalists, results, list(results), folds)
            finalists = self._drop_infeasible(finalists, results, validation_share(folds))
        for done in range(first, len(folds) + 1):
            n_fits += self._extend(finalists, results, list(results), folds[:done])
            ranks, table = self._rank(results, done)
            error = table.fold_noise / 2 if math.isnan(std_error) else std_error
            if table.at_stake(len(folds)) <= _MARGIN * error:
                break
        # The winner's own score and error need more folds than the choice did.
        while len(results[ranks[0]]) < min(_LEAST_FOLDS, len(folds)):
            n_fits += self._extend(finalists, results, ranks[:1], folds[:_LEAST_FOLDS])
            ranks, table = self._rank(results, done)
        # The winner may have more folds. Shift all scores by how much easier those are.
        ease = self._signed(results[ranks[0]]).mean() - table.scores[0].mean()
        ranked = [
            _with_results(finalists[i], results[i], self.sign * (row.mean() + ease), error)
            for i, row, error in zip(ranks, table.scores, table.errors, strict=True)
        ]
        order = self.order([results[i][:done] for i in ranks])
        notes = [
            f"The winner's {name} was the same on every fold, which understates the doubt about it."
            for name in self.least
            if len({result.metrics[name] for result in results[ranks[0]]}) == 1
        ]
        numbers = tuple(ranked[i].trial_number for i in order)
        return Confirmed(ranked, table, numbers, n_fits, notes)

    def fixed_folds(self) -> Folds:
        return self._folds(self.plan.for_trial(0))

    def _folds(self, split: Split) -> Folds:
        if self.train_share < 1 and (part := Subsample.of(self.plan, self.train_share, split.seed)):
            split = part.apply(split, self.plan.rows)
        return [(split.seed, fold) for fold in split.folds]

    def scores_of(self, params: Mapping[str, Any], folds: Folds) -> tuple[Array, list[str]]:
        """Return the signed scores, and the constraints that their means break."""
        results = list[Any](self.fit_all(Task(params, *fold, seed) for seed, fold in folds))
        if error := _first_error(results):
            raise error
        means = {name: np.mean([r.metrics[name] for r in results]) for name in self.least}
        return self._signed(results), [k for k, least in self.least.items() if means[k] < least]

    def _extend(
        self,
        finalists: list[Finalist],
        results: dict[int, list[FoldResult]],
        which: list[int],
        folds: Folds,
    ) -> int:
        """Score these finalists on the folds that they lack, and drop any that fails."""
        missing = [(i, *pair) for i in which for pair in folds[len(results[i]) :]]
        tasks = [
            Task(
                finalists[i].params,
                *fold,
                seed,
                predict=self.predicted(fold[1]),
                all_methods=True,
                number=finalists[i].trial_number,
            )
            for i, seed, fold in missing
        ]
        for (i, *_), result in zip(missing, list[Any](self.fit_all(tasks)), strict=True):
            if isinstance(result, OutOfTime):
                raise result
            results[i].append(result)
        errors = {i: error for i in which if (error := _first_error(results[i]))}
        everyone = len(errors) == len(results)
        for i, error in errors.items():
            if everyone:
                error.add_note("Every finalist failed in confirmation. The study is unchanged.")
                raise error
            number = finalists[i].trial_number
            warn(f"Trial {number} failed in confirmation and is left out: {error!r}")
            del results[i]
        return len(tasks)

    def _drop_infeasible(
        self, finalists: list[Finalist], results: dict[int, list[FoldResult]], share: float
    ) -> list[Finalist]:
        """Drop unlikely finalists from `results`, and return all with updated chances."""
        finalists = list(finalists)
        logs = np.log([finalists[i].chance_feasible or 1e-300 for i in results])
        for name, least in self.least.items():
            scores = np.array([[r.metrics[name] for r in row] for row in results.values()])
            logs += log_chances_on_folds(scores - least, share)
        for i, log, keep in zip(list(results), logs, likeliest(logs), strict=True):
            finalists[i] = replace(finalists[i], chance_feasible=math.exp(log))
            if not keep:
                del results[i]
        return finalists

    def _rank(
        self, results: dict[int, list[FoldResult]], done: int
    ) -> tuple[list[int], ScoreTable]:
        scores = np.array([self._signed(row[:done]) for row in results.values()])
        order = np.argsort(-rounded(scores.mean(axis=1)), kind="stable")  # ties keep their order
        return [list(results)[i] for i in order], ScoreTable(scores[order])

    def _signed(self, results: Sequence[FoldResult]) -> Array:
        return np.array([self.sign * result.score for result in results])


def validation_share(folds: Folds) -> float:
    """Return the number of validation rows per training row."""
    train, validation = folds[0][1]
    return len(validation) / len(train)


def _first_error(results: Sequence[object]) -> Exception | None:
    return next((result for result in results if isinstance(result, Exception)), None)


def _with_results(
    finalist: Finalist, results: list[FoldResult], score: float, error: float
) -> Finalist:
    return replace(
        finalist,
        score=float(score),
        std_error=error,
        fold_scores=tuple(result.score for result in results),
        rounds=median_rounds([result.rounds for result in results if result.rounds]),
        metrics={k: float(np.mean([r.metrics[k] for r in results])) for k in results[0].metrics},
    )
