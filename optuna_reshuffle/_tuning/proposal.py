"""Search the space for the point with the highest acquisition."""

import math

import numpy as np
from numpy.random import Generator

from optuna_reshuffle._gp.acquisition import Acquisition
from optuna_reshuffle._gp.descent import descend
from optuna_reshuffle._gp.kernels import Array, squared_distances
from optuna_reshuffle._gp.model import Posterior
from optuna_reshuffle._space.conditions import Conditions
from optuna_reshuffle._space.encoding import Encoding, inside
from optuna_reshuffle._study.surrogate import Surrogate

_GLOBAL, _LOCAL = 300, 200  # candidates anywhere, and near the best points
_CENTRES = 5  # best points to search around: more guard against luck, fewer refine faster
_POLISHED = 4  # candidates improved by gradient steps: more find better peaks, slower
_HOPELESS = 2.0  # repeat a tried point if it beats all new ones by this log factor
_NO_NOISE = 0.01  # noise below this share of the scores' spread makes repeats useless
_POLISH_STEPS = 8  # more land closer to the peak, slower


def propose(
    surrogate: Surrogate,
    acquisition: Acquisition,
    rng: Generator,
    running: Array,
    *,
    polish: bool,
    resolution: float = 0.0,
) -> tuple[Array, float]:
    """Return the best point that no trial has taken, if one is worthwhile, and its acquisition.

    Differences below `resolution` standard deviations of noise are not worth a trial. An
    improvement counts from that far above the best mean, and a point is marked down if its score
    is expected to lie that close to a tried one's. That takes a logarithmic acquisition.
    """
    encoding, posterior = surrogate.encoding, surrogate.posterior
    conditions = Conditions(surrogate.points, encoding.categorical)
    tried, means = surrogate.points, posterior.fitted
    if not inside(tried).all():  # enqueued, or from a wider range: out of reach, however good
        tried = encoding.snap(np.clip(tried, 0, 1))
        means = posterior.mean(encoding.features(tried))
    centres = tried[np.argsort(-means, kind="stable")[:_CENTRES]]
    if len(running):
        posterior = posterior.believing(encoding.features(running))
        means = np.append(means, posterior.fitted[len(tried) :][inside(running)])
    noise = math.sqrt(posterior.hyper.white / surrogate.posterior.data.typical_folds)
    margin = resolution * noise
    # The best posterior mean, since the best observation is mostly luck.
    best = float(means.max()) + margin

    def rate(candidates: Array) -> tuple[Array, Array, Array, Array]:
        points = conditions.apply(encoding.snap(candidates))
        x = encoding.features(points)
        mean, std, novelty = posterior.predict_with_novelty(x)
        values = acquisition(mean, std, best)[0]
        # A neighbour tells as much as a near copy, and cannot merely repeat the luck of its fold.
        crowding = 2 * np.log1p(margin**2 / (novelty + 1e-12))
        return points, x, values, values - crowding

    candidates = _candidates(centres, encoding, rng)
    points, x, values, merits = rate(candidates)
    if polish and not encoding.categorical.all():
        # Half from each kind: the local ones alone would all climb the same hill.
        order = np.argsort(-merits, kind="stable")
        top = np.append(
            order[order < _GLOBAL][: _POLISHED // 2], order[order >= _GLOBAL][: _POLISHED // 2]
        )
        free = ~encoding.categorical & ~np.isnan(points[top])
        polished = candidates[top]
        polished[free] = _climb(x[top], free[:, encoding.owner], posterior, acquisition, best)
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


def _candidates(centres: Array, encoding: Encoding, rng: Generator) -> Array:
    d = centres.shape[1]
    candidates = rng.random((_GLOBAL + _LOCAL, d))
    origin = centres[(len(centres) * rng.random(_LOCAL) ** 2).astype(int)]  # the best most often
    step = 0.3 * 0.02 ** rng.random((_LOCAL, 1)) * rng.standard_normal((_LOCAL, d))
    # Reflected rather than clipped, or two workers could both land exactly on a bound.
    moved = 1 - np.abs(1 - np.abs(origin + step * ~encoding.categorical) % 2)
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
