"""How the budget is shared out, on a simulated clock, so that a busy machine changes nothing."""

import math
import pickle
import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import optuna
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from optuna.distributions import FloatDistribution, IntDistribution
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.datasets import make_classification
from sklearn.model_selection import KFold
from xgboost import XGBClassifier

from optuna_reshuffle import HaltonSampler, ReshufflingObjective, ReshufflingSearchCV
from optuna_reshuffle._fitting.task import OutOfTime
from optuna_reshuffle._run.trial import propose, score
from optuna_reshuffle._run.workers import NO_LIMITS, Workers
from tests.helpers import X_SPACE, luck

CLOCK = SimpleNamespace(now=0.0, deadline=math.inf, fits=[])


@pytest.fixture
def clock(monkeypatch):
    """Only fits take time, and one that passes its deadline ends there."""
    CLOCK.now, CLOCK.fits = 0.0, []

    def run(workers, task, limits=NO_LIMITS):
        CLOCK.deadline = min(limits.deadline, CLOCK.now + limits.seconds)
        return workers._here(task, limits)

    for name in ("monotonic", "perf_counter"):
        monkeypatch.setattr(time, name, lambda: CLOCK.now)
    monkeypatch.setattr(Workers, "run", run)
    monkeypatch.setattr(Workers, "warm_up", lambda *arguments: None)
    monkeypatch.setattr("optuna_reshuffle._run.budget._overhead", lambda entry: 0.0)
    return CLOCK


class Slow(RegressorMixin, BaseEstimator):
    """A fit takes `effort` seconds per 1,000 rows. More effort and rows score better."""

    def __init__(self, x=0.5, effort=1.0, power=1, mode="quick"):
        self.x, self.effort, self.power, self.mode = x, effort, power, mode

    def fit(self, X, y):
        seconds = self.effort * (len(y) / 1000) ** self.power * (1e4 if self.mode == "hang" else 1)
        CLOCK.now += seconds
        if CLOCK.now > CLOCK.deadline:
            CLOCK.now = max(CLOCK.deadline, CLOCK.now - seconds)
            raise OutOfTime
        self.n_rows_ = len(y)
        CLOCK.fits.append(seconds)
        return self

    def predict(self, X):
        loss = (self.x - 0.3) ** 2 + 0.02 / self.effort**0.3 + self.n_rows_**-0.3
        return np.full(len(X), math.sqrt(loss))


EFFORT = X_SPACE | {"effort": FloatDistribution(0.01, 100, log=True)}


def search(estimator, space, n, budget, **options):
    options = {"n_trials": None, "random_state": 0, "scoring": "neg_mean_squared_error"} | options
    return ReshufflingSearchCV(estimator, space, time_budget=budget, **options).fit(*luck(n, 0.01))


@pytest.mark.parametrize("options", [{}, {"ensemble_size": 5}, {"top_k": 2}, {"cv": 3}], ids=str)
@pytest.mark.parametrize("seed", [0, 1])
def test_the_budget_is_used_and_kept(clock, options, seed):
    fitted = search(Slow(), EFFORT, 1000, 30, random_state=seed, **options)
    assert 0.7 * 30 < clock.now <= 1.1 * 30
    assert fitted.best_params_["x"] == pytest.approx(0.3, abs=0.2)
    assert len(fitted.trials_) > 5
    assert sum(clock.fits) > 0.85 * clock.now  # little went to fits that could not finish


@pytest.mark.parametrize(
    "space",
    [
        {"effort": FloatDistribution(0.1, 500)},
        {"effort": IntDistribution(1, 10_000)},
        {"mode": ["quick", "hang"], **X_SPACE},
        {"mode": ["hang", "quick", "other"], **X_SPACE},
    ],
    ids=["float", "int", "cliff", "hidden"],
)
@pytest.mark.parametrize("sampler", [None, HaltonSampler(seed=0)], ids=["own", "given"])
def test_one_cheap_fit_is_enough(clock, space, sampler):
    search(Slow(), space, 1000, 20, sampler=sampler)
    assert clock.now <= 1.1 * 20


