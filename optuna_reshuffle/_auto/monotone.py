"""Read the argument `monotone`."""

from collections.abc import Mapping
from typing import Any

from optuna_reshuffle._families.target import Target
from optuna_reshuffle._table.table import Table, places_of
from optuna_reshuffle._utils.checks import check_choice

_ORDERED_KINDS = "number", "duration"  # Only these become one feature that rises as they do.


def read_monotone(monotone: Any, table: Table, target: Target) -> dict[int, int]:
    """Return 1 or -1 for each of the matrix's columns with which predictions must rise or fall."""
    if not isinstance(monotone, Mapping | None):
        raise TypeError(f"monotone must be a dict like {{'price': -1}}, got {monotone!r}.")
    columns, places, signs = table.columns_, places_of(table), dict[int, int]()
    for given, sign in (monotone or {}).items():
        # An array's columns are given by position, and the table calls them x0, x1 and so on.
        name = f"x{given}" if str(given) not in places and f"x{given}" in places else str(given)
        check_choice("column in monotone", name, places)
        if sign not in (1, 0, -1):
            raise ValueError(f"monotone[{given!r}] must be 1, 0 or -1, got {sign!r}.")
        kind = columns.kind[columns.name.index(name)]
        if sign and kind not in (*_ORDERED_KINDS, "unused"):
            raise ValueError(
                f"monotone needs numbers, but the column {given!r} is read as a {kind}. Turn it "
                "into numbers that have the order you mean."
            )
        signs |= dict.fromkeys(places[name] if sign else (), int(sign))
    if signs and target.n_outputs > 1:
        raise ValueError(f"monotone needs two classes, but the target has {target.n_outputs}.")
    return dict(sorted(signs.items()))
