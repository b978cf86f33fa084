"""A fit leaves the user's process as it found it."""

import errno
import os
import signal
import subprocess
import threading
import tomllib
import warnings
from concurrent.futures import ThreadPoolExecutor

import joblib
import optuna
import pytest
from sklearn.neural_network import MLPRegressor

from optuna_reshuffle import ReshufflingObjective, ReshufflingRegressor, ReshufflingSearchCV
from optuna_reshuffle._utils.silence import silenced
from tests.helpers import ROOT, X_SPACE, Bowl, luck, python, states, tune
from tests.workers.scripts import exit_code, fit, posix, start, wait_until
from tests.workers.test_survival import alive, pids

OTHERS_USE_JOBLIB = """
import joblib, multiprocessing, numpy
before = multiprocessing.get_context("loky")
import optuna_reshuffle
assert multiprocessing.get_context("loky") is before
joblib.Parallel(2)(joblib.delayed(len)(numpy.zeros(2**18)) for _ in range(2))
"""


def test_importing_the_package_leaves_joblib_working():
    script = python("-c", OTHERS_USE_JOBLIB, stderr=subprocess.PIPE)
    assert script.communicate()[1] == ""
    assert script.returncode == 0


def warning_settings():
    return list(warnings.filters), warnings.showwarning


def test_silence_is_for_one_thread_and_can_be_nested():
    before = warning_settings()
    with ThreadPoolExecutor() as threads, silenced() as hidden:
        with silenced():
            warnings.warn("inner", stacklevel=1)
        warnings.warn("outer", stacklevel=1)
        with pytest.raises(UserWarning, match="other thread"):
            threads.submit(warnings.warn, "other thread").result()
    assert [text for text, *_ in hidden] == ["outer"]
    assert warning_settings() == before


class Overlap:
    """Two threads enter a block in turn, and the first to enter is the first to leave."""

    def __init__(self, block):
        self.block, self.turns = block, iter(range(1000))
        self.first_in, self.second_in, self.first_out = (threading.Event() for _ in range(3))

    def __call__(self, *_):
        turn = next(self.turns)
        assert turn == 0 or self.first_in.wait(60)
        with self.block():
            (self.second_in if turn else self.first_in).set()
            assert (self.first_out if turn else self.second_in).wait(60)
            if self.block is silenced:
                warnings.warn("hidden", stacklevel=1)
        self.first_out.set()
        return 0.0


@pytest.mark.parametrize("way", ["n_jobs", "two fits", "objective"])
@pytest.mark.parametrize(
    "block", [silenced, lambda: warnings.catch_warnings(action="ignore")], ids=["ours", "library's"]
)
def test_threads_leave_the_warning_filters_as_they_were(way, block):
    before, overlap = warning_settings(), Overlap(block)
    options = {"scoring": lambda *_: overlap(), "random_state": 0}

    def search(**more):
        return fit(ReshufflingSearchCV(Bowl(), X_SPACE, confirm_fits=0, **options, **more))

    if way == "n_jobs":
        with joblib.parallel_config(backend="threading"):
            studies = [search(n_trials=2, n_jobs=2).study_]
    elif way == "two fits":
        with ThreadPoolExecutor() as threads:
            studies = list(threads.map(lambda _: search(n_trials=1).study_, range(2)))
    else:
        studies = [optuna.create_study(direction="maximize")]
        objective = ReshufflingObjective(Bowl(), X_SPACE, *luck(), scoring=options["scoring"])
        studies[0].optimize(objective, n_trials=2, n_jobs=2)
    assert [state for study in studies for state in states(study)] == ["COMPLETE"] * 2
    assert warning_settings() == before


def test_a_table_on_two_workers_leaves_the_warning_filters_as_they_were(regression):
    model = ReshufflingRegressor(["linear"], n_trials=6, time_budget=None, n_jobs=2, random_state=0)
    with joblib.parallel_config(backend="threading"):
        model.fit(*regression)  # libraries add filters when they are first imported
        before = warning_settings()
        model.fit(*regression)
    assert warning_settings() == before


