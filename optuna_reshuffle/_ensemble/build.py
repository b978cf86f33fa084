"""Make an `Ensemble` from a study: choose its members, score their average, and refit them."""

import contextlib
import copy
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from optuna import Study
from optuna.trial import FrozenTrial

from optuna_reshuffle._averaging.combine import Calibration, Part, behind
from optuna_reshuffle._averaging.pool import FoldModel, ModelPool
from optuna_reshuffle._averaging.scorer import AverageScorer, check_averaging
from optuna_reshuffle._ensemble.candidates import (
    MANY_ROWS,
    EnsembleOptions,
    choose_members,
    labels_and_groups,
    scorer_of,
)
from optuna_reshuffle._ensemble.constraints import within_constraints
from optuna_reshuffle._ensemble.crossfit import CrossFit
from optuna_reshuffle._ensemble.disagreement import Disagreement, Voter, disagreement
from optuna_reshuffle._ensemble.ensemble import Ensemble, Member, assemble, weights_of
from optuna_reshuffle._ensemble.further_fits import note_on_new_levels, saved_by_refit
from optuna_reshuffle._ensemble.intervals import ErrorSizes
from optuna_reshuffle._ensemble.refit import Refitter
from optuna_reshuffle._ensemble.score import Evidence, ScoreBySize
from optuna_reshuffle._ensemble.state import EnsembleState
from optuna_reshuffle._fitting.data import fingerprint
from optuna_reshuffle._fitting.outputs import PROBABILITIES, Outputs
from optuna_reshuffle._fitting.scoring import optional
from optuna_reshuffle._fitting.task import FitAll, Fitted, OutOfTime
from optuna_reshuffle._resampling.schemes import Indices
from optuna_reshuffle._run.problem import Problem
from optuna_reshuffle._study.history import Entry, History, signs
from optuna_reshuffle._study.levelling import share_of
from optuna_reshuffle._summary.constant import Constant, constant_for
from optuna_reshuffle._summary.notes import LUCK, REFIT_GAIN, metric_of, notes_on, scale_of
from optuna_reshuffle._summary.sampling_error import at_least_sampling_error
from optuna_reshuffle._tuning.curves import luck_of_survivors
from optuna_reshuffle._utils.checks import check_integer, warn
from optuna_reshuffle._utils.doubt import Doubt, doubts_among
from optuna_reshuffle._utils.units import loss_of, number
from optuna_reshuffle._winner.feasible import feasible_trials
from optuna_reshuffle._winner.ranking import NO_SPREAD, choose, fitting_the_space
from optuna_reshuffle._winner.refit import member_params

_LARGEST = 1000  # An ensemble has at most this many places.
_NEGLIGIBLE = 0.002  # On many rows, members are dropped while that adds less than this to the loss.
_SUIT_A_MEAN = (
    "neg_log_loss",
    "neg_brier_score",
    "r2",
    "neg_mean_squared_error",
    "neg_root_mean_squared_error",
)
_FOLD_BYTES = 8e6  # The models from before a refit may add this much to a pickle.
_FEW_ROWS = 200  # With fewer out-of-bag rows, trials that validated on more give the better score.


def check_ensemble(problem: Problem, size: int, name: str = "size") -> None:
    """Refuse what cannot be ensembled, as far as can be told without a fit."""
    if check_integer(name, size, 1) > _LARGEST:
        raise ValueError(f"{name} can be at most {_LARGEST}, got {size}.")
    check_averaging(problem, "An ensemble")
    if problem.scoring.is_timed:
        raise ValueError(
            "An ensemble is slower than its members, so it cannot serve a study of prediction "
            "time. Use select(study)."
        )


class EarlyCheck:
    """A callback that refuses, after the first trial, a scorer that suits no average."""

    def __init__(self, problem: Problem, fit_all: FitAll) -> None:
        self._pool: ModelPool | None = ModelPool(problem, fit_all)

    def __call__(self, study: Study, trial: FrozenTrial) -> None:
        if self._pool and (entry := Entry(trial, signs(study)[0])).complete:
            pool, self._pool = self._pool, None
            scorer_of(pool, [FoldModel(entry, entry.n_folds - 1)])


class _Chosen(NamedTuple):
    """A member while the ensemble is being built."""

    source: FoldModel
    outputs: Outputs
    params: dict[str, Any]
    fitted: Fitted
    part: Part


