"""How far from the best a search may end: through noise, or through too few trials."""

import math
from typing import NamedTuple

import numpy as np

from optuna_reshuffle._utils.checks import (
    check_correlation,
    check_integer,
    check_positive,
    check_share,
)

_BATCH = 10_000  # Replicates are drawn this many at a time, which bounds the memory.


class RegretBound(NamedTuple):
    """A bound on the expected regret of the configuration with the best validation score.

    Attributes:
        bound: `sigma sqrt(d) (8 + B - A)`.
        A: The gain from less correlated errors. It is 0 unless tau < 1 and rho < 1/2.
        B: The cost of noise, which grows with the number of independent chances to be lucky.
        rho: The signal-to-noise ratio `m eta^2 / sigma`.

    Example:
        >>> gain = regret_bound(sigma=1, tau=0.5, kappa=1, curvature=1, eta=0.1, n_trials=50).A
    """

    bound: float
    A: float
    B: float
    rho: float


def regret_bound(
    *,
    sigma: float,
    tau: float,
    kappa: float,
    curvature: float,
    eta: float,
    n_trials: int,
    n_params: int = 1,
    sigma_min: float | None = None,
) -> RegretBound:
    """Evaluate the regret bound of Nagler et al. (2024).

    It shows which way each quantity pulls, but is too loose to choose a scheme with.

    Args:
        sigma: The largest standard deviation of a validation score, in the score's own unit.
        tau: The square root of the scheme's `tau2`.
        kappa: How fast the correlation of errors falls with the distance between configurations.
        curvature: The curvature m of the true loss at its minimum.
        eta: The grid's density: the radius of a ball that always holds a tried configuration.
        n_trials: The number J of configurations.
        n_params: The dimension d of the space.
        sigma_min: The smallest standard deviation of a validation score; by default `sigma`.

    Example:
        >>> result = regret_bound(sigma=1, tau=0.5, kappa=1, curvature=1, eta=0.1, n_trials=50)
    """
    sigma, tau = check_positive("sigma", sigma), check_correlation("tau", tau)
    sigma_min = sigma if sigma_min is None else check_positive("sigma_min", sigma_min)
    if sigma_min > sigma:
        raise ValueError(f"sigma_min must not exceed sigma, got {sigma_min} and {sigma}.")
    kappa, eta = check_positive("kappa", kappa), check_positive("eta", eta)
    curvature = check_positive("curvature", curvature)
    n_trials = check_integer("n_trials", n_trials, 1)
    n_params = check_integer("n_params", n_params, 1)

    rho = curvature * eta**2 / sigma
    independent = math.sqrt(1 - tau**2)
    A = independent * sigma_min / sigma * math.sqrt(_log_plus(1 / (2 * rho)))
    B = 48 * (
        independent * math.sqrt(math.log(n_trials)) + tau * math.sqrt(1 + _log_plus(3 * kappa))
    )
    return RegretBound(sigma * math.sqrt(n_params) * (8 + B - A), A, B, rho)


def random_trials_needed(top_share: float = 0.05, *, probability: float = 0.95) -> int:
    """Return how many random trials put at least one in the best part of the space.

    Args:
        top_share: The size of that part, as a share of the space.
        probability: How sure the hit must be.

    Example:
        >>> random_trials_needed(0.05)
        59
    """
    log_miss = math.log1p(-check_share("top_share", top_share))
    needed = math.log1p(-check_share("probability", probability)) / log_miss
    return math.ceil(needed * (1 - 1e-12))  # rounding must not lift a whole number to the next


def simulate_regret(
    *,
    curvature: float,
    kappa: float,
    tau: float,
    n_points: int = 101,
    n_replicates: int = 10_000,
    seed: int = 0,
) -> float:
    """Return the mean true loss at the point whose noisy loss is lowest.

    The true loss is `curvature (x - 0.5)^2 / 2` on a grid over [0, 1]. The noise is normal with
    variance 1, and covariance `tau^2 exp(-kappa (x - x')^2 / 2)` between different points.

    Args:
        curvature: The strength m of the signal.
        kappa: How fast the noise's correlation falls with distance.
        tau: 1 for a fixed split; less for a reshuffled one.
        n_points: The size of the grid.
        n_replicates: How many draws of the noise to average over.
        seed: Calls with one seed share their random numbers, which makes curves smooth.

    Example:
        >>> regret = simulate_regret(curvature=2, kappa=1, tau=0.5)
    """
    curvature, kappa = check_positive("curvature", curvature), check_positive("kappa", kappa)
    tau = check_correlation("tau", tau)
    x = np.linspace(0, 1, check_integer("n_points", n_points, 2))
    n_replicates = check_integer("n_replicates", n_replicates, 1)
    rng = np.random.default_rng(check_integer("seed", seed, 0))

    loss = curvature * (x - 0.5) ** 2 / 2
    covariance = tau**2 * np.exp(-kappa * np.subtract.outer(x, x) ** 2 / 2)
    np.fill_diagonal(covariance, 1.0)
    # The covariance is singular at tau = 1, so it has no Cholesky factor. Its symmetric root
    # exists, and does not depend on the eigenvectors' arbitrary signs.
    variances, directions = np.linalg.eigh(covariance)
    root = directions * np.sqrt(np.maximum(variances, 0)) @ directions.T
    sums = []
    for done in range(0, n_replicates, _BATCH):
        noise = rng.standard_normal((min(_BATCH, n_replicates - done), len(x))) @ root
        sums.append(loss[np.argmin(loss + noise, axis=1)].sum())
    return math.fsum(sums) / n_replicates


def _log_plus(x: float) -> float:
    return max(math.log(x), 0.0)
