"""The acquisition on a front, against volumes that are computed in other ways."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from benchmarks.samplers.fronts import hypervolume
from optuna_reshuffle._gp.acquisition import log_expected_improvement
from optuna_reshuffle._gp.hypervolume import Gaps, undominated

# Few distinct values, so that ties, repeats and points on or below the reference all occur.
POINTS = st.tuples(st.integers(1, 8), st.integers(1, 4)).flatmap(
    lambda shape: arrays(float, shape, elements=st.integers(-1, 4), fill=st.nothing())
)


def volume(points):
    """Above the origin, by inclusion and exclusion."""
    return sum(
        -((-1) ** size) * np.maximum(np.min(subset, axis=0), 0).prod()
        for size in range(1, len(points) + 1)
        for subset in itertools.combinations(points, size)
    )


@given(POINTS)
def test_undominated_rows(points):
    rows = set(map(tuple, points))
    best = [a for a in rows if not any(b != a and min(np.subtract(b, a)) >= 0 for b in rows)]
    assert list(map(tuple, points[undominated(points)])) == sorted(best, reverse=True)


@given(POINTS)
def test_a_certain_point_gains_the_volume_that_it_adds(points):
    gaps, new = Gaps(points[1:], np.zeros(points.shape[1])), points[0][:, None]
    gain = gaps.expected_gain(new, np.full_like(new, 1e-12))
    assert gain[0] == pytest.approx(volume(points) - volume(points[1:]), abs=1e-8)
    assert hypervolume(-points, (0,) * points.shape[1]) == pytest.approx(volume(points))


@pytest.mark.parametrize("k", [2, 3, 4])
def test_the_expected_gain_is_the_mean_over_draws(k):
    rng = np.random.default_rng(k)
    front, mean, std = rng.random((3, k)), rng.uniform(0.4, 0.8, k), rng.uniform(0.1, 0.4, k)
    draws = np.maximum(rng.normal(mean, std, (200_000, k)), 0)
    gains = sum(
        (-1) ** size * np.minimum(draws, np.min([np.full(k, np.inf), *subset], axis=0)).prod(axis=1)
        for size in range(4)
        for subset in itertools.combinations(front, size)
    )
    expected = Gaps(front, np.zeros(k)).expected_gain(mean[:, None], std[:, None])[0]
    assert expected == pytest.approx(gains.mean(), abs=4 * gains.std() / len(gains) ** 0.5)


def test_a_large_front():
    points = np.abs(np.random.default_rng(0).normal(size=(51, 4)))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    new = points[0][:, None]
    gain = Gaps(points[1:], np.zeros(4)).expected_gain(new, np.full_like(new, 1e-12))[0]
    assert gain == pytest.approx(
        hypervolume(-points, (0,) * 4) - hypervolume(-points[1:], (0,) * 4)
    )


def test_one_objective_gives_expected_improvement():
    mean, std = np.linspace(-3, 3, 7), np.full(7, 0.5)
    gain = Gaps(np.array([[1.0], [0.0]]), np.array([-9.0])).expected_gain([mean], [std])
    assert np.log(gain) == pytest.approx(log_expected_improvement(mean, std, 1.0))
