"""A user's own training loop, as a learner and as a scikit-learn estimator."""

import contextlib
import copy
import inspect
import itertools
import re
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

import cloudpickle
import numpy as np
from optuna.trial import BaseTrial, FixedTrial
from sklearn.base import BaseEstimator, is_classifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags
from sklearn.utils.metaestimators import available_if

from optuna_reshuffle._fitting.data import Data, check_rows
from optuna_reshuffle._fitting.scoring import (
    optional,
    standard_name,
    takes_keyword,
    with_sorted_classes,
)
from optuna_reshuffle._fitting.steps import Cutoff, Progress, Steps, grow
from optuna_reshuffle._fitting.task import Fitted, Task
from optuna_reshuffle._space.space import Space
from optuna_reshuffle._tuning.reports import Reports
from optuna_reshuffle._utils.by_value import ByValue
from optuna_reshuffle._utils.checks import warn

_METHODS = ("predict", "predict_proba", "decision_function")
# Models that could not be copied, and so are in use as they are.
_uncopied: WeakValueDictionary[int, Any] = WeakValueDictionary()


def _offers(method: str) -> Any:
    return available_if(lambda self: method in self.methods)


class LoopModel(BaseEstimator):
    """What `train(trial, X, y)` gives for fixed parameters, as a scikit-learn estimator.

    `ReshufflingObjective.from_function` builds these. One pickles with `train` and its result.

    Args:
        train: The user's function.
        params: What the trial's `suggest` methods return.
        methods: The methods that it offers. With `predict` alone, it is a regressor.
        number: The trial's number.
        seed: The trial's attribute `split_seed`.

    Attributes:
        model_: What `train` returned.

    Example:
        >>> def train(trial, X, y):
        ...     return SVC(C=trial.suggest_float("C", 0.1, 100)).fit(X, y)
        >>> LoopModel(train, {"C": 3.0}).fit(X, y).model_
        SVC(C=3.0)
    """

    def __init__(
        self,
        train: Callable[..., Any],
        params: Any = None,
        methods: tuple[str, ...] = ("predict",),
        number: int = 0,
        seed: int = 0,
    ) -> None:
        self.train, self.params, self.methods = train, params, methods
        self.number, self.seed = number, seed

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **fit_params: Any) -> "LoopModel":
        """Call `train`, with any of these arguments that it takes."""
        return self._fit(X, y, None, sample_weight, **fit_params)

    def _fit(
        self, X: Any, y: Any, progress: Progress | None, /, sample_weight: Any = None, **given: Any
    ) -> "LoopModel":
        trial = self.params
        if not isinstance(trial, BaseTrial | _Running):
            trial = FixedTrial(trial or {}, self.number)
            trial.set_user_attr("split_seed", self.seed)
        if sample_weight is not None and takes_keyword(self.train, "sample_weight"):
            given["sample_weight"] = sample_weight
        result = self.train(trial, copy.deepcopy(X), y, **given)
        if inspect.isgenerator(result):
            if progress:  # it scores a copy, since predicting may switch a network's mode
                progress.whole = lambda model: _offering(
                    LoopModel(self.train, None, self.methods)._take(_copy(model), y)
                )
            result = grow(_epochs(result), Cutoff(), progress)[0]
        if trial is self.params:  # a running trial knows its parameters only now
            self.params = dict(trial.params)
        return self._take(_copy(result, otherwise=_used_once), y)

    def _take(self, model: Any, y: Any) -> "LoopModel":
        """Check what `train` gave, and predict with it from now on."""
        self.model_ = model
        if not (callable(self.model_) or any(hasattr(self.model_, name) for name in _METHODS)):
            raise TypeError(
                "train must return or yield a fitted estimator or a function from X to "
                f"predictions, got {type(self.model_).__name__}."
            )
        if is_classifier(self):
            self.classes_ = np.unique(np.asarray(y))
            own = np.sort(getattr(self.model_, "classes_", self.classes_)).tolist()
            if own not in (self.classes_.tolist(), list(range(len(self.classes_)))):
                raise ValueError(
                    f"train returned a model of the classes {own}. They must be those of y, or "
                    "their positions in sorted order."
                )
        return self

    def predict(self, X: Any) -> Any:
        """Return numbers, or labels."""
        if not is_classifier(self):
            return _call(self.model_, X, "inplace_predict", "predict")
        if hasattr(self.model_, "classes_"):
            labels = _call(self.model_, X, "predict")
            return self.classes_[np.searchsorted(np.sort(self.model_.classes_), labels)]
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    @_offers("predict_proba")
    def predict_proba(self, X: Any) -> Any:
        """Return one probability for each class, in sorted order."""
        model, n_classes = with_sorted_classes(self.model_), len(self.classes_)
        if hasattr(model, "classes_") and not hasattr(model, "predict_proba"):
            values = self.predict(X)
        else:
            values = _call(model, X, "predict_proba", "inplace_predict", "predict")
        if values.ndim == 1 and (values.dtype.kind != "f" or np.isin(values, self.classes_).all()):
            values = 1.0 * np.equal.outer(values, self.classes_)  # labels count as certain
        elif values.ndim == 1:
            values = np.column_stack([1 - values, values])
        if (
            values.shape[1:] != (n_classes,)
            or values.min() < 0
            or not np.allclose(values.sum(1), 1, atol=0.01)
        ):
            raise ValueError(
                f"The predictions must be labels, or probabilities of the {n_classes} classes in "
                "sorted order. Pass margins through a sigmoid or a softmax. If y holds no classes, "
                "pass classify=False."
            )
        return values

    @_offers("decision_function")
    def decision_function(self, X: Any) -> Any:
        """Return the margins of an estimator that `train` returned."""
        return _call(with_sorted_classes(self.model_), X, "decision_function")

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return accuracy or R²."""
        metric = accuracy_score if is_classifier(self) else r2_score
        return float(metric(y, self.predict(X), sample_weight=sample_weight))

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return dict(state) | {name: ByValue(state[name]) for name in {"train", "model_"} & {*state}}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if self.methods == ("predict",):
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        else:
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        return tags


def _epochs(loop: Generator[Any, Any, Any]) -> Steps:
    """Number what a loop yields. What it returns in the end, such as its best model, wins."""
    with contextlib.closing(loop):
        done = 0
        try:
            for done in itertools.count(1):
                yield done, next(loop)
        except StopIteration as end:
            if end.value is not None:
                yield done - 1, end.value


def _offering(model: LoopModel) -> LoopModel:
    """Let it offer the methods that the user's classifier has."""
    if is_classifier(model) and hasattr(model.model_, "classes_"):
        model.methods = tuple(name for name in _METHODS if hasattr(model.model_, name))
        if model.methods == ("predict",):  # which would mean a regressor
            model.methods += ("predict_proba",)
    return model


