"""The copy of a stored study that a search's threads share."""

import copy

import optuna
from optuna.trial import TrialState

from optuna_reshuffle._run.mirror import Mirror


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


def test_another_scripts_result_comes_with_its_trials():
    storage = optuna.storages.InMemoryStorage()
    other = optuna.create_study(study_name="s", storage=storage)
    study = optuna.load_study(study_name="s", storage=Mirror(storage, "s"))
    other.optimize(lambda trial: 1, n_trials=1)
    other.set_user_attr("winner", 0)
    assert study.user_attrs == {"winner": 0}
    assert [trial.value for trial in study.trials] == [1]
