"""What the figures show: one read of a study or a search, with its selection and ensemble."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, Protocol, TypeAlias

from optuna import Study
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from optuna_reshuffle._result import stored
from optuna_reshuffle._result.ensemble import Ensemble
from optuna_reshuffle._result.results import Finalist, Selection
from optuna_reshuffle._result.select import choose
from optuna_reshuffle._result.stored import Share, Summary, load_ensemble, summarise
from optuna_reshuffle._study import study_records
from optuna_reshuffle._study.history import History
from optuna_reshuffle._study.names import Names
from optuna_reshuffle._study.records import fitted_params
from optuna_reshuffle.plots._drawing import one_line


class Search(Protocol):
    """A fitted `ReshufflingSearchCV`."""

    study_: Study


Source: TypeAlias = Study | Search


def study_of(source: Source) -> Study:
    if isinstance(source, BaseEstimator):
        check_is_fitted(source)
    study = getattr(source, "study_", source)
    if not isinstance(study, Study):
        raise TypeError(
            f"Expected a Study or a fitted ReshufflingSearchCV, got {type(source).__name__}."
        )
    return study


def own_results(source: Source, selection: Any, ensemble: Any) -> tuple[Any, Any]:
    """Return the given selection and ensemble, or else a search's."""
    if not isinstance(selection, Selection | None):
        raise TypeError(f"selection must be the result of select(study), got {selection!r}.")
    if not isinstance(ensemble, Ensemble | None):
        raise TypeError(f"ensemble must be the result of ensemble(study), got {ensemble!r}.")
    return (
        selection or getattr(source, "selection_", None),
        ensemble or getattr(source, "ensemble_", None),
    )


def is_confirmed(selection: Selection) -> bool:
    return bool(selection.finalists[0].fold_scores)


class Results:
    """A result that is not given is the search's own, or else the one stored with the study."""

    def __init__(
        self,
        source: Source,
        who: str,
        selection: Selection | None = None,
        ensemble: Ensemble | None = None,
    ) -> None:
        self.study = study_of(source)
        self._selection, self._ensemble = own_results(source, selection, ensemble)
        # Read stored results before the trials, so that they name no trial that we have not read.
        self._stored = study_records.read_selection(self.study)
        self._summary = None if self._ensemble else load_ensemble(self.study)
        self.history = History.read(self.study, who, allow_constraints=True)
        self.n_trials = len(self.history.informative())
        self.trials = {entry.number: entry.trial for entry in self.history}

    @cached_property
    def selection(self) -> Selection:
        """The given or stored selection. An unconfirmed stored one is redone after new trials."""
        selection: Selection | None = self._selection
        if selection is None and self._stored is not None:
            selection = stored.load(self.study, self._stored)
            if not is_confirmed(selection) and selection.n_trials != self.n_trials:
                selection = None
        if selection is None:
            return choose(self.history)
        self._check("selection", selection.finalists)
        return selection

    @cached_property
    def ensemble(self) -> Summary | None:
        summary = summarise(self._ensemble, self.history) if self._ensemble else self._summary
        if summary is not None:
            self._check("ensemble", summary.shares)
        return summary

    @cached_property
    def metric(self) -> str:
        """The name of the score, as the user gave it where they gave one."""
        setup = study_records.read_setup(self.study) or {}
        names = [
            *(self.study.metric_names or ()),
            self._selection.metric if self._selection else (self._stored or {}).get("metric"),
            setup.get(study_records.SCORE_NAME),
            str(setup.get("scoring", "")).partition("; ")[0],  # Constraints follow the semicolon.
        ]
        return one_line(next((name for name in names if name and name != "score"), "score"), 40)

    @cached_property
    def names(self) -> Names:
        return Names(list(self.trials.values()))

    def params(self, chosen: Finalist | Share) -> dict[str, Any]:
        trial = self.trials[chosen.trial_number]
        return self.names.params(getattr(chosen, "params", fitted_params(trial)), trial)

    def _check(self, kind: str, chosen: Iterable[Finalist | Share]) -> None:
        values = {entry.number: entry.value for entry in self.history.scored()}
        if any(values.get(c.trial_number) != c.trial_value for c in chosen):
            raise ValueError(f"{kind} comes from another study: its trials are not these trials.")
