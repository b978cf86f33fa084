"""A pruner can end a trial inside its one fit, and a fit that it spares is a plain one."""

import pickle

import numpy as np
import optuna
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from optuna.pruners import BasePruner, MedianPruner, NopPruner
from sklearn import ensemble
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.metrics import brier_score_loss, make_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from xgboost import XGBClassifier, XGBRFClassifier

from optuna_reshuffle import ReshufflingObjective, ReshufflingSearchCV
from tests.fitting.folds import run
from tests.helpers import states, tune
from tests.workers.cluster import dask_in_this_process

X, Y = make_classification(400, 8, n_informative=5, random_state=0)
SEEDED = {"n_estimators": 40, "random_state": 0}
CAT = {"verbose": 0, "thread_count": 1, "allow_writing_files": False, "learning_rate": 0.1}
MODELS = {
    "xgboost": XGBClassifier(subsample=0.7, colsample_bynode=0.5, n_jobs=1, **SEEDED),
    "lightgbm": LGBMClassifier(subsample=0.7, subsample_freq=1, n_jobs=1, verbose=-1, **SEEDED),
    "catboost": CatBoostClassifier(depth=3, **CAT, **SEEDED),
    "forest": ensemble.RandomForestClassifier(**SEEDED),
    "boosting": ensemble.GradientBoostingClassifier(subsample=0.7, max_features=3, **SEEDED),
    "histograms": ensemble.HistGradientBoostingClassifier(max_iter=40, random_state=0),
}
BRIER = make_scorer(brier_score_loss, response_method="predict_proba", greater_is_better=False)


class PruneOdd(BasePruner):
    """Ends every other trial at its eighth step."""

    def prune(self, study, trial):
        return trial.number % 2 == 1 and trial.last_step >= 8


def objective_of(model, **options):
    return ReshufflingObjective(model, lambda trial: {}, X, Y, **{"scoring": BRIER} | options)


def score_by_hand(model, fold):
    train, validation = fold
    return BRIER(clone(model).fit(X[train], Y[train]), X[validation], Y[validation])


