"""Counts, a quantile and absolute error, against LightGBM that FLAML tunes with that objective.

The tables and their test rows are those of `benchmarks.raw`.
"""

import time
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from sklearn.metrics import make_scorer, mean_pinball_loss, mean_poisson_deviance

from benchmarks import raw, runner, store

# Each loss with its metric and LightGBM's settings for it.
LOSSES = {
    "absolute error": (partial(mean_pinball_loss, alpha=0.5), {"objective": "l1"}),
    "90% quantile": (
        partial(mean_pinball_loss, alpha=0.9),
        {"objective": "quantile", "alpha": 0.9},
    ),
    "Poisson deviance": (mean_poisson_deviance, {"objective": "poisson"}),
}
COUNTS = "sales", "bike"
AMOUNTS = "protein", "houses", "computers", "artworks"


@dataclass
class Task:
    table: raw.Task
    metric: object
    objective: dict


def load(folder, table, loss, seed, seconds):
    return Task(raw.load(folder, table, seed, seconds), *LOSSES[loss])


def ours(task):
    from optuna_reshuffle import ReshufflingRegressor

    table, scoring = task.table, make_scorer(task.metric, greater_is_better=False)
    options = {"time_budget": table.seconds, "n_jobs": 1, "random_state": table.seed}
    return ReshufflingRegressor(scoring=scoring, **options).fit(table.X, table.y).predict


def flaml(task):
    from flaml import AutoML

    def metric(X, y, model, *_, **__):
        return task.metric(y, model.predict(X)), {}

    table, fixed = task.table, {name: {"domain": value} for name, value in task.objective.items()}
    model = AutoML(n_jobs=1, verbose=0, seed=table.seed, estimator_list=["lgbm"])
    options = {"metric": metric, "custom_hp": {"lgbm": fixed}, "time_budget": table.seconds}
    model.fit(table.X.copy(), table.y, task="regression", **options)
    return lambda X: model.predict(X.copy())


def tested(fit, task):
    start = time.perf_counter()
    predict, y = fit(task), task.table.y_test
    wall, values = time.perf_counter() - start, predict(task.table.X_test)
    yield {"test": task.metric(y, values), "covered": float(np.mean(y <= values)), "wall": wall}


ARMS = {
    "ours": runner.Arm(partial(tested, ours), ours=True),
    "FLAML": runner.Arm(partial(tested, flaml)),
}


def report(rows):
    """Print the share of FLAML's loss that we save, and how many targets lie below the answer."""
    runs = pd.DataFrame(rows).pivot_table(["test", "covered"], ["loss", "table"], "arm")
    saved = 1 - runs["test", "ours"] / runs["test", "FLAML"]
    cells = pd.DataFrame({"loss saved": saved.map("{:+.1%}".format)})
    for arm in ARMS:
        cells[f"covered, {arm}"] = runs["covered", arm].map("{:.0%}".format)
    store.print_table(cells.reset_index().to_dict("records"))
    print(f"Ahead on {(saved > 0).sum()} of {len(saved)}; median {saved.median():+.1%}.")


if __name__ == "__main__":
    benchmark = runner.Benchmark("losses", load, ARMS)
    args = benchmark.parser(__doc__, [0], [*AMOUNTS, *COUNTS]).parse_args()
    keys = runner.grid(seed=args.seeds, table=args.tables, loss=LOSSES, seconds=[20])
    suited = [key for key in keys if (key["table"] in COUNTS) == ("Poisson" in key["loss"])]
    benchmark.main(args, suited, report)
