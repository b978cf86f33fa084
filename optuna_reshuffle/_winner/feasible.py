"""Which trials are likely to meet the constraints on a new split."""

import math
from collections.abc import Collection
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_ndtr, ndtri, stdtr

from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._gp.model import one_blas_thread
from optuna_reshuffle._study.constraints import LIKELY, Constraint, Slack, constraints_of
from optuna_reshuffle._study.history import History, Rescored
from optuna_reshuffle._study.surrogate import Surrogate
from optuna_reshuffle._summary.text import percent
from optuna_reshuffle._utils.checks import warn
from optuna_reshuffle._utils.units import unit_of
from optuna_reshuffle._winner.shortlist import Survey, survey_of

_LEAST_FOR_SURROGATE = 6  # With fewer trials, a model would take every difference for noise.
_CERTAIN = 30.0  # A value that is taken as exact lies this many standard deviations from its limit.
# A configuration is worth confirming if its chance of being feasible is at least this. A lower
# value finds more that lie just within the boundary, and wastes more fits on those beyond it.
_PLAUSIBLE = 0.4


class Feasibility:
    """The chances of the `scored` trials. Those of a study without constraints are all 1."""

    def __init__(self, history: History, scored: History) -> None:
        self._numbers = np.array([entry.number for entry in scored])
        constraints = constraints_of(history.informative()) if history.constrained else {}
        self.names = list(constraints)
        self._logs = {name: log_ndtr(_margins(c, scored)) for name, c in constraints.items()}
        self._taken_as_exact = [name for name, c in constraints.items() if _taken_as_exact(c)]

    def notes(self, without: Collection[str] = ()) -> list[str]:
        """Name the constraints whose chances ignore noise, except those in `without`."""
        if not (names := [repr(name) for name in self._taken_as_exact if name not in without]):
            return []
        return [
            f"Taken as free of noise: constraint {', '.join(names)}. To allow for noise, give a "
            f"signed distance from the limit, in {_LEAST_FOR_SURROGATE} trials or more."
        ]

    def chances(self, without: Collection[str] = ()) -> dict[int, float]:
        """Return, by trial number, the chance of meeting all constraints not in `without`."""
        return dict(zip(self._numbers.tolist(), np.exp(self._log(without)).tolist(), strict=True))

    def likely(self) -> set[int]:
        """Return the trials that are likely to be feasible, or else those that come closest."""
        return set(self._numbers[likeliest(self._log(()))].tolist())

    def plausible(self, measured: Collection[str]) -> set[int]:
        """Return the trials that could turn out likely once these constraints are measured anew."""
        hopeful = (self._log(measured) >= math.log(LIKELY)) & (self._log(()) >= np.log(_PLAUSIBLE))
        return self.likely() | set(self._numbers[hopeful].tolist())

    def _log(self, without: Collection[str]) -> Array:
        logs = (log for name, log in self._logs.items() if name not in without)
        return sum(logs, np.zeros(len(self._numbers)))


def likeliest(log_chances: Array) -> NDArray[np.bool_]:
    """Return which are likely to be feasible, or if none is, which are nearly the likeliest."""
    bar, top = math.log(LIKELY), log_chances.max()
    return np.asarray(log_chances >= (bar if top >= bar else top + bar))


def log_chances_on_folds(slacks: Array, share: float) -> Array:
    """Return, for each row of slacks on shared folds, the log chance that its true mean is >= 0.

    `share`, the validation rows per training row, adds the noise of the data set itself (Nadeau
    and Bengio, 2003).
    """
    known = np.isfinite(slacks).all(axis=1)
    rows, n_folds = slacks[known] / unit_of(slacks[known]), slacks.shape[1]
    errors = rows.std(axis=1, ddof=1) * math.sqrt(1 / n_folds + share)
    # The floor on the error lets rows with a constant shortfall be ranked by its size.
    chances = stdtr(n_folds - 1, rows.mean(axis=1) / np.maximum(errors, 1e-6))
    chances[(errors < 1e-12) & (rows.min(axis=1) >= 0)] = 1  # on the boundary, too
    logs = np.full(len(slacks), -math.inf)
    logs[known] = np.log(np.maximum(chances, 1e-300))
    return logs


