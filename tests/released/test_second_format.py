"""All that release 0.2.0 stored still opens, predicts the same, replays and goes on."""

import contextlib
import json
import pickle
import shutil
import sqlite3
import warnings
from pathlib import Path

import numpy as np
import optuna
import pytest
from optuna.distributions import FloatDistribution
from sklearn.base import clone
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.linear_model import Ridge

from optuna_reshuffle import ReshufflingObjective, ReshufflingSearchCV
from tests.helpers import X_SPACE, Bowl, states, tune
from tests.released import stored_v0_2_0 as stored
from tests.released.stored_boosters import journal
from tests.released.stored_v0_2_0 import FOLDER, LABELS, NUMBERS, outcomes
from tests.released.test_promises import assert_same

EXPECTED = json.loads((FOLDER / "expected.json").read_text())
JOURNAL = FOLDER / "search.journal"
X = np.random.RandomState(0).normal(size=(400, 3)).round(3)
Y = (X @ [1, 2, 0] + np.random.RandomState(1).normal(size=400)).round(3)
SPACE = {"alpha": FloatDistribution(0.01, 100, log=True)}


def search(storage, n_trials=4):
    options = {"subsample": 0.5, "confirm_fits": 10, "ensemble_size": 3, "study_name": "ridge"}
    return ReshufflingSearchCV(Ridge(), SPACE, n_trials=n_trials, storage=str(storage), **options)


def test_subsampled_trials_replay_and_the_stored_selection_is_reused(tmp_path):
    copy = shutil.copy(JOURNAL, tmp_path)
    fitted = search(copy).fit(X, Y)
    assert "reshuffle_selection" not in Path(copy).read_text().removeprefix(JOURNAL.read_text())
    objective = ReshufflingObjective(Ridge(), SPACE, X, Y, cv="rotating")
    for trial in fitted.trials_:
        assert trial.user_attrs["split_format"] == 2
        assert len(objective.splits(trial)[0][0]) == 160
        assert objective(trial) == pytest.approx(trial.value)
    assert fitted.selection_.n_fits == 10
    assert len(search(copy, 5).fit(X, Y).trials_) == 5


@pytest.fixture(params=["journal", "sqlite"])
def storage(request, tmp_path):
    if request.param == "journal":
        return shutil.copy(FOLDER / "searches.journal", tmp_path)
    with contextlib.closing(sqlite3.connect(tmp_path / "s.db")) as database:
        database.executescript((FOLDER / "searches.sql").read_text())
    return f"sqlite:///{tmp_path / 's.db'}"


def stored_study(name, storage):
    return optuna.load_study(
        study_name=name, storage=storage if ":" in storage else journal(storage)
    )


@pytest.mark.filterwarnings("ignore:.*(ignores that|valid feature names)")
@pytest.mark.parametrize("name", stored.SEARCHES)
def test_a_search_finds_its_study_replays_and_goes_on(storage, name):
    study_name, _, trials = EXPECTED[f"searches/{name}"]
    kept = stored_study(study_name, storage).user_attrs["reshuffle_selection"]
    search = stored.search(name, storage)
    assert search.study_.study_name == study_name
    assert search.selection_.score == kept["score"]
    assert_same(outcomes(search.study_), trials)

    estimator, space, options, X, y = stored.SEARCHES[name]
    seed = options.get("random_state", 0)
    objective = ReshufflingObjective(estimator, space, X, y, cv="rotating", seed=seed)
    assert [objective(t) for t in search.trials_] == pytest.approx([t[1] for t in trials])

    if name in ("copies", "walk"):
        with pytest.raises(ValueError, match="splits leak.*Begin a new study"):
            stored.search(name, storage, n_trials=6)
        assert len(stored_study(study_name, storage).trials) == 4
        return
    longer = stored.search(name, storage, n_trials=6).study_
    assert states(longer) == ["COMPLETE"] * 6
    assert {trial.user_attrs["split_format"] for trial in longer.trials} == {2}
    assert len({trial.user_attrs["split_scheme"] for trial in longer.trials}) == 1


@pytest.mark.parametrize("library", stored.CUT_OFF)
def test_a_booster_that_was_cut_off_replays(tmp_path, library):
    storage = shutil.copy(FOLDER / "searches.journal", tmp_path)
    study = stored_study(library, storage)
    objective = ReshufflingObjective(
        stored.CUT_OFF[library], stored.RATE, stored.X, NUMBERS, cv="rotating"
    )
    assert objective(study.trials[0]) == pytest.approx(study.best_value)


def load(name):
    with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
        return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


@pytest.fixture
def readable():
    """Skip where the libraries cannot use their own pickled objects, with nothing of ours."""
    try:
        model, scorer, _ = load("control")
        scorer(model, stored.X, LABELS), clone(model).fit(stored.X, LABELS)
    except Exception as error:
        pytest.skip(f"scikit-learn or NumPy cannot read its own pickle: {error!r}")


@pytest.mark.usefixtures("readable")
@pytest.mark.parametrize("name", stored.PICKLED_SEARCHES)
def test_a_pickled_search_predicts_and_fits_again(name):
    search = pickle.loads(pickle.dumps(load("searches")[name]))
    score, params, probabilities = EXPECTED[f"pickled/{name}"]
    assert (search.best_score_, search.best_params_) == (score, params)
    assert search.predict_proba(stored.X[:5])[:, 0] == pytest.approx(probabilities)
    assert states(search.study_) == ["COMPLETE"] * 6
    assert str(search.best_trial_.number) in repr(search.selection_)
    assert "n_trials=6" in repr(search)
    assert clone(search).fit(stored.X, LABELS).best_score_ == pytest.approx(score, abs=0.05)


@pytest.mark.usefixtures("readable")
@pytest.mark.parametrize("name", stored.OBJECTIVES)
def test_a_pickled_objective_runs_the_same_trials_as_a_new_one(name):
    objective = pickle.loads(pickle.dumps(load("objectives")[name]))
    study = tune(objective, 3)
    assert_same(outcomes(study), EXPECTED[f"objectives/{name}"])
    choice = stored.objective(name).select(study, confirm_fits=4)  # which compares the set-ups
    assert objective.refit(choice).score(stored.X, LABELS) > 0.5
    assert objective.ensemble(study, size=2).n_fits == (name == "pairs")  # those are in time order


@pytest.mark.usefixtures("readable")
def test_pickled_results():
    choice, ensemble, front = map(load, ("selection", "ensemble", "front"))
    assert choice.score == EXPECTED["results/selection"]
    assert "Tuning" in repr(choice)
    assert stored.objective("plain").refit(choice).get_params()["C"] == choice.params["C"]
    margins = ensemble.model.decision_function(stored.X[:5])
    assert margins == pytest.approx(EXPECTED["results/ensemble"])
    assert "SVC" in repr(ensemble)
    assert "SVC" in ensemble._repr_html_()
    assert [list(point.values) for point in front.points] == EXPECTED["results/front"]
    assert "neg_max_error" in repr(front)


def test_pickled_samplers_and_helpers():
    *samplers, pruner, callback, importance, splitter = load("helpers")
    objective = ReshufflingObjective(Bowl(), X_SPACE, stored.X, NUMBERS, cv=splitter)
    for pair in zip(samplers, stored.samplers(), strict=True):
        old, new = (tune(objective, 7, sampler=sampler, pruner=pruner) for sampler in pair)
        assert outcomes(old) == outcomes(new)
    old.optimize(objective, n_trials=1, callbacks=[callback])
    assert list(importance.evaluate(old)) == ["x"]
