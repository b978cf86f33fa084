"""What users stored with release 0.2.0, and the program that stored it.

The files in `v0_2_0/` came from running this module on that release, apart from `search.journal`
and `boosters.journal`. Never regenerate them.
"""

import contextlib
import json
import pickle
import sqlite3
import tempfile
import warnings
from pathlib import Path

import numpy as np
import optuna
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from optuna.distributions import FloatDistribution
from scipy import stats
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import ShuffleSplit
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import SVC
from xgboost import XGBRegressor

from optuna_reshuffle import (
    ConvergenceCallback,
    GPEISampler,
    GPImportanceEvaluator,
    HaltonSampler,
    ReshufflingObjective,
    ReshufflingPruner,
    ReshufflingSearchCV,
    make_splitter,
    select_front,
)
from tests.helpers import C_SPACE, X_SPACE, Bowl, tune
from tests.released.stored_boosters import NUMBERS, QUIET, WEIGHTS, X
from tests.released.stored_v0_1_0 import interface, outcomes

FOLDER = Path(__file__).parent / "v0_2_0"
LABELS = np.where(NUMBERS > 0, "high", "low")
TIME, WALK = np.arange(300.0)[:, None], np.cumsum(X[:, 3])
ALPHA = {"alpha": FloatDistribution(0.01, 100, log=True)}
NEIGHBOURS = {"n_neighbors": [1, 3, 5]}
SLOW = {"n_estimators": 10**5, "early_stopping_rounds": 10**5, "max_depth": 2}
RATE = {"learning_rate": FloatDistribution(0.05, 0.1)}

# Stored searches: the arguments of each, and its data. A derived name also depends on the
# parameters of scikit-learn's estimators, so the searches without a name use our own.
SEARCHES = {
    "unnamed": (Bowl(), X_SPACE, {"confirm_fits": 10}, X, NUMBERS),
    "unnamed subsample": (Bowl(), X_SPACE, {"subsample": 0.5, "random_state": 1}, X, NUMBERS),
    "ensemble": (Ridge(), ALPHA, {"subsample": 0.5, "ensemble_size": 3}, X, NUMBERS),
    "auto": (LGBMRegressor(n_jobs=1, verbose=-1), "auto", {"confirm_fits": 0}, X, NUMBERS),
    "copies": (KNeighborsRegressor(), NEIGHBOURS, {}, np.tile(X, (2, 1)), np.tile(NUMBERS, 2)),
    "walk": (KNeighborsRegressor(), NEIGHBOURS, {}, TIME, WALK),
}
CUT_OFF = {
    "xgboost": XGBRegressor(n_jobs=1, **SLOW),
    "lightgbm": LGBMRegressor(n_jobs=1, verbose=-1, **SLOW),
    "catboost": CatBoostRegressor(**SLOW, **QUIET),
}
PICKLED_SEARCHES = {
    "winner": {"baseline": True},
    "top_k": {"top_k": 3, "scoring": "roc_auc"},
    "ensemble": {"ensemble_size": 5, "scoring": "neg_log_loss"},
    "time_budget": {"time_budget": 60, "ensemble_size": 3},
}
OBJECTIVES = {
    "plain": {},
    "auto": {"space": "auto", "cv": "rotating", "scoring": "roc_auc", "seed": 3},
    "weighted": {
        "groups": np.arange(300) // 3,
        "sample_weight": WEIGHTS,
        "cv": make_splitter("kfold", n_splits=2),
        "scoring": ["accuracy", "roc_auc"],
        "metric": "roc_auc",
    },
    "splitter": {"cv": ShuffleSplit(2, test_size=0.3), "space": {"C": stats.expon()}},
    "pairs": {"cv": [(np.arange(200), np.arange(200, 300))], "reshuffle": False},
    "constrained": {"scoring": "roc_auc", "constraints": {"accuracy": 0.5}},
}


