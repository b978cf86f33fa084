"""Our network, our kernel model and the added columns, against independent references."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from scipy.special import log_softmax
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import log_loss, mean_pinball_loss, mean_tweedie_deviance

from optuna_reshuffle._families import kernel, network
from optuna_reshuffle._families.added import Crosses, MeanTargets, Pairs
from optuna_reshuffle._families.steps import Filled, Pieces, Scaled
from optuna_reshuffle._families.target import LOG_LOSS, QUANTILE, SQUARED, TWEEDIE

RNG = np.random.default_rng(0)
X = RNG.normal(size=(900, 10))
Y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2]
LOSSES = {
    SQUARED: lambda y, m: np.mean((y - m) ** 2) / 2,
    QUANTILE: lambda y, m: mean_pinball_loss(y, m, alpha=0.8),
    TWEEDIE: lambda y, m: mean_tweedie_deviance(y, np.exp(m), power=1.8) / 2,
    LOG_LOSS: lambda y, m: -np.sum(y * log_softmax(m, axis=1)) / len(y),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_the_networks_gradient_is_that_of_its_loss(loss):
    rng, pieces = np.random.default_rng(0), Pieces(3).fit(X[:20, :2])
    y = np.eye(3)[np.arange(20) % 3] if loss == LOG_LOSS else np.exp(Y[:20, None])
    inputs = pieces.transform(X[:20, :2])
    learning = network._Learning(
        (inputs.shape[1], 4, 3, y.shape[1]), pieces.columns_, 0, float, rng
    )

    def value(vector):
        learning._now[:] = vector
        return LOSSES[loss](y, network._forward(learning.layers(), inputs, False)[-1])

    expected = approx_fprime(vector := rng.normal(0, 0.7, len(learning._now)), value, 1e-7)
    value(vector)
    *kept, margins = network._forward(learning.layers(), inputs, True)
    model = network.NetworkRegressor()
    model.loss_, model.level_ = loss, 1.8 if loss == TWEEDIE else 0.8
    learning.backward(*kept, model._gradient(margins, y) / 20)
    np.testing.assert_allclose(learning._gradient, expected, atol=1e-5)


def test_pieces_let_the_network_learn_a_jagged_column():
    y = np.sign(np.sin(8 * X[:, 0]))
    scores = [
        network.NetworkRegressor(32, pieces=count, epochs=15, random_state=0)
        .fit(X[:600, :2], y[:600])
        .score(X[600:, :2], y[600:])
        for count in (1, 32)
    ]
    assert scores[0] < 0.3 < 0.6 < scores[1]


def test_the_kernel_model_is_kernel_ridge_in_a_metric_that_finds_the_columns():
    weights = RNG.uniform(0.5, 1.5, 600)
    model = kernel.KernelRegressor(0.1, random_state=0).fit(X[:600], Y[:600], weights)
    assert set(np.argsort(np.diag(model.stretch_))[-3:]) == {0, 1, 2}
    matrix = np.exp(-cdist(X @ model.stretch_, X[:600] @ model.stretch_))
    mean = np.average(Y[:600], weights=weights)
    theirs = KernelRidge(0.1, kernel="precomputed")
    theirs.fit(matrix[:600], Y[:600] - mean, weights / weights.mean())
    np.testing.assert_allclose(
        model.predict(X[600:]), theirs.predict(matrix[600:]) + mean, atol=0.01
    )


def test_the_kernel_models_probabilities_are_calibrated_although_it_learns_rows_by_heart():
    y = np.random.default_rng(1).random(900) < 0.1
    model = kernel.KernelClassifier(0.001, 1, "directions", 0).fit(X[:600], y[:600])
    assert log_loss(y[600:], model.predict_proba(X[600:])) < 1.35 * log_loss(y, np.full(900, 0.1))


def test_on_more_rows_the_kernel_model_keeps_its_bound(monkeypatch):
    monkeypatch.setattr(kernel, "_MOST_ROWS", 100)
    assert len(kernel.KernelRegressor(random_state=0).fit(X, Y).coef_) == 100


def test_mean_targets_are_those_of_pandas_where_levels_differ_clearly():
    levels = RNG.choice([0, 1, 2, np.nan], size=(4000, 2))
    y = np.nan_to_num(levels, nan=5) @ [1, 3] + RNG.normal(0, 0.1, 4000)
    for step, by in (MeanTargets([1]), [1]), (Crosses([0, 1]), [0, 1]):
        expected = pd.Series(y).groupby([levels[:, j] for j in by], dropna=False).transform("mean")
        step.set_params(random_state=0).fit(levels, y)
        np.testing.assert_allclose(step.transform(levels)[:, 2], expected, atol=0.11)
        assert step.transform(np.array([[9.0, 9.0]]))[0, 2] == pytest.approx(y.mean())


@pytest.mark.parametrize("step", [Filled([0]), Scaled(numbers="squashed"), Pairs(range(6))])
def test_a_step_takes_little_more_memory_than_its_result(step):
    rows = np.random.default_rng(0).random((400_000, 6), dtype=np.float32)
    tracemalloc.start()
    try:
        result = step.fit_transform(rows, rows[:, 0])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1.5 * result.nbytes
    np.testing.assert_array_equal(result, step.transform(rows))


def test_pairs_are_of_the_important_columns_among_many():
    rows = np.column_stack([RNG.normal(size=(900, 40)), X[:, :2]])
    y = (3 + X[:, 0]) * (3 + X[:, 1])
    step = Pairs(range(42), random_state=0).fit(rows, y)
    added = step.transform(rows)[:, 42:]
    assert added.shape[1] == step.n_added == 60
    assert any(np.allclose(column, X[:, 0] * X[:, 1]) for column in added.T)


@pytest.mark.parametrize("n_classes", [0, 2, 5])
def test_pairs_include_columns_that_matter_only_together(n_classes):
    rng = np.random.default_rng(0)
    size, ratio, others = (
        rng.lognormal(0, 2, 3000),
        rng.uniform(1, 1.1, 3000),
        rng.random((3000, 8)),
    )
    rows = np.column_stack([others, size * ratio, size])
    y = others.sum(axis=1) + 20 * ratio
    if n_classes:
        y = np.searchsorted(np.quantile(y, np.arange(1, n_classes) / n_classes), y)
    step = Pairs(range(10), n_classes if n_classes > 2 else 1, random_state=0).fit(rows, y)
    added = step.transform(rows)[:, 10:]
    assert added.shape[1] == step.n_added == 60
    assert any(np.allclose(own, ratio) or np.allclose(own, 1 / ratio) for own in added.T)
