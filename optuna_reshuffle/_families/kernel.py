"""Kernel ridge regression for small tables, with a metric that it learns from its own gradients.

This is the recursive feature machine of Radhakrishnan et al. (2024), with a Laplace kernel.
"""

from typing import Any, Self

import numpy as np
from scipy import linalg
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from optuna_reshuffle._families.base import Family, Shape, log_range
from optuna_reshuffle._families.features import for_distances, pipeline
from optuna_reshuffle._families.margins import MarginClassifier, MarginModel, MarginRegressor

_MOST_ROWS = 6000  # Time grows with the cube of the rows, and memory with their square.
_MOST_COLUMNS = 1000
_METRIC_ROWS = 1500  # The metric is learnt on this many rows,
_METRIC_ROUNDS = 2  # in so many rounds,
_METRIC_OUTPUTS = 6  # and from at most so many mixtures of the classes.
_LEAST_STRETCH = 0.02  # Every direction keeps this share of the mean importance.
_NEAREST = 0.003  # No distance is below this share of the usual one, where rounding would rule it.
_ROUNDING = 2e-7  # The penalty grows by this for each row, so that rounding cannot undo it.


class _Kernel(MarginModel):
    """The model keeps its training rows, scaled and turned.

    Args:
        width: The kernel's reach, in usual distances between two rows.
        metric: What it learns: a weight for each of the "columns", or for any "directions".
    """

    def __init__(
        self,
        penalty: float = 0.03,
        width: float = 3.0,
        metric: str = "columns",
        random_state: Any = None,
    ) -> None:
        self.penalty, self.width, self.metric = penalty, width, metric
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        rng = np.random.default_rng(self.random_state)
        rows = rng.permutation(len(X))[:_MOST_ROWS]
        weights = np.ones(len(rows)) if sample_weight is None else np.asarray(sample_weight)[rows]
        targets, weights = self.columns_of(y)[rows], np.maximum(weights / weights.mean(), 1e-6)
        means, self.centre_ = np.average(targets, axis=0, weights=weights), X.mean(axis=0)
        X, centred = X[rows] - self.centre_, (targets - means).astype(X.dtype)
        penalties = self.penalty / weights + _ROUNDING * len(X)
        self._place(X[:_METRIC_ROWS], np.eye(X.shape[1]))
        for _ in range(_METRIC_ROUNDS):
            self._learn_metric(X[:_METRIC_ROWS], centred, penalties, rng)
        self._place(X, self.stretch_)
        coefficients, factor = _solve(self._kernel(X @ self.stretch_), centred, penalties)
        slope, self.intercept_ = 1.0, means
        if is_classifier(self):  # each row's prediction by all other rows has a closed form
            inverse = linalg.get_lapack_funcs("trtri", [factor])(factor, overwrite_c=True)[0]
            left_out = targets - coefficients / np.einsum("ij,ij->i", inverse, inverse)[:, None]
            slope, shifts = _calibration(left_out, targets, weights, means)
            self.intercept_ = slope * means + shifts
        self.coef_ = (slope * coefficients).astype(X.dtype)
        return self

    def margins(self, X: Any) -> Any:
        kernel = self._kernel((X - self.centre_) @ self.stretch_)
        return (kernel @ self.coef_).astype(float) + self.intercept_

    def _place(self, X: Any, stretch: Any) -> None:
        """Keep these rows, stretched so that two of them are usually 1 / `width` apart."""
        usual = self.width * np.sqrt(2 * (X @ stretch).var(axis=0).sum())
        self.stretch_ = (stretch / (usual or 1)).astype(X.dtype)
        points = X @ self.stretch_
        self.points_ = np.ascontiguousarray(-2 * points.T)
        self.squares_ = np.square(points).sum(axis=1) + (_NEAREST / self.width) ** 2

    def _distances(self, points: Any) -> Any:
        squares = points @ self.points_
        squares += self.squares_
        squares += np.sum(points * points, axis=1, keepdims=True)
        return np.sqrt(np.abs(squares, out=squares), out=squares)

    def _kernel(self, points: Any) -> Any:
        distances = self._distances(points)
        return np.exp(np.negative(distances, out=distances), out=distances)

    def _learn_metric(self, X: Any, targets: Any, penalties: Any, rng: Any) -> None:
        """Stretch each direction by how steeply the fitted function changes along it."""
        distances = self._distances(points := X @ self.stretch_)
        pulls = (kernel := np.exp(-distances)) / distances
        np.fill_diagonal(pulls, 0)
        coefficients = _solve(kernel, targets[: len(X)], penalties[: len(X)])[0]
        if (n_outputs := targets.shape[1]) > _METRIC_OUTPUTS:
            coefficients = coefficients @ rng.normal(size=(n_outputs, _METRIC_OUTPUTS))
        outer = np.zeros((X.shape[1],) * 2)
        for own in coefficients.astype(X.dtype).T[:, :, None]:
            gradients = (pulls @ (own * points) - (pulls @ own) * points) @ self.stretch_.T
            outer += gradients.T @ gradients
        sizes, axes = np.diag(outer), np.eye(len(outer))
        if self.metric == "directions":
            sizes, axes = np.linalg.eigh(outer)
        self._place(X, axes * np.sqrt(sizes.clip(0) + _LEAST_STRETCH * sizes.mean()))


class KernelClassifier(MarginClassifier, _Kernel):
    pass


class KernelRegressor(MarginRegressor, _Kernel):
    pass


def _solve(kernel: Any, targets: Any, penalties: Any) -> tuple[Any, Any]:
    """Return the coefficients, and the upper Cholesky factor, which takes the kernel's memory."""
    np.fill_diagonal(kernel, 1 + penalties)
    factor = linalg.cholesky(kernel.T, overwrite_a=True, check_finite=False)
    return linalg.cho_solve((factor, False), targets, check_finite=False), factor


def _calibration(values: Any, targets: Any, weights: Any, shares: Any) -> tuple[float, Any]:
    """Return the slope and the shifts that turn values into margins with the least log loss."""
    logs = np.log(shares + 1e-6)

    def loss(found: Any) -> float:
        chances = log_softmax(found[0] * values + found[1] * logs, axis=1)[targets]
        return -float(np.average(chances, weights=weights))

    slope, of_shares = minimize(loss, [4, 0.5], bounds=[(0, 40), (-2, 2)]).x
    return float(slope), of_shares * logs


def _build(shape: Shape, rounds: int | None, numbers: str, **params: Any) -> Pipeline:
    kind: Any = shape.target.pick(KernelClassifier, KernelRegressor)
    return pipeline(for_distances(shape, numbers), kind(**params))


def _suits(shape: Shape) -> bool:
    return not shape.sparse and shape.n_rows <= _MOST_ROWS and shape.n_columns <= _MOST_COLUMNS


_RANGES = {
    "penalty": (log_range(0.001, 3), 0.005, 0.15),
    "width": (log_range(0.5, 12), 8, 3),
    "metric": (["columns", "directions"], "columns", "directions"),
    "numbers": (["tamed", "squashed"], "tamed", "tamed"),
}
FAMILIES = (
    Family.of("kernel", _build, _RANGES, version=1, turn=4.5, cost=10, slowness=35, suits=_suits),
)
