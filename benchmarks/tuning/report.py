"""Tables of the tuning benchmark, with paired bootstrap intervals.

Regret is the best test score among a cell's 100 refitted random configurations minus the arm's.
A task is a (table, learner, metric). Within it, regret is divided by the fixed holdout's mean
regret over all subsamples; tasks then count equally.
"""

import argparse

import numpy as np
import pandas as pd

from benchmarks import store
from benchmarks.tuning.arms import ARMS, HEADLINE

TASK = ["table", "learner", "metric"]
UNIT, SMALL, LARGE = (
    "holdout, fixed",
    "RandomizedSearchCV, 100 fits",
    "RandomizedSearchCV, 500 fits",
)


def load(n, seeds, learners):
    runs = pd.DataFrame(store.read("tuning")).drop_duplicates([*TASK, "n", "seed", "arm"])
    best = pd.DataFrame(
        {**cell, "metric": metric, "best": max(scores["test"])}
        for cell in store.read("pool")
        for metric, scores in cell.pop("scores").items()
    ).drop_duplicates([*TASK, "n", "seed"])
    runs = runs[(runs.n == n) & runs.seed.isin(seeds) & runs.learner.isin(learners)].merge(best)
    unit = (runs.best - runs.test)[runs.arm == UNIT].groupby([runs[k] for k in TASK]).mean()
    runs = runs.join(unit.rename("unit"), on=TASK)
    runs = runs[runs.unit > 0]
    return runs.assign(
        regret=(runs.best - runs.test) / runs.unit, top3=(runs.best - runs.test_top3) / runs.unit
    )


def paired(runs, arm, baseline, column, against):
    """Return both arms' sums and their count: as observed, then for each bootstrap draw."""
    ours, theirs = (runs[runs.arm == a].set_index([*TASK, "seed"]) for a in (arm, baseline))
    pairs = pd.DataFrame({"ours": ours[column], "theirs": theirs[against]})
    # Searches on one subsample share their data, so they are resampled together.
    sums = pairs.dropna().assign(count=1).groupby(["table", "seed"]).sum().to_numpy()
    draws = np.random.default_rng(0).integers(len(sums), size=(2000, len(sums)))
    return np.vstack([sums.sum(axis=0), sums[draws].sum(axis=1)]).T


def interval(values, form):
    low, high = np.percentile(values[1:], [2.5, 97.5])
    return f"{values[0]:{form}} ({low:{form}} to {high:{form}})"


def ratio(runs, arm, baseline, column="regret", against="regret"):
    ours, theirs, _ = paired(runs, arm, baseline, column, against)
    return interval(ours / theirs, ".2f")


def summary(runs, arm):
    part, auc = runs[runs.arm == arm], runs[runs.metric == "roc_auc"]
    own = auc[auc.arm == arm]
    ours, theirs, count = paired(auc, arm, LARGE, "test", "test")
    error = 100 * (own.reported - own.test)
    return {
        "arm": arm,
        "fits": round(part.fits.mean()),
        "CPU s": f"{part.seconds.mean():.1f}",
        "regret": f"{part.regret.mean():.2f}",
        "regret / 500-fit search's": ratio(runs, arm, LARGE),
        "same, top 3": ratio(runs, arm, LARGE, "top3"),
        "test AUC": f"{100 * own.test.mean():.2f}",
        "minus 500-fit search's": interval(100 * (ours - theirs) / count, "+.2f"),
        "reported minus test AUC": store.with_interval(
            error.groupby([own.table, own.seed]).mean(), "+.1f"
        ),
    }


def honesty(runs, arm):
    part = runs[runs.arm == arm]
    covered = (part.reported - part.test).abs() <= 2 * part.std_error
    by_metric = ", ".join(
        f"{m} {100 * c:.0f}%" for m, c in covered.groupby(part.metric).mean().items()
    )
    print(f"{arm}: two errors cover {100 * covered.mean():.0f}% of test scores ({by_metric}).")
    auc = part[part.metric == "roc_auc"]
    for name, rows in (("all tables", auc), *auc.groupby("table")):
        error = 100 * (rows.reported - rows.test)
        print(
            f"  AUC points, {name}: bias {error.mean():+.2f}, "
            f"root mean square {np.sqrt((error**2).mean()):.2f},"
            f" mean standard error {100 * rows.std_error.mean():.2f},"
            f" bias of best_value {100 * (rows.best_value - rows.test).mean():+.2f}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--n", type=int, default=500)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(10, 20))
    parser.add_argument("--learners", nargs="+", default=["svm", "elastic_net", "xgboost"])
    parser.add_argument("--arms", nargs="+", choices=[*ARMS, "all"], default=[], help="add these")
    args = parser.parse_args()
    runs = load(args.n, args.seeds, args.learners)
    arms = [arm for arm in ARMS if arm in HEADLINE or {arm, "all"} & set(args.arms)]
    # Only the searches that every arm has made.
    runs = runs[runs.arm.isin(arms)]
    runs = runs[runs.groupby([*TASK, "seed"]).arm.transform("size") == len(arms)]
    if runs.empty:
        parser.error("no search has been run with all these arms")
    print(f"{len(runs) // len(arms)} searches per arm, {runs.groupby(TASK).ngroups} tasks.\n")
    store.print_table([summary(runs, arm) for arm in arms])
    parts = [("all", runs), *runs.groupby("learner"), *runs.groupby("metric")]
    store.print_table(
        {
            "tasks": name,
            "ours / 500-fit search": ratio(part, "ours", LARGE),
            "ours / 100-fit search": ratio(part, "ours", SMALL),
            "ours, top 3 / 500-fit search": ratio(part, "ours", LARGE, "top3"),
            "top 3 / its top 3": ratio(part, "ours", LARGE, "top3", "top3"),
        }
        for name, part in parts
    )
    for arm in {"ours", "ours, no confirmation"} & set(arms):
        honesty(runs, arm)


if __name__ == "__main__":
    main()
