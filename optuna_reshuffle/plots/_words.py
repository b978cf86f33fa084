"""The sentences that figures and the dashboard's note share. They are plain, unescaped text."""

import math
from collections import Counter
from typing import NamedTuple

from optuna.trial import TrialState

from optuna_reshuffle._result.front import Front
from optuna_reshuffle._result.results import Gain, Selection, formatted, with_error
from optuna_reshuffle._result.stored import Summary
from optuna_reshuffle._study.history import Entry, History
from optuna_reshuffle.plots._results import Results, is_confirmed


class Score(NamedTuple):
    name: str
    value: str
    meaning: str


def estimate(result: Selection | Summary) -> str:
    return with_error(result.score, result.std_error, "\xa0±\xa0")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)


def titled(title: str, selection: Selection) -> str:
    return title if is_confirmed(selection) else f"{title} (unconfirmed)"


def counts(history: History) -> str:
    def state(entry: Entry) -> str:
        if entry.trial.state is TrialState.FAIL:
            return "failed" if entry.failed else "interrupted"
        return "infeasible" if is_infeasible(entry) else entry.trial.state.name.lower()

    found = Counter(map(state, history))
    kinds = "complete", "infeasible", "pruned", "failed", "interrupted"
    return f"Trials: {', '.join(f'{found[kind]:,} {kind}' for kind in kinds if found[kind])}."


def is_infeasible(entry: Entry) -> bool:
    return entry.complete and not entry.feasible


def standing(results: Results) -> str:
    """Say whether the selection is confirmed, and on how many trials it rests."""
    selection = results.selection
    folds = counted(len(selection.finalists[0].fold_scores), "fresh fold")
    state = f"Confirmed on {folds}" if is_confirmed(selection) else "Unconfirmed: estimated"
    return state + as_of(selection.n_trials, results) + "."


def as_of(n_trials: int, results: Results) -> str:
    if not n_trials:  # Selections stored by release 0.1.0 have no count.
        return ""
    later = results.n_trials - n_trials
    return f" after {counted(n_trials, 'trial')}" + f"; {later:,} more came later" * (later > 0)


def answer(results: Results, metric: str = "") -> str:
    """Say in one sentence what to use, and why. Only `metric` can hold text from a user."""
    selection, ensemble, metric = results.selection, results.ensemble, metric or results.metric
    winner, best = f"trial {selection.trial_number}", best_trial(results)
    if not selection.feasible:
        return (
            f"No trial is likely to meet the constraints; {winner} comes closest (expected "
            f"{metric} {estimate(selection)}{'' if is_confirmed(selection) else ', unconfirmed'})."
        )
    if ensemble and _beats(ensemble, selection):
        return (
            f"Use the ensemble of {counted(ensemble.n_models, 'model')} (expected {metric} "
            f"{estimate(ensemble)}, which errs low"
            + as_of(ensemble.n_trials, results)
            * (ensemble.n_trials < results.n_trials)
            + "), as an average usually beats any one model; if you need a "
            f"single one, use {winner} ({estimate(selection)}"
            f"{'' if is_confirmed(selection) else ', unconfirmed'})."
        )
    if gain := _harm(selection):
        untuned = formatted(gain.untuned, selection.std_error)
        return (
            f"Keep the untuned estimator ({metric} {untuned}): it clearly beat the search's "
            f"winner, {winner} (expected {estimate(selection)}), on the same folds."
        )
    if is_confirmed(selection):
        choice = f"Use {winner}"
        reason = "it led the finalists on fresh folds" + (
            f" after {selection.n_trials:,} trials" * (0 < selection.n_trials < results.n_trials)
        )
    else:
        choice, reason = f"Unconfirmed: use {winner}", "it leads once the noise is smoothed out"
    if best.number != selection.trial_number:
        flaw = "merely has the best noisy score"
        if is_infeasible(best):
            flaw = "breaks a constraint"
        elif 0 < selection.n_trials <= results.history.informative().index(best):
            flaw = "came later and is unconfirmed"
        reason += f", whereas the “Best Trial”, {best.number}, {flaw}"
    return f"{choice} (expected {metric} {estimate(selection)}): {reason}."


def front_answer(front: Front) -> str:
    return (
        f"Choose from the front of {counted(len(front.points), 'configuration')}, estimated from "
        f"{counted(front.n_trials, 'complete trial')} without fresh folds, whereas the “Best "
        "Trials” merely have the best noisy scores."
    )


def _harm(selection: Selection) -> Gain | None:
    """Return the comparison with the untuned estimator, if that was clearly better."""
    return selection.gain if selection.gain and selection.gain.interval[1] < 0 else None


def _beats(ensemble: Summary, selection: Selection) -> bool:
    """Return whether to recommend the ensemble, whose score tends to be underestimated.

    It loses only if it is clearly behind, or if a selection was confirmed after later trials.
    """
    errors = [e for e in (ensemble.std_error, selection.std_error) if not math.isnan(e)]
    rival = max(selection.score, gain.untuned if (gain := _harm(selection)) else -math.inf)
    close = ensemble.score >= rival - max(errors, default=0)
    return close and (ensemble.n_trials >= selection.n_trials or not is_confirmed(selection))


def best_trial(results: Results) -> Entry:
    return max(results.history.scored(), key=lambda entry: entry.score)


def scores(results: Results) -> list[Score]:
    """Return every score that a reader meets, with what it is."""
    selection, best = results.selection, best_trial(results)
    winner, number = selection.finalists[0], selection.trial_number

    def short(value: float) -> str:
        return formatted(value, selection.std_error)

    folds = counted(len(winner.fold_scores), "fresh fold")
    ranking = f"Mean of {folds}" if is_confirmed(selection) else "Smoothed over trials"
    found = [
        Score(f"Trial {number}, expected", estimate(selection), "On new data, with luck removed"),
        Score("… as finalist", short(winner.score), f"{ranking}; ranks the finalists"),
        Score("… in the search", short(winner.trial_value), "Its own score, luck included"),
        Score(
            f"“Best Trial”, {best.number}",
            short(best.value),
            "The best noisy score; do not report it",
        ),
    ]
    if ensemble := results.ensemble:
        meaning = "On rows that members never saw; errs low"
        found.insert(0, Score("Ensemble, expected", estimate(ensemble), meaning))
    if selection.gain:
        found.append(
            Score("Untuned", short(selection.gain.untuned), "The baseline, on the winner's folds")
        )
    return found
