"""A short run of L-BFGS-B."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import fmin_l_bfgs_b

from optuna_reshuffle._gp.kernels import Array

_TOLERANCE = 1e-4  # stop below this relative gain: smaller is more exact, and slower


def descend(
    loss: Callable[[Array], tuple[float, Array]],
    start: Array,
    bounds: Sequence[tuple[float, float]],
    *,
    evaluations: int,
    per_line: int = 20,
) -> tuple[Array, float]:
    """Return the point reached and its loss. `loss` returns a value and its gradient.

    On problems this small, the checks in `minimize(jac=True)` are a sizeable part of the time.
    """
    latest: dict[bytes, tuple[float, Array]] = {}

    def both(x: Array) -> tuple[float, Array]:
        if (key := x.tobytes()) not in latest:
            latest.clear()
            latest[key] = loss(x)
        return latest[key]

    point, value, _ = fmin_l_bfgs_b(
        lambda x: both(x)[0],
        start,
        lambda x: both(x)[1],
        bounds=bounds,
        factr=_TOLERANCE / np.finfo(float).eps,
        maxfun=evaluations,
        maxls=per_line,
    )
    return point, float(value)
