"""How XGBoost, LightGBM and CatBoost each stop early, and how to make them stop no more."""

import copy
import inspect
import warnings
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from optuna_reshuffle._fitting.models import library


class Booster(ABC):
    """A model together with the arguments of its `fit`. Methods change both in place."""

    def __init__(self, model: Any, arguments: dict[str, Any]) -> None:
        self.model, self.arguments, self.params = model, arguments, model.get_params()

    @abstractmethod
    def stops_early(self) -> bool: ...

    @abstractmethod
    def watch(self, X: Any, y: Any, arguments: dict[str, Any]) -> None:
        """Stop on these rows; `arguments` are those that `fit` would get for them."""

    def fit(self, X: Any, y: Any) -> None:
        self.model.fit(X, y, **self.arguments)

    @abstractmethod
    def best_rounds(self) -> int: ...

    @abstractmethod
    def fix_rounds(self, rounds: int) -> None:
        """Train for exactly this many rounds."""

    def needs_pilot(self) -> bool:
        """Whether a refit needs settings that only a fit with early stopping can reveal."""
        return False

    def adopt(self, pilot: Any) -> None:  # noqa: B027 (most boosters have nothing to adopt)
        """Take those settings from a fitted model."""

    def _set_among(self, names: tuple[str, ...]) -> list[str]:
        return [name for name in names if self.params.get(name)]


def _without_stopping(callbacks: Any) -> list[Any]:
    return [c for c in callbacks or [] if "EarlyStopping" not in type(c).__name__]


def _has_stopping(callbacks: Any) -> bool:
    return len(_without_stopping(callbacks)) < len(callbacks or [])


class XGBoost(Booster):
    def stops_early(self) -> bool:
        return bool(self.params.get("early_stopping_rounds")) or _has_stopping(
            self.params.get("callbacks")
        )

    def watch(self, X: Any, y: Any, arguments: dict[str, Any]) -> None:
        self.arguments.setdefault("verbose", False)
        self.arguments["eval_set"] = [(X, y)]
        for name in arguments.keys() & {"sample_weight", "base_margin"}:
            self.arguments[f"{name}_eval_set"] = [arguments[name]]

    def best_rounds(self) -> int:
        return int(self.model.best_iteration) + 1

    def fix_rounds(self, rounds: int) -> None:
        callbacks = _without_stopping(self.params.get("callbacks")) or None
        self.model.set_params(n_estimators=rounds, early_stopping_rounds=None, callbacks=callbacks)


class LightGBM(Booster):
    _PATIENCE = (
        "early_stopping_round",
        "early_stopping_rounds",
        "early_stopping",
        "n_iter_no_change",
    )
    _ROUNDS = (
        "num_iterations",
        "num_iteration",
        "n_iter",
        "num_tree",
        "num_trees",
        "num_round",
        "num_rounds",
        "nrounds",
        "num_boost_round",
        "max_iter",
    )

    def stops_early(self) -> bool:
        return bool(self._set_among(self._PATIENCE)) or _has_stopping(
            self.arguments.get("callbacks")
        )

    def watch(self, X: Any, y: Any, arguments: dict[str, Any]) -> None:
        self._watched = X, y
        for name in arguments.keys() & {"sample_weight", "init_score"}:
            self.arguments[f"eval_{name}"] = [arguments[name]]
        if "callbacks" in self.arguments:  # they keep state, which threads must not share
            self.arguments["callbacks"] = copy.deepcopy(self.arguments["callbacks"])

    def fit(self, X: Any, y: Any) -> None:
        # LightGBM 4.7 deprecates eval_set, but does not encode the labels in eval_y.
        classes = np.unique(y).tolist() if is_classifier(self.model) else []
        if "eval_X" in inspect.signature(self.model.fit).parameters and classes == list(
            range(len(classes))
        ):
            self.model.fit(X, y, eval_X=self._watched[0], eval_y=self._watched[1], **self.arguments)
            return
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message=".*eval_set.*deprecated")
            self.model.fit(X, y, eval_set=[self._watched], **self.arguments)

    def best_rounds(self) -> int:
        return int(self.model.best_iteration_ or self.model.n_iter_)

    def fix_rounds(self, rounds: int) -> None:
        self.model.set_params(
            **dict.fromkeys(self._set_among(self._PATIENCE), 0),
            **dict.fromkeys(["n_estimators", *self._set_among(self._ROUNDS)], rounds),
        )
        self.arguments["callbacks"] = _without_stopping(self.arguments.get("callbacks"))


class CatBoost(Booster):
    _PATIENCE = ("early_stopping_rounds", "od_wait", "od_pval")
    _ROUNDS = ("iterations", "n_estimators", "num_boost_round", "num_trees")

    def stops_early(self) -> bool:
        return bool(self._set_among(self._PATIENCE) or self.arguments.get("early_stopping_rounds"))

    def watch(self, X: Any, y: Any, arguments: dict[str, Any]) -> None:
        from catboost import Pool

        settings = self.params | self.arguments
        columns = {
            k: settings.get(k) for k in ("cat_features", "text_features", "embedding_features")
        }
        self.arguments["eval_set"] = Pool(
            X,
            y,
            weight=arguments.get("sample_weight"),
            baseline=arguments.get("baseline"),
            **columns,
        )

    def best_rounds(self) -> int:
        return int(self.model.tree_count_)

    def fix_rounds(self, rounds: int) -> None:
        self.model.set_params(
            **dict.fromkeys(self._set_among(self._ROUNDS) or ["iterations"], rounds)
        )
        if self.params.get("use_best_model"):
            self.model.set_params(use_best_model=False)

    def needs_pilot(self) -> bool:
        # An unset learning rate is derived from the number of rounds, which a refit changes.
        return not self._set_among(("learning_rate", "eta"))

    def adopt(self, pilot: Any) -> None:
        if self.needs_pilot():
            self.model.set_params(learning_rate=pilot.learning_rate_)


_KINDS: dict[str | None, type[Booster]] = {
    "xgboost": XGBoost,
    "lightgbm": LightGBM,
    "catboost": CatBoost,
}


def stopping_booster(model: Any, arguments: dict[str, Any]) -> Booster | None:
    """Return the adapter if the model is to stop early and has been given nothing to stop on."""
    kind = _KINDS.get(library(model))
    if kind is None or "eval_set" in arguments or "eval_X" in arguments:
        return None
    booster = kind(model, arguments)
    return booster if booster.stops_early() else None
