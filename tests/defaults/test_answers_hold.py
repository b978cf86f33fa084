"""Error bars and answers hold, or the result says that they do not."""

import pickle
import threading

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from scipy.special import expit
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import average_precision_score, brier_score_loss, f1_score, log_loss
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from optuna_reshuffle import ReshufflingClassifier, ReshufflingObjective
from optuna_reshuffle._ensemble import constraints
from tests.helpers import C_SPACE, tune
from tests.table.quick import quick

RNG = np.random.default_rng(0)
NOISE = RNG.normal(size=(600, 4))
ALL_X, ALL_Y = make_classification(
    4400, 10, n_informative=5, flip_y=0.05, weights=[0.7], random_state=0
)
X, Y, NEW = ALL_X[:400], ALL_Y[:400], (ALL_X[400:], ALL_Y[400:])
from_function = ReshufflingObjective.from_function


def ensemble_of(objective, n_trials=10):
    return objective.ensemble(tune(objective, n_trials))


def test_a_long_tail_or_five_positives_leave_no_reliable_interval():
    assert "long tail" in str(model := quick().fit(NOISE, RNG.lognormal(0, 1.8, 600)))
    assert "no reliable interval" in str(model)
    assert "no reliable interval" in str(
        quick(ReshufflingClassifier).fit(NOISE, np.arange(600) % 120 == 0)
    )
    assert "no reliable interval" not in str(quick().fit(NOISE, RNG.normal(size=600)))


def test_a_score_of_some_folds_says_so_and_is_paired_with_the_constant():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(3000, 3))
    model = quick(ReshufflingClassifier, ["linear"]).fit(
        rows, rng.random(3000) < expit(rows[:, 0] - 3.3)
    )
    assert "rests on only 1 of the 5 folds" in str(model)
    assert "no better than a constant" not in str(model)
    assert "no better than a constant" in str(model.fit(rows, rng.random(3000) < 0.05))
    assert "rests on only" not in str(model.set_params(n_trials=15).fit(X, Y))


@pytest.mark.parametrize("share", [0.005, 0.02])
def test_a_threshold_for_a_rare_class_is_as_good_as_scikit_learns(share):
    rng = np.random.default_rng(0)
    y = rng.random(46_000) < share
    rows = rng.normal(size=(46_000, 3)) + 2.6 * y[:, None]
    past, new = (rows[:6000], y[:6000]), (rows[6000:], y[6000:])
    result = ensemble_of(
        ReshufflingObjective(
            LogisticRegression(), {"C": [1, 9]}, *past, cv="rotating", scoring="neg_log_loss"
        )
    )
    cut, peer = (
        result.with_threshold("f1"),
        TunedThresholdClassifierCV(LogisticRegression(), scoring="f1"),
    )
    ours, plain, theirs = (
        f1_score(new[1], m.predict(new[0])) for m in (cut.model, result.model, peer.fit(*past))
    )
    assert ours > max(plain, theirs) - 0.03
    assert f"True where its probability is at least {cut.model.threshold:.3g}" in repr(cut)


def test_the_rarer_label_is_positive_unless_another_is_named():
    labels = np.where(Y, "bad", "good")
    result = ensemble_of(
        ReshufflingObjective(LogisticRegression(), {"C": [1]}, X, labels, cv="rotating"), 5
    )
    said, chance = (
        np.array(["bad", "good"])[result.oob_predictions.argmax(axis=1)],
        result.oob_predictions[:, 0],
    )
    actual = labels[result.oob_rows]
    for name, expected in {
        "f1": f1_score(actual, said, pos_label="bad"),
        "average_precision": average_precision_score(actual == "bad", chance),
        "neg_brier_score": -brier_score_loss(actual == "bad", chance),
    }.items():
        assert result.evaluate(name).score == pytest.approx(expected, abs=0.04)
    other = result.evaluate("f1", pos_label="good").score
    assert other == pytest.approx(f1_score(actual, said, pos_label="good"), abs=0.02)
    assert "'bad' where its probability is above" in repr(result.with_threshold("f1"))
    with pytest.raises(ValueError, match="none of the classes"):
        result.evaluate("recall", pos_label="Bad")
    assert quick(ReshufflingClassifier, scoring="recall").fit(X, labels).best_score_ > 0.3


def test_log_loss_is_estimated_although_members_predict_zeros():
    objective = ReshufflingObjective(
        KNeighborsClassifier(), {"n_neighbors": [3, 5, 9, 15]}, X, Y, cv="rotating"
    )
    result = ensemble_of(objective, 15)
    found = result.evaluate("neg_log_loss")
    assert (
        found.interval[0]
        < -log_loss(NEW[1], result.model.predict_proba(NEW[0]))
        < found.interval[1]
    )
    assert found.std_error < 0.15


