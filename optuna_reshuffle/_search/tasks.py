"""Report a search's stages and fits to scikit-learn's callbacks, which came with release 1.9."""

import contextlib
import copy
import importlib.util
import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from optuna_reshuffle._fitting.evaluator import Evaluator
from optuna_reshuffle._fitting.task import FoldResult
from optuna_reshuffle._resampling.schemes import Fold, Indices
from optuna_reshuffle._run.problem import Problem

CallbackSupport: Any = type("CallbackSupport", (), {})
if importlib.util.find_spec("sklearn.callback"):
    from sklearn.callback import CallbackSupportMixin, with_callbacks

    CallbackSupport = CallbackSupportMixin

# The names that scikit-learn's own searches give these tasks, by which callbacks know them.
_TRIAL_FIT, _REFIT = "candidate-split-evaluation", "refit-with-best-params"
_IDS = 10**6  # of tasks, for each worker process


def managed(fit: Callable[..., None], search: Any) -> Callable[..., None]:
    """Return `fit`, made to tear down the callbacks if there are any."""
    return with_callbacks(fit) if _has_callbacks(search) else fit


def _has_callbacks(search: Any) -> bool:
    return hasattr(search, "_skl_callbacks")


class Tasks:
    """The tree of tasks of one `fit`. Without callbacks it does nothing."""

    def __init__(self, search: Any, problem: Problem, n_stages: int) -> None:
        self._search, self._problem, self._root = search, problem, None
        if _has_callbacks(search):
            self._root = search._init_callback_context(max_subtasks=n_stages)

    @contextlib.contextmanager
    def whole(self) -> Iterator[None]:
        with self._task(self._root):
            yield

    @contextlib.contextmanager
    def stage(self, name: str | None, n_fits: int | None = 0) -> Iterator[None]:
        """Report a stage, and unless `n_fits` is 0 each of its fits. None is any number."""
        task = None
        if name and self._root:
            task = self._root.subcontext(name, None, n_fits, sequential_subtasks=False)
        with self._task(task), self._fits(None if n_fits == 0 else task):
            yield

    def refits(self) -> contextlib.AbstractContextManager[None]:
        return self._fits(self._root)

    @contextlib.contextmanager
    def _task(self, task: Any) -> Iterator[None]:
        if task is None:
            yield
            return
        data = self._problem.evaluator.data
        seen = _seen(self._search, data.rows.X, data.rows.target, data.metadata)
        task.call_on_fit_task_begin(**seen)
        yield
        task.call_on_fit_task_end(**seen)

    @contextlib.contextmanager
    def _fits(self, parent: Any) -> Iterator[None]:
        plain = self._problem.evaluator
        # With `trial_timeout`, trials are fitted in a process that may be killed inside a hook.
        if parent is not None and (parent is self._root or type(plain) is Evaluator):
            self._problem.evaluator = _Reporting(plain, self._search, parent)
        try:
            yield
        finally:
            self._problem.evaluator = plain


class _Reporting(Evaluator):
    """Makes each fit a task, which the model's own tasks join if it supports callbacks."""

    def __init__(self, evaluator: Evaluator, search: Any, parent: Any) -> None:
        vars(self).update(vars(evaluator))
        self._search, self._parent, self._pid = search, parent, os.getpid()
        self._begun: list[None] = []  # a count that twins share
        self._on_model: list[Callable[[Any], None]] = []

    def _score(self, params: Mapping[str, Any], fold: Fold, seed: int, **wanted: Any) -> FoldResult:
        with self._reported(_TRIAL_FIT, fold[0]) as twin:
            return Evaluator._score(twin, params, fold, seed, **wanted)

    def refit(self, params: Mapping[str, Any], rounds: int | None) -> Any:
        rows = np.arange(self.data.rows.n) if self._refit_rows is None else self._refit_rows
        with self._reported(_REFIT, rows) as twin:
            return Evaluator.refit(twin, params, rounds)

    def _configure(self, params: Mapping[str, Any], seed: int) -> Any:
        model = super()._configure(params, seed)
        if self._on_model:  # only the first: a refit may go on to build a pilot
            self._on_model.pop()(model)
        return model

    @contextlib.contextmanager
    def _reported(self, name: str, rows: Indices) -> Iterator[Evaluator]:
        try:
            task = self._parent.subcontext(name, self._next_id())
        except ValueError:  # more fits than were announced, as after an interruption
            yield self
            return
        seen = _seen(self._search, *self._take(rows, rows))

        def begin(model: Any) -> None:
            stack.callback(task.call_on_fit_task_end, **seen)
            stack.enter_context(task.propagate_callback_context(model))
            task.call_on_fit_task_begin(**seen)

        with contextlib.ExitStack() as stack:
            twin = copy.copy(self)
            twin._on_model = [begin]
            yield twin

    def _next_id(self) -> int | None:
        if self._parent.sequential_subtasks:
            return None
        # Worker processes count on their own copies, so each has its own range.
        self._begun.append(None)
        return (os.getpid() != self._pid) * os.getpid() * _IDS + len(self._begun) - 1


def _seen(search: Any, X: Any, y: Any, metadata: Mapping[str, Any]) -> dict[str, Any]:
    weights = {key: metadata[key] for key in metadata.keys() & {"sample_weight"}}
    return {"estimator": search, "X": X, "y": y, "metadata": weights or None}