def _copy(model: Any, otherwise: Callable[[Any], Any] = lambda model: model) -> Any:
    """Copy it and all that it refers to, since `train` may go on to change them.

    If that is impossible, return `otherwise(model)`.
    """
    with optional("copy the model that train gave"):
        return cloudpickle.loads(cloudpickle.dumps(model))
    return otherwise(model)


def _used_once(model: Any) -> Any:
    """Return a model that cannot be copied, unless an earlier trial already holds it."""
    if _uncopied.get(id(model)) is model:
        raise TypeError(
            "train returned the same object twice, and it cannot be copied, so the earlier trial "
            "has lost its model. Create a new model in each call."
        )
    with contextlib.suppress(TypeError):  # some objects allow no weak reference
        _uncopied[id(model)] = model
    return model


def _call(model: Any, X: Any, *methods: str) -> Any:
    """Call the first of these methods that the model has, or else the model itself."""
    function = next((getattr(model, name) for name in methods if hasattr(model, name)), model)
    values = function(copy.deepcopy(X))  # it may change X in place, which other members also get
    values = np.asarray(values.detach().cpu().numpy() if hasattr(values, "detach") else values)
    return values[:, 0] if values.shape[1:] == (1,) else values


def blank_model(
    train: Any, X: Any, y: Any, classify: bool | None, options: Mapping[str, Any]
) -> LoopModel:
    """Return the model without parameters, as a classifier or a regressor."""
    try:
        inspect.signature(train).bind_partial(None, X, y)
    except TypeError:
        message = f"train must be a function (trial, X_train, y_train), got {train!r}."
        raise TypeError(message) from None
    if options.get("sample_weight") is not None and not takes_keyword(train, "sample_weight"):
        warn("train has no argument sample_weight, so the weights count only in scores.")
    if classify is None:
        scoring = options.get("scoring")
        scoring = list(scoring.values()) if isinstance(scoring, Mapping) else scoring
        scorers = scoring if isinstance(scoring, list | tuple | set) else [scoring]
        names = " ".join(standard_name(scorer) or "" for scorer in scorers)
        if names.strip():
            classify = not re.search("r2|_error|deviance|explained_variance", names)
        else:
            classify = check_rows(X, y, None, classifying=None).classifying
    return LoopModel(train, None, ("predict", "predict_proba") if classify else ("predict",))


