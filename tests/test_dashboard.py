import importlib
import math
import os
import re
import shutil
import socket
import subprocess
import sys
import time

import optuna
import pytest
from optuna_dashboard import get_note, save_note
from sklearn.datasets import load_iris
from sklearn.tree import DecisionTreeClassifier

from optuna_reshuffle import HaltonSampler, ReshufflingObjective, dashboard, select
from optuna_reshuffle.dashboard import publish

NAME = "<b>n</b> **m** $x$ %{y}"
LABELS = ["<i>a</i> `c` | &lt;", "[l](/x) ![i](/x) \\"]


def new_study(storage=None, direction="maximize", **options):
    return optuna.create_study(
        storage=storage, direction=direction, sampler=HaltonSampler(seed=0), **options
    )


def line(trial):
    return trial.suggest_float("x", 0, 1)


def figure_names(storage):
    [study] = storage.get_all_studies()
    return set(re.findall(r"plot_data:([\w-]+):", " ".join(study.system_attrs)))


def tree_objective(**options):
    def space(trial):
        entropy = trial.suggest_categorical(NAME, LABELS) == LABELS[0]
        alpha = trial.suggest_float("alpha", 1e-3, 0.5, log=True)
        return {"criterion": "entropy" if entropy else "gini", "ccp_alpha": alpha}

    X, y = load_iris(return_X_y=True)
    return ReshufflingObjective(DecisionTreeClassifier(), space, X, y, **options)


@pytest.fixture
def updates(monkeypatch):
    """The number of trials at each update, with the drawing left out."""
    counts = []
    monkeypatch.setattr(dashboard, "_update", lambda study, *_: counts.append(len(study.trials)))
    return counts


def test_publishing_again_replaces_and_fits_nothing(monkeypatch):
    storage, objective = optuna.storages.InMemoryStorage(), tree_objective()
    study = new_study(storage)
    study.optimize(objective, 6)
    choice = objective.select(study, confirm_fits=10)
    monkeypatch.delattr(DecisionTreeClassifier, "fit")
    publish(study, splits=objective)
    assert "no confirmation fits" in get_note(study)
    publish(study, selection=choice, splits=objective)
    note = get_note(study)
    assert note.count("Selected trial") == 1
    assert f"Selected trial {choice.trial_number}\n" in note
    assert f"{choice.score:#.4g}" in note
    assert f"{choice.n_fits} confirmation fits" in note
    kinds = "history", "finalists", "surrogate", "splits"
    assert figure_names(storage) == {f"optuna-reshuffle-{kind}" for kind in kinds}


def test_the_users_note_survives_on_both_sides():
    study = new_study(direction="minimize")
    study.optimize(line, 3)
    save_note(study, r"Before \1")
    publish(study)
    save_note(study, get_note(study) + "After")
    study.optimize(line, 3)
    publish(study)
    note = get_note(study)
    assert note.startswith("Before \\1\n\n")
    assert note.endswith("\nAfter")
    assert re.findall(r"Complete trials: (\d+)", note) == ["6"]
    assert f"Selected trial {select(study).trial_number} (unconfirmed)\n" in note


def test_the_users_note_survives_a_deleted_end_marker():
    study = new_study()
    study.optimize(line, 3)
    publish(study)
    edited = get_note(study).rpartition("[//]")[0] + "Mine"
    save_note(study, edited)
    publish(study)
    publish(study)
    assert get_note(study).startswith(edited)
    assert get_note(study).count("Selected trial") == 2


def test_a_label_cannot_end_the_section():
    study = new_study()
    study.optimize(lambda t: len(t.suggest_categorical("k", [f"\n{dashboard._END}\n# x"])), 1)
    publish(study)
    note = get_note(study)
    publish(study)
    assert get_note(study) == note
    assert "\n# x" not in note


def test_the_callback_updates_ever_more_rarely(updates):
    new_study().optimize(lambda trial: 0, 260, callbacks=[publish])
    assert updates == [5, *range(10, 101, 10), 150, 200, 250]


@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_the_callback_waits_for_a_score(bad):
    study = new_study()
    study.optimize(lambda trial: bad, 5, callbacks=[publish])
    assert get_note(study) == ""
    with pytest.raises(ValueError, match="no complete trial"):
        publish(study)
    study.optimize(line, 5, callbacks=[publish])
    assert "Complete trials: 5" in get_note(study)


def test_the_callback_works_in_threads():
    study = new_study()
    study.optimize(line, 20, n_jobs=3, callbacks=[publish])
    assert get_note(study).count("Selected trial") == 1


