"""`ReshufflingSearchCV`."""

import copy
import inspect
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self

from optuna import Study
from optuna.pruners import BasePruner
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial
from sklearn.metrics import check_scoring
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import FeatureUnion
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.metaestimators import available_if

from optuna_reshuffle._fitting.scoring import Scoring
from optuna_reshuffle._search.base import BaseSearch
from optuna_reshuffle._search.callbacks import CallbackSupport, managed
from optuna_reshuffle._search.fit import fit_search
from optuna_reshuffle._search.settings import AUTO, explain, explaining, metric_of


class ReshufflingSearchCV(BaseSearch, CallbackSupport):
    """Search on reshuffled splits, confirm the finalists and refit, as one estimator.

    Args: The six that matter first
        estimator: Any scikit-learn-compatible estimator or Pipeline.
        space: What to search: `"auto"` for a ready-made space, or a dict of distributions and
            lists, or anything else that `ReshufflingObjective` takes.
        scoring: One scorer, a list or dict of them, or a callable that returns a dict.
        n_trials: The number of trials. With a storage, the total over all calls of `fit`.
            On fixed folds, a finite space ends the search once each point has been tried.
            None leaves the end to `time_budget` or `timeout`. `"auto"` is None with a
            `time_budget`, and otherwise 50.
        time_budget: The seconds for the whole of `fit`. It is kept to within 10% if a cheap fit
            takes under a fifth of it. Results then depend on timing, and not only on the seed.
        ensemble_size: Make `best_estimator_` an average of up to this many of the trials' own
            models, as `ReshufflingObjective.ensemble` does. None refits one winner instead.

    Args: Splits and rows
        cv: As for `ReshufflingObjective`. None is `"rotating"`, unless the table has entities,
            time or dependent rows. It always costs one fit per trial.
        reshuffle: False gives every trial the same splits.
        subsample: A share or a number of rows: each trial draws that many afresh. `"auto"` starts
            with few and grows to all, which is also what None means with `time_budget`.
        early_stopping: As for `ReshufflingObjective`.
        random_state: Seeds the splits and the default sampler. None draws a seed, except with a
            storage, where it means 0 so that all workers and later fits agree.

    Args: Choosing the result
        confirm_fits: The most fits to spend on the finalists; none if `cv` cannot be reshuffled.
            `"auto"` is 50, or 0 with `ensemble_size` unless `baseline` needs them.
        top_k: Make `best_estimator_` an average of this many finalists, or of all if there
            are fewer.
        baseline: Also score the untuned estimator; `selection_.gain` says whether tuning helped.
        refit: Whether to fit `best_estimator_`. With several scores, the one to optimise;
            otherwise the first is. A function of `cv_results_` returns the row to refit.

    Args: Optuna and storage
        sampler: By default `GPEISampler`, or with `time_budget` one that also learns the costs.
        pruner: By default the careful `ReshufflingPruner(risk=0.1)`. With `enable_pruning`, it is
            that of a given `study`, or else `ReshufflingPruner()`.
        callbacks: Functions `(study, trial)` to call after each trial, as in `study.optimize`.
            They may call `study.stop()`. `dashboard.publish` is also called with the result.
        storage: A database URL, the path of a journal file, or an Optuna storage. A password is
            never shown, and the pickle of a fitted search leaves it out.
        study_name: By default derived from the data and the settings, so that the same search
            resumes and a different one, such as another outer fold, gets its own study.
        study: A study to add `n_trials` trials to, with its own sampler and storage.

    Args: Running and failures
        n_jobs: The number of worker processes, or of Dask's workers, that fit folds. With several,
            proposals depend on timing, so `random_state` does not fix the result.
        verbose: 1 shows a progress bar, 2 also Optuna's log, and 3 also each fold's score.
        timeout: Start no trial after this many seconds. Confirmation and refit still follow.
        trial_timeout: Fail a trial whose fits take more than this many seconds, and go on. Fits
            then run in a process of their own.
        error_score: `"raise"` ends the search at the first failed trial. A number is shown for
            failed trials in `cv_results_`; they never win.
        catch: Exceptions that only fail their trial, even from a space function or with
            `error_score="raise"`.

    Args: From other search classes
        param_grid: In place of `space`: a grid of which every point is tried once, in order.
        param_distributions: Another name for `space`.
        n_iter: Another name for `n_trials`.
        return_train_score: Also score each fold's training rows, for `cv_results_`.
        pre_dispatch: Has no effect: workers take one trial at a time, so none are queued.
        enable_pruning: Train every model by `partial_fit` or `warm_start`, so that a pruner can end
            it. Boosters and forests do not need this, since steps do not change them.
        max_iter: The epochs under `enable_pruning`. None is the model's own `max_iter`, or 1,000.

    Attributes:
        best_params_: The winner's parameters.
        best_score_: Its score, corrected for selection. It is no entry of `cv_results_`.
            With `ensemble_size`, the ensemble's score. Absent if a callable `refit` chose.
        best_index_: Its row in `cv_results_`.
        best_estimator_: The winner, or the average of `top_k` finalists, fitted on all rows;
            or the ensemble's model.
        ensemble_: The `Ensemble`, with `ensemble_size`.
        selection_: The `Selection`, with the standard error and the finalists.
        study_: The Optuna study. It is set first, and so survives an interruption or an error.
        cv_results_: One row per trial. Finalists rank first, and pruned and failed trials last.
        scorer_: The scorer, or a dict of them.
        multimetric_: Whether there are several scorers.
        n_splits_: The number of folds in a trial.
        refit_time_: The seconds that refitting took.

    Example:
        >>> search = ReshufflingSearchCV(SVC(), {"C": loguniform(0.1, 100)}, n_trials=5)
        >>> labels = search.fit(X, y).predict(X)
    """

    cv_results_: dict[str, Any]
    best_index_: int

    @explaining
    def __init__(
        self,
        estimator: Any,
        space: Any = None,
        *,
        n_trials: int | str | None = AUTO,
        confirm_fits: int | str = AUTO,
        cv: Any = None,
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
        refit: bool | str | Callable[[dict[str, Any]], int] = True,
        random_state: Any = None,
        verbose: int = 0,
        early_stopping: str = "inner",
        callbacks: Sequence[Callable[[Study, FrozenTrial], None]] | None = None,
        catch: Iterable[type[Exception]] | type[Exception] = (),
        error_score: float | str = math.nan,
        return_train_score: bool = False,
        study: Study | None = None,
        param_grid: Any = None,
        param_distributions: Any = None,
        n_iter: int | None = None,
        pre_dispatch: int | str = "2*n_jobs",
        enable_pruning: bool = False,
        max_iter: int | None = None,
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
        self.catch = catch
        self.error_score = error_score
        self.return_train_score = return_train_score
        self.study = study
        self.param_grid = param_grid
        self.param_distributions = param_distributions
        self.n_iter = n_iter
        self.pre_dispatch = pre_dispatch
        self.enable_pruning = enable_pruning
        self.max_iter = max_iter

    def __setstate__(self, state: dict[str, Any]) -> None:
        later = {"enable_pruning": False, "max_iter": None}  # than release 0.3.0
        super().__setstate__(later | state)

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Run the search.

        Args:
            X: The features.
            y: The target, if there is one.
            **params: `groups`, `sample_weight`, and further arguments of the estimator's `fit`.
        """
        managed(fit_search, self)(self, X, y, params)
        return self

    @available_if(lambda self: bool(self.refit))
    def score(self, X: Any, y: Any = None, **params: Any) -> float:
        """Score the best estimator with the scorer that was optimised."""
        return score_best(self, X, y, params)

    def set_params(self, **params: Any) -> Self:
        """Set arguments of the search, or with `estimator__` those of the estimator."""
        if message := explain((key.partition("__")[0] for key in params), self.get_params(False)):
            raise ValueError(message)
        super().set_params(**params)
        return self

    def get_metadata_routing(self) -> MetadataRouter:
        """Route to the estimator's `fit`, the scorers and the splitter."""
        return router_of(self)

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), copy.deepcopy(get_tags(self.estimator))
        kinds = "classifier", "regressor", "transformer", "input", "target"
        for name in ("estimator_type", "non_deterministic", *(f"{kind}_tags" for kind in kinds)):
            setattr(tags, name, getattr(inner, name))
        return tags

    def _sk_visual_block_(self) -> Any:
        """A notebook shows the best estimator once there is one, and never the space's models."""
        name = "best_estimator_" if hasattr(self, "best_estimator_") else "estimator"
        inner = getattr(self, name)
        # The class of such a block is private and has moved between releases; a union builds one.
        return FeatureUnion([(f"{name}: {type(inner).__name__}", inner)])._sk_visual_block_()

    def _arguments(self) -> dict[str, Any]:
        """Unlike `get_params`, also those that a subclass leaves out of its own signature."""
        names = inspect.signature(ReshufflingSearchCV).parameters
        return {name: getattr(self, name) for name in names if hasattr(self, name)}

    @property
    def best_trial_(self) -> FrozenTrial:
        """The trial of `best_params_`. It need not be the study's best, and luckiest, trial."""
        return self.trials_[int(self.cv_results_["trial_number"][self.best_index_])]

    @property
    def n_iter_(self) -> int:
        """The last step that `best_trial_` reported to the pruner, and at least 1."""
        return self.best_trial_.last_step or 1

    @property
    def trials_(self) -> list[FrozenTrial]:
        """All trials of the study."""
        return self.study_.trials