def test_with_several_folds_each_fit_gets_its_time(clock):
    with pytest.warns(UserWarning, match="too short for a refit"):
        search(Slow(effort=4.8), X_SPACE, 1000, 20, cv=5)
    assert clock.now <= 1.1 * 20


class Flat(Slow):
    """Takes as long, and scores as well, on any number of rows."""

    def fit(self, X, y):
        return super().fit(X[:1000], y[:1000])


@pytest.mark.parametrize("seed", range(4))
def test_a_trial_does_not_win_by_its_rows_alone(clock, seed):
    fitted = search(Flat(), X_SPACE, 40_000, 10, random_state=seed)
    tried = [params["x"] for params in fitted.cv_results_["params"]]
    assert np.ptp(tried) > 0.4
    assert abs(fitted.best_params_["x"] - 0.3) < np.abs(np.subtract(tried, 0.3)).min() + 0.07


def test_slow_predictions_do_not_shorten_the_refit(clock):
    class Lazy(Slow):
        def predict(self, X):
            CLOCK.now += 0.5
            return super().predict(X)

    assert search(Lazy(effort=1e-6), X_SPACE, 100_000, 5).best_estimator_.n_rows_ == 100_000


def test_a_grid_compares_its_points_on_equal_rows(clock):
    options = {"param_grid": {"x": [0.3, 0.6, 0.9]}, "time_budget": 60, "scoring": "r2"}
    fitted = ReshufflingSearchCV(Slow(effort=0.01), **options).fit(*luck(20_000))
    assert {trial.user_attrs["n_train"] for trial in fitted.trials_} == {16_000}
    with pytest.raises(ValueError, match="same number of rows"):
        ReshufflingSearchCV(Slow(), subsample="auto", **options).fit(*luck())


def test_a_known_driver_of_cost_starts_low(clock):
    class Forest(Slow):
        def __init__(self, n_estimators=1):
            self.n_estimators = n_estimators

        def fit(self, X, y):
            self.x, self.effort, self.power, self.mode = 0.3, self.n_estimators / 1000, 1, ""
            return super().fit(X, y)

    space = {"n_estimators": IntDistribution(10, 100_000, log=True)}
    trials = search(Forest(), space, 1000, 10).study_.trials
    assert trials[0].params["n_estimators"] < 50 < trials[-1].params["n_estimators"]
    assert not any("out_of_time" in trial.user_attrs for trial in trials)


def test_subsamples_grow_and_the_refit_has_all_rows(clock):
    fitted = search(Slow(effort=0.1), X_SPACE, 160_000, 60)
    sizes = [trial.user_attrs["n_train"] for trial in fitted.study_.trials]
    assert sizes == sorted(sizes)
    assert sizes[0] == 2000
    assert sizes[-1] >= 64_000
    assert fitted.best_estimator_.n_rows_ == 160_000
    assert clock.now <= 1.1 * 60


def test_without_time_for_all_rows_the_model_has_fewer_and_says_so(clock):
    with pytest.warns(UserWarning, match="too short for a refit on all rows"):
        fitted = search(Slow(effort=0.1, power=2), X_SPACE, 160_000, 60)
    assert 8000 <= fitted.best_estimator_.n_rows_ < 160_000
    assert clock.now <= 1.1 * 60


def test_a_budget_below_one_fit_still_gives_a_model_and_warns(clock):
    with pytest.warns(UserWarning, match="time_budget=1") as caught:
        fitted = search(Slow(effort=5), X_SPACE, 1000, 1)
    assert any("no result sooner" in str(warning.message) for warning in caught)
    assert len(clock.fits) == 1
    assert fitted.predict(np.zeros((2, 1))).shape == (2,)


def test_confirmation_and_the_baseline_get_time_only_if_it_is_there(clock):
    quick = search(Slow(effort=0.1), X_SPACE, 1000, 30, n_trials=10, baseline=True)
    assert quick.selection_.n_fits > 10
    assert quick.selection_.gain.difference > 0
    with pytest.warns(UserWarning, match="no time to compare"):
        slow = search(Slow(effort=3), X_SPACE, 1000, 30, baseline=True)
    assert slow.selection_.n_fits == 0


