"""Searches that meet with accidents, and processes to run them in."""

import multiprocessing
import os
import signal
import time
from pathlib import Path

import pytest
from threadpoolctl import threadpool_info

from optuna_reshuffle import ReshufflingSearchCV
from tests.helpers import X_SPACE, Bowl, luck, states

posix = pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")


class Scripted(Bowl):
    """Counts fits across processes, through files, and meets its fate at one of them."""

    def __init__(self, x=0.5, script=None):
        self.x, self.script = x, script

    def fit(self, X, y):
        return self.act(**self.script)

    def act(self, folder, fate=None, at=None, company=1):
        folder, number = Path(folder), 0
        (folder / f"pid-{os.getpid()}").write_text(
            str(max(p["num_threads"] for p in threadpool_info()))
        )
        for _ in range(1200):  # wait for the other processes, so that all take part
            if len(list(folder.glob("pid-*"))) >= company:
                break
            time.sleep(0.05)
        while True:
            try:
                (folder / f"fit-{number}").touch(exist_ok=False)
                break
            except FileExistsError:
                number += 1
        if number == at or at == "always":
            if fate == "interrupt":
                raise KeyboardInterrupt
            os.kill(
                os.getpid() if fate == "kill" else os.getppid(),
                signal.SIGKILL if fate == "kill" else signal.SIGINT,
            )
        return self


def search(folder, storage=None, n_trials=12, n_jobs=None, cv="holdout", **script):
    return ReshufflingSearchCV(
        Scripted(script={"folder": str(folder), **script}),
        X_SPACE,
        n_trials=n_trials,
        confirm_fits=10,
        cv=cv,
        storage=storage,
        study_name="s",
        n_jobs=n_jobs,
    )


def assert_whole(study, n_trials):
    finished = [t for t in study.trials if t.state.name in ("COMPLETE", "PRUNED")]
    assert len(finished) == n_trials
    assert "RUNNING" not in states(study)
    started = [t for t in study.trials if t.params]
    assert len({t.params["x"] for t in started}) == len(started)
    assert len({t.user_attrs["split_seed"] for t in started}) == len(started)


def start(function, *arguments, **options):
    """Run a function as a script of its own. A fork server spares each one the imports."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["optuna_reshuffle", "pytest", "alembic.command"])
    process = context.Process(target=function, args=arguments, kwargs=options)
    process.start()
    return process


def exit_code(process):
    process.join()
    return process.exitcode


def fit(unfitted):
    return unfitted.fit(*luck(scale=0.02))


def wait_until(condition):
    for _ in range(2400):
        if condition():
            return
        time.sleep(0.05)
    pytest.fail("It did not happen within two minutes.")
