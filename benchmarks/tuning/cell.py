"""One learner on one subsample, as an estimator whose fits are cached on disk.

The estimator's X is a column of row numbers. Any real search can run on it, and a fit that some
arm has made before, with the same configuration and training rows, costs a look-up.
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
from benchmarks.tuning.metrics import metrics_for
from benchmarks.tuning.tables import subsample


class Cell:
    def __init__(self, table, source, learner, n, seed):
        self.learner, self.seed, self.space = learner, seed, SPACES[learner]
        self.sample = subsample(source, n, seed)
        self.X, self.y = np.arange(n)[:, None], self.sample.y[:n]
        self.metrics = metrics_for(learner, self.sample.n_classes)
        self.estimator = (Classifier if self.sample.n_classes else Regressor)(self)
        (RESULTS / "fits").mkdir(parents=True, exist_ok=True)
        path = RESULTS / "fits" / f"{table}-{learner}-{n}-{seed}.db"
        self.cache = sqlite3.connect(path, isolation_level=None)
        self.cache.execute("pragma synchronous = off")
        self.cache.execute("create table if not exists fit (key primary key, out, rounds, seconds)")
        self.reset()

    def reset(self):
        """Start an arm's account: it learns boosting rounds from its own fits only."""
        self.rounds = defaultdict(list)
        self.fits, self.fit_seconds, self.own_seconds = 0, 0.0, 0.0

    def fit(self, params, train):
        """Return outputs by row number: for the other tuning rows, or for all after a refit."""
        start, n = time.process_time(), self.sample.n
        config, train = json.dumps(params, sort_keys=True), np.sort(train)
        refit, rounds = len(train) == n, None
        other = np.arange(len(self.sample.y)) if refit else np.setdiff1d(np.arange(n), train, True)
        if refit and self.rounds[config]:
            rounds = round(float(np.median(self.rounds[config])))
        out, rounds, seconds = self.cached(config, params, train, other, rounds)
        if not refit:
            self.fits += 1
            self.fit_seconds += seconds
            self.rounds[config] += [rounds] if rounds else []
        by_row = np.full((other[-1] + 1, *out.shape[1:]), np.nan)
        by_row[other] = out
        self.own_seconds += time.process_time() - start
        return by_row

    def cached(self, config, params, train, other, rounds):
        key = hashlib.sha1(f"{config}{rounds}".encode() + train.tobytes()).hexdigest()
        row = self.cache.execute("select * from fit where key = ?", [key]).fetchone()
        if row is None:
            start = time.process_time()
            out, rounds = LEARNERS[self.learner](self.sample, params, train, other, rounds)
            buffer = io.BytesIO()
            np.save(buffer, out.astype(np.float32))
            row = (key, buffer.getvalue(), rounds, time.process_time() - start)
            self.cache.execute("insert or ignore into fit values (?, ?, ?, ?)", row)
        return np.load(io.BytesIO(row[1])), row[2], row[3]

    def refit(self, params):
        return self.estimator.__sklearn_clone__().set_params(**params).fit(self.X, self.y)

    def test(self, model, metric):
        rows = np.arange(self.sample.n, len(self.sample.y))
        return self.metrics[metric](model, rows[:, None], self.sample.y[rows])


class Cached(BaseEstimator):
    def __init__(self, cell):
        self.cell = cell
        self.params = dict.fromkeys(cell.space)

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