def search(name, storage, **changes):
    estimator, space, options, X, y = SEARCHES[name]
    named = {} if name.startswith("unnamed") else {"study_name": name}
    options = {"n_trials": 4, "confirm_fits": 10, "storage": storage, **named, **options}
    return ReshufflingSearchCV(estimator, space, **options | changes).fit(X, y)


def cut_off_search(library, storage, n_trials=1):
    options = {"time_budget": 1.5, "confirm_fits": 0, "refit": False, "study_name": library}
    found = ReshufflingSearchCV(CUT_OFF[library], RATE, n_trials=n_trials, **options)
    return found.set_params(storage=storage).fit(X, NUMBERS)


def objective(name):
    options = {"space": C_SPACE, **OBJECTIVES[name]}
    return ReshufflingObjective(LogisticRegression(tol=1e-8), X=X, y=LABELS, **options)


def samplers():
    return [GPEISampler(seed=7, n_startup_trials=3, kernel_draws=2), HaltonSampler(seed=7)]


def _studies(storage):
    for library in CUT_OFF:
        assert "cut_off_rounds" in cut_off_search(library, storage).trials_[0].user_attrs
    searches = {name: search(name, storage) for name in SEARCHES}
    return {
        n: [s.study_.study_name, s.best_score_, outcomes(s.study_)] for n, s in searches.items()
    }


def _objects():
    options = {"n_trials": 6, "confirm_fits": 15, "random_state": 0}
    searches = {
        name: ReshufflingSearchCV(LogisticRegression(), C_SPACE, **options, **own).fit(X, LABELS)
        for name, own in PICKLED_SEARCHES.items()
    }
    margins = ReshufflingObjective(SVC(), C_SPACE, X[:80], LABELS[:80], scoring="roc_auc")
    two = ReshufflingObjective(Ridge(), ALPHA, X, NUMBERS, metric=["r2", "neg_max_error"])
    front = optuna.create_study(directions=["maximize"] * 2, sampler=HaltonSampler(seed=0))
    front.optimize(two, n_trials=6)
    return {
        "searches": searches,
        "selection": searches["winner"].selection_,
        "ensemble": margins.ensemble(tune(margins, 6), size=3),
        "front": select_front(front),
        "objectives": {name: objective(name) for name in OBJECTIVES},
        "helpers": [
            *samplers(),
            ReshufflingPruner(risk=0.2),
            ConvergenceCallback(min_trials=3),
            GPImportanceEvaluator(),
            make_splitter("repeated_holdout", n_repeats=2),
        ],
        "control": [LogisticRegression().fit(X, LABELS), get_scorer("roc_auc"), stats.expon()],
    }


def write():
    studies = _studies(FOLDER / "searches.journal")
    with tempfile.TemporaryDirectory() as scratch:
        _studies(f"sqlite:///{scratch}/s.db")
        with contextlib.closing(sqlite3.connect(f"{scratch}/s.db")) as database:
            (FOLDER / "searches.sql").write_text("\n".join(database.iterdump()))
    objects = _objects()
    for name, value in objects.items():
        (FOLDER / f"{name}.pickle").write_bytes(pickle.dumps(value))
    expected = {
        "interface": interface(),
        "searches": studies,
        "objectives": {name: outcomes(tune(objective(name), 3)) for name in OBJECTIVES},
        "pickled": {
            name: [s.best_score_, s.best_params_, s.predict_proba(X[:5])[:, 0].tolist()]
            for name, s in objects["searches"].items()
        },
        "results": {
            "selection": objects["selection"].score,
            "ensemble": objects["ensemble"].model.decision_function(X[:5]).tolist(),
            "front": [point.values for point in objects["front"].points],
        },
    }
    lines = [
        f"{json.dumps(f'{part}/{key}')}: {json.dumps(value)}"
        for part, values in expected.items()
        for key, value in values.items()
    ]
    (FOLDER / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore")
    write()
