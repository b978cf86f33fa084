"""One or several scorers, of which one is optimised."""

import contextlib
import copy
import functools
import inspect
import math
import re
import time
from collections.abc import Iterator, Mapping
from typing import Any

import cloudpickle
import numpy as np
from sklearn import config_context
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier, is_regressor
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.neighbors import KNeighborsClassifier

from optuna_reshuffle._fitting.data import Data
from optuna_reshuffle._fitting.delivery import route
from optuna_reshuffle._fitting.models import last_step, library
from optuna_reshuffle._fitting.rules import Rules
from optuna_reshuffle._utils.checks import check_choice, logger, warn
from optuna_reshuffle._utils.labels import label
from optuna_reshuffle._utils.silence import silenced

_NEEDS_EVERY_CLASS = re.compile("roc_auc|log_loss|average_precision|top_k|likelihood_ratio")
_TIMINGS = 3  # Prediction time is the quickest of this many tries.
_ENOUGH_SECONDS = 0.1  # No further try starts once the tries have taken this long.
_QUERIES = {"group_id", "group_weight"}
_KNOWN = {
    ClassifierMixin.score: "accuracy",
    KNeighborsClassifier.score: "accuracy",
    RegressorMixin.score: "R²",
}
_BY_CLASS = ("predict_proba", "predict_log_proba", "decision_function")


class IfNamed(str):
    """As a `metric`: the entry to optimise if a callable returns a dict, or empty for its first.

    Whether it does shows only after a fit. So the optimised score gets a name of its own, and
    the callable's entries, if any, are stored beside it.
    """


