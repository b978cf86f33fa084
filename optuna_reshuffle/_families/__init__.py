"""The kinds of model that the table estimators try.

Each module that has `FAMILIES` adds those, so a new family needs no entry anywhere else. The
boosters start near the tuned defaults of pytabkit (Holzmüller et al., 2024) and AutoGluon's
portfolio, and range as in TabArena (Erickson et al., 2025), at the higher rates that seconds allow.
"""

import importlib
import pkgutil

from optuna_reshuffle._families.base import Family


def all_families() -> dict[str, Family]:
    """Return our families by name, in the order in which they are tried."""
    names = (module.name for module in pkgutil.iter_modules(__path__))
    modules = (importlib.import_module(f"{__name__}.{name}") for name in names)
    found = [family for module in modules for family in getattr(module, "FAMILIES", ())]
    return {family.name: family for family in sorted(found, key=lambda family: family.turn)}
