"""The best trade-offs among several objectives, without the luck of single splits."""

import math
import textwrap
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from optuna import Study

from optuna_reshuffle._fitting.task import median_rounds
from optuna_reshuffle._gp.hypervolume import undominated
from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._gp.model import one_blas_thread
from optuna_reshuffle._study import study_records
from optuna_reshuffle._study.formats import Versioned
from optuna_reshuffle._study.history import Entry, History, signs
from optuna_reshuffle._study.names import Names
from optuna_reshuffle._study.objectives import Objective, objectives_of
from optuna_reshuffle._study.records import fitted_params
from optuna_reshuffle._study.surrogate import Surrogate
from optuna_reshuffle._summary.html import html_table, listed
from optuna_reshuffle._summary.text import aligned, short, with_error
from optuna_reshuffle._utils.units import spread
from optuna_reshuffle._winner.feasible import Feasibility, doubts

_SHOWN = 12  # At most this many points are printed.
_WIDTH = 100  # Printed lines have at most this many characters.
_LEAST_FOR_SURROGATE = 4  # With fewer trials, plain means are as good as a model.


@dataclass(frozen=True)
class FrontPoint(Versioned):
    """A configuration that no other is expected to beat in every objective.

    Attributes:
        trial_number: The first complete trial with these parameters.
        params: That trial's own parameters, as Optuna stores them. Tables show the real values.
            A booster that stopped early has its real rounds here, and stopping switched off.
        values: The expected value of each objective, from all trials together.
        std_errors: Their errors when comparing points, which leaves out the data set's sampling
            noise. NaN if nothing reveals the noise.
        trial_values: What the trial scored during the search.
        rounds: The boosting rounds that a refit uses, for a model that stops early.
        chance_feasible: The chance that it meets all constraints, or None if there are none.

    Example:
        >>> space, names = {"C": loguniform(0.1, 100)}, ["accuracy", "neg_predict_time"]
        >>> objective = ReshufflingObjective(SVC(), space, X, y, metric=names)
        >>> study = optuna.create_study(directions=["maximize", "maximize"])
        >>> study.optimize(objective, n_trials=5)
        >>> model = objective.refit(select_front(study).points[0])
    """

    trial_number: int
    params: dict[str, Any]
    values: tuple[float, ...]
    std_errors: tuple[float, ...]
    trial_values: tuple[float, ...]
    rounds: int | None = None
    chance_feasible: float | None = None
    _shown: dict[str, Any] | None = field(default=None, repr=False, compare=False)  # real values
    _drawn: dict[str, Any] | None = field(default=None, repr=False, compare=False)  # trial.params


@dataclass(frozen=True, repr=False)
class Front(Versioned):
    """What `select_front` returns.

    Attributes:
        points: From the best in the first objective to the worst.
        names: Of the objectives.
        directions: `"maximize"` or `"minimize"` for each.
        notes: Sentences on what limits the result.
        n_trials: The complete trials that it rests on.

    Example:
        >>> study = optuna.create_study(directions=["maximize", "minimize"])
        >>> study.optimize(lambda trial: [trial.suggest_float("x", 0, 1)] * 2, n_trials=5)
        >>> cheapest = min(select_front(study).points, key=lambda point: point.values[1])
    """

    points: tuple[FrontPoint, ...]
    names: tuple[str, ...]
    directions: tuple[str, ...]
    notes: tuple[str, ...] = ()
    n_trials: int = 0

    def _repr_html_(self) -> str:
        return _html(self)

    def __repr__(self) -> str:
        count = len(self.points)
        shown = [self.points[i] for i in np.linspace(0, count - 1, min(count, _SHOWN), dtype=int)]
        header, *rows = aligned(
            [
                ["trial", *self.names],
                *([str(p.trial_number), *map(with_error, p.values, p.std_errors)] for p in shown),
            ]
        )
        some = f", {len(shown)} of them shown" if count > len(shown) else ""
        lines = [f"Front of {count} among {self.n_trials} trials{some}:", f"{header}  parameters"]
        for row, point in zip(rows, shown, strict=True):
            params = ", ".join(
                f"{name}={short(value)}" for name, value in (point._shown or point.params).items()
            )
            room = max(_WIDTH - len(row) - 2, 30)
            lines.append(f"{row}  {params if len(params) <= room else params[: room - 3] + '...'}")
        return "\n".join([*lines, *(textwrap.fill(note, _WIDTH) for note in self.notes)])


