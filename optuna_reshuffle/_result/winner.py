"""Confirm a problem's winner, and refit it."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from optuna import Study
from optuna.trial import BaseTrial, FixedTrial

from optuna_reshuffle._fitting.evaluator import Evaluator
from optuna_reshuffle._fitting.models import configure, last_step
from optuna_reshuffle._fitting.task import median_rounds
from optuna_reshuffle._resampling.schemes import Indices
from optuna_reshuffle._result import stored
from optuna_reshuffle._result.averaging import average, member_order
from optuna_reshuffle._result.confirm import Confirmation
from optuna_reshuffle._result.front import FrontPoint
from optuna_reshuffle._result.notes import at_least_sampling_error, notes_on
from optuna_reshuffle._result.results import Finalist, Selection
from optuna_reshuffle._result.select import NO_SPREAD, choose
from optuna_reshuffle._run.goals import is_timed
from optuna_reshuffle._run.problem import Problem
from optuna_reshuffle._space.space import is_as_given
from optuna_reshuffle._study import records
from optuna_reshuffle._study.history import History
from optuna_reshuffle._study.levelling import largest_share
from optuna_reshuffle._utils.checks import check_integer
from optuna_reshuffle._utils.deadline import Limits

_NEAR_LIMIT = 0.95  # of the most rounds: the best round can precede the last by chance


def select_winner(
    problem: Problem,
    study: Study,
    confirm_fits: int,
    n_jobs: int | None,
    *,
    baseline: bool = False,
    store: bool = False,
    for_averaging: bool = True,
    deadline: float = math.inf,
) -> Selection:
    """Without `for_averaging`, no predictions are kept and the ensemble order stays empty."""
    problem = problem.of_study(study)
    evaluator = problem.evaluator
    for_averaging = for_averaging and not is_timed(evaluator.scoring)
    confirmation = confirmation_of(
        problem, evaluator.until(Limits(deadline)), confirm_fits, n_jobs, baseline, for_averaging
    )
    history, scoring = History.read(study, "select", allow_constraints=True), evaluator.scoring
    settings = problem.plan.seed, confirm_fits, baseline, for_averaging, list(scoring.scorers)
    key = stored.key_of(history, settings)
    trials = {entry.number: entry.trial for entry in history}

    def fitted(finalist: Finalist) -> Finalist:
        return with_rounds(problem, trials[finalist.trial_number], finalist, finalist.rounds)

    if selection := stored.reusable(study, history, key, problem.params, fitted):
        return _with_limits(problem, history, selection)
    # Finalists meet on as many rows as the largest trials had.
    share = largest_share(history)
    selection = choose(history, problem.params, replace(confirmation, train_share=share))
    selection = replace(
        selection,
        finalists=tuple(
            replace(fitted(f), family=_family(evaluator, f)) for f in selection.finalists
        ),
        notes=(*_notes(evaluator, selection.finalists[0]), *selection.notes),
        metric=scoring.metric if scoring.several else scoring.description,
    )
    selection = _with_limits(problem, history, selection)
    if store:
        stored.save(study, selection, key)
    return selection


def confirmation_of(
    problem: Problem,
    evaluator: Evaluator,
    confirm_fits: int,
    n_jobs: int | None,
    baseline: bool,
    for_averaging: bool = False,
) -> Confirmation:
    if baseline not in (True, False):
        raise ValueError(f"baseline must be True or False, got {baseline!r}.")
    evaluate = partial(evaluator.score, keep_outputs=for_averaging)
    untuned: dict[str, Any] | None = {} if baseline else None
    plain = Confirmation(
        evaluate, problem.plan, confirm_fits, n_jobs, untuned=untuned, least=problem.goals.least
    )
    return (
        replace(plain, order=partial(member_order, evaluator=evaluator)) if for_averaging else plain
    )


def _family(evaluator: Evaluator, finalist: Finalist) -> str:
    return type(last_step(configure(evaluator.estimator, finalist.params, 0))).__name__


def _with_limits(problem: Problem, history: History, selection: Selection) -> Selection:
    """Return the selection with no less than the rows' own sampling error, and with notes."""
    error = at_least_sampling_error(problem, selection.score, selection.std_error)
    notes = (
        *notes_on(problem, history, largest_share(history), selection.score, error),
        *selection.notes,
    )
    kept = (note for note in dict.fromkeys(notes) if note != NO_SPREAD or not error)
    return replace(selection, std_error=error, notes=tuple(kept))


