"""The paper's searches. Each hands back its best trial, refitted on all tuning rows."""

import numpy as np

from benchmarks.paper.task import FOLDS
from benchmarks.tuning.baselines import configurations

SPLITS = ("fixed", "reshuffled")
ALL = range(FOLDS)


def search(task, optimise, scheme, folds, splits):
    """Let `optimise(observe)` try configurations, scored on these folds of the scheme."""
    trials, fixed = [], task.split(scheme, 0)

    def observe(params):
        split = fixed if splits == "fixed" else task.split(scheme, 1 + len(trials))
        scores, rounds = zip(*(task.score(params, split[k]) for k in folds), strict=True)
        trials.append((float(np.mean(scores)), params, rounds))
        return trials[-1][0]

    optimise(observe)
    _, params, rounds = max(trials, key=lambda trial: trial[0])
    return {"test": task.test(task.refit(params, rounds)), "scores": [t[0] for t in trials]}


def random_search(task, n_trials):
    """Every scheme meets the same configurations."""
    tried = configurations(task, n_trials)
    return lambda observe: [observe(params) for params in tried]


def partitions(task, n_trials):
    """Each fold of 5-fold CV is also a holdout, so five holdout searches cost no further fold."""
    optimise, arms = random_search(task, n_trials), {}
    for splits in SPLITS:
        arms[f"random, 5-fold CV, {splits}"] = [search(task, optimise, "cv", ALL, splits)]
        arms[f"random, holdout, {splits}"] = [
            search(task, optimise, "cv", [k], splits) for k in ALL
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
