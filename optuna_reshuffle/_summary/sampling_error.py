"""The least standard error that a score can have, given how many rows there are."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from optuna_reshuffle._resampling.sources import Rows
from optuna_reshuffle._run.problem import Problem
from optuna_reshuffle._utils.units import spread


def at_least_sampling_error(problem: Problem, score: float, std_error: float) -> float:
    least = least_error(problem.scoring.name, score, problem.plan.rows)
    return float(np.fmax(std_error, least)) if least else std_error


def error_of_next_period(scores: ArrayLike) -> float:
    """Return how far a later period's score will lie from the mean of these periods' scores.

    More rows do not shrink that, since the next period will differ as much as these do. A few
    periods say little of their spread, which is therefore widened by Student's t.
    """
    if (count := len(known := np.asarray(scores, dtype=float)[np.isfinite(scores)])) < 2:
        return math.nan
    return (
        spread(known) * math.sqrt(1 + 1 / count) * float(stdtrit(max(count - 1, 3), 0.975)) / 1.96
    )


def least_error(metric: str | None, score: float, rows: Rows) -> float:
    """Return the standard error that sampling the rows gives a scorer, or 0 if none is known."""
    n = rows.n - rows.n_copies
    if not rows.classifying or rows.labels is None:
        # For errors that are normally distributed. Heavier tails would only add to it.
        explained = min(max(score, 0), 1)
        factors = {
            "r2": 2 * math.sqrt(explained) * (1 - explained),
            "neg_mean_squared_error": math.sqrt(2) * -score,
            "neg_root_mean_squared_error": -score / math.sqrt(2),
            "neg_mean_absolute_error": math.sqrt(math.pi / 2 - 1) * -score,
        }
        return factors.get(metric or "", 0) / math.sqrt(n)
    counts = np.bincount(rows.labels)
    if metric == "roc_auc" and len(counts) == 2:  # Hanley and McNeil (1982), the smaller version
        auc, (few, many) = _off_the_ends(score, counts.min()), sorted(counts.tolist())
        terms = auc / (2 - auc) - auc**2, 2 * auc**2 / (1 + auc) - auc**2
        variance = auc * (1 - auc) + (few - 1) * max(terms) + (many - 1) * min(terms)
        return math.sqrt(variance / few / many)
    # These are shares of rows, and so vary as a binomial does.
    balanced = len(counts) ** 2 / float(np.sum(1 / counts))
    n_judged = {"accuracy": n, "f1_micro": n, "f1_weighted": n, "balanced_accuracy": balanced}
    n_judged |= {"f1_macro": balanced, "f1": 2 * counts.min() * n / (n - counts.min() or 1)}
    if metric not in n_judged:
        return 0
    share = _off_the_ends(score, n_judged[metric])
    return math.sqrt(share * (1 - share) / n_judged[metric])


def _off_the_ends(share: float, n: float) -> float:
    """Keep a share away from 0 and 1, since a perfect score would get an error of zero."""
    return float(min(max(share, 1 / (n + 2)), 1 - 1 / (n + 2)))
