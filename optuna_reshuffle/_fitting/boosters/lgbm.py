"""Early stopping in LightGBM."""

import copy
import inspect
import warnings
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.class_weight import compute_sample_weight

from optuna_reshuffle._fitting.boosters.base import Arguments, Booster, stoppers, without_stopping
from optuna_reshuffle._fitting.boosters.cutoff import Cutoff


class CutOffCallback:
    order = 100  # after early stopping, which knows the best round

    def __init__(self, cutoff: Cutoff) -> None:
        self._cutoff = cutoff

    def __call__(self, env: Any) -> None:
        if self._cutoff.after(env.iteration - env.begin_iteration + 1):
            from lightgbm.callback import EarlyStopException

            raise EarlyStopException(env.iteration, env.evaluation_result_list)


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

    def stops_early(self) -> bool:
        patience = [self.params[name] for name in self._set_among(self._PATIENCE)]
        positive = any(self.first_format or int(rounds) > 0 for rounds in patience)
        return positive or bool(stoppers(self.arguments.get("callbacks")))

    def can_follow(self) -> bool:
        gains = [getattr(c, "min_delta", 0) for c in stoppers(self.arguments.get("callbacks"))]
        tied = any(gains) or self.params.get("early_stopping_min_delta")
        return super().can_follow() and not tied

    def fit(self, X: Any, y: Any, X_stop: Any, y_stop: Any, watched: Arguments) -> None:
        y_stop = np.asarray(y_stop)
        names = watched.keys() & {"sample_weight", "init_score", "group"}
        arguments = self.arguments | {f"eval_{name}": [watched[name]] for name in names}
        if "callbacks" in arguments:  # they keep state, which threads must not share
            arguments["callbacks"] = copy.deepcopy(arguments["callbacks"])
        if self.cutoff:
            arguments["callbacks"] = [
                *(arguments.get("callbacks") or ()),
                CutOffCallback(self.cutoff),
            ]
        weights = self.params.get("class_weight")
        settled = self.first_format or self.following or "eval_class_weight" in arguments
        if weights and not settled:
            if isinstance(weights, dict):  # eval_class_weight fails on a class that is absent
                weights = {label: weights.get(label, 1) for label in np.unique(y_stop)}
            by_class = compute_sample_weight(weights, y_stop)
            by_row = np.asarray(watched.get("sample_weight", 1))
            arguments["eval_sample_weight"] = [by_class * by_row]
        # LightGBM 4.7 deprecates eval_set, but does not encode the labels in eval_y.
        classes = np.unique(y).tolist() if is_classifier(self.model) else []
        coded = classes == list(range(len(classes)))
        if coded and "eval_X" in inspect.signature(self.model.fit).parameters:
            self.model.fit(X, y, **arguments | {"eval_X": X_stop, "eval_y": y_stop})
            return
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message=".*eval_set.*deprecated")
            self.model.fit(X, y, **arguments | {"eval_set": [(X_stop, y_stop)]})

    def best_rounds(self) -> int:
        return int(self.model.best_iteration_ or self.model.n_iter_)

    def fix_rounds(self, rounds: int) -> None:
        self.model.set_params(
            **dict.fromkeys(self._set_among(self._PATIENCE), 0),
            **dict.fromkeys(["n_estimators", *self._set_among(self._ROUNDS)], rounds),
        )
        self.arguments["callbacks"] = without_stopping(self.arguments.get("callbacks"))
