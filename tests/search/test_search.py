import pickle

import numpy as np
import optuna
import pandas as pd
import pytest
from scipy import stats
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import hinge_loss, make_scorer, r2_score, roc_auc_score
from sklearn.model_selection import GroupKFold, KFold, RandomizedSearchCV, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import check_estimator

from optuna_reshuffle import ReshufflingSearchCV
from tests.helpers import C_SPACE, X_SPACE, Bowl, luck, states

SMALL = {"n_trials": 2, "confirm_fits": 4, "random_state": 0}


@pytest.mark.filterwarnings("ignore")  # the checks feed data on which fits and scores complain
@pytest.mark.parametrize(
    ("estimator", "space"),
    [(LogisticRegression(), {"C": [1.0, 9.0]}), (Ridge(), {"alpha": [0.01, 1.0]})],
)
def test_estimator_checks(estimator, space):
    results = check_estimator(ReshufflingSearchCV(estimator, space, **SMALL), on_fail=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []
    assert sum(r["status"] == "passed" for r in results) > 40


def test_cv_results_read_like_scikit_learns(binary):
    space = [{"C": [0.1]}, {"fit_intercept": [False]}]
    shared = {"cv": KFold(3), "scoring": ["accuracy", "roc_auc"], "refit": "roc_auc"}
    ours = ReshufflingSearchCV(LogisticRegression(), space, reshuffle=False, **SMALL, **shared).fit(
        *binary
    )
    theirs = RandomizedSearchCV(LogisticRegression(), space, n_iter=2, **shared).fit(*binary)
    expected, found = (
        pd.DataFrame(s.cv_results_).sort_values("param_C", ignore_index=True)
        for s in (theirs, ours)
    )
    assert set(expected) <= set(found)
    same = [column for column in expected if not column.endswith("time")]
    pd.testing.assert_frame_equal(found[same], expected[same])
    assert ours.best_params_ == theirs.best_params_
    assert ours.score(*binary) == pytest.approx(
        roc_auc_score(binary[1], ours.decision_function(binary[0]))
    )
    assert (ours.n_splits_, ours.multimetric_, set(ours.scorer_)) == (
        3,
        True,
        {"accuracy", "roc_auc"},
    )


def test_results_are_consistent_and_the_search_is_silent(binary, capfd):
    optuna.logging.set_verbosity(optuna.logging.INFO)
    try:
        search = ReshufflingSearchCV(
            SVC(), {"C": stats.loguniform(1e-3, 10)}, n_trials=14, cv=4, top_k=2, random_state=0
        ).fit(*binary)
        assert optuna.logging.get_verbosity() == optuna.logging.INFO
    finally:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
    results = pd.DataFrame(search.cv_results_)
    assert results.params[search.best_index_] == search.best_params_ == search.selection_.params
    assert results.rank_test_score[search.best_index_] == 1
    assert results.mean_test_score.isna().tolist() == [
        s != "COMPLETE" for s in states(search.study_)
    ]
    assert search.best_score_ == search.selection_.score
    assert len(search.best_estimator_.estimators_) == 2
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(search)).predict(binary[0]),
        clone(search).fit(*binary).predict(binary[0]),
    )
    assert capfd.readouterr() == ("", "")


def test_progress_bar(capsys):
    ReshufflingSearchCV(Bowl(), X_SPACE, verbose=1, **SMALL).fit(*luck())
    assert "2/2" in capsys.readouterr().err


def test_only_the_estimators_methods_are_offered(binary):
    svm = ReshufflingSearchCV(SVC(kernel="precomputed"), C_SPACE)
    assert is_classifier(svm)
    assert get_tags(svm).input_tags.pairwise
    assert [hasattr(svm, m) for m in ("decision_function", "predict_proba", "transform")] == [
        True,
        False,
        False,
    ]
    assert ReshufflingSearchCV(PCA(), {"n_components": [2]}, **SMALL).fit_transform(
        binary[0]
    ).shape == (120, 2)
    bare = ReshufflingSearchCV(SVC(), C_SPACE, refit=False, **SMALL).fit(*binary)
    assert "C" in bare.best_params_
    assert not hasattr(bare, "predict")
    assert not hasattr(bare, "best_estimator_")


