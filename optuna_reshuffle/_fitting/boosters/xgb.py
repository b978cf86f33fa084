"""Early stopping in XGBoost."""

from typing import Any

import numpy as np

from optuna_reshuffle._fitting.boosters.base import Arguments, Booster, stoppers, without_stopping
from optuna_reshuffle._fitting.boosters.cutoff import Cutoff
from optuna_reshuffle._fitting.queries import weights_per_query


def _cut_off(cutoff: Cutoff) -> Any:
    from xgboost.callback import TrainingCallback

    class CutOff(TrainingCallback):
        # Before a round, so that early stopping has seen the last.
        def before_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
            return cutoff.after(epoch)

    return CutOff()


class XGBoost(Booster):
    _METRIC, _ROUNDS = ("eval_metric",), ("n_estimators",)
    _PER_ROW = ("sample_weight", "base_margin")
    _PLAIN = ("reg:", "count:", "multi:", "binary:logistic")  # objectives that predict y itself

    def stops_early(self) -> bool:
        return bool(
            self.params.get("early_stopping_rounds") or stoppers(self.params.get("callbacks"))
        )

    def can_follow(self) -> bool:
        # A callback's direction or least gain is meant for the metric that the user expects.
        tied = any(
            c.metric_name or c.maximize is not None or vars(c).get("_min_delta")
            for c in stoppers(self.params.get("callbacks"))
        )
        plain = str(self.params.get("objective")).startswith(self._PLAIN)
        single = np.size(self.params.get("quantile_alpha")) == 1
        return super().can_follow() and plain and single and not tied

    def fit(self, X: Any, y: Any, X_stop: Any, y_stop: Any, watched: Arguments) -> None:
        watched = weights_per_query(watched)
        stop = {f"{k}_eval_set": [watched[k]] for k in watched.keys() & self._PER_ROW}
        stop |= {f"eval_{k}": [watched[k]] for k in watched.keys() & {"qid", "group"}}
        arguments = {"verbose": False} | weights_per_query(self.arguments) | stop
        own = self.params.get("callbacks")
        if self.cutoff:
            self.model.set_params(callbacks=[*(own or ()), _cut_off(self.cutoff)])
        self.model.fit(X, y, **arguments | {"eval_set": [(X_stop, y_stop)]})
        if self.cutoff:
            self.model.callbacks = own  # the model must load without this package

    def best_rounds(self) -> int:
        return int(self.model.best_iteration) + 1

    def can_cut_back(self) -> bool:
        # Dropout rescales earlier trees, and a linear model has only its last coefficients.
        dropout = self._set_among(("rate_drop", "one_drop"))
        return self.params.get("booster") not in ("dart", "gblinear") and not dropout

    def fix_rounds(self, rounds: int) -> None:
        callbacks = without_stopping(self.params.get("callbacks")) or None
        self.model.set_params(n_estimators=rounds, early_stopping_rounds=None, callbacks=callbacks)
