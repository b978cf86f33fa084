"""A wide space on 500 rows of a real table, and the yardstick for what a search finds there."""

import itertools
import time
import zlib

import numpy as np
import optuna

from benchmarks import runner, tables
from benchmarks.runner import Arm
from benchmarks.samplers.wide import SPACES
from benchmarks.small.regret import POOL
from benchmarks.small.sample import subsample
from benchmarks.small.task import Task, skip_input_checks

ROWS = 500
CROSSES = 50  # of the best random configurations, for the yardstick
SKIPPED = ("letter", "income9")  # boosting many classes would cost more than all the rest


class Live(Task):
    def __init__(self, folder, table, learner, seed):
        # Its own seed, or all tasks would share one set of Halton points.
        seed = zlib.crc32(f"{table} {learner} {seed}".encode()) >> 1
        super().__init__(subsample(folder, table, ROWS, seed), learner, *SPACES[learner], seed)
        self.seconds = 0.0  # spent in `fit`

    def fit(self, params, train):
        """Return the outputs on the tuning rows. Test rows are out of reach."""
        start, (out, _) = time.process_time(), self.cached_fit(self.tuning, params, np.sort(train))
        self.seconds += time.process_time() - start
        return out

    def configurations(self):
        study = optuna.create_study(sampler=optuna.samplers.RandomSampler(self.seed + 1))
        return [self.space.suggest(study.ask()) for _ in range(POOL)]


def yardstick(task):
    """Yield the test scores of random configurations, followed by those of crosses of the best."""

    def tests(metric):
        return [task.test(task.refit(params), metric) for params in tried]

    tried, rng = task.configurations(), np.random.default_rng(task.seed)
    for metric in itertools.islice(itertools.cycle(task.metrics), CROSSES):
        best = np.argsort(tests(metric))[-POOL // 10 :]
        tried.append(crossed(task.space, [tried[i] for i in best], rng))
    for metric in task.metrics:
        yield {"metric": metric, "tests": tests(metric)}


def crossed(space, parents, rng):
    params = {}
    for name in space.distributions:
        if space.active(name, params):
            known = [parent[name] for parent in parents if name in parent]
            params[name] = known[rng.integers(len(known))]
    return params


def cross_validated(task, yardsticks, reshuffle=False):
    """Yield the five fold scores of each random configuration, and the winner's test score."""
    for row in yardsticks:
        metric, scores = row["metric"], []
        for number, params in enumerate(task.configurations()):
            folds = task.five_folds(task.seed + (1 + number if reshuffle else 0))
            scores.append([task.validate(params, fold, metric)[0] for fold in folds])
        winner = row["tests"][np.mean(scores, axis=1).argmax()]
        yield row | {"folds": scores, "winner": winner}


def main(description, arms, seeds, report):
    """The samplers and the pruners have the same tasks, and share their stored results."""
    benchmark = runner.Benchmark("wide", Live, {"yardstick": Arm(yardstick)} | arms)
    args = benchmark.parser(description, range(seeds), ["report"]).parse_args()
    args.arms.insert(0, "yardstick")
    skip_input_checks()
    names = [table for table in tables.named(args.tables) if table not in SKIPPED]
    benchmark.main(args, runner.grid(seed=args.seeds, table=names, learner=SPACES), report)
