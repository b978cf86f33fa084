"""Say what to write in place of another search's keyword that has no meaning here."""

import functools
import inspect
from collections.abc import Callable, Collection, Iterable
from typing import ParamSpec

from optuna_reshuffle._utils.checks import nearest

P = ParamSpec("P")

_HALVING = 'Pass subsample="auto" or time_budget=, and trials grow from few rows to all.'
_INSTEAD = {
    "enable_pruning": "Leave it out: trials are pruned between folds, not between epochs. Choose "
    "how with pruner=.",
    "max_iter": "Set the number of epochs on the estimator itself, or search it in the space.",
    "n_candidates": "Pass n_trials=.",
    "factor": _HALVING,
    "resource": _HALVING,
    "min_resources": _HALVING,
    "max_resources": _HALVING,
    "aggressive_elimination": _HALVING,
}


def explain(names: Iterable[str], valid: Collection[str]) -> str | None:
    """Return the message for the first name that is not valid."""
    for name in names:
        if name not in valid:
            hint = _INSTEAD.get(name) or nearest(name, valid)
            return f"ReshufflingSearchCV has no argument {name!r}. {hint}"
    return None


def explaining(init: Callable[P, None]) -> Callable[P, None]:
    """Do so for a constructor. With `**others`, its signature would seem to accept anything."""
    valid = list(inspect.signature(init).parameters)[1:]

    @functools.wraps(init)
    def checked(*args: P.args, **kwargs: P.kwargs) -> None:
        if message := explain(kwargs, valid):
            raise TypeError(message)
        init(*args, **kwargs)

    return checked
