"""What a boosting library must tell us to stop early, and to stop no more."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from optuna_reshuffle._fitting.boosters.cutoff import Cutoff

Arguments = dict[str, Any]


class Booster(ABC):
    """A model together with the arguments of its `fit`. Methods change both in place."""

    _METRIC: tuple[str, ...]  # the names that choose the stopping metric, the main one first
    _ROUNDS: tuple[str, ...]  # likewise for the number of rounds; the first that is set counts
    _DEFAULT_ROUNDS = 100

    def __init__(self, model: Any, arguments: Arguments, first_format: bool) -> None:
        self.model, self.arguments, self.params = model, arguments, model.get_params()
        self.first_format, self.following, self.cutoff = first_format, False, Cutoff()

    @abstractmethod
    def stops_early(self) -> bool: ...

    @abstractmethod
    def fit(self, X: Any, y: Any, X_stop: Any, y_stop: Any, watched: Arguments) -> None:
        """Fit and stop; `watched` are the arguments that `fit` would get for the stopping rows."""

    @abstractmethod
    def best_rounds(self) -> int: ...

    @abstractmethod
    def fix_rounds(self, rounds: int) -> None:
        """Train for exactly this many rounds."""

    def round_limit(self) -> int:
        names = self._set_among(self._ROUNDS)
        return int(self.params[names[0]]) if names else self._DEFAULT_ROUNDS

    def can_follow(self) -> bool:
        """Whether the user left the metric open, and the booster sees what a scorer would."""
        ranks = any(self.arguments.get(name) is not None for name in ("qid", "group", "group_id"))
        chosen = self._set_among(self._METRIC) or self.arguments.get("eval_metric")
        return not (ranks or chosen or callable(self.params.get("objective")))

    def follow(self, metric: str, scorer: str, y_stop: Any, watched: Arguments) -> Arguments:
        """Stop by this native metric. Return the arguments that make it the scorer's equal."""
        self.model.set_params(**{self._METRIC[0]: metric})
        self.following = True
        if scorer != "balanced_accuracy" or "error" not in metric:
            return watched
        codes = np.unique(np.ravel(y_stop), return_inverse=True)[1]
        weights = np.asarray(watched.get("sample_weight", np.ones(len(codes))), dtype=float)
        totals = np.bincount(codes, weights)
        return watched | {"sample_weight": weights / np.where(totals, totals, 1)[codes]}

    def curve(self) -> list[float]:
        """Return the followed metric of each round."""
        [by_metric] = self.model.evals_result_.values()
        return list(next(iter(by_metric.values())))

    def can_cut_back(self) -> bool:
        """Whether the stopped model predicts as if it had been trained for its best rounds."""
        return True

    def own_share(self) -> float | None:
        """Return the share of the training rows that the user wants to stop on, if any."""
        return None

    def needs_pilot(self, rounds: int) -> bool:
        """Whether a refit needs settings that only a fit with early stopping can reveal."""
        return False

    def adopt(self, pilot: Any) -> None:  # noqa: B027 (most boosters have nothing to adopt)
        """Take those settings from a fitted model."""

    def _set_among(self, names: tuple[str, ...]) -> list[str]:
        return [name for name in names if self.params.get(name)]


def stoppers(callbacks: Any) -> list[Any]:
    return [c for c in callbacks or [] if "EarlyStopping" in type(c).__name__]


def without_stopping(callbacks: Any) -> list[Any]:
    return [c for c in callbacks or [] if c not in stoppers(callbacks)]
