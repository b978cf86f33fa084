"""One fit: what is asked for, and what comes back. Both can travel between processes."""

import math
import statistics
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias

from optuna_reshuffle._resampling.schemes import Indices

if TYPE_CHECKING:
    from optuna_reshuffle._fitting.steps import Progress


class OutOfTime(Exception):
    """The time budget ended a fit, or left no time for it."""


class Pruned(Exception):
    """The study's pruner ended a fit."""


# Takes the rounds or epochs so far and their validation score. Returns whether to end the fit.
Report: TypeAlias = Callable[[int, float], bool]


@dataclass(frozen=True, eq=False)
class Task:
    """Fit `params` on the `train` rows, and score them on the `validation` rows.

    Attributes:
        validation: None for a refit, which is not scored and always returns its model.
        rounds: The boosting rounds of a refit.
        cut_off: The round at which a time budget ended boosting, for a replay.
        number: The trial that drew the parameters.
        predict: Rows whose raw predictions are to be returned.
        all_methods: Return probabilities and margins, even if the first already gives the labels.
        boosting_seconds: After this time, a booster that stops early keeps the rounds that it has.
        seconds: After this time, any booster ends.
        ending: Once this is set, a table's family ends its fit. Ctrl-C reaches only one thread.
        threads: How many threads a table's booster may use.
        watch: A context manager that is entered with the model before it is fitted.
        report: Hears how the model scores while it grows, if it can be trained in steps.
    """

    params: Any
    train: Indices
    validation: Indices | None
    seed: int
    rounds: int | None = None
    cut_off: int | None = None
    number: int = 0
    keep_model: bool = False
    predict: Indices | None = None
    all_methods: bool = False
    measure_noise: bool = False
    train_scores: bool = False
    boosting_seconds: float = math.inf
    seconds: float = math.inf
    ending: threading.Event | None = None
    threads: int = 1
    watch: Callable[[Any], AbstractContextManager[Any]] = nullcontext
    report: Report | None = None


class Fitted(NamedTuple):
    model: Any
    rows: Indices  # It was trained on these, which leave out any rows that it stopped on.
    rounds: int | None = None  # The best round of a booster that stopped early.
    cut_off: int | None = None
    derived: Mapping[str, Any] = {}  # Settings that a booster chose for itself.
    seed: int = 0


class Learner(Protocol):
    """Whatever turns parameters and rows into a model. Its methods are pure functions."""

    def fit(self, task: Task, progress: "Progress | None" = None) -> Fitted: ...

    def check(self, params: Any) -> None:
        """Refuse parameters that cannot be meant, before any fit."""

    def keeps_time(self, params: Any) -> bool:
        """Whether such a fit ends by itself after `Task.seconds`."""

    def grows(self, params: Any) -> bool:
        """Whether such a fit may have steps for `Task.report`."""

    def family(self, params: Any, model: Any = None) -> str:
        """Name the kind of model that these parameters give, or gave."""

    def twin(self, params: Any, fitted: Fitted, classes: Any) -> Any:
        """Return an unfitted estimator that learns such a model from classes that are numbered."""

    def unwrapped(self, fitted: Fitted) -> Any:
        """Return the model as its library's own object."""

    def round_limit(self, params: Any) -> int | None:
        """Return the most rounds that a booster which stops early may train for."""

    def without_stopping(
        self, params: Any, rounds: int, derived: Mapping[str, Any] | None, seed: int | None = None
    ) -> dict[str, Any]:
        """Return what to add to `params`, so that a plain `fit` trains for these rounds."""


@dataclass(frozen=True)
class FoldResult:
    score: float
    metrics: dict[str, float] = field(default_factory=dict)  # Empty unless there are several.
    fit_time: float = 0.0
    score_time: float = 0.0
    rounds: int | None = None
    std_error: float | None = None
    train_metrics: dict[str, float] = field(default_factory=dict)
    cut_off: int | None = None
    derived: Mapping[str, Any] = field(default_factory=dict)
    outputs: Any = None  # The predictions for `Task.predict`.
    fitted: Fitted | None = None
    steps: int = 0  # The rounds or epochs that were trained, if `Task.report` followed them.


Fit: TypeAlias = Callable[[Task], FoldResult]
# Runs many tasks, and yields for each its result or the error that it raised.
FitAll: TypeAlias = Callable[[Iterable[Task]], Iterable[FoldResult | Exception]]


def median_rounds(rounds: Sequence[int]) -> int | None:
    return round(statistics.median(rounds)) if rounds else None
