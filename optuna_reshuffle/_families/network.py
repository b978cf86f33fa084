"""A neural network on piecewise-linear embeddings of each number, in NumPy.

The learnt scale of each input and Adam's settings follow Holzmüller et al. (2024). The weights are
averaged over the latest steps, which takes out the noise of the last batches as a falling learning
rate would, and needs no end that is known in advance.
"""

import itertools
from collections import deque
from typing import Any, Self

import numpy as np
from optuna.distributions import IntDistribution
from scipy import sparse
from sklearn.pipeline import Pipeline

from optuna_reshuffle._averaging.direct import softmax
from optuna_reshuffle._families.base import Family, Shape, count_range, log_range
from optuna_reshuffle._families.features import for_distances, pipeline
from optuna_reshuffle._families.margins import MarginClassifier, MarginModel, MarginRegressor
from optuna_reshuffle._families.steps import Pieces
from optuna_reshuffle._families.target import LOG_LOSS, QUANTILE, SQUARED, TWEEDIE
from optuna_reshuffle._fitting.steps import Steps

_MOST_EPOCHS = 300
_BATCHES = 16  # An epoch has at least this many batches, as far as the bounds below allow.
_BATCH_ROWS = 32, 192
_PIECE_HEIGHT = 0.25  # Pieces are small inputs, so the network learns a column's trend first.
_SCALE_PACE = 8  # The inputs' scales learn this many times as fast as the weights.
_WARM_UP = 20  # Steps grow to their full size over this many batches.
_BETAS = 0.9, 0.95  # Adam's memory of the gradients, and of their squares.
_AVERAGED = 6  # The average covers about the last sixth of all steps.
_FLOOR = 0.3  # A log link's floor lies this many standard deviations below the least target.
_LINK_POWER = 1.3  # It trains on the Tweedie deviance of this power.
_LARGEST_LOG = 20  # A log link is cut off here, so that it cannot overflow.


