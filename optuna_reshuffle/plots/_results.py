"""What the figures show: one read of a study or a search, with its selection and ensemble."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Any, Protocol, TypeAlias

from optuna import Study
from sklearn.base import BaseEstimator
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted

from optuna_reshuffle._ensemble.ensemble import Ensemble
from optuna_reshuffle._ensemble.stored import Share, StoredEnsemble, load_ensemble, summarise
from optuna_reshuffle._space.space import BRANCH
from optuna_reshuffle._study import study_records
from optuna_reshuffle._study.history import History
from optuna_reshuffle._study.names import Names
from optuna_reshuffle._study.records import fitted_params
from optuna_reshuffle._summary.in_use import InUse, in_use, load_in_use
from optuna_reshuffle._summary.leaderboard import FAMILY, as_table, leaderboard
from optuna_reshuffle._summary.scale import Scale
from optuna_reshuffle._summary.summary import Summary
from optuna_reshuffle._summary.text import counted
from optuna_reshuffle._winner import stored
from optuna_reshuffle._winner.ranking import choose
from optuna_reshuffle._winner.result import Finalist, Selection
from optuna_reshuffle.plots._drawing import one_line

_MOST_PARTS = 8


class Search(Protocol):
    """A fitted `ReshufflingSearchCV`, `ReshufflingClassifier` or `ReshufflingRegressor`."""

    study_: Study


Source: TypeAlias = "Study | Search | Results"  # `publish` reads once for all its figures.


def study_of(source: Source) -> Study:
    if isinstance(source, BaseEstimator):
        check_is_fitted(source)
    study = getattr(source, "study_", source)
    if not isinstance(study, Study):
        raise TypeError(f"Expected a Study or a fitted search, got {type(source).__name__}.")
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


def _is_of_one_family(params: dict[str, Any]) -> bool:
    others = params.keys() - {FAMILY}
    return FAMILY in params and all(name.startswith(f"{params[FAMILY]}:") for name in others)


def largest_parts(parts: Iterable[tuple[str, float]]) -> dict[str, float]:
    """Add up the amounts by name, largest first. The smallest of many names count as one."""
    totals: dict[str, float] = defaultdict(float)
    for name, amount in parts:
        totals[name] += amount
    ranked = sorted(totals.items(), key=lambda part: -part[1])
    if len(ranked) > _MOST_PARTS:
        rest = ranked[_MOST_PARTS - 1 :]
        ranked[_MOST_PARTS - 1 :] = [(f"{len(rest)} others", sum(amount for _, amount in rest))]
    return dict(ranked)


class Results:
    """A result that is not given is the search's own, or else the one stored with the study."""

    def __init__(self, source: Source, who: str, selection: Any, ensemble: Any) -> None:
        self.study = study_of(source)
        self._selection, self._ensemble = own_results(source, selection, ensemble)
        # Read stored results before the trials, so that they name no trial that we have not read.
        self._stored = study_records.read_selection(self.study)
        self._summary = None if self._ensemble else load_ensemble(self.study)
        # If the caller passes another result than the search's own, ignore the search's model.
        own = own_results(source, None, None)
        model = load_in_use(source) if isinstance(source, Study) else in_use(source)
        self._in_use = model if self._selection is own[0] and self._ensemble is own[1] else None
        self.history = History.read(self.study, who, allow_constraints=True)
        self.n_trials = len(self.history.informative())
        self.trials = {entry.number: entry.trial for entry in self.history}

    @classmethod
    def of(cls, source: Source, who: str, selection: Any = None, ensemble: Any = None) -> "Results":
        return source if isinstance(source, Results) else cls(source, who, selection, ensemble)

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
    def winner(self) -> Selection | None:
        """The selection, or None for `ReshufflingClassifier`'s study, which has only an ensemble.

        Selecting there would take a slow surrogate of all families, for a model that nobody uses.
        """
        by_family = all(_is_of_one_family(entry.params) for entry in self.history.scored())
        unselected = self._selection is None and self._stored is None
        return None if by_family and unselected and self.ensemble else self.selection

    @cached_property
    def result(self) -> Selection | StoredEnsemble:
        """The result to recommend, whose expected score stands for the study.

        Where no search holds a model, the ensemble loses only if it is clearly behind, or older
        than a confirmed winner.
        """
        ensemble, winner = self.ensemble, self.winner
        if ensemble is None or winner is None:
            return ensemble or self.selection
        if self.in_use:
            return ensemble if self.in_use.kind == "ensemble" else winner
        errors = [e for e in (ensemble.std_error, winner.std_error) if not math.isnan(e)]
        close = ensemble.score >= winner.score - max(errors, default=0)
        current = ensemble.n_trials >= winner.n_trials or not is_confirmed(winner)
        return ensemble if close and current else winner

    @cached_property
    def in_use(self) -> InUse | None:
        """The model of the search's `predict`, unless a selection from later trials replaces it."""
        if (model := self._in_use) is None or model.trial_number not in self.trials:
            return None
        return None if self.winner and self.winner.n_trials > model.n_trials > 0 else model

    @cached_property
    def ensemble(self) -> StoredEnsemble | None:
        summary = summarise(self._ensemble, self.history) if self._ensemble else self._summary
        if summary is not None:
            self._check("ensemble", summary.shares)
        return summary

    @cached_property
    def scale(self) -> Scale:
        """How the score is said. Its name is the user's where they gave one."""
        setup = study_records.read_setup(self.study) or {}
        names = [
            self._selection.metric if self._selection else (self._stored or {}).get("metric"),
            setup.get(study_records.SCORE_NAME),
            str(setup.get("scoring", "")).partition("; ")[0],  # Constraints follow the semicolon.
        ]
        given = [Scale(name) for name in self.study.metric_names or ()]
        found = (Scale.of(str(name)) for name in names if name and name != "score")
        scale = next(itertools.chain(given, found), Scale())
        return scale._replace(name=one_line(scale.name, 40))

    @property
    def metric(self) -> str:
        return self.scale.name

    @cached_property
    def board(self) -> Bunch | None:
        """The leaderboard, if this is a table's study."""
        ensemble = self.ensemble
        return leaderboard(self.history, ensemble.shares) if ensemble and not self.winner else None

    @cached_property
    def summary(self) -> Summary:
        result = self.result
        if isinstance(result, Selection):
            model = f"Trial {result.trial_number}" + " (unconfirmed)" * (not is_confirmed(result))
        else:
            model = f"Ensemble of {counted(result.n_models, 'model')}"
        table = () if self.board is None else as_table(self.board, self.scale)
        facts = result.score, result.std_error, result.notes, result.doubts
        return Summary(model, self.scale, *facts, table)

    @cached_property
    def names(self) -> Names:
        return Names(list(self.trials.values()))

    def params(self, chosen: Finalist | Share | InUse) -> dict[str, Any]:
        trial = self.trials[chosen.trial_number]
        return self.names.params(getattr(chosen, "params", fitted_params(trial)), trial)

    def family(self, trial_number: int, otherwise: str) -> str:
        params = self.trials[trial_number].params
        return (
            self.names.family(params[BRANCH])
            if BRANCH in params
            else str(params.get(FAMILY, otherwise))
        )

    def _check(self, kind: str, chosen: Iterable[Finalist | Share]) -> None:
        values = {entry.number: entry.value for entry in self.history.scored()}
        if any(values.get(c.trial_number) != c.trial_value for c in chosen):
            raise ValueError(f"{kind} comes from another study: its trials are not these trials.")
