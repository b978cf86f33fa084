"""Combine fitted models into one that is made of scikit-learn's classes, and so loads anywhere.

The result predicts with the fitted members in `estimators_`. Its `estimators` are unfitted twins of
them, so `fit` and `clone` work as for any of scikit-learn's ensembles.

Numbers, probabilities and labels are averaged by a `Voting` estimator. What that cannot do is done
by a `Stacking` estimator with a fixed last layer: adding margins, averaging several quantiles, and
recalibrating a vote. Such layers are linear models whose coefficients we set, and never fit.
"""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from operator import itemgetter, methodcaller
from typing import Any, NamedTuple

import numpy as np
from joblib import parallel_config
from scipy.optimize import minimize_scalar
from scipy.special import expit, log_softmax, logit, softmax
from sklearn import config_context
from sklearn.ensemble import (
    StackingClassifier,
    StackingRegressor,
    VotingClassifier,
    VotingRegressor,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, Perceptron
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import Bunch

from optuna_reshuffle._fitting.models import overwrites_input
from optuna_reshuffle._fitting.outputs import MARGINS, PROBABILITIES, SOFT_METHODS, Outputs
from optuna_reshuffle._fitting.task import Fitted
from optuna_reshuffle._fitting.weighted import WeightedPipeline
from optuna_reshuffle._run.problem import Problem

VOTE = "vote"

# Calibration stretches by a factor within these bounds, so that it cannot overfit a small table.
_SLOPES = (0.2, 5.0)
_SLOPE_DOUBT = 0.3  # Its logarithm has this spread before any row is seen.
# Probabilities are clipped here before a logarithm, so that no single mistake rules a calibration.
_LEAST_PROBABILITY = 1e-6
_TINY = 1e-300  # This stands for a probability of zero.
_INPUT = ("n_features_in_", "feature_names_in_")


class Part(NamedTuple):
    """A member as the combined model needs it."""

    voter: Any  # The fitted model, with one output for each class in sorted order.
    twin: Any  # An unfitted estimator that learns the same from new rows.
    scale: float  # Its margins are multiplied by this.
    shape: tuple[int, ...]  # Of one row's values.
    dtype: Any


@dataclass(frozen=True)
class Recipe:
    """Average `method` over the members, or take a majority `VOTE`. `caveat` names any loss."""

    method: str
    members: Sequence[int] = ()
    caveat: str | None = None

    def values(self, outputs: Outputs) -> Any:
        """Return what one member adds to the average, before its weight."""
        if self.method == VOTE:
            return np.equal.outer(outputs.labels, outputs.classes).astype(float)
        if self.method != MARGINS and self.method in outputs.by_method:
            return outputs.by_method[self.method]
        margins = outputs.by_method[MARGINS] * _scale(outputs)
        if self.method == MARGINS:
            return margins
        if margins.ndim == 1:
            return expit(np.column_stack([-margins, margins]))
        return softmax(margins, axis=1)

    def average(self, outputs: Sequence[Outputs]) -> Any:
        """Return what the built model would, from the members' outputs on the same rows."""
        return np.mean([self.values(outputs[i]) for i in self.members], axis=0)

    def part(self, problem: Problem, fitted: Fitted, params: Any, outputs: Outputs) -> Part:
        """Adapt a member to the others. `params` give it without early stopping."""
        voter, classes = on_columns(problem, fitted), outputs.classes
        if overwrites_input(fitted.model):  # the other members get the same X
            voter = _chain([copy.deepcopy], voter, voter)
        twin, values = problem.learner.twin(params, fitted, classes), self.values(outputs)
        scale = _scale(outputs) if self.method == MARGINS else 1.0
        if self.method == VOTE:
            voter = _coded(voter, classes)
        elif self.method == PROBABILITIES and PROBABILITIES in outputs.by_method:
            voter = _with_probabilities(voter, classes)
        elif self.method == PROBABILITIES:
            voter = _with_margins(voter, classes, _scale(outputs))
            layer = _linear(_identity(classes) * _scale(outputs), np.arange(len(classes)))
            twin = StackingClassifier([("margins", twin)], FrozenEstimator(layer), cv=2)
        elif self.method == MARGINS and not np.array_equal(voter.classes_, classes):
            voter = _with_margins(voter, classes)
        return Part(voter, twin, scale, values.shape[1:], values.dtype)

    def of(self, part: Part, X: Any, n_classes: int) -> Any:
        """Return a member's values for new rows."""
        if self.method == VOTE:
            return np.eye(n_classes)[part.voter.predict(X)]
        return part.scale * np.reshape(getattr(part.voter, self.method)(X), (-1, *part.shape))


@dataclass(frozen=True, eq=False)
class Calibration:
    """Stretch log probabilities away from the classes' shares: an average is often too timid."""

    slope: float
    log_shares: np.ndarray

    @classmethod
    def fit(
        cls,
        probabilities: np.ndarray,
        codes: np.ndarray,
        weights: Any,
        check_time: Callable[[], None] = lambda: None,
    ) -> "Calibration":
        """Find the slope with the least log loss. `codes` are the true classes' columns.

        `check_time` is called before each slope is tried, and may raise.
        """
        counts = np.bincount(codes, weights, probabilities.shape[1])
        log_shares = np.log(np.maximum(counts / counts.sum(), _LEAST_PROBABILITY))

        def loss(slope: float) -> float:
            check_time()
            logs = cls(slope, log_shares)._logs(probabilities)
            prior = (math.log(slope) / _SLOPE_DOUBT) ** 2 / 2 / len(codes)
            return prior - float(np.average(logs[np.arange(len(codes)), codes], weights=weights))

        return cls(float(minimize_scalar(loss, bounds=_SLOPES, method="bounded").x), log_shares)

    def __call__(self, probabilities: np.ndarray) -> Any:
        return np.exp(self._logs(probabilities))

    def layer(self) -> Any:
        """Return the same as a classifier of the probabilities that a stack passes on."""
        shift, codes = (1 - self.slope) * self.log_shares, np.arange(len(self.log_shares))
        clip = methodcaller("clip", _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
        if len(shift) == 2:  # a stack passes on only the second column
            return _chain([clip, logit], _linear(np.array([[self.slope]]), codes, np.diff(shift)))
        return _chain([clip, np.log], _linear(self.slope * np.eye(len(shift)), codes, shift))

    def _logs(self, probabilities: np.ndarray) -> Any:
        logs = np.log(probabilities.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))
        return log_softmax(self.slope * logs + (1 - self.slope) * self.log_shares, axis=1)


def recipes(outputs: Sequence[Outputs], *, of_trials: bool = False) -> Iterator[Recipe]:
    """Yield the ways to combine these models, those that keep the members' own labels first.

    For the models `of_trials`, margins can also join probabilities, through a logistic function.
    """
    everyone = range(len(outputs))
    shared = [m for m in (*SOFT_METHODS, "predict") if all(m in o.deciding for o in outputs)]
    yield from (Recipe(method, everyone) for method in shared)
    if not outputs[0].classes.size:
        return
    preferred = [PROBABILITIES if PROBABILITIES in o.by_method else MARGINS for o in outputs]
    soft = all(method in o.deciding for method, o in zip(preferred, outputs, strict=True))
    if of_trials and soft and len(set(preferred)) > 1:
        yield Recipe(PROBABILITIES, everyone)
    yield Recipe(VOTE, everyone)
    having = {m: [i for i in everyone if m in outputs[i].by_method] for m in outputs[0].by_method}
    for method, members in sorted(having.items(), key=lambda item: -len(item[1])):
        if lacking := len(outputs) - len(members):
            who = f"{lacking} of {len(outputs)} {'models' if of_trials else 'finalists'}"
            loss = f"{who} lack it and are left out of the ensemble"
            yield Recipe(method, members, f"The scorer needs {method}; {loss}.")
        elif method not in shared:
            loss = "its predict ignores the members' own threshold or decision rule"
            yield Recipe(method, members, f"The scorer needs the average {method}, so {loss}.")


def combined(
    method: str,
    classes: np.ndarray,
    parts: Sequence[Part],
    weights: Sequence[float],
    calibration: Calibration | None = None,
) -> Any:
    """Return the average of these members, be they refitted finalists or the trials' own models."""
    members = {f"member_{place}": part for place, part in enumerate(parts, 1)}
    shares = [weight * part.scale for weight, part in zip(weights, parts, strict=True)]
    if method == "predict" and not parts[0].shape:
        return _assembled(VotingRegressor([], weights=np.array(weights)), members, classes)
    if method == "predict":  # a vote cannot average several quantiles
        layer = LinearRegression()
        layer.coef_ = np.hstack([np.eye(parts[0].shape[0]) * share for share in shares])
        layer.intercept_ = 0.0
        return _assembled(StackingRegressor([], FrozenEstimator(layer), cv=2), members, classes)
    if method == MARGINS:  # a vote has no decision function, so a fixed layer adds the margins
        layer, identity = Perceptron(), _identity(classes)
        layer.coef_ = np.hstack([identity * share for share in shares])
        layer.intercept_, layer.classes_ = np.zeros(len(identity)), np.arange(len(classes))
        layer.n_features_in_ = layer.coef_.shape[1]
        stack = StackingClassifier([], FrozenEstimator(layer), cv=2, stack_method=MARGINS)
        return _assembled(stack, members, classes)
    # In the members' precision, on which their log loss depends.
    precise = np.array(weights, dtype=np.result_type(*(part.dtype for part in parts)))
    # Without their last bits, the weights add up exactly, and no probability exceeds 1.
    precise = precise + 4 - 4
    vote = VotingClassifier([], voting="hard" if method == VOTE else "soft", weights=precise)
    vote = _assembled(vote.set_params(flatten_transform=False), members, classes)
    if calibration is None:
        return vote
    stack = StackingClassifier([], FrozenEstimator(calibration.layer()), cv=2)
    return _assembled(stack, {"average": parts[0]._replace(voter=vote, twin=vote)}, classes)


def relabelled(model: Any, own: np.ndarray, classes: np.ndarray) -> Any:
    """Return a model of the numbered classes `own` as one of all `classes`, under their labels."""
    voter = (
        model if len(own) == len(classes) else _placed(model, np.equal.outer(own, classes), classes)
    )
    vote = VotingClassifier([], voting="soft")
    vote = _assembled(vote, {"model": Part(voter, model, 1, (), float)}, classes)
    vote.named_estimators_["model"] = model
    return vote


def behind(table: Any, model: Any, kind: type[WeightedPipeline] = WeightedPipeline) -> Any:
    """Return the model behind its own copy of a fitted table, which training it again changes."""
    steps = [("table", copy.copy(table)), ("model", model)]
    return model if table is None else kind(steps)


def on_columns(problem: Problem, fitted: Fitted) -> Any:
    """Give a model of a precomputed kernel only the columns of the rows that it was fitted on."""
    if not problem.data.pairwise or len(fitted.rows) == problem.plan.rows.n:
        return fitted.model
    return _chain([itemgetter((slice(None), fitted.rows))], fitted.model)


def _assembled(ensemble: Any, members: dict[str, Part], classes: np.ndarray) -> Any:
    """Fit the ensemble with stand-ins, which needs no data, and put the members in their place."""
    y = np.repeat(classes, 2) if classes.size else np.zeros(4)
    stand_in = _linear(_identity(classes)[:, :1], np.arange(len(classes)))
    if not classes.size:
        stand_in = LinearRegression().fit(y[:, None], y)
    ensemble.set_params(estimators=[(name, FrozenEstimator(stand_in)) for name in members])
    # Nothing is learnt here, so it must not wait for a cluster's workers.
    with config_context(enable_metadata_routing=False), parallel_config(backend="sequential"):
        ensemble.set_output(transform="default").fit(np.zeros((len(y), 1)), y)
    ensemble.estimators = [(name, part.twin) for name, part in members.items()]
    ensemble.estimators_ = [part.voter for part in members.values()]
    ensemble.named_estimators_ = Bunch(**{name: part.voter for name, part in members.items()})
    if hasattr(ensemble, "final_estimator_"):  # exporters do not know FrozenEstimator
        ensemble.final_estimator_ = ensemble.final_estimator.estimator
    if hasattr(ensemble.estimators_[0], "feature_names_in_"):
        ensemble.feature_names_in_ = ensemble.estimators_[0].feature_names_in_
    return ensemble


def _scale(outputs: Outputs) -> float:
    """Margins have no common unit, so each member's are divided by their spread."""
    margins = outputs.by_method[MARGINS]
    # Constant margins have a spread of rounding errors, which must not be blown up.
    return 1 / float(margins.std()) if margins.std() > 1e-12 * np.abs(margins).max() else 1.0


def _identity(classes: np.ndarray) -> np.ndarray:
    """Two classes have only one margin."""
    return np.eye(len(classes) if len(classes) > 2 else 1)


def _coded(model: Any, classes: np.ndarray) -> Any:
    """A majority vote counts class numbers. Return the model with those for its labels."""
    steps = model.predict, partial(np.searchsorted, classes), methodcaller("reshape", -1, 1)
    codes = np.repeat(np.arange(len(classes)), 2)
    return _chain(steps, KNeighborsClassifier(1).fit(codes[:, None], codes), model)


def _with_probabilities(model: Any, classes: np.ndarray) -> Any:
    """Return the model with one probability for each of these classes, in their order."""
    if np.array_equal(model.classes_, classes):
        return model
    return _placed(model, np.equal.outer(np.asarray(model.classes_), classes), classes)


def _placed(model: Any, placement: np.ndarray, classes: np.ndarray) -> Any:
    """`placement` says for each of the model's columns which of the classes it is."""
    steps = (
        model.predict_proba,
        methodcaller("dot", 1.0 * placement),
        partial(np.maximum, _TINY),
        np.log,
    )
    undo_log = np.eye(len(classes)) if len(classes) > 2 else np.array([[-1.0, 1.0]])
    return _chain(steps, _linear(undo_log, classes), model)


def _with_margins(model: Any, classes: np.ndarray, scale: float = 1.0) -> Any:
    """Return the model with scaled margins in the order of these classes, and their softmax."""
    placement = np.equal.outer(classes, np.asarray(model.classes_)).astype(float)
    matrix = placement if len(classes) > 2 else placement[1:, 1:] - placement[1:, :1]
    steps = model.decision_function, methodcaller("reshape", -1, len(matrix))
    return _chain(steps, _linear(matrix * scale, classes), model)


def _linear(matrix: np.ndarray, classes: np.ndarray, shift: np.ndarray | None = None) -> Any:
    layer = LogisticRegression()
    layer.coef_, layer.classes_ = matrix, classes
    layer.intercept_ = np.zeros(len(matrix)) if shift is None else shift
    return layer


def _chain(functions: Any, last: Any, model: Any = None) -> Any:
    """Return a Pipeline that passes on plain arrays, and has the input features of `model`."""
    steps = [FunctionTransformer(f).set_output(transform="default") for f in functions]
    vars(steps[0]).update({name: getattr(model, name) for name in _INPUT if hasattr(model, name)})
    return make_pipeline(*steps, last)
