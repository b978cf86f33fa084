"""The objective that users pass to `study.optimize`."""

from collections.abc import Mapping
from typing import Any

from optuna import Study
from optuna.trial import BaseTrial

from optuna_reshuffle._objective.problem import Problem
from optuna_reshuffle._objective.splits import copied, split_of
from optuna_reshuffle._objective.trial import run_trial
from optuna_reshuffle._objective.winner import refit, select_winner
from optuna_reshuffle._resampling.schemes import Fold
from optuna_reshuffle._selection.results import Finalist, Selection


class ReshufflingObjective:
    """Score an estimator on a fresh, seeded, replayable split in every trial.

    Calling it with a trial returns the mean validation score. Higher is better, so the study must
    maximise. Calling it with a finished trial replays that trial and writes nothing.

    With several folds it reports to the study's pruner after each. On reshuffled folds,
    `MedianPruner`, Optuna's default, is overruled where split luck could explain the gap.

    Args:
        estimator: Any scikit-learn-compatible estimator or Pipeline. It is copied, never changed.
        space: A dict of Optuna distributions, SciPy distributions or lists of any objects; a
            list of such dicts; or a function `trial -> params`.
        X: The features: an array, data frame, sparse matrix or list.
        y: The target, if there is one.
        cv: A name from `list_splitters()`, a `make_splitter` result, a number of folds, a
            scikit-learn splitter (a copy is reseeded) or a list of index pairs.
        scoring: A scorer's name, a callable `(model, X, y)`, or a list or dict of several.
            None uses the estimator's `score`.
        reshuffle: False gives every trial the same splits.
        seed: The root of all split seeds, and of every `random_state` that is None.
        groups: One label per row; no group is ever on both sides of a built-in scheme.
        sample_weight: One weight per row, for fitting, early stopping, scoring and refitting.
        fit_params: Further arguments of `fit`. Those with one entry per row are sliced.
        metric: Which of several scorers to optimise. All are recorded.
        early_stopping: Where XGBoost, LightGBM and CatBoost stop, if they are set to: on an
            `"inner"` fifth of the training fold, or on the `"validation"` fold, which trains on
            more rows but makes the score optimistic.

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
        cv: Any = "holdout",
        scoring: Any = None,
        reshuffle: bool = True,
        seed: int = 0,
        groups: Any = None,
        sample_weight: Any = None,
        fit_params: Mapping[str, Any] | None = None,
        metric: str | None = None,
        early_stopping: str = "inner",
    ) -> None:
        self._problem = Problem(
            estimator,
            space,
            X,
            y,
            cv=cv,
            scoring=scoring,
            reshuffle=reshuffle,
            seed=seed,
            groups=groups,
            sample_weight=sample_weight,
            fit_params=fit_params,
            metric=metric,
            early_stopping=early_stopping,
        )

    def __call__(self, trial: BaseTrial) -> float:
        return run_trial(self._problem, trial)

    def splits(self, trial: BaseTrial) -> list[Fold]:
        """Return the `(train, validation)` row positions of a running or finished trial.

        Raises:
            ValueError: If the stored seed no longer gives the stored hash of the indices.
        """
        return copied(split_of(trial, self._problem.plan, self._problem.format_of(trial)))

    def select(
        self, study: Study, *, confirm_fits: int = 50, n_jobs: int | None = None
    ) -> Selection:
        """Pick the winner and estimate its score without the luck of having been picked.

        A surrogate of the score shortlists finalists, which then meet on fresh, shared folds.
        The result is deterministic, and the study is not changed.

        Args:
            study: A study of this objective, with at least one complete trial.
            confirm_fits: The most fits to spend. With 0, the surrogate decides alone.
            n_jobs: How many of those fits joblib runs at once.
        """
        return select_winner(self._problem, study, confirm_fits, n_jobs)

    def refit(self, choice: Selection | Finalist | BaseTrial, *, top_k: int = 1) -> Any:
        """Fit on all rows, and return a model that needs nothing of this package to load.

        A booster that stops early trains for the median of its best rounds over its folds.

        Args:
            choice: The result of `select`, one of its finalists, or any trial.
            top_k: Average this many finalists, or all if there are fewer: the winner, and those
                that scored best together with it. See `Selection.ensemble_order`. An average of
                margins, as of SVCs, cannot be cloned and fitted again.
        """
        return refit(self._problem, choice, top_k)
