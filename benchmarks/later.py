"""Does the default's score hold for new entities and later dates? No arm is told of the column.

AutoGluon needs an environment of its own: run this module there with `--arms` naming its arm.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, mean_squared_error

from benchmarks import raw, runner, store, tables

MOST_ROWS, SECONDS = 5000, 8


def load(folder, table, seed):
    task = raw.load(folder, table, seed, SECONDS)
    return replace(task, X=task.X[:MOST_ROWS], y=task.y[:MOST_ROWS])


def ours(task):
    from optuna_reshuffle import ReshufflingClassifier, ReshufflingRegressor

    kind = ReshufflingRegressor if task.regression else ReshufflingClassifier
    model = kind(time_budget=task.seconds, random_state=task.seed, verbose=0).fit(task.X, task.y)
    predicted = raw.predictor(model, task)(task.X_test)
    row = {"loss": (mean_squared_error if task.regression else log_loss)(task.y_test, predicted)}
    if task.regression:
        low, high = model.ensemble_.predict_interval(task.X_test).T
        row["in interval"] = np.mean((low <= task.y_test) & (task.y_test <= high))
    yield row | {"claimed": -model.best_score_, "error": model.ensemble_.std_error}


ARMS = {
    "ours": runner.Arm(ours, ours=True),
    "bagged AutoGluon": runner.Arm(partial(raw.timed, raw.FITS["bagged AutoGluon"])),
}


def report(rows):
    runs = pd.DataFrame(rows).set_index(["arm", "table", "seed"])
    own = runs.loc["ours"].astype({"error": float})
    own["covered"] = (own.claimed - own.loss).abs() <= 1.96 * own.error
    if "bagged AutoGluon" in runs.index:
        own["saved"] = 100 - 100 * own.loss / runs.loc["bagged AutoGluon"].loss
    store.print_table(
        {
            "table": table,
            "claimed loss": f"{part.claimed.mean():.3g} ± {part.error.mean():.2g}",
            "true loss": f"{part.loss.mean():.3g}",
            "covered": f"{part.covered.sum()} of {len(part)}",
            "90% intervals hold": f"{part['in interval'].mean():.0%}".replace("nan%", ""),
            "saved against bagged AutoGluon": f"{part.saved.mean():+.1f}%"
            if "saved" in part
            else "",
        }
        for table, part in own.groupby("table", sort=False)
    )


if __name__ == "__main__":
    benchmark = runner.Benchmark("later", load, ARMS)
    args = benchmark.parser(__doc__, [0, 1], list(tables.SPLIT_BY)).parse_args()
    benchmark.main(args, runner.grid(seed=args.seeds, table=args.tables), report)
