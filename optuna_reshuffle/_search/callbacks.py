"""Report a search's stages and fits to scikit-learn's callbacks, which came with release 1.9."""

import contextlib
import importlib.util
import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from optuna_reshuffle._fitting.data import Data, Part
from optuna_reshuffle._fitting.task import Fit, FoldResult, Task

CallbackSupport: Any = type("CallbackSupport", (), {})
if importlib.util.find_spec("sklearn.callback"):
    from sklearn.callback import CallbackSupportMixin, with_callbacks

    CallbackSupport = CallbackSupportMixin

# The names that scikit-learn's own searches give these fits, by which callbacks know them.
_TRIAL_FIT, _REFIT = "candidate-split-evaluation", "refit-with-best-params"


def managed(fit: Callable[..., None], search: Any) -> Callable[..., None]:
    """Return `fit`, made to tear down the callbacks if there are any."""
    return with_callbacks(fit) if _has_callbacks(search) else fit


def _has_callbacks(search: Any) -> bool:
    return hasattr(search, "_skl_callbacks")


class Reporter:
    """Builds the tree of contexts of one `fit`. Without callbacks it does nothing."""

    def __init__(self, search: Any, data: Data, n_stages: int) -> None:
        self._search, self._data, self._root = search, data, None
        if _has_callbacks(search):
            self._root = search._init_callback_context(max_subtasks=n_stages)

    def whole(self) -> contextlib.AbstractContextManager[None]:
        return (
            self._reported(self._root, self._everything) if self._root else contextlib.nullcontext()
        )

    @contextlib.contextmanager
    def stage(self, name: str, n_fits: int | None = 0) -> Iterator[Callable[[Fit], Fit]]:
        """Report a stage of so many fits, where None is any number. Yield what reports each."""
        if not self._root:
            yield lambda fit: fit
            return
        context, ids = self._root.subcontext(name, None, n_fits, False), itertools.count()
        with self._reported(context, self._everything):
            yield lambda fit: partial(
                self._fit, fit, lambda: context.subcontext(_TRIAL_FIT, next(ids))
            )

    def refits(self, fit: Fit) -> Fit:
        return (
            partial(self._fit, fit, partial(self._root.subcontext, _REFIT)) if self._root else fit
        )

    def _fit(self, fit: Fit, new_context: Callable[[], Any], task: Task) -> FoldResult:
        try:
            context = new_context()
        except ValueError:  # more fits than were announced, as after an interruption
            return fit(task)
        # The report must begin after the model has joined in, or callbacks hear of the fit twice.
        waiting = [self._reported(context, self._data.take(task.train))]

        def watch(model: Any) -> contextlib.AbstractContextManager[None]:
            if waiting:
                stack.enter_context(context.propagate_callback_context(model))
                stack.enter_context(waiting.pop())
            return contextlib.nullcontext()

        with contextlib.ExitStack() as stack:
            try:
                return fit(replace(task, watch=watch))
            finally:
                if waiting:  # it ran in another process, and is reported when it is back
                    stack.enter_context(waiting.pop())

    @property
    def _everything(self) -> Part:
        return self._data.rows.X, self._data.rows.target, dict(self._data.metadata)

    @contextlib.contextmanager
    def _reported(self, context: Any, part: Part) -> Iterator[None]:
        X, y, metadata = part
        weights = {key: metadata[key] for key in metadata.keys() & {"sample_weight"}}
        seen = {"estimator": self._search, "X": X, "y": y, "metadata": weights or None}
        context.call_on_fit_task_begin(**seen)
        try:
            yield
        finally:
            context.call_on_fit_task_end(**seen)
