"""`ReshufflingClassifier` and `ReshufflingRegressor`."""

import sys
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from optuna_reshuffle._auto.fit import fit_table
from optuna_reshuffle._auto.table import like
from optuna_reshuffle._search.base import HoldsStudy
from optuna_reshuffle._search.estimator import ReshufflingSearchCV
from optuna_reshuffle._search.settings import Settings
from optuna_reshuffle._summary.text import with_error
from optuna_reshuffle._utils.checks import check_integer

_PLAIN = {"transform_output": "default", "enable_metadata_routing": False}  # As our Pipelines need.


class _FromTable(HoldsStudy):
    best_estimator_: Any
    ensemble_: Any
    leaderboard_: Any
    _columns: tuple[Any, dict[str, str]]  # The empty table and the formats of its dates.

    def __init__(
        self,
        estimators: Sequence[Any] | None = None,
        *,
        scoring: Any = None,
        time_budget: float | None = 60,
        n_trials: int | None = None,
        cv: Any = None,
        ensemble_size: int = 20,
        n_jobs: int | None = None,
        storage: Any = None,
        random_state: Any = None,
        verbose: int | None = None,
    ) -> None:
        self.estimators = estimators
        self.scoring = scoring
        self.time_budget = time_budget
        self.n_trials = n_trials
        self.cv = cv
        self.ensemble_size = ensemble_size
        self.n_jobs = n_jobs
        self.storage = storage
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Search, and build the ensemble.

        Args:
            X: A data frame of pandas or polars with any columns, an array or a sparse matrix.
            y: The target.
            sample_weight: One weight for each row, for training and scoring.
            groups: One label for each row. No group is ever on both sides of a split.
        """
        X = X.collect() if hasattr(X, "collect") else X
        check_integer("ensemble_size", self.ensemble_size, 1)
        if self.time_budget is None and self.n_trials is None:
            raise ValueError("time_budget=None needs n_trials, or the search never ends.")
        if isinstance(self.scoring, list | tuple | set | dict):
            raise TypeError("scoring must be one scorer. For others, use ensemble_.evaluate.")
        options = {k: v for k, v in self.get_params(deep=False).items() if k != "estimators"}
        if self.verbose is None:
            options["verbose"] = int(sys.stderr.isatty() or "ipykernel" in sys.modules)
        blank = (
            ReshufflingClassifier if isinstance(self, ClassifierMixin) else ReshufflingRegressor
        )()
        settings = Settings(ReshufflingSearchCV(blank, {}, **options)._arguments())
        with config_context(**_PLAIN), np.errstate(over="ignore"):  # huge numbers become missing
            table = fit_table(self, settings, X, y, groups, sample_weight)
        self._columns, self.n_features_in_ = (table.empty, table.date_formats), table.empty.shape[1]
        if (names := list(getattr(X, "columns", ()))) and all(isinstance(n, str) for n in names):
            self.feature_names_in_ = np.array(names, dtype=object)
        return self

    def predict(self, X: Any) -> Any:
        """Predict with the ensemble. X needs the columns of `fit`, in any order and of any type."""
        return self._call("predict", X)

    def _call(self, method: str, X: Any) -> Any:
        check_is_fitted(self, "best_estimator_")
        with config_context(**_PLAIN), np.errstate(over="ignore"):
            return getattr(self.best_estimator_, method)(
                like(X, *self._columns, type(self).__name__)
            )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        for name in ("allow_nan", "sparse", "string"):
            setattr(tags.input_tags, name, True)
        tags.non_deterministic = self.time_budget is not None
        return tags

    def __str__(self) -> str:
        if not hasattr(self, "ensemble_"):
            return repr(self)
        result, board = self.ensemble_, self.leaderboard_
        width = max(map(len, ["family", *board.family]))
        lines = [
            f"{type(self).__name__} of {len(result.members)} models: expected {self._metric} "
            f"{with_error(result.score, result.std_error)}",
            f"{'family':{width}}  trials  seconds       score  weight",
        ]
        for name, trials, seconds, score, weight in zip(*board.values(), strict=True):
            lines.append(f"{name:{width}} {trials:7d} {seconds:8.1f} {score:11.4g} {weight:7.2f}")
        return "\n".join([*lines, *result.notes])

    @property
    def _metric(self) -> str:
        if self.scoring is None:
            return "neg_log_loss" if isinstance(self, ClassifierMixin) else "neg_mean_squared_error"
        return self.scoring if isinstance(self.scoring, str) else "score"


class ReshufflingClassifier(ClassifierMixin, _FromTable):
    """From a raw table to the best ensemble that the time allows.

    Args:
        estimators: A list of family names, estimators or `(estimator, space)` pairs. By default,
            all families that are installed.
        scoring: A scorer's name or a callable. By default log loss, or for regression the squared
            error.
        time_budget: The seconds for the whole of `fit`. It ends sooner once more time has stopped
            helping. With None and `n_trials`, `random_state` fixes the result.
        n_trials: The most trials. With a storage, the total over all calls of `fit`.
        cv: As for `ReshufflingSearchCV`.
        ensemble_size: The most members.
        n_jobs: The number of worker processes, or of Dask's workers. Each fit has one thread.
        storage: As for `ReshufflingSearchCV`. The same table and settings resume their study.
        random_state: Seeds the splits, the proposals and the models.
        verbose: 1 shows a progress bar, and 2 also Optuna's log. None shows the bar in a terminal
            or a notebook.

    Attributes:
        best_estimator_: The ensemble's model, behind the table's encoding. It loads without this
            package.
        best_score_: Its estimated score on new data.
        ensemble_: The `Ensemble`.
        study_: The Optuna study.
        leaderboard_: The columns `family`, `trials`, `seconds`, `score` and `weight`. A family's
            score is its best on the first split, which all families share.

    Example:
        >>> model = ReshufflingClassifier(["linear", "forest"], n_trials=4).fit(X, y)
        >>> probabilities = model.predict_proba(X)
    """

    @property
    def classes_(self) -> Any:
        """The labels, in sorted order."""
        return self.best_estimator_.classes_

    def predict_proba(self, X: Any) -> Any:
        """Return one probability for each class."""
        return self._call("predict_proba", X)


class ReshufflingRegressor(RegressorMixin, _FromTable):
    """The same as `ReshufflingClassifier`, for a target of numbers.

    Example:
        >>> model = ReshufflingRegressor(["linear", "forest"], n_trials=4).fit(X[:, 1:], X[:, 0])
        >>> low, high = model.ensemble_.predict_interval(X[:, 1:]).T
    """
