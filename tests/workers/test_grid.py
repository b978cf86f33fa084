"""A finite space on fixed folds, and other ends before the budget is spent."""

import pytest
from optuna import samplers
from optuna.distributions import FloatDistribution
from sklearn.model_selection import GridSearchCV, KFold, ParameterGrid

from optuna_reshuffle import HaltonSampler, ReshufflingSearchCV
from tests.helpers import X_SPACE, Bowl, luck, states

GRID = {"x": [0.1, 0.3, 0.9], "kind": ["a", "b"]}


class Counted(Bowl):
    fits = 0

    def __init__(self, x=0.5, kind="a"):
        self.x, self.kind = x, kind

    def fit(self, X, y):
        Counted.fits += 1
        return self


class Stopping(HaltonSampler):
    def after_trial(self, study, trial, state, values):
        if trial.number == 3:
            study.stop()


def fit(space, cv=None, **options):
    Counted.fits = 0
    search = ReshufflingSearchCV(Counted(), space, cv=cv or KFold(5), reshuffle=False, **options)
    return search.fit(*luck(scale=0.01))


def tried(search):
    return sorted(sorted(params.items()) for params in search.cv_results_["params"])


@pytest.mark.parametrize(
    "sampler",
    [
        None,
        samplers.GridSampler(GRID),
        samplers.RandomSampler(0),
        samplers.TPESampler(n_startup_trials=2, multivariate=True, seed=0),
        samplers.NSGAIISampler(population_size=2, seed=0),
        samplers.BruteForceSampler(0),
    ],
    ids=lambda sampler: type(sampler).__name__,
)
def test_a_grid_costs_what_a_grid_search_costs(sampler):
    search = fit(GRID, sampler=sampler)
    assert Counted.fits == 31
    oracle = GridSearchCV(Counted(), GRID, cv=KFold(5)).fit(*luck(scale=0.01))
    assert tried(search) == tried(oracle)
    assert search.best_params_["x"] == oracle.best_params_["x"]


def conditional(trial):
    if trial.suggest_categorical("kind", ["a", "b"]) == "a":
        return {"kind": "a"}
    return {"kind": "b", "x": round(trial.suggest_float("x", 0.1, 0.7, step=0.1), 1)}


BRANCHES = [{"kind": ["a"]}, {"kind": ["b"], "x": [n / 10 for n in range(1, 8)]}]


@pytest.mark.parametrize("space", [BRANCHES, conditional])
def test_branches_and_steps_are_tried_once_each_also_across_a_restart(space, tmp_path):
    fit(space, n_trials=3, storage=tmp_path / "journal", sampler=samplers.RandomSampler(0))
    search = fit(space, storage=tmp_path / "journal", sampler=samplers.RandomSampler(0))
    assert tried(search) == sorted(sorted(params.items()) for params in ParameterGrid(BRANCHES))


def test_workers_try_no_point_twice():
    space = {"x": FloatDistribution(0, 1, step=0.1)}
    search = fit(space, n_jobs=2, sampler=samplers.NSGAIISampler(population_size=2))
    assert [x for [(_, x)] in tried(search)] == pytest.approx([n / 10 for n in range(11)])


def test_points_are_repeated_where_the_folds_differ():
    assert len(fit(GRID, cv="rotating", n_trials=8, confirm_fits=0).study_.trials) == 8


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_sampler_can_stop_the_search(n_jobs):
    search = fit(X_SPACE, sampler=Stopping(), n_trials=300, n_jobs=n_jobs)
    assert 4 <= len(search.study_.trials) <= (4 if n_jobs == 1 else 200)
    assert "RUNNING" not in states(search.study_)


@pytest.mark.parametrize(
    "options",
    [
        {"param_grid": {"x": range(10**6), "kind": range(10**6)}},
        {"space": GRID, "ensemble_size": 10**6},
    ],
)
def test_sizes_past_the_limits_are_refused(options):
    with pytest.raises(ValueError, match="at most"):
        ReshufflingSearchCV(Counted(), **options).fit(*luck())
