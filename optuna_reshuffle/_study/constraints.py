"""A study's constraints, each with a model of how far a configuration lies within it."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._study import records
from optuna_reshuffle._study.history import History, Rescored
from optuna_reshuffle._study.surrogate import Surrogate

LIKELY = 0.9  # A configuration counts as feasible if its chance is at least this.
# A constraint's scale comes from this many first values, since later ones crowd at the boundary.
_N_EARLY = 10
# Model a constraint on a log scale if an early value exceeds this many times their median.
_LOG_SCALE_RATIO = 20


class Constraint:
    """The trials that tested one constraint. Their score is the slack, which is feasible if >= 0.

    Attributes:
        verdicts: Whether the values say only which trials are feasible, and not by how much.
        sampled: Whether they were scored on validation rows, and so depend on the split.
    """

    def __init__(self, history: History, name: str) -> None:
        first = next(i for i, entry in enumerate(history) if name in entry.constraints)
        # As in Optuna, a trial that does not set a constraint meets it. But those from before the
        # constraint was added were never tested.
        entries = [e for e in history[first:] if e.complete or name in e.constraints]
        given = np.array([entry.constraints.get(name, -math.inf) for entry in entries], float)
        finite = given[np.isfinite(given)]
        sizes = np.abs(finite[finite != 0])
        typical = float(np.median(sizes)) if sizes.size else 1.0
        low, high = finite.min(initial=-typical), finite.max(initial=typical)
        values = np.clip(given, low, high)
        # A value of zero is feasible, but a model would give it even odds, so move it inside.
        if floored := finite.size > 0 and finite.min() == 0 and (finite == 0).sum() > 1:
            values[values == 0] = low  # Values like max(0, excess) hide how feasible they are.
        elif (finite == np.round(finite)).all():
            values -= 0.5
        # Use a log-like scale if early values span decades, or those near zero would look alike.
        early = np.sort(sizes[:_N_EARLY])
        if len(early) > 2 and early[-1] > _LOG_SCALE_RATIO * np.median(early):
            values = np.arcsinh(values / early[0])
            typical = float(np.arcsinh(typical / early[0]))
        self.name, self.typical = name, typical
        self.verdicts = bool(floored) or len(set(finite.tolist())) <= 2
        self.sampled = name in records.measured_constraints(history[first].trial)
        self.history = History(map(Rescored, entries, (-values).tolist()), 1)

    @cached_property
    def repeats(self) -> dict[str, list[float]]:
        """The slacks of each configuration."""
        repeats: dict[str, list[float]] = {}
        for entry in self.history:
            repeats.setdefault(entry.configuration, []).append(entry.score)
        return repeats


class Slack:
    """A fitted model of one constraint."""

    def __init__(self, constraint: Constraint, **options: Any) -> None:
        self.surrogate = Surrogate(constraint.history, **options)
        self.posterior = self.surrogate.posterior
        self._zero = float(self.surrogate.warp.forward(np.zeros(1))[0])
        # All trials share the data set's own sampling error, so more trials cannot reduce it.
        record, self._data_error = constraint.history[-1].record, 0.0
        if record and record.traits.samples_rows:
            share = record.n_folds * record.n_validation / record.n_train
            self._data_error = math.sqrt(share) * self.surrogate.noise / self.surrogate.warp.unit

    def margin(self, x: Array) -> Array:
        """Return the standard deviations by which each row of features is feasible on new data."""
        mean, std = self.posterior.predict(x)
        return np.asarray((mean - self._zero) / np.hypot(std, self._data_error))

    def prospect(self, x: Array) -> Array:
        """Like `margin`, but measured from the least slack that many trials could show feasible."""
        mean, std = self.posterior.predict(x)
        return np.asarray((mean - self._zero - ndtri(LIKELY) * self._data_error) / std)


def constraints_of(history: History) -> Mapping[str, Constraint]:
    """Return the constraints of informative trials by name. One under two names counts once."""
    distinct: dict[bytes, Constraint] = {}
    for name in dict.fromkeys(name for entry in history for name in entry.constraints):
        constraint = Constraint(history, name)
        distinct.setdefault(constraint.history.scores.tobytes(), constraint)
    return {constraint.name: constraint for constraint in distinct.values()}
