"""Choose among the models that a study's trials fitted, and average them."""

import copy
import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from optuna import Study
from optuna.trial import FrozenTrial

from optuna_reshuffle._fitting.task import FitAll, OutOfTime
from optuna_reshuffle._result.combine import combined
from optuna_reshuffle._result.crossfit import CrossFit, bootstrap_error, cross_fit
from optuna_reshuffle._result.feasible import feasible_trials
from optuna_reshuffle._result.judge import Candidate, Judge, check_averaging
from optuna_reshuffle._result.members import out_of_bag, pick, pick_by_rank
from optuna_reshuffle._result.notes import at_least_sampling_error, notes_on
from optuna_reshuffle._result.out_of_bag import FoldModel, OutOfBag
from optuna_reshuffle._result.refit import member_params
from optuna_reshuffle._result.results import Ensemble, Member
from optuna_reshuffle._result.select import NO_SPREAD, choose, fitting_the_space
from optuna_reshuffle._run.cache import kept_folds
from optuna_reshuffle._run.problem import Problem
from optuna_reshuffle._study.history import Entry, History
from optuna_reshuffle._study.levelling import levelled, share_of
from optuna_reshuffle._utils.checks import check_integer, warn

_LARGEST = 1000  # An ensemble has at most this many places.
# At most this many models, with this many predictions in all, are candidates. That bounds time and
# memory. The others are dropped by their score on all rows, which flatters a little.
_MOST_CANDIDATES, _MOST_VALUES = 500, 25_000_000
# A trial is clearly worse than the best if it lies this many standard errors below. With fewer,
# the trials of a fold that happens to be hard would be lost.
_CLEARLY = 4
_NOISE_RESAMPLES = 30  # That standard error needs no precision.
# From this many validation rows on, clearly worse models are no candidates: they seldom help there.
_MANY_ROWS = 1000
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
        self._pool: OutOfBag | None = OutOfBag(problem, fit_all)

    def __call__(self, study: Study, trial: FrozenTrial) -> None:
        if self._pool and (entry := Entry(trial, 1)).complete:
            pool, self._pool = self._pool, None
            _judge_of(pool, [FoldModel(entry, entry.n_folds - 1)])


def build_ensemble(
    problem: Problem,
    study: Study,
    size: int,
    fit_all: FitAll,
    *,
    among: Collection[int] | None = None,
    deadline: float = math.inf,
    last_use: bool = False,
) -> Ensemble:
    """Return the ensemble of the trials whose numbers are `among` these, or by default of all.

    If the scorer is still at work at the `deadline`, the members are the best trials. With
    `last_use`, the cache is about to be dropped, and the members are not copied out of it.
    """
    history = History.read(study, "ensemble", allow_constraints=True)
    trials = history.where(lambda entry: among is None or entry.number in among)
    trials = feasible_trials(history, fitting_the_space(trials.scored(), problem.params))
    pool = OutOfBag(problem, fit_all)
    ranked = _ranked(problem, trials)
    try:
        models, judge, candidates = _candidates(pool, ranked, deadline)
        picks = pick(
            candidates,
            np.ones(problem.plan.rows.n, bool),
            size,
            judge,
            problem.plan.traits.in_blocks,
        )
        estimate = cross_fit(candidates, picks, judge, problem.plan)
        calibration = judge.calibration(*out_of_bag(candidates, picks))
    except OutOfTime:
        judge = _judge_of(pool, ranked[:size])
        models = [ranked[i] for i in judge.recipe.members]
        candidates = judge.candidates(pool.outputs(models))
        picks, calibration = pick_by_rank(candidates), None
        estimate = CrossFit(*out_of_bag(candidates, picks), math.nan, math.nan, {})
    if judge.recipe.caveat:
        warn(judge.recipe.caveat)
    weights = {i: count / len(picks) for i, count in Counter(picks).most_common()}
    chosen = [models[i] for i in weights]
    # Copies, so that nothing done to the result reaches a cache that is used again.
    fitted = [own if last_use else copy.deepcopy(own) for own in pool.fitted(chosen)]
    outputs, shares = pool.outputs(chosen), list(weights.values())
    model = combined(problem, judge.recipe, fitted, outputs, shares, calibration)
    judge.warn_of_own_score(fitted[0], outputs[0].rows)
    # Margins were centred so that members compare. The model keeps their offsets.
    offsets = [
        judge.recipe.values(o).mean() - candidates[i].values.mean()
        for i, o in zip(weights, outputs, strict=True)
    ]
    predictions = estimate.predictions + float(np.dot(shares, offsets))
    members = tuple(
        Member(e.number, fold, share, params, problem.learner.family(params), e.value)
        for (e, fold), share in zip(chosen, shares, strict=True)
        for params in [member_params(problem, e.trial, fold)]
    )
    estimate, notes = _checked(estimate, problem, trials, size)
    error = at_least_sampling_error(problem, estimate.score, estimate.std_error)
    share = max(share_of(entry) for entry, _ in chosen)
    notes[:0] = notes_on(problem, history, share, estimate.score, error)
    return Ensemble(
        model,
        estimate.score,
        error,
        members,
        estimate.rows,
        predictions,
        estimate.scores_by_size,
        pool.n_fits,
        len(history.informative()),
        (*notes, *[NO_SPREAD] * (error == 0)),
    )


