"""Search the space for the point with the highest acquisition."""

import math
from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from optuna_reshuffle._gp.acquisition import Acquisition, average
from optuna_reshuffle._gp.kernels import Array, squared_distances
from optuna_reshuffle._gp.model import Posterior
from optuna_reshuffle._space.encoding import Conditions, Encoding, Mask, inside, reflected
from optuna_reshuffle._study.surrogate import Surrogate

N_CENTRES = 5  # Search around this many of the best points, since the best one may be lucky.
_N_CANDIDATES = 125  # Draw this many candidates anywhere, and as many in each round near centres.
# Each round's candidates lie about this share of each range from their centres, or down to a tenth
# of it. The rounds after the first refine the best candidates so far.
_STEPS = (0.4, 0.2, 0.07, 0.02)
# Skip refining once the noise exceeds this share of the scores' spread, since the exact place of
# the peak is then a matter of chance.
_MOST_NOISE_TO_REFINE = 0.15
# In a discrete space, repeat a point if its acquisition beats that of all new points by this much.
_REPEAT_MARGIN = 2.0
# With noise below this share of the scores' spread, a repeat would tell nothing new.
_LEAST_NOISE_TO_REPEAT = 0.01


def draw_near(
    centres: Array,
    categorical: Mask,
    rng: Generator,
    count: int,
    steps: tuple[float, float],
    *,
    clip: bool = False,
) -> Array:
    """Return `count` random points of the unit cube, each near one of the centres.

    Numeric coordinates take a normal step, whose scale lies between the two `steps`. Inactive
    coordinates are drawn anew, and so is any other now and then, which is how a choice changes.
    A step out of the cube ends on the bound with `clip`, and is otherwise mirrored back.
    """
    origins = centres[rng.integers(len(centres), size=count)]
    scales = np.exp(rng.uniform(math.log(steps[0]), math.log(steps[1]), (count, 1)))
    moved = origins + scales * rng.standard_normal(origins.shape) * ~categorical
    moved = np.clip(moved, 0, 1) if clip else reflected(moved)
    redrawn = np.isnan(origins) | (rng.random(origins.shape) < 0.5 / len(categorical))
    return np.where(redrawn, rng.random(origins.shape), moved)


def ranked_candidates(
    rate: Callable[[Array], Array],
    encoding: Encoding,
    conditions: Conditions,
    centres: Array,
    rng: Generator,
    *,
    racing: bool,
    refine: bool = True,
) -> tuple[Array, Array]:
    """Return valid points and their values, highest first. `rate` gives values for features.

    `racing` means that another worker is proposing from the same history. Candidates are then
    neither refined nor clipped to the bounds, or both workers would reach the same point.
    """
    points, values = np.empty((0, len(encoding.axes))), np.empty(0)
    for step in _STEPS if refine and not racing else _STEPS[:1]:
        steps = (step / 10, step)
        new = draw_near(centres, encoding.categorical, rng, _N_CANDIDATES, steps, clip=not racing)
        if not len(points):
            new = np.vstack([rng.random(new.shape), new])
        new = conditions.apply(encoding.snap(new))
        points, values = np.vstack([points, new]), np.append(values, rate(encoding.features(new)))
        order = np.argsort(-values, kind="stable")
        points, values = points[order], values[order]
        centres = points[:N_CENTRES]
    return points, values


def first_untried(x: Array, tried: Array) -> int | None:
    """Return the position of the first row of features that is not among `tried`."""
    untried = (i for i in range(len(x)) if squared_distances(x[i : i + 1], tried).min() > 1e-12)
    return next(untried, None)


def propose(
    surrogate: Surrogate,
    acquisition: Acquisition,
    rng: Generator,
    running: Array,
    *,
    racing: bool = False,
    resolution: float = 0.0,
    draws: int = 0,
) -> tuple[Array, float]:
    """Return the best point that no trial has taken, if one is worthwhile, and its acquisition.

    Differences below `resolution` standard deviations of noise are not worth a trial. An
    improvement counts from that far above the best mean, and a point is marked down if its score
    is expected to lie that close to a tried one's. This needs a logarithmic acquisition.
    With `draws`, the acquisition is averaged over that many draws of the hyperparameters.
    """
    encoding = surrogate.encoding
    posteriors = [surrogate.posterior, *(surrogate.posteriors(draws) if draws else ())]
    likeliest, *drawn = (_Rater(p, surrogate, running, resolution) for p in posteriors)

    def rate(x: Array) -> Array:
        return average(acquisition, [rater.rate(x, acquisition) for rater in drawn or [likeliest]])

    points, _ = ranked_candidates(
        lambda x: rate(x)[1],
        encoding,
        Conditions(surrogate.points, encoding.categorical),
        likeliest.centres,
        rng,
        racing=racing,
        refine=likeliest.margin <= _MOST_NOISE_TO_REFINE,
    )
    x = encoding.features(points)
    chosen = first_untried(x, likeliest.posterior.data.x)
    # In a small discrete space, all untried points may be bad. Under noise, a second trial of a
    # good point is then worth more.
    discrete = all(axis.step for axis in encoding.axes)
    if chosen is None or (discrete and likeliest.noise > _LEAST_NOISE_TO_REPEAT):
        values = rate(x)[0]
        if chosen is None or values[chosen] < values.max() - _REPEAT_MARGIN:
            chosen = int(values.argmax())
    return points[chosen], float(rate(x[[chosen]])[0, 0])


class _Rater:
    """Rates candidates under one posterior, as if the running trials had scored as predicted."""

    def __init__(
        self, posterior: Posterior, surrogate: Surrogate, running: Array, resolution: float
    ) -> None:
        encoding, tried, means = surrogate.encoding, surrogate.points, posterior.fitted
        if not inside(tried).all():  # A trial outside the ranges must not set the score to beat.
            tried = encoding.snap(np.clip(tried, 0, 1))
            means = posterior.mean(encoding.features(tried))
        self.centres = tried[np.argsort(-means, kind="stable")[:N_CENTRES]]
        self.noise = math.sqrt(posterior.hyper.white / posterior.data.typical_folds)
        if len(running):
            posterior = posterior.believing(encoding.features(running))
            means = np.append(means, posterior.fitted[len(tried) :][inside(running)])
        self.posterior, self.margin = posterior, resolution * self.noise
        # The score to beat is the best posterior mean, since the best observation is mostly luck.
        self.best = float(means.max()) + self.margin

    def rate(self, x: Array, acquisition: Acquisition) -> Array:
        """Return two rows: the acquisition, and the same with a penalty near tried points."""
        mean, std, novelty = self.posterior.predict_with_novelty(x)
        values = acquisition(mean, std, self.best)
        # Penalise near copies of tried points, which may only repeat their luck.
        penalty = 2 * np.log1p(self.margin**2 / (novelty + 1e-12))
        return np.array([values, values - penalty])
