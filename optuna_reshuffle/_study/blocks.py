"""Make the scores of trials that validated on different blocks of rows comparable."""

import copy
import math

import numpy as np

from optuna_reshuffle._study.history import Entry, History


def levelled(history: History) -> History:
    """Return the trials as if all blocks were equally hard. Other schemes' trials stay as they are.

    Blocks differ far more than shuffled folds do, so the best trials would all be of the easiest.
    """
    if not (history and (record := history[-1].record) and record.traits.in_blocks):
        return history
    scores: dict[object, list[float]] = {}
    for entry in history:
        if entry.record and math.isfinite(entry.score):
            scores.setdefault(entry.record.fold_key, []).append(entry.score)
    levels = {key: float(np.median(own)) for key, own in scores.items()}
    overall = sum(levels.values()) / max(len(levels), 1)

    def adjusted(entry: Entry) -> Entry:
        ease = levels.get(entry.record and entry.record.fold_key, overall) - overall
        twin = copy.copy(entry)
        twin.score, twin.observed = entry.score - ease, entry.observed - ease
        return twin

    return History(map(adjusted, history), history.sign)
