"""What limits a result, whether it is one winner or an ensemble."""

import math
from collections.abc import Iterator

import numpy as np

from optuna_reshuffle._run.problem import Problem
from optuna_reshuffle._space.space import untried_branches
from optuna_reshuffle._study.history import History
from optuna_reshuffle._summary.constant import Constant
from optuna_reshuffle._summary.scale import Scale
from optuna_reshuffle._utils.doubt import Doubt
from optuna_reshuffle._utils.units import loss_of

# Notes are stored as plain sentences, so code that looks for one knows it by these first words.
NO_BETTER = "This is no better than a constant"
CONSTANT = "A constant prediction"
LUCK = "The score allows"
REFIT_GAIN = "The score includes"
_FEW_ROWS = 20  # With fewer rows that decide the score, its error is only a rough guide.
_NO_INTERVAL = "so the score is a rough guide, and there is no reliable interval"
# These scorers add up each row's error to this power.
_POWERS = dict.fromkeys(("r2", "neg_mean_squared_error", "neg_root_mean_squared_error"), 2)
_POWERS["neg_mean_absolute_error"] = 1
_OF_PROBABILITIES = ("neg_log_loss", "neg_brier_score", "roc_auc", "average_precision")


def metric_of(problem: Problem) -> str:
    return problem.scoring.name or problem.scoring.description


def scale_of(problem: Problem) -> Scale:
    return Scale.of(metric_of(problem))


def notes_on(
    problem: Problem, history: History, share: float, score: float, constant: Constant
) -> Iterator[str]:
    """Return notes on a score. `share` is the part of a fold's training rows that models used."""
    rows = problem.plan.rows
    yield from problem.planner.notes(problem.plan)
    counts = np.bincount(rows.labels if rows.classifying and rows.labels is not None else [0])
    has_rare_class = counts.min() * len(counts) * 2 < counts.sum()
    lead, noise = score - constant.score, np.nan_to_num(constant.std_error)
    if lead > noise:
        yield f"{CONSTANT} has {scale_of(problem).said(constant.score)}."
    if lead <= noise:
        advice = "the features may say little about the target"
        if has_rare_class and problem.scoring.name not in _OF_PROBABILITIES:
            advice = 'for a rare class, try scoring="neg_log_loss" or "roc_auc"'
        if lead > noise / 2 and loss_of(score) < loss_of(constant.score) / 2:
            advice = "the score is far better, but too uncertain to be sure"
        yield Doubt(f"{NO_BETTER}, which has {scale_of(problem).said(constant.score)}; {advice}.")
    if share < 1:
        yield (
            f"The score is of models that trained on {share:.2%} of a fold's rows, so it errs low "
            "for a model with more."
        )
    if has_rare_class and counts.min() < _FEW_ROWS:
        few = "one row" if counts.min() == 1 else f"{counts.min()} rows"
        yield Doubt(f"The rarest class has only {few}, {_NO_INTERVAL}.")
    if (count := _n_deciding_rows(problem)) < min(_FEW_ROWS, rows.n / _FEW_ROWS):
        yield Doubt(
            f"The target has a long tail, and about {count:.0f} rows decide the loss, "
            f"{_NO_INTERVAL}."
        )
    scored = [entry.trial for entry in history if np.isfinite(entry.observed)]
    if untried := [problem.space.describe(*branch) for branch in untried_branches(scored)]:
        either = " or ".join(untried)
        yield f"No trial of {either} finished, so the result was not compared with it."


def _n_deciding_rows(problem: Problem) -> float:
    """Return the effective number of rows, which is small if a few have most of the loss."""
    rows, power = problem.plan.rows, _POWERS.get(problem.scoring.name or "")
    if rows.classifying or not power or rows.y.dtype.kind not in "fiu" or not np.ptp(rows.y):
        return math.inf
    errors = np.abs(rows.y - np.median(rows.y))
    losses = (errors / errors.max()) ** power
    return float(losses.sum() ** 2 / np.square(losses).sum())
