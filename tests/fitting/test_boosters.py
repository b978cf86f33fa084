import statistics

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from catboost import CatBoostClassifier
from optuna.trial import FixedTrial
from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.datasets import make_classification
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, TimeSeriesSplit
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from optuna_reshuffle import ReshufflingObjective
from tests.helpers import tune

X, Y = make_classification(300, 5, flip_y=0.2, weights=[0.7], random_state=0)
FRAME = pd.DataFrame(100 * X + 500, columns=list("abcde"))
GROUPS, W = np.arange(300) // 10, np.random.default_rng(0).exponential(size=300)
SPACE = {"model__learning_rate": [0.3]}
QUIET = {"verbose": False, "allow_writing_files": False, "thread_count": 1}
BOOSTERS = {
    "xgboost": lambda **kw: xgboost.XGBClassifier(n_estimators=200, n_jobs=1, **kw),
    "lightgbm": lambda **kw: lightgbm.LGBMClassifier(n_estimators=200, n_jobs=1, verbose=-1, **kw),
    "catboost": lambda **kw: CatBoostClassifier(iterations=200, depth=3, **QUIET, **kw),
}
ROUNDS = {
    "xgboost": lambda model: model.get_booster().num_boosted_rounds(),
    "lightgbm": lambda model: model.booster_.current_iteration(),
    "catboost": lambda model: model.tree_count_,
}
CALLS = []


class Spy(TransformerMixin, BaseEstimator):
    """Notes the rows of each call: the training rows, the stopping rows, the scored rows."""

    def fit(self, X, y):
        return self

    def transform(self, X):
        CALLS.append(X.index.to_numpy())
        return X


def pipeline(booster):
    CALLS.clear()
    scaler = StandardScaler().set_output(transform="pandas")
    return Pipeline([("spy", Spy()), ("scale", scaler), ("model", booster)])


def stop_by_hand(name, train, stop, validation):
    scaler = StandardScaler().set_output(transform="pandas").fit(FRAME.iloc[train])
    A, B, C = (scaler.transform(FRAME.iloc[rows]) for rows in (train, stop, validation))
    if name == "lightgbm":
        settings = {
            "objective": "binary",
            "learning_rate": 0.3,
            "early_stopping_round": 5,
            "verbose": -1,
            "num_threads": 1,
        }
        sets = (
            lightgbm.Dataset(A, Y[train], weight=W[train]),
            lightgbm.Dataset(B, Y[stop], weight=W[stop]),
        )
        booster = lightgbm.train(settings, sets[0], 200, valid_sets=[sets[1]])
        return booster.best_iteration, booster.predict(C)
    model = BOOSTERS[name](early_stopping_rounds=5, learning_rate=0.3)
    if name == "xgboost":
        watch = {"eval_set": [(B, Y[stop])], "sample_weight_eval_set": [W[stop]], "verbose": False}
    else:
        from catboost import Pool

        watch = {"eval_set": Pool(B, Y[stop], weight=W[stop])}
    model.fit(A, Y[train], sample_weight=W[train], **watch)
    best = model.best_iteration if name == "xgboost" else model.best_iteration_
    return best + 1, model.predict_proba(C)[:, 1]


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("where", ["inner", "validation"])
@pytest.mark.parametrize("name", BOOSTERS)
def test_stopping_in_a_pipeline_agrees_with_doing_it_by_hand(name, where, routing):
    with config_context(enable_metadata_routing=routing):
        model = pipeline(BOOSTERS[name](early_stopping_rounds=5))
        objective = ReshufflingObjective(
            model,
            SPACE,
            FRAME,
            Y,
            groups=GROUPS,
            sample_weight=W,
            scoring="neg_log_loss",
            early_stopping=where,
        )
    [trial] = tune(objective, 1).trials
    [(train, validation)], (fitted, stop, scored, *_) = objective.splits(trial), CALLS
    if where == "inner":
        assert sorted([*fitted, *stop]) == train.tolist()
        assert not set(GROUPS[fitted]) & set(GROUPS[stop])
        assert Y[stop].mean() == pytest.approx(Y.mean(), abs=0.12)
    else:
        np.testing.assert_equal((fitted, stop), (train, validation))
    rounds, probabilities = stop_by_hand(name, fitted, stop, scored)
    assert trial.user_attrs["boosting_rounds"] == [rounds]
    assert trial.value == pytest.approx(
        -log_loss(Y[scored], probabilities, sample_weight=W[scored]), rel=1e-5
    )


