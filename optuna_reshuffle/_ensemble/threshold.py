"""Choose where an ensemble tells two classes apart."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.ndimage import uniform_filter1d

from optuna_reshuffle._ensemble.answers import estimate_under
from optuna_reshuffle._ensemble.state import EnsembleState
from optuna_reshuffle._fitting.outputs import MARGINS, PROBABILITIES
from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._utils.units import number

THRESHOLD = "It predicts the class"  # The note on a threshold begins with this.
_STEPS = 40  # So many thresholds are spread evenly, and as many follow each class's values.
_SMOOTHING = 7  # Each one's score is averaged over this many, so that a lucky spike cannot win.


def with_threshold(state: EnsembleState, scoring: Any) -> EnsembleState:
    evidence = state.evidence
    if len(state.classes) != 2 or evidence.method not in (PROBABILITIES, MARGINS):
        raise ValueError(
            "A threshold needs a classifier of two classes with probabilities or margins."
        )
    scorer = replace(state, cuts=None).scorer(scoring)
    leaning = evidence.values if evidence.method == MARGINS else evidence.values[:, 1]
    usual = 0.5 if evidence.method == PROBABILITIES else 0.0
    thresholds, everywhere = _thresholds(leaning.astype(float), evidence.y), np.arange(len(leaning))

    def score(at: Any, cuts: Any) -> float:
        own = replace(scorer, cuts=np.broadcast_to(cuts, len(leaning)))
        return float(np.nan_to_num(own.on(at)(evidence.values[at]), nan=-1e300))

    def best(at: Any) -> float:
        scores = np.array([score(at, threshold) for threshold in thresholds])
        if len(at) == len(leaning) and len(thresholds) > 1 and not np.ptp(scores):
            raise ValueError("This scorer ignores the threshold. Pass one of labels, such as 'f1'.")
        width = _SMOOTHING if len(thresholds) > _STEPS else 1
        return float(thresholds[uniform_filter1d(scores, width, mode="nearest").argmax()])

    threshold, cuts = best(everywhere), np.full(len(leaning), usual)
    for block in np.unique(evidence.blocks):
        # In time order, only earlier rows may have a say. The first keep the usual threshold.
        seen = evidence.blocks < block if evidence.ordered else evidence.blocks != block
        cuts[evidence.blocks == block] = best(np.flatnonzero(seen)) if seen.any() else usual
    if score(everywhere, cuts) < score(everywhere, usual):  # choosing did harm on unseen rows
        threshold, cuts = usual, np.full(len(leaning), usual)
    scorer = replace(scorer, cuts=cuts)
    return replace(
        state,
        threshold=threshold,
        cuts=cuts,
        estimate=estimate_under(evidence, scorer),
        scoring=scorer.scoring.portable(),
        metric=scorer.scoring.name or scorer.scoring.description,
    )


def describe_threshold(state: EnsembleState, positive: Any) -> str:
    threshold, is_second = state.threshold or 0.0, positive == state.classes[1]
    if state.evidence.method == MARGINS:
        side = "at least" if is_second else "below"
        return f"{THRESHOLD} {positive!r} where the margin is {side} {number(threshold, 3)}."
    least = f"at least {number(threshold, 3)}" if is_second else f"above {number(1 - threshold, 3)}"
    return f"{THRESHOLD} {positive!r} where its probability is {least}."


def _thresholds(leaning: Array, y: Any) -> Array:
    """Quantiles of all rows would lie among the common class, and miss the range that matters."""
    steps = np.linspace(0, 1, _STEPS)
    spread = [np.quantile(leaning[y == label], steps) for label in np.unique(y)]
    evenly = leaning.min() + steps * np.ptp(leaning)
    wanted, ordered = np.unique(np.concatenate([evenly, *spread])), np.unique(leaning)
    if len(ordered) > _STEPS:
        return np.asarray(np.append(wanted[0], (wanted[1:] + wanted[:-1]) / 2))
    return np.asarray(np.append(ordered[0], (ordered[1:] + ordered[:-1]) / 2))
