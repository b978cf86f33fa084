"""Combine fitted models into one that is made of scikit-learn's classes, and so loads anywhere."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from operator import itemgetter, methodcaller
from typing import Any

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

from optuna_reshuffle._fitting.outputs import MARGINS, PROBABILITIES, SOFT_METHODS, Outputs
from optuna_reshuffle._fitting.task import Fitted
from optuna_reshuffle._run.problem import Problem

VOTE = "vote"

# Calibration stretches by a factor within these bounds, so that it cannot overfit a small table.
_SLOPES = (0.2, 5.0)
# Probabilities are clipped here before a logarithm, so that no single mistake rules a calibration.
LEAST_PROBABILITY = 1e-6
_TINY = 1e-300  # This stands for a probability of zero.


@dataclass(frozen=True)
class Recipe:
    """Average `method` over the members, or take a majority `VOTE`. `caveat` names any loss."""

    method: str
    members: Sequence[int]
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

    def build(
        self,
        models: Sequence[Any],
        outputs: Sequence[Outputs],
        X: Any,
        y: Any,
        weights: Sequence[float] | None = None,
    ) -> Any:
        """Return a model of scikit-learn's classes alone. X and y must show each class once."""
        classes = outputs[0].classes
        voters = [self._adapted(*pair) for pair in zip(models, outputs, strict=True)]
        shares = np.full(len(models), 1 / len(models)) if weights is None else weights
        if self.method == "predict" and outputs[0].labels.ndim > 1:  # which a vote cannot average
            identity, mean = np.eye(outputs[0].labels.shape[1]), LinearRegression()
            mean.coef_, mean.intercept_ = np.hstack([identity * share for share in shares]), 0.0
            stack = StackingRegressor(_named(voters), FrozenEstimator(mean), cv="prefit")
            return stack.set_output(transform="default").fit(X, y)
        if self.method == "predict":
            return _vote(VotingRegressor([], weights=weights), models, voters, X, y)
        if self.method != MARGINS:
            if weights is not None:  # in the members' precision, which their scores depend on
                weights = list(np.array(weights, dtype=np.result_type(*map(self.values, outputs))))
            voting = "hard" if self.method == VOTE else "soft"
            return _vote(VotingClassifier([], voting=voting, weights=weights), models, voters, X, y)
        # A majority vote has no decision function, and so no AUC. Add margins in a fixed layer.
        identity, layer = np.eye(len(classes) if len(classes) > 2 else 1), Perceptron()
        layer.coef_ = np.hstack(
            [identity * _scale(o) * share for o, share in zip(outputs, shares, strict=True)]
        )
        layer.intercept_, layer.classes_ = np.zeros(len(identity)), np.arange(len(classes))
        stack = StackingClassifier(_named(voters), FrozenEstimator(layer), cv="prefit")
        return stack.set_params(stack_method=self.method).set_output(transform="default").fit(X, y)

    def _adapted(self, model: Any, outputs: Outputs) -> Any:
        """Return the member with one output per class, in the order that the ensemble expects."""
        classes = outputs.classes
        if self.method == VOTE:
            return coded(model, classes)
        if self.method == PROBABILITIES:
            if PROBABILITIES in outputs.by_method:
                return with_probabilities(model, classes)
            return with_margins(model, classes, _scale(outputs))
        if self.method == MARGINS and not np.array_equal(model.classes_, classes):
            return with_margins(model, classes)
        return model


@dataclass(frozen=True, eq=False)
class Calibration:
    """Stretch log probabilities away from the classes' shares: an average is often too timid."""

    slope: float
    log_shares: np.ndarray

    @classmethod
    def fit(cls, probabilities: np.ndarray, codes: np.ndarray, weights: Any) -> "Calibration":
        """Find the slope with the least log loss. `codes` are the true classes' columns."""
        counts = np.bincount(codes, weights, probabilities.shape[1])
        log_shares = np.log(np.maximum(counts / counts.sum(), LEAST_PROBABILITY))

        def loss(slope: float) -> float:
            logs = cls(slope, log_shares)._logs(probabilities)
            return -float(np.average(logs[np.arange(len(codes)), codes], weights=weights))

        return cls(float(minimize_scalar(loss, bounds=_SLOPES, method="bounded").x), log_shares)

    def __call__(self, probabilities: np.ndarray) -> Any:
        return np.exp(self._logs(probabilities))

    def build(self, model: Any, X: Any, y: Any) -> Any:
        return sharpened(model, self.slope, (1 - self.slope) * self.log_shares, X, y)

    def _logs(self, probabilities: np.ndarray) -> Any:
        least = LEAST_PROBABILITY
        logs = np.log(probabilities.clip(least, 1 - least))
        return log_softmax(self.slope * logs + (1 - self.slope) * self.log_shares, axis=1)


