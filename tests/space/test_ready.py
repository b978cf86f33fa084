import hashlib
import textwrap

import numpy as np
import optuna
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from optuna.distributions import BaseDistribution
from optuna.search_space import intersection_search_space
from optuna.trial import FixedTrial
from sklearn import ensemble, linear_model, svm
from sklearn.base import is_classifier
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier, XGBRegressor, XGBRFRegressor
from xgboost.callback import EarlyStopping

from optuna_reshuffle import GPEISampler, ReshufflingObjective, ReshufflingSearchCV, default_space
from optuna_reshuffle._run import problem
from optuna_reshuffle._space import ready
from optuna_reshuffle._space.adapt import DataFacts
from optuna_reshuffle._space.ready import ReadySpace
from tests.helpers import states, tune

QUIET = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
ESTIMATORS = [
    XGBClassifier(n_jobs=1),
    XGBRegressor(n_jobs=1, booster="gblinear"),
    XGBRegressor(n_jobs=1, booster="dart", n_estimators=3, grow_policy="lossguide", eta=0.1),
    XGBRFRegressor(n_jobs=1, n_estimators=3),
    LGBMClassifier(n_jobs=1, verbose=-1),
    LGBMRegressor(n_jobs=1, verbose=-1, boosting_type="dart", data_sample_strategy="goss"),
    CatBoostClassifier(**QUIET, border_count=4),
    CatBoostRegressor(**QUIET, n_estimators=3, max_depth=2, reg_lambda=1, od_wait=2),
    ensemble.HistGradientBoostingClassifier(),
    ensemble.HistGradientBoostingRegressor(early_stopping=False),
    ensemble.RandomForestClassifier(3),
    ensemble.ExtraTreesRegressor(3),
    svm.SVC(),
    svm.SVR(kernel="poly"),
    svm.NuSVC(kernel="sigmoid"),
    svm.LinearSVC(),
    svm.LinearSVR(),
    linear_model.LogisticRegression(),
    linear_model.RidgeClassifier(),
    linear_model.Lasso(),
    linear_model.ElasticNet(),
    linear_model.SGDClassifier(penalty="elasticnet"),
    KNeighborsClassifier(),
    KNeighborsRegressor(metric="cosine"),
    MLPClassifier(tol=0.1),
    MLPRegressor(solver="lbfgs", tol=0.1),
]


def test_released_versions_never_change():
    def contents(version):
        # Stored studies depend on these. To change a range, add a version.
        found = [ready._ranges(estimator, version, DataFacts()) for estimator in ESTIMATORS]
        return [
            [
                (name, sorted(vars(v).items()) if isinstance(v, BaseDistribution) else v, cheap)
                for name, (v, cheap) in space.items()
            ]
            for space in found
        ]

    digests = {
        v: hashlib.sha256(repr(contents(v)).encode()).hexdigest()[:16] for v in ready.VERSIONS
    }
    assert digests == {1: "6741b00025c53b77", 2: "3d49ca734e7ee6a1"}


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda e: type(e).__name__)
def test_every_space_fits_from_its_cheap_start(binary, estimator):
    X, y = binary[0], binary[1] if is_classifier(estimator) else binary[0][:, 0] + binary[1]
    objective, cheap = ReshufflingObjective(estimator, "auto", X, y), ReadySpace(estimator).cheap
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.RandomSampler(0))
    study.enqueue_trial(dict(cheap))
    study.optimize(objective, n_trials=1 if cheap else 2)
    trial = study.trials[-1]
    assert trial.state.name == "COMPLETE"
    assert cheap.items() <= trial.params.items()
    assert trial.params.keys() - {"max_samples"} == default_space(estimator).keys()
    if any(name.startswith("early_stopping_round") for name in trial.params):
        assert trial.user_attrs["boosting_rounds"][0] < 2000


class MySVC(svm.SVC):
    pass


