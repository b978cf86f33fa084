"""This package's winner and ensemble, and its diagnosis of the paper's holdout searches."""

import optuna

from benchmarks.paper import design
from benchmarks.paper.searches import METRIC, draw_split

LEAST_TRIALS = 10  # that `diagnose` takes


def winner_and_ensemble(task):
    """One fit a trial, as for holdout. Only the winner takes as many again, for confirmation."""
    # The task keeps the fits, so the objective need not.
    objective, study = task.objective(METRIC, cache_bytes=0), task.study("GPEISampler")
    n_trials = design.trials(task)
    study.optimize(objective, n_trials=n_trials)
    models = {
        "our winner": objective.refit(objective.select(study, confirm_fits=n_trials)),
        "our ensemble": objective.ensemble(study).model,
    }
    return {name: [{"test": task.test_model(model, METRIC)}] for name, model in models.items()}


def diagnoses(task, partitions):
    """Diagnose the first fixed and the first reshuffled of these stored holdout searches.

    It sees their early trials only, so that the rest can show whether going on paid.
    """
    from optuna_reshuffle.theory import diagnose

    tried, n_trials = task.space.sample(design.trials(task), task.seed), design.early_trials(task)
    if n_trials < LEAST_TRIALS:
        return {}
    fixed, reshuffled = (optuna.create_study(direction="maximize") for _ in range(2))
    scores = partitions[0]["found"]["random, holdout, reshuffled"][0]["scores"]
    for params, score in zip(tried[:n_trials], scores[:n_trials], strict=True):
        fixed.enqueue_trial(params)
        trial = optuna.create_trial(params=params, distributions=task.space.declared, value=score)
        reshuffled.add_trial(trial)
    # A fixed split's noise is read from what the objective stores, so that search is run again.
    objective = task.objective(
        METRIC, draw_split(task, "cv", 0)[:1], reshuffle=False, cache_bytes=0
    )
    fixed.optimize(objective, n_trials=n_trials)
    found = {"fixed": diagnose(fixed), "reshuffled": diagnose(reshuffled)}
    fields = ("advice", "noise_share", "noise_share_range")
    return {name: {field: getattr(d, field) for field in fields} for name, d in found.items()}
