"""Trials' fitted models, kept so that an ensemble need not fit them again."""

import pickle
import threading
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

from joblib import wrap_non_picklable_objects
from optuna.trial import BaseTrial

from optuna_reshuffle._study import records
from optuna_reshuffle._utils.checks import check_integer, logger

CACHE_BYTES = 256 * 2**20
# Of one trial. Other folds are neither kept nor candidates, which bounds leave-one-out's cost.
MOST_FOLDS = 20


class Kept(NamedTuple):
    fitted: Any
    score: float
    n_bytes: int


def kept_folds(n_folds: int) -> list[int]:
    """Spread evenly, since neighbouring folds of a sorted table are alike."""
    count = min(n_folds, MOST_FOLDS)
    return [(k + 1) * n_folds // count - 1 for k in range(count)]


def trial_key(trial: BaseTrial) -> Hashable:
    """Name all that a trial's fits depend on within one problem, which may serve many studies."""
    return trial.number, repr(sorted(trial.params.items())), records.rows_key(trial)


class ModelCache:
    """Holds at most `max_bytes` of models, by pickled size, and drops the worst scores first.

    A key is a `trial_key` and the number of a fold.
    """

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = check_integer("cache_bytes", max_bytes, 0)
        self.n_bytes = 0
        self._kept: dict[Hashable, Kept] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return ModelCache, (self.max_bytes,)  # copies start empty

    def get(self, key: Hashable) -> Any:
        """Return what was put under this key, or None."""
        kept = self._kept.get(key)
        return kept.fitted if kept else None

    def holds(self, trial: BaseTrial, n_folds: int = 1) -> bool:
        """Whether an ensemble could use this trial without a fit."""
        key = trial_key(trial)
        return all((key, fold) in self._kept for fold in kept_folds(n_folds))

    def put(self, key: Hashable, fitted: Any, score: float) -> None:
        try:
            n_bytes = len(pickle.dumps(wrap_non_picklable_objects(fitted)))
        except Exception as error:  # a model of unknown size is replayed instead
            logger.debug("Could not measure a model: %r", error)
        else:
            self.absorb({key: Kept(fitted, score, n_bytes)})

    def export(self) -> dict[Hashable, Kept]:
        """Return the contents, for the cache of the same problem in another process."""
        with self._lock:
            return dict(self._kept)

    def absorb(self, exported: Mapping[Hashable, Kept]) -> None:
        with self._lock:
            for key, kept in exported.items():
                if key not in self._kept and kept.n_bytes <= self.max_bytes:
                    self._kept[key] = kept
                    self.n_bytes += kept.n_bytes
            if self.n_bytes > self.max_bytes:
                for key in sorted(self._kept, key=lambda key: self._kept[key].score):
                    self.n_bytes -= self._kept.pop(key).n_bytes
                    if self.n_bytes <= self.max_bytes:
                        break
