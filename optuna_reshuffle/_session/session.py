"""`Session`: the study, workers and clock of one `fit`, and the stages that it goes through."""

import contextlib
import copy
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import optuna
from optuna import Study
from optuna.pruners import BasePruner
from optuna.storages import BaseStorage, InMemoryStorage
from optuna.trial import TrialState

from optuna_reshuffle._ensemble.build import build_ensemble
from optuna_reshuffle._ensemble.candidates import EnsembleOptions
from optuna_reshuffle._ensemble.ensemble import Ensemble
from optuna_reshuffle._ensemble.refit import RefitPlan, refit_members
from optuna_reshuffle._ensemble.stored import save_ensemble
from optuna_reshuffle._fitting.task import FitAll
from optuna_reshuffle._run.budget import Budget
from optuna_reshuffle._run.mirror import Mirror
from optuna_reshuffle._run.run import Pace, Run, RunOptions
from optuna_reshuffle._run.storage import open_storage
from optuna_reshuffle._run.workers import Limits, Workers
from optuna_reshuffle._session.holder import ClosedStorage, detached
from optuna_reshuffle._session.progress import Progress, quiet
from optuna_reshuffle._session.resuming import Naming, check_resumable, find_study
from optuna_reshuffle._session.settings import Settings
from optuna_reshuffle._study import study_records
from optuna_reshuffle._summary.in_use import in_use, save_in_use
from optuna_reshuffle._summary.notes import scale_of
from optuna_reshuffle._summary.trend import Trend
from optuna_reshuffle._utils.checks import warn

# Private attributes that an earlier `fit` may have set.
_FITTED = "_snapshot", "_columns", "_earlier"
_TOLERANCE = 1.1  # Users are told if a search takes more than this many times its budget.
_SHORT_BUDGET = 5  # A budget of fewer seconds cannot afford to wait for a process to start.
_SLACK = 3  # A fit after the trials may take this many times `trial_timeout`, on its further rows.