class _Network(MarginModel):
    """A network with `depth` hidden layers.

    Args:
        decay: How strongly the weights are drawn to zero.
        loss: That of a `Target`, with its `level`.
        link: With "log", effects multiply even under squared error, as they do in prices. The
            prediction is then a floor plus an exponential.
    """

    def __init__(
        self,
        width: int = 128,
        depth: int = 2,
        pieces: int = 32,
        step_size: float = 0.01,
        decay: float = 0.05,
        epochs: int = 30,
        loss: str = SQUARED,
        level: float = 0.0,
        link: str = "identity",
        random_state: Any = None,
    ) -> None:
        self.width, self.depth, self.pieces = width, depth, pieces
        self.step_size, self.decay, self.epochs = step_size, decay, epochs
        self.loss, self.level, self.link, self.random_state = loss, level, link, random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        deque(self.train(X, y, sample_weight), maxlen=0)
        return self

    def train(self, X: Any, y: Any, sample_weight: Any = None) -> Steps:
        """Fit, and yield after each epoch."""
        n_rows, rng = X.shape[0], np.random.default_rng(self.random_state)
        targets = self.columns_of(y).astype(X.dtype)
        self.loss_, self.level_, self.floor_ = self.loss, self.level, 0.0
        if (self.loss, self.link) == (SQUARED, "log"):
            self.loss_, self.level_ = TWEEDIE, _LINK_POWER
            self.floor_ = float(targets.min() - _FLOOR * targets.std())
            targets -= self.floor_
        weights = np.ones(n_rows) if sample_weight is None else sample_weight
        weights = np.asarray(weights / np.mean(weights), X.dtype)[:, None]
        self.pieces_ = None if sparse.issparse(X) else Pieces(self.pieces, height=_PIECE_HEIGHT)
        pieces = self.pieces_.fit(X).columns_ if self.pieces_ else np.empty(0, np.int64)
        sizes = X.shape[1] + len(pieces), *[self.width] * self.depth, targets.shape[1]
        learning = _Learning(sizes, pieces, self._first_margins(targets), X.dtype, rng)
        n_batches = max(n_rows // int(np.clip(n_rows // _BATCHES, *_BATCH_ROWS)), 1)
        for done in range(1, self.epochs + 1):
            for rows in np.array_split(rng.permutation(n_rows), n_batches):
                inputs, slopes, margins = _forward(learning.layers(), self._inputs(X[rows]), True)
                gradient = self._gradient(margins, targets[rows]) * weights[rows] / len(rows)
                learning.backward(inputs, slopes, gradient)
                learning.step(self.step_size, self.decay)
            self.layers_ = learning.layers(averaged=True)
            yield done, self

    def margins(self, X: Any) -> Any:
        return self._linked(_forward(self.layers_, self._inputs(X), False)[-1]) + self.floor_

    def _inputs(self, X: Any) -> Any:
        return self.pieces_.transform(X) if self.pieces_ else X

    def _linked(self, margins: Any) -> Any:
        if self.loss_ != TWEEDIE:
            return margins
        return np.exp(np.clip(margins, -_LARGEST_LOG, _LARGEST_LOG))

    def _first_margins(self, targets: Any) -> Any:
        """Return those of the best constant."""
        if self.loss_ in (LOG_LOSS, TWEEDIE):
            return np.log(targets.mean(axis=0) + 1e-6)
        return np.quantile(targets, self.level_) if self.loss_ == QUANTILE else targets.mean()

    def _gradient(self, margins: Any, targets: Any) -> Any:
        """Return that of each row's loss, by its margins."""
        if self.loss_ == LOG_LOSS:
            return softmax(margins) - targets
        if self.loss_ == QUANTILE:
            return (margins > targets).astype(targets.dtype) - self.level_
        if self.loss_ == TWEEDIE:
            mean = self._linked(margins)
            return (mean - targets) * mean ** (1 - self.level_)
        return margins - targets


class NetworkClassifier(MarginClassifier, _Network):
    pass


class NetworkRegressor(MarginRegressor, _Network):
    pass


def _forward(layers: Any, values: Any, learns: bool) -> tuple[list[Any], list[Any], Any]:
    """Return each layer's input, the slopes of the activations (SiLU), and the margins."""
    inputs, slopes = [values], []
    for matrix, bias in layers[:-1]:
        values = inputs[-1] @ matrix + bias
        gate = np.tanh(values * 0.5) * 0.5 + 0.5
        inputs.append(values * gate)
        if learns:
            slopes.append(gate + inputs[-1] * (1 - gate))
    return inputs, slopes, inputs[-1] @ layers[-1][0] + layers[-1][1]


class _Learning:
    """A network's parameters while they are trained by Adam, with decoupled weight decay.

    All of them lie in one vector, so that a step is a few operations. The vector holds the inputs'
    scales, then each layer's matrix, and then each layer's bias. A column's pieces share a scale.
    """

    def __init__(self, sizes: Any, pieces: Any, first_margins: Any, dtype: Any, rng: Any) -> None:
        n_columns, self._n_layers = sizes[0] - len(pieces), len(sizes) - 1
        self._scale_of = np.concatenate([np.arange(n_columns), n_columns + pieces])
        self._shapes = [(2 * n_columns,), *itertools.pairwise(sizes), *((n,) for n in sizes[1:])]
        self._ends = np.cumsum([np.prod(shape) for shape in self._shapes])
        vectors = np.zeros((6, self._ends[-1]), dtype)
        self._now, self._gradient, self._mean, self._square, self._average, self._spare = vectors
        self._parts, self._gradients = self._split(self._now), self._split(self._gradient)
        scales, matrices, biases = self._parts
        for matrix in matrices:
            matrix[:] = rng.normal(0, len(matrix) ** -0.5, matrix.shape)
        matrices[0][:n_columns] *= (sizes[0] / n_columns) ** 0.5
        matrices[0][n_columns:] = 0  # it begins as a network without pieces
        matrices[-1] *= 0.1
        scales[:], biases[-1][:], self._steps = 1, first_margins, 0

    def layers(self, averaged: bool = False) -> list[tuple[Any, Any]]:
        """Return each layer's matrix and bias, with the scales worked into the first."""
        scales, matrices, biases = self._split(self._average.copy()) if averaged else self._parts
        first = matrices[0] * scales[self._scale_of, None]
        if averaged:  # the rest are views, which would keep the whole vector alive
            matrices = [matrix.copy() for matrix in matrices]
        return list(zip([first, *matrices[1:]], [bias.copy() for bias in biases], strict=True))

    def backward(self, inputs: Any, slopes: Any, gradient: Any) -> None:
        scales, matrices, _ = self._parts
        of_scales, of_matrices, of_biases = self._gradients
        for k in reversed(range(self._n_layers)):
            of_matrices[k][:], of_biases[k][:] = inputs[k].T @ gradient, gradient.sum(axis=0)
            if k:
                gradient = gradient @ matrices[k].T * slopes[k - 1]
        by_input = np.einsum("ij,ij->i", of_matrices[0], matrices[0])
        of_scales[:] = np.bincount(self._scale_of, by_input, len(scales))
        of_matrices[0] *= scales[self._scale_of, None]

    def step(self, size: float, decay: float) -> None:
        self._steps += 1
        size *= min(self._steps / _WARM_UP, 1)
        self._gradient += 1e-12  # numbers near zero would slow the processor many times
        self._follow(self._mean, self._gradient, 1 - _BETAS[0])
        self._follow(self._square, np.square(self._gradient, out=self._gradient), 1 - _BETAS[1])
        change = np.sqrt(self._square, out=self._spare)
        change += 1e-7
        np.divide(self._mean, change, out=change)
        change *= size
        scales, matrices = slice(self._ends[0]), slice(self._ends[0], self._ends[self._n_layers])
        change[scales] *= _SCALE_PACE
        self._now[scales] *= 1 - size * decay * _SCALE_PACE
        self._now[matrices] *= 1 - size * decay
        self._now -= change
        self._follow(self._average, self._now, _AVERAGED / (self._steps + _AVERAGED - 1))

    def _follow(self, average: Any, new: Any, share: float) -> None:
        """Move a running average by this share of the way."""
        way = np.subtract(new, average, out=self._spare)
        way *= share
        average += way

    def _split(self, vector: Any) -> tuple[Any, list[Any], list[Any]]:
        parts = list(map(np.reshape, np.split(vector, self._ends[:-1]), self._shapes))
        return parts[0], parts[1 : self._n_layers + 1], parts[self._n_layers + 1 :]


def _build(shape: Shape, rounds: int | None, numbers: str, **params: Any) -> Pipeline:
    target = shape.target
    params |= {"epochs": rounds or _MOST_EPOCHS, "loss": target.loss, "level": target.level}
    kind: Any = target.pick(NetworkClassifier, NetworkRegressor)
    return pipeline(for_distances(shape, numbers), kind(**params))


_RANGES = {
    "width": (count_range(32, 256), 128, 96, 192),
    "depth": (IntDistribution(1, 3), 2, 2, 2),
    "pieces": (count_range(1, 48), 32, 8, 16),
    "step_size": (log_range(0.002, 0.03), 0.01, 0.015, 0.007),
    "decay": (log_range(0.005, 0.5), 0.04, 0.15, 0.06),
    "numbers": (["tamed", "squashed"], "tamed", "squashed", "tamed"),
    "link": (["identity", "log"], "identity", "identity", "log"),
}
FAMILIES = (
    Family.of(
        "mlp",
        _build,
        _RANGES,
        version=2,
        turn=3,
        cost=0.5,
        losses=(QUANTILE, TWEEDIE),
        steps=_Network.train,
    ),
)
