"""Go on with a stored study only if its trials still mean what they meant.

A scorer or space can read anything, such as a global dict or a file, and no hash covers that. So
a stored trial is run again. If nothing has changed, that costs one trial.
"""

import contextlib
import functools
import hashlib
import inspect
import itertools
import math
import random
import statistics
from collections.abc import Callable, Iterator, Mapping
from types import CodeType
from typing import Any, NamedTuple

from optuna import Study
from optuna.distributions import BaseDistribution, FloatDistribution

from optuna_reshuffle._fitting.data import fingerprint
from optuna_reshuffle._fitting.models import WITHOUT_EFFECT
from optuna_reshuffle._run.budget import Budget
from optuna_reshuffle._run.costs import seconds_of
from optuna_reshuffle._run.problem import Problem
from optuna_reshuffle._run.trial import replay
from optuna_reshuffle._run.workers import Limits, Workers
from optuna_reshuffle._session.settings import Settings
from optuna_reshuffle._space import finite
from optuna_reshuffle._space.finite import Probe
from optuna_reshuffle._space.space import Space
from optuna_reshuffle._study import study_records
from optuna_reshuffle._study.history import Entry, History
from optuna_reshuffle._study.levelling import share_of
from optuna_reshuffle._utils.checks import warn
from optuna_reshuffle._utils.labels import label
from optuna_reshuffle._utils.silence import silenced

_ROUNDING = 1e-5  # A smaller relative gap between two scores is rounding, as on another processor.
# Below this relative gap a named study only warns, since a new library can cause it.
_UPGRADE = 0.01
_REPLAYS = 3  # A trial that scores differently is replayed this often, to tell chance from change.
_SCATTER = 10  # A gap is a change if it is this many times the range of those replays.
_WITNESSES = 3  # A small gap must show in this many trials, since random fits can tie by chance.
_CHECKING = 0.05  # Under a time budget, the replayed trial should take at most this share of it.
_LARGE = 3  # A gap of this many standard errors needs no further trial to confirm it.
_DEPTH = 8  # Objects are searched this deep for their arguments, since they may form a ring.
_WALKS = 12  # A space function is called this often, to meet most of its branches.


class Naming(NamedTuple):
    """What a study is named after, beyond its data and splits, if the user gives it no name."""

    prefix: str
    estimator: Any
    parts: tuple[Any, ...]
    further: Mapping[str, Any]  # Settings that tell studies apart without changing the name.

    def name(self, problem: Problem) -> str:
        return f"{self.prefix}-{_digest(_content([self.estimator, problem.identity, *self.parts]))}"


def find_study(
    create: Callable[..., Study], settings: Settings, budget: Budget, naming: Naming
) -> Study:
    """Return the study of this very search: the first of `name`, `name-2`, ... that fits it."""
    problem, (_, estimator, parts, further) = budget.problem, naming
    name = naming.name(problem)
    earlier = details(problem.space, {}, estimator, *parts)  # as formats 1 and 2 stored it
    latest, change = details(problem.space, further, estimator, *parts), None
    for count in itertools.count(1):
        study = create(study_name=name if count == 1 else f"{name}-{count}")
        problem = budget.problem.of_study(study, claim=True)
        digest = latest if problem.format > 2 else earlier
        if study_records.details(study) not in (None, digest):
            continue
        history = History.read(study, "ReshufflingSearchCV")
        if _other_effort(budget, history):
            continue
        if not history and change:
            warn(f"Study {name!r} is not resumed, and {study.study_name!r} begins: {change}")
        change = _other_ranges(problem, history)
        if not (change := change or _other_scores(problem, history, 0, settings)):
            break
    if study_records.details(study) is None:
        study_records.write_details(study, digest)
    return study


