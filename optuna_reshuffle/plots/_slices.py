"""The surrogate's posterior along one parameter."""

from typing import NamedTuple

import numpy as np

from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._space.encoding import Axis, Conditions
from optuna_reshuffle._study.history import History
from optuna_reshuffle._study.surrogate import Surrogate

_GRID = 101


class Slice(NamedTuple):
    """The posterior along one parameter, on the warped scale, through the trial `anchor`."""

    name: str
    axis: Axis
    anchor: int
    x: Array
    mean: Array
    std: Array


def steepest_slice(surrogate: Surrogate, trials: History, names: list[str], winner: int) -> Slice:
    """Each slice passes through the winner, or else the best predicted trial that has a value."""
    encoding, posterior = surrogate.encoding, surrogate.posterior
    points = encoding.points([trial.params for trial in trials])
    # Modelled trials first: among those thinned away, the best mean is often an overshoot.
    modelled = {point.tobytes() for point in surrogate.points}
    thinned = np.array([point.tobytes() not in modelled for point in points])
    others = np.array([trial.number != winner for trial in trials])
    order = np.lexsort((-posterior.mean(encoding.features(points)), thinned, others))
    best_using = order[np.argmax(~np.isnan(points[order]), axis=0)]
    best_values = points[best_using, np.arange(points.shape[1])]
    conditions = Conditions(points, encoding.categorical)
    slices = []
    for name in names:
        j = encoding.names.index(name)
        axis, anchor = encoding.axes[j], points[best_using[j]]
        # Moving a parent can switch on parameters that the anchor lacks. They take their best
        # known values, but only if a rule is known that switches them off again.
        filled = np.where(np.isnan(anchor), best_values, anchor)
        switched = np.isnan(anchor) & np.isnan(conditions.apply(filled[None])[0])
        x = np.unique(axis.from_unit(np.linspace(0, 1, max(_GRID, 2 * axis.n_choices))))
        grid = np.tile(np.where(switched, filled, anchor), (len(x), 1))
        grid[:, j] = axis.to_unit(x)
        grid = conditions.apply(grid)
        grid[:, j] = axis.to_unit(x)  # the anchor uses it, whatever an imperfect rule says
        mean, std = posterior.predict(encoding.features(grid))
        slices.append(Slice(name, axis, trials[best_using[j]].number, x, mean, std))
    return max(slices, key=lambda cut: float(np.ptp(cut.mean)))
