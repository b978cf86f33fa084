"""The searches that are compared. Each takes a cell and a metric, and yields results.

A result names the `model` that is handed back, the `fits` of the search, and the `test` score.
"""

from functools import partial

import optuna

from benchmarks.tuning.averages import averages
from benchmarks.tuning.baselines import random_search, tpe_search
from benchmarks.tuning.metrics import Scorer, outputs
from optuna_reshuffle import GPEISampler, ReshufflingObjective

FITS = 50
SIZES = (1, 5, 10, 40)  # besides the default


def baseline(cell, metric, search, budgets):
    """A shorter search is the beginning of the longest."""
    whole = search(cell, metric, max(budgets))
    for fits in budgets:
        part = whole.first(fits)
        winner = cell.refit(part.params[part.scores.mean(axis=1).argmax()])
        for model, out in (("winner", winner), *averages(cell, metric, part)):
            yield {"model": model, "fits": fits, "test": cell.test(out, metric)}


def our_search(cell, metric):
    objective = ReshufflingObjective(
        cell.estimator,
        cell.space,
        cell.X,
        cell.y,
        cv="rotating",
        scoring=Scorer(metric),
        seed=cell.seed,
    )
    return objective, optuna.create_study(direction="maximize", sampler=GPEISampler(seed=cell.seed))


def result(cell, metric, name, model, estimate):
    return {
        "model": name,
        "test": cell.test(outputs(model, cell.every_row), metric),
        "reported": estimate.score,
        "std_error": estimate.std_error,
    }


def ensemble(cell, metric, budgets=(FITS,), sizes=()):
    objective, study = our_search(cell, metric)
    for fits in budgets:
        study.optimize(objective, n_trials=fits - len(study.trials))
        own = objective.ensemble(study)
        yield result(cell, metric, "ensemble", own.model, own) | {"fits": cell.fits}
    for size in sizes:
        own = objective.ensemble(study, size=size)
        yield result(cell, metric, f"size {size}", own.model, own) | {"fits": cell.fits}


def single_winner(cell, metric):
    objective, study = our_search(cell, metric)
    study.optimize(objective, n_trials=FITS)
    choice = objective.select(study, confirm_fits=FITS)
    yield result(cell, metric, "winner", objective.refit(choice), choice) | {"fits": 2 * FITS}


holdout = partial(random_search, n_folds=1)
# Each arm by its search and its group. The groups differ tenfold in cost.
ARMS = {
    ("ours", "short"): ensemble,
    ("5-fold random search", "short"): partial(baseline, search=random_search, budgets=[FITS]),
    ("5-fold TPE", "short"): partial(baseline, search=tpe_search, budgets=[FITS]),
    ("fixed holdout", "short"): partial(baseline, search=holdout, budgets=[FITS]),
    ("ours", "long"): single_winner,
    ("5-fold random search", "long"): partial(
        baseline, search=random_search, budgets=[10, 25, 150, 10 * FITS]
    ),
    ("ours", "sizes"): partial(ensemble, budgets=(10, 25, FITS), sizes=SIZES),
    ("5-fold TPE", "longest"): partial(baseline, search=tpe_search, budgets=[10 * FITS]),
    ("fixed holdout", "longest"): partial(baseline, search=holdout, budgets=[10 * FITS]),
}
