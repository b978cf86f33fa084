"""The sampler of the table estimators."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from optuna.samplers import RandomSampler

from optuna_reshuffle._auto.learner import key
from optuna_reshuffle._auto.space import enqueued
from optuna_reshuffle._families.base import RATE
from optuna_reshuffle._space.encoding import Axis
from optuna_reshuffle._study.history import Entry
from optuna_reshuffle._summary.leaderboard import FAMILY
from optuna_reshuffle._utils.seeds import Stream, derive

_STEP = 0.15  # New parameters typically lie this share of their range from a member's.


class FamilySampler(RandomSampler):
    """Proposes a family's starts, and then parameters near those of the ensemble's members.

    A trial's time and split depend on its proposal, so that is made first and enqueued. Whatever a
    proposal leaves out is drawn at random.
    """

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.seed = seed

    def untried_start(
        self, family: str, starts: Sequence[Mapping[str, Any]], trials: Sequence[Entry]
    ) -> dict[str, Any] | None:
        """Return the first of these starts that none of the family's trials has had."""
        for start in starts if len(trials) < len(starts) else ():
            params = {key(family, name): value for name, value in start.items()}
            if not any(_was_given(entry, params) for entry in trials):
                return params
        return None

    def near(self, members: Mapping[Entry, float], number: int) -> dict[str, Any]:
        """Return trial `number`'s parameters, near those of a member that is drawn by weight."""
        rng = np.random.default_rng(derive(self.seed, Stream.PROPOSAL, number))
        chances = np.array(list(members.values())) / sum(members.values())
        parent, params = list(members)[rng.choice(len(members), p=chances)].trial, {}
        for name in sorted(parent.params.keys() - {FAMILY}):
            axis, value = Axis(parent.distributions[name]), parent.params[name]
            if not axis.n_choices:
                moved = float(axis.to_unit(np.array(value)) + rng.normal(0, _STEP))
                params[name] = axis.param(moved)
            elif rng.random() > 2 * _STEP:
                params[name] = value
        return params


def _was_given(entry: Entry, params: dict[str, Any]) -> bool:
    """Whether a trial got these parameters, apart from a rate that may have been raised."""
    given = enqueued(entry)
    return all(given.get(name) == value for name, value in params.items() if RATE not in name)
