"""Searches on fixed folds. Random search also supplies the configurations that define regret."""

import math
from dataclasses import dataclass

import numpy as np
import optuna
from optuna.distributions import CategoricalDistribution, IntDistribution
from sklearn.model_selection import KFold, ParameterSampler, StratifiedKFold

from benchmarks.tuning.metrics import METRICS

POOL = 100
RANDOM_START = 5  # with the default of 10, TPE would be random search at 50 fits


class Draw:
    """An Optuna distribution with the `rvs` method that scikit-learn samples from."""

    def __init__(self, distribution):
        self.distribution = distribution

    def rvs(self, random_state):
        d = self.distribution
        if isinstance(d, CategoricalDistribution):
            return d.choices[random_state.randint(len(d.choices))]
        pad = 0.5 if isinstance(d, IntDistribution) else 0
        low, high, u = d.low - pad, d.high + pad, random_state.uniform()
        value = low * math.pow(high / low, u) if d.log else low + u * (high - low)
        return round(value) if pad else value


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


def configurations(cell, count):
    """What `RandomizedSearchCV` would try."""
    draws = [{name: Draw(d) for name, d in branch.items()} for branch in cell.branches]
    return list(ParameterSampler(draws, count, random_state=cell.seed))


def five_folds(cell):
    splitter = StratifiedKFold if cell.sample.n_classes else KFold
    return list(splitter(5, shuffle=True, random_state=cell.seed).split(cell.X, cell.y))


def evaluate(cell, metric, params, folds):
    outputs = [cell.fit(params, train) for train, _ in folds]
    held_out = [(out[rows], cell.y[rows]) for out, (_, rows) in zip(outputs, folds, strict=True)]
    return outputs, [METRICS[metric](*pair) for pair in held_out]


def random_search(cell, metric, fits, n_folds=5):
    """With one fold, this is a fixed holdout of a fifth of the rows."""
    folds, all_params = five_folds(cell)[:n_folds], configurations(cell, fits // n_folds)
    outputs, scores = zip(*(evaluate(cell, metric, p, folds) for p in all_params), strict=True)
    return Search(all_params, folds, np.array(outputs), np.array(scores))


def tpe_search(cell, metric, fits):
    """Optuna's default sampler on 5-fold CV. It starts from random search's configurations."""
    folds, start = five_folds(cell), configurations(cell, RANDOM_START)
    sampler = optuna.samplers.TPESampler(seed=cell.seed, n_startup_trials=RANDOM_START)
    study, results = optuna.create_study(direction="maximize", sampler=sampler), []
    for params in start:
        study.enqueue_trial(params)
    for _ in range(fits // len(folds)):
        trial = study.ask()
        params = suggest(trial, cell.branches)
        outputs, scores = evaluate(cell, metric, params, folds)
        study.tell(trial, np.mean(scores))
        results.append((params, outputs, scores))
    all_params, outputs, scores = zip(*results, strict=True)
    return Search(list(all_params), folds, np.array(outputs), np.array(scores))


def suggest(trial, branches):
    params, branch = {}, branches[0]
    if len(branches) > 1:
        families = {branch["family"].choices[0]: branch for branch in branches}
        params["family"] = trial.suggest_categorical("family", list(families))
        branch = families[params["family"]]
    for name, d in branch.items():
        if name in params:
            continue
        if isinstance(d, CategoricalDistribution):
            params[name] = trial.suggest_categorical(name, d.choices)
        else:
            draw = trial.suggest_int if isinstance(d, IntDistribution) else trial.suggest_float
            params[name] = draw(name, d.low, d.high, log=d.log)
    return params


def pool_scores(cell):
    """Fold scores and test scores of the POOL random configurations, by metric."""
    scores = {}
    for metric in cell.metrics:
        cell.reset()
        search = random_search(cell, metric, 5 * POOL)
        test = [cell.test(cell.refit(params), metric) for params in search.params]
        scores[metric] = {"folds": search.scores.tolist(), "test": test}
    return scores
