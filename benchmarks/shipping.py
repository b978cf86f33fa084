"""Are an ensemble's answers right on new rows, and is it as good and as quick as one model?

`small` and `intervals` fit on 500 rows. `whole` fits on three quarters of a table for 10 seconds.
"""

import contextlib
import time

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer, make_scorer
from sklearn.model_selection import KFold, TimeSeriesSplit, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks import raw, runner, store
from optuna_reshuffle import ReshufflingSearchCV

ROWS, MOST_TEST_ROWS, SECONDS = 500, 6000, 10
OTHER_METRICS = "accuracy", "balanced_accuracy", "neg_log_loss", "neg_brier_score"


def search(task, model=None, **options):
    kind = LGBMRegressor if task.regression else LGBMClassifier
    options = {"ensemble_size": 20, "random_state": task.seed} | options
    return ReshufflingSearchCV(model or kind(n_jobs=1, verbose=-1), "auto", **options)


def sample(task):
    """Return 500 rows and many test rows, all as numbers."""
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    encoder = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", max_categories=20, sparse_output=False),
    )
    X, y = encoder.fit_transform(task.X[: ROWS + MOST_TEST_ROWS]), task.y.to_numpy()
    return X[:ROWS], y[:ROWS], (X[ROWS:], y[ROWS : len(X)])


def miss(what, estimate, error, truth):
    covered = bool(abs(estimate - truth) <= 1.96 * error)
    return {"what": what, "value": 100 * (estimate - truth), "covered": covered}


def neg_cost(y, said):
    """A missed case of the rarer class costs five times a false alarm."""
    return -np.mean(np.where(y == 1, 5, 1) * (y != said))


def small(task):
    if task.regression or task.y.nunique() > 2:
        return
    X, y, (X_test, y_test) = sample(task)
    if y_test.mean() > 0.5:
        y, y_test = 1 - y, 1 - y_test
    test, auc = (X_test, y_test), get_scorer("roc_auc")
    boosted = search(task, scoring="roc_auc").fit(X, y)
    linear = search(task, LogisticRegression(), scoring="roc_auc", n_trials=20).fit(X, y).ensemble_
    ours, truth = boosted.ensemble_, auc(boosted, *test)
    # How lucky these 500 rows are, by a model that has seen none. Its mean is 0.
    other = LGBMClassifier(n_jobs=1, verbose=-1, num_leaves=4).fit(X_test[::2], y_test[::2])
    luck = {"luck": 100 * (auc(other, X, y) - auc(other, X_test[1::2], y_test[1::2]))}
    yield luck | miss("score, LightGBM", ours.score, ours.std_error, truth)
    yield luck | miss("score, linear", linear.score, linear.std_error, auc(linear.model, *test))
    for size in (1, 5):
        few = ours.shrink(size)
        yield luck | miss(
            f"score, shrunk to {size}", few.score, few.std_error, auc(few.model, *test)
        )
    for name in OTHER_METRICS:
        found = ours.evaluate(name)
        yield miss("evaluate", found.score, found.std_error, get_scorer(name)(ours.model, *test))
    found = ours.compare(linear)
    yield miss("compare", found.difference, found.std_error, truth - auc(linear.model, *test))
    winner = clone(boosted.estimator).set_params(**boosted.best_params_).fit(X, y)
    yield {"what": "lead over the refitted winner", "value": 100 * (truth - auc(winner, *test))}
    retrained = auc(clone(ours.model).fit(X, y), *test)
    yield {"what": "lead of the retrained ensemble", "value": 100 * (retrained - truth)}
    cost = make_scorer(neg_cost)
    cut = ours.with_threshold(cost)
    tuned = winner
    with contextlib.suppress(ValueError):  # it refuses a winner whose predictions are constant
        tuned = TunedThresholdClassifierCV(winner, scoring=cost, random_state=task.seed).fit(X, y)
    saved = 100 - 100 * cost(cut.model, *test) / cost(tuned, *test)
    yield {"what": "cost saved over the tuned threshold, %", "value": saved}
    yield miss("score, with a threshold", cut.score, cut.std_error, cost(cut.model, *test))


