"""Open the study of a search, and say what is to run in it."""

import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import optuna
from optuna import Study
from optuna.pruners import BasePruner, NopPruner
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial

from optuna_reshuffle._result.ensemble import EarlyCheck
from optuna_reshuffle._run.grid import Grid, InOrder
from optuna_reshuffle._search.results import Rebuild, fold_lines
from optuna_reshuffle._search.resuming import check_resumable, find_study
from optuna_reshuffle._search.settings import Settings
from optuna_reshuffle._search.stages import Stages
from optuna_reshuffle._space import finite
from optuna_reshuffle._tuning.pruner import ReshufflingPruner
from optuna_reshuffle._workers.job import Job
from optuna_reshuffle._workers.portable import portable
from optuna_reshuffle._workers.storage import open_storage


class Trials:
    """The study, sampler and pruner of one `fit`.

    Attributes:
        covered: The grid, if each of its points is to be tried once.
    """

    def __init__(self, settings: Settings, stages: Stages, fit_params: dict[str, Any]) -> None:
        self._settings, self._stages = settings, stages
        self._grid = grid = self._find_grid()
        self.covered = grid if grid and grid.fits(settings.n_trials) else None
        self._sampler, self._pruner = self._choose_sampler(), self._choose_pruner()
        # Workers need a study's storage, for which Optuna has no public accessor.
        given = settings.study
        self._storage = open_storage(settings.storage) if given is None else given._storage
        self.study = self._open(fit_params)
        stages.check(self.study)

    def job(self, release: Callable[[], None]) -> Job:
        settings, stages, cache = self._settings, self._stages, self._stages.problem.cache
        callbacks = list(settings.callbacks or ())
        if settings.verbose > 2:
            metric = stages.problem.evaluator.scoring.metric
            callbacks.append(partial(_print_folds, stages.problem.space.rebuild, metric))
        if settings.ensemble_size and stages.problem.evaluator.scoring.name is None:
            callbacks.append(EarlyCheck(stages.problem))
        n_trials = settings.n_trials
        if settings.exhaustive:  # a stored study may hold points of an earlier grid
            n_trials = len(self.study.get_trials(deepcopy=False)) + (n_trials or 0)
        return Job(
            stages.trial,
            self._storage,
            self.study.study_name,
            self._sampler,
            self._pruner,
            n_trials,
            settings.verbose,
            math.inf if settings.timeout is None else time.time() + settings.timeout,
            callbacks=callbacks,
            catch=settings.catch,
            go_on=stages.pace.go_on if stages.pace else None,
            export=cache.export,
            absorb=cache.absorb,
            release=release,
            grid=self._grid,
        )

    def _find_grid(self) -> Grid | None:
        settings, problem = self._settings, self._stages.problem
        if settings.exhaustive:
            points = finite.points(problem.space, settings.n_trials or 0)
            if points is None:
                raise ValueError("param_grid is too large to try in full. Pass it as space.")
            return Grid(problem.space, points)
        if self._stages.subsamples:  # a second try would have other rows
            return None
        return Grid.of(problem.space, problem.plan.traits, settings.n_trials)

    def _choose_sampler(self) -> BaseSampler:
        settings = self._settings
        sampler: BaseSampler | None = settings.sampler or getattr(settings.study, "sampler", None)
        if sampler is not None:
            return portable(sampler)
        # Where the clock may end the search early, promising points should come first.
        if self.covered and settings.timeout is None and settings.time_budget is None:
            return InOrder(self.covered.points)
        return self._stages.sampler(settings.seed)

    def _choose_pruner(self) -> BasePruner:
        pruner: BasePruner | None = self._settings.pruner
        if pruner is not None:
            return portable(pruner)
        # Pruning buys no further point of a covered grid, and a callable refit needs every mean.
        return (
            NopPruner() if self.covered or callable(self._settings.refit) else ReshufflingPruner()
        )

    def _open(self, fit_params: dict[str, Any]) -> Study:
        settings = self._settings
        create = partial(
            optuna.create_study,
            storage=self._storage,
            sampler=self._sampler,
            pruner=self._pruner,
            direction="maximize",
            load_if_exists=True,
        )
        if settings.storage is not None and not settings.study_name:
            return find_study(create, settings, self._stages, fit_params)
        name = settings.study_name or type(settings.estimator).__name__
        study: Study = settings.study or create(study_name=name)
        check_resumable(study, settings, self._stages)
        return study


def _print_folds(rebuild: Rebuild, metric: str, study: Study, trial: FrozenTrial) -> None:
    for line in fold_lines(trial, rebuild, metric):
        print(line)