class Scoring:
    """Scorers by name; None stands for the estimator's own `score`.

    Attributes:
        metric: The name of the optimised score.
        description: What is optimised, as a study remembers it.
        name: scikit-learn's name for the optimised scorer, or None if it is the user's own.
        only_predicts: Whether it is known to need nothing of a model but its predictions.
        several: Whether scores have names of their own, under which trials store them.
        returns_dict: Whether those come from one callable, so that only its results name them.
        entry: What `IfNamed` asked for, else None.
    """

    def __init__(self, estimator: Any, scoring: Any, metric: str | None, weighted: bool) -> None:
        if isinstance(scoring, list | tuple | set):
            if not all(isinstance(name, str) for name in scoring):
                raise TypeError("A list of scorers holds names; put callables in a dict.")
            scoring = {
                name: name for name in (sorted(scoring) if isinstance(scoring, set) else scoring)
            }
        self._model = estimator
        self.entry = str(metric) if isinstance(metric, IfNamed) else None
        if self.entry is not None:
            metric = getattr(scoring, "__name__", type(scoring).__name__) + f"({self.entry})"
        self.returns_dict = callable(scoring) and metric is not None
        if self.returns_dict:
            scoring = {metric: scoring}
        self.several, self._sorts_classes = isinstance(scoring, Mapping), True
        if self.several:
            if metric is None and len(scoring) != 1:
                raise ValueError(
                    f"scoring has {len(scoring)} scorers; name the one to optimise with metric=, "
                    f"one of {list(scoring)}."
                )
            self.metric = next(iter(scoring)) if metric is None else metric
            check_choice("metric", self.metric, scoring)
        elif metric is not None and metric != scoring:
            raise ValueError(
                "metric= chooses among several scorers; pass a list or dict as scoring, or a "
                "callable that returns a dict."
            )
        else:
            self.metric, scoring = "score", {"score": scoring}
        chosen = scoring[self.metric]
        self.description = (
            "score" if chosen is None else chosen if isinstance(chosen, str) else label(chosen)
        )
        if self.returns_dict and self.entry is None:
            self.description += f"[{metric!r}]"
        self.scorers = {name: _resolve(estimator, scorer) for name, scorer in scoring.items()}
        own = {"accuracy": "accuracy", "R²": "r2"}.get(score_name(estimator) or "")
        self.name = own if chosen is None else standard_name(chosen)
        self.only_predicts = bool(self.name) or type(chosen) is type(get_scorer("r2"))
        self._own_score = None if own else getattr(type(last_step(estimator)), "score", None)
        self._standard = {name for name, s in scoring.items() if isinstance(s, str | None)}
        self.needs_every_class = any(
            _NEEDS_EVERY_CLASS.search(label(scorer)) and "labels=" not in label(scorer)
            for scorer in self.scorers.values()
            if str(getattr(_metric(scorer), "__module__", "")).startswith("sklearn.")
        )
        self._unweighted = {
            name
            for name, scorer in self.scorers.items()
            if weighted
            and not takes_keyword(_metric(scorer) or last_step(estimator).score, "sample_weight")
        }
        # CatBoost's own score takes no weights, but scikit-learn has the same metric.
        self._instead = {
            name: get_scorer(own) for name in self._unweighted if own and not self.scorers[name]
        }
        for name in self._unweighted - self._instead.keys():
            warn(f"The scorer {name!r} takes no sample_weight, so its scores are unweighted.")

    @property
    def scorer(self) -> Any:
        """The optimised scorer."""
        return self.scorers[self.metric]

    @property
    def is_timed(self) -> bool:
        """Whether the optimised score is a time, which neither repeats nor suits an average."""
        return self.scorer is neg_predict_time

    def portable(self) -> str | bytes | None:
        """Return the optimised scorer as a name or a pickle, or None if it has neither."""
        if self.name or self.scorer is None:
            return self.name or ("accuracy" if is_classifier(self._model) else "r2")
        with optional("pickle the scorer"):
            return None if self.returns_dict else bytes(cloudpickle.dumps(self.scorer))
        return None

    def under(self, rules: Rules) -> "Scoring":
        variant = copy.copy(self)
        variant._sorts_classes = rules.sorts_classes
        variant._instead = self._instead if rules.weighs_own_score else {}
        return variant

    def weights(self, data: Data) -> np.ndarray:
        """Return the weight that the optimised scorer gives each row: 1, unless it gets any."""
        with data.settings():
            passed = self.arguments(self.metric, self._model, data.metadata)
        return np.broadcast_to(np.asarray(passed.get("sample_weight", 1), float), data.rows.n)

    def scores(self, model: Any, X: Any, y: Any, metadata: Mapping[str, Any]) -> dict[str, float]:
        """Return every score by name, calling each scorer once."""
        found: dict[str, float] = {}
        for name in self.scorers:
            found |= self._call(name, model, X, y, metadata)
        return found

    def score(self, model: Any, X: Any, y: Any, metadata: Mapping[str, Any]) -> float:
        """Return the optimised score."""
        return self._call(self.metric, model, X, y, metadata)[self.metric]

    def try_score(self, model: Any, X: Any, y: Any, metadata: Mapping[str, Any]) -> float | None:
        """Return the optimised score of any model, or None if the scorer cannot give one."""
        score = math.nan
        with optional("score a model"):
            score = self.score(model, X, y, metadata)
        return score if math.isfinite(score) else None

    def _call(
        self, name: str, model: Any, X: Any, y: Any, metadata: Mapping[str, Any]
    ) -> dict[str, float]:
        scorer, arguments = self._scorer(name), self.arguments(name, model, metadata)
        target = () if y is None and (scorer is None or not _needs_y(scorer)) else (y,)
        # With routing on, a Pipeline would ask again for the request that `route` has settled.
        settings = {"enable_metadata_routing": bool(arguments.keys() - {"sample_weight"})}
        if name in self._standard:  # their options are known to be valid, and checking is slow
            settings["skip_parameter_validation"] = True
        with config_context(**settings):
            if scorer is None:
                result = model.score(X, *target, **arguments)
            else:
                seen = with_sorted_classes(model) if self._sorts_classes else model
                result = scorer(seen, X, *target, **arguments)
        if not isinstance(result, Mapping):
            return {name: _number(result)}
        if self.entry is not None and result and (not self.entry or self.entry in result):
            result = {**result, name: result[self.entry or next(iter(result))]}
        if not self.returns_dict or name not in result:
            raise ValueError(
                f"The scorer returned the scores {list(result)}. Pass it alone as scoring, and "
                "name the one to optimise with metric=, or with refit= in a search."
            )
        return {str(key): _number(value) for key, value in result.items()}

    def arguments(self, name: str, model: Any, metadata: Mapping[str, Any]) -> dict[str, Any]:
        if not metadata:
            return {}
        weighted = "sample_weight" in metadata and name not in self._unweighted - {*self._instead}
        default = {"sample_weight": metadata["sample_weight"]} if weighted else {}
        if self._scorer(name) is None:  # a ranker's own score needs to know the queries
            wanted = inspect.signature(last_step(model).score).parameters.keys() & _QUERIES
            plain = {key.rpartition("__")[2]: value for key, value in metadata.items()}
            default |= {key: plain[key] for key in wanted & plain.keys()}
        return route(self._scorer(name) or last_step(model), "score", metadata, default)[0]

    def for_averages(self) -> "Scoring":
        """Return a twin that judges an average by its members' own `score`, which it lacks."""
        twin = copy.copy(self)
        if self._own_score and self.scorers[self.metric] is None:
            twin.scorers = self.scorers | {self.metric: self._own_score}
        return twin

    def _scorer(self, name: str) -> Any:
        return self._instead.get(name, self.scorers[name])


