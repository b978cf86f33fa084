"""Pruners on real 5-fold scores of random configurations. All pruners share the fits."""

from functools import partial

import numpy as np
import optuna
import pandas as pd
from optuna.pruners import HyperbandPruner, MedianPruner, WilcoxonPruner

from benchmarks import store
from benchmarks.runner import Arm
from benchmarks.samplers import live
from benchmarks.small.regret import SEARCH, mean_and_margin, yardsticks
from optuna_reshuffle import ReshufflingPruner

N_SPLITS = 5
SCHEMES = {"shared": "5-fold", "reshuffled": "5-fold-reshuffled"}  # the arms that make the fits
PRUNERS = {
    "ReshufflingPruner": ReshufflingPruner,
    "MedianPruner": MedianPruner,
    "WilcoxonPruner": WilcoxonPruner,
    "HyperbandPruner": lambda: HyperbandPruner(min_resource=1, max_resource=N_SPLITS),
}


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


def pruned(task, unpruned, scheme, name):
    """Yield the pruner's search beside the unpruned one on the same folds."""
    for row in unpruned:
        folds = np.array(row["folds"])
        fits, best = search(folds, scheme, PRUNERS[name]())
        yield {
            "metric": row["metric"],
            "scheme": scheme,
            "pruner": name,
            "saved": 100 - 100 * fits / folds.size,
            "test": row["tests"][best],
            "unpruned": row["winner"],
        }


def arms():
    for scheme, fits in SCHEMES.items():
        validated = partial(live.cross_validated, reshuffle=scheme == "reshuffled")
        yield fits, Arm(validated, needs=("yardstick",))
        for name in PRUNERS:
            run = partial(pruned, scheme=scheme, name=name)
            yield f"{name}-{scheme}", Arm(run, ours=name == "ReshufflingPruner", needs=(fits,))


def summary(rows):
    runs = pd.DataFrame(row for row in rows if "pruner" in row)
    if runs.empty:
        raise SystemExit("No pruner has run on these tables.")
    runs = runs.join(yardsticks(rows), on=SEARCH).set_index(SEARCH)
    for (scheme, name), part in runs.groupby(["scheme", "pruner"]):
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
    live.main(__doc__, dict(arms()), 2, lambda rows: store.print_table(summary(rows)))


if __name__ == "__main__":
    main()
