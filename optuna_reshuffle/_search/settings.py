"""The arguments of a search: checked, and with one name for each thing."""

import functools
import inspect
import numbers
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, ParamSpec

import numpy as np
from optuna import Study
from optuna.pruners import BasePruner
from optuna.samplers import BaseSampler
from sklearn.model_selection import ParameterGrid

from optuna_reshuffle._fitting.scoring import IfNamed
from optuna_reshuffle._session.settings import Settings
from optuna_reshuffle._study import records
from optuna_reshuffle._utils.checks import check_integer, nearest

AUTO = "auto"
_N_TRIALS = _CONFIRM_FITS = 50
# Every argument that is not listed here tells stored studies apart, so none can be forgotten.
_IN_THE_NAME = """estimator space param_grid param_distributions cv reshuffle scoring refit
    random_state early_stopping enable_pruning max_iter"""
# A time budget is among these, because each trial records the rows and rounds that it was allowed.
_WITHOUT_EFFECT_ON_SCORES = """n_trials n_iter timeout trial_timeout time_budget confirm_fits top_k
    ensemble_size baseline sampler pruner storage study study_name n_jobs pre_dispatch verbose
    callbacks catch error_score return_train_score"""
P = ParamSpec("P")

_HALVING = 'Pass subsample="auto" or time_budget=, and trials grow from few rows to all.'
_INSTEAD = {
    "n_candidates": "Pass n_trials=.",
    "factor": _HALVING,
    "resource": _HALVING,
    "min_resources": _HALVING,
    "max_resources": _HALVING,
    "aggressive_elimination": _HALVING,
}


class SearchSettings(Settings):
    """Has every argument. `space` and `n_trials` also stand for their other spellings.

    Attributes:
        exhaustive: Whether every point of the space is to be tried once.
        metric: The name of the optimised score, where there may be several.
    """

    space: Any
    n_trials: Any
    confirm_fits: Any
    catch: Any

    def __init__(self, arguments: Mapping[str, Any]) -> None:
        super().__init__(arguments)
        self._names = list(arguments)
        if _is_auto(self.confirm_fits):  # an ensemble is made of the trials' own models
            self.confirm_fits = 0 if self.ensemble_size and not self.baseline else _CONFIRM_FITS
        self._check_numbers()
        self._check_objects()
        self._check_refit()
        self.exhaustive = self.param_grid is not None
        self.space, self.n_trials = self._space(), self._n_trials()
        self.metric = metric_of(self.scoring, self.refit)

    def further(self) -> dict[str, Any]:
        """Return the settings that may change a trial's score, and that a study's name lacks."""
        names = set(self._names) - {*_IN_THE_NAME.split(), *_WITHOUT_EFFECT_ON_SCORES.split()}
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    def _space(self) -> Any:
        names = "space", "param_distributions", "param_grid"
        given = [name for name in names if getattr(self, name) is not None]
        if len(given) != 1:
            raise TypeError(
                "Pass one of space, param_distributions and param_grid, got "
                f'{" and ".join(given) or "none"}. For a ready-made space, write space="auto".'
            )
        return getattr(self, given[0])

    def _n_trials(self) -> int | None:
        count: int | None = None if _is_auto(self.n_trials) else self.n_trials
        if self.exhaustive:
            if self.n_iter is not None or count is not None:
                raise ValueError(
                    "Every point of param_grid is tried, so n_trials and n_iter have no effect. "
                    "To try only some, pass the grid as space."
                )
            if isinstance(self.subsample, str):
                raise ValueError(
                    "The points of param_grid must all get the same number of rows. Give subsample "
                    "as a number, or pass the grid as space."
                )
            count = ParameterGrid(self.param_grid).__len__()  # which may be too large for `len`
        elif self.n_iter is not None:
            if count not in (None, self.n_iter):
                raise ValueError("n_iter is another name for n_trials. Pass only one of them.")
            count = self.n_iter
        elif _is_auto(self.n_trials) and self.time_budget is None:
            count = _N_TRIALS
        if count is None and self.time_budget is None and self.timeout is None:
            raise ValueError(
                "n_trials=None needs time_budget or timeout, or the search never ends."
            )
        if count is not None and self.study is not None:  # OptunaSearchCV adds to a study
            trials = self.study.get_trials(deepcopy=False)
            count += sum(t.state.is_finished() and not records.interrupted(t) for t in trials)
        return count

    def _check_numbers(self) -> None:
        for name in ("n_trials", "n_iter", "ensemble_size"):
            if getattr(self, name) is not None and not (
                name == "n_trials" and _is_auto(self.n_trials)
            ):
                check_integer(name, getattr(self, name), 1)
        check_integer("confirm_fits", self.confirm_fits, 0)
        check_integer("top_k", self.top_k, 1)
        if self.timeout is not None and not (
            isinstance(self.timeout, numbers.Real) and float(self.timeout) > 0
        ):
            raise ValueError(f"timeout must be a positive number of seconds, got {self.timeout!r}.")
        if not isinstance(self.error_score, numbers.Real) and self.error_score != "raise":
            raise ValueError(f'error_score must be "raise" or a number, got {self.error_score!r}.')

    def _check_objects(self) -> None:
        self.check_kinds(sampler=BaseSampler, pruner=BasePruner, study=Study)
        if self.study is not None and (self.storage is not None or self.study_name):
            raise ValueError("A study has its own storage and study_name. Pass it, or those.")
        if self.return_train_score not in (True, False):
            raise ValueError(
                f"return_train_score must be True or False, got {self.return_train_score!r}."
            )
        if self.callbacks is not None and not (
            isinstance(self.callbacks, Sequence) and all(map(callable, self.callbacks))
        ):
            raise TypeError(
                f"callbacks must be a list of functions (study, trial), got {self.callbacks!r}."
            )
        catch = tuple(self.catch) if isinstance(self.catch, Iterable) else (self.catch,)
        if not all(isinstance(kind, type) and issubclass(kind, Exception) for kind in catch):
            raise TypeError(f"catch must be exception classes, got {self.catch!r}.")
        self.catch = catch

    def _check_refit(self) -> None:
        if not isinstance(self.refit, bool | np.bool_ | str) and not callable(self.refit):
            raise TypeError(
                "refit must be True, False, a scorer's name or a function of cv_results_, "
                f"got {self.refit!r}."
            )
        if self.ensemble_size and self.top_k > 1:
            raise ValueError(
                "ensemble_size averages the trials' models and top_k refitted ones. Choose one."
            )
        if self.ensemble_size or self.top_k > 1:
            name = "ensemble_size" if self.ensemble_size else "top_k"
            if not self.refit:
                raise ValueError(f"{name} has no effect with refit=False.")
            if callable(self.refit):
                raise ValueError(f"{name} averages several models, but a callable refit picks one.")


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == AUTO


