"""The objective that users pass to `study.optimize`."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from optuna import Study
from optuna.trial import BaseTrial, FrozenTrial, Trial
from sklearn import config_context, get_config
from sklearn.base import is_classifier

from optuna_reshuffle._ensemble.build import build_ensemble, check_ensemble
from optuna_reshuffle._ensemble.candidates import EnsembleOptions
from optuna_reshuffle._ensemble.ensemble import Ensemble
from optuna_reshuffle._ensemble.refit import RefitPlan, refit_members
from optuna_reshuffle._migrations import objective_state
from optuna_reshuffle._objective.loop import LoopModel, LoopSpace, blank_model
from optuna_reshuffle._resampling.schemes import Fold
from optuna_reshuffle._run.cache import CACHE_BYTES
from optuna_reshuffle._run.goals import read_goals
from optuna_reshuffle._run.problem import Problem
from optuna_reshuffle._run.splits import copied, split_of
from optuna_reshuffle._run.trial import propose, replay, score
from optuna_reshuffle._run.workers import Workers
from optuna_reshuffle._study import records
from optuna_reshuffle._study.formats import FORMAT
from optuna_reshuffle._study.history import signs
from optuna_reshuffle._utils.seeds import root_seed
from optuna_reshuffle._utils.silence import silenced
from optuna_reshuffle._winner.front import FrontPoint
from optuna_reshuffle._winner.refit import refit
from optuna_reshuffle._winner.result import Finalist, Selection
from optuna_reshuffle._winner.select import select_winner


class ReshufflingObjective:
    """Score an estimator on a fresh, seeded, replayable split in every trial.

    Calling it with a trial returns the mean validation score, or in a minimising study its
    negative. Results always have scikit-learn's sign, by which higher is better. Calling it with a
    finished trial replays that trial and writes nothing.

    It reports to the study's pruner after each of several folds, or else while its one model
    grows. `MedianPruner`, Optuna's default, is overruled where split luck could explain the gap.

    Args:
        estimator: Any scikit-learn-compatible estimator or Pipeline. It is copied, never changed.
        space: A dict of Optuna distributions, SciPy distributions or lists of any objects; a
            list of such dicts; or a function `trial -> params`.
        X: The features: an array, data frame, sparse matrix or list.
        y: The target, if there is one.
        cv: A name from `list_splitters()`, a `make_splitter` result, a number of folds, a
            scikit-learn splitter (a copy is reseeded) or a list of index pairs. None is
            `"holdout"`, unless the table has entities, time or dependent rows.
        scoring: A scorer's name, a callable `(model, X, y)`, or a list or dict of several.
            None uses the estimator's `score`.
        reshuffle: False gives every trial the same splits.
        seed: The root of all split seeds, and of every `random_state` that is None.
        groups: One label per row; no group is ever on both sides of a built-in scheme.
        sample_weight: One weight per row, for fitting, early stopping, scoring and refitting.
        fit_params: Further arguments of `fit`. Those with one entry per row are sliced.
        metric: Which of several scorers to optimise. All are recorded. With a list of names,
            each is an objective to maximise, and `select_front` gives the result. A list may also
            name any scikit-learn scorer, and `"neg_predict_time"`: minus the seconds that `predict`
            takes for each 1,000 rows.
        constraints: The least value of further scores, by such names: `{"precision": 0.8}`.
            Trials with constraints or several objectives are never pruned.
        early_stopping: Where XGBoost, LightGBM and CatBoost stop, if they are set to: on an
            `"inner"` fifth of the training fold, capped on large tables, or on the `"validation"`
            fold, which trains on more rows but makes the score optimistic.
        cache_bytes: How much of the trials' models to keep in memory for `ensemble`, by pickled
            size: 256 MiB by default, none with 0. It saves fits and never changes a result.
        enable_pruning: Train every model by `partial_fit` or `warm_start`, so that a pruner can end
            it. Boosters and forests do not need this, since steps do not change them.
        max_iter: The epochs under `enable_pruning`. None is the model's own `max_iter`, or 1,000.

    Example:
        >>> objective = ReshufflingObjective(SVC(), {"C": loguniform(0.1, 100)}, X, y)
        >>> optuna.create_study(direction="maximize").optimize(objective, n_trials=5)
    """

    def __init__(
        self,
        estimator: Any,
        space: Any,
        X: Any,
        y: Any = None,
        *,
        cv: Any = None,
        scoring: Any = None,
        reshuffle: bool = True,
        seed: int = 0,
        groups: Any = None,
        sample_weight: Any = None,
        fit_params: Mapping[str, Any] | None = None,
        metric: str | Sequence[str] | None = None,
        constraints: Mapping[str, float] | None = None,
        early_stopping: str = "inner",
        cache_bytes: int = CACHE_BYTES,
        enable_pruning: bool = False,
        max_iter: int | None = None,
    ) -> None:
        arguments = {name: value for name, value in locals().items() if name != "self"}
        arguments |= {"cv": list(cv) if isinstance(cv, Iterator) else cv, "seed": root_seed(seed)}
        # Copies, so that a pickle has what the objective was built with, whatever changes later.
        self._arguments = arguments | {
            name: copy.copy(arguments[name]) for name in ("space", "fit_params")
        }
        options = dict(arguments)
        constraints = options.pop("constraints")
        options["scoring"], options["metric"], goals = read_goals(scoring, metric, constraints)
        if isinstance(estimator, LoopModel) and space is None:
            options["space"] = LoopSpace()
        self._problem = Problem(**options, goals=goals)

    @classmethod
    def from_function(
        cls,
        train: Callable[..., Any],
        X: Any,
        y: Any,
        *,
        classify: bool | None = None,
        **options: Any,
    ) -> "ReshufflingObjective":
        """Return the objective of your own training loop.

        Args:
            train: A function `(trial, X_train, y_train)`. It suggests what it likes, and returns a
                fitted estimator or a function from X to predictions. Those are numbers, or the
                probabilities of the sorted classes; of two classes, the second's is enough. It is
                called once for each fold, and gets `sample_weight` if it has such an argument.
                It may also yield its model after each epoch, so that a pruner can end it.
            X: The features.
            y: The target.
            classify: Whether y holds classes. By default it does if a scorer of scikit-learn says
                so, or else if it looks like them.
            **options: As for the constructor. `scoring=None` is accuracy or R².

        Example:
            >>> def train(trial, X, y):
            ...     return SVC(C=trial.suggest_float("C", 0.1, 100, log=True)).fit(X, y)
            >>> optuna.create_study().optimize(ReshufflingObjective.from_function(train, X, y), 5)
        """
        model = blank_model(train, X, y, classify, options)
        if options.get("scoring") is None and not options.get("metric"):
            options["scoring"] = "accuracy" if is_classifier(model) else "r2"
        return cls(model, None, X, y, **options)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the arguments alone, so that later releases can read it."""
        arguments = self._arguments | {"estimator": self._problem.estimator}
        return {"format": FORMAT, "arguments": arguments, "config": self._problem.data.config}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = objective_state(state)
        known = {name: value for name, value in state["config"].items() if name in get_config()}
        with config_context(**known), silenced():
            ReshufflingObjective.__init__(self, **state["arguments"])

    def __call__(self, trial: BaseTrial) -> Any:
        problem = self._problem.of_trial(trial)
        if isinstance(trial, FrozenTrial):
            value = replay(problem, trial, problem.evaluator)
            return -value if records.is_negated(trial) else value
        sign = signs(trial.study)[0] if isinstance(trial, Trial) else 1
        return score(problem, trial, propose(problem, trial), problem.evaluator, sign=sign)

    def splits(self, trial: BaseTrial) -> Sequence[Fold]:
        """Return the `(train, validation)` row positions of a running or finished trial.

        Raises:
            ValueError: If the stored seed no longer gives the stored hash of the indices.
        """
        problem = self._problem.of_trial(trial)
        return copied(split_of(trial, problem.plan, problem.format))

    def select(
        self,
        study: Study,
        *,
        confirm_fits: int = 50,
        n_jobs: int | None = None,
        baseline: bool = False,
        store: bool = False,
    ) -> Selection:
        """Pick the winner and estimate its score without the luck of having been picked.

        A surrogate of the score shortlists finalists, which then meet on fresh, shared folds.
        Constraints are measured on those too, and a finalist must be likely to meet them.
        The result is deterministic, and the study is changed only with `store`.

        Args:
            study: A study of this objective, with at least one complete trial.
            confirm_fits: The most fits to spend. With 0, the surrogate decides alone.
                On large tables, confirmation ends once more fits are unlikely to matter.
            n_jobs: How many of those fits joblib runs at once.
            baseline: Also run the untuned estimator on the same folds, within `confirm_fits`.
                `Selection.gain` then says whether tuning helped.
            store: Keep the result with the study. Later calls with the same trials and arguments
                return it without a fit.
        """
        problem = self._problem.of_study(study)
        with Workers(problem.evaluator, n_jobs) as workers:
            options = {"baseline": baseline, "store": store}
            return select_winner(problem, study, confirm_fits, workers.run_all, **options)

    def ensemble(self, study: Study, *, size: int = 20, n_jobs: int | None = None) -> Ensemble:
        """Average the models that the trials fitted, and estimate the average's score.

        Each has trained on other rows, so together they usually beat any one refitted winner.
        A model that the cache does not hold is fitted again from its seed, to the same result.
        The study is not changed.

        Args:
            study: A study of this objective, with at least one complete trial.
            size: The most members. A model that is chosen twice gets twice the weight.
            n_jobs: How many of those fits joblib runs at once.

        Example:
            >>> model = objective.ensemble(study, size=10).model
        """
        check_ensemble(self._problem, size)
        problem = self._problem.of_study(study)
        with Workers(problem.evaluator, n_jobs) as workers:
            refitter = partial(refit_members, RefitPlan(problem), workers)
            return build_ensemble(
                problem, study, size, workers.run_all, refitter, EnsembleOptions()
            )

    def refit(
        self, choice: Selection | Finalist | FrontPoint | BaseTrial, *, top_k: int = 1
    ) -> Any:
        """Fit on all rows, and return a model that needs nothing of this package to load.

        A booster that stops early trains for the median of its best rounds over its folds.

        Args:
            choice: The result of `select`, one of its finalists, a point of `select_front`, or any
                trial.
            top_k: Average this many finalists, or all if there are fewer: the winner, and those
                that scored best together with it. See `Selection.ensemble_order`.
        """
        problem = self._problem.of_trial(choice) if isinstance(choice, BaseTrial) else self._problem
        return refit(problem, choice, top_k, problem.evaluator)
