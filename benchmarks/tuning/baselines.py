"""Random search with 5-fold CV, which also supplies the configurations that define regret."""

import math

import numpy as np
from optuna.distributions import CategoricalDistribution, IntDistribution
from sklearn.model_selection import KFold, ParameterSampler, RandomizedSearchCV, StratifiedKFold

POOL = 100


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


def draws(cell):
    return {name: Draw(d) for name, d in cell.space.items()}


def configurations(cell, count):
    """The same first configurations as `random_search` tries."""
    return list(ParameterSampler(draws(cell), count, random_state=cell.seed))


def five_folds(cell):
    splitter = StratifiedKFold if cell.sample.n_classes else KFold
    return list(splitter(5, shuffle=True, random_state=cell.seed).split(cell.X, cell.y))


def random_search(cell, count, scoring):
    search = RandomizedSearchCV(
        cell.estimator,
        draws(cell),
        n_iter=count,
        cv=five_folds(cell),
        scoring=scoring,
        refit=False,
        random_state=cell.seed,
    )
    return search.fit(cell.X, cell.y).cv_results_


def pool_scores(cell):
    """Fold scores and test scores of the POOL random configurations, by metric."""
    results = random_search(cell, POOL, cell.metrics)
    scores = {
        metric: {
            "folds": np.transpose([results[f"split{k}_test_{metric}"] for k in range(5)]).tolist(),
            "test": [],
        }
        for metric in cell.metrics
    }
    for params in results["params"]:
        model = cell.refit(params)
        for metric in cell.metrics:
            scores[metric]["test"].append(cell.test(model, metric))
    return scores
