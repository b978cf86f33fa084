"""Choose among the models that a study's trials fitted, and make an ensemble of them."""

import contextlib
import copy
import math
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from optuna import Study
from optuna.trial import FrozenTrial

from optuna_reshuffle._fitting.data import fingerprint
from optuna_reshuffle._fitting.outputs import Outputs
from optuna_reshuffle._fitting.scoring import optional
from optuna_reshuffle._fitting.task import FitAll, Fitted, OutOfTime
from optuna_reshuffle._result.answers import Basis
from optuna_reshuffle._result.combine import Calibration, Part, behind
from optuna_reshuffle._result.crossfit import CrossFit, cross_fit
from optuna_reshuffle._result.disagreement import Voter, disagreement
from optuna_reshuffle._result.ensemble import Ensemble, Member, assemble, weights_of
from optuna_reshuffle._result.evidence import Estimate, Evidence, bootstrap_error, loss_of
from optuna_reshuffle._result.feasible import feasible_trials
from optuna_reshuffle._result.judge import Candidate, Judge, check_averaging
from optuna_reshuffle._result.members import out_of_bag, pick, pick_by_rank
from optuna_reshuffle._result.notes import at_least_sampling_error, notes_on
from optuna_reshuffle._result.out_of_bag import FoldModel, OutOfBag
from optuna_reshuffle._result.refit import Refitter, member_params
from optuna_reshuffle._result.select import NO_SPREAD, choose, fitting_the_space
from optuna_reshuffle._run.cache import kept_folds
from optuna_reshuffle._run.problem import Problem
from optuna_reshuffle._study.history import Entry, History, signs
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
# From this many validation rows on, clearly worse models are no candidates, as they seldom help
# there. And members are dropped while that adds less than the given share to the loss.
_MANY_ROWS, _NEGLIGIBLE = 1000, 0.002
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
        if self._pool and (entry := Entry(trial, signs(study)[0])).complete:
            pool, self._pool = self._pool, None
            _judge_of(pool, [FoldModel(entry, entry.n_folds - 1)])


@dataclass(frozen=True)
class Terms:
    """What a caller may ask of `build_ensemble`.

    Attributes:
        among: The numbers of the only trials that may be members.
        deadline: The `time.monotonic()` at which scoring is given up, and the best trials taken.
        last_use: The cache is about to be dropped, so the members need not be copied out of it.
        diverse: The trials are of several families, so even weak ones may help.
        front: A fitted transformer that has made the problem's X, and belongs in the model.
    """

    among: Collection[int] | None = None
    deadline: float = math.inf
    last_use: bool = False
    diverse: bool = False
    front: Any = None


class _Chosen(NamedTuple):
    """A member while the ensemble is being built."""

    source: FoldModel
    outputs: Outputs
    params: dict[str, Any]
    fitted: Fitted
    part: Part


