"""Choose a problem's winner among its trials, and confirm it on fresh folds."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from optuna import Study

from optuna_reshuffle._averaging.combine import VOTE, recipes
from optuna_reshuffle._averaging.members import forward_selection
from optuna_reshuffle._averaging.scorer import AverageScorer
from optuna_reshuffle._fitting.outputs import Outputs
from optuna_reshuffle._fitting.task import FitAll, FoldResult
from optuna_reshuffle._run.problem import Problem
from optuna_reshuffle._study.history import History
from optuna_reshuffle._study.levelling import largest_share
from optuna_reshuffle._summary.constant import constant_for
from optuna_reshuffle._summary.notes import notes_on
from optuna_reshuffle._summary.sampling_error import at_least_sampling_error
from optuna_reshuffle._utils.doubt import doubts_among
from optuna_reshuffle._winner import stored
from optuna_reshuffle._winner.confirm import Confirmation
from optuna_reshuffle._winner.ranking import NO_SPREAD, choose
from optuna_reshuffle._winner.refit import with_rounds
from optuna_reshuffle._winner.result import Finalist, Selection

_NEAR_LIMIT = 0.95  # A best round beyond this share of the limit suggests that more would help.
_MOST_ORDERED = 5  # Finalists after this many are averaged by rank, since they matter little.


def select_winner(
    problem: Problem,
    study: Study,
    confirm_fits: int,
    fit_all: FitAll,
    *,
    baseline: bool = False,
    store: bool = False,
    for_averaging: bool = True,
) -> Selection:
    """Select and confirm a winner. Only `for_averaging` keeps predictions, to order finalists."""
    history, scoring = History.read(study, "select", allow_constraints=True), problem.scoring
    for_averaging = for_averaging and not scoring.is_timed
    # Finalists train on as many rows as the largest trials did.
    share = largest_share(history)
    confirmation = replace(
        confirmation_of(problem, fit_all, confirm_fits, baseline), train_share=share
    )
    sampling = problem.evaluator.sampling
    if for_averaging and problem.can_average and sampling.within_bound:
        confirmation = replace(confirmation, predicted=sampling.of, order=partial(_order, problem))
    settings = problem.plan.seed, confirm_fits, baseline, for_averaging, list(scoring.scorers)
    key, trials = stored.key_of(history, settings), {entry.number: entry.trial for entry in history}

    def fitted(finalist: Finalist) -> Finalist:
        finalist = with_rounds(problem, trials[finalist.trial_number], finalist, finalist.rounds)
        return replace(finalist, family=problem.learner.family(finalist.params))

    if not (reused := stored.reusable(study, history, key, problem.params, fitted)):
        selection = choose(history, problem.params, confirmation)
        selection = replace(
            selection,
            finalists=tuple(map(fitted, selection.finalists)),
            notes=(*_near_limit(problem, selection.finalists[0]), *selection.notes),
            metric=scoring.metric if scoring.several else scoring.description,
        )
    selection = reused or selection
    error = at_least_sampling_error(problem, selection.score, selection.std_error)
    constant = constant_for(problem, selection.score, error, selection.finalists[0].fold_scores)
    notes = dict.fromkeys(
        [*notes_on(problem, history, share, selection.score, constant), *selection.notes]
    )
    kept = tuple(note for note in notes if note != NO_SPREAD or not error)
    selection = replace(
        selection, std_error=error, notes=kept, doubts=doubts_among(kept) or selection.doubts
    )
    if store and not reused:
        stored.save(study, selection, key)
    return selection


def confirmation_of(
    problem: Problem, fit_all: FitAll, confirm_fits: int, baseline: bool
) -> Confirmation:
    if baseline not in (True, False):
        raise ValueError(f"baseline must be True or False, got {baseline!r}.")
    untuned: dict[str, object] | None = {} if baseline else None
    return Confirmation(
        fit_all, problem.plan, confirm_fits, untuned=untuned, least=problem.goals.least
    )


def _near_limit(problem: Problem, winner: Finalist) -> Iterator[str]:
    limit = winner.rounds and problem.learner.round_limit(winner.params)
    if winner.rounds and limit and winner.rounds >= _NEAR_LIMIT * limit:
        yield (
            f"The winner used {winner.rounds} of its {limit} boosting rounds: more rounds, or a "
            "higher learning rate, may do better."
        )


def _order(problem: Problem, results: Sequence[Sequence[FoldResult]]) -> list[int]:
    """Order finalists, given best first: the winner, then whichever improves the average most.

    The runners-up are often near copies of the winner, which add nothing to it. Finalists that
    cannot be averaged with it keep their order, at the end. Empty if no average can be scored.
    """
    pooled = [_pooled(folds) for folds in results]
    if (winner := pooled[0]) is None:
        return []

    def score(members: Sequence[int]) -> float:
        outputs = [p for i in members if (p := pooled[i]) and np.array_equal(p.rows, winner.rows)]
        for recipe in recipes(outputs) if len(outputs) == len(members) else ():
            if recipe.method == VOTE:  # neither it nor the recipes after it are a plain average
                break
            scorer = AverageScorer(problem.data, winner.classes, problem.scoring, recipe).on(
                winner.rows
            )
            if not math.isnan(found := scorer(recipe.average(outputs))):
                return found
        return math.nan

    if math.isnan(score([0])):
        return []
    everyone = range(len(results))
    chosen = forward_selection([0], everyone, min(_MOST_ORDERED, len(results)), score, repeat=False)
    return chosen + [i for i in everyone if i not in chosen]


def _pooled(folds: Sequence[FoldResult]) -> Outputs | None:
    parts = [fold.outputs for fold in folds if fold.outputs]
    # A fold that trained without some rare class has no margins to offer.
    parts = [part for part in parts if len(part.by_method) == max(len(p.by_method) for p in parts)]
    if not parts:
        return None
    # Use only the methods whose outputs agree with the predicted labels in every fold.
    deciding = set.intersection(*(part.deciding for part in parts))
    by_method = {m: np.concatenate([part.by_method[m] for part in parts]) for m in deciding}
    rows = np.concatenate([part.rows for part in parts])
    labels = np.concatenate([part.labels for part in parts])
    return Outputs(rows, by_method, deciding, parts[0].classes, labels)
