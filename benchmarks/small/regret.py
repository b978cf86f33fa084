"""Test scores side by side, regret, and paired intervals.

A task is a (table, learner, metric), and a search is a task on one subsample. Its regret is the
best test score among the subsample's refitted configurations minus its own. The unit of a task's
regret is that of the median random configuration, so that tasks of any scale count alike.
"""

import numpy as np
import pandas as pd
from scipy import stats

TASK = ["table", "learner", "metric"]
SEARCH = [*TASK, "seed"]
SUBSAMPLE = ["table", "learner", "seed"]  # its searches share their luck
POOL = 100  # random configurations


def yardsticks(rows):
    """Return each search's `best` score and its task's `unit`, from the arm "yardstick"."""
    searches = (
        row | {"best": max(row["tests"]), "median": np.median(row["tests"][:POOL])}
        for row in rows
        if row["arm"] == "yardstick"
    )
    sticks = pd.DataFrame(searches).set_index(SEARCH)
    unit = (sticks.best - sticks["median"]).groupby(TASK).transform("mean")
    return sticks[["best"]].assign(unit=unit)[unit > 0]


def regret(test, sticks):
    """Return the regret of these test scores, where there is a best score."""
    return ((sticks.best - test) / sticks.unit).dropna()


def in_units(gain, sticks):
    """Return differences of test scores as regret saved. That needs no best score, only a unit."""
    unit = sticks.unit.groupby(TASK).first().reindex(gain.index.droplevel("seed"))
    return (gain / unit.to_numpy()).dropna()


def mean_and_margin(values):
    """Return the mean and the half-width of its 95% interval, from independent subsamples."""
    values = values.dropna()
    sums = (values - values.mean()).groupby(SUBSAMPLE).sum()
    if len(sums) < 2:
        return values.mean(), np.nan
    error = sums.std() * np.sqrt(len(sums)) / len(values)
    return values.mean(), stats.t.ppf(0.975, len(sums) - 1) * error


def ratio(ours, theirs):
    """Return the ratio of two mean regrets and its 95% interval, by resampling subsamples."""
    pairs = pd.DataFrame({"ours": ours, "theirs": theirs}).dropna()
    sums = pairs.groupby(SUBSAMPLE).sum().to_numpy()
    drawn = sums[np.random.default_rng(0).integers(len(sums), size=(2000, len(sums)))].sum(axis=1)
    low, high = np.percentile(drawn[:, 0] / drawn[:, 1], [2.5, 97.5])
    return pairs.ours.sum() / pairs.theirs.sum(), low, high
