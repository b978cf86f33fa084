"""With default settings, scores can be believed and results can be used."""

import datetime
import decimal
import pickle
import re

import numpy as np
import optuna
import pandas as pd
import polars as pl
import pytest
from catboost import CatBoostClassifier
from scipy.stats import loguniform
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer, make_classification
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import fbeta_score, log_loss, make_scorer, mean_pinball_loss
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier, XGBRegressor

from optuna_reshuffle import ReshufflingObjective, ReshufflingSearchCV, select
from tests.helpers import C_SPACE, X_SPACE, Bowl, luck, tune

CANCER = load_breast_cancer(return_X_y=True)
X, Y = make_classification(500, 6, n_informative=4, weights=[0.9], flip_y=0.03, random_state=0)


def fit(estimator, space, X=X, y=Y, fit_params=(), **options):
    search = ReshufflingSearchCV(estimator, space, **{"n_trials": 6, "random_state": 0} | options)
    return search.fit(X, y, **dict(fit_params))


def test_trials_and_ensemble_weigh_rows_alike():
    model = CatBoostClassifier(iterations=20, verbose=False, allow_writing_files=False)
    weights = {"sample_weight": np.where(Y == 1, 0.01, 1)}
    search = fit(
        model.set_params(thread_count=1), {"depth": [2, 3]}, X, Y, weights, ensemble_size=4
    )
    assert search.cv_results_["mean_test_score"] == pytest.approx(search.best_score_, abs=0.005)


def test_an_ensemble_is_judged_by_its_members_own_score():
    class Recalling(LogisticRegression):
        def score(self, X, y):
            return self.predict(X)[y == 1].mean()

    own, named = (fit(Recalling(), C_SPACE, ensemble_size=4, scoring=s) for s in (None, "recall"))
    assert own.best_score_ == pytest.approx(named.best_score_)


def test_log_loss_of_single_precision_members_is_the_models_own():
    model = XGBClassifier(n_estimators=300, reg_lambda=0, min_child_weight=0, n_jobs=1)
    search = fit(
        model, {"learning_rate": [1.0]}, n_trials=1, scoring="neg_log_loss", ensemble_size=1
    )
    rows, predictions = search.ensemble_.oob_rows, search.ensemble_.oob_predictions
    assert search.best_score_ == pytest.approx(-log_loss(Y[rows], predictions))


FAMILIES = [
    {"model": [RandomForestClassifier(10)], "model__max_depth": [2, 4, 8]},
    {"model": [SVC()], "model__C": loguniform(0.1, 10)},
    {"model": [KNeighborsClassifier()], "model__n_neighbors": [3, 9]},
    {"model": [GaussianNB()]},
]
PIPELINE = Pipeline([("scale", StandardScaler()), ("model", SVC())])


@pytest.mark.parametrize("options", [{}, {"time_budget": 600}])
def test_every_branch_is_tried_early(options):
    search = fit(PIPELINE, FAMILIES, *CANCER, n_trials=12, confirm_fits=0, **options)
    assert {trial.params["space_index"] for trial in search.trials_} == {0, 1, 2, 3}


def test_a_branch_that_was_not_tried_is_named():
    search = fit(PIPELINE, FAMILIES, *CANCER, n_trials=3, confirm_fits=0, time_budget=600)
    assert "No trial of space[3] (GaussianNB) finished" in " ".join(search.selection_.notes)


@pytest.mark.parametrize("seed", range(8))
def test_no_error_is_below_the_sampling_error_of_the_rows(seed):
    model, space = make_pipeline(StandardScaler(), SVC()), {"svc__C": loguniform(0.1, 10)}
    choice = fit(model, space, *CANCER, n_trials=8, confirm_fits=15, random_state=seed).selection_
    assert choice.std_error >= np.sqrt(choice.score * (1 - choice.score) / 569) - 1e-12


@pytest.mark.parametrize(("jitter", "growth"), [(0, 0), (0.2, 0), (0, 1)])
def test_steps_that_repeat_one_value_are_not_taken_for_folds(jitter, growth):
    def score(seed):
        rng = np.random.default_rng(seed)

        def objective(trial):
            trial.suggest_float("x", 0, 1)
            level = rng.normal()
            for step in range(3):
                trial.report(
                    value := level * ((step + 1) / 3) ** growth + jitter * rng.normal(), step
                )
                if trial.should_prune():
                    raise optuna.TrialPruned
            return value

        study = tune(objective, 40)
        seen = np.mean([trial.intermediate_values[0] for trial in study.trials])
        return select(study).score - 3**growth * seen

    assert np.mean([score(seed) for seed in range(15)]) < 0.1


