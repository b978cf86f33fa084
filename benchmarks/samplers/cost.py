"""CPU time per trial through `study.optimize`, on a noisy bowl that costs next to nothing."""

import argparse
import itertools
import os
import resource
import time

import numpy as np
import optuna
import pandas as pd

from benchmarks import store
from benchmarks.samplers.peers import make_sampler

COMPARED = ["GPEISampler", "GPSampler", "TPESampler"]
TURN = 25  # trials


def bowl(dimensions):
    rng = np.random.default_rng(0)

    def objective(trial):
        x = np.array([trial.suggest_float(f"x{i}", 0, 1) for i in range(dimensions)])
        return float(np.sum((x - 0.3) ** 2) + 0.1 * rng.normal())

    return objective


def seconds(study, objective, n_trials):
    start = time.process_time()
    study.optimize(objective, n_trials=n_trials)
    return time.process_time() - start


def per_trial(names, dimensions, seed):
    """The samplers take turns, so that a change in the machine's load hits all alike."""
    studies, spent = {}, {name: [] for name in names}
    for name in names:
        seconds(optuna.create_study(sampler=make_sampler(name, 0)), bowl(2), 12)  # lazy imports
        studies[name] = optuna.create_study(sampler=make_sampler(name, seed)), bowl(dimensions)
    for _ in range(300 // TURN):
        for name in names:
            spent[name].append(seconds(*studies[name], TURN))
    for trials in (100, 300):
        yield {"trials": trials} | {
            name: 1000 * sum(spent[name][: trials // TURN]) / trials for name in names
        }


def growth(dimensions):
    """The median proposal, and the slowest, which also fits the hyperparameters."""
    for history in (300, 3000):
        study, objective = (
            optuna.create_study(sampler=make_sampler("RandomSampler", 0)),
            bowl(dimensions),
        )
        study.optimize(objective, n_trials=history)
        study.sampler = make_sampler("GPEISampler", 0)
        times = [1000 * seconds(study, objective, 1) for _ in range(15)]
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        yield {
            "dimensions": dimensions,
            "history": history,
            "median ms": round(np.median(times), 1),
            "slowest ms": round(max(times)),
            "peak MB of the process so far": round(peak),
        }


def compare(seeds):
    threads = os.environ.get("OMP_NUM_THREADS", "default")
    for seed, dimensions in itertools.product(range(seeds), (6, 20)):
        key = {"threads": threads, "dimensions": dimensions, "seed": seed}
        if not any(key.items() <= row.items() for row in store.read("sampler-cost")):
            for row in per_trial(COMPARED, dimensions, seed):
                store.append("sampler-cost", key | row)
    runs = pd.DataFrame(store.read("sampler-cost")).eval("ratio = GPSampler / GPEISampler")
    for (threads, dimensions, trials), part in runs.groupby(["threads", "dimensions", "trials"]):
        yield (
            {"BLAS threads": threads, "dimensions": dimensions, "trials": trials}
            | {f"`{name}`": f"{part[name].mean():.1f}" for name in COMPARED}
            | {"ratio, by run": ", ".join(f"{ratio:.1f}" for ratio in part.ratio)}
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--growth", action="store_true", help="ours alone, after long histories")
    args = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    store.print_table([*growth(6), *growth(20)] if args.growth else compare(args.seeds))


if __name__ == "__main__":
    main()
