"""Rank a study's trials, and estimate the best one's score without the luck that made it best."""

import numbers
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution
from optuna.trial import FrozenTrial

from optuna_reshuffle._space.encoding import Axis
from optuna_reshuffle._space.space import BRANCH
from optuna_reshuffle._study.history import Entry, History
from optuna_reshuffle._study.levelling import fold_levels, largest, levelled
from optuna_reshuffle._study.records import fitted_params
from optuna_reshuffle._summary.sampling_error import error_of_next_period
from optuna_reshuffle._utils.checks import warn
from optuna_reshuffle._winner.confirm import Confirmation, validation_share
from optuna_reshuffle._winner.estimate import from_search, from_table, gain_over
from optuna_reshuffle._winner.feasible import Feasibility, doubts, surveys_within_constraints
from optuna_reshuffle._winner.pruned import with_pruned_scores
from optuna_reshuffle._winner.result import Finalist, Selection
from optuna_reshuffle._winner.shortlist import shortlist, survey_of

NO_SPREAD = "The scores did not vary, which understates the doubt about new data."
_FINALISTS = 10  # This many finalists are listed without confirmation.


Rebuild: TypeAlias = Callable[[FrozenTrial], dict[str, Any]]
_EDGE = 0.02  # A value within this share of a range's end gets a hint.
_LEAST_VALUES = 3  # With fewer values, each of them is an end of the range.


def choose(
    history: History, rebuild: Rebuild = fitted_params, confirmation: Confirmation | None = None
) -> Selection:
    n_trials, as_run = len(history.informative()), history
    history, notes = with_pruned_scores(largest(levelled(history)))
    scored = fitting_the_space(history.scored(), rebuild)
    feasibility, measured = Feasibility(history, scored), confirmation.least if confirmation else {}
    if feasibility.names:
        survey, wider = surveys_within_constraints(history, scored, feasibility, measured)
    else:
        survey = wider = survey_of(history, scored)
    sign, entries = history.sign, {entry.number: entry for entry in survey.scored}

    def rebuilt(ranked: list[Finalist]) -> list[Finalist]:
        return [replace(f, params=rebuild(entries[f.trial_number].trial)) for f in ranked]

    estimate, gain = from_search(survey), None
    count, folds = confirmation.layout(len(wider.candidates)) if confirmation else (0, [])
    if confirmation and count:
        finalists = rebuilt(shortlist(wider, count, retested=bool(measured and feasibility.names)))
        if measured:  # Confirmation measures these constraints anew, so leave them out.
            rest = feasibility.chances(without=measured)
            finalists = [replace(f, chance_feasible=rest[f.trial_number]) for f in finalists]
        ranked, table, order, n_fits, notes = confirmation.run(finalists, folds, estimate.std_error)
        scores = sign * np.array(ranked[0].fold_scores)
        estimate = from_table(survey, table, scores, validation_share(folds))
    else:
        ranked, order, n_fits = rebuilt(survey.candidates[:_FINALISTS]), (), 0
    winner = entries[ranked[0].trial_number]
    if confirmation and confirmation.untuned is not None:
        if not count:
            folds = confirmation.fixed_folds()
            scores, n_fits = confirmation.scores_of(ranked[0].params, folds)[0], len(folds)
        folds = folds[: len(scores)]
        n_fits += len(folds)
        try:
            untuned, broken = confirmation.scores_of(confirmation.untuned, folds)
        except Exception as error:  # The selection is still valid and cost fits, so keep it.
            warn(f"The untuned baseline failed, so there is no comparison: {error!r}")
        else:
            if broken:
                notes.append(f"The untuned estimator is no rival: its {broken[0]} is too low.")
            else:
                gain = gain_over(untuned, scores, estimate, sign, validation_share(folds))
    if winner.record and winner.record.traits.ordered:
        periods = error_of_next_period(ranked[0].fold_scores or _period_scores(winner, as_run))
        estimate = estimate._replace(std_error=float(np.fmax(estimate.std_error, periods)))
    if estimate.std_error == 0:
        notes.append(NO_SPREAD)
    notes = [
        *doubts(ranked[0].chance_feasible),
        *feasibility.notes(measured if count else ()),
        *notes,
    ]
    if feasibility.names:  # as `study.best_value` has it
        scored = scored.where(lambda entry: entry.feasible) or scored
    best = max(sign * entry.value for entry in scored)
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
        n_trials=n_trials,
    )


def _period_scores(winner: Entry, history: History) -> list[float]:
    """Return the winner's fold scores or, if trials take turns, each period's typical score."""
    if winner.record and len(winner.record.scores) > 1:
        return winner.record.scores
    return list(fold_levels(history).values())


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


def edge_hints(trial: FrozenTrial) -> Iterator[str]:
    for name, value in trial.params.items():
        # A quantile's ends are the distribution's tails, and "space_index" is no range.
        if "~" not in name and name != BRANCH and (end := _end(trial.distributions[name], value)):
            yield f"The winner's {name} is at the {end} end of its range; try a wider one."


def _end(distribution: BaseDistribution, value: Any) -> str | None:
    """Return which end the value is at, unless that is a usual natural limit."""
    if isinstance(distribution, CategoricalDistribution):
        choices: Any = distribution.choices
        if len(choices) < _LEAST_VALUES or not all(isinstance(c, numbers.Real) for c in choices):
            return None
        low, high, place = min(choices), max(choices), 0.5
        counts, share = all(isinstance(c, int) for c in choices), 0 <= low < high == 1
    else:
        if distribution.single():
            return None
        axis = Axis(distribution)
        low, high, counts = axis.low, axis.high, isinstance(distribution, IntDistribution)
        if axis.step and high - low < (_LEAST_VALUES - 1) * axis.step:
            return None
        place, share = float(axis.to_unit(np.array(float(value)))), high == 1 and not axis.log
    if (value <= low or place <= _EDGE) and low != 0 and not (counts and low == 1):
        return "lower"
    return "upper" if (value >= high or place >= 1 - _EDGE) and not share else None
