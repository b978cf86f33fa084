import numpy as np
import pandas as pd
import pytest
from optuna.trial import FixedTrial
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_selection import SelectKBest, mutual_info_classif
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, Matern
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, ShuffleSplit, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder

from optuna_reshuffle import ReshufflingObjective
from optuna_reshuffle._fitting.models import configure
from optuna_reshuffle._fitting.rules import rules_of
from tests.fitting.folds import TARGET, TEST, TRAIN, X, Y, booster, on_fold, result_of, run
from tests.helpers import tune

LEVELS = np.round(X[:, :2])


class Guess(ClassifierMixin, BaseEstimator):
    def __init__(self, seed=None):
        self.seed = seed

    def fit(self, X, y):
        self.X_, self.classes_ = X, np.unique(y)
        return self

    def predict_proba(self, X):
        return np.random.default_rng(self.seed).dirichlet([1, 1], len(X))


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(TargetEncoder(), LogisticRegression()),
        CalibratedClassifierCV(LogisticRegression(), cv=KFold(2, shuffle=True)),
        CalibratedClassifierCV(LogisticRegression(), cv=ShuffleSplit(1, test_size=0.5)),
        CalibratedClassifierCV(LogisticRegression(), cv=KFold(2)),
        ExtraTreesClassifier(2, random_state=np.random.RandomState(0)),
        booster("xgboost", n_estimators=2, subsample=0.5, random_state=np.random.RandomState(0)),
        booster("lightgbm", extra_trees=True, random_state=np.random.default_rng(0)),
        make_pipeline(SelectKBest(mutual_info_classif, k=1), LogisticRegression()),
        Guess(),
    ],
)
@pytest.mark.filterwarnings("ignore:.*valid feature names")
def test_replay_and_refit_need_no_global_randomness(model):
    before = np.random.get_state()[1:3]  # noqa: NPY002
    objective = on_fold(model, LEVELS, scoring="neg_log_loss")
    first, second = (objective.refit(run(objective)).predict_proba(LEVELS) for _ in range(2))
    np.testing.assert_equal(first, second)
    np.testing.assert_equal(np.random.get_state()[1:3], before)  # noqa: NPY002


def test_a_target_encoder_of_numbers_replays():
    assert run(on_fold(make_pipeline(TargetEncoder(), Ridge()), LEVELS, TARGET)).value > 0


def test_a_seed_under_another_name_is_not_overruled():
    model = booster("xgboost", n_estimators=3, subsample=0.5, random_state=None, seed=7)
    assert configure(model, {}, 1).random_state is None
    assert configure(model, {}, 1, rules_of(1)).random_state == 1


def test_nested_names_of_a_chosen_kernel():
    model = GaussianProcessRegressor(alpha=1, optimizer=None)
    space = {"kernel": [RBF(), Matern()], "kernel__length_scale": [2.0, 3.0]}
    objective = ReshufflingObjective(model, space, X[:50], TARGET[:50])
    for trial in tune(objective, 3).trials:
        assert objective.refit(trial).kernel.length_scale == trial.params["kernel__length_scale"]
    with pytest.raises(ValueError, match="Did you mean 'kernel__length_scale'"):
        ReshufflingObjective(model, {"kernel": [RBF()], "kernel__lenght_scale": [2]}, X, TARGET)


def test_training_scores_agree_with_scikit_learn():
    model, scoring, fold = LogisticRegression(), ["accuracy", "roc_auc"], (TRAIN, TEST)
    objective = on_fold(model, scoring=scoring, metric="roc_auc")
    expected = cross_validate(model, X, Y, cv=[fold], scoring=scoring, return_train_score=True)
    found = result_of(objective, train_scores=True).train_metrics
    assert found == {name: expected[f"train_{name}"][0] for name in scoring}
    assert result_of(objective).train_metrics == {}


@pytest.mark.parametrize("data", [X, pd.DataFrame(X)], ids=["array", "frame"])
def test_a_refit_does_not_copy_the_features(data):
    assert np.shares_memory(on_fold(Guess(), data).refit(FixedTrial({})).X_, data)


def test_a_refit_does_not_overwrite_the_features():
    data = X.copy()
    on_fold(make_pipeline(StandardScaler(copy=False), Guess()), data).refit(FixedTrial({}))
    np.testing.assert_equal(data, X)
