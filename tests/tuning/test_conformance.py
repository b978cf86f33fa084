"""Optuna's own contract for samplers."""

import pytest

from optuna_reshuffle import GPEISampler, HaltonSampler

suite = pytest.importorskip("optuna.testing.pytest_samplers", reason="ships since Optuna 4.8")


class TestHalton(
    suite.BasicSamplerTestCase, suite.RelativeSamplerTestCase, suite.MultiObjectiveSamplerTestCase
):
    @pytest.fixture
    def sampler(self):
        return lambda: HaltonSampler(seed=0)


class TestGPEI(
    suite.BasicSamplerTestCase, suite.RelativeSamplerTestCase, suite.MultiObjectiveSamplerTestCase
):
    @pytest.fixture
    def sampler(self):
        return lambda: GPEISampler(seed=0, n_startup_trials=0)