def build_ensemble(
    problem: Problem, study: Study, size: int, fit_all: FitAll, refit: Refitter, terms: Terms
) -> Ensemble:
    """Choose the members, score their average, and refit those that need it."""
    history = History.read(study, "ensemble", allow_constraints=True)
    trials = history.where(lambda entry: terms.among is None or entry.number in terms.among)
    trials = feasible_trials(history, fitting_the_space(trials.scored(), problem.params))
    pool = OutOfBag(problem, fit_all)
    models, judge, picks, predicted, calibration = choose_members(pool, trials, size, terms)
    if judge.recipe.caveat:
        warn(judge.recipe.caveat)

    def member(source: FoldModel, params: dict[str, Any], fitted: Fitted) -> _Chosen:
        [outputs], fitted = pool.outputs([source]), fitted if terms.last_use else _copied(fitted)
        part = judge.recipe.part(problem, fitted, params, outputs)
        return _Chosen(source, outputs, params, fitted, part)

    scored = [
        member(source, member_params(problem, source.entry.trial, source.fold), fitted)
        for source, fitted in zip(models, pool.fitted(models), strict=True)
    ]
    judge.warn_of_own_score(scored[0].fitted, scored[0].outputs.rows)
    evidence = _evidence(problem, judge, predicted, scored, picks, calibration)
    estimate, notes = _estimate(evidence, judge, problem, trials)
    if len(unseen := np.setdiff1d(judge.classes, evidence.y)):
        notes.append(f"No scored row has the class {unseen[0]!s}, so the score may be too high.")
    if len(scored[0].outputs.rows) >= _MANY_ROWS and not terms.diverse:
        picks = _without_negligible(picks, estimate, len(np.unique(evidence.folds)))

    heaviest, final = list(weights_of(picks)), dict(enumerate(scored))
    refitted, gain = refit([(scored[i].source, scored[i].fitted) for i in heaviest])
    for place, (params, fitted) in refitted.items():
        final[heaviest[place]] = member(scored[heaviest[place]].source, params, fitted)
    if refitted:
        notes.append(
            "Members were refitted on all rows after they were scored, so the score errs low."
        )
        if gain > estimate.whole - estimate.of(len(refitted)):  # the others would only dilute them
            picks = [i for i in picks if heaviest.index(i) in refitted]

    error = at_least_sampling_error(problem, estimate.whole, estimate.std_error)
    share = 1 if refitted else max(share_of(entry) for entry, _ in models)
    notes = [*notes_on(problem, history, share, estimate.whole, error), *notes]
    basis = Basis(
        evidence,
        estimate._replace(std_error=error),
        judge.classes,
        picks,
        parts={i: own.part for i, own in final.items()},
        fold_models={i: (own.part, own.outputs.rows) for i, own in enumerate(scored)},
        calibration=calibration,
        scoring=problem.scoring.portable(),
        table=(problem.plan.rows.n, fingerprint(problem.plan.rows.y), problem.identity["X"]),
        n_scored=len(heaviest),
        front=terms.front,
    )
    members = {i: _public(problem, own, terms.front) for i, own in final.items()}
    counts = pool.n_fits + len(refitted), len(history.informative())
    return assemble(basis, members, size, *counts, (*notes, *[NO_SPREAD] * (error == 0)))


def _public(problem: Problem, own: _Chosen, front: Any) -> Member:
    (entry, fold), model = own.source, problem.learner.unwrapped(own.fitted)
    family = problem.learner.family(own.params, model)
    return Member(entry.number, fold, 0, own.params, family, entry.value, behind(front, model))


def choose_members(
    pool: OutOfBag, trials: History, size: int, terms: Terms
) -> tuple[list[FoldModel], Judge, list[int], CrossFit, Calibration | None]:
    """Return the members, and which of them gets each place. Out of time, take the best trials."""
    plan, ranked = pool.problem.plan, _ranked(pool.problem, trials)
    try:
        models, judge, candidates = _candidates(pool, ranked, terms)
        picks = pick(candidates, np.ones(plan.rows.n, bool), size, judge, plan.traits.in_blocks)
        predicted = cross_fit(candidates, picks, judge, plan)
        calibration = judge.calibration(*out_of_bag(candidates, picks))
    except OutOfTime:
        judge = _judge_of(pool, ranked[:size])
        models = [ranked[i] for i in judge.recipe.members]
        candidates = judge.candidates(pool.outputs(models))
        picks, calibration, judge = (
            pick_by_rank(candidates),
            None,
            replace(judge, deadline=-math.inf),
        )
        predicted = cross_fit(candidates, picks, None, plan)
    # Margins were centred so that members compare. The model keeps their offsets.
    offset = float(np.mean([candidates[i].offset for i in picks]))
    predicted = predicted._replace(
        **{name: getattr(predicted, name) + offset for name in ("values", "single", "seen")}
    )
    places = {i: place for place, i in enumerate(dict.fromkeys(picks))}
    return [models[i] for i in places], judge, [places[i] for i in picks], predicted, calibration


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
    pool: OutOfBag, models: list[FoldModel], terms: Terms
) -> tuple[list[FoldModel], Judge, list[Candidate]]:
    """Return the models to choose from, and mark those whose trials are clearly below the best."""
    best, deadline = models[0].entry, terms.deadline
    if keep_all := terms.diverse or bool(best.record and best.record.n_validation < _MANY_ROWS):
        pool.outputs(models)  # together, so that workers can share the replays
    # The rows of a block depend on each other, so they cannot show what is clearly worse.
    plausible, noise = set(), math.inf if pool.problem.plan.traits.in_blocks else 0.0
    for model in models:
        if (gap := best.score - model.entry.score) > _CLEARLY * noise:
            noise = max(noise, _noise(pool, model, deadline))
        if gap > _CLEARLY * noise:
            break
        plausible.add(model.entry)
    models = [model for model in models if keep_all or model.entry in plausible]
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
    [outputs] = pool.outputs([model])
    rows, values = outputs.rows, judge.recipe.values(outputs)
    error = bootstrap_error(
        lambda at: judge.scorer(rows[at])(values[at]),
        len(rows),
        *_labels_and_groups(pool.problem, rows),
        _NOISE_RESAMPLES,
    )
    if math.isnan(error) or record is None:
        return math.inf
    return error * math.sqrt(len(rows) / record.n_validation / record.n_folds)


