"""Programs written for release 0.1.0, and all that they stored, keep working."""

import contextlib
import inspect
import json
import pickle
import shutil
import sqlite3
import warnings

import pytest
from sklearn.base import clone
from sklearn.exceptions import InconsistentVersionWarning

from optuna_reshuffle import (
    GPEISampler,
    HaltonSampler,
    ReshufflingObjective,
    ReshufflingSearchCV,
    Selection,
)
from tests.helpers import X_SPACE, Bowl, python, states, tune
from tests.released import stored_v0_1_0 as stored
from tests.released.stored_v0_1_0 import FOLDER, LABELS, LUCK, X

EXPECTED = json.loads((FOLDER / "expected.json").read_text())
REQUIRED = repr(inspect.Parameter.empty)
SEARCH_ARGUMENTS = set(inspect.signature(ReshufflingSearchCV).parameters)  # attributes of instances
CHANGED = {
    "risk",
    "cv",
    "n_trials",
    "confirm_fits",
}  # defaults whose upgrade step is in CHANGELOG.md


def assert_same(found, expected):
    assert [(params, rows) for params, _, rows in found] == [
        (pytest.approx(params), rows) for params, _, rows in expected
    ]
    assert [row[1] for row in found] == pytest.approx([row[1] for row in expected], rel=1e-4)


@pytest.mark.parametrize("release", ["v0_1_0", "v0_2_0", "v0_3_0"])
def test_every_released_call_still_binds_and_keeps_its_defaults(release):
    now = stored.interface()
    for key, released in json.loads(
        (FOLDER.parent / release / "expected.json").read_text()
    ).items():
        part, _, name = key.partition("/")
        if part != "interface" or name.rpartition(".")[2] in SEARCH_ARGUMENTS:
            continue
        current = {argument[0]: argument for argument in now[name]}
        for position, (argument, kind, default) in enumerate(released):
            _, kind_now, default_now = current.pop(argument)
            assert kind_now == kind, (name, argument)
            assert default in (default_now, REQUIRED) or argument in CHANGED, (name, argument)
            if kind == "POSITIONAL_OR_KEYWORD":
                assert now[name][position][0] == argument, (name, argument)
        added = [a for a, kind, default in current.values() if default == REQUIRED]
        assert [a for a in added if not current[a][1].startswith("VAR")] == [], name


@pytest.fixture(params=["journal", "sqlite"])
def storage(request, tmp_path):
    if request.param == "journal":
        return shutil.copy(FOLDER / "searches.journal", tmp_path)
    with contextlib.closing(sqlite3.connect(tmp_path / "s.db")) as database:
        database.executescript((FOLDER / "searches.sql").read_text())
    return f"sqlite:///{tmp_path / 's.db'}"


@pytest.mark.parametrize("name", stored.SEARCHES)
def test_a_search_finds_its_unnamed_study_selects_replays_and_goes_on(storage, name):
    study_name, winner, trials = EXPECTED[f"searches/{name}"]
    search = stored.search(name, storage)
    assert (search.study_.study_name, search.selection_.trial_number) == (study_name, winner)
    assert_same(stored.outcomes(search.study_), trials)

    options = {"cv": "rotating", **stored.SEARCHES[name]}
    objective = ReshufflingObjective(
        Bowl(), X=X, y=LUCK, seed=options.pop("random_state", 0), **options
    )
    assert [objective(t) for t in search.study_.trials] == pytest.approx([t[1] for t in trials])

    longer = stored.search(name, storage, n_trials=6).study_
    assert len(longer.trials) == 6
    assert_same(stored.outcomes(longer)[:4], trials)


def load(name):
    with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
        return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


@pytest.fixture
def readable():
    """Skip where the libraries cannot use their own pickled objects, with nothing of ours."""
    try:
        model, scorer, _ = load("control")
        scorer(model, X, LABELS), model.predict_proba(X), clone(model).fit(X, LABELS)
    except Exception as error:
        pytest.skip(f"scikit-learn or NumPy cannot read its own pickle: {error!r}")


@pytest.mark.usefixtures("readable")
def test_a_pickled_search_predicts_and_fits_again():
    search = load("search")
    assert search.predict_proba(X[:5])[:, 0] == pytest.approx(EXPECTED["probabilities/"])
    assert search.score(X, LABELS) > 0.8
    assert "top_k=2" in repr(search)
    assert states(search.study_) == ["COMPLETE"] * 5
    assert clone(search).fit(X, LABELS).best_params_ == pytest.approx(search.best_params_)


@pytest.mark.usefixtures("readable")
@pytest.mark.parametrize("name", stored.OBJECTIVES)
def test_a_pickled_objective_runs_the_same_trials_as_a_new_one(name):
    objective = pickle.loads(pickle.dumps(load("objectives")[name]))
    study = tune(objective, 3)
    assert_same(stored.outcomes(study), EXPECTED[f"objectives/{name}"])
    choice = stored.objective(name).select(study, confirm_fits=4)  # which compares the set-ups
    assert objective.refit(choice, top_k=2).score(X, LABELS) > 0.5


def test_a_pickled_selection_prints_and_refits():
    choice = load("selection")
    assert type(choice) is Selection
    assert f"Selected trial {EXPECTED['searches/plain'][1]}" in repr(choice)
    assert ReshufflingObjective(Bowl(), X_SPACE, X, LUCK).refit(choice).x == choice.params["x"]


def test_pickled_samplers_pruner_callback_and_diagnosis():
    gp, halton, pruner, callback, diagnosis = load("helpers")
    objective = ReshufflingObjective(Bowl(), X_SPACE, X, LUCK, cv=3)
    for old, new in (
        (gp, GPEISampler(seed=7, n_startup_trials=3, kernel="rbf")),
        (halton, HaltonSampler(seed=7)),
    ):
        studies = [tune(objective, 7, sampler=sampler, pruner=pruner) for sampler in (old, new)]
        assert stored.outcomes(studies[0]) == stored.outcomes(studies[1])
    studies[0].optimize(objective, n_trials=1, callbacks=[callback])
    assert "10 complete trials" in repr(diagnosis)


def test_a_pickle_loads_before_the_package_is_imported():
    code = f"import pickle; print(pickle.load(open({str(FOLDER / 'helpers.pickle')!r}, 'rb'))[0])"
    assert python("-c", code).communicate()[0].strip() == "GPEISampler"
