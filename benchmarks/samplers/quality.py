"""Run optimisers on the test functions and store what each one tried and saw."""

import argparse
import itertools
import time

import optuna

from benchmarks import store
from benchmarks.samplers.functions import FUNCTIONS, NOISE
from benchmarks.samplers.peers import PEERS

N_TRIALS = 50


def run(peer, name, noise, seed):
    function, history = FUNCTIONS[name], []

    def observe(params):
        history.append((params, function.observe(params, noise, seed, len(history))))
        return history[-1][1]

    start = time.process_time()
    PEERS[peer](function, observe, seed, N_TRIALS)
    seconds = time.process_time() - start
    return {"function": name, "noise": noise, "seed": seed, "history": history, "cpu": seconds}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers", nargs="+", choices=PEERS)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--noise", nargs="+", choices=NOISE, default=list(NOISE))
    parser.add_argument("--functions", nargs="+", choices=FUNCTIONS, default=list(FUNCTIONS))
    args = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    for peer in args.peers:
        done = {(r["seed"], r["function"], r["noise"]) for r in store.read(f"quality-{peer}")}
        for seed, name, noise in itertools.product(range(args.seeds), args.functions, args.noise):
            if (seed, name, noise) not in done:
                store.append(f"quality-{peer}", run(peer, name, noise, seed))


if __name__ == "__main__":
    main()
