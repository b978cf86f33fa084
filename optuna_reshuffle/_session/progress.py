"""The progress bar, and Optuna's log."""

import contextlib
import math
import time
from collections.abc import Iterator
from typing import Any, Self

import optuna
from tqdm.auto import tqdm

from optuna_reshuffle._study.history import History
from optuna_reshuffle._summary.scale import Scale
from optuna_reshuffle._utils.background import every
from optuna_reshuffle._utils.shared import Shared
from optuna_reshuffle._winner.ranking import choose

_ESTIMATING = 0.03  # This share of the time goes to keeping the estimated score fresh.
_TICK_SECONDS = 1  # The bar is redrawn this often during a long fit.
_BY_TRIALS = (
    "{desc}: {percentage:3.0f}%|{bar}| {n_fmt}/{total_fmt} trials, {remaining} left{postfix}"
)
_BY_CLOCK = "{desc}: {percentage:3.0f}%|{bar}|{postfix}"


class Progress:
    """Shows the stage, the time left and the winner's estimated score, if `verbose`.

    With `seconds`, the bar fills from `start` by the clock, and otherwise by trials. Without
    `of_winner`, `predict` will use another model, so no score is shown until `stage` gets one.
    """

    def __init__(
        self, verbose: int, start: float, seconds: float | None, of_winner: bool, scale: Scale
    ) -> None:
        self._scale = scale
        self._start, self._seconds, self._trials = start, seconds, 0
        self._estimate, self._next_estimate = "", 0.0 if of_winner else math.inf
        form = _BY_CLOCK if seconds else _BY_TRIALS
        self._bar = tqdm(desc="search", total=seconds, disable=not verbose, bar_format=form)
        self._stack = contextlib.ExitStack()
        self._stage, self._since = "search", time.monotonic()
        self.seconds = {"preparing": self._since - start}  # By stage, of those that have ended.

    def __enter__(self) -> Self:
        self._stack.enter_context(self._bar)
        if not self._bar.disable:
            self._stack.callback(self._draw)
            self._stack.enter_context(every(_TICK_SECONDS, self._draw))
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.close()

    def follow(self, total: int | None, study: optuna.Study, trial: object = None) -> None:
        """Show a running search of `total` trials."""
        if self._bar.disable:
            return
        self._trials = len(History.of(study).where(lambda e: e.complete or e.pruned or e.failed))
        if not self._seconds:
            self._bar.total = total and max(total, self._trials)
        if (now := time.monotonic()) >= self._next_estimate:
            with contextlib.suppress(ValueError):  # nothing has a score yet
                best = choose(History.read(study, "ReshufflingSearchCV"))
                self._estimate = f"estimate: {self._scale.said(best.score, best.std_error)}"
            self._next_estimate = now + (time.monotonic() - now) / _ESTIMATING
        self._draw()

    def stage(self, name: str, result: Any = None) -> None:
        """Begin a stage. `result` has the latest `score` and `std_error`."""
        self.seconds[self._stage] = (
            self.seconds.get(self._stage, 0) + time.monotonic() - self._since
        )
        self._stage, self._since = name, time.monotonic()
        if not self._bar.disable:
            if result is not None:
                self._estimate = f"estimate: {self._scale.said(result.score, result.std_error)}"
            self._bar.set_description_str(name, refresh=False)
            self._draw()
            self._bar.refresh()

    def _draw(self) -> None:
        done, parts = float(self._trials), [self._estimate]
        if self._seconds:
            done = min(time.monotonic() - self._start, self._seconds)
            parts[:0] = f"{self._trials} trials", f"{self._seconds - done:.0f} s left"
        self._bar.set_postfix_str(", ".join(filter(None, parts)), refresh=False)
        self._bar.update((done if self._seconds else int(done)) - self._bar.n)


@Shared
@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """Optuna logs every trial, which a scikit-learn estimator does only on request."""
    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(max(before, optuna.logging.ERROR))
    yield
    optuna.logging.set_verbosity(before)
