"""Small estimators and shortcuts that several test modules share."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import optuna
from optuna.distributions import FloatDistribution
from sklearn.base import BaseEstimator, RegressorMixin

from optuna_reshuffle import HaltonSampler

ROOT = Path(__file__).parent.parent
C_SPACE = {"C": FloatDistribution(1e-3, 10, log=True)}
X_SPACE = {"x": FloatDistribution(0, 1)}


def tune(objective, n_trials, **options):
    options.setdefault("sampler", HaltonSampler(seed=0))
    study = optuna.create_study(direction="maximize", **options)
    study.optimize(objective, n_trials=n_trials)
    return study


def states(study):
    return [trial.state.name for trial in study.trials]


def python(*arguments, **options):
    """Start a new interpreter that can import these helpers."""
    env = os.environ | {"PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1"}
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        env=env,
        text=True,
        stdout=subprocess.PIPE,
        **options,
    )


class Bowl(RegressorMixin, BaseEstimator):
    """Scores -(x - 0.3)^2, plus the mean of y: the luck of the rows that it is scored on."""

    def __init__(self, x=0.5):
        self.x = x

    def fit(self, X, y):
        self.n_rows_ = len(y)
        return self

    def predict(self, X):
        return np.full(len(X), self.x)

    def score(self, X, y):
        return -((self.x - 0.3) ** 2) + np.mean(y)


def luck(n=200, scale=0.5, seed=0):
    """Data for Bowl."""
    return np.zeros((n, 1)), np.random.default_rng(seed).normal(0, scale, n)
