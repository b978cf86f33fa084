"""Clone and pickle a search whose arguments hold locks or connections."""

import math
from typing import Any

from optuna import Study
from optuna.storages import BaseStorage, InMemoryStorage
from sklearn.base import BaseEstimator

from optuna_reshuffle._study.formats import FORMAT
from optuna_reshuffle._workers.password import Url, has_password, without_password
from optuna_reshuffle._workers.portable import portable
from optuna_reshuffle._workers.progress import logging_level
from optuna_reshuffle._workers.storage import ClosedStorage, detached


class Copying(BaseEstimator):
    # Pickles of release 0.1.0 lack the arguments that came later.
    ensemble_size: int | None = None
    baseline = False
    time_budget: float | None = None
    subsample: float | str | None = None
    trial_timeout: float | None = None
    callbacks: Any = None
    catch: Any = ()
    error_score: float | str = math.nan
    return_train_score = False
    study: Study | None = None
    param_grid: Any = None
    param_distributions: Any = None
    n_iter: int | None = None
    pre_dispatch: int | str = "2*n_jobs"

    @property
    def storage(self) -> Any:
        storage = vars(self)["storage"]
        return Url(storage) if type(storage) is str and has_password(storage) else storage

    @storage.setter
    def storage(self, storage: Any) -> None:
        self.__dict__["storage"] = storage

    def __sklearn_clone__(self) -> Any:
        twin: Any = object.__new__(type(self))
        twin.__dict__.update(_without_locks(dict(vars(self))), study=portable(self.study))
        return super(Copying, twin).__sklearn_clone__()

    def __getstate__(self) -> dict[str, Any]:
        """A model must load without its database. It connects again only if it is fitted again."""
        state = _without_locks(super().__getstate__())
        storage, given = state["storage"], state.get("study")
        if isinstance(given, Study):
            state["study"] = _detached(given)
        if "study_" in state and (storage is not None or given is not None):
            same = state["study_"] is given
            state["study_"] = state["study"] if same else _detached(state["study_"])
        if isinstance(storage, BaseStorage) and not isinstance(storage, InMemoryStorage):
            state["storage"] = storage = ClosedStorage(storage)
        # An unfitted search keeps its password, since it may be on its way to a worker.
        if isinstance(storage, str):
            state["storage"] = without_password(storage) if "study_" in state else str(storage)
        elif isinstance(storage, ClosedStorage) and "study_" in state:
            state["storage"] = storage.without_password()
        return state | {"_format": FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        spelt_otherwise = state.get("n_iter") is not None or state.get("param_grid") is not None
        if state.pop("_format", 2) < 3 and state["n_trials"] == 50 and spelt_otherwise:
            state["n_trials"] = "auto"  # 50 was the default
        super().__setstate__(state)


def _detached(study: Study) -> Study:
    with logging_level(0):  # Optuna would announce the copy as a new study
        return detached(study)


def _without_locks(state: dict[str, Any]) -> dict[str, Any]:
    return state | {name: portable(state[name]) for name in ("sampler", "pruner")}
