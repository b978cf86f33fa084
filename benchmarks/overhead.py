"""What a trial costs beyond its fit, and how that grows with the number of rows."""

import json
import time
import tracemalloc

import numpy as np
import optuna
from optuna.distributions import FloatDistribution
from optuna_integration import OptunaSearchCV
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import KFold, ShuffleSplit, cross_validate

from benchmarks import runner, store
from optuna_reshuffle import ReshufflingObjective

SPACE = {"quantile": FloatDistribution(0, 1)}
MODEL = DummyRegressor(strategy="quantile")


def data(n):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n, 10)), rng.normal(size=n)


def new_study():
    sampler, pruner = optuna.samplers.RandomSampler(0), optuna.pruners.NopPruner()
    return optuna.create_study(direction="maximize", sampler=sampler, pruner=pruner)


def splitter(folds, seed):
    return (
        ShuffleSplit(1, test_size=0.2, random_state=seed)
        if folds == 1
        else KFold(folds, shuffle=True, random_state=seed)
    )


def ours(X, y, folds, n_trials):
    study, cv = new_study(), "holdout" if folds == 1 else folds
    study.optimize(ReshufflingObjective(MODEL, SPACE, X, y, cv=cv), n_trials=n_trials)
    return study


def by_hand(X, y, folds, n_trials):
    def objective(trial):
        model = DummyRegressor(strategy="quantile", quantile=trial.suggest_float("quantile", 0, 1))
        return cross_validate(model, X, y, cv=splitter(folds, trial.number))["test_score"].mean()

    new_study().optimize(objective, n_trials=n_trials)


def search_cv(X, y, folds, n_trials):
    OptunaSearchCV(
        MODEL, SPACE, cv=splitter(folds, 0), n_trials=n_trials, study=new_study(), refit=False
    ).fit(X, y)


def milliseconds(search, X, y, folds, n_trials):
    start = time.process_time()
    search(X, y, folds, n_trials)
    return 1000 * (time.process_time() - start) / n_trials


def against_others(folds):
    searches = {"ours, ms": ours, "by hand, ms": by_hand, "OptunaSearchCV, ms": search_cv}
    # Interleaved, so that a change in the machine's load meets all three alike.
    times = [[milliseconds(s, *data(500), folds, 100) for s in searches.values()] for _ in range(5)]
    return {"folds": folds} | dict(zip(searches, np.median(times, axis=0).round(2), strict=True))


def at_size(n):
    X, y = data(n)
    took = milliseconds(ours, X, y, 1, 20)
    tracemalloc.start()
    attrs = ours(X, y, 1, 2).trials[0].user_attrs
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    return {
        "rows": n,
        "ms per trial": round(took),
        "peak MB beyond the data": round(peak),
        "bytes stored per trial": len(json.dumps(attrs)),
    }


if __name__ == "__main__":
    runner.use_one_quiet_thread()
    store.print_table(map(against_others, (1, 5)))
    store.print_table(map(at_size, (100_000, 300_000, 1_000_000)))
