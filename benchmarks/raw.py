"""From a raw table to a model in so many seconds, on one thread. The loss is on a held-out quarter.

A table with entities or dates is tested on its new entities or its latest rows instead.

AutoGluon needs an environment of its own, and so does the arm "release 0.3.0": run this module
there with `--arms` naming those arms.
"""

import pickle
import tempfile
import time
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import train_test_split

from benchmarks import runner, store, tables

HALVES = {
    "develop": (*tables.HALVES["develop"], "concrete", "hotel", "interest", "attrition", "email"),
    "report": (
        *tables.HALVES["report"],
        *("flights_large", "houses", "computers", "artworks", "cells", "leaves"),
    ),
}
MOST_TEST_ROWS = 20_000
BATCH = 10_000  # our target for the time to predict is for so many rows at once


@dataclass
class Task:
    X: pd.DataFrame
    X_test: pd.DataFrame
    y: pd.Series
    y_test: pd.Series
    regression: bool
    seed: int
    seconds: int
    name: str

    def as_categories(self):
        """Return the features for learners that take no text."""
        text = self.X.select_dtypes(exclude="number")
        kinds = {name: pd.CategoricalDtype(text[name].dropna().unique()) for name in text}
        return lambda X: X.astype(kinds)


def load(folder, table, seed, seconds):
    X, y = tables.load(folder, table)
    if not (regression := tables.is_regression(y)):
        y = pd.Series(pd.factorize(y, sort=True)[0])
    if table in tables.SPLIT_BY:
        train, test = tables.later_or_new(X, table, seed)
        return Task(
            X.iloc[train],
            X.iloc[test],
            y.iloc[train],
            y.iloc[test],
            regression,
            seed,
            seconds,
            table,
        )
    options = {"stratify": None if regression else y, "random_state": seed}
    parts = train_test_split(X, y, test_size=min(len(y) // 4, MOST_TEST_ROWS), **options)
    return Task(*parts, regression, seed, seconds, table)


def predictor(model, task, prepare=lambda X: X):
    return lambda X: (model.predict if task.regression else model.predict_proba)(prepare(X))


def fitted(task, n_jobs=1):
    from optuna_reshuffle import ReshufflingClassifier, ReshufflingRegressor

    kind = ReshufflingRegressor if task.regression else ReshufflingClassifier
    model = kind(time_budget=task.seconds, n_jobs=n_jobs, random_state=task.seed, verbose=0)
    return model.fit(task.X, task.y)


def model_file(task):
    return store.RESULTS / f"{runner.code_version()}-{task.name}-{task.seed}-{task.seconds}.pickle"


def kept_model(task):
    """Return the model that the arm "ours" has fitted, or else a new one."""
    file = model_file(task)
    return pickle.loads(file.read_bytes()) if file.exists() else fitted(task)


def ours(task, n_jobs=1):
    predict = predictor(model := fitted(task, n_jobs), task)
    predict.model = model
    return predict


def earlier_release(task):
    import optuna_reshuffle

    if optuna_reshuffle.__version__ != "0.3.0":
        raise SystemExit("This arm needs an environment with release 0.3.0.")
    return ours(task)


def lightgbm_ensemble(task):
    from lightgbm import LGBMClassifier, LGBMRegressor

    from optuna_reshuffle import ReshufflingSearchCV

    prepare, kind = task.as_categories(), LGBMRegressor if task.regression else LGBMClassifier
    options = {"time_budget": task.seconds, "ensemble_size": 20, "random_state": task.seed}
    options["scoring"] = "neg_mean_squared_error" if task.regression else "neg_log_loss"
    search = ReshufflingSearchCV(kind(n_jobs=1, verbose=-1), "auto", **options)
    return predictor(search.fit(prepare(task.X), task.y), task, prepare)


def autogluon(task, **options):
    from autogluon.tabular import TabularPredictor

    kind = "regression" if task.regression else "binary" if task.y.nunique() == 2 else "multiclass"
    metric, folder = "mse" if task.regression else "log_loss", tempfile.TemporaryDirectory()
    model = TabularPredictor("target", kind, metric, path=folder.name, verbosity=0)
    options["ag_args_ensemble"] = {"fold_fitting_strategy": "sequential_local"}
    model.fit(task.X.assign(target=task.y), time_limit=task.seconds, num_cpus=1, **options)
    model.persist()  # or it would load its models from disk for every prediction
    return predictor(model, task, lambda X, keeps_its_files=folder: X)


def flaml(task):
    from flaml import AutoML

    kind, metric = ("regression", "mse") if task.regression else ("classification", "log_loss")
    model = AutoML(n_jobs=1, verbose=0, seed=task.seed)
    model.fit(task.X.copy(), task.y, task=kind, metric=metric, time_budget=task.seconds)
    return predictor(model, task, pd.DataFrame.copy)


def catboost(task, **options):
    """It is not tuned, and takes as long as it takes."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    text = list(task.X.select_dtypes(exclude="number"))
    prepare = partial(pd.DataFrame.fillna, value=dict.fromkeys(text, ""))
    kind = CatBoostRegressor if task.regression else CatBoostClassifier
    model = kind(thread_count=1, verbose=0, allow_writing_files=False, cat_features=text, **options)
    return predictor(model.fit(prepare(task.X), task.y), task, prepare)


def timed(fit, task):
    start, cpu = time.perf_counter(), time.process_time()
    try:
        predict = fit(task)
        done, cpu = time.perf_counter(), time.process_time() - cpu
        values = np.asarray(predict(task.X_test), dtype=float)
    except (RuntimeError, AssertionError, AttributeError) as error:  # there was no model in time
        yield {"loss": None, "wall": time.perf_counter() - start, "error": repr(error)[:200]}
        return
    per_row = 1000 * (time.perf_counter() - done) / len(values)
    batch, start_of_batch = (
        task.X_test.sample(BATCH, replace=True, random_state=0),
        time.perf_counter(),
    )
    if fit in (ours, earlier_release):
        predict(batch)
        per_row = 1000 * (time.perf_counter() - start_of_batch) / BATCH
    if fit is ours:
        store.RESULTS.mkdir(exist_ok=True)
        model_file(task).write_bytes(pickle.dumps(predict.model))
    if not task.regression:
        values = values / values.sum(axis=1, keepdims=True)
    loss = (mean_squared_error if task.regression else log_loss)(task.y_test, values)
    found = {"loss": loss, "wall": done - start, "cpu": cpu, "ms per row": per_row}
    notes = predict.model.ensemble_.notes if fit is ours else ()
    yield found | {"advice": next((n.partition(":")[0] for n in notes if "ore time" in n), None)}


FITS = {
    "ours": ours,
    "ours on two cores": partial(ours, n_jobs=2),
    "release 0.3.0": earlier_release,
    "best AutoGluon": partial(autogluon, presets="best_v150"),
    "bagged AutoGluon": partial(autogluon, num_bag_folds=5),
    "AutoGluon": autogluon,
    "FLAML": flaml,
    "CatBoost": catboost,
    "LightGBM ensemble": lightgbm_ensemble,
}
ARMS = {name: runner.Arm(partial(timed, fit), ours="ours" in name) for name, fit in FITS.items()}


def report(rows):
    """Print the share of each arm's loss that we save, and the times that all really took."""
    runs = pd.DataFrame(rows)
    losses = runs.pivot_table("loss", ["table", "seed"], ["arm", "seconds"])
    for seconds in losses["ours"]:
        others = [key for key in losses if key != ("ours", seconds)]
        shares = 100 - 100 * losses[others].rdiv(losses["ours", seconds], axis=0)
        saved = shares.groupby("table").mean()
        cells = saved.map(lambda value: "" if np.isnan(value) else f"{value:+.1f}%")
        cells.loc["median"] = saved.median().map("{:+.1f}%".format)
        cells.loc["capped mean"] = saved.clip(-10, 10).mean().map("{:+.1f}%".format)
        cells.loc["ahead on"] = [
            f"{(saved[key] > 0).sum()} of {saved[key].count()}" for key in saved
        ]
        cells.columns = [f"{arm}, {budget} s" for arm, budget in others]
        store.print_table(cells.rename_axis(f"ours, {seconds} s").reset_index().to_dict("records"))
    if "advice" in runs and len(budgets := list(losses["ours"])) > 1:
        gains = 100 - 100 * losses["ours", max(budgets)] / losses["ours", min(budgets)]
        first = runs[(runs.arm == "ours") & (runs.seconds == min(budgets))]
        by_advice = gains.groupby(first.set_index(["table", "seed"]).advice)
        cells = by_advice.agg(["count", lambda own: (own > 1).sum(), "median"]).round(1)
        cells.columns = ["runs", "more time saved over 1%", "median saved, %"]
        store.print_table(cells.reset_index().to_dict("records"))
    times = runs.groupby(["arm", "seconds"])[["wall", "ms per row"]].agg(["median", "max"]).round(3)
    times.columns = ["fit, median s", "fit, most", "predict, median ms a row", "predict, most"]
    store.print_table(times.reset_index().to_dict("records"))


if __name__ == "__main__":
    benchmark = runner.Benchmark("raw", load, ARMS)
    parser = benchmark.parser(__doc__, [0], ["report"])
    parser.add_argument("--seconds", type=int, nargs="+", default=[20, 60])
    args = parser.parse_args()
    args.tables = [table for name in args.tables for table in HALVES.get(name, [name])]
    keys = runner.grid(seed=args.seeds, table=args.tables, seconds=args.seconds)
    benchmark.main(args, keys, report)
