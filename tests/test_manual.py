"""Every example and every block of Python in the manual runs, and without a warning."""

import re
import runpy
import subprocess

import optuna
import pytest

import optuna_reshuffle
from tests.helpers import ROOT, python

BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    p
    for p in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if BLOCK.search(p.read_text("utf-8"))
]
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
    namespace = {"__name__": "manual"}
    for block in BLOCK.findall(page.read_text("utf-8")):
        exec(compile(block, str(page), "exec"), namespace)
    assert any("optuna_reshuffle" in str(getattr(v, "__module__", v)) for v in namespace.values())


def test_the_manual_lists_every_example_and_public_name():
    guide, reference = (
        (ROOT / "docs" / name).read_text("utf-8") for name in ("guide.md", "api.md")
    )
    assert [path.name for path in EXAMPLES if path.name not in guide] == []
    assert [name for name in optuna_reshuffle.__all__ if f"- {name}\n" not in reference] == []
