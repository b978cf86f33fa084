"""XGBoost with early stopping, behind an encoder, on a table of numbers and categories."""

import optuna
from scipy.stats import loguniform, randint
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder
from xgboost import XGBRegressor

from optuna_reshuffle import GPEISampler, ReshufflingObjective

optuna.logging.set_verbosity(optuna.logging.WARNING)

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
X["sex"] = X["sex"].map({1: "first", 2: "second"})  # the table codes this category as a number
pipeline = Pipeline(
    [
        ("encode", make_column_transformer((OneHotEncoder(), ["sex"]), remainder="passthrough")),
        # No eval_set: it is cut from each training fold, and encoded like the rest.
        ("model", XGBRegressor(n_estimators=1000, early_stopping_rounds=10, n_jobs=1)),
    ]
)
space = {"model__max_depth": randint(1, 6), "model__learning_rate": loguniform(0.05, 0.5)}

objective = ReshufflingObjective(pipeline, space, X, y, cv="rotating")
study = optuna.create_study(direction="maximize", sampler=GPEISampler(seed=0))
study.optimize(objective, n_trials=20)
choice = objective.select(study, confirm_fits=20)
print(choice)
print("Rounds in the refit:", objective.refit(choice)["model"].n_estimators)
