"""The searches that are compared. Each takes a cell and a metric, and returns a Selection."""

from dataclasses import replace
from functools import partial

import numpy as np
import optuna

from benchmarks.tuning.baselines import configurations, five_folds, random_search
from optuna_reshuffle import (
    Finalist,
    GPEISampler,
    HaltonSampler,
    ReshufflingObjective,
    Selection,
)

FITS = 100


def make_objective(cell, metric, **options):
    return ReshufflingObjective(
        cell.estimator,
        cell.space,
        cell.X,
        cell.y,
        scoring=cell.metrics[metric],
        seed=cell.seed,
        **options,
    )


def best_observed(all_params, values):
    """What other tools do, as a Selection, so that they get the same refit and ensemble."""
    best = np.argsort(-np.nan_to_num(values, nan=-np.inf), kind="stable")[:3]
    finalists = tuple(Finalist(int(i), all_params[i], values[i], values[i], np.nan) for i in best)
    return Selection(finalists, values[best[0]], np.nan, values[best[0]], 0.0, 0)


def best_trial(study):
    trials = study.get_trials(deepcopy=False, states=[optuna.trial.TrialState.COMPLETE])
    return best_observed([t.params for t in trials], [t.value for t in trials])


def randomized_search_cv(cell, metric, fits):
    results = random_search(cell, fits // 5, cell.metrics[metric])
    return best_observed(results["params"], results["mean_test_score"].tolist())


def optuna_search_cv(cell, metric, fits):
    from optuna_integration import OptunaSearchCV

    search = OptunaSearchCV(
        cell.estimator,
        cell.space,
        n_trials=fits // 5,
        cv=five_folds(cell),
        scoring=cell.metrics[metric],
        random_state=cell.seed,
        refit=False,
    )
    return best_trial(search.fit(cell.X, cell.y).study_)


def paper(cell, metric, cv, reshuffle):
    """Random search and the best trial. Fixed holdout and CV use random search's own folds."""
    n_folds = 1 if cv == "holdout" else 5
    if not reshuffle and cv != "repeated_holdout":
        cv = five_folds(cell)[:n_folds]
    study = optuna.create_study(direction="maximize", pruner=optuna.pruners.NopPruner())
    for params in configurations(cell, FITS // n_folds):
        study.enqueue_trial(params)
    study.optimize(
        make_objective(cell, metric, cv=cv, reshuffle=reshuffle), n_trials=FITS // n_folds
    )
    return best_trial(study)


def ours(cell, metric, sampler=GPEISampler, confirm_fits=50, select=True, cv="rotating", **options):
    """By default, what ReshufflingSearchCV does."""
    objective = make_objective(cell, metric, cv=cv, **options)
    study = optuna.create_study(direction="maximize", sampler=sampler(seed=cell.seed))
    study.optimize(objective, n_trials=FITS - confirm_fits)
    return objective.select(study, confirm_fits=confirm_fits) if select else best_trial(study)


def ours_by_rank(cell, metric):
    """The same winner, but an ensemble of the three best ranks, as the baselines get."""
    return replace(ours(cell, metric), ensemble_order=())


HEADLINE = {
    "holdout, fixed": partial(paper, cv="holdout", reshuffle=False),
    "RandomizedSearchCV, 100 fits": partial(randomized_search_cv, fits=FITS),
    "RandomizedSearchCV, 500 fits": partial(randomized_search_cv, fits=5 * FITS),
    "ours": ours,
}
OTHERS = {
    "holdout, reshuffled": partial(paper, cv="holdout", reshuffle=True),
    "5-fold CV, fixed": partial(paper, cv="kfold", reshuffle=False),
    "5-fold CV, reshuffled": partial(paper, cv="kfold", reshuffle=True),
    "5-fold holdout, fixed": partial(paper, cv="repeated_holdout", reshuffle=False),
    "5-fold holdout, reshuffled": partial(paper, cv="repeated_holdout", reshuffle=True),
    "OptunaSearchCV, 100 fits": partial(optuna_search_cv, fits=FITS),
    "OptunaSearchCV, 500 fits": partial(optuna_search_cv, fits=5 * FITS),
    "ours, fixed holdout": partial(ours, cv="holdout", reshuffle=False),
    "ours, reshuffled holdout": partial(ours, cv="holdout"),
    "ours, top 3 by rank": ours_by_rank,
    "ours, Halton sampler": partial(ours, sampler=HaltonSampler),
    "ours, no confirmation": partial(ours, confirm_fits=0),
    "ours, best trial": partial(ours, confirm_fits=0, select=False),
}
ARMS = HEADLINE | OTHERS
