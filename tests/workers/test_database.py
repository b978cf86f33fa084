"""Cut connections and restarts, on a PostgreSQL server that the tests start."""

import contextlib
import itertools
import pickle
import threading
import time

import optuna
import pytest
import sqlalchemy as sql
from optuna.storages import RDBStorage

from optuna_reshuffle import ReshufflingSearchCV
from tests.helpers import X_SPACE, Bowl
from tests.workers.scripts import assert_whole, fit, search, wait_until


def bowl(storage, n_trials, space=X_SPACE, **options):
    options = {"confirm_fits": 0, "random_state": 0, "study_name": "s", **options}
    return ReshufflingSearchCV(Bowl(), space, storage=storage, n_trials=n_trials, **options)


def contents(study):
    def lasting(attrs):
        return {k: v for k, v in attrs.items() if k != "worker" and "time" not in k}

    return [(t.state, t.params, t.value, lasting(t.user_attrs)) for t in study.trials]


@contextlib.contextmanager
def listening(call, *events):
    for event in events:
        sql.event.listen(sql.Engine, event, call)
    try:
        yield
    finally:
        for event in events:
            sql.event.remove(sql.Engine, event, call)


def annotating(trial):
    trial.set_user_attr("note", "first")
    trial.set_user_attr("it's %s :odd", {"a": [1, None]})
    x = trial.suggest_float("x", 0, 1)
    trial.set_user_attr("note", "second")
    trial.set_user_attr("late", 1)
    trial.set_user_attr("late", 2)
    return {"x": x}


@pytest.mark.parametrize("storage", ["sqlite", "postgres"], indirect=True)
def test_the_storage_holds_what_a_study_in_memory_would(storage):
    fit(bowl(storage, 3, annotating, cv=2))
    stored = optuna.load_study(study_name="s", storage=storage)
    assert contents(stored) == contents(fit(bowl(None, 3, annotating, cv=2)).study_)


def test_a_connection_that_is_cut_at_any_statement_changes_nothing(postgres, monkeypatch):
    monkeypatch.setattr("random.random", lambda: 0)  # Optuna's pause before it tries again
    statements, finished, cut = itertools.count(1), [], set()

    def sever(connection, cursor, statement, *_):
        if 0 < len(finished) < 11 and next(statements) % 11 == 0:
            cut.add(statement)
            with contextlib.suppress(Exception):
                cursor.execute("select pg_terminate_backend(pg_backend_pid())")

    with listening(sever, "before_cursor_execute"):
        fitted = fit(bowl(postgres, 12, callbacks=[lambda *_: finished.append(1)]))
    assert len(cut) > 3
    assert contents(fitted.study_) == contents(fit(bowl(None, 12)).study_)


def test_a_result_whose_acknowledgement_is_lost_is_kept(postgres, monkeypatch):
    store = RDBStorage.set_trial_state_values

    def unanswered(*arguments):
        store(*arguments)  # the second time, this raises as the trial is finished
        raise sql.exc.OperationalError("commit", None, OSError())

    monkeypatch.setattr(RDBStorage, "set_trial_state_values", unanswered)
    assert_whole(fit(bowl(postgres, 2)).study_, 2)


def test_workers_outlast_a_crash_of_the_server(tmp_path, server, postgres):
    def restart():
        wait_until((tmp_path / "fit-4").exists)
        server.crash()
        fits.append(len(list(tmp_path.glob("fit-*"))))
        server.start()

    fits, thread = [], threading.Thread(target=restart)
    thread.start()
    try:
        study = fit(search(tmp_path, postgres, 30, n_jobs=2, company=2)).study_
    finally:
        thread.join()
    assert fits[0] < 30
    # A trial that the server created just as it went down was never begun, and stays empty.
    begun = [t for t in study.trials if t.user_attrs]
    assert [t.state.name for t in begun].count("COMPLETE") >= 28
    assert all(t.state.is_finished() for t in begun)


def test_a_restart_during_confirmation_goes_unnoticed(server, postgres, monkeypatch):
    fits = itertools.count()

    def restart(self, X, y):
        if next(fits) == 3:
            server.crash()
            server.start()
        return self

    monkeypatch.setattr(Bowl, "fit", restart)
    assert_whole(fit(bowl(postgres, 3, confirm_fits=6)).study_, 3)
    assert next(fits) > 4


@pytest.mark.filterwarnings("ignore:The search took")
def test_waiting_for_a_database_counts_against_the_budget(server, postgres):
    def crash(study, trial):
        if trial.number == 2:
            server.crash()

    began = time.monotonic()
    try:
        with pytest.warns(UserWarning, match="database is down"):
            fitted = fit(bowl(postgres, None, time_budget=3, callbacks=[crash]))
        loaded = pickle.loads(pickle.dumps(fitted.set_params(callbacks=None)))
    finally:
        server.start()
    assert time.monotonic() - began < 30
    assert len(loaded.trials_) == len(loaded.cv_results_["params"]) == 3
    assert loaded.predict([[0]]) == fitted.best_params_["x"]


def test_a_search_whose_database_stops_in_the_end_is_returned(server, postgres, monkeypatch):
    fits = itertools.count()
    monkeypatch.setattr(
        Bowl, "fit", lambda self, X, y: (next(fits) == 3 and server.crash()) or self
    )
    try:
        with pytest.warns(UserWarning, match="lacks the result"):
            fitted = fit(bowl(postgres, 3, confirm_fits=6))
    finally:
        server.start()
    assert fitted.selection_.n_fits == 6
