import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern

from optuna_reshuffle._gp.acquisition import ACQUISITIONS, average, log_expected_improvement
from optuna_reshuffle._gp.draws import draw
from optuna_reshuffle._gp.fit import HOPEFUL, SCEPTICAL, fit, loss, negative_log_likelihood
from optuna_reshuffle._gp.kernels import KERNELS
from optuna_reshuffle._gp.model import Hyperparameters, Observations, Posterior, Warp

RNG = np.random.default_rng(0)
X, QUERIES = RNG.random((25, 3)), RNG.random((4, 3))
Y = np.sin(5 * X[:, 0]) + X[:, 1] + 0.1 * RNG.normal(size=25)
FOLDS = RNG.integers(1, 4, 25).astype(float)
LENGTHS = np.array([0.3, 0.8, 2.0])
ORACLES = {
    "matern52": Matern(LENGTHS, nu=2.5),
    "rbf": RBF(LENGTHS),
    "exponential": Matern(LENGTHS, nu=0.5),
}


def observe(x, y, split=None, folds=None, measured=None):
    n = len(y)
    split, folds = np.arange(n) if split is None else split, np.ones(n) if folds is None else folds
    return Observations(x, y, np.arange(x.shape[1]), split, folds, measured)


def central_differences(function, at, step=1e-5):
    steps = step * np.eye(at.shape[-1])
    return np.stack([(function(at + h) - function(at - h)) / (2 * step) for h in steps], axis=-1)


@pytest.mark.parametrize("kernel", KERNELS)
def test_posterior_and_likelihood_agree_with_scikit_learn(kernel):
    data = observe(X, Y, folds=FOLDS)
    ours = Posterior(data, Hyperparameters(kernel, LENGTHS, 1.5, 0.05))
    oracle = GaussianProcessRegressor(
        ConstantKernel(1.5) * ORACLES[kernel], alpha=0.05 / FOLDS, optimizer=None
    )
    mean, std = oracle.fit(X, Y - ours.constant).predict(QUERIES, return_std=True)
    np.testing.assert_allclose(ours.predict(QUERIES), (mean + ours.constant, std), atol=1e-6)
    value, _ = negative_log_likelihood(np.log([*LENGTHS, 1.5, 0.05]), data, kernel)
    assert -value - 12.5 * np.log(2 * np.pi) == pytest.approx(
        oracle.log_marginal_likelihood(), abs=1e-5
    )


@pytest.mark.parametrize("kernel", KERNELS)
def test_many_queries_and_their_novelty(kernel):
    queries = np.random.default_rng(1).random((1500, 3))
    ours = Posterior(observe(X, Y), Hyperparameters(kernel, LENGTHS, 1.5, 0.05))
    oracle = GaussianProcessRegressor(
        ConstantKernel(1.5) * ORACLES[kernel], alpha=0.05, optimizer=None
    )
    mean, std = oracle.fit(X, Y - ours.constant).predict(queries, return_std=True)
    differences = 2 * 1.5 - 2 * oracle.kernel_(queries, X)
    expected = mean + ours.constant, std, differences.min(axis=1)
    np.testing.assert_allclose(ours.predict_with_novelty(queries), expected, atol=1e-6)


@pytest.mark.parametrize("measured", [None, 0.2])
@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("kernel", KERNELS)
def test_hyperparameter_gradient(kernel, shared, measured):
    split = np.arange(25) % (4 if shared else 25)
    data = Observations(X, Y, np.array([0, 1, 1]), split, FOLDS, measured)
    theta = np.log([0.3, 0.9, 1.2, 0.1] + [0.2, 0.05] * shared)
    numeric = central_differences(lambda t: loss(t, data, kernel, HOPEFUL)[0], theta, 1e-3)
    np.testing.assert_allclose(loss(theta, data, kernel, HOPEFUL)[1], numeric, atol=2e-3)


@pytest.mark.parametrize("z", [-2000, -300, -30, -2, 0, 3])
def test_log_ei_agrees_with_quadrature(z):
    scaled, _ = integrate.quad(
        lambda gain: gain * np.exp(gain * z - gain**2 / 2), 0, 40 / max(-z, 1)
    )
    expected = np.log(2 * scaled) + stats.norm.logpdf(z)
    assert log_expected_improvement(np.array([2.0 * z]), np.array([2.0]), 0.0)[0] == pytest.approx(
        expected, abs=1e-6
    )


