"""What is run, and in which order. A block is one group of arms on every table, for one seed."""

import zlib
from itertools import product
from typing import NamedTuple

from optuna.distributions import CategoricalDistribution as Choice
from optuna.distributions import IntDistribution as Int

from benchmarks.tuning.learners import SPACES

TABLES = ("flights", "happy", "labsup", "lending", "credit")
SIZES, SEEDS, TEST_ROWS = (500, 1000, 5000), 10, 5000
# By size: the lean design's trials, and the CPU seconds of one of its fits, which set the order.
LEAN = {
    "elastic_net": {500: (50, 0.012), 1000: (30, 0.025), 5000: (12, 0.17)},
    "xgboost": {500: (50, 0.02), 1000: (30, 0.03), 5000: (12, 0.13)},
    "catboost": {500: (30, 0.05), 1000: (15, 0.085), 5000: (10, 0.35)},
    "mlp": {500: (12, 0.22), 1000: (10, 0.3), 5000: (5, 0.9)},
}
PEERS, PEER_TRIALS = ("HEBO", "SMAC3"), 20
HEBO_PROPOSALS = 4  # batches in a lean search: each takes seconds, however many points it has
# Later seeds of cheap blocks narrow the intervals more than first seeds of dear ones. A larger
# value has every learner and size represented sooner.
SEED_DELAY = 3
# 5-fold holdout costs as much as the other four schemes, and does not bear on the main claim.
REPEATS_DELAY = 3


class Block(NamedTuple):
    group: str
    learner: str
    n: int
    seed: int

    def trials(self, full):
        if self.group in PEERS:
            return 250 if full else PEER_TRIALS
        return 500 if full else LEAN[self.learner][self.n][0]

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
        trials, seconds = LEAN[self.learner][self.n]
        delay = REPEATS_DELAY if self.group == "repeats" else 1
        return trials * seconds * (1 + SEED_DELAY * self.seed) * delay


def blocks(groups, learners=LEAN, sizes=SIZES, seeds=SEEDS):
    every = product(groups, learners, sizes, range(seeds))
    return sorted(map(Block._make, every), key=lambda b: (b.rank(), b.group != "partitions"))


def jobs(blocks, tables, shard=0, n_shards=1):
    """Deal out whole tasks, so that what is paired with a task's partitions comes after them."""
    for block, (number, table) in product(blocks, enumerate(tables)):
        turn = number + block.seed + SIZES.index(block.n) + list(LEAN).index(block.learner)
        if turn % n_shards == shard:
            yield block, table
