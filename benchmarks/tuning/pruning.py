"""Pruners on the stored 5-fold scores of each cell's 100 random configurations. No new fits."""

import argparse
import warnings

import numpy as np
import optuna
import pandas as pd
from optuna.pruners import HyperbandPruner, MedianPruner, WilcoxonPruner

from benchmarks import store
from benchmarks.tuning.cell import POOLS
from optuna_reshuffle import ReshufflingPruner

PRUNERS = {
    "ReshufflingPruner": ReshufflingPruner,
    "ReshufflingPruner(risk=0.25)": lambda: ReshufflingPruner(risk=0.25),
    "MedianPruner": MedianPruner,
    "WilcoxonPruner": WilcoxonPruner,
    "HyperbandPruner": lambda: HyperbandPruner(min_resource=1, max_resource=5),
}


def search(folds, pruner):
    """Return the number of fits and the best trial. Each pruner has the last word."""

    def objective(trial):
        scores = folds[trial.number]
        for k in range(len(scores)):
            trial.report(
                scores[k] if isinstance(pruner, WilcoxonPruner) else scores[: k + 1].mean(), k
            )
            if k + 1 < len(scores) and trial.should_prune():
                raise optuna.TrialPruned
        return scores.mean()

    study = optuna.create_study(
        direction="maximize",
        pruner=pruner,
        sampler=optuna.samplers.RandomSampler(),
        study_name="fixed",
    )
    study.optimize(objective, n_trials=len(folds))
    fits = sum(len(trial.intermediate_values) for trial in study.get_trials(deepcopy=False))
    return fits, study.best_trial.number


def compare(seeds, pruners):
    rows = []
    for cell in store.read(POOLS):
        if cell["seed"] not in seeds or cell["n"] != 500:
            continue
        metric, scores = next(iter(cell["scores"].items()))
        paired, test = np.array(scores["folds"]), np.array(scores["test"])
        # Reshuffling unpairs the folds; so does giving each trial its own order of them.
        unpaired = np.random.default_rng(cell["seed"]).permuted(paired, axis=1)
        unpruned = test[np.argmax(paired.mean(axis=1))]
        for order, folds in (("shared", paired), ("unpaired", unpaired)):
            for name, make in pruners.items():
                fits, best = search(folds, make())
                change = 100 * (test[best] - unpruned) if metric == "roc_auc" else np.nan
                rows.append(
                    (
                        order,
                        name,
                        100 - 100 * fits / folds.size,
                        100 * (test[best] == unpruned),
                        change,
                        (cell["table"], cell["seed"]),
                    )
                )
    frame = pd.DataFrame(rows, columns=["folds", "pruner", "saved", "same", "change", "subsample"])
    store.print_table(
        {
            "folds": order,
            "pruner": f"`{name}`",
            "fits saved": f"{part.saved.mean():.0f}%",
            "same test score": f"{part.same.mean():.0f}%",
            "change in test AUC, points": store.with_interval(
                part.groupby("subsample").change.mean().dropna(), "+.3f"
            ),
        }
        for (order, name), part in frame.groupby(["folds", "pruner"], sort=False)
    )
    print(f"{len(frame) // (2 * len(pruners))} searches per row.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(10, 20))
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore")
    compare(parser.parse_args().seeds, PRUNERS)