class GroupsApart(Bowl):
    def fit(self, X, y):
        self.seen_ = set(X[:, 0])
        return self

    def score(self, X, y):
        return -len(self.seen_ & set(X[:, 0]))


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("cv", ["holdout", 3])
def test_nested_with_groups_and_one_storage(tmp_path, routing, cv):
    groups = np.arange(90) % 15
    search = ReshufflingSearchCV(
        GroupsApart(), X_SPACE, cv=cv, storage=tmp_path / "journal", **SMALL
    )
    with config_context(enable_metadata_routing=routing):
        outer = {} if routing else {"groups": groups}
        result = cross_validate(
            search,
            groups[:, None],
            np.zeros(90),
            cv=GroupKFold(3),
            params={"groups": groups},
            return_estimator=True,
            error_score="raise",
            **outer,
        )
    assert len({fitted.study_.study_name for fitted in result["estimator"]}) == 3
    for fitted in result["estimator"]:
        assert [trial.value for trial in fitted.study_.trials] == [0, 0]
        assert fitted.best_score_ == 0


def test_outer_folds_are_refused_one_named_study(binary, tmp_path):
    search = ReshufflingSearchCV(
        SVC(), C_SPACE, storage=tmp_path / "journal", study_name="one", **SMALL
    )
    with pytest.raises(ValueError, match="one for each outer fold"):
        cross_validate(search, *binary, error_score="raise")


def test_nested_with_a_precomputed_kernel(binary):
    X, y = binary
    scores = [
        cross_validate(ReshufflingSearchCV(SVC(kernel=kernel), C_SPACE, **SMALL), data, y, cv=2)[
            "test_score"
        ]
        for kernel, data in (("precomputed", X @ X.T), ("linear", X))
    ]
    np.testing.assert_allclose(*scores)


def test_nested_with_routed_weights(regression):
    X, y = regression
    weights, train, test = np.arange(1.0, 101), np.arange(70), np.arange(70, 100)
    with config_context(enable_metadata_routing=True):
        scorer = make_scorer(r2_score).set_score_request(sample_weight=True)
        search = ReshufflingSearchCV(
            Ridge().set_fit_request(sample_weight=True), {"alpha": [50]}, scoring=scorer, **SMALL
        )
        [score] = cross_validate(
            search,
            X,
            y,
            cv=[(train, test)],
            params={"sample_weight": weights},
            scoring=scorer,
            error_score="raise",
        )["test_score"]
    assert score == pytest.approx(
        Ridge(50).fit(X[train], y[train], weights[train]).score(X[test], y[test], weights[test])
    )


@pytest.mark.parametrize("sampler", [None, optuna.samplers.RandomSampler(seed=0)])
def test_n_trials_is_the_total(sqlite, sampler):
    search = ReshufflingSearchCV(Bowl(), X_SPACE, n_trials=3, storage=sqlite, sampler=sampler).fit(
        *luck()
    )
    first = search.study_.trials
    for _ in range(2):
        trials = clone(search).set_params(n_trials=5).fit(*luck()).study_.trials
        assert trials[:3] == first
        assert len(trials) == len({trial.params["x"] for trial in trials}) == 5


def test_timeout_keeps_what_is_finished():
    search = ReshufflingSearchCV(Bowl(), X_SPACE, n_trials=10**6, timeout=1e-6).fit(*luck())
    assert states(search.study_) == ["COMPLETE"]
    assert search.best_index_ == 0


def test_failures_are_summarised_or_raised(binary):
    search = ReshufflingSearchCV(KNeighborsClassifier(), {"n_neighbors": [3, 500]}, **SMALL)
    with pytest.warns(UserWarning, match="1 of 2 trials failed.*n_neighbors"):
        assert search.fit(*binary).best_params_ == {"n_neighbors": 3}
    with pytest.raises(ValueError, match="Expected n_neighbors"):
        search.set_params(space={"n_neighbors": [500]}).fit(*binary)
    assert states(search.study_) == ["FAIL"] * 2
    assert not hasattr(search, "best_params_")


