"""The number of the stored format, and checks of stored values.

Released keys and their meanings never change; see docs/format.md.
"""

import math
from collections.abc import Callable
from typing import Any

FORMAT = 4
STEPS = 4  # From this format on, models can be trained in steps that a pruner sees.


class Versioned:
    """A public class whose pickles say which format they are in."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"format": FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_format("This pickle", state.pop("format", 1))
        vars(self).update(state)


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def is_count(value: Any) -> bool:
    return type(value) is int and value >= 0


def is_size(value: Any) -> bool:
    return is_number(value) and 0 <= value < math.inf


def is_text(value: Any) -> bool:
    return isinstance(value, str)


def is_seed(value: Any) -> bool:
    return is_count(value) and value < 2**32


def list_of(check: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, list) and all(map(check, value))


def check_format(owner: str, found: Any) -> None:
    if not is_count(found) or found < 1:
        raise ValueError(f"{owner} has a damaged or foreign record: its format is {found!r}.")
    if found > FORMAT:
        raise ValueError(
            f"{owner} is stored in format {found}, but this release reads up to format {FORMAT}. "
            "Upgrade optuna_reshuffle."
        )
