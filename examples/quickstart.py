"""Tune XGBoost on scikit-learn's breast cancer table, and compare the estimate with a test set."""

import optuna
from optuna.distributions import FloatDistribution, IntDistribution
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from xgboost import XGBClassifier

from optuna_reshuffle import GPEISampler, ReshufflingObjective

optuna.logging.set_verbosity(optuna.logging.WARNING)

X, y = load_breast_cancer(return_X_y=True)
X, X_test, y, y_test = train_test_split(X, y, stratify=y, random_state=0)
space = {
    "max_depth": IntDistribution(1, 8, log=True),
    "learning_rate": FloatDistribution(0.02, 0.5, log=True),
    "colsample_bytree": FloatDistribution(0.1, 1.0),
    "reg_lambda": FloatDistribution(0.01, 30, log=True),
}

objective = ReshufflingObjective(
    XGBClassifier(n_jobs=1), space, X, y, cv="rotating", scoring="roc_auc"
)
study = optuna.create_study(direction="maximize", sampler=GPEISampler(seed=0))
study.optimize(objective, n_trials=50, show_progress_bar=True)

choice = objective.select(study)
model = objective.refit(choice)
print(choice)
print(f"Test AUC: {roc_auc_score(y_test, model.predict_proba(X_test)[:, 1]):.4f}")