@pytest.mark.parametrize(
    ("estimator", "present", "absent"),
    [
        (MySVC(kernel="linear"), "C", "gamma degree coef0 epsilon"),
        (make_pipeline(StandardScaler(), Pipeline([("m", svm.SVC())])), "pipeline__m__C", "C"),
        (ensemble.ExtraTreesClassifier(), "criterion", "max_samples"),
        (linear_model.LogisticRegression(max_iter=7), "C", "l1_ratio max_iter"),
        (linear_model.LogisticRegression(penalty="elasticnet"), "l1_ratio", "penalty"),
        (XGBClassifier(eta=0.1), "eta early_stopping_rounds", "learning_rate"),
        (XGBClassifier(n_estimators=9, early_stopping_rounds=2), "max_depth", "n_estimators"),
        (LGBMClassifier(sub_feature=0.5), "feature_fraction", "colsample_bytree"),
        (LGBMClassifier(num_trees=9, n_iter_no_change=2), "", "n_estimators early_stopping_round"),
        (CatBoostClassifier(max_depth=3, od_wait=2), "max_depth", "depth early_stopping_rounds"),
    ],
)
def test_spaces_follow_the_configuration(estimator, present, absent):
    names = default_space(estimator).keys()
    assert names >= set(present.split())
    assert not names & set(absent.split())


@pytest.mark.parametrize("name", ["RandomSampler", "TPESampler", "NSGAIISampler", "ours"])
def test_the_first_trial_is_the_estimator_as_given(binary, name):
    sampler = (
        GPEISampler(n_startup_trials=2) if name == "ours" else getattr(optuna.samplers, name)()
    )
    model = svm.SVC(C=1e-5)  # outside the range
    objective = ReshufflingObjective(model, "auto", *binary, scoring="roc_auc")
    study = tune(objective, 4, sampler=sampler)
    first = study.trials[0]
    assert states(study) == ["COMPLETE"] * 4
    [oracle] = cross_val_score(model, *binary, cv=objective.splits(first), scoring="roc_auc")
    assert first.value == objective(first) == oracle
    assert objective.refit(first).C == 1e-5
    assert all(trial.params["C"] == objective.refit(trial).C for trial in study.trials[1:])
    if name == "NSGAIISampler":  # it models only what all trials share
        assert intersection_search_space(study.trials).keys() == {"C", "gamma"}
    else:
        assert first.params == {}


def test_the_estimator_as_given_can_win(binary):
    def prefers_it(model, X, y):
        return model.score(X, y) + (model.gamma == "scale")

    options = {"n_trials": 6, "confirm_fits": 10, "scoring": prefers_it, "random_state": 0}
    search = ReshufflingSearchCV(svm.SVC(), "auto", **options).fit(*binary)
    assert (search.best_index_, search.best_params_) == (0, {})
    assert search.best_estimator_.gamma == "scale"


def test_enqueued_trials_come_first_and_an_edited_space_goes_on(binary):
    objective = ReshufflingObjective(svm.SVC(), "auto", *binary)
    study = tune(objective, 0)
    study.enqueue_trial({"C": 2.0})
    study.optimize(objective, n_trials=3)
    assert [len(trial.params) for trial in study.trials] == [2, 0, 2]
    edited = ReshufflingObjective(svm.SVC(), default_space(svm.SVC()), *binary)
    assert edited(study.trials[1]) == study.trials[1].value
    with pytest.raises(ValueError, match="'C' is not found"):
        objective(FixedTrial({"gamma": 0.1}))


def test_a_study_goes_on_with_its_own_version(binary, monkeypatch):
    def objective():
        return ReshufflingObjective(svm.SVC(), "auto", *binary, sample_weight=1000)

    with monkeypatch.context() as released:
        released.setattr(ready, "VERSIONS", (1,))
        old = tune(objective(), 2)
    later = objective()
    new = tune(later, 2)
    old.optimize(later, n_trials=1)
    assert [study.trials[-1].distributions["C"].high for study in (old, new)] == [1000, 1]
    for module in (ready, problem):
        monkeypatch.setattr(module, "VERSIONS", (1,))
    with pytest.raises(ValueError, match="space version"):
        objective().select(new)


def test_unchanged_ranges_keep_their_version(binary):
    for model in (svm.SVC(), ensemble.RandomForestClassifier(2), LGBMClassifier(verbose=-1)):
        study = tune(ReshufflingObjective(model, "auto", *binary), 1)
        assert study.user_attrs["reshuffle_setup"]["space version"] == 1


