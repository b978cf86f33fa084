"""Grid, random, Halton and GP search with 25 trials each. One run is an anecdote, not a ranking."""

import numpy as np
import optuna
from scipy.stats import loguniform
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.svm import SVC

from optuna_reshuffle import GPEISampler, HaltonSampler, ReshufflingObjective

optuna.logging.set_verbosity(optuna.logging.WARNING)

X, y = load_digits(return_X_y=True)
X, X_test, y, y_test = train_test_split(X, y, train_size=300, stratify=y, random_state=0)
objective = ReshufflingObjective(
    SVC(), {"C": loguniform(1e-2, 1e3), "gamma": loguniform(1e-7, 1)}, X, y, cv="rotating"
)
grid = {"C": np.geomspace(1e-2, 1e3, 5).tolist(), "gamma": np.geomspace(1e-7, 1, 5).tolist()}

for sampler in (
    optuna.samplers.GridSampler(grid, seed=0),
    optuna.samplers.RandomSampler(seed=0),
    HaltonSampler(seed=0),
    GPEISampler(seed=0),
):
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.optimize(objective, n_trials=25)
    choice = objective.select(study, confirm_fits=15)
    test = objective.refit(choice).score(X_test, y_test)
    print(f"{type(sampler).__name__:14} estimated accuracy {choice.score:.3f}, test {test:.3f}")
