"""Make trials' scores comparable where they had different blocks, or different numbers of rows."""

import copy
import math
from typing import Any

import numpy as np
from scipy.linalg import solve

from optuna_reshuffle._gp.kernels import KERNELS, squared_distances
from optuna_reshuffle._space.encoding import Encoding
from optuna_reshuffle._study import records
from optuna_reshuffle._study.history import Entry, History

_CURVE = 0.25  # The loss is taken to fall with the number of rows to this power.
_NOISE = 0.1  # This is the variance of a score's noise, relative to what the parameters explain.


def levelled(history: History) -> History:
    """Return the trials as if all blocks were equally hard. Other schemes' trials stay as they are.

    Blocks differ far more than shuffled folds do, so the best trials would all be of the easiest.
    """
    if not (history and (record := history[-1].record) and record.traits.in_blocks):
        return history
    levels = fold_levels(history)
    overall = sum(levels.values()) / max(len(levels), 1)

    def adjusted(entry: Entry) -> Entry:
        ease = levels.get(entry.record and entry.record.fold_key, overall) - overall
        twin = copy.copy(entry)
        twin.score, twin.observed = entry.score - ease, entry.observed - ease
        return twin

    return History(map(adjusted, history), history.sign)


def fold_levels(history: History) -> dict[object, float]:
    """Return the median score of the trials on each fold."""
    scores: dict[object, list[float]] = {}
    for entry in history:
        if entry.record and math.isfinite(entry.score):
            scores.setdefault(entry.record.fold_key, []).append(entry.score)
    return {key: float(np.median(own)) for key, own in scores.items()}


def share_of(entry: Entry) -> float:
    return records.train_share(entry.trial)


def largest_share(history: History) -> float:
    """Return the largest share of a fold that a complete trial trained on, or 0 if none did."""
    return max((share_of(entry) for entry in history if entry.complete), default=0)


def largest(history: History, within: float = 2) -> History:
    """Keep the trials with at least 1/`within` of the most rows, and smaller ones that beat them.

    A smaller trial that scores better would only have gained from more rows.
    """
    most = largest_share(history)
    best = max((e.score for e in history if share_of(e) * within >= most), default=math.inf)
    return history.where(lambda entry: share_of(entry) * within >= most or entry.score > best)


def at_one_size(history: History) -> History:
    """Return the trials as if all had had the most rows, with less weight on those that had not."""
    if (found := _learning_curve(history)) is None:
        return history
    ratios, slope = found

    def adjusted(entry: Entry, ratio: float) -> Entry:
        twin, gain = copy.copy(entry), slope * (ratio**-_CURVE - 1)
        twin.score, twin.observed = entry.score + gain, entry.observed + gain
        twin.n_folds = entry.n_folds * math.sqrt(ratio)  # type: ignore[assignment]
        return twin

    return History(map(adjusted, history, ratios), history.sign)


def gain_of_rows(history: History, share: float) -> float:
    """Return how much better the largest trials would score with this share of a fold's rows."""
    found = _learning_curve(history)
    return found[1] * (1 - (share / largest_share(history)) ** -_CURVE) if found else 0.0


def _learning_curve(history: History) -> tuple[Any, float] | None:
    """Return each trial's rows as a share of the most, and how steeply the score depends on that.

    Later trials have both more rows and better parameters. Generalised least squares tells the two
    apart, by comparing similar configurations across sizes.
    """
    shares = np.array([share_of(entry) for entry in history])
    known = np.isfinite([entry.observed for entry in history])
    if not known.any() or not np.ptp(shares[known]):
        return None
    ratios = np.minimum(shares / shares[known].max(), 1)
    lack = ratios**-_CURVE - 1
    # Use only the latest 50 trials of each size, which bounds the time.
    rows = np.concatenate([np.flatnonzero(known & (shares == s))[-50:] for s in np.unique(shares)])
    encoding, y = Encoding(history.space), np.array([history[i].observed for i in rows])
    x = encoding.features(encoding.points([history[i].params for i in rows]))
    K = KERNELS["matern52"].value(squared_distances(x, x)) + _NOISE * np.eye(len(rows))
    basis = np.column_stack([np.ones(len(rows)), -lack[rows]])
    weighted = solve(K, basis, assume_a="pos").T
    return ratios, max(float(np.linalg.solve(weighted @ basis, weighted @ y)[1]), 0)