def _notes(evaluator: Evaluator, winner: Finalist) -> Iterator[str]:
    limit = winner.rounds and evaluator.round_limit(winner.params)
    if winner.rounds and limit and winner.rounds >= _NEAR_LIMIT * limit:
        yield (
            f"The winner used {winner.rounds} of its {limit} boosting rounds: more rounds, or a "
            "higher learning rate, may do better."
        )


def refit(
    problem: Problem,
    choice: Selection | Finalist | FrontPoint | BaseTrial,
    top_k: int,
    rows: Indices | None = None,
) -> Any:
    check_integer("top_k", top_k, 1)
    evaluator = problem.evaluator if rows is None else problem.evaluator.refitting_on(rows)
    if isinstance(choice, Selection):
        place = {number: i for i, number in enumerate(choice.ensemble_order)}
        winner, *others = choice.finalists
        others.sort(key=lambda f: place.get(f.trial_number, len(place)))
        chosen = [(f.params, f.rounds) for f in (winner, *others)][:top_k]
    elif top_k > 1:
        raise ValueError("top_k > 1 needs finalists: pass the result of select(study).")
    elif isinstance(choice, Finalist):
        chosen = [(choice.params, choice.rounds)]
    elif isinstance(choice, FrontPoint):
        drawn = choice.params if choice._drawn is None else choice._drawn
        untuned = is_as_given(drawn) and not problem.space.function
        params = {} if untuned else problem.params(FixedTrial(drawn, choice.trial_number))
        fixed = {
            k: v for k, v in choice.params.items() if k not in drawn or repr(v) != repr(drawn[k])
        }
        chosen = [(params | fixed, choice.rounds)]
    elif isinstance(choice, BaseTrial):
        record = records.read(choice)
        evaluator = problem.of_trial(choice).evaluator
        params = problem.space.rebuild(choice) | fixed_settings(problem, choice)
        chosen = [(params, median_rounds(record.rounds if record else []))]
    else:
        raise TypeError(
            "refit takes the result of select(), a finalist, one of a front's points or a trial, "
            f"got {type(choice).__name__}."
        )
    if top_k == 1:
        return evaluator.refit(*chosen[0])
    return average(chosen, evaluator)


def fixed_settings(
    problem: Problem, trial: BaseTrial, rounds: int | None = None, seed: int | None = None
) -> dict[str, Any]:
    """Return what to add to a trial's parameters, by default for a refit with its own rounds."""
    record = records.read(trial)
    if record is None or not (own := median_rounds(record.rounds)):
        return {}
    if record.fixed and rounds is None:
        return dict(record.fixed)
    evaluator, params = problem.evaluator.in_format(record.format), problem.space.rebuild(trial)
    return evaluator.fixed_settings(params, rounds or own, record.fixed, seed)


def with_rounds(
    problem: Problem, trial: BaseTrial, finalist: Finalist, rounds: int | None
) -> Finalist:
    """Return the finalist as a refit of this many rounds fits it."""
    if not rounds:
        return finalist
    params = problem.params(trial) | fixed_settings(problem, trial, rounds)
    return replace(finalist, params=params, rounds=rounds)


def member_params(problem: Problem, trial: BaseTrial, fold: int) -> dict[str, Any]:
    """Return the parameters of the model that a trial fitted on one fold."""
    params, record = problem.params(trial), records.read(trial)
    if record and fold < len(record.rounds):
        params |= fixed_settings(problem, trial, record.rounds[fold], record.seed)
    return params
