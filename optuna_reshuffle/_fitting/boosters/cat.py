"""Early stopping in CatBoost."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from optuna_reshuffle._fitting.boosters.base import Arguments, Booster


class CatBoost(Booster):
    _METRIC = ("eval_metric",)
    _PATIENCE = ("early_stopping_rounds", "od_wait", "od_pval")
    _ROUNDS = ("iterations", "n_estimators", "num_boost_round", "num_trees")
    _DEFAULT_ROUNDS = 1000
    _FEW_ROUNDS = 200  # below this, CatBoost changes the defaults of the two settings that follow
    _DERIVED = ("max_ctr_complexity", "leaf_estimation_iterations")
    _PLAIN = ("Logloss", "MultiClass", "RMSE", "MAE", "MAPE", "Quantile", "Huber", "LogCosh", "Lq")
    _CLASS_WEIGHTS = ("class_weights", "auto_class_weights", "scale_pos_weight")
    _COLUMNS = ("cat_features", "text_features", "embedding_features")
    _PER_ROW = ("baseline", "group_id", "group_weight", "subgroup_id")

    def stops_early(self) -> bool:
        patient = self._set_among(self._PATIENCE) or self.arguments.get("early_stopping_rounds")
        keeps_best = self.arguments.get("use_best_model") or self.params.get("use_best_model")
        otherwise = keeps_best or self.params.get("od_type") == "Iter" or self.own_share()
        return bool(patient or (otherwise and not self.first_format))

    def own_share(self) -> float | None:
        return self.params.get("eval_fraction") or None

    def can_follow(self) -> bool:
        loss = self.params.get("loss_function") or self.params.get("objective") or "RMSE"
        return super().can_follow() and str(loss).partition(":")[0] in self._PLAIN

    def follow(self, metric: str, scorer: str, y_stop: Any, watched: Arguments) -> Arguments:
        by_class = self.params.get("class_weights")
        order = list(by_class if isinstance(by_class, dict) else self.params.get("class_names", []))
        if metric in ("F1", "PRAUC") and order != sorted(order):  # the positive class is another
            return watched
        options = ["hints=skip_train~true"]
        weights = self.arguments.get("sample_weight")
        # CatBoost refuses the option where there are no weights.
        if weights is not None and np.ptp(np.asarray(weights)) and "AUC" in metric:
            options.append("use_weights=true")
        elif weights is None and any(
            self.params[name] != "None" for name in self._set_among(self._CLASS_WEIGHTS)
        ):
            options.append("use_weights=false")
        metric += (";" if ":" in metric else ":") + ";".join(options)
        return super().follow(metric, scorer, y_stop, watched)

    def fit(self, X: Any, y: Any, X_stop: Any, y_stop: Any, watched: Arguments) -> None:
        from catboost import Pool

        settings = self.params | self.arguments
        stop = {name: settings.get(name) for name in self._COLUMNS}
        stop |= {name: watched.get(name) for name in self._PER_ROW}
        pool = Pool(X_stop, y_stop, weight=watched.get("sample_weight"), **stop)
        self._cut_no_rows()
        arguments = self.arguments | {"eval_set": pool}
        if self.cutoff and self.params.get("task_type") != "GPU":  # which takes no callbacks
            go_on = SimpleNamespace(after_iteration=lambda at: not self.cutoff.after(at.iteration))
            arguments["callbacks"] = [*(arguments.get("callbacks") or ()), go_on]
        self.model.fit(X, y, **arguments)

    def best_rounds(self) -> int:
        return int(self.model.tree_count_)

    def curve(self) -> list[float]:
        by_metric = self.model.evals_result_["validation"]
        name = self.model.get_params()["eval_metric"].partition(":")[0]
        return next(list(values) for key, values in by_metric.items() if key.startswith(name))

    def fix_rounds(self, rounds: int) -> None:
        names = self._set_among(self._ROUNDS) or ["iterations"]
        self.model.set_params(**dict.fromkeys(names, rounds))
        self._cut_no_rows()
        if self.params.get("use_best_model"):
            self.model.set_params(use_best_model=False)
        if self.arguments.get("use_best_model"):
            self.arguments["use_best_model"] = False

    def needs_pilot(self, rounds: int) -> bool:
        # An unset learning rate is derived from the number of rounds too, which a refit changes.
        few = rounds < self._FEW_ROUNDS <= self.round_limit()
        return few or not self._set_among(("learning_rate", "eta"))

    def adopt(self, pilot: Any) -> None:
        used = pilot.get_all_params()
        self.model.set_params(**{name: used[name] for name in self._DERIVED if name in used})
        if not self._set_among(("learning_rate", "eta")):
            self.model.set_params(learning_rate=pilot.learning_rate_)

    def _cut_no_rows(self) -> None:
        if self.own_share():  # its own cut knows neither groups nor time
            self.model.set_params(eval_fraction=0)
