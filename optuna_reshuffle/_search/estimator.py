"""`ReshufflingSearchCV`."""

import math
import numbers
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
import optuna
from optuna.pruners import BasePruner, NopPruner
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial
from sklearn.metrics import check_scoring
from sklearn.model_selection import GroupKFold
from sklearn.utils import check_random_state, column_or_1d, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.metaestimators import available_if

from optuna_reshuffle._fitting.averaging import check_averaging
from optuna_reshuffle._fitting.models import configure
from optuna_reshuffle._fitting.scoring import Scoring
from optuna_reshuffle._objective.cache import CACHE_BYTES
from optuna_reshuffle._objective.ensemble import check_ensemble
from optuna_reshuffle._objective.problem import Problem
from optuna_reshuffle._objective.winner import confirmation_of
from optuna_reshuffle._search.copying import Copying
from optuna_reshuffle._search.forwarding import Forwarding
from optuna_reshuffle._search.results import cv_results
from optuna_reshuffle._search.resuming import check_resumable, find_study
from optuna_reshuffle._search.stages import Stages
from optuna_reshuffle._study import records
from optuna_reshuffle._study.history import History
from optuna_reshuffle._tuning.pruner import ReshufflingPruner
from optuna_reshuffle._utils.checks import check_integer, check_positive, warn
from optuna_reshuffle._workers.grid import Grid
from optuna_reshuffle._workers.job import Job
from optuna_reshuffle._workers.limit import TimeLimit
from optuna_reshuffle._workers.pool import run
from optuna_reshuffle._workers.portable import portable
from optuna_reshuffle._workers.progress import Progress, logging_level
from optuna_reshuffle._workers.storage import open_storage


