"""Confirm a problem's winner, and refit it."""

from functools import partial
from typing import Any

from optuna import Study
from optuna.trial import BaseTrial

from optuna_reshuffle._fitting.averaging import average, member_order
from optuna_reshuffle._objective.problem import Problem
from optuna_reshuffle._resampling.evaluate import median_rounds
from optuna_reshuffle._selection.confirm import Confirmation
from optuna_reshuffle._selection.results import Finalist, Selection
from optuna_reshuffle._selection.select import choose
from optuna_reshuffle._study import records
from optuna_reshuffle._study.history import History
from optuna_reshuffle._utils.checks import check_integer


def select_winner(
    problem: Problem, study: Study, confirm_fits: int, n_jobs: int | None
) -> Selection:
    evaluator = problem.evaluator.in_format(problem.check_study(study, claim=False))
    confirmation = Confirmation(
        partial(evaluator.score, keep_outputs=True),
        problem.plan,
        check_integer("confirm_fits", confirm_fits, 0),
        n_jobs,
        partial(member_order, evaluator=evaluator),
    )
    return choose(History.read(study, "select"), problem.params, confirmation)


def refit(problem: Problem, choice: Selection | Finalist | BaseTrial, top_k: int) -> Any:
    check_integer("top_k", top_k, 1)
    if isinstance(choice, Selection):
        place = {number: i for i, number in enumerate(choice.ensemble_order)}
        winner, *others = choice.finalists
        others.sort(key=lambda f: place.get(f.trial_number, len(place)))
        chosen = [(f.params, f.rounds) for f in (winner, *others)][:top_k]
    elif top_k > 1:
        raise ValueError("top_k > 1 needs finalists: pass the result of select(study).")
    elif isinstance(choice, Finalist):
        chosen = [(choice.params, choice.rounds)]
    elif isinstance(choice, BaseTrial):
        record = records.read(choice)
        chosen = [(problem.space.rebuild(choice), median_rounds(record.rounds if record else []))]
    else:
        raise TypeError(
            f"refit takes the result of select(), a finalist or a trial, got {choice!r}."
        )
    if top_k == 1:
        return problem.evaluator.refit(*chosen[0])
    return average(chosen, problem.evaluator)
