"""How noisy a scheme's scores are, and how much of that noise trials share.

On n rows, the validation errors of configurations i and j have the asymptotic covariance

    sigma^2 K(i, i) / n          for i = j
    tau^2 sigma^2 K(i, j) / n    otherwise

where K is the covariance of their losses on one row. Only sigma and tau depend on the scheme.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from optuna_reshuffle._fitting.data import check_rows
from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._resampling.plan import Plan
from optuna_reshuffle._resampling.registry import Splitter, named_splitter
from optuna_reshuffle._resampling.schemes import Fold
from optuna_reshuffle._utils.checks import check_integer


class VarianceFactors(NamedTuple):
    """What a scheme does to the noise of scores.

    Attributes:
        sigma2: The variance of one trial's score, relative to validating on every row once.
        tau2: The factor on the correlation of two trials' errors. It is 1 if they validate on
            the same rows, and smaller the less their rows overlap.

    Example:
        >>> sigma2, tau2 = variance_factors("holdout")
    """

    sigma2: float
    tau2: float

    @property
    def tau(self) -> float:
        """The root of `tau2`, which `regret_bound` and `simulate_regret` take."""
        return float(self.tau2**0.5)


def variance_factors(cv: str | int | Splitter, *, reshuffle: bool = True) -> VarianceFactors:
    """Return sigma^2 and tau^2 of a built-in scheme, in closed form.

    For `"rotating"`, tau^2 is the mean over the pairs of trials in a long study.

    Args:
        cv: A built-in scheme's name, a `make_splitter` result for one, or a number of folds.
        reshuffle: False gives every trial the same splits.

    Example:
        >>> variance_factors("kfold")
        VarianceFactors(sigma2=1.0, tau2=1.0)
    """
    if reshuffle not in (True, False):
        raise ValueError(f"reshuffle must be True or False, got {reshuffle!r}.")
    cv = named_splitter(cv)
    if not isinstance(cv, Splitter) or not cv.traits:
        raise ValueError(
            f"Only built-in schemes have a closed form. For cv={cv!r}, use "
            "measure_variance_factors(cv, X, y)."
        )
    if cv.traits.in_turns:  # the folds take turns even if the partition is never renewed
        n_splits = cv.options["n_splits"]
        return VarianceFactors(float(n_splits), 1 / n_splits)
    if not cv.traits.partition:
        alpha, repeats = cv.options["test_size"], cv.options.get("n_repeats", 1)
        sigma2 = 1 + (1 - alpha) / (repeats * alpha)
        return VarianceFactors(sigma2, 1 / sigma2 if reshuffle else 1.0)
    return VarianceFactors(1.0, 1.0)  # a partition weighs all rows equally, whatever its seed


def measure_variance_factors(
    cv: Any,
    X: Any,
    y: Any = None,
    *,
    reshuffle: bool = True,
    seed: int = 0,
    groups: Any = None,
    n_trials: int = 200,
) -> VarianceFactors:
    """Measure sigma^2 and tau^2 from the rows that a study's trials would validate on.

    Nothing is fitted. The splits are those of `trial_splits` with the same arguments.

    Args:
        cv: Any scheme that `ReshufflingObjective` takes.
        X: The features; only a scikit-learn splitter looks at more than their length.
        y: The target, for stratified splits.
        reshuffle: False gives every trial the same splits.
        seed: The root of all split seeds.
        groups: One label per row, for grouped splits.
        n_trials: How many trials to average over.

    Example:
        >>> factors = measure_variance_factors("holdout", X, y)
    """
    n_trials = check_integer("n_trials", n_trials, 2)
    rows = check_rows(X, y, groups, classifying=None)
    plan = Plan(cv, rows, reshuffle=reshuffle, seed=seed)
    total, own = np.zeros(rows.n), 0.0
    for number in range(n_trials):
        weights = _row_weights(plan.for_trial(number).folds, rows.n)
        total += weights
        own += float(weights @ weights)
    # The sum over all pairs of different trials, without an (n_trials, n) array.
    shared = float(total @ total) - own
    tau2 = shared / (own * (n_trials - 1))
    return VarianceFactors(rows.n * own / n_trials, min(max(tau2, 0.0), 1.0))  # clips rounding


def _row_weights(folds: Sequence[Fold], n_rows: int) -> Array:
    """Return the weight of each row's loss in the mean of the folds' scores."""
    sizes = np.array([len(validation) for _, validation in folds])
    validated = np.concatenate([validation for _, validation in folds])
    weights = np.repeat(1 / (len(folds) * sizes), sizes)
    return np.asarray(np.bincount(validated, weights, minlength=n_rows), dtype=float)