def check_resumable(study: Study, settings: Settings, budget: Budget) -> None:
    """Refuse a named study that is of another problem. Its ranges may change."""
    problem = budget.problem.of_study(study, claim=True)
    history = History.read(study, "ReshufflingSearchCV")
    if change := _other_effort(budget, history) or _other_scores(
        problem, history, _UPGRADE, settings
    ):
        raise ValueError(
            f"Study {study.study_name!r} cannot be resumed: {change} Undo the change, or use a "
            "new study_name."
        )


def _other_effort(budget: Budget, history: History) -> str | None:
    """Describe a trial that had other rows or fewer rounds than this search would give it."""
    for entry in history:
        if not (entry.complete and entry.record and entry.record.format > 1):
            continue
        if not any(math.isclose(share_of(entry), share) for share in budget.shares):
            return (
                f"trial {entry.number} trained on {share_of(entry):.0%} of a fold's rows, under "
                "another subsample or time_budget."
            )
        if any(entry.record.cut_off) and not budget.timed:
            return f"trial {entry.number} was cut short by a time_budget."
    return None


def _ran(problem: Problem, entry: Entry) -> Probe | None:
    """Return what the space asks for on the way to this trial, or None if it no longer fits."""
    probe = Probe(lambda name, distribution: entry.params[name], entry.number)
    try:
        fits = probe.walk(problem.space) is not None
    except (KeyError, ValueError):
        return None
    return probe if fits and probe.chosen.keys() == entry.params.keys() else None


def _other_ranges(problem: Problem, history: History) -> str | None:
    if problem.space.function:  # the name covers any other space
        for entry in history.where(lambda entry: entry.complete and entry.record):
            probe = _ran(problem, entry)
            if probe is None or probe.asked != entry.trial.distributions:
                return f"the space is not the one from which trial {entry.number} was drawn."
    return None


def _other_scores(
    problem: Problem, history: History, forgiven: float, settings: Settings
) -> str | None:
    """Describe how the stored scores differ from today's, if they do."""
    scored = history.where(lambda entry: entry.complete and entry.record)
    # The best trial first: it is the likely result, and poor ones often score alike anyhow.
    ranked = sorted(scored, key=lambda entry: -entry.score)
    if budget := settings.time_budget:  # of those that it can afford, and otherwise the quickest
        ranked.sort(
            key=lambda entry: max(seconds_of(entry, entry.n_folds) or 0, _CHECKING * budget)
        )
    errors = [e.record.std_error for e in ranked if e.record and e.record.std_error]
    large = _LARGE * statistics.median(errors) if errors else math.inf
    change = None
    for entry in itertools.islice((e for e in ranked if _ran(problem, e)), _WITNESSES):
        try:
            now = _new_score(
                problem.of_trial(entry.trial), entry, settings.trial_timeout or math.inf
            )
        except TimeoutError:  # a lower trial_timeout says nothing about the scores
            return None
        except Exception as error:
            return f"trial {entry.number} succeeded, but now fails with {error!r}."
        if now is not None:
            change = change or (
                f"trial {entry.number} scored {entry.value:.6g}, but now scores {now:.6g} on the "
                "same rows. The scorer, the estimator or something that they read has changed."
            )
        if now is None or math.isclose(now, entry.value, rel_tol=forgiven):
            if change:
                warn(f"The study is resumed, as the difference is small, although {change}")
            return None
        if abs(now - entry.value) > large:
            break
    return change


def _new_score(problem: Problem, entry: Entry, timeout: float) -> float | None:
    """Return a trial's score, if it differs from the stored one by more than chance explains."""
    scores = []
    for _ in range(_REPLAYS):
        with (
            Workers(problem.evaluator, 1, timeout=timeout) as workers,
            silenced(),
        ):
            fit = functools.partial(workers.run, limits=Limits(timeout=timeout))
            scores.append(replay(problem, entry.trial, fit))
        gap = abs(scores[-1] - entry.value)
        if gap <= max(_ROUNDING * abs(entry.value), _SCATTER * (max(scores) - min(scores))):
            return None
    return statistics.fmean(scores)


