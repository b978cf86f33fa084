"""Every random choice is derived here, from a root seed, a purpose and a position."""

import enum

import numpy as np

from optuna_reshuffle._utils.checks import check_integer


class Stream(enum.IntEnum):
    """Purposes that must not share random numbers. Stored studies depend on these values."""

    SPLIT = 0
    CONFIRMATION = 1
    STOPPING = 2
    HALVES = 3
    REFIT = 4
    HALTON = 5
    PROPOSAL = 6
    SUBSAMPLE = 7
    PART = 8


def derive(seed: int, stream: Stream, *position: int) -> int:
    """Return a seed of 31 bits, which every splitter and booster accepts."""
    sequence = np.random.SeedSequence(seed, spawn_key=(int(stream), *position))
    return int(sequence.generate_state(1)[0] >> 1)


def root_seed(seed: int | None) -> int:
    """Check a user's seed, or draw one where it is None."""
    if seed is None:
        return int(np.random.SeedSequence().generate_state(1)[0] >> 1)
    return check_integer("seed", seed, 0)
