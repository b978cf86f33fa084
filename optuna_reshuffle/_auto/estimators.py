"""`ReshufflingClassifier` and `ReshufflingRegressor`."""

import inspect
import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any, Self

from sklearn import config_context
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from optuna_reshuffle._auto.fit import fit_table
from optuna_reshuffle._auto.format3 import as_in_fit
from optuna_reshuffle._ensemble.ensemble import summary_of
from optuna_reshuffle._families.reading import read_target
from optuna_reshuffle._session.holder import HoldsStudy
from optuna_reshuffle._session.settings import Settings
from optuna_reshuffle._summary.leaderboard import as_table
from optuna_reshuffle._summary.summary import Summary
from optuna_reshuffle._utils.checks import check_integer


class _FromTable(HoldsStudy):
    best_estimator_: Any
    ensemble_: Any
    leaderboard_: Any

    def __init__(
        self,
        estimators: Sequence[Any] | None = None,
        *,
        scoring: Any = None,
        time_budget: float | None = 60,
        n_trials: int | None = None,
        cv: Any = None,
        group_on: Any = "auto",
        time_on: Any = "auto",
        monotone: Mapping[Any, int] | None = None,
        ensemble_size: int = 20,
        warm_start: bool = False,
        n_jobs: int | None = None,
        storage: Any = None,
        study_name: str | None = None,
        random_state: Any = None,
        verbose: int | None = None,
    ) -> None:
        self.estimators = estimators
        self.scoring = scoring
        self.time_budget = time_budget
        self.n_trials = n_trials
        self.cv = cv
        self.group_on = group_on
        self.time_on = time_on
        self.monotone = monotone
        self.ensemble_size = ensemble_size
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.storage = storage
        self.study_name = study_name
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Search, and build the ensemble.

        Ctrl-C raises as usual, but leaves the estimator fitted with the best ensemble so far.

        Args:
            X: A data frame of pandas or polars with any columns, an array or a sparse matrix.
            y: The target.
            sample_weight: One weight for each row, for training and scoring.
            groups: One label for each row. No group is ever on both sides of a split.
        """
        check_integer("ensemble_size", self.ensemble_size, 1)
        if self.n_trials is not None:
            check_integer("n_trials", self.n_trials, 1)
        elif self.time_budget is None:
            raise ValueError("time_budget=None needs n_trials, or the search never ends.")
        if self.warm_start not in (True, False):
            raise ValueError(f"warm_start must be True or False, got {self.warm_start!r}.")
        if isinstance(self.scoring, list | tuple | set | dict):
            raise TypeError("scoring must be one scorer. For others, use ensemble_.evaluate.")
        arguments = {name: getattr(self, name) for name in inspect.signature(_FromTable).parameters}
        if self.verbose is None:
            arguments["verbose"] = int(sys.stderr.isatty() or "ipykernel" in sys.modules)
        with config_context(transform_output="default", enable_metadata_routing=False):
            fit_table(self, Settings(arguments), X, y, groups, sample_weight)
        return self

    def predict(self, X: Any) -> Any:
        """Predict with the ensemble.

        Args:
            X: The columns of `fit`, in any order and of any type: a frame, an array, one record as
                a dict, or a list of records.
        """
        return self._call("predict", X)

    def to_onnx(self, path: str | os.PathLike[str]) -> None:
        """Write the whole model, from the raw columns to the answer, as one ONNX file.

        Each used column is an input of its name and of the shape (rows,). Strings are strings, with
        "" for a missing one. Numbers are doubles, and so are dates, as seconds since 1970. The last
        output is what `predict_proba` or, for a regressor, `predict` gives.

        The file is checked on made-up rows before it is written. This needs the extra `onnx`.
        """
        check_is_fitted(self, "best_estimator_")
        try:
            from optuna_reshuffle._onnx.export import write_onnx
        except ImportError as error:
            error.add_note("to_onnx needs: pip install 'optuna-reshuffle[onnx]'.")
            raise
        write_onnx(self.best_estimator_, path)

    def _call(self, method: str, X: Any) -> Any:
        if "best_estimator_" not in vars(self):  # asking scikit-learn is slow
            check_is_fitted(self, "best_estimator_")
        if "_columns" in vars(self):  # as release 0.3.0 fitted it
            X = as_in_fit(X, *vars(self)["_columns"])
        return getattr(self.best_estimator_, method)(X)

    def __getstate__(self) -> dict[str, Any]:
        """The trials' models stay behind. A warm start then fits those that it needs again."""
        state = super().__getstate__()
        return state | ({"_earlier": state["_earlier"][:2]} if "_earlier" in state else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Release 0.3.0 did not have these arguments.
        later = {"study_name": None, "group_on": "auto", "time_on": "auto", "monotone": None}
        super().__setstate__(later | {"warm_start": False} | state)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        for name in ("allow_nan", "sparse", "string"):
            setattr(tags.input_tags, name, True)
        tags.non_deterministic = self.time_budget is not None
        return tags

    def __str__(self) -> str:
        return self._summary().text() if hasattr(self, "ensemble_") else repr(self)

    def _repr_mimebundle_(self, **options: Any) -> Any:
        """A notebook shows the result above scikit-learn's diagram."""
        shown = super()._repr_mimebundle_(**options)
        if hasattr(self, "ensemble_"):
            shown["text/html"] = self._summary().html() + shown.get("text/html", "")
        return shown

    def _summary(self) -> Summary:
        summary = summary_of(self.ensemble_)
        return summary._replace(
            model=summary.model.replace("Ensemble", type(self).__name__),
            notes=self.ensemble_.notes,
            table=as_table(self.leaderboard_, summary.scale),
        )


class ReshufflingClassifier(ClassifierMixin, _FromTable):
    """From a raw table to the best ensemble that the time allows.

    Args:
        estimators: A list of family names, estimators or `(estimator, space)` pairs. By default,
            all families that are installed.
        scoring: A scorer's name or a callable. By default log loss, or for regression the squared
            error. Regressors train on the scorer's own loss if it is absolute error, a pinball
            loss, a Tweedie deviance, or a logarithmic or percentage error.
        time_budget: The seconds for the whole of `fit`. It ends sooner once more time has stopped
            helping. With None and `n_trials`, `random_state` fixes the result.
        n_trials: The most trials. With a storage or a warm start, it counts all calls of `fit`.
        cv: As for `ReshufflingSearchCV`. It wins over what `"auto"` finds, and over `time_on`.
        group_on: The column that names entities, such as customers. The score then holds for new
            ones, and the model does not use the column. `"auto"` looks for one, and None does not.
        time_on: The column that orders the rows in time. The score then holds for later rows.
            `"auto"` looks for one, and None shuffles the rows.
        monotone: By column, 1 if the prediction must never fall as the column rises, and -1 if it
            must never rise. For two classes, that holds for the second one's probability.
        ensemble_size: The most members.
        warm_start: Whether another `fit` on the same table adds its budget to this search.
        n_jobs: How many fits run at once, here or on Dask. Under a time budget, None takes all
            cores, unless this is itself a parallel job. Without one, None is 1.
        storage: As for `ReshufflingSearchCV`. The same table and settings resume their study.
        study_name: By default derived from the table, the settings and the families.
        random_state: Seeds the splits, the proposals and the models.
        verbose: 1 shows a progress bar, and 2 also Optuna's log. None shows the bar in a terminal
            or a notebook.

    Attributes:
        best_estimator_: The ensemble's model, a Pipeline whose first step is the `Table`.
        best_score_: Its estimated score on new data.
        ensemble_: The `Ensemble`.
        study_: The Optuna study.
        columns_: How each column was read, as `Table.columns_` has it.
        giveaway_: The column from which alone the target nearly follows, or None.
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

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R². The target may be written in any way that `fit` takes."""
        return float(super().score(X, read_target(y, y, classifying=False)[1], sample_weight))
