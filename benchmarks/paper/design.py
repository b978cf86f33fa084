"""The tasks: four learners at three sizes, with fewer trials and seeds than the paper has."""

import zlib

from optuna.distributions import CategoricalDistribution as Choice
from optuna.distributions import FloatDistribution as Float
from optuna.distributions import IntDistribution as Int

from benchmarks.paper.learners import LEARNERS
from benchmarks.small.sample import subsample
from benchmarks.small.task import Task
from benchmarks.spaces import Space

TABLES = ("flights", "happy", "labsup", "lending", "credit")
SIZES, TEST_ROWS = (500, 1000, 5000), 5000
# The numbers of trials and of seeds, by learner and size.
EFFORT = {
    "elastic_net": {500: (200, 4), 1000: (200, 3), 5000: (100, 2)},
    "xgboost": {500: (200, 4), 1000: (200, 2), 5000: (60, 1)},
    "catboost": {500: (100, 2), 1000: (60, 1), 5000: (20, 1)},
    "mlp": {500: (48, 4), 1000: (40, 1), 5000: (12, 1)},
}
HEBO_BATCH = 5  # a proposal takes seconds, however many points it has


def includes(key):
    return key["seed"] < EFFORT[key["learner"]][key["n"]][1]


def trials(task):
    return EFFORT[task.learner][task.sample.n][0]


def early_trials(task):
    """The costly searches stop here, and are compared with the others at this point."""
    return max(trials(task) // 4, 1)


def spaces(train_rows):
    """The paper's spaces, without the corners that would take most of the time."""
    return {
        "elastic_net": {"C": Float(1e-6, 1e4, log=True), "l1_ratio": Float(0, 1)},
        "xgboost": {
            "max_depth": Int(2, 12, log=True),
            "alpha": Float(1e-8, 1, log=True),
            "lambda": Float(1e-8, 1, log=True),
            "eta": Float(0.01, 0.3, log=True),
        },
        "catboost": {
            "learning_rate": Float(0.01, 0.3, log=True),
            "depth": Int(2, 8, log=True),
            "l2_leaf_reg": Float(0.5, 30, log=True),
        },
        "mlp": {
            "layers": Int(1, 3),
            "width": Choice([64]),
            "learning_rate_init": Float(1e-4, 0.1, log=True),
            "batch_size": Int(train_rows // 8, train_rows, log=True),
            "momentum": Float(0.1, 0.99),
            "alpha": Float(1e-6, 0.1, log=True),
        },
    }


def load(folder, table, learner, n, seed):
    """All arms meet the same rows and configurations, and no two tasks do."""
    seed = zlib.crc32(f"{table} {learner} {n} {seed}".encode()) >> 1
    sample = subsample(folder, table, n, seed, TEST_ROWS)
    if sample.n_classes != 2:
        raise SystemExit(f"{table} must have two classes.")
    return Task(sample, learner, LEARNERS[learner], Space.of(spaces(n * 4 // 5)[learner]), seed)
