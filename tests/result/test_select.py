import math

import numpy as np
import optuna
import pytest
from sklearn.model_selection import KFold, ShuffleSplit

from optuna_reshuffle import GPEISampler, ReshufflingObjective, list_splitters, select, trial_splits
from tests.helpers import X_SPACE, Bowl, luck, tune

SCORED = []


class Counting(Bowl):
    def score(self, X, y):
        SCORED.append((self.x, tuple(y)))
        return super().score(X, y)


@pytest.mark.parametrize("budget", [0, 1, 3, 4, 9, 27, 50, 500])
@pytest.mark.parametrize("n_trials", [1, 2, 15])
def test_the_budget_is_kept_on_fresh_shared_folds(n_trials, budget):
    SCORED.clear()
    objective = ReshufflingObjective(Counting(), X_SPACE, *luck())
    study = tune(objective, n_trials)
    searched = {rows for _, rows in SCORED}
    SCORED.clear()
    choice = objective.select(study, confirm_fits=budget)
    assert len(SCORED) == choice.n_fits <= budget
    assert (choice.n_fits > 0) == (budget >= min(2 * n_trials, 4))
    if choice.n_fits:
        seen = [[rows for x, rows in SCORED if x == f.params["x"]] for f in choice.finalists]
        assert all(folds == seen[0] for folds in seen)
        assert len(set(seen[0])) * len(seen) == choice.n_fits
        for finalist in choice.finalists:
            truth = -((finalist.params["x"] - 0.3) ** 2)
            assert finalist.fold_scores == pytest.approx([truth + np.mean(r) for r in seen[0]])
    assert not searched & {rows for _, rows in SCORED}
    assert choice.std_error > 0
    assert repr(choice) == repr(objective.select(study, confirm_fits=budget))


@pytest.mark.parametrize("cv", [*list_splitters(), ShuffleSplit(1), KFold(3)])
def test_every_scheme(cv):
    objective = ReshufflingObjective(
        Bowl(), X_SPACE, *luck(30, 0.02), cv=cv, reshuffle=not isinstance(cv, KFold)
    )
    study = tune(objective, 16)
    choice = objective.select(study)
    assert (choice.n_fits > 0) == (cv != "loo" and not isinstance(cv, KFold))
    assert choice.params["x"] == pytest.approx(0.3, abs=0.07)
    assert abs(choice.score) < 3 * choice.std_error < (0.1 if cv == "forward" else 0.06)


@pytest.mark.parametrize("budget", [0, 30])
def test_the_score_is_honest_where_the_best_value_is_not(budget):
    errors, std_errors, luck_errors = [], [], []
    for seed in range(16):
        X, y = luck(200, 1, seed)
        objective = ReshufflingObjective(Bowl(), X_SPACE, X, y - y.mean(), seed=seed)
        study = tune(objective, 30)
        choice = objective.select(study, confirm_fits=budget)
        errors.append(choice.score + (choice.params["x"] - 0.3) ** 2)
        std_errors.append(choice.std_error)
        luck_errors.append(study.best_value)
        assert choice.optimism == pytest.approx(study.best_value - choice.score)
    assert abs(np.mean(errors)) < 0.03 < 0.15 < np.mean(luck_errors)
    # The error must be about that of a mean of 200 rows: neither too small nor uselessly large.
    assert 0.9 < np.mean(std_errors) * math.sqrt(200) < 1.8


class Lottery(Bowl):
    """Each configuration has luck of its own on each fold, and the true score 0."""

    def score(self, X, y):
        return np.random.default_rng(abs(hash((self.x, *y)))).normal()


def test_picking_the_best_finalist_does_not_inflate_its_score():
    choices = []
    for seed in range(12):
        objective = ReshufflingObjective(Lottery(), X_SPACE, *luck(), seed=seed)
        choices.append(objective.select(tune(objective, 12)))
    assert np.mean([choice.finalists[0].score for choice in choices]) > 0.5
    assert abs(np.mean([choice.score for choice in choices])) < 0.3


@pytest.mark.parametrize("direction", ["maximize", "minimize"])
def test_hand_written_objectives_with_every_kind_of_trial(direction):
    rng, sign = np.random.default_rng(0), 1 if direction == "maximize" else -1

    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        if trial.number % 10 == 1:
            raise optuna.TrialPruned
        odd = {2: math.nan, 13: -math.inf}
        return sign * odd.get(trial.number, -((x - 0.3) ** 2) + 0.05 * rng.normal())

    study = optuna.create_study(direction=direction, sampler=optuna.samplers.TPESampler(seed=0))
    study.optimize(objective, n_trials=60)
    study.ask()
    choice = select(study)
    assert choice.params["x"] == pytest.approx(0.3, abs=0.1)
    assert abs(choice.score) < 0.03 < choice.optimism
    assert f"trial {choice.trial_number}" in str(choice)
    assert "better than the expected one" in str(choice)


def test_five_thousand_trials():
    rng, study = np.random.default_rng(0), optuna.create_study(direction="maximize")
    study.add_trials(
        optuna.create_trial(
            params={"x": x}, distributions=X_SPACE, value=-((x - 0.3) ** 2) + 0.1 * rng.normal()
        )
        for x in rng.random(5000).tolist()
    )
    choice = select(study)
    assert choice.params["x"] == pytest.approx(0.3, abs=0.06)
    assert abs(choice.score) < 0.01


def test_one_unmeasured_trial_has_an_unknown_error():
    choice = select(tune(lambda trial: len(trial_splits(trial, *luck())), 1))
    assert (choice.score, choice.optimism) == (1, 0)
    assert math.isnan(choice.std_error)


class Fragile(Bowl):
    limit = 1.0

    def fit(self, X, y):
        if self.x > self.limit:
            raise MemoryError("too large")
        return self


def test_failures_in_confirmation_and_refit_leave_the_study_usable(monkeypatch):
    objective = ReshufflingObjective(Fragile(), X_SPACE, *luck())
    study = tune(objective, 6)
    expected = objective.select(study)
    monkeypatch.setattr(Fragile, "limit", 0.6)
    with pytest.warns(UserWarning, match="left out.*too large"):
        assert max(f.params["x"] for f in objective.select(study).finalists) <= 0.6
    monkeypatch.setattr(Fragile, "limit", -1)
    for action in (lambda: objective.select(study), lambda: objective.refit(expected)):
        with pytest.raises(MemoryError, match="too large"):
            action()
    monkeypatch.undo()
    assert objective.select(study) == expected


def test_a_cliff_beside_the_optimum_does_not_inflate_the_score():
    rng = np.random.default_rng(0)

    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        return -1e4 if x > 0.95 else x + 0.1 * rng.normal()

    choice = select(tune(objective, 150))
    assert choice.params["x"] > 0.85
    assert choice.score == pytest.approx(choice.params["x"], abs=0.06)


@pytest.mark.parametrize("seed", range(3))
def test_without_noise_the_best_trial_wins_among_several_peaks(seed):
    def branin(trial):
        x, y = trial.suggest_float("x", -5, 10), trial.suggest_float("y", 0, 15)
        return -((y - 0.129 * x**2 + 1.592 * x - 6) ** 2) - 9.6 * math.cos(x)

    study = tune(branin, 50, sampler=GPEISampler(seed=seed))
    assert study.trials[select(study).trial_number].value == pytest.approx(
        study.best_value, abs=0.01
    )