def metric_of(scoring: Any, refit: Any) -> str | None:
    """Unlike a grid search, this one needs a score to optimise: refit's, or else the first."""
    named = refit if isinstance(refit, str) else ""
    unsaid = callable(refit) or not refit
    if not isinstance(scoring, list | tuple | set | Mapping):
        own = callable(scoring) and not type(scoring).__module__.startswith("sklearn.")
        return IfNamed(named) if own and (named or unsaid) else None
    if not scoring:
        raise ValueError("scoring is empty. Name at least one scorer, or pass None.")
    if unsaid:
        return str(next(iter(sorted(scoring, key=str) if isinstance(scoring, set) else scoring)))
    if named not in list(scoring) and (named or len(scoring) > 1):
        raise ValueError(
            f"With several scorers, refit must name the one to optimise, one of {list(scoring)}, "
            f"got {refit!r}."
        )
    return named or None


def explain(names: Iterable[str], valid: Collection[str]) -> str | None:
    """Return the message for the first name that is not valid."""
    for name in names:
        if name not in valid:
            hint = _INSTEAD.get(name) or nearest(name, valid)
            return f"ReshufflingSearchCV has no argument {name!r}. {hint}"
    return None


def explaining(init: Callable[P, None]) -> Callable[P, None]:
    """Add hints to a constructor's errors about unknown keywords, and keep its signature."""
    valid = list(inspect.signature(init).parameters)[1:]

    @functools.wraps(init)
    def checked(*args: P.args, **kwargs: P.kwargs) -> None:
        if message := explain(kwargs, valid):
            raise TypeError(message)
        init(*args, **kwargs)

    return checked
