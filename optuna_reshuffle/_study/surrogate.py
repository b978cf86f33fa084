"""From finished trials to a fitted model of the score."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution

from optuna_reshuffle._gp.draws import draw
from optuna_reshuffle._gp.fit import SCEPTICAL, Prior, fit
from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._gp.model import Observations, Posterior
from optuna_reshuffle._space.encoding import Encoding
from optuna_reshuffle._study.history import History
from optuna_reshuffle._study.outcomes import Outcomes
from optuna_reshuffle._study.sizes import at_one_size

MOST_MODELLED = 400  # trials, where speed matters more than using each one
_REFIT_GROWTH = 1.25  # refit the kernel when the history grows so much: higher is cheaper, staler
_MOST_TO_FIT = 200  # hyperparameters need fewer observations than the posterior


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
