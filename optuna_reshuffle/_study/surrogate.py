"""From finished trials to a fitted model of the score."""

import contextlib
import functools
import math
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState
from threadpoolctl import ThreadpoolController

from optuna_reshuffle._gp.fit import SCEPTICAL, Prior, fit
from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._gp.model import Observations, Posterior
from optuna_reshuffle._gp.warp import Warp
from optuna_reshuffle._space.encoding import Encoding, search_space
from optuna_reshuffle._study import records

_REFIT_GROWTH = 1.15
_MOST_TO_FIT = 200  # hyperparameters need fewer observations than the posterior
_HUGE = 1e150  # counts as infinite: its square would overflow
_lock = threading.RLock()


@functools.cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """Matrices this small only get slower with threads, and results would depend on their number.

    The limit is per process; the lock keeps two threads from restoring each other's setting.
    """
    with _lock:
        threaded = any(library.num_threads != 1 for library in _blas().lib_controllers)
        with _blas().limit(limits=1) if threaded else contextlib.nullcontext():
            yield


def direction(study: Study, who: str) -> int:
    """Return 1 for a maximising study and -1 for a minimising one."""
    if len(study.directions) > 1:
        raise ValueError(
            f"{who} supports one objective, but the study has {len(study.directions)}."
        )
    return 1 if study.directions[0] == StudyDirection.MAXIMIZE else -1


def refuse_constraints(trials: Sequence[FrozenTrial], who: str) -> None:
    for trial in trials:
        if trial.system_attrs and records.has_constraints(trial):
            raise ValueError(
                f"{who} does not support constraints, and trial {trial.number} has one. Raise "
                "optuna.TrialPruned for an infeasible configuration instead."
            )


def informative(trials: Sequence[FrozenTrial]) -> list[FrozenTrial]:
    """Return the trials whose outcome says something about their parameters."""
    return [
        trial
        for trial in trials
        if trial.state is TrialState.COMPLETE
        or (trial.state.is_finished() and trial.params and not records.interrupted(trial))
    ]


class Score(NamedTuple):
    """One observation; `value` is signed so that higher is better, and -inf for a failure."""

    params: Mapping[str, Any]
    value: float
    split: object  # equal for scores that begin with the same folds
    folds: int = 1
    pruned: bool = False
    fold_variance: float | None = None


def score_of(trial: FrozenTrial, sign: int) -> Score:
    record, pruned = records.read(trial), trial.state is TrialState.PRUNED
    value = sign * trial.values[0] if trial.state is TrialState.COMPLETE else -math.inf
    if record is None:
        return Score(trial.params, value, trial.number, pruned=pruned)
    folds = len(record.scores) or 1
    if pruned and record.scores:
        value = sign * sum(record.scores) / folds
    variance = None
    if record.std_error is not None and record.samples_rows and value > -math.inf:
        # The data set's own sampling error is common to all trials, and so is not their noise.
        unshared = record.n_train / (record.n_train + record.n_validation)
        variance = record.std_error**2 * folds * unshared
    return Score(trial.params, value, record.hash, folds, pruned, variance)


class Surrogate:
    """A GP of the score. It is a pure function of its arguments, so resuming changes nothing.

    Args:
        trials: Informative trials, in order of number.
        sign: The study's `direction`.
        space: The parameters to model, by default all that vary.
        most: A longer history is thinned to this many trials, which bounds time and memory.
        lazy: Fit hyperparameters on the history as it was when it last grew by a fixed share.
            Consecutive proposals then find the fit in a cache.
    """

    def __init__(
        self,
        trials: Sequence[FrozenTrial],
        sign: int,
        *,
        space: Mapping[str, BaseDistribution] | None = None,
        kernel: str = "matern52",
        prior: Prior = SCEPTICAL,
        most: int = 3000,
        lazy: bool = False,
    ) -> None:
        self.sign = sign
        self.encoding = Encoding(search_space(trials) if space is None else space)
        values = np.array(
            [sign * t.values[0] if t.state is TrialState.COMPLETE else -math.inf for t in trials]
        )
        kept = _thin(values, most)
        to_fit = _thin(values[: _checkpoint(len(trials))] if lazy else values, _MOST_TO_FIT)
        needed = np.union1d(kept, to_fit)
        self._scores = [score_of(trials[i], sign) for i in needed]
        self._points = self.encoding.points([score.params for score in self._scores])
        kept, to_fit = np.searchsorted(needed, kept), np.searchsorted(needed, to_fit)
        self.points = self._points[kept]
        data, self.warp = self._observations(kept)
        self.posterior = Posterior(data, fit(self._observations(to_fit)[0], kernel, prior))

    @property
    def noise(self) -> float:
        """The standard deviation of a typical trial's score around the mean, in its own unit."""
        posterior = self.posterior
        return self.warp.unit * math.sqrt(posterior.hyper.fold_noise / posterior.data.typical_folds)

    def predict(self, all_params: Sequence[Mapping[str, Any]]) -> tuple[Array, Array]:
        """Return the mean and standard deviation, on the warped scale."""
        return self.posterior.predict(self.features(all_params))

    def features(self, all_params: Sequence[Mapping[str, Any]]) -> Array:
        return self.encoding.features(self.encoding.points(all_params))

    def to_score(self, warped: Any) -> Any:
        return self.sign * self.warp.inverse(warped)

    def _observations(self, rows: Any) -> tuple[Observations, Warp]:
        _, values_, splits, folds, pruned_, variances = zip(
            *(self._scores[i] for i in rows), strict=True
        )
        values, pruned = np.array(values_), np.array(pruned_)
        finite = np.abs(values) < _HUGE
        known = values[finite] if finite.any() else np.zeros(1)
        values = np.clip(values, known.min(), known.max())  # a failure counts as the worst score
        if pruned.any():  # whatever a pruned trial scored, it must not attract the search
            whole = values[finite & ~pruned]
            values[pruned] = np.minimum(values[pruned], np.median(whole if whole.size else known))
        warp = Warp.of(values)
        y = warp.forward(values)
        if not finite.all() and np.ptp(known) == 0:  # there was no worse score to borrow
            y = np.where(finite, 0.5, np.sign(np.array(values_)) * 1.5)
        # Noise matters among the good scores; bad models are often much noisier or much quieter.
        measured = [
            v
            for v, value in zip(variances, values, strict=True)
            if v is not None and value >= warp.knee
        ]
        noise = sum(measured) / len(measured) / warp.unit**2 if len(measured) >= 3 else 0
        ids: dict[object, int] = {}
        data = Observations(
            self.encoding.features(self._points[rows]),
            y,
            self.encoding.owner,
            np.array([ids.setdefault(split, len(ids)) for split in splits]),
            np.array(folds, dtype=float),
            min(noise, 10.0) if noise > 1e-6 else None,
        )
        return data, warp


def _checkpoint(count: int) -> int:
    size = 1
    while (following := math.ceil(size * _REFIT_GROWTH)) <= count:
        size = following
    return size


def _thin(values: Array, most: int) -> Any:
    """Choose the best few, the latest quarter and an even spread of the rest."""
    count = len(values)
    if count <= most:
        return np.arange(count)
    chosen = np.zeros(count, dtype=bool)
    chosen[np.argsort(-values, kind="stable")[: min(most // 20, 20)]] = True
    chosen[-(most // 4) :] = True
    rest = np.flatnonzero(~chosen)
    chosen[rest[np.linspace(0, len(rest) - 1, most - chosen.sum()).astype(int)]] = True
    return np.flatnonzero(chosen)
