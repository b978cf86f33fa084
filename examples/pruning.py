"""Save fits in 5-fold CV by stopping trials that cannot be contenders."""

import optuna
from scipy.stats import loguniform
from sklearn.datasets import load_wine
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from optuna_reshuffle import HaltonSampler, ReshufflingObjective, ReshufflingPruner

optuna.logging.set_verbosity(optuna.logging.WARNING)

X, y = load_wine(return_X_y=True)
space = {"svc__C": loguniform(1e-2, 1e3), "svc__gamma": loguniform(1e-4, 10)}
# Shared folds are paired, which lets the pruner decide sooner.
objective = ReshufflingObjective(
    make_pipeline(StandardScaler(), SVC()), space, X, y, cv=5, reshuffle=False
)

for pruner in (optuna.pruners.NopPruner(), ReshufflingPruner()):
    study = optuna.create_study(direction="maximize", sampler=HaltonSampler(seed=0), pruner=pruner)
    study.optimize(objective, n_trials=30)
    fits = sum(len(trial.user_attrs["fold_scores"]) for trial in study.trials)
    print(f"{type(pruner).__name__}: {fits} fits, best CV accuracy {study.best_value:.3f}")
