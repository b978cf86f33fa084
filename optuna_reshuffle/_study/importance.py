"""Which parameters matter, once the luck of the splits is set aside."""

import math
from collections.abc import Callable

import numpy as np
from optuna import Study
from optuna.importance import BaseImportanceEvaluator
from optuna.trial import FrozenTrial

from optuna_reshuffle._gp.fit import chance_of_flat
from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._gp.model import one_blas_thread
from optuna_reshuffle._space.encoding import Conditions
from optuna_reshuffle._space.space import is_as_given
from optuna_reshuffle._study.formats import Versioned
from optuna_reshuffle._study.history import History, Rescored
from optuna_reshuffle._study.surrogate import MOST_MODELLED, Surrogate

_LEAST_TRIALS = 8  # With fewer trials, a chance pattern explains the scores too easily.
_MOST_CHANCE_OF_FLAT = 0.05  # Report no importances if the chance of pure noise is above this.
_POINTS = 2000  # Each parameter's effect is averaged over this many random points.


class GPImportanceEvaluator(Versioned, BaseImportanceEvaluator):
    """Parameter importances for `optuna.importance.get_param_importances`, on noisy scores.

    A Gaussian process separates the score from the luck of its split. A parameter's importance
    is the share of that score's variance over the whole space that would vanish if the parameter
    were held fixed, its interactions included. A conditional parameter counts where it is active.

    If noise alone could explain the scores, every importance is 0, which Optuna's normalisation
    turns into equal shares. The result is deterministic.

    Example:
        >>> evaluator = GPImportanceEvaluator()
        >>> list(optuna.importance.get_param_importances(study, evaluator=evaluator))
        ['C']
    """

    def evaluate(
        self,
        study: Study,
        params: list[str] | None = None,
        *,
        target: Callable[[FrozenTrial], float] | None = None,
    ) -> dict[str, float]:
        """Return the importances, largest first. Parameters outside `params` are modelled too."""
        history = _target_history(study, target)
        known = sorted({name for entry in history for name in entry.params})
        if isinstance(params, str):
            raise TypeError(f"params must be a list of names, got {params!r}.")
        if unknown := [name for name in params or () if name not in known]:
            raise ValueError(f"No trial with a score has {unknown}. They have {known}.")
        shares = _shares(history)
        names = known if params is None else params
        return {n: shares.get(n, 0.0) for n in sorted(names, key=lambda n: -shares.get(n, 0.0))}


def _target_history(study: Study, target: Callable[[FrozenTrial], float] | None) -> History:
    history = History.of(study).where(lambda entry: not is_as_given(entry.params))
    if target is None:
        if len(study.directions) > 1:
            raise ValueError(
                "The study has several objectives. Choose one, as with "
                "target=lambda trial: trial.values[0]."
            )
        # Without its pruned trials, a study would hardly show where the score is bad.
        return history.where(lambda entry: math.isfinite(entry.observed))
    pairs = [(entry, float(target(entry.trial))) for entry in history if entry.complete]
    pairs = [(entry, value) for entry, value in pairs if math.isfinite(value)]
    # A custom target has no direction, so its longer tail is treated as the bad one.
    low, middle, high = np.quantile([value for _, value in pairs] or [0], [0, 0.5, 1])
    sign = -1 if high - middle > middle - low else 1
    return History((Rescored(entry, sign * value) for entry, value in pairs), 1)


def _shares(history: History) -> dict[str, float]:
    if len(history) < _LEAST_TRIALS or not history.space:
        return {}
    with one_blas_thread():
        surrogate = Surrogate(history, most=MOST_MODELLED)
        data, hyper = surrogate.posterior.data, surrogate.posterior.hyper
        if not np.ptp(data.y) or chance_of_flat(data, hyper)[0] > _MOST_CHANCE_OF_FLAT:
            return {}
        return dict(zip(surrogate.encoding.names, _total_effects(surrogate), strict=True))


def _total_effects(surrogate: Surrogate) -> list[float]:
    """Sobol's total indices of the posterior mean, by the estimator of Jansen (1999)."""
    encoding = surrogate.encoding
    conditions = Conditions(surrogate.points, encoding.categorical)

    def mean(points: Array) -> Array:
        return surrogate.posterior.mean(encoding.features(conditions.apply(points)))

    rng, d = np.random.default_rng(0), len(encoding.names)
    points, others = (encoding.snap(rng.random((_POINTS, d))) for _ in range(2))
    before = mean(points)
    changes = (mean(np.where(column, others, points)) - before for column in np.eye(d, dtype=bool))
    return [float(np.mean(change**2) / 2 / (before.var() or 1)) for change in changes]