@pytest.mark.parametrize("prior", [HOPEFUL, SCEPTICAL])
@pytest.mark.parametrize("noise", [0.0, 0.1, 0.5])
def test_noise_and_relevance_are_learnt(noise, prior):
    rng = np.random.default_rng(1)
    x = rng.random((120, 2))
    hyper = fit(observe(x, np.sin(6 * x[:, 0]) + noise * rng.normal(size=120)), "matern52", prior)
    assert np.sqrt(hyper.white) == pytest.approx(noise, rel=0.25, abs=0.005)
    assert hyper.lengths[1] > 2 * hyper.lengths[0]


def test_measured_noise_settles_what_the_data_cannot():
    rng = np.random.default_rng(2)
    x, y = rng.random((20, 6)), rng.normal(size=20)
    assert fit(observe(x, y, measured=1.0), "matern52", HOPEFUL).white > 1 / 3
    assert fit(observe(x, y, measured=0.01), "matern52", HOPEFUL).white < 0.02


def test_the_difficulty_of_rotating_folds_is_taken_out():
    rng = np.random.default_rng(3)
    x, turn = rng.random((40, 1)), np.arange(40) % 5
    truth = 0.3 * np.sin(5 * x[:, 0])
    y = truth + rng.normal(size=5)[turn] + 0.02 * rng.normal(size=40)

    def error(data):
        return np.std(Posterior(data, fit(data, "matern52", SCEPTICAL)).fitted - truth)

    assert error(observe(x, y, split=turn)) < error(observe(x, y)) / 3


def test_draws_agree_with_importance_sampling_from_the_prior():
    """The oracle has its own likelihood and priors, and no Markov chain."""
    rng = np.random.default_rng(4)
    x = rng.random((10, 2))
    y = np.sin(4 * x[:, 0]) + 0.4 * rng.normal(size=10)
    medians, widths = [0.25 * 2**0.5, 0.25 * 2**0.5, 1.0, 0.2], [0.8, 0.8, 0.6, 0.6]
    theta = rng.normal(np.log(medians), widths, (20_000, 4))
    values = np.exp(theta)
    r = np.linalg.norm((x[:, None] - x) / values[:, None, None, :2], axis=-1)
    K = values[:, 2, None, None] * np.exp(-(r**2) / 2) + values[:, 3, None, None] * np.eye(10)
    inverse = np.linalg.inv(K)
    residual = y - ((inverse @ y).sum(axis=1) / inverse.sum(axis=(1, 2)))[:, None]
    misfit = np.einsum("ni,nij,nj->n", residual, inverse, residual)
    weights = np.exp(-misfit / 2) / np.sqrt(np.linalg.det(K))
    mean = np.average(theta, axis=0, weights=weights)
    deviation = np.sqrt(np.average((theta - mean) ** 2, axis=0, weights=weights))

    draws = draw(observe(x, y, measured=0.2), "rbf", HOPEFUL, 600)
    ours = np.log([[*hyper.lengths, hyper.signal, hyper.white] for hyper in draws])
    np.testing.assert_allclose(ours.mean(axis=0), mean, atol=0.1)
    np.testing.assert_allclose(ours.std(axis=0), deviation, rtol=0.12)
    assert np.abs(mean - np.log(medians)).max() > 0.3  # the prior alone would not pass


@pytest.mark.parametrize("name", ACQUISITIONS)
def test_acquisitions_are_averaged_on_their_own_scale(name):
    scale = np.array if name == "ucb" else np.log
    values = average(ACQUISITIONS[name], [scale([1.0, 4.0]), scale([3.0, 4.0])])
    np.testing.assert_allclose(values, scale([2.0, 4.0]))


def test_a_singular_matrix_is_survived():
    data = observe(np.zeros((30, 2)), np.ones(30))
    assert Posterior(data, Hyperparameters("rbf", np.ones(2), 1.0, 0.0)).fitted == pytest.approx(1)


@given(st.lists(st.floats(-1e12, 1e12).map(lambda v: round(v, 6)), min_size=1, max_size=30))
def test_the_warp_keeps_order_and_inverts_among_good_scores(values):
    scores = np.sort(values)
    warp = Warp.of(scores)
    assert np.all(np.diff(warp.forward(scores)) >= 0)
    assert warp.inverse(warp.forward(scores[-1:]))[0] == pytest.approx(
        scores[-1], abs=1e-9 * warp.unit
    )
