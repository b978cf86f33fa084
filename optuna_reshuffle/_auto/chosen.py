"""Read the argument `estimators`: names of our families, and the user's own estimators."""

from dataclasses import replace
from typing import Any

from sklearn.utils.validation import has_fit_parameter

from optuna_reshuffle._families import all_families
from optuna_reshuffle._families.base import Family, Shape, import_error
from optuna_reshuffle._families.users import users_family
from optuna_reshuffle._fitting.wrappers import innermost
from optuna_reshuffle._utils.checks import check_choice, warn

_INSTALL = "pip install 'optuna-reshuffle[auto]'"


def choose_families(
    estimators: Any, shape: Shape, *, keeps_places: bool, weighted: bool
) -> tuple[dict[str, Family], list[str]]:
    """Return the families that can run on this table, and notes on the libraries that cannot."""
    ours = all_families()
    if estimators is None:
        chosen = [f for f in ours.values() if not f.replaces or import_error(f.replaces)]
        chosen = [
            f for f in chosen if f.by_default and f.follows(shape.target) and _keeps_order(f, shape)
        ]
    elif isinstance(estimators, list | tuple) and estimators:
        chosen = [_family(entry, ours, shape, keeps_places) for entry in estimators]
    else:
        raise TypeError(
            "estimators must be a list of family names, estimators or (estimator, space) pairs, "
            f"got {estimators!r}."
        )
    libraries = sorted({family.library for family in chosen if family.library})
    errors = {name: error for name in libraries if (error := import_error(name))}
    notes = _advice(errors)
    chosen = [family for family in chosen if family.library not in errors]
    missing = any(isinstance(error, ModuleNotFoundError) for error in errors.values())
    if not chosen or (missing and estimators is not None):
        raise ImportError(" ".join(notes))
    usable, loss = dict[str, Family](), shape.target.loss
    for family in chosen:
        if weighted and not _takes_weights(family, shape):
            warn(f"{family.name} does not accept sample_weight, and is left out.")
        elif not _keeps_order(family, shape):
            warn(f"{family.name} cannot keep to monotone under {loss}, and is left out.")
        elif family.suits(shape):
            if family.built_in and not family.follows(shape.target):
                notes.append(f"{family.name} cannot train on the {loss}, and takes squared error.")
            taken = family.name in usable and not family.built_in
            name = f"{family.name}_{len(usable)}" if taken else family.name
            usable[name] = replace(family, name=name)
    if not usable:
        names = [family.name for family in chosen]
        raise ValueError(f"None of {names} can be fitted on this table with these settings.")
    return usable, notes


def _family(entry: Any, ours: dict[str, Family], shape: Shape, keeps_places: bool) -> Family:
    if isinstance(entry, str):
        check_choice("family", entry, ours)
        return ours[entry]
    pair = entry if isinstance(entry, tuple) else (entry,)
    return users_family(*pair, target=shape.target, keeps_places=keeps_places)


def _keeps_order(family: Family, shape: Shape) -> bool:
    return not shape.monotone or shape.target.loss in family.monotone


def _takes_weights(family: Family, shape: Shape) -> bool:
    model = family.build(shape, None, **(family.starts[0] if family.starts else {}))
    return bool(has_fit_parameter(innermost(model), "sample_weight"))


def _advice(errors: dict[str, Exception]) -> list[str]:
    missing = [name for name, error in errors.items() if isinstance(error, ModuleNotFoundError)]
    notes = [f"Some families need {', '.join(missing)}: {_INSTALL}."] * bool(missing)
    for name in sorted(errors.keys() - missing):
        reason = f"{type(errors[name]).__name__}: {str(errors[name]).strip()[:80]}"
        notes.append(
            f"{name} is installed but cannot be loaded ({reason}). It needs OpenMP: on macOS, run "
            "`brew install libomp`, and on Debian, `apt install libgomp1`."
        )
    return notes
