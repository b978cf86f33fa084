"""Run optimisers on wide real tasks, and rank them. `select` picks every winner."""

import itertools
import time
from functools import partial

import numpy as np
import pandas as pd

from benchmarks import store
from benchmarks.runner import Arm
from benchmarks.samplers import live
from benchmarks.small.peers import PEERS
from benchmarks.small.regret import SEARCH, SUBSAMPLE, TASK, ratio, regret, yardsticks
from benchmarks.small.task import for_each_metric
from optuna_reshuffle import select

N_TRIALS = 50
OURS, BASELINE = "GPEISampler", "HaltonSampler"
OUR_ARMS = (OURS, "kernel_draws", BASELINE)
RIVALS = (BASELINE, "TPESampler", "GPSampler", *PEERS)
CAP = 2  # of a regret: otherwise a few diverged picks would decide each mean


def search(peer, task, metric):
    objective = task.objective(metric, cache_bytes=0)

    def observe(params):
        study.enqueue_trial(params)
        study.optimize(objective, n_trials=1)
        return -study.get_trials(deepcopy=False)[-1].value

    if peer in PEERS:
        study = task.study("RandomSampler")  # never asked, as every trial is enqueued
        PEERS[peer](task.space, observe, task.seed, N_TRIALS)
    else:
        study = task.study(peer)
        study.optimize(objective, n_trials=N_TRIALS)
    return study


def tested(task, metric, peer):
    start = time.process_time() - task.seconds
    study = search(peer, task, metric)
    cpu = time.process_time() - task.seconds - start
    yield {"cpu": cpu, "winner": task.test(task.refit(select(study).params), metric)}


ARMS = {
    name: Arm(partial(for_each_metric, tested, peer=name), ours=name in OUR_ARMS)
    for name in (*OUR_ARMS, *RIVALS)
} | {"5-fold": Arm(live.cross_validated, needs=("yardstick",))}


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


def report(rows):
    runs, sticks = pd.DataFrame(row for row in rows if row["arm"] in ARMS), yardsticks(rows)
    if runs.empty or not {OURS, BASELINE} <= set(runs.arm):
        raise SystemExit(f"The report needs the arms {OURS} and {BASELINE}.")
    tests = runs.pivot(index=SEARCH, columns="arm", values="winner")
    regrets = pd.DataFrame({arm: regret(tests[arm], sticks) for arm in tests})
    cpu = runs.groupby("arm").cpu.median().map("{:.2g}".format).replace("nan", "")
    others = [arm for arm in ARMS if arm in regrets and arm != OURS]
    print(f"Ours takes {cpu[OURS]} CPU seconds a search, beside the fits.\n")
    store.print_table({"peer": p} | against(p, regrets) | {"CPU s": cpu[p]} for p in others)
    parts = itertools.chain(*map(regrets.groupby, TASK))
    store.print_table({"tasks": name} | against(BASELINE, part) for name, part in parts)
    ranked = regrets[[p for p in (OURS, *RIVALS) if p in regrets]]
    parts = [("all", ranked), ("that all have", ranked.dropna()), *ranked.groupby("learner")]
    parts = [(name, part) for name, part in parts if len(part.dropna())]
    store.print_table({"searches": name} | mean_ranks(part) for name, part in parts)


def main():
    live.main(__doc__, ARMS, 6, report)


if __name__ == "__main__":
    main()
