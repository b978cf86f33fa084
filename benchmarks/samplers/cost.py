"""CPU time per trial through `study.optimize`, on a noisy bowl that costs next to nothing."""

import argparse
import os
import resource
import time

import numpy as np
import optuna

from benchmarks import store
from benchmarks.samplers.peers import OPTUNA, make_sampler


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


def per_trial(name, dimensions):
    seconds(optuna.create_study(sampler=make_sampler(name, 1)), bowl(2), 12)  # lazy imports
    study, objective = optuna.create_study(sampler=make_sampler(name, 0)), bowl(dimensions)
    first, rest = seconds(study, objective, 100), seconds(study, objective, 200)
    return {"ms over 100": round(10 * first, 1), "ms over 300": round((first + rest) / 0.3, 1)}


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
            "peak MB of the process": round(peak),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samplers", nargs="*", help=f"among {OPTUNA}; none measures growth")
    samplers = parser.parse_args().samplers
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    if not samplers:
        return store.print_table(row for dimensions in (6, 20) for row in growth(dimensions))
    threads = os.environ.get("OMP_NUM_THREADS", "default")
    keys = [
        {"sampler": name, "dimensions": d, "threads": threads} for name in samplers for d in (6, 20)
    ]
    for key in keys:
        if not any(key.items() <= row.items() for row in store.read("sampler-cost")):
            store.append("sampler-cost", key | per_trial(key["sampler"], key["dimensions"]))
    return store.print_table(store.read("sampler-cost"))


if __name__ == "__main__":
    main()
