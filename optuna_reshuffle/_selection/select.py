"""Choose a study's winner, and estimate its score without the winner's curse."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from optuna.trial import FrozenTrial

from optuna_reshuffle._selection.confirm import Confirmation, Folds
from optuna_reshuffle._selection.estimate import from_search, from_table, gain_over
from optuna_reshuffle._selection.hints import edge_hints
from optuna_reshuffle._selection.pruned import with_pruned_scores
from optuna_reshuffle._selection.results import Finalist, Selection
from optuna_reshuffle._selection.shortlist import shortlist, survey_of
from optuna_reshuffle._study.history import History
from optuna_reshuffle._utils.checks import warn

_FINALISTS = 10  # how many are listed without confirmation


Rebuild: TypeAlias = Callable[[FrozenTrial], dict[str, Any]]


def own_params(trial: FrozenTrial) -> dict[str, Any]:
    return dict(trial.params)


def choose(
    history: History, rebuild: Rebuild = own_params, confirmation: Confirmation | None = None
) -> Selection:
    history, notes = with_pruned_scores(history)
    survey = survey_of(history, fitting_the_space(history.scored(), rebuild))
    sign, entries = history.sign, {entry.number: entry for entry in survey.scored}

    def rebuilt(ranked: list[Finalist]) -> list[Finalist]:
        return [replace(f, params=rebuild(entries[f.trial_number].trial)) for f in ranked]

    estimate, gain = from_search(survey), None
    count, folds = confirmation.layout(len(survey.candidates)) if confirmation else (0, [])
    if confirmation and count:
        finalists = rebuilt(shortlist(survey, count))
        ranked, table, order, n_fits = confirmation.run(finalists, folds, estimate.std_error)
        scores, notes = sign * np.array(ranked[0].fold_scores), []
        estimate = from_table(survey, table, scores, _share(folds))
    else:
        ranked, order, n_fits = rebuilt(survey.candidates[:_FINALISTS]), (), 0
    winner = entries[ranked[0].trial_number]
    if confirmation and confirmation.untuned is not None:
        if not count:
            folds = confirmation.fixed_folds()
            scores, n_fits = confirmation.scores_of(ranked[0].params, folds), len(folds)
        folds = folds[: len(scores)]
        n_fits += len(folds)
        try:
            untuned = confirmation.scores_of(confirmation.untuned, folds)
        except Exception as error:  # the selection is still good, and has been paid for
            warn(f"The untuned baseline failed, so there is no comparison: {error!r}")
        else:
            gain = gain_over(untuned, scores, estimate, sign, _share(folds))
    if estimate.std_error == 0:
        notes.append("The scores did not vary, which understates the doubt about new data.")
    best = float(survey.scored.scores.max())
    return Selection(
        tuple(ranked),
        sign * estimate.score,
        estimate.std_error,
        sign * best,
        best - estimate.score,
        n_fits,
        order,
        gain,
        notes=(*notes, *edge_hints(winner.trial)),
        n_trials=len(history.informative()),
    )


def _share(folds: Folds) -> float:
    train, validation = folds[0][1]
    return len(validation) / len(train)


def fitting_the_space(trials: History, rebuild: Rebuild) -> History:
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