def neg_predict_time(model: Any, X: Any, y: Any = None, sample_weight: Any = None) -> float:
    """Return minus the seconds that `predict` takes for each 1,000 rows."""
    times: list[float] = []
    while len(times) < _TIMINGS and sum(times) < _ENOUGH_SECONDS:
        start = time.perf_counter()
        predictions = model.predict(X)
        times.append(time.perf_counter() - start)
    return -1000 * min(times) / int(getattr(predictions, "shape", [0])[0] or len(predictions))


@contextlib.contextmanager
def optional(action: str) -> Iterator[None]:
    """Ignore errors and warnings, in work that a user's model or scorer need not support."""
    try:
        with silenced():
            yield
    except Exception as error:
        logger.debug("Could not %s: %r", action, error)


def standard_name(scorer: Any) -> str | None:
    if isinstance(scorer, str) or type(scorer) is not type(get_scorer("r2")):
        return scorer if isinstance(scorer, str) else getattr(scorer, "standard_name", None)
    return next((n for n in get_scorer_names() if repr(get_scorer(n)) == repr(scorer)), None)


def _number(score: Any) -> float:
    return float(score.item() if hasattr(score, "item") else score)  # also an array of one


def _resolve(estimator: Any, scorer: Any) -> Any:
    if scorer is None:
        if not hasattr(estimator, "score"):
            raise TypeError(f"{type(estimator).__name__} has no score method; pass scoring=.")
        return None
    if isinstance(scorer, str):
        check_choice("scorer", scorer, get_scorer_names())
        return get_scorer(scorer)
    if not callable(scorer):
        raise TypeError(
            f"scoring must be a name, a callable, or a list or dict of them, got {scorer!r}."
        )
    if inspect.isfunction(scorer) and scorer.__module__.startswith("sklearn.metrics."):
        raise TypeError(f"{scorer.__name__} is a metric; wrap it in sklearn.metrics.make_scorer.")
    return scorer


def _metric(scorer: Any) -> Any:
    """A scikit-learn scorer accepts weights even where the metric inside it does not."""
    return getattr(scorer, "_score_func", scorer)


def takes_keyword(function: Any, name: str) -> bool:
    parameters = inspect.signature(function).parameters.values()
    return any(p.name == name or p.kind is p.VAR_KEYWORD for p in parameters)


def _needs_y(scorer: Any) -> bool:
    try:
        inspect.signature(scorer).bind(None, None)
    except TypeError:
        return True
    return False


def score_name(model: Any) -> str | None:
    """Return the metric's name, or None if the estimator defines `score` in its own way."""
    score = getattr(type(last_step(model)), "score", None)
    if (
        library(last_step(model)) == "catboost"
        and score
        and score.__module__.startswith("catboost")
    ):
        return "accuracy" if is_classifier(model) else "R²" if is_regressor(model) else None
    return _KNOWN.get(score)


def with_sorted_classes(model: Any) -> Any:
    """Return the model itself, or a view of it if its `classes_` are out of order."""
    classes = getattr(model, "classes_", None)
    if classes is None or not all(map(np.isscalar, classes)):  # several outputs have a list each
        return model
    try:
        order = np.argsort(classes, kind="stable")
    except TypeError:  # labels that have no order
        return model
    return model if np.all(np.diff(order) > 0) else _SortedView(model, order)


class _SortedView:
    """Passes for the model in every way but the order of classes and of their columns."""

    def __init__(self, model: Any, order: np.ndarray) -> None:
        self._model, self._order = model, order
        self.classes_ = np.asarray(model.classes_)[order]

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._model)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return with_sorted_classes, (self._model,)

    def __getitem__(self, step: Any) -> Any:
        return self._model[step]

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._model, name)
        if name not in _BY_CLASS:
            return found

        @functools.wraps(found)  # scorers go by the method's name
        def reordered(*args: Any, **kwargs: Any) -> Any:
            values = np.asarray(found(*args, **kwargs))
            # A single margin speaks for the last of two classes, which have changed places.
            return -values if values.ndim == 1 else values[:, self._order]

        return reordered
