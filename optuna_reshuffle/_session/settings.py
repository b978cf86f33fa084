"""The arguments that the search and the table estimators have in common."""

import numbers
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from sklearn.utils import check_random_state

from optuna_reshuffle._session.password import Url, has_password
from optuna_reshuffle._utils.checks import check_integer, check_positive


class Settings(SimpleNamespace):
    """Has an estimator's arguments as its attributes, and checks the common ones.

    Attributes:
        seed: The integer that `random_state` stands for.
    """

    study: Any = None  # The table estimators lack these three arguments.
    subsample: Any = None
    trial_timeout: float | None = None

    def __init__(self, arguments: Mapping[str, Any]) -> None:
        super().__init__(**arguments)
        if not isinstance(self.verbose, bool):
            check_integer("verbose", self.verbose, 0)
        for name in ("time_budget", "trial_timeout"):
            if getattr(self, name) is not None:
                check_positive(name, getattr(self, name))
        if not isinstance(self.n_jobs, numbers.Integral | None) or self.n_jobs == 0:
            raise ValueError(
                f"n_jobs must be None or an integer other than 0, got {self.n_jobs!r}."
            )
        self.check_kinds(study_name=str)
        if has_password(self.storage) and "://" not in self.storage:
            raise ValueError(
                f"storage={Url(self.storage)!r} looks like a mistyped database URL, as it lacks "
                "'://'. Begin a file's name with './'."
            )
        self.seed = self._seed()

    def check_kinds(self, **kinds: type) -> None:
        for name, kind in kinds.items():
            if not isinstance(getattr(self, name), kind | None):
                found = type(getattr(self, name)).__name__  # a value might be a URL with a password
                raise TypeError(f"{name} must be None or a {kind.__name__}, got a {found}.")

    def _seed(self) -> int:
        if self.random_state is None and (self.storage is not None or self.study is not None):
            return 0
        if isinstance(self.random_state, numbers.Integral):
            return check_integer("random_state", self.random_state, 0)
        return int(check_random_state(self.random_state).randint(2**31 - 1))
