"""A worker's line to a database: it makes few round trips, and outlasts a restart."""

import contextlib
import copy
import itertools
import json
import time
import warnings
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import optuna
from optuna.exceptions import ExperimentalWarning
from optuna.storages import BaseStorage, RDBStorage
from optuna.trial import FrozenTrial, TrialState
from sqlalchemy.exc import DBAPIError, OperationalError

from optuna_reshuffle._workers import tables
from optuna_reshuffle._workers.background import every

T = TypeVar("T")
_FRESH_SECONDS = 5  # a reading serves this long: longer reads less, shorter prunes on newer news
_OUTAGE_SECONDS = 120  # the wait for a server: longer outlasts more, shorter reports sooner


def _forward(name: str, *, outdates: bool = False) -> Any:
    def method(self: "Database", *args: Any, **kwargs: Any) -> Any:
        self._flush()
        if outdates:
            self.forget()
        return self.patiently(lambda: getattr(self.backend, name)(*args, **kwargs))

    return method


class Database(BaseStorage):
    """One study of an `RDBStorage`, for one thread.

    The budget, Optuna's queue, the sampler and the pruner each ask for all trials, and share one
    reading. The attributes that a running trial sets in a row are written together.
    """

    def __init__(self, backend: RDBStorage, study_name: str) -> None:
        self.backend = backend
        self._study = self.patiently(
            lambda: optuna.load_study(study_name=study_name, storage=backend)
        )
        self._study_id = self.patiently(lambda: backend.get_study_id_from_name(study_name))
        self._trials: list[FrozenTrial] = []
        self._attrs: dict[str, Any] | None = None
        self._read_at: float | None = None
        self._last = -1  # the highest id in any reading
        self._unfinished: set[int] = set()
        self._numbers: dict[int, int] = {}  # of the trials that were asked for by id
        # The ids of this thread's own trial, in the three stages of its life.
        self._created: int | None = None
        self._running: int | None = None
        self._finished: int | None = None
        self._keys: set[str] = set()  # that the running trial has in the database
        self._unwritten: dict[str, str] = {}

    create_new_study = _forward("create_new_study")
    delete_study = _forward("delete_study")
    get_all_studies = _forward("get_all_studies")
    get_study_directions = _forward("get_study_directions")
    get_study_id_from_name = _forward("get_study_id_from_name")
    get_study_name_from_id = _forward("get_study_name_from_id")
    get_study_system_attrs = _forward("get_study_system_attrs")
    get_trial_id_from_study_id_trial_number = _forward("get_trial_id_from_study_id_trial_number")
    remove_session = _forward("remove_session")
    set_study_system_attr = _forward("set_study_system_attr")
    set_study_user_attr = _forward("set_study_user_attr", outdates=True)
    set_trial_intermediate_value = _forward("set_trial_intermediate_value")
    set_trial_param = _forward("set_trial_param")
    set_trial_system_attr = _forward("set_trial_system_attr", outdates=True)
    _set_trial_user_attr = _forward("set_trial_user_attr")

    def forget(self) -> None:
        """Make the next question go to the database."""
        self._read_at = self._attrs = None

    def create_new_trial(self, study_id: int, template_trial: FrozenTrial | None = None) -> int:
        if template_trial is not None:
            self.forget()
        trial_id = self.patiently(lambda: self.backend.create_new_trial(study_id, template_trial))
        self._created = trial_id if template_trial is None else None
        return trial_id

    def set_trial_state_values(
        self, trial_id: int, state: TrialState, values: Sequence[float] | None = None
    ) -> bool:
        self.forget()
        self._finished = trial_id if state.is_finished() else None
        attempts = itertools.count()

        def attempt() -> bool:
            # The server may have stored the last attempt, and gone down before it could say so.
            if next(attempts) and state.is_finished():
                stored = self.backend.get_trial(trial_id)
                if stored.state is state:
                    return True
            return self.backend.set_trial_state_values(trial_id, state, values)

        return self.patiently(attempt)

    def set_trial_user_attr(self, trial_id: int, key: str, value: Any) -> None:
        if trial_id == self._running and key not in self._keys:
            self._unwritten[key] = json.dumps(value)
        else:
            self._set_trial_user_attr(trial_id, key, value)

    def get_study_user_attrs(self, study_id: int) -> dict[str, Any]:
        if self._attrs is None:
            self._attrs = self.patiently(lambda: self.backend.get_study_user_attrs(study_id))
        return self._attrs

    def get_trial(self, trial_id: int) -> FrozenTrial:
        if trial_id == self._finished and trial_id in self._numbers:
            return self._read()[self._numbers[trial_id]]  # a reading that the next trial needs
        self._flush()
        empty, self._created = trial_id == self._created, None
        trial = self.patiently(
            lambda: tables.read_trial(self.backend.engine, trial_id, empty=empty)
        )
        self._numbers[trial_id] = trial.number
        self._keep(trial)
        return trial

    def get_all_trials(
        self, study_id: int, deepcopy: bool = True, states: Container[TrialState] | None = None
    ) -> list[FrozenTrial]:
        trials = [trial for trial in self._read() if states is None or trial.state in states]
        return copy.deepcopy(trials) if deepcopy else trials

    def _read(self) -> list[FrozenTrial]:
        if self._read_at is None or time.monotonic() - self._read_at > _FRESH_SECONDS:
            self._flush()
            engine, wanted = self.backend.engine, (self._study_id, self._unfinished, self._last)
            trials = self.patiently(lambda: tables.read_trials(engine, *wanted))
            for key in sorted(trials):
                self._keep(trials[key])
            self._unfinished = {key for key, t in trials.items() if not t.state.is_finished()}
            self._last, self._read_at = max([self._last, *trials]), time.monotonic()
        return self._trials

    def _keep(self, trial: FrozenTrial) -> None:
        # Numbers have no gaps, so other workers have begun these since the last reading.
        for number in range(len(self._trials), trial.number):
            self._trials.append(optuna.create_trial(state=TrialState.RUNNING))
            self._trials[-1].number = number
        self._trials[trial.number : trial.number + 1] = [trial]

    def _flush(self) -> None:
        if self._unwritten and (trial_id := self._running) is not None:
            self.patiently(lambda: tables.add_attrs(self.backend.engine, trial_id, self._unwritten))
            self._keys.update(self._unwritten)
            self._unwritten.clear()

    def patiently(self, call: Callable[[], T]) -> T:
        """Repeat a call for as long as the server may be restarting."""
        pause = 0.05
        end = time.monotonic() + (0 if self.backend.engine.name == "sqlite" else _OUTAGE_SECONDS)
        while True:
            try:
                return call()
            except Exception as error:
                if not _is_outage(error) or time.monotonic() >= end:
                    raise
            time.sleep(pause)
            pause = min(2 * pause, 2.0)

    def fail_stale_trials(self) -> None:
        with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
            self.patiently(lambda: optuna.storages.fail_stale_trials(self._study))
        self.forget()

    @contextlib.contextmanager
    def running(self, number: int, keys: Iterable[str]) -> Iterator[None]:
        """Gather the attributes of a trial that has these keys so far, and keep its heartbeat."""
        trial_id = next(key for key, known in reversed(self._numbers.items()) if known == number)

        def beat() -> None:
            self.patiently(lambda: self.backend.record_heartbeat(trial_id))

        with contextlib.ExitStack() as stack:
            # Optuna keeps heartbeats only for its own storage classes.
            if self.backend.heartbeat_interval is not None:
                beat()
                stack.enter_context(every(self.backend.heartbeat_interval, beat))
            self._running, self._keys, self._unwritten = trial_id, set(keys), {}
            try:
                yield
            finally:
                self._flush()
                self._running = None


def _is_outage(error: BaseException | None) -> bool:
    """Optuna wraps the driver's error, or meets another while it handles that one."""
    while error is not None and not isinstance(error, DBAPIError):
        error = error.__cause__ or error.__context__
    return error is not None and (
        error.connection_invalidated or isinstance(error, OperationalError)
    )
