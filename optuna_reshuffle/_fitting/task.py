"""Scoring parameters on a fold, as seen by those who do not care how it is done."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from optuna_reshuffle._resampling.schemes import Fold, Indices


@dataclass(frozen=True)
class FoldResult:
    score: float
    metrics: dict[str, float] = field(default_factory=dict)  # empty unless there are several
    fit_time: float = 0.0
    score_time: float = 0.0
    rounds: int | None = None
    std_error: float | None = None
    outputs: Any = None  # the model's predictions, if they were asked for
    fitted: tuple[Any, Indices | None] | None = None  # likewise the model, and a kernel's columns
    train_metrics: dict[str, float] = field(default_factory=dict)  # by scorer, if asked for
    cut_off: int | None = None  # the rounds after which a booster's time was up
    derived: dict[str, Any] = field(default_factory=dict)  # settings that a booster chose itself


Evaluate: TypeAlias = Callable[[Mapping[str, Any], Fold, int], FoldResult]  # the int is a seed


def median_rounds(rounds: Sequence[int]) -> int | None:
    return round(statistics.median(rounds)) if rounds else None
