"""Searches on fixed folds."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import optuna

from benchmarks.small.metrics import METRICS

RANDOM_START = 5  # with the default of 10, TPE would be random search at 50 fits


@dataclass
class Search:
    """Every configuration on the same folds."""

    params: list
    folds: list
    outputs: np.ndarray  # (configurations, folds, rows, ...)
    scores: np.ndarray  # (configurations, folds)

    def first(self, fits):
        count = fits // len(self.folds)
        return Search(self.params[:count], self.folds, self.outputs[:count], self.scores[:count])


def evaluate(task, metric, params, folds):
    outputs = [task.fit(params, train) for train, _ in folds]
    held_out = [(out[rows], task.y[rows]) for out, (_, rows) in zip(outputs, folds, strict=True)]
    return outputs, [METRICS[metric](*pair) for pair in held_out]


def random_search(task, metric, fits, n_folds=5):
    """With one fold, this is a fixed holdout of a fifth of the rows."""
    folds = task.five_folds(task.seed)[:n_folds]
    all_params = task.space.sample(fits // n_folds, task.seed)
    outputs, scores = zip(*(evaluate(task, metric, p, folds) for p in all_params), strict=True)
    return Search(all_params, folds, np.array(outputs), np.array(scores))


def tpe_search(task, metric, fits):
    """Optuna's default sampler on 5-fold CV. It starts from random search's configurations."""
    folds, start = task.five_folds(task.seed), task.space.sample(RANDOM_START, task.seed)
    sampler = optuna.samplers.TPESampler(seed=task.seed, n_startup_trials=RANDOM_START)
    study, results = optuna.create_study(direction="maximize", sampler=sampler), []
    for params in start:
        study.enqueue_trial(params)
    for _ in range(fits // len(folds)):
        trial = study.ask()
        params = task.space.suggest(trial)
        outputs, scores = evaluate(task, metric, params, folds)
        study.tell(trial, np.mean(scores))
        results.append((params, outputs, scores))
    all_params, outputs, scores = zip(*results, strict=True)
    return Search(list(all_params), folds, np.array(outputs), np.array(scores))


SEARCHES = {
    "5-fold random search": random_search,
    "5-fold TPE": tpe_search,
    "fixed holdout": partial(random_search, n_folds=1),
}
