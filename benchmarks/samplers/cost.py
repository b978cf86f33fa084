"""CPU time per trial through `study.optimize`, on a noisy bowl that costs next to nothing."""

import itertools
import time

import numpy as np
import optuna
import pandas as pd

from benchmarks import runner, store
from benchmarks.small.task import make_sampler

COMPARED = ["GPEISampler", "GPSampler", "TPESampler"]
DIMENSIONS, NOISE = 6, 0.1
TRIALS, TURN = 100, 25


def bowl(dimensions):
    rng = np.random.default_rng(0)

    def objective(trial):
        x = np.array([trial.suggest_float(f"x{i}", 0, 1) for i in range(dimensions)])
        return float(np.sum((x - 0.3) ** 2) + NOISE * rng.normal())

    return objective


def seconds(study, objective, n_trials):
    start = time.process_time()
    study.optimize(objective, n_trials=n_trials)
    return time.process_time() - start


def per_trial(seed):
    """The samplers take turns, so that a change in the machine's load hits all alike."""
    studies, spent = {}, dict.fromkeys(COMPARED, 0)
    for name in COMPARED:
        seconds(optuna.create_study(sampler=make_sampler(name, 0)), bowl(2), 12)  # lazy imports
        study = optuna.create_study(sampler=make_sampler(name, seed))
        studies[name] = study, bowl(DIMENSIONS)
    for _, name in itertools.product(range(TRIALS // TURN), COMPARED):
        spent[name] += seconds(*studies[name], TURN)
    yield {name: 1000 * spent[name] / TRIALS for name in COMPARED}


def report(rows):
    runs = pd.DataFrame(rows)
    means = {f"`{name}`": f"{runs[name].mean():.1f}" for name in COMPARED}
    ratios = ", ".join(f"{ratio:.1f}" for ratio in runs.GPSampler / runs.GPEISampler)
    store.print_table([means | {"ratio, by run": ratios}])


def main():
    arms = {"turns": runner.Arm(per_trial, ours=True)}
    benchmark = runner.Benchmark("sampler_cost", lambda folder, seed: seed, arms)
    args = benchmark.parser(__doc__, range(3)).parse_args()
    benchmark.main(args, runner.grid(seed=args.seeds), report)


if __name__ == "__main__":
    main()
