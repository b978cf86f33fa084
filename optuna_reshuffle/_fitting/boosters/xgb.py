"""Early stopping in XGBoost."""

import copy
import math
from typing import Any

import numpy as np

from optuna_reshuffle._fitting.boosters.base import (
    Arguments,
    Booster,
    Ends,
    stoppers,
    without_stopping,
)
from optuna_reshuffle._fitting.delivery import weights_per_query


def _ending(ends: Ends, owner: "XGBoost") -> Any:
    from xgboost.callback import TrainingCallback

    class Ending(TrainingCallback):
        over = False

        def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
            owner.growing = model
            values = (curve[-1] for by_metric in evals_log.values() for curve in by_metric.values())
            self.over = ends(epoch + 1, next(values, math.nan))
            return False  # not yet, so that the library's own stopping sees this round too

        def before_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
            return self.over

    return Ending()


class XGBoost(Booster):
    _METRIC, _ROUNDS = ("eval_metric",), ("n_estimators",)
    _PER_ROW = ("sample_weight", "base_margin")
    _PLAIN = ("reg:", "count:", "multi:", "binary:logistic")  # objectives that predict y itself
    growing: Any = None  # the library's own booster during `fit`

    def stops_early(self) -> bool:
        return bool(
            self.params.get("early_stopping_rounds") or stoppers(self.params.get("callbacks"))
        )

    def rounds_to_wait(self) -> int:
        waits = [getattr(c, "rounds", 0) for c in stoppers(self.params.get("callbacks"))]
        return max([int(self.params.get("early_stopping_rounds") or 1), *waits])

    def has_own_metric(self) -> bool:
        # A callback that sets a metric, a direction or a least gain ties stopping to its metric.
        tied = any(
            c.metric_name or c.maximize is not None or vars(c).get("_min_delta")
            for c in stoppers(self.params.get("callbacks"))
        )
        return tied or super().has_own_metric()

    def is_plain(self) -> bool:
        plain = str(self.params.get("objective")).startswith(self._PLAIN)
        single = np.size(self.params.get("quantile_alpha")) == 1
        return super().is_plain() and plain and single

    def watch(self, y: Any, X_stop: Any, y_stop: Any, watched: Arguments) -> None:
        watched = weights_per_query(watched)
        stop = {f"{k}_eval_set": [watched[k]] for k in watched.keys() & self._PER_ROW}
        stop |= {f"eval_{k}": [watched[k]] for k in watched.keys() & {"qid", "group"}}
        self.arguments |= stop | {"eval_set": [(X_stop, y_stop)]}

    def fit(self, X: Any, y: Any, ends: Ends | None) -> None:
        own = self.model.callbacks
        if ends:
            self.model.set_params(callbacks=[*(own or ()), _ending(ends, self)])
        self.model.fit(X, y, **{"verbose": False} | weights_per_query(self.arguments))
        if ends:
            self.model.callbacks = own  # the model must load without this package

    def so_far(self) -> Any:
        twin = copy.copy(self.model)
        twin._Booster = self.growing  # `load_model` would do, but costs as much as many rounds
        return twin

    def can_be_led(self) -> bool:
        # Its random forests are one round, and refuse callbacks.
        return super().can_be_led() and self.model.get_num_boosting_rounds() > 1

    def best_rounds(self) -> int:
        return int(self.model.best_iteration) + 1

    def cut_back(self, rounds: int) -> Any:
        self.model.get_booster().best_iteration = rounds - 1
        return self.model

    def can_cut_back(self) -> bool:
        # Dropout rescales earlier trees, and a linear model has only its last coefficients.
        dropout = self._set_among(("rate_drop", "one_drop"))
        return self.params.get("booster") not in ("dart", "gblinear") and not dropout

    def fix_rounds(self, rounds: int) -> None:
        callbacks = without_stopping(self.params.get("callbacks")) or None
        self.model.set_params(n_estimators=rounds, early_stopping_rounds=None, callbacks=callbacks)
