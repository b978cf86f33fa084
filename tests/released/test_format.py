"""`format1.journal` was written by release 0.1.0. Never regenerate or edit it."""

import shutil

import numpy as np
import optuna
import pytest
from optuna.distributions import FloatDistribution
from optuna.storages.journal import JournalFileBackend, JournalStorage
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import ShuffleSplit

from optuna_reshuffle import GPEISampler, ReshufflingObjective, make_splitter
from tests.helpers import ROOT

ROWS = np.arange(90)
X = np.column_stack([ROWS % 7, ROWS * 5 % 11, ROWS % 3]).astype(float)
Y = np.where((X[:, 0] + X[:, 1] + ROWS % 4) > 9, "high", "low")
SPACE = {"alpha": FloatDistribution(0.1, 1000, log=True), "class_weight": [None, {"high": 2}]}
STUDIES = {
    "holdout": {"sample_weight": 1 + ROWS % 2},
    "grouped": {
        "cv": 3,
        "groups": ROWS // 4,
        "scoring": ["accuracy", "roc_auc"],
        "metric": "roc_auc",
    },
    "rotating": {"cv": make_splitter("rotating", n_rounds=4), "scoring": "roc_auc", "seed": 5},
    "fixed": {"cv": "repeated_holdout", "reshuffle": False},
    "splitter": {"cv": ShuffleSplit(2, test_size=0.3)},
}


def stored_objective(name):
    return ReshufflingObjective(RidgeClassifier(), SPACE, X, Y, **STUDIES[name])


@pytest.mark.parametrize("name", STUDIES)
def test_format_1_opens_replays_and_resumes(tmp_path, name):
    path = shutil.copy(ROOT / "tests/released/format1.journal", tmp_path)
    storage = JournalStorage(JournalFileBackend(str(path)))
    study = optuna.load_study(
        study_name=name, storage=storage, sampler=GPEISampler(n_startup_trials=2)
    )
    objective = stored_objective(name)
    assert [objective(t) for t in study.trials] == pytest.approx([t.value for t in study.trials])
    study.optimize(objective, n_trials=1)
    assert len(study.trials) == 4
    assert objective.select(study, confirm_fits=4).score > 0.5
