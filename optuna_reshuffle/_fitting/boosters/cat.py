"""Early stopping in CatBoost."""

import copy
import math
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np

from optuna_reshuffle._fitting.boosters.base import Arguments, Booster, Ends
from optuna_reshuffle._fitting.steps import Cutoff, Progress, checkpoints


class CatBoost(Booster):
    THREADS = "thread_count"
    _METRIC = ("eval_metric",)
    _PATIENCE = ("early_stopping_rounds", "od_wait", "od_pval")
    _ROUNDS = ("iterations", "n_estimators", "num_boost_round", "num_trees")
    _DEFAULT_ROUNDS = 1000
    _DEFAULT_WAIT = 20
    _AHEAD = 0.22  # The short fit for the pruner has at most this share of the rounds.
    _AHEAD_IF_STOPPING = 32  # With early stopping it has this many, as the real fit may be short.
    _FEW_ROUNDS = 200  # below this, CatBoost changes the defaults of the two settings that follow
    _DERIVED = ("max_ctr_complexity", "leaf_estimation_iterations")
    _PLAIN = ("Logloss", "MultiClass", "RMSE", "MAE", "MAPE", "Quantile", "Huber", "LogCosh", "Lq")
    _OFF = (("early_stopping_rounds", None), ("od_wait", None), ("od_pval", 0))
    _CLASS_WEIGHTS = ("class_weights", "auto_class_weights", "scale_pos_weight")
    _COLUMNS = ("cat_features", "text_features", "embedding_features")
    _PER_ROW = ("baseline", "group_id", "group_weight", "subgroup_id")

    def stops_early(self) -> bool:
        patient = self._set_among(self._PATIENCE) or self.arguments.get("early_stopping_rounds")
        keeps_best = self.arguments.get("use_best_model") or self.params.get("use_best_model")
        otherwise = keeps_best or self.params.get("od_type") == "Iter" or self.own_share()
        return bool(patient or (otherwise and self.rules.reads_every_switch))

    def rounds_to_wait(self) -> int:
        given = self.arguments.get("early_stopping_rounds") or self._value(self._PATIENCE[:2])
        detects = self._set_among(("od_type", "od_pval"))
        return int(given or (self._DEFAULT_WAIT if detects else self.round_limit()))

    def own_share(self) -> float | None:
        return self.params.get("eval_fraction") or None

    def is_plain(self) -> bool:
        loss = self.params.get("loss_function") or self.params.get("objective") or "RMSE"
        # Its metrics take the product of class and sample weights, or neither.
        mixed = self._weighs_classes() and self.arguments.get("sample_weight") is not None
        plain = str(loss).partition(":")[0] in self._PLAIN
        return super().is_plain() and plain and not (mixed and self.rules.follows_exactly)

    def can_be_led(self) -> bool:
        return super().can_be_led() and self._takes_callbacks()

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
        elif weights is None and self._weighs_classes():
            options.append("use_weights=false")
        metric += (";" if ":" in metric else ":") + ";".join(options)
        return super().follow(metric, scorer, y_stop, watched)

    def watch(self, y: Any, X_stop: Any, y_stop: Any, watched: Arguments) -> None:
        from catboost import Pool

        settings = self.params | self.arguments
        stop = {name: settings.get(name) for name in self._COLUMNS}
        stop |= {name: watched.get(name) for name in self._PER_ROW}
        pool = Pool(X_stop, y_stop, weight=watched.get("sample_weight"), **stop)
        self._cut_no_rows()
        self.arguments["eval_set"] = pool

    def fit(self, X: Any, y: Any, ends: Ends | None) -> None:
        arguments = dict(self.arguments)
        if ends and self._takes_callbacks():

            def go_on(at: Any) -> bool:
                value = self._followed(at.metrics)[-1] if self.following else math.nan
                return not ends(at.iteration, value)

            callback = SimpleNamespace(after_iteration=go_on)
            arguments["callbacks"] = [*(arguments.get("callbacks") or ()), callback]
        self.model.fit(X, y, **arguments)

    def train(
        self, X: Any, y: Any, cutoff: Cutoff, progress: Progress | None, ends: Ends | None = None
    ) -> None:
        """CatBoost hides its model while it trains, so the pruner is shown a short fit ahead."""
        most = self._AHEAD_IF_STOPPING if self.stops_early() else self.round_limit() * self._AHEAD
        due = [done for done in checkpoints(self.round_limit()) if done <= most]
        if progress and due and not progress.done and not cutoff and self.can_be_led():
            short = CatBoost(copy.deepcopy(self.model), dict(self.arguments), self.rules)
            short.fit(X, y, lambda done, _: done >= due[-1])
            for done in due:
                progress.reach(done, short.cut_back(done))
        super().train(X, y, cutoff, None, ends)
        if progress:
            progress.reach(self.best_rounds())

    def best_rounds(self) -> int:
        return int(self.model.tree_count_)

    def cut_back(self, rounds: int) -> Any:
        model = copy.deepcopy(self.model)
        model.shrink(min(rounds, model.tree_count_))
        return model

    def curve(self) -> list[float]:
        return list(self._followed(self.model.evals_result_))

    def fix_rounds(self, rounds: int) -> None:
        off: Arguments = {name: value for name, value in self._OFF if self.params.get(name)}
        if self.params.get("od_type") == "Iter":
            off["od_type"] = "IncToDec"  # which is off without `od_pval`
        if self.params.get("metric_period"):  # it would skip rounds of a followed metric
            off["metric_period"] = 1
        self.model.set_params(**dict.fromkeys(self.round_names(), rounds), **off)
        self.model.set_params(use_best_model=False)
        self._cut_no_rows()
        for name in self.arguments.keys() & {"use_best_model", "early_stopping_rounds"}:
            self.arguments[name] = None

    def needs_pilot(self, rounds: int) -> bool:
        # An unset learning rate is derived from the number of rounds too, which a refit changes.
        return rounds < self._FEW_ROUNDS <= self.round_limit() or not self._value(self._RATE)

    def derived(self, fitted: Any) -> dict[str, Any]:
        used = fitted.get_all_params()
        settings = {name: used[name] for name in self._DERIVED if name in used}
        return settings | {"learning_rate": fitted.learning_rate_}

    def adopt(self, settings: Mapping[str, Any]) -> None:
        names = self._DERIVED if self._value(self._RATE) else (*self._DERIVED, "learning_rate")
        self.model.set_params(**{name: settings[name] for name in names if name in settings})

    def _followed(self, results: Mapping[str, Any]) -> Any:
        by_metric = results["validation"]
        return next(values for key, values in by_metric.items() if key.startswith(self.following))

    def _weighs_classes(self) -> bool:
        return any(self.params[name] != "None" for name in self._set_among(self._CLASS_WEIGHTS))

    def _takes_callbacks(self) -> bool:
        return bool(self.params.get("task_type") != "GPU")

    def _cut_no_rows(self) -> None:
        if self.own_share():  # CatBoost's own stopping split ignores groups and time.
            self.model.set_params(eval_fraction=0)
