"""Boosters stop as they did in the release that began their study."""

import shutil
from pathlib import Path

import optuna
import pytest

from optuna_reshuffle import HaltonSampler
from tests.released.stored_boosters import STUDIES, X, journal, objective


@pytest.mark.parametrize("name", STUDIES)
@pytest.mark.parametrize(("release", "format"), [("v0_1_0", 1), ("v0_2_0", 2)])
def test_a_stored_booster_replays_and_goes_on(tmp_path, release, format, name):
    path = shutil.copy(Path(__file__).parent / release / "boosters.journal", tmp_path)
    study = optuna.load_study(study_name=name, storage=journal(path), sampler=HaltonSampler(seed=0))
    tuned, (first, second) = objective(name), study.trials
    assert tuned(first) == pytest.approx(first.value, rel=1e-6)

    study.enqueue_trial(second.params, {"split_seed": second.user_attrs["split_seed"]})
    if format == 1 and name.startswith("catboost") and hasattr(tuned.refit(first), "predict_proba"):
        with pytest.raises(ValueError, match="CatBoost's labels.*Begin a new study"):
            study.optimize(tuned, n_trials=1)
        return
    study.optimize(tuned, n_trials=1)
    again = study.trials[-1]
    assert again.value == pytest.approx(second.value, rel=1e-6)
    assert again.user_attrs["boosting_rounds"] == second.user_attrs["boosting_rounds"]
    assert again.user_attrs["split_format"] == format
    assert len(tuned.refit(first).predict(X)) == len(X)
