"""Run one task: let the learner fit a fold, then score the model and keep its predictions."""

import contextlib
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from optuna_reshuffle._fitting.data import Data
from optuna_reshuffle._fitting.outputs import Sampling, outputs_of
from optuna_reshuffle._fitting.scoring import Scoring, optional
from optuna_reshuffle._fitting.steps import Progress
from optuna_reshuffle._fitting.task import Fitted, FoldResult, Learner, Task
from optuna_reshuffle._resampling.plan import Plan
from optuna_reshuffle._resampling.schemes import Indices
from optuna_reshuffle._utils.ctrl_c import on_ctrl_c
from optuna_reshuffle._utils.seeds import Stream, derive
from optuna_reshuffle._utils.silence import restoring_filters


class _CtrlC(BaseException):
    """Stands in for KeyboardInterrupt during a fit."""


@contextlib.contextmanager
def _interruptible() -> Iterator[None]:
    """Let Ctrl-C through models that catch KeyboardInterrupt and go on, as an MLP does."""

    def interrupt() -> None:
        raise _CtrlC

    try:
        with on_ctrl_c(interrupt):
            yield
    except _CtrlC as error:
        raise KeyboardInterrupt().with_traceback(error.__traceback__) from None


@dataclass(frozen=True, eq=False)
class Evaluator:
    """All that a worker needs. It knows no study, and a task's result depends on nothing else."""

    learner: Learner
    data: Data
    scoring: Scoring
    plan: Plan
    sampling: Sampling

    def __call__(self, task: Task) -> FoldResult:
        with self.data.settings(), restoring_filters(), _interruptible():
            start = time.perf_counter()
            progress = self._progress(task)
            fitted = self.learner.fit(task, progress)
            if task.validation is None:
                return FoldResult(math.nan, fitted=fitted)
            fit_time = time.perf_counter() - start
            scores = self._scores(fitted, task.validation)
            if not math.isfinite(score := scores[self.scoring.metric]):
                what = f"{self.scoring.description} of {len(task.validation)} validation rows"
                raise ValueError(f"The {what} is {score}.")
            outputs = None
            if task.predict is not None:
                with optional("keep a model's predictions"):
                    outputs = self.outputs(fitted, task.predict, task.all_methods)
            score_time = time.perf_counter() - start - fit_time
            # Under a time budget, slow predictions are not worth making twice.
            measure = task.measure_noise and 20 * score_time < task.boosting_seconds
            return FoldResult(
                score,
                scores if self.scoring.several else {},
                fit_time,
                score_time,
                fitted.rounds,
                self._std_error(fitted, task.validation, task.seed) if measure else None,
                self._scores(fitted, task.train) if task.train_scores else {},
                fitted.cut_off,
                fitted.derived,
                outputs,
                fitted if task.keep_model else None,
                progress.done if progress else 0,
            )

    def outputs(self, fitted: Fitted, rows: Indices, all_methods: bool) -> Any:
        with self.data.settings():
            X = self.data.take(rows, fitted.rows)[0]
            return outputs_of(fitted.model, X, rows, self.sampling.classes, lean=not all_methods)

    def _progress(self, task: Task) -> Progress | None:
        def score(model: Any) -> float | None:
            assert task.validation is not None
            return self.scoring.try_score(model, *self.data.take(task.validation, task.train))

        return Progress(task.report, score) if task.report else None

    def _scores(self, fitted: Fitted, rows: Indices) -> dict[str, float]:
        return self.scoring.scores(fitted.model, *self.data.take(rows, fitted.rows))

    def _std_error(self, fitted: Fitted, validation: Indices, seed: int) -> float | None:
        """Estimate a score's sampling error from how far its two halves disagree."""
        n_classes = self.plan.n_classes(fitted.rows)
        try:
            halves = self.plan.cut(validation, 0.5, derive(seed, Stream.HALVES))
            if any(len(half) < 2 or self.plan.n_classes(half) < n_classes for half in halves):
                return None
            parts = (self.data.take(half, fitted.rows) for half in halves)
            first, second = (self.scoring.score(fitted.model, *part) for part in parts)
        except (ValueError, ZeroDivisionError):  # too few rows or groups for this scorer
            return None
        return abs(first - second) / 2 if math.isfinite(first - second) else None
