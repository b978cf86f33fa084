"""Let a pruner end a network's poor trials after a few epochs, and average the others."""

import numpy as np
import optuna
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

from optuna_reshuffle import HaltonSampler, ReshufflingObjective, ReshufflingPruner

optuna.logging.set_verbosity(optuna.logging.WARNING)
X, y = load_digits(return_X_y=True)
X, X_test, y, y_test = train_test_split(X / 16, y, random_state=0)
EPOCHS, TRIALS = 20, 15


def train(trial, X_train, y_train):
    network = MLPClassifier(
        trial.suggest_int("width", 8, 64, log=True),
        learning_rate_init=trial.suggest_float("rate", 1e-4, 0.1, log=True),
        random_state=np.random.RandomState(trial.user_attrs["split_seed"]),
    )
    for _ in range(EPOCHS):
        network.partial_fit(X_train, y_train, classes=np.arange(10))
        yield network  # it is scored on the validation rows, and the pruner may end the loop


objective = ReshufflingObjective.from_function(train, X, y, scoring="neg_log_loss")
study = optuna.create_study(sampler=HaltonSampler(seed=0), pruner=ReshufflingPruner())
study.optimize(objective, n_trials=TRIALS)

result = objective.ensemble(study)
print(result)
print(f"It ran {sum(trial.last_step for trial in study.trials)} of {EPOCHS * TRIALS} epochs.")
print(f"Test accuracy: {result.model.score(X_test, y_test):.3f}")
