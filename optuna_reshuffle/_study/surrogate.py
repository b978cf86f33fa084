"""The Gaussian process of a study's scores."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution

from optuna_reshuffle._gp.draws import draw
from optuna_reshuffle._gp.fit import SCEPTICAL, Prior, fit
from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._gp.model import Observations, Posterior, Warp
from optuna_reshuffle._space.encoding import Encoding
from optuna_reshuffle._study.history import Entry, History
from optuna_reshuffle._study.levelling import at_one_size
from optuna_reshuffle._utils.units import root_mean_square

_HUGE = 1e300  # A score beyond this counts as infinite, since differences could overflow.
MOST_MODELLED = 400  # Where speed matters, a history is thinned to this many trials.
_REFIT_GROWTH = 1.25  # A lazy surrogate refits its kernel when the history grows by this factor.
_MOST_TO_FIT = 200  # The kernel is fitted on at most this many trials, which is enough for it.


def _observe(entries: Sequence[Entry], encoding: Encoding) -> tuple[Array, Observations, Warp]:
    """Return the trials' points, the GP's data, and the warp from scores to those data."""
    raw = np.array([entry.observed for entry in entries], dtype=float)
    finite, pruned = np.abs(raw) < _HUGE, np.array([entry.pruned for entry in entries])
    known = raw[finite] if finite.any() else np.zeros(1)
    values = np.clip(raw, known.min(), known.max())  # A failure counts as the worst score.
    if pruned.any():  # Cap pruned trials at the median, so that they never attract the search.
        whole = values[finite & ~pruned]
        values[pruned] = np.minimum(values[pruned], np.median(whole if whole.size else known))
    warp = Warp.of(values)
    y = warp.forward(values)
    if not finite.all() and np.ptp(known) == 0:  # Set failures apart from equal scores.
        y = np.where(finite, 0.5, np.sign(raw) * 1.5)

    # Only the good trials' noise counts, since bad models are often much noisier or much quieter.
    noises = np.array([_fold_noise(entry) for entry in entries])
    measured = noises[(values >= warp.knee) & ~np.isnan(noises)]
    variance = min(root_mean_square(measured) / warp.unit, 4) ** 2 if len(measured) >= 3 else 0
    noise = min(variance, 10.0) if variance > 1e-6 else None

    # Scores that begin with the same folds share their luck, so they get the same split number.
    numbers: dict[object, int] = {}
    keys = (entry.record.fold_key if entry.record else entry for entry in entries)
    split = np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=np.intp)
    folds = np.array([entry.n_folds for entry in entries], dtype=float)
    points = encoding.points([entry.params for entry in entries])
    return (
        points,
        Observations(encoding.features(points), y, encoding.owner, split, folds, noise),
        warp,
    )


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
        most: int = 2000,
        lazy: bool = False,
    ) -> None:
        history = at_one_size(history)
        self.sign, values = history.sign, history.scores
        self.encoding = Encoding(history.space if space is None else space)
        modelled = [history[i] for i in _thin(values, most)]
        self.points, data, self.warp = _observe(modelled, self.encoding)
        n_seen = _checkpoint(len(history)) if lazy else len(history)
        to_fit = [history[i] for i in _thin(values[:n_seen], _MOST_TO_FIT)]
        fit_data = data if to_fit == modelled else _observe(to_fit, self.encoding)[1]
        self._fitting = fit_data, kernel, prior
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


def _checkpoint(count: int) -> int:
    """Return the length of the history at which a lazy surrogate last fitted its kernel."""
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
