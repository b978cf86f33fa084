"""What release 0.2.0 stored still opens. Its journal is never written again."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from optuna.distributions import FloatDistribution
from sklearn.linear_model import Ridge

from optuna_reshuffle import ReshufflingObjective, ReshufflingSearchCV

JOURNAL = Path(__file__).parent / "v0_2_0" / "search.journal"
X = np.random.RandomState(0).normal(size=(400, 3)).round(3)
Y = (X @ [1, 2, 0] + np.random.RandomState(1).normal(size=400)).round(3)
SPACE = {"alpha": FloatDistribution(0.01, 100, log=True)}


def search(storage, n_trials=4):
    options = {"subsample": 0.5, "confirm_fits": 10, "ensemble_size": 3, "study_name": "ridge"}
    return ReshufflingSearchCV(Ridge(), SPACE, n_trials=n_trials, storage=str(storage), **options)


def test_subsampled_trials_replay_and_the_stored_selection_is_reused(tmp_path):
    copy = shutil.copy(JOURNAL, tmp_path)
    fitted = search(copy).fit(X, Y)
    assert "reshuffle_selection" not in Path(copy).read_text().removeprefix(JOURNAL.read_text())
    objective = ReshufflingObjective(Ridge(), SPACE, X, Y, cv="rotating")
    for trial in fitted.trials_:
        assert trial.user_attrs["split_format"] == 2
        assert len(objective.splits(trial)[0][0]) == 160
        assert objective(trial) == pytest.approx(trial.value)
    assert fitted.selection_.n_fits == 10
    assert len(search(copy, 5).fit(X, Y).trials_) == 5