def _ranked(problem: Problem, trials: History) -> list[FoldModel]:
    """Return the models that could be members, best trial first."""
    ranked = [entry for entry in levelled(trials) if entry.record and entry.record.scores]
    ranked.sort(key=lambda entry: -entry.score)
    if not ranked or not (record := ranked[0].record):
        raise ValueError("No complete trial of this study ran through ReshufflingObjective.")
    folds = kept_folds(record.n_folds)
    if problem.plan.traits.ordered:  # earlier folds' models have missed the latest rows
        splits = problem.plan.for_trial(ranked[0].number).folds
        folds = [max(range(len(splits)), key=lambda k: (splits[k][0].max(), len(splits[k][0])))]
    n_values = problem.evaluator.sampling.n_values(record.n_validation)
    most = max(min(_MOST_CANDIDATES, _MOST_VALUES // n_values) // len(folds), 1)
    return [FoldModel(entry, fold) for entry in ranked[:most] for fold in folds]


def _candidates(
    pool: OutOfBag, models: list[FoldModel], deadline: float
) -> tuple[list[FoldModel], Judge, list[Candidate]]:
    """Return the models to choose from, and mark those whose trials are clearly below the best."""
    best = models[0].entry
    if few_rows := bool(best.record and best.record.n_validation < _MANY_ROWS):
        pool.outputs(models)  # together, so that workers can share the replays
    # The rows of a block depend on each other, so they cannot show what is clearly worse.
    plausible, noise = set(), math.inf if pool.problem.plan.traits.in_blocks else 0.0
    for model in models:
        if (gap := best.score - model.entry.score) > _CLEARLY * noise:
            noise = max(noise, _noise(pool, model, deadline))
        if gap > _CLEARLY * noise:
            break
        plausible.add(model.entry)
    models = [model for model in models if few_rows or model.entry in plausible]
    judge = replace(_judge_of(pool, models), deadline=deadline)
    models = [models[i] for i in judge.recipe.members]
    if not any(model.entry in plausible for model in models):  # the recipe left those out
        plausible = {model.entry for model in models}
    candidates = [
        replace(candidate, trial=model.entry.number, plausible=model.entry in plausible)
        for model, candidate in zip(models, judge.candidates(pool.outputs(models)), strict=True)
    ]
    return models, judge, candidates


def _judge_of(pool: OutOfBag, models: Sequence[FoldModel]) -> Judge:
    judge = Judge.of(pool.problem, pool.outputs(models))
    if (judge is None or judge.recipe.caveat) and pool.widen():  # margins may be needed after all
        return _judge_of(pool, models)
    if judge is None:
        raise ValueError(
            "The scorer cannot score an average: it must use only the model's predict, "
            "predict_proba or decision_function, on the X that it is given. Use a single winner. "
            f"It gave: {Judge.refusal(pool.problem, pool.outputs(models)[0])}"
        )
    return judge


def _noise(pool: OutOfBag, model: FoldModel, deadline: float) -> float:
    """Return the standard error of a trial's score, or infinity if its rows cannot tell."""
    judge, record = replace(_judge_of(pool, [model]), deadline=deadline), model.entry.record
    [outputs], rows = pool.outputs([model]), pool.problem.plan.rows
    values = judge.recipe.values(outputs)
    error = bootstrap_error(outputs.rows, values, judge, rows, _NOISE_RESAMPLES)
    if math.isnan(error) or record is None:
        return math.inf
    return error * math.sqrt(len(outputs.rows) / record.n_validation / record.n_folds)


def _checked(
    estimate: CrossFit, problem: Problem, trials: History, size: int
) -> tuple[CrossFit, list[str]]:
    """Fall back on the best single configuration's score where that is the safer one."""
    record, reason = trials[-1].record, None
    if not estimate.scores_by_size:
        reason = "time_budget left no time to score averages"
    elif record and len(estimate.rows) < min(_FEW_ROWS, record.n_folds * record.n_validation / 2):
        reason = f"The members held out only {len(estimate.rows)} rows"
    if reason:
        single = choose(trials)
        score, error = single.score, single.std_error
        note = f"{reason}, so the score is that of the best single configuration."
        return estimate._replace(score=score, std_error=error, scores_by_size={size: score}), [note]
    if problem.plan.traits.in_blocks and (gap := estimate.score - choose(trials).score) > 0:
        # Members were chosen on the neighbours of the rows that score them, which flatters.
        curve = {n: score - gap for n, score in estimate.scores_by_size.items()}
        estimate = estimate._replace(score=curve[size], scores_by_size=curve)
    return estimate, []
