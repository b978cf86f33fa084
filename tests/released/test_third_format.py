"""All that release 0.3.0 stored still opens, predicts the same, answers and plots."""

import contextlib
import json
import lzma
import pickle
import shutil
import sqlite3
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from optuna_reshuffle import dashboard, plots
from tests.helpers import states, tune
from tests.released import stored_v0_2_0 as earlier
from tests.released import stored_v0_3_0 as stored
from tests.released.stored_v0_3_0 import FOLDER, TABLES, X, outcomes, predictions
from tests.released.test_promises import assert_same
from tests.released.test_second_format import stored_study

EXPECTED = json.loads((FOLDER / "expected.json").read_text())


def load(name):
    with warnings.catch_warnings(action="ignore"):  # libraries warn of their other versions
        return pickle.loads(lzma.decompress((FOLDER / f"{name}.pickle.xz").read_bytes()))


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


@pytest.fixture(scope="module")
def readable():
    """Skip where the libraries cannot use their own pickled objects, with nothing of ours."""
    try:
        for model in load("control")[:-2]:
            model.predict(pd.DataFrame(X).add_prefix("x"))
    except Exception as error:
        pytest.skip(f"A library cannot read its own pickle: {error!r}")


@pytest.fixture(scope="module")
def tables(readable):
    return load("tables")


@pytest.fixture(params=["journal", "sqlite"])
def storage(request, tmp_path):
    if request.param == "journal":
        return shutil.copy(FOLDER / "searches.journal", tmp_path)
    with contextlib.closing(sqlite3.connect(tmp_path / "s.db")) as database:
        database.executescript((FOLDER / "searches.sql").read_text())
    return f"sqlite:///{tmp_path / 's.db'}"


@pytest.mark.parametrize("name", TABLES)
def test_a_pickled_table_estimator_predicts_the_same(tables, name):
    model, rows = pickle.loads(pickle.dumps(tables[name])), TABLES[name][2]
    score, expected = EXPECTED[f"tables/{name}"]
    assert model.best_score_ == score
    assert_close(predictions(model, rows), expected)
    if isinstance(rows, pd.DataFrame):
        assert_close(predictions(model, rows[rows.columns[::-1]].astype(object)), expected)
    assert model.leaderboard_.family[0] in str(model)
    assert states(model.study_) == ["COMPLETE"] * len(TABLES[name][1])


def test_a_pickled_table_estimator_fits_again(tables):
    model, (_, _, rows, y) = pickle.loads(pickle.dumps(tables["linear"])), TABLES["linear"]
    assert clone(model).fit(rows, y).score(rows, y) > 0.7
    assert model.fit(rows[["size", "colour"]], y).score(rows[["size", "colour"]], y) > 0.7


@pytest.mark.parametrize("name", stored.STORED_TABLES)
def test_a_tables_ensemble_answers_the_same(tables, name):
    for ensemble in tables[name].ensemble_, load("ensembles")[name]:
        found = stored.answers(ensemble, *TABLES[name][2:])
        for question, expected in EXPECTED[f"answers/{name}"].items():
            assert_close(found[question], expected)
        assert ensemble.compare(ensemble).difference == 0
        assert ensemble.members[0].family in ensemble._repr_html_()


@pytest.mark.parametrize("name", stored.STORED_TABLES)
def test_a_tables_study_opens_and_plots(storage, name):
    study_name, score, trials = EXPECTED[f"searches/{name}"]
    study = stored_study(study_name, storage)
    assert_same(outcomes(study), trials)
    assert study.user_attrs["reshuffle_ensemble"]["score"] == pytest.approx(score)
    for plot in plots.plot_history, plots.plot_time, plots.plot_ensemble:
        assert plot(study).data
    dashboard.publish(study)
    assert "ensemble" in study.user_attrs["reshuffle_answer"]


@pytest.mark.filterwarnings("ignore:.*valid feature names")
@pytest.mark.parametrize("name", earlier.SEARCHES)
def test_a_search_finds_its_study_and_goes_on(storage, name):
    study_name, _, trials = EXPECTED[f"searches/{name}"]
    if name == "walk":  # its blocks flatter a forecast
        assert "splits leak" in str(earlier.search(name, storage).selection_)
        with pytest.raises(ValueError, match="without regard to time.*Begin a new study"):
            earlier.search(name, storage, n_trials=5)
        return
    longer = earlier.search(name, storage, n_trials=5).study_
    assert (longer.study_name, states(longer)) == (study_name, ["COMPLETE"] * 5)
    assert_same(outcomes(longer)[:4], trials)
    assert {trial.user_attrs["split_format"] for trial in longer.trials} == {3}


@pytest.mark.usefixtures("readable")
@pytest.mark.parametrize("name", earlier.PICKLED_SEARCHES)
def test_a_pickled_search_predicts(name):
    search = pickle.loads(pickle.dumps(load("searches")[name]))
    score, params, probabilities = EXPECTED[f"pickled/{name}"]
    assert (search.best_score_, search.best_params_) == (score, params)
    assert_close(predictions(search, X), probabilities)
    assert states(search.study_) == ["COMPLETE"] * 6


@pytest.mark.usefixtures("readable")
@pytest.mark.parametrize("name", earlier.OBJECTIVES)
def test_a_pickled_objective_runs_the_same_trials(name):
    objective = pickle.loads(pickle.dumps(load("objectives")[name]))
    assert_same(outcomes(tune(objective, 3)), EXPECTED[f"objectives/{name}"])


@pytest.mark.usefixtures("readable")
def test_an_objectives_ensemble_answers():
    ensemble, (accuracy, probabilities) = load("ensemble"), EXPECTED["results/ensemble"]
    assert ensemble.evaluate("accuracy").score == pytest.approx(accuracy)
    assert_close(predictions(ensemble.model, X), probabilities)


def test_a_table_begins_a_new_study_beside_the_old_one_and_says_so(storage):
    name, _, trials = EXPECTED["searches/regressor"]
    with pytest.warns(UserWarning, match=f"{name!r} is from release 0.3.0"):
        model = stored.table_estimator("regressor", storage=storage, n_trials=1)
    assert model.study_.study_name != name
    assert_same(outcomes(stored_study(name, storage)), trials)