def build_ensemble(
    problem: Problem,
    study: Study,
    size: int,
    fit_all: FitAll,
    refit: Refitter,
    options: EnsembleOptions,
) -> Ensemble:
    """Choose the members, score their average, and refit those that need it."""
    history = History.read(study, "ensemble", allow_constraints=True)
    trials = history.where(lambda entry: options.among is None or entry.number in options.among)
    trials = feasible_trials(history, fitting_the_space(trials.scored(), problem.params))
    pool = ModelPool(problem, fit_all)
    models, scorer, picks, predicted, calibration = choose_members(pool, trials, size, options)
    if scorer.recipe.caveat:
        warn(scorer.recipe.caveat)

    def member(source: FoldModel, params: dict[str, Any], fitted: Fitted) -> _Chosen:
        [outputs], fitted = pool.outputs([source]), fitted if options.last_use else _copied(fitted)
        part = scorer.recipe.part(problem, fitted, params, outputs)
        return _Chosen(source, outputs, params, fitted, part)

    scored = [
        member(source, member_params(problem, source.entry.trial, source.fold), fitted)
        for source, fitted in zip(models, pool.fitted(models), strict=True)
    ]
    scorer.warn_of_own_score(scored[0].fitted, scored[0].outputs.rows)
    evidence = _evidence(problem, scorer, predicted, scored, picks, calibration)
    estimate, notes = _estimate(evidence, scorer, problem, trials)
    if luck := luck_of_survivors(history):
        estimate = estimate.lowered(luck)
        change = number(abs(scale_of(problem).change(estimate.whole, luck)), 2)
        notes.append(f"{LUCK} {change} for luck, as pruning spares lucky splits.")
    if len(unseen := np.setdiff1d(scorer.classes, evidence.y)):
        notes.append(Doubt(f"No scored row has the class {unseen[0]!s}, so the score may flatter."))
    if options.thinned:
        picks = options.thinned(picks, models)
    elif len(scored[0].outputs.rows) >= MANY_ROWS:
        picks = _without_negligible(picks, estimate, len(np.unique(evidence.folds)))

    heaviest, final = list(weights_of(picks)), dict(enumerate(scored))
    notes += note_on_new_levels(pool, fit_all, scored[heaviest[0]].source, options.end)
    refitted, gain = refit([(scored[i].source, scored[i].fitted) for i in heaviest])
    for place, (params, fitted) in refitted.items():
        final[heaviest[place]] = member(scored[heaviest[place]].source, params, fitted)
    if refitted and gain > estimate.whole - estimate.of(len(refitted)):
        picks = [i for i in picks if heaviest.index(i) in refitted]  # the others would dilute them

    error = at_least_sampling_error(problem, estimate.whole, estimate.std_error)
    constant = _paired_constant(problem, evidence, scorer, scored)
    constant = constant or constant_for(problem, estimate.whole, error)
    share = max(share_of(entry) for entry, _ in models)
    notes = [
        *notes_on(problem, history, 1 if refitted else share, estimate.whole, constant),
        *notes,
    ]
    notes += _note_on_folds(problem, evidence)

    if refitted and not problem.plan.traits.ordered:  # in time, more rows are also older ones
        sources = [scored[heaviest[place]].source for place in refitted]
        weight = sum(heaviest.index(i) in refitted for i in picks) / len(picks)
        if (saved := weight * saved_by_refit(pool, fit_all, sources, options.end)) >= 0.001:
            estimate, error = (
                estimate.raised(saved),
                math.hypot(error, saved * loss_of(estimate.whole) / 2),
            )
            notes.append(f"{REFIT_GAIN} an estimated gain of {saved:.1%} from the final refit.")
        elif share < 1:
            notes.append(
                "The score is of models that saw only part of the rows, before a refit on all."
            )
    state = EnsembleState(
        evidence,
        estimate._replace(std_error=error),
        scorer.classes,
        picks,
        parts={i: own.part for i, own in final.items()},
        fold_models=_fold_models(problem, scored, final, picks),
        calibration=calibration,
        scoring=problem.scoring.portable(),
        table=(problem.plan.rows.n, fingerprint(problem.plan.rows.y), problem.identity["X"]),
        n_scored=len(heaviest),
        front=options.table,
        metric=metric_of(problem),
        error_sizes=_error_sizes(problem, evidence, scored[0].fitted.model, options),
    )
    members = {i: _public(problem, own, options.table) for i, own in final.items()}
    counts = pool.n_fits + len(refitted), len(history.informative())
    ensemble = assemble(state, members, size, *counts, (*notes, *[NO_SPREAD] * (error == 0)))
    return within_constraints(problem, replace(ensemble, doubts=doubts_among(notes)))


def _fold_models(
    problem: Problem, scored: Sequence[_Chosen], final: Mapping[int, _Chosen], picks: list[int]
) -> dict[int, tuple[Part, Indices]]:
    """Return the members as their trials fitted them, for `importances`.

    Beside refitted members they would double a pickle, so large ones are left out. One is kept.
    """
    kept, room = [], _FOLD_BYTES
    for i in weights_of(picks):
        size = 0 if final[i] is scored[i] else problem.cache.models.size(scored[i].source.key)
        if size <= room:
            kept.append(i)
            room -= size
    return {i: (scored[i].part, scored[i].outputs.rows) for i in kept or picks[:1]}


def _error_sizes(
    problem: Problem, evidence: Evidence, member: Any, options: EnsembleOptions
) -> ErrorSizes | None:
    if evidence.method != "predict" or evidence.values.ndim > 1:
        return None
    rows, late = problem.plan.rows, time.monotonic() > options.deadline
    X = None if problem.data.pairwise else rows.X
    return ErrorSizes.fit(evidence, X, rows.y, None if options.table else member, late=late)


