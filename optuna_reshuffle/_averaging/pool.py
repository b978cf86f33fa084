"""The models that trials fitted, and their raw predictions on the rows that they held out.

Both come from the cache, or else from fitting the fold again from its seed.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from optuna_reshuffle._fitting.outputs import Outputs
from optuna_reshuffle._fitting.task import FitAll, Fitted, FoldResult, Task
from optuna_reshuffle._run.cache import CACHE_BYTES, Cache, trial_key
from optuna_reshuffle._run.problem import Problem
from optuna_reshuffle._run.splits import split_of
from optuna_reshuffle._run.trial import same_score
from optuna_reshuffle._study.history import Entry
from optuna_reshuffle._utils.checks import warn


class FoldModel(NamedTuple):
    """The model that a trial fitted on one of its folds."""

    entry: Entry
    fold: int

    @property
    def key(self) -> tuple[object, int]:
        return trial_key(self.entry.trial), self.fold


class ModelPool:
    """`n_fits` counts the models that had to be fitted again."""

    def __init__(self, problem: Problem, fit_all: FitAll) -> None:
        self.problem, self._fit_all, self.n_fits = problem, fit_all, 0
        # Even with the cache off, a member should not be fitted twice in one call.
        self._cache = problem.cache if problem.cache.max_bytes else Cache(CACHE_BYTES)
        self._outputs: dict[FoldModel, Outputs] = {}
        self._all_methods = self._warned = False

    def outputs(self, models: Sequence[FoldModel]) -> list[Outputs]:
        """Return each model's predictions: by the first method that gives its labels."""
        missing = []
        for model in (model for model in models if model not in self._outputs):
            if not self._all_methods and (outputs := self._cache.outputs.get(model.key)):
                self._outputs[model] = outputs
            elif fitted := self._cache.models.get(model.key):
                self._outputs[model] = self._predict(model, fitted)
            else:
                missing.append(model)
        for model, result in zip(missing, self._replay(missing), strict=True):
            assert result.fitted is not None
            self._outputs[model] = result.outputs or self._predict(model, result.fitted)
        return [self._outputs[model] for model in models]

    def widen(self) -> bool:
        """From now on give both probabilities and margins. Return False if that is so already."""
        if self._all_methods:
            return False
        self._outputs, self._all_methods = {}, True
        return True

    def fitted(self, models: Sequence[FoldModel]) -> list[Fitted]:
        found = {model: self._cache.models.get(model.key) for model in models}
        missing = [model for model in models if found[model] is None]
        found |= {
            m: result.fitted for m, result in zip(missing, self._replay(missing), strict=True)
        }
        return [found[model] for model in models]

    def task(self, model: FoldModel) -> Task:
        problem, (entry, fold) = self.problem, model
        split = split_of(entry.trial, problem.plan, problem.format)
        return Task(
            problem.params(entry.trial),
            *split.folds[fold],
            split.seed,
            cut_off=entry.record.cut_off_in(fold) if entry.record else None,
            number=entry.number,
            keep_model=True,
            predict=problem.held_out(split, fold),
            all_methods=self._all_methods,
        )

    def _predict(self, model: FoldModel, fitted: Fitted) -> Outputs:
        rows = self.task(model).predict
        assert rows is not None
        outputs: Outputs = self.problem.evaluator.outputs(fitted, rows, self._all_methods)
        return outputs

    def _replay(self, models: Sequence[FoldModel]) -> Iterator[FoldResult]:
        for model, result in zip(models, self._fit_all(map(self.task, models)), strict=True):
            entry = model.entry
            if isinstance(result, Exception):
                result.add_note(f"Trial {entry.number} failed when it was replayed.")
                raise result
            stored = entry.record.scores[model.fold] if entry.record else result.score
            if not (self._warned or same_score(result.score, stored)):
                self._warned = True
                warn(
                    f"Trial {entry.number} scored differently when it was fitted again, so this "
                    "ensemble may differ from one of the original models. Seed the estimator."
                )
            self.n_fits += 1
            self._cache.models.put(model.key, result.fitted, result.score)
            yield result