def surveys_within_constraints(
    history: History, scored: History, feasibility: Feasibility, measured: Collection[str]
) -> tuple[Survey, Survey]:
    """Return the candidates that are likely to be feasible, and those that are worth confirming.

    Confirmation will measure the constraints named in `measured`. Both lists start with the best
    candidate that is likely to be feasible.
    """
    likely, plausible = feasibility.likely(), feasibility.plausible(measured)
    # Infeasible trials may score far higher, so keep the feasible ones from counting as outliers.
    typical = np.median(scored.where(lambda entry: entry.number in likely).scores)
    survey, chances = survey_of(history, scored, float(typical)), feasibility.chances()
    ranked = [replace(f, chance_feasible=chances[f.trial_number]) for f in survey.candidates]
    safe = [f for f in ranked if f.trial_number in likely]
    others = [f for f in ranked if f.trial_number in plausible and f is not safe[0]]
    return survey._replace(candidates=safe), survey._replace(candidates=[safe[0], *others])


def feasible_trials(history: History, scored: History) -> History:
    """Return those of `scored` that are likely to be feasible, or warn and return the closest."""
    if not history.constrained:
        return scored
    feasibility = Feasibility(history, scored)
    doubts(max(feasibility.chances().values()))
    likely = feasibility.likely()
    return scored.where(lambda entry: entry.number in likely)


def doubts(chance: float | None) -> list[str]:
    """Warn if the best chance is not good enough, and return the same as a note."""
    if chance is None or chance >= LIKELY:
        return []
    message = (
        "No configuration is likely to meet the constraints. The choice fell on what comes "
        f"closest, with a chance of {percent(chance)}. Relax them, or run more trials."
    )
    warn(message)
    return [message]


def _can_model(constraint: Constraint) -> bool:
    return len(constraint.history) >= _LEAST_FOR_SURROGATE and bool(constraint.history.space)


def _taken_as_exact(constraint: Constraint) -> bool:
    """Whether to ignore noise: with too few trials, or pass/fail values that show no sign of it."""
    if not constraint.verdicts:
        return not _can_model(constraint)
    if any(min(slacks) < 0 <= max(slacks) for slacks in constraint.repeats.values()):
        return False
    slacks = constraint.history.scores
    return not (constraint.sampled and _can_model(constraint) and slacks.min() < 0 <= slacks.max())


def _margins(constraint: Constraint, scored: History) -> Array:
    """Return the standard deviations by which each trial's configuration is feasible."""
    own = [np.array(constraint.repeats.get(entry.configuration, [math.nan])) for entry in scored]
    seen = np.array([slacks.mean() for slacks in own])
    # Infeasible configurations are ranked by their shortfall. Untested ones get even odds.
    short = -_CERTAIN - np.log1p(np.abs(seen) / constraint.typical)
    plain = np.where(np.isnan(seen), 0, np.where(seen >= 0, _CERTAIN, short))
    if _taken_as_exact(constraint):
        return plain
    if constraint.verdicts:
        passed = np.array([np.mean(slacks >= 0) for slacks in own])
        if _can_model(constraint):
            margins = np.minimum(_passing(constraint, scored), ndtri(passed))
        else:  # Laplace's rule of succession
            margins = ndtri([(np.sum(slacks >= 0) + 1) / (len(slacks) + 2) for slacks in own])
        return np.where(passed > 0, margins, plain)
    with one_blas_thread():
        slack = Slack(constraint)
        margins = slack.margin(slack.surrogate.features([e.params for e in scored]))
    # The model may smooth over a step, so a configuration that fell short gets at most even odds.
    return np.where(seen < 0, np.minimum(margins, 0), margins)


def _passing(constraint: Constraint, scored: History) -> Array:
    """Return margins for a noisy pass/fail constraint: whether one more trial would pass."""
    verdicts = [Rescored(entry, 1.0 if entry.score >= 0 else -1.0) for entry in constraint.history]
    with one_blas_thread():
        surrogate = Surrogate(History(verdicts, 1))
        mean, std = surrogate.predict([entry.params for entry in scored])
    zero = surrogate.warp.forward(np.zeros(1))
    return np.asarray((mean - zero) / np.hypot(std, surrogate.noise / surrogate.warp.unit))
