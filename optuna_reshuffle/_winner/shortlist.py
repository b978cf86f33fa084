"""What the search alone says of each configuration, and which deserve a second look."""

import math
import statistics
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from optuna_reshuffle._fitting.task import median_rounds
from optuna_reshuffle._gp.model import Warp, one_blas_thread
from optuna_reshuffle._study import records
from optuna_reshuffle._study.constraints import LIKELY
from optuna_reshuffle._study.history import Entry, History
from optuna_reshuffle._study.surrogate import Surrogate
from optuna_reshuffle._utils.units import rounded, spread
from optuna_reshuffle._winner.result import Finalist

_LEAST_FOR_SURROGATE = 4  # With fewer trials, plain means are as good as a model.
_LEAST_TO_TRIM = 10  # With fewer trials, their scores do not show which are outliers.
_FAR = 20  # A score this many standard errors below the best is an outlier, and not bad luck.
# A shortlist is chosen among at most this many configurations, since its cost is cubic.
_MOST_CONSIDERED = 500
_DRAWS = 1000  # The shortlist is judged on this many draws from the posterior.
# Confirmation's margin on a constraint is assumed to differ from the search's by this many standard
# deviations. A higher value shortlists more very safe and more borderline candidates.
_HURDLE_SPREAD = 1.5


class Survey(NamedTuple):
    scored: History
    candidates: list[Finalist]  # each distinct configuration, best first
    surrogate: Surrogate | None
    floor: float  # Lower scores are outliers, which say nothing of the best or its noise.

    @property
    def fold_noise(self) -> float:
        """The scatter of the better half's scores, per fold. It includes the folds' difficulty."""
        if self.surrogate is None:
            return spread(self.scored.scores)
        with one_blas_thread():
            means = self.surrogate.predict([entry.params for entry in self.scored])[0]
        better = self.scored.scores[means >= np.median(means)]
        return spread(better) * math.sqrt(self.scored[-1].n_folds)


def survey_of(history: History, scored: History, keep_from: float = math.inf) -> Survey:
    """Rank the configurations of `scored`. The history's pruned trials inform the ranking too.

    Scores from `keep_from` up are ranked, however far below the best they are.
    """
    # Far worse scores are left out: a GP overshoots at the edge of a cliff, which is where the
    # best configuration often lies. Nor does a failure say how well its neighbours score.
    partial = [e.observed for e in history if e.pruned and math.isfinite(e.observed)]
    knee, everything, sign = Warp.of(np.append(scored.scores, partial)).knee, scored, scored.sign
    knee = min(knee, scored.scores.max(), keep_from)
    if len(scored) >= _LEAST_TO_TRIM:
        scored = scored.where(lambda entry: entry.score >= knee)
    floor = min(_floor(everything), keep_from)
    kept = {entry.number for entry in scored if entry.score >= floor}
    observed = history.where(lambda e: e.number in kept or (e.pruned and e.observed >= knee))
    repeats: dict[str, list[Entry]] = {}
    for trial in scored:
        repeats.setdefault(trial.configuration, []).append(trial)
    groups = list(repeats.values())
    values = [[sign * trial.score for trial in group] for group in groups]
    means = np.array([np.mean(v) for v in values])
    errors = np.array([spread(v) / math.sqrt(len(v)) for v in values])
    surrogate = None
    if len(observed) >= _LEAST_FOR_SURROGATE and np.ptp([*means, *partial]) > 0 and observed.space:
        with one_blas_thread():
            surrogate = Surrogate(observed)
            # With the bad trials between them left out, separate peaks can look like noise. Unless
            # the noise was measured, also fit all trials, and keep the less noisy model.
            if len(everything) > len(scored) and not (partial or measured_records(everything)):
                surrogate = min(surrogate, Surrogate(everything), key=lambda s: s.noise)
            mean, std = surrogate.predict([group[0].params for group in groups])
        modelled = np.array([any(entry.number in kept for entry in group) for group in groups])
        means = np.where(modelled, surrogate.to_score(mean), means)
        # The posterior treats its constant mean as known, so that mean's error is a lower bound.
        level = surrogate.noise / math.sqrt(len(observed))
        errors = np.maximum(
            np.abs(surrogate.to_score(mean + std) - surrogate.to_score(mean)), level
        )
    candidates = [
        _candidate(first, float(mean), float(error))
        for (first, *_), mean, error in zip(groups, means, errors, strict=True)
    ]
    order = np.argsort(-sign * rounded(means), kind="stable")
    return Survey(everything, [candidates[i] for i in order], surrogate, floor)


def _floor(scored: History) -> float:
    """Return the score below which a trial of a short study is an outlier, by measured noise."""
    errors = [record.std_error or 0 for record in measured_records(scored)[:3]]
    error = statistics.median_low(errors) if errors else 0
    if len(scored) >= _LEAST_TO_TRIM or not error:
        return -math.inf
    return float(scored.scores.max()) - _FAR * error


def shortlist(survey: Survey, count: int, *, retested: bool = False) -> list[Finalist]:
    """Choose the set whose best member is expected to be best. The top few are often all alike.

    With `retested`, a member will count only if confirmation finds it likely to be feasible.
    """
    candidates, surrogate = survey.candidates, survey.surrogate
    if surrogate is None or len(candidates) <= count:
        return candidates[:count]
    candidates = candidates[:_MOST_CONSIDERED]
    with one_blas_thread():
        x = surrogate.features([f.params for f in candidates])
        draws = surrogate.posterior.sample(x, np.random.default_rng(0), _DRAWS)
    if retested:
        # Include both marginally and clearly feasible candidates, as the folds may be hard or easy.
        margins = ndtri(np.array([[f.chance_feasible] for f in candidates], dtype=float))
        hurdles = np.random.default_rng(1).normal(ndtri(LIKELY), _HURDLE_SPREAD, _DRAWS)
        draws[margins < hurdles] = draws.min()
    chosen = [0]
    while len(chosen) < count:
        gains = np.maximum(draws - draws[chosen].max(axis=0), 0).mean(axis=1)
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
    return [candidates[i] for i in sorted(chosen)]


def _candidate(entry: Entry, score: float, error: float) -> Finalist:
    finalist = Finalist(entry.number, entry.params, entry.value, score, error)
    if (record := entry.record) is None:
        return finalist
    metrics = {k: float(np.mean(np.array(v, dtype=float))) for k, v in record.metrics.items() if v}
    return replace(finalist, rounds=median_rounds(record.rounds), metrics=metrics)


def measured_records(history: History) -> list[records.Record]:
    """Return the records that measured their noise, best trial first."""
    ranked = sorted(history, key=lambda entry: -entry.score)
    return [e.record for e in ranked if e.record and e.record.std_error is not None]