def select_front(study: Study) -> Front:
    """Return the best trade-offs of any study with several objectives.

    `study.best_trials` is a front of lucky splits. Here a surrogate of each objective says what
    every tried configuration is expected to score, and the front is that of these expectations,
    among the configurations that are likely to be feasible. Nothing is fitted or changed.

    Args:
        study: The study, with at least one complete trial whose values are all finite.

    Example:
        >>> sampler = HaltonSampler(seed=0)
        >>> study = optuna.create_study(directions=["maximize", "minimize"], sampler=sampler)
        >>> study.optimize(lambda trial: [trial.suggest_float("x", 0, 1)] * 2, n_trials=5)
        >>> len(select_front(study).points)
        5
    """
    if not isinstance(study, Study):
        raise TypeError(f"Expected an optuna.Study, got {type(study).__name__}.")
    if len(study.directions) < 2:
        raise ValueError("select_front needs several objectives. For one, use select(study).")
    history = History.of(study)
    scored = history.where(lambda e: not e.complete or np.isfinite(e.trial.values).all()).scored()
    feasibility = Feasibility(history, scored)
    likely, chances = feasibility.likely(), feasibility.chances() if feasibility.names else {}
    repeats: dict[str, list[int]] = {}
    for i, entry in enumerate(scored):
        repeats.setdefault(entry.configuration, []).append(i)
    groups = [group for group in repeats.values() if scored[group[0]].number in likely]
    objectives = objectives_of(scored, signs(study))
    values, errors = np.transpose([_denoised(o, groups) for o in objectives], (1, 2, 0))
    real = Names([entry.trial for entry in history])
    points = tuple(
        _point(scored[groups[i][0]], values[i], errors[i], chances, real)
        for i in undominated(values * signs(study))
    )
    names = study.metric_names or study_records.objective_names(study)
    return Front(
        points,
        tuple(names or (f"objective {j}" for j in range(len(objectives)))),
        tuple(direction.name.lower() for direction in study.directions),
        (*doubts(max(chances.values(), default=None)), *feasibility.notes()),
        len(scored),
    )


def _denoised(objective: Objective, groups: list[list[int]]) -> tuple[Array, Array]:
    """Return the value and standard error of each group of trials with equal parameters."""
    history, scores = objective.history, objective.history.scores
    if len(history) < _LEAST_FOR_SURROGATE or not np.ptp(scores) or not history.space:
        means = np.array([np.mean(scores[group]) for group in groups])
        errors = np.array([spread(scores[group]) / math.sqrt(len(group)) for group in groups])
    else:
        with one_blas_thread():
            surrogate = Surrogate(history)
            mean, std = surrogate.predict([history[group[0]].params for group in groups])
        means = surrogate.warp.inverse(mean)
        # The posterior treats its constant mean as known, so that mean's error is a lower bound.
        level = surrogate.noise / math.sqrt(len(history))
        errors = np.maximum(surrogate.warp.inverse(mean + std) - means, level)
        means = np.clip(means, scores.min(), scores.max())  # a GP overshoots at the edge of a cliff
    values = objective.values(means)
    return values, errors * np.abs(values) if objective.logarithmic else errors


def _point(
    entry: Entry, values: Array, errors: Array, chances: dict[int, float], real: Names
) -> FrontPoint:
    params = fitted_params(entry.trial)
    return FrontPoint(
        entry.number,
        params,
        tuple(values.tolist()),
        tuple(errors.tolist()),
        tuple(entry.trial.values),
        median_rounds(entry.record.rounds) if entry.record else None,
        chances.get(entry.number),
        real.params(params, entry.trial),
        dict(entry.params),
    )


def _html(front: Front) -> str:
    count = len(front.points)
    shown = [front.points[i] for i in np.linspace(0, count - 1, min(count, _SHOWN), dtype=int)]
    return html_table(
        f"Front of {count} among {front.n_trials} trials: expected values",
        ["trial", *front.names, "parameters"],
        [
            [
                str(p.trial_number),
                *map(with_error, p.values, p.std_errors),
                listed(p._shown or p.params),
            ]
            for p in shown
        ],
        [*([f"{count - _SHOWN} more are not shown."] if count > _SHOWN else []), *front.notes],
    )
