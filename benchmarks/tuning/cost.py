"""What an ensemble costs to build and to predict with, in CPU time."""

import argparse
import pickle
import time

import optuna
from lightgbm import LGBMClassifier
from sklearn.datasets import make_classification
from sklearn.naive_bayes import GaussianNB

from benchmarks import runner, store
from benchmarks.small.learners import SPACES
from optuna_reshuffle import GPEISampler, HaltonSampler, ReshufflingObjective


def timed(function, *args, **options):
    start = time.process_time()
    return function(*args, **options), time.process_time() - start


def search(estimator, space, n_rows, n_trials, sampler):
    X, y = make_classification(n_rows, 12, n_informative=6, flip_y=0.2, random_state=0)
    objective = ReshufflingObjective(estimator, space, X, y, cv="rotating", scoring="roc_auc")
    study = optuna.create_study(direction="maximize", sampler=sampler(seed=0))
    return X, objective, study, timed(study.optimize, objective, n_trials=n_trials)[1]


def prediction():
    estimator = LGBMClassifier(n_jobs=1, verbose=-1, subsample_freq=1)
    X, objective, study, seconds = search(estimator, SPACES["lightgbm"], 20_000, 30, GPEISampler)
    print(f"The search took {seconds:.1f} s.\n")
    models = {"one refitted model": (*timed(objective.refit, study.best_trial), 1)}
    for size in (5, 10, 20):
        result, seconds = timed(objective.ensemble, study, size=size)
        models[f"size={size}"] = result.model, seconds, len(result.members)
    for name, (model, seconds, count) in models.items():
        one_row, many = (
            min(timed(model.predict_proba, X[:n])[1] for _ in range(3)) for n in (1, 10_000)
        )
        yield {
            "model": name,
            "distinct models": count,
            "to build, s": f"{seconds:.2f}",
            "1 row, ms": f"{1000 * one_row:.1f}",
            "10,000 rows, ms": f"{1000 * many:.0f}",
            "pickle, MB": f"{len(pickle.dumps(model)) / 1e6:.1f}",
        }


def growth():
    space = {"var_smoothing": optuna.distributions.FloatDistribution(1e-3, 1, log=True)}
    for n_rows, n_trials in (2000, 20), (2_000_000, 20), (2000, 1000):
        _, objective, study, seconds = search(GaussianNB(), space, n_rows, n_trials, HaltonSampler)
        yield {
            "rows": f"{n_rows:,}",
            "trials": f"{n_trials:,}",
            "search, s": f"{seconds:.1f}",
            "ensemble, s": f"{timed(objective.ensemble, study)[1]:.2f}",
        }


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    runner.use_one_quiet_thread()
    store.print_table(prediction())
    store.print_table(growth())