def combined(
    problem: Problem,
    recipe: Recipe,
    fitted: Sequence[Fitted],
    outputs: Sequence[Outputs],
    weights: Sequence[float] | None = None,
    calibration: Calibration | None = None,
) -> Any:
    """Return the average of these models, be they refitted finalists or the trials' own."""
    everything, each_class = np.arange(problem.plan.rows.n), problem.evaluator.sampling.each_class
    # With fewer than two rows per class, scikit-learn would suspect a regression and warn.
    X, y, _ = problem.data.take(
        np.union1d(everything[: 2 * len(each_class)], each_class), everything
    )
    # Nothing is learnt here, so it must not wait for a cluster's workers.
    with config_context(enable_metadata_routing=False), parallel_config(backend="sequential"):
        model = recipe.build([on_columns(problem, own) for own in fitted], outputs, X, y, weights)
        return calibration.build(model, X, y) if calibration else model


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


def _scale(outputs: Outputs) -> float:
    """Margins have no common unit, so each member's are divided by their spread."""
    margins = outputs.by_method[MARGINS]
    # Constant margins have a spread of rounding errors, which must not be blown up.
    return 1 / float(margins.std()) if margins.std() > 1e-12 * np.abs(margins).max() else 1.0


def _named(models: Iterable[Any]) -> list[tuple[str, Any]]:
    return [(f"member_{place}", model) for place, model in enumerate(models, 1)]


def _vote(ensemble: Any, models: Sequence[Any], voters: list[Any], X: Any, y: Any) -> Any:
    # Frozen while it fits, since the members have had their weights, fit parameters and rounds.
    ensemble.set_params(estimators=_named(map(FrozenEstimator, voters))).fit(X, y)
    # Thawed afterwards, so that a clone learns from the data that it is given.
    return ensemble.set_params(estimators=_named(models))


def coded(model: Any, classes: np.ndarray) -> Any:
    """A majority vote counts class numbers. Return the model with those for its labels."""
    steps = model.predict, partial(np.searchsorted, classes), methodcaller("reshape", -1, 1)
    codes = np.arange(len(classes))
    same = KNeighborsClassifier(1).fit(np.repeat(codes, 2)[:, None], np.repeat(codes, 2))
    return _chain(steps, same, model)


def with_probabilities(model: Any, classes: np.ndarray) -> Any:
    """Return the model with one probability for each of these classes, in their order."""
    if np.array_equal(model.classes_, classes):
        return model
    placement = np.equal.outer(np.asarray(model.classes_), classes).astype(float)
    steps = model.predict_proba, methodcaller("dot", placement), partial(np.maximum, _TINY), np.log
    undo_log = np.eye(len(classes)) if len(classes) > 2 else np.array([[-1.0, 1.0]])
    return _chain(steps, _linear(undo_log, classes), model)


def with_margins(model: Any, classes: np.ndarray, scale: float = 1.0) -> Any:
    """Return the model with scaled margins in the order of these classes, and their softmax."""
    placement = np.equal.outer(classes, np.asarray(model.classes_)).astype(float)
    matrix = placement if len(classes) > 2 else placement[1:, 1:] - placement[1:, :1]
    steps = model.decision_function, methodcaller("reshape", -1, len(matrix))
    return _chain(steps, _linear(matrix * scale, classes), model)


def on_columns(problem: Problem, fitted: Fitted) -> Any:
    """Give a model of a precomputed kernel only the columns of the rows that it was fitted on."""
    if not problem.data.pairwise or len(fitted.rows) == problem.plan.rows.n:
        return fitted.model
    return _chain([itemgetter((slice(None), fitted.rows))], fitted.model)


def sharpened(model: Any, slope: float, shift: np.ndarray, X: Any, y: Any) -> Any:
    """Return a model whose probabilities are softmax(slope * log(p) + shift)."""
    codes = np.arange(len(shift))
    clip = methodcaller("clip", LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
    if len(shift) == 2:  # a stack passes on only the second column
        layer = _chain([clip, logit], _linear(np.array([[slope]]), codes, np.diff(shift)))
    else:
        layer = _chain([clip, np.log], _linear(slope * np.eye(len(shift)), codes, shift))
    stack = StackingClassifier([("average", model)], FrozenEstimator(layer), cv="prefit")
    return stack.set_output(transform="default").fit(X, y)


def _linear(matrix: np.ndarray, classes: np.ndarray, shift: np.ndarray | None = None) -> Any:
    layer = LogisticRegression()
    layer.coef_, layer.classes_ = matrix, classes
    layer.intercept_ = np.zeros(len(matrix)) if shift is None else shift
    return layer


def _chain(functions: Any, last: Any, model: Any = None) -> Any:
    """Return a Pipeline that passes on plain arrays, and has the input features of `model`."""
    steps = [FunctionTransformer(f).set_output(transform="default") for f in functions]
    for name in ("n_features_in_", "feature_names_in_"):
        if hasattr(model, name):
            setattr(steps[0], name, getattr(model, name))
    return make_pipeline(*steps, last)
