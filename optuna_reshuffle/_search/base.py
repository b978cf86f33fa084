"""What makes a search an ordinary estimator: it forwards to its model."""

from collections.abc import Callable
from typing import Any

from sklearn.base import MetaEstimatorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from optuna_reshuffle._fitting.scoring import with_sorted_classes
from optuna_reshuffle._session.holder import HoldsStudy


def _best_has(method: str) -> Callable[[Any], bool]:
    def check(search: Any) -> bool:
        if not search.refit:
            raise AttributeError(f"{method} needs a best_estimator_, but refit is False.")
        getattr(getattr(search, "best_estimator_", search.estimator), method)  # says who lacks it
        return True

    return check


def _forwarded(name: str) -> Any:
    def method(self: Any, X: Any) -> Any:
        return getattr(self._best, name)(X)

    method.__name__, method.__doc__ = name, f"Call `{name}` on the best estimator."
    return available_if(_best_has(name))(method)


class BaseSearch(MetaEstimatorMixin, HoldsStudy):
    """Offers exactly the methods and attributes of `best_estimator_`, or else of `estimator`."""

    estimator: Any
    refit: Any
    best_estimator_: Any

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "best_estimator_" if self.refit else "best_params_")

    @property
    def _best(self) -> Any:
        check_is_fitted(self)
        return with_sorted_classes(self.best_estimator_)  # as scorers expect them

    @property
    def classes_(self) -> Any:
        """The best estimator's class labels."""
        return self._best.classes_

    @property
    def n_features_in_(self) -> Any:
        """The number of features that the best estimator saw."""
        return self._best.n_features_in_

    @property
    def feature_names_in_(self) -> Any:
        """The names of the features that the best estimator saw."""
        return self._best.feature_names_in_

    predict = _forwarded("predict")
    predict_proba = _forwarded("predict_proba")
    predict_log_proba = _forwarded("predict_log_proba")
    decision_function = _forwarded("decision_function")
    score_samples = _forwarded("score_samples")
    transform = _forwarded("transform")
    inverse_transform = _forwarded("inverse_transform")

    @available_if(_best_has("transform"))
    def fit_transform(self, X: Any, y: Any = None, **params: Any) -> Any:
        """Search, then call `transform` on the best estimator."""
        return self.fit(X, y, **params).transform(X)
