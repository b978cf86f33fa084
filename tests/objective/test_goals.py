"""ReshufflingObjective with several objectives, and with least values."""

import pickle
import time

import numpy as np
import optuna
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import cross_validate
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from optuna_reshuffle import HaltonSampler, ReshufflingObjective, select_front
from tests.constrained import HAS_SET_CONSTRAINT
from tests.helpers import C_SPACE, X_SPACE, Bowl, luck, states, tune

PAIR = ["precision", "recall"]


def trade(objective, n_trials, **options):
    options.setdefault("sampler", HaltonSampler(seed=0))
    study = optuna.create_study(directions=["maximize"] * 2, **options)
    study.optimize(objective, n_trials=n_trials)
    return study


def room(model, X, y):
    """Reaches 0 for x up to 0.2, give or take the luck of the rows."""
    return 0.2 - model.x + np.mean(y)


def limited_bowl(least=0.0, scale=0.3, **options):
    X, y = luck(400, scale)
    scoring = {"gain": lambda model, X, y: model.x, "room": room}
    options |= {"scoring": scoring, "metric": "gain", "constraints": {"room": least}}
    return ReshufflingObjective(Bowl(), X_SPACE, X, y - y.mean(), **options)


def test_values_are_scikit_learns_and_replay(binary, sqlite):
    objective = ReshufflingObjective(LogisticRegression(), C_SPACE, *binary, cv=3, metric=PAIR)
    study = trade(objective, 3, storage=sqlite)
    for trial in study.trials:
        model = LogisticRegression(**trial.params)
        found = cross_validate(model, *binary, cv=objective.splits(trial), scoring=PAIR)
        assert trial.values == pytest.approx([found[f"test_{name}"].mean() for name in PAIR])
        assert list(pickle.loads(pickle.dumps(objective))(trial)) == trial.values
    assert select_front(study).names == tuple(PAIR)
    with pytest.raises(ValueError, match="select_front"):
        objective.select(study)
    with pytest.raises(ValueError, match="select_front"):
        objective.ensemble(study)


def test_a_point_of_the_front_is_refitted_with_its_objects(binary):
    model = Pipeline([("scale", StandardScaler()), ("model", SVC())])
    space = {"model": [SVC(), LogisticRegression()], "model__C": [1.0, 2.0]}
    objective = ReshufflingObjective(model, space, *binary, metric=PAIR)
    study = trade(objective, 6)
    for point in select_front(study).points:
        expected = objective.refit(study.trials[point.trial_number]).decision_function(binary[0])
        assert objective.refit(point).decision_function(binary[0]) == pytest.approx(expected)


class Slow(Bowl):
    """On a clock of its own, each row takes x seconds."""

    now = 0.0

    def predict(self, X):
        Slow.now += self.x * len(X)
        return super().predict(X)


def test_prediction_time_is_per_thousand_rows(monkeypatch):
    monkeypatch.setattr(time, "perf_counter", lambda: Slow.now)
    X, y = luck()
    objective = ReshufflingObjective(Slow(), X_SPACE, X, y, metric=["r2", "neg_predict_time"])
    for trial in trade(objective, 3).trials:
        assert trial.values[1] == pytest.approx(-1000 * trial.params["x"])


def test_the_quickest_model_that_is_good_enough(regression):
    objective = ReshufflingObjective(
        Ridge(),
        {"alpha": [0.1, 1e6]},
        *regression,
        scoring="neg_predict_time",
        constraints={"r2": 0.5},
    )
    study = tune(objective, 6)
    assert objective.select(study, confirm_fits=10).params == {"alpha": 0.1}
    assert objective(study.trials[0]) < 0  # a time does not repeat, which is no cause to warn
    with pytest.raises(ValueError, match="prediction time"):
        objective.ensemble(study)


def test_constraints_are_stored_and_nothing_is_pruned(sqlite):
    objective = limited_bowl(cv=3)
    study = tune(objective, 3, storage=sqlite, pruner=optuna.pruners.ThresholdPruner(lower=9))
    assert states(study) == ["COMPLETE"] * 3
    for trial in study.trials:
        shortfalls = {"room": pytest.approx(trial.params["x"] - 0.2, abs=1e-3)}
        assert trial.user_attrs["constraint_shortfalls"] == shortfalls
        assert not HAS_SET_CONSTRAINT or trial.constraints == shortfalls
        assert objective(trial) == trial.value
    assert objective(optuna.trial.FixedTrial({"x": 0.5})) == 0.5


@pytest.mark.parametrize("confirm_fits", [0, 50])
def test_the_winner_keeps_a_margin(confirm_fits):
    objective = limited_bowl()
    study = tune(objective, 40)
    selection = objective.select(study, confirm_fits=confirm_fits, store=True)
    assert 0.1 < selection.params["x"] < 0.19
    assert all(f.chance_feasible >= 0.9 and f.params["x"] < 0.2 for f in selection.finalists)
    assert selection.n_fits <= confirm_fits
    assert "feasible" in repr(selection)
    again = objective.select(study, confirm_fits=confirm_fits)
    assert [f.chance_feasible for f in again.finalists] == [
        f.chance_feasible for f in selection.finalists
    ]


