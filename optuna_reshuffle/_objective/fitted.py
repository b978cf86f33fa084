"""From the parameters that a trial drew to those that were fitted.

They differ only for a booster that stopped early: it drew a limit on its rounds and a patience.
"""

from dataclasses import replace
from typing import Any

from optuna.trial import BaseTrial

from optuna_reshuffle._objective.problem import Problem
from optuna_reshuffle._resampling.evaluate import median_rounds
from optuna_reshuffle._selection.results import Finalist
from optuna_reshuffle._study import records


def fixed_settings(
    problem: Problem, trial: BaseTrial, rounds: int | None = None, seed: int | None = None
) -> dict[str, Any]:
    """Return what to add to a trial's parameters, by default for a refit with its own rounds."""
    record = records.read(trial)
    if record is None or not (own := median_rounds(record.rounds)):
        return {}
    if record.fixed and rounds is None:
        return dict(record.fixed)
    evaluator, params = problem.evaluator.in_format(record.format), problem.space.rebuild(trial)
    return evaluator.fixed_settings(params, rounds or own, record.fixed, seed)


def with_rounds(
    problem: Problem, trial: BaseTrial, finalist: Finalist, rounds: int | None
) -> Finalist:
    """Return the finalist as a refit of this many rounds fits it."""
    if not rounds:
        return finalist
    params = problem.params(trial) | fixed_settings(problem, trial, rounds)
    return replace(finalist, params=params, rounds=rounds)


def member_params(problem: Problem, trial: BaseTrial, fold: int) -> dict[str, Any]:
    """Return the parameters of the model that a trial fitted on one fold."""
    params, record = problem.params(trial), records.read(trial)
    if record and fold < len(record.rounds):
        params |= fixed_settings(problem, trial, record.rounds[fold], record.seed)
    return params
