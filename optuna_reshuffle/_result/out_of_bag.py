"""The fold models of finished trials: from the cache, or fitted again from their seeds."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from joblib import effective_n_jobs

from optuna_reshuffle._fitting.evaluator import Evaluator
from optuna_reshuffle._resampling.plan import Split
from optuna_reshuffle._resampling.schemes import Fold
from optuna_reshuffle._result.combine import on_columns
from optuna_reshuffle._run.cache import CACHE_BYTES, ModelCache, trial_key
from optuna_reshuffle._run.problem import Problem
from optuna_reshuffle._run.splits import split_of
from optuna_reshuffle._study.history import Entry
from optuna_reshuffle._utils.checks import warn
from optuna_reshuffle._utils.parallel import call_all

_BATCH = 4  # models per worker at a time: more send the data less often, but take more memory


class FoldModel(NamedTuple):
    entry: Entry
    fold: int

    @property
    def cut_off(self) -> int | None:
        return self.entry.record.cut_off_in(self.fold) if self.entry.record else None


def _fit(evaluator: Evaluator, params: Any, fold: Fold, seed: int, cut_off: int | None) -> Any:
    return evaluator.score(params, fold, seed, keep_model=True, cut_off=cut_off)


class Replayer:
    """`n_fits` counts the models that it had to fit."""

    def __init__(self, problem: Problem, n_jobs: int | None) -> None:
        self.problem, self.evaluator, self.n_jobs = problem, problem.evaluator, n_jobs
        # Even with the cache off, a member should not be fitted twice in one call.
        self.cache = problem.cache if problem.cache.max_bytes else ModelCache(CACHE_BYTES)
        self.n_fits = 0
        self._warned = False
        self._drawn: tuple[Entry, Split] | None = None  # the last: a trial's folds come in a row

    def fold(self, model: FoldModel) -> tuple[Fold, int]:
        """Return the rows of a model's fold, and its seed."""
        if self._drawn is None or self._drawn[0] is not model.entry:
            trial, problem = model.entry.trial, self.problem
            self._drawn = model.entry, split_of(trial, problem.plan, problem.format)
        split = self._drawn[1]
        return split.folds[model.fold], split.seed

    def models(self, wanted: Sequence[FoldModel]) -> Iterator[Any]:
        """Yield each model. Only a batch of those that must be fitted is in memory at a time."""
        step = _BATCH * effective_n_jobs(self.n_jobs)
        for start in range(0, len(wanted), step):
            for model, columns in self._batch(wanted[start : start + step]):
                yield on_columns(model, columns) if self.evaluator.data.pairwise else model

    def _batch(self, wanted: Sequence[FoldModel]) -> list[Any]:
        keys = [(trial_key(entry.trial), fold) for entry, fold in wanted]
        fitted = [self.cache.get(key) for key in keys]
        tasks = {
            i: (self.problem.params(model.entry.trial), *self.fold(model), model.cut_off)
            for i, model in enumerate(wanted)
            if fitted[i] is None
        }
        fit = partial(_fit, self.evaluator)
        results = call_all(fit, list(tasks.values()), self.n_jobs) if tasks else []
        self.n_fits += len(tasks)
        for i, result in zip(tasks, results, strict=True):
            if isinstance(result, Exception):
                result.add_note(f"Trial {wanted[i].entry.number} failed when it was replayed.")
                raise result
            self._compare(wanted[i], result.score)
            fitted[i] = result.fitted
            self.cache.put(keys[i], result.fitted, result.score)
        return fitted

    def _compare(self, model: FoldModel, score: float) -> None:
        stored = model.entry.record.scores[model.fold] if model.entry.record else score
        if not (self._warned or math.isclose(score, stored, rel_tol=1e-6, abs_tol=1e-9)):
            self._warned = True
            warn(
                f"Trial {model.entry.number} scored differently when it was fitted again, so this "
                "ensemble may differ from one of the original models. Seed the estimator."
            )
