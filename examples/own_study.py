"""Tune XGBoost on 500 noisy rows, average the trials' models, and check the estimated score."""

import numpy as np
import optuna
from optuna.distributions import FloatDistribution, IntDistribution
from sklearn.datasets import make_hastie_10_2
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from xgboost import XGBClassifier

from optuna_reshuffle import GPEISampler, ReshufflingObjective

optuna.logging.set_verbosity(optuna.logging.WARNING)

X, y = make_hastie_10_2(5500, random_state=0)
y = (y > 0) ^ (np.random.default_rng(0).random(len(y)) < 0.05)  # one label in twenty is wrong
X, X_test, y, y_test = train_test_split(X, y, train_size=500, random_state=0)

estimator = XGBClassifier(max_bin=32, n_jobs=1)
space = {
    "max_depth": IntDistribution(1, 8, log=True),
    "learning_rate": FloatDistribution(0.02, 0.5, log=True),
    "colsample_bytree": FloatDistribution(0.1, 1.0),
    "reg_lambda": FloatDistribution(0.01, 30, log=True),
}

objective = ReshufflingObjective(estimator, space, X, y, scoring="roc_auc")
study = optuna.create_study(direction="maximize", sampler=GPEISampler(seed=0))
study.optimize(objective, n_trials=50)  # one fit per trial

result = objective.ensemble(study)  # no further fits
print(result)

for name, model in ("untuned", estimator.fit(X, y)), ("ensemble", result.model):
    print(f"Test AUC, {name}: {roc_auc_score(y_test, model.predict_proba(X_test)[:, 1]):.3f}")
