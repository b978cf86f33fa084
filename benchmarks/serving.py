"""How quick and how small is a table's model of 60 seconds, and do its intervals hold?

Our models are those that `benchmarks.raw` has kept. AutoGluon needs an environment of its own.
"""

import contextlib
import pickle
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import raw, runner, store

SINGLE_ROWS, EXPLAINED_ROWS = 40, 3


def median_ms(call, arguments):
    call(arguments[0])
    times = []
    for argument in arguments:
        start = time.perf_counter()
        call(argument)
        times.append(time.perf_counter() - start)
    return 1000 * float(np.median(times))


def speed(predict, X):
    batch = X.sample(raw.BATCH, replace=True, random_state=0)
    start = time.perf_counter()
    predict(batch)
    return {
        "batch, ms a row": 1000 * (time.perf_counter() - start) / raw.BATCH,
        "one row, ms": median_ms(predict, [X[k : k + 1] for k in range(SINGLE_ROWS)]),
    }


def coverage(limits, y, centres):
    """Return the mean width, and the least and most coverage in a quarter of the predictions."""
    inside = (limits[:, 0] <= y) & (y <= limits[:, 1])
    quarters = [inside[own].mean() for own in np.array_split(np.argsort(centres), 4)]
    return {"width": np.diff(limits).mean(), "least": min(quarters), "most": max(quarters)}


def in_onnx(model, X, expected):
    import onnxruntime

    with tempfile.TemporaryDirectory() as folder:
        try:
            model.to_onnx(file := Path(folder, "model.onnx"))
        except ValueError:  # a column of free text
            return {}
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(file, options)
    inputs = {
        own.name: X[own.name].fillna("").to_numpy(object)
        if own.type == "tensor(string)"
        else X[own.name].to_numpy(float)
        for own in session.get_inputs()
    }
    close = np.abs(session.run(None, inputs)[-1] - expected) <= 0.002 * expected.std()
    rows = [{name: own[k : k + 1] for name, own in inputs.items()} for k in range(SINGLE_ROWS)]
    return {
        "ONNX, ms": median_ms(lambda row: session.run(None, row), rows),
        "ONNX agrees": close.reshape(len(X), -1).all(axis=1).mean(),
    }


def ours(task):
    model, X = raw.kept_model(task), task.X_test
    predict = raw.predictor(model, task)
    found = speed(predict, X) | in_onnx(model, X, expected := predict(X))
    found["a record, ms"] = median_ms(predict, X[:SINGLE_ROWS].to_dict("records"))
    found["pickle, MB"] = len(pickle.dumps(model)) / 1e6
    start = time.perf_counter()
    model.ensemble_.explain(X[:EXPLAINED_ROWS], task.X)
    found["explain, s a row"] = (time.perf_counter() - start) / EXPLAINED_ROWS
    if task.regression:
        found |= coverage(model.ensemble_.predict_interval(X), task.y_test.to_numpy(), expected)
    yield found


def mapie(task):
    """Conformalised quantile regression around LightGBM, calibrated on a quarter of the rows."""
    if not task.regression:
        return
    from lightgbm import LGBMRegressor
    from mapie.regression import ConformalizedQuantileRegressor

    from optuna_reshuffle import Table

    table, y, cut = Table().fit(task.X), task.y.to_numpy(), len(task.y) * 3 // 4
    X, X_test = table.transform(task.X), table.transform(task.X_test)
    booster = LGBMRegressor(objective="quantile", alpha=0.5, verbose=-1)
    model = ConformalizedQuantileRegressor(booster, 0.9)
    model.fit(X[:cut], y[:cut]).conformalize(X[cut:], y[cut:])
    centres, limits = model.predict_interval(X_test)
    yield coverage(limits[:, :, 0], task.y_test.to_numpy(), centres)


def peer(fit):
    def measured(task):
        with contextlib.suppress(RuntimeError):  # there was no model in time
            yield speed(fit(task), task.X_test)

    return runner.Arm(measured)


ARMS = {
    "ours": runner.Arm(ours, ours=True),
    "bagged AutoGluon": peer(raw.FITS["bagged AutoGluon"]),
    "CatBoost": peer(lambda task: raw.catboost(task, iterations=300)),
    "MAPIE": runner.Arm(mapie),
}


def report(rows):
    for arm, runs in pd.DataFrame(rows).groupby("arm"):
        figures = runs.drop(columns=["arm", "seed", "seconds"]).set_index("table")
        figures = figures.dropna(axis=1, how="all")
        figures.loc["median"] = figures.median()
        cells = figures.map(lambda value: "" if np.isnan(value) else f"{value:.4g}")
        store.print_table(cells.rename_axis(arm).reset_index().to_dict("records"))


if __name__ == "__main__":
    benchmark = runner.Benchmark("serving", raw.load, ARMS)
    args = benchmark.parser(__doc__, [0], ["report"]).parse_args()
    args.tables = [table for name in args.tables for table in raw.HALVES.get(name, [name])]
    benchmark.main(args, runner.grid(seed=args.seeds, table=args.tables, seconds=[60]), report)
