"""The entry for OptunaHub's registry. A folder named `optunahub` could shadow the loader."""

import re
import socket
from functools import partial

import optunahub
import pytest

import optuna_reshuffle
from tests.helpers import ROOT

REGISTRY, NAME = ROOT / "hub/package", "samplers/reshuffling"
README = (REGISTRY / NAME / "README.md").read_text("utf-8")
load = partial(optunahub.load_local_module, registry_root=str(REGISTRY))


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    def refuse(*arguments):
        pytest.fail("The local loader must contact no host.")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)


def test_it_offers_the_names_that_its_page_lists():
    module = load(NAME)
    assert module.__all__ == re.findall(r"^- `(\w+)`$", README, re.MULTILINE)
    assert all(getattr(module, n) is getattr(optuna_reshuffle, n) for n in module.__all__)


def test_its_example_runs(monkeypatch, capsys):
    monkeypatch.setattr(optunahub, "load_module", load)
    [example] = re.findall(r"^```python\n(.*?)^```", README, re.MULTILINE | re.DOTALL)
    exec(example, {})
    assert "Selected trial" in capsys.readouterr().out


def test_it_has_what_the_registry_asks_for():
    fields = dict(line.split(": ", 1) for line in README.split("---\n")[1].splitlines())
    assert list(fields) == ["author", "title", "description", "tags", "optuna_versions", "license"]
    assert "sampler" in fields["tags"].strip("[]").split(", ")
    assert (REGISTRY / NAME / "LICENSE").read_text() == (ROOT / "LICENSE").read_text()
