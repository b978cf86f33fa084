"""The keywords of scikit-learn's searches and of `OptunaSearchCV`."""

import inspect
import pickle

import joblib
import numpy as np
import optuna
import pandas as pd
import pytest
from scipy.stats import loguniform
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import accuracy_score, recall_score
from sklearn.model_selection import GridSearchCV, KFold, ParameterGrid, RandomizedSearchCV
from sklearn.pipeline import Pipeline

from optuna_reshuffle import ReshufflingSearchCV
from tests.helpers import states

X, y = make_classification(90, 6, random_state=0)
SPACE = {"alpha": loguniform(0.01, 1000)}


def search(**settings):
    settings = {"n_trials": 4, "confirm_fits": 0, "random_state": 0} | settings
    return ReshufflingSearchCV(RidgeClassifier(), SPACE, **settings)


def test_callbacks_see_each_finished_trial_and_can_stop_the_search():
    seen = []

    def stop_at_three(study, trial):
        seen.append((trial.number, trial.value))
        if trial.number == 2:
            study.stop()

    fitted = search(n_trials=9, callbacks=[stop_at_three]).fit(X, y)
    assert seen == list(enumerate(fitted.cv_results_["mean_test_score"]))
    assert len(seen) == 3
    with pytest.raises(TypeError, match="list of functions"):
        search(callbacks=stop_at_three).fit(X, y)


class Echo(BaseEstimator):
    """Scores `a`, and fails if that is negative."""

    def __init__(self, a=0, b=0):
        self.a, self.b = a, b

    def fit(self, X, y):
        if self.a < 0:
            raise ArithmeticError("negative")
        return self

    def score(self, X, y):
        return self.a


def test_every_keyword_of_scikit_learns_searches_is_an_argument():
    ours = inspect.signature(ReshufflingSearchCV).parameters
    for kind in (GridSearchCV, RandomizedSearchCV):
        assert inspect.signature(kind).parameters.keys() <= ours.keys()
    assert list(search().get_params(deep=False)) == sorted(ours)
    aliased = ReshufflingSearchCV(
        RidgeClassifier(), param_distributions=SPACE, n_iter=4, confirm_fits=0, random_state=0
    )
    assert (
        clone(aliased).fit(X, y).cv_results_["params"] == search().fit(X, y).cv_results_["params"]
    )
    assert (aliased.fit(X, y).space, aliased.n_trials) == (None, "auto")
    assert len(aliased.set_params(n_iter=2).fit(X, y).trials_) == 2


@pytest.mark.parametrize(
    ("name", "hint"),
    [("factor", "subsample="), ("n_trails", "'n_trials'")],
)
def test_other_keywords_say_what_to_write(name, hint):
    with pytest.raises(TypeError, match=hint):
        search(**{name: 1})
    with pytest.raises(ValueError, match=hint):
        search().set_params(**{name: 1})


