"""Search the space for the point with the highest acquisition."""

import math

import numpy as np
from numpy.random import Generator

from optuna_reshuffle._gp.acquisition import Acquisition, average
from optuna_reshuffle._gp.descent import descend
from optuna_reshuffle._gp.kernels import Array, squared_distances
from optuna_reshuffle._gp.model import Posterior
from optuna_reshuffle._space.encoding import Conditions, Encoding, inside, reflected
from optuna_reshuffle._study.surrogate import Surrogate

_GLOBAL, _LOCAL = 120, 130  # candidates anywhere, and near the best points: more cost time
_CENTRES = 5  # best points to search around: more guard against luck, fewer refine faster
_POLISHED = 4  # candidates improved by gradient steps: more find better peaks, slower
_HOPELESS = 2.0  # repeat a tried point if it beats all new ones by this log factor
_NO_NOISE = 0.01  # noise below this share of the scores' spread makes repeats useless
_POLISH_STEPS = 8  # more land closer to the peak, slower
# Above this share of the scores' spread, noise leaves the peak's exact place to chance, and no
# gradient steps are taken. Higher takes them more often, slower.
_BLURRED = 0.15
_LONGEST_STEP, _SHORTEST_STEP = 0.3, 0.006  # to a local candidate, as a share of each range


def propose(
    surrogate: Surrogate,
    acquisition: Acquisition,
    rng: Generator,
    running: Array,
    *,
    polish: bool,
    resolution: float = 0.0,
    draws: int = 0,
) -> tuple[Array, float]:
    """Return the best point that no trial has taken, if one is worthwhile, and its acquisition.

    Differences below `resolution` standard deviations of noise are not worth a trial. An
    improvement counts from that far above the best mean, and a point is marked down if its score
    is expected to lie that close to a tried one's. That takes a logarithmic acquisition.
    With `draws`, it is averaged over so many draws of the hyperparameters.
    """
    encoding, conditions = (
        surrogate.encoding,
        Conditions(surrogate.points, surrogate.encoding.categorical),
    )
    likeliest = _Outlook(surrogate.posterior, surrogate, running, resolution)
    outlooks = [likeliest]
    if draws:
        outlooks = [
            _Outlook(p, surrogate, running, resolution) for p in surrogate.posteriors(draws)
        ]
    posterior, noise = likeliest.posterior, likeliest.noise

    def rate(candidates: Array) -> tuple[Array, Array, Array, Array]:
        points = conditions.apply(encoding.snap(candidates))
        x = encoding.features(points)
        values, merits = average(acquisition, [o.rate(x, acquisition) for o in outlooks])
        return points, x, values, merits

    blurred = likeliest.margin > _BLURRED
    shortest = max(min(likeliest.margin, _BLURRED) / 2, _SHORTEST_STEP)
    candidates = _candidates(likeliest.centres, encoding, rng, shortest, clip=polish and blurred)
    points, x, values, merits = rate(candidates)
    if polish and not blurred and not encoding.categorical.all():
        # Half from each kind: the local ones alone would all climb the same hill.
        order = np.argsort(-merits, kind="stable")
        top = np.append(
            order[order < _GLOBAL][: _POLISHED // 2], order[order >= _GLOBAL][: _POLISHED // 2]
        )
        free = ~encoding.categorical & ~np.isnan(points[top])
        polished = candidates[top]
        columns = free[:, encoding.owner]
        polished[free] = _climb(x[top], columns, posterior, acquisition, likeliest.best)
        points, x, values, merits = map(
            np.concatenate, zip((points, x, values, merits), rate(polished), strict=True)
        )
    order = np.argsort(-merits, kind="stable")
    fresh = (i for i in order if squared_distances(x[i : i + 1], posterior.data.x).min() > 1e-12)
    chosen = next(fresh, values.argmax())
    # In a small discrete space the points left may all be bad; under noise, a second look at a
    # good one is then worth more.
    discrete = all(axis.step for axis in encoding.axes)
    if discrete and noise > _NO_NOISE and values[chosen] < values.max() - _HOPELESS:
        chosen = values.argmax()
    return points[chosen], float(values[chosen])


class _Outlook:
    """What one posterior expects of new points, once the running trials have ended."""

    def __init__(
        self, posterior: Posterior, surrogate: Surrogate, running: Array, resolution: float
    ) -> None:
        encoding, tried, means = surrogate.encoding, surrogate.points, posterior.fitted
        if not inside(tried).all():  # enqueued, or from a wider range: out of reach, however good
            tried = encoding.snap(np.clip(tried, 0, 1))
            means = posterior.mean(encoding.features(tried))
        self.centres = tried[np.argsort(-means, kind="stable")[:_CENTRES]]
        self.noise = math.sqrt(posterior.hyper.white / posterior.data.typical_folds)
        if len(running):
            posterior = posterior.believing(encoding.features(running))
            means = np.append(means, posterior.fitted[len(tried) :][inside(running)])
        self.posterior, self.margin = posterior, resolution * self.noise
        # The best posterior mean, since the best observation is mostly luck.
        self.best = float(means.max()) + self.margin

    def rate(self, x: Array, acquisition: Acquisition) -> Array:
        """Return two rows: the acquisition, and the same with crowded points marked down."""
        mean, std, novelty = self.posterior.predict_with_novelty(x)
        values = acquisition(mean, std, self.best)[0]
        # A neighbour tells as much as a near copy, and cannot merely repeat the luck of its fold.
        crowding = 2 * np.log1p(self.margin**2 / (novelty + 1e-12))
        return np.array([values, values - crowding])


def _candidates(
    centres: Array, encoding: Encoding, rng: Generator, shortest: float, *, clip: bool
) -> Array:
    d = centres.shape[1]
    candidates = rng.random((_GLOBAL + _LOCAL, d))
    origin = centres[(len(centres) * rng.random(_LOCAL) ** 2).astype(int)]  # the best most often
    sizes = _LONGEST_STEP * (shortest / _LONGEST_STEP) ** rng.random((_LOCAL, 1))
    moved = origin + sizes * rng.standard_normal((_LOCAL, d)) * ~encoding.categorical
    # Clipping reaches a bound without gradient steps, but two workers could both land on it.
    moved = np.clip(moved, 0, 1) if clip else reflected(moved)
    redraw = np.isnan(origin) | (rng.random((_LOCAL, d)) < 0.5 / d)
    candidates[_GLOBAL:] = np.where(redraw, candidates[_GLOBAL:], moved)
    return candidates


def _climb(
    x: Array, free: np.ndarray, posterior: Posterior, acquisition: Acquisition, best: float
) -> Array:
    """Return x[free] after a few gradient steps. One joint run costs as much as a single one."""
    if not free.any():
        return np.empty(0)
    # In units of the length scales, where the problem is far better conditioned.
    lengths = np.minimum(posterior.hyper.lengths[posterior.data.owner], 2)
    scale = 0.1 * lengths[np.nonzero(free)[1]]

    def loss(coordinates: Array) -> tuple[float, Array]:
        x[free] = coordinates * scale
        mean, std, mean_gradient, std_gradient = posterior.predict_with_gradients(x)
        value, by_mean, by_std = acquisition(mean, std, best)
        gradient = by_mean[:, None] * mean_gradient + by_std[:, None] * std_gradient
        return -float(value.sum()), -gradient[free] * scale

    bounds = [(0.0, high) for high in (1 / scale).tolist()]
    reached, _ = descend(loss, x[free] / scale, bounds, evaluations=_POLISH_STEPS, per_line=5)
    return np.asarray(np.clip(reached * scale, 0, 1))