@pytest.mark.parametrize("options", [{}, {"ensemble_size": 3}])
def test_a_result_says_when_it_is_no_better_than_a_constant(options):
    noise = np.random.default_rng(0).permutation(Y)
    search = fit(LogisticRegression(), C_SPACE, y=noise, **options)
    printed = " ".join(repr(getattr(search, "ensemble_", search.selection_)).split())
    assert re.search("no better than a constant.*try scoring=", printed)
    assert "no better" not in repr(fit(GaussianNB(), lambda trial: {}, *CANCER).selection_)


@pytest.mark.parametrize(
    "scoring", ["f1", make_scorer(fbeta_score, beta=2), "neg_mean_absolute_error"]
)
def test_the_constant_is_the_one_that_suits_the_scorer(scoring):
    model, y = DummyClassifier(strategy="constant", constant=1), Y
    if "absolute" in str(scoring):
        model, y = DummyRegressor(strategy="median"), np.exp(X[:, 0])
    assert "constant" in repr(fit(model, lambda trial: {}, y=y, scoring=scoring).selection_)


def test_out_of_bag_margins_are_on_the_models_scale():
    search = fit(SVC(), C_SPACE, scoring="roc_auc", ensemble_size=5, n_trials=10)
    margins, own = search.ensemble_.oob_predictions, search.decision_function(X)
    assert margins.mean() == pytest.approx(own.mean(), abs=0.15 * own.std())
    assert np.mean(margins > 0) < 0.15


@pytest.mark.parametrize("other", [{"n_iter": 3}, {"space": None, "param_grid": {"x": [0, 1]}}])
def test_fifty_trials_conflict_as_any_other_number_does(other):
    with pytest.raises(ValueError, match="n_iter"):
        ReshufflingSearchCV(Bowl(), X_SPACE, n_trials=50).set_params(**other).fit(*luck())


def test_a_search_of_the_last_release_with_n_iter_still_fits():
    state = ReshufflingSearchCV(Bowl(), X_SPACE, n_trials=50, n_iter=3).__getstate__()
    old = object.__new__(ReshufflingSearchCV)
    old.__setstate__({key: value for key, value in state.items() if key != "format"})
    assert len(pickle.loads(pickle.dumps(old)).fit(*luck()).trials_) == 3


DAYS = np.arange(40).astype("m8[D]")
PANDAS = {
    **{unit: DAYS.astype(f"m8[{unit}]") for unit in ("s", "ms", "us", "ns")},
    "zoned": pd.date_range("2020", periods=40, tz="Asia/Tokyo"),
    "period": pd.period_range("2020", periods=40, freq="M"),
    "interval": pd.interval_range(0, 40),
    "category of durations": pd.Categorical(DAYS.astype("m8[us]")),
    "nullable": pd.array([None, *range(39)], "Int64"),
    "sparse": pd.arrays.SparseArray(np.arange(40) % 2),
    "complex": np.arange(40) * 1j,
    "huge": [10**400 + i for i in range(40)],
    "objects": [{"a": {i}} if i % 2 else bytes(i) for i in range(40)],
    "gaps": np.where(np.arange(40) % 2, DAYS.astype("m8[us]"), np.timedelta64("NaT")),
}
POLARS = {
    "duration": [datetime.timedelta(i) if i else None for i in range(40)],
    "time": [datetime.time(1, i) for i in range(40)],
    "date": [datetime.date(2000 + i, 1, 1) for i in range(40)],
    "decimal": [decimal.Decimal(i) / 10 for i in range(40)],
    "list": [[datetime.timedelta(i)] * (i % 3) for i in range(40)],
    "struct": [{"a": i, "b": str(i)} for i in range(40)],
    "array": pl.Series([[i, 2] for i in range(40)], dtype=pl.Array(pl.Int8, 2)),
    "binary": [bytes(i) for i in range(40)],
    "enum": pl.Series(["a", "b"] * 20, dtype=pl.Enum(["a", "b"])),
    "null": [None] * 40,
}


@pytest.mark.parametrize("name", [*PANDAS, *POLARS])
def test_any_column_can_be_passed_by(name):
    frame = pd.DataFrame if name in PANDAS else pl.DataFrame
    column = (PANDAS | POLARS)[name]
    table = frame(
        {"x": X[:40, 0], "other": pd.Series(column, dtype=object) if name == "huge" else column}
    )
    model = make_pipeline(make_column_transformer(("passthrough", [0])), Ridge())
    scores = [
        fit(model, {"ridge__alpha": [1.0]}, own, X[:40, 1], n_trials=1, confirm_fits=0).best_score_
        for own in (table, table[["x"]])
    ]
    assert scores[0] == scores[1]