def _evidence(
    problem: Problem,
    judge: Judge,
    predicted: CrossFit,
    members: Sequence[_Chosen],
    picks: Sequence[int],
    calibration: Calibration | None,
) -> Evidence:
    rows, noise = predicted.rows, {}
    if time.monotonic() < judge.deadline and not problem.data.pairwise:
        with problem.data.settings(), optional("measure the members' disagreement"):
            voters = [
                Voter(own.part, count, own.outputs.rows)
                for own, count in zip(members, np.bincount(picks), strict=True)
            ]
            noise = disagreement(problem.plan.rows, judge, predicted, voters, calibration)
    weighted = "sample_weight" in problem.data.metadata
    return Evidence(
        *predicted,
        judge.recipe.method,
        noise,
        len(members),
        problem.plan.rows.y[rows],
        *_labels_and_groups(problem, rows),
        np.asarray(problem.data.metadata["sample_weight"], float)[rows] if weighted else None,
        problem.plan.traits.ordered,
    )


def _estimate(
    evidence: Evidence, judge: Judge, problem: Problem, trials: History
) -> tuple[Estimate, list[str]]:
    """Fall back on the best single configuration's score where that is the safer one."""
    record, n_rows = trials[-1].record, len(evidence.rows)
    reason = f"The members held out only {n_rows} rows"
    if not record or n_rows >= min(_FEW_ROWS, record.n_folds * record.n_validation / 2):
        reason = "time_budget left no time to score averages"
        with contextlib.suppress(OutOfTime):
            estimate = evidence.estimate(lambda at: judge.scorer(evidence.rows[at]))
            # On blocks, members were chosen on the neighbours of the rows that score them.
            gap = (
                max(estimate.whole - choose(trials).score, 0)
                if problem.plan.traits.in_blocks
                else 0
            )
            return estimate._replace(whole=estimate.whole - gap, single=estimate.single - gap), []
    single = choose(trials)
    note = f"{reason}, so the score is that of the best single configuration."
    return Estimate(single.score, single.score, 1, single.std_error), [note]


def _without_negligible(picks: list[int], estimate: Estimate, n_folds: int) -> list[int]:
    """Drop the last places for as long as they add next to nothing, since each slows `predict`."""
    loss = loss_of(estimate.whole)
    for count in range(n_folds, len(picks), n_folds) if estimate.n_models > 1 else ():
        if estimate.whole - estimate.of(len(set(picks[:count]))) <= _NEGLIGIBLE * loss:
            return picks[:count]
    return picks


def _labels_and_groups(problem: Problem, rows: Any) -> tuple[Any, Any]:
    data = problem.plan.rows
    labels = data.labels[rows] if data.classifying and data.labels is not None else None
    return labels, None if data.groups is None else data.groups[rows]


def _copied(fitted: Fitted) -> Fitted:
    """Copy a model, so that nothing done to the result reaches a cache that is used again."""
    with optional("copy a model"):
        return copy.deepcopy(fitted)
    return fitted
