"""Give a hand-written `xgboost.train` loop fresh splits, an ensemble and a threshold."""

import optuna
import xgboost
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import f1_score
from sklearn.model_selection import train_test_split

from optuna_reshuffle import GPEISampler, ReshufflingObjective

optuna.logging.set_verbosity(optuna.logging.WARNING)
X, X_test, y, y_test = train_test_split(*load_breast_cancer(return_X_y=True), random_state=0)


def train(trial, X_train, y_train):
    params = {
        "objective": "binary:logistic",
        "nthread": 1,
        "max_bin": 32,
        "max_depth": trial.suggest_int("max_depth", 1, 6),
        "eta": trial.suggest_float("eta", 0.05, 0.5, log=True),
    }
    booster = xgboost.train(params, xgboost.DMatrix(X_train, y_train), num_boost_round=50)
    return booster.inplace_predict  # from X to the probability of class 1


objective = ReshufflingObjective.from_function(train, X, y, scoring="neg_log_loss")
study = optuna.create_study(sampler=GPEISampler(seed=0))  # it minimises the log loss
study.optimize(objective, n_trials=20)

result = objective.ensemble(study, size=10)
print(result)
print("Expected AUC:", result.evaluate("roc_auc"))

cut = result.with_threshold("f1")
print(f"Expected F1: {cut.score:.3f}. Test F1: {f1_score(y_test, cut.model.predict(X_test)):.3f}")