@pytest.mark.parametrize(
    ("name", "options", "fit_params"),
    [
        *((name, {"early_stopping_rounds": 5}, {}) for name in BOOSTERS),
        ("xgboost", {"callbacks": [xgboost.callback.EarlyStopping(rounds=5)]}, {}),
        ("lightgbm", {}, {"model__callbacks": [lightgbm.early_stopping(5, verbose=False)]}),
        ("catboost", {"use_best_model": True}, {"early_stopping_rounds": 5}),
    ],
)
def test_refit_uses_all_rows_and_the_median_rounds(name, options, fit_params, capsys):
    objective = ReshufflingObjective(
        pipeline(BOOSTERS[name](**options)), SPACE, FRAME, Y, cv=3, fit_params=fit_params
    )
    [trial] = tune(objective, 1).trials
    model = objective.refit(trial)
    assert len(CALLS[-1]) == 300
    assert ROUNDS[name](model[-1]) == statistics.median(trial.user_attrs["boosting_rounds"]) < 100
    assert ROUNDS[name](objective.refit(FixedTrial(trial.params))[-1]) < 100
    assert not capsys.readouterr().out


def test_stopping_and_confirmation_keep_the_order_of_time():
    model = pipeline(BOOSTERS["xgboost"](early_stopping_rounds=5))
    objective = ReshufflingObjective(model, SPACE, FRAME, Y, cv=TimeSeriesSplit(3), reshuffle=False)
    objective.select(tune(objective, 1))
    assert len(CALLS) == 9
    for fold in range(3):
        assert np.concatenate(CALLS[3 * fold : 3 * fold + 3]).tolist() == list(
            range(150 + 75 * fold)
        )


@pytest.mark.filterwarnings("ignore:The column .kind. alone")
def test_catboost_with_categories_and_its_own_learning_rate():
    frame = FRAME.assign(kind=np.where(Y, "a", "b"))
    model = BOOSTERS["catboost"](cat_features=["kind"], early_stopping_rounds=5)
    objective = ReshufflingObjective(model, {"random_strength": [1, 2]}, frame, Y)
    choice = objective.select(tune(objective, 2), confirm_fits=0)
    assert objective.refit(choice, top_k=2).score(frame, Y) == 1
    # Asked for five rounds, CatBoost would choose a rate of 0.5.
    short = objective.refit(type(choice.finalists[0])(0, choice.params, 0, 0, 0, rounds=5))
    assert short.tree_count_ == 5
    assert short.learning_rate_ < 0.2


def test_misspelt_names():
    for name in ("xgboost", "lightgbm"):
        with pytest.warns(UserWarning, match="Did you mean 'max_depth'"):
            ReshufflingObjective(BOOSTERS[name](), {"max_dept": [2]}, X, Y)
    with pytest.raises(ValueError, match="Did you mean 'l2_leaf_reg'"):
        ReshufflingObjective(BOOSTERS["catboost"](), {"l2_leaf": [2]}, X, Y)
    native = ReshufflingObjective(BOOSTERS["xgboost"](), {"eta": [0.0]}, X, Y, scoring="roc_auc")
    assert native(FixedTrial({"eta": 0.0})) == 0.5


@pytest.mark.parametrize("labels", [[1, 2], ["a", "b"]])
@pytest.mark.parametrize("name", ["lightgbm", "catboost"])
def test_other_labels_stop_alike(name, labels):
    def score(y):
        model = pipeline(BOOSTERS[name](early_stopping_rounds=5))
        return tune(
            ReshufflingObjective(model, SPACE, FRAME, y, scoring="neg_log_loss"), 1
        ).best_value

    assert score(np.array(labels)[Y]) == pytest.approx(score(Y))


def test_rows_sorted_by_class_keep_every_class_when_stopping():
    y, model = np.sort(Y), pipeline(BOOSTERS["xgboost"](early_stopping_rounds=5))
    tune(ReshufflingObjective(model, SPACE, FRAME, y, cv=StratifiedKFold(2), reshuffle=False), 1)
    assert all(set(y[rows]) == {0, 1} for rows in CALLS)


def test_interleaved_groups_do_not_break_the_order_of_time():
    model, cv = (
        pipeline(BOOSTERS["xgboost"](early_stopping_rounds=5)),
        [(range(200), range(200, 300))],
    )
    tune(
        ReshufflingObjective(
            model, SPACE, FRAME, Y, cv=cv, reshuffle=False, groups=np.arange(300) % 5
        ),
        1,
    )
    assert CALLS[0].max() < CALLS[1].min()


def test_offsets_reach_the_stopping_rows():
    offset = np.random.default_rng(0).normal(50, 20, 300)
    model = xgboost.XGBRegressor(early_stopping_rounds=5, n_jobs=1)
    objective = ReshufflingObjective(
        model, {"max_depth": [2]}, X, offset + X[:, 0], fit_params={"base_margin": offset}
    )
    assert tune(objective, 1).trials[0].user_attrs["boosting_rounds"][0] > 10


def test_xgboost_never_loses_a_class_by_luck():
    y, model = np.where(GROUPS == 3, 0, Y + 1), xgboost.XGBClassifier(n_estimators=1, n_jobs=1)
    study = tune(ReshufflingObjective(model, {"max_depth": [1]}, X, y, groups=GROUPS), 15)
    assert {trial.state.name for trial in study.trials} == {"COMPLETE"}
    with pytest.raises(ValueError, match="XGBoost.*class 0 has 10 row.* in 1 group"):
        ReshufflingObjective(model, {"max_depth": [1]}, X, y, groups=GROUPS, cv="rotating")
