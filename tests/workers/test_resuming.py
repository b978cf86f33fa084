"""Only the same search resumes, even where its name cannot tell."""

import itertools

import lightgbm
import numpy as np
import pytest

from optuna_reshuffle import ReshufflingSearchCV
from tests.helpers import X_SPACE, Bowl, luck

SETTINGS = {"target": 0.3, "high": 1.0, "tag": "a", "jitter": None}


class Tagged(Bowl):
    def __init__(self, x=0.5, tag=None):
        self.x, self.tag = x, tag


def scorer(model, X, y):
    jitter = next(SETTINGS["jitter"]) if SETTINGS["jitter"] else 0
    return np.mean(y) - (model.x - SETTINGS["target"]) ** 2 + jitter


def space(trial):
    return {"x": trial.suggest_float("x", 0, SETTINGS["high"]), "tag": SETTINGS["tag"]}


@pytest.fixture
def fit(tmp_path):
    def fit(**options):
        options = {"scoring": scorer, "n_trials": 4, "confirm_fits": 0, **options}
        search = ReshufflingSearchCV(Tagged(), space, storage=tmp_path / "journal", **options)
        return search.fit(*luck()).study_

    return fit


@pytest.mark.parametrize("target", [0.31, 5])
def test_a_scorer_that_reads_a_changed_dict_gets_a_new_study(fit, monkeypatch, target):
    first = fit().study_name
    monkeypatch.setitem(SETTINGS, "target", target)
    with pytest.warns(UserWarning, match="is not resumed.*now scores"):
        second = fit().study_name
    assert first != second == fit().study_name
    monkeypatch.undo()
    assert fit().study_name == first


@pytest.mark.parametrize("change", [("high", 2.0), ("tag", "b")])
def test_so_does_a_space_even_if_no_score_changes(fit, monkeypatch, change):
    first = fit().study_name
    monkeypatch.setitem(SETTINGS, *change)
    assert first != fit().study_name == fit().study_name


def test_a_study_of_the_first_release_is_checked_by_its_ranges(fit, monkeypatch):
    first = fit()
    first.set_user_attr("reshuffle_details", None)
    monkeypatch.setitem(SETTINGS, "high", 2.0)
    with pytest.warns(UserWarning, match="the space is not the one"):
        assert fit().study_name != first.study_name


def test_a_named_study_is_refused_unless_the_change_is_tiny(fit, monkeypatch):
    fit(study_name="s")
    monkeypatch.setitem(SETTINGS, "target", 0.3001)
    with pytest.warns(UserWarning, match="is resumed, as the difference is small"):
        fit(study_name="s")
    monkeypatch.setitem(SETTINGS, "target", 0.9)
    with pytest.raises(ValueError, match="cannot be resumed.*now scores"):
        fit(study_name="s")


def test_a_fit_that_is_not_deterministic_resumes(fit, monkeypatch):
    monkeypatch.setitem(SETTINGS, "jitter", iter(np.random.default_rng(0).normal(size=200)))
    assert len({fit().study_name for _ in range(6)}) == 1


def test_resuming_costs_one_trial(fit, monkeypatch):
    fit()
    calls = itertools.count()
    monkeypatch.setattr(Tagged, "fit", lambda self, X, y: (next(calls), self)[1])
    fit(refit=False)
    assert next(calls) == 1


class Cost:
    """A scorer with a default repr, and with state that changes as it is used."""

    def __init__(self, unused):
        self._unused, self.calls = unused, 0

    def __call__(self, model, X, y):
        self.calls += 1
        return -model.x


def test_objects_count_by_their_arguments(tmp_path, regression):
    def name(estimator, space, scoring=None, **params):
        options = {"n_trials": 1, "confirm_fits": 0, "refit": False, "scoring": scoring}
        search = ReshufflingSearchCV(estimator, space, storage=tmp_path / "journal", **options)
        return search.fit(*regression, **params).study_.study_name

    booster = lightgbm.LGBMRegressor(n_estimators=3, verbose=-1, n_jobs=1)
    stops = [lightgbm.early_stopping(rounds, verbose=False) for rounds in (40, 50)]
    costs = [Cost(1), Cost(2)]

    def names():
        return [
            *(name(booster, {"num_leaves": [4]}, callbacks=[stop]) for stop in stops),
            *(name(Bowl(), X_SPACE, cost) for cost in costs),
            *(name(Bowl(), X_SPACE, cost.__call__) for cost in costs),
            *(name(Tagged(tag=cost), X_SPACE) for cost in costs),
            *(name(Tagged(), {"tag": [cost]}) for cost in costs),
        ]

    first = names()
    assert len(set(first)) == len(first)
    assert names() == first
