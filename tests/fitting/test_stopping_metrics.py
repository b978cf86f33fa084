import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, get_scorer, make_scorer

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
    rounds,
    run,
    scored_model,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*(eval_set|valid feature names)")
THREE = np.digitize(TARGET, [-1, 1.5])
SKEWED = {
    "xgboost": {"scale_pos_weight": 30},
    "lightgbm": {"class_weight": {0: 1, 1: 30}},
    "catboost": {"class_weights": [1, 30]},
}
EVERYWHERE = ["roc_auc", "accuracy", "balanced_accuracy", "neg_brier_score"]


def watched_value(model, library):
    """The library's own record of the metric in the best round."""
    if library == "xgboost":
        return model.best_score
    if library == "lightgbm":
        [value] = model.best_score_["valid_0"].values()
        return value
    name = model.get_params()["eval_metric"].partition(":")[0]
    return next(v for k, v in model.best_score_["validation"].items() if k.startswith(name))


@pytest.mark.parametrize("weights", [None, W], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    ("library", "scoring", "y"),
    [
        *((library, scoring, Y) for library in LIBRARIES for scoring in EVERYWHERE),
        *((library, "accuracy", THREE) for library in LIBRARIES),
        *((library, "neg_mean_absolute_error", TARGET) for library in LIBRARIES),
        ("lightgbm", "average_precision", Y),
        ("lightgbm", "balanced_accuracy", THREE),
        ("catboost", "f1", Y),
        ("catboost", "f1_macro", THREE),
        ("catboost", "matthews_corrcoef", THREE),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_watched_metric_is_the_score(library, scoring, y, weights):
    options = SKEWED[library] if y is Y and (weights is None or library != "catboost") else {}
    kind = REGRESSOR if y is TARGET else CLASSIFIER
    model = booster(library, kind, early_stopping_rounds=5, n_estimators=15, **options)
    fitted = scored_model(on_fold(model, y=y, scoring=scoring, sample_weight=weights))
    weight = None if weights is None else W[TEST]
    score = abs(get_scorer(scoring)(fitted, X[TEST], y[TEST], sample_weight=weight))
    if "accuracy" in scoring and library != "catboost":
        score = 1 - score
    if "brier" in scoring and library == "xgboost":
        score **= 0.5
    assert watched_value(fitted, library) == pytest.approx(score, rel=1e-4)


@pytest.mark.parametrize(
    ("library", "scoring"),
    [
        *(
            (lib, f"neg_mean_{law}_deviance")
            for lib in list(LIBRARIES)[:2]
            for law in ("poisson", "gamma")
        ),
        ("xgboost", "neg_mean_absolute_percentage_error"),
        ("xgboost", "roc_auc_ovr_weighted"),
        ("catboost", "neg_median_absolute_error"),
        ("catboost", "f1_weighted"),
    ],
)
def test_the_round_with_the_best_score_is_kept(library, scoring):
    kind, y = (REGRESSOR, 3 + np.tanh(TARGET)) if "neg_" in scoring else (CLASSIFIER, THREE)
    models = (booster(library, kind, n_estimators=n, learning_rate=0.9) for n in range(1, 9))
    model = booster(library, kind, n_estimators=8, learning_rate=0.9, early_stopping_rounds=8)
    scores = [get_scorer(scoring)(m.fit(X[TRAIN], y[TRAIN]), X[TEST], y[TEST]) for m in models]
    assert run(on_fold(model, y=y, scoring=scoring)).value == pytest.approx(max(scores))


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
    assert rounds(run(on_fold(model(), y=Y + 1, scoring="average_precision"))) == by_auc


@pytest.mark.parametrize(("library", "metric"), [("xgboost", "aucpr"), ("catboost", "PRAUC")])
def test_average_precision_elsewhere(library, metric):
    model = by_hand(booster(library, early_stopping_rounds=5, eval_metric=metric), verbose=False)
    trial = run(on_fold(booster(library, early_stopping_rounds=5), scoring="average_precision"))
    assert trial.value == get_scorer("average_precision")(model, X[TEST], Y[TEST])


def test_a_metric_that_never_moves_gives_way_to_the_loss():
    model = booster("lightgbm", early_stopping_round=3, learning_rate=0.02)
    trial = run(on_fold(model, scoring="accuracy"))
    assert rounds(trial) == by_hand(model).best_iteration_ > 10


@pytest.mark.parametrize("weights", ["balanced", {1: 20}])
def test_class_weights_reach_the_stopping_rows(weights):
    model = booster("lightgbm", early_stopping_round=5, class_weight=weights)
    objective = on_fold(model, scoring="neg_log_loss")
    unweighted = by_hand(model).best_iteration_
    weighted = by_hand(model, eval_class_weight=[weights]).best_iteration_
    assert rounds(run(objective)) == weighted != unweighted == rounds(run(objective, format=1))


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
    assert watched_value(scored_model(objective), "catboost") == pytest.approx(run(objective).value)


@pytest.mark.parametrize(
    ("library", "options"),
    [
        ("lightgbm", {"objective": "multiclass", "num_class": 2}),
        ("catboost", {"loss_function": "MultiClass"}),
        ("catboost", {"class_weights": {1: 2, 0: 1}}),
    ],
)
def test_the_loss_stays_where_the_native_metric_would_mean_something_else(library, options):
    model = booster(library, early_stopping_rounds=3, **options)
    scoring = "f1" if library == "catboost" else "accuracy"
    fitted = scored_model(on_fold(model, scoring=scoring))
    assert fitted.best_iteration_ == by_hand(model).best_iteration_


@pytest.mark.parametrize("container", [list, lambda values: pd.Series(values, range(600, 0, -1))])
@pytest.mark.parametrize("library", LIBRARIES)
def test_any_container_stops_alike(library, container):
    model = booster(library, early_stopping_rounds=2, n_estimators=8)
    plain, other = (
        run(on_fold(model, y=wrap(Y), sample_weight=wrap(W), scoring="balanced_accuracy")).value
        for wrap in (np.asarray, container)
    )
    assert plain == other