def test_several_quantiles_are_averaged_one_by_one():
    levels = [0.1, 0.5, 0.9]

    def pinball(model, X, y):
        columns = zip(model.predict(X).T, levels, strict=True)
        return -sum(mean_pinball_loss(y, column, alpha=level) for column, level in columns)

    options = {"objective": "reg:quantileerror", "quantile_alpha": levels, "n_estimators": 10}
    model = XGBRegressor(n_jobs=1, **options)
    search = fit(model, {"max_depth": [2, 3]}, X[:, 1:], X[:, 0], scoring=pinball, ensemble_size=4)
    models, members = search.best_estimator_.estimators_, search.ensemble_.members
    by_hand = sum(m.weight * own.predict(X[:, 1:]) for m, own in zip(members, models, strict=True))
    assert search.predict(X[:, 1:]) == pytest.approx(by_hand, abs=1e-5)
    assert search.ensemble_.oob_predictions.shape[1] == 3


def test_a_scorer_that_suits_no_average_is_refused_after_the_first_trial():
    search = ReshufflingSearchCV(
        DecisionTreeClassifier(),
        {"max_depth": [2, 3]},
        scoring=lambda model, X, y: -model.get_n_leaves(),
        ensemble_size=3,
        random_state=0,
    )
    with pytest.raises(ValueError, match="no attribute 'get_n_leaves'"):
        search.fit(X, Y)
    assert len(search.study_.trials) == 1


@pytest.mark.parametrize("average", [{"ensemble_size": 4}, {"top_k": 2, "confirm_fits": 10}])
@pytest.mark.parametrize(
    ("model", "name", "scoring"),
    [
        (LogisticRegression(), "C", "neg_log_loss"),
        (SVC(), "C", "roc_auc"),
        (FixedThresholdClassifier(LogisticRegression(), threshold=0.2), "estimator__C", "f1"),
    ],
)
def test_an_average_takes_frames_as_one_model_does(model, name, scoring, average):
    frame = pd.DataFrame(X, columns=list("abcdef"))
    with config_context(transform_output="pandas"):
        search = fit(model, {name: loguniform(0.01, 1)}, frame, scoring=scoring, **average)
        labels = search.predict(frame)
    assert np.array_equal(labels, search.predict(frame))
    assert (list(search.feature_names_in_), search.n_features_in_) == (list("abcdef"), 6)


@pytest.mark.parametrize(
    ("options", "confirms"), [({}, False), ({"confirm_fits": 10}, True), ({"baseline": True}, True)]
)
def test_an_ensemble_spends_no_confirmation_fits_unless_asked(options, confirms):
    search = fit(LogisticRegression(), C_SPACE, ensemble_size=3, **options)
    assert bool(search.selection_.n_fits) == confirms


def test_a_time_budget_alone_decides_the_number_of_trials():
    def stop(study, trial):
        if trial.number == 54:
            study.stop()

    options = {"callbacks": [stop], "confirm_fits": 0, "sampler": optuna.samplers.RandomSampler(0)}
    for extra, count in ({"time_budget": 600}, 55), ({"time_budget": 600, "n_trials": 50}, 50):
        search = ReshufflingSearchCV(Bowl(), X_SPACE, random_state=0, **options, **extra)
        assert len(search.fit(*luck()).trials_) == count


def test_a_printed_result_gives_one_score():
    objective = ReshufflingObjective(
        GaussianNB(), {"var_smoothing": loguniform(1e-9, 1e-6)}, *CANCER
    )
    study = tune(objective, 8)
    for result in objective.select(study, confirm_fits=10), objective.ensemble(study):
        for text in repr(result), result._repr_html_():
            [shown] = re.findall(r"0\.9\d+", text)
            assert float(shown) == pytest.approx(result.score, abs=5e-4)


def test_the_progress_bar_shows_only_the_score_of_the_model_that_predicts(capsys):
    search = fit(LogisticRegression(), C_SPACE, scoring="roc_auc", ensemble_size=3, verbose=1)
    [shown] = set(re.findall(r"estimate: AUC ([\d.]+)", capsys.readouterr().err))
    assert float(shown) == pytest.approx(search.best_score_, abs=search.ensemble_.std_error / 4)
