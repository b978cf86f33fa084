"""Studies of boosters that stop early, and the program that stored them.

Each release's `boosters.journal` came from running this module on it. Never regenerate them.
"""

import sys

import numpy as np
import optuna
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from optuna.distributions import FloatDistribution
from optuna.storages.journal import JournalFileBackend, JournalStorage
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier, XGBRegressor

from optuna_reshuffle import HaltonSampler, ReshufflingObjective

RNG = np.random.RandomState(0)
X = RNG.normal(size=(300, 4)).round(3)
NUMBERS = (X[:, 0] + np.sin(2 * X[:, 1]) + RNG.normal(size=300)).round(3)
CLASSES = (NUMBERS > 1).astype(int)
WEIGHTS = RNG.exponential(size=300).round(3)
SMALL = {"n_estimators": 40, "max_depth": 3, "early_stopping_rounds": 4}
QUIET = {"thread_count": 1, "verbose": False, "allow_writing_files": False, "border_count": 16}
LIBRARIES = {
    "xgboost": (XGBClassifier, XGBRegressor, {"n_jobs": 1, "subsample": 0.8}),
    "lightgbm": (LGBMClassifier, LGBMRegressor, {"n_jobs": 1, "verbose": -1}),
    "catboost": (CatBoostClassifier, CatBoostRegressor, QUIET),
}
TASKS = {
    "accuracy": {"y": CLASSES},
    "average_precision": {"y": CLASSES, "scoring": "average_precision"},
    "f1": {"y": CLASSES, "scoring": "f1", "sample_weight": WEIGHTS},
    "median": {"y": NUMBERS, "scoring": "neg_median_absolute_error", "sample_weight": WEIGHTS},
    "pipeline": {"y": NUMBERS, "cv": 2, "early_stopping": "validation"},
}
STUDIES = [f"{library} {task}" for library in LIBRARIES for task in TASKS]


def objective(name):
    library, task = name.split()
    classifier, regressor, options = LIBRARIES[library]
    model = (classifier if TASKS[task]["y"] is CLASSES else regressor)(**SMALL, **options)
    rate = "learning_rate"
    if task == "pipeline":
        model = make_pipeline(StandardScaler().set_output(transform="pandas"), model)
        rate = f"{model.steps[-1][0]}__{rate}"
    return ReshufflingObjective(model, {rate: FloatDistribution(0.1, 0.5)}, X, **TASKS[task])


def journal(path):
    return JournalStorage(JournalFileBackend(str(path)))


if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    for name in STUDIES:
        options = {"direction": "maximize", "sampler": HaltonSampler(seed=0)}
        study = optuna.create_study(storage=journal(sys.argv[1]), study_name=name, **options)
        study.optimize(objective(name), n_trials=2)
        print(name, [trial.user_attrs["boosting_rounds"] for trial in study.trials])
