"""The interface to a boosting library: how to stop early, and how to switch that off."""

import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from optuna_reshuffle._fitting.rules import Rules
from optuna_reshuffle._fitting.steps import Cutoff, Patience, Progress, checkpoints

Arguments = dict[str, Any]
# Whether to end training, given the rounds so far and the followed metric, or NaN without one.
Ends = Callable[[int, float], bool]

_WARM_UP = 2  # A booster has made most of its progress once rounds times learning rate reach this.
_USUAL_RATE = 0.1  # This learning rate is assumed where none is set.


class Booster(ABC):
    """A model together with the arguments of its `fit`. Methods change both in place."""

    _METRIC: tuple[str, ...]  # the names that choose the stopping metric, the main one first
    _ROUNDS: tuple[str, ...]  # likewise for the number of rounds; the first that is set counts
    _RATE = ("learning_rate", "eta", "shrinkage_rate")
    _DEFAULT_ROUNDS = 100
    THREADS = "n_jobs"  # the parameter that sets its number of threads

    def __init__(self, model: Any, arguments: Arguments, rules: Rules) -> None:
        self.model, self.arguments, self.params = model, arguments, model.get_params()
        self.rules = rules
        self.following = ""  # the name of the native metric that stands for the scorer

    @abstractmethod
    def stops_early(self) -> bool: ...

    @abstractmethod
    def rounds_to_wait(self) -> int:
        """Return after how many rounds without a gain the booster is set to stop."""

    @abstractmethod
    def watch(self, y: Any, X_stop: Any, y_stop: Any, watched: Arguments) -> None:
        """Add the stopping rows. `watched` are the arguments that `fit` would get for them."""

    @abstractmethod
    def fit(self, X: Any, y: Any, ends: Ends | None) -> None: ...

    @abstractmethod
    def best_rounds(self) -> int:
        """Return the rounds that the library's own stopping has kept."""

    @abstractmethod
    def cut_back(self, rounds: int) -> Any:
        """Return the fitted model as it was after this many rounds, until the next call."""

    @abstractmethod
    def fix_rounds(self, rounds: int) -> None:
        """Train for exactly this many rounds."""

    def so_far(self) -> Any:
        """Return the model as it is in the middle of `fit`."""
        raise NotImplementedError

    def train(
        self, X: Any, y: Any, cutoff: Cutoff, progress: Progress | None, ends: Ends | None = None
    ) -> None:
        """Fit until `ends` says so, or without that the `cutoff`. Show the pruner some rounds."""
        progress = progress if self.can_be_led() else None
        due = checkpoints(self.round_limit())

        def after(done: int, value: float) -> bool:
            if progress:
                progress.reach(done, self.so_far() if done in due else None)
            return ends(done, value) if ends else cutoff.after(done)

        self.fit(X, y, after if progress or ends or cutoff else None)

    def round_names(self) -> list[str]:
        return self._set_among(self._ROUNDS) or [self._ROUNDS[0]]

    def round_limit(self) -> int:
        return int(self._value(self._ROUNDS) or self._DEFAULT_ROUNDS)

    def patience(self) -> Patience:
        rate = float(self._value(self._RATE) or _USUAL_RATE)
        return Patience(self.rounds_to_wait(), math.ceil(_WARM_UP / rate))

    def has_own_metric(self) -> bool:
        """Whether the user chose what to stop on."""
        return bool(self._set_among(self._METRIC) or self.arguments.get("eval_metric"))

    def is_plain(self) -> bool:
        """Whether the library's metrics see the predictions and rows that a scorer would."""
        ranks = any(self.arguments.get(name) is not None for name in ("qid", "group", "group_id"))
        return not (ranks or callable(self.params.get("objective")))

    def follow(self, metric: str, scorer: str, y_stop: Any, watched: Arguments) -> Arguments:
        """Stop by this native metric. Return the arguments that make it the scorer's equal."""
        names = [self._METRIC[0], *self._set_among(self._METRIC)]
        self.model.set_params(**dict.fromkeys(names, metric))
        self.arguments.pop("eval_metric", None)
        self.following = metric.partition(":")[0]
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

    def can_be_led(self) -> bool:
        """Whether we can end its training and choose its round, in place of the library."""
        starts = "init_model", "xgb_model"  # with these, the rounds are not counted from 0
        return self.can_cut_back() and all(self.arguments.get(name) is None for name in starts)

    def own_share(self) -> float | None:
        """Return the share of the training rows that the user wants to stop on, if any."""
        return None

    def needs_pilot(self, rounds: int) -> bool:
        """Whether a refit needs settings that only a fit with early stopping can reveal."""
        return False

    def derived(self, fitted: Any) -> dict[str, Any]:
        """Return those settings from a fitted model."""
        return {}

    def adopt(self, settings: Mapping[str, Any]) -> None:  # noqa: B027 (most have nothing to adopt)
        """Take those settings, and ignore any others."""

    def _value(self, names: tuple[str, ...]) -> Any:
        return next((self.params[name] for name in self._set_among(names)), None)

    def _set_among(self, names: tuple[str, ...]) -> list[str]:
        return [name for name in names if self.params.get(name)]


def stoppers(callbacks: Any) -> list[Any]:
    """Return XGBoost's and LightGBM's callbacks for early stopping."""
    xgboost = sys.modules.get("xgboost.callback")
    kind = xgboost.EarlyStopping if xgboost else ()
    return [c for c in callbacks or [] if isinstance(c, kind) or hasattr(c, "stopping_rounds")]


def without_stopping(callbacks: Any) -> list[Any]:
    return [c for c in callbacks or [] if c not in stoppers(callbacks)]
