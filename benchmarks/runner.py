"""Run arms on tasks, and keep the results, so that an interrupted benchmark continues.

A task is named by a key, such as {"table": "bank", "seed": 0}. An arm is a function that takes the
task and yields rows of results. This module imports neither the package nor Optuna, so a peer can
run from an environment that has neither.
"""

import argparse
import hashlib
import importlib.util
import itertools
import json
import logging
import os
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks import store, tables

PEERS = "peers"  # takes the place of a version in the name of the peers' file


@dataclass
class Arm:
    run: Callable
    ours: bool = False  # whether it runs again for each version of the package
    needs: tuple = ()  # arms that run first; `run` gets the rows of each after the task


@dataclass
class Benchmark:
    name: str
    load: Callable  # makes a task from the folder of tables and the fields of a key
    arms: dict

    def parser(self, description, seeds, table_names=()):
        """Return a parser of the options that all benchmarks have."""
        parser = argparse.ArgumentParser(description=description)
        add, arms = parser.add_argument, list(self.arms)
        if table_names:
            add("--data", metavar="FOLDER", help="of CSV files whose label column is 'target'")
            add("--tables", nargs="+", default=table_names, help="names, develop or report")
        add("--seeds", type=int, nargs="+", default=seeds)
        add("--arms", nargs="+", choices=arms, default=arms)
        add("--report", action="store_true", help="print the stored results, and run nothing")
        add("--version", help="with --report: of the code that ran our arms, if not today's")
        return parser

    def main(self, args, keys, report):
        """Do what the command line asks. `report` is called with the stored rows."""
        use_one_quiet_thread()
        if args.report:
            rows = self.rows(args.version)
            if "tables" in args:
                rows = [row for row in rows if row["table"] in tables.named(args.tables)]
            if not rows:
                raise SystemExit("There are no results to report. Run without --report first.")
            report(rows)
        elif args.version:
            raise SystemExit("--version needs --report, since only today's code can run.")
        else:
            self.run(keys, args.arms, getattr(args, "data", None))

    def run(self, keys, arms, folder=None):
        """Run each of these arms on each task for which it has no result yet."""
        done = {}  # by file, then by task and arm

        def rows_of(key, name):
            arm = self.arms[name]
            file = f"{self.name}-{code_version() if arm.ours else PEERS}"
            if file not in done:
                done[file] = {_job(r["task"], r["arm"]): r["rows"] for r in store.read(file)}
            if _job(key, name) not in done[file]:
                needed = [rows_of(key, other) for other in arm.needs]
                rows = list(arm.run(self.load(folder, **key), *needed))
                store.append(file, {"task": key, "arm": name, "rows": rows})
                done[file][_job(key, name)] = rows
                print(f"{file}:", *key.values(), name, flush=True)
            return done[file][_job(key, name)]

        for key, name in itertools.product(keys, arms):
            rows_of(key, name)

    def rows(self, version=None):
        """Return the peers' rows and ours, each with the fields of its key and its `arm`."""
        stored = {path.stem.split("-")[-1] for path in store.RESULTS.glob(f"{self.name}-*.jsonl")}
        version, versions = version or code_version(), sorted(stored - {PEERS})
        if versions and version not in versions:
            raise SystemExit(f"Version {version} has no results. Give --version among {versions}.")
        records = store.read(f"{self.name}-{PEERS}") + store.read(f"{self.name}-{version}")
        jobs = {_job(record["task"], record["arm"]): record for record in records}
        return [
            job["task"] | {"arm": job["arm"]} | row for job in jobs.values() for row in job["rows"]
        ]


def _job(key, arm):
    return json.dumps(key, sort_keys=True), arm


def grid(**values):
    """Return a key for each combination of these values. The first field changes most slowly."""
    return [dict(zip(values, one, strict=True)) for one in itertools.product(*values.values())]


def fit_and_test(fit, task, describe=lambda model: {}):
    """Act as the arm of a function that returns a fitted model, which `task.test` scores."""
    start, cpu = time.perf_counter(), time.process_time()
    model = fit(task)
    seconds = {"wall": time.perf_counter() - start, "cpu": time.process_time() - cpu}
    yield seconds | {"test": task.test(model)} | describe(model)


@cache
def code_version():
    """Return a hash of the package's source, without importing it."""
    package = Path(importlib.util.find_spec("optuna_reshuffle").origin).parent
    source = b"".join(path.read_bytes() for path in sorted(package.rglob("*.py")))
    return hashlib.sha1(source).hexdigest()[:8]


def use_one_quiet_thread():
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")  # extreme configurations do not converge
    threadpool_limits(1)
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[name] = "1"  # for libraries that an arm has yet to import