def intervals(task):
    from mapie.regression import CrossConformalRegressor

    if not task.regression:
        return
    X, y, (X_test, y_test) = sample(task)
    fitted = search(task, scoring="r2").fit(X, y)
    ours = fitted.ensemble_
    yield miss("score, R²", ours.score, ours.std_error, fitted.score(X_test, y_test))
    winner = clone(fitted.estimator).set_params(**fitted.best_params_)
    mapie = CrossConformalRegressor(winner, 0.9, cv=KFold(5, shuffle=True, random_state=task.seed))
    theirs = mapie.fit_conformalize(X, y).predict_interval(X_test)[1][:, :, 0]
    limits = {"ours": ours.predict_interval(X_test), "CV+": theirs}
    for name, (low, high) in ((name, both.T) for name, both in limits.items()):
        inside = np.mean((low <= y_test) & (y_test <= high))
        yield {"what": f"coverage of {name}, %", "value": 100 * inside}
    ratio = np.diff(limits["ours"]).mean() / np.diff(theirs).mean()
    yield {"what": "width against CV+, %", "value": 100 * ratio}


def whole(task, in_order=False):
    prepare = task.as_categories()
    X, y, test = prepare(task.X), task.y, (prepare(task.X_test), task.y_test)
    options = {"time_budget": SECONDS}
    options["scoring"] = "neg_mean_squared_error" if task.regression else "neg_log_loss"
    if in_order:
        X = pd.concat([X, test[0]]).sort_index().select_dtypes("number")
        y, n = pd.concat([y, test[1]]).sort_index(), len(X) * 3 // 4
        X, y, test, options["cv"] = X[:n], y[:n], (X[n:], y[n:]), TimeSeriesSplit(3)
    ensemble = search(task, **options).fit(X, y)
    start, loss = time.perf_counter(), -ensemble.score(*test)
    yield {
        "what": "ms to predict 1,000 rows",
        "value": 1e6 * (time.perf_counter() - start) / len(test[1]),
    }
    yield {"what": "loss", "value": loss}
    single = -search(task, ensemble_size=None, **options).fit(X, y).score(*test)
    yield {"what": "loss saved over one model, %", "value": 100 - 100 * loss / single}


ARMS = {
    "small": small,
    "intervals": intervals,
    "whole": whole,
    "in order": lambda task: whole(task, True),
}


def without_luck(runs):
    """Take out the part of the values that the samples' luck explains. It narrows the interval."""
    if "luck" not in runs or runs.luck.isna().any():
        return runs.value
    return runs.value - np.polyfit(runs.luck, runs.value, 1)[0] * runs.luck


def report(rows):
    for arm, runs in pd.DataFrame(rows).groupby("arm"):
        if arm in ("whole", "in order"):
            table = runs.pivot_table("value", "table", "what").map("{:.4g}".format)
            store.print_table(table.reset_index().to_dict("records"))
            continue
        store.print_table(
            {
                arm: what,
                "mean": store.with_interval(without_luck(own), "+.2f"),
                "covered": f"{own.covered.sum()} of {len(own)}" if own.covered.count() else "",
            }
            for what, own in runs.groupby("what", sort=False)
        )


if __name__ == "__main__":
    arms = {name: runner.Arm(run, ours=True) for name, run in ARMS.items()}
    benchmark = runner.Benchmark(
        "shipping", lambda *a, **key: raw.load(*a, **key, seconds=SECONDS), arms
    )
    args = benchmark.parser(__doc__, range(10), ["report"]).parse_args()
    args.tables = [table for name in args.tables for table in raw.HALVES.get(name, [name])]
    benchmark.main(args, runner.grid(seed=args.seeds, table=args.tables), report)
