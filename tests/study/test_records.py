import optuna
import pytest

from optuna_reshuffle import ReshufflingObjective, select
from tests.helpers import X_SPACE, Bowl, luck, tune


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"split_format": 9}, "format 9.*Upgrade"),
        ({"split_format": "x"}, "damaged or foreign"),
        ({"split_seed": "__import__('os')"}, "damaged.*'split_seed'"),
        ({"split_hash": None}, "damaged.*'split_hash'"),
        ({"fold_scores": "0.5"}, "damaged.*'fold_scores'"),
        ({"split_traits": ["__class__"]}, "damaged.*'split_traits'"),
        ({"n_train": 0}, "damaged.*'n_train'"),
    ],
)
def test_damaged_trials(change, message):
    objective = ReshufflingObjective(Bowl(), X_SPACE, *luck())
    [trial] = tune(objective, 1).trials
    trial.user_attrs.update(change)
    study = optuna.create_study(direction="maximize")
    study.add_trial(trial)
    for action in (
        lambda: objective.splits(trial),
        lambda: objective.refit(trial),
        lambda: select(study),
    ):
        with pytest.raises(ValueError, match=message):
            action()


@pytest.mark.parametrize(
    ("value", "message"),
    [("text", "foreign"), ({"format": 9}, "Upgrade"), ({"format": 1}, "lacks")],
)
def test_damaged_studies(value, message):
    study = optuna.create_study(direction="maximize")
    study.set_user_attr("reshuffle_setup", value)
    with pytest.raises(ValueError, match=message):
        study.optimize(ReshufflingObjective(Bowl(), X_SPACE, *luck()), n_trials=1)


def test_a_foreign_trial_has_no_splits():
    trial = optuna.create_trial(value=1, user_attrs={"split_seed": 3})
    with pytest.raises(ValueError, match="no split record"):
        ReshufflingObjective(Bowl(), X_SPACE, *luck()).splits(trial)
