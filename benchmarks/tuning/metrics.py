"""Scorers without input checks, which would take longer than a cached fit. Higher is better."""

import numpy as np
from scipy.stats import rankdata


def roc_auc(model, X, y):
    """For several classes, the mean of each class against the rest."""
    method = "predict_proba" if hasattr(model, "predict_proba") else "decision_function"
    out = getattr(model, method)(X).reshape(len(y), -1)
    positive = y[:, None] == (np.arange(out.shape[1]) if out.shape[1] > 1 else 1)
    count = positive.sum(axis=0)
    wins = (rankdata(out, axis=0) * positive).sum(axis=0) - count * (count + 1) / 2
    return float(np.mean(wins / (count * (len(y) - count))))


def accuracy(model, X, y):
    return float(np.mean(model.predict(X) == y))


def log_loss(model, X, y):
    return float(np.log(np.maximum(model.predict_proba(X)[np.arange(len(y)), y], 1e-15)).mean())


def squared_error(model, X, y):
    return float(-np.mean((model.predict(X) - y) ** 2))


def metrics_for(learner, n_classes):
    if not n_classes:
        chosen = [squared_error]
    elif learner == "svm":  # it has no probabilities
        chosen = [roc_auc, accuracy] if n_classes == 2 else [accuracy]
    else:
        chosen = [roc_auc, accuracy, log_loss]
    return {metric.__name__: metric for metric in chosen}