def test_a_resumed_search_replays_no_more_members_than_it_has_time_for(clock):
    storage = optuna.storages.InMemoryStorage()
    search(Slow(), X_SPACE, 1000, 20, storage=storage, ensemble_size=10)
    clock.now = 0.0
    again = search(Slow(), X_SPACE, 1000, 5, storage=storage, ensemble_size=10, n_trials=5)
    assert again.ensemble_.n_fits > 1
    assert clock.now <= 1.1 * 5


def test_nothing_works_and_the_cause_is_raised(clock):
    with pytest.raises(TypeError, match="unsupported operand|can't multiply"):
        search(Slow(effort=None), X_SPACE, 1000, 30)


def test_the_bar_shows_stage_time_and_estimate(clock, capsys):
    fitted = search(Slow(), X_SPACE, 1000, 20, verbose=1, ensemble_size=3)
    shown = capsys.readouterr().err
    for part in ("search:", "ensemble:", " s left", f"RMSE {(-fitted.best_score_) ** 0.5:.3f}"):
        assert part in shown


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time_budget": 0}, "time_budget must be"),
        ({"time_budget": math.inf}, "time_budget must be"),
        ({"time_budget": "60"}, "time_budget must be"),
        ({"n_trials": None}, "never ends"),
    ],
)
def test_bad_budgets_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        ReshufflingSearchCV(Slow(), X_SPACE, **options).fit(*luck())


@pytest.mark.parametrize(
    "booster",
    [
        LGBMClassifier(n_estimators=500, early_stopping_round=400, verbose=-1, n_jobs=1),
        XGBClassifier(n_estimators=500, early_stopping_rounds=400, n_jobs=1),
        CatBoostClassifier(
            500, depth=2, early_stopping_rounds=400, verbose=0, allow_writing_files=False
        ),
    ],
    ids=lambda booster: type(booster).__name__,
)
def test_a_booster_that_was_cut_off_replays_and_loads_anywhere(booster):
    X, y = make_classification(400, 8, n_informative=6, random_state=0)
    options = {"cv": "rotating", "scoring": "neg_log_loss"}
    objective = ReshufflingObjective(booster, {"learning_rate": [0.01]}, X, y, **options)
    problem, study = objective._problem, optuna.create_study(direction="maximize")

    def hurried(task):
        return problem.evaluator(replace(task, boosting_seconds=0))

    study.optimize(
        lambda trial: score(problem, trial, propose(problem, trial), hurried), n_trials=1
    )
    [trial] = study.trials
    assert trial.user_attrs["cut_off_rounds"] == trial.user_attrs["boosting_rounds"] == [35]
    assert objective(trial) == trial.value
    kept = objective.ensemble(study).model
    replayed = pickle.loads(pickle.dumps(objective)).ensemble(study).model
    assert np.array_equal(kept.predict_proba(X), replayed.predict_proba(X))
    assert b"optuna_reshuffle" not in pickle.dumps(kept)


@pytest.mark.parametrize("options", [{"n_jobs": 2}, {"cv": 3, "reshuffle": False}], ids=str)
def test_the_headline_call_on_a_real_clock(binary, options):
    options = options | {"n_trials": 4, "time_budget": 600, "ensemble_size": 3, "confirm_fits": 0}
    fitted = ReshufflingSearchCV(LGBMClassifier(verbose=-1, n_jobs=1), "auto", **options)
    assert fitted.set_params(random_state=0).fit(*binary).score(*binary) > 0.7
    assert fitted.ensemble_.n_fits == 0
    assert [bool(params) for params in fitted.cv_results_["params"]] == [False, True, True, True]


def test_a_baseline_on_many_fixed_folds_is_skipped_if_they_do_not_all_fit(clock):
    options = {"cv": KFold(10), "reshuffle": False, "n_trials": 2, "baseline": True}
    with pytest.warns(UserWarning, match="no time to compare"):
        fitted = search(Slow(), X_SPACE, 1000, 90, **options)
    assert fitted.selection_.gain is None
