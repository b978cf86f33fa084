"""The paper's searches. Each hands back its best trial, refitted on all tuning rows."""

import numpy as np

from benchmarks.paper import design
from benchmarks.paper.task import FOLDS
from benchmarks.tuning.baselines import configurations

SPLITS = ("fixed", "reshuffled")
ALL = range(FOLDS)


def search(task, optimise, scheme, folds, splits, early=None):
    """Let `optimise(observe)` try configurations, scored on these folds of the scheme.

    With `early`, also test what the search would have returned after so many trials.
    """
    trials, fixed = [], task.split(scheme, 0)

    def observe(params):
        split = fixed if splits == "fixed" else task.split(scheme, 1 + len(trials))
        scores, rounds = zip(*(task.score(params, split[k]) for k in folds), strict=True)
        trials.append((float(np.mean(scores)), params, rounds))
        return trials[-1][0]

    def test(tried):
        _, params, rounds = max(tried, key=lambda trial: trial[0])
        return task.test(task.refit(params, rounds))

    optimise(observe)
    found = {"test": test(trials), "scores": [round(trial[0], 6) for trial in trials]}
    return found | ({"early": test(trials[:early])} if early else {})


def random_search(task, n_trials):
    """Every scheme meets the same configurations."""
    tried = configurations(task, n_trials)
    return lambda observe: [observe(params) for params in tried]


def partitions(task, n_trials):
    """Each fold of 5-fold CV is also a holdout, so five holdout searches cost no further fold."""
    optimise, early, arms = random_search(task, n_trials), design.early(n_trials), {}
    for splits in SPLITS:
        arms[f"random, 5-fold CV, {splits}"] = [search(task, optimise, "cv", ALL, splits, early)]
        arms[f"random, holdout, {splits}"] = [
            search(task, optimise, "cv", [k], splits, early) for k in ALL
        ]
    return arms


def repeats(task, n_trials):
    optimise = random_search(task, n_trials)
    return {
        f"random, 5-fold holdout, {splits}": [search(task, optimise, "holdout", ALL, splits)]
        for splits in SPLITS
    }


def peer(name, task, n_trials, **options):
    from benchmarks.samplers.functions import Function
    from benchmarks.samplers.peers import PEERS

    def optimise(observe):
        function = Function(None, task.space, None)
        PEERS[name](function, lambda params: -observe(params), task.seed, n_trials, **options)

    return {
        f"{name}, holdout, {splits}": [search(task, optimise, "cv", [0], splits)]
        for splits in SPLITS
    }
