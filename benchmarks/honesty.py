"""Is the reported score right where the truth is known?"""

import argparse
from types import SimpleNamespace

import numpy as np
import optuna
import pandas as pd
from optuna.distributions import FloatDistribution, IntDistribution
from scipy.stats import randint
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RandomizedSearchCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.tree import DecisionTreeClassifier

from benchmarks import runner, store
from optuna_reshuffle import GPEISampler, ReshufflingObjective, ReshufflingSearchCV, select

TREE = {
    "max_depth": IntDistribution(1, 20),
    "min_samples_leaf": IntDistribution(1, 30),
    "max_features": FloatDistribution(0.2, 1),
}
NEIGHBOURS = {"n_neighbors": randint(1, 31)}


def results_of(objective, seed):
    study = optuna.create_study(direction="maximize", sampler=GPEISampler(seed=seed))
    study.optimize(objective, n_trials=50)
    return {
        "winner": objective.select(study),
        "winner, unconfirmed": objective.select(study, confirm_fits=0),
        "ensemble": objective.ensemble(study),
    }


def random_labels(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(200, 5)), rng.integers(2, size=200)
    objective = ReshufflingObjective(DecisionTreeClassifier(), TREE, X, y, cv="rotating", seed=seed)
    return 0.5, results_of(objective, seed)


def five_positives(seed):
    X, y = np.random.default_rng(seed).normal(size=(2000, 5)), np.arange(2000) < 5
    space = {"C": FloatDistribution(1e-3, 1e3, log=True)}
    options = {"cv": "rotating", "scoring": "roc_auc", "seed": seed}
    return 0.5, results_of(ReshufflingObjective(LogisticRegression(), space, X, y, **options), seed)


def pruned(seed, draw_reports):
    """Search pure noise. A trial's value is the last of its reports."""
    rng = np.random.default_rng(seed)

    def objective(trial):
        trial.suggest_float("x", 0, 1)
        for step, value in enumerate(draw_reports(rng)):
            trial.report(value, step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return value

    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(objective, n_trials=50)
    return 0.0, {"winner, unconfirmed": select(study)}


def pruned_noise(seed):
    return pruned(seed, lambda rng: rng.normal(size=5).cumsum() / np.arange(1, 6))


def pruned_steps(seed):
    return pruned(seed, lambda rng: [rng.normal()] * 3)


def searches_of(model, X, y, scoring, seed):
    options = {"scoring": scoring, "random_state": seed}
    search = ReshufflingSearchCV(model, NEIGHBOURS, ensemble_size=20, confirm_fits=50, **options)
    theirs = RandomizedSearchCV(model, NEIGHBOURS, **options).fit(X, y)
    folds = theirs.cv_results_["std_test_score"][theirs.best_index_]
    return {
        "winner": search.fit(X, y).selection_,
        "ensemble": search.ensemble_,
        "`RandomizedSearchCV`": SimpleNamespace(score=theirs.best_score_, std_error=folds / 2),
    }


def copies(seed):
    rng = np.random.default_rng(seed)
    rows = np.append(np.arange(50, 1000), rng.integers(50, size=950))
    X, y = rng.normal(size=(1000, 5))[rows], rows < 50
    return 0.5, searches_of(KNeighborsClassifier(), X, y, "balanced_accuracy", seed)


def dependent_rows(seed):
    """Classes that come in runs, and say nothing of any later run."""
    runs = np.convolve(np.random.default_rng(seed).normal(size=1019), np.ones(20), "valid")
    X = np.arange(1000.0)[:, None]
    return 0.5, searches_of(KNeighborsClassifier(), X, runs > 0, "balanced_accuracy", seed)


def random_walk(seed):
    X, y = np.arange(1000.0)[:, None], np.random.default_rng(seed).normal(size=1000).cumsum()
    # Nothing predicts 200 further steps better than the last value does, to this mean error.
    truth = -np.sqrt(2 / np.pi * np.arange(1, 201)).mean()
    return truth, searches_of(KNeighborsRegressor(), X, y, "neg_mean_absolute_error", seed)


CASES = {
    random_labels: 80,
    five_positives: 20,
    pruned_noise: 80,
    pruned_steps: 80,
    copies: 20,
    dependent_rows: 20,
    random_walk: 20,
}


def report(case, n_runs):
    rows = []
    for seed in range(1000, 1000 + n_runs):
        truth, results = case(seed)
        rows += [(name, r.score - truth, r.std_error) for name, r in results.items()]
    for name, part in pd.DataFrame(rows, columns=["name", "miss", "error"]).groupby("name"):
        yield {
            "case": case.__name__.replace("_", " "),
            "result": name,
            "reported minus true": store.with_interval(part.miss, "+.3f"),
            "median standard error": f"{part.error.median():.3f}",
            "covered": f"{(part.miss.abs() <= 1.96 * part.error).sum()} of {n_runs}",
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="by default all")
    chosen = parser.parse_args().cases
    runner.use_one_quiet_thread()
    cases = {case: n for case, n in CASES.items() if not chosen or case.__name__ in chosen}
    store.print_table(row for case, n_runs in cases.items() for row in report(case, n_runs))
