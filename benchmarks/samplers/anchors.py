"""The real fits behind the stand-ins.

Each configuration trains on its own 400 of a table's 500 rows. 2,000 other rows play the
population: its score on all of them is the truth, and samples of 100 are the possible folds.
"""

import argparse
import itertools
import time
import warnings

import numpy as np
import optuna
import sklearn
from threadpoolctl import threadpool_limits

from benchmarks import store
from benchmarks.samplers.functions import Function
from benchmarks.samplers.wide import SPACES
from benchmarks.tuning import tables
from benchmarks.tuning.metrics import METRICS, metrics_for
from optuna_reshuffle import HaltonSampler

ROWS, TRAINING_ROWS, N_FOLDS = 500, 400, 60
SPREAD, NEAR_THE_TOP = 240, 120  # fits all over the space, and more where a search ends up
SKIPPED = ("letter", "income9")  # boosting many classes would cost more than all the rest


def possible_folds(sample, rng):
    """Stratified, and with replacement, so that they vary as new rows would."""
    rows = np.arange(ROWS, len(sample.y))
    strata = [rows[sample.y[rows] == k] for k in range(sample.n_classes)] or [rows]
    sizes = [round((ROWS - TRAINING_ROWS) * len(stratum) / len(rows)) for stratum in strata]
    return np.hstack([rng.choice(s, (N_FOLDS, n)) for s, n in zip(strata, sizes, strict=True)])


def crossed(tried, truths, fresh, function, rng):
    """Take each value from one of the best tenth, or one time in four from a fresh point."""
    best = [tried[i] for i in np.argsort(truths)[-SPREAD // 10 :]]
    params = {}
    for name in function.space:
        if function.active(name, params):
            known = [other[name] for other in best if name in other]
            keep = known and rng.random() > 0.25
            params[name] = known[rng.integers(len(known))] if keep else fresh[name]
    return params


def fits(source, space):
    learner, distributions, conditions = SPACES[space]
    function = Function(None, distributions, np.nan, conditions)
    sample, rng = tables.subsample(source, ROWS, 0), np.random.default_rng(0)
    folds = [np.arange(ROWS, len(sample.y)), *possible_folds(sample, rng)]
    scores = {metric: [] for metric in metrics_for(space, sample.n_classes)}
    study, tried = optuna.create_study(sampler=HaltonSampler(seed=1000)), []
    for number in range(SPREAD + NEAR_THE_TOP):
        fresh = study.ask(distributions).params
        params = {name: value for name, value in fresh.items() if function.active(name, fresh)}
        if number >= SPREAD:
            truths = [row[0] for row in list(scores.values())[number % len(scores)]]
            params = crossed(tried, truths, fresh, function, rng)
        out = learner(sample, params, np.sort(rng.permutation(ROWS)[:TRAINING_ROWS]))
        tried.append(params)
        for metric, rows in scores.items():
            rows.append([round(METRICS[metric](out[f], sample.y[f]), 5) for f in folds])
    return {"params": tried, "scores": scores}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="a folder of CSV files")
    parser.add_argument("--tables", nargs="+", default=list(tables.HALVES))
    args = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore")  # extreme configurations do not converge
    sklearn.set_config(assume_finite=True, skip_parameter_validation=True)
    threadpool_limits(1)
    sources = tables.find(args.data, [])
    for table, space in itertools.product(tables.named(args.tables), SPACES):
        if table not in SKIPPED and not store.read(name := f"anchors-{table}-{space}"):
            start = time.process_time()
            store.append(name, fits(sources[table], space))
            print(f"{name}: {time.process_time() - start:.0f} s", flush=True)


if __name__ == "__main__":
    main()
