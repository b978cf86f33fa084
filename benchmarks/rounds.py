"""What does pruning inside a fit save, and what does it cost? Each search has 40 trials."""

import time
from dataclasses import replace
from functools import partial

import numpy as np
import optuna
import pandas as pd
from optuna.distributions import FloatDistribution, IntDistribution
from optuna.pruners import HyperbandPruner, MedianPruner, NopPruner
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier, XGBRegressor

from benchmarks import raw, runner, store, tables
from optuna_reshuffle import ReshufflingObjective, ReshufflingPruner

ROWS, TEST_ROWS, TRIALS, ROUNDS, EPOCHS = 2000, 10_000, 40, 300, 40
SPACE = {
    "learning_rate": FloatDistribution(0.01, 0.3, log=True),
    "max_depth": IntDistribution(2, 10),
    "min_child_weight": FloatDistribution(1, 30, log=True),
    "subsample": FloatDistribution(0.5, 1),
    "colsample_bytree": FloatDistribution(0.3, 1),
}


def load(folder, table, seed):
    """Return a sample of the table as standardised numbers."""
    task = raw.load(folder, table, seed, 0)
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    levels = OneHotEncoder(handle_unknown="ignore", max_categories=8, sparse_output=False)
    encoder = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")), remainder=levels
    )
    X, X_test = encoder.fit_transform(task.X[:ROWS]), encoder.transform(task.X_test[:TEST_ROWS])
    y, y_test = task.y[:ROWS].to_numpy(), task.y_test[:TEST_ROWS].to_numpy()
    if task.regression:
        y, y_test = ((values - y.mean()) / y.std() for values in (y, y_test))
    return replace(task, X=X, X_test=X_test, y=y, y_test=y_test)


def loss(model, X, y, task):
    if task.regression:
        return mean_squared_error(y, model.predict(X))
    return log_loss(y, model.predict_proba(X), labels=np.unique(task.y))


def booster(task, **params):
    kind = XGBRegressor if task.regression else XGBClassifier
    return kind(**{"n_estimators": ROUNDS, "n_jobs": 1} | params)


def network(task, trial, X, y):
    """Yield a network after each of its epochs."""
    width = trial.suggest_int("width", 16, 256, log=True)
    model = (MLPRegressor if task.regression else MLPClassifier)(
        hidden_layer_sizes=(width,) * trial.suggest_int("depth", 1, 2),
        alpha=trial.suggest_float("alpha", 1e-4, 3, log=True),
        learning_rate_init=trial.suggest_float("rate", 1e-4, 0.03, log=True),
        random_state=np.random.RandomState(trial.number),
    )
    for _ in range(EPOCHS):
        yield model.partial_fit(X, y, **{} if task.regression else {"classes": np.unique(y)})


def objective_of(task, kind, cv):
    scoring = "neg_mean_squared_error" if task.regression else "neg_log_loss"
    options = {"cv": cv, "scoring": scoring, "seed": task.seed}
    if kind == "network":
        return ReshufflingObjective.from_function(partial(network, task), task.X, task.y, **options)
    if kind == "ready-made":
        return ReshufflingObjective(
            booster(task, n_estimators=None), "auto", task.X, task.y, **options
        )
    return ReshufflingObjective(booster(task), SPACE, task.X, task.y, **options)


def searched(task, pruner, objective, result):
    """Yield the CPU time and the test loss of the result after a part of the trials, and all."""
    sampler = optuna.samplers.TPESampler(seed=task.seed)
    study, spent = optuna.create_study(study_name="s", sampler=sampler, pruner=pruner), 0
    for trials in TRIALS // 4, TRIALS // 2, TRIALS:
        start = time.process_time()
        study.optimize(objective, n_trials=trials - len(study.trials))
        spent, start = spent + time.process_time() - start, time.process_time()
        model, claimed = result(study)
        seconds = spent + time.process_time() - start
        pruned = sum(trial.state == optuna.trial.TrialState.PRUNED for trial in study.trials)
        row = {"trials": trials, "cpu": seconds, "pruned": pruned, "claimed": claimed}
        yield row | {"loss": loss(model, task.X_test, task.y_test, task)}