def _digest(content: Any) -> str:
    return hashlib.sha256(repr(content).encode("utf-8", "surrogatepass")).hexdigest()[:12]


def _content(value: Any) -> Any:
    """Look inside functions and estimators, whose labels stay the same when they are edited."""
    if isinstance(value, Mapping):
        return sorted((label(key), _content(item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return [_content(item) for item in value]
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, _content(value.co_consts)
    if isinstance(value, functools.partial):
        return _content([value.func, value.args, value.keywords])
    if inspect.isfunction(value):
        outside = inspect.getclosurevars(value)
        # Only constants: a list or counter that the function fills would rename every run.
        constants = {
            name: item
            for name, item in {**outside.globals, **outside.nonlocals}.items()
            if isinstance(item, int | float | str | tuple)
        }
        return _content([value.__code__, value.__defaults__, value.__kwdefaults__, constants])
    if inspect.isclass(value):
        return label(value)
    if hasattr(value, "get_params"):
        params = value.get_params(deep=False)
        return type(value).__name__, _content(
            {k: params[k] for k in params.keys() - WITHOUT_EFFECT}
        )
    if len(getattr(value, "shape", ())) and value.shape[0]:
        return fingerprint(value)
    wrapped = [item for item in getattr(value, "__dict__", {}).values() if inspect.isfunction(item)]
    return label(value), _content(wrapped)  # a scorer wraps its metric


def details(space: Space, further: Mapping[str, Any], *parts: Any) -> str:
    """A digest of what the name cannot show, and must not, or stored studies would be lost.

    That is the `further` settings, the arguments of objects whose label hides them, and what a
    space function does.
    """
    walks = list(_walks(space)) if space.function else []
    found = _content(walks), list(_arguments([parts, walks], _DEPTH)), *_content(further)
    return _digest(found)


def _walks(space: Space) -> Iterator[Any]:
    rng = random.Random(0)

    def choose(name: str, distribution: BaseDistribution) -> Any:
        if count := finite.size(distribution):
            return finite.value_at(distribution, int(rng.random() * count))
        assert isinstance(distribution, FloatDistribution)
        return distribution.low + rng.random() * (distribution.high - distribution.low)

    for _ in range(_WALKS):
        probe = finite.Probe(choose)
        with contextlib.suppress(Exception):  # a function that needs a real trial
            yield probe.walk(space)
        yield {name: sorted(map(repr, vars(d).values())) for name, d in probe.asked.items()}


def _arguments(value: Any, depth: int) -> Iterator[Any]:
    """Yield what the objects within a value were built with. Their other state changes with use."""
    inner: list[Any] = []
    if isinstance(value, Mapping):
        inner = [value[key] for key in sorted(value, key=label)]
    elif isinstance(value, list | tuple):
        inner = list(value)
    elif isinstance(value, functools.partial):
        inner = [value.func, value.args, value.keywords]
    elif inspect.ismethod(value):
        yield _content(value.__func__)
        inner = [value.__self__]
    elif inspect.isclass(value) or inspect.isroutine(value) or hasattr(value, "ppf"):
        return
    elif hasattr(value, "get_params"):
        params = value.get_params(deep=False)
        inner = [params[key] for key in sorted(params.keys() - WITHOUT_EFFECT)]
    elif depth and hasattr(value, "__dict__") and inspect.isfunction(type(value).__init__):
        state = {key.lstrip("_"): item for key, item in vars(value).items()}
        for name in inspect.signature(type(value).__init__).parameters:
            # Not a list or dict, which may be a log that the object fills.
            if name in state.keys() - WITHOUT_EFFECT and not isinstance(
                state[name], list | dict | set
            ):
                yield name, _content(state[name])
                yield from _arguments(state[name], depth - 1)
    for item in inner:
        if not isinstance(item, int | float | str):
            yield from _arguments(item, depth)
