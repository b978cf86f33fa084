"""What finished trials say, as arrays, and the observations that a GP makes of them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from optuna.distributions import BaseDistribution

from optuna_reshuffle._gp.draws import draw
from optuna_reshuffle._gp.fit import SCEPTICAL, Prior, fit
from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._gp.model import Observations, Posterior
from optuna_reshuffle._gp.warp import Warp
from optuna_reshuffle._resampling.schemes import encode
from optuna_reshuffle._space.encoding import Encoding
from optuna_reshuffle._study.history import Entry, History
from optuna_reshuffle._study.levelling import at_one_size
from optuna_reshuffle._utils.units import root_mean_square

_HUGE = 1e300  # counts as infinite: differences from it could overflow
MOST_MODELLED = 400  # trials, where speed matters more than using each one
_REFIT_GROWTH = 1.25  # refit the kernel when the history grows so much: higher is cheaper, staler
_MOST_TO_FIT = 200  # hyperparameters need fewer observations than the posterior


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Equal and hashable by content, so that a cached fit is found without preparing its data."""

    x: Array  # (n, D)
    owner: NDArray[np.intp]  # (D,)
    facts: Array  # (5, n): score, whether pruned, split, folds, and one fold's noise or NaN

    @classmethod
    def of(cls, entries: Sequence[Entry], x: Array, owner: NDArray[np.intp]) -> "Outcomes":
        splits: dict[object, int] = {}
        facts = [
            [e.observed for e in entries],
            [e.pruned for e in entries],
            # Scores that begin with the same folds share their luck.
            [splits.setdefault(e.record.fold_key if e.record else e, len(splits)) for e in entries],
            [e.n_folds for e in entries],
            [_fold_noise(e) if e.record else math.nan for e in entries],
        ]
        return cls(x, owner, np.array(facts, dtype=float))

    def only(self, rows: NDArray[np.intp]) -> "Outcomes":
        if len(rows) == len(self.x):
            return self
        facts = self.facts[:, rows]
        if rows[-1] >= len(rows):  # number the splits as if the trials between had never been
            facts[2] = encode(facts[2])
        return Outcomes(self.x[rows], self.owner, facts)

    @cached_property
    def warped(self) -> tuple[Observations, Warp]:
        raw, pruned, split, folds, noises = self.facts
        finite, pruned = np.abs(raw) < _HUGE, pruned > 0
        known = raw[finite] if finite.any() else np.zeros(1)
        values = np.clip(raw, known.min(), known.max())  # a failure counts as the worst score
        if pruned.any():  # whatever a pruned trial scored, it must not attract the search
            whole = values[finite & ~pruned]
            values[pruned] = np.minimum(values[pruned], np.median(whole if whole.size else known))
        warp = Warp.of(values)
        y = warp.forward(values)
        if not finite.all() and np.ptp(known) == 0:  # there was no worse score to borrow
            y = np.where(finite, 0.5, np.sign(raw) * 1.5)
        # Noise matters among the good scores; bad models are often much noisier or much quieter.
        measured = noises[(values >= warp.knee) & ~np.isnan(noises)]
        noise = min(root_mean_square(measured) / warp.unit, 4) ** 2 if len(measured) >= 3 else 0
        prior = min(noise, 10.0) if noise > 1e-6 else None
        return Observations(self.x, y, self.owner, split.astype(np.intp), folds, prior), warp

    @cached_property
    def _content(self) -> tuple[bytes, ...]:
        return self.x.tobytes(), self.owner.tobytes(), self.facts.tobytes()

    def __hash__(self) -> int:
        return hash(self._content)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Outcomes) and self._content == other._content


def _fold_noise(entry: Entry) -> float:
    """Return the standard deviation of one fold's score, if the trial measured it."""
    r = entry.record
    if not r or r.std_error is None or not r.traits.samples_rows or entry.observed == -math.inf:
        return math.nan
    # The data set's own sampling error is common to all trials, and so is not their noise.
    return r.std_error * math.sqrt(r.n_folds * r.n_train / (r.n_train + r.n_validation))


class Surrogate:
    """A GP of the score. It is a pure function of its arguments, so resuming changes nothing.

    Args:
        history: Informative trials.
        space: The parameters to model, by default all that vary.
        most: A longer history is thinned to this many trials, which bounds time and memory.
        lazy: Fit hyperparameters on the history as it was when it last grew by a fixed share.
            Consecutive proposals then find the fit in a cache.
    """

    def __init__(
        self,
        history: History,
        *,
        space: Mapping[str, BaseDistribution] | None = None,
        kernel: str = "matern52",
        prior: Prior = SCEPTICAL,
        most: int = 3000,
        lazy: bool = False,
    ) -> None:
        history = at_one_size(history)
        self.sign, values = history.sign, history.scores
        self.encoding = Encoding(history.space if space is None else space)
        kept = _thin(values, most)
        to_fit = _thin(values[: _checkpoint(len(history))] if lazy else values, _MOST_TO_FIT)
        if len(history) > min(most, _MOST_TO_FIT):
            needed = np.union1d(kept, to_fit)
            kept, to_fit = np.searchsorted(needed, kept), np.searchsorted(needed, to_fit)
            history = History((history[i] for i in needed), self.sign)
        points = self.encoding.points([entry.params for entry in history])
        outcomes = Outcomes.of(history, self.encoding.features(points), self.encoding.owner)
        self.points = points[kept]
        data, self.warp = outcomes.only(kept).warped
        self._fitting = _observations(outcomes.only(to_fit)), kernel, prior
        self.posterior = Posterior(data, fit(*self._fitting))

    def posteriors(self, count: int) -> list[Posterior]:
        """Return a posterior for each of `count` draws of the hyperparameters."""
        return [Posterior(self.posterior.data, hyper) for hyper in draw(*self._fitting, count)]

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


@lru_cache(maxsize=16)
def _observations(outcomes: Outcomes) -> Observations:
    return outcomes.warped[0]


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
