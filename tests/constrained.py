"""Studies with constraints, on any version of Optuna."""

import optuna

from optuna_reshuffle import GPEISampler

HAS_SET_CONSTRAINT = hasattr(optuna.Trial, "set_constraint")


def constrained_study(function, n_trials, directions=("maximize",), callbacks=(), **options):
    """`function(trial)` returns the values and a list of constraints. By default, Halton points."""

    def objective(trial):
        values, constraints = function(trial)
        trial.set_user_attr("c", [float(value) for value in constraints])
        for j, value in enumerate(constraints if HAS_SET_CONSTRAINT else ()):
            trial.set_constraint(f"c{j}", value)
        return values

    if not HAS_SET_CONSTRAINT:
        options["constraints_func"] = lambda trial: trial.user_attrs.get("c", [])
    sampler = GPEISampler(**{"seed": 0, "n_startup_trials": 1000} | options)
    study = optuna.create_study(directions=list(directions), sampler=sampler)
    study.optimize(objective, n_trials=n_trials, callbacks=callbacks)
    return study
