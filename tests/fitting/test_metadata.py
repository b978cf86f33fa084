import numpy as np
import optuna
import pytest
from optuna.trial import FixedTrial
from sklearn import config_context
from sklearn.feature_selection import RFECV
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer, r2_score
from sklearn.model_selection import GroupKFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from optuna_reshuffle import ReshufflingObjective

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
