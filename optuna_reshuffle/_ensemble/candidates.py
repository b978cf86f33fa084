"""Find the models that could be members of an ensemble, and choose among them."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from optuna_reshuffle._averaging.combine import Calibration
from optuna_reshuffle._averaging.members import out_of_bag, pick, pick_by_rank
from optuna_reshuffle._averaging.pool import FoldModel, ModelPool
from optuna_reshuffle._averaging.scorer import AverageScorer, Candidate
from optuna_reshuffle._ensemble.crossfit import CrossFit, cross_fit
from optuna_reshuffle._ensemble.score import bootstrap_error
from optuna_reshuffle._fitting.task import OutOfTime
from optuna_reshuffle._run.cache import kept_folds
from optuna_reshuffle._run.problem import Problem
from optuna_reshuffle._study.history import History
from optuna_reshuffle._study.levelling import levelled

# At most this many models are candidates, which bounds the time. The others are dropped by their
# trials' scores, and that biases the ensemble's score slightly.
_MOST_CANDIDATES = 500
_MOST_VALUES = 25_000_000  # They have at most this many predictions, which bounds the memory.
# A trial is clearly worse than the best if it lies this many standard errors below. With fewer,
# the trials of a fold that happens to be hard would be lost.
_CLEARLY = 4
_NOISE_RESAMPLES = 30  # That standard error needs no precision.
# From this many validation rows on, clearly worse models are no candidates, as they seldom help.
MANY_ROWS = 1000


@dataclass(frozen=True)
class EnsembleOptions:
    """What a caller may ask of `build_ensemble`.

    Attributes:
        among: The numbers of the only trials that may be members.
        deadline: The `time.monotonic()` at which scoring is given up, and the best trials taken.
        end: The `time.monotonic()` after which no fit is made that only refines the score.
        last_use: The cache serves only this one estimator, so members are not copied out of it.
        diverse: The trials are of several families, so even weak ones may help.
        table: The fitted `Table` that has made the problem's X, and belongs in the model.
        thinned: Takes the picks and the models, and returns the picks that are worth their cost.
    """

    among: Collection[int] | None = None
    deadline: float = math.inf
    end: float = math.inf
    last_use: bool = False
    diverse: bool = False
    table: Any = None
    thinned: Callable[[list[int], list[FoldModel]], list[int]] | None = None


def choose_members(
    pool: ModelPool, trials: History, size: int, options: EnsembleOptions
) -> tuple[list[FoldModel], AverageScorer, list[int], CrossFit, Calibration | None]:
    """Return the members, and which of them gets each place. Out of time, take the best trials."""
    plan, ranked = pool.problem.plan, _ranked(pool.problem, trials)
    try:
        models, scorer, candidates = _candidates(pool, ranked, options)
        picks = pick(candidates, np.ones(plan.rows.n, bool), size, scorer, plan.traits.in_periods)
        predicted = cross_fit(candidates, picks, scorer, plan)
        calibration = scorer.calibration(*out_of_bag(candidates, picks))
    except OutOfTime:
        scorer = scorer_of(pool, ranked[:size])
        models = [ranked[i] for i in scorer.recipe.members]
        candidates = scorer.candidates(pool.outputs(models))
        picks, calibration, scorer = (
            pick_by_rank(candidates),
            None,
            replace(scorer, deadline=-math.inf),
        )
        predicted = cross_fit(candidates, picks, None, plan)
    # Margins were centred so that members compare. The model keeps their offsets.
    offset = float(np.mean([candidates[i].offset for i in picks]))
    predicted = predicted._replace(
        **{name: getattr(predicted, name) + offset for name in ("values", "single", "seen")}
    )
    places = {i: place for place, i in enumerate(dict.fromkeys(picks))}
    return [models[i] for i in places], scorer, [places[i] for i in picks], predicted, calibration


def _ranked(problem: Problem, trials: History) -> list[FoldModel]:
    """Return the models that could be members, best trial first."""
    ranked = [entry for entry in levelled(trials) if entry.record and entry.record.scores]
    ranked.sort(key=lambda entry: -entry.score)
    if not ranked or not (record := ranked[0].record):
        raise ValueError("No complete trial of this study ran through ReshufflingObjective.")
    folds = kept_folds(record.n_folds)
    n_values = problem.evaluator.sampling.n_values(record.n_validation)
    most = max(min(_MOST_CANDIDATES, _MOST_VALUES // n_values) // len(folds), 1)
    return [FoldModel(entry, fold) for entry in ranked[:most] for fold in folds]


def _candidates(
    pool: ModelPool, models: list[FoldModel], options: EnsembleOptions
) -> tuple[list[FoldModel], AverageScorer, list[Candidate]]:
    """Return the models to choose from, and mark those whose trials are clearly below the best."""
    best, deadline = models[0].entry, options.deadline
    if keep_all := options.diverse or bool(best.record and best.record.n_validation < MANY_ROWS):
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
    scorer = replace(scorer_of(pool, models), deadline=deadline)
    models = [models[i] for i in scorer.recipe.members]
    if not any(model.entry in plausible for model in models):  # the recipe left those out
        plausible = {model.entry for model in models}
    candidates = [
        replace(candidate, trial=model.entry.number, plausible=model.entry in plausible)
        for model, candidate in zip(models, scorer.candidates(pool.outputs(models)), strict=True)
    ]
    return models, scorer, candidates


def scorer_of(pool: ModelPool, models: Sequence[FoldModel]) -> AverageScorer:
    scorer = AverageScorer.of(pool.problem, pool.outputs(models))
    if (scorer is None or scorer.recipe.caveat) and pool.widen():  # margins may be needed after all
        return scorer_of(pool, models)
    if scorer is None:
        raise ValueError(
            "The scorer cannot score an average: it must use only the model's predict, "
            "predict_proba or decision_function, on the X that it is given. Use a single winner. "
            f"It gave: {AverageScorer.refusal(pool.problem, pool.outputs(models)[0])}"
        )
    return scorer


def _noise(pool: ModelPool, model: FoldModel, deadline: float) -> float:
    """Return the standard error of a trial's score, or infinity if its rows cannot tell."""
    scorer, record = replace(scorer_of(pool, [model]), deadline=deadline), model.entry.record
    [outputs] = pool.outputs([model])
    rows, values = outputs.rows, scorer.recipe.values(outputs)
    error = bootstrap_error(
        lambda at: scorer.on(rows[at])(values[at]),
        len(rows),
        *labels_and_groups(pool.problem, rows),
        _NOISE_RESAMPLES,
    )
    if math.isnan(error) or record is None:
        return math.inf
    return error * math.sqrt(len(rows) / record.n_validation / record.n_folds)


def labels_and_groups(problem: Problem, rows: Any) -> tuple[Any, Any]:
    data = problem.plan.rows
    labels = data.labels[rows] if data.classifying and data.labels is not None else None
    return labels, None if data.groups is None else data.groups[rows]
