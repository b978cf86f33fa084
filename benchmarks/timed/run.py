"""Tune LightGBM for so many seconds on one thread, and test on the rows that were set aside."""

import argparse
import itertools
import time
import warnings

import optuna
from threadpoolctl import threadpool_limits

from benchmarks import store
from benchmarks.timed import tasks
from benchmarks.timed.arms import OURS, PEERS

KEY = ("table", "seed", "seconds", "arm")
ARMS = OURS | PEERS


def file_of(arm):
    return f"timed-{store.code_version()}" if arm in OURS else "timed-peers"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="a folder of CSV files with a 'target'")
    parser.add_argument("--tables", nargs="+", default=["report"], help="names, develop or report")
    parser.add_argument("--seconds", type=int, nargs="+", default=[10, 60])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=list(ARMS))
    args = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    files = {arm: file_of(arm) for arm in args.arms}
    done = {tuple(row[k] for k in KEY) for name in set(files.values()) for row in store.read(name)}
    tables = [table for name in args.tables for table in tasks.TABLES.get(name, [name])]
    for seed, table in itertools.product(args.seeds, tables):
        task = tasks.load(args.data, table, seed)
        for seconds, arm in itertools.product(args.seconds, args.arms):
            if (key := (table, seed, seconds, arm)) in done:
                continue
            if arm == "halving":
                task.time_typical_fit()
            start, cpu = time.perf_counter(), time.process_time()
            model = ARMS[arm](task, seconds, seed)
            row = {"wall": time.perf_counter() - start, "cpu": time.process_time() - cpu}
            row |= {"test": task.test(model), "scoring": task.scoring}
            if arm in OURS:
                row |= {"reported": model.best_score_, "trials": len(model.study_.trials)}
            store.append(files[arm], dict(zip(KEY, key, strict=True)) | row)
            print(*key, row, flush=True)


if __name__ == "__main__":
    main()