def ours(kind, pruner, cv, task):
    objective = objective_of(task, kind, cv)

    def ensemble(study):
        result = objective.ensemble(study)
        return result.model, -result.score

    return searched(task, pruner(), objective, ensemble)


def holdout(task):
    options = {"stratify": None if task.regression else task.y, "random_state": task.seed}
    return train_test_split(task.X, task.y, test_size=0.2, **options)


def plain_network(task):
    X, X_held, y, y_held = holdout(task)

    def objective(trial):
        for epoch, model in enumerate(network(task, trial, X, y)):
            trial.report(value := loss(model, X_held, y_held, task), epoch)
            if trial.should_prune():
                raise optuna.TrialPruned
        return value

    def refit(study):
        return [*network(task, study.best_trial, task.X, task.y)][-1], study.best_value

    return searched(task, MedianPruner(), objective, refit)


def plain_booster(task):
    from optuna_integration import XGBoostPruningCallback

    X, X_held, y, y_held = holdout(task)
    metric = "rmse" if task.regression else "mlogloss" if y.max() > 1 else "logloss"

    def objective(trial):
        params = {
            name: (trial.suggest_int if isinstance(d, IntDistribution) else trial.suggest_float)(
                name, d.low, d.high, log=d.log
            )
            for name, d in SPACE.items()
        }
        callback = XGBoostPruningCallback(trial, f"validation_0-{metric}")
        model = booster(task, eval_metric=metric, callbacks=[callback], **params)
        model.fit(X, y, eval_set=[(X_held, y_held)], verbose=False)
        return loss(model, X_held, y_held, task)

    def refit(study):
        return booster(task, **study.best_params).fit(task.X, task.y), study.best_value

    return searched(task, MedianPruner(), objective, refit)


def arm(kind, pruner, cv=None):
    return runner.Arm(partial(ours, kind, pruner, cv), ours=True)


ARMS = {
    "no pruner": arm("fixed", NopPruner),
    "ReshufflingPruner": arm("fixed", ReshufflingPruner),
    "MedianPruner": arm("fixed", MedianPruner),
    "HyperbandPruner": arm("fixed", HyperbandPruner),
    "rotating, no pruner": arm("fixed", NopPruner, "rotating"),
    "rotating, ReshufflingPruner": arm("fixed", ReshufflingPruner, "rotating"),
    "ready-made, no pruner": arm("ready-made", NopPruner),
    "ready-made, ReshufflingPruner": arm("ready-made", ReshufflingPruner),
    "network": arm("network", ReshufflingPruner),
    "plain Optuna, network": runner.Arm(plain_network),
    "plain Optuna, XGBoost": runner.Arm(plain_booster),
}
AGAINST = [
    *((name, "no pruner") for name in ("ReshufflingPruner", "MedianPruner", "HyperbandPruner")),
    *((f"{kind}, ReshufflingPruner", f"{kind}, no pruner") for kind in ("rotating", "ready-made")),
    ("network", "plain Optuna, network"),
    ("ReshufflingPruner", "plain Optuna, XGBoost"),
]


def report(rows):
    """Print medians over the tables. Against plain Optuna, also print our shorter searches."""
    runs = pd.DataFrame(rows).set_index(["arm", "trials", "table", "seed"]).sort_index()
    lines = []
    for name, other in AGAINST:
        for trials in runs.index.unique("trials")[0 if "plain" in other else -1 :]:
            if name in runs.index and other in runs.index:
                ratios = (own := runs.loc[name, trials]) / runs.loc[other, TRIALS]
                more = ratios.loss - 1
                lines.append(
                    {"arm": name, "trials": trials, "against 40 trials of": other}
                    | {"time": f"{ratios.cpu.median():.2f}", "loss": f"{more.median():+.1%}"}
                    | {"worst loss": f"{more.max():+.1%}"}
                    | {"claimed / true loss": f"{(own.claimed / own.loss).median():.2f}"}
                )
    store.print_table(lines)


if __name__ == "__main__":
    benchmark = runner.Benchmark("rounds", load, ARMS)
    args = benchmark.parser(__doc__, [0], ["report"]).parse_args()
    benchmark.main(args, runner.grid(seed=args.seeds, table=tables.named(args.tables)), report)
