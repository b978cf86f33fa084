"""What finished trials say, as arrays, and the observations that a GP makes of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._gp.model import Observations
from optuna_reshuffle._gp.warp import Warp
from optuna_reshuffle._resampling.schemes import encode
from optuna_reshuffle._study.history import Entry
from optuna_reshuffle._utils.units import root_mean_square

_HUGE = 1e300  # counts as infinite: differences from it could overflow


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Equal and hashable by content, so that a cached fit is found without preparing its data."""

    x: Array  # (n, D)
    owner: NDArray[np.intp]  # (D,)
    facts: Array  # (5, n): score, whether pruned, split, folds, and one fold's noise or NaN

    @classmethod
    def of(cls, entries: Sequence[Entry], x: Array, owner: NDArray[np.intp]) -> "Outcomes":
        splits: dict[object, int] = {}
        facts = [
            [e.observed for e in entries],
            [e.pruned for e in entries],
            # Scores that begin with the same folds share their luck.
            [splits.setdefault(e.record.fold_key if e.record else e, len(splits)) for e in entries],
            [e.n_folds for e in entries],
            [_fold_noise(e) if e.record else math.nan for e in entries],
        ]
        return cls(x, owner, np.array(facts, dtype=float))

    def only(self, rows: NDArray[np.intp]) -> "Outcomes":
        if len(rows) == len(self.x):
            return self
        facts = self.facts[:, rows]
        if rows[-1] >= len(rows):  # number the splits as if the trials between had never been
            facts[2] = encode(facts[2])
        return Outcomes(self.x[rows], self.owner, facts)

    @cached_property
    def warped(self) -> tuple[Observations, Warp]:
        raw, pruned, split, folds, noises = self.facts
        finite, pruned = np.abs(raw) < _HUGE, pruned > 0
        known = raw[finite] if finite.any() else np.zeros(1)
        values = np.clip(raw, known.min(), known.max())  # a failure counts as the worst score
        if pruned.any():  # whatever a pruned trial scored, it must not attract the search
            whole = values[finite & ~pruned]
            values[pruned] = np.minimum(values[pruned], np.median(whole if whole.size else known))
        warp = Warp.of(values)
        y = warp.forward(values)
        if not finite.all() and np.ptp(known) == 0:  # there was no worse score to borrow
            y = np.where(finite, 0.5, np.sign(raw) * 1.5)
        # Noise matters among the good scores; bad models are often much noisier or much quieter.
        measured = noises[(values >= warp.knee) & ~np.isnan(noises)]
        noise = min(root_mean_square(measured) / warp.unit, 4) ** 2 if len(measured) >= 3 else 0
        prior = min(noise, 10.0) if noise > 1e-6 else None
        return Observations(self.x, y, self.owner, split.astype(np.intp), folds, prior), warp

    @cached_property
    def _content(self) -> tuple[bytes, ...]:
        return self.x.tobytes(), self.owner.tobytes(), self.facts.tobytes()

    def __hash__(self) -> int:
        return hash(self._content)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Outcomes) and self._content == other._content


def _fold_noise(entry: Entry) -> float:
    """Return the standard deviation of one fold's score, if the trial measured it."""
    r = entry.record
    if not r or r.std_error is None or not r.traits.samples_rows or entry.observed == -math.inf:
        return math.nan
    # The data set's own sampling error is common to all trials, and so is not their noise.
    return r.std_error * math.sqrt(r.n_folds * r.n_train / (r.n_train + r.n_validation))
