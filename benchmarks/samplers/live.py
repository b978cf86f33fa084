"""A wide space on 500 rows of a real table, and the yardstick for what a search finds there."""

import itertools
import time
import zlib
from dataclasses import replace

import numpy as np
import optuna

from benchmarks import store
from benchmarks.samplers.functions import Function
from benchmarks.samplers.wide import SPACES
from benchmarks.tuning import tables
from benchmarks.tuning.cell import Classifier, Regressor
from benchmarks.tuning.metrics import METRICS, Scorer, metrics_for
from benchmarks.tuning.regret import with_units
from optuna_reshuffle import ReshufflingObjective

ROWS = 500
ANYWHERE, NEAR_THE_TOP = 100, 50  # the yardstick's fits
SKIPPED = ("letter", "income9")  # boosting many classes would cost more than all the rest


class Live(Function):
    """Also serves as the `cell` of the tuning benchmark's estimators."""

    def __init__(self, table, source, learner, number):
        self._learn, space, conditions = SPACES[learner]
        super().__init__(None, space, np.nan, conditions)
        self.key = {"table": table, "learner": learner, "seed": number}
        # Its own seed, or all tasks would share one set of Halton points.
        self.seed = zlib.crc32(f"{table} {learner} {number}".encode()) >> 1
        self.learner, self.branches, self.seconds = learner, [space], 0.0
        self.sample = sample = tables.subsample(source, ROWS, self.seed)
        self.rows, self.y = np.arange(ROWS), sample.y[:ROWS]
        self._tuning = replace(sample, X=sample.X[:ROWS], y=self.y)
        self.metrics = metrics_for(learner, sample.n_classes)

    def __deepcopy__(self, memo):
        return self

    def objective(self, metric):
        estimator = (Classifier if self.sample.n_classes else Regressor)(self)
        options = {"cv": "rotating", "scoring": Scorer(metric), "seed": self.seed, "cache_bytes": 0}
        return ReshufflingObjective(estimator, self.suggest, self.rows[:, None], self.y, **options)

    def fit(self, params, train):
        """Return the outputs on the tuning rows. Test rows are out of reach."""
        start, params = time.process_time(), {k: v for k, v in params.items() if v is not None}
        out = self._learn(self._tuning, params, np.sort(train))
        self.seconds += time.process_time() - start
        return out

    def test(self, params):
        """Refit on all tuning rows, and return each metric on the test rows."""
        out, y = self._learn(self.sample, params, self.rows)[ROWS:], self.sample.y[ROWS:]
        return {metric: METRICS[metric](out, y) for metric in self.metrics}

    def configurations(self, count):
        study = optuna.create_study(sampler=optuna.samplers.RandomSampler(self.seed + 1))
        return [self.suggest(study.ask()) for _ in range(count)]

    def yardstick(self):
        """Return the test scores of random configurations, and then of crosses of the best."""
        for row in store.read("wide-yardsticks"):
            if self.key.items() <= row.items():
                return row["scores"]
        tried, rng = self.configurations(ANYWHERE), np.random.default_rng(self.seed)
        scores = [self.test(params) for params in tried]
        for metric in itertools.islice(itertools.cycle(self.metrics), NEAR_THE_TOP):
            best = np.argsort([score[metric] for score in scores])[-ANYWHERE // 10 :]
            tried.append(self._crossed([tried[i] for i in best], rng))
            scores.append(self.test(tried[-1]))
        by_metric = {metric: [score[metric] for score in scores] for metric in self.metrics}
        store.append("wide-yardsticks", self.key | {"scores": by_metric})
        return by_metric

    def _crossed(self, parents, rng):
        params = {}
        for name in self.space:
            if self.active(name, params):
                known = [parent[name] for parent in parents if name in parent]
                params[name] = known[rng.integers(len(known))]
        return params


def yardsticks():
    """Return each search's `best` score, and its task's `unit`."""
    return with_units(
        row | {"metric": metric, "best": max(scores), "median": np.median(scores[:ANYWHERE])}
        for row in store.read("wide-yardsticks")
        for metric, scores in row["scores"].items()
    )


def add_arguments(parser, seeds):
    parser.add_argument("--data", help="a folder of CSV files whose label column is 'target'")
    parser.add_argument("--tables", nargs="+", default=["report"])
    parser.add_argument("--seeds", type=int, default=seeds, help="subsamples of each table")


def table_names(args):
    return [table for table in tables.named(args.tables) if table not in SKIPPED]


def subsamples(args):
    sources = tables.find(args.data, [])
    if missing := set(table_names(args)) - sources.keys():
        raise SystemExit(f"--data must be a folder with the tables {sorted(missing)}.")
    for number, table, learner in itertools.product(range(args.seeds), table_names(args), SPACES):
        yield Live(table, sources[table], learner, number)
