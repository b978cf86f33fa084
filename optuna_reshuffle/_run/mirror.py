"""A running search's view of a stored study, which outlasts a database that is down."""

import contextlib
import copy
import datetime
import math
import operator
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Container, Iterator, Sequence
from functools import partial
from typing import Any

import optuna
import tenacity
from optuna.distributions import BaseDistribution
from optuna.exceptions import UpdateFinishedTrialError
from optuna.storages import BaseStorage, RDBStorage
from optuna.trial import FrozenTrial, TrialState

from optuna_reshuffle._utils.background import every
from optuna_reshuffle._utils.checks import warn
from optuna_reshuffle._utils.silence import silenced

_FRESH_SECONDS = 1  # Other scripts' trials are read at most this often, since reading is slow.
_OUTAGE_SECONDS = 120  # Without a time budget, a search waits this long for its database.


def _passed_on(name: str) -> Any:
    def method(self: "Mirror", *args: Any) -> Any:
        return self._patiently(partial(getattr(self._storage, name), *args))

    return method


class Mirror(BaseStorage):
    """Keeps one study's trials in memory, and passes every change on to the real storage.

    While the database is down, a change waits for it until `deadline`, and is then kept for later.

    Attributes:
        deadline: A `time.monotonic()`.
    """

    def __init__(self, storage: BaseStorage, study_name: str) -> None:
        self._storage, self.deadline, self._down_since = storage, math.inf, math.inf
        self._study = optuna.load_study(study_name=study_name, storage=storage)
        self._id = storage.get_study_id_from_name(study_name)
        self._trials, self._attrs = self._study.get_trials(deepcopy=False), self._study.user_attrs
        self._read_at, self._lock = time.monotonic(), threading.RLock()
        self._numbers: dict[int, int] = {}  # Of the trials that were begun here, by their ids.
        self._unsent: dict[int | None, deque[Callable[[], Any]]] = defaultdict(deque)

    create_new_study = _passed_on("create_new_study")
    delete_study = _passed_on("delete_study")
    get_all_studies = _passed_on("get_all_studies")
    get_study_system_attrs = _passed_on("get_study_system_attrs")
    set_study_system_attr = _passed_on("set_study_system_attr")
    get_trial_id_from_study_id_trial_number = _passed_on("get_trial_id_from_study_id_trial_number")

    def __reduce__(self) -> tuple[Any, ...]:
        """A callback that pickles its study gets the real storage."""
        return operator.getitem, ([self._storage], 0)

    def get_study_id_from_name(self, study_name: str) -> int:
        return self._id

    def get_study_name_from_id(self, study_id: int) -> str:
        return self._study.study_name

    def get_study_directions(self, study_id: int) -> list[optuna.study.StudyDirection]:
        return self._study.directions

    def get_study_user_attrs(self, study_id: int) -> dict[str, Any]:
        with self._unless_down():
            if not self._unsent[None] and (attrs := self._study.user_attrs) != self._attrs:
                # Another script's result may name trials that have not been read yet.
                self._attrs, self._read_at = attrs, -math.inf
        return self._attrs

    def get_all_trials(
        self, study_id: int, deepcopy: bool = True, states: Container[TrialState] | None = None
    ) -> list[FrozenTrial]:
        if time.monotonic() - self._read_at > _FRESH_SECONDS:
            with self._unless_down():
                self._read()
        trials = [trial for trial in self._trials if states is None or trial.state in states]
        return copy.deepcopy(trials) if deepcopy else trials

    def get_trial(self, trial_id: int) -> FrozenTrial:
        if trial_id in self._numbers:
            return self._trials[self._numbers[trial_id]]
        return self._patiently(partial(self._storage.get_trial, trial_id))  # type: ignore[no-any-return]

    def create_new_trial(self, study_id: int, template_trial: FrozenTrial | None = None) -> int:
        def create() -> int:
            # Ask something first, since Optuna's own retries here would ignore our deadline.
            self._storage.get_study_name_from_id(study_id)
            return self._storage.create_new_trial(study_id, template_trial)

        with self._lock:
            self._adopt(trial_id := self._patiently(create))
        return int(trial_id)

    def set_study_user_attr(self, study_id: int, key: str, value: Any) -> None:
        self._attrs = self._attrs | {key: value}
        with self._lock:
            self._send(None, partial(self._storage.set_study_user_attr, study_id, key, value))

    def set_trial_param(
        self, trial_id: int, name: str, internal: float, distribution: BaseDistribution
    ) -> None:
        send = partial(self._storage.set_trial_param, trial_id, name, internal, distribution)
        params = {name: distribution.to_external_repr(internal)}
        self._change(trial_id, send, distributions={name: distribution}, params=params)

    def set_trial_user_attr(self, trial_id: int, key: str, value: Any) -> None:
        send = partial(self._storage.set_trial_user_attr, trial_id, key, value)
        self._change(trial_id, send, user_attrs={key: value})

    def set_trial_system_attr(self, trial_id: int, key: str, value: Any) -> None:
        send = partial(self._storage.set_trial_system_attr, trial_id, key, value)
        self._change(trial_id, send, system_attrs={key: value})

    def set_trial_intermediate_value(self, trial_id: int, step: int, value: float) -> None:
        send = partial(self._storage.set_trial_intermediate_value, trial_id, step, value)
        self._change(trial_id, send, intermediate_values={step: value})

    def set_trial_state_values(
        self, trial_id: int, state: TrialState, values: Sequence[float] | None = None
    ) -> bool:
        if state.is_finished():
            finish, now = partial(self._finish, trial_id, state, values), datetime.datetime.now()
            self._change(trial_id, finish, state=state, values=values, datetime_complete=now)
            return True
        send = partial(self._storage.set_trial_state_values, trial_id, state, values)
        with self._lock:  # only the storage knows whether another script has taken a waiting trial
            if taken := self._patiently(send):
                self._adopt(trial_id)
            else:  # if one of our own threads has it, adopting it again would undo its changes
                self._patiently(self._read)
        return bool(taken)

    @contextlib.contextmanager
    def heartbeat(self, number: int) -> Iterator[None]:
        """Optuna keeps heartbeats only for its own storage classes, so it is done here."""
        storage = self._storage
        if not isinstance(storage, RDBStorage) or storage.heartbeat_interval is None:
            yield
            return
        trial_id = self.get_trial_id_from_study_id_trial_number(self._id, number)

        def beat() -> None:
            with self._unless_down():
                storage.record_heartbeat(trial_id)

        beat()
        with every(storage.heartbeat_interval, beat):
            yield

    def fail_stale_trials(self) -> None:
        """Fail the trials whose heartbeat has stopped, and let the storage retry them."""
        if getattr(self._storage, "heartbeat_interval", None) is not None:
            with self._unless_down():
                with silenced():  # Optuna warns that this function is experimental
                    optuna.storages.fail_stale_trials(self._study)
                self._read()

    def flush(self) -> list[str]:
        """Try once more to store every change. Return what is still missing from the storage."""
        missing = [key for key in list(self._unsent) if not self._send(key)]
        return ["the result" if key is None else f"trial {self._numbers[key]}" for key in missing]

    def is_outage(self, error: BaseException | None) -> bool:
        """Optuna wraps the driver's error, or meets another while it handles that one."""
        if not isinstance(self._storage, RDBStorage) or self._storage.engine.name == "sqlite":
            return False
        from sqlalchemy.exc import DBAPIError, OperationalError  # slow to import

        while error is not None and not isinstance(error, DBAPIError):
            error = error.__cause__ or error.__context__
        return error is not None and (
            error.connection_invalidated or isinstance(error, OperationalError)
        )

    def _finish(self, trial_id: int, state: TrialState, values: Sequence[float] | None) -> None:
        try:
            self._storage.set_trial_state_values(trial_id, state, values)
        except UpdateFinishedTrialError:
            # If the states agree, our own earlier try arrived and only its answer was lost.
            if (stored := self._storage.get_trial(trial_id)).state != state:
                warn(
                    f"Another script marked trial {stored.number} as {stored.state.name} while it "
                    "ran here. This search uses its result, but the storage lacks it. If the "
                    "trial was taken for stale, raise the storage's grace_period."
                )

    def _read(self) -> None:
        with self._lock:
            self._read_at, stored = time.monotonic(), self._study.get_trials(deepcopy=False)
            ours = {
                n for key, n in self._numbers.items() if self._trials[n].state.name != "WAITING"
            }
            for trial in stored:
                if trial.number not in ours:
                    self._trials[trial.number : trial.number + 1] = [trial]

    def _adopt(self, trial_id: int) -> None:
        trial = self._patiently(partial(self._storage.get_trial, trial_id))
        if trial.number > len(self._trials):  # other scripts have begun trials in the meantime
            self._patiently(self._read)
        self._trials[trial.number : trial.number + 1] = [trial]
        self._numbers[trial_id] = trial.number

    def _change(self, trial_id: int, send: Callable[[], Any], **fields: Any) -> None:
        """Store a change, and apply it to a copy of the trial, which others may be reading."""
        self._send(trial_id, send)
        if trial_id in self._numbers:
            trial = copy.copy(self.get_trial(trial_id))
            for name, value in fields.items():
                setattr(trial, name, getattr(trial, name) | value if type(value) is dict else value)
            self._trials[trial.number] = trial

    def _send(self, key: int | None, *changes: Callable[[], Any]) -> bool:
        """Store a trial's changes in their order. Return whether all have arrived."""
        queue = self._unsent[key]
        queue.extend(changes)
        while queue:
            change = queue.popleft()
            try:
                self._patiently(change)
            except UpdateFinishedTrialError:  # `_finish` warns if another script is the cause
                pass
            except Exception as error:
                if not self.is_outage(error):
                    raise
                queue.appendleft(change)
                return False
        return True

    def _patiently(self, call: Callable[[], Any]) -> Any:
        def give_up(state: tenacity.RetryCallState) -> bool:
            self._down_since = min(self._down_since, time.monotonic())
            return time.monotonic() >= min(self.deadline, self._down_since + _OUTAGE_SECONDS)

        retry, wait = tenacity.retry_if_exception(self.is_outage), tenacity.wait_fixed(0.1)
        result = tenacity.Retrying(retry=retry, stop=give_up, wait=wait, reraise=True)(call)
        self._down_since = math.inf
        return result

    @contextlib.contextmanager
    def _unless_down(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not self.is_outage(error):
                raise