def test_a_failed_update_does_not_end_the_search():
    study = new_study()
    with pytest.warns(UserWarning, match="not updated after trial 4.*typo"):
        study.optimize(line, 6, callbacks=[lambda s, t: publish(s, t, param="typo")])
    assert len(study.trials) == 6


def test_misuse_is_refused_at_once():
    study = optuna.create_study(directions=["maximize"] * 2)
    with pytest.raises(ValueError, match="one objective"):
        study.optimize(lambda trial: (0, 0), 5, callbacks=[publish])
    assert len(study.trials) == 1
    with pytest.raises(TypeError, match="splits=..."):
        publish(new_study(), tree_objective())


def test_missing_dashboard_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna_dashboard", None)
    monkeypatch.delitem(sys.modules, "optuna_reshuffle.dashboard")
    with pytest.raises(ImportError, match="'dashboard' extra"):
        importlib.import_module("optuna_reshuffle.dashboard")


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
        page = browser.new_page(viewport={"width": 1440, "height": 1000})
        page.set_default_timeout(60_000)
        yield page
        browser.close()


@pytest.fixture
def served(tmp_path):
    """A study, and its address on a running optuna-dashboard."""
    storage = f"sqlite:///{tmp_path / 'study.db'}"
    study = new_study(storage, study_name=NAME)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    code = f"from optuna_dashboard import run_server; run_server({storage!r}, '127.0.0.1', {port})"
    log = tmp_path / "server.log"
    with (
        log.open("w") as output,
        subprocess.Popen([sys.executable, "-uc", code], stdout=output, stderr=output) as server,
    ):
        try:
            deadline = time.monotonic() + 90
            while "Listening" not in log.read_text():
                if server.poll() is not None or time.monotonic() > deadline:
                    pytest.fail(f"optuna-dashboard did not start:\n{log.read_text()}")
                time.sleep(0.1)
            yield study, f"http://127.0.0.1:{port}/dashboard/studies/1"
        finally:
            server.terminate()


def test_the_real_dashboard(page, served):
    study, url = served
    objective = tree_objective(cv=3)
    study.optimize(objective, 8)
    save_note(study, "My own remark")
    choice = select(study)
    # Every awkward label at once, not just the winner's.
    choice.params.update({str(i): label for i, label in enumerate([*LABELS, url])})
    publish(study, selection=choice, splits=objective, param=NAME)

    page.goto(f"{url}/note")
    note = page.get_by_role("heading", name="Selected trial").locator("..")
    shown = note.inner_text()
    assert all(text in shown for text in ["My own remark", NAME, *LABELS, url])
    assert "[//]" not in shown
    assert note.locator("li :not(code)").count() == 0
    assert note.locator("tbody tr").count() == len(choice.finalists)

    page.goto(url)
    figures = {
        kind: page.locator(f"[id='user-defined-plot:optuna-reshuffle-{kind}']")
        for kind in ("history", "finalists", "splits", "surrogate")
    }
    for kind in ("history", "finalists", "surrogate"):
        figures[kind].locator(".point").first.wait_for()
    figures["splits"].locator(".hm image").wait_for()
    assert figures["surrogate"].locator(".xtitle").text_content() == NAME
    assert figures["surrogate"].locator(".xtick").all_text_contents() == LABELS
    figures["finalists"].locator(".point").first.hover(force=True)
    hover = figures["finalists"].locator(".hovertext").text_content()
    assert f"{NAME} = {choice.params[NAME]}" in hover

    # Which page has the table depends on the dashboard's version.
    page.locator("a[href$='/smartSelection'], a[href$='/trialTable']").first.click()
    page.locator("thead th", has_text="split_seed").wait_for()
    headers = page.locator("thead th").all_inner_texts()

    def column(key):
        [index] = [i for i, header in enumerate(headers) if key in header.split()]
        cells = page.locator(f"tbody td:nth-child({index + 1})")
        return page.locator("thead th").nth(index), cells

    first = study.trials[0].user_attrs
    assert column("split_scheme")[1].first.inner_text() == first["split_scheme"]
    assert column("fold_scores")[1].first.inner_text() == str(first["fold_scores"])
    for key in ("split_seed", "n_validation", "fold_min"):
        header, cells = column(key)
        header.get_by_role("button").first.click()
        values = [float(text) for text in cells.all_inner_texts()]
        expected = sorted(trial.user_attrs[key] for trial in study.trials)
        assert values in (expected, expected[::-1])
