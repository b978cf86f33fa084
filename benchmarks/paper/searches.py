"""The paper's searches. Each hands back its best trial, refitted on all tuning rows."""

import numpy as np
from sklearn.model_selection import StratifiedShuffleSplit

from benchmarks.paper import design
from benchmarks.small.peers import PEERS

METRIC = "roc_auc"
SPLITS = ("fixed", "reshuffled")
ALL = range(5)


def draw_split(task, scheme, draw):
    """Return five folds: a partition for "cv", else independent holdouts of a fifth."""
    seed = int(np.random.SeedSequence([task.seed, draw, scheme == "cv"]).generate_state(1)[0])
    if scheme == "cv":
        return task.five_folds(seed)
    splitter = StratifiedShuffleSplit(5, test_size=1 / 5, random_state=seed)
    return [(np.sort(train), held) for train, held in splitter.split(task.rows, task.y)]


def search(task, optimise, scheme, folds, splits, early=None):
    """Let `optimise(observe)` try configurations, scored on these folds of the scheme.

    With `early`, also test what the search would have returned after so many trials.
    """
    trials, fixed = [], draw_split(task, scheme, 0)

    def observe(params):
        split = fixed if splits == "fixed" else draw_split(task, scheme, 1 + len(trials))
        scores, rounds = zip(*(task.validate(params, split[k], METRIC) for k in folds), strict=True)
        trials.append((float(np.mean(scores)), params, rounds))
        return trials[-1][0]

    def test(tried):
        _, params, rounds = max(tried, key=lambda trial: trial[0])
        return task.test(task.refit(params, rounds), METRIC)

    optimise(observe)
    found = {"test": test(trials), "scores": [round(trial[0], 6) for trial in trials]}
    return found | ({"early": test(trials[:early])} if early else {})


def random_search(task, n_trials):
    """Every scheme meets the same configurations."""
    tried = task.space.sample(n_trials, task.seed)
    return lambda observe: [observe(params) for params in tried]


def partitions(task):
    """Each fold of 5-fold CV is also a holdout, so five holdout searches cost no further fold."""
    optimise, early, arms = random_search(task, design.trials(task)), design.early_trials(task), {}
    for splits in SPLITS:
        arms[f"random, 5-fold CV, {splits}"] = [search(task, optimise, "cv", ALL, splits, early)]
        arms[f"random, holdout, {splits}"] = [
            search(task, optimise, "cv", [k], splits, early) for k in ALL
        ]
    return arms


def fixed_cv(task):
    """The one search of `partitions` that ours are compared with, at half the cost."""
    optimise, early = random_search(task, design.trials(task)), design.early_trials(task)
    return {"random, 5-fold CV, fixed": [search(task, optimise, "cv", ALL, "fixed", early)]}


def repeats(task):
    optimise = random_search(task, design.early_trials(task))
    return {
        f"random, 5-fold holdout, {splits}": [search(task, optimise, "holdout", ALL, splits)]
        for splits in SPLITS
    }


def peer(name, task, **options):
    def optimise(observe):
        n_trials = design.early_trials(task)
        PEERS[name](task.space, lambda params: -observe(params), task.seed, n_trials, **options)

    return {
        f"{name}, holdout, {splits}": [search(task, optimise, "cv", [0], splits)]
        for splits in SPLITS
    }
