"""What users stored with release 0.3.0, and the program that stored it.

The files in `v0_3_0/` came from running this module on that release. Never regenerate them.
"""

import contextlib
import json
import lzma
import pickle
import sqlite3
import tempfile
import warnings
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import polars as pl
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from skrub import TableVectorizer
from xgboost import XGBRegressor

from optuna_reshuffle import (
    ReshufflingClassifier,
    ReshufflingObjective,
    ReshufflingRegressor,
    ReshufflingSearchCV,
)
from tests.helpers import C_SPACE, tune
from tests.released import stored_v0_2_0 as earlier
from tests.released.stored_boosters import NUMBERS, QUIET, X
from tests.released.stored_v0_1_0 import interface, outcomes

FOLDER = Path(__file__).parent / "v0_3_0"
FAMILIES = """linear lightgbm hist_gradient_boosting mlp lightgbm_crosses lightgbm_pairs forest
    catboost svm xgboost lightgbm_extra_trees""".split()  # noqa: SIM905
N, RNG = 120, np.random.RandomState(0)
SIZE, COLOUR = RNG.normal(size=N).round(3), RNG.randint(3, size=N)
DAYS = pd.Timestamp("2024-01-13") + pd.to_timedelta(RNG.randint(400, size=N), "D")
COLUMNS = {
    "size": SIZE.tolist(),
    "colour": [["red", "green", "blue"][k] for k in COLOUR],
    "rooms": RNG.randint(3, size=N).tolist(),
    "day": DAYS.to_pydatetime().tolist(),
    "signed": DAYS[::-1].strftime("%d/%m/%Y").tolist(),
    "remark": [f"lot {RNG.randint(90)} is {'big' if size > 0 else 'small'}" for size in SIZE],
    "id": [f"c{row}" for row in range(N)],
}
TABLE = pd.DataFrame(COLUMNS).assign(
    shop=pd.Categorical(RNG.randint(2, size=N)),
    price=[f"{3000 + 500 * size:,.2f}" for size in SIZE],
)
PLAIN = TABLE[["size", "colour", "rooms", "day"]]
AMOUNTS = (2 * SIZE + COLOUR + RNG.normal(size=N)).round(3)
CLASSES = np.where(AMOUNTS > 1, "high", "low")
COUNTED = {"time_budget": None, "random_state": 0}

# Table estimators: the class, the families, and the rows that each was fitted on.
TABLES = {
    "classifier": (ReshufflingClassifier, FAMILIES, TABLE, CLASSES),
    "regressor": (ReshufflingRegressor, FAMILIES, TABLE, AMOUNTS),
    "polars": (ReshufflingRegressor, ["linear"], pl.DataFrame(COLUMNS), AMOUNTS),
    "array": (ReshufflingClassifier, ["linear"], X[:N], CLASSES),
    **{name: (ReshufflingRegressor, [name], PLAIN, AMOUNTS) for name in FAMILIES},
}
STORED_TABLES = "classifier", "regressor"


def table_estimator(name, **options):
    kind, families, rows, y = TABLES[name]
    options = {"n_trials": len(families), "ensemble_size": 6, **COUNTED, **options}
    return kind(families, **options).fit(rows, y)


def predictions(model, rows):
    method = model.predict_proba if hasattr(model, "predict_proba") else model.predict
    return method(rows[:8]).tolist()


def answers(ensemble, rows, y):
    """Return what a table's `Ensemble` says of the rows that it was fitted on."""
    found = {
        "model": predictions(ensemble.model, rows),
        "shrunk": predictions(ensemble.shrink(1).model, rows),
        "member": predictions(ensemble.members[0].model, rows),
        "importances": ensemble.importances(rows, y, n_repeats=1).importances_mean.tolist(),
    }
    if y is CLASSES:
        return found | {"accuracy": ensemble.evaluate("accuracy").score}
    return found | {
        "r2": ensemble.evaluate("r2").score,
        "interval": ensemble.predict_interval(rows[:8]).tolist(),
    }


def _studies(storage):
    fitted = {name: table_estimator(name, storage=storage) for name in STORED_TABLES}
    fitted |= {name: earlier.search(name, storage) for name in earlier.SEARCHES}
    return {n: [s.study_.study_name, s.best_score_, outcomes(s.study_)] for n, s in fitted.items()}


def _objects():
    options = {"n_trials": 6, "confirm_fits": 15, "random_state": 0}
    tables = {name: table_estimator(name) for name in TABLES}
    libraries = [
        LGBMRegressor(n_estimators=2, verbose=-1),
        XGBRegressor(n_estimators=2),
        CatBoostRegressor(iterations=2, **QUIET),
        make_pipeline(TableVectorizer(), Ridge()),
    ]
    return {
        "tables": tables,
        "ensembles": {name: tables[name].ensemble_ for name in STORED_TABLES},
        "searches": {
            name: ReshufflingSearchCV(LogisticRegression(), C_SPACE, **options, **own).fit(
                X, earlier.LABELS
            )
            for name, own in earlier.PICKLED_SEARCHES.items()
        },
        "objectives": {name: earlier.objective(name) for name in earlier.OBJECTIVES},
        "control": [
            *(model.fit(pd.DataFrame(X).add_prefix("x"), NUMBERS) for model in libraries),
            TABLE,
            pl.DataFrame(COLUMNS),
        ],
    }


def write():
    FOLDER.mkdir()
    studies = _studies(FOLDER / "searches.journal")
    with tempfile.TemporaryDirectory() as scratch:
        _studies(f"sqlite:///{scratch}/s.db")
        with contextlib.closing(sqlite3.connect(f"{scratch}/s.db")) as database:
            (FOLDER / "searches.sql").write_text("\n".join(database.iterdump()))
    objects = _objects()
    for name, value in objects.items():
        (FOLDER / f"{name}.pickle.xz").write_bytes(lzma.compress(pickle.dumps(value)))
    margins = ReshufflingObjective(LogisticRegression(), C_SPACE, X, earlier.LABELS)
    own = margins.ensemble(tune(margins, 6), size=3)
    (FOLDER / "ensemble.pickle.xz").write_bytes(lzma.compress(pickle.dumps(own)))
    expected = {
        "interface": interface(),
        "searches": studies,
        "objectives": {
            name: outcomes(tune(earlier.objective(name), 3)) for name in earlier.OBJECTIVES
        },
        "pickled": {
            name: [s.best_score_, s.best_params_, predictions(s, X)]
            for name, s in objects["searches"].items()
        },
        "tables": {
            name: [model.best_score_, predictions(model, TABLES[name][2])]
            for name, model in objects["tables"].items()
        },
        "answers": {
            name: answers(ensemble, *TABLES[name][2:])
            for name, ensemble in objects["ensembles"].items()
        },
        "results": {"ensemble": [own.evaluate("accuracy").score, predictions(own.model, X)]},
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
