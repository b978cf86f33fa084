"""The space of several families, and the learner that fits any of them."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from optuna.trial import BaseTrial
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline

from optuna_reshuffle._auto.families import Family
from optuna_reshuffle._auto.stepwise import TREES, fit_stepwise
from optuna_reshuffle._auto.table import Shape
from optuna_reshuffle._averaging.combine import relabelled
from optuna_reshuffle._fitting.boosters import adapter
from optuna_reshuffle._fitting.boosters.base import Cutoff
from optuna_reshuffle._fitting.data import Data, Part
from optuna_reshuffle._fitting.models import library, seeded
from optuna_reshuffle._fitting.rules import LATEST
from optuna_reshuffle._fitting.stopping import Criterion, find_booster, fit_stopping
from optuna_reshuffle._fitting.task import Fitted, OutOfTime, Task
from optuna_reshuffle._fitting.wrappers import for_numbered_classes, innermost, standing_in
from optuna_reshuffle._resampling.plan import Plan
from optuna_reshuffle._resampling.schemes import Indices
from optuna_reshuffle._space.space import Space
from optuna_reshuffle._utils.seeds import Stream, derive

FAMILY, ROUNDS = "family", "rounds"
# From this many validation rows on, training stops on them. Choosing one number there flatters the
# score by far less than its error. Otherwise it stops on this share of the training rows.
_SAFE_ROWS, _STOPPING_SHARE = 1000, 0.15


def key(family: str, name: str) -> str:
    """Return what a trial calls a family's parameter."""
    return f"{family}:{name}"


def own_params(params: Mapping[str, Any]) -> dict[str, Any]:
    return {name.partition(":")[2]: value for name, value in params.items() if name != FAMILY}


class _Prefixed:
    """A trial that puts a family's name before those of its parameters."""

    def __init__(self, trial: BaseTrial, family: str) -> None:
        self._trial, self._family = trial, family

    def __getattr__(self, method: str) -> Any:
        found = getattr(self._trial, method)
        if not method.startswith("suggest_"):
            return found
        return lambda name, *args, **kwargs: found(key(self._family, name), *args, **kwargs)


class FamilySpace(Space):
    """A trial chooses a family, and then that family's parameters."""

    def __init__(self, families: Mapping[str, Family], shape: Shape) -> None:
        super().__init__({})
        self.families, self.shape = families, shape
        self._spaces = {name: Space(family.space) for name, family in families.items()}

    def get_params(self, deep: bool = False) -> dict[str, Any]:
        """A stored study is named after these."""
        return {name: (family.build, family.space) for name, family in self.families.items()}

    def suggest(self, trial: BaseTrial) -> dict[str, Any]:
        family = trial.suggest_categorical(FAMILY, list(self.families))
        params = self._spaces[family].suggest(_Prefixed(trial, family))  # type: ignore[arg-type]
        return {FAMILY: family} | {key(family, name): value for name, value in params.items()}

    def learner(self, estimator: Any, data: Any, plan: Any) -> "FamilyLearner":
        return FamilyLearner(self.families, self.shape, data, plan)


