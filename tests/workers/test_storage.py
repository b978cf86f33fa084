"""Damaged journals, relative paths, and searches that must be copied without their storage."""

import io
import pickle
import shutil
import time
import warnings
from pathlib import Path

import optuna
import pytest
from optuna.storages import JournalStorage, RDBStorage
from optuna.storages.journal import JournalFileBackend
from sklearn.base import clone

from optuna_reshuffle import ReshufflingObjective, ReshufflingSearchCV, make_splitter
from tests.helpers import X_SPACE, Bowl, luck, states

OBJECTS = {
    "database": lambda path: RDBStorage(f"sqlite:///{path}"),
    "journal": lambda path: JournalStorage(JournalFileBackend(str(path))),
}


def search(storage, n_trials=3, **options):
    options = {"n_trials": n_trials, "confirm_fits": 0, "study_name": "s", **options}
    return ReshufflingSearchCV(Bowl(), X_SPACE, storage=storage, **options)


@pytest.mark.parametrize("cut", [1, 30, "buried"])
def test_a_journal_that_was_cut_off_resumes(tmp_path, cut):
    path = tmp_path / "journal"
    finished = search(path).fit(*luck()).study_.trials[:2]
    *lines, last = path.read_bytes().splitlines(keepends=True)
    tail = last[:25] + last + lines[0] if cut == "buried" else last[:-cut]
    path.write_bytes(b"".join(lines) + tail)
    for n_trials in (4, 5):
        search(path, n_trials).fit(*luck())
    study = optuna.load_study(study_name="s", storage=OBJECTS["journal"](path))
    assert study.trials[:2] == finished
    assert states(study).count("COMPLETE") == 5


def test_a_file_that_is_no_journal_is_never_cut(tmp_path):
    path = tmp_path / "settings.json"
    path.write_text('{"precious": 1}')
    with pytest.raises(ValueError, match="not an Optuna journal"):
        search(path).fit(*luck())
    assert path.read_text() == '{"precious": 1}'


def test_reused_workers_follow_a_relative_path(tmp_path, monkeypatch):
    relative = {"url": lambda path: f"sqlite:///{path}", **OBJECTS}
    for kind, make in relative.items():
        (tmp_path / kind).mkdir()
        monkeypatch.chdir(tmp_path / kind)
        assert states(search(make("s"), n_jobs=2).fit(*luck()).study_).count("COMPLETE") == 3


@pytest.mark.parametrize("kind", OBJECTS)
def test_a_pickle_needs_its_storage_only_to_fit_again(tmp_path, kind):
    (folder := tmp_path / "here").mkdir()
    unfitted = search(OBJECTS[kind](folder / "s"))
    pickled = pickle.dumps([clone(unfitted), unfitted.fit(*luck())])
    shutil.move(folder, tmp_path / "away")
    _, loaded = pickle.loads(pickled)
    assert loaded.predict([[0]]) == loaded.best_params_["x"]
    assert states(loaded.study_) == ["COMPLETE"] * 3
    shutil.move(tmp_path / "away", folder)
    longer = clone(loaded).set_params(n_trials=4).fit(*luck()).study_
    assert [t.datetime_start for t in longer.trials[:3]] == [
        t.datetime_start for t in loaded.study_.trials
    ]


@pytest.mark.filterwarnings("ignore:.*out of")
def test_a_value_enqueued_out_of_range_is_carried_along():
    storage = optuna.storages.InMemoryStorage()
    study = optuna.create_study(storage=storage, study_name="s", direction="maximize")
    study.enqueue_trial({"x": 7.0})
    fitted = search(storage, n_jobs=2).fit(*luck())
    assert pickle.loads(pickle.dumps(fitted)).study_.trials[0].params == {"x": 7.0}


@pytest.mark.parametrize("kind", [optuna.samplers.NSGAIISampler, optuna.samplers.NSGAIIISampler])
def test_a_sampler_with_a_lock_is_cloned_and_pickled(kind):
    original = search(None, 6, sampler=kind(population_size=2, seed=0), random_state=0)
    fitted = pickle.loads(pickle.dumps(clone(original).fit(*luck())))
    assert fitted.best_params_ == original.fit(*luck()).best_params_


@pytest.mark.parametrize("name", ["my%20project", "{x}", "what?"])
def test_sqlite_works_in_any_folder(tmp_path, monkeypatch, name):
    (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / name)
    search("sqlite:///s.db").fit(*luck())
    assert [path.relative_to(tmp_path) for path in tmp_path.rglob("*")] == [
        Path(name),
        Path(name, "s.db"),
    ]


def test_times_are_those_of_plain_optuna_in_any_zone(sqlite, monkeypatch):
    def starts(study, trial):
        seen.append((trial.datetime_start, trial.duration.total_seconds()))

    seen = []
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Asia/Tokyo")
        time.tzset()
        trials = search(sqlite, callbacks=[starts]).fit(*luck()).trials_
    time.tzset()
    assert [start for start, _ in seen] == [trial.datetime_start for trial in trials]
    assert all(0 <= seconds < 600 for _, seconds in seen)


def named_classes(value):
    """Return the modules of this package that a pickle names."""
    named = set()

    class Reader(pickle.Unpickler):
        def find_class(self, module, name):
            named.add(module)
            return super().find_class(module, name)

    Reader(io.BytesIO(pickle.dumps(value))).load()
    return {module for module in named if module.startswith("optuna_reshuffle")}


def test_pickles_hold_only_lasting_names(tmp_path):
    options = {"cv": make_splitter("kfold"), "scoring": "r2", "time_budget": 1, "ensemble_size": 2}
    with warnings.catch_warnings(action="ignore"):
        fitted = search(OBJECTS["journal"](tmp_path / "s"), **options).fit(*luck())
    grid = ReshufflingSearchCV(Bowl(), param_grid={"x": [0, 1]}).fit(*luck())
    objective = ReshufflingObjective(Bowl(), X_SPACE, *luck(), constraints={"neg_predict_time": -1})
    lasting = {"optuna_reshuffle", "optuna_reshuffle._pickled"}
    assert named_classes([fitted, grid, objective]) == lasting


@pytest.mark.parametrize("kind", ["search", "selection"])
def test_a_pickle_of_a_later_release_is_refused(kind):
    value = search(None) if kind == "search" else search(None).fit(*luck()).selection_
    with pytest.raises(ValueError, match="Upgrade optuna_reshuffle"):
        object.__new__(type(value)).__setstate__(value.__getstate__() | {"format": 99})