@pytest.mark.parametrize("seed", range(4))
def test_one_of_several_members_that_disagree_scores_below_them_all(seed):
    model = quick(ReshufflingClassifier, n_trials=4, scoring="accuracy", random_state=seed)
    result = model.set_params(estimators=["lightgbm", "forest", "svm"]).fit(X, Y).ensemble_
    assert len(result.members) == 1 or result.shrink(1).score < result.score


def test_the_gain_of_a_refit_is_in_the_score():
    rows = RNG.normal(size=(8000, 40))
    y = rows.sum(axis=1) + RNG.normal(size=8000)
    model = quick(families=[(Ridge(), {})], n_trials=15).fit(rows[:100], y[:100])
    assert "from the final refit" in str(model)
    assert "errs low" not in str(model)


def test_other_fit_parameters_are_another_problem():
    def objective(**params):
        return ReshufflingObjective(
            DecisionTreeClassifier(), {"max_depth": [2]}, X, Y, fit_params=params
        )

    study = tune(objective(check_input=True), 1)
    study.optimize(objective(check_input=True), n_trials=1)
    for other in objective(), objective(check_input=False):
        with pytest.raises(ValueError, match="What differs: fit_params"):
            study.optimize(other, n_trials=1)


def test_an_ensemble_is_cut_down_until_it_meets_a_limit_on_time(monkeypatch):
    objective = ReshufflingObjective(
        LogisticRegression(),
        C_SPACE,
        X,
        Y,
        scoring="accuracy",
        constraints={"neg_predict_time": -100},
    )
    study = tune(objective, 10)
    assert len(objective.ensemble(study).members) > 2

    def slow(model, X):
        return -50 * len(model.estimators_)

    monkeypatch.setattr(constraints, "neg_predict_time", slow)
    objective._problem.scoring.scorers["neg_predict_time"] = slow
    assert len(objective.ensemble(study).members) <= 2


@pytest.mark.parametrize("form", ["model", "method", "lambda"])
def test_each_member_of_one_shared_model_is_its_own_fit(form):
    shared, y = DecisionTreeClassifier(random_state=0), RNG.integers(2, size=600)

    def train(trial, X, y):
        shared.set_params(max_depth=trial.suggest_int("depth", 10, 30)).fit(X, y)
        return {
            "model": shared,
            "method": shared.predict_proba,
            "lambda": lambda X: shared.predict(X),
        }[form]

    assert ensemble_of(from_function(train, NOISE, y)).score < 0.58


def test_a_shared_model_that_cannot_be_copied_is_refused():
    shared = Ridge()
    shared.lock = threading.Lock()
    objective = from_function(lambda trial, X, y: shared.fit(X, y), NOISE, NOISE[:, 0])
    assert "Create a new model in each call" in tune(objective, 2).trials[1].user_attrs["failure"]


def test_no_member_sees_another_change_its_input():
    def train(trial, X, y):
        model = Ridge(trial.suggest_float("alpha", 0.1, 1)).fit(X / 10, y)
        return lambda X: model.predict(np.divide(X, 10, out=X))

    in_place = make_pipeline(StandardScaler(copy=False), Ridge())
    rows, y = 5 + 3 * NOISE, NOISE[:, 0]
    for objective in (
        from_function(train, rows, y),
        ReshufflingObjective(in_place, {"ridge__alpha": [1, 2]}, rows, y),
    ):
        given = rows.copy()
        assert ensemble_of(objective).model.score(given, y) > 0.99
        np.testing.assert_array_equal(given, rows)


@pytest.mark.skipif(not hasattr(LGBMClassifier, "decision_function"), reason="LightGBM 4.6")
@pytest.mark.filterwarnings("ignore:Cannot compute class probabilities")
def test_a_custom_objective_gives_an_ensemble_of_margins():
    def logistic(y, margins):
        return expit(margins) - y, expit(margins) * expit(-margins)

    model = LGBMClassifier(objective=logistic, n_estimators=20, verbose=-1, n_jobs=1)
    result = ensemble_of(
        ReshufflingObjective(model, {"num_leaves": [4, 8]}, X, Y, scoring="roc_auc"), 5
    )
    assert result.model.score(*NEW) > 0.75


class Tensor:
    """Acts as PyTorch's does on a GPU, where it is no array until it is detached and moved."""

    def __init__(self, values, steps=()):
        self.values, self.steps = values, steps

    def detach(self):
        return Tensor(self.values, (*self.steps, "detach"))

    def cpu(self):
        return Tensor(self.values, (*self.steps, "cpu"))

    def numpy(self):
        assert self.steps == ("detach", "cpu")
        return self.values


def test_tensors_are_taken_and_a_lambdas_ensemble_pickles():
    def train(trial, X, y):
        model = Ridge().fit(X, y)
        return lambda X: Tensor(model.predict(X)[:, None])

    for function in train, lambda trial, X, y: Ridge().fit(X, y):
        result = pickle.loads(
            pickle.dumps(ensemble_of(from_function(function, NOISE, NOISE[:, 0]), 3))
        )
        assert result.model.score(NOISE, NOISE[:, 0]) > 0.99