@pytest.mark.parametrize(
    "options",
    [
        {"n_trials": 0},
        {"top_k": 0},
        {"timeout": -1},
        {"n_jobs": 0},
        {"sampler": "tpe"},
        {"storage": 3},
        {"verbose": None},
        {"refit": 3},
        {"top_k": 2, "refit": False},
        {"refit": True, "scoring": ["r2", "max_error"]},
    ],
)
def test_bad_arguments(options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        ReshufflingSearchCV(Bowl(), X_SPACE, **options).fit(*luck())


def bounded(low):
    return lambda trial: {"alpha": trial.suggest_float("alpha", low, 2 * low)}


def test_only_the_same_search_resumes(regression, tmp_path):
    def name(space=None, model=None, scoring=None, **params):
        search = ReshufflingSearchCV(
            model or Ridge(),
            space or {"alpha": stats.expon(scale=1)},
            n_trials=1,
            confirm_fits=0,
            scoring=scoring,
            storage=tmp_path / "journal",
        )
        return search.fit(*regression, **params).study_.study_name

    def all_names():
        return [
            name(),
            name({"alpha": stats.expon(scale=9)}),
            name(bounded(1)),
            name(bounded(9)),
            name(model=Ridge(fit_intercept=False)),
            name(scoring=lambda model, X, y: 1),
            name(scoring=lambda model, X, y: 2),
            name(scoring=make_scorer(lambda y, predicted: 1)),
            name(scoring=make_scorer(lambda y, predicted: 2)),
            name(sample_weight=np.arange(100)),
        ]

    names = all_names()
    assert len(set(names)) == len(names)
    assert all_names() == names


def test_a_named_study_notices_other_settings_and_a_grown_space(binary, tmp_path):
    search = ReshufflingSearchCV(
        SVC(), C_SPACE, storage=tmp_path / "journal", study_name="s", **SMALL
    ).fit(*binary)
    with pytest.raises(ValueError, match="estimator settings.*linear"):
        clone(search).set_params(estimator__kernel="linear").fit(*binary)
    with pytest.warns(UserWarning, match="2 trials do not fit"):
        search.set_params(space=C_SPACE | {"gamma": [0.1]}, n_trials=4).fit(*binary)
    assert search.best_index_ >= 2


def test_a_mended_fault_does_not_block_the_study(tmp_path, monkeypatch):
    search = ReshufflingSearchCV(Bowl(), X_SPACE, storage=tmp_path / "journal", **SMALL)
    monkeypatch.setattr(Bowl, "fit", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        search.fit(*luck())
    monkeypatch.undo()
    with pytest.warns(UserWarning, match="2 of 4 trials failed"):
        assert states(search.fit(*luck()).study_)[2:] == ["COMPLETE"] * 2


def test_a_trial_failed_from_outside_costs_no_budget(tmp_path):
    search = ReshufflingSearchCV(Bowl(), X_SPACE, storage=tmp_path / "journal", **SMALL)
    study = search.fit(*luck()).study_
    stale = study.ask()
    stale.set_user_attr("worker", "another-host:1:token")
    study.tell(stale, state=optuna.trial.TrialState.FAIL)  # as a heartbeat does
    assert states(search.set_params(n_trials=3).fit(*luck()).study_).count("COMPLETE") == 3


def test_a_pickled_search_needs_no_database(sqlite, tmp_path):
    search = ReshufflingSearchCV(Bowl(), X_SPACE, storage=sqlite, **SMALL).fit(*luck())
    pickled, trials = pickle.dumps(search), search.study_.trials
    (tmp_path / "study.db").write_bytes(b"gone")
    assert [t.params for t in pickle.loads(pickled).study_.trials] == [t.params for t in trials]


def test_a_placeholder_step_and_a_scorer_that_needs_margins(binary):
    space = {"model": [LogisticRegression(), LogisticRegression(C=0.1)]}
    search = ReshufflingSearchCV(Pipeline([("model", "passthrough")]), space, top_k=2, **SMALL)
    assert search.fit(*binary).score(*binary) > 0.6
    hinge = make_scorer(hinge_loss, greater_is_better=False, response_method="decision_function")
    assert search.set_params(scoring=hinge).fit(*binary).score(*binary) > -1
