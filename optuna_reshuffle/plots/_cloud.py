"""The cloud of trials' scores, with a marker for each way in which a trial can end."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from optuna_reshuffle._gp.model import Warp
from optuna_reshuffle._study import records
from optuna_reshuffle._study.history import Entry, History
from optuna_reshuffle.plots._drawing import GREY, GRID, ORANGE, PINK, YELLOW, go, markers, text
from optuna_reshuffle.plots._words import is_infeasible

_STYLES = {
    "Trial": ("circle", GREY),
    "On a subsample": ("circle-open", GREY),
    "Off the scale": ("triangle", GREY),
    "Infeasible": ("square-open", ORANGE),
    "Pruned": ("diamond-open", YELLOW),
    "Failed": ("x", PINK),
}


class ScoreScale:
    """An axis for scores and the `visible` values. Diverged trials lie in a strip at its end."""

    def __init__(self, trials: History, visible: ArrayLike) -> None:
        sign, scores = trials.sign, trials.scored().scores
        partial = [e.observed for e in trials if e.pruned and math.isfinite(e.observed)]
        seen, others = np.append(scores, partial), sign * np.asarray(visible, dtype=float)
        self._sign = sign
        self._worst = float(others.min(initial=seen[seen >= Warp.of(seen).knee].min()))
        best = float(others.max(initial=seen.max()))
        self._pad = 0.05 * (best - self._worst or abs(best) or 1)
        self._end = sign * (self._worst - 2.5 * self._pad)
        self.range = sorted([self._end, sign * (best + self._pad)])

    def cloud(self, x: ArrayLike, trials: Sequence[Entry]) -> list[go.Scatter]:
        """Return the trials as markers. Those without a place on the axis lie at its end."""
        scores = np.array([trial.observed for trial in trials])
        placed = (self._worst <= scores) & (scores < math.inf)
        drawn = self._sign * np.where(placed, scores, self._worst - 1.5 * self._pad)
        kinds = np.array([self._kind(*pair) for pair in zip(trials, placed, strict=True)])
        triangle = "triangle-down" if self._sign > 0 else "triangle-up"
        return [
            markers(
                np.asarray(x)[which],
                drawn[which],
                kind,
                colour,
                7 if len(trials) < 200 else 4,
                symbol.replace("triangle", triangle),
                text=[_hover(trials[int(i)], kind) for i in which],
                hovertemplate="Trial %{text}<extra></extra>",
            )
            for kind, (symbol, colour) in _STYLES.items()
            if len(which := np.flatnonzero(kinds == kind))
        ]

    def strip(self, trials: Sequence[Entry]) -> list[dict[str, Any]]:
        """Return a shape that sets the axis's end apart, if trials lie there."""
        if all(self._worst <= trial.observed < math.inf for trial in trials):
            return []
        ends = {"y0": self._end, "y1": self._sign * (self._worst - 0.5 * self._pad)}
        across = {"xref": "paper", "x0": 0, "x1": 1, "layer": "below", "line": {"width": 0}}
        return [{"type": "rect", "fillcolor": GRID, **ends, **across}]

    def _kind(self, trial: Entry, placed: bool) -> str:
        if not trial.complete:
            return "Pruned" if trial.pruned else "Failed"
        if is_infeasible(trial):
            return "Infeasible"
        if not placed:
            return "Off the scale"
        return "On a subsample" if records.train_share(trial.trial) < 1 else "Trial"


def _hover(trial: Entry, kind: str) -> str:
    if trial.complete:
        share = records.train_share(trial.trial)
        return f"{trial.number}: {trial.value:.5g}" + f", on {share:.2g} of the rows" * (share < 1)
    words = f"{trial.number}: {kind.lower()}"
    if math.isfinite(trial.observed):
        words += f" at {trial.sign * trial.observed:.5g}, after fold {trial.n_folds}"
    reason = "Out of time" if records.out_of_time(trial.trial) else records.failure(trial.trial)
    return words + (f"<br>{text(reason, 80)}" if reason else "")