def test_one_lucky_split_does_not_prove_a_ceiling():
    def capped(model, X, y):
        """Like a recall of 1: a split reaches it half the time at x = 0.5."""
        return min(1.5 - model.x + np.mean(y), 1.0)

    X, y = luck(400, 1.0)
    options = {"scoring": {"gain": lambda model, X, y: model.x, "capped": capped}, "metric": "gain"}
    objective = ReshufflingObjective(
        Bowl(), X_SPACE, X, y - y.mean(), constraints={"capped": 1}, **options
    )
    study = tune(objective, 60, sampler=HaltonSampler(seed=0))
    assert (
        max(t.value for t in study.trials if t.user_attrs["constraint_shortfalls"]["capped"] == 0)
        > 0.5
    )
    assert 0.2 < objective.select(study, confirm_fits=0).params["x"] < 0.45


def test_a_constraint_that_never_varies_is_pointed_out():
    objective = limited_bowl(least=-1, scale=0)
    selection = objective.select(tune(objective, 8), confirm_fits=10)
    assert any("room was the same on every fold" in note for note in selection.notes)


def test_confirmation_overrules_the_search():
    def lapsing(model, X, y):
        return limit - model.x

    scoring = {"gain": lambda model, X, y: model.x, "room": lapsing}
    objective = ReshufflingObjective(
        Bowl(),
        {"x": [0.1, 0.3, 0.5]},
        *luck(),
        scoring=scoring,
        metric="gain",
        constraints={"room": 0},
    )
    limit = 0.6
    study = tune(objective, 9)
    limit = 0.4
    assert objective.select(study, confirm_fits=0).params == {"x": 0.5}
    assert [f.params["x"] for f in objective.select(study).finalists] == [0.3, 0.1]
    limit = 0.0
    with pytest.warns(UserWarning, match="No configuration is likely"):
        selection = objective.select(study)
    assert (selection.feasible, selection.params) == (False, {"x": 0.1})


def test_ensemble_members_are_likely_feasible():
    X, y = luck(400, 0.05)
    scoring = {"r2": "r2", "small": lambda model, X, y: -model.predict(X).mean()}

    def ensemble(least):
        objective = ReshufflingObjective(
            Bowl(), X_SPACE, X, y + 0.8, scoring=scoring, metric="r2", constraints={"small": least}
        )
        return objective.ensemble(tune(objective, 15), size=3)

    assert all(member.params["x"] <= 0.4 for member in ensemble(-0.4).members)
    with pytest.warns(UserWarning, match="No configuration is likely|has only a 0% chance"):
        assert "chance of meeting the constraint on small" in ensemble(1).notes[0]


def test_a_callable_may_name_the_scores():
    def scores(model, X, y):
        return {"up": model.x, "down": -model.x if model.x < 0.5 else np.nan}

    objective = ReshufflingObjective(
        Bowl(), X_SPACE, *luck(), scoring=scores, metric=["up", "down"]
    )
    trials = trade(objective, 6).trials
    assert {t.state.name for t in trials} == {"COMPLETE", "FAIL"}
    for trial in trials:
        x = trial.params["x"]
        assert trial.values == [x, -x] if x < 0.5 else "down" in trial.user_attrs["failure"]


def test_one_scorer_cannot_stand_for_several_names(binary):
    with pytest.raises(ValueError, match="needs a name"):
        ReshufflingObjective(SVC(), C_SPACE, *binary, scoring=get_scorer("f1"), metric=PAIR)


def test_a_study_remembers_its_goals(binary):
    def objective(**options):
        return ReshufflingObjective(LogisticRegression(), C_SPACE, *binary, **options)

    kinds = [None, {"accuracy": 0.6}, {"accuracy": 0.7}, {"roc_auc": 0.6}]
    for first in kinds:
        study = tune(objective(scoring="roc_auc", constraints=first), 1)
        for other in (kind for kind in kinds if kind != first):
            with pytest.raises(ValueError, match="What differs: scoring"):
                study.optimize(objective(scoring="roc_auc", constraints=other), n_trials=1)
        if first is None:
            assert study.user_attrs["reshuffle_setup"]["scoring"] == "roc_auc"
            study.optimize(objective(metric=["roc_auc"], constraints={}), n_trials=1)
    study = trade(objective(metric=["roc_auc", "accuracy"]), 1)
    with pytest.raises(ValueError, match="What differs"):
        study.optimize(objective(metric=["roc_auc", "recall"]), n_trials=1)


@pytest.mark.parametrize("directions", [["maximize"], ["maximize", "minimize"], ["maximize"] * 3])
def test_wrong_directions(binary, directions):
    objective = ReshufflingObjective(SVC(), C_SPACE, *binary, metric=PAIR)
    with pytest.raises(ValueError, match=r'directions=\["maximize"\] \* 2'):
        optuna.create_study(directions=directions).optimize(objective, n_trials=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": ["roc_auc", "predict_time"]}, "Did you mean 'neg_predict_time'"),
        ({"constraints": {"precison": 0.8}}, "Did you mean 'precision'"),
        ({"metric": ["recall", "recall"]}, "distinct names"),
        ({"metric": []}, "distinct names"),
        ({"metric": set(PAIR)}, "a list of names"),
        ({"constraints": ["precision"]}, "dict of least values"),
        ({"constraints": {"precision": np.nan}}, "finite number"),
        ({"constraints": {"neg_predict_time": 0.1}}, "at least -0.1"),
        ({"scoring": PAIR, "constraints": {"precision": 0.8}}, "metric="),
        ({"scoring": room, "metric": ["a", "neg_predict_time"]}, "dict of scorers"),
    ],
)
def test_bad_goals_are_refused_at_once(binary, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ReshufflingObjective(SVC(), C_SPACE, *binary, **options)
