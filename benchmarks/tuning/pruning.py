"""Pruners on real 5-fold scores of random configurations. All pruners share the fits."""

import argparse
import itertools

import numpy as np
import optuna
import pandas as pd
from optuna.pruners import HyperbandPruner, MedianPruner, WilcoxonPruner
from sklearn.model_selection import KFold, StratifiedKFold

from benchmarks import store
from benchmarks.samplers import live
from benchmarks.tuning.metrics import METRICS
from benchmarks.tuning.regret import SEARCH, mean_and_margin
from optuna_reshuffle import ReshufflingPruner

N_SPLITS = 5
SCHEMES = ("shared", "reshuffled")
PRUNERS = {
    "ReshufflingPruner": ReshufflingPruner,
    "MedianPruner": MedianPruner,
    "WilcoxonPruner": WilcoxonPruner,
    "HyperbandPruner": lambda: HyperbandPruner(min_resource=1, max_resource=N_SPLITS),
}


def fold_scores(task, scheme):
    """Return, by metric, the five scores of each of the yardstick's random configurations."""
    splitter = StratifiedKFold if task.sample.n_classes else KFold
    scores = {metric: [] for metric in task.metrics}
    for number, params in enumerate(task.configurations(live.ANYWHERE)):
        seed = task.seed + (1 + number if scheme == "reshuffled" else 0)
        folds = splitter(N_SPLITS, shuffle=True, random_state=seed).split(task.rows, task.y)
        held_out = [(task.fit(params, train)[rows], task.y[rows]) for train, rows in folds]
        for metric, found in scores.items():
            found.append([METRICS[metric](*pair) for pair in held_out])
    return scores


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


def compared(task, scheme):
    """Yield each pruner's search beside the unpruned one on the same folds."""
    for metric, scores in fold_scores(task, scheme).items():
        folds, tests = np.array(scores), task.yardstick()[metric]
        unpruned = tests[folds.mean(axis=1).argmax()]
        for name, pruner in PRUNERS.items():
            fits, best = search(folds, scheme, pruner())
            found = {"saved": 100 - 100 * fits / folds.size, "test": tests[best]}
            yield task.key | {"metric": metric, "pruner": name, "unpruned": unpruned} | found


def results(tables):
    rows = [
        search | {"folds": row["folds"]}
        for row in store.read("pruning")
        for search in row["searches"]
        if search["table"] in tables
    ]
    return pd.DataFrame(rows).join(live.yardsticks(), on=SEARCH).set_index(SEARCH)


def report(tables):
    for (scheme, name), part in results(tables).groupby(["folds", "pruner"], sort=False):
        change = part.test - part.unpruned
        auc = 100 * change.xs("roc_auc", level="metric")
        yield {
            "folds": scheme,
            "pruner": f"`{name}`",
            "searches": len(part),
            "fits saved, %": "{:.0f} ± {:.0f}".format(*mean_and_margin(part.saved)),
            "same winner": f"{(change == 0).mean():.0%}",
            "change in regret": "{:+.3f} ± {:.3f}".format(*mean_and_margin(-change / part.unit)),
            "change in AUC, points": "{:+.2f} ± {:.2f}".format(*mean_and_margin(auc)),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    live.add_arguments(parser, seeds=2)
    args = parser.parse_args()
    store.quieten()
    done = [row["task"] | {"folds": row["folds"]} for row in store.read("pruning")]
    for task, scheme in itertools.product(live.subsamples(args), SCHEMES):
        if task.key | {"folds": scheme} not in done:
            searches = list(compared(task, scheme))
            store.append("pruning", {"task": task.key, "folds": scheme, "searches": searches})
    store.print_table(report(live.table_names(args)))


if __name__ == "__main__":
    main()
