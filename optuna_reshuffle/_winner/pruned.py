"""What pruned trials would have scored.

A pruner removes unlucky splits along with bad parameters, so the complete trials alone look better
than they are. `ReshufflingObjective` records its folds. Of a hand-written objective there are only
the reports, whose meaning is read from the complete trials.
"""

import copy
import math
from collections.abc import Callable

import numpy as np

from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._study.history import Entry, History
from optuna_reshuffle._utils.units import root_mean_square, spread

# Reports that rise by this many standard errors are read as a learning curve, not as folds. A lower
# value would mistake luck for learning; a higher one would penalise slow learners.
_RISE = 2.0
_ADVICE = (
    "so the score may include the luck of having survived. Confirm it with "
    "select(study, evaluate, X, y), or search with pruner=optuna.pruners.NopPruner()."
)


def with_pruned_scores(history: History) -> tuple[History, list[str]]:
    """Return the history with a score for each pruned trial that allows one, and any caveat."""
    unscored = history.where(lambda e: e.pruned and e.observed == -math.inf and _reported(e))
    if not unscored:
        return history, []
    whole = history.where(lambda e: math.isfinite(e.score) and _reported(e))
    so_far = next((f for f in (_last, np.mean, max) if all(_gives(f, e) for e in whole)), None)
    if so_far is None or not whole:
        return history, [f"{len(unscored)} pruned trials' reports are not scores, {_ADVICE}"]
    rises = [entry.score - entry.curve[0] for entry in whole]
    learning = so_far is max or np.mean(rises) > _RISE * spread(rises) / math.sqrt(len(rises))
    fresh = _share_of_fresh_noise(whole, unscored)

    def scored(entry: Entry) -> Entry:
        entry, curve = copy.copy(entry), entry.curve
        if not _reported(entry):
            return entry
        if not learning:
            entry.n_folds = 1 / (1 - fresh + fresh / len(curve))  # type: ignore[assignment]
        if entry.pruned and entry.observed == -math.inf:
            entry.observed = float(so_far(curve))
            if learning:
                then = np.array([so_far(e.curve[: len(curve)]) for e in whole])
                entry.observed = _extrapolated(entry.observed, then, whole.scores)
        return entry

    notes = [f"The scores of {len(unscored)} pruned trials are extrapolated, {_ADVICE}"]
    return History(map(scored, history), history.sign), notes if learning else []


def _extrapolated(report: float, then: Array, finals: Array) -> float:
    """Return where a curve would have ended, given the complete trials' reports at its last step.

    Its gap to them is taken to stay, or to grow if the gaps among them did.
    """
    lead = then - then.mean()
    growth = max(lead @ finals / (lead @ lead), 1) if len(then) > 3 and np.ptp(then) else 1
    return float(finals.mean() + growth * (report - then.mean()))


def _share_of_fresh_noise(whole: History, unscored: History) -> float:
    """Return how much of a first report's variance averages out over later steps.

    It is 1 where steps are independent folds, and 0 where a trial reports one value again and
    again. Only in the first case does a longer curve deserve more weight.
    """
    moves = [
        (e.score - e.curve[0]) / math.sqrt(1 - 1 / n) for e in whole if (n := len(e.curve)) > 1
    ]
    total = spread([entry.curve[0] for entry in (*whole, *unscored)])
    return min(root_mean_square(moves) / total, 1) ** 2 if moves and total > 0 else 0


def _reported(entry: Entry) -> bool:
    return bool(entry.curve) and math.isfinite(sum(entry.curve))


def _last(curve: list[float]) -> float:
    return curve[-1]


def _gives(summary: Callable[[list[float]], float], entry: Entry) -> bool:
    tolerance = 1e-6 * max(map(abs, entry.curve))
    return math.isclose(summary(entry.curve), entry.score, abs_tol=tolerance)
