"""This package's winner and ensemble, and its diagnosis of the paper's holdout searches."""

import optuna

from benchmarks.paper import design
from benchmarks.tuning.baselines import configurations
from benchmarks.tuning.cell import Classifier
from benchmarks.tuning.metrics import Scorer, outputs
from optuna_reshuffle import GPEISampler, ReshufflingObjective
from optuna_reshuffle.theory import diagnose

LEAST_TRIALS = 10  # that `diagnose` takes


def objective_of(task, **options):
    # The task keeps the fits, so the objective need not.
    options |= {"scoring": Scorer("roc_auc"), "seed": task.seed, "cache_bytes": 0}
    return ReshufflingObjective(Classifier(task), task.space, task.rows[:, None], task.y, **options)


def winner_and_ensemble(task, n_trials):
    """One fit a trial, as for holdout. Only the winner takes as many again, for confirmation."""
    objective = objective_of(task, cv="rotating")
    study = optuna.create_study(direction="maximize", sampler=GPEISampler(seed=task.seed))
    study.optimize(objective, n_trials=n_trials)
    models = {
        "our winner": objective.refit(objective.select(study, confirm_fits=n_trials)),
        "our ensemble": objective.ensemble(study).model,
    }
    return {
        name: [{"test": task.test(outputs(model, task.every_row))}]
        for name, model in models.items()
    }


def diagnoses(task, n_trials, searches):
    """Diagnose the first fixed and the first reshuffled of these stored holdout searches.

    It sees their early trials only, so that the rest can show whether going on paid.
    """
    tried, n_trials = configurations(task, n_trials), design.early(n_trials)
    if n_trials < LEAST_TRIALS:
        return {}
    fixed, reshuffled = (optuna.create_study(direction="maximize") for _ in range(2))
    scores = searches["random, holdout, reshuffled"][0]["scores"]
    for params, score in zip(tried[:n_trials], scores[:n_trials], strict=True):
        fixed.enqueue_trial(params)
        trial = optuna.trial.create_trial(params=params, distributions=task.space, value=score)
        reshuffled.add_trial(trial)
    # A fixed split's noise is read from what the objective stores, so that search is run again.
    objective = objective_of(task, cv=task.split("cv", 0)[:1], reshuffle=False)
    fixed.optimize(objective, n_trials=n_trials)
    found = {"fixed": diagnose(fixed), "reshuffled": diagnose(reshuffled)}
    fields = ("advice", "noise_share", "noise_share_range")
    return {name: {field: getattr(d, field) for field in fields} for name, d in found.items()}