@pytest.mark.parametrize(
    "options",
    [
        {"param_grid": {"alpha": [1]}},
        {"space": None},
        {"n_iter": 7},
        {"n_trials": 3, "space": None, "param_grid": {"alpha": [1]}},
        {"error_score": "ignore"},
        {"catch": "ValueError"},
        {"study": "name"},
        {"top_k": 2, "refit": np.argmax},
        {"refit": "f1", "scoring": ["accuracy", "recall"]},
    ],
)
def test_bad_keywords(options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        search().set_params(**options).fit(X, y)


@pytest.mark.parametrize("name", ["param_grid", "space"])
def test_a_grid_on_fixed_folds_gives_the_table_of_grid_search(name):
    grid = [
        {"fit_intercept": [True, False], "alpha": np.array([3000, 1, 1, 100])},
        {"alpha": [0.5], "class_weight": [{0: 1, 1: 9}, None]},
    ]
    shared = {"cv": KFold(3), "scoring": "neg_mean_squared_error", "return_train_score": True}
    theirs = GridSearchCV(RidgeClassifier(), grid, **shared).fit(X, y)
    ours = ReshufflingSearchCV(RidgeClassifier(), **{name: grid}, reshuffle=False, **shared)
    expected, found = pd.DataFrame(theirs.cv_results_), pd.DataFrame(ours.fit(X, y).cv_results_)
    same = [column for column in expected if not column.endswith("time") and "rank" not in column]
    pd.testing.assert_frame_equal(found[same], expected[same])
    assert found.filter(like="_time").notna().all(axis=None)
    assert found.params[ours.best_index_] == ours.best_params_
    assert len(ours.trials_) == 8  # a value that is listed twice is fitted once


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_param_grid_is_tried_in_full_though_it_is_long_and_begins_with_failures(n_jobs):
    grid = {"b": range(11), "a": [-3, -2, -1, 2, 1]}
    fitted = ReshufflingSearchCV(Echo(), param_grid=grid, confirm_fits=0, n_jobs=n_jobs)
    with joblib.parallel_config("threading"), pytest.warns(FitFailedWarning, match="33 of 55"):
        fitted.fit(X, y)
    assert fitted.cv_results_["params"] == list(ParameterGrid(grid))
    assert fitted.best_params_["a"] == fitted.best_trial_.params["a"] == 2


def test_a_stored_grid_is_not_tried_again_and_a_cut_one_warns(tmp_path):
    fitted = ReshufflingSearchCV(
        Echo(), param_grid={"a": [1, 2]}, confirm_fits=0, storage=tmp_path / "j", study_name="s"
    ).fit(X, y)
    assert len(fitted.fit(X, y).trials_) == 2
    with pytest.warns(UserWarning, match="2 of the 3 points"):
        ReshufflingSearchCV(Echo(), param_grid={"a": [1, 2, 3]}, timeout=1e-6).fit(X, y)


def test_ties_share_a_rank_and_the_first_wins():
    fitted = ReshufflingSearchCV(Echo(), param_grid={"a": [1, 2], "b": [0, 1]}).fit(X, y)
    assert fitted.cv_results_["rank_test_score"].tolist() == [3, 3, 1, 1]
    assert fitted.best_index_ == 2


def test_error_score_is_shown_but_never_wins():
    fitted = ReshufflingSearchCV(Echo(), param_grid={"a": [-1, 1]}, cv=2, error_score=5)
    with pytest.warns(FitFailedWarning, match="negative"):
        results = fitted.fit(X, y).cv_results_
    assert results["mean_test_score"].tolist() == [5, 1]
    assert (results["rank_test_score"].tolist(), fitted.best_index_) == ([2, 1], 1)
    with pytest.raises(ArithmeticError, match="negative"):
        fitted.set_params(error_score="raise").fit(X, y)
    assert states(fitted.study_) == ["FAIL"]
    with pytest.warns(FitFailedWarning):
        assert fitted.set_params(catch=[ArithmeticError]).fit(X, y).best_index_ == 1


def test_a_callable_refit_chooses_the_row():
    def worst(results):
        return results["mean_test_score"].argmin()

    fitted = ReshufflingSearchCV(Echo(), param_grid={"a": [2, 1, 3]}, refit=worst).fit(X, y)
    assert (fitted.best_index_, fitted.best_params_, fitted.best_estimator_.a) == (1, {"a": 1}, 1)
    assert fitted.selection_.params == {"a": 3}
    assert not hasattr(fitted, "best_score_")
    for row, error in ((3, IndexError), (-1, IndexError), (1.0, TypeError)):
        with pytest.raises(error, match="refit"):
            fitted.set_params(refit=lambda results, row=row: row).fit(X, y)


def both(model, X, y):
    predicted = model.predict(X)
    return {"accuracy": accuracy_score(y, predicted), "recall": recall_score(y, predicted)}


@pytest.mark.parametrize("refit", ["recall", False])
def test_a_scorer_that_returns_a_dict_is_like_a_list_of_names(refit):
    ours, listed = (
        search(scoring=scoring, refit=refit, return_train_score=True, confirm_fits=6).fit(X, y)
        for scoring in (both, ["accuracy", "recall"])
    )
    np.testing.assert_equal(
        *({k: v for k, v in s.cv_results_.items() if "time" not in k} for s in (ours, listed))
    )
    assert (ours.best_score_, ours.multimetric_, ours.scorer_) == (listed.best_score_, True, both)
    values = [trial.value for trial in ours.trials_]
    assert values == ours.cv_results_[f"mean_test_{refit or 'accuracy'}"].tolist()
    if refit:
        assert ours.score(X, y) == recall_score(y, ours.predict(X))


def test_a_scorer_that_returns_a_number_ignores_the_name_in_refit():
    fitted = search(scoring=lambda model, X, y: 0.5, refit="any", return_train_score=True).fit(X, y)
    assert not fitted.multimetric_
    assert {*fitted.cv_results_["mean_test_score"], *fitted.cv_results_["mean_train_score"]} == {
        0.5
    }
    with pytest.raises(ValueError, match="refit="):
        search(scoring=both, refit="f1").fit(X, y)


def test_a_given_study_gets_more_trials_from_its_own_sampler(sqlite, tmp_path):
    sampler = optuna.samplers.NSGAIISampler(seed=0)
    study = optuna.create_study(direction="maximize", storage=sqlite, sampler=sampler)
    study.enqueue_trial({"alpha": 7.0})
    fitted = clone(search(study=study, n_trials=2)).fit(X, y)
    assert fitted.study_ is fitted.study
    assert fitted.fit(X, y).cv_results_["param_alpha"][0] == 7
    assert states(study) == ["COMPLETE"] * 4
    with pytest.raises(ValueError, match="other settings or data"):
        search(study=study).fit(X[1:], y[1:])
    minimising = search(study=optuna.create_study(), n_trials=2).fit(X, y)
    losses = [trial.value for trial in minimising.trials_]
    assert (-minimising.cv_results_["mean_test_score"]).tolist() == losses
    pickled = pickle.dumps(fitted)
    (tmp_path / "study.db").write_bytes(b"gone")
    assert len(pickle.loads(pickled).trials_) == 4


def test_trials_of_another_objective_show_their_value():
    study = optuna.create_study(direction="maximize")
    study.optimize(lambda trial: trial.suggest_float("alpha", 0.01, 1000, log=True) * 0 + 0.25, 1)
    assert search(study=study, n_trials=1).fit(X, y).cv_results_["mean_test_score"][0] == 0.25


def test_score_refuses_what_no_scorer_takes():
    fitted = search().fit(X, y)
    assert fitted.score(X, y, sample_weight=y) == recall_score(y, fitted.predict(X))
    for routing in (False, True):
        refused = pytest.raises(ValueError, match="sample_wieght")
        with config_context(enable_metadata_routing=routing), refused:
            fitted.score(X, y, sample_wieght=y)


def test_a_notebook_shows_the_best_estimator():
    model = Pipeline([("last", DummyClassifier())])
    fitted = ReshufflingSearchCV(model, param_grid={"last": [RidgeClassifier()]}, confirm_fits=0)
    assert "best_estimator_: Pipeline" not in fitted._repr_html_()
    assert "best_estimator_: Pipeline" in fitted.fit(X, y)._repr_html_()


def test_verbose_3_prints_each_fold(capsys):
    ReshufflingSearchCV(Echo(), param_grid={"a": [7]}, cv=2, verbose=3).fit(X, y)
    assert capsys.readouterr().out.splitlines() == [
        f"[trial 0, fold {k}] a=7; score=7" for k in (0, 1)
    ]


class Open(Echo):
    def set_params(self, **params):
        assert params
        vars(self).update(params)
        return self


class Frame:
    def __init__(self, array):
        self.iloc, self.shape = array, array.shape

    def __array__(self, dtype=None, copy=None):
        return self.iloc


def test_unusual_estimators_and_frames():
    with pytest.warns(UserWarning, match="no parameter 'extra'.*passed on"):
        fitted = ReshufflingSearchCV(Open(), param_grid={"extra": [1]}).fit(Frame(X), y)
    assert fitted.best_estimator_.extra == 1


@pytest.mark.skipif(not hasattr(GridSearchCV, "set_callbacks"), reason="needs scikit-learn 1.9")
def test_scikit_learns_callbacks_see_stages_and_fits():
    class Log(list):
        __eq__, __hash__ = object.__eq__, object.__hash__

        def setup(self, estimator, context):
            self.append("setup")

        def on_fit_task_begin(self, estimator, context, *, X=None):
            self.append((context.task_name, len(X)))

        def on_fit_task_end(self, estimator, context):
            self.append("end")

        def teardown(self, estimator, context):
            self.append("teardown")

    log = Log()
    fitted = search(n_trials=2, confirm_fits=4).set_callbacks(log).fit(X, y)
    trial = [("candidate-split-evaluation", 72), "end"]
    assert list(log) == [
        *["setup", ("fit", 90), ("search", 90), *trial, *trial, "end", ("confirmation", 90), "end"],
        *[("refit-with-best-params", 90), "end", "end", "teardown"],
    ]
    assert fitted.best_score_ == search(n_trials=2, confirm_fits=4).fit(X, y).best_score_


@pytest.mark.skipif(not hasattr(GridSearchCV, "set_callbacks"), reason="needs scikit-learn 1.9")
@pytest.mark.parametrize("n_jobs", [None, 2])
def test_a_callback_that_reaches_the_model_hears_of_each_task_once(n_jobs):
    from sklearn.callback.tests._utils import MaxIterEstimator, RecordingAutoPropagatedCallback

    log, options = RecordingAutoPropagatedCallback(), {"scoring": "r2", "confirm_fits": 0}
    fitted = ReshufflingSearchCV(MaxIterEstimator(), {"max_iter": [2]}, n_trials=2, **options)
    fitted.set_params(n_jobs=n_jobs).set_callbacks(log).fit(X, y)
    assert log.count_hooks("on_fit_task_begin") == log.count_hooks("on_fit_task_end") >= 5
