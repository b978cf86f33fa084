"""Which of a problem's scores are objectives, and which must reach a least value."""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from optuna import Study
from optuna.study import StudyDirection
from sklearn.metrics import get_scorer, get_scorer_names

from optuna_reshuffle._fitting.scoring import neg_predict_time
from optuna_reshuffle._fitting.task import FoldResult
from optuna_reshuffle._utils.checks import check_choice, nearest
from optuna_reshuffle._utils.labels import label

PREDICT_TIME = "neg_predict_time"


@dataclass(frozen=True)
class Goals:
    """By default there is one objective, the evaluator's score, and nothing else.

    Attributes:
        objectives: The names of the objectives, if there are several.
        least: The least value of each constrained score.
        description: Both, as a study remembers them after the first objective.
    """

    objectives: tuple[str, ...] = ()
    least: Mapping[str, float] = field(default_factory=dict)
    description: str = ""

    def __bool__(self) -> bool:
        return bool(self.objectives or self.least)

    def check_directions(self, study: Study) -> None:
        count = len(self.objectives) or 1
        if study.directions in (
            [StudyDirection.MAXIMIZE] * count,
            [StudyDirection.MINIMIZE] * (count == 1),
        ):
            return
        if self.objectives:
            raise ValueError(
                f"This objective returns {', '.join(self.objectives)}. Higher is better for each, "
                f'as in scikit-learn. Use optuna.create_study(directions=["maximize"] * {count}).'
            )
        raise ValueError(
            "ReshufflingObjective returns one score, but the study has several directions. Pass a "
            "list of names as metric."
        )

    def check(self, result: FoldResult) -> None:
        """Refuse a fold that lacks a score. A callable's names are known no sooner."""
        for name in (*self.objectives, *self.least):
            check_choice("score", name, result.metrics)
            if not math.isfinite(value := result.metrics[name]):
                raise ValueError(f"The {name} of the validation rows is {value}.")

    def values(self, results: Sequence[FoldResult], sign: int = 1) -> Any:
        """Return what a trial returns: one number, or a tuple with one for each objective."""
        if self.objectives:
            return tuple(_mean(results, name) for name in self.objectives)
        return sign * math.fsum(result.score for result in results) / len(results)

    def shortfalls(self, results: Sequence[FoldResult]) -> dict[str, float]:
        return {name: least - _mean(results, name) for name, least in self.least.items()}


def read_goals(scoring: Any, metric: Any, constraints: Any) -> tuple[Any, str | None, Goals]:
    """Return `scoring` with every named score, the first objective's name, and the goals."""
    least = _least_values(constraints)
    if listed := isinstance(metric, list | tuple):
        if (
            not metric
            or not all(isinstance(n, str) for n in metric)
            or len({*metric}) < len(metric)
        ):
            raise ValueError(f"metric must be a name or a list of distinct names, got {metric!r}.")
    elif not isinstance(metric, str | None):
        raise TypeError(f"metric must be a name or a list of names, got {metric!r}.")
    elif not least and metric != PREDICT_TIME and not _names_time(scoring):
        return scoring, metric, Goals()
    names = list(metric) if listed else [metric] if metric else []
    if callable(scoring) and names:  # it must return a dict
        if type(scoring) is type(get_scorer("accuracy")):
            raise ValueError(
                f"scoring gives one score, so it needs a name beside {names[0]!r}. Write "
                'scoring={"name": scorer}, and use that name in metric or constraints.'
            )
        if PREDICT_TIME in (*names, *least):
            raise ValueError(f"For {PREDICT_TIME}, scoring must be names or a dict of scorers.")
        return scoring, names[0], _goals(names, least, {})
    scorers = _by_name(scoring, named=bool(names))
    if not names and len(scorers) != 1:
        raise ValueError(
            f"scoring has {len(scorers)} scorers; name what to optimise with metric=, among "
            f"{list(scorers)}."
        )
    first = names[0] if names else next(iter(scorers))
    valid = [*scorers, PREDICT_TIME, *get_scorer_names()]
    for name in (*names, *least):
        if name not in valid:
            raise ValueError(f"Unknown score {name!r}. {nearest(name, valid)}")
        scorers.setdefault(name, name)
    timed = {name: neg_predict_time for name, s in scorers.items() if s == PREDICT_TIME}
    return scorers | timed, first, _goals(names, least, scorers)


def _goals(names: list[str], least: dict[str, float], scorers: Mapping[str, Any]) -> Goals:
    def named(name: str) -> str:
        return name if scorers.get(name, name) == name else f"{name}={label(scorers[name])}"

    others = [f", {named(name)}" for name in names[1:]]
    limits = [f"; {named(name)} >= {value!r}" for name, value in sorted(least.items())]
    return Goals(tuple(names) if others else (), least, "".join(others + limits))


def _names_time(scoring: Any) -> bool:
    return PREDICT_TIME in _by_name(scoring, named=True).values()


def _by_name(scoring: Any, *, named: bool) -> dict[str, Any]:
    if isinstance(scoring, Mapping):
        return dict(scoring)
    if isinstance(scoring, list | tuple | set):
        if not all(isinstance(name, str) for name in scoring):
            raise TypeError("A list of scorers holds names; put callables in a dict.")
        return {name: name for name in (sorted(scoring) if isinstance(scoring, set) else scoring)}
    if isinstance(scoring, str):
        return {scoring: scoring}
    return {} if scoring is None and named else {"score": scoring}


def _least_values(constraints: Any) -> dict[str, float]:
    if not isinstance(constraints, Mapping | None):
        raise TypeError(
            f'constraints must be a dict of least values, such as {{"precision": 0.8}}, got '
            f"{constraints!r}."
        )
    for name, least in (constraints or {}).items():
        if (
            isinstance(least, bool)
            or not isinstance(least, numbers.Real)
            or not math.isfinite(least)
        ):
            raise ValueError(f"The least value of {name!r} must be a finite number, got {least!r}.")
        negated = name in (PREDICT_TIME, *get_scorer_names()) and name.startswith("neg_")
        if negated and float(least) > 0:
            raise ValueError(
                f"{name} is never above 0, so it cannot reach {least}. For at most {least}, ask "
                f"for at least {-least}."
            )
    return {name: float(least) for name, least in (constraints or {}).items()}


def _mean(results: Sequence[FoldResult], name: str) -> float:
    return math.fsum(result.metrics[name] for result in results) / len(results)
