"""Choosing an ensemble's members, and scoring it without the luck of that choice."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from optuna_reshuffle import ReshufflingObjective
from optuna_reshuffle._averaging.members import out_of_bag, pick
from optuna_reshuffle._averaging.scorer import Candidate
from optuna_reshuffle._ensemble.crossfit import cross_fit
from optuna_reshuffle._ensemble.score import Evidence, bootstrap_error
from optuna_reshuffle._fitting.data import check_rows
from optuna_reshuffle._resampling.plan import Plan
from tests.helpers import C_SPACE, tune


class AverageScorer:
    """Scores predictions by a function of their distance from y."""

    def __init__(self, y, loss=np.square):
        self.y, self.loss = y, loss

    def on(self, rows):
        return lambda values: -float(np.mean(self.loss(values - self.y[rows])))

    def calibration(self, rows, values):
        return None


def rotating(predictions, n_folds=5):
    folds = np.array_split(np.arange(len(predictions[0])), n_folds)
    return [
        Candidate(i, folds[i % n_folds], p[folds[i % n_folds]]) for i, p in enumerate(predictions)
    ]


def plan_of(y):
    return Plan("rotating", check_rows(y, y, None, classifying=False), reshuffle=True, seed=0)


def estimate(candidates, size, scorer):
    members = pick(candidates, np.ones(len(scorer.y), dtype=bool), size, scorer)
    predicted = cross_fit(candidates, members, scorer, plan_of(scorer.y))
    y = scorer.y[predicted.rows]
    evidence = Evidence(*predicted, "predict", {}, size, y, None, None, None, False)
    return evidence.estimate(lambda at: scorer.on(predicted.rows[at]))


@given(st.integers(1, 30), st.integers(1, 25), st.integers(0, 99))
def test_rows_that_may_not_be_seen_have_no_say(n_trials, size, seed):
    rng = np.random.default_rng(seed)
    y, seen = rng.normal(size=40), rng.random(40) < 0.6
    candidates = rotating(rng.normal(size=(n_trials, 40)))
    picks = pick(candidates, seen, size, AverageScorer(y))
    assert len(picks) == size
    assert picks == pick(candidates, seen, size, AverageScorer(np.where(seen, y, 100)))


def test_a_hard_fold_gets_its_share_of_the_places():
    rng, everything = np.random.default_rng(0), np.ones(100, dtype=bool)
    candidates = rotating(rng.normal(size=(50, 100)))
    picks = pick(candidates, everything, 20, AverageScorer(10.0 * (np.arange(100) < 20)))
    assert Counter(i % 5 for i in picks) == dict.fromkeys(range(5), 4)


def test_a_complement_is_preferred_to_a_near_copy():
    candidates = rotating([np.full(10, value) for value in (1.0, 1.1, -1.2, 9.0)], n_folds=1)
    assert pick(candidates, np.ones(10, dtype=bool), 2, AverageScorer(np.zeros(10))) == [0, 2]


def test_a_row_is_predicted_by_the_members_that_held_it_out():
    first = Candidate(0, np.array([0, 2]), np.array([1.0, 1.0]))
    second = Candidate(1, np.array([2, 5]), np.array([4.0, 7.0]))
    rows, values = out_of_bag([first, second], [0, 0, 1])
    assert (rows.tolist(), values.tolist()) == ([0, 2, 5], [1, 2, 7])


def test_the_score_of_guesses_is_that_of_chance():
    misses, errors = [], []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        y, candidates = rng.integers(2, size=100), rotating(rng.integers(2, size=(30, 100)))
        result = estimate(candidates, 5, AverageScorer(y, np.abs))
        misses.append(result.whole + 0.5)
        errors.append(result.std_error)
    # Scored where they were chosen, the members would seem 0.06 better than chance.
    assert abs(np.mean(misses)) < 0.015
    assert np.mean(np.abs(misses) <= 1.96 * np.array(errors)) >= 0.9


def test_a_choice_that_flatters_itself_widens_the_error():
    rng = np.random.default_rng(0)
    y, candidates = rng.integers(2, size=100), rotating(rng.integers(2, size=(200, 100)), 1)
    scorer = AverageScorer(y, np.abs)
    perfect = [*candidates[:1], Candidate(1, np.arange(100), y)]
    assert estimate(perfect, 1, scorer).std_error == 0
    assert estimate(candidates, 1, scorer).std_error > 1.2 * 0.5 / np.sqrt(100)


@pytest.mark.parametrize("n_rows", [200, 20_000])
def test_the_bootstrap_finds_the_standard_error_of_a_mean(n_rows):
    y = np.random.default_rng(0).normal(size=n_rows)
    error = bootstrap_error(lambda at: np.abs(y[at]).mean(), n_rows, None, None, 400)
    assert error == pytest.approx(np.abs(y).std() / np.sqrt(n_rows), rel=0.1)


@pytest.mark.parametrize("signal", [0, 10])
def test_five_positives_get_no_narrow_interval(signal):
    X, y = np.random.default_rng(0).normal(size=(2000, 5)), np.arange(2000) < 5
    X[y, 0] += signal
    options = {"cv": "rotating", "scoring": "roc_auc"}
    objective = ReshufflingObjective(LogisticRegression(), C_SPACE, X, y, **options)
    result = objective.ensemble(tune(objective, 10))
    assert result.std_error > 0.05
    assert y[result.oob_rows].sum() == 5  # not only those that happened to be ranked well
