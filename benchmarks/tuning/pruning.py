"""Pruners on 5-fold scores made from the real fits of `benchmarks.samplers.anchors`."""

import argparse
import itertools
import warnings

import numpy as np
import optuna
import pandas as pd
from optuna.pruners import HyperbandPruner, MedianPruner, WilcoxonPruner

from benchmarks import store
from benchmarks.samplers.anchors import SPREAD
from benchmarks.samplers.wide import SPACES
from benchmarks.tuning import tables
from optuna_reshuffle import ReshufflingPruner

N_TRIALS, N_SPLITS = 100, 5
PRUNERS = {
    "ReshufflingPruner": ReshufflingPruner,
    "MedianPruner": MedianPruner,
    "WilcoxonPruner": WilcoxonPruner,
    "HyperbandPruner": lambda: HyperbandPruner(min_resource=1, max_resource=N_SPLITS),
}


def scores_of(anchors, seed):
    """Return some configurations' true scores, and their fold scores under each scheme."""
    rng = np.random.default_rng(seed)
    chosen = anchors[rng.permutation(SPREAD)[:N_TRIALS]]
    possible = chosen[:, 1:]
    shared = possible[:, rng.permutation(possible.shape[1])[:N_SPLITS]]
    # A new partition has new folds, but of the same rows, so their mean stays.
    fresh = rng.permuted(possible, axis=1)[:, :N_SPLITS]
    fresh += (shared - fresh).mean(axis=1, keepdims=True)
    return chosen[:, 0], {"shared": shared, "reshuffled": fresh}


def record(scheme):
    """Return what `ReshufflingObjective(cv=5)` stores about its splits."""
    return {
        "split_seed": 0,
        "split_scheme": scheme,
        "split_traits": ["varies", "partition"] + ["reshuffled"] * (scheme == "reshuffled"),
        "split_hash": scheme,
        "n_train": 400,
        "n_validation": 100,
        "split_format": 2,
    }


def search(folds, scheme, pruner):
    """Return the number of fits and the best trial. Each pruner has the last word."""

    def objective(trial):
        trial.suggest_float("configuration", 0, 1)  # no two are the same
        for key, value in record(scheme).items():
            trial.set_user_attr(key, value)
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
        sampler=optuna.samplers.RandomSampler(0),
        study_name="fixed",
    )
    study.optimize(objective, n_trials=len(folds))
    fits = sum(len(trial.intermediate_values) for trial in study.get_trials(deepcopy=False))
    return fits, study.best_trial.number


def searches(names, seeds, pruners):
    tasks = [
        (metric, np.array(scores))
        for table, space in itertools.product(names, SPACES)
        for anchors in store.read(f"anchors-{table}-{space}")
        for metric, scores in anchors["scores"].items()
    ]
    if not tasks:
        raise SystemExit("Run benchmarks.samplers.anchors on these tables first.")
    for seed, (number, (metric, anchors)) in itertools.product(range(seeds), enumerate(tasks)):
        truths, schemes = scores_of(anchors, [seed, number])
        unpruned = schemes["shared"].mean(axis=1).argmax()
        for (scheme, folds), name in itertools.product(schemes.items(), pruners):
            fits, best = search(folds, scheme, PRUNERS[name]())
            change = truths[best] - truths[unpruned]
            yield {
                "folds": scheme,
                "pruner": name,
                "saved": 100 - 100 * fits / folds.size,
                "same": 100 * (best == unpruned),
                "regret": -change / (truths.max() - np.median(truths)),
                "auc": 100 * change if metric == "roc_auc" else np.nan,
            }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", default=["report"])
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--pruners", nargs="+", choices=PRUNERS, default=list(PRUNERS))
    args = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore")  # WilcoxonPruner is experimental
    frame = pd.DataFrame(searches(tables.named(args.tables), args.seeds, args.pruners))
    store.print_table(
        {
            "folds": scheme,
            "pruner": f"`{name}`",
            "searches": len(part),
            "fits saved, %": store.with_interval(part.saved, ".0f"),
            "same winner": f"{part.same.mean():.0f}%",
            "change in regret": store.with_interval(part.regret, "+.3f"),
            "change in AUC, points": store.with_interval(part.auc.dropna(), "+.2f"),
        }
        for (scheme, name), part in frame.groupby(["folds", "pruner"], sort=False)
    )


if __name__ == "__main__":
    main()