def drawn(model, X, y, n_trials=3, **options):
    objective = ReshufflingObjective(model, "auto", X, y, **options)
    return objective, tune(objective, n_trials, sampler=optuna.samplers.RandomSampler(0))


@pytest.mark.parametrize(
    "model",
    [
        ensemble.RandomForestClassifier(3),
        XGBClassifier(n_jobs=1, n_estimators=10),
        LGBMClassifier(n_jobs=1, n_estimators=10, verbose=-1),
        CatBoostClassifier(**QUIET, iterations=5, border_count=4, bootstrap_type="No"),
        svm.SVC(),
        linear_model.LogisticRegression(tol=1e-8),
        linear_model.RidgeClassifier(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_the_scale_of_the_weights_does_not_matter(binary, model):
    weights = np.random.default_rng(0).exponential(size=len(binary[1]))
    small, large = (
        [t.value for t in drawn(model, *binary, sample_weight=w, scoring="roc_auc")[1].trials[1:]]
        for w in (weights / 256, weights * 512)
    )
    assert small == pytest.approx(large, abs=2e-3)
    assert max(small) > 0.6


@pytest.mark.parametrize(
    ("model", "rows", "rare"),
    [
        (ensemble.HistGradientBoostingClassifier(max_iter=5), 100, 1),
        (svm.NuSVC(), 100, 10),
        (KNeighborsClassifier(), 6, 3),
        (KNeighborsClassifier(), 25, 10),
        (LGBMClassifier(n_jobs=1, verbose=-1, metric="None"), 100, 40),
        (LGBMClassifier(n_jobs=1, verbose=-1, boosting_type="rf"), 100, 40),
    ],
    ids=lambda value: type(value).__name__,
)
def test_every_point_can_be_fitted(binary, model, rows, rare):
    X, y = binary[0][:rows], (np.arange(rows) < rare).astype(int)
    options = {"n_trials": 6, "confirm_fits": 0, "random_state": 0, "error_score": "raise"}
    search = ReshufflingSearchCV(model, "auto", cv="holdout", **options).fit(X, y)
    assert "FAIL" not in states(search.study_)


@pytest.mark.parametrize(
    "model",
    [
        XGBClassifier(early_stopping_rounds=0),
        XGBClassifier(rate_drop=0.1),
        LGBMClassifier(early_stopping_round=0),
        CatBoostClassifier(od_pval=0),
        CatBoostClassifier(od_type="IncToDec"),
        ensemble.HistGradientBoostingClassifier(),
    ],
)
def test_rounds_are_searched_where_nothing_stops(model):
    space = default_space(model)
    [name] = space.keys() & {"n_estimators", "iterations", "max_iter"}
    assert (space[name].low, space[name].high) == (20, 500)
    assert "early_stopping_rounds" not in space


def test_xgboost_can_grow_the_leaves_that_are_drawn():
    X = np.random.default_rng(0).normal(size=(600, 2))
    model = XGBRegressor(n_jobs=1, n_estimators=1, grow_policy="lossguide")
    objective, study = drawn(model, X, 100 * X.sum(axis=1), 0)
    study.enqueue_trial({"max_leaves": 200, "min_child_weight": 0.1, "reg_lambda": 0.001})
    study.optimize(objective, n_trials=1)
    [tree] = objective.refit(study.trials[0]).get_booster().get_dump()
    assert tree.count("leaf") == 200


def test_an_unknown_estimator_is_shown_a_space_that_works(binary):
    model, shown = make_pipeline(GaussianNB()), {}
    with pytest.raises(ValueError, match="no ready-made space for GaussianNB") as caught:
        ReshufflingObjective(model, "auto", *binary)
    exec(textwrap.dedent(str(caught.value).partition("\n\n")[2]), shown)
    assert np.isfinite(tune(ReshufflingObjective(model, shown["space"], *binary), 1).best_value)


def test_a_stopping_callback_takes_the_place_of_the_patience():
    space = default_space(XGBClassifier(callbacks=[EarlyStopping(rounds=5)]))
    assert "early_stopping_rounds" not in space
    assert space["n_estimators"] == [2000]
