"""Subsample a table, tune, refit on the whole subsample, and test on 5,000 other rows."""

import argparse
import itertools
import time
import warnings

import optuna
import sklearn
from threadpoolctl import threadpool_limits

from benchmarks import store
from benchmarks.tuning import tables
from benchmarks.tuning.arms import ARMS, HEADLINE, make_objective
from benchmarks.tuning.baselines import pool_scores
from benchmarks.tuning.cell import Cell
from benchmarks.tuning.learners import LEARNERS

KEY = ("table", "learner", "n", "seed")


def run_arm(cell, metric, arm):
    cell.reset()
    start = time.process_time()
    choice = ARMS[arm](cell, metric)
    # As if nothing were cached: the search's own time, plus what its fits took when first made.
    seconds = time.process_time() - start - cell.own_seconds + cell.fit_seconds
    objective = make_objective(cell, metric)
    return {
        "fits": cell.fits,
        "seconds": seconds,
        "reported": choice.score,
        "std_error": choice.std_error,
        "best_value": choice.best_value,
        "test": cell.test(objective.refit(choice), metric),
        "test_top3": cell.test(objective.refit(choice, top_k=3), metric),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="a folder of CSV files whose label column is 'target'")
    parser.add_argument("--openml", type=int, nargs="+", default=[], help="OpenML data set ids")
    parser.add_argument("--tables", nargs="+", help="only these tables")
    parser.add_argument("--learners", nargs="+", choices=LEARNERS, default=list(LEARNERS)[:3])
    parser.add_argument("--skip", nargs="+", default=[], metavar="TABLE:LEARNER")
    parser.add_argument("--n", type=int, default=500)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(10, 20))
    parser.add_argument("--arms", nargs="+", choices=[*ARMS, "all"], default=list(HEADLINE))
    parser.add_argument("--first-metric", action="store_true", help="AUC where there is one")
    args = parser.parse_args()
    sources = tables.find(args.data, args.openml)
    if not sources or set(args.tables or []) - sources.keys():
        parser.error(f"give --data or --openml, and --tables among those found: {list(sources)}")

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore")  # extreme configurations do not converge
    sklearn.set_config(assume_finite=True, skip_parameter_validation=True)
    threadpool_limits(1)
    pooled = {tuple(row[k] for k in KEY) for row in store.read("pool")}
    done = {tuple(row[k] for k in (*KEY, "metric", "arm")) for row in store.read("tuning")}
    for seed, table, learner in itertools.product(
        args.seeds, args.tables or sources, args.learners
    ):
        if f"{table}:{learner}" in args.skip:
            continue
        key = (table, learner, args.n, seed)
        cell, where = (
            Cell(table, sources[table], learner, args.n, seed),
            dict(zip(KEY, key, strict=True)),
        )
        if key not in pooled:
            store.append("pool", where | {"scores": pool_scores(cell)})
        metrics = list(cell.metrics)[: 1 if args.first_metric else None]
        for metric, arm in itertools.product(metrics, ARMS if "all" in args.arms else args.arms):
            if (*key, metric, arm) not in done:
                store.append(
                    "tuning", where | {"metric": metric, "arm": arm} | run_arm(cell, metric, arm)
                )
        print(*key, flush=True)


if __name__ == "__main__":
    main()
