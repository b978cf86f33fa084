"""Read the argument `estimators`: names of our families, and the user's own estimators."""

import contextlib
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
)
from optuna_reshuffle._auto.table import Shape
from optuna_reshuffle._fitting.boosters import adapter
from optuna_reshuffle._fitting.models import check_estimator, check_names, library, with_params
from optuna_reshuffle._fitting.rules import LATEST
from optuna_reshuffle._fitting.wrappers import innermost
from optuna_reshuffle._space.ready import default_space
from optuna_reshuffle._space.space import Space
from optuna_reshuffle._utils.checks import check_choice, warn

_SPARE = "hist_gradient_boosting"  # By default it takes part only where LightGBM cannot.
_INSTALL = "pip install 'optuna-reshuffle[auto]'"


def chosen_families(estimators: Any, classifying: bool) -> dict[str, Family]:
    ours = families(classifying)
    if estimators is None:
        spare = _SPARE if ours["lightgbm"].installed else None
        return {name: family for name, family in ours.items() if family.installed and name != spare}
    if not isinstance(estimators, list | tuple) or not estimators:
        raise TypeError(
            "estimators must be a list of family names, estimators or (estimator, space) pairs, "
            f"got {estimators!r}."
        )
    chosen: dict[str, Family] = {}
    for entry in estimators:
        if isinstance(entry, str):
            check_choice("family", entry, ours)
            if not ours[entry].installed:
                raise ImportError(f"The family {entry!r} needs {ours[entry].library}: {_INSTALL}.")
            chosen[entry] = ours[entry]
        else:
            pair = entry if isinstance(entry, tuple) else (entry,)
            name, family = _users(*pair, classifying=classifying)
            chosen[f"{name}_{len(chosen)}" if name in chosen else name] = family
    return chosen


def suited(chosen: dict[str, Family], shape: Shape, weighted: bool) -> dict[str, Family]:
    """Leave out the families that cannot take this table, or its weights."""
    usable = {}
    for name, family in chosen.items():
        start = family.starts[0] if family.starts else {}
        if weighted and not has_fit_parameter(
            innermost(family.build(shape, None, **start)), "sample_weight"
        ):
            warn(f"{name} does not accept sample_weight, and is left out.")
        elif family.suits(shape):
            usable[name] = family
    if not usable:
        raise ValueError(f"None of {list(chosen)} can be fitted on this table with these weights.")
    return usable


def missing_libraries() -> list[str]:
    """Return a note on the libraries that the default families lack, if there are any."""
    names = {family.library or "" for family in families(True).values() if not family.installed}
    return [f"{', '.join(sorted(names))} could add to it: {_INSTALL}."] if names else []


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
    return name, Family(partial(_build, estimator), space)


def _build(estimator: Any, shape: Shape, rounds: int | None, **params: Any) -> Pipeline:
    model = with_params(estimator, params)
    if rounds and (booster := adapter(innermost(model), {}, LATEST)):
        booster.fix_rounds(rounds)
    if name := library(last := innermost(model)):  # unset, they would take every core
        threads = "thread_count" if name == "catboost" else "n_jobs"
        last.set_params(**{threads: last.get_params().get(threads) or 1})
    takes_gaps = library(innermost(model)) or get_tags(model).input_tags.allow_nan
    if shape.n_classes and not hasattr(model, "predict_proba"):
        model = CalibratedClassifierCV(model, cv=3, ensemble=False)
    return (for_trees if takes_gaps else for_distances)(shape, model)
