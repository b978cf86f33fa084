"""Clone and pickle a search whose arguments hold locks or connections."""

from typing import Any

from optuna.storages import BaseStorage, InMemoryStorage
from sklearn.base import BaseEstimator

from optuna_reshuffle._workers.portable import portable
from optuna_reshuffle._workers.storage import ClosedStorage, detached


class Copying(BaseEstimator):
    # Pickles of release 0.1.0 lack the arguments that came later.
    ensemble_size: int | None = None
    baseline = False
    time_budget: float | None = None
    subsample: float | str | None = None
    trial_timeout: float | None = None
    callbacks: Any = None

    def __sklearn_clone__(self) -> Any:
        twin: Any = object.__new__(type(self))
        twin.__dict__.update(_without_locks(dict(vars(self))))
        return super(Copying, twin).__sklearn_clone__()

    def __getstate__(self) -> dict[str, Any]:
        """A model must load without its database. It connects again only if it is fitted again."""
        state = _without_locks(super().__getstate__())
        storage = state["storage"]
        if "study_" in state and storage is not None:
            state["study_"] = detached(state["study_"])
        if isinstance(storage, BaseStorage) and not isinstance(storage, InMemoryStorage):
            state["storage"] = ClosedStorage(storage)
        return state


def _without_locks(state: dict[str, Any]) -> dict[str, Any]:
    return state | {name: portable(state[name]) for name in ("sampler", "pruner")}
