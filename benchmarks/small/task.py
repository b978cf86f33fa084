"""One learner on one subsample. Searches that ask for the same fit share it.

A fit is its outputs on all rows. The task's estimator takes row numbers as X and looks the outputs
up, so any real search can run on it.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import optuna
import sklearn
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.utils.metaestimators import available_if

from benchmarks.small.metrics import METRICS, Scorer, metrics_for, outputs


class Task:
    """`learn` is a function as in `learners.py`, and `learner` is its name."""

    def __init__(self, sample, learner, learn, space, seed):
        self.sample, self.learner, self.learn = sample, learner, learn
        self.space, self.seed = space, seed
        self.rows, self.y = np.arange(sample.n), sample.y[: sample.n]
        self.tuning = replace(sample, X=sample.X[: sample.n], y=self.y)
        self.metrics = metrics_for(learner, sample.n_classes)
        self.fitted, self.rounds = {}, defaultdict(list)

    def __deepcopy__(self, memo):
        return self

    def five_folds(self, seed):
        splitter = StratifiedKFold if self.sample.n_classes else KFold
        return list(splitter(5, shuffle=True, random_state=seed).split(self.rows, self.y))

    def validate(self, params, fold, metric):
        """Return the fold's score and the boosting rounds. Test rows are out of reach."""
        out, rounds = self.cached_fit(self.tuning, params, fold[0])
        return METRICS[metric](out[fold[1]], self.y[fold[1]]), rounds

    def fit(self, params, train):
        """Return the outputs on tuning and test rows, for a search that keeps its models."""
        rounds = self.rounds[repr(sorted(params.items()))]
        if len(train) == self.sample.n:
            return self.refit(params, rounds)
        out, best = self.cached_fit(self.sample, params, np.sort(train))
        rounds.append(best)
        return out

    def refit(self, params, rounds=()):
        """Fit on all tuning rows, for the median of the folds' boosting rounds."""
        median = round(float(np.median(rounds))) if any(rounds) else None
        return self.cached_fit(self.sample, params, self.rows, median)[0]

    def cached_fit(self, sample, params, train, rounds=None):
        key = (len(sample.y), repr(sorted(params.items())), hash(train.tobytes()), rounds)
        if key not in self.fitted:
            self.fitted[key] = self.learn(sample, params, train, rounds)
        return self.fitted[key]

    def test(self, out, metric):
        return METRICS[metric](out[self.sample.n :], self.sample.y[self.sample.n :])

    def test_model(self, model, metric):
        return self.test(outputs(model, np.arange(len(self.sample.y))[:, None]), metric)

    def objective(self, metric, cv="rotating", **options):
        from optuna_reshuffle import ReshufflingObjective

        estimator = (Classifier if self.sample.n_classes else Regressor)(self)
        space = self.space.declared or self.space.suggest
        options |= {"cv": cv, "scoring": Scorer(metric), "seed": self.seed}
        return ReshufflingObjective(estimator, space, self.rows[:, None], self.y, **options)

    def study(self, sampler):
        return optuna.create_study(direction="maximize", sampler=make_sampler(sampler, self.seed))


def make_sampler(name, seed):
    if hasattr(optuna.samplers, name):
        return getattr(optuna.samplers, name)(seed=seed)
    from optuna_reshuffle import GPEISampler, HaltonSampler

    if name == "kernel_draws":
        return GPEISampler(seed=seed, kernel_draws=8)
    return {"GPEISampler": GPEISampler, "HaltonSampler": HaltonSampler}[name](seed=seed)


def for_each_metric(search, task, /, **options):
    """Act as the arm of a function that yields the rows of one metric's search."""
    for metric in task.metrics:
        for row in search(task, metric, **options):
            yield {"metric": metric} | row


def skip_input_checks():
    """They would take longer than many of these small fits."""
    sklearn.set_config(assume_finite=True, skip_parameter_validation=True)


class LookUp(BaseEstimator):
    def __init__(self, task):
        self.task, self.params = task, dict.fromkeys(task.space.distributions)

    def __sklearn_clone__(self):
        return type(self)(self.task).set_params(**self.params)

    def __repr__(self):
        return self.task.learner

    def get_params(self, deep=True):
        return dict(self.params)

    def set_params(self, **params):
        self.params.update(params)
        return self

    def fit(self, X, y):
        params = {name: value for name, value in self.params.items() if value is not None}
        self.out_ = self.task.fit(params, X[:, 0])
        self.classes_ = np.arange(self.task.sample.n_classes)
        return self


class Regressor(RegressorMixin, LookUp):
    def predict(self, X):
        return self.out_[X[:, 0]]


class Classifier(ClassifierMixin, LookUp):
    @available_if(lambda self: self.task.learner != "svm")
    def predict_proba(self, X):
        return self.out_[X[:, 0]]

    @available_if(lambda self: self.task.learner == "svm")
    def decision_function(self, X):
        return self.out_[X[:, 0]]

    def predict(self, X):
        out = self.out_[X[:, 0]]
        return out.argmax(axis=1) if out.ndim == 2 else (out > 0).astype(int)
