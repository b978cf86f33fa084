"""A user's own estimator as a family."""

import contextlib
import re
from collections.abc import Mapping
from functools import partial
from typing import Any

from sklearn.base import is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from optuna_reshuffle._families.base import Family, Shape
from optuna_reshuffle._families.features import for_distances, for_trees, pipeline
from optuna_reshuffle._families.target import Target
from optuna_reshuffle._fitting.boosters import adapter
from optuna_reshuffle._fitting.models import check_estimator, check_names, with_params
from optuna_reshuffle._fitting.rules import LATEST
from optuna_reshuffle._fitting.wrappers import innermost
from optuna_reshuffle._space.ready import default_space
from optuna_reshuffle._space.space import Space

# The parameters of scikit-learn and the three boosters that refer to columns.
_OF_COLUMNS = re.compile(
    r"mc|monoton\w+_(constraints?|cst)|interaction_(constraints|cst)|\w*_by_feature|per_\w*feature\w*"
    r"|(cat|categorical|text|embedding|ignored?)_(features?|columns?)|\w*feature_use_penalties"
    r"|feature_(weights|types|contrib?|penalty)|cegb_penalty_feature_\w+|forced\w*_file(name)?"
)
# These values single out no column.
_UNSET = "None", "[]", "()", "{}", "", "auto", "from_dtype", "pairwise", "no_interactions"


def users_family(
    estimator: Any, space: Any = None, *, target: Target, keeps_places: bool
) -> Family:
    """`keeps_places` says whether each of the user's columns is one column of the matrix."""
    estimator = check_estimator(estimator)
    name = type(innermost(estimator)).__name__
    if not target.pick(is_classifier, is_regressor)(estimator):
        raise TypeError(f"{name} is no {target.pick('classifier', 'regressor')}.")
    if space is None or space == "auto":
        space = {}
        with contextlib.suppress(ValueError):  # without a ready-made space, it runs as it is
            space = default_space(estimator)
    for example in Space(space).examples():
        check_names(estimator, example)
    _refers_to_columns(estimator, keeps_places)
    return Family(name, partial(_build, estimator, keeps_places), space, estimator=estimator)


def _build(
    estimator: Any, keeps_places: bool, shape: Shape, rounds: int | None, **params: Any
) -> Pipeline:
    model = with_params(estimator, params)
    as_they_are = _refers_to_columns(model, keeps_places)
    if booster := adapter(innermost(model), {}, LATEST):
        if rounds:
            booster.fix_rounds(rounds)
        threads = booster.params.get(booster.THREADS) or 1  # unset, it would take every core
        booster.model.set_params(**{booster.THREADS: threads})
    takes_gaps = booster or get_tags(model).input_tags.allow_nan
    if is_classifier(model) and not hasattr(model, "predict_proba"):
        model = CalibratedClassifierCV(model, cv=3, ensemble=False)
    if as_they_are:
        impute = SimpleImputer(strategy="median", keep_empty_features=True)
        return pipeline([] if takes_gaps else [impute], model)
    return pipeline(for_trees(shape) if takes_gaps else for_distances(shape, "squashed"), model)


def _refers_to_columns(model: Any, keeps_places: bool) -> bool:
    """Whether a parameter refers to columns. Refuse one that would reach other columns."""
    params = model.get_params()
    found = {k: v for k, v in params.items() if _OF_COLUMNS.fullmatch(k.rpartition("__")[2])}
    for name, step in params.items():
        if isinstance(step, ColumnTransformer):
            found[name] = [columns for _, _, columns in step.transformers]
    found = {k: v for k, v in found.items() if str(v) not in _UNSET}
    for name, value in found.items():
        if not keeps_places or _has_names(value):
            raise ValueError(
                f"{type(innermost(model)).__name__}'s {name!r} refers to columns. Here that works "
                "only by position, and only if no column is a date, free text or unused. To give "
                "an estimator the raw columns, use ReshufflingSearchCV."
            )
    return bool(found)


def _has_names(value: Any) -> bool:
    if isinstance(value, Mapping | list | tuple | set):
        return any(map(_has_names, value))
    return callable(value) or (isinstance(value, str) and not re.fullmatch(r"[\W\d]*", value))