class _Running:
    """The trial that `train` gets. The loop's reports count only where there is one fold, since
    otherwise the pruner's steps are folds.
    """

    def __init__(self, trial: BaseTrial) -> None:
        self._trial = trial
        self.reports: Reports | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._trial, name)

    def __repr__(self) -> str:
        return repr(self._trial.params)

    def report(self, value: float, step: int) -> None:
        if self.reports:
            self.reports.from_loop(value, step)

    def should_prune(self) -> bool:
        return self.reports is not None and self.reports.loop_should_prune()


class LoopSpace(Space):
    """The loop suggests its parameters while it trains, so it is handed the trial itself."""

    def __init__(self) -> None:
        super().__init__(dict)

    def suggest(self, trial: BaseTrial) -> Any:
        return _Running(trial)

    def rebuild(self, trial: BaseTrial) -> dict[str, Any]:
        return dict(trial.params)

    def learner(self, estimator: Any, data: Any, plan: Any) -> "LoopLearner":
        return LoopLearner(estimator, data)


@dataclass(frozen=True, eq=False)
class LoopLearner:
    """A `Learner`. `blank` is the model without parameters."""

    blank: LoopModel
    data: Data

    def fit(self, task: Task, progress: Progress | None = None) -> Fitted:
        X, y, metadata = self.data.take(task.train)
        model = LoopModel(self.blank.train, task.params, self.blank.methods, task.number, task.seed)
        own = {key: value for key, value in metadata.items() if key != "groups"}
        if isinstance(task.params, _Running) and isinstance(task.report, Reports):
            task.params.reports = task.report
        return Fitted(_offering(model._fit(X, y, progress, **own)), task.train)

    def twin(self, params: Any, fitted: Fitted, classes: np.ndarray) -> LoopModel:
        return LoopModel(**fitted.model.get_params(deep=False))

    def unwrapped(self, fitted: Fitted) -> Any:
        return fitted.model.model_

    def family(self, params: Any, model: Any = None) -> str:
        named = model if hasattr(model, "predict") else self.blank.train
        return str(getattr(named, "__name__", type(named).__name__))

    def check(self, params: Any) -> None:
        pass

    def keeps_time(self, params: Any) -> bool:
        return False

    def grows(self, params: Any) -> bool:
        return True

    def round_limit(self, params: Any) -> None:
        return None

    def without_stopping(
        self, params: Any, rounds: int, derived: Mapping[str, Any] | None, seed: int | None = None
    ) -> dict[str, Any]:
        return {}
