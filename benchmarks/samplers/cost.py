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
NOISE = 0.1


def bowl(dimensions, noise=NOISE):
    rng = np.random.default_rng(0)

    def objective(trial):
        x = np.array([trial.suggest_float(f"x{i}", 0, 1) for i in range(dimensions)])
        return float(np.sum((x - 0.3) ** 2) + noise * rng.normal())

    return objective


def seconds(study, objective, n_trials):
    start = time.process_time()
    study.optimize(objective, n_trials=n_trials)
    return time.process_time() - start


def per_trial(names, dimensions, trials, noise, seed):
    """The samplers take turns, so that a change in the machine's load hits all alike."""
    studies, spent = {}, dict.fromkeys(names, 0)
    for name in names:
        seconds(optuna.create_study(sampler=make_sampler(name, 0)), bowl(2), 12)  # lazy imports
        study = optuna.create_study(sampler=make_sampler(name, seed))
        studies[name] = study, bowl(dimensions, noise)
    for done, name in itertools.product(range(0, trials, TURN), names):
        spent[name] += seconds(*studies[name], min(TURN, trials - done))
    return {name: 1000 * spent[name] / trials for name in names}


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


def compare(seeds, **case):
    threads = os.environ.get("OMP_NUM_THREADS", "default")
    name, columns = f"sampler-cost-{store.code_version()}", ["BLAS threads", *case]
    for seed in range(seeds):
        key = {"BLAS threads": threads, **case, "seed": seed}
        if not any(key.items() <= row.items() for row in store.read(name)):
            store.append(name, key | per_trial(COMPARED, **case, seed=seed))
    runs = pd.DataFrame(store.read(name)).eval("ratio = GPSampler / GPEISampler")
    for values, part in runs.groupby(columns):
        yield (
            dict(zip(columns, values, strict=True))
            | {f"`{name}`": f"{part[name].mean():.1f}" for name in COMPARED}
            | {"ratio, by run": ", ".join(f"{ratio:.1f}" for ratio in part.ratio)}
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--dimensions", type=int, default=6)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--noise", type=float, default=NOISE, help="its standard deviation")
    parser.add_argument("--growth", action="store_true", help="ours alone, after long histories")
    args = vars(parser.parse_args())
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    store.print_table([*growth(6), *growth(20)] if args.pop("growth") else compare(**args))


if __name__ == "__main__":
    main()
