"""One learner on one subsample, as an estimator whose fits are cached on disk.

The estimator's X is a column of row numbers, and a fit is its outputs on all tuning and test rows.
Any real search can run on it, and a fit that some arm has made before, with the same configuration
and training rows, costs a look-up.
"""

import hashlib
import io
import json
import sqlite3
import time
from collections import defaultdict

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from benchmarks.store import RESULTS
from benchmarks.tuning.learners import LEARNERS, SPACES
from benchmarks.tuning.metrics import METRICS, metrics_for
from benchmarks.tuning.tables import subsample

# These do not depend on the package. Count up when a learner or the subsampling changes.
FITS, POOLS = RESULTS / "fits-2", "pool-2"


class Cell:
    def __init__(self, table, source, learner, n, seed):
        self.arguments = table, source, learner, n, seed
        self.learner, self.seed, self.space = learner, seed, SPACES[learner]
        self.branches = self.space if isinstance(self.space, list) else [self.space]
        self.sample = subsample(source, n, seed)
        self.X, self.y = np.arange(n)[:, None], self.sample.y[:n]
        self.every_row = np.arange(len(self.sample.y))[:, None]
        self.metrics = metrics_for(learner, self.sample.n_classes)
        self.estimator = (Classifier if self.sample.n_classes else Regressor)(self)
        FITS.mkdir(parents=True, exist_ok=True)
        path = FITS / f"{table}-{learner}-{n}-{seed}.db"
        self.cache = sqlite3.connect(path, isolation_level=None)
        self.cache.execute("pragma synchronous = off")
        self.cache.execute("pragma journal_mode = memory")
        self.cache.execute("create table if not exists fit (key primary key, out, rounds, seconds)")
        self.reset()

    def __reduce__(self):
        return Cell, self.arguments

    def __deepcopy__(self, memo):
        return self

    def reset(self):
        """Start an arm's account: it learns boosting rounds from its own fits only."""
        self.rounds = defaultdict(list)
        self.fits = 0

    def fit(self, params, train):
        """Return the outputs on every row."""
        params = {name: value for name, value in params.items() if value is not None}
        config, train = json.dumps(params, sort_keys=True), np.sort(train)
        refit, rounds = len(train) == self.sample.n, None
        if refit and self.rounds[config]:
            rounds = round(float(np.median(self.rounds[config])))
        out, rounds = self.cached(config, params, train, rounds)
        if not refit and rounds:
            self.rounds[config].append(rounds)
        self.fits += 1
        return out

    def cached(self, config, params, train, rounds):
        key = hashlib.sha1(f"{config}{rounds}".encode() + train.tobytes()).hexdigest()
        row = self.cache.execute("select * from fit where key = ?", [key]).fetchone()
        if row is None:
            start = time.process_time()
            out, rounds = LEARNERS[self.learner](self.sample, params, train, rounds)
            buffer = io.BytesIO()
            np.save(buffer, out.astype(np.float32))
            row = (key, buffer.getvalue(), rounds, time.process_time() - start)
            self.cache.execute("insert or ignore into fit values (?, ?, ?, ?)", row)
        return np.load(io.BytesIO(row[1])).astype(float), row[2]

    def refit(self, params):
        return self.fit(params, self.X[:, 0])

    def test(self, out, metric):
        n = self.sample.n
        return METRICS[metric](out[n:], self.sample.y[n:])


class Cached(BaseEstimator):
    def __init__(self, cell):
        self.cell = cell
        self.params = dict.fromkeys(name for branch in cell.branches for name in branch)

    def __sklearn_clone__(self):
        return type(self)(self.cell).set_params(**self.params)

    def __repr__(self):
        return self.cell.learner

    def get_params(self, deep=True):
        return dict(self.params)

    def set_params(self, **params):
        self.params.update(params)
        return self

    def fit(self, X, y):
        self.out_ = self.cell.fit(self.params, X[:, 0])
        self.classes_ = np.arange(self.cell.sample.n_classes)
        return self


class Regressor(RegressorMixin, Cached):
    def predict(self, X):
        return self.out_[X[:, 0]]


class Classifier(ClassifierMixin, Cached):
    @available_if(lambda self: self.cell.learner != "svm")
    def predict_proba(self, X):
        return self.out_[X[:, 0]]

    @available_if(lambda self: self.cell.learner == "svm")
    def decision_function(self, X):
        return self.out_[X[:, 0]]

    def predict(self, X):
        out = self.out_[X[:, 0]]
        return out.argmax(axis=1) if out.ndim == 2 else (out > 0).astype(int)
