import numpy as np
import optuna
import pytest
from imblearn.pipeline import Pipeline as SamplingPipeline
from optuna.trial import FixedTrial
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.feature_selection import RFECV
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer, r2_score
from sklearn.model_selection import GroupKFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from optuna_reshuffle import ReshufflingObjective
from tests.fitting.folds import TARGET, TEST, TRAIN, X, on_fold, run
from tests.fitting.folds import W as WEIGHTS

W = np.random.default_rng(0).exponential(size=100) ** 2
OTHER = W[::-1].copy()


def by_hand(data, fold, scale=None, fit=None, score=None):
    (X, y), (train, test) = data, fold

    def part(weights, rows):
        return None if weights is None else weights[rows]

    scaler = StandardScaler().fit(X[train], sample_weight=part(scale, train))
    model = Ridge(30).fit(scaler.transform(X[train]), y[train], part(fit, train))
    return r2_score(
        y[test], model.predict(scaler.transform(X[test])), sample_weight=part(score, test)
    )


def check_in_threads(objective, data, **weights):
    study = optuna.create_study(direction="maximize")
    study.optimize(objective, n_trials=2, n_jobs=2)
    for trial in study.trials:
        assert trial.value == pytest.approx(by_hand(data, objective.splits(trial)[0], **weights))


def pipeline():
    return Pipeline([("scale", StandardScaler()), ("model", Ridge())])


SPACE = {"model__alpha": [30]}


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("scoring", [None, "r2"])
def test_weights_reach_fit_score_and_refit(regression, routing, scoring):
    with config_context(enable_metadata_routing=routing):
        objective = ReshufflingObjective(
            pipeline(), SPACE, *regression, sample_weight=W, scoring=scoring
        )
        bare = ReshufflingObjective(
            Ridge(), {"alpha": [30]}, *regression, sample_weight=W, scoring=scoring
        )
    check_in_threads(objective, regression, fit=W, score=W)
    expected = Ridge(30).fit(*regression, sample_weight=W).coef_
    np.testing.assert_allclose(bare.refit(FixedTrial({"alpha": 30})).coef_, expected)


def test_requests_are_honoured(regression):
    with config_context(enable_metadata_routing=True):
        model = pipeline()
        model["scale"].set_fit_request(sample_weight=True)
        model["model"].set_fit_request(sample_weight=False)
        scorer = make_scorer(r2_score).set_score_request(sample_weight="other")
        objective = ReshufflingObjective(
            model, SPACE, *regression, sample_weight=W, scoring=scorer, fit_params={"other": OTHER}
        )
    check_in_threads(objective, regression, scale=W, score=OTHER)


def test_prefixed_fit_parameters_are_sliced(regression):
    objective = ReshufflingObjective(
        pipeline(), SPACE, *regression, fit_params={"scale__sample_weight": list(W)}
    )
    check_in_threads(objective, regression, scale=W)


def test_groups_reach_an_estimator_that_requests_them(regression):
    with config_context(enable_metadata_routing=True):
        model = RFECV(Ridge(), cv=GroupKFold(2))
        objective = ReshufflingObjective(
            model, {"step": [2]}, *regression, groups=np.arange(100) % 10
        )
    assert objective(FixedTrial({"step": 2})) > 0.5


def test_metadata_is_never_dropped_in_silence(regression):
    with pytest.raises(ValueError, match="does not accept sample_weight"):
        ReshufflingObjective(KNeighborsRegressor(), {"p": [1]}, *regression, sample_weight=W)
    with pytest.raises(ValueError, match="'modle__sample_weight'"):
        ReshufflingObjective(pipeline(), SPACE, *regression, fit_params={"modle__sample_weight": W})
    with pytest.warns(UserWarning, match="unweighted"):
        ReshufflingObjective(
            pipeline(), SPACE, *regression, sample_weight=W, scoring="neg_max_error"
        )
    with pytest.warns(UserWarning, match="unweighted"):
        ReshufflingObjective(
            pipeline(), SPACE, *regression, sample_weight=W, scoring=lambda m, X, y: 0
        )


class Validated(Ridge):
    """Its predictions show in which units it got `X_val`."""

    def fit(self, X, y, sample_weight=None, X_val=None):
        super().fit(X, y, sample_weight)
        self.intercept_ += X_val.mean()
        return self


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["all requested", "some left open"])
def test_a_pipeline_transforms_the_inputs_that_it_is_told_to(weights):
    far, X_val = X + 1000, X[:30] + 1000
    with config_context(enable_metadata_routing=True):
        steps = [("scale", StandardScaler()), ("model", Validated().set_fit_request(X_val=True))]
        model = Pipeline(steps, transform_input=["X_val"])
        objective = on_fold(model, far, TARGET, sample_weight=weights, fit_params={"X_val": X_val})
    trial, weights = run(objective), np.ones(600) if weights is None else weights
    scale = StandardScaler().fit(far[TRAIN]).transform
    expected = Validated().fit(scale(far[TRAIN]), TARGET[TRAIN], weights[TRAIN], scale(X_val))
    assert trial.value == pytest.approx(
        expected.score(scale(far[TEST]), TARGET[TEST], weights[TEST])
    )
    assert objective.refit(trial).score(far, TARGET) > 0
    assert run(objective, format=1).value < -1000


class Keep(BaseEstimator):
    def fit(self, X, y):
        return self

    def fit_resample(self, X, y, wanted=None):
        return X[wanted], y[wanted]


def test_a_sampler_gets_what_it_requests():
    wanted = WEIGHTS > 1
    with config_context(enable_metadata_routing=True):
        sampler = Keep().set_fit_resample_request(wanted=True)
        model = SamplingPipeline([("keep", sampler), ("model", Ridge())])
        objective = on_fold(model, y=TARGET, fit_params={"wanted": wanted})
    rows = TRAIN[wanted[TRAIN]]
    expected = clone(model[-1]).fit(X[rows], TARGET[rows]).score(X[TEST], TARGET[TEST])
    assert run(objective).value == pytest.approx(expected)
