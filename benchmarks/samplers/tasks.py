"""Run optimisers on wide real tasks, and rank them. `select` picks every winner."""

import argparse
import itertools
import time

import numpy as np
import optuna
import pandas as pd

from benchmarks import store
from benchmarks.samplers import live
from benchmarks.samplers.peers import PEERS, make_sampler
from benchmarks.tuning.regret import SEARCH, SUBSAMPLE, TASK, ratio
from optuna_reshuffle import GPEISampler, select

N_TRIALS = 50
OURS, BASELINE = "GPEISampler", "HaltonSampler"
RIVALS = (BASELINE, "TPESampler", "GPSampler", "SMAC3", "HEBO")
NAMES = (OURS, "kernel_draws", *RIVALS)
EXHAUSTIVE = "500 fits of 5-fold CV"  # the unpruned search of `benchmarks.tuning.pruning`
CAP = 2  # of a regret: otherwise a few diverged picks would decide each mean
TRACED = 1  # seeds on which every trial of ours and of the baseline is tested
STAGES = ["best tried", "later trials", "best observed", "winner"]


def search(peer, task, metric):
    objective = task.objective(metric)
    if peer in ("SMAC3", "HEBO"):
        study = optuna.create_study(direction="maximize")

        def observe(params):
            study.enqueue_trial(params)
            study.optimize(objective, n_trials=1)
            return -study.get_trials(deepcopy=False)[-1].value

        PEERS[peer](task, observe, task.seed, N_TRIALS)
        return study
    drawing = peer == "kernel_draws"
    sampler = (
        GPEISampler(seed=task.seed, kernel_draws=8) if drawing else make_sampler(peer, task.seed)
    )
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.optimize(objective, n_trials=N_TRIALS)
    return study


def run(peer, task, metric):
    start = time.process_time() - task.seconds
    study = search(peer, task, metric)
    found = {"cpu": time.process_time() - task.seconds - start}
    found["winner"] = task.test(select(study).params)[metric]
    if peer in (OURS, BASELINE) and task.key["seed"] < TRACED:
        tried = [task.test(trial.params)[metric] for trial in study.get_trials(deepcopy=False)]
        found["best tried"], found["best observed"] = max(tried), tried[study.best_trial.number]
        found["later trials"] = float(np.median(tried[N_TRIALS // 2 :]))
    return found


def regrets_of(names, tables):
    """Return a row for each search and peer, with test scores turned into regrets."""
    rows = [row | {"peer": name} for name in names for row in store.read(f"wide-{name}")]
    rows += [
        search | {"peer": EXHAUSTIVE, "winner": search["unpruned"], "cpu": 0}
        for row in store.read("pruning")
        for search in row["searches"]
        if row["folds"] == "shared" and search["pruner"] == "MedianPruner"
    ]
    if not (rows := [row for row in rows if row["table"] in tables]):
        raise SystemExit("Nothing has run on these tables. Name some optimisers, and --data.")
    runs = pd.DataFrame(rows).join(live.yardsticks(), on=SEARCH)
    for stage in runs.columns.intersection(STAGES):
        runs[stage] = (runs.best - runs[stage]) / runs.unit
    return runs


def against(peer, regrets):
    pair = regrets[[OURS, peer]].dropna()
    capped, form = pair.clip(upper=CAP), "{:.2f} ({:.2f} to {:.2f})"
    return {
        "searches": len(pair),
        "its regret": f"{capped[peer].mean():.2f}",
        "ours": f"{capped[OURS].mean():.2f}",
        "ours / its": form.format(*ratio(capped[OURS], capped[peer])),
        "uncapped": form.format(*ratio(pair[OURS], pair[peer])),
    }


def mean_ranks(regrets):
    """A mean rank is 1 plus the share of searches lost to each other peer.

    Each pair counts all searches that both have, so that a slow peer does not limit the rest.
    """
    values, cluster = regrets.to_numpy(), regrets.groupby(SUBSAMPLE).ngroup().to_numpy()
    lost = (np.sign(values[:, :, None] - values[:, None, :]) + 1) / 2  # a half against itself
    count = cluster.max() + 1
    draws = np.random.default_rng(0).exponential(size=(1000, count))  # a Bayesian bootstrap
    weights = np.vstack([np.ones(count), draws])[:, cluster]
    shares = np.tensordot(weights, np.nan_to_num(lost), 1) / np.tensordot(weights, lost >= 0, 1)
    ranks = 0.5 + shares.sum(axis=2)
    return {
        p: f"{r[0]:.2f} ± {1.96 * r[1:].std():.2f}" for p, r in zip(regrets, ranks.T, strict=True)
    }


def report(tables):
    runs = regrets_of(NAMES, tables)
    regrets = runs.pivot(index=SEARCH, columns="peer", values="winner")
    cpu = runs.groupby("peer").cpu.median()
    others = [p for p in (*NAMES[1:], EXHAUSTIVE) if p in regrets]
    print(f"Ours takes {cpu[OURS]:.2g} CPU seconds a search, beside the fits.\n")
    store.print_table(
        {"peer": p} | against(p, regrets) | {"CPU s": f"{cpu[p]:.2g}"} for p in others
    )
    parts = itertools.chain(*map(regrets.groupby, TASK))
    store.print_table({"tasks": name} | against(BASELINE, part) for name, part in parts)
    traced = runs.dropna(subset=STAGES).set_index("peer")[STAGES].clip(upper=CAP)
    store.print_table(traced.groupby("peer").mean().round(2).reset_index().to_dict("records"))
    ranked = regrets[[p for p in (OURS, *RIVALS) if p in regrets]]
    parts = [("all", ranked), ("that all have", ranked.dropna()), *ranked.groupby("learner")]
    parts = [(name, part) for name, part in parts if len(part.dropna())]
    store.print_table({"searches": name} | mean_ranks(part) for name, part in parts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers", nargs="*", help=f"of {', '.join(NAMES)}; none to report")
    live.add_arguments(parser, seeds=10)
    args = parser.parse_args()
    if unknown := set(args.peers) - set(NAMES):
        parser.error(f"unknown peers: {sorted(unknown)}")
    if not args.peers:
        return report(live.table_names(args))
    store.quieten()
    done = {(p, *(row[k] for k in SEARCH)) for p in args.peers for row in store.read(f"wide-{p}")}
    for task in live.subsamples(args):
        task.yardstick()
        for peer, metric in itertools.product(args.peers, task.metrics):
            key = task.key | {"metric": metric}
            if (peer, *(key[k] for k in SEARCH)) not in done:
                store.append(f"wide-{peer}", key | run(peer, task, metric))


if __name__ == "__main__":
    main()
