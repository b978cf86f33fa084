"""Read the argument `estimators`: names of our families, and the user's own estimators."""

import contextlib
from collections.abc import Callable
from functools import partial
from typing import Any

from sklearn.base import is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from optuna_reshuffle._auto.families import (
    Family,
    families,
    for_distances,
    for_trees,
    missing_library,
)
from optuna_reshuffle._auto.table import Shape
from optuna_reshuffle._fitting.boosters import adapter
from optuna_reshuffle._fitting.models import check_estimator, check_names, library, with_params
from optuna_reshuffle._fitting.rules import LATEST
from optuna_reshuffle._fitting.wrappers import innermost
from optuna_reshuffle._space.ready import default_space
from optuna_reshuffle._space.space import Space
from optuna_reshuffle._utils.checks import check_choice

_SPARE = "hist_gradient_boosting"  # By default it takes part only where LightGBM cannot.
_INSTALL = "pip install 'optuna-reshuffle[auto]'"


def chosen_families(
    estimators: Any, classifying: bool
) -> tuple[Callable[[Shape, bool], dict[str, Family]], list[str]]:
    """Check the argument. Return what gives the families for a table and its weights, and notes."""
    ours, chosen, notes = families(classifying), {}, []
    if estimators is None:
        chosen = {name: family for name, family in ours.items() if not missing_library(name)}
        if "lightgbm" in chosen:
            del chosen[_SPARE]
        if lacking := sorted({library for name in ours if (library := missing_library(name))}):
            notes.append(f"{', '.join(lacking)} could add to it: {_INSTALL}.")
    elif not isinstance(estimators, list | tuple) or not estimators:
        raise TypeError(
            "estimators must be a list of family names, estimators or (estimator, space) pairs, "
            f"got {estimators!r}."
        )
    for entry in estimators or ():
        if isinstance(entry, str):
            check_choice("family", entry, ours)
            if lacks := missing_library(entry):
                raise ImportError(f"The family {entry!r} needs {lacks}: {_INSTALL}.")
            chosen[entry] = ours[entry]
        else:
            name, family = _users(
                *(entry if isinstance(entry, tuple) else [entry]), classifying=classifying
            )
            chosen[f"{name}_{len(chosen)}" if name in chosen else name] = family

    def for_table(shape: Shape, weighted: bool) -> dict[str, Family]:
        usable = dict(chosen)
        for name, family in chosen.items():
            model = (
                family.build(shape, None, **(family.starts[0] if family.starts else {}))
                if weighted
                else None
            )
            if weighted and not has_fit_parameter(innermost(model), "sample_weight"):
                if estimators is not None:
                    raise ValueError(f"{name} does not accept sample_weight.")
                del usable[name]
        return usable

    return for_table, notes


def _users(estimator: Any, space: Any = None, *, classifying: bool) -> tuple[str, Family]:
    estimator = check_estimator(estimator)
    name = type(innermost(estimator)).__name__
    if not (is_classifier if classifying else is_regressor)(estimator):
        raise TypeError(f"{name} is no {'classifier' if classifying else 'regressor'}.")
    if space is None or space == "auto":
        space = {}
        with contextlib.suppress(ValueError):  # without a ready-made space, it runs as it is
            space = default_space(estimator)
    for example in Space(space).examples():
        check_names(estimator, example)
    return name, Family(partial(_build, estimator), space, own=False)


def _build(estimator: Any, shape: Shape, rounds: int | None, **params: Any) -> Pipeline:
    model = with_params(estimator, params)
    if rounds and (booster := adapter(innermost(model), {}, LATEST)):
        booster.fix_rounds(rounds)
    takes_gaps = library(innermost(model)) or get_tags(model).input_tags.allow_nan
    if shape.n_classes and not hasattr(model, "predict_proba"):
        model = CalibratedClassifierCV(model, cv=3, ensemble=False)
    return (for_trees if takes_gaps else for_distances)(shape, model)
