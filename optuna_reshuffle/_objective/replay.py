"""The fold models of finished trials: from the cache, or fitted again from their seeds."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from joblib import effective_n_jobs

from optuna_reshuffle._fitting.evaluator import Evaluator
from optuna_reshuffle._fitting.layers import on_columns
from optuna_reshuffle._objective.cache import CACHE_BYTES, ModelCache, trial_key
from optuna_reshuffle._objective.problem import Problem
from optuna_reshuffle._objective.splits import split_of
from optuna_reshuffle._resampling.schemes import Indices
from optuna_reshuffle._study.history import Entry
from optuna_reshuffle._utils.checks import warn
from optuna_reshuffle._utils.parallel import call_all

_BATCH = 4  # models per worker at a time: more send the data less often, but take more memory


class FoldModel(NamedTuple):
    entry: Entry
    fold: int


class Replayer:
    """`n_fits` counts the models that it had to fit."""

    def __init__(self, problem: Problem, evaluator: Evaluator, n_jobs: int | None) -> None:
        self.problem, self.evaluator, self.n_jobs = problem, evaluator, n_jobs
        # Even with the cache off, a member should not be fitted twice in one call.
        self.cache = problem.cache if problem.cache.max_bytes else ModelCache(CACHE_BYTES)
        self.n_fits = 0
        self._warned = False

    def models(self, wanted: Sequence[FoldModel]) -> Iterator[tuple[Any, Indices]]:
        """Yield each model and the rows that it held out. Only a batch is in memory at a time."""
        step = _BATCH * effective_n_jobs(self.n_jobs)
        for start in range(0, len(wanted), step):
            yield from self._batch(wanted[start : start + step])

    def _batch(self, wanted: Sequence[FoldModel]) -> Iterator[tuple[Any, Indices]]:
        problem, keys, held_out, tasks, fitted = self.problem, [], [], {}, []
        for i, (entry, fold) in enumerate(wanted):
            split = split_of(entry.trial, problem.plan, problem.format_of(entry.trial))
            keys.append((trial_key(entry.trial), fold))
            held_out.append(split.folds[fold][1])
            fitted.append(self.cache.get(keys[i]))
            if fitted[i] is None:
                tasks[i] = problem.params(entry.trial), split.folds[fold], split.seed
        fit = partial(self.evaluator.score, keep_model=True)
        results = call_all(fit, list(tasks.values()), self.n_jobs) if tasks else []
        self.n_fits += len(tasks)
        for i, result in zip(tasks, results, strict=True):
            if isinstance(result, Exception):
                result.add_note(f"Trial {wanted[i].entry.number} failed when it was replayed.")
                raise result
            self._compare(wanted[i], result.score)
            fitted[i] = result.fitted
            self.cache.put(keys[i], result.fitted, result.score)
        for (model, columns), rows in zip(fitted, held_out, strict=True):
            pairwise = self.evaluator.data.pairwise
            yield on_columns(model, columns) if pairwise else model, np.unique(rows)

    def _compare(self, model: FoldModel, score: float) -> None:
        stored = model.entry.record.scores[model.fold] if model.entry.record else score
        if not (self._warned or math.isclose(score, stored, rel_tol=1e-6, abs_tol=1e-9)):
            self._warned = True
            warn(
                f"Trial {model.entry.number} scored differently when it was fitted again, so this "
                "ensemble may differ from one of the original models. Seed the estimator."
            )
