"""The simulation of Nagler et al. (2024): a parabola, minimised through correlated noise."""

import math

import numpy as np

from optuna_reshuffle._utils.checks import check_correlation, check_integer, check_positive

_BATCH = 10_000  # Replicates are drawn this many at a time, which bounds the memory.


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
    # Singular at tau = 1, so no Cholesky factor. The symmetric root is also free of the
    # eigenvectors' arbitrary signs.
    variances, directions = np.linalg.eigh(covariance)
    root = directions * np.sqrt(np.maximum(variances, 0)) @ directions.T
    sums = []
    for done in range(0, n_replicates, _BATCH):
        noise = rng.standard_normal((min(_BATCH, n_replicates - done), len(x))) @ root
        sums.append(loss[np.argmin(loss + noise, axis=1)].sum())
    return math.fsum(sums) / n_replicates
