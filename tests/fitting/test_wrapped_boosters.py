import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as with_samplers
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import BaggingClassifier, VotingClassifier
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder

from tests.fitting.folds import (
    LIBRARIES,
    RANKER,
    REGRESSOR,
    TARGET,
    TEST,
    TRAIN,
    W,
    X,
    Y,
    booster,
    on_fold,
    result_of,
    rounds,
    run,
    scored_model,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*(eval_set|valid feature names)")
STOP = {"early_stopping_rounds": 3}
WATCH = {"eval_set": [(X[TEST], Y[TEST])], "verbose": False}


def test_only_training_rows_are_resampled():
    model = booster("xgboost", **STOP)
    objective = on_fold(with_samplers(SMOTE(random_state=0), model), scoring="neg_log_loss")
    model.fit(*SMOTE(random_state=0).fit_resample(X[TRAIN], Y[TRAIN]), **WATCH)
    assert scored_model(objective)[-1].evals_result() == model.evals_result()
    assert objective.refit(run(objective))[-1].n_estimators == model.best_iteration + 1


def test_routing_changes_nothing_where_nothing_is_routed():
    model = with_samplers(TargetEncoder(), SMOTE(), booster("xgboost", **STOP))
    with config_context(enable_metadata_routing=True):
        routed = on_fold(model, X.round(), scoring="roc_auc")
    assert run(routed).value == run(on_fold(model, X.round(), scoring="roc_auc")).value


def test_a_transformed_target_reaches_the_stopping_rows():
    inner = make_pipeline(StandardScaler(), booster("xgboost", REGRESSOR, **STOP))
    model = TransformedTargetRegressor(inner, func=np.arcsinh, inverse_func=np.sinh)
    objective = on_fold(model, y=TARGET, fit_params={"xgbregressor__sample_weight": W})
    Z, t = inner[0].fit(X[TRAIN]).transform(X), np.arcsinh(TARGET)
    watch = {"eval_set": [(Z[TEST], t[TEST])], "sample_weight_eval_set": [W[TEST]]}
    expected = inner[1].fit(Z[TRAIN], t[TRAIN], sample_weight=W[TRAIN], verbose=False, **watch)
    trial = run(objective, format=2)
    assert trial.value == pytest.approx(r2_score(TARGET[TEST], np.sinh(expected.predict(Z[TEST]))))
    assert objective.refit(trial).regressor_[-1].n_estimators == expected.best_iteration + 1


def test_a_fixed_threshold():
    model = booster("xgboost", n_estimators=8, early_stopping_rounds=8)
    trial = run(on_fold(FixedThresholdClassifier(model, threshold=0.2)))
    model.fit(X[TRAIN], Y[TRAIN], **WATCH)
    staged = (model.predict_proba(X[TEST], iteration_range=(0, n))[:, 1] for n in range(1, 9))
    assert trial.value == max(np.mean((chance >= 0.2) == Y[TEST]) for chance in staged)


class Flipping(Pipeline):
    def fit(self, X, y, **params):
        return super().fit(X, 1 - y, **params)


def test_a_pipeline_runs_its_own_fit_and_uses_its_memory(tmp_path):
    steps = [("scale", StandardScaler()), ("model", booster("xgboost", **STOP))]
    objective = on_fold(Flipping(steps, memory=str(tmp_path)), scoring="roc_auc")
    assert run(objective, format=1).value > 0.7
    assert not list(tmp_path.rglob("output.pkl"))
    assert run(objective).value < 0.5
    assert list(tmp_path.rglob("output.pkl"))


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize(
    "wrap",
    [
        CalibratedClassifierCV,
        OneVsRestClassifier,
        BaggingClassifier,
        TunedThresholdClassifierCV,
        lambda model: VotingClassifier([("a", make_pipeline(model))]),
        lambda model: make_pipeline(SelectFromModel(model), LogisticRegression()),
    ],
)
def test_other_wrappers_are_refused_with_the_fix(wrap, library):
    with pytest.raises(ValueError, match="cannot stop early inside (?!Pipe).*tune the number"):
        run(on_fold(wrap(booster(library, **STOP))))


def test_wrapped_catboost_runs_to_its_end_in_the_first_format():
    model = OneVsRestClassifier(booster("catboost", n_estimators=5, **STOP))
    trial = run(on_fold(model), format=1)
    assert trial.value == model.fit(X[TRAIN], Y[TRAIN]).score(X[TEST], Y[TEST])


class BringsItsOwn(BaseEstimator):
    def __init__(self, model):
        self.model = model

    def fit(self, X, y):
        self.model_ = clone(self.model).fit(X, y, **WATCH)
        return self

    def score(self, X, y):
        return self.model_.score(X, y)


def test_a_users_wrapper_is_left_alone():
    model = BringsItsOwn(booster("xgboost", **STOP))
    assert run(on_fold(model)).value == model.fit(X[TRAIN], Y[TRAIN]).score(X[TEST], Y[TEST])


@pytest.mark.parametrize(
    "options", [{"booster": "dart", "rate_drop": 0.3}, {"booster": "gblinear", "max_depth": None}]
)
def test_what_cannot_be_cut_back_is_scored_as_it_would_be_refitted(options):
    objective = on_fold(booster("xgboost", REGRESSOR, **STOP, **options), y=TARGET)
    trial = run(objective)
    model = booster("xgboost", REGRESSOR, n_estimators=rounds(trial), **options)
    expected = model.fit(X[TRAIN], TARGET[TRAIN]).score(X[TEST], TARGET[TEST])
    assert trial.value == expected != run(objective, format=1).value


def test_catboost_is_refitted_with_the_settings_that_were_scored():
    frame = pd.DataFrame(np.where(X[:, :3] > 0, "a", "b"))
    model = booster("catboost", n_estimators=300, cat_features=[0, 1, 2], **STOP)
    objective = on_fold(model, frame)
    trial, scored = run(objective), scored_model(objective).get_all_params()
    refitted = objective.refit(trial)
    assert refitted.tree_count_ == rounds(trial) < objective._problem.learner.round_limit({}) == 300
    stopping = {"iterations", "use_best_model", "eval_metric", "od_type", "od_wait", "od_pval"}
    assert {k for k, v in refitted.get_all_params().items() if scored[k] != v} <= stopping


@pytest.mark.parametrize(
    ("options", "fit_params"),
    [
        ({"od_type": "Iter"}, {}),
        ({"use_best_model": True}, {}),
        ({}, {"use_best_model": True}),
        ({"eval_fraction": 0.3}, {}),
        ({"eval_fraction": 0.3, **STOP}, {}),
    ],
)
def test_catboosts_other_switches(options, fit_params):
    model = booster("catboost", learning_rate=0.8, **options)
    objective = on_fold(model, scoring="neg_log_loss", fit_params=fit_params)
    trial = run(objective)
    model.set_params(eval_fraction=0).fit(X[TRAIN], Y[TRAIN], **WATCH, **fit_params)
    assert rounds(trial) == model.tree_count_ == objective.refit(trial).tree_count_ < 40


def test_catboosts_own_share_is_cut_by_us_but_not_in_the_first_format():
    objective = on_fold(booster("catboost", eval_fraction=0.5), early_stopping="inner")
    result = result_of(objective)
    assert (
        result.fitted[0].get_leaf_weights()[: result.fitted[0].get_tree_leaf_counts()[0]].sum()
        == 200
    )
    assert rounds(run(objective, format=1)) is None


@pytest.mark.parametrize("wrap", [lambda model: model, make_pipeline])
def test_a_fitted_catboost_model(wrap):
    frame = pd.DataFrame(X).assign(kind="a")
    model = wrap(booster("catboost", n_estimators=5, cat_features=["kind"], **STOP))
    expected = run(on_fold(model, frame)).value
    objective = on_fold(model.fit(frame, 1 - Y), frame)
    assert (trial := run(objective)).value == expected
    assert objective.refit(trial).score(frame, Y) > 0.5 > model.score(frame, Y)


SIZES = np.tile([5, 15], 30)
QUERY, GRADES = np.repeat(np.arange(60), SIZES), np.digitize(TARGET, [-1, 0, 1])
NAMES = [("xgboost", "qid"), ("xgboost", "group"), ("lightgbm", "group"), ("catboost", "group_id")]


def agreement(model, X, y, sample_weight=None):
    return np.corrcoef(model.predict(X), y)[0, 1]


@pytest.mark.parametrize("stop", [{}, STOP], ids=["plain", "stopping"])
@pytest.mark.parametrize(("library", "name"), NAMES)
def test_queries_reach_fit_stopping_and_refit(library, name, stop):
    whole = {name: SIZES if name == "group" else QUERY}
    train, test = (SIZES[:40], SIZES[40:]) if name == "group" else (QUERY[TRAIN], QUERY[TEST])
    model, watch = booster(library, RANKER, n_estimators=15, **stop), {}
    shuffled = [tuple(map(np.random.default_rng(0).permutation, (TRAIN, TEST)))]
    options = {"y": GRADES, "scoring": agreement, "fit_params": whole}
    objective = on_fold(model, cv=shuffled, **options)
    inner = on_fold(model, cv="holdout", groups=QUERY, early_stopping="inner", **options)
    assert run(inner).value > 0.2
    if stop and library == "catboost":
        from catboost import Pool

        watch = {"eval_set": Pool(X[TEST], GRADES[TEST], group_id=test)}
    elif stop:
        watch = {"eval_set": [(X[TEST], GRADES[TEST])], f"eval_{name}": [test]}
    model.fit(X[TRAIN], GRADES[TRAIN], **{name: train}, **watch)
    value = run(objective, format=2 if stop else 3).value  # the second stops on the ranking loss
    assert value == pytest.approx(agreement(model, X[TEST], GRADES[TEST]))
    trial = run(objective)
    final = booster(library, RANKER, n_estimators=rounds(trial) or 15).fit(X, GRADES, **whole)
    np.testing.assert_allclose(objective.refit(trial).predict(X), final.predict(X))


def test_xgboost_gets_one_weight_per_query():
    model = booster("xgboost", RANKER, n_estimators=5)
    options = {"y": GRADES, "scoring": agreement, "fit_params": {"qid": QUERY}}
    objective = on_fold(model, sample_weight=W[QUERY], **options)
    model.fit(X, GRADES, qid=QUERY, sample_weight=W[:60])
    np.testing.assert_allclose(objective.refit(run(objective)).predict(X), model.predict(X))
    assert rounds(run(on_fold(model.set_params(**STOP), sample_weight=W[QUERY], **options)))
    with pytest.raises(ValueError, match="whole queries"):
        run(on_fold(model, sample_weight=W, **options))


def test_broken_queries_are_pointed_out():
    model, options = booster("lightgbm", RANKER), {"y": GRADES, "scoring": agreement}
    with pytest.warns(UserWarning, match="both sides.*groups="):
        on_fold(model, cv="holdout", fit_params={"group": SIZES}, **options)
    with pytest.raises(ValueError, match="sizes, which add up to the 600 rows"):
        on_fold(model, fit_params={"group": QUERY}, **options)
