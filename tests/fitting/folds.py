"""One fixed fold, on which a search can be compared with a fit by hand."""

from unittest import mock

import numpy as np
import optuna
from catboost import CatBoostClassifier, CatBoostRanker, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRanker, LGBMRegressor
from sklearn.datasets import make_classification
from xgboost import XGBClassifier, XGBRanker, XGBRegressor

from optuna_reshuffle import ReshufflingObjective
from optuna_reshuffle._fitting.task import Task
from optuna_reshuffle._run.problem import Problem

X, Y = make_classification(600, 6, n_informative=4, flip_y=0.1, weights=[0.85], random_state=0)
TARGET = X[:, 0] + np.sin(2 * X[:, 1]) + np.random.default_rng(0).standard_t(2, 600)
W = np.random.default_rng(0).exponential(size=600)
TRAIN, TEST = np.arange(400), np.arange(400, 600)
LIBRARIES = {
    "xgboost": ((XGBClassifier, XGBRegressor, XGBRanker), {"n_jobs": 1}),
    "lightgbm": ((LGBMClassifier, LGBMRegressor, LGBMRanker), {"n_jobs": 1, "verbose": -1}),
    "catboost": (
        (CatBoostClassifier, CatBoostRegressor, CatBoostRanker),
        {"thread_count": 1, "verbose": False, "allow_writing_files": False, "border_count": 16},
    ),
}
CLASSIFIER, REGRESSOR, RANKER = range(3)


def booster(library, kind=CLASSIFIER, **options):
    classes, quiet = LIBRARIES[library]
    small = {"n_estimators": 40, "max_depth": 3, "learning_rate": 0.3, "random_state": 0}
    return classes[kind](**small | quiet | options)


def on_fold(model, X=X, y=Y, **options):
    """A booster stops on the scored rows here, which a fit by hand can do too."""
    settings = {"cv": [(TRAIN, TEST)], "reshuffle": False, "early_stopping": "validation"}
    return ReshufflingObjective(model, lambda trial: {}, X, y, **settings | options)


@mock.patch.object(Problem, "check_new_trial", mock.Mock())  # as older releases ran it
def run(objective, format=3):
    """Return the one trial of a study in this stored format, after checking that it replays."""
    study = optuna.create_study(direction="maximize")
    if format < 3:
        begun = optuna.create_study(direction="maximize")
        objective._problem.of_study(begun, claim=True)
        [(key, setup)] = begun.user_attrs.items()
        study.set_user_attr(key, setup | {"format": format})
    study.optimize(objective, n_trials=1)
    [trial] = study.trials
    assert objective(trial) == trial.value
    return trial


def rounds(trial):
    return trial.user_attrs.get("boosting_rounds", [None])[0]


def scored_model(objective):
    return result_of(objective).fitted.model


def result_of(objective, format=3, **options):
    problem = objective._problem._variant(format, None, None)
    return problem.evaluator(Task({}, TRAIN, TEST, 0, keep_model=True, **options))