def router_of(search: Any) -> MetadataRouter:
    def from_fit(callee: str) -> MethodMapping:
        return MethodMapping().add(caller="fit", callee=callee)

    scorer = check_scoring(search.estimator, search.scoring, allow_none=True)
    # Named schemes take groups whenever there are any, which GroupKFold's request expresses.
    splitter = search.cv if hasattr(search.cv, "get_metadata_routing") else GroupKFold()
    return (
        MetadataRouter(owner=type(search).__name__)
        .add(estimator=search.estimator, method_mapping=from_fit("fit"))
        .add(scorer=scorer, method_mapping=from_fit("score").add(caller="score", callee="score"))
        .add(splitter=splitter, method_mapping=from_fit("split"))
    )


def score_best(search: Any, X: Any, y: Any, params: dict[str, Any]) -> float:
    best, metric = search._best, metric_of(search.scoring, search.refit)
    params = {key: value for key, value in params.items() if value is not None}
    scoring = Scoring(best, search.scoring, metric, "sample_weight" in params)
    for key in params.keys() - {"sample_weight"}:
        if not any(scoring.arguments(name, best, {key: params[key]}) for name in scoring.scorers):
            raise ValueError(
                f"No scorer takes {key!r}. An argument other than sample_weight is only supported "
                "if metadata routing is on and a scorer requests it."
            )
    return scoring.score(best, X, y, params)
