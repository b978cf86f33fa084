"""Trade AUC against prediction time, and refit the quickest model that is nearly the best."""

import optuna
from optuna.distributions import IntDistribution
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import ExtraTreesClassifier

from optuna_reshuffle import GPEISampler, ReshufflingObjective, select_front

optuna.logging.set_verbosity(optuna.logging.WARNING)

X, y = load_breast_cancer(return_X_y=True)
space = {"n_estimators": IntDistribution(1, 60, log=True), "max_depth": IntDistribution(1, 12)}
objective = ReshufflingObjective(
    ExtraTreesClassifier(), space, X, y, metric=["roc_auc", "neg_predict_time"]
)

study = optuna.create_study(directions=["maximize", "maximize"], sampler=GPEISampler(seed=0))
study.optimize(objective, n_trials=30)

front = select_front(study)
print(front)

# The points run from the highest AUC to the quickest.
good = [point for point in front.points if point.values[0] >= front.points[0].values[0] - 0.01]
print(objective.refit(good[-1]))
