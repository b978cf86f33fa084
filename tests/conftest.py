import optuna
import pytest
from hypothesis import HealthCheck, settings
from sklearn.datasets import make_classification, make_regression
from threadpoolctl import threadpool_limits

from optuna_reshuffle._resampling import registry

settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=40,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")
optuna.logging.set_verbosity(optuna.logging.ERROR)
threadpool_limits(1)


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(registry, "_registry", dict(registry._registry))


@pytest.fixture
def binary():
    return make_classification(120, 6, n_informative=3, flip_y=0.1, random_state=0)


@pytest.fixture
def regression():
    return make_regression(100, 5, noise=20, random_state=0)


@pytest.fixture
def sqlite(tmp_path):
    return f"sqlite:///{tmp_path / 'study.db'}"
