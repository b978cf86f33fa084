"""Train a family's model until its loss stops falling, or its time is up."""

import math
from functools import partial
from typing import Any

import numpy as np

from optuna_reshuffle._families.base import Family, Grower
from optuna_reshuffle._families.target import Target
from optuna_reshuffle._fitting.boosters import adapter
from optuna_reshuffle._fitting.boosters.metrics import OTHER
from optuna_reshuffle._fitting.data import Part
from optuna_reshuffle._fitting.models import library
from optuna_reshuffle._fitting.rules import LATEST
from optuna_reshuffle._fitting.steps import Cutoff, grow
from optuna_reshuffle._fitting.stopping import Criterion, find_booster, fit_stopping
from optuna_reshuffle._fitting.task import Task
from optuna_reshuffle._fitting.wrappers import arriving, innermost, standing_in


def needs_stopping_rows(family: Family, model: Any) -> bool:
    return family.stops_early if family.steps else bool(find_booster(model, {}, LATEST))


def train(
    family: Family, target: Target, model: Any, rows: Part, stop: Part | None, task: Task
) -> tuple[int | None, int | None]:
    """Fit the model in place. Return its rounds, and the round at which time cut it off."""
    X, y, metadata = rows
    cutoff, rounds = Cutoff(task.boosting_seconds, task.seconds, task.cut_off, task.ending), None
    if family.steps:
        seconds = min(task.boosting_seconds, task.seconds)
        cutoff = Cutoff(math.inf, seconds, task.cut_off, task.ending)
        rounds = _in_steps(family.steps, target, model, rows, stop, cutoff)
    elif stop:
        weights = stop[2].get("sample_weight")
        # A booster of numbers stops on its own loss.
        criterion = Criterion(target.pick("neg_log_loss", OTHER), weights, None, True, False)
        rounds = fit_stopping(model, rows, stop, criterion, LATEST, cutoff)[1]
    elif library(innermost(model)):
        with standing_in(model) as (shell, stand_in):
            shell.fit(X, y, **metadata)
            booster = adapter(stand_in.booster, dict(stand_in.arguments_), LATEST)
            assert booster is not None
            if task.rounds:
                booster.fix_rounds(task.rounds)
            if task.threads > 1 and family.built_in:
                booster.model.set_params(**{booster.THREADS: task.threads})
            booster.train(stand_in.X_, stand_in.y_, cutoff, None)
        rounds = cutoff.reached or booster.round_limit()
    else:
        model.fit(X, y, **metadata)
    return rounds, cutoff.reached


def _in_steps(
    steps: Grower, target: Target, model: Any, rows: Part, stop: Part | None, cutoff: Cutoff
) -> int:
    """Return the rounds of the step that is kept: the best on the `stop` rows, or else the last."""
    with standing_in(model) as (shell, stand_in):
        shell.fit(*rows[:2], **rows[2])
        judge = stop and partial(_score, target, *arriving(shell, *stop[:2]), stop[2])
        growing = steps(stand_in.booster, stand_in.X_, stand_in.y_, **stand_in.arguments_)
        stand_in.booster, rounds = grow(growing, cutoff, judge=judge)
    return rounds


def _score(target: Target, X: Any, y: Any, metadata: Any, model: Any) -> float:
    return -float(np.average(target.row_losses(model, X, y), weights=metadata.get("sample_weight")))
