"""Two processes' speed-up, a trial's round trips, and how many workers a study keeps busy."""

import argparse
import tempfile
import time
import uuid

import numpy as np
import optuna
import sqlalchemy
from optuna.distributions import FloatDistribution
from sklearn.dummy import DummyRegressor

from benchmarks import store
from optuna_reshuffle import ReshufflingSearchCV

X, Y = np.zeros((500, 1)), np.random.default_rng(0).normal(size=500)


class Slow(DummyRegressor):
    def __init__(self, constant=0.0, seconds=0.2, sleep=False):
        super().__init__(strategy="constant", constant=constant)
        self.seconds, self.sleep = seconds, sleep

    def fit(self, X, y):
        end = time.thread_time() + self.seconds
        if self.sleep:
            time.sleep(self.seconds)
        while not self.sleep and time.thread_time() < end:
            pass
        return super().fit(X, y)


def search(model, **options):
    start = time.perf_counter()
    space = {"constant": FloatDistribution(-1, 1)}
    fitted = ReshufflingSearchCV(
        model, space, random_state=0, refit=False, study_name=uuid.uuid4().hex, **options
    ).fit(X, Y)
    return time.perf_counter() - start, fitted.study_


def speed_up():
    serial, cold, warm = (search(Slow(), n_jobs=n_jobs)[0] for n_jobs in (1, 2, 2))
    return {
        "1 process, s": f"{serial:.1f}",
        "2, with their start-up": f"{cold:.1f} ({serial / cold:.2f}x)",
        "2, already started": f"{warm:.1f} ({serial / warm:.2f}x)",
    }


def round_trips(database):
    """Count what a database is sent for each further trial of a serial search."""
    sent, events = [], ("begin", "before_cursor_execute", "commit", "rollback")

    def note(*_):
        sent[-1] += 1

    for event in events:
        sqlalchemy.event.listen(sqlalchemy.Engine, event, note)
    for n_trials in (1, 12, 32):  # the first also creates the tables
        sent.append(0)
        search(Slow(seconds=0), n_trials=n_trials, confirm_fits=0, storage=database)
    for event in events:
        sqlalchemy.event.remove(sqlalchemy.Engine, event, note)
    return {"round trips per trial": (sent[2] - sent[1]) / 20}


def busy(workers, seconds, name, storage):
    """Count sleeping workers from the moment that the last one has joined."""
    _, study = search(
        Slow(seconds=seconds, sleep=True),
        n_jobs=workers,
        n_trials=10 * workers,
        confirm_fits=0,
        storage=storage,
    )
    trials = study.get_trials(states=[optuna.trial.TrialState.COMPLETE])
    joined = {t.user_attrs["worker"]: t.datetime_start for t in reversed(trials)}
    start, end = max(joined.values()), trials[-1].datetime_start
    rate = sum(start < t.datetime_start <= end for t in trials) / (end - start).total_seconds()
    return {
        "storage": name,
        "workers": workers,
        "fit, s": seconds,
        "trials per second": f"{rate:.1f}",
        "busy workers": f"{rate * seconds:.1f}",
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", help="a URL to measure besides the journal")
    database = parser.parse_args().database
    store.print_table([speed_up()])
    if database:
        store.print_table([round_trips(database)])
    rows = []
    for workers in (8, 32):
        search(
            Slow(seconds=workers / 4, sleep=True), n_jobs=workers, n_trials=workers, confirm_fits=0
        )  # start them
        with tempfile.TemporaryDirectory() as folder:
            storages = {"journal": f"{folder}/journal"} | (
                {"database": database} if database else {}
            )
            rows += [busy(workers, 1.0, name, storage) for name, storage in storages.items()]
    store.print_table(rows)
