import os
import shutil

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


@pytest.fixture
def page():
    chromium = shutil.which("chromium")
    if chromium is None:
        (pytest.fail if "CI" in os.environ else pytest.skip)("There is no chromium on PATH.")
    from playwright.sync_api import sync_playwright

    flags = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-gpu",
        "--disable-quic",
        "--disable-sync",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        page = browser.new_page(viewport={"width": 800, "height": 1000})
        page.set_default_timeout(120_000)
        yield page
        browser.close()
