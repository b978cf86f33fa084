"""Choose a study's winner, and estimate its score without the winner's curse."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from optuna import Study
from optuna.trial import FrozenTrial

from optuna_reshuffle._fitting.evaluator import median_rounds
from optuna_reshuffle._fitting.members import member_order
from optuna_reshuffle._fitting.models import fresh
from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._gp.threads import one_blas_thread
from optuna_reshuffle._gp.warp import Warp
from optuna_reshuffle._selection.confirm import Confirmation
from optuna_reshuffle._selection.results import Finalist, Selection
from optuna_reshuffle._study import records
from optuna_reshuffle._study.history import Entry, History
from optuna_reshuffle._study.surrogate import Surrogate
from optuna_reshuffle._utils.checks import warn

_FINALISTS = 10  # without confirmation
_LEAST_FOR_SURROGATE = 4
_LEAST_TO_TRIM = 10
_MOST_CONSIDERED = 500
_DRAWS = 1000


def select(study: Study) -> Selection:
    """Pick the winner of any single-objective study by a surrogate alone, without further fits.

    This serves hand-written objectives, in either direction. `params` are the trial's own. With
    a `ReshufflingObjective`, its `select` method also confirms the finalists, which is better.
    """
    return choose(History.read(study, "select"))


def choose(
    history: History,
    rebuild: Callable[[FrozenTrial], dict[str, Any]] = lambda trial: trial.params,
    confirmation: Confirmation | None = None,
) -> Selection:
    sign, scored = history.sign, _fitting(history.scored(), rebuild)
    candidates, surrogate = _candidates(history, scored)

    def finalists(ranked: list[Finalist]) -> list[Finalist]:
        by_number = {entry.number: entry.trial for entry in scored}
        rebuilt = (rebuild(by_number[f.trial_number]) for f in ranked)
        return [
            replace(f, params={k: fresh(v) for k, v in p.items()})
            for f, p in zip(ranked, rebuilt, strict=True)
        ]

    count, folds = confirmation.layout(len(candidates)) if confirmation else (0, [])
    if confirmation and count:
        shortlist = finalists(_shortlist(candidates, surrogate, count))
        ranked, order = _confirm(shortlist, confirmation, folds)
        train, validation = folds[0][1]
        score, error = corrected(
            np.array([f.fold_scores for f in ranked]), len(validation) / len(train)
        )
    else:
        ranked, order = finalists(candidates[:_FINALISTS]), ()
        score, error = ranked[0].score, _with_sampling_noise(ranked[0].std_error, scored)
    best = float(scored.scores.max())
    return Selection(
        tuple(ranked), score, error, sign * best, best - sign * score, count * len(folds), order
    )


def _fitting(trials: History, rebuild: Callable[[FrozenTrial], Any]) -> History:
    """Leave out trials from before the space was changed, which lack some of its parameters."""
    errors = {}
    for names, trial in {frozenset(trial.params): trial for trial in trials}.items():
        try:
            rebuild(trial.trial)
        except ValueError as error:
            errors[names] = error
    fitting = trials.where(lambda entry: frozenset(entry.params) not in errors)
    if not fitting:
        raise next(iter(errors.values()))
    if errors:
        warn(f"{len(trials) - len(fitting)} trials do not fit the current space and are left out.")
    return fitting


def corrected(scores: Array, validation_per_training_row: float) -> tuple[float, float]:
    """Return the winner's score and its error from a (finalists, folds) table, best row first.

    Choosing is itself cross-validated: each fold scores the finalist that wins on the others.
    """
    n_folds = scores.shape[1]
    elsewhere = np.round(scores.sum(axis=1, keepdims=True) - scores, 12)
    wins = elsewhere == elsewhere.max(axis=0)  # ties share the fold: the order has seen it
    honest = float(np.mean((scores * wins).sum(axis=0) / wins.sum(axis=0)))
    # Nadeau and Bengio (2003): the second term is the sampling noise that all folds share.
    variance = scores[:3].var(axis=1, ddof=1).mean() * (1 / n_folds + validation_per_training_row)
    return honest, math.sqrt(variance)


def _candidates(history: History, scored: History) -> tuple[list[Finalist], Surrogate | None]:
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
            if len(everything) > len(scored) and not _measured(everything):
                surrogate = min(surrogate, Surrogate(everything), key=lambda s: s.noise)
            mean, std = surrogate.predict([group[0].params for group in groups])
        means = surrogate.to_score(mean)
        errors = np.abs(surrogate.to_score(mean + std) - means)
    candidates = [
        Finalist(first.number, first.params, first.value, float(m), float(e), rounds=_rounds(first))
        for (first, *_), m, e in zip(groups, means, errors, strict=True)
    ]
    return sorted(candidates, key=lambda f: -sign * f.score), surrogate


def _shortlist(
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


def _confirm(
    shortlist: list[Finalist], confirmation: Confirmation, folds: list[Any]
) -> tuple[list[Finalist], tuple[int, ...]]:
    """Return the finalists by rank, and their trial numbers in the order for an ensemble."""
    outcomes = confirmation.run([f.params for f in shortlist], folds)
    errors = [(f, o) for f, o in zip(shortlist, outcomes, strict=True) if isinstance(o, Exception)]
    survivors = [(f, o) for f, o in zip(shortlist, outcomes, strict=True) if isinstance(o, list)]
    if not survivors:
        errors[0][1].add_note("Every finalist failed in confirmation. The study is unchanged.")
        raise errors[0][1]
    for finalist, error in errors:
        warn(f"Trial {finalist.trial_number} failed in confirmation and is left out: {error!r}")
    table = np.array([[result.score for result in results] for _, results in survivors])
    # Pooled, since a few folds say little about any one finalist's noise.
    deviations = table - table.mean(axis=1, keepdims=True)
    variances = deviations.var(axis=0, ddof=1) if len(table) > 1 else deviations**2
    paired_error = math.sqrt(variances.mean() / (len(folds) - 1))
    confirmed = [
        replace(
            finalist,
            score=float(row.mean()),
            std_error=paired_error,
            fold_scores=tuple(row.tolist()),
            rounds=median_rounds([result.rounds for result in results if result.rounds]),
        )
        for (finalist, results), row in zip(survivors, table, strict=True)
    ]
    # Ties keep the surrogate's order.
    ranks = sorted(range(len(confirmed)), key=lambda i: -round(confirmed[i].score, 12))
    ranked = [confirmed[i] for i in ranks]
    order = member_order([survivors[i][1] for i in ranks], confirmation.evaluator)
    return ranked, tuple(ranked[i].trial_number for i in order)


def _measured(history: History) -> list[records.Record]:
    """Return the records that measured their noise, best trial first."""
    ranked = sorted(history, key=lambda entry: -entry.score)
    return [e.record for e in ranked if e.record and e.record.std_error is not None]


def _with_sampling_noise(error: float, scored: History) -> float:
    """Add the measured noise that all trials share, and that no surrogate can therefore see."""
    measured = _measured(scored)
    if not measured:
        return error
    variances = []
    for record in measured[: max(len(measured) // 2, 5)]:
        folds = record.n_folds
        share = record.n_validation / record.n_train
        averaged_away = record.traits.samples_rows and not math.isnan(error)
        variances.append(
            (record.std_error or 0) ** 2 * folds * (share + (0 if averaged_away else 1 / folds))
        )
    return math.sqrt(np.mean(variances) + np.nan_to_num(error) ** 2)
