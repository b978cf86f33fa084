"""What workers store: who ran a trial, why it failed, and their signals to each other."""

import contextlib
import time

from optuna import Study
from optuna.storages import BaseStorage
from optuna.trial import BaseTrial, FrozenTrial, TrialState

INTERRUPTED = "interrupted"
WORKER_DIED = "A worker process died, perhaps for lack of memory."
_LONGEST_REASON = 1000


def write_failure(trial: BaseTrial, reason: str) -> None:
    trial.set_user_attr("failure", reason[:_LONGEST_REASON])


def write_worker(trial: BaseTrial, worker: str) -> None:
    trial.set_user_attr("worker", worker)


def worker(trial: FrozenTrial) -> str:
    return str(trial.user_attrs.get("worker", ""))


def run_of(trial: FrozenTrial) -> str:
    """Return what the trials of one call of `fit` have in common, whichever worker ran them."""
    return worker(trial).rpartition(":")[2]


def abandon(storage: BaseStorage, study_name: str, number: int, reason: str, *, died: bool) -> bool:
    """Fail a running trial whose process is gone. Return False if another process was quicker."""
    study_id = storage.get_study_id_from_name(study_name)
    trial_id = storage.get_trial_id_from_study_id_trial_number(study_id, number)
    with contextlib.suppress(RuntimeError):
        storage.set_trial_user_attr(trial_id, "failure", reason)
        if died:
            storage.set_trial_user_attr(trial_id, "process_died", True)
        return storage.set_trial_state_values(trial_id, TrialState.FAIL)
    return False


def died(trial: FrozenTrial) -> bool:
    """Whether its process was found dead, by this package or by a heartbeat."""
    unexplained = interrupted(trial) and not failure(trial)
    return unexplained or trial.user_attrs.get("process_died") is True


def write_stop(study: Study, run: str) -> None:
    study.set_user_attr("reshuffle_stopped", run)


def write_pulse(study: Study) -> None:
    study.set_user_attr("reshuffle_pulse", round(time.time(), 3))


def read_signals(study: Study) -> tuple[object, object]:
    """Return the run that was last stopped, and the latest sign of life from a workers' parent."""
    attrs = study.user_attrs
    return attrs.get("reshuffle_stopped"), attrs.get("reshuffle_pulse")


def failure(trial: BaseTrial) -> str | None:
    reason = trial.user_attrs.get("failure")
    return reason if isinstance(reason, str) and reason else None


def interrupted(trial: FrozenTrial) -> bool:
    """Whether a trial ended for a reason that says nothing about its parameters."""
    # A worker's trial that failed without a reason was failed from outside, as by a heartbeat.
    unexplained = INTERRUPTED if worker(trial) else None
    return trial.state == TrialState.FAIL and (failure(trial) or unexplained) == INTERRUPTED
