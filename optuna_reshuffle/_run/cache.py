"""Trials' fitted models and out-of-bag predictions, kept so that an ensemble needs no fit."""

import threading
from collections.abc import Hashable
from types import SimpleNamespace
from typing import Any, NamedTuple

import cloudpickle
from optuna.trial import BaseTrial

from optuna_reshuffle._fitting.task import FoldResult
from optuna_reshuffle._study import records
from optuna_reshuffle._utils.checks import check_integer, logger

CACHE_BYTES = 256 * 2**20
# Only so many folds of a trial can be members of an ensemble, which bounds leave-one-out's cost.
MOST_FOLDS = 20


def kept_folds(n_folds: int) -> list[int]:
    """Spread them evenly, since neighbouring folds of a sorted table are alike."""
    count = min(n_folds, MOST_FOLDS)
    return [(k + 1) * n_folds // count - 1 for k in range(count)]


def trial_key(trial: BaseTrial) -> Hashable:
    """Name all that a trial's fits depend on within one problem, which may serve many studies."""
    # A running trial has an enqueued 1 where the finished one has 1.0.
    params = {name: float(v) if type(v) is int else v for name, v in trial.params.items()}
    return trial.number, repr(sorted(params.items())), records.rows_key(trial)


class _Kept(NamedTuple):
    value: Any
    score: float
    n_bytes: float


class Shelf:
    """Holds at most `max_bytes` of values, by pickled size, and drops the worst scores first."""

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes, self.n_bytes = max_bytes, 0.0
        self._kept: dict[Hashable, _Kept] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> Any:
        return kept.value if (kept := self._kept.get(key)) else None

    def size(self, key: Hashable) -> float:
        return kept.n_bytes if (kept := self._kept.get(key)) else 0

    def put(self, key: Hashable, value: Any, score: float) -> None:
        wanted = self.max_bytes and value is not None and key not in self._kept
        if not wanted or (n_bytes := _size(value)) > self.max_bytes:
            return
        with self._lock:
            self._kept[key] = _Kept(value, score, n_bytes)
            self.n_bytes += n_bytes
            while self.n_bytes > self.max_bytes:
                worst = min(self._kept, key=lambda key: self._kept[key].score)
                self.n_bytes -= self._kept.pop(worst).n_bytes


class Cache:
    """A key is a `trial_key` and the number of a fold.

    Predictions have a shelf of their own, so that they outlast large models. Then only the models
    that an ensemble chooses need to be fitted again.

    Attributes:
        refits: A table's members as they were fitted on all rows, each with its parameters.
        scores: Those of the fits that only refine an ensemble's score, by purpose and member.
    """

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = check_integer("cache_bytes", max_bytes, 0)
        self.models, self.outputs = Shelf(self.max_bytes), Shelf(self.max_bytes // 2)
        self.refits = Shelf(self.max_bytes // 2)
        self.scores: dict[tuple[str, Hashable], Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Cache, (self.max_bytes,)  # copies start empty

    def put(self, key: Hashable, result: FoldResult) -> None:
        self.models.put(key, result.fitted, result.score)
        self.outputs.put(key, result.outputs, result.score)

    def holds(self, trial: BaseTrial, n_folds: int = 1) -> bool:
        """Whether an ensemble could use this trial without a fit."""
        key = trial_key(trial)
        return all(self.models.get((key, fold)) for fold in kept_folds(n_folds))


def _size(value: Any) -> float:
    """Count the bytes of a pickle without keeping them."""
    sizes: list[int] = []
    try:
        cloudpickle.dump(value, SimpleNamespace(write=lambda b: sizes.append(memoryview(b).nbytes)))
    except Exception as error:  # such a model is kept too, but only a few dozen of them
        logger.debug("Could not measure a model: %r", error)
        return CACHE_BYTES / 64
    return sum(sizes)
