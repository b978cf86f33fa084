"""What the search alone says of each configuration, and which deserve a second look."""

import math

import numpy as np

from optuna_reshuffle._gp.threads import one_blas_thread
from optuna_reshuffle._gp.warp import Warp
from optuna_reshuffle._resampling.evaluate import median_rounds
from optuna_reshuffle._selection.results import Finalist
from optuna_reshuffle._study import records
from optuna_reshuffle._study.history import Entry, History
from optuna_reshuffle._study.surrogate import Surrogate

_LEAST_FOR_SURROGATE = 4  # trials; with fewer, plain means are as good as a model
_LEAST_TO_TRIM = 10  # trials; with fewer, nothing shows which scores are outliers
_MOST_CONSIDERED = 500  # for a shortlist: the time grows with the cube of this
_DRAWS = 1000  # from the posterior: more give a steadier shortlist, more slowly


def rank_candidates(history: History, scored: History) -> tuple[list[Finalist], Surrogate | None]:
    """Return each distinct configuration, best first, with what the search alone says of it."""
    # Far worse scores are left out: a GP overshoots at the edge of a cliff, which is where the
    # best configuration often lies. Nor does a failure say how well its neighbours score.
    knee, everything, sign = Warp.of(scored.scores).knee, scored, scored.sign
    if len(scored) >= _LEAST_TO_TRIM:
        scored = scored.where(lambda entry: entry.score >= knee)
    kept = set(scored)
    observed = history.where(lambda e: e in kept or (e.pruned and e.observed >= knee))
    repeats: dict[str, list[Entry]] = {}
    for trial in scored:
        repeats.setdefault(repr(sorted(trial.params.items())), []).append(trial)
    groups = list(repeats.values())
    values = [[trial.value for trial in group] for group in groups]
    means = np.array([np.mean(v) for v in values])
    errors = np.array(
        [np.std(v, ddof=1) / math.sqrt(len(v)) if len(v) > 1 else math.nan for v in values]
    )
    surrogate = None
    if len(scored) >= _LEAST_FOR_SURROGATE and np.ptp(means) > 0 and observed.space:
        with one_blas_thread():
            surrogate = Surrogate(observed)
            # Without the slopes between them, separate peaks can pass for noise. Unless the noise
            # was measured, keep whichever model explains more.
            if len(everything) > len(scored) and not measured_records(everything):
                surrogate = min(surrogate, Surrogate(everything), key=lambda s: s.noise)
            mean, std = surrogate.predict([group[0].params for group in groups])
        means = surrogate.to_score(mean)
        errors = np.abs(surrogate.to_score(mean + std) - means)
    candidates = [
        Finalist(first.number, first.params, first.value, float(m), float(e), rounds=_rounds(first))
        for (first, *_), m, e in zip(groups, means, errors, strict=True)
    ]
    return sorted(candidates, key=lambda f: -sign * f.score), surrogate


def shortlist(
    candidates: list[Finalist], surrogate: Surrogate | None, count: int
) -> list[Finalist]:
    """Choose the set whose best member is expected to be best. The top few are often all alike."""
    if surrogate is None or len(candidates) <= count:
        return candidates[:count]
    candidates = candidates[:_MOST_CONSIDERED]
    with one_blas_thread():
        x = surrogate.features([f.params for f in candidates])
        draws = surrogate.posterior.sample(x, np.random.default_rng(0), _DRAWS)
    chosen = [0]
    while len(chosen) < count:
        gains = np.maximum(draws - draws[chosen].max(axis=0), 0).mean(axis=1)
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
    return [candidates[i] for i in sorted(chosen)]


def _rounds(entry: Entry) -> int | None:
    return median_rounds(entry.record.rounds) if entry.record else None


def measured_records(history: History) -> list[records.Record]:
    """Return the records that measured their noise, best trial first."""
    ranked = sorted(history, key=lambda entry: -entry.score)
    return [e.record for e in ranked if e.record and e.record.std_error is not None]
