import functools
import pickle

import numpy as np
import optuna
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.compose import TransformedTargetRegressor
from sklearn.metrics import average_precision_score, get_scorer, make_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from optuna_reshuffle import ReshufflingObjective
from tests.fitting.folds import (
    CLASSIFIER,
    LIBRARIES,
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
from tests.helpers import tune

pytestmark = pytest.mark.filterwarnings("ignore:.*(eval_set|valid feature names)")
THREE = np.digitize(TARGET, [-1, 1.5])
SKEWED = {
    "xgboost": {"scale_pos_weight": 30},
    "lightgbm": {"class_weight": {0: 1, 1: 30}},
    "catboost": {"class_weights": [1, 30]},
}
EVERYWHERE = ["roc_auc", "accuracy", "balanced_accuracy", "neg_brier_score", "neg_log_loss"]
TARGETS = {"two": Y, "three": THREE, "numbers": TARGET, "positive": 3 + np.tanh(TARGET)}


def watched_value(objective, library):
    """The scored model, and the library's own record of the metric in its best round."""
    result = result_of(objective)
    model = result.fitted[0]
    *_, by_metric = model.evals_result_.values()
    name = model.get_params()["eval_metric"].partition(":")[0] if library == "catboost" else ""
    return model, next(v for k, v in by_metric.items() if k.startswith(name))[result.rounds - 1]


@pytest.mark.parametrize("weights", [None, W], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    ("library", "scoring", "y"),
    [
        *((library, scoring, Y) for library in LIBRARIES for scoring in EVERYWHERE),
        *((library, name, THREE) for library in LIBRARIES for name in ("accuracy", "neg_log_loss")),
        *((library, "neg_mean_absolute_error", TARGET) for library in LIBRARIES),
        ("lightgbm", "average_precision", Y),
        ("lightgbm", "balanced_accuracy", THREE),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_watched_metric_is_the_score(library, scoring, y, weights):
    options = SKEWED[library] if y is Y and (weights is None or library != "catboost") else {}
    kind = REGRESSOR if y is TARGET else CLASSIFIER
    model = booster(library, kind, early_stopping_rounds=5, n_estimators=15, **options)
    objective = on_fold(model, y=y, scoring=scoring, sample_weight=weights)
    fitted, watched = watched_value(objective, library)
    weight = None if weights is None else W[TEST]
    score = abs(get_scorer(scoring)(fitted, X[TEST], y[TEST], sample_weight=weight))
    if "accuracy" in scoring and library != "catboost":
        score = 1 - score
    if "brier" in scoring and library == "xgboost":
        score **= 0.5
    assert watched == pytest.approx(score, rel=1e-4)


def weighted_booster(library, target, **options):
    kind = CLASSIFIER if target in ("two", "three") else REGRESSOR
    skew = SKEWED[library] if target == "two" else {}
    return booster(library, kind, learning_rate=0.9, **skew, **options)


@functools.cache
def models_by_rounds(library, target):
    models = (weighted_booster(library, target, n_estimators=n) for n in range(1, 9))
    return [m.fit(X[TRAIN], TARGETS[target][TRAIN], sample_weight=W[TRAIN]) for m in models]


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize(
    ("scoring", "target"),
    [
        *((name, "two") for name in ("average_precision", "f1", "neg_log_loss")),
        *((name, "three") for name in ("f1_macro", "roc_auc_ovr_weighted")),
        *((name, "numbers") for name in ("r2", "neg_median_absolute_error")),
        ("neg_mean_poisson_deviance", "positive"),
        ("neg_mean_gamma_deviance", "positive"),
        ("neg_mean_absolute_percentage_error", "positive"),
    ],
)
def test_the_round_with_the_best_score_is_kept(library, scoring, target):
    y, scorer = TARGETS[target], get_scorer(scoring)
    models = models_by_rounds(library, target)
    scores = [scorer(model, X[TEST], y[TEST], sample_weight=W[TEST]) for model in models]
    model = weighted_booster(library, target, n_estimators=8, early_stopping_rounds=8)
    trial = run(on_fold(model, y=y, scoring=scoring, sample_weight=W))
    assert trial.value == pytest.approx(max(scores)) == scores[rounds(trial) - 1]


def test_weights_that_the_scorer_does_not_get_do_not_weigh_the_rounds():
    model = make_pipeline(
        weighted_booster("xgboost", "two", n_estimators=8, early_stopping_rounds=8)
    )
    weights = {"xgbclassifier__sample_weight": W}
    scores = [
        get_scorer("roc_auc")(m, X[TEST], Y[TEST]) for m in models_by_rounds("xgboost", "two")
    ]
    assert run(on_fold(model, scoring="roc_auc", fit_params=weights)).value == max(scores)


def lopsided(y, predicted):
    weights = np.where(y > predicted, 9.0, 1.0)
    return weights * (predicted - y), weights


def lopsided_score(model, X, y):
    gradient, weights = lopsided(y, model.predict(X))
    return -np.mean(gradient**2 / weights)


@pytest.mark.parametrize("metric", [None, "l2", "None"])
def test_auto_follows_the_scorer_of_a_custom_objective(metric):
    y = X[:, 0] + np.random.default_rng(0).normal(size=600)
    model = LGBMRegressor(objective=lopsided, metric=metric, n_jobs=1, verbose=-1)
    options = {"cv": [(TRAIN, TEST)], "reshuffle": False, "early_stopping": "validation"}
    objective = ReshufflingObjective(model, "auto", X, y, scoring=lopsided_score, **options)
    study = tune(objective, 0)
    study.enqueue_trial({"learning_rate": 0.05, "num_leaves": 4, "min_child_samples": 20})
    study.optimize(objective, n_trials=1)
    model.set_params(**study.best_params | {"early_stopping_round": 0, "n_estimators": 300})
    model.fit(X[TRAIN], y[TRAIN])
    errors = [y[TEST] - model.predict(X[TEST], num_iteration=n) for n in range(5, 301, 5)]
    best = max(-np.mean(np.where(error > 0, 9, 1) * error**2) for error in errors)
    assert study.best_value == pytest.approx(best, rel=0.04)


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_metric_on_the_booster_wins_only_where_the_user_switched_stopping_on(library):
    others = {"xgboost": {"eval_metric": "auc"}, "lightgbm": {"metrics": "auc"}}
    own = others.get(library, {"eval_metric": "AUC"})

    def found(**options):
        model = booster(library, **options)
        objective = ReshufflingObjective(model, "auto", X, Y, scoring="neg_log_loss")
        study = tune(objective, 0, sampler=optuna.samplers.RandomSampler(1))
        study.enqueue_trial({"learning_rate": 0.2, "min_child_samples": 20})
        study.optimize(objective, n_trials=1)
        return study.best_value

    assert found(**own) == found() != found(**own, early_stopping_rounds=30)


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_scorer_that_gains_late_is_followed_through_a_wrapper(library):
    def near_a_late_round(model, X, y):
        return -np.abs(model.predict(X) - wanted).mean()

    def wrapped(**options):
        inner = make_pipeline(StandardScaler(), booster(library, REGRESSOR, **options))
        return TransformedTargetRegressor(inner, func=np.arcsinh, inverse_func=np.sinh)

    wanted = (
        wrapped(n_estimators=22, learning_rate=0.7).fit(X[TRAIN], TARGET[TRAIN]).predict(X[TEST])
    )
    model = wrapped(early_stopping_rounds=5, learning_rate=0.7)
    objective = on_fold(model, y=TARGET, scoring=near_a_late_round)
    fitted = pickle.dumps(scored_model(objective))
    assert b"optuna_reshuffle" not in fitted
    np.testing.assert_allclose(pickle.loads(fitted).predict(X[TEST]), wanted, atol=1e-5)


def test_a_scorer_that_fails_on_the_stopping_rows_gives_way_to_the_loss():
    def needs_many(model, X, y):
        return model.score(X, y) if len(y) > 90 else np.nan

    model, inner = booster("lightgbm", early_stopping_round=3), {"early_stopping": "inner"}
    by_loss = rounds(run(on_fold(model, scoring="neg_log_loss", **inner)))
    assert rounds(run(on_fold(model, scoring=needs_many, **inner))) == by_loss


@pytest.mark.parametrize("scoring", ["neg_log_loss", "accuracy", "f1"])
def test_a_booster_that_is_cut_off_keeps_its_best_round_and_replays(scoring):
    model = LGBMClassifier(n_estimators=500, early_stopping_round=400, n_jobs=1, verbose=-1)
    objective = on_fold(model, scoring=scoring)
    cut = result_of(objective, boosting_seconds=0)
    again = result_of(objective, cut_off=cut.cut_off)
    assert (cut.cut_off, cut.rounds, cut.score) == (35, again.rounds, again.score)
    if scoring == "neg_log_loss":
        losses = by_hand(model.set_params(n_estimators=35)).evals_result_["valid_0"]
        assert cut.rounds == np.argmin(losses["binary_logloss"]) + 1 < 35
        assert result_of(objective, format=2, cut_off=35).rounds == 35


def by_hand(model, **arguments):
    return model.fit(X[TRAIN], Y[TRAIN], eval_set=[(X[TEST], Y[TEST])], **arguments)


def test_a_rare_class_stops_by_average_precision_unless_told_otherwise():
    def model(**options):
        return booster("lightgbm", early_stopping_round=10, scale_pos_weight=30, **options)

    by_loss = by_hand(model()).best_iteration_
    by_score = by_hand(model(metric="average_precision")).best_iteration_
    assert by_loss != by_score
    made = make_scorer(average_precision_score, response_method="predict_proba")
    several = {"scoring": ["accuracy", "average_precision"], "metric": "average_precision"}
    for options in ({"scoring": made}, several):
        assert rounds(run(on_fold(model(), **options))) == by_score
    objective = on_fold(model(), scoring="average_precision")
    assert rounds(run(objective, format=1)) == by_loss
    assert "metric" not in objective.refit(run(objective)).get_params()
    assert rounds(run(on_fold(model(metric="binary_logloss"), scoring=made))) == by_loss
    # The scorer's positive class is the label 1, which here is LightGBM's negative one.
    by_auc = rounds(run(on_fold(model(), y=Y + 1, scoring="roc_auc")))
    other = on_fold(model(), y=Y + 1, scoring="average_precision")
    assert rounds(run(other, format=2)) == by_auc
    assert not scored_model(other).evals_result_


@pytest.mark.parametrize("scoring", ["accuracy", "f1"])
@pytest.mark.parametrize("library", LIBRARIES)
def test_labels_that_do_not_change_at_first_do_not_end_training(library, scoring):
    model = booster(library, n_estimators=100, early_stopping_rounds=2, learning_rate=0.05)
    fitted = scored_model(on_fold(model, scoring=scoring))
    assert fitted.score(X[TEST], Y[TEST]) > np.mean(Y[TEST] == 0) + 0.02


@pytest.mark.parametrize("weights", ["balanced", {1: 20}])
def test_class_weights_reach_the_stopping_rows_only_in_the_second_format(weights):
    model = booster("lightgbm", early_stopping_round=5, class_weight=weights)
    objective = on_fold(model, scoring="neg_log_loss")
    unweighted = by_hand(model).best_iteration_
    weighted = by_hand(model, eval_class_weight=[weights]).best_iteration_
    assert [rounds(run(objective, format)) for format in (1, 2, 3)] == [
        unweighted,
        weighted,
        unweighted,
    ]
    assert weighted != unweighted


@pytest.mark.parametrize(
    ("options", "weights"),
    [
        ({"scale_pos_weight": 1}, None),
        ({"class_weights": [1, 1]}, None),
        ({"auto_class_weights": "Balanced"}, None),
        ({"auto_class_weights": "None"}, None),
        ({}, np.ones(600)),
    ],
)
def test_catboost_with_weights_that_may_be_none(options, weights):
    model = booster("catboost", early_stopping_rounds=3, n_estimators=8, **options)
    objective = on_fold(model, scoring="roc_auc", sample_weight=weights)
    assert watched_value(objective, "catboost")[1] == pytest.approx(run(objective).value)


@pytest.mark.parametrize(
    ("library", "options"),
    [
        ("lightgbm", {"objective": "multiclass", "num_class": 2}),
        ("catboost", {"loss_function": "MultiClass"}),
        ("catboost", {"class_weights": {1: 2, 0: 1}}),
    ],
)
def test_no_native_metric_is_used_where_it_would_mean_something_else(library, options):
    model = booster(library, early_stopping_rounds=3, **options)
    objective = on_fold(model, scoring="f1" if library == "catboost" else "accuracy")
    assert not any("valid" in rows for rows in scored_model(objective).evals_result_)
    assert rounds(run(objective, format=2)) == by_hand(model).best_iteration_ + (
        library == "catboost"
    )


@pytest.mark.parametrize("container", [list, lambda values: pd.Series(values, range(600, 0, -1))])
@pytest.mark.parametrize("library", LIBRARIES)
def test_any_container_stops_alike(library, container):
    model = booster(library, early_stopping_rounds=2, n_estimators=8)
    plain, other = (
        run(on_fold(model, y=wrap(Y), sample_weight=wrap(W), scoring="balanced_accuracy")).value
        for wrap in (np.asarray, container)
    )
    assert plain == other