WITHOUT_PGREP = """
import os, sys, warnings
from tests.workers.test_survival import fit, stuck
os.environ["PATH"] = ""
warnings.filterwarnings("ignore", "(?s).*trials failed")
fit(stuck(sys.argv[1], ["python", "well"], trial_timeout=1))
"""


@posix
def test_a_plain_install_can_end_a_fit(tmp_path):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert any(line.startswith("psutil") for line in project["dependencies"])
    script = python("-c", WITHOUT_PGREP, tmp_path, stderr=subprocess.PIPE)
    assert script.communicate(timeout=120)[1] == ""
    assert not any(alive(pid) for pid, _ in pids(tmp_path))


@pytest.mark.parametrize("way", ["objective", "search", "table"])
@pytest.mark.filterwarnings("ignore")
def test_ctrl_c_during_an_epoch_of_an_mlp(way, regression, monkeypatch):
    batches = []
    monkeypatch.setattr(
        MLPRegressor,
        "_backprop",
        lambda *_: batches.append(1) or signal.raise_signal(signal.SIGINT),
    )
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would ignore it
    model, space = MLPRegressor(random_state=0), {"alpha": [0.1, 1.0]}
    ways = {
        "objective": lambda *data: tune(ReshufflingObjective(model, space, *data), 2),
        "search": ReshufflingSearchCV(model, space, n_trials=2, random_state=0).fit,
        "table": ReshufflingRegressor([(model, space)], n_trials=2, time_budget=None).fit,
    }
    with pytest.raises(KeyboardInterrupt):
        ways[way](*regression)
    assert len(batches) == 1
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_the_users_handler_of_ctrl_c_is_left_alone():
    calls = []
    previous = signal.signal(signal.SIGINT, lambda *_: calls.append(1))
    try:
        options = {"scoring": lambda *_: signal.raise_signal(signal.SIGINT) or 0.0}
        study = tune(ReshufflingObjective(Bowl(), X_SPACE, *luck(), **options), 1)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert calls
    assert states(study) == ["COMPLETE"]


HANGS = """
import sys, tempfile
from tests.workers.test_survival import fit, stuck
tempfile.tempdir = sys.argv[2]
fit(stuck(sys.argv[1], ["python"], cv="holdout", reshuffle=True, n_jobs=2))
"""


@posix
@pytest.mark.parametrize("whole_group", [True, False])
def test_a_terminated_script_leaves_no_copy_of_the_data(tmp_path, whole_group):
    (fits := tmp_path / "fits").mkdir()
    (temporary := tmp_path / "temporary").mkdir()
    script = python("-c", HANGS, fits, temporary, start_new_session=True, stderr=subprocess.PIPE)
    try:
        wait_until(lambda: pids(fits))
        assert list(temporary.glob("*/data"))
    finally:
        (os.killpg if whole_group else os.kill)(script.pid, signal.SIGTERM)
    script.communicate(timeout=120)
    assert not list(temporary.iterdir())


def fill_the_disk(folder):
    import resource

    highest, outcomes = resource.getrlimit(resource.RLIMIT_FSIZE)[1], set()
    for limit in range(1000, 9000, 300):
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, highest))
        options = {"storage": folder / str(limit), "confirm_fits": 0, "random_state": 0}
        with pytest.raises(OSError, match="too large") as error:
            fit(ReshufflingSearchCV(Bowl(), X_SPACE, n_trials=20, **options))
        outcomes.add(error.value.errno)
    resource.setrlimit(resource.RLIMIT_FSIZE, (highest, highest))
    assert outcomes == {errno.EFBIG}
    assert fit(ReshufflingSearchCV(Bowl(), X_SPACE, n_trials=20, **options)).best_params_


@posix
def test_a_journal_that_cannot_grow_raises_the_os_error(tmp_path):
    assert exit_code(start(fill_the_disk, tmp_path)) == 0