class ReshufflingSearchCV(Copying, Forwarding):
    """Search on reshuffled splits, confirm the finalists and refit, as one estimator.

    Args:
        estimator: Any scikit-learn-compatible estimator or Pipeline.
        space: As for `ReshufflingObjective`; `RandomizedSearchCV`'s distributions work too.
        n_trials: The number of trials. With a storage, the total over all calls of `fit`.
            On fixed folds, a finite space ends the search once each point has been tried.
            None leaves the end to `time_budget` or `timeout`.
        confirm_fits: The most fits to spend on the finalists; none if `cv` cannot be reshuffled.
        cv: As for `ReshufflingObjective`. The default costs one fit per trial, like a holdout.
        reshuffle: False gives every trial the same splits.
        scoring: One scorer, or a list or dict of them.
        top_k: Make `best_estimator_` an average of this many finalists, or of all if there
            are fewer.
        ensemble_size: Make `best_estimator_` an average of up to this many of the trials' own
            models, as `ReshufflingObjective.ensemble` does. Nothing is refitted then.
        baseline: Also score the untuned estimator; `selection_.gain` says whether tuning helped.
        sampler: By default `GPEISampler`, or with `time_budget` one that also learns the costs.
        pruner: By default `ReshufflingPruner`, which matters only with several folds.
        storage: A database URL, the path of a journal file, or an Optuna storage.
        study_name: By default derived from the data and the settings, so that the same search
            resumes and a different one, such as another outer fold, gets its own study.
        time_budget: The seconds for the whole of `fit`. It is kept to within 10% if a cheap fit
            takes under a fifth of it. Results then depend on timing, and not only on the seed.
        subsample: A share or a number of rows: each trial draws that many afresh. `"auto"` starts
            with few and grows to all, which is also what None means with `time_budget`.
        timeout: Start no trial after this many seconds. Confirmation and refit still follow.
        trial_timeout: Fail a trial whose fits take more than this many seconds, and go on. Fits
            then run in a process of their own, which holds a copy of the data.
        n_jobs: The number of joblib workers, for trials and for confirmation. With several,
            proposals depend on timing, so `random_state` does not fix the result.
        refit: Whether to fit `best_estimator_`. With several scorers, the one to optimise.
        random_state: Seeds the splits and the default sampler. None draws a seed, except with a
            storage, where it means 0 so that all workers and later fits agree.
        verbose: 1 shows a progress bar, and 2 also Optuna's log.
        early_stopping: As for `ReshufflingObjective`.
        callbacks: Functions `(study, trial)` to call after each trial, as in `study.optimize`.
            They may call `study.stop()`. With `n_jobs`, each worker process calls its own copies.

    Attributes:
        best_params_: The winner's parameters.
        best_score_: Its score, corrected for selection. It is no entry of `cv_results_`.
            With `ensemble_size`, the ensemble's score.
        best_index_: Its row in `cv_results_`.
        best_estimator_: The winner, or the average of `top_k` finalists, fitted on all rows;
            or the ensemble's model.
        ensemble_: The `Ensemble`, with `ensemble_size`.
        selection_: The `Selection`, with the standard error and the finalists.
        study_: The Optuna study. It is set first, and so survives an interruption or an error.
        cv_results_: One row per trial. Finalists rank first; pruned and failed trials have no mean.
        scorer_: The scorer, or a dict of them.
        multimetric_: Whether there are several scorers.
        n_splits_: The number of folds in a trial.
        refit_time_: The seconds that refitting took.

    Example:
        >>> search = ReshufflingSearchCV(SVC(), {"C": loguniform(0.1, 100)}, n_trials=5)
        >>> labels = search.fit(X, y).predict(X)
    """

    def __init__(
        self,
        estimator: Any,
        space: Any,
        *,
        n_trials: int | None = 50,
        confirm_fits: int = 50,
        cv: Any = "rotating",
        reshuffle: bool = True,
        scoring: Any = None,
        top_k: int = 1,
        ensemble_size: int | None = None,
        baseline: bool = False,
        sampler: BaseSampler | None = None,
        pruner: BasePruner | None = None,
        storage: Any = None,
        study_name: str | None = None,
        time_budget: float | None = None,
        subsample: float | str | None = None,
        timeout: float | None = None,
        trial_timeout: float | None = None,
        n_jobs: int | None = None,
        refit: bool | str = True,
        random_state: Any = None,
        verbose: int = 0,
        early_stopping: str = "inner",
        callbacks: Sequence[Callable[[optuna.Study, FrozenTrial], None]] | None = None,
    ) -> None:
        self.estimator = estimator
        self.space = space
        self.n_trials = n_trials
        self.confirm_fits = confirm_fits
        self.cv = cv
        self.reshuffle = reshuffle
        self.scoring = scoring
        self.top_k = top_k
        self.ensemble_size = ensemble_size
        self.baseline = baseline
        self.sampler = sampler
        self.pruner = pruner
        self.storage = storage
        self.study_name = study_name
        self.time_budget = time_budget
        self.subsample = subsample
        self.timeout = timeout
        self.trial_timeout = trial_timeout
        self.n_jobs = n_jobs
        self.refit = refit
        self.random_state = random_state
        self.verbose = verbose
        self.early_stopping = early_stopping
        self.callbacks = callbacks

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Run the search.

        Args:
            X: The features.
            y: The target, if there is one.
            **params: `groups`, `sample_weight`, and further arguments of the estimator's `fit`.
        """
        start = time.time()
        self._check_arguments()
        column = isinstance(y, np.ndarray) and y.shape[1:] == (1,)
        if column and not get_tags(self).target_tags.multi_output:
            y = column_or_1d(y, warn=True)  # as the estimator itself would
        seed, groups = self._seed(), params.pop("groups", None)
        problem = Problem(
            self.estimator,
            self.space,
            X,
            y,
            cv="rotating" if self.cv is None else self.cv,
            scoring=self.scoring,
            reshuffle=self.reshuffle,
            seed=seed,
            groups=groups,
            sample_weight=None,
            fit_params=params,
            metric=self._metric(),
            early_stopping=self.early_stopping,
            cache_bytes=CACHE_BYTES if self.ensemble_size or self.time_budget else 0,
        )
        if self.top_k > 1:
            check_averaging(problem.evaluator)
        if self.ensemble_size is not None:
            check_ensemble(problem, self.ensemble_size, "ensemble_size")
        # Built only to refuse, before any fit, a baseline that confirmation could not afford.
        confirmation_of(problem, problem.evaluator, self.confirm_fits, self.n_jobs, self.baseline)
        stages = Stages(self, problem, start)
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)  # an interrupted fit must not leave the previous one's results
        progress = Progress(self.verbose, start, self.time_budget)
        with TimeLimit(self.trial_timeout) as limit, progress:
            problem.evaluator = limit.guard(problem.evaluator)
            with logging_level(self.verbose):
                run(self._job(stages, seed, params, limit), self.n_jobs, progress)
            limit.relax()
            self._conclude(stages, progress)
        stages.account()
        return self

    @available_if(lambda self: bool(self.refit))
    def score(self, X: Any, y: Any = None, **params: Any) -> float:
        """Score the best estimator with the scorer that was optimised."""
        params = {key: value for key, value in params.items() if value is not None}
        scoring = Scoring(self._best, self.scoring, self._metric(), "sample_weight" in params)
        return scoring.score(scoring.metric, self._best, X, y, params)

    def get_metadata_routing(self) -> MetadataRouter:
        """Route to the estimator's `fit`, the scorers and the splitter."""
        router = MetadataRouter(owner=type(self).__name__)
        router.add(
            estimator=self.estimator, method_mapping=MethodMapping().add(caller="fit", callee="fit")
        )
        scores = (
            MethodMapping().add(caller="fit", callee="score").add(caller="score", callee="score")
        )
        router.add(
            scorer=check_scoring(self.estimator, self.scoring, allow_none=True),
            method_mapping=scores,
        )
        # Named schemes take groups whenever there are any, which GroupKFold's request expresses.
        splitter = self.cv if hasattr(self.cv, "get_metadata_routing") else GroupKFold()
        return router.add(
            splitter=splitter, method_mapping=MethodMapping().add(caller="fit", callee="split")
        )

    def _job(self, stages: Stages, seed: int, params: dict[str, Any], limit: TimeLimit) -> Job:
        """Open `study_`, and say what is to run in it."""
        problem = stages.problem
        storage = open_storage(self.storage)
        grid = Grid.of(problem.space, problem.plan.traits, self.n_trials)
        grid = None if stages.subsamples else grid  # a second try would have other rows
        sampler = stages.sampler(seed) if self.sampler is None else portable(self.sampler)
        # Pruning would buy no further point of a grid that the budget covers.
        pruner: BasePruner = (
            NopPruner() if grid and grid.fits(self.n_trials) else ReshufflingPruner()
        )
        pruner = pruner if self.pruner is None else portable(self.pruner)
        create = partial(
            optuna.create_study,
            storage=storage,
            sampler=sampler,
            pruner=pruner,
            direction="maximize",
            load_if_exists=True,
        )
        if self.storage is not None and not self.study_name:
            settings = self.space, self.scoring, params, seed
            self.study_ = find_study(create, problem, self.estimator, *settings)
        else:
            self.study_ = create(study_name=self.study_name or type(self.estimator).__name__)
            check_resumable(problem, self.study_)
        stages.check(self.study_)
        deadline = math.inf if self.timeout is None else time.time() + self.timeout
        return Job(
            stages.trial,
            storage,
            self.study_.study_name,
            sampler,
            pruner,
            self.n_trials,
            self.verbose,
            deadline,
            callbacks=self.callbacks or (),
            go_on=stages.pace.go_on if stages.pace else None,
            export=problem.cache.export,
            absorb=problem.cache.absorb,
            release=limit.close,
            grid=grid,
        )

    def _conclude(self, stages: Stages, progress: Progress) -> None:
        problem = stages.problem
        progress.stage("confirmation")
        self.selection_ = stages.select(self.study_)
        # Read afterwards: another script may have finished the winner in the meantime.
        history = History.read(self.study_, type(self).__name__)
        trials = history.where(lambda entry: entry.complete or entry.pruned or entry.failed)
        if failed := history.where(lambda entry: entry.failed):
            warn(
                f"{len(failed)} of {len(history)} trials failed. "
                f"Trial {failed[0].number}: {records.failure(failed[0].trial)}"
            )
        scoring = problem.evaluator.scoring
        self.multimetric_, self.n_splits_ = scoring.several, problem.plan.folds_per_trial
        winner = configure(self.estimator, self.selection_.params, 0)
        scorers = {name: check_scoring(winner, s) for name, s in scoring.scorers.items()}
        self.scorer_ = scorers if scoring.several else scorers[scoring.metric]
        self.cv_results_ = cv_results(
            trials,
            problem.space.rebuild,
            self.selection_,
            list(scorers) if scoring.several else [],
            scoring.metric,
            self.n_splits_,
        )
        self.best_index_ = [t.number for t in trials].index(self.selection_.trial_number)
        self.best_params_, self.best_score_ = self.selection_.params, self.selection_.score
        start = time.perf_counter()
        if self.ensemble_size:
            progress.stage("ensemble", self.selection_)
            self.ensemble_ = stages.ensemble(self.study_)
            self.best_estimator_, self.best_score_ = self.ensemble_.model, self.ensemble_.score
        elif self.refit:
            progress.stage("refit", self.selection_)
            self.best_estimator_ = stages.refit(self.study_, self.selection_)
        if self.refit:
            self.refit_time_ = time.perf_counter() - start
        progress.stage("done", self.ensemble_ if self.ensemble_size else self.selection_)

    def _check_arguments(self) -> None:
        if self.time_budget is not None:
            check_positive("time_budget", self.time_budget)
        if self.n_trials is not None:
            check_integer("n_trials", self.n_trials, 1)
        elif self.time_budget is None and self.timeout is None:
            raise ValueError(
                "n_trials=None needs time_budget or timeout, or the search never ends."
            )
        check_integer("confirm_fits", self.confirm_fits, 0)
        check_integer("top_k", self.top_k, 1)
        if not isinstance(self.verbose, bool):
            check_integer("verbose", self.verbose, 0)
        if self.timeout is not None and not (
            isinstance(self.timeout, numbers.Real) and self.timeout > 0
        ):
            raise ValueError(f"timeout must be a positive number of seconds, got {self.timeout!r}.")
        if self.n_jobs is not None and (
            not isinstance(self.n_jobs, numbers.Integral) or not self.n_jobs
        ):
            raise ValueError(
                f"n_jobs must be None or an integer other than 0, got {self.n_jobs!r}."
            )
        for name, kind in (("sampler", BaseSampler), ("pruner", BasePruner), ("study_name", str)):
            if not isinstance(getattr(self, name), kind | None):
                raise TypeError(
                    f"{name} must be None or a {kind.__name__}, got {getattr(self, name)!r}."
                )
        if self.callbacks is not None and not (
            isinstance(self.callbacks, Sequence) and all(map(callable, self.callbacks))
        ):
            raise TypeError(
                f"callbacks must be a list of functions (study, trial), got {self.callbacks!r}."
            )
        if not isinstance(self.refit, bool | str):
            raise TypeError(f"refit must be True, False or a scorer's name, got {self.refit!r}.")
        if self.top_k > 1 and not self.refit:
            raise ValueError("top_k has no effect with refit=False.")
        if self.ensemble_size is not None:
            check_integer("ensemble_size", self.ensemble_size, 1)
            if self.top_k > 1:
                raise ValueError(
                    "ensemble_size averages the trials' models and top_k refitted ones. Choose one."
                )
            if not self.refit:
                raise ValueError("ensemble_size has no effect with refit=False.")

    def _metric(self) -> str | None:
        if not isinstance(self.scoring, list | tuple | set | Mapping):
            return None
        if isinstance(self.refit, str):
            return self.refit
        if len(self.scoring) > 1:
            raise ValueError(
                f"With several scorers, refit must name the one to optimise, "
                f"one of {list(self.scoring)}."
            )
        return None

    def _seed(self) -> int:
        if self.random_state is None and self.storage is not None:
            return 0
        if isinstance(self.random_state, numbers.Integral):
            return check_integer("random_state", self.random_state, 0)
        return int(check_random_state(self.random_state).randint(2**31 - 1))
