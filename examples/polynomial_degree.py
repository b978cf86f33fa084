"""Choose a polynomial's degree by holdout, cross-validation, leave-one-out, AIC and BIC.

The polynomial predicts the progress of diabetes from one blood measurement of 60 patients.
"""

import numpy as np
import optuna
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, scale

from optuna_reshuffle import ReshufflingObjective

optuna.logging.set_verbosity(optuna.logging.WARNING)

data = load_diabetes()
X = scale(data.data[:, [data.feature_names.index("s5")]])
X, X_test, y, y_test = train_test_split(X, data.target, train_size=60, random_state=0)
model = make_pipeline(PolynomialFeatures(include_bias=False), LinearRegression())
degrees = np.arange(1, 7)
space = {"polynomialfeatures__degree": degrees.tolist()}

criteria = {}
for name, cv in {"holdout": "holdout", "5-fold CV": 5, "leave-one-out": "loo"}.items():
    # Each degree is tried once, so shared splits compare them best: there is nothing to average.
    objective = ReshufflingObjective(
        model, space, X, y, cv=cv, scoring="neg_mean_squared_error", reshuffle=False
    )
    study = optuna.create_study(
        direction="maximize",
        sampler=optuna.samplers.GridSampler(space, seed=0),
        pruner=optuna.pruners.NopPruner(),  # the table needs every fold of every degree
    )
    study.optimize(objective, n_trials=len(degrees))
    trials = sorted(study.trials, key=lambda trial: trial.params["polynomialfeatures__degree"])
    criteria[name] = [-trial.value for trial in trials]

# AIC and BIC need no split: they charge the fit on all rows for its coefficients and variance.
fits = [objective.refit(trial) for trial in trials]
deviance = len(y) * np.log([mean_squared_error(y, fit.predict(X)) for fit in fits])
criteria["AIC"] = deviance + 2 * (degrees + 2)
criteria["BIC"] = deviance + np.log(len(y)) * (degrees + 2)
criteria["test error"] = [mean_squared_error(y_test, fit.predict(X_test)) for fit in fits]

print(f"{'degree':14}" + "".join(f"{degree:9}" for degree in degrees) + "   best")
for name, values in criteria.items():
    cells = "".join(f"{value:9.1f}" for value in values)
    print(f"{name:14}{cells}{degrees[np.argmin(values)]:7}")
