"""The copy of a stored study that a search's threads share."""

import copy

import optuna
import pytest
from optuna.trial import TrialState

from optuna_reshuffle import ReshufflingSearchCV
from optuna_reshuffle._run.mirror import Mirror
from optuna_reshuffle._run.storage import open_storage
from tests.helpers import X_SPACE, Bowl, luck, states


def test_reaching_for_a_taken_trial_does_not_undo_its_owners_changes(monkeypatch):
    storage = optuna.storages.InMemoryStorage()
    optuna.create_study(study_name="s", storage=storage).enqueue_trial({"x": 1})
    mirror = Mirror(storage, "s")
    study = optuna.load_study(study_name="s", storage=mirror)
    trial = study.ask()

    def slow(read):
        def answer(*args, **kwargs):
            stale = copy.deepcopy(read(*args, **kwargs))
            monkeypatch.undo()
            trial.set_user_attr("written meanwhile", True)
            return stale

        return answer

    for name in ("get_trial", "get_all_trials"):
        monkeypatch.setattr(storage, name, slow(getattr(storage, name)))
    assert not mirror.set_trial_state_values(trial._trial_id, TrialState.RUNNING)
    assert study.trials[0].user_attrs == {"written meanwhile": True}


@pytest.mark.parametrize("storage", ["sqlite", "journal"], indirect=True)
def test_a_trial_that_another_script_has_failed_gives_a_warning(storage):
    def marked_stale(model, X, y):
        other = optuna.load_study(study_name="s", storage=open_storage(storage))
        for trial in other.get_trials(states=[TrialState.RUNNING]):
            if trial.number == 1:
                other.tell(1, state=TrialState.FAIL)
        return -abs(len(other.trials) - 2)

    options = {"n_trials": 3, "confirm_fits": 0, "study_name": "s", "random_state": 0}
    search = ReshufflingSearchCV(Bowl(), X_SPACE, scoring=marked_stale, storage=storage, **options)
    with pytest.warns(UserWarning, match="marked trial 1 as FAIL") as caught:
        search.fit(*luck())
    assert len(caught) == 1
    assert states(search.study_) == ["COMPLETE", "FAIL", "COMPLETE"]


def test_a_trials_end_that_arrives_twice_gives_no_warning():
    storage = optuna.storages.InMemoryStorage()
    optuna.create_study(study_name="s", storage=storage)
    mirror = Mirror(storage, "s")
    trial_id = mirror.create_new_trial(storage.get_study_id_from_name("s"))
    for target in (storage, mirror):
        assert target.set_trial_state_values(trial_id, TrialState.COMPLETE, [1.0])


def test_another_scripts_result_comes_with_its_trials():
    storage = optuna.storages.InMemoryStorage()
    other = optuna.create_study(study_name="s", storage=storage)
    study = optuna.load_study(study_name="s", storage=Mirror(storage, "s"))
    other.optimize(lambda trial: 1, n_trials=1)
    other.set_user_attr("winner", 0)
    assert study.user_attrs == {"winner": 0}
    assert [trial.value for trial in study.trials] == [1]
