"""The sentences that figures and the dashboard's note share. They are plain, unescaped text."""

from collections import Counter
from typing import Any

from optuna.trial import TrialState

from optuna_reshuffle._ensemble.stored import Share, StoredEnsemble
from optuna_reshuffle._study.history import Entry, History
from optuna_reshuffle._summary.text import counted
from optuna_reshuffle._winner.front import Front
from optuna_reshuffle._winner.result import Selection, verdict
from optuna_reshuffle.plots._results import Results, is_confirmed


def estimate(result: Selection | StoredEnsemble, results: Results) -> str:
    return results.scale.estimate(result.score, result.std_error).replace(" ", "\xa0")


def titled(title: str, result: Selection | StoredEnsemble) -> str:
    unconfirmed = isinstance(result, Selection) and not is_confirmed(result)
    return f"{title} (unconfirmed)" if unconfirmed else title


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


def standing(result: Selection | StoredEnsemble, results: Results) -> str:
    """Say whether the result is confirmed, and on how many trials it rests."""
    state = "The ensemble was built"
    if isinstance(result, Selection):
        folds = counted(len(result.finalists[0].fold_scores), "fresh fold")
        state = f"Confirmed on {folds}" if is_confirmed(result) else "Unconfirmed: estimated"
    return state + as_of(result.n_trials, results) + "."


def as_of(n_trials: int, results: Results) -> str:
    if not n_trials:  # Selections stored by release 0.1.0 have no count.
        return ""
    later = results.n_trials - n_trials
    return f" after {counted(n_trials, 'trial')}" + f"; {later:,} more came later" * (later > 0)


def answer(results: Results, metric: str = "") -> str:
    """Name the model to use, which for a search is its own.  `metric` renames the score."""
    model, metric = results.in_use, metric or results.metric
    ensemble = results.result if isinstance(results.result, StoredEnsemble) else None
    if ensemble and not results.winner:
        return _use_ensemble(ensemble, results, metric)
    selection = results.selection
    winner = f"trial {selection.trial_number}"
    expected = f"expected {metric} {estimate(selection, results)}"
    alone = f"{winner} ({expected}{'' if is_confirmed(selection) else ', unconfirmed'})"
    if not selection.feasible:
        return f"No trial is likely to meet the constraints; {alone} comes closest."
    if ensemble:
        better = results.history.sign * (selection.score - ensemble.score) > 0
        rival = f"Alone, {alone} scored better" if better else f"The best single model is {alone}"
        said = f"{_use_ensemble(ensemble, results, metric)} {rival}."
    elif model and model.kind == "average":
        said = f"Use the average of {model.n_models} finalists. The best of them alone is {alone}."
    elif model and model.kind == "chosen":
        said = f"Use trial {model.trial_number}, which your refit function chose."
        said += f" The winner by score is {alone}."
    else:
        choice = "Use" if is_confirmed(selection) else "Unconfirmed: use"
        said = f"{choice} {winner} ({expected}): {_reason(results)}."
    if selection.gain:
        said += f" {verdict(selection.gain, results.scale._replace(name=metric))}"
    return said


def _use_ensemble(ensemble: StoredEnsemble, results: Results, metric: str) -> str:
    when = as_of(ensemble.n_trials, results) if ensemble.n_trials < results.n_trials else ""
    return (
        f"Use the ensemble of {counted(ensemble.n_models, 'model')} "
        f"(expected {metric} {estimate(ensemble, results)}{when})."
    )


def _reason(results: Results) -> str:
    selection, best = results.selection, best_trial(results)
    reason = "it leads once the noise is smoothed out"
    if is_confirmed(selection):
        reason = "it led the finalists on fresh folds"
        reason += f" after {selection.n_trials:,} trials" * (
            0 < selection.n_trials < results.n_trials
        )
    if best.number == selection.trial_number:
        return reason
    flaw = "merely has the best noisy score"
    if is_infeasible(best):
        flaw = "breaks a constraint"
    elif 0 < selection.n_trials <= results.history.informative().index(best):
        flaw = "came later and is unconfirmed"
    return f"{reason}, whereas the “Best Trial”, {best.number}, {flaw}"


def front_answer(front: Front) -> str:
    return (
        f"Choose from the front of {counted(len(front.points), 'configuration')}, estimated from "
        f"{counted(front.n_trials, 'complete trial')} without fresh folds, whereas the “Best "
        "Trials” merely have the best noisy scores."
    )


def best_trial(results: Results) -> Entry:
    return max(results.history.scored(), key=lambda entry: entry.score)


def scores(results: Results) -> list[str]:
    """Return a line for every score that a reader meets, which says what it is."""
    selection, best, error = results.winner, best_trial(results), results.result.std_error
    found = []
    if results.ensemble:
        found.append(f"{estimate(results.ensemble, results)}: the ensemble, expected")
    if selection:
        winner, name = selection.finalists[0], f"trial {selection.trial_number}"
        found.append(f"{estimate(selection, results)}: {name}, expected")
        found.append(
            f"{results.scale.number(winner.score, error)}: {name} as a finalist (some luck)"
        )
    return [
        *found,
        f"{results.scale.number(best.value, error)}: the “Best Trial”, {best.number} (luckiest)",
    ]


def shown_params(results: Results) -> tuple[str, dict[str, Any]]:
    """Return a heading, and the parameters of the single model that the answer names."""
    result = results.winner or results.result
    best = result.finalists[0] if isinstance(result, Selection) else result.shares[0]
    chosen = results.in_use if results.in_use and results.in_use.kind == "chosen" else best
    role = ", the heaviest" if isinstance(chosen, Share) else ""
    return f"Parameters of trial {chosen.trial_number}{role}", results.params(chosen)
