"""Choose a study's winner, and estimate its score without the winner's curse."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from optuna import Study
from optuna.trial import FrozenTrial

from optuna_reshuffle._selection.confirm import Confirmation
from optuna_reshuffle._selection.estimate import with_sampling_noise
from optuna_reshuffle._selection.results import Finalist, Selection
from optuna_reshuffle._selection.shortlist import rank_candidates, shortlist
from optuna_reshuffle._study.history import History
from optuna_reshuffle._utils.checks import warn

_FINALISTS = 10  # how many are listed without confirmation


def select(study: Study) -> Selection:
    """Pick the winner of any single-objective study by a surrogate alone, without further fits.

    This serves hand-written objectives, in either direction. `params` are the trial's own. With
    a `ReshufflingObjective`, its `select` method can also score the finalists again.

    Example:
        >>> study = optuna.create_study()
        >>> study.optimize(lambda trial: trial.suggest_int("x", 0, 1), n_trials=30)
        >>> select(study).params
        {'x': 0}
    """
    return choose(History.read(study, "select"))


def choose(
    history: History,
    rebuild: Callable[[FrozenTrial], dict[str, Any]] = lambda trial: dict(trial.params),
    confirmation: Confirmation | None = None,
) -> Selection:
    sign, scored = history.sign, _fitting(history.scored(), rebuild)
    candidates, surrogate = rank_candidates(history, scored)

    trials = {entry.number: entry.trial for entry in scored}

    def rebuilt(ranked: list[Finalist]) -> list[Finalist]:
        return [replace(f, params=rebuild(trials[f.trial_number])) for f in ranked]

    count, folds = confirmation.layout(len(candidates)) if confirmation else (0, [])
    if confirmation and count:
        finalists = rebuilt(shortlist(candidates, surrogate, count))
        ranked, order, (score, error) = confirmation.run(finalists, folds)
    else:
        ranked, order = rebuilt(candidates[:_FINALISTS]), ()
        score, error = ranked[0].score, with_sampling_noise(ranked[0].std_error, scored)
    best = float(scored.scores.max())
    return Selection(
        tuple(ranked), score, error, sign * best, best - sign * score, count * len(folds), order
    )


def _fitting(trials: History, rebuild: Callable[[FrozenTrial], Any]) -> History:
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
