"""Confirmation: when it ends, for whom it works, and what is kept of it."""

import dataclasses

import numpy as np
import optuna
import pytest
import xgboost
from optuna.distributions import FloatDistribution, IntDistribution
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import TimeSeriesSplit
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier

from optuna_reshuffle import ReshufflingObjective, select, trial_splits
from tests.helpers import X_SPACE, Bowl, luck, tune

FITS = []


class Counting(Bowl):
    """`noise` is luck that each configuration has for itself."""

    def __init__(self, x=0.5, noise=0.0):
        self.x, self.noise = x, noise

    def score(self, X, y):
        FITS.append(self.x)
        own = np.random.default_rng(abs(hash((self.x, y[0], y[1])))).normal()
        return super().score(X, y) + self.noise * own


@pytest.mark.parametrize(
    ("n_rows", "noise", "fits"), [(5000, 0, [23]), (5000, 1, range(30, 51)), (500, 0, [50])]
)
def test_confirmation_ends_when_the_winner_is_settled(n_rows, noise, fits):
    objective = ReshufflingObjective(Counting(noise=noise), X_SPACE, *luck(n_rows), cv="rotating")
    study = tune(objective, 15)
    FITS.clear()
    choice = objective.select(study)
    assert choice.n_fits == len(FITS)
    assert choice.n_fits in fits
    assert len(choice.finalists[0].fold_scores) == 5
    assert choice.finalists[0].score == pytest.approx(np.mean(choice.finalists[0].fold_scores))
    if not noise:
        truths = [luck(n_rows)[1].mean() - (f.params["x"] - 0.3) ** 2 for f in choice.finalists]
        assert [f.score for f in choice.finalists] == pytest.approx(truths)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_hand_written_objective_is_confirmed_like_ours(sign):
    X, y = luck()

    def evaluate(params, split):
        split[1].sort()
        return sign * Bowl(**params).score(X[split[1]], y[split[1]])

    def objective(trial):
        return evaluate({"x": trial.suggest_float("x", 0, 1)}, trial_splits(trial, X, y)[0])

    ours = ReshufflingObjective(Bowl(), X_SPACE, X, y)
    expected = ours.select(tune(ours, 3), confirm_fits=20, baseline=True)
    study = optuna.create_study(
        direction="maximize" if sign > 0 else "minimize", sampler=tune(ours, 0).sampler
    )
    study.optimize(objective, n_trials=3)
    choice = select(study, evaluate, X, y, confirm_fits=20, baseline={"x": 0.5})
    assert (choice.params, choice.n_fits) == (expected.params, 20)
    assert (sign * choice.score, *choice.gain.interval) == pytest.approx(
        (expected.score, *expected.gain.interval)
    )
    assert choice.std_error == pytest.approx(expected.std_error, rel=0.3)  # its trials know less
    with pytest.raises(ValueError, match="What differs: scheme"):
        select(study, evaluate, X, y, cv=TimeSeriesSplit(), reshuffle=False)
    with pytest.raises(ValueError, match="returned nan"):
        select(study, lambda params, split: np.nan, X, y)
    with pytest.raises(TypeError, match="the data"):
        select(study, evaluate)
    with pytest.raises(ValueError, match="needs evaluate"):
        select(study, baseline={})


def test_a_stored_selection_costs_no_fit_until_something_changes(sqlite):
    def objective(values=((1, 2), (3, 4))):
        return ReshufflingObjective(Tagged(), X_SPACE | {"tag": list(values)}, *luck())

    study = tune(objective(), 3, storage=sqlite, study_name="s")
    first = objective().select(study, confirm_fits=12, baseline=True, store=True)
    reopened = optuna.load_study(study_name="s", storage=sqlite)
    FITS.clear()
    assert objective().select(reopened, confirm_fits=12, baseline=True) == first
    assert not FITS
    for other in (
        lambda: objective().select(reopened, confirm_fits=12),
        lambda: objective().select(reopened, confirm_fits=20, baseline=True),
        lambda: (
            reopened.optimize(objective(), n_trials=1),
            FITS.clear(),
            objective().select(reopened, confirm_fits=12, baseline=True),
        ),
    ):
        FITS.clear()
        other()
        assert FITS


class Tagged(Counting):
    def __init__(self, x=0.5, noise=0.0, tag=None):
        self.x, self.noise, self.tag = x, noise, tag


@pytest.mark.parametrize("damage", [{"finalists": 3}, {"score": "__import__('os')"}, {"format": 9}])
def test_a_damaged_stored_selection_is_named(damage):
    objective = ReshufflingObjective(Bowl(), X_SPACE, *luck())
    study = tune(objective, 2)
    objective.select(study, confirm_fits=4, store=True)
    study.set_user_attr("reshuffle_selection", study.user_attrs["reshuffle_selection"] | damage)
    with pytest.raises(ValueError, match="reshuffle_selection"):
        objective.select(study, confirm_fits=4)


@pytest.mark.parametrize("budget", [0, 10])
def test_finalists_show_their_family_and_other_scores(binary, budget):
    objective = ReshufflingObjective(
        Pipeline([("model", LogisticRegression())]),
        {"model": [LogisticRegression(), DecisionTreeClassifier()]},
        *binary,
        scoring={"auc": "roc_auc", "hits": "accuracy", "one": lambda *_: 1},
        metric="auc",
    )
    choice = objective.select(tune(objective, 2), confirm_fits=budget)
    for finalist in choice.finalists:
        assert finalist.family == type(finalist.params["model"]).__name__
        assert (finalist.metrics["auc"], finalist.metrics["one"]) == pytest.approx(
            (finalist.score, 1)
        )
    assert "family" in repr(choice)
    assert "hits" in repr(choice)
    assert dataclasses.asdict(choice)["metric"] == "auc"


@pytest.mark.parametrize(
    ("values", "x", "hint"),
    [
        (FloatDistribution(0.5, 0.9), 0.5, "lower"),
        (FloatDistribution(0.001, 0.1, log=True), 0.099, "upper"),
        (IntDistribution(-4, -1), -1, "upper"),
        ([0.1, 0.05, 0.2], 0.2, "upper"),
        (FloatDistribution(0.1, 0.9), 0.3, None),
        (FloatDistribution(0, 1), 1.0, None),  # a share cannot be wider
        (IntDistribution(1, 9), 1, None),  # nor a count lower
        ([0.1, 0.2], 0.2, None),
    ],
)
def test_a_winner_on_an_edge_gets_a_hint(values, x, hint):
    objective = ReshufflingObjective(Bowl(), {"x": values}, *luck())
    study = optuna.create_study(direction="maximize")
    study.enqueue_trial({"x": x})
    study.optimize(objective, n_trials=1)
    notes = objective.select(study, confirm_fits=0).notes
    assert [f"x is at the {hint} end" in note for note in notes] == [True] * bool(hint)


@pytest.mark.parametrize("rate", [0.01, 1.0])
def test_a_winner_at_its_round_limit_gets_a_hint(binary, rate):
    model = xgboost.XGBClassifier(n_estimators=20, early_stopping_rounds=3, n_jobs=1)
    objective = ReshufflingObjective(model, {"learning_rate": [rate]}, *binary)
    choice = objective.select(tune(objective, 1), confirm_fits=3)
    assert ("20 of its 20 boosting rounds" in repr(choice)) == (rate < 1)
