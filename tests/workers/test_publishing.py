"""Several processes search and publish to one PostgreSQL study."""

import optuna
from optuna.storages import RDBStorage
from optuna_dashboard import get_note, save_note

from optuna_reshuffle import ReshufflingSearchCV
from optuna_reshuffle.dashboard import publish
from tests.helpers import Bowl
from tests.test_dashboard import answer, figures, stored
from tests.workers.scripts import exit_code, fit, start, wait_until

N_PROCESSES = 3


def plane(trial):
    return {"x": trial.suggest_float("x", 0, 1) * trial.suggest_int("y", 1, 3)}


def publish_together(study, trial):
    """Once every process has finished a trial, they write figures of different lengths at once."""
    if trial.number < N_PROCESSES:
        wait_until(lambda: sum(t.state.is_finished() for t in study.trials) >= N_PROCESSES)
        publish(study, param="xy"[trial.number % 2])


def test_processes_publish_to_postgresql_at_once(postgres):
    storage = RDBStorage(postgres)
    study = optuna.create_study(storage=storage, study_name="s", direction="maximize")
    save_note(study, "Mine")
    options = {"n_trials": 10, "confirm_fits": 10, "callbacks": [publish_together, publish]}
    search = ReshufflingSearchCV(
        Bowl(), plane, storage=postgres, study_name="s", random_state=0, **options
    )
    processes = [start(fit, search) for _ in range(N_PROCESSES)]
    assert list(map(exit_code, processes)) == [0] * N_PROCESSES
    assert len({trial.user_attrs["worker"] for trial in study.trials}) == N_PROCESSES

    shown = figures(storage)  # This fails if the pieces of two writers have mixed.
    assert set(shown) == {"summary", "history", "time", "finalists", "surrogate"}
    assert answer(study).startswith("Use trial")
    assert answer(study) in shown["summary"]
    assert "nconfirmed" not in "".join(shown.values())
    assert (get_note(study), stored(storage)["dashboard:note_ver"]) == ("Mine", 1)
