"""Confirm a problem's winner, and refit it."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from optuna import Study
from optuna.trial import BaseTrial, FixedTrial

from optuna_reshuffle._fitting.averaging import average, member_order
from optuna_reshuffle._fitting.evaluator import Evaluator
from optuna_reshuffle._fitting.models import configure, last_step
from optuna_reshuffle._objective.goals import is_timed
from optuna_reshuffle._objective.problem import Problem
from optuna_reshuffle._resampling.evaluate import median_rounds
from optuna_reshuffle._resampling.schemes import Indices
from optuna_reshuffle._selection import stored
from optuna_reshuffle._selection.confirm import Confirmation
from optuna_reshuffle._selection.front import FrontPoint
from optuna_reshuffle._selection.results import Finalist, Selection
from optuna_reshuffle._selection.select import choose
from optuna_reshuffle._space.space import is_as_given
from optuna_reshuffle._study import formats, records
from optuna_reshuffle._study.history import History
from optuna_reshuffle._study.sizes import largest_share
from optuna_reshuffle._utils.checks import check_integer
from optuna_reshuffle._utils.deadline import Limits

_FEW_ROWS = 20  # of a class: below this, even an honest standard error is only a rough guide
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
    evaluator = problem.evaluator.in_format(problem.check_study(study, claim=False))
    for_averaging = for_averaging and not is_timed(evaluator.scoring)
    confirmation = confirmation_of(
        problem, evaluator.until(Limits(deadline)), confirm_fits, n_jobs, baseline, for_averaging
    )
    history, scoring = History.read(study, "select", allow_constraints=True), evaluator.scoring
    settings = problem.plan.seed, confirm_fits, baseline, for_averaging, list(scoring.scorers)
    key = stored.key_of(history, settings)
    if selection := stored.reusable(study, history, key, problem.params):
        return selection
    # Finalists meet on as many rows as the largest trials had.
    share = largest_share(history)
    selection = choose(history, problem.params, replace(confirmation, train_share=share))
    selection = replace(
        selection,
        finalists=tuple(replace(f, family=_family(evaluator, f)) for f in selection.finalists),
        notes=(*_notes(evaluator, selection.finalists[0], share), *selection.notes),
        metric=scoring.metric if scoring.several else scoring.description,
    )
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


def notes_on_rows(evaluator: Evaluator, share: float) -> Iterator[str]:
    """Yield what limits any score of these rows, where trials trained on `share` of a fold."""
    rows = evaluator.plan.rows
    if share < 1:
        yield (
            f"The score is of models that trained on {share:.2%} of a fold's rows, so it errs low "
            "for a model with more."
        )
    if rows.classifying and rows.labels is not None:
        counts = np.bincount(rows.labels)
        if counts.min() < _FEW_ROWS and counts.min() * len(counts) * 2 < rows.n:
            yield f"The rarest class has only {counts.min()} rows, so the score is a rough guide."


def _notes(evaluator: Evaluator, winner: Finalist, share: float) -> Iterator[str]:
    yield from notes_on_rows(evaluator, share)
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
        trial = FixedTrial(choice.params, choice.trial_number)
        untuned = is_as_given(choice.params) and not problem.space.function
        chosen = [({} if untuned else problem.params(trial), choice.rounds)]
    elif isinstance(choice, BaseTrial):
        record = records.read(choice)
        evaluator = evaluator.in_format(record.format if record else formats.FORMAT)
        chosen = [(problem.space.rebuild(choice), median_rounds(record.rounds if record else []))]
    else:
        raise TypeError(
            "refit takes the result of select(), a finalist, one of a front's points or a trial, "
            f"got {type(choice).__name__}."
        )
    if top_k == 1:
        return evaluator.refit(*chosen[0])
    return average(chosen, evaluator)
