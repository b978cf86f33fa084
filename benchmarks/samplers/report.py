"""Tables and a figure from the stored quality runs. `select` picks every optimiser's winner."""

import matplotlib.pyplot as plt
import numpy as np
import optuna
import pandas as pd

from benchmarks import store
from benchmarks.samplers.functions import DEVELOPMENT, FUNCTIONS, NOISE
from benchmarks.samplers.peers import OPTUNA, PEERS
from optuna_reshuffle import select

TIE = 1e-3  # regrets are compared in steps of this share of a function's spread


def regret(run):
    function, study = FUNCTIONS[run["function"]], optuna.create_study()
    study.add_trials(
        optuna.create_trial(
            params=params, distributions={k: function.space[k] for k in params}, value=value
        )
        for params, value in run["history"]
    )
    return function.regret(select(study).params)


def ranks(regrets):
    return (regrets / TIE).round().rank(axis=1)


def figure(regrets):
    fig, axes = plt.subplots(1, 3, figsize=(11, 3.8), sharey=True, layout="constrained")
    for axis, noise in zip(axes, NOISE, strict=True):
        by_function = regrets.xs(noise, level="noise").groupby("function")
        mean, sem = (
            frame.loc[list(FUNCTIONS)] for frame in (by_function.mean(), by_function.sem())
        )
        for shift, peer in enumerate(OPTUNA):
            rows = np.arange(len(mean)) + (shift - 2) * 0.15
            axis.errorbar(
                mean[peer], rows, xerr=1.96 * sem[peer], fmt="o", ms=3.5, lw=1, label=peer
            )
        axis.axhline(len(DEVELOPMENT) - 0.5, color="grey", lw=0.8, ls=":")
        axis.set_xscale("symlog", linthresh=0.01)
        axis.set(
            title=f"noise: {noise}", xlabel="regret / spread of the function", xlim=(-0.001, 8)
        )
    axes[0].set_yticks(range(len(FUNCTIONS)), FUNCTIONS)
    axes[0].invert_yaxis()
    fig.legend(
        *axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False
    )
    fig.savefig(store.RESULTS.parents[1] / "docs/images/samplers.png", dpi=100)


def main():
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    runs = pd.DataFrame(
        {**run, "peer": peer, "regret": regret(run)}
        for peer in PEERS
        for run in store.read(f"quality-{peer}")
    )
    everyone = runs.pivot_table("regret", ["function", "noise", "seed"], "peer")
    regrets = everyone[OPTUNA].dropna()
    half = np.where(
        regrets.index.get_level_values("function").isin(DEVELOPMENT), "development", "held out"
    )
    store.print_table(
        {"functions": name, "noise": noise}
        | {p: store.with_interval(ranks(part.xs(noise, level="noise"))[p], ".2f") for p in OPTUNA}
        for name, part in regrets.groupby(half)
        for noise in NOISE
    )
    gaps = regrets.GPEISampler - regrets.GPSampler
    store.print_table(
        {"function": name}
        | {noise: store.with_interval(gaps[name, noise], "+.3f") for noise in NOISE}
        for name in FUNCTIONS
    )
    for peer in [p for p in everyone if p not in OPTUNA]:
        shared = everyone[[peer, "GPEISampler"]].dropna()
        order = ranks(shared)
        print(
            f"{peer}: {len(shared)} runs, ours better in {(order.GPEISampler < 1.5).sum()}, "
            f"worse in {(order.GPEISampler > 1.5).sum()}; "
            f"mean regret {shared.mean().round(3).to_dict()}; "
            f"{runs[runs.peer == peer].cpu.mean():.0f} CPU s per run"
        )
    figure(regrets)


if __name__ == "__main__":
    main()
