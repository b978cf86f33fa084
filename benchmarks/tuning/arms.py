"""The searches that are compared. Each takes a cell and a metric, and yields results.

A result names the `model` that is handed back, the `fits` of the search, and the `test` score.
"""

from functools import partial

import numpy as np
import optuna

from benchmarks.tuning.averages import averages, comparable
from benchmarks.tuning.baselines import random_search, tpe_search
from benchmarks.tuning.metrics import Scorer, outputs
from optuna_reshuffle import GPEISampler, ReshufflingObjective
from optuna_reshuffle._study.history import History
from optuna_reshuffle._study.surrogate import Surrogate

FITS = 50
SHORTER = (10, 25)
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


def own_models(cell, metric, objective, study, name="ensemble", **size):
    own = objective.ensemble(study, **size)
    counts = {"fits": len(study.trials) + own.n_fits, "members": len(own.members)}
    return result(cell, metric, name, own.model, own) | counts


def top_by_posterior(cell, metric, objective, study):
    """A simpler rule, as an ablation: the best 40% by posterior mean, with equal weights."""
    trials, outs = study.trials, []
    means = Surrogate(History.read(study, "ablation")).predict([t.params for t in trials])[0]
    for i in np.argsort(-means, kind="stable")[: round(0.4 * len(trials))]:
        [(train, rows)] = objective.splits(trials[i])
        outs.append(comparable(cell, cell.fit(objective._problem.params(trials[i]), train), rows))
    return {"model": "top 40%", "fits": FITS, "test": cell.test(np.mean(outs, axis=0), metric)}


def ensemble(cell, metric):
    objective, study = our_search(cell, metric)
    study.optimize(objective, n_trials=FITS)
    yield own_models(cell, metric, objective, study)
    yield top_by_posterior(cell, metric, objective, study)


def variants(cell, metric):
    """The same search: stopped earlier, with other sizes, and with one confirmed winner."""
    objective, study = our_search(cell, metric)
    for fits in SHORTER:
        study.optimize(objective, n_trials=fits - len(study.trials))
        yield own_models(cell, metric, objective, study)
    study.optimize(objective, n_trials=FITS - len(study.trials))
    for size in SIZES:
        yield own_models(cell, metric, objective, study, f"size {size}", size=size)
    choice = objective.select(study, confirm_fits=FITS)
    yield result(cell, metric, "winner", objective.refit(choice), choice) | {"fits": 2 * FITS}


holdout = partial(random_search, n_folds=1)
# Each arm by its search and its group. Per subsample, each group costs more than the last.
ARMS = {
    ("ours", "short"): ensemble,
    ("5-fold random search", "short"): partial(baseline, search=random_search, budgets=[FITS]),
    ("5-fold TPE", "short"): partial(baseline, search=tpe_search, budgets=[FITS]),
    ("fixed holdout", "short"): partial(baseline, search=holdout, budgets=[FITS]),
    ("ours", "long"): variants,
    ("5-fold random search", "long"): partial(
        baseline, search=random_search, budgets=[*SHORTER, 3 * FITS, 10 * FITS]
    ),
    ("5-fold TPE", "longest"): partial(baseline, search=tpe_search, budgets=[10 * FITS]),
    ("fixed holdout", "longest"): partial(baseline, search=holdout, budgets=[10 * FITS]),
}
