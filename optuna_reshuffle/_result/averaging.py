"""Average finalists: choose them by forward selection, without a fit, and refit them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.utils import get_tags

from optuna_reshuffle._fitting.evaluator import Evaluator
from optuna_reshuffle._fitting.outputs import Outputs, Sampling, outputs_of
from optuna_reshuffle._fitting.task import FoldResult
from optuna_reshuffle._result.combine import VOTE, recipes
from optuna_reshuffle._result.judge import Blend
from optuna_reshuffle._utils.checks import warn

_MOST_CHOSEN = 5  # later members matter little, and each costs a scoring of all that are left
_SAMPLE_ROWS = 2000  # on which a built ensemble is tried out: more only take longer


def can_average(evaluator: Evaluator, model: Any = None) -> bool:
    y = evaluator.data.rows.y
    kind = get_tags(evaluator.estimator if model is None else model).estimator_type
    unknown = kind is None and model is None  # a Pipeline with a placeholder
    return y is not None and y.ndim == 1 and (unknown or kind in ("classifier", "regressor"))


def check_averaging(evaluator: Evaluator, model: Any = None, what: str = "top_k > 1") -> None:
    if not can_average(evaluator, model):
        raise ValueError(
            f"{what} needs a classifier or regressor with one output, as scikit-learn's "
            "ensembles do. Use a single winner."
        )


def average(chosen: Sequence[tuple[Mapping[str, Any], int | None]], evaluator: Evaluator) -> Any:
    """Refit each (parameters, rounds), and use the first recipe that suits the scorer."""
    check_averaging(evaluator)
    models, data = [evaluator.refit(*configuration) for configuration in chosen], evaluator.data
    check_averaging(evaluator, models[0])
    everything, sampling = np.arange(data.rows.n), Sampling(data)
    rows = np.union1d(everything[:: len(everything) // _SAMPLE_ROWS + 1], sampling.each_class)
    X, y, metadata = data.take(rows, everything)
    tried = []
    with config_context(enable_metadata_routing=False):
        outputs = [outputs_of(model, X, rows, sampling.classes) for model in models]
        for recipe in recipes(outputs):
            tried.append(recipe.build(models, outputs, X, y))
            if evaluator.try_score(tried[-1], X, y, metadata) is not None:
                if recipe.caveat:
                    warn(recipe.caveat)
                return tried[-1]
    return tried[0]  # a scorer that looks inside the model suits none


def member_order(results: Sequence[Sequence[FoldResult]], evaluator: Evaluator) -> list[int]:
    """Order finalists, given best first: the winner, then whichever improves the average most.

    The runners-up are often near copies of the winner, which add nothing to it. Finalists that
    cannot be averaged with it keep their order, at the end. Empty if no average can be scored.
    """
    pooled = [_pooled(folds) for folds in results]
    winner = pooled[0]
    if winner is None:
        return []

    def score(members: list[int]) -> float:
        outputs = [p for i in members if (p := pooled[i]) and np.array_equal(p.rows, winner.rows)]
        for recipe in recipes(outputs) if len(outputs) == len(members) else ():
            if recipe.method == VOTE:  # neither it nor the recipes after it are a plain average
                break
            scorer = Blend(evaluator, recipe, winner.classes).scorer(winner.rows)
            if not math.isnan(found := scorer(recipe.average(outputs))):
                return found
        return -math.inf

    if score([0]) == -math.inf:
        return []
    chosen, left = [0], list(range(1, len(results)))
    while len(left) > 1 and len(chosen) < _MOST_CHOSEN:
        chosen.append(max(left, key=lambda i: score([*chosen, i])))  # ties go by rank
        left.remove(chosen[-1])
    return chosen + left


def _pooled(folds: Sequence[FoldResult]) -> Outputs | None:
    parts = [fold.outputs for fold in folds if fold.outputs]
    # A fold that trained without some rare class has no margins to offer.
    parts = [part for part in parts if len(part.by_method) == max(len(p.by_method) for p in parts)]
    if not parts:
        return None
    # A method that breaks from the labels in any fold cannot stand for the model.
    deciding = set.intersection(*(part.deciding for part in parts))
    by_method = {m: np.concatenate([part.by_method[m] for part in parts]) for m in deciding}
    rows = np.concatenate([part.rows for part in parts])
    labels = np.concatenate([part.labels for part in parts])
    return Outputs(rows, by_method, deciding, parts[0].classes, labels)