@pytest.mark.parametrize("behind", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_reports_are_the_users_score_and_a_spared_fit_is_a_plain_one(name, behind):
    def whole(model):
        return make_pipeline(StandardScaler(), model) if behind else model

    objective = objective_of(whole(model := MODELS[name]))
    study = tune(objective, 2, pruner=PruneOdd())
    spared, pruned = study.trials
    assert states(study) == ["COMPLETE", "PRUNED"]
    assert list(pruned.intermediate_values) == [4, 8]
    [fold] = objective.splits(spared)
    assert spared.intermediate_values[40] == spared.value == score_by_hand(whole(model), fold)
    assert objective(spared) == spared.value
    short = clone(model).set_params(**{"max_iter" if name == "histograms" else "n_estimators": 8})
    if name != "catboost":  # it has other defaults for so few rounds
        assert spared.intermediate_values[8] == pytest.approx(score_by_hand(whole(short), fold))
    member = objective.ensemble(study).members[0].model
    assert b"optuna_reshuffle" not in pickle.dumps(member)
    assert repr((member[-1] if behind else member).get_params()) == repr(model.get_params())


@pytest.mark.parametrize("scoring", ["neg_log_loss", "accuracy", "f1_macro"])
@pytest.mark.parametrize("name", ["xgboost", "lightgbm", "catboost"])
def test_a_booster_that_stops_early_is_pruned_too_and_otherwise_unchanged(name, scoring):
    model = clone(MODELS[name]).set_params(early_stopping_rounds=10)
    objective = objective_of(model, scoring=scoring)
    study = tune(objective, 2, pruner=PruneOdd())
    assert states(study) == ["COMPLETE", "PRUNED"]
    assert study.trials[0].value == tune(objective, 1, pruner=NopPruner()).trials[0].value


@pytest.mark.parametrize(
    "model",
    [
        ensemble.HistGradientBoostingClassifier(max_iter=20, max_features=0.5),
        ensemble.RandomForestClassifier(20, class_weight="balanced"),
        ensemble.ExtraTreesClassifier(20, random_state=np.random.RandomState(0)),
        SGDClassifier(loss="log_loss"),
        XGBRFClassifier(n_estimators=20, n_jobs=1),
    ],
)
def test_a_model_that_steps_would_change_is_left_alone(model):
    study = tune(objective_of(model), 2, pruner=PruneOdd())
    assert [list(trial.intermediate_values) for trial in study.trials] == [[0], [0]]


def test_steps_stay_folds_without_a_pruner_with_several_folds_and_in_old_studies():
    model = MODELS["xgboost"]
    assert list(tune(objective_of(model), 1, pruner=NopPruner()).trials[0].intermediate_values) == [
        0
    ]
    assert list(tune(objective_of(model, cv=3), 1).trials[0].intermediate_values) == [0, 1, 2]
    assert list(run(objective_of(model), format=2).intermediate_values) == [0]


def test_an_error_of_the_pruner_is_no_failure_of_the_fit():
    class Broken(BasePruner):
        def prune(self, study, trial):
            if trial.number:
                raise LookupError("the pruner's own")
            return False

    with pytest.raises(LookupError, match="the pruner's own"):
        tune(objective_of(MODELS["lightgbm"]), 2, pruner=Broken())


def search(model=MODELS["xgboost"], space=None, **options):
    options = {"n_trials": 4, "confirm_fits": 0, "pruner": PruneOdd(), "random_state": 0} | options
    return ReshufflingSearchCV(model, space or {"max_depth": list(range(1, 9))}, **options)


def test_the_pruner_reaches_fits_in_other_processes_and_on_a_cluster():
    expected = ["COMPLETE", "PRUNED"] * 2
    fitted = search(n_jobs=2).fit(X, Y)
    assert list(fitted.cv_results_["state"]) == expected
    assert list(fitted.trials_[1].intermediate_values) == [4, 8]
    with dask_in_this_process(2):
        assert list(search(n_jobs=2).fit(X, Y).cv_results_["state"]) == expected


def test_enable_pruning_trains_trials_and_the_refit_by_epochs():
    model = SGDClassifier(loss="log_loss", random_state=0)
    options = {"enable_pruning": True, "max_iter": 12}
    fitted = search(model, {"alpha": list(np.geomspace(1e-4, 1, 9))}, **options).fit(X, Y)
    assert [len(trial.intermediate_values) for trial in fitted.trials_] == [12, 8] * 2
    by_hand = clone(model).set_params(**fitted.best_params_)
    for _ in range(12):
        by_hand.partial_fit(X, Y, classes=[0, 1])
    np.testing.assert_array_equal(fitted.best_estimator_.coef_, by_hand.coef_)
    objective = objective_of(make_pipeline(StandardScaler(), model), **options)
    study = tune(objective, 1)
    assert objective(study.trials[0]) == study.trials[0].intermediate_values[12]
    with pytest.raises(ValueError, match="What differs: epochs"):
        study.optimize(objective_of(make_pipeline(StandardScaler(), model)), n_trials=1)


def test_enable_pruning_takes_a_given_studys_pruner_and_models_with_warm_start():
    study = optuna.create_study(direction="maximize", pruner=PruneOdd())
    options = {"pruner": None, "study": study, "enable_pruning": True}
    fitted = search(LogisticRegression(), {"C": list(range(1, 9))}, **options).fit(X, Y)
    assert states(study) == ["COMPLETE", "PRUNED"] * 2
    assert (fitted.best_estimator_.max_iter, fitted.best_estimator_.warm_start) == (100, False)
    with pytest.raises(ValueError, match="SVC is none"):
        search(SVC(), {"C": [1]}, enable_pruning=True).fit(X, Y)
    with pytest.raises(ValueError, match="refuses early_stopping=True"):
        search(SGDClassifier(early_stopping=True), {"alpha": [1]}, enable_pruning=True).fit(X, Y)


class Module:
    """Acts as a PyTorch module, whose mode changes how it trains."""

    def __init__(self):
        self.weights, self.training = np.zeros(X.shape[1]), True

    def __call__(self, rows):
        return Tensor(1 / (1 + np.exp(-rows @ self.weights)))

    def eval(self):
        self.training = False
        return self


class Tensor:
    def __init__(self, values):
        self.numpy = lambda: values
        self.detach = self.cpu = lambda: self


def test_a_loop_that_yields_is_scored_after_each_epoch_and_closed_when_pruned():
    ends = []

    def train(trial, X, y):
        module, rate = Module(), trial.suggest_float("rate", 0.01, 0.1)
        try:
            for epoch in range(20):  # noqa: B007
                errors = y - module(X).numpy()
                module.weights += rate * (1 if module.training else 2) * errors @ X / len(y)
                yield lambda rows: module.eval()(rows)
        finally:
            ends.append(epoch + 1)

    objective = ReshufflingObjective.from_function(train, X, Y, scoring="neg_log_loss")
    study = tune(objective, 4, pruner=PruneOdd())
    assert ends == [len(trial.intermediate_values) for trial in study.trials] == [20, 8] * 2
    assert objective(study.trials[0]) == study.trials[0].value
    assert objective.ensemble(study).model.score(X, Y) > 0.6
    assert objective.refit(objective.select(study, confirm_fits=4)).score(X, Y) > 0.6


def test_what_a_loop_returns_after_its_epochs_wins():
    def train(trial, X, y):
        yield lambda rows: np.full(len(rows), 0.5)
        return LogisticRegression().fit(X, y)

    [trial] = tune(ReshufflingObjective.from_function(train, X, Y), 1).trials
    assert trial.value == trial.intermediate_values[trial.last_step] > 0.6


def test_a_loop_that_yields_and_then_reports_has_one_curve():
    def train(trial, X, y):
        for epoch in range(3):
            yield LogisticRegression().fit(X, y)
            trial.report(-7, epoch)

    [trial] = tune(ReshufflingObjective.from_function(train, X, Y), 1).trials
    assert trial.intermediate_values == dict.fromkeys([1, 2, 3], trial.value)


def test_a_loss_that_is_reported_to_a_maximising_study_prunes_nothing():
    def train(trial, X, y):
        for epoch in range(5):
            trial.report(1 / (1 + epoch + trial.number), epoch)
            if trial.should_prune():
                raise optuna.TrialPruned
        return LogisticRegression().fit(X, y)

    with pytest.warns(UserWarning, match="gets worse in the study's direction"):
        study = tune(ReshufflingObjective.from_function(train, X, Y), 3, pruner=MedianPruner(1))
    assert states(study) == ["COMPLETE"] * 3


@pytest.mark.parametrize(("cv", "expected"), [(None, [5, 1, 1]), (2, [5] * 6)])
def test_a_loops_own_reports_reach_the_pruner_unless_steps_are_folds(cv, expected):
    ends = []

    def train(trial, X, y):
        ends.append(0)
        for epoch in range(5):
            ends[-1] += 1
            trial.report(-trial.number, epoch)
            if trial.should_prune():
                raise optuna.TrialPruned
        return LogisticRegression().fit(X, y)

    objective = ReshufflingObjective.from_function(train, X, Y, cv=cv, reshuffle=False)
    study = tune(objective, 3, pruner=MedianPruner(1))
    assert ends == expected
    assert objective.select(study, confirm_fits=0).trial_number == 0