class Session:
    """Its stages are `open`, `run_trials`, `build_ensemble` or a winner's, and `save`.

    It sets the fitted attributes of `owner`, each as soon as it is known. `earlier` is the study of
    an earlier `fit` that is known to be of the same problem. `joining` is as for `Workers`.

    Attributes:
        budget: The clock. Its problem holds the trials' models, and after `open` is the study's.
        storage: Where the study is kept, or None if the user has passed a study.
        study: The study to work on. Where `owner.study_` is stored, this one mirrors it.
    """

    storage: BaseStorage | None = None
    study: Study
    workers: Workers
    progress: Progress

    def __init__(
        self,
        owner: Any,
        settings: Settings,
        budget: Budget,
        *,
        earlier: Study | None = None,
        joining: bool = False,
    ) -> None:
        self._earlier, self._joining = earlier, joining
        self.owner, self.settings, self.budget = owner, settings, budget
        self._mirror: Mirror | None = None

    @contextlib.contextmanager
    def open(self, naming: Naming, pruner: BasePruner, *, of_winner: bool) -> Iterator[None]:
        """Find the study, and start the workers and the progress bar. `of_winner` is the bar's."""
        owner, settings = self.owner, self.settings
        for name in [name for name in vars(owner) if name.endswith("_") or name in _FITTED]:
            delattr(owner, name)  # an interrupted fit must not leave the previous one's results
        with quiet if settings.verbose < 2 else contextlib.nullcontext():
            owner.study_ = self.study = self._find_study(naming, pruner)
            budget = self.budget = _for_study(self.budget, self.study, settings)
            if self.storage is not None and not isinstance(self.storage, InMemoryStorage):
                name, self._mirror = (
                    self.study.study_name,
                    Mirror(self.storage, self.study.study_name),
                )
                self.study = optuna.load_study(study_name=name, storage=self._mirror, pruner=pruner)
            self.progress = Progress(
                settings.verbose,
                budget.start,
                settings.time_budget,
                of_winner,
                scale_of(budget.problem),
            )
            with self._workers() as self.workers, self.progress:
                yield
            if self._mirror:
                owner._snapshot = detached(owner.study_, trials_from=self.study)
        if self._mirror and (missing := self._mirror.flush()):
            lacking = ", ".join(missing)
            warn(f"The database is down, so it lacks {lacking}. The search itself is whole.")
        if (spent := time.monotonic() - budget.start) > _TOLERANCE * budget.seconds:
            warn(
                f"The search took {spent:.3g} s, more than time_budget={budget.seconds:g}: there "
                "was no result sooner. Allow more time, or offer cheaper configurations."
            )

    def run_trials(self, pace: Pace, options: RunOptions, total: int | None) -> None:
        """Run trials for as long as `pace` has a next step. The progress bar counts to `total`."""
        follow = partial(self.progress.follow, total)
        follow(self.study)
        options = replace(options, callbacks=[follow, *options.callbacks])
        try:
            Run(self.budget.problem, self.study, self._mirror, self.workers, pace, options).run()
        finally:
            if self.settings.study is None:  # a copy leaves behind what holds the data
                self.owner.study_.sampler = copy.copy(options.sampler)

    def fit_all(self, deadline: float = math.inf, *, local: bool = False) -> FitAll:
        """Return what runs the fits of a later stage. With `local`, they wait for no cluster."""
        limits = Limits(
            deadline, timeout=_SLACK * self.workers.timeout, local=local, here=self.workers.joining
        )
        return partial(self.workers.run_all, limits=limits)

    def detach(self) -> None:
        """Go on with a copy of the user's own study, so that the result outlasts its database."""
        if self.settings.study is not None:
            self.study = self.owner._snapshot = detached(self.study)

    def build_ensemble(self, options: EnsembleOptions, plan: RefitPlan) -> Ensemble:
        def refit(members: Sequence[Any]) -> Any:
            if plan.wanted:
                self.progress.stage("refit")
            return refit_members(plan, self.workers, members)

        self.progress.stage("ensemble")
        size, fit_all = self.settings.ensemble_size, self.fit_all(local=self.budget.timed)
        return build_ensemble(self.budget.problem, self.study, size, fit_all, refit, options)

    def save(
        self,
        ensemble: Ensemble | None,
        curve: Sequence[tuple[float, float]] = (),
        trend: Trend | None = None,
    ) -> None:
        """Hand over the ensemble, if there is one, and store what describes the result.

        `curve` is the expected score after so many seconds.
        """
        owner = self.owner
        if ensemble is not None:
            owner.ensemble_, owner.best_estimator_ = ensemble, ensemble.model
            owner.best_score_ = ensemble.score
        self.progress.stage("done", ensemble)

        def store(study: Study) -> None:
            save_ensemble(study, ensemble)
            save_in_use(study, in_use(owner))
            study_records.add_times(study, self.progress.seconds, curve, trend)

        store(self.study)
        if self.settings.study is not None:
            try:
                store(self.settings.study)
            except Exception as error:
                warn(f"The search is whole, but its study could not store the result: {error!r}")

    def _find_study(self, naming: Naming, pruner: BasePruner) -> Study:
        settings, study = self.settings, self.settings.study
        if study is None:
            closed = isinstance(settings.storage, ClosedStorage)
            self.storage = settings.storage.open() if closed else open_storage(settings.storage)
            options = {"pruner": pruner, "direction": "maximize", "load_if_exists": True}
            create = partial(optuna.create_study, storage=self.storage, **options)  # type: ignore[arg-type]
            if self._earlier is not None:
                stored = settings.storage is not None
                return create(study_name=self._earlier.study_name) if stored else self._earlier
            if settings.storage is not None and not settings.study_name:
                return find_study(create, settings, self.budget, naming)
            study = create(study_name=settings.study_name or naming.prefix)
        check_resumable(study, settings, self.budget)
        return study  # type: ignore[no-any-return]

    def _workers(self) -> Workers:
        problem, unfinished = (
            self.budget.problem,
            self.study.get_trials(False, [TrialState.RUNNING]),
        )
        return Workers(
            problem.evaluator,
            self.settings.n_jobs,
            problem.learner.keeps_time,
            timeout=self.settings.trial_timeout or math.inf,
            isolate=any(trial.params for trial in unfinished),  # one may have killed its script
            eager=self.budget.seconds < _SHORT_BUDGET,
            joining=self._joining,
        )


def _for_study(budget: Budget, study: Study, settings: Settings) -> Budget:
    """A study goes on in its stored format, and the first has no subsamples."""
    problem = budget.problem.of_study(study)
    if problem.format == 1 and min(budget.shares) < 1 and settings.subsample is not None:
        raise ValueError(
            f"Study {study.study_name!r} was begun by release 0.1.0, which cannot replay "
            "subsamples. Use a new study_name, or leave subsample out."
        )
    return replace(budget, problem=problem, shares=budget.shares if problem.format > 1 else [1.0])
