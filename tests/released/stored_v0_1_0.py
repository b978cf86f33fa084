"""What users stored with release 0.1.0, and the program that stored it.

The files in `v0_1_0/` came from running this module on that release. Never regenerate them.
"""

import contextlib
import inspect
import json
import pickle
import sqlite3
import sys
import tempfile
from pathlib import Path

import numpy as np
import optuna
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer, make_scorer, matthews_corrcoef
from sklearn.model_selection import KFold, ShuffleSplit

import optuna_reshuffle
from optuna_reshuffle import (
    ConvergenceCallback,
    GPEISampler,
    HaltonSampler,
    ReshufflingObjective,
    ReshufflingPruner,
    ReshufflingSearchCV,
    dashboard,
    make_splitter,
    plots,
    theory,
)
from tests.helpers import C_SPACE, X_SPACE, Bowl, tune

FOLDER = Path(__file__).parent / "v0_1_0"
ROWS = np.arange(60)
X = np.column_stack([ROWS % 7, ROWS * 5 % 11, ROWS % 3]).astype(float)
LABELS = np.where(X[:, 0] + X[:, 1] + ROWS % 4 > 9, "high", "low")
LUCK = (ROWS * 17 % 23 - 11) / 100

# Our own estimator, since a derived name also depends on the parameters of scikit-learn's.
SEARCHES = {
    "plain": {"space": X_SPACE},
    "scipy": {"space": {"x": stats.beta(2, 3)}, "cv": 3, "scoring": "r2", "random_state": 4},
    "lists": {"space": [{"x": [0.1, 0.2, 0.25]}, {"x": stats.uniform()}], "cv": ShuffleSplit(2)},
}
OBJECTIVES = {
    "plain": {},
    "rotating": {"cv": make_splitter("rotating", n_splits=3), "scoring": "roc_auc", "seed": 3},
    "weighted": {
        "groups": ROWS // 3,
        "sample_weight": 1 + ROWS % 2,
        "scoring": {"a": "accuracy", "m": make_scorer(matthews_corrcoef)},
        "metric": "m",
    },
    "splitter": {"cv": ShuffleSplit(2, test_size=0.3), "space": {"C": stats.expon()}},
    "seeded": {"cv": KFold(3, shuffle=True, random_state=1), "reshuffle": False},
    "pairs": {
        "cv": [(ROWS[:40], ROWS[40:])],
        "reshuffle": False,
        "space": [{"class_weight": [None, {"high": 2}]}, C_SPACE],
    },
}


def search(name, storage, n_trials=4):
    options = {"n_trials": n_trials, "confirm_fits": 6, "storage": storage, **SEARCHES[name]}
    return ReshufflingSearchCV(Bowl(), **options).fit(X, LUCK)


def objective(name):
    options = {"space": C_SPACE, **OBJECTIVES[name]}
    return ReshufflingObjective(LogisticRegression(tol=1e-8), X=X, y=LABELS, **options)


def outcomes(study):
    return [[t.params, t.value, t.user_attrs["split_hash"]] for t in study.trials]


def interface():
    """Return each public name's arguments as [name, kind, default], and its members'."""

    def arguments(function):
        if not callable(function):
            return []
        parameters = inspect.signature(function).parameters.values()
        return [[p.name, p.kind.name, repr(p.default)] for p in parameters]

    found = {}
    for module in (optuna_reshuffle, plots, dashboard, theory):
        for name in module.__all__:
            value = getattr(module, name)
            found[f"{module.__name__}.{name}"] = arguments(value)
            own = [c for c in getattr(value, "__mro__", ()) if "optuna_reshuffle" in c.__module__]
            for member in sorted({m for c in own for m in vars(c) if not m.startswith("_")}):
                found[f"{module.__name__}.{name}.{member}"] = arguments(getattr(value, member))
    return found


def write():
    FOLDER.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        searches = {name: search(name, FOLDER / "searches.journal") for name in SEARCHES}
        for name in SEARCHES:
            search(name, f"sqlite:///{scratch}/s.db")
        with contextlib.closing(sqlite3.connect(f"{scratch}/s.db")) as database:
            (FOLDER / "searches.sql").write_text("\n".join(database.iterdump()))
    fitted = ReshufflingSearchCV(
        LogisticRegression(), C_SPACE, n_trials=5, cv=make_splitter("holdout"), random_state=0
    )
    objects = {
        "search": fitted.set_params(scoring="roc_auc", top_k=2).fit(X, LABELS),
        "selection": searches["plain"].selection_,
        "helpers": [
            GPEISampler(seed=7, n_startup_trials=3, kernel="rbf"),
            HaltonSampler(seed=7),
            ReshufflingPruner(risk=0.2),
            ConvergenceCallback(min_trials=3),
            theory.diagnose(tune(ReshufflingObjective(Bowl(), X_SPACE, X, LUCK), 10)),
        ],
        "objectives": {name: objective(name) for name in OBJECTIVES},
        "control": [LogisticRegression().fit(X, LABELS), get_scorer("roc_auc"), stats.expon()],
    }
    for name, value in objects.items():
        (FOLDER / f"{name}.pickle").write_bytes(pickle.dumps(value))
    expected = {
        "interface": interface(),
        "searches": {
            name: [s.study_.study_name, s.selection_.trial_number, outcomes(s.study_)]
            for name, s in searches.items()
        },
        "objectives": {name: outcomes(tune(objective(name), 3)) for name in OBJECTIVES},
        "probabilities": fitted.predict_proba(X[:5])[:, 0].tolist(),
    }
    lines = [
        f"{json.dumps(f'{part}/{key}')}: {json.dumps(value)}"
        for part, values in expected.items()
        for key, value in (values.items() if isinstance(values, dict) else [("", values)])
    ]
    (FOLDER / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sys.exit(write())