@dataclass(frozen=True, eq=False)
class FamilyLearner:
    """A `Learner`. Models are fitted on numbered classes, and then get their labels back."""

    families: Mapping[str, Family]
    shape: Shape
    data: Data
    plan: Plan

    def fit(self, task: Task) -> Fitted:
        classes = np.unique(self.data.rows.y[task.train]) if self.shape.n_classes else np.empty(0)
        model = self._build(task.params, task.rounds, task.seed, classes)
        # Extreme configurations do not converge, which is for the ensemble to judge.
        with warnings.catch_warnings(action="ignore"):
            if len(classes) == 1:  # the other class is so rare that all its rows are held out
                model = Pipeline([("model", DummyClassifier())]).fit(
                    *self._take(task.train, classes)[:2]
                )
                fitted = Fitted(model, task.train, seed=task.seed)
            else:
                fitted = self._fit(model, task, classes)
        if task.rounds and 2 * (fitted.rounds or task.rounds) < task.rounds:
            raise OutOfTime
        if classes.size:
            return fitted._replace(model=relabelled(model, classes, np.unique(self.data.rows.y)))
        return fitted

    def _fit(self, model: Pipeline, task: Task, classes: np.ndarray) -> Fitted:
        last, train, stop = innermost(model), task.train, None
        unit, booster = self.families[task.params[FAMILY]].steps, find_booster(model, {}, LATEST)
        if not task.rounds and (booster or unit not in (None, TREES)):
            train, held = self._stopping_rows(task, classes)
            stop = self._take(held, classes)
        X, y, metadata = part = self._take(train, classes)
        cutoff, rounds = Cutoff(task.boosting_seconds, task.seconds, task.cut_off), None
        if unit:
            cutoff = Cutoff(math.inf, min(task.boosting_seconds, task.seconds), task.cut_off)
            rounds = fit_stepwise(model, unit, part, stop, cutoff)
        elif stop:
            loss = "neg_log_loss" if classes.size else "r2"
            criterion = Criterion(loss, stop[2].get("sample_weight"), None, True, False)
            rounds = fit_stopping(model, part, stop, criterion, LATEST, cutoff)[1]
        elif library(last):
            with standing_in(model) as (shell, stand_in):
                shell.fit(X, y, **{f"model__{name}": value for name, value in metadata.items()})
                booster = adapter(last, dict(stand_in.arguments_), LATEST)
                assert booster is not None
                if task.rounds:
                    booster.fix_rounds(task.rounds)
                booster.fit(stand_in.X_, stand_in.y_, lambda done, _: cutoff.after(done))
            rounds = cutoff.reached or booster.round_limit()
        else:
            model.fit(X, y, **{f"model__{name}": value for name, value in metadata.items()})
        return Fitted(model, train, rounds, cutoff.reached, seed=task.seed)

    def _stopping_rows(self, task: Task, classes: np.ndarray) -> tuple[Indices, Indices]:
        train, held, y = task.train, task.validation, self.data.rows.y
        if held is None or len(held) < _SAFE_ROWS:
            train, held = self.plan.cut(train, _STOPPING_SHARE, derive(task.seed, Stream.STOPPING))
            if classes.size:  # every class must stay in training
                back = ~np.isin(y[held], y[train])
                train, held = np.concatenate([train, held[back]]), held[~back]
        return train, held[np.isin(y[held], classes)] if classes.size else held

    def _take(self, rows: Indices, classes: np.ndarray) -> Part:
        X, y, metadata = self.data.rows.X, self.data.rows.y[rows], {}
        if (weights := self.data.metadata.get("sample_weight")) is not None:
            weights = np.asarray(weights, dtype=float)
            metadata["sample_weight"] = weights[rows] / weights.mean()  # as the ranges assume
        X = X if len(rows) == X.shape[0] else X[rows]
        return X, np.searchsorted(classes, y) if classes.size else y.astype(float), metadata

    def _build(self, params: Any, rounds: int | None, seed: int, classes: np.ndarray) -> Any:
        own = {name: value for name, value in own_params(params).items() if name != ROUNDS}
        model = self.families[params[FAMILY]].build(self.shape, rounds, **own)
        if not classes.size and self._is_far_from_zero:
            mean = self.data.rows.y.mean(keepdims=True)
            there, back = partial(np.add, -mean), partial(np.add, mean)
            model.set_params(
                model=TransformedTargetRegressor(model[-1], func=there, inverse_func=back)
            )
        return for_numbered_classes(seeded(model, seed, LATEST), classes)

    @cached_property
    def _is_far_from_zero(self) -> bool:
        """Whether the seven digits that most families keep of the target would blur it."""
        return bool(abs(self.data.rows.y.mean()) > 1000 * self.data.rows.y.std() > 0)

    def twin(self, params: Any, fitted: Fitted, classes: np.ndarray) -> Any:
        return self._build(params, fitted.rounds, fitted.seed, classes)

    def unwrapped(self, fitted: Fitted) -> Any:
        return fitted.model.named_estimators_["model"] if self.shape.n_classes else fitted.model

    def family(self, params: Any, model: Any = None) -> str:
        return str(params[FAMILY])

    def check(self, params: Any) -> None:
        pass

    def keeps_time(self, params: Any) -> bool:
        return FAMILY not in params or self.families[params[FAMILY]].built_in

    def round_limit(self, params: Any) -> None:
        return None

    def without_stopping(
        self, params: Any, rounds: int, derived: Mapping[str, Any] | None, seed: int | None = None
    ) -> dict[str, Any]:
        return {key(params[FAMILY], ROUNDS): rounds}
