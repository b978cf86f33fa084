"""Tune XGBoost behind an encoder, on a ready-made space and a time budget. Did it help?"""

from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from xgboost import XGBRegressor

from optuna_reshuffle import ReshufflingSearchCV

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
X["sex"] = X["sex"].map({1: "first", 2: "second"})  # the table codes this category as a number
encoder = make_column_transformer((OneHotEncoder(), ["sex"]), remainder="passthrough")
pipeline = make_pipeline(encoder, XGBRegressor(n_jobs=1))

# The space turns early stopping on. Its rows are cut from each fold, and encoded like the rest.
search = ReshufflingSearchCV(
    pipeline, "auto", n_trials=15, time_budget=120, confirm_fits=15, baseline=True, verbose=1
)
print(search.fit(X, y).selection_)
print("Rounds in the refit:", search.best_estimator_[-1].n_estimators)
