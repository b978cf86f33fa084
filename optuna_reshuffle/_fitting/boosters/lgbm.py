"""Early stopping in LightGBM."""

import copy
import inspect
import math
import warnings
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.class_weight import compute_sample_weight

from optuna_reshuffle._fitting.boosters.base import (
    Arguments,
    Booster,
    Ends,
    stoppers,
    without_stopping,
)
from optuna_reshuffle._utils.silence import restoring_filters


class _Ending:
    """A callback that ends training. LightGBM keeps the rounds up to the one that it names."""

    order = 100  # after the library's own stopping

    def __init__(self, ends: Ends, names_best: bool) -> None:
        self._ends, self._names_best = ends, names_best
        self._best = -math.inf
        self.growing: Any = None  # the library's own booster
        self._kept: tuple[int, Any] = 0, []

    def __call__(self, env: Any) -> None:
        from lightgbm.callback import EarlyStopException

        self.growing, results = env.model, env.evaluation_result_list
        value, higher_is_better = results[0][2:4] if results else (math.nan, True)
        score = value if higher_is_better else -value
        if score > self._best or not self._names_best:
            self._best, self._kept = score, (env.iteration, results)
        if self._ends(env.iteration - env.begin_iteration + 1, value):
            raise EarlyStopException(*self._kept)


class LightGBM(Booster):
    _METRIC = ("metric", "metrics", "metric_types")
    _PATIENCE = (
        "early_stopping_round",
        "early_stopping_rounds",
        "early_stopping",
        "n_iter_no_change",
    )
    _ROUNDS = (
        *("num_iterations", "num_iteration", "n_iter", "num_tree", "num_trees", "num_round"),
        *("num_rounds", "nrounds", "num_boost_round", "max_iter", "n_estimators"),
    )
    _NO_METRIC = ("none", "null", "na", "custom")

    def stops_early(self) -> bool:
        patience = [int(self.params[name]) for name in self._set_among(self._PATIENCE)]
        positive = any(rounds > 0 or not self.rules.reads_every_switch for rounds in patience)
        return positive or bool(stoppers(self.arguments.get("callbacks")))

    def rounds_to_wait(self) -> int:
        waits = [
            getattr(c, "stopping_rounds", 0) for c in stoppers(self.arguments.get("callbacks"))
        ]
        return max([int(self._value(self._PATIENCE) or 1), *waits])

    def has_own_metric(self) -> bool:
        # A least gain is meant for the metric that the user expects.
        gains = [getattr(c, "min_delta", 0) for c in stoppers(self.arguments.get("callbacks"))]
        tied = any(gains) or self.params.get("early_stopping_min_delta")
        return bool(tied) or (super().has_own_metric() and not self._has_no_metric())

    def watch(self, y: Any, X_stop: Any, y_stop: Any, watched: Arguments) -> None:
        if self._has_no_metric() and not self.following:  # then the loss must do
            self.model.set_params(**dict.fromkeys(self._set_among(self._METRIC)))
        y_stop = np.asarray(y_stop)
        names = watched.keys() & {"sample_weight", "init_score", "group"}
        self.arguments |= {f"eval_{name}": [watched[name]] for name in names}
        weights = self.params.get("class_weight")
        settled = self.following or "eval_class_weight" in self.arguments
        if weights and self.rules.weighs_stopping_classes and not settled:
            if isinstance(weights, dict):  # eval_class_weight fails on a class that is absent
                weights = {label: weights.get(label, 1) for label in np.unique(y_stop)}
            by_class = compute_sample_weight(weights, y_stop)
            by_row = np.asarray(watched.get("sample_weight", 1))
            self.arguments["eval_sample_weight"] = [by_class * by_row]
        # LightGBM 4.7 deprecates eval_set, but does not encode the labels in eval_y.
        classes = np.unique(y).tolist() if is_classifier(self.model) else []
        coded = classes == list(range(len(classes)))
        if coded and "eval_X" in inspect.signature(self.model.fit).parameters:
            self.arguments |= {"eval_X": X_stop, "eval_y": y_stop}
        else:
            self.arguments["eval_set"] = [(X_stop, y_stop)]

    def fit(self, X: Any, y: Any, ends: Ends | None) -> None:
        # Callbacks keep state, which threads must not share.
        callbacks = list(copy.deepcopy(self.arguments.get("callbacks") or ()))
        if ends:
            names_best = self.rules.keeps_best_when_cut_off and self.stops_early()
            self._ending = _Ending(ends, names_best)
            callbacks.append(self._ending)
        with restoring_filters():  # not `silenced`, since the fit's other warnings are the user's
            if "eval_set" in self.arguments:
                warnings.filterwarnings("ignore", message=".*eval_set.*deprecated")
            self.model.fit(X, y, **self.arguments | ({"callbacks": callbacks} if callbacks else {}))

    def so_far(self) -> Any:
        twin, booster = copy.copy(self.model), self._ending.growing
        # LightGBM has no public way to give an estimator a booster.
        twin._Booster, twin._n_features, twin.fitted_ = booster, booster.num_feature(), True
        return twin

    def best_rounds(self) -> int:
        return int(self.model.best_iteration_ or self.model.n_iter_)

    def cut_back(self, rounds: int) -> Any:
        self.model.booster_.best_iteration = rounds
        return self.model

    def fix_rounds(self, rounds: int) -> None:
        self.model.set_params(
            **dict.fromkeys(self._set_among(self._PATIENCE), 0),
            **dict.fromkeys(["n_estimators", *self.round_names()], rounds),
        )
        self.arguments["callbacks"] = without_stopping(self.arguments.get("callbacks"))
        self.params = self.model.get_params()

    def _has_no_metric(self) -> bool:
        switched_off = str(self._value(self._METRIC) or "").lower() in self._NO_METRIC
        return switched_off and not self.arguments.get("eval_metric")
