"""Read the argument `estimators`: names of our families, and the user's own estimators."""

from dataclasses import replace
from typing import Any

from sklearn.utils.validation import has_fit_parameter

from optuna_reshuffle._families import all_families
from optuna_reshuffle._families.base import Family, Shape, import_error
from optuna_reshuffle._families.target import LOG_LOSS, SQUARED
from optuna_reshuffle._families.users import users_family
from optuna_reshuffle._fitting.wrappers import innermost
from optuna_reshuffle._utils.checks import check_choice, warn

_INSTALL = "pip install 'optuna-reshuffle[auto]'"
_UNSUITED = "does not suit this table's size or its kinds of column"


def choose_families(
    estimators: Any, shape: Shape, *, keeps_places: bool, weighted: bool
) -> tuple[dict[str, Family], list[str]]:
    """Return the families that can run on this table, and notes on the libraries that cannot."""
    ours = all_families()
    if estimators is None:
        chosen = [f for f in ours.values() if not f.replaces or import_error(f.replaces)]
        chosen = [f for f in chosen if f.by_default and f.follows(shape.target)]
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
    usable, target = dict[str, Family](), shape.target
    if target.description not in (LOG_LOSS, SQUARED):
        notes.append(f"The models were trained on the {target.description}.")
    obstacles = [(family, _obstacle(family, shape, weighted)) for family in chosen]
    if all(obstacle for _, obstacle in obstacles):
        reasons = "; ".join(f"{family.name} {obstacle}" for family, obstacle in obstacles)
        raise ValueError(f"None of the families can be fitted: {reasons}.")
    for family, obstacle in obstacles:
        if obstacle:
            if estimators is not None and obstacle != _UNSUITED:
                warn(f"{family.name} {obstacle}, and is left out.")
            continue
        if family.built_in and not family.follows(target):
            notes.append(
                f"{family.name} cannot train on the {target.loss}, and takes squared error."
            )
        taken = family.name in usable and not family.built_in
        name = f"{family.name}_{len(usable)}" if taken else family.name
        usable[name] = replace(family, name=name)
    return usable, notes


def _obstacle(family: Family, shape: Shape, weighted: bool) -> str | None:
    """Say why a family cannot take part, if it cannot."""
    if not family.suits(shape):
        return _UNSUITED
    if weighted and not _takes_weights(family, shape):
        return "does not accept sample_weight"
    if shape.monotone and shape.target.loss not in family.monotone:
        return "cannot keep to monotone" + " under this scorer" * bool(family.monotone)
    return None


def _family(entry: Any, ours: dict[str, Family], shape: Shape, keeps_places: bool) -> Family:
    if isinstance(entry, str):
        check_choice("family", entry, ours)
        return ours[entry]
    pair = entry if isinstance(entry, tuple) else (entry,)
    return users_family(*pair, target=shape.target, keeps_places=keeps_places)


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
