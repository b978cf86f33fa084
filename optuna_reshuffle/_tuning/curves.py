"""Judge a model that is still growing: where will its score end, and would that be good enough?"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from optuna_reshuffle._fitting.steps import LATEST_STEP
from optuna_reshuffle._study.history import Entry, History
from optuna_reshuffle._study.levelling import share_of
from optuna_reshuffle._utils.units import root_mean_square, spread

# Scores jitter between epochs, so the value at step 50 is the mean over steps 40 to 50, and so on.
_SMOOTHING = 0.8
_BEND = 0.82  # How fast a curve is expected to level off. `_extended` explains it.
_EXAMPLES = 4  # So many complete trials, the most similar ones, correct a forecast.
_RECENT = 50  # They are sought among so many of the latest.
_PAIRED = 0.15  # On the same rows, this share of a score's noise is left in a difference.
_GOOD = 0.65  # On other rows, a trial must reach this quantile of the complete ones.
_RISK, _RISK_IF_STOPPING = 0.3, 0.08  # By default, a trial is pruned below this chance.


class Forecast(NamedTuple):
    value: float  # Signed so that higher is better.
    error: float = math.inf


def comparable(history: History, entry: Entry) -> History:
    """Return the complete trials that have a curve, and trained on as many rows."""
    whole = history.where(lambda e: e.complete and share_of(e) == share_of(entry))
    return whole.where(lambda e: e.trial.last_step and math.isfinite(sum(e.curve)))


def forecast(entry: Entry, done: History) -> Forecast:
    """Extend a trial's curve, and correct that by how far the same method missed similar ones."""
    now = _last(entry)
    longer = [e for e in done[-_RECENT:] if now <= LATEST_STEP * _last(e) and _can_extend(e, now)]
    if len(longer) < 2 or not _can_extend(entry, now) or not np.ptp(entry.curve):
        return Forecast(entry.curve[-1])
    # We do not know how long this trial will train. So it is extended to the length of the shortest
    # and of the longest complete trial, and the better outcome counts.
    ends = min(map(_last, longer)), max(map(_last, longer))
    value, gain = max(_extended(entry, now, end) for end in ends)
    values, gains = np.array([_extended(e, now, _last(e)) for e in longer]).T
    near = np.argsort(np.abs(gains - gain))[:_EXAMPLES]
    misses = (np.array([e.curve[-1] for e in longer]) - values)[near]
    # The less those trials resemble this one, the less their misses say about it.
    doubt = (gain - gains[near].mean()) / 2
    return Forecast(value + misses.mean(), math.hypot(spread(misses), doubt))


def is_hopeless(history: History, entry: Entry, least: int, risk: float | None = None) -> bool:
    """Whether its chance of ending among the best is below `risk`, once `least` are complete."""
    # A booster that stops early seldom overfits, so its poorer trials still help an ensemble.
    stops_early = any(e.record and e.record.rounds for e in history)
    return _chance(history, entry, least) < (risk or (_RISK_IF_STOPPING if stops_early else _RISK))


def _chance(history: History, entry: Entry, least: int) -> float:
    if len(done := comparable(history, entry)) < least:
        return 1.0
    if not math.isfinite(entry.curve[-1]):
        return float(entry.curve[-1] > 0)
    if peers := done.where(lambda e: _rows(e) == _rows(entry)):
        bar, luck = max(e.curve[-1] for e in peers), _PAIRED * _noise(done)
    elif entry.record and entry.record.traits.in_turns and _rows(entry) != entry.number:
        return 1.0  # it is the first on its fold, and the ensemble needs a member there
    else:
        bar, luck = float(np.quantile([e.curve[-1] for e in done], _GOOD)), _noise(done)
    value, error = forecast(entry, done)
    return 1.0 if error == math.inf else float(ndtr((value - bar) / (math.hypot(luck, error) or 1)))


def luck_of_survivors(history: History) -> float:
    """Return how much too high an ensemble's score is, because pruning spares lucky splits.

    That is the complete trials' lead over all trials, as far as noise explains it. Where trials
    share their folds, every fold has survivors, so next to nothing is left of it.
    """
    trials = history.where(lambda e: e.record and e.record.reports_scores)
    trials = trials.where(lambda e: math.isfinite(e.observed))
    done = trials.where(lambda entry: entry.complete)
    if not 1 < len(done) < len(trials) or len({_rows(entry) for entry in trials}) < len(trials):
        return 0.0
    scores = [entry.observed for entry in trials]
    by_luck = min(_noise(done) / (spread(scores) or math.inf), 1) ** 2
    return by_luck * max(float(done.scores.mean() - np.mean(scores)), 0)


def _last(entry: Entry) -> int:
    return entry.trial.last_step or 0


def _can_extend(entry: Entry, now: int) -> bool:
    first = min(entry.trial.intermediate_values)
    return now >= 4 * max(first, 1) and math.isfinite(sum(entry.curve))


def _extended(entry: Entry, now: int, end: int) -> tuple[float, float]:
    """Return the value at step `end` as it looks from step `now`, and the gain that this includes.

    Each doubling of the steps brings a gain. The last two show how fast these gains grow or shrink,
    and that ratio is multiplied by `_BEND` for each doubling to come. So a low learning rate, whose
    curve is still straight, is expected to gain much. A falling curve goes on falling.
    """
    steps, sums = np.sort([*entry.trial.intermediate_values]), np.cumsum([0, *entry.curve])
    starts = np.searchsorted(steps, _SMOOTHING * steps)
    smooth = (sums[1:] - sums[starts]) / (np.arange(1, len(sums)) - starts)
    values = np.interp([now / 4, now / 2, now], steps, smooth)
    before, lately = np.diff(values)
    doublings = np.clip(math.log2(end / now) - np.arange(32), 0, 1)  # those to come, and 0 after
    growth = min(lately / before, 2) if before > 0 else 2  # it is 2 on a straight line
    factors = np.cumprod(growth * _BEND ** np.arange(1, 33)) if lately > 0 else 1
    gain = lately * np.sum(doublings * factors)
    return float(values[-1] + gain), float(gain)


def _rows(entry: Entry) -> object:
    """Return a key that is equal for trials that held out the same rows."""
    record = entry.record
    is_whole = record and not (record.subsample and record.subsample.validation < 1)
    return record.fold_key if record and is_whole else entry.number


def _noise(done: History) -> float:
    """Return how far a split's luck moves the score of a good trial."""
    ranked = sorted(done, key=lambda e: -e.curve[-1])
    records = [e.record for e in ranked if e.record and e.record.reports_scores]
    if len(gaps := [r.std_error for r in records if r.std_error is not None]) >= 3:
        return root_mean_square(gaps[: max(len(gaps) // 2, 4)])
    return spread([e.curve[-1] for e in ranked[: max(len(ranked) // 2, 4)]])
