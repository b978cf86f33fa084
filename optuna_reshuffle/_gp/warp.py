"""Put scores on the scale that the priors assume, with their bad tail compressed."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from optuna_reshuffle._gp.kernels import Array

_FENCE = 3.0  # compress scores this many (best - median) below the median: lower ignores more
_FLOOR = 1e3  # scores this many widths below the knee are all equally bad


@dataclass(frozen=True)
class Warp:
    """Linear above `knee`, logarithmic below: how badly a model diverged is of no interest."""

    knee: float
    width: float
    centre: float = 0.0
    spread: float = 1.0

    @classmethod
    def of(cls, scores: Array) -> "Warp":
        ordered = np.sort(scores)
        median = float(ordered[len(ordered) // 2])
        width = float(ordered[-1]) - median or median - float(ordered[0]) or 1.0
        bare = cls(median - _FENCE * width, width)
        warped = bare.forward(scores)
        return cls(bare.knee, width, float(warped.mean()), float(warped.std()) or 1.0)

    @property
    def unit(self) -> float:
        """The difference between two good scores that one warped unit stands for."""
        return self.width * self.spread

    def forward(self, scores: Array) -> Array:
        with np.errstate(over="ignore"):
            z = np.maximum((scores - self.knee) / self.width, -_FLOOR)
        return (np.where(z < 0, -np.log1p(np.abs(z)), z) - self.centre) / self.spread

    def inverse(self, warped: Any) -> Any:
        z = warped * self.spread + self.centre
        return self.knee + self.width * np.where(z < 0, -np.expm1(-np.minimum(z, 0)), z)
