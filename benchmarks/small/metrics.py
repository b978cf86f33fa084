"""Scores without input checks, which would take longer than a cached fit. Higher is better.

Each takes a model's outputs: probabilities, margins or predicted numbers.
"""

import numpy as np


def roc_auc(out, y):
    """For several classes, the mean of each class against the rest."""
    if out.ndim == 2 and out.shape[1] > 2:
        return float(np.mean([roc_auc(out[:, k], y == k) for k in range(out.shape[1])]))
    out = out[:, 1] if out.ndim == 2 else out
    positives, negatives = out[y == 1], np.sort(out[y == 0])
    wins = sum(negatives.searchsorted(positives, side).sum() for side in ("left", "right")) / 2
    return float(wins / (len(positives) * len(negatives)))


def log_loss(out, y):
    return float(np.log(np.maximum(out[np.arange(len(y)), y], 1e-15)).mean())


def squared_error(out, y):
    return float(-np.mean((out - y) ** 2))


METRICS = {metric.__name__: metric for metric in (roc_auc, log_loss, squared_error)}


def metrics_for(learner, n_classes):
    if not n_classes:
        return ["squared_error"]
    if learner == "svm":  # it has no probabilities
        return ["roc_auc"]
    return ["roc_auc", "log_loss"] if n_classes == 2 else ["log_loss"]


def outputs(model, X):
    methods = ("predict_proba", "decision_function", "predict")
    return next(getattr(model, name) for name in methods if hasattr(model, name))(X)


class Scorer:
    """A metric in the form that `scoring` takes."""

    def __init__(self, metric):
        self.metric = metric

    def __call__(self, model, X, y):
        return METRICS[self.metric](outputs(model, X), y)

    def __repr__(self):
        return self.metric
