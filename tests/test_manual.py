"""Every example and every block of Python in the manual runs, and without a warning."""

import doctest
import re
import runpy
import subprocess
import sys

import numpy as np
import optuna
import pytest
from scipy.stats import loguniform
from sklearn.datasets import load_iris
from sklearn.svm import SVC

import optuna_reshuffle
from optuna_reshuffle import dashboard, plots, theory
from tests.helpers import ROOT, python, tune

BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    p
    for p in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if BLOCK.search(p.read_text("utf-8"))
]
MODULES = optuna_reshuffle, plots, dashboard, theory
PUBLIC = {name: getattr(module, name) for module in MODULES for name in module.__all__}
EXAMPLES = sorted(ROOT.glob("examples/*.py"))


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    optuna.logging.set_verbosity(optuna.logging.ERROR)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_example(example, capsys):
    if example.stem == "dask_cluster":  # its workers import the main module
        process = python(example, stderr=subprocess.PIPE)
        printed, errors = process.communicate()
        assert process.returncode == 0, errors
    else:
        runpy.run_path(str(example), run_name="__main__")
        printed = capsys.readouterr().out
    assert printed.strip()
    assert not re.search(r"\bnan\b", printed)


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_page(page):
    """Each block must run, and must call this package."""
    namespace, package = {"__name__": "manual"}, str(ROOT / "optuna_reshuffle")
    for block in BLOCK.findall(page.read_text("utf-8")):
        called = []

        def watch(frame, event, argument, called=called):
            if frame.f_code.co_filename.startswith(package):
                called.append(frame.f_code.co_name)
                sys.setprofile(None)

        sys.setprofile(watch)
        try:
            exec(compile(block, str(page), "exec"), namespace)
        finally:
            sys.setprofile(None)
        assert called, block


@pytest.mark.parametrize("name", PUBLIC)
def test_each_public_name_has_an_example_that_runs(name):
    X, y = load_iris(return_X_y=True)
    objective = PUBLIC["ReshufflingObjective"](SVC(), {"C": loguniform(0.01, 100)}, X, y)
    study = tune(objective, 10) if "study" in PUBLIC[name].__doc__ else None
    given = {"X": X, "y": y, "objective": objective, "study": study, "SVC": SVC}
    given |= {"np": np, "optuna": optuna, "loguniform": loguniform, **PUBLIC}
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, given, name, None, 0)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
    assert failed == 0 < attempted


def test_the_manual_lists_every_example_and_public_name():
    guide, reference = (
        (ROOT / "docs" / name).read_text("utf-8") for name in ("guide.md", "api.md")
    )
    assert [path.name for path in EXAMPLES if path.name not in guide] == []
    assert [name for name in optuna_reshuffle.__all__ if f"- {name}\n" not in reference] == []


def test_troubleshooting_quotes_real_messages():
    source = "".join(path.read_text("utf-8") for path in ROOT.glob("optuna_reshuffle/**/*.py"))
    source = re.sub(r'"\s*f?"', "", source)  # join the pieces of long strings
    page = (ROOT / "docs" / "troubleshooting.md").read_text("utf-8")
    quoted = re.findall(r"^\| `(.+?)` \|", page, re.MULTILINE)
    assert len(quoted) > 10
    assert [message for message in quoted if message not in source] == []
