"""What is run, and in which order. A block is one group of arms on every table, for one seed."""

import zlib
from itertools import product
from typing import NamedTuple

from optuna.distributions import CategoricalDistribution as Choice
from optuna.distributions import IntDistribution as Int

from benchmarks.tuning.learners import SPACES

TABLES = ("flights", "happy", "labsup", "lending", "credit")
SIZES, TEST_ROWS = (500, 1000, 5000), 5000
# By size: the lean design's trials, its seeds, and the CPU seconds of a fit, which set the order.
LEAN = {
    "elastic_net": {500: (200, 4, 0.004), 1000: (200, 3, 0.005), 5000: (100, 2, 0.015)},
    "xgboost": {500: (200, 4, 0.02), 1000: (200, 2, 0.035), 5000: (60, 1, 0.11)},
    "catboost": {500: (100, 2, 0.07), 1000: (60, 1, 0.1), 5000: (20, 1, 0.35)},
    "mlp": {500: (48, 1, 0.19), 1000: (40, 1, 0.2), 5000: (12, 1, 0.8)},
}
PEERS = ("HEBO", "SMAC3")
HEBO_BATCH = 5  # in a lean search: a proposal takes seconds, however many points it has
# The lean design stops these early, and sets them against the other searches at that point.
SHORT = ("repeats", *PEERS)


def early(n_trials):
    return max(n_trials // 4, 1)


class Block(NamedTuple):
    group: str
    learner: str
    n: int
    seed: int

    def trials(self, full):
        if full:
            return 250 if self.group in PEERS else 500
        trials = LEAN[self.learner][self.n][0]
        return early(trials) if self.group in SHORT else trials

    def space(self, full):
        """The lean design leaves out the corners that would take most of its time."""
        space, train = SPACES[self.learner], self.n * 4 // 5
        if self.learner == "mlp" and full:
            return space | {"batch_size": Choice([2**k for k in range(4, train.bit_length())])}
        if self.learner == "mlp":
            batch = Int(train // 8, train, log=True)
            return space | {"width": Choice([64]), "layers": Int(1, 3), "batch_size": batch}
        if self.learner == "catboost" and not full:
            return space | {"depth": Int(2, 8, log=True)}
        return space

    def seed_for(self, table):
        """All groups meet the same rows and configurations, and no two tasks do."""
        return zlib.crc32(f"{table} {self.learner} {self.n} {self.seed}".encode()) >> 1

    def rank(self):
        """Every learner and size comes once before any comes again, the cheap ones first."""
        trials, _, seconds = LEAN[self.learner][self.n]
        return self.seed, trials * seconds, self.group != "partitions"


def blocks(groups, learners=LEAN, sizes=SIZES, seeds=None):
    every = [
        Block(group, learner, n, seed)
        for group, learner, n in product(groups, learners, sizes)
        for seed in range(seeds or LEAN[learner][n][1])
    ]
    return sorted(every, key=Block.rank)


def jobs(blocks, tables, shard=0, n_shards=1):
    """Deal out whole tasks, so that what is paired with a task's partitions comes after them."""
    for block, (number, table) in product(blocks, enumerate(tables)):
        turn = number + block.seed + SIZES.index(block.n) + list(LEAN).index(block.learner)
        if turn % n_shards == shard:
            yield block, table
