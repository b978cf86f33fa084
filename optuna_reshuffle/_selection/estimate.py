"""The winner's score on new data, without the luck of having been picked."""

import math
from typing import NamedTuple

import numpy as np

from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._selection.shortlist import measured_records
from optuna_reshuffle._study.history import History


class Estimate(NamedTuple):
    score: float
    std_error: float


def corrected(scores: Array, validation_per_training_row: float) -> Estimate:
    """Return the winner's score and its error from a (finalists, folds) table, best row first.

    Choosing is itself cross-validated: each fold scores the finalist that wins on the others.
    """
    n_folds = scores.shape[1]
    elsewhere = np.round(scores.sum(axis=1, keepdims=True) - scores, 12)
    wins = elsewhere == elsewhere.max(axis=0)  # ties share the fold: the order has seen it
    honest = float(np.mean((scores * wins).sum(axis=0) / wins.sum(axis=0)))
    # Nadeau and Bengio (2003): the second term is the sampling noise that all folds share.
    variance = scores[:3].var(axis=1, ddof=1).mean() * (1 / n_folds + validation_per_training_row)
    return Estimate(honest, math.sqrt(variance))


def with_sampling_noise(error: float, scored: History) -> float:
    """Add the measured noise that all trials share, and that no surrogate can therefore see."""
    measured = measured_records(scored)
    if not measured:
        return error
    variances = []
    for record in measured[: max(len(measured) // 2, 5)]:
        folds = record.n_folds
        share = record.n_validation / record.n_train
        averaged_away = record.traits.samples_rows and not math.isnan(error)
        variances.append(
            (record.std_error or 0) ** 2 * folds * (share + (0 if averaged_away else 1 / folds))
        )
    return math.sqrt(np.mean(variances) + np.nan_to_num(error) ** 2)
