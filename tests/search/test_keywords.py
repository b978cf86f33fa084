"""The keywords of scikit-learn's searches and of `OptunaSearchCV`."""

import pytest
from scipy.stats import loguniform
from sklearn.datasets import make_classification
from sklearn.linear_model import RidgeClassifier

from optuna_reshuffle import ReshufflingSearchCV

X, y = make_classification(90, 6, random_state=0)
SPACE = {"alpha": loguniform(0.01, 1000)}


def search(**settings):
    settings = {"n_trials": 4, "confirm_fits": 0, "random_state": 0} | settings
    return ReshufflingSearchCV(RidgeClassifier(), SPACE, **settings)


def test_callbacks_see_each_finished_trial_and_can_stop_the_search():
    seen = []

    def stop_at_three(study, trial):
        seen.append((trial.number, trial.value))
        if trial.number == 2:
            study.stop()

    fitted = search(n_trials=9, callbacks=[stop_at_three]).fit(X, y)
    assert seen == list(enumerate(fitted.cv_results_["mean_test_score"]))
    assert len(seen) == 3
    with pytest.raises(TypeError, match="list of functions"):
        search(callbacks=stop_at_three).fit(X, y)
