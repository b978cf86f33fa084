"""Your own training loop on reshuffled splits, here minimising a loss."""

import optuna
from sklearn.datasets import load_diabetes
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import root_mean_squared_error

from optuna_reshuffle import GPEISampler, select, trial_splits

optuna.logging.set_verbosity(optuna.logging.WARNING)

X, y = load_diabetes(return_X_y=True)


def objective(trial):
    [(train, validation)] = trial_splits(trial, X, y, cv="rotating")
    model = KernelRidge(
        alpha=trial.suggest_float("alpha", 1e-4, 10, log=True),
        gamma=trial.suggest_float("gamma", 1e-2, 100, log=True),
        kernel="rbf",
    )
    return root_mean_squared_error(
        y[validation], model.fit(X[train], y[train]).predict(X[validation])
    )


study = optuna.create_study(direction="minimize", sampler=GPEISampler(seed=0))
study.optimize(objective, n_trials=40)
print(select(study))
