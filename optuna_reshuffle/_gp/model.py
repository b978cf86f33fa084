"""The model of noisy scores, and its posterior.

    cov(y_i, y_j) = signal k_ij + O_ij (offset + tilt k_ij) + [i = j] white / folds_i

O_ij is the overlap of two observations' validation folds (the covariance of Nagler et al., 2024,
with folds taken as equal or independent). `offset` is how much harder one fold is than another,
`tilt` how much a fold favours some region, and `white` is the rest. The prior mean is a constant.
"""

import contextlib
import statistics
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, lapack
from threadpoolctl import ThreadpoolController

from optuna_reshuffle._gp.kernels import KERNELS, Array, squared_distances

# The knee, below which scores are compressed, lies this many times (best - median) under the
# median.
_KNEE_WIDTHS = 3.0
_FLOOR_WIDTHS = 1e3  # Scores this many widths below the knee all count as equally bad.
_blas_lock = threading.RLock()


@dataclass(frozen=True)
class Warp:
    """A map from scores to the standardised scale that the priors assume.

    It is linear above `knee` and logarithmic below, so that a diverged model cannot hide the
    differences between good ones.
    """

    knee: float
    width: float
    centre: float = 0.0
    spread: float = 1.0

    @classmethod
    def of(cls, scores: Array) -> "Warp":
        ordered = np.sort(scores)
        median = float(ordered[len(ordered) // 2])
        width = float(ordered[-1]) - median or median - float(ordered[0]) or 1.0
        bare = cls(median - _KNEE_WIDTHS * width, width)
        warped = bare.forward(scores)
        return cls(bare.knee, width, float(warped.mean()), float(warped.std()) or 1.0)

    @property
    def unit(self) -> float:
        """The difference between two good scores that one warped unit stands for."""
        return self.width * self.spread

    def forward(self, scores: Array) -> Array:
        with np.errstate(over="ignore"):
            z = np.maximum((scores - self.knee) / self.width, -_FLOOR_WIDTHS)
        return (np.where(z < 0, -np.log1p(np.abs(z)), z) - self.centre) / self.spread

    def inverse(self, warped: Any) -> Any:
        z = warped * self.spread + self.centre
        return self.knee + self.width * np.where(z < 0, -np.expm1(-np.minimum(z, 0)), z)


@dataclass(frozen=True, eq=False)
class Observations:
    """The data of a GP. They are compared and hashed by content, so that a fit can be cached."""

    x: Array  # (n, D)
    y: Array  # (n,), standardised
    owner: NDArray[np.intp]  # (D,), the parameter behind each column
    split: NDArray[np.intp]  # (n,), equal where two scores begin with the same folds
    folds: Array  # (n,), how many folds each score averages
    measured_noise: float | None = None  # the variance of one fold's score, if known

    @cached_property
    def overlap(self) -> Array | None:
        """Return O, or None where it only repeats the white noise or the constant mean."""
        n_splits = len(set(self.split.tolist()))
        if n_splits == len(self.split) or (n_splits == 1 and np.ptp(self.folds) == 0):
            return None
        return np.equal.outer(self.split, self.split) / np.maximum.outer(self.folds, self.folds)

    @cached_property
    def typical_folds(self) -> float:
        return float(statistics.median(self.folds.tolist()))

    @cached_property
    def _content(self) -> tuple[object, ...]:
        arrays = (self.x, self.y, self.owner, self.split, self.folds)
        return (*(array.tobytes() for array in arrays), self.measured_noise)

    def __hash__(self) -> int:
        return hash(self._content)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Observations) and self._content == other._content


@dataclass(frozen=True)
class Hyperparameters:
    kernel: str
    lengths: Array  # (d,)
    signal: float
    white: float
    offset: float = 0.0
    tilt: float = 0.0

    @property
    def fold_noise(self) -> float:
        return self.white + self.offset + self.tilt


def covariance(k: Array, data: Observations, hyper: Hyperparameters) -> Array:
    K = hyper.signal * k
    if data.overlap is not None:
        K += data.overlap * (hyper.offset + hyper.tilt * k)
    K.flat[:: len(K) + 1] += hyper.white / data.folds
    return K


def cholesky(K: Array) -> Array:
    """Return the lower factor, adding to the diagonal only as much as rounding makes necessary."""
    for jitter in (0.0, *np.logspace(-10, 0, 6)):
        if jitter:
            K = K + jitter * K.diagonal().mean() * np.eye(len(K))
        factor, failed = lapack.dpotrf(K, lower=True, clean=True)
        if not failed:
            return np.asarray(factor)
    raise np.linalg.LinAlgError("The covariance matrix is not positive definite.")


def solve(factor: Array, y: Array) -> tuple[float, Array]:
    """Return the likeliest constant mean c, and K^-1 (y - c)."""
    solved, _ = lapack.dpotrs(factor, np.column_stack([y, np.ones(len(y))]), lower=True)
    constant = float(solved[:, 0].sum() / solved[:, 1].sum())
    return constant, solved[:, 0] - constant * solved[:, 1]


class Posterior:
    """The noise-free score, given the observations."""

    def __init__(self, data: Observations, hyper: Hyperparameters) -> None:
        self.data, self.hyper = data, hyper
        self._kernel = KERNELS[hyper.kernel]
        self._lengths = hyper.lengths[data.owner]
        self._z = data.x / self._lengths
        k = self._kernel_to(data.x)
        factor = cholesky(covariance(k, data, hyper))
        self.constant, weights = solve(factor, data.y)
        self._weights = hyper.signal * weights
        self.fitted: Array = self.constant + k @ self._weights  # the mean at data.x
        self._whiten, _ = lapack.dtrtri(factor, lower=True, overwrite_c=True)

    def mean(self, x: Array) -> Array:
        return self.constant + self._kernel_to(x) @ self._weights

    def predict(self, x: Array) -> tuple[Array, Array]:
        """Return the mean and standard deviation at each row of x."""
        return self._moments(self._kernel_to(x))[:2]

    def predict_with_novelty(self, x: Array) -> tuple[Array, Array, Array]:
        """Also return the prior variance of the difference to the most similar observed point."""
        k = self._kernel_to(x)
        mean, std, _ = self._moments(k)
        return mean, std, 2 * self.hyper.signal * np.maximum(1 - k.max(axis=1), 0)

    def sample(self, x: Array, rng: np.random.Generator, count: int) -> Array:
        """Return `count` joint draws of the score at the rows of x, as an (m, count) array."""
        z, signal = x / self._lengths, self.hyper.signal
        mean, _, whitened = self._moments(self._kernel_to(x))
        joint = (
            signal * self._kernel.value(squared_distances(z, z)) - signal**2 * whitened.T @ whitened
        )
        factor = cholesky(joint + 1e-8 * signal * np.eye(len(x)))
        return mean[:, None] + factor @ rng.standard_normal((len(x), count))

    def believing(self, x: Array) -> "Posterior":
        """Return the posterior if the scores at x turned out exactly as predicted."""
        data, count = self.data, len(x)
        extended = Observations(
            np.vstack([data.x, x]),
            np.append(data.y, self.mean(x)),
            data.owner,
            np.append(data.split, data.split.max() + 1 + np.arange(count)),
            np.append(data.folds, np.full(count, 100.0)),  # Many folds mean almost no noise.
        )
        return Posterior(extended, self.hyper)

    def _kernel_to(self, x: Array) -> Array:
        return self._kernel.value(squared_distances(x / self._lengths, self._z))

    def _moments(self, k: Array) -> tuple[Array, Array, Array]:
        signal = self.hyper.signal
        whitened = blas.dtrmm(1.0, self._whiten, k.T, lower=True)
        variance = signal - signal**2 * np.einsum("ij,ij->j", whitened, whitened)
        return self.constant + k @ self._weights, np.sqrt(np.maximum(variance, 1e-12)), whitened


@cache
def _blas_libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS to one thread, which is faster on small matrices and gives repeatable results.

    The limit is per process; the lock keeps two threads from restoring each other's setting.
    """
    with _blas_lock:
        libraries = _blas_libraries()
        threaded = any(library.num_threads != 1 for library in libraries.lib_controllers)
        with libraries.limit(limits=1) if threaded else contextlib.nullcontext():
            yield