def _public(problem: Problem, own: _Chosen, table: Any) -> Member:
    (entry, fold), model = own.source, problem.learner.unwrapped(own.fitted)
    family = problem.learner.family(own.params, model)
    return Member(entry.number, fold, 0, own.params, family, entry.value, behind(table, model))


def _evidence(
    problem: Problem,
    scorer: AverageScorer,
    predicted: CrossFit,
    members: Sequence[_Chosen],
    picks: Sequence[int],
    calibration: Calibration | None,
) -> Evidence:
    rows, found = predicted.rows, Disagreement({})
    if time.monotonic() < scorer.deadline and not problem.data.pairwise:
        with problem.data.settings(), optional("measure the members' disagreement"):
            voters = [
                Voter(own.part, count, own.outputs.rows)
                for own, count in zip(members, np.bincount(picks), strict=True)
            ]
            found = disagreement(problem.plan.rows, scorer, predicted, voters, calibration)
    weighted = "sample_weight" in problem.data.metadata
    return Evidence(
        *predicted,
        scorer.recipe.method,
        # Models of different periods disagree for other reasons than noise, and earn no credit.
        {} if problem.plan.traits.ordered else found.by_fold,
        len(members),
        problem.plan.rows.y[rows],
        *labels_and_groups(problem, rows),
        np.asarray(problem.data.metadata["sample_weight"], float)[rows] if weighted else None,
        problem.plan.traits.ordered,
        found.beside_zeros,
        found.of_first,
    )


def _estimate(
    evidence: Evidence, scorer: AverageScorer, problem: Problem, trials: History
) -> tuple[ScoreBySize, list[str]]:
    """Fall back on the best single configuration's score where that is the safer one."""
    record, n_rows = trials[-1].record, len(evidence.rows)
    reason = f"The members held out only {n_rows} rows"
    if not record or n_rows >= min(_FEW_ROWS, record.n_folds * record.n_validation / 2):
        reason = "time_budget left no time to score averages"
        with contextlib.suppress(OutOfTime):
            estimate = evidence.estimate(lambda at: scorer.on(evidence.rows[at]))
            # On blocks, members were chosen on the neighbours of the rows that score them.
            gap = (
                max(estimate.whole - choose(trials).score, 0)
                if problem.plan.traits.in_periods
                else 0
            )
            return estimate._replace(whole=estimate.whole - gap, single=estimate.single - gap), []
    single = choose(trials)
    note = f"{reason}, so the score is that of the best single configuration."
    return ScoreBySize(single.score, single.score, 1, single.std_error), [note]


def _paired_constant(
    problem: Problem, evidence: Evidence, scorer: AverageScorer, members: Sequence[_Chosen]
) -> Constant | None:
    """Score the training rows' mean on the ensemble's own rows, for a loss that a mean suits."""
    if problem.scoring.name not in _SUIT_A_MEAN or evidence.method not in (
        "predict",
        PROBABILITIES,
    ):
        return None
    y, weights = problem.plan.rows.y, np.maximum(problem.scoring.weights(problem.data), 1e-300)

    def mean_of(rows: Any) -> Any:
        if not scorer.classes.size:
            return np.average(y[rows], weights=weights[rows])
        totals = np.bincount(
            np.searchsorted(scorer.classes, y[rows]), weights[rows], len(scorer.classes)
        )
        return np.maximum(totals / totals.sum(), 1 / len(y) / 2)

    values = np.full(evidence.values.shape, mean_of(evidence.rows))
    for own in {own.outputs.rows.tobytes(): own for own in members}.values():
        values[np.isin(evidence.rows, own.outputs.rows)] = mean_of(own.fitted.rows)

    def on(at: Any) -> Any:
        return scorer.on(evidence.rows[at])

    with contextlib.suppress(OutOfTime):
        theirs = evidence.fold_scores(on, values)
        error = evidence.bootstrap(
            lambda at: (score := on(at))(evidence.values[at]) - score(values[at])
        )
        return Constant(evidence.mean(theirs), error)
    return None


def _note_on_folds(problem: Problem, evidence: Evidence) -> list[str]:
    """Say so if the trials take turns on the folds, and have not yet been on all."""
    n_folds, n_scored = problem.plan.n_turns, len(np.unique(evidence.folds))
    whole = len(evidence.rows) > 1.5 * problem.plan.fold_sizes[1] and n_scored == 1  # they overlap
    if n_scored >= n_folds or whole:
        return []
    folds = f"{n_scored} of the {n_folds} folds"
    return [f"The score rests on only {folds}, with {len(evidence.rows):,} rows."]


def _without_negligible(picks: list[int], estimate: ScoreBySize, n_folds: int) -> list[int]:
    """Drop the last places for as long as they add next to nothing, since each slows `predict`."""
    loss = loss_of(estimate.whole)
    for count in range(n_folds, len(picks), n_folds) if estimate.n_models > 1 else ():
        if estimate.whole - estimate.of(len(set(picks[:count]))) <= _NEGLIGIBLE * loss:
            return picks[:count]
    return picks


def _copied(fitted: Fitted) -> Fitted:
    """Copy a model, so that nothing done to the result reaches a cache that is used again."""
    with optional("copy a model"):
        return copy.deepcopy(fitted)
    return fitted
