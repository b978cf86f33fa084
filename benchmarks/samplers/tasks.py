"""Run optimisers on the stand-ins of real tasks, and rank them. `select` picks every winner."""

import argparse
import itertools
import time
from functools import partial

import numpy as np
import optuna
import pandas as pd

from benchmarks import store
from benchmarks.samplers.peers import PEERS, run_hebo
from benchmarks.samplers.standin import N_SPLITS, names, standin
from benchmarks.tuning import tables
from optuna_reshuffle import GPEISampler, select

N_TRIALS, MEASURING_TRIALS = 50, 10
OURS, BASELINE = "GPEISampler", "HaltonSampler"
CAP = 2  # of a regret: otherwise a few diverged picks would decide each mean
ABSURD = 1000  # a task with such a regret is left out of the uncapped means
# Ours also reads which fold a trial had, so it needs the trials' attributes.
VARIANTS = {OURS: {}, "kernel_draws": {"kernel_draws": 8}, "GPEISampler-by-5": {"batch": N_SPLITS}}
OTHERS = {name: PEERS[name] for name in (BASELINE, "TPESampler", "GPSampler", "SMAC3", "HEBO")}
OTHERS["HEBO-by-5"] = partial(run_hebo, batch=N_SPLITS)


def record(number, score, std_error):
    """Return what `ReshufflingObjective(cv="rotating")` would have stored."""
    return {
        "split_seed": number,
        "split_scheme": "rotating, reshuffled",
        "split_traits": ["varies", "reshuffled", "partition", "in_turns"],
        "split_hash": str(number % N_SPLITS),
        "n_train": 400,
        "n_validation": 100,
        "split_format": 2,
        "fold_scores": [score],
    } | ({"fold_half_gap": std_error} if number < MEASURING_TRIALS else {})


def run_ours(task, seed, batch=1, **options):
    study = optuna.create_study(direction="maximize", sampler=GPEISampler(seed=seed, **options))
    for _ in range(N_TRIALS // batch):
        asked = [(trial := study.ask(), task.suggest(trial)) for _ in range(batch)]
        for trial, params in asked:
            score, std_error = task.observe(params, seed, trial.number)
            for key, value in record(trial.number, score, std_error).items():
                trial.set_user_attr(key, value)
            study.tell(trial, score)
    return study


def run_other(peer, task, seed):
    trials = []

    def observe(params):
        score, std_error = task.observe(params, seed, len(trials))
        stored = {"value": score, "user_attrs": record(len(trials), score, std_error)}
        distributions = {name: task.space[name] for name in params}
        trials.append(optuna.create_trial(params=params, distributions=distributions, **stored))
        return -score

    OTHERS[peer](task, observe, seed, N_TRIALS)
    study = optuna.create_study(direction="maximize")
    study.add_trials(trials)
    return study


def run(peer, name, seed):
    task, start = standin(name), time.process_time()
    # Each task has its own seeds, or all would share one set of Halton points.
    seed = 1000 * seed + task.identity % 1000
    if peer in VARIANTS:
        study = run_ours(task, seed, **VARIANTS[peer])
    else:
        study = run_other(peer, task, seed)
    seconds = time.process_time() - start
    tried = task.regrets([trial.params for trial in study.get_trials(deepcopy=False)])
    return {
        "regret": tried[select(study).finalists[0].trial_number],
        "best observed": tried[study.best_trial.number],
        "best tried": tried.min(),
        "later trials": np.median(tried[N_TRIALS // 2 :]),
        "cpu": seconds,
    }


def ratio(ours, theirs):
    """Format a ratio of paired means, with a 95% interval from resampling runs."""
    rows = np.random.default_rng(0).integers(len(ours), size=(2000, len(ours)))
    ratios = ours.to_numpy()[rows].mean(axis=1) / theirs.to_numpy()[rows].mean(axis=1)
    return "{:.2f} ({:.2f} to {:.2f})".format(
        ours.mean() / theirs.mean(), *np.quantile(ratios, [0.025, 0.975])
    )


def report(tasks):
    runs = pd.DataFrame(
        row | {"peer": peer}
        for peer in (*VARIANTS, *OTHERS)
        for row in store.read(f"tasks-{peer}")
        if row["task"] in tasks
    )
    regrets = runs.pivot(index=["task", "seed"], columns="peer", values="regret")
    peers = list(runs.peer.unique())

    absurd = sorted(set(runs.task[runs.regret > ABSURD]))
    print(f"Left out of the uncapped ratio: {absurd}")

    def against(peer, part=regrets):
        pair = part[list({OURS, peer})].dropna()
        capped, plain = pair.clip(upper=CAP), pair[~pair.index.isin(absurd, level="task")]
        return {
            "runs": len(pair),
            "its regret": f"{capped[peer].mean():.2f}",
            "ours": f"{capped[OURS].mean():.2f}",
            "ours / its": ratio(capped[OURS], capped[peer]),
            "uncapped": ratio(plain[OURS], plain[peer]),
        }

    def limits(part):
        noise, floor = np.median([standin(t).limits(range(20)) for t in part.index.unique(0)], 0)
        return {"noise": f"{noise:.2f}", "floor": f"{floor:.2f}"}

    cpu = runs.groupby("peer").cpu.median()
    store.print_table({"peer": p} | against(p) | {"CPU s": f"{cpu[p]:.2g}"} for p in peers)
    for position in (1, 2):  # of the space and of the metric in a task's name
        parts = regrets.groupby(lambda index, k=position: index[0].split("-")[k])
        store.print_table({"tasks": k} | against(BASELINE, p) | limits(p) for k, p in parts)
    stages = ["best tried", "later trials", "best observed", "regret"]
    capped = runs[stages].clip(upper=CAP).groupby(runs.peer, sort=False).mean()
    store.print_table(capped.round(2).reset_index().to_dict("records"))
    # The slower a peer, the fewer runs it has; each row ranks those that all its peers share.
    rivals = [peer for peer in peers if peer not in VARIANTS]
    for count in range(2, len(rivals) + 1):
        ranks = regrets[[OURS, *rivals[:count]]].dropna().rank(axis=1)
        store.print_table(
            [{"runs": len(ranks)} | dict(ranks.apply(store.with_interval, form=".2f"))]
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers", nargs="*", help=f"of {[*VARIANTS, *OTHERS]}; none to report")
    parser.add_argument("--tables", nargs="+", default=["report"])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--every", type=int, default=1, help="run only every n-th task")
    args = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    tasks = names(tables.named(args.tables))
    if unknown := set(args.peers) - {*VARIANTS, *OTHERS}:
        parser.error(f"unknown peers: {sorted(unknown)}")
    if not tasks:
        parser.error("run benchmarks.samplers.anchors on these tables first")
    if not args.peers:
        report(tasks)
    for peer in args.peers:
        done = {(row["seed"], row["task"]) for row in store.read(f"tasks-{peer}")}
        for seed, name in itertools.product(range(args.seeds), tasks[:: args.every]):
            if (seed, name) not in done:
                store.append(f"tasks-{peer}", {"task": name, "seed": seed} | run(peer, name, seed))


if __name__ == "__main__":
    main()
