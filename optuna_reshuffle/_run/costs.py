"""How long a trial takes, learnt from those that ran.

The logarithm of the seconds is a Gaussian process: linear in the parameters and in the logarithm
of the share of rows, plus a little that is smooth. Its priors are fixed, as it must work from the
second trial on.
"""

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, IntDistribution
from scipy.linalg import cho_factor, cho_solve

from optuna_reshuffle._gp.kernels import Array, squared_distances
from optuna_reshuffle._space.encoding import Axis, Encoding
from optuna_reshuffle._study import records
from optuna_reshuffle._study.history import Entry, History
from optuna_reshuffle._study.levelling import share_of

# The power of a parameter with which the cost commonly grows. It is only where learning starts.
_POWERS = {
    **dict.fromkeys(("n_estimators", "iterations", "max_iter", "epochs", "max_epochs"), 0.9),
    **dict.fromkeys(("max_depth", "depth", "degree", "n_components", "n_clusters"), 0.7),
    **dict.fromkeys(("max_features", "max_samples"), 0.7),
    **dict.fromkeys(("num_leaves", "max_leaves", "max_leaf_nodes", "C"), 0.15),
    **dict.fromkeys(("min_samples_leaf", "min_samples_split", "batch_size", "tol"), -0.2),
}
# These count only where training stops early.
_RATES = dict.fromkeys(("learning_rate", "eta"), -0.7)
_OTHER_POWER = 0.2  # This is the power of any other parameter that has a known cheap value.
_CUT_OFF = 2  # A booster that was cut off would have needed this many times as long.

_RECENT = 80  # Costs are learnt from this many of the latest trials, and from the first few.
_ROWS_POWER = 0.9  # Cost is expected to grow with the rows to this power.
_ROWS_DOUBT = 0.35  # This is the standard deviation of that power.
_SMOOTH = 0.35  # This is the standard deviation of the log cost's smooth departure from a line.
_NOISE = 0.15  # This is the standard deviation of the log cost between runs of the same fit.
_UNKNOWN = 0.8  # This is the standard deviation of a parameter's effect over its range.
# A trial that ran out of time counts as this many times as long, to keep away from it.
_OVERRUN = 3


def cheap_unit(name: str, axis: Axis, cheap: Mapping[str, Any]) -> float | None:
    """Return where on its axis a parameter makes a fit fast, if that is known."""
    if name in cheap:
        return float(axis.to_unit(np.array(axis.distribution.to_internal_repr(cheap[name]))))
    if cheap or axis.n_choices:
        return None
    power = _POWERS.get(_plain(name))
    return None if power is None else 0.1 if power > 0 else 0.8


def cheap_guess(name: str, values: BaseDistribution, cheap: Mapping[str, Any], attempt: int) -> Any:
    """Guess a cheap value. Later attempts try each end of a range whose cheap end is unknown."""
    axis = Axis(values)
    if (known := cheap_unit(name, axis, cheap)) is not None:
        return axis.param(round(known) if attempt and not axis.n_choices else known)
    first = 0.25 if isinstance(values, IntDistribution) else 0.5
    return axis.param((first, 0, 1, 0)[min(attempt, 3)])


def _plain(name: str) -> str:
    return re.split(r"[\[~]", name.rpartition("__")[2])[0]


def seconds_of(entry: Entry, n_folds: int) -> float | None:
    """Return what a trial's fits took, or would have taken if all had run."""
    if cut_off := records.out_of_time(entry.trial):
        return _OVERRUN * cut_off
    record = entry.record
    if not (record and record.scores and entry.trial.state.is_finished()):
        return None
    return ((record.fit_time or 0) + (record.score_time or 0)) * n_folds / len(record.scores) + 1e-4


class Costs:
    """The history must hold a trial that has run."""

    def __init__(self, history: History, cheap: Mapping[str, Any], n_folds: int) -> None:
        latest = [*history[: _RECENT // 4], *history[_RECENT // 4 :][-_RECENT:]]
        timed = {e: seconds for e in latest if (seconds := seconds_of(e, n_folds))}
        timed = timed or {e: seconds for e in history if (seconds := seconds_of(e, n_folds))}
        self.encoding = encoding = Encoding(history.space)
        priors = [_prior(*pair, cheap) for pair in zip(encoding.names, encoding.axes, strict=True)]
        by_rows = _ROWS_POWER, _ROWS_DOUBT
        self._means, self._doubts = np.array([*(priors[j] for j in encoding.owner), by_rows]).T
        shares = np.array([share_of(entry) for entry in timed])
        self._x = x = self._features(encoding.points([entry.params for entry in timed]), shares)
        # The estimator as given may be unlike any point of the space.
        noise = [_NOISE if entry.params or not encoding.names else 1.0 for entry in timed]
        self._factor = cho_factor(self._kernel(x, x) + np.diag(np.square(noise)))
        needed = [s * (_CUT_OFF if e.record and e.record.cut_off else 1) for e, s in timed.items()]
        self._weights = cho_solve(self._factor, np.log(needed) - x @ self._means)

    def seconds(self, points: Array, share: float, caution: float = 0.0) -> Array:
        """Return the expected seconds, raised by `caution` standard deviations."""
        x = self._features(points, np.full(len(points), share))
        k = self._kernel(x, self._x)
        logs = x @ self._means + k @ self._weights
        if caution:
            prior = 100 + np.square(x * self._doubts).sum(axis=1) + _SMOOTH**2 + _NOISE**2
            explained = np.einsum("ij,ji->i", k, cho_solve(self._factor, k.T))
            logs += caution * np.sqrt(np.maximum(prior - explained, 0))
        return np.asarray(np.exp(logs))

    def _features(self, points: Array, shares: Array) -> Array:
        x = self.encoding.features(points)
        x[np.isnan(points).all(axis=1)] = 0.5
        return np.column_stack([x - 0.5, np.log(shares)])

    def _kernel(self, a: Array, b: Array) -> Array:
        linear = (a * self._doubts**2) @ b.T
        scale = np.append(np.full(a.shape[1] - 1, 1.0), 0.3)
        smooth = _SMOOTH**2 * np.exp(-squared_distances(a * scale, b * scale))
        return np.asarray(100 + linear + smooth)


def _prior(name: str, axis: Axis, cheap: Mapping[str, Any]) -> tuple[float, float]:
    """Return the expected change of the log cost over a parameter's range, and the doubt."""
    if axis.n_choices:
        return 0.0, 2 * _UNKNOWN
    span = min(math.log(axis.high / axis.low), 8) if axis.low > 0 else 3.0
    if (unit := cheap_unit(name, axis, cheap)) is None:
        return 0.0, _UNKNOWN if cheap else _UNKNOWN + span / 3
    power = (_POWERS | _RATES).get(_plain(name), math.copysign(_OTHER_POWER, 0.5 - unit))
    return power * span, _UNKNOWN / 2 + span / 8
