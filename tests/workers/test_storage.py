"""Damaged journals, relative paths, and searches that must be copied without their storage."""

import pickle
import shutil

import optuna
import pytest
from optuna.storages import JournalStorage, RDBStorage
from optuna.storages.journal import JournalFileBackend
from sklearn.base import clone

from optuna_reshuffle import ReshufflingSearchCV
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
