"""What limits a result, whether it is one winner or an ensemble."""

import math
from collections.abc import Iterator
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.dummy import DummyClassifier, DummyRegressor

from optuna_reshuffle._fitting.scoring import optional
from optuna_reshuffle._resampling.plan import thin
from optuna_reshuffle._run.problem import Problem
from optuna_reshuffle._space.space import untried_branches
from optuna_reshuffle._study.history import History
from optuna_reshuffle._utils.units import loss_of, number

NO_BETTER = "This is no better than a constant"
_FEW_ROWS = 20  # With fewer rows of a class, even an honest standard error is only a rough guide.
_CONSTANT_ROWS = 20_000  # A constant prediction is scored on at most this many rows.
_OF_PROBABILITIES = ("neg_log_loss", "neg_brier_score", "roc_auc", "average_precision")
_constants: WeakKeyDictionary[Problem, float | None] = WeakKeyDictionary()  # They can be slow.


def notes_on(
    problem: Problem, history: History, share: float, score: float, std_error: float
) -> Iterator[str]:
    """Return notes on a score. `share` is the part of a fold's training rows that models used."""
    rows = problem.plan.rows
    yield from problem.planner.notes(problem.plan)
    counts = np.bincount(rows.labels if rows.classifying and rows.labels is not None else [0])
    has_rare_class = counts.min() * len(counts) * 2 < counts.sum()
    if (constant := score_of_constant(problem)) is not None and score - np.nan_to_num(
        std_error
    ) <= constant:
        advice = "the features may say little about the target"
        if has_rare_class and problem.scoring.name not in _OF_PROBABILITIES:
            advice = 'for a rare class, try scoring="neg_log_loss" or "roc_auc"'
        if loss_of(score) < loss_of(constant) / 2:
            advice = "the score is far better, but too uncertain to be sure"
        yield f"{NO_BETTER}, which scores {number(constant)}; {advice}."
    if share < 1:
        yield (
            f"The score is of models that trained on {share:.2%} of a fold's rows, so it errs low "
            "for a model with more."
        )
    if has_rare_class and counts.min() < _FEW_ROWS:
        few = "one row" if counts.min() == 1 else f"{counts.min()} rows"
        yield f"The rarest class has only {few}, so the score is a rough guide."
    scored = [entry.trial for entry in history if np.isfinite(entry.observed)]
    if untried := [problem.space.describe(*branch) for branch in untried_branches(scored)]:
        either = " or ".join(untried)
        yield f"No trial of {either} finished, so the result was not compared with it."


def score_of_constant(problem: Problem) -> float | None:
    """Return the best score of a prediction that ignores the features, if the scorer gives one."""
    if problem not in _constants:
        _constants[problem] = _score_of_constant(problem)
    return _constants[problem]


def _score_of_constant(problem: Problem) -> float | None:
    scoring, plan, rows = problem.scoring, problem.plan, problem.plan.rows
    if not scoring.only_predicts or rows.y is None or rows.y.ndim > 1:
        return None
    constants = [DummyRegressor(), DummyRegressor(strategy="median")]
    if rows.classifying and rows.labels is not None:
        rarest = rows.y[np.argmax(rows.labels == np.bincount(rows.labels).argmin())]
        constants = [DummyClassifier(), DummyClassifier(strategy="constant", constant=[rarest])]
    folds = [(np.arange(rows.n), np.arange(rows.n))]
    if plan.traits.in_blocks or plan.traits.ordered:  # there, the mean moves between folds
        folds = list(plan.confirmation(0).folds)
    weights, scores = np.maximum(scoring.weights(problem.data), 1e-300), np.zeros(len(constants))
    for fold in folds:
        train, held = (thin(side, _CONSTANT_ROWS / len(side), 0, rows) for side in fold)
        X, y, metadata = problem.data.take(held, held[:1])
        for i, constant in enumerate(constants):
            score = None
            with problem.data.settings(), optional("fit a constant"):
                constant.fit(train, rows.y[train], sample_weight=weights[train])
                score = scoring.try_score(constant, X, y, metadata)
            scores[i] += (-math.inf if score is None else score) / len(folds)
    return float(scores.max()) if scores.max() > -math.inf else None
