"""The array versions of the scorers give what scikit-learn's do."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import get_scorer

from optuna_reshuffle import ReshufflingObjective
from optuna_reshuffle._averaging.combine import VOTE, Recipe
from optuna_reshuffle._averaging.metrics import quick_metric
from optuna_reshuffle._averaging.scorer import AverageScorer, stand_in
from optuna_reshuffle._fitting.outputs import MARGINS, PROBABILITIES

NUMBERS = [None, "r2", *(f"neg_{e}_error" for e in ("mean_squared", "root_mean_squared"))]
LABELS = [None, "accuracy", "balanced_accuracy", "f1_macro"]
CASES = [
    *((name, "predict", 0) for name in [*NUMBERS, "neg_mean_absolute_error"]),
    *((name, *kind) for name in LABELS for kind in [(MARGINS, 2), (VOTE, 4)]),
    *((name, PROBABILITIES, k) for name in ("neg_log_loss", "roc_auc_ovr") for k in (2, 4)),
    ("roc_auc", PROBABILITIES, 2),
    ("roc_auc", MARGINS, 2),
]
N = 40


def scorer_of(scoring, method, n_classes, y, weights=None):
    model = DummyClassifier() if n_classes else DummyRegressor()
    objective = ReshufflingObjective(
        model, {"constant": [0]}, np.zeros((N, 1)), y, scoring=scoring, sample_weight=weights
    )
    problem = objective._problem
    classes = problem.evaluator.sampling.classes
    return AverageScorer(problem.data, classes, problem.scoring, Recipe(method, [0]))


@pytest.mark.parametrize(("name", "method", "n_classes"), CASES)
@settings(max_examples=6)
@given(seed=st.integers(0, 999), weighted=st.booleans(), n_rows=st.sampled_from([1, 3, 12, N]))
def test_it_agrees_with_scikit_learn(name, method, n_classes, seed, weighted, n_rows):
    rng = np.random.default_rng(seed)
    y = np.array(list("dbca"))[np.arange(N) % n_classes] if n_classes else rng.integers(9, size=N)
    scorer = scorer_of(name, method, n_classes, y, rng.uniform(0.1, 3, N) if weighted else None)
    assert quick_metric(scorer.scoring, method, n_classes)
    for rows in np.arange(N), rng.permutation(N)[:n_rows]:
        values = rng.integers(-2, 3, len(rows)) / 2  # many ties
        if method in (PROBABILITIES, VOTE):
            values = rng.multinomial(4, np.full(n_classes, 1 / n_classes), len(rows)) / 4
        X, truth, metadata = scorer.data.take(rows)
        theirs = scorer.scoring.try_score(
            stand_in(X, method, values, scorer.classes), X, truth, metadata
        )
        if len(rows) == N or theirs is not None:  # ours may do without a class
            assert scorer.on(rows)(values) == pytest.approx(theirs, rel=1e-9, abs=1e-12)


def test_one_class_has_no_auc():
    scorer = scorer_of("roc_auc", MARGINS, 2, np.arange(N) % 2)
    assert math.isnan(scorer.on(np.array([0, 2]))(np.array([0.1, 0.3])))


def test_a_users_scorer_of_the_same_name_is_not_replaced():
    class Halved:
        def __call__(self, model, X, y):
            return get_scorer("accuracy")(model, X, y) / 2

        def __repr__(self):
            return "accuracy"

    scorer = scorer_of(Halved(), MARGINS, 2, np.arange(N) % 2)
    assert scorer.on(np.array([0, 1]))(np.array([-1.0, 1.0])) == 0.5
